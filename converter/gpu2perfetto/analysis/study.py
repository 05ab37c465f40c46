"""Reads and analyses the SEs of the chosen captures, several at a time, and gives them in order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

import numpy as np

from gpu2perfetto.analysis.alignment import Alignment, align
from gpu2perfetto.analysis.loops import find_iterations, find_loops
from gpu2perfetto.analysis.matrix_unit import matrix_cycles
from gpu2perfetto.analysis.simd import share_simds
from gpu2perfetto.analysis.sums import idle_before, sum_up
from gpu2perfetto.analysis.wait_rules import rule_table
from gpu2perfetto.analysis.waits import find_waits
from gpu2perfetto.analysis.window import clipped
from gpu2perfetto.model.analysed import Analysed, Busy, Waits
from gpu2perfetto.model.capture import Capture, Contents
from gpu2perfetto.model.code import Code
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.table import Ints
from gpu2perfetto.options import Options
from gpu2perfetto.parallel import Workers
from gpu2perfetto.selection import Window, among, nothing_matches, wanted_waves, window_of


@dataclass(frozen=True, eq=False)
class Subject:
    """A capture with its code. `matrix` is as `matrix_cycles` gives it."""

    capture: Capture
    alignment: Alignment
    code: Code
    matrix: Ints
    problems: list[Problem]


@dataclass(frozen=True)
class Part:
    """One SE, with the sums of `analysis.sums`."""

    analysed: Analysed
    window: Window
    by_row: Ints
    by_category: Ints


class Study:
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
        return [outline.se for outline in capture.outlines if outline.se in self._options.se]

    def _check_range(self) -> None:
        spans = [
            max((o.latest + own.shifts[o.se] for o in c.outlines), default=0) for c, own in self.alignments.items()
        ]
        if self._options.range and spans and (self._options.range[0] or 0) > max(spans):
            wanted = ":".join("" if end is None else str(end) for end in self._options.range)
            raise nothing_matches("range", wanted, [f"0:{span}" for span in spans])

    def __iter__(self) -> Iterator[tuple[Subject, Iterator[Part]]]:
        self.learned = False
        total, done = sum(len(self._ses(capture)) for capture in self.alignments), 0

        def parts(subject: Subject, results: Iterator[tuple[Subject, Part | None]]) -> Iterator[Part]:
            nonlocal done
            seen: list[tuple[dict[int, int], set[int]]] = []
            for part in (part for _, part in results if part):
                seen.append((part.analysed.loops, set(np.flatnonzero(part.by_row[:, 0]).tolist())))
                yield part
                done += 1
                self._tick(done, total)
            self._learn(subject.capture, seen)

        self._tick(0, total)
        everything = self._begun.pop() if self._begun else self._workers.results(self._tasks())
        for subject, results in groupby(everything, key=lambda result: result[0]):
            yield subject, parts(subject, results)

    def _learn(self, capture: Capture, seen: list[tuple[dict[int, int], set[int]]]) -> None:
        loops = dict(sorted(loop for own, _ in seen for loop in own.items()))
        if any(own.get(head) != tail for own, ran in seen for head, tail in loops.items() if head in ran):
            self._loops[capture], self.learned = loops, True

    def _tasks(self) -> Iterator[Callable[[], tuple[Subject, Part | None]]]:
        """For each capture, one that only announces it, and then one for each SE."""
        for capture, alignment in self.alignments.items():
            contents = capture.contents()
            problems = [*capture.problems, *alignment.problems, *contents.problems]
            subject = Subject(
                capture, alignment, contents.code, matrix_cycles(contents.code, capture.gpu.name), problems
            )
            rules = rule_table(contents.code, capture.generation) if "waits" in self._options.tracks else None
            yield partial(lambda subject: (subject, None), subject)
            for se in self._ses(capture):
                yield partial(self._part, subject, contents, rules, se)

    def _part(self, subject: Subject, contents: Contents, rules: Ints | None, se: int) -> tuple[Subject, Part]:
        options, tracks = self._options, self._options.tracks
        window = window_of(options, -subject.alignment.shifts[se])
        engine = contents.engine(se, partial(wanted_waves, capture=subject.capture, window=window, options=options))
        if options.cu:
            counters = engine.counters.take(among(engine.counters.cu, options.cu))
            other_simd = engine.other_simd.take(among(engine.other_simd.cu, options.cu))
            engine = replace(engine, counters=counters, other_simd=other_simd)
        instructions = engine.instructions
        loops = self._loops.get(subject.capture) or (find_loops(instructions) if "loops" in tracks else {})
        busy, hidden = Busy.empty(), np.zeros(len(instructions), np.int32)
        if tracks & {"pipes", "hidden"}:
            busy, hidden = share_simds(instructions, engine.waves, subject.matrix, "hidden" in tracks)
        waits = Waits.empty() if rules is None else find_waits(instructions, rules)
        iterations = find_iterations(instructions, loops, len(subject.code))
        analysed = Analysed(engine, idle_before(instructions, engine.waves), hidden, waits, iterations, busy, loops)
        analysed = clipped(analysed, window) if window else analysed
        return subject, Part(
            analysed, window, *sum_up(analysed.engine.instructions, analysed.idle, analysed.hidden, len(subject.code))
        )
