"""Spreads slices that overlap over lanes, since Perfetto silently mangles overlap on one track."""

import cython
import numpy as np
from cython.cimports.gpu2perfetto.compiled.rows import Rows
from cython.cimports.gpu2perfetto.compiled.types import I32s, I64s, Row, i64

from gpu2perfetto import limits
from gpu2perfetto.errors import LimitError
from gpu2perfetto.model.table import Ints

# The columns of a lane. NEXT is the row of its track's next lane, or 0.
BUSY_UNTIL = cython.declare(i64, 0)
NEXT = cython.declare(i64, 1)

# The columns of an open slice.
LANE = cython.declare(i64, 0)
DEPTH = cython.declare(i64, 1)
FREE_FROM = cython.declare(i64, 2)
END = cython.declare(i64, 3)

NEVER_USED = cython.declare(i64, 1 - 2**63)


@cython.final
@cython.cclass
class Lanes:
    """The lanes of all tracks, each track's numbered from 0. Slices take the fewest lanes in order of begin.

    The rows `bounds[i]:bounds[i + 1]` of a batch are on the track `tracks[i]`, which is a small number.
    """

    lanes: Rows
    first: Rows  # by track: the row of its lane 0, or 0
    limit: i64
    # The last search: its track's first row, the lane that it took, and when the first lane up to there is free.
    searched: i64
    row: i64
    number: i64
    free_from: i64

    def __init__(self, limit: int = limits.LANES) -> None:
        self.lanes, self.first, self.limit = Rows("busy_until next"), Rows("row"), limit
        self.lanes.new()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def first_of(self, track: i64) -> i64:
        while self.first.count <= track:
            self.first.add(0)
        if not self.first.at(track)[0]:
            self.first.at(track)[0] = self.lanes.count
            self.lanes.add(NEVER_USED, 0)
        return self.first.at(track)[0]

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-1)
    def take(self, first: i64, begin: i64, end: i64) -> i64:
        """The search goes on where the last one ended, if no lane up to there has come free."""
        if first != self.searched or begin >= self.free_from:
            self.searched, self.row, self.number, self.free_from = first, first, 0, end
        lane: Row = self.lanes.at(self.row)
        while lane[BUSY_UNTIL] > begin:
            self.free_from = min(self.free_from, lane[BUSY_UNTIL])
            self.number += 1
            self.row = lane[NEXT] or self.add_after(lane)
            lane = self.lanes.at(self.row)
        lane[BUSY_UNTIL], self.free_from = end, min(self.free_from, end)
        return self.number

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_after(self, last: Row) -> i64:
        if self.number == self.limit:
            with cython.gil:
                raise LimitError(f"more slices overlap on one track than the limit of {self.limit:,}")
        last[NEXT] = self.lanes.count
        self.lanes.add(NEVER_USED, 0)
        return self.lanes.count - 1

    def pack(self, bounds: I64s, tracks: I64s, begin: I64s, end: I64s) -> Ints:
        """For each slice, the first lane that is free."""
        result = np.empty(len(begin), np.int32)
        lane: I32s = result
        run: i64
        row: i64
        with cython.nogil:
            for run in range(tracks.shape[0]):
                first: i64 = self.first_of(tracks[run])
                for row in range(bounds[run], bounds[run + 1]):
                    lane[row] = self.take(first, begin[row], end[row])
        return result

    def nest(self, bounds: I64s, tracks: I64s, begin: I64s, end: I64s, depth: I32s) -> Ints:
        """Keep each slice in its parent's lane if it fits there, and rewrite `depth` as the depth in its lane.

        A parent comes before its children, and is the latest slice of the next lower depth.
        """
        result = np.empty(len(begin), np.int32)
        lane: I32s = result
        parents: Rows = Rows("lane depth free_from end")
        run: i64
        row: i64
        with cython.nogil:
            for run in range(tracks.shape[0]):
                first: i64 = self.first_of(tracks[run])
                parents.count = 0
                for row in range(bounds[run], bounds[run + 1]):
                    parents.count = max(0, min(depth[row], parents.count))
                    parent: Row = parents.last() if parents.count else cython.NULL
                    if parent and parent[FREE_FROM] <= begin[row] and end[row] <= parent[END]:
                        lane[row], depth[row], parent[FREE_FROM] = parent[LANE], parent[DEPTH] + 1, end[row]
                    else:
                        lane[row], depth[row] = self.take(first, begin[row], end[row]), 0
                    parents.add(lane[row], depth[row], begin[row], end[row])
        return result


def by_lane(bounds: I64s, tracks: I64s, lane: I32s) -> tuple[Ints, dict[str, Ints]]:
    """The order of rows that puts each lane's together, and those lanes with their counts of rows."""
    result = np.empty(len(lane), np.int32)
    order: I32s = result
    used: Rows = Rows("track lane count")
    places: Rows = Rows("place")  # by lane: first its count, then where its next row goes
    run: i64
    row: i64
    stop: i64
    number: i64
    place: Row
    with cython.nogil:
        for run in range(tracks.shape[0]):
            places.count, row = 0, bounds[run]
            while row < bounds[run + 1]:
                stop = stretch_end(lane, row, bounds[run + 1])
                while places.count <= lane[row]:
                    places.add(0)
                places.at(lane[row])[0] += stop - row
                row = stop
            start: i64 = bounds[run]
            for number in range(places.count):
                used.add(tracks[run], number, places.data[number])
                places.data[number], start = start, start + places.data[number]
            row = bounds[run]
            while row < bounds[run + 1]:
                stop, place = stretch_end(lane, row, bounds[run + 1]), places.at(lane[row])
                start = place[0] - row
                for number in range(row, stop):
                    order[start + number] = number
                place[0], row = start + stop, stop
    return result, used.drain()


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(-1)
def stretch_end(lane: I32s, row: i64, stop: i64) -> i64:
    """Overlap is rare, so most rows are on the lane of the row before."""
    own: i64 = lane[row]
    while row < stop and lane[row] == own:
        row += 1
    return row
