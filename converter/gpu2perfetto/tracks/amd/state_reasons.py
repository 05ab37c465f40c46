"""Finds why a wave is held up in each span of its states."""

import cython
import numpy as np
from cython.cimports.gpu2perfetto.compiled.types import I32s, I64s, U8s, i64

from gpu2perfetto.model.reasons import Reason
from gpu2perfetto.model.se_trace import Instructions, State, States
from gpu2perfetto.model.table import Ints

NO_REASON = len(Reason)
EXEC = cython.declare(i64, State.EXEC)


@cython.boundscheck(False)  # each index is compared with its table's length
def state_reasons(states: States, instructions: Instructions, reasons: U8s) -> Ints:
    """Give the reason of the instruction that is stalled for longest within each span, or NO_REASON if none is."""
    result = np.full(len(states), NO_REASON, np.uint8)
    span_reason: U8s = result
    span_wave: I32s = np.ascontiguousarray(states.wave, np.int32)
    span_begin: I64s = np.ascontiguousarray(states.time, np.int64)
    span_length: I64s = np.ascontiguousarray(states.duration, np.int64)
    state: U8s = np.ascontiguousarray(states.state, np.uint8)
    wave: I32s = instructions.wave
    time: I64s = instructions.time
    stall: I32s = instructions.stall
    span: i64
    first: i64 = 0
    with cython.nogil:
        for span in range(span_wave.shape[0]):
            begin: i64 = span_begin[span]
            end: i64 = begin + span_length[span]
            while first < wave.shape[0] and (
                wave[first] < span_wave[span]
                or (wave[first] == span_wave[span] and time[first] + stall[first] <= begin)
            ):
                first += 1
            longest: i64 = 0
            row: i64 = first
            while state[span] != EXEC and row < wave.shape[0] and wave[row] == span_wave[span] and time[row] < end:
                overlap: i64 = min(time[row] + stall[row], end) - max(time[row], begin)
                if overlap > longest:
                    longest, span_reason[span] = overlap, reasons[row]
                row += 1
    return result
