"""Gives the diagnosis one form of the records, whichever release of AMD's decoder made them.

| Record | Release 0.1.6, and raw streams | From 0.1.7 | Here |
|---|---|---|---|
| A gfx9 barrier | One, from the arrival | The arrival, and the wait | As in 0.1.6, after an empty arrival |
| gfx9's `s_endpgm` | Covers the gap before it | Follows that gap | As in 0.1.6 |
| A gfx10 or gfx11 barrier | Ends on arrival | Lasts until the wave goes on | As from 0.1.7 |

A gfx12 barrier wait that left no record is treated like gfx11's barrier. What a user sees of the records, as slices,
rows and hits, is never retimed.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpu2perfetto.model.code import UNPLACED
from gpu2perfetto.model.operations import Operation
from gpu2perfetto.model.se_trace import Category, Instructions
from gpu2perfetto.model.table import Ints

LONGEST = np.iinfo(np.int32).max  # of a duration


class Retimed(NamedTuple):
    """The same records with other times. `arrivals` are the first of a barrier's two records, and count as none."""

    instructions: Instructions
    arrivals: Ints


def retimed(instructions: Instructions, number: Ints, operation: Ints, generation: int) -> Retimed:
    """Bring records into the one form. Those that have it already are not copied.

    `number` has each record's number of a row, and `operation` each such number's operation.
    """
    if generation == 9:
        return _from_arrival(instructions, number, operation)
    if Operation.BARRIER.value in operation:
        instructions = _until_release(instructions, operation.take(number), generation)
    return Retimed(instructions, np.empty(0, np.int64))


def _from_arrival(instructions: Instructions, number: Ints, operation: Ints) -> Retimed:
    """Let gfx9's waits at barriers begin on arrival, and `s_endpgm` when the instruction before it ends."""
    wave, category, row = instructions.wave, instructions.category, instructions.row
    messages = np.flatnonzero(category == Category.MESSAGE.value)
    following = np.minimum(messages + 1, len(wave) - 1)
    goes_on = (following > messages) & (wave[following] == wave[messages])
    is_twice = (row[following] == row[messages]) & (category[following] == Category.IMMED.value)
    arrivals = messages[goes_on & is_twice]
    is_end = (operation[number[messages]] == Operation.END.value) | (~goes_on & (row[messages] == UNPLACED))
    ends = messages[is_end & (messages > 0) & (wave[messages - 1] == wave[messages])]
    ends = ends[(instructions.stall[ends] == 0) & (instructions.time[ends] > _end_of(instructions, ends - 1))]
    if not len(arrivals) and not len(ends):
        return Retimed(instructions, arrivals)
    result = _copy(instructions)
    arrival = instructions.time[arrivals] + instructions.stall[arrivals]
    result.time[arrivals], result.stall[arrivals], result.duration[arrivals] = arrival, 0, 0
    _begin_at(result, arrivals + 1, arrival)
    result.stall[arrivals + 1] = result.duration[arrivals + 1]
    _begin_at(result, ends, _end_of(instructions, ends - 1))
    return Retimed(result, arrivals)


def _until_release(instructions: Instructions, executed: Ints, generation: int) -> Instructions:
    """Let barriers last until their wave goes on. An immediate after one has absorbed that time, and gives it back."""
    wave, barriers = instructions.wave, np.flatnonzero(executed[:-1] == Operation.BARRIER.value)
    barriers = barriers[(wave[barriers + 1] == wave[barriers]) & (executed[barriers + 1] != Operation.END.value)]
    result, following = _copy(instructions), barriers + 1
    absorbed = instructions.category[following] == Category.IMMED.value
    absorbed &= instructions.time[following] == _end_of(instructions, barriers)
    if generation >= 12:  # stitching took a cycle from the immediate for the record that it added
        absorbed &= instructions.stall[following] == instructions.duration[following]
    waits = following[absorbed & (instructions.duration[following] > 1)]
    _begin_at(result, waits, _end_of(instructions, waits) - 1)
    result.stall[waits] = 0
    result.duration[barriers] = np.clip(result.time[following] - result.time[barriers], 0, LONGEST)
    return result


def _copy(instructions: Instructions) -> Instructions:
    time, stall, duration = instructions.time, instructions.stall, instructions.duration
    return replace(instructions, time=time.copy(), stall=stall.copy(), duration=duration.copy())


def _end_of(instructions: Instructions, records: Ints) -> Ints:
    end: Ints = instructions.time[records] + instructions.duration[records]
    return end


def _begin_at(instructions: Instructions, records: Ints, time: Ints) -> None:
    """Move the begin of some records, and keep their end."""
    instructions.duration[records] = np.clip(_end_of(instructions, records) - time, 0, LONGEST)
    instructions.time[records] = time
