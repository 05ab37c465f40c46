"""What the waves of one SIMD do together: keep its pipes busy, and hide each other's stalls."""

from itertools import pairwise

import cython
import numpy as np
from cython.cimports.gpu2perfetto.analysis.periods import Period, period_at
from cython.cimports.gpu2perfetto.compiled.rows import Rows
from cython.cimports.gpu2perfetto.compiled.types import I32s, I64s, Row, U8s, Void, i64

from gpu2perfetto.model import matrix_unit
from gpu2perfetto.model.se_analysis import Busy, Pipe
from gpu2perfetto.model.se_trace import SLOTS, Category, Instructions, Waves
from gpu2perfetto.model.table import Ints, run_starts

NO_PIPE = cython.declare(i64, len(Pipe))
NO_ISSUE = cython.declare(i64, len(Pipe) + 1)
VALU = cython.declare(i64, Pipe.VALU)
MATRIX = cython.declare(i64, Pipe.MATRIX)
NOT_MATRIX = cython.declare(i64, matrix_unit.NOT_MATRIX)
MATRIX_QUEUE = cython.declare(i64, 8)
SEVERAL = cython.declare(i64, -1)
STRIDE = cython.declare(i64, 1024)  # instructions for which room is made at a time
LONG_AGO = cython.declare(i64, -(2**62))

_PIPES = {
    Category.VALU: Pipe.VALU,
    Category.LDS: Pipe.LDS,
    **dict.fromkeys((Category.VMEM, Category.FLAT, Category.BVH), Pipe.VMEM),
    **dict.fromkeys((Category.SALU, Category.SMEM), Pipe.SCALAR),
    **dict.fromkeys((Category.JUMP, Category.NEXT), NO_PIPE),
}
_PIPE_OF = np.array([_PIPES.get(category, NO_ISSUE) for category in Category], np.int64)


