"""Finds loops by their taken backward branches, and cuts each wave's run into iterations."""

import cython
import numpy as np
from cython.cimports.gpu2perfetto.compiled.rows import Rows
from cython.cimports.gpu2perfetto.compiled.types import I32s, I64s, Row, U8s, Void, flag, i64

from gpu2perfetto.model.analysed import Iterations
from gpu2perfetto.model.engine import Category, Instructions

NO_LOOP = cython.declare(i64, -1)
JUMP = cython.declare(i64, Category.JUMP)

# The columns of an iteration.
FIRST = cython.declare(i64, 0)
STOP = cython.declare(i64, 1)
NUMBER = cython.declare(i64, 2)
DEPTH = cython.declare(i64, 3)


def find_loops(instructions: Instructions) -> dict[int, int]:
    """For each row that a taken branch went back to, the last row that did so."""
    wave: I32s = instructions.wave
    row: I32s = instructions.row
    category: U8s = instructions.category
    tails: Rows = Rows("tail")  # by head
    index: i64
    with cython.nogil:
        for index in range(1, row.shape[0]):
            if category[index - 1] == JUMP and 0 <= row[index] <= row[index - 1] and wave[index] == wave[index - 1]:
                while tails.count <= row[index]:
                    tails.add(NO_LOOP)
                tail: Row = tails.at(row[index])
                tail[0] = max(tail[0], row[index - 1])
    return {index: tails.at(index)[0] for index in range(tails.count) if tails.at(index)[0] != NO_LOOP}


@cython.final
@cython.cclass
class Cutter:
    """An iteration lasts until its head runs again, or else to its last instruction between head and tail.

    So a call, or a detour through code that the compiler moved out of the loop, stays inside it.
    """

    row: I32s
    tail: I64s  # by head
    latest: I64s  # by head: its open iteration
    open_heads: Rows
    found: Rows

    def __init__(self, row: I32s, tail: I64s) -> None:
        self.row, self.tail, self.latest = row, tail, np.full(len(tail), NO_LOOP, np.int64)
        self.open_heads, self.found = Rows("head"), Rows("first stop number depth")

    def cut(self, wave: I32s) -> None:
        index: i64
        with cython.nogil:
            for index in range(wave.shape[0]):
                if self.row[index] >= 0 and self.tail[self.row[index]] != NO_LOOP:
                    self.begin(self.row[index], index)
                if index + 1 == wave.shape[0] or wave[index + 1] != wave[index]:
                    self.close_all(index + 1)
            self.measure_depths()

    def timed(self, wave: I32s, time: I64s, duration: I32s) -> Iterations:
        """An iteration ends where the next instruction begins."""
        narrow, wide = np.empty((4, self.found.count), np.int32), np.empty((2, self.found.count), np.int64)
        waves: I32s = narrow[0]
        head: I32s = narrow[1]
        number: I32s = narrow[2]
        depth: I32s = narrow[3]
        begin: I64s = wide[0]
        end: I64s = wide[1]
        index: i64
        with cython.nogil:
            for index in range(self.found.count):
                iteration: Row = self.found.at(index)
                first: i64 = iteration[FIRST]
                stop: i64 = iteration[STOP]
                waves[index], head[index], begin[index] = wave[first], self.row[first], time[first]
                number[index], depth[index] = iteration[NUMBER], iteration[DEPTH]
                goes_on: flag = stop < wave.shape[0] and wave[stop] == wave[first]
                end[index] = max(time[first], time[stop] if goes_on else time[stop - 1] + duration[stop - 1])
        return Iterations(narrow[0], narrow[1], narrow[2], wide[0], wide[1], narrow[3])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def is_inside(self, head: i64, index: i64) -> flag:
        return head <= self.row[index] <= self.tail[head]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def begin(self, head: i64, index: i64) -> Void:
        number: i64 = 0
        if self.latest[head] == NO_LOOP:
            self.open_heads.add(head)
        elif self.is_inside(head, index - 1) or self.row[index - 1] < 0:
            previous: Row = self.found.at(self.latest[head])
            previous[STOP], number = index, previous[NUMBER] + 1
        else:
            self.close(head, index)
        self.latest[head] = self.found.count
        self.found.add(index, index + 1, number)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def close(self, head: i64, stop: i64) -> Void:
        while not self.is_inside(head, stop - 1):
            stop -= 1
        self.found.at(self.latest[head])[STOP] = stop

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def close_all(self, stop: i64) -> Void:
        while self.open_heads.count:
            head: i64 = self.open_heads.last()[0]
            self.close(head, stop)
            self.latest[head] = NO_LOOP
            self.open_heads.count -= 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def measure_depths(self) -> Void:
        index: i64
        for index in range(self.found.count):
            iteration: Row = self.found.at(index)
            while self.open_heads.count and self.open_heads.last()[0] < iteration[STOP]:
                self.open_heads.count -= 1
            iteration[DEPTH] = self.open_heads.count
            self.open_heads.add(iteration[STOP])


def find_iterations(instructions: Instructions, loops: dict[int, int], code_rows: int) -> Iterations:
    if not loops:
        return Iterations.empty()
    tail = np.full(code_rows, NO_LOOP, np.int64)
    tail[list(loops)] = list(loops.values())
    cutter = Cutter(instructions.row, tail)
    cutter.cut(instructions.wave)
    return cutter.timed(instructions.wave, instructions.time, instructions.duration)
