"""Finds an iteration of the main loop that has the median length, and what the waves of its SIMD did meanwhile.

Which loop is the main one, and its median, are known only once a capture is summed. So the records of its first units
are held until then. In a longer capture, the iteration is the one among those that is nearest to the median.
"""

from dataclasses import dataclass

import numpy as np

from gpu2perfetto.model.se_analysis import Busy, Iterations, Pipe, SeAnalysis
from gpu2perfetto.model.se_trace import SLOTS
from gpu2perfetto.model.table import Ints, Table, ranges, run_lengths, run_starts
from gpu2perfetto.model.unit import Window

MOST_HELD = 2**20  # instructions


@dataclass(eq=False)
class Records(Table):
    """Executed instructions. `row` is that of the code."""

    time: Ints
    duration: Ints
    stall: Ints
    row: Ints


@dataclass(eq=False)
class _HeldUnit:
    """What is held of one unit. The records of its waves with the `slots` begin at the `starts`."""

    se: int
    wave_slot: Ints  # of all the SE's waves
    iterations: Iterations
    matrix: Busy
    slots: Ints
    starts: Ints
    records: Records


@dataclass(eq=False)
class FoundIteration:
    """An iteration, with the `records` of its SIMD that overlap it, each one's `slot`, and the `matrix` unit's periods.

    The times are on the axis of its SE.
    """

    se: int
    wave_slot: int
    window: Window
    slot: Ints
    records: Records
    matrix: Busy


class IterationFinder:
    """Holds the records of a capture's first units, but for those of SEs that ran no loop."""

    def __init__(self) -> None:
        self._units: list[_HeldUnit] = []
        self._held = 0

    def add(self, analysis: SeAnalysis, owned: Window) -> None:
        if self._held >= MOST_HELD or not analysis.loops:
            return
        se_trace, instructions, iterations = analysis.se_trace, analysis.se_trace.instructions, analysis.iterations
        self._held += len(instructions)
        if self._held >= MOST_HELD:
            for unit in self._units:
                if unit.se == se_trace.se:
                    unit.iterations = unit.iterations.take(unit.iterations.end <= owned.end)
            iterations = iterations.take(iterations.end <= owned.end)
        wave_slot, starts = se_trace.waves.wave_slot, run_starts(instructions.wave)
        records = Records(instructions.time, instructions.duration, instructions.stall, instructions.row)
        matrix = analysis.busy.take(analysis.busy.pipe == Pipe.MATRIX.value)
        slots = wave_slot[instructions.wave[starts]]
        self._units.append(_HeldUnit(se_trace.se, wave_slot, iterations, matrix, slots, starts, records))

    def nearest(self, head: int, median: int) -> FoundIteration | None:
        """Find the first iteration of a loop whose length is nearest to the median."""
        candidates = []
        for number, unit in enumerate(self._units):
            own = np.flatnonzero(unit.iterations.head == head)
            if len(distance := np.abs(unit.iterations.end[own] - unit.iterations.begin[own] - median)):
                best = own[distance == distance.min()]
                first = best[unit.iterations.begin[best].argmin()]
                candidates.append((int(distance.min()), number, int(first)))
        if not candidates:
            return None
        _, number, at = min(candidates)
        unit, iterations = self._units[number], self._units[number].iterations
        window = Window(int(iterations.begin[at]), int(iterations.end[at]))
        return self._during(unit.se, int(unit.wave_slot[iterations.wave[at]]), window)

    def _during(self, se: int, wave_slot: int, window: Window) -> FoundIteration:
        slots, records, periods = [], [], []
        for unit in (unit for unit in self._units if unit.se == se):
            on_simd = unit.slots // SLOTS == wave_slot // SLOTS
            lengths = run_lengths(unit.starts, len(unit.records))[on_simd]
            rows = ranges(unit.starts[on_simd], lengths)
            during = window.overlaps(unit.records.time[rows], unit.records.time[rows] + unit.records.duration[rows])
            slots.append((unit.slots[on_simd] % SLOTS).repeat(lengths)[during])
            records.append(unit.records.take(rows[during]))
            matrix = unit.matrix
            periods.append(matrix.take((matrix.simd == wave_slot // SLOTS) & window.overlaps(matrix.begin, matrix.end)))
        order = (slot := np.concatenate(slots)).argsort(kind="stable")
        return FoundIteration(
            se, wave_slot, window, slot[order], Records.joined(records).take(order), Busy.joined(periods)
        )
