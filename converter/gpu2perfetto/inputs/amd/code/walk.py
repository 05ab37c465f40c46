"""Steps through the code alongside each wave's records, which gives every record its address."""

from functools import cache

import cython
import numpy as np
from cython.cimports.gpu2perfetto.compiled.rows import Rows
from cython.cimports.gpu2perfetto.compiled.types import I32s, I64s, U8s, Void, flag, i64

from gpu2perfetto.inputs.amd.code.isa import InstructionKind
from gpu2perfetto.inputs.amd.code.program import Program
from gpu2perfetto.inputs.amd.sqtt.traced import Messages
from gpu2perfetto.model import code
from gpu2perfetto.model.se_trace import Category, Instructions
from gpu2perfetto.model.table import Ints

UNPLACED = cython.declare(i64, code.UNPLACED)
NONE = cython.declare(i64, Category.NONE)
JUMP = cython.declare(i64, Category.JUMP)
CONTEXT = cython.declare(i64, Category.CONTEXT)
MESSAGE = cython.declare(i64, Category.MESSAGE)
SILENT = cython.declare(i64, InstructionKind.SILENT)
SCALED_MATRIX = cython.declare(i64, InstructionKind.SCALED_MATRIX)
BARRIER = cython.declare(i64, InstructionKind.BARRIER)
BARRIER_WAIT = cython.declare(i64, InstructionKind.BARRIER_WAIT)
END = cython.declare(i64, InstructionKind.END)
INDIRECT = cython.declare(i64, InstructionKind.INDIRECT)
SCALE_LOAD_CYCLES = cython.declare(i64, 4)
TRIAL_RECORDS = cython.declare(i64, 64)


@cache
def _fits(generation: int) -> Ints:
    """Return a mask for each kind of instruction, of the categories of record that it can leave."""
    dropped = [Category.IMMED] if generation >= 10 else []  # at issue, as when no lane is active
    immediate = [Category.IMMED, Category.MESSAGE]
    fits = {
        InstructionKind.SMEM: [Category.SMEM, *dropped],
        InstructionKind.SALU: [Category.SALU],
        InstructionKind.VMEM: [Category.VMEM, Category.FLAT, *dropped],
        InstructionKind.FLAT: [Category.FLAT, *dropped],
        InstructionKind.LDS: [Category.LDS, *dropped],
        InstructionKind.VALU: [Category.VALU, *dropped],
        InstructionKind.BVH: [Category.BVH, *dropped],
        InstructionKind.IMMED: immediate,
        InstructionKind.BRANCH: [Category.JUMP, Category.NEXT],
        InstructionKind.SCALED_MATRIX: [Category.VALU],
        InstructionKind.BARRIER_WAIT: immediate,
        InstructionKind.BARRIER: immediate,
        InstructionKind.END: immediate,
        InstructionKind.INDIRECT: [Category.SALU],
        InstructionKind.SMEM_OR_SALU: [Category.SMEM, Category.SALU],
        InstructionKind.IMMED_OR_SALU: [*immediate, Category.SALU],
    }
    return np.array([sum(1 << category for category in fits.get(kind, [])) for kind in InstructionKind], np.int64)


