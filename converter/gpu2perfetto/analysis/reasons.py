"""Gives each executed instruction the reason for its stall."""

import cython
import numpy as np
from cython.cimports.gpu2perfetto.compiled.types import I32s, I64s, U8s, i64

from gpu2perfetto.model import operations
from gpu2perfetto.model.chips import Chip
from gpu2perfetto.model.code import Code
from gpu2perfetto.model.operations import Operation
from gpu2perfetto.model.se_analysis import Waits
from gpu2perfetto.model.se_trace import Instructions
from gpu2perfetto.model.table import Ints

NO_TEXT = cython.declare(i64, Operation.NO_TEXT)
SMEM = cython.declare(i64, Operation.SMEM)
SCALE = cython.declare(i64, 1024)


@cython.boundscheck(False)  # every index is a position in a table that this package made
def reasons_of(instructions: Instructions, waits: Waits, code: Code, chip: Chip) -> Ints:
    """Give a `Reason` for each instruction."""
    result = np.empty(len(instructions), np.uint8)
    reason: U8s = result
    row: I32s = instructions.row
    category: U8s = instructions.category
    of_row: U8s = code.operation
    of_category: U8s = operations.OPERATION_OF_CATEGORY
    reason_of: U8s = operations.REASON_OF
    index: i64
    with cython.nogil:
        for index in range(row.shape[0]):
            operation: i64 = of_row[row[index]] if row[index] >= 0 else NO_TEXT
            reason[index] = reason_of[of_category[category[index]] if operation == NO_TEXT else operation]
    if len(waits):
        _decide_waits(instructions, waits, of_row, operations.latencies_on(chip), reason)
    return result


def _decide_waits(instructions: Instructions, waits: Waits, of_row: U8s, latency_of: I64s, reason: U8s) -> None:
    """Give each wait the kind of the operation that is modelled to finish last.

    That is the one whose age at the wait's end is the smallest multiple of its kind's typical latency. So a load from
    long ago loses to a fresh LDS read if the wait was short, and wins if it was longer than LDS can explain.
    """
    memory: I32s = waits.memory
    wait: I32s = waits.wait
    row: I32s = instructions.row
    time: I64s = instructions.time
    duration: I32s = instructions.duration
    wait_reason_of: U8s = operations.WAIT_REASON_OF
    youngest: I64s = np.zeros(len(instructions), np.int64)  # by wait: that multiple, or 0
    pair: i64
    with cython.nogil:
        for pair in range(wait.shape[0]):
            operation: i64 = of_row[row[memory[pair]]]
            operation = operation if latency_of[operation] else SMEM  # a message counts like a scalar load
            age: i64 = time[wait[pair]] + duration[wait[pair]] - time[memory[pair]] - duration[memory[pair]]
            multiple: i64 = 1 + max(age, 0) * SCALE // latency_of[operation]
            if not youngest[wait[pair]] or multiple < youngest[wait[pair]]:
                youngest[wait[pair]], reason[wait[pair]] = multiple, wait_reason_of[operation]
