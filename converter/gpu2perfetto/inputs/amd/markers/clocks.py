"""Removes the delay with which packed markers reach the trace.

A packed word holds some bits of the cycle counter, read as the marker ran. That counter and the trace's time differ by
an unknown constant on each SIMD, so only the delay above the smallest one seen there can be removed.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpu2perfetto.inputs.amd.markers.funcmap import Funcmap
from gpu2perfetto.model.se_trace import SLOTS, Waves
from gpu2perfetto.model.table import Flags, Ints, distinct, run_starts


@dataclass
class _SimdClock:
    """The packed markers of one SIMD that have one layout."""

    reference_lag: int
    first_clock: int
    least_excess: int = 0
    varies: bool = False  # a writer that has corrected the times already leaves every clock field the same

    def excess(self, table: Funcmap, time: Ints, clock: Ints) -> Ints:
        period = 1 << table.clock_bits + table.clock_shift
        lag = time - (clock << table.clock_shift)
        excess: Ints = (lag - self.reference_lag + period // 2) % period - period // 2
        return excess


class Delays:
    """The delays of one SE's markers. Every header has to be observed before the first is corrected.

    A `clock` of -1 is a header that is not packed.
    """

    def __init__(self) -> None:
        self._groups: dict[tuple[int, int, int], _SimdClock] = {}

    def observe(self, table: Funcmap, wave_slot: Ints, time: Ints, clock: Ints) -> None:
        for key, rows in _by_simd(table, wave_slot, clock):
            times, clocks = time[rows], clock[rows]
            first = _SimdClock(int(times[0] - (clocks[0] << table.clock_shift)), int(clocks[0]))
            group = self._groups.setdefault(key, first)
            group.least_excess = min(group.least_excess, int(group.excess(table, times, clocks).min()))
            group.varies |= bool((clocks != group.first_clock).any())

    def corrected(self, table: Funcmap, waves: Waves, wave: Ints, time: Ints, clock: Ints, floor: int) -> Ints:
        """Take the delays off the times. None moves before its wave's begin, the header before it, or `floor`."""
        result = time.copy()
        dropped_bits = (1 << table.clock_shift) - 1
        for key, rows in _by_simd(table, waves.wave_slot[wave], clock):
            if (group := self._groups[key]).varies:
                delay = group.excess(table, time[rows], clock[rows]) - group.least_excess - dropped_bits
                result[rows] -= np.maximum(delay, 0)
        result = np.maximum(result, np.maximum(waves.begin[wave], floor))
        for of_wave in np.split(result, run_starts(wave)[1:]):
            np.maximum.accumulate(of_wave, out=of_wave)
        np.minimum(result, time, out=result)
        return result


def _by_simd(table: Funcmap, wave_slot: Ints, clock: Ints) -> Iterator[tuple[tuple[int, int, int], Flags]]:
    simd = wave_slot // SLOTS
    for number in distinct(simd[clock >= 0]).tolist():
        yield (number, table.clock_bits, table.clock_shift), (simd == number) & (clock >= 0)