@cython.final
@cython.cclass
@cython.boundscheck(False)
class Simd:
    """The instructions of one SIMD, and the periods in which they issue and keep its pipes busy.

    An instruction issues from the end of its stall to its own end. Waits and other immediates issue nothing. Every
    index is a position in a table that this package made, so none is checked.
    """

    wave: I32s
    time: I64s
    category: U8s
    stall: I32s
    duration: I32s
    row: I32s
    matrix_cycles: I32s
    pipe_of: I64s
    issuing: Rows
    busy_begin: I64s  # the periods of each pipe, with room for as many as there are instructions
    busy_end: I64s
    last_of_pipe: I64s
    end_of_pipe: I64s

    def __init__(self, instructions: Instructions, matrix_cycles: I32s) -> None:
        self.wave, self.time, self.category = instructions.wave, instructions.time, instructions.category
        self.stall, self.duration, self.row = instructions.stall, instructions.duration, instructions.row
        self.matrix_cycles, self.pipe_of = matrix_cycles, _PIPE_OF
        self.issuing = Rows("begin end owner before")
        self.issuing.add(LONG_AGO, LONG_AGO, SEVERAL)  # long over, so that there is always a last period

    def sweep(self, order: I64s) -> list[Ints]:
        """Take the instructions in order of issue. Return for each pipe the begins of its periods, above their ends.

        An instruction adds at most three periods of issue, and one of work. Room that is not used is never touched.
        """
        periods = np.empty((2, NO_PIPE + 1, len(order) + 1), np.int64)
        self.busy_begin, self.busy_end = periods.reshape(2, -1)
        firsts = np.arange(NO_PIPE + 1) * (len(order) + 1)
        self.last_of_pipe, self.end_of_pipe = (lasts := firsts - 1), np.full(NO_PIPE + 1, LONG_AGO)
        position: i64 = 0
        with cython.nogil:
            while position < order.shape[0]:
                stop: i64 = min(position + STRIDE, order.shape[0])
                self.issuing.reserve(self.issuing.count + 3 * STRIDE + 1)
                self.take(cython.address(order[position]), stop - position)
                position = stop
        return [periods[:, pipe, :size] for pipe, size in enumerate((lasts + 1 - firsts)[:NO_PIPE].tolist())]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def take(self, order: Row, count: i64) -> Void:
        """Add instructions to the periods of issue and of work.

        Vector instructions of two waves can issue in one cycle, so a pipe's busy time is the union of its jobs.
        The matrix unit does one job at a time, and takes the next before it is done. So there a job that finds it busy
        lengthens the period, behind at most MATRIX_QUEUE others.
        """
        last: Period = period_at(self.issuing, self.issuing.count - 1)
        position: i64
        for position in range(count):
            index: i64 = order[position]
            pipe: i64 = self.pipe_of[self.category[index]]
            begin: i64 = self.time[index] + self.stall[index]
            cycles: i64 = self.duration[index] - self.stall[index]
            if pipe == NO_ISSUE or cycles <= 0:
                continue
            last = with_issue(last, self.wave[index], begin, begin + cycles)
            modelled: i64 = self.matrix_cycles[self.row[index]] if self.row[index] >= 0 else NOT_MATRIX
            queue: i64 = 0
            if modelled != NOT_MATRIX and pipe == VALU:
                pipe, cycles = MATRIX, modelled if modelled > 0 else cycles
                queue = MATRIX_QUEUE * cycles
            # A period is begun in any case, and counts only if the last has ended: no branch could predict that.
            end: i64 = self.end_of_pipe[pipe]
            period: i64 = self.last_of_pipe[pipe]
            self.busy_begin[period + 1] = begin
            period += end < begin
            end = max(end, begin)
            end = max(end, min(end, begin + queue) + cycles)
            self.last_of_pipe[pipe], self.end_of_pipe[pipe], self.busy_end[period] = period, end, end
        self.issuing.count = last - period_at(self.issuing, 0) + 1

    def hide(self, hidden: I32s) -> None:
        """Count the stalled cycles of each instruction in which another wave issued."""
        index: i64
        at: i64 = 0
        own_end: i64 = 0
        with cython.nogil:
            for index in range(self.wave.shape[0]):
                if index and self.wave[index] != self.wave[index - 1]:
                    own_end = 0
                begin: i64 = self.time[index]
                end: i64 = begin + self.stall[index]
                if end > begin:
                    at = self.first_ending_after(begin, at)
                    stop: i64 = self.first_ending_after(end, at)
                    hidden[index] = self.issued_until(end, stop) - self.issued_until(begin, at)
                    overlapped: i64 = end if self.is_overtaken(index, end) else min(end, own_end)
                    hidden[index] -= self.own_cycles(self.wave[index], begin, overlapped, at)
                own_end = max(own_end, begin + self.duration[index])

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def is_overtaken(self, index: i64, end: i64) -> i64:
        return (
            index + 1 < self.wave.shape[0] and self.wave[index + 1] == self.wave[index] and self.time[index + 1] < end
        )

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def first_ending_after(self, time: i64, near: i64) -> i64:
        """Return the first period that ends after a time. It is usually at or just after `near`."""
        low: i64 = near if near and period_at(self.issuing, near - 1).end <= time else 0
        step: i64 = 1
        while low + step <= self.issuing.count and period_at(self.issuing, low + step - 1).end <= time:
            low += step
            step *= 2
        while step > 1:
            step >>= 1
            if low + step <= self.issuing.count and period_at(self.issuing, low + step - 1).end <= time:
                low += step
        return low

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def issued_until(self, time: i64, at: i64) -> i64:
        period: Period = period_at(self.issuing, min(at, self.issuing.count - 1))
        return period.before + max(0, min(time, period.end) - period.begin)

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def own_cycles(self, wave: i64, begin: i64, end: i64, at: i64) -> i64:
        cycles: i64 = 0
        while begin < end and at < self.issuing.count and period_at(self.issuing, at).begin < end:
            period: Period = period_at(self.issuing, at)
            cycles += (min(end, period.end) - max(begin, period.begin)) * (period.owner == wave)
            at += 1
        return cycles


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def with_issue(last: Period, wave: i64, begin: i64, end: i64) -> Period:
    """Add an instruction to the periods of issue, and give the new last one.

    Only the last periods can reach past `begin`: at most one of SEVERAL waves, and then one of a single wave.
    """
    owner: i64 = last.owner
    old_end: i64 = last.end
    shared_from: i64 = max(begin, last.begin)
    if shared_from < min(end, old_end) and owner != wave:
        last.end = shared_from
        last = with_period(last + -(shared_from == last.begin), shared_from, min(end, old_end), SEVERAL)
        last = with_period(last, end, old_end, owner)
    return with_period(last, max(begin, old_end), end, wave)


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def with_period(last: Period, begin: i64, end: i64, owner: i64) -> Period:
    """Add a period unless it is empty, and return the last one. There must be room after `last`."""
    if begin < end:
        following: Period = last + 1
        following.begin, following.owner, following.before = begin, owner, last.before + last.end - last.begin
        last += (last.end != begin) | (last.owner != owner)
        last.end = end
    return last


def share_simds(instructions: Instructions, waves: Waves, matrix_cycles: Ints) -> tuple[Busy, Ints]:
    """Return the busy periods of every pipe, and the hidden part of each instruction's stall."""
    hidden = np.zeros(len(instructions), np.int32)
    first_rows = run_starts(instructions.wave)
    simds = waves.wave_slot[instructions.wave[first_rows]] // SLOTS
    starts = run_starts(simds)
    bounds = [*first_rows[starts].tolist(), len(instructions)]
    parts = []
    for first, stop in pairwise(bounds):
        of_simd = instructions.take(slice(first, stop))
        simd = Simd(of_simd, matrix_cycles)
        parts += simd.sweep((of_simd.time + of_simd.stall).argsort(kind="stable"))
        simd.hide(hidden[first:stop])
    if not parts:
        return Busy.empty(), hidden
    sizes = np.array([part.shape[1] for part in parts])
    simd_of, pipe_of = simds[starts].astype(np.int16).repeat(NO_PIPE), np.arange(len(parts)) % NO_PIPE
    return Busy(simd_of.repeat(sizes), pipe_of.astype(np.uint8).repeat(sizes), *np.concatenate(parts, axis=1)), hidden
