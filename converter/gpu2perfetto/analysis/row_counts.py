"""Sums AMD's statistics for each row of the code that a unit of work ran, and the path of each of its waves."""

from enum import IntEnum

import cython
import numpy as np
from cython.cimports.gpu2perfetto.analysis.wave_rows import Counts
from cython.cimports.gpu2perfetto.compiled.types import I32s, I64Grid, I64s, U8s, Void, i64

from gpu2perfetto.model.reasons import Reason
from gpu2perfetto.model.se_analysis import SeAnalysis
from gpu2perfetto.model.se_trace import Category, Instructions, State
from gpu2perfetto.model.table import Ints
from gpu2perfetto.model.unit import Window

# The columns of the sums, as wave_rows.pxd has them too. The stall of each reason follows them.
Count = IntEnum("Count", "HITS LATENCY STALL IDLE HIDDEN", start=0)
FIRST_REASON = cython.declare(i64, len(Count))


def number_rows(instructions: Instructions, code_rows: i64) -> tuple[Ints, Ints, Ints]:
    """Number the rows that ran from 0, since a large code object mostly does not run.

    Return each instruction's number, and each number's row and category. Instructions with no pc have a row for each
    category, after the rows of the code.
    """
    result = np.empty(len(instructions), np.int32)
    number: I32s = result
    number_of_row: I32s = np.zeros(code_rows + len(Category), np.int32)  # plus 1
    first_runs = np.empty(min(len(instructions), code_rows + len(Category)), np.int64)
    first_run: I64s = first_runs
    row: I32s = instructions.row
    category: U8s = instructions.category
    count: i64 = 0
    index: i64
    with cython.nogil:
        for index in range(row.shape[0]):
            key: i64 = row[index] if row[index] >= 0 else code_rows + category[index]
            if not number_of_row[key]:
                first_run[count] = index
                count += 1
                number_of_row[key] = count
            number[index] = number_of_row[key] - 1
    rows, categories = instructions.row[first_runs[:count]], instructions.category[first_runs[:count]]
    return result, np.where(rows >= 0, rows, code_rows + categories.astype(np.int64)), categories


@cython.boundscheck(False)
def count_rows(
    analysis: SeAnalysis, number: I32s, marks: I64s, owned: Window, window: Window
) -> tuple[Ints, Ints, Ints, Ints]:
    """Return the sums by number and by category, and for each wave its instructions and the sum of their `marks`.

    An instruction counts if it begins in `owned` and overlaps `window`. A wave's path ignores `window`. Every index
    is a position in a table that this package made, so none is checked.
    """
    instructions, waves = analysis.se_trace.instructions, len(analysis.se_trace.waves)
    results = (
        np.zeros((marks.shape[0], len(Count) + len(Reason)), np.int64),
        np.zeros((len(Category), len(Count)), np.int64),
        np.zeros(waves, np.int64),
        np.zeros(waves, np.int64),
    )
    by_number: I64Grid = results[0]
    by_category: I64Grid = results[1]
    length: I64s = results[2]
    path: I64s = results[3]
    wave: I32s = instructions.wave
    time: I64s = instructions.time
    category: U8s = instructions.category
    stall: I32s = instructions.stall
    duration: I32s = instructions.duration
    idle: I32s = analysis.idle
    hidden: I32s = analysis.hidden
    reason: U8s = analysis.reason
    owned_begin: i64 = owned.begin
    owned_end: i64 = owned.end
    window_begin: i64 = window.begin
    window_end: i64 = window.end
    index: i64
    with cython.nogil:
        for index in range(wave.shape[0]):
            begin: i64 = time[index]
            if not owned_begin <= begin < owned_end:
                continue
            length[wave[index]] += 1
            path[wave[index]] += marks[number[index]]
            if begin < window_end and (begin >= window_begin or begin + duration[index] > window_begin):
                of_row: Counts = cython.cast(Counts, cython.address(by_number[number[index], 0]))
                of_category: Counts = cython.cast(Counts, cython.address(by_category[category[index], 0]))
                add(of_row, duration[index], stall[index], idle[index], hidden[index])
                add(of_category, duration[index], stall[index], idle[index], hidden[index])
                by_number[number[index], FIRST_REASON + reason[index]] += stall[index]
    return results


def state_cycles(state: U8s, duration: I64s) -> Ints:
    """Return the cycles in each state."""
    result = np.zeros(len(State), np.int64)
    cycles: I64s = result
    span: i64
    with cython.nogil:
        for span in range(state.shape[0]):
            cycles[state[span]] += duration[span]
    return result


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def add(sums: Counts, duration: i64, stall: i64, idle: i64, hidden: i64) -> Void:
    sums.hits += 1
    sums.latency += duration
    sums.stall += stall
    sums.idle += idle
    sums.hidden += hidden
