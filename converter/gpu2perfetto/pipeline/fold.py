"""The fold: runs each capture's units of work in order, sums them, and makes the capture's profile.

Every command goes through here. What it makes of the units and the profiles is a `Consumer`.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import TypeAlias, TypeVar

import numpy as np

from gpu2perfetto.analysis.clocks import align_ses
from gpu2perfetto.analysis.examples import Examples
from gpu2perfetto.analysis.profile_sums import ProfileSums
from gpu2perfetto.analysis.region_rows import NamedRegions
from gpu2perfetto.analysis.se_result import Consumer, Folded, LoadedCapture, SeResult
from gpu2perfetto.analysis.whole_waves import WaveRules, joined_loops, misses_a_loop
from gpu2perfetto.common.errors import nothing_matches
from gpu2perfetto.common.options import Options
from gpu2perfetto.common.workers import Size, Workers
from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.markers import Markers
from gpu2perfetto.model.problems import LocatedProblem, merged
from gpu2perfetto.model.se_analysis import Iterations
from gpu2perfetto.model.table import Ints
from gpu2perfetto.pipeline.se_work import SeWork

C = TypeVar("C", bound=Consumer)
_Se: TypeAlias = tuple[LoadedCapture, Iterable[SeResult]]


class Profiles:
    """The consumer that only keeps each capture's profile and problems."""

    def __init__(self) -> None:
        self.captures: list[Folded] = []

    def begin(self, loaded: LoadedCapture) -> None:
        pass

    def add(self, result: SeResult) -> None:
        pass

    def end(self, folded: Folded) -> None:
        self.captures.append(folded)


