"""What the decoders of all generations share: waves under way, launch registers, and the tables of records."""

from collections.abc import Callable

import cython
import numpy as np
from cython.cimports.gpu2perfetto.compiled.rows import Rows
from cython.cimports.gpu2perfetto.compiled.types import I32s, I64s, Row, U8s, Void, flag, i64
from cython.cimports.gpu2perfetto.inputs.amd.sqtt.columns import (
    ANCHOR_ADDRESS,
    ANCHOR_TIME,
    CATEGORY,
    DURATION,
    SPAN_DURATION,
    SPAN_STATE,
    STALL,
    TIME,
)
from cython.cimports.gpu2perfetto.inputs.amd.sqtt.scanner import Cursor, Scanner, position_of, token_at

from gpu2perfetto import limits
from gpu2perfetto.inputs.amd.sqtt import numbers
from gpu2perfetto.inputs.amd.sqtt.numbers import Oddity, Register
from gpu2perfetto.model import code, se_trace
from gpu2perfetto.model.table import Ints

EMPTY = cython.declare(i64, se_trace.State.EMPTY)
IDLE = cython.declare(i64, se_trace.State.IDLE)
PROGRAM_LOW = cython.declare(i64, Register.PROGRAM_LOW)
PROGRAM_HIGH = cython.declare(i64, Register.PROGRAM_HIGH)
THREADS_X = cython.declare(i64, Register.THREADS_X)
THREADS_Y = cython.declare(i64, Register.THREADS_Y)
THREADS_Z = cython.declare(i64, Register.THREADS_Z)
RSRC1 = cython.declare(i64, Register.RSRC1)
RSRC2 = cython.declare(i64, Register.RSRC2)
PROGRAM_ALIGNMENT = cython.declare(i64, numbers.PROGRAM_ALIGNMENT)
ADDRESS_MASK = cython.declare(i64, numbers.ADDRESS_MASK)
LAST_CYCLE = cython.declare(i64, limits.CYCLE)
LONGEST = cython.declare(i64, 2**31 - 1)
# A wave that has ended is kept in half the memory: a category or state in the lowest bits, and the rest above it.
STALL_AT = cython.declare(i64, 4)
DURATION_AT = cython.declare(i64, 32)
LOWEST = cython.declare(i64, 2**4 - 1)
LONGEST_STALL = cython.declare(i64, 2**28 - 1)
WORD_BATCH = cython.declare(i64, 1 << 17)

# The columns of `lifetimes` that are read or changed later.
END = cython.declare(i64, 2)
ADDRESS = cython.declare(i64, 3)
FINISHED = cython.declare(i64, 5)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def capped(duration: i64) -> i64:
    return max(-LONGEST, min(duration, LONGEST))


def _rows_in(table: Rows, wave: I64s, first: I64s, count: I64s) -> int:
    """The number of rows in these ranges of a table, one range for each wave."""
    part: i64
    total: i64 = 0
    for part in range(max(wave.shape[0], first.shape[0])):
        if wave[part] < 0 or first[part] < 0 or not 0 <= count[part] <= table.count - first[part]:
            raise IndexError("no such rows")
        total += count[part]
    return total


@cython.cclass
class Wave:
    """A wave whose instructions are traced. Its timeline is final up to `settled`.

    An anchor says at which address an entry is. One with address 0 is open: its address is still to come.
    """

    is_open: flag
    lifetime: i64
    begin: i64
    state: i64
    settled: i64

    def __init__(self) -> None:
        self.entries = Rows("time category stall duration")
        self.spans = Rows("state duration")
        self.anchors = Rows("entry address time")

    def open(self, lifetime: i64, time: i64, address: i64) -> Void:
        self.is_open, self.lifetime, self.begin, self.state, self.settled = True, lifetime, time, IDLE, time
        self.entries.count = self.spans.count = self.anchors.count = 0
        if address:
            self.anchors.add(0, address, time)

    def anchor(self, address: i64, time: i64) -> Void:
        """An address belongs to the earliest of the open anchors at the end, or else to the next entry."""
        first_open: i64 = self.anchors.count
        while first_open > max(0, self.anchors.count - 64) and not self.anchors.at(first_open - 1)[ANCHOR_ADDRESS]:
            first_open -= 1
        if first_open == self.anchors.count:
            self.anchors.add(self.entries.count)
        anchor: Row = self.anchors.at(first_open)
        anchor[ANCHOR_ADDRESS], anchor[ANCHOR_TIME] = address, time


