"""Spreads slices that overlap over lanes, since Perfetto silently mangles overlap on one track."""

import cython
import numpy as np
from cython.cimports.gpu2perfetto.compiled.rows import Rows
from cython.cimports.gpu2perfetto.compiled.types import I32s, I64s, Row, i64

from gpu2perfetto import limits
from gpu2perfetto.errors import LimitError
from gpu2perfetto.model.table import Ints

# The columns of an open slice.
LANE = cython.declare(i64, 0)
DEPTH = cython.declare(i64, 1)
FREE_FROM = cython.declare(i64, 2)
END = cython.declare(i64, 3)


@cython.final
@cython.cclass
class Lanes:
    """The lanes of one track. Slices may come in any order, but take the fewest lanes in order of begin."""

    ends: Rows
    limit: i64

    def __init__(self, limit: int = limits.LANES) -> None:
        self.ends, self.limit = Rows("end"), limit

    def __len__(self) -> int:
        return self.ends.count

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-1)
    def take(self, begin: i64, end: i64) -> i64:
        lane: i64 = 0
        while lane < self.ends.count and self.ends.data[lane] > begin:
            lane += 1
        if lane == self.ends.count:
            if lane == self.limit:
                with cython.gil:
                    raise LimitError(f"more slices overlap on one track than the limit of {self.limit:,}")
            self.ends.new()
        self.ends.data[lane] = end
        return lane

    def pack(self, begin: I64s, end: I64s, lane: I32s) -> None:
        """Give each slice the first lane that is free."""
        row: i64
        with cython.nogil:
            for row in range(begin.shape[0]):
                lane[row] = self.take(begin[row], end[row])

    def nest(self, begin: I64s, end: I64s, depth: I32s, lane: I32s) -> None:
        """Keep each slice in its parent's lane if it fits there, and rewrite `depth` as the depth in its lane.

        A parent comes before its children, and is the latest slice of the next lower depth.
        """
        parents: Rows = Rows("lane depth free_from end")
        row: i64
        with cython.nogil:
            for row in range(begin.shape[0]):
                parents.count = max(0, min(depth[row], parents.count))
                parent: Row = parents.last() if parents.count else cython.NULL
                if parent and parent[FREE_FROM] <= begin[row] and end[row] <= parent[END]:
                    lane[row], depth[row], parent[FREE_FROM] = parent[LANE], parent[DEPTH] + 1, end[row]
                else:
                    lane[row], depth[row] = self.take(begin[row], end[row]), 0
                parents.add(lane[row], depth[row], begin[row], end[row])


def pack(begin: Ints, end: Ints, limit: int) -> Ints:
    """Lanes for intervals that belong to no track."""
    begins = np.ascontiguousarray(begin, np.int64)
    lane = np.empty(len(begins), np.int32)
    Lanes(limit).pack(begins, np.ascontiguousarray(end, np.int64), lane)
    return lane