class Fold:
    """The analysis of some captures. It begins to read as soon as it is made, and can be run several times.

    `tick` hears how many of how many SEs are done.
    """

    def __init__(
        self, captures: list[Capture], options: Options, workers: Workers, tick: Callable[[int, int], None]
    ) -> None:
        self.alignments = {capture: align_ses(capture) for capture in captures}
        self._options, self._workers, self._tick = options, workers, tick
        self._loops: dict[Capture, dict[int, int]] = {}  # of the captures whose SEs did not all find the same
        self._total, self._done, self._waves = sum(len(self._ses(capture)) for capture in captures), 0, 0
        self._kept: list[_Se] | None = None
        self._named = NamedRegions(options.region)
        self._check_range()
        self._begun = [workers.in_order(self._start_ses())]

    def _ses(self, capture: Capture) -> list[int]:
        return [summary.se for summary in capture.summaries if summary.se in self._options.se]

    def _check_range(self) -> None:
        spans = [
            max((summary.latest + alignment.shifts[summary.se] for summary in capture.summaries), default=0)
            for capture, alignment in self.alignments.items()
        ]
        if self._options.range and spans and (self._options.range[0] or 0) > max(spans):
            wanted = ":".join("" if end is None else str(end) for end in self._options.range)
            raise nothing_matches("range", wanted, [f"0:{span}" for span in spans])

    def keep_units(self) -> None:
        """Hold the units in memory, so that another run reads nothing."""
        self._kept = []

    def run(self, new_consumer: Callable[[], C]) -> C:
        """Give every capture to a consumer, and return that.

        A loop's head may run in one SE while its branch is taken only in another. Then all is done again with a new
        consumer, and every SE knows the loop. So making a consumer must discard whatever an earlier one wrote.
        """
        from gpu2perfetto.reports.profile import ProfileMaker  # slow to import, so not before the workers read

        while True:
            known, consumer, maker = dict(self._loops), new_consumer(), ProfileMaker(self._options, self._named)
            self._done = self._waves = 0
            self._tick(0, self._total)
            for loaded, ses in groupby(self._each_se(), itemgetter(0)):
                consumer.begin(loaded)
                units = (unit for _, units in ses for unit in units)
                consumer.end(maker.folded(loaded, *self._sum_up(loaded, units, consumer)))
            if refusal := self._named.refusal():
                raise refusal
            if self._loops == known:
                return consumer
            self._kept = None if self._kept is None else []

    def _sum_up(
        self, loaded: LoadedCapture, units: Iterator[SeResult], consumer: Consumer
    ) -> tuple[ProfileSums, list[LocatedProblem]]:
        sums, problems = ProfileSums(), list(loaded.problems)
        sums.examples = Examples(len(loaded.code))
        seen: list[tuple[dict[int, int], Ints]] = []  # each SE's loops, and the rows that it ran
        for result in units:
            se_trace, of_markers = result.analysis.se_trace, list[LocatedProblem]()
            if result.unit.is_first:
                seen.append((result.analysis.loops, np.zeros(len(loaded.code) + 1, np.bool_)))
            seen[-1][1][np.minimum(result.sums.rows.row, len(loaded.code))] = True
            sums.add(result.sums, self._waves)
            markers = _summed(result, sums, of_markers)
            analysis = replace(result.analysis, se_trace=replace(se_trace, markers=markers.__iter__))
            sums.iteration_finder.add(analysis, result.unit.owned)
            sums.lds_sampler.add(analysis)
            if "loops" not in self._options.tracks:
                analysis = replace(analysis, iterations=Iterations.empty())
            examples = sums.examples.add(analysis, loaded.alignment.shifts[se_trace.se])
            consumer.add(replace(result, analysis=analysis, first_wave_id=self._waves, examples=examples))
            for _ in markers:  # those that the consumer did not read
                pass
            if result.unit.is_first:
                sums.scope_sums.begin_se(self._waves, loaded.alignment.shifts[se_trace.se])
            sums.scope_sums.add_instructions(result.analysis, len(loaded.code))
            problems += [replace(problem, se=se_trace.se) for problem in se_trace.problems + merged(of_markers)]
            if result.unit.is_last:
                self._waves += len(se_trace.waves)
                self._done += 1
                self._tick(self._done, self._total)
        loops = joined_loops([known for known, _ in seen])
        if any(misses_a_loop(known, ran, loops) for known, ran in seen):
            self._loops[loaded.capture] = loops
        return sums, problems

    def _each_se(self) -> Iterator[_Se]:
        if self._kept:
            yield from self._kept
            return
        for loaded, units in self._begun.pop() if self._begun else self._workers.in_order(self._start_ses()):
            if self._kept is not None:
                self._kept.append((loaded, units := list(units)))
            yield loaded, units

    def _start_ses(self) -> Iterator[Future[_Se]]:
        """Start a task for each SE, and one with no units for a capture that has no SE."""
        for capture, alignment in self.alignments.items():
            contents = capture.contents()
            problems = [*capture.problems, *alignment.problems, *contents.problems]
            loaded = LoadedCapture(capture, alignment, contents.code, problems)
            rules = WaveRules(len(loaded.code), loaded.on_chip.wait_rules, self._loops.get(capture))
            pieces = self._named.rows_in(loaded.code).piece if self._named.names else None
            works = [
                SeWork(loaded, contents, rules, pieces, se, self._options, self._workers) for se in self._ses(capture)
            ]
            for work in works:
                yield self._workers.start(partial(_begin, loaded, work), work.size)
            if not works:
                yield self._workers.start(partial(_begin, loaded, None), Size.TINY)


def _begin(loaded: LoadedCapture, work: SeWork | None) -> _Se:
    return loaded, work.begin() if work else ()


def _summed(result: SeResult, sums: ProfileSums, problems: list[LocatedProblem]) -> Iterator[Markers]:
    """Markers are decoded a few waves at a time, as they are read. So they are summed as they pass."""
    for markers in result.analysis.se_trace.markers():
        sums.add_markers(markers)
        sums.scope_sums.add_markers(markers, result.analysis.se_trace, result.unit.counts.instructions > 0)
        problems += markers.problems
        yield markers
