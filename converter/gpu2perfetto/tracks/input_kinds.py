"""Draws the inputs that are not AMD thread traces."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from gpu2perfetto.errors import InputError
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.model.placement import BOOTTIME, TimelinePlacement
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.timelines import ChromeTimeline, PerfettoTimeline, Timeline
from gpu2perfetto.options import Options
from gpu2perfetto.perfetto.canvas import Canvas
from gpu2perfetto.text import base_names
from gpu2perfetto.tracks.budget import Budget

FIRST_RANK = 1_000_000  # of the top-level groups, which keeps those of equal name apart
LATEST_NS = 2**63 - 1
SAME_RUN_NS = 600 * 10**9  # inputs further apart than this hardly share the clock that they both name


def draw_others(canvas: Canvas, budget: Budget, inputs: Inputs, options: Options, start_ns: int) -> list[Problem]:
    """`start_ns` is where the thread traces begin. Returns what was guessed or left out."""
    if not (inputs.sdk_captures or inputs.compilations or inputs.timelines):
        return []
    from gpu2perfetto.tracks.intel import draw_compilations
    from gpu2perfetto.tracks.smartperf import draw_sdk
    from gpu2perfetto.tracks.timelines.chrome import ChromeDrawer
    from gpu2perfetto.tracks.timelines.merging import Merger

    placement = inputs.placement
    problems = list(_unrelated_clocks(inputs, options, placement, start_ns))
    compilations = [replace(c, file=base_names(c.file)) if options.redact else c for c in inputs.compilations]
    ranks = count(FIRST_RANK)
    for capture in inputs.sdk_captures:
        problems += draw_sdk(canvas, budget, capture, ranks)
    chrome = ChromeDrawer(canvas, budget, compilations, ranks, several=len(inputs.timelines) > 1)
    merger = Merger(canvas, budget)
    for timeline, shift in zip(inputs.timelines, placement.shifts, strict=True):
        _check_fit(timeline, shift)
        if isinstance(timeline, ChromeTimeline):
            problems += chrome.draw(timeline, shift, options.kernel)
        elif isinstance(timeline, PerfettoTimeline):
            problems += merger.merge(timeline, shift)
    if inputs.compilations:
        alone = not (inputs.captures or inputs.kernel_traces or inputs.sdk_captures or inputs.timelines)
        at_ns = start_ns or placement.start_ns or 0
        problems += draw_compilations(canvas, budget, compilations, next(ranks), at_ns, alone)
    return problems


def _check_fit(timeline: Timeline, shift: int) -> None:
    if (early := -(timeline.start_ns + shift)) > 0:
        needed = timeline.offset_ns + early
        raise InputError(timeline.file, f"would begin {early:,} ns before time 0; give --offset {needed} or more")
    if max(timeline.end_ns, 0) + shift > LATEST_NS:
        raise InputError(timeline.file, "would end after the last time that a trace can hold; give a lower --offset")


def _unrelated_clocks(
    inputs: Inputs, options: Options, placement: TimelinePlacement, start_ns: int
) -> Iterator[Problem]:
    """Each timeline is held against the thread traces, or else the first input that keeps its own times."""
    waves_have_times = options.time != "cycles" and any(capture.host for capture in inputs.captures)
    starts = [timeline.start_ns + shift for timeline, shift in zip(inputs.timelines, placement.shifts, strict=True)]
    rows = list(zip(inputs.timelines, placement.clocks, starts, strict=True))
    if options.offset is not None or not rows:
        return
    if inputs.captures:
        other, clock, begin = "the thread traces", BOOTTIME if waves_have_times else None, start_ns
    elif dispatches := [dispatch.start_ns for trace in inputs.kernel_traces for dispatch in trace.dispatches]:
        other, clock, begin = "the kernel trace", BOOTTIME, min(dispatches)
    elif inputs.sdk_captures:
        capture = inputs.sdk_captures[0]
        other, clock, begin = "the SmartPerf capture", BOOTTIME, capture.start_ns or 0
    else:
        first, clock, begin = rows.pop(0)
        other = first.file
    for timeline, own_clock, start in rows:
        advice = f"--offset {begin - start} makes them begin together" if begin != start else "--offset moves it"
        if own_clock is None or own_clock != clock:
            together = "they are drawn from the same start" if begin == start else "it keeps its own times"
            cause = f"its clock cannot be related to that of {other}, so {together}; {advice}"
            yield Problem("clocks_unrelated", cause, timeline.file)
        elif (gap := max(start - begin, begin - start - (timeline.end_ns - timeline.start_ns))) > SAME_RUN_NS:
            cause = f"lies {gap // 10**9:,} s away from {other}, so it may be from another run or machine; {advice}"
            yield Problem("clocks_unrelated", cause, timeline.file)
