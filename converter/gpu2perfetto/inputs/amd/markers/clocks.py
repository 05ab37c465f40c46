"""Removes the delay with which packed markers reach the trace.

A packed word holds some bits of the cycle counter, read as the marker ran. That counter and the trace's time differ by
an unknown constant on each SIMD, so only the delay above the smallest one seen there can be removed.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpu2perfetto.inputs.amd.markers.funcmap import Funcmap
from gpu2perfetto.model.se_trace import SLOTS, Waves
from gpu2perfetto.model.table import Flags, Ints, run_starts


@dataclass
class _Group:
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
    """Every header has to be observed before the first is corrected. A `clock` of -1 is a header that is not packed."""

    def __init__(self) -> None:
        self._groups: dict[tuple[int, int, int], _Group] = {}

    def observe(self, table: Funcmap, wave_slot: Ints, time: Ints, clock: Ints) -> None:
        for key, rows in _by_simd(table, wave_slot, clock):
            own_time, own_clock = time[rows], clock[rows]
            first = _Group(int(own_time[0] - (own_clock[0] << table.clock_shift)), int(own_clock[0]))
            group = self._groups.setdefault(key, first)
            group.least_excess = min(group.least_excess, int(group.excess(table, own_time, own_clock).min()))
            group.varies |= bool((own_clock != group.first_clock).any())

    def corrected(self, table: Funcmap, waves: Waves, wave: Ints, time: Ints, clock: Ints) -> Ints:
        """Times move only earlier, and never before the wave's begin or its header before."""
        result = time.copy()
        dropped_bits = (1 << table.clock_shift) - 1
        for key, rows in _by_simd(table, waves.wave_slot[wave], clock):
            if (group := self._groups[key]).varies:
                delay = group.excess(table, time[rows], clock[rows]) - group.least_excess - dropped_bits
                result[rows] -= np.maximum(delay, 0)
        result = np.maximum(result, waves.begin[wave])
        for own in np.split(result, run_starts(wave)[1:]):
            np.maximum.accumulate(own, out=own)
        np.minimum(result, time, out=result)
        return result


def _by_simd(table: Funcmap, wave_slot: Ints, clock: Ints) -> Iterator[tuple[tuple[int, int, int], Flags]]:
    simd = wave_slot // SLOTS
    for number in np.unique(simd[clock >= 0]).tolist():
        yield (number, table.clock_bits, table.clock_shift), (simd == number) & (clock >= 0)
