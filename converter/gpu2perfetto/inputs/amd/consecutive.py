"""Splits a capture whose kernels ran one after another, as from --att-consecutive-kernels, into one for each.

A cut is made only where no SE has a wave, so kernels that overlap stay in one capture. So do launches of one kernel
that follow each other. What belongs to no wave, such as a counter sample, goes to the kernel that was launched last.
"""

import re
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from gpu2perfetto.inputs.amd.catalogue import CaptureFiles
from gpu2perfetto.inputs.amd.code.library import Library
from gpu2perfetto.inputs.amd.kernels import described_resources, with_launch
from gpu2perfetto.inputs.amd.run_metadata import is_launch_of
from gpu2perfetto.inputs.amd.se_records import summary_of
from gpu2perfetto.model.capture import UNKNOWN_KERNEL, Capture, Contents, Kernel, SeSummary, WaveFilter
from gpu2perfetto.model.markers import Markers
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.se_reader import UNWANTED, Batch, SeReader
from gpu2perfetto.model.se_trace import NOT_RESUMED, SAVE_UNSEEN, Event, SeTrace
from gpu2perfetto.model.table import Ints, distinct
from gpu2perfetto.model.unit import Window

if TYPE_CHECKING:
    from gpu2perfetto.inputs.amd.raw.se_reader import RawRecords

BEFORE_ALL, AFTER_ALL = -(2**62), 2**62


class SharedRecords:
    """The decoded streams of a job's latest capture of several kernels, each of which reads its own waves from them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._capture: CaptureFiles | None = None
        self._records: dict[int, RawRecords] = {}

    def of(self, capture: CaptureFiles, se: int, decode: Callable[[], "RawRecords"]) -> "RawRecords":
        with self._lock:
            if capture is not self._capture:
                self._capture, self._records = capture, {}
            if se not in self._records:
                self._records[se] = decode()
            return self._records[se]


class _BetweenCuts(Window):
    """The cycles of one SE from one cut up to the next."""

    def __contains__(self, cycle: int) -> bool:
        return self.begin <= cycle < self.end

    def has_problem(self, problem: LocatedProblem) -> bool:
        """Tell whether an SE's problem is this period's. One that never begins may be missing through lost data."""
        return problem.cycle is None or problem.cycle in self or (problem.partial and self.begin == AFTER_ALL)


def by_kernel(whole: Capture, library: Library, wanted: re.Pattern[str] | None) -> list[Capture]:
    """Split a capture into one for each kernel, in order of time. They all keep its dispatch number.

    Of kernels that overlap, only the `wanted` ones are named and read.
    """
    if len(set(whole.kernels) - {UNKNOWN_KERNEL}) < 2:
        return [whole]
    contents = whole.contents()
    traces = [_without_instructions(contents, summary.se) for summary in whole.summaries]
    groups, group_of_waves = _groups(whole, traces)
    if not groups[0]:
        return [whole]
    periods = [_periods(trace, groups, group) for trace, group in zip(traces, group_of_waves, strict=True)]
    objects = distinct(contents.code.code_object).tolist()
    captures = []
    for number, group in enumerate(groups):
        matching = [k for k in group if wanted and any(wanted.search(name) for name in (k.name, k.symbol) if name)]
        kernels = matching or group
        own = {trace.se: of_se[number] for trace, of_se in zip(traces, periods, strict=True)}
        part = _part(whole, traces, own, [kernel if kernel in kernels else UNKNOWN_KERNEL for kernel in whole.kernels])
        part.host = whole.host if number == 0 and whole.host and is_launch_of(whole.host, part) else None
        described = (described_resources(kernels[:1], [code_object], library) for code_object in objects)
        stated = (part.host.resources if part.host else {}) | next(filter(None, described), {})
        part.resources = with_launch(stated, part.resources)
        captures.append(part)
    return captures


def _without_instructions(contents: Contents, se: int) -> SeTrace:
    reader = contents.open_se(se, lambda waves: np.zeros(len(waves), np.bool_))
    for batch in reader.batches():
        batch.read()
    return reader.finish()[0]


def _groups(whole: Capture, traces: list[SeTrace]) -> tuple[list[list[Kernel]], list[Ints]]:
    """Return the kernels between each two cuts, and for each SE the position there of its waves."""
    times = _on_one_axis(whole.summaries, [np.array([trace.waves.begin, trace.waves.end]) for trace in traces])
    begin, end = np.hstack(times)
    order = np.argsort(begin, kind="stable")
    after_pause = np.flatnonzero(begin[order][1:] > np.maximum.accumulate(end[order])[:-1]) + 1
    groups: list[list[Kernel]] = [[]]
    cuts, kernel = [], np.concatenate([trace.waves.kernel for trace in traces])
    for rows in np.split(order, after_pause):
        kernels = [whole.kernels[n] for n in dict.fromkeys(kernel[rows].tolist()) if whole.kernels[n] != UNKNOWN_KERNEL]
        if groups[-1] and kernels and set(kernels).isdisjoint(groups[-1]):
            groups.append([])
            cuts.append(begin[rows[0]])
        groups[-1] = list(dict.fromkeys(groups[-1] + kernels))
    return groups, [np.searchsorted(cuts, of_se[0], "right") for of_se in times]


def _on_one_axis(summaries: list[SeSummary], cycles: list[Ints]) -> list[Ints]:
    """Put each SE's cycles on one axis: by its clock samples, else from its launch, else from its first wave."""
    active = [summary for summary in summaries if summary.waves]
    sampled = all(len(each.realtime) > 1 and (each.realtime[-1] > each.realtime[0]).all() for each in active)
    launched = all(summary.launch is not None for summary in active)
    times = []
    for summary, own in zip(summaries, cycles, strict=True):
        if sampled and summary.waves:
            samples, ticks = summary.realtime.T
            beyond = own - own.clip(samples[0], samples[-1])
            times.append(np.interp(own, samples, ticks) + beyond * (np.ptp(ticks) / np.ptp(samples)))
        else:
            times.append(own - ((summary.launch or 0) if launched else summary.earliest))
    return times