@cython.cclass
class Recorder:
    """A subclass gives one generation's meaning to the tokens.

    `occupants` has the latest row of `lifetimes` at each place, or -1. `traced` says where each traced wave's rows of
    `entries`, `spans` and `anchors` are. `targets` has every address at which traced code was entered.
    Shaderdata goes to `take_words` in batches, since there can be tens of millions of words.
    """

    occupants: I32s
    programs: I64s
    target_cu: i64
    no_barrier_waits: flag

    def __init__(self, scanner: Scanner, take_words: Callable[[dict[str, Ints]], None], cus: int) -> None:
        self.scanner, self.take_words = scanner, take_words
        self.registers = np.zeros(numbers.COMPUTE_REGISTERS, np.int64)
        self.programs = np.zeros(2 * 2 * numbers.PIPES, np.int64)
        self.occupants = np.full(cus * se_trace.SIMDS * se_trace.SLOTS, -1, np.int32)
        self.lifetimes = Rows("wave_slot begin end address started finished resumes")
        self.traced = Rows("lifetime begin first_entry entries first_span spans first_anchor anchors")
        self.entries = Rows("time rest")
        self.spans = Rows("span")
        self.anchors = Rows("entry address time")
        self.targets = Rows("time address")
        self.userdata = Rows("time queue register value")
        self.launches = Rows("time address threads rsrc1 rsrc2")
        self.events = Rows("time type")
        self.perf = Rows("time cu bank count0 count1 count2 count3")
        self.realtime = Rows("cycle tick")
        self.other_simd = Rows("time cu duration category")
        self.oddities = Rows("count position time")
        self.words = Rows("time wave_slot value flags")
        for _ in Oddity:
            self.oddities.new()

    def run(self) -> int | None:
        """Decode to the end, or up to the position that is returned, where the clock left all reason."""
        block: Rows = self.scanner.block
        row: i64
        absurd: i64 = -1
        with cython.nogil:
            self.scanner.fill()
            while block.count and absurd < 0:
                for row in range(block.count):
                    if not -1 <= block.data[2 * row + 1] < LAST_CYCLE:
                        absurd = block.data[2 * row]
                        break
                    self.take(token_at(self.scanner, block.data[2 * row]), block.data[2 * row + 1])
                self.scanner.fill()
            self.finish()
        self.take_words(self.words.drain())
        return absurd if absurd >= 0 else None

    def take(self, token: Cursor, time: i64) -> Void:
        raise NotImplementedError

    def finish(self) -> Void:
        raise NotImplementedError

    def write_register(self, queue: i64, register: i64, value: i64) -> Void:
        """Only the program's address is kept for each queue."""
        if PROGRAM_LOW <= register <= PROGRAM_HIGH:
            self.programs[2 * queue + register - PROGRAM_LOW] = value
        elif register < self.registers.shape[0]:
            self.registers[register] = value

    def entry_address(self, queue: i64) -> i64:
        return (self.programs[2 * queue + 1] << 32 | self.programs[2 * queue]) * PROGRAM_ALIGNMENT & ADDRESS_MASK

    def launch(self, queue: i64, time: i64) -> Void:
        threads: i64 = self.registers[THREADS_X] * max(1, self.registers[THREADS_Y]) * max(1, self.registers[THREADS_Z])
        row: Row = self.launches.new()
        row[0], row[1], row[2] = time, self.entry_address(queue), threads
        row[3], row[4] = self.registers[RSRC1], self.registers[RSRC2]

    def begin_lifetime(self, wave_slot: i64, time: i64, address: i64, started: flag, resumes: i64) -> i64:
        row: Row = self.lifetimes.new()
        row[0], row[1], row[END], row[ADDRESS], row[4], row[6] = wave_slot, time, time, address, started, resumes
        self.occupants[wave_slot] = self.lifetimes.count - 1
        return self.lifetimes.count - 1

    def end_lifetime(self, lifetime: i64, time: i64) -> flag:
        """Whether there was such a lifetime to end."""
        if lifetime < 0 or self.lifetimes.at(lifetime)[FINISHED]:
            return False
        row: Row = self.lifetimes.at(lifetime)
        row[END], row[FINISHED] = time, True
        return True

    def address_of(self, lifetime: i64) -> i64:
        return self.lifetimes.at(lifetime)[ADDRESS] if lifetime >= 0 else 0

    def deliver(self, wave: Wave) -> Void:
        row: Row = self.traced.new()
        row[0], row[1], row[2], row[3] = wave.lifetime, wave.begin, self.entries.count, wave.entries.count
        row[4], row[5], row[6], row[7] = self.spans.count, wave.spans.count, self.anchors.count, wave.anchors.count
        index: i64
        packed: Row = self.entries.more(wave.entries.count)
        row = wave.entries.data
        for index in range(wave.entries.count):
            stall: i64 = max(0, min(row[STALL], LONGEST_STALL))
            packed[2 * index] = row[TIME]
            packed[2 * index + 1] = capped(row[DURATION]) << DURATION_AT | stall << STALL_AT | row[CATEGORY]
            row += DURATION + 1
        packed, row = self.spans.more(wave.spans.count), wave.spans.data
        for index in range(wave.spans.count):
            packed[index] = row[2 * index + SPAN_DURATION] << STALL_AT | row[2 * index + SPAN_STATE]
        self.anchors.extend(wave.anchors)
        wave.is_open = False

    def word(self, time: i64, wave_slot: i64, value: i64, flags: i64) -> Void:
        self.words.add(time, wave_slot, value, flags)
        if self.words.count == WORD_BATCH:
            with cython.gil:
                self.take_words(self.words.drain())

    def odd(self, oddity: i64, token: Cursor, time: i64) -> Void:
        """Count an oddity, and keep where the first was."""
        row: Row = self.oddities.at(oddity)
        if not row[0]:
            row[1], row[2] = position_of(self.scanner, token), time
        row[0] += 1

    @cython.boundscheck(False)  # each range is checked whole, and the table has room for them all
    def instructions(self, wave: I64s, first: I64s, count: I64s) -> se_trace.Instructions:
        """These ranges of entries, as yet unplaced. A stall is capped at 28 bits, and a duration at 32."""
        total: i64 = _rows_in(self.entries, wave, first, count)
        table = se_trace.Instructions(*(np.empty(total, kind) for kind in se_trace.Instructions.WIDTHS))
        waves: I32s = table.wave
        times: I64s = table.time
        categories: U8s = table.category
        stalls: I32s = table.stall
        durations: I32s = table.duration
        table.row.fill(code.UNPLACED)
        out: i64 = 0
        part: i64
        index: i64
        with cython.nogil:
            for part in range(first.shape[0]):
                own: i64 = wave[part]
                entries: Row = self.entries.data
                for index in range(first[part], first[part] + count[part]):
                    rest: i64 = entries[2 * index + 1]
                    waves[out], times[out], categories[out] = own, entries[2 * index], rest & LOWEST
                    stalls[out], durations[out] = rest >> STALL_AT & LONGEST_STALL, rest >> DURATION_AT
                    out += 1
        return table

    def states(self, wave: I64s, begin: I64s, first: I64s, count: I64s) -> tuple[se_trace.States, int]:
        """These ranges of spans, each from its begin, and how many of them had a negative duration."""
        total: i64 = np.asarray(count).sum()
        table = se_trace.States(*(np.empty(total, kind) for kind in (np.int32, np.int64, np.int64, np.uint8)))
        waves: I32s = table.wave
        times: I64s = table.time
        durations: I64s = table.duration
        states: U8s = table.state
        out: i64 = 0
        negative: i64 = 0
        part: i64
        index: i64
        with cython.nogil:
            for part in range(first.shape[0]):
                time: i64 = begin[part]
                for index in range(first[part], first[part] + count[part]):
                    span: i64 = self.spans.at(index)[0]
                    waves[out], times[out], durations[out], states[out] = (
                        wave[part],
                        time,
                        span >> STALL_AT,
                        span & LOWEST,
                    )
                    time += durations[out]
                    negative += durations[out] < 0
                    out += durations[out] > 0 and states[out] != EMPTY
        return table.take(slice(out)), negative
