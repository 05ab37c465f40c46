"""Counts the distinct values of a long column. There are usually few, so hashing is much faster than sorting."""

import cython
import numpy as np
from cython.cimports.gpu2perfetto.compiled.types import I32s, I64s, i64, u64

from gpu2perfetto.model.table import Ints

MIXER = cython.declare(u64, 0x1E3779B97F4A7C15)  # odd, and with its bits in no pattern


def value_counts(values: I64s) -> tuple[Ints, Ints]:
    """Return the distinct values in order, and how often each occurs."""
    bits: i64 = len(values).bit_length() + 1
    places: I32s = np.zeros(1 << bits, np.int32)  # by hash: a position in the results, plus 1
    results = np.empty(len(values), np.int64), np.empty(len(values), np.int64)
    distinct: I64s = results[0]
    counts: I64s = results[1]
    count: i64 = 0
    index: i64
    with cython.nogil:
        for index in range(values.shape[0]):
            slot: i64 = cython.cast(u64, values[index]) * MIXER >> 64 - bits
            while places[slot] and distinct[places[slot] - 1] != values[index]:
                slot = slot + 1 & places.shape[0] - 1
            if not places[slot]:
                distinct[count], counts[count] = values[index], 0
                count += 1
                places[slot] = count
            counts[places[slot] - 1] += 1
    order = results[0][:count].argsort()
    return results[0][order], results[1][order]
