"""Reads and analyses the SEs of the chosen captures, several at a time, and gives them in order."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby

import numpy as np

from gpu2perfetto.analysis.clocks import align
from gpu2perfetto.analysis.iterations import find_iterations
from gpu2perfetto.analysis.loops import find_loops
from gpu2perfetto.analysis.matrix_unit import matrix_cycles
from gpu2perfetto.analysis.reasons import reasons_of
from gpu2perfetto.analysis.se_result import LoadedCapture, SeResult
from gpu2perfetto.analysis.simd import share_simds
from gpu2perfetto.analysis.sums import idle_before, sum_up
from gpu2perfetto.analysis.unit_sums import sum_unit
from gpu2perfetto.analysis.wait_rules import rule_table
from gpu2perfetto.analysis.waits import find_waits
from gpu2perfetto.analysis.window import clipped
from gpu2perfetto.errors import nothing_matches
from gpu2perfetto.model.capture import Capture, Contents
from gpu2perfetto.model.se_analysis import Iterations, SeAnalysis, Waits
from gpu2perfetto.model.table import Ints
from gpu2perfetto.model.window import Window
from gpu2perfetto.options import Options
from gpu2perfetto.pipeline.selection import among, wanted_waves, window_of
from gpu2perfetto.workers import Workers


class AnalysisRun:
    """Begins to read as soon as it is made, and can be gone through several times.

    A loop's head may run in one SE while its branch is taken only in another. Then `learned` is set, and the next time
    through, every SE knows the loop.
    """

    def __init__(
        self, captures: list[Capture], options: Options, workers: Workers, tick: Callable[[int, int], None]
    ) -> None:
        self.alignments = {capture: align(capture) for capture in captures}
        self.learned = False
        self._options, self._workers, self._tick = options, workers, tick
        self._loops: dict[Capture, dict[int, int]] = {}
        self._check_range()
        self._begun = [workers.results(self._tasks())]

    def _ses(self, capture: Capture) -> list[int]:
        return [summary.se for summary in capture.summaries if summary.se in self._options.se]

    def _check_range(self) -> None:
        spans = [
            max((o.latest + own.shifts[o.se] for o in c.summaries), default=0) for c, own in self.alignments.items()
        ]
        if self._options.range and spans and (self._options.range[0] or 0) > max(spans):
            wanted = ":".join("" if end is None else str(end) for end in self._options.range)
            raise nothing_matches("range", wanted, [f"0:{span}" for span in spans])

    def __iter__(self) -> Iterator[tuple[LoadedCapture, Iterator[SeResult]]]:
        self.learned = False
        total, done = sum(len(self._ses(capture)) for capture in self.alignments), 0

        def parts(
            loaded: LoadedCapture, results: Iterator[tuple[LoadedCapture, SeResult | None]]
        ) -> Iterator[SeResult]:
            nonlocal done
            seen: list[tuple[dict[int, int], set[int]]] = []
            for part in (part for _, part in results if part):
                seen.append((part.analysis.loops, set(np.flatnonzero(part.by_row[:, 0]).tolist())))
                yield part
                done += 1
                self._tick(done, total)
            self._learn(loaded.capture, seen)

        self._tick(0, total)
        everything = self._begun.pop() if self._begun else self._workers.results(self._tasks())
        for loaded, results in groupby(everything, key=lambda result: result[0]):
            yield loaded, parts(loaded, results)

    def _learn(self, capture: Capture, seen: list[tuple[dict[int, int], set[int]]]) -> None:
        loops = dict(sorted(loop for own, _ in seen for loop in own.items()))
        if any(own.get(head) != tail for own, ran in seen for head, tail in loops.items() if head in ran):
            self._loops[capture], self.learned = loops, True

    def _tasks(self) -> Iterator[Callable[[], tuple[LoadedCapture, SeResult | None]]]:
        """For each capture, one that only announces it, and then one for each SE."""
        for capture, alignment in self.alignments.items():
            contents = capture.contents()
            problems = [*capture.problems, *alignment.problems, *contents.problems]
            loaded = LoadedCapture(
                capture, alignment, contents.code, matrix_cycles(contents.code, capture.gpu.name), problems
            )
            rules = rule_table(contents.code, capture.generation)
            yield partial(lambda loaded: (loaded, None), loaded)
            for se in self._ses(capture):
                yield partial(self._part, loaded, contents, rules, se)

    def _part(self, loaded: LoadedCapture, contents: Contents, rules: Ints, se: int) -> tuple[LoadedCapture, SeResult]:
        options, tracks = self._options, self._options.tracks
        window = window_of(options, -loaded.alignment.shifts[se])
        se_trace = contents.se_trace(se, partial(wanted_waves, capture=loaded.capture, window=window, options=options))
        if options.cu:
            counters = se_trace.counters.take(among(se_trace.counters.cu, options.cu))
            other_simd = se_trace.other_simd.take(among(se_trace.other_simd.cu, options.cu))
            se_trace = replace(se_trace, counters=counters, other_simd=other_simd)
        instructions = se_trace.instructions
        loops = self._loops.get(loaded.capture) or find_loops(instructions)
        busy, hidden = share_simds(instructions, se_trace.waves, loaded.matrix, True)
        waits = find_waits(instructions, rules)
        reason = reasons_of(instructions, waits, loaded.code)
        iterations = find_iterations(instructions, loops, len(loaded.code))
        idle = idle_before(instructions, se_trace.waves)
        analysis = SeAnalysis(se_trace, idle, hidden, reason, waits, iterations, busy, loops)
        sums = sum_unit(analysis, loaded.code, loaded.capture.generation, loaded.alignment.shifts[se], window, Window())
        analysis = _only_tracks(analysis, tracks)
        if window:
            shown = window.overlaps(instructions.time, instructions.time + instructions.duration)
            analysis = replace(clipped(analysis, window), reason=reason[shown])
        by_row = sum_up(analysis.se_trace.instructions, analysis.idle, analysis.hidden, len(loaded.code))
        return loaded, SeResult(analysis, window, *by_row, sums)


def _only_tracks(analysis: SeAnalysis, tracks: frozenset[str]) -> SeAnalysis:
    """The profile needs every analysis, but the trace shows only those that were asked for."""
    return replace(
        analysis,
        waits=analysis.waits if "waits" in tracks else Waits.empty(),
        iterations=analysis.iterations if "loops" in tracks else Iterations.empty(),
    )
