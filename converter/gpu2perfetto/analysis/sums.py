"""AMD's statistics columns."""

import cython
import numpy as np
from cython.cimports.gpu2perfetto.analysis.wave_rows import Sums
from cython.cimports.gpu2perfetto.compiled.types import I32s, I64Grid, I64s, U8s, Void, i64

from gpu2perfetto.model.se_reader import WaveBatch
from gpu2perfetto.model.se_trace import Category, Instructions, Waves
from gpu2perfetto.model.table import Ints

COLUMNS = ("hits", "latency", "stall", "idle", "hidden")
LONGEST = cython.declare(i64, 2**31 - 1)


def idle_before(instructions: Instructions, waves: Waves | WaveBatch) -> Ints:
    """The cycles before each instruction that no earlier one of its wave covers.

    AMD counts only instructions that have a pc, so to one of those the time of the others is idle too.
    """
    result = np.empty(len(instructions), np.int32)
    idle: I32s = result
    begin: I64s = waves.begin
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


def sum_up(instructions: Instructions, idle: I32s, hidden: I32s, code_rows: int) -> tuple[Ints, Ints]:
    """The COLUMNS for each row of the code, with one more row for what is unplaced, and for each category."""
    results = np.zeros((code_rows + 1, len(COLUMNS)), np.int64), np.zeros((len(Category), len(COLUMNS)), np.int64)
    by_row: I64Grid = results[0]
    by_category: I64Grid = results[1]
    category: U8s = instructions.category
    stall: I32s = instructions.stall
    duration: I32s = instructions.duration
    row: I32s = instructions.row
    index: i64
    with cython.nogil:
        for index in range(row.shape[0]):
            place: i64 = row[index] if row[index] >= 0 else by_row.shape[0] - 1
            add(
                cython.cast(Sums, cython.address(by_row[place, 0])),
                duration[index],
                stall[index],
                idle[index],
                hidden[index],
            )
            add(
                cython.cast(Sums, cython.address(by_category[category[index], 0])),
                duration[index],
                stall[index],
                idle[index],
                hidden[index],
            )
    return results


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def add(sums: Sums, duration: i64, stall: i64, idle: i64, hidden: i64) -> Void:
    sums.hits += 1
    sums.latency += duration
    sums.stall += stall
    sums.idle += idle
    sums.hidden += hidden
