"""Writes one trace, going over the input as often as it takes to meet the budgets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from gpu2perfetto.errors import Gpu2PerfettoError
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.table import Flags
from gpu2perfetto.options import DEFAULT_MAX_SLICES, Options
from gpu2perfetto.perfetto import wire
from gpu2perfetto.perfetto.canvas import Canvas
from gpu2perfetto.perfetto.stream import PacketStream
from gpu2perfetto.pipeline.analysis_run import AnalysisRun
from gpu2perfetto.tracks import notes
from gpu2perfetto.tracks.amd.captures import CaptureDrawer, Drawn, omissions
from gpu2perfetto.tracks.amd.kernel_traces import draw_kernel_trace
from gpu2perfetto.tracks.amd.ruler import Ruler
from gpu2perfetto.tracks.budget import Budget
from gpu2perfetto.tracks.sources import Drawing, draw_sources
from gpu2perfetto.workers import Workers

SIZE_AIM = 0.96  # of --max-size; each further pass that is too large aims lower
GOOD_FILL = 0.8
MOST_REFILLS = 2
OTHER_OMISSIONS = 4  # slices to leave for saying what was left out, besides one for each capture


@dataclass(frozen=True)
class Written:
    captures: list[Drawn]
    problems: list[Problem]
    slices: int
    bytes: int
    in_cycles: bool


@dataclass(frozen=True)
class Job:
    inputs: Inputs
    paths: Sequence[Path]
    analysis_run: AnalysisRun
    options: Options
    workers: Workers

    @property
    def max_slices(self) -> float:
        return math.inf if self.options.all else self.options.max_slices or DEFAULT_MAX_SLICES

    @property
    def max_bytes(self) -> float:
        return self.options.max_size or math.inf


def write_trace(file: BinaryIO, job: Job) -> Written:
    written, budget, stream = _draw(file, job, None)
    if job.analysis_run.learned:
        written, budget, stream = _draw(file, job, None)
    if written.slices <= job.max_slices and written.bytes <= job.max_bytes and not budget.gave_up:
        return written
    slice_room = job.max_slices - (written.slices - budget.admitted_slices)
    slice_room -= min(len(written.captures) + OTHER_OMISSIONS, slice_room // 10)
    event_room, aim, refills = math.inf, SIZE_AIM, 0
    if stream.first_excess:
        event_room = aim * job.max_bytes * stream.first_excess[1] / stream.first_excess[0]
    plan = budget.plan(slice_room, event_room)
    while True:
        written, budget, _ = _draw(file, job, plan)
        fits = written.slices <= job.max_slices and written.bytes <= job.max_bytes
        if fits and (written.bytes >= GOOD_FILL * job.max_bytes or refills == MOST_REFILLS or event_room == math.inf):
            return written
        if not fits and not budget.admitted_events:
            raise _too_small(written, job)
        if written.slices > job.max_slices:
            slice_room = budget.admitted_slices - (written.slices - job.max_slices)
        if fits or written.bytes > job.max_bytes:
            event_room = (event_room if fits else budget.admitted_events) * aim * job.max_bytes / written.bytes
            aim, refills = (aim, refills + 1) if fits else (aim * SIZE_AIM, refills)
        previous, plan = plan, budget.plan(slice_room, event_room)
        if fits and np.array_equal(plan, previous):
            return written


def _too_small(written: Written, job: Job) -> Gpu2PerfettoError:
    too_large = written.bytes > job.max_bytes
    flag, least = (
        ("--max-size", f"{written.bytes:,} bytes") if too_large else ("--max-slices", f"{written.slices:,} slices")
    )
    return Gpu2PerfettoError(f"{flag} is too small: with everything left out that can be, the trace takes {least}")


def _draw(file: BinaryIO, job: Job, plan: Flags | None) -> tuple[Written, Budget, PacketStream]:
    inputs, options = job.inputs, job.options
    file.seek(0)
    file.truncate()
    stream = PacketStream(file, job.workers, options.max_size)
    canvas = Canvas(stream, options.redaction.text)
    budget = Budget(plan, lambda: canvas.slice_count > job.max_slices or stream.first_excess is not None)
    in_cycles = bool(inputs.captures) and (options.time == "cycles" if options.time else not inputs.in_real_time)
    ruler = Ruler(job.analysis_run.alignments, in_cycles, inputs.start_ns)
    runs = list(
        dict.fromkeys([capture.run for capture in inputs.captures] + [trace.run for trace in inputs.kernel_traces])
    )
    drawer = CaptureDrawer(canvas, budget, ruler, runs, options)
    drawn = drawer.draw(inputs.captures, job.analysis_run)
    problems = list(inputs.problems)
    left_out = sum(draw_kernel_trace(canvas, budget, drawer, trace, drawn, in_cycles) for trace in inputs.kernel_traces)
    problems += omissions({"dispatches": left_out}, options)
    starts = [own.begin for own in drawn] or [d.start_ns for trace in inputs.kernel_traces for d in trace.dispatches]
    start = min(starts, default=inputs.start_ns or 0)
    problems += draw_sources(Drawing(canvas, budget, inputs, options, ruler, drawn, start if starts else 0))
    if in_cycles and inputs.start_ns is not None:
        problems.append(Problem("mixed_rulers", "the waves are in cycles and the other inputs in nanoseconds"))
    problems = [problem for problem in problems if budget.planned or problem.kind != "budget"]

    notes.draw_about(canvas, start, job.paths, options, in_cycles)
    if problems:
        track = canvas.track(notes.notes_group(canvas), "Problems", 1, notes.PROBLEMS)
        canvas.labelled(
            track, [(start, start, notes.problem_label(problem, None, options.redact)) for problem in problems]
        )
    if drawn and inputs.start_ns is None:
        stream.write(_first_view(start, max(own.end for own in drawn)))
    stream.finish()
    problems += [problem for own in drawn for problem in own.problems]
    return Written(drawn, problems, canvas.slice_count, stream.bytes, in_cycles), budget, stream


def _first_view(begin: int, end: int) -> bytes:
    """The UI opens on the time between these two events."""
    started = wire.packet_at(max(begin, 0), service_event={"tracing_started": True})
    return wire.framed(started, wire.packet_at(max(end, begin + 1, 1), service_event={"tracing_disabled": True}))
