"""Gives every cycle of a traced SIMD to the instructions and activities that used or wasted it.

A cycle goes to the matrix unit if that is busy, else to the waves that issue, else to the waves that are held up. A
wave at a barrier stands in for the wave that it waits for. The sweep goes from one change of activity to the next.
Two clocks count what a working and a held wave have earned so far, so a change costs the same however many waves run.
"""

from dataclasses import dataclass
from itertools import pairwise

import cython
import numpy as np
from cython.cimports.gpu2perfetto.compiled.types import I32s, I64Grid, I64s, U8s, Void, flag, i64

from gpu2perfetto.analysis.activities import Activity
from gpu2perfetto.analysis.barriers import NOT_TRACED, Meetings
from gpu2perfetto.model import operations
from gpu2perfetto.model.chips import Chip
from gpu2perfetto.model.operations import Operation
from gpu2perfetto.model.reasons import Reason
from gpu2perfetto.model.se_analysis import Pipe, SeAnalysis
from gpu2perfetto.model.se_trace import SLOTS, Category
from gpu2perfetto.model.table import Flags, Ints, Table, bounds_of, run_starts
from gpu2perfetto.model.unit import Window

# A cycle has this many parts. Up to 16 waves can share it with nothing left over, so sums are exact in any order.
PARTS_OF_A_CYCLE = 720_720
NO_NUMBER = -1  # in place of a barrier, for a row to which none passed anything on
PARTS = cython.declare(i64, PARTS_OF_A_CYCLE)
NEVER = cython.declare(i64, 2**62)
LONG_GAP = cython.declare(i64, 100)  # no result takes this long, so the wave had no instruction to run
SHORT_IMMEDIATE = cython.declare(i64, 16)
GUESS_REACH = cython.declare(i64, 256)  # the instructions before a wait with no text that it may be waiting for
GUESS_LATENCIES = cython.declare(i64, 16)  # an operation older than this many typical latencies is done

JUMP = cython.declare(i64, Category.JUMP)
VMEM_WAIT_REASON = cython.declare(i64, Reason.VMEM_WAIT)
SCALAR_WAIT_REASON = cython.declare(i64, Reason.SCALAR_WAIT)
MATRIX = cython.declare(i64, Operation.MATRIX)
SCALAR = cython.declare(i64, Operation.SCALAR)
VMEM = cython.declare(i64, Operation.VMEM)
LAST_PIPE = cython.declare(i64, Operation.SMEM)
UNKNOWN_IMMEDIATE = cython.declare(i64, Operation.UNKNOWN_IMMEDIATE)
ACTIVITIES = cython.declare(i64, len(Activity))
MATRIX_WORK = cython.declare(i64, Activity.MATRIX_WORK)
FIRST_STALL = cython.declare(i64, Activity.MATRIX_STALL)
VALU_STALL = cython.declare(i64, Activity.VALU_STALL)
SCALAR_STALL = cython.declare(i64, Activity.SCALAR_STALL)
VMEM_WAIT = cython.declare(i64, Activity.VMEM_WAIT)
BARRIER = cython.declare(i64, Activity.BARRIER)
LAST_STORES = cython.declare(i64, Activity.LAST_STORES)
FETCH = cython.declare(i64, Activity.FETCH)
START = cython.declare(i64, Activity.START)
END = cython.declare(i64, Activity.END)

_HELD = {
    **{
        operation: Activity(Activity.MATRIX_STALL + operation) for operation in Operation if operation <= Operation.SMEM
    },
    **dict.fromkeys((Operation.BARRIER, Operation.BARRIER_SIGNAL), Activity.BARRIER),
    Operation.MATRIX_NOP: Activity.MATRIX_NOP,
    Operation.VALU_NOP: Activity.VALU_NOP,
    Operation.SCALAR_NOP: Activity.SCALAR_NOP,
    Operation.ALU_WAIT: Activity.VALU_STALL,
    Operation.END: Activity.LAST_STORES,
}
_HELD_BY = np.array([_HELD.get(operation, Activity.SCALAR_STALL) for operation in Operation], np.uint8)


@dataclass(eq=False)
class SimdCycles(Table):
    """What each row of the code earned, in parts of a cycle.

    `direct` and `passed` have a column for each activity: the row's own, and what waves at `barrier` passed on to it.
    `early` is the part of `direct` that waves earned which left early.
    """

    direct: Ints
    passed: Ints
    barrier: Ints
    early: Ints


@dataclass(eq=False)
class RowKinds:
    """The `number` of each instruction's row. By that number, the row's `operation`, and whether it `may_store`."""

    number: Ints
    operation: Ints
    may_store: Flags


