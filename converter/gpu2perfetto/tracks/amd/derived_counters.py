"""Draws the user's own counters, from --derive."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from gpu2perfetto.analysis.derived import Derived, users_counters
from gpu2perfetto.model.se_trace import Counters
from gpu2perfetto.model.table import Ints, run_starts
from gpu2perfetto.perfetto.batches import Samples
from gpu2perfetto.tracks.amd.se_tracks import SeTracks
from gpu2perfetto.tracks.budget import Tier


def draw_derived_counters(se_tracks: SeTracks, counters: Counters) -> None:
    """Draw a track for each counter and CU, with a sample for each interval in which the hardware counted."""
    tracks, names = se_tracks.capture_tracks, se_tracks.capture_tracks.loaded.capture.counter_names
    derived = users_counters(tracks.options.derive, names)
    counters = counters.take(counters.index < len(names))
    if not derived or not len(counters):
        return
    period = _period(counters)
    counters = counters.take(np.lexsort((counters.time, counters.cu)))
    for first, stop in pairwise([*run_starts(counters.cu).tolist(), len(counters)]):
        cycles, counts = _intervals(counters.take(slice(first, stop)), period, len(names))
        if not tracks.budget.admit_one(Tier.COUNTERS, samples=len(cycles) * len(derived)):
            tracks.left_out["samples of derived counters"] += len(cycles) * len(derived)
            continue
        for index, counter in enumerate(derived):
            track = tracks.gpu.derived_counter(se_tracks.se, int(counters.cu[first]), index, counter.name)
            values = _values(counter, names, counts).astype(np.float64)
            tracks.canvas.samples(Samples([track], np.zeros(len(cycles), np.int8), se_tracks.clock(cycles), values))


def _period(counters: Counters) -> int:
    """Find the usual number of cycles from one sample of a counter to its next."""
    ordered = counters.take(np.lexsort((counters.time, counters.cu, counters.index)))
    steps = np.diff(ordered.time)[(np.diff(ordered.cu) == 0) & (np.diff(ordered.index) == 0)]
    return int(np.median(steps[steps > 0])) if (steps > 0).any() else 0


def _intervals(of_cu: Counters, period: int, counter_count: int) -> tuple[Ints, Ints]:
    """Give the cycle at which each interval ends, and each counter's count in it.

    The banks of one interval are sent a few cycles apart. The hardware sends no sample that is all zeros, so an empty
    interval is added wherever the next sample is overdue.
    """
    begins_interval = np.append(True, 2 * np.diff(of_cu.time) > (period or np.inf))
    cycles = of_cu.time[begins_interval]
    counts = np.zeros((counter_count, len(cycles)), np.int64)
    np.add.at(counts, (of_cu.index, np.cumsum(begins_interval) - 1), of_cu.value)
    before_gap = np.flatnonzero(np.append(2 * np.diff(cycles) > 3 * period, True))
    cycles = np.insert(cycles, before_gap + 1, cycles[before_gap] + max(period, 1))
    return cycles, np.insert(counts, before_gap + 1, 0, axis=1)


def _values(counter: Derived, names: Sequence[str], counts: Ints) -> Ints:
    values = counter.value({name: counts[names.index(name)] for name in counter.operands})
    defined: Ints = np.nan_to_num(np.broadcast_to(values, counts.shape[1]))
    return defined