@cython.final
@cython.cclass
class Walker:
    """Fills in `instructions.row`, and widens scaled matrix instructions as AMD does.

    At a record that does not fit its instruction the walk stops, until the next anchor. `misfits` has each such record
    and the row that was expected, UNPLACED if the wave left the known code. `silent_waits` has each barrier wait that
    left no record, with the record after it. An instruction of the kind `optional` may or may not have left one.

    gfx9's messages stand between the records, and get their rows in `message_row`.
    """

    kind: I32s
    following: I32s
    target: I32s
    fits: I64s
    optional: i64
    time: I64s
    category: U8s
    duration: I32s
    row: I32s
    message_record: I64s
    message_time: I64s
    message_row: I32s
    next_message: i64
    misfits = cython.declare(Rows, visibility="readonly")
    silent_waits = cython.declare(Rows, visibility="readonly")

    def __init__(
        self, program: Program, instructions: Instructions, messages: Messages, generation: int, no_barrier_waits: bool
    ) -> None:
        self.kind, self.following, self.target = program.kind, program.following, program.target
        self.fits = _fits(generation)
        self.optional = InstructionKind.BARRIER_WAIT if no_barrier_waits else -1
        self.time, self.category = instructions.time, instructions.category
        self.duration, self.row = instructions.duration, instructions.row
        self.message_record = np.append(messages.entry, len(instructions))  # the last stands before no record
        self.message_time, self.message_row = messages.time, np.full(len(messages), UNPLACED, np.int32)
        self.misfits, self.silent_waits = Rows("time category row"), Rows("record row")

    def message_rows(self) -> Ints:
        return np.asarray(self.message_row)

    def walk(self, bounds: I64s, end: I64s, anchor_bounds: I64s, anchor_record: I64s, anchor_row: I64s) -> None:
        """Walk each wave from each of its anchors. Wave w has the records `bounds[w]:bounds[w + 1]`."""
        wave: i64
        anchor: i64
        has_scaled: flag = InstructionKind.SCALED_MATRIX in np.asarray(self.kind)
        with cython.nogil:
            for wave in range(end.shape[0]):
                for anchor in range(anchor_bounds[wave], anchor_bounds[wave + 1]):
                    stop: i64 = anchor_record[anchor + 1] if anchor + 1 < anchor_bounds[wave + 1] else bounds[wave + 1]
                    stop = min(stop, bounds[wave + 1])
                    self.walk_from(anchor_row[anchor], anchor_record[anchor], stop)
                    if has_scaled:
                        self.widen(anchor_record[anchor] + 1, stop, bounds[wave + 1], end[wave])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def walk_from(self, row: i64, first: i64, stop: i64) -> Void:
        record: i64
        if row == UNPLACED:
            return 0
        while self.message_record[self.next_message] < min(first, stop):
            self.next_message += 1
        message_record: i64 = self.message_record[self.next_message]
        for record in range(first, stop):
            while message_record == record:
                row = self.past_silent(row, record, stop)
                if not self.fit_message(row):
                    return self.misfits.add(self.message_time[self.next_message], MESSAGE, row)
                row = self.place_message(row)
                message_record = self.message_record[self.next_message]
            category: i64 = self.category[record]
            if category == CONTEXT:
                continue
            if row != UNPLACED and self.kind[row] in (SILENT, self.optional):
                row = self.past_silent(row, record, stop)
            if row == UNPLACED or not self.fit(row, record):
                return self.misfits.add(self.time[record], category, row) if category != NONE else 0
            kind: i64 = self.kind[row]
            following: i64 = self.after(row, record)
            self.row[record], row = row, following
            if kind == INDIRECT:
                return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def fit_message(self, row: i64) -> flag:
        return row != UNPLACED and self.fits[self.kind[row]] >> MESSAGE & 1 == 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-2)
    def place_message(self, row: i64) -> i64:
        """Give the next message its row, and return the row of what follows. A barrier's own record is yet to come."""
        self.message_row[self.next_message] = row
        self.next_message += 1
        return row if self.kind[row] == BARRIER else self.following[row]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-2)
    def past_silent(self, row: i64, record: i64, stop: i64) -> i64:
        while row != UNPLACED and (self.kind[row] == SILENT or self.left_no_record(row, record, stop)):
            if self.kind[row] == BARRIER_WAIT:
                self.silent_waits.add(record, row)
            row = self.following[row]
        return row

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-1)
    def fit(self, row: i64, record: i64) -> flag:
        return self.fits[self.kind[row]] >> self.category[record] & 1 == 1

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-2)
    def after(self, row: i64, record: i64) -> i64:
        if self.kind[row] == END:
            return UNPLACED
        return self.target[row] if self.category[record] == JUMP else self.following[row]

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-1)
    def left_no_record(self, row: i64, record: i64, stop: i64) -> flag:
        """Tell whether the record is the next instruction's. It is this one's only if the walk then gets further."""
        if self.kind[row] != self.optional:
            return False
        stop = min(stop, record + TRIAL_RECORDS)
        after: i64 = self.following[row]
        return not self.fit(row, record) or self.reach(after, record, stop) >= self.reach(after, record + 1, stop)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def reach(self, row: i64, first: i64, stop: i64) -> i64:
        """Find the first record that does not fit, if every further optional instruction is silent."""
        record: i64
        for record in range(first, stop):
            if self.category[record] == CONTEXT:
                continue
            while row != UNPLACED and self.kind[row] in (SILENT, self.optional):
                row = self.following[row]
            if row == UNPLACED or not self.fit(row, record):
                return record
            row = self.after(row, record)
        return stop

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def widen(self, first: i64, stop: i64, wave_stop: i64, wave_end: i64) -> Void:
        """Widen each scaled matrix instruction, which has one record for two halves, into the free cycles around it."""
        record: i64
        for record in range(first, stop):
            if self.row[record] != UNPLACED and self.kind[self.row[record]] == SCALED_MATRIX:
                next_time: i64 = self.time[record + 1] if record + 1 < wave_stop else wave_end
                gap_after: i64 = next_time - self.time[record] - self.duration[record]
                if self.time[record] > self.time[record - 1] + self.duration[record - 1]:
                    self.time[record] -= SCALE_LOAD_CYCLES
                    self.duration[record] += SCALE_LOAD_CYCLES * (2 if gap_after > 0 else 1)
                elif gap_after >= SCALE_LOAD_CYCLES:
                    self.duration[record] += SCALE_LOAD_CYCLES