@cython.final
@cython.cclass
@cython.boundscheck(False)
class Sweep:
    """The state of the sweep. A wave has a seat while it is on the SIMD, and the seats in use come first.

    Input gives only times here. Every index is a position in a table that this package made, so none is checked.
    """

    # By instruction
    wave: I32s
    time: I64s
    stall: I32s
    duration: I32s
    category: U8s
    reason: U8s
    number: I32s
    late: I32s  # of a barrier: the same barrier in the wave that came last, plus 1; else 0
    # By number of a row, and by operation
    operation: U8s
    may_store: U8s
    held_by: U8s
    latency_of: I64s
    wait_reason_of: U8s
    # By wave
    first: I64s
    wave_begin: I64s
    wave_end: I64s
    left_early: U8s
    # By seat
    index: I64s
    late_index: I64s
    until: I64s
    earned_before: I64s
    seat_number: I64s
    seat_activity: I64s  # plus ACTIVITIES if it stands in for another wave
    seated: i64
    working: i64
    # Results, by number of a row
    earned: I64Grid
    barrier: I64s
    early: I64s
    # The clocks
    now: i64
    begin: i64
    end: i64
    work_clock: i64
    held_clock: i64
    parts_of_each: I64s  # by the number of waves that share a cycle
    matrix_begin: I64s
    matrix_end: I64s
    matrix_period: i64
    matrix_number: i64
    # What `look` saw
    seen_index: i64
    seen_number: i64
    seen_activity: i64
    seen_until: i64

    def __init__(
        self, analysis: SeAnalysis, rows: RowKinds, chip: Chip, late: Ints, left_early: Flags, results: list[Ints]
    ) -> None:
        instructions, waves = analysis.se_trace.instructions, analysis.se_trace.waves
        self.wave, self.time, self.stall = instructions.wave, instructions.time, instructions.stall
        self.duration, self.category, self.reason = instructions.duration, instructions.category, analysis.reason
        self.number, self.late, self.operation, self.held_by = rows.number, late, rows.operation, _HELD_BY
        self.may_store, self.left_early = rows.may_store.view(np.uint8), left_early.view(np.uint8)
        self.latency_of, self.wait_reason_of = operations.latencies_on(chip), operations.WAIT_REASON_OF
        self.first = bounds_of(instructions.wave, len(waves))
        self.wave_begin = np.where(waves.started, waves.begin, -NEVER)
        self.wave_end = np.where(waves.finished, waves.end, -NEVER)
        seats = np.zeros((6, len(waves) + 1), np.int64)
        self.index, self.late_index, self.until, self.earned_before, self.seat_number, self.seat_activity = seats
        self.parts_of_each = PARTS // np.maximum(np.arange(len(waves) + 1), 1)
        self.earned, self.barrier, self.early = results

    def run(self, waves: I64s, begins: I64s, matrix_begin: I64s, matrix_end: I64s, window: Window) -> None:
        """Sweep over one SIMD. Its waves come in order of begin."""
        self.matrix_begin, self.matrix_end, self.matrix_period = matrix_begin, matrix_end, 0
        self.begin, self.end, self.now = window.begin, window.end, begins[0]
        self.work_clock = self.held_clock = 0
        self.matrix_number = self.number[self.first[waves[0]]]
        coming: i64 = 0
        seat: i64
        with cython.nogil:
            while self.seated or coming < waves.shape[0]:
                changing: i64 = self.seated
                time: i64 = begins[coming] if coming < waves.shape[0] else NEVER
                for seat in range(self.seated):
                    if self.until[seat] < time:
                        changing, time = seat, self.until[seat]
                if time > self.now:
                    self.advance(time)
                if changing < self.seated:
                    self.settle(changing)
                else:
                    self.index[changing], self.late_index[changing] = self.first[waves[coming]], -1
                    self.seated += 1
                    coming += 1
                self.take_next(changing)

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-1)
    def advance(self, time: i64) -> Void:
        begin: i64 = max(self.now, self.begin)
        end: i64 = min(time, self.end)
        self.now = time
        if begin < end and self.seated:
            cycles: i64 = end - begin - self.matrix_cycles(begin, end)
            if self.working:
                self.work_clock += cycles * self.parts_of_each[self.working]
            else:
                self.held_clock += cycles * self.parts_of_each[self.seated]

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-1)
    def matrix_cycles(self, begin: i64, end: i64) -> i64:
        """Count the cycles in which the matrix unit is busy, and give them to the matrix instruction issued last."""
        busy: i64 = 0
        while self.matrix_period < self.matrix_begin.shape[0] and self.matrix_begin[self.matrix_period] < end:
            period_end: i64 = self.matrix_end[self.matrix_period]
            busy += max(0, min(period_end, end) - max(self.matrix_begin[self.matrix_period], begin))
            if period_end > end:
                break
            self.matrix_period += 1
        if busy:
            self.earned[self.matrix_number, MATRIX_WORK] += busy * PARTS
        return busy

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-1)
    def settle(self, seat: i64) -> Void:
        """Book what a wave has earned in the activity that it now ends."""
        works: flag = self.seat_activity[seat] < FIRST_STALL
        parts: i64 = (self.work_clock if works else self.held_clock) - self.earned_before[seat]
        self.working -= works
        if parts:
            number: i64 = self.seat_number[seat]
            self.earned[number, self.seat_activity[seat]] += parts
            if self.seat_activity[seat] >= ACTIVITIES:
                self.barrier[number] = self.number[self.index[seat]]
            elif self.left_early[self.wave[self.index[seat]]]:
                self.early[number] += parts

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-1)
    def take_next(self, seat: i64) -> Void:
        """Begin a wave's next activity, or free its seat."""
        if not self.look(self.index[seat]):
            return self.leave(seat)
        self.index[seat] = self.seen_index
        if self.seen_activity == BARRIER:
            self.stand_in(seat)
        elif self.seen_activity == MATRIX_WORK:
            self.matrix_number = self.seen_number
        works: flag = self.seen_activity < FIRST_STALL
        self.working += works
        self.until[seat] = self.seen_until
        self.seat_number[seat], self.seat_activity[seat] = self.seen_number, self.seen_activity
        self.earned_before[seat] = self.work_clock if works else self.held_clock

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def leave(self, seat: i64) -> Void:
        self.seated -= 1
        last: i64 = self.seated
        self.index[seat], self.late_index[seat] = self.index[last], self.late_index[last]
        self.seat_number[seat], self.seat_activity[seat] = self.seat_number[last], self.seat_activity[last]
        self.until[seat], self.earned_before[seat] = self.until[last], self.earned_before[last]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def stand_in(self, seat: i64) -> Void:
        """Let a wave at a barrier do what the last wave does, until that one arrives."""
        late: i64 = self.late[self.index[seat]] - 1
        if late < 0 or self.now >= self.time[late]:
            return 0
        until: i64 = min(self.seen_until, self.time[late])
        index: i64 = self.late_index[seat]
        if not self.first[self.wave[late]] <= index <= late or self.time[index] > self.now:
            index = late
            while index > self.first[self.wave[late]] and self.time[index] > self.now:
                index -= 1
        self.look(index)
        self.late_index[seat] = self.seen_index
        self.seen_activity += ACTIVITIES
        self.seen_until = min(self.seen_until, until)

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-1)
    def look(self, index: i64) -> i64:
        """Find what a wave does now, searching from one of its instructions on. Returns 0 if the wave has ended."""
        last: i64 = self.first[self.wave[index] + 1] - 1
        end: i64 = self.time[index] + self.duration[index]
        while end <= self.now and index < last and self.time[index + 1] <= self.now:
            index += 1
            end = self.time[index] + self.duration[index]
        self.seen_index, self.seen_number = index, self.number[index]
        operation: i64 = self.operation[self.seen_number]
        if self.now < self.time[index]:
            self.seen_activity, self.seen_until = START, self.time[index]
        elif self.now < end and operation > LAST_PIPE:
            self.seen_activity, self.seen_until = self.held(index, operation, index == last), end
        elif self.now < min(self.time[index] + self.stall[index], end):
            self.seen_activity, self.seen_until = FIRST_STALL + operation, self.time[index] + self.stall[index]
        elif self.now < end:
            self.seen_activity, self.seen_until = operation, end
        elif index < last:
            self.look_at_gap(index, operation, self.time[index + 1] - end)
        else:
            self.seen_activity, self.seen_until = LAST_STORES, self.wave_end[self.wave[index]]
        if self.seen_activity == LAST_STORES and not self.has_stored(index):
            self.seen_activity = END
        return self.seen_until > self.now

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def has_stored(self, index: i64) -> i64:
        """Whether a wave may have stored anything up to one of its instructions. It may have, if it began earlier."""
        first: i64 = self.first[self.wave[index]]
        if self.wave_begin[self.wave[index]] < self.begin:
            return True
        while index >= first and not self.may_store[self.number[index]]:
            index -= 1
        return index >= first

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def held(self, index: i64, operation: i64, is_last: flag) -> i64:
        """Give the activity of an instruction that issues to no pipe."""
        if self.reason[index] <= SCALAR_WAIT_REASON:
            return VMEM_WAIT + self.reason[index] - VMEM_WAIT_REASON
        if is_last and self.wave_end[self.wave[index]] != -NEVER and self.held_by[operation] == SCALAR_STALL:
            return LAST_STORES  # s_endpgm with no text
        if operation == UNKNOWN_IMMEDIATE and self.duration[index] > SHORT_IMMEDIATE:
            return self.guess_wait(index)
        return self.held_by[operation]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def guess_wait(self, index: i64) -> i64:
        """With no text, a long immediate waits for the memory operation that best explains it, or is a barrier.

        Vector memory can take any time, so the first immediate after such an operation is never taken for a barrier.
        """
        end: i64 = self.time[index] + self.duration[index]
        activity: i64 = BARRIER
        youngest: i64 = GUESS_LATENCIES * PARTS
        follows_vmem: flag = False
        earlier: i64
        for earlier in range(max(self.first[self.wave[index]], index - GUESS_REACH), index):
            operation: i64 = self.operation[self.number[earlier]]
            follows_vmem = operation == VMEM or (follows_vmem and operation != UNKNOWN_IMMEDIATE)
            if self.latency_of[operation]:
                multiple: i64 = min(end - self.time[earlier], PARTS) * PARTS // self.latency_of[operation]
                if multiple < youngest:
                    youngest, activity = multiple, VMEM_WAIT + self.wait_reason_of[operation] - VMEM_WAIT_REASON
        return VMEM_WAIT if activity == BARRIER and follows_vmem else activity

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def look_at_gap(self, index: i64, operation: i64, cycles: i64) -> Void:
        """Explain the idle time after an instruction. RDNA shows the wait for an operand this way."""
        following: i64 = self.operation[self.number[index + 1]]
        self.seen_until = self.time[index + 1]
        if self.held_by[operation] == BARRIER:
            self.seen_activity = BARRIER
        elif self.category[index] == JUMP:
            self.seen_activity = FETCH
        else:
            self.seen_number = self.number[index + 1]
            if operation == MATRIX == following:
                self.seen_activity = FIRST_STALL + MATRIX
            elif cycles >= LONG_GAP and not self.latency_of[following]:
                self.seen_activity = FETCH
            elif operation <= SCALAR and cycles < LONG_GAP:
                self.seen_activity = SCALAR_STALL if operation == SCALAR else VALU_STALL
            else:
                self.seen_activity = FIRST_STALL + following if following <= LAST_PIPE else SCALAR_STALL