def _launches(trace: SeTrace, kernels: list[Kernel]) -> list[Event]:
    names = {name for kernel in kernels for name in (kernel.name, kernel.symbol)}
    return [event for event in trace.events if event.name == "dispatch" and event.args.get("kernel") in names]


def _periods(trace: SeTrace, groups: list[list[Kernel]], group: Ints) -> list[_BetweenCuts]:
    """Find each group's period on one SE. It begins at its launch if that is between waves, else at its first wave."""
    cuts = [BEFORE_ALL]
    for number, kernels in enumerate(groups[1:], 1):
        idle_from = max(cuts[-1], int(trace.waves.end[group < number].max(initial=BEFORE_ALL)))
        first_wave = int(trace.waves.begin[group >= number].min(initial=AFTER_ALL))
        cuts.append(min([first_wave, *(each.time for each in _launches(trace, kernels) if each.time > idle_from)]))
    return [_BetweenCuts(*bounds) for bounds in pairwise([*cuts, AFTER_ALL])]


def _part(whole: Capture, traces: list[SeTrace], periods: dict[int, _BetweenCuts], kernels: list[Kernel]) -> Capture:
    """Return the capture of these periods, with the resources of its launch. Its other `kernels` stand as unknown."""
    summaries, resources = [], dict[str, int]()
    for summary, trace in zip(whole.summaries, traces, strict=True):
        period, lifetimes = periods[trace.se], (trace.waves.end - trace.waves.begin).clip(1).astype(np.float64)
        own = period.holds(trace.waves.begin)
        launch = next((each for each in _launches(trace, kernels) if each.time in period), None)
        if launch and not resources:
            resources = {name: value for name, value in launch.args.items() if isinstance(value, int)}
        share = float(lifetimes[own].sum() / max(1.0, lifetimes.sum()))
        sums = summary_of(trace.se, trace.waves.take(own), launch.time if launch else None, summary.realtime)
        instructions, words = round(share * summary.instructions), round(share * summary.words)
        summaries.append(replace(sums, instructions=instructions, words=words))
    shown = np.array([ours == theirs for ours, theirs in zip(kernels, whole.kernels, strict=True)])

    def contents() -> Contents:
        of_whole = whole.contents()

        def open_se(se: int, keep: WaveFilter) -> SeReader:
            period = periods[se]
            reader = of_whole.open_se(se, lambda waves: keep(waves) & shown[waves.kernel] & period.holds(waves.begin))
            return _PeriodReader(reader, period)

        return replace(of_whole, open_se=open_se)

    return replace(whole, kernels=kernels, summaries=summaries, contents=contents, resources=resources)


@dataclass(eq=False)
class _PeriodReader:
    """The SeReader of one period. It takes the waves and records of the others out of the whole SE's."""

    whole: SeReader
    period: _BetweenCuts

    def batches(self) -> Iterator[Batch]:
        return self.whole.batches()

    def finish(self) -> tuple[SeTrace, list[Ints]]:
        trace, rows_of_batches = self.whole.finish()
        holds = self.period.holds
        own = holds(trace.waves.begin)
        row = np.append(np.where(own, np.cumsum(own) - 1, UNWANTED), UNWANTED)
        waves = trace.waves.take(own)
        saved = row[waves.resumes.clip(0)]
        resumes = np.where(waves.resumes > NOT_RESUMED, np.where(saved == UNWANTED, SAVE_UNSEEN, saved), waves.resumes)

        def markers() -> Iterator[Markers]:
            for some in trace.markers():
                yield replace(some, rows=replace(some.rows, wave=row[some.rows.wave].astype(some.rows.wave.dtype)))

        part = replace(
            trace,
            waves=replace(waves, resumes=resumes),
            kept=trace.kept[own],
            counters=trace.counters.take(holds(trace.counters.time)),
            other_simd=trace.other_simd.take(holds(trace.other_simd.time)),
            events=[event for event in trace.events if event.time in self.period],
            problems=list(filter(self.period.has_problem, trace.problems)),
            markers=markers,
        )
        return part, [row[rows] for rows in rows_of_batches]
