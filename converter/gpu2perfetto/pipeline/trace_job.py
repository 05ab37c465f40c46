"""Writes one trace. That takes one pass over the input, unless the counts misled the plan for its budgets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from gpu2perfetto.analysis.se_result import Folded, LoadedCapture, SeResult
from gpu2perfetto.common.options import Options
from gpu2perfetto.common.workers import Workers
from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.code import SourceTexts
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.profile import Profile
from gpu2perfetto.perfetto.canvas import Canvas
from gpu2perfetto.perfetto.stream import PacketStream
from gpu2perfetto.pipeline.fold import Fold
from gpu2perfetto.pipeline.plans import Pass, Plan
from gpu2perfetto.tracks import notes
from gpu2perfetto.tracks.amd.captures import CaptureDrawer, Drawn, omissions
from gpu2perfetto.tracks.amd.kernel_traces import draw_kernel_trace
from gpu2perfetto.tracks.amd.ruler import Ruler
from gpu2perfetto.tracks.sources import Drawing, draw_sources

if TYPE_CHECKING:
    from gpu2perfetto.model.comparison import Comparison

MOST_KEPT_INSTRUCTIONS = 2_000_000  # up to here, the analysed units stay in memory in case of another pass
MOST_KEPT_CAPTURES = 256


@dataclass(eq=False)
class Written:
    """Describes a finished trace."""

    captures: list[Drawn]
    problems: list[LocatedProblem]
    slices: int
    bytes: int
    in_cycles: bool


@dataclass(eq=False)
class Job:
    """A job has all that goes into one trace."""

    inputs: Inputs
    paths: Sequence[Path]
    fold: Fold
    options: Options
    workers: Workers
    mark: bytes  # the last packet, which says what input the trace is of
    comparison: "Comparison | None"  # of the sides that its captures are


def write_trace(file: BinaryIO, job: Job) -> Written:
    plan = Plan.first(job.inputs, job.options)
    if plan.is_tight and plan.instructions <= MOST_KEPT_INSTRUCTIONS and plan.captures <= MOST_KEPT_CAPTURES:
        job.fold.keep_units()
    while True:
        written, done = job.fold.run(partial(_TracePass, file, job, plan)).finish()
        if not (following := plan.after(done)):
            return written
        plan = following


class _TracePass:
    """Writes the trace once. `_problems` are those that belong to no capture."""

    def __init__(self, file: BinaryIO, job: Job, plan: Plan) -> None:
        inputs, options = job.inputs, job.options
        file.seek(0)
        file.truncate()
        self._job, self._plan, self._problems = job, plan, list(inputs.problems)
        self._stream = PacketStream(file, job.workers, options.compression)
        self._canvas, self._budget = Canvas(self._stream, options.redaction.text), plan.budget(self._stream)
        in_cycles = bool(inputs.captures) and (options.time == "cycles" if options.time else not inputs.in_real_time)
        self._ruler = Ruler(job.fold.alignments, in_cycles, inputs.start_ns)
        runs = [capture.run for capture in inputs.captures] + [trace.run for trace in inputs.kernel_traces]
        self._drawer = CaptureDrawer(
            self._canvas, self._budget, self._ruler, list(dict.fromkeys(runs)), options, self._source_texts
        )
        self._drawer.expect(inputs.captures)
        self._comparison = None
        if job.comparison:
            from gpu2perfetto.tracks.comparison import ComparisonRows  # slow to import, and rarely needed

            self._comparison = ComparisonRows(job.comparison, self._drawer.summary_room)

    def begin(self, loaded: LoadedCapture) -> None:
        self._drawer.begin(loaded)

    def add(self, result: SeResult) -> None:
        self._drawer.add(result)

    def end(self, folded: Folded) -> None:
        self._drawer.end(folded)
        to_come = self._plan.captures - len(self._drawer.drawn), self._drawer.summaries.in_full_to_come
        self._plan.correct(self._budget, self._canvas.slice_count, *to_come)

    def _source_texts(self, capture: Capture, profile: Profile) -> SourceTexts:
        if not self._job.options.with_source:
            return {}
        from gpu2perfetto.pipeline.source_text import source_texts

        return source_texts(capture, profile, self._job.options, self._problems)

    def finish(self) -> tuple[Written, Pass]:
        inputs, options, stream = self._job.inputs, self._job.options, self._stream
        drawn = self._drawer.drawn
        start = self._draw_other_inputs(drawn)
        packed = self._drawer.store.packed(options, options.redaction.tree(inputs.problems), self._plan.profile_room)
        self._problems += packed.problems
        stream.finish(*self._draw_notes(start, bool(drawn)))
        stream.write_plain(packed.packets + self._job.mark)
        problems = self._problems + [problem for capture in drawn for problem in capture.problems]
        slices = self._canvas.slice_count + (options.compression == "zstd")
        summary_bytes = self._drawer.summary_room.used_bytes
        omitted = sum(problem.kind == "budget" for problem in problems)
        return (
            Written(drawn, problems, slices, stream.bytes, self._ruler.in_cycles),
            Pass(self._budget, slices, stream.bytes, omitted, summary_bytes, len(packed.packets), packed.smallest),
        )

    def _draw_other_inputs(self, drawn: list[Drawn]) -> int:
        """Draw all but the thread traces, and return the time at which the trace starts."""
        inputs, options, in_cycles = self._job.inputs, self._job.options, self._ruler.in_cycles
        canvas, budget, drawer, traces = self._canvas, self._budget, self._drawer, inputs.kernel_traces
        left_out = sum(draw_kernel_trace(canvas, budget, drawer, trace, drawn, in_cycles) for trace in traces)
        self._problems += omissions({"dispatches": left_out}, options)
        starts = [capture.begin for capture in drawn] or [d.start_ns for trace in traces for d in trace.dispatches]
        drawing = Drawing(canvas, budget, inputs, options, self._ruler, drawn, min(starts, default=0), drawer.layout)
        self._problems += draw_sources(drawing)
        if in_cycles and inputs.start_ns is not None:
            self._problems.append(
                LocatedProblem("mixed_rulers", "the waves are in cycles and the other inputs in nanoseconds")
            )
        start = min(starts, default=inputs.start_ns or 0)
        if self._comparison:
            self._comparison.draw(drawer.layout, *drawer.summaries.first_view or (start, start))
        self._plan.correct(budget, canvas.slice_count, 0, 0)
        drawer.finish()
        drawer.layout.finish(start)
        return start

    def _draw_notes(self, start: int, has_captures: bool) -> tuple[int, int]:
        """Draw the notes, and return the time that the trace opens on."""
        job, canvas = self._job, self._canvas
        begin, end = self._drawer.summaries.first_view or (start, start)
        notes.draw_about(canvas, start, job.paths, job.options, self._ruler.in_cycles)
        notes.draw_input_problems(canvas, start, self._problems, job.options.redaction)
        if has_captures and job.inputs.start_ns is None:
            notes.open_on(canvas, begin, end)
        notes.draw_link(canvas, self._drawer.summary_room, begin, end)
        return begin, end
