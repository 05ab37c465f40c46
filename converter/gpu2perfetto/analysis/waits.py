"""Replays each wave against a model of the memory counters, to find the instructions that each wait covered.

The trace has no completion events, so this cannot tell which of them finished last.
"""

import cython
import numpy as np
from cython.cimports.gpu2perfetto.compiled.rows import Rows
from cython.cimports.gpu2perfetto.compiled.types import I32s, I64Grid, I64s, U8s, Void, i64

from gpu2perfetto.analysis import wait_rules
from gpu2perfetto.analysis.wait_rules import Counter, Role
from gpu2perfetto.model.se_analysis import Waits
from gpu2perfetto.model.se_trace import Instructions
from gpu2perfetto.model.table import Ints

UNORDERED = cython.declare(i64, Role.UNORDERED)
TWICE = cython.declare(i64, Role.TWICE)
FLAT_LOAD = cython.declare(i64, Role.FLAT_LOAD)
FLAT_STORE = cython.declare(i64, Role.FLAT_STORE)
WAIT = cython.declare(i64, Role.WAIT)
WAIT_FOR_ALL = cython.declare(i64, Role.WAIT_FOR_ALL)
NO_LIMIT = cython.declare(i64, wait_rules.NO_LIMIT)
COUNTERS = cython.declare(i64, len(Counter))
NOTHING = cython.declare(i64, -1)

# The columns of a rule.
ROLE = cython.declare(i64, 0)
COUNTER = cython.declare(i64, 1)
SECOND = cython.declare(i64, 2)
LIMITS = cython.declare(i64, 3)

# Each counter has three queues: its own, flat instructions, and flat stores that it covers only along with others.
OWN = cython.declare(i64, 0)
FLATS = cython.declare(i64, 1)
LATE_FLATS = cython.declare(i64, 2)
QUEUES = cython.declare(i64, 3)

# The columns of a queue's entry.
INSTRUCTION = cython.declare(i64, 0)
NEXT = cython.declare(i64, 1)


@cython.final
@cython.cclass
class Replay:
    """The queues are lists linked through `entries`. An instruction can be in two, and is covered by the first wait."""

    rules: I64Grid
    entries: Rows
    front: I64s
    back: I64s
    length: I64s
    unordered: I64s
    covered: I32s  # for each instruction, the wait
    counter: U8s

    def __init__(self, rules: I64Grid, covered: I32s, counter: U8s) -> None:
        self.rules, self.covered, self.counter, self.entries = rules, covered, counter, Rows("instruction next")
        self.front, self.back, self.length, self.unordered = np.zeros((4, COUNTERS * QUEUES), np.int64)

    def run(self, wave: I32s, row: I32s) -> None:
        index: i64
        with cython.nogil:
            for index in range(wave.shape[0]):
                if index and wave[index] != wave[index - 1]:
                    self.entries.count = 0
                    self.length[:] = 0
                    self.unordered[:] = 0
                if row[index] >= 0 and self.rules[row[index], ROLE]:
                    self.step(index, row[index])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def step(self, index: i64, row: i64) -> Void:
        role: i64 = self.rules[row, ROLE]
        counter: i64 = self.rules[row, COUNTER]
        if role == WAIT:
            self.wait(index, self.rules[row, LIMITS], self.rules[row, LIMITS + 1])
            self.wait(index, self.rules[row, LIMITS + 2], self.rules[row, LIMITS + 3])
        elif role == WAIT_FOR_ALL:
            for counter in range(COUNTERS):
                self.cover(index, counter, OWN, 0)
        elif role in (FLAT_LOAD, FLAT_STORE):
            self.push(counter, FLATS, index)
            self.push(self.rules[row, SECOND], LATE_FLATS if role == FLAT_STORE else FLATS, index)
            self.unordered[counter] = self.unordered[self.rules[row, SECOND]] = True
        else:
            self.push(counter, OWN, index)
            if role == TWICE:
                self.push(counter, OWN, index)
            self.unordered[counter] |= role == UNORDERED

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def push(self, counter: i64, kind: i64, index: i64) -> Void:
        queue: i64 = counter * QUEUES + kind
        if self.length[queue]:
            self.entries.at(self.back[queue])[NEXT] = self.entries.count
        else:
            self.front[queue] = self.entries.count
        self.back[queue] = self.entries.count
        self.length[queue] += 1
        self.entries.add(index, NOTHING)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def wait(self, index: i64, counter: i64, limit: i64) -> Void:
        """While a counter holds something that can finish out of order, only a wait for 0 says anything."""
        if limit == NO_LIMIT or (limit and self.unordered[counter]):
            return 0
        self.unordered[counter] = False
        if self.cover(index, counter, FLATS, 0) + self.cover(index, counter, OWN, limit):
            self.cover(index, counter, LATE_FLATS, 0)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def cover(self, index: i64, counter: i64, kind: i64, leave: i64) -> i64:
        """Cover all but the newest entries of a queue, and say how many that were."""
        queue: i64 = counter * QUEUES + kind
        count: i64 = 0
        while self.length[queue] > leave:
            memory: i64 = self.entries.at(self.front[queue])[INSTRUCTION]
            self.front[queue] = self.entries.at(self.front[queue])[NEXT]
            self.length[queue] -= 1
            if self.covered[memory] == NOTHING or kind == OWN:
                self.covered[memory], self.counter[memory] = index, counter
                count += 1
        return count


def find_waits(instructions: Instructions, rules: Ints) -> Waits:
    covered, counter = np.full(len(instructions), NOTHING, np.int32), np.empty(len(instructions), np.uint8)
    Replay(rules, covered, counter).run(instructions.wave, instructions.row)
    memory = np.flatnonzero(covered != NOTHING)
    return Waits(memory.astype(np.int32), covered[memory], counter[memory])
