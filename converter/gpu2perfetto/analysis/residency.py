"""How many waves the SIMDs held over time."""

from dataclasses import dataclass

import numpy as np

from gpu2perfetto.analysis.profile_sums import Lifetimes
from gpu2perfetto.model.se_trace import SIMDS
from gpu2perfetto.model.table import Ints, distinct, is_among, run_lengths, run_starts

STEPS = 40


@dataclass(eq=False)
class Residency:
    """The waves on a SIMD from the capture's first wave to its last, `cycles` later.

    Every SIMD of a CU that held any wave counts, also an empty one; `empty` is the share of their time with no wave.
    Of the traced SIMDs, `traced_span` sums the time from the first wave to the last, and `traced_mean` is the waves on
    one while it holds any.
    """

    cycles: int = 0
    mean: float = 0.0
    peak: int = 0
    over_time: tuple[float, ...] = ()
    empty: float = 0.0
    traced_span: int = 0
    traced_mean: float = 0.0
    launched: float = 0.0  # the waves of the whole capture, for each SIMD


def residency_of(waves: Lifetimes, traced_simds: Ints, simds_of_a_cu: int) -> Residency:
    times, resident = resident_waves(waves.begin, waves.end)
    if len(times) < 2:
        return Residency()
    cycles, simds = int(times[-1] - times[0]), len(distinct(waves.simd // SIMDS)) * simds_of_a_cu
    wave_cycles = np.zeros(len(times))
    wave_cycles[1:] = (resident[:-1] * (times[1:] - times[:-1]).astype(np.float64)).cumsum() / simds
    edges = np.arange(STEPS + 1) * (cycles / STEPS) + times[0]
    edges[-1] = times[-1]
    reached = np.interp(edges, times, wave_cycles)
    steps = (reached[1:] - reached[:-1]) / (cycles / STEPS)
    simd, time, held = held_waves(waves.simd, waves.begin, waves.end)
    lasts = (time[1:] - time[:-1]) * (held[:-1] > 0)
    traced = is_among(simd, traced_simds)
    starts = run_starts(simd)
    spans = (time[starts + run_lengths(starts, len(time)) - 1] - time[starts])[traced[starts]]
    traced_mean = float((lasts * held[:-1])[traced[:-1]].sum() / max(lasts[traced[:-1]].sum(), 1))
    empty = 1 - float(lasts.sum()) / (simds * cycles)
    mean = float(wave_cycles[-1] / cycles)
    of_traced = int(spans.sum()), traced_mean
    return Residency(cycles, mean, int(held.max()), tuple(steps.tolist()), empty, *of_traced, len(waves) / simds)


def held_waves(place: Ints, begin: Ints, end: Ints) -> tuple[Ints, Ints, Ints]:
    """List each begin and end by place and time, with the waves that its SIMD or CU holds from then on."""
    places, time = np.concatenate([place] * 2), np.concatenate([end, begin])
    order = np.lexsort((time, places))
    return places[order], time[order], np.where(order < len(place), -1, 1).cumsum()


def resident_waves(begin: Ints, end: Ints) -> tuple[Ints, Ints]:
    """Return the times at which the number of resident waves changes, and that number."""
    begins, ends = np.sort(begin), np.sort(np.maximum(begin, end))
    times = distinct(np.concatenate([begins, ends]))
    return times, begins.searchsorted(times, "right") - ends.searchsorted(times, "right")
