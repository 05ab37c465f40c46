"""Replays each wave against a model of the memory counters, to find the instructions that each wait covered.

The trace has no completion events, so this cannot tell which of them finished last.
"""

import cython
import numpy as np
from cython.cimports.gpu2perfetto.analysis.wave_rows import DIRECT, FLATS, LATE_FLATS, QUEUES, Link, Queue, Rule
from cython.cimports.gpu2perfetto.compiled.rows import Rows
from cython.cimports.gpu2perfetto.compiled.types import I32s, I64Grid, U8s, Void, i64

from gpu2perfetto.model import wait_rules
from gpu2perfetto.model.se_analysis import Waits
from gpu2perfetto.model.se_trace import Instructions
from gpu2perfetto.model.table import Ints
from gpu2perfetto.model.wait_rules import Counter, Role

UNORDERED = cython.declare(i64, Role.UNORDERED)
TWICE = cython.declare(i64, Role.TWICE)
FLAT_LOAD = cython.declare(i64, Role.FLAT_LOAD)
FLAT_STORE = cython.declare(i64, Role.FLAT_STORE)
WAIT = cython.declare(i64, Role.WAIT)
WAIT_FOR_ALL = cython.declare(i64, Role.WAIT_FOR_ALL)
NO_LIMIT = cython.declare(i64, wait_rules.NO_LIMIT)
COUNTERS = cython.declare(i64, len(Counter))
NOTHING = cython.declare(i64, -1)
MOST_LIMITS = cython.declare(i64, wait_rules.MOST_LIMITS)


@cython.final
@cython.cclass
class Replay:
    """The memory instructions that one wave has in flight.

    An instruction can be in two queues, and is covered by the first wait. `unordered` says which counters hold
    something that can finish out of order.
    """

    rules: I64Grid
    queues: Rows
    links: Rows
    unordered: U8s
    covered: I32s  # for each instruction, the wait
    counter: U8s

    def __init__(self, rules: I64Grid, covered: I32s, counter: U8s) -> None:
        assert rules.shape[1] == wait_rules.RULE_COLUMNS and MOST_LIMITS == 3  # as wave_rows.pxd has it
        self.rules, self.covered, self.counter = rules, covered, counter
        self.queues, self.links = Rows("front back length"), Rows("instruction following")
        self.unordered = np.zeros(COUNTERS, np.uint8)

    def run(self, wave: I32s, row: I32s) -> None:
        index: i64
        with cython.nogil:
            for index in range(wave.shape[0]):
                if not index or wave[index] != wave[index - 1]:
                    self.clear()
                if row[index] >= 0:
                    rule: Rule = cython.cast(Rule, cython.address(self.rules[row[index], 0]))
                    if rule.role:
                        self.step(index, rule)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def clear(self) -> Void:
        self.links.count = self.queues.count = 0
        self.unordered[:] = False
        while self.queues.count < COUNTERS * QUEUES:
            self.queues.add(0)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def step(self, index: i64, rule: Rule) -> Void:
        number: i64
        if rule.role == WAIT:
            for number in range(MOST_LIMITS):
                self.wait(index, rule.limits[number].counter, rule.limits[number].most)
        elif rule.role == WAIT_FOR_ALL:
            for number in range(COUNTERS):
                self.wait(index, number, 0)
                self.cover(index, number, LATE_FLATS, 0)
        elif rule.role in (FLAT_LOAD, FLAT_STORE):
            self.push(rule.counter, FLATS, index)
            self.push(rule.second, LATE_FLATS if rule.role == FLAT_STORE else FLATS, index)
            self.unordered[rule.counter] = self.unordered[rule.second] = True
        else:
            self.push(rule.counter, DIRECT, index)
            if rule.role == TWICE:
                self.push(rule.counter, DIRECT, index)
            self.unordered[rule.counter] |= rule.role == UNORDERED

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def push(self, counter: i64, kind: i64, index: i64) -> Void:
        queue: Queue = cython.cast(Queue, self.queues.at(counter * QUEUES + kind))
        if queue.length:
            cython.cast(Link, self.links.at(queue.back)).following = self.links.count
        else:
            queue.front = self.links.count
        queue.back = self.links.count
        queue.length += 1
        self.links.add(index, NOTHING)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def wait(self, index: i64, counter: i64, limit: i64) -> Void:
        """Apply a wait. While a counter holds something that can finish out of order, only a wait for 0 counts."""
        if limit == NO_LIMIT or (limit and self.unordered[counter]):
            return 0
        self.unordered[counter] = False
        if self.cover(index, counter, FLATS, 0) + self.cover(index, counter, DIRECT, limit):
            self.cover(index, counter, LATE_FLATS, 0)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def cover(self, index: i64, counter: i64, kind: i64, leave: i64) -> i64:
        """Cover all but the newest instructions of a queue, and say how many that were."""
        queue: Queue = cython.cast(Queue, self.queues.at(counter * QUEUES + kind))
        count: i64 = 0
        while queue.length > leave:
            link: Link = cython.cast(Link, self.links.at(queue.front))
            queue.front = link.following
            queue.length -= 1
            if self.covered[link.instruction] == NOTHING or kind == DIRECT:
                self.covered[link.instruction], self.counter[link.instruction] = index, counter
                count += 1
        return count


def find_waits(instructions: Instructions, rules: Ints) -> Waits:
    covered, counter = np.full(len(instructions), NOTHING, np.int32), np.empty(len(instructions), np.uint8)
    Replay(rules, covered, counter).run(instructions.wave, instructions.row)
    memory = np.flatnonzero(covered != NOTHING)
    return Waits(memory.astype(np.int32), covered[memory], counter[memory])
