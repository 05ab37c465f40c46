"""Draws occupancy, hardware counters, the counters that --derive makes of them, and events."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from gpu2perfetto.analysis.derived import Derived, users_counters
from gpu2perfetto.analysis.residency import resident_waves
from gpu2perfetto.model.se_trace import CUS, Counters, Event
from gpu2perfetto.model.table import Flags, Ints, run_starts
from gpu2perfetto.perfetto.batches import ALWAYS, ArgColumn, Samples
from gpu2perfetto.tracks.amd.labels import event_label
from gpu2perfetto.tracks.amd.se_tracks import SeTracks
from gpu2perfetto.tracks.budget import Tier

EVENTS_PER_SAMPLE = 4  # with its arguments, a hardware counter's sample takes as many bytes as so many events


def draw_occupancy(se_tracks: SeTracks, kept: Flags) -> None:
    capture_tracks = se_tracks.capture_tracks
    cycles, resident = resident_waves(se_tracks.waves.begin[kept], se_tracks.waves.end[kept])
    if not capture_tracks.budget.admit_one(Tier.COUNTERS, samples=len(cycles)):
        capture_tracks.left_out["counter samples"] += len(cycles)
    elif len(cycles):
        track = capture_tracks.gpu.occupancy(se_tracks.se)
        capture_tracks.canvas.samples(
            Samples([track], np.zeros(len(cycles), np.int8), se_tracks.clock(cycles), resident)
        )


def draw_counters(se_tracks: SeTracks, counters: Counters) -> None:
    """Positions beyond the list of names are unused, but for any that counted something after all."""
    capture_tracks, names = se_tracks.capture_tracks, se_tracks.capture_tracks.loaded.capture.counter_names
    counters = counters.take(
        (counters.index < len(names)) | np.isin(counters.index, counters.index[counters.value != 0])
    )
    counters = _by_series(counters)
    series = counters.index * CUS + counters.cu
    after, zero_time = _missing_zeros(series, counters)
    if not capture_tracks.budget.admit_one(Tier.COUNTERS, samples=EVENTS_PER_SAMPLE * len(counters) + len(after)):
        capture_tracks.left_out["counter samples"] += len(counters)
        return
    if not len(counters):
        return
    keys, tracks = series[run_starts(series)], []
    for index, cu in (divmod(key, CUS) for key in keys.tolist()):
        name = names[index] if index < len(names) else f"counter {index}"
        tracks.append(capture_tracks.gpu.counter(se_tracks.se, cu, index, name))

    def column(measured: Ints | int, added: Ints | int) -> Ints:
        return np.insert(np.broadcast_to(measured, len(counters)).astype(np.int64), after + 1, added)

    args: dict[str, Ints | int] = {
        "capture": capture_tracks.number,
        "se": se_tracks.se,
        "cu": counters.cu,
        "index": counters.index,
        "cycle": counters.time,
    }
    arg_columns = [ArgColumn(name, column(values, ALWAYS)) for name, values in args.items()]
    track, ts = np.searchsorted(keys, column(series, series[after])), se_tracks.clock(column(counters.time, zero_time))
    capture_tracks.canvas.samples(Samples(tracks, track, ts, column(counters.value, 0), arg_columns))


def _missing_zeros(series: Ints, counters: Counters) -> tuple[Ints, Ints]:
    """Find the samples whose next is missing, and when that was due. Perfetto would hold their values for ever."""
    last = np.append(series[1:] != series[:-1], True)[: len(series)]
    steps = np.append(np.diff(counters.time), 0)[: len(series)]
    period = _period(counters) or 1
    after = np.flatnonzero((counters.value != 0) & (last | (2 * steps > 3 * period)))
    return after, counters.time[after] + period


def draw_events(se_tracks: SeTracks, events: list[Event]) -> None:
    capture_tracks = se_tracks.capture_tracks
    times = se_tracks.clock(np.array([event.time for event in events], np.int64)).tolist()
    spans = [
        (ts, ts, event_label(event, capture_tracks.number, se_tracks.se))
        for ts, event in zip(times, events, strict=True)
    ]
    if not capture_tracks.budget.admit_one(Tier.MARKERS, len(spans)):
        capture_tracks.left_out["events"] += len(spans)
    elif spans:
        capture_tracks.canvas.labelled(capture_tracks.gpu.events(se_tracks.se), spans)


def draw_derived_counters(se_tracks: SeTracks, counters: Counters) -> None:
    """Draw a track for each counter and CU, with a sample for each interval in which the hardware counted."""
    tracks, names = se_tracks.capture_tracks, se_tracks.capture_tracks.loaded.capture.counter_names
    derived = users_counters(tracks.options.derive, names)
    counters = counters.take(counters.index < len(names))
    if not derived or not len(counters):
        return
    period = _period(_by_series(counters))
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


def _by_series(counters: Counters) -> Counters:
    return counters.take(np.lexsort((counters.time, counters.cu, counters.index)))


def _period(ordered: Counters) -> int:
    """Find the usual number of cycles from one sample of a counter to its next. They are ordered by series."""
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
