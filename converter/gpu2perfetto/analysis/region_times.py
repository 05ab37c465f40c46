"""When waves were in regions: their executions, what ran inside marker scopes, and how regions overlap on a SIMD."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from gpu2perfetto.model.code import UNPLACED
from gpu2perfetto.model.markers import MarkerKind, Markers
from gpu2perfetto.model.reasons import Reason
from gpu2perfetto.model.se_analysis import SeAnalysis
from gpu2perfetto.model.se_trace import CUS, SIMDS, SLOTS, SeTrace
from gpu2perfetto.model.table import Flags, Ints, Table, ranges, run_starts, sums_by_key
from gpu2perfetto.model.unit import Window

SLOTS_OF_AN_SE = CUS * SIMDS * SLOTS
NO_REGION = -1
CHANGES_AT_ONCE = 2**15


@dataclass(eq=False)
class Visits(Table):
    """The moments at which waves came into another piece of the code, with the row at which they did.

    A wave's last visit is its end, and has the row UNPLACED. `place` tells SEs and wave slots apart, and `time` counts
    from the capture's first wave.
    """

    wave: Ints
    place: Ints
    time: Ints
    row: Ints


@dataclass(eq=False)
class Stays(Table):
    """Stretches of time that waves spent in regions, in order of wave. `place` and the times are as in `Visits`."""

    wave: Ints
    place: Ints
    begin: Ints
    end: Ints
    region: Ints


def find_visits(se_trace: SeTrace, piece: Ints, owned: Window, shift: int) -> Visits:
    """Find the visits that a unit owns. It has its instructions' neighbours, so none is missed at its edges."""
    instructions = se_trace.instructions
    pieces, firsts = piece.take(instructions.row), run_starts(instructions.wave)
    changes = np.append(True, pieces[1:] != pieces[:-1])
    changes[firsts] = True
    entered, last = np.flatnonzero(changes), np.append(firsts[1:], len(instructions)) - 1
    entered, last = (rows[owned.holds(instructions.time[rows])] for rows in (entered, last))
    wave = instructions.wave[np.append(entered, last)]
    time = np.append(instructions.time[entered], instructions.time[last] + instructions.duration[last])
    row = np.append(instructions.row[entered], np.full(len(last), UNPLACED, np.int32))
    return Visits(wave, _places(se_trace, wave), time + shift, row)


def _places(se_trace: SeTrace, wave: Ints) -> Ints:
    return np.asarray(se_trace.se * SLOTS_OF_AN_SE + se_trace.waves.wave_slot[wave], np.int32)


def stays_of(visits: Visits, region_of_row: Ints) -> tuple[Stays, Ints, Ints]:
    """Join the visits, which are in order of wave, to runs in one region. Also gives their ranges of visits."""
    region = region_of_row[visits.row]
    starts = run_starts(region)
    inside = region[starts[:-1]] != NO_REGION
    first, stop = starts[:-1][inside], starts[1:][inside]
    begin, end = visits.time[first], visits.time[stop]
    return Stays(visits.wave[first], visits.place[first], begin, np.maximum(begin, end), region[first]), first, stop


