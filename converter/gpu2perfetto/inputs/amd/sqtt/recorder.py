"""What the decoders of all generations share: waves under way, launch registers, and the tables of records."""

from collections.abc import Collection

import cython
import numpy as np
from cython.cimports.gpu2perfetto.compiled.rows import Rows
from cython.cimports.gpu2perfetto.compiled.types import Address, I32s, I64s, Row, U8s, Void, flag, i64
from cython.cimports.gpu2perfetto.inputs.amd.sqtt.recorder import anchor_at, end_of
from cython.cimports.gpu2perfetto.inputs.amd.sqtt.records import (
    Anchor,
    Entry,
    Launch,
    Lifetime,
    OddityCount,
    Span,
    Timed,
    Traced,
    Write,
)
from cython.cimports.gpu2perfetto.inputs.amd.sqtt.scanner import Cursor, TokenScanner, position_of, token_at
from cython.cimports.libc.string import memcpy, memmove

from gpu2perfetto.common import limits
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
CELL_BYTES = cython.declare(i64, 8)
MOST_OPEN_ANCHORS = cython.declare(i64, 64)
BLOCKS_AT_ONCE = cython.declare(i64, 256)

# A later token can still change a wave's latest entries and spans. The ones before those can be packed.
UNSETTLED = cython.declare(i64, 8192)

# A packed entry takes two cells: its time, and the rest. A packed span takes one. The category or state is in the
# lowest bits, with the stall or the span's duration above it.
STALL_AT = cython.declare(i64, 4)
DURATION_AT = cython.declare(i64, 32)
LOWEST = cython.declare(i64, 2**4 - 1)
LONGEST_STALL = cython.declare(i64, 2**28 - 1)
LONGEST = cython.declare(i64, 2**31 - 1)


@cython.cclass
class Wave:
    """A wave whose instructions are traced.

    Its timeline is final up to `settled`. `packed` counts the entries that came before those that it still holds.
    """

    is_open: flag
    lifetime: i64
    begin: i64
    state: i64
    settled: i64
    packed: i64

    def __init__(self) -> None:
        self.lifetime = -1
        self.entries = Rows("time category stall duration")
        self.spans = Rows("state duration")
        self.anchors = Rows("entry address time")
        self.messages = Rows("entry time stall")

    def open(self, lifetime: i64, time: i64, address: i64) -> Void:
        self.is_open, self.lifetime, self.begin, self.state, self.settled = True, lifetime, time, IDLE, time
        self.entries.count = self.spans.count = self.anchors.count = self.messages.count = self.packed = 0
        if address:
            self.anchors.add(0, address, time)

    def open_anchor(self, entry: i64) -> Void:
        self.anchors.add(self.packed + entry)

    def anchor(self, address: i64, time: i64) -> Void:
        """Give an address to the earliest of the open anchors at the end, or else to the next entry."""
        first: i64 = self.anchors.count
        while first > max(0, self.anchors.count - MOST_OPEN_ANCHORS) and not anchor_at(self, first - 1).address:
            first -= 1
        if first == self.anchors.count:
            self.open_anchor(self.entries.count)
        anchor: Anchor = anchor_at(self, first)
        anchor.address, anchor.time = address, time

    def renumber(self, removed: i64) -> Void:
        """Follow the removal of the first entries."""
        self.packed += removed


