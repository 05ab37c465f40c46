"""Reads and analyses the SEs of the chosen captures, several at a time, and gives them in order."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import groupby
from typing import TypeAlias

import numpy as np

from gpu2perfetto.analysis.clocks import Alignment
from gpu2perfetto.analysis.matrix_unit import matrix_cycles
from gpu2perfetto.analysis.se_result import LoadedCapture, SeResult
from gpu2perfetto.analysis.wait_rules import rule_table
from gpu2perfetto.analysis.whole_waves import WaveRules, joined_loops, misses_a_loop
from gpu2perfetto.common.errors import nothing_matches
from gpu2perfetto.common.options import Options
from gpu2perfetto.common.workers import Instant, Workers
from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.code import Code
from gpu2perfetto.model.table import Ints
from gpu2perfetto.pipeline.se_work import SeWork

_Begun: TypeAlias = tuple[LoadedCapture, Iterator[SeResult]]


class AnalysisRun:
    """The analysis of some captures. It begins to read as soon as it is made, and can be gone through several times.

    A loop's head may run in one SE while its branch is taken only in another. Then `learned` is set, and the next time
    through, every SE knows the loop.
    """

    def __init__(
        self,
        alignments: dict[Capture, Alignment],
        options: Options,
        workers: Workers,
        tick: Callable[[int, int], None],
    ) -> None:
        self.alignments = alignments
        self.learned = False
        self._options, self._workers, self._tick = options, workers, tick
        self._loops: dict[Capture, dict[int, int]] = {}
        self._total, self._done, self._waves = sum(len(self._ses(capture)) for capture in alignments), 0, 0
        self._kept: list[tuple[LoadedCapture, list[SeResult]]] | None = None
        self._check_range()
        self._begun = [workers.results(self._tasks())]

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

    def keep_results(self) -> None:
        """Hold the units in memory, so that going through again reads nothing."""
        self._kept = []

    def __iter__(self) -> Iterator[tuple[LoadedCapture, Iterator[SeResult]]]:
        """Each capture with its units, SE after SE and in order of time."""
        if self._kept and not self.learned:
            yield from ((loaded, iter(results)) for loaded, results in self._kept)
            return
        self._kept = None if self._kept is None else []
        self.learned, self._waves, self._done = False, 0, 0
        self._tick(0, self._total)
        everything = self._begun.pop() if self._begun else self._workers.results(self._tasks())
        for loaded, ses in groupby(everything, key=lambda begun: begun[0]):
            if self._kept is not None:
                self._kept.append((loaded, []))
            yield loaded, self._units(loaded, ses)

    def _units(self, loaded: LoadedCapture, ses: Iterator[_Begun]) -> Iterator[SeResult]:
        seen: list[tuple[dict[int, int], Ints]] = []
        for _, results in ses:
            for result in results:
                if result.unit.is_first:
                    seen.append((result.analysis.loops, np.zeros(len(loaded.code) + 1, np.bool_)))
                seen[-1][1][np.minimum(result.sums.rows.row, len(loaded.code))] = True
                result = replace(result, first_wave_id=self._waves)
                if self._kept is not None:
                    self._kept[-1][1].append(result)
                yield result
                if result.unit.is_last:
                    self._waves += len(result.analysis.se_trace.waves)
                    self._done += 1
                    self._tick(self._done, self._total)
        loops = joined_loops([known for known, _ in seen])
        if any(misses_a_loop(known, ran, loops) for known, ran in seen):
            self._loops[loaded.capture], self.learned = loops, True

    def _tasks(self) -> Iterator[Callable[[], _Begun]]:
        """One for each SE, or one that only announces a capture that has none."""
        for capture, alignment in self.alignments.items():
            contents = capture.contents()
            matrix, wait_rules = _tables(contents.code, capture.gpu.name, capture.generation)
            problems = [*capture.problems, *alignment.problems, *contents.problems]
            loaded = LoadedCapture(capture, alignment, contents.code, matrix, problems)
            rules = WaveRules(len(contents.code), wait_rules, self._loops.get(capture))
            if not self._ses(capture):
                yield _on_demand(loaded, tuple)
            for se in self._ses(capture):
                work = SeWork(loaded, contents, rules, se, self._options, self._workers)
                # A tiny SE is mostly Python's time, so a worker would only fight the consumer for the GIL.
                yield _on_demand(loaded, work.begin) if work.is_tiny else partial(_begin, work)


def _begin(work: SeWork) -> _Begun:
    return work.loaded, work.begin()


def _on_demand(loaded: LoadedCapture, units: Callable[[], Iterable[SeResult]]) -> Instant[_Begun]:
    """A task that leaves all to the consumer: `units` is called when that asks, and so in the order of the captures."""

    def when_asked() -> Iterator[SeResult]:
        yield from units()

    return Instant(lambda: (loaded, when_asked()))


@lru_cache(maxsize=16)
def _tables(code: Code, chip: str, generation: int) -> tuple[Ints, Ints]:
    """Made once for all the dispatches that share the code."""
    return matrix_cycles(code, chip), rule_table(code, generation)