class ScopeSums:
    """The marker scopes of a capture's traced waves, and the sums of the instructions that began inside them.

    A scope is a stretch of time and not of code, since a function can be called both inside it and outside. By name,
    `counts` has rows of the code, and for each its hits, latency and stall and then its stall by reason.
    """

    def __init__(self) -> None:
        self.stays: defaultdict[str, list[Stays]] = defaultdict(list)
        self.counts: dict[str, tuple[Ints, Ints]] = {}
        self._of_se: defaultdict[str, list[Stays]] = defaultdict(list)
        self._pending: dict[str, Stays] = {}

    def add_markers(self, markers: Markers, se_trace: SeTrace, is_traced: Flags) -> None:
        rows = markers.rows.take(is_traced[markers.rows.wave])
        rows = rows.take(rows.name.argsort(kind="stable"))
        for first, stop in pairwise([*run_starts(rows.name).tolist(), len(rows)]):
            if (name := markers.names[rows.name[first]]).kind == MarkerKind.SCOPE:
                own = rows.take(slice(first, stop))
                columns = own.wave.astype(np.int32), _places(se_trace, own.wave), own.begin, own.end
                self._of_se[name.name].append(Stays(*columns, np.zeros(len(own), np.int8)))

    def begin_se(self, first_wave_id: int, shift: int) -> None:
        """Call this once an SE's markers have all been added, and before its instructions are."""
        self._pending = {name: _outermost(Stays.joined(parts)) for name, parts in self._of_se.items()}
        self._of_se.clear()
        for name, stays in self._pending.items():
            times = {"begin": stays.begin + shift, "end": stays.end + shift}
            self.stays[name].append(replace(stays, wave=stays.wave + first_wave_id, **times))

    def add_instructions(self, analysis: SeAnalysis, code_rows: int) -> None:
        instructions = analysis.se_trace.instructions
        if not (self._pending and len(instructions)):
            return
        earliest, latest = int(instructions.time.min()), int(instructions.time.max())

        def position(wave: Ints, time: Ints) -> Ints:
            return np.asarray(wave * float(latest - earliest + 2) + (time.clip(earliest, latest + 1) - earliest))

        order = np.maximum.accumulate(position(instructions.wave, instructions.time))
        for name, stays in self._pending.items():
            stays = stays.take((stays.end > earliest) & (stays.begin <= latest))
            first, stop = (order.searchsorted(position(stays.wave, time)) for time in (stays.begin, stays.end))
            inside = ranges(first, stop - first)
            row = instructions.row[inside].astype(np.int64)
            row = np.where(row == UNPLACED, code_rows + instructions.category[inside].astype(np.int64), row)
            self._count(name, row, instructions.duration[inside], instructions.stall[inside], analysis.reason[inside])

    def _count(self, name: str, row: Ints, duration: Ints, stall: Ints, reason: Ints) -> None:
        hits = np.bincount(row)
        rows = hits.nonzero()[0]
        by_reason = np.bincount(rows.searchsorted(row) * len(Reason) + reason, stall, len(rows) * len(Reason))
        sums = hits[rows], np.bincount(row, duration)[rows], np.bincount(row, stall)[rows]
        counts = np.column_stack([*sums, by_reason.reshape(-1, len(Reason))]).astype(np.int64)
        earlier_rows, earlier = self.counts.get(name, (rows[:0], counts[:0]))
        self.counts[name] = sums_by_key(np.append(earlier_rows, rows), np.vstack([earlier, counts]))


def _outermost(stays: Stays) -> Stays:
    """Leave out the scopes that lie inside another of the same name, as in a recursion."""
    stays = stays.take(np.lexsort((-stays.end, stays.begin, stays.wave)))
    end = stays.wave * float(stays.end.max() - stays.end.min() + 1) + (stays.end - stays.end.min())
    return stays.take(np.append(True, end[1:] > np.maximum.accumulate(end)[:-1]))


def overlap_cycles(stays: Stays, regions: int, nested: Flags) -> Ints:
    """For each pair of regions, the SIMD cycles in which one wave is in the first and another wave in the second.

    `nested` says of which pairs one wave can be in both at once.
    """
    together = np.zeros((regions, regions))
    stays = stays.take((stays.place // SLOTS).argsort(kind="stable"))
    for first, stop in pairwise([*run_starts(stays.place // SLOTS).tolist(), len(stays)]):
        own = stays.take(slice(first, stop))
        if own.place.min() < own.place.max():
            together += _overlap_on_a_simd(own, regions, nested)
    return together


def _overlap_on_a_simd(stays: Stays, regions: int, nested: Flags) -> Ints:
    """Goes from one change to the next, with a bit for each wave slot that is in each region."""
    time = np.append(stays.end, stays.begin)
    order = time.argsort(kind="stable")
    bit = 1 << stays.place.astype(np.int64) % SLOTS
    region, change = np.tile(stays.region, 2)[order], np.append(-bit, bit)[order]
    lasts = np.diff(time[order], append=time.max()).astype(np.float64)
    together, slots = np.zeros((regions, regions)), np.zeros((regions, 1), np.int64)
    for first in range(0, len(time), CHANGES_AT_ONCE):
        part = slice(first, first + CHANGES_AT_ONCE)
        changes = np.zeros((regions, len(region[part])), np.int64)
        changes[region[part], np.arange(changes.shape[1])] = change[part]
        slots = slots[:, -1:] + changes.cumsum(axis=1)
        has_any, has_several = slots != 0, slots & (slots - 1) != 0
        pairs = np.einsum("at,bt->ab", has_any * lasts[part], has_any.astype(np.float64))
        for a, b in np.argwhere(nested | np.eye(regions, dtype=np.bool_)).tolist():
            pairs[a, b] -= lasts[part][has_any[a] & ~has_several[a] & (slots[a] == slots[b])].sum()
        together += pairs
    return together


@dataclass(eq=False)
class Executions(Table):
    """Runs of waves through regions, in order of wave and begin, so that a region comes before what it holds.

    `region` is a position in the profile's `regions`, and `depth` counts the regions around it. Regions that only
    overlap in the code need not nest in time. The times are on the axis of the wave's SE. An execution is `bridged` if
    it spans short gaps, in which the wave ran instructions of other regions.
    """

    wave: Ints  # the wave's id in the job
    se: Ints
    wave_slot: Ints
    region: Ints
    begin: Ints
    end: Ints
    depth: Ints
    bridged: Flags
