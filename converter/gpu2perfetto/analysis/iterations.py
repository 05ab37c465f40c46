"""Cuts each wave's run into the iterations of its loops."""

import cython
import numpy as np
from cython.cimports.gpu2perfetto.analysis.wave_rows import Iteration
from cython.cimports.gpu2perfetto.compiled.rows import Rows
from cython.cimports.gpu2perfetto.compiled.types import I32s, I64s, Void, flag, i64

from gpu2perfetto.model.se_analysis import Iterations
from gpu2perfetto.model.se_trace import Instructions

NO_LOOP = cython.declare(i64, -1)


@cython.final
@cython.cclass
class Cutter:
    """Lists the iterations of some waves.

    An iteration lasts until its head runs again, or else to its last instruction between head and tail. So a call,
    or a detour through code that the compiler moved out of the loop, stays inside it.
    """

    row: I32s
    tail: I64s  # by head
    latest: I64s  # by head: its open iteration
    last_run: I64s  # by row: the latest instruction that ran it
    open_heads: Rows
    iterations = cython.declare(Rows, visibility="readonly")

    def __init__(self, row: I32s, tail: I64s) -> None:
        self.row, self.tail, self.latest = row, tail, np.full(len(tail), NO_LOOP, np.int64)
        self.last_run = np.zeros(len(tail), np.int64)
        self.open_heads, self.iterations = Rows("head"), Rows("first stop number depth")

    def run(self, wave: I32s) -> None:
        row: I32s = self.row
        tail: I64s = self.tail
        last_run: I64s = self.last_run
        index: i64
        with cython.nogil:
            for index in range(wave.shape[0]):
                if row[index] >= 0:
                    if tail[row[index]] != NO_LOOP and not self.is_second_record(index):
                        self.begin(row[index], index)
                    last_run[row[index]] = index
                if index + 1 == wave.shape[0] or wave[index + 1] != wave[index]:
                    self.close_all()
            self.measure_depths()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def is_inside(self, head: i64, index: i64) -> flag:
        return head <= self.row[index] <= self.tail[head]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def is_second_record(self, index: i64) -> flag:
        """Tell whether a loop's head has left two records, as a gfx9 barrier does from AMD's 0.1.7."""
        head: i64 = self.row[index]
        return self.latest[head] != NO_LOOP and self.row[index - 1] == head and self.tail[head] != head

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def begin(self, head: i64, index: i64) -> Void:
        number: i64 = 0
        if self.latest[head] == NO_LOOP:
            self.open_heads.add(head)
        elif self.is_inside(head, index - 1) or self.row[index - 1] < 0:
            previous: Iteration = cython.cast(Iteration, self.iterations.at(self.latest[head]))
            previous.stop, number = index, previous.number + 1
        else:
            self.close(head)
        self.latest[head] = self.iterations.count
        self.iterations.add(index, index + 1, number)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def close(self, head: i64) -> Void:
        last: i64 = 0
        row: i64
        for row in range(head, self.tail[head] + 1):
            last = max(last, self.last_run[row])
        cython.cast(Iteration, self.iterations.at(self.latest[head])).stop = last + 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def close_all(self) -> Void:
        while self.open_heads.count:
            head: i64 = self.open_heads.last()[0]
            self.close(head)
            self.latest[head] = NO_LOOP
            self.open_heads.count -= 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def measure_depths(self) -> Void:
        index: i64
        for index in range(self.iterations.count):
            iteration: Iteration = cython.cast(Iteration, self.iterations.at(index))
            while self.open_heads.count and self.open_heads.last()[0] < iteration.stop:
                self.open_heads.count -= 1
            iteration.depth = self.open_heads.count
            self.open_heads.add(iteration.stop)


def find_iterations(instructions: Instructions, loops: dict[int, int], code_rows: int) -> Iterations:
    """Find the iterations of the loops. One ends where the next instruction begins."""
    if not loops:
        return Iterations(*(np.empty(0, width) for width in (np.int32, np.int32, *[np.int64] * 4)))
    tail = np.full(code_rows, NO_LOOP, np.int64)
    tail[list(loops)] = list(loops.values())
    cutter = Cutter(instructions.row, tail)
    cutter.run(instructions.wave)
    first, stop, number, depth = cutter.iterations.drain().values()
    wave, following = instructions.wave[first], np.minimum(stop, len(instructions) - 1)
    goes_on = (following == stop) & (instructions.wave[following] == wave)
    end = np.where(goes_on, instructions.time[following], instructions.time[stop - 1] + instructions.duration[stop - 1])
    begin = instructions.time[first]
    return Iterations(wave, instructions.row[first], number, begin, np.maximum(begin, end), depth)