def share_cycles(
    analysis: SeAnalysis, rows: RowKinds, chip: Chip, meetings: Meetings, left_early: Flags, window: Window
) -> SimdCycles:
    """Share out the cycles of every traced SIMD inside a window. `left_early` has a flag for each wave."""
    instructions, waves = analysis.se_trace.instructions, analysis.se_trace.waves
    earned = np.zeros((len(rows.operation), len(Activity) * (2 if len(meetings) else 1)), np.int64)
    barrier, early = np.full(len(earned), NO_NUMBER, np.int64), np.zeros(len(earned), np.int64)
    late = np.zeros(len(instructions), np.int32)
    late[meetings.first] = late[meetings.last] = meetings.late - NOT_TRACED
    sweep = Sweep(analysis, rows, chip, late, left_early, [earned, barrier, early])
    first_rows = bounds_of(instructions.wave, len(waves))
    traced = (first_rows[1:] > first_rows[:-1]).nonzero()[0]
    begin = np.minimum(np.where(waves.started, waves.begin, NEVER)[traced], instructions.time[first_rows[traced]])
    simd = waves.wave_slot[traced] // SLOTS
    order = np.lexsort((begin, simd))
    matrix = analysis.busy.take(analysis.busy.pipe == Pipe.MATRIX.value)
    traced, begin = traced[order], begin[order]
    firsts, stops = matrix.simd.searchsorted(simd), matrix.simd.searchsorted(simd + 1)
    for first, stop in pairwise([*run_starts(simd).tolist(), len(simd)]):
        periods = slice(firsts[first], stops[first])
        sweep.run(traced[first:stop], begin[first:stop], matrix.begin[periods], matrix.end[periods], window)
    passed = earned[:, len(Activity) :] if len(meetings) else np.broadcast_to(0, earned.shape)
    return SimdCycles(earned[:, : len(Activity)], passed, barrier, early)
