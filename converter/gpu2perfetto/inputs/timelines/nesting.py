"""Nests the slices of each thread by their times, and finds the slice around a moment."""

import cython
import numpy as np
from cython.cimports.gpu2perfetto.compiled.types import I32s, I64s, i64

from gpu2perfetto.common import limits
from gpu2perfetto.model.table import Ints

DEEPEST = cython.declare(i64, limits.MARKER_DEPTH)


def nest(bounds: I64s, begin: I64s, end: I64s) -> tuple[Ints, Ints]:
    """Return each slice's parent, or -1, and its depth. The parent is the latest slice that holds all of it.

    The rows `bounds[t]:bounds[t + 1]` are those of thread t, in order of begin, and the longer first. A slice that
    would lie deeper than Perfetto allows has no parent.
    """
    parents, depths = np.empty(len(begin), np.int32), np.empty(len(begin), np.int32)
    parent: I32s = parents
    depth: I32s = depths
    thread: i64
    row: i64
    with cython.nogil:
        for thread in range(bounds.shape[0] - 1):
            around: i64 = -1
            for row in range(bounds[thread], bounds[thread + 1]):
                while around >= 0 and (end[around] < end[row] or end[around] <= begin[row]):
                    around = parent[around]
                if around >= 0 and depth[around] + 1 >= DEEPEST:
                    around = -1
                parent[row], depth[row] = around, depth[around] + 1 if around >= 0 else 0
                around = row
    return parents, depths
