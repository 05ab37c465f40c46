"""Adds up a capture's SEs into the figures of a report."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from gpu2perfetto.analysis import wait_rules
from gpu2perfetto.analysis.se_result import LoadedCapture, SeResult
from gpu2perfetto.analysis.sums import COLUMNS
from gpu2perfetto.analysis.usage import resident_waves
from gpu2perfetto.model.markers import MarkerKind
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.se_analysis import Pipe, SeAnalysis
from gpu2perfetto.model.se_trace import SLOTS, Category, SeTrace, State
from gpu2perfetto.model.table import Ints, run_starts, sums
from gpu2perfetto.model.window import Window

OCCUPANCY_STEPS = 40
COUNTERS = len(wait_rules.Counter)


class Spread:
    """How often each duration occurred, which gives exact figures without keeping every value."""

    def __init__(self) -> None:
        self.counts: Counter[int] = Counter()

    def add(self, values: Ints) -> None:
        distinct, counts = np.unique(values, return_counts=True)
        self.counts.update(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))

    def figures(self) -> dict[str, float]:
        values, counts = np.array(sorted(self.counts.items()), np.int64).T
        count, total = int(counts.sum()), int((values * counts).sum())
        median = values[np.searchsorted(np.cumsum(counts), (count + 1) // 2)]
        deviation = float(np.sqrt(np.average((values - total / count) ** 2, weights=counts)))
        extremes = {"min": int(values[0]), "median": int(median), "max": int(values[-1])}
        return {"count": count, "cycles": total, "mean": total / count, **extremes, "deviation": deviation}


class Totals:
    """Cycles count from the capture's first wave.

    `simd_cycles` sums, over the traced SIMDs, the time from the first wave's begin to the last wave's end.
    `covered` counts each (wait's row, memory instruction's row, counter).
    """

    def __init__(self, loaded: LoadedCapture, parts: Iterator[SeResult]) -> None:
        self.loaded = loaded
        self.problems: list[Problem] = list(loaded.problems)
        self.by_row = np.zeros((len(loaded.code) + 1, len(COLUMNS)), np.int64)
        self.by_category = np.zeros((len(Category), len(COLUMNS)), np.int64)
        self.states = np.zeros(len(State), np.int64)
        self.busy = np.zeros(len(Pipe), np.int64)
        self.matrix_gaps = Spread()
        self.covered: Counter[tuple[int, int, int]] = Counter()
        self.loops: defaultdict[int, Spread] = defaultdict(Spread)
        self.loop_entries: Counter[int] = Counter()
        self.scopes: defaultdict[str, Spread] = defaultdict(Spread)
        self.unfinished_scopes: Counter[str] = Counter()
        self.waves = self.traced_waves = self.simds = self.simd_cycles = self.most_on_a_simd = 0
        self._lifetimes: list[tuple[Ints, Ints]] = []
        for part in parts:
            self.by_row += part.by_row
            self.by_category += part.by_category
            self._add_waves(part.analysis.se_trace, part.window)
            self._add_analysis(part.analysis, part.window)
            self._add_markers(part.analysis.se_trace)
        self.problems = [replace(problem, dispatch=loaded.capture.dispatch) for problem in self.problems]

    def _add_waves(self, se_trace: SeTrace, window: Window) -> None:
        self.problems += [replace(problem, se=se_trace.se) for problem in se_trace.problems]
        self.states += sums(se_trace.states.state, se_trace.states.duration, len(State))
        waves, shift = se_trace.waves.take(se_trace.kept), self.loaded.alignment.shifts[se_trace.se]
        self.waves += len(waves)
        self.traced_waves += len(run_starts(se_trace.instructions.wave))
        begin = np.maximum(waves.begin, max(-shift, window.begin))
        end = np.clip(waves.end, begin, np.maximum(begin, window.end))
        self._lifetimes.append((begin + shift, end + shift))
        simd = waves.wave_slot // SLOTS
        traced = set(
            (
                se_trace.waves.wave_slot[se_trace.instructions.wave[run_starts(se_trace.instructions.wave)]] // SLOTS
            ).tolist()
        )
        for first, stop in pairwise([*run_starts(simd).tolist(), len(simd)]):
            self.simds += 1
            self.most_on_a_simd = max(
                self.most_on_a_simd, int(resident_waves(begin[first:stop], end[first:stop])[1].max())
            )
            self.simd_cycles += int(end[first:stop].max() - begin[first:stop].min()) * (simd[first] in traced)

    def _add_analysis(self, analysis: SeAnalysis, window: Window) -> None:
        busy, waits, iterations, row = (
            analysis.busy,
            analysis.waits,
            analysis.iterations,
            analysis.se_trace.instructions.row,
        )
        self.busy += sums(busy.pipe, np.minimum(busy.end, window.end) - np.maximum(busy.begin, window.begin), len(Pipe))
        matrix = busy.take(busy.pipe == Pipe.MATRIX)
        self.matrix_gaps.add((matrix.begin[1:] - matrix.end[:-1])[matrix.simd[1:] == matrix.simd[:-1]])
        rows = len(self.loaded.code)
        keys, counts = np.unique(
            (row[waits.wait].astype(np.int64) * rows + row[waits.memory]) * COUNTERS + waits.counter, return_counts=True
        )
        for key, count in zip(keys.tolist(), counts.tolist(), strict=True):
            self.covered[(*divmod(key // COUNTERS, rows), key % COUNTERS)] += count
        for head in np.unique(iterations.head).tolist():
            own = iterations.take(iterations.head == head)
            self.loops[head].add(own.end - own.begin)
            self.loop_entries[head] += int((own.number == 0).sum())

    def _add_markers(self, se_trace: SeTrace) -> None:
        for markers in se_trace.markers():
            self.problems += [replace(problem, se=se_trace.se) for problem in markers.problems]
            rows = markers.rows.take(np.argsort(markers.rows.name, kind="stable"))
            for first, stop in pairwise([*run_starts(rows.name).tolist(), len(rows)]):
                if (name := markers.names[rows.name[first]]).kind == MarkerKind.SCOPE:
                    self.scopes[name.name].add(rows.end[first:stop] - rows.begin[first:stop])
                    self.unfinished_scopes[name.name] += int((~rows.finished[first:stop]).sum())

    def occupancy(self) -> tuple[int, int, float, list[float]]:
        """The first and last cycle, and the mean waves on each SIMD that held any: in all, and in equal steps."""
        begin, end = (
            np.concatenate([np.empty(0, np.int64), *(pair[side] for pair in self._lifetimes)]) for side in (0, 1)
        )
        times, resident = resident_waves(begin, end)
        if len(times) < 2:
            return 0, 0, 0.0, []
        wave_cycles = np.append(0, np.cumsum(resident[:-1] * np.diff(times).astype(np.float64))) / self.simds
        edges = np.linspace(times[0], times[-1], OCCUPANCY_STEPS + 1)
        steps = np.diff(np.interp(edges, times, wave_cycles)) / ((times[-1] - times[0]) / OCCUPANCY_STEPS)
        return int(times[0]), int(times[-1]), float(wave_cycles[-1] / (times[-1] - times[0])), steps.tolist()
