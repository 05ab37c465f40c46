"""AMD's idle time."""

import cython
import numpy as np
from cython.cimports.gpu2perfetto.compiled.types import I32s, I64s, i64

from gpu2perfetto.model.se_trace import Instructions
from gpu2perfetto.model.table import Ints

LONGEST = cython.declare(i64, 2**31 - 1)


@cython.boundscheck(False)  # every index is a position in a table that this package made
def idle_before(instructions: Instructions, begin: I64s) -> Ints:
    """Count the cycles before each instruction that no earlier one of its wave covers, from each wave's `begin`.

    AMD counts only instructions that have a pc, so to one of those the time of the others is idle too.
    """
    result = np.empty(len(instructions), np.int32)
    idle: I32s = result
    wave: I32s = instructions.wave
    time: I64s = instructions.time
    duration: I32s = instructions.duration
    row: I32s = instructions.row
    index: i64
    end_of_any: i64 = 0
    end_of_placed: i64 = 0
    with cython.nogil:
        for index in range(wave.shape[0]):
            if not index or wave[index] != wave[index - 1]:
                end_of_any = end_of_placed = begin[wave[index]]
            idle[index] = min(max(0, time[index] - (end_of_placed if row[index] >= 0 else end_of_any)), LONGEST)
            end_of_any = max(end_of_any, time[index] + duration[index])
            if row[index] >= 0:
                end_of_placed = max(end_of_placed, time[index] + duration[index])
    return result