@cython.cclass
class Recorder:
    """The records of one stream, as far as it is decoded. A subclass gives one generation's meaning to the tokens.

    `occupants` has the latest row of `lifetimes` at each wave slot, or -1. `pieces` says which `cells` hold each wave's
    packed entries and spans, and `last_end` is the latest end of any of those entries. `targets` has every address at
    which traced code was entered. `absurd_at` is the position at which the clock became impossible, or -1.
    """

    occupants: I32s
    programs: I64s
    watched: U8s
    target_cu: i64
    last_end: i64
    absurd_at: i64
    no_barrier_waits: flag

    def __init__(self, scanner: TokenScanner, cus: int, waves: list[Wave]) -> None:
        self.scanner, self.waves, self.absurd_at = scanner, waves, -1
        self.registers = np.zeros(numbers.COMPUTE_REGISTERS, np.int64)
        self.programs = np.zeros(2 * 2 * numbers.PIPES, np.int64)
        self.occupants = np.full(cus * se_trace.SIMDS * se_trace.SLOTS, -1, np.int32)
        self.watched = np.zeros(0, np.uint8)
        self.lifetimes = Rows("wave_slot begin end address started finished resumes queue stage")
        self.traced = Rows("lifetime begin first_anchor anchors first_message messages")
        self.pieces = Rows("lifetime first_cell entries spans")
        self.cells = Rows("cell")
        self.anchors = Rows("entry address time")
        self.messages = Rows("entry time stall")
        self.targets = Rows("time address")
        self.userdata = Rows("time queue register value")
        self.writes = Rows("time queue register value lifetimes")
        self.launches = Rows("time address threads rsrc1 rsrc2")
        self.events = Rows("time type")
        self.perf = Rows("time cu bank count0 count1 count2 count3")
        self.realtime = Rows("cycle tick")
        self.other_simd = Rows("time cu duration category")
        self.oddities = Rows("count position time")
        self.words = Rows("time wave_slot value flags")
        for _ in Oddity:
            self.oddities.new()

    def watch(self, registers: Collection[int]) -> None:
        """List the writes to these registers in `writes`, and RDNA's launch tokens as writes to register -1."""
        self.watched = np.isin(np.arange(max(registers, default=-1) + 1), list(registers)).view(np.uint8)

    def advance(self) -> bool:
        """Decode a few hundred thousand tokens, and say whether the scanner may have more."""
        wave: Wave
        blocks: i64 = 0
        with cython.nogil:
            while blocks < BLOCKS_AT_ONCE and self.absurd_at < 0:
                self.scanner.fill()
                if not self.scanner.block.count:
                    break
                self.take_block()
                blocks += 1
        for wave in self.waves:
            if wave.lifetime >= 0 and wave.entries.count + wave.spans.count > 4 * UNSETTLED:
                with cython.nogil:
                    self.pack(wave, max(0, wave.entries.count - UNSETTLED), max(0, wave.spans.count - UNSETTLED))
        return blocks == BLOCKS_AT_ONCE

    def finish(self) -> None:
        """Deliver the waves that the stream has left open."""
        wave: Wave
        for wave in self.waves:
            self.deliver(wave)

    def take_cells(self) -> Ints:
        """Hand over the cells that were packed since the last call."""
        result = np.empty(self.cells.count + 1, np.int64)
        cells: I64s = result
        with cython.nogil:
            if self.cells.count:
                memcpy(cython.address(cells[0]), self.cells.data, self.cells.count * CELL_BYTES)
        self.cells.count = 0
        return result[: len(result) - 1]

    def take_block(self) -> Void:
        block: Timed = cython.cast(Timed, self.scanner.block.data)
        row: i64
        for row in range(self.scanner.block.count):
            if not -1 <= block[row].time < LAST_CYCLE:
                self.absurd_at = block[row].position
                return 0
            self.take(token_at(self.scanner, block[row].position), block[row].time)

    def take(self, token: Cursor, time: i64) -> Void:
        raise NotImplementedError

    def write_register(self, queue: i64, register: i64, value: i64) -> Void:
        """Follow a write to a register. Only the program's address is kept for each queue."""
        if PROGRAM_LOW <= register <= PROGRAM_HIGH:
            self.programs[2 * queue + register - PROGRAM_LOW] = value
        elif register < self.registers.shape[0]:
            self.registers[register] = value

    def log_write(self, time: i64, queue: i64, register: i64, value: i64) -> Void:
        if self.watched.shape[0] and register < self.watched.shape[0] and (register < 0 or self.watched[register]):
            write: Write = cython.cast(Write, self.writes.new())
            write.time, write.queue, write.number, write.value = time, queue, register, value
            write.lifetimes = self.lifetimes.count

    def entry_address(self, queue: i64) -> i64:
        return (self.programs[2 * queue + 1] << 32 | self.programs[2 * queue]) * PROGRAM_ALIGNMENT & ADDRESS_MASK

    def launch(self, queue: i64, time: i64) -> Void:
        threads: i64 = self.registers[THREADS_X] * max(1, self.registers[THREADS_Y]) * max(1, self.registers[THREADS_Z])
        launch: Launch = cython.cast(Launch, self.launches.new())
        launch.time, launch.address, launch.threads = time, self.entry_address(queue), threads
        launch.rsrc1, launch.rsrc2 = self.registers[RSRC1], self.registers[RSRC2]

    def lifetime(self, row: i64) -> Lifetime:
        return cython.cast(Lifetime, self.lifetimes.at(row))

    def begin_lifetime(self, wave_slot: i64, time: i64, address: i64, started: flag, resumes: i64) -> i64:
        lifetime: Lifetime = cython.cast(Lifetime, self.lifetimes.new())
        lifetime.wave_slot, lifetime.begin, lifetime.end = wave_slot, time, time
        lifetime.address, lifetime.started, lifetime.resumes = address, started, resumes
        self.occupants[wave_slot] = self.lifetimes.count - 1
        return self.lifetimes.count - 1

    def end_lifetime(self, lifetime: i64, time: i64) -> flag:
        """End a lifetime, and say whether there was one to end."""
        if lifetime < 0 or self.lifetime(lifetime).finished:
            return False
        self.lifetime(lifetime).end, self.lifetime(lifetime).finished = time, True
        return True

    def address_of(self, lifetime: i64) -> i64:
        return self.lifetime(lifetime).address if lifetime >= 0 else 0

    def pack(self, wave: Wave, entries: i64, spans: i64) -> Void:
        """Move a wave's first entries and spans into `cells`. A stall is capped at 28 bits, and a duration at 32."""
        self.pieces.add(wave.lifetime, self.cells.count, entries, spans)
        cells: Row = self.cells.more(2 * entries + spans)
        entry: Entry = cython.cast(Entry, wave.entries.data)
        span: Span = cython.cast(Span, wave.spans.data)
        last_end: i64 = self.last_end
        index: i64
        for index in range(entries):
            stall: i64 = max(0, min(entry.stall, LONGEST_STALL))
            duration: i64 = max(-LONGEST, min(entry.duration, LONGEST))
            cells[2 * index] = entry.time
            cells[2 * index + 1] = duration << DURATION_AT | stall << STALL_AT | entry.category
            last_end = max(last_end, end_of(entry))
            entry += 1
        for index in range(spans):
            cells[2 * entries + index] = span[index].duration << STALL_AT | span[index].state
        self.last_end = last_end
        remove_first(wave.entries, entries)
        remove_first(wave.spans, spans)
        wave.renumber(entries)

    def deliver(self, wave: Wave) -> Void:
        """Record a wave for good, unless that has been done."""
        if wave.lifetime >= 0:
            self.pack(wave, wave.entries.count, wave.spans.count)
            traced: Traced = cython.cast(Traced, self.traced.new())
            traced.lifetime, traced.begin = wave.lifetime, wave.begin
            traced.first_anchor, traced.anchors = self.anchors.count, wave.anchors.count
            traced.first_message, traced.messages = self.messages.count, wave.messages.count
            self.anchors.extend(wave.anchors)
            self.messages.extend(wave.messages)
            wave.is_open, wave.lifetime = False, -1

    def odd(self, oddity: i64, token: Cursor, time: i64) -> Void:
        seen: OddityCount = cython.cast(OddityCount, self.oddities.at(oddity))
        if not seen.count:
            seen.position, seen.time = position_of(self.scanner, token), time
        seen.count += 1


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def remove_first(table: Rows, count: i64) -> Void:
    table.count -= count
    if table.count:
        memmove(table.data, table.data + count * table.width, table.count * table.width * CELL_BYTES)


