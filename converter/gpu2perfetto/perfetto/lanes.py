"""Spreads slices that overlap over lanes, since Perfetto silently mangles overlap on one track."""

import cython
import numpy as np
from cython.cimports.gpu2perfetto.compiled.rows import Rows
from cython.cimports.gpu2perfetto.compiled.types import I32s, I64s, Row, Void, i64
from cython.cimports.gpu2perfetto.perfetto.records import Lane, Parent, Track

from gpu2perfetto.common import limits
from gpu2perfetto.common.errors import LimitError
from gpu2perfetto.model.table import Ints

NEVER_USED = cython.declare(i64, 1 - 2**63)


@cython.final
@cython.cclass
class Lanes:
    """Keeps the lanes of all tracks, each track's numbered from 0. Slices take the fewest lanes in order of begin.

    The rows `bounds[i]:bounds[i + 1]` of a batch are on the track `tracks[i]`, which is a small number.
    """

    lanes: Rows
    tracks: Rows
    parents: Rows
    spare_parent: i64  # the first of the rows that are free again, linked by `outer`
    limit: i64
    # The last search: its track's first row, the lane that it took, and when the first lane up to there is free.
    searched: i64
    row: i64
    number: i64
    free_from: i64

    def __init__(self, limit: int = limits.LANES) -> None:
        self.lanes, self.tracks, self.limit = Rows("busy_until following"), Rows("first_lane parent"), limit
        self.parents = Rows("lane level depth free_from end outer")
        self.lanes.new()
        self.parents.new()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_track(self, number: i64) -> Void:
        while self.tracks.count <= number:
            self.tracks.add(0, 0)
        track: Track = cython.cast(Track, self.tracks.at(number))
        if not track.first_lane:
            track.first_lane = self.lanes.count
            self.lanes.add(NEVER_USED, 0)

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-1)
    def take(self, first: i64, begin: i64, end: i64) -> i64:
        """Take the first free lane.

        The search goes on where the last one ended, if no lane up to there has come free.
        """
        if first != self.searched or begin >= self.free_from:
            self.searched, self.row, self.number, self.free_from = first, first, 0, end
        lane: Lane = cython.cast(Lane, self.lanes.at(self.row))
        while lane.busy_until > begin:
            self.free_from = min(self.free_from, lane.busy_until)
            self.number += 1
            self.row = lane.following or self.add_after(lane)
            lane = cython.cast(Lane, self.lanes.at(self.row))
        lane.busy_until, self.free_from = end, min(self.free_from, end)
        return self.number

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_after(self, last: Lane) -> i64:
        if self.number == self.limit:
            with cython.gil:
                raise LimitError(f"more slices overlap on one track than the limit of {self.limit:,}")
        last.following = self.lanes.count
        self.lanes.add(NEVER_USED, 0)
        return self.lanes.count - 1

    @cython.boundscheck(False)  # each run is checked whole
    def pack(self, bounds: I64s, tracks: I64s, begin: I64s, end: I64s) -> Ints:
        """Give each slice the first lane that is free."""
        result = np.empty(len(begin), np.int32)
        lane: I32s = result
        run: i64
        if len(bounds) <= len(tracks) or len(end) != len(begin):
            raise IndexError("a run needs its bounds, and a slice its end")
        with cython.nogil:
            for run in range(tracks.shape[0]):
                row: i64 = bounds[run]
                stop: i64 = bounds[run + 1]
                if row < 0 or stop > lane.shape[0]:
                    raise IndexError("no such rows")
                self.add_track(tracks[run])
                first: i64 = cython.cast(Track, self.tracks.at(tracks[run])).first_lane
                while row < stop:
                    # Most slices follow each other on lane 0, which needs no search.
                    lane_0: Lane = cython.cast(Lane, self.lanes.at(first))
                    busy_until: i64 = lane_0.busy_until
                    while row < stop and begin[row] >= busy_until:
                        lane[row], busy_until = 0, end[row]
                        row += 1
                    if busy_until != lane_0.busy_until:
                        lane_0.busy_until, self.searched = busy_until, 0
                    if row < stop:
                        lane[row] = self.take(first, begin[row], end[row])
                        row += 1
        return result

    def nest(self, bounds: I64s, tracks: I64s, begin: I64s, end: I64s, depth: I32s) -> Ints:
        """Keep each slice in its parent's lane if it fits there, and rewrite `depth` as the depth in its lane.

        A parent comes before its children, in this batch or an earlier one, and is the latest slice of a lower depth.
        """
        result = np.empty(len(begin), np.int32)
        lane: I32s = result
        run: i64
        row: i64
        with cython.nogil:
            for run in range(tracks.shape[0]):
                self.add_track(tracks[run])
                track: Track = cython.cast(Track, self.tracks.at(tracks[run]))
                for row in range(bounds[run], bounds[run + 1]):
                    level: i64 = depth[row]
                    self.leave_parents(track, level)
                    parent: Parent = cython.cast(Parent, self.parents.at(track.parent))
                    if track.parent and parent.free_from <= begin[row] and end[row] <= parent.end:
                        lane[row], depth[row], parent.free_from = parent.lane, parent.depth + 1, end[row]
                    else:
                        lane[row], depth[row] = self.take(track.first_lane, begin[row], end[row]), 0
                    added: i64 = self.add_parent(track)
                    parent = cython.cast(Parent, self.parents.at(added))
                    parent.lane, parent.level, parent.depth = lane[row], level, depth[row]
                    parent.free_from, parent.end = begin[row], end[row]
        return result

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def leave_parents(self, track: Track, level: i64) -> Void:
        """Leave the parents of this level or deeper."""
        while track.parent:
            parent: Parent = cython.cast(Parent, self.parents.at(track.parent))
            if parent.level < level:
                break
            outer: i64 = parent.outer
            parent.outer, self.spare_parent = self.spare_parent, track.parent
            track.parent = outer

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_parent(self, track: Track) -> i64:
        if not self.spare_parent:
            self.spare_parent = self.parents.count
            self.parents.new()
        row: i64 = self.spare_parent
        parent: Parent = cython.cast(Parent, self.parents.at(row))
        self.spare_parent = parent.outer
        parent.outer, track.parent = track.parent, row
        return row


def are_forwards(begin: I64s, end: I64s) -> bool:
    """Tell whether no slice begins before 0, or ends before it begins."""
    signs: i64 = 0
    row: i64
    with cython.nogil:
        for row in range(begin.shape[0]):
            signs |= begin[row] | end[row] | end[row] - begin[row]
    return signs >= 0


@cython.boundscheck(False)  # `bounds` and `lane` are those of `pack` or `nest`, which have checked them
def by_lane(bounds: I64s, tracks: I64s, lane: I32s) -> tuple[Ints, dict[str, Ints]]:
    """Give the order of rows that puts each lane's together, and those lanes with their counts of rows."""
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
@cython.boundscheck(False)  # `stop` is one of the checked `bounds`
def stretch_end(lane: I32s, row: i64, stop: i64) -> i64:
    """Overlap is rare, so most rows are on the lane of the row before."""
    first: i64 = lane[row]
    while row < stop and lane[row] == first:
        row += 1
    return row