@cython.final
@cython.cclass
class TableBuilder:
    """Fills tables of a known size from packed pieces, one wave after another. The instructions are as yet unplaced.

    `negative_spans` counts the spans that were dropped for their negative duration.
    """

    wave: I32s
    time: I64s
    category: U8s
    stall: I32s
    duration: I32s
    span_wave: I32s
    span_time: I64s
    span_duration: I64s
    span_state: U8s
    entries: i64
    spans: i64
    current: i64
    clock: i64
    instructions: se_trace.Instructions
    states: se_trace.States
    negative_spans = cython.declare(i64, visibility="readonly")

    def __init__(self, entries: int, spans: int) -> None:
        self.instructions = table = se_trace.Instructions(*(np.empty(entries, w) for w in se_trace.Instructions.WIDTHS))
        self.states = states = se_trace.States(*(np.empty(spans, width) for width in se_trace.States.WIDTHS))
        self.wave, self.time, self.category = table.wave, table.time, table.category
        self.stall, self.duration = table.stall, table.duration
        self.span_wave, self.span_time = states.wave, states.time
        self.span_duration, self.span_state = states.duration, states.state
        self.current = -1
        table.row.fill(code.UNPLACED)

    def add(self, waves: I64s, begins: I64s, entries: I64s, cells: list[Ints]) -> None:
        """Unpack the next pieces, each of the wave that began at its `begins`. A piece's spans follow its entries."""
        places: Rows = Rows("address cells")
        for array in cells:
            view: I64s = array
            places.add(cython.cast(i64, cython.address(view[0])) if view.shape[0] else 0, view.shape[0])
        piece: i64
        with cython.nogil:
            for piece in range(places.count):
                first: Row = cython.cast(Row, cython.cast(Address, places.at(piece)[0]))
                self.unpack(
                    waves[piece], begins[piece], first, entries[piece], places.at(piece)[1] - 2 * entries[piece]
                )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    @cython.boundscheck(False)  # the piece is checked whole
    def unpack(self, wave: i64, begin: i64, cells: Row, entries: i64, spans: i64) -> Void:
        if not (
            0 <= entries <= self.time.shape[0] - self.entries and 0 <= spans <= self.span_time.shape[0] - self.spans
        ):
            raise IndexError("the piece does not fit")
        clock: i64 = self.clock if wave == self.current else begin
        out: i64 = self.entries
        index: i64
        for index in range(entries):
            rest: i64 = cells[2 * index + 1]
            self.wave[out], self.time[out], self.category[out] = wave, cells[2 * index], rest & LOWEST
            self.stall[out], self.duration[out] = rest >> STALL_AT & LONGEST_STALL, rest >> DURATION_AT
            out += 1
        self.entries, out = out, self.spans
        for index in range(2 * entries, 2 * entries + spans):
            duration: i64 = cells[index] >> STALL_AT
            state: i64 = cells[index] & LOWEST
            self.span_wave[out], self.span_time[out] = wave, clock
            self.span_duration[out], self.span_state[out] = duration, state
            clock += duration
            self.negative_spans += duration < 0
            out += (duration > 0) & (state != EMPTY)
        self.spans, self.current, self.clock = out, wave, clock

    def tables(self) -> tuple[se_trace.Instructions, se_trace.States]:
        return self.instructions, self.states.take(slice(self.spans))
