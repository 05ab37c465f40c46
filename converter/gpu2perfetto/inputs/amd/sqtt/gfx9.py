"""The meaning of gfx9 tokens, as release 0.1.6 of AMD's decoder reads them.

Most instructions leave two traces: a code in an ISSUE token when they issue, and a few cycles later an INST token that
says what they were. Those that need no execution unit, the immediates, leave only a code, when they finish.

A message (a barrier's arrival, a marker, `s_endpgm` and the like) gets no entry, as in 0.1.6, because the length of
every wave's list takes part in the timing of all. Messages are listed apart, and stitching makes records of them.
"""

import cython
from cython.cimports.gpu2perfetto.compiled.rows import Rows
from cython.cimports.gpu2perfetto.compiled.types import Address, Bytes, I64Grid, I64s, Void, flag, i64, u64
from cython.cimports.gpu2perfetto.inputs.amd.sqtt.recorder import (
    Recorder,
    Wave,
    anchor_at,
    end_of,
    enter,
    entry_at,
    last_entry,
    last_span,
)
from cython.cimports.gpu2perfetto.inputs.amd.sqtt.records import (
    RETURNING,
    RUNNING,
    SAVE_REQUESTED,
    SAVED,
    Entry,
    Message,
    Sample,
    Timed,
    lowest_bit,
    wave_slot_of,
)
from cython.cimports.gpu2perfetto.inputs.amd.sqtt.scanner import (
    Cursor,
    ShapeAt,
    TokenScanner,
    bits_at,
    field_of,
    get,
    token_at,
)

from gpu2perfetto.common import limits
from gpu2perfetto.inputs.amd.events import EventType
from gpu2perfetto.inputs.amd.sqtt import gfx9_tokens, numbers
from gpu2perfetto.inputs.amd.sqtt.gfx9_tokens import Issue
from gpu2perfetto.inputs.amd.sqtt.layout import Field, TokenKind
from gpu2perfetto.inputs.amd.sqtt.numbers import Oddity, Register
from gpu2perfetto.model import se_trace
from gpu2perfetto.model.se_trace import Category, State

_KIND_BY_PREFIX = gfx9_tokens.GFX9.shapes.kind[gfx9_tokens.GFX9.shapes.by_first_byte].tolist()
ISSUE_PREFIX = cython.declare(u64, _KIND_BY_PREFIX.index(TokenKind.ISSUE))
INST_PREFIX = cython.declare(u64, _KIND_BY_PREFIX.index(TokenKind.INST))
PREFIX_MASK = cython.declare(u64, 15)
LAST_CYCLE = cython.declare(i64, limits.CYCLE)

START = cython.declare(i64, TokenKind.START)
END = cython.declare(i64, TokenKind.END)
NEW_PC = cython.declare(i64, TokenKind.NEW_PC)
DATA = cython.declare(i64, TokenKind.DATA)
PERF = cython.declare(i64, TokenKind.PERF)
REG = cython.declare(i64, TokenKind.REG)
REG_CS = cython.declare(i64, TokenKind.REG_CS)
MISC = cython.declare(i64, TokenKind.MISC)

ARRAY = cython.declare(i64, Field.array)
CU = cython.declare(i64, Field.cu)
SIMD = cython.declare(i64, Field.simd)
SLOT = cython.declare(i64, Field.slot)
ENGINE = cython.declare(i64, Field.engine)
PIPE = cython.declare(i64, Field.pipe)
COUNT = cython.declare(i64, Field.count)
OP = cython.declare(i64, Field.op)
CODE = cython.declare(i64, Field.code)
ADDRESS = cython.declare(i64, Field.address)
REGISTER = cython.declare(i64, Field.register)
VALUE = cython.declare(i64, Field.value)
BANK = cython.declare(i64, Field.bank)
COUNT0 = cython.declare(i64, Field.count0)
EFFECT = cython.declare(i64, Field.effect)

NONE = cython.declare(i64, Category.NONE)
IMMED = cython.declare(i64, Category.IMMED)
CONTEXT = cython.declare(i64, Category.CONTEXT)
MESSAGE = cython.declare(i64, Category.MESSAGE)
IDLE = cython.declare(i64, State.IDLE)
EXEC = cython.declare(i64, State.EXEC)
WAITING = cython.declare(i64, State.WAIT)
STALLING = cython.declare(i64, State.STALL)

STALLED = cython.declare(i64, Issue.STALLED)
ISSUED = cython.declare(i64, Issue.ISSUED)
CODE_BITS = cython.declare(i64, gfx9_tokens.ISSUE_CODE_BITS)
CODE_MASK = cython.declare(i64, 2**gfx9_tokens.ISSUE_CODE_BITS - 1)
OP_COUNT = cython.declare(i64, gfx9_tokens.OP_COUNT)
WRITE_PC_OP = cython.declare(i64, gfx9_tokens.WRITE_PC)
MESSAGE_OP = cython.declare(i64, gfx9_tokens.MESSAGE)
TRAP_OP = cython.declare(i64, gfx9_tokens.TRAP)
SLOTS = cython.declare(i64, gfx9_tokens.SLOTS)
LANES = cython.declare(i64, gfx9_tokens.LANES)
TICK = cython.declare(i64, gfx9_tokens.CYCLES_PER_DELTA)
PIPES = cython.declare(i64, numbers.PIPES)
INSTRUCTION_ALIGNMENT = cython.declare(i64, numbers.INSTRUCTION_ALIGNMENT)
INITIATOR = cython.declare(i64, Register.INITIATOR)
EVENT_REGISTER = cython.declare(i64, Register.EVENT)
USERDATA2 = cython.declare(i64, Register.USERDATA2)
USERDATA3 = cython.declare(i64, Register.USERDATA3)
PARTIAL_FLUSH_ID = cython.declare(i64, gfx9_tokens.PARTIAL_FLUSH_ID)
PARTIAL_FLUSH = cython.declare(i64, EventType.COMPUTE_PARTIAL_FLUSH)
PACKET_LOSS = cython.declare(i64, EventType.PACKET_LOSS)
CONTEXT_SAVE = cython.declare(i64, EventType.CONTEXT_SAVE)
IMPOSSIBLE_SLOT = cython.declare(i64, Oddity.IMPOSSIBLE_SLOT)
START_WITHOUT_END = cython.declare(i64, Oddity.START_WITHOUT_END)
END_WITHOUT_WAVE = cython.declare(i64, Oddity.END_WITHOUT_WAVE)
ANSWER_WITHOUT_ISSUE = cython.declare(i64, Oddity.ANSWER_WITHOUT_ISSUE)
NOT_RESUMED = cython.declare(i64, se_trace.NOT_RESUMED)
VACATED = cython.declare(i64, -2)  # in place of an occupant
NO_MESSAGE = cython.declare(i64, -(2**62))  # in place of a time
MOST_UNANSWERED = cython.declare(i64, 4096)  # real waves have a handful

OP_CATEGORY = cython.declare(i64, gfx9_tokens.OpColumn.CATEGORY)
OP_REPLAYS = cython.declare(i64, gfx9_tokens.OpColumn.REPLAYS)


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def trim(entry: Entry, time: i64) -> Void:
    if end_of(entry) > time:
        entry.duration = max(time - entry.time, TICK)
        entry.stall = min(entry.stall, entry.duration)


@cython.final
@cython.cclass
class Gfx9Wave(Wave):
    """A traced wave of a gfx9 stream.

    `unanswered` has the entries that wait for their INST, and `marks` the times at which the wave stalled. Both are
    queues, whose fronts are at `next_unanswered` and `next_mark`. `latest` has the last entry of each op.
    """

    mode: i64
    message_time: i64
    unanswered: Rows
    next_unanswered: i64
    marks: Rows
    next_mark: i64
    latest: Rows

    def __init__(self) -> None:
        super().__init__()
        self.unanswered, self.marks, self.latest = Rows("entry"), Rows("time"), Rows("entry")

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def start(self, lifetime: i64, time: i64, address: i64) -> Void:
        self.open(lifetime, time, address)
        self.mode, self.message_time = RUNNING, 0
        self.unanswered.count = self.next_unanswered = self.marks.count = self.next_mark = 0
        self.latest.count = 0
        while self.latest.count < OP_COUNT:
            self.latest.add(-1)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def renumber(self, removed: i64) -> Void:
        row: i64
        self.packed += removed
        for row in range(self.unanswered.count):
            self.unanswered.data[row] = self.unanswered.data[row] - removed
        for row in range(self.latest.count):
            self.latest.data[row] = self.latest.data[row] - removed

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def is_running(self) -> flag:
        return self.is_open and self.mode == RUNNING

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-1)
    def issue(self, code: i64, time: i64) -> Void:
        if code == STALLED:
            self.marks.add(time)
            enter(self, STALLING, time)
        elif code == ISSUED:
            self.unanswered.add(self.entries.count)
            self.entries.add(time, NONE)
            enter(self, EXEC, time)
        else:
            self.immediate(time)

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-1)
    def immediate(self, time: i64) -> Void:
        """Record an immediate, which absorbs the whole gap before it."""
        begin: i64 = time
        last: Entry = last_entry(self) if self.entries.count else cython.NULL
        if last and last.category != NONE:
            trim(last, time)
            begin = min(time, max(end_of(last), self.message_time))
        self.message_time = 0
        self.entries.add(begin, IMMED, time + TICK - begin, time + TICK - begin)
        enter(self, EXEC, begin)
        self.spans.add(WAITING, time + TICK - begin)
        self.settled = time + TICK

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-1)
    def take_unanswered(self) -> i64:
        """Take the oldest unanswered entry from its queue. Return -2 if it has been packed."""
        index: i64 = self.unanswered.at(self.next_unanswered)[0]
        self.next_unanswered += 1
        if self.next_unanswered == self.unanswered.count:
            self.unanswered.count = self.next_unanswered = 0
        return index if index >= 0 else -2

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-1)
    def add_stall(self, entry: Entry, index: i64, not_before: i64) -> Void:
        """Let the entry begin at the last stall mark before its issue, unless that mark is a message's."""
        issued: i64 = entry.time
        first: i64 = self.next_mark
        while self.next_mark < self.marks.count and self.marks.data[self.next_mark] < issued:
            self.next_mark += 1
        if self.next_mark > first and self.marks.data[self.next_mark - 1] >= self.message_before(index):
            begin: i64 = max(self.marks.data[self.next_mark - 1], not_before)
            entry.time, entry.stall, entry.duration = begin, max(issued - begin, 0), max(end_of(entry) - begin, TICK)
        if self.next_mark == self.marks.count:
            self.marks.count = self.next_mark = 0

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-2)
    def message_before(self, index: i64) -> i64:
        """Find when the message just before an entry was issued. Return NO_MESSAGE if there is none."""
        last: Message = cython.cast(Message, self.messages.last()) if self.messages.count else cython.NULL
        return last.time if last and last.entry == self.packed + index else NO_MESSAGE

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_message(self, index: i64, issued: i64, not_before: i64) -> Void:
        """List the entry as a message. The stall marks stay, since 0.1.6 gives a barrier's to what follows it."""
        begin: i64 = issued
        previous: i64 = cython.cast(Message, self.messages.last()).time if self.messages.count else NO_MESSAGE
        row: i64
        for row in range(self.marks.count - 1, max(self.next_mark, self.marks.count - MOST_UNANSWERED) - 1, -1):
            if self.marks.data[row] < issued:
                begin = max(self.marks.data[row], not_before) if self.marks.data[row] > previous else issued
                break
        self.messages.add(self.packed + index, issued, max(issued - begin, 0))
        self.message_time = issued
        for row in range(self.next_unanswered, self.unanswered.count):  # a wave goes on after a marker at once
            self.unanswered.data[row] = self.unanswered.data[row] - 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def replay(self, op: i64, index: i64, time: i64) -> Void:
        """Lengthen the memory instruction that is replayed, so that it lasts until now."""
        original: i64 = self.latest.at(op)[0]
        self.latest.at(op)[0] = -1
        if 0 <= original < index - 1:
            entry: Entry = entry_at(self, original)
            more: i64 = max(0, time + TICK - end_of(entry))
            entry.duration += more
            entry.stall += more

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-1)
    def follow_op(self, op: i64, index: i64) -> Void:
        anchor: i64
        if op == WRITE_PC_OP:
            self.open_anchor(index + 1)
        elif op == TRAP_OP:
            self.mode = RETURNING
            for anchor in range(max(0, self.anchors.count - MOST_UNANSWERED), self.anchors.count):
                if anchor_at(self, anchor).entry == self.packed + self.entries.count - 1:
                    anchor_at(self, anchor).entry += 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def switch_context(self, time: i64) -> Void:
        if self.is_open and self.mode == SAVE_REQUESTED:
            self.mode = SAVED
            self.entries.add(time, CONTEXT, 0, TICK)
        elif self.is_open and self.mode == SAVED:
            self.mode = RETURNING

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def come_back(self, time: i64) -> Void:
        self.mode = RUNNING
        if self.entries.count and last_entry(self).category == CONTEXT:
            last_entry(self).duration = time + TICK - last_entry(self).time
        self.open_anchor(self.entries.count)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def end(self, time: i64) -> Void:
        """Rebuild s_endpgm from its message, which is all that it has left. It covers the gap before it."""
        message: i64 = self.message_time
        self.messages.count -= self.message_before(self.entries.count) != NO_MESSAGE
        if self.entries.count and self.spans.count and message > last_entry(self).time:
            begin: i64 = max(end_of(last_entry(self)), min(self.message_before(self.entries.count) + TICK, message))
            stalled: flag = self.marks.count > self.next_mark and begin <= self.marks.last()[0] <= message
            if stalled:
                begin = self.marks.last()[0]
            self.entries.add(begin, MESSAGE, message - begin if stalled else 0, message + TICK - begin)
            last_span(self).duration -= message - begin
            self.spans.add(STALLING if stalled else WAITING, message + TICK - begin)
            self.settled = message + TICK
        if time > self.settled:
            self.spans.add(IDLE, time - self.settled)


@cython.final
@cython.cclass
class Gfx9Recorder(Recorder):
    """The decoder of a gfx9 stream.

    `phase` is one counter for the whole stream, so its waves cannot be timed apart from each other.
    """

    addresses: Rows  # of the waves, by SIMD and slot, to reach them without the GIL
    ops: I64Grid
    events_by_effect: I64s
    phase: i64
    lost_packets: flag

    def __init__(self, scanner: TokenScanner, target_cu: int) -> None:
        super().__init__(scanner, gfx9_tokens.CUS, [Gfx9Wave() for _ in range(se_trace.SIMDS * gfx9_tokens.SLOTS)])
        self.target_cu, self.phase = target_cu, 3
        self.addresses = Rows("address")
        for wave in self.waves:
            self.addresses.add(cython.cast(i64, cython.cast(Address, wave)))
        self.ops, self.events_by_effect = gfx9_tokens.OP_TABLE, gfx9_tokens.EVENTS_BY_EFFECT

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def wave(self, simd: i64, slot: i64) -> Address:
        """Give the wave in a slot. `slot` has been checked, and `simd` has two bits."""
        return cython.cast(Address, self.addresses.data[simd * SLOTS + slot])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def take_block(self) -> Void:
        """Take the scanner's tokens. No branch could predict their kinds, so each is loaded a turn ahead."""
        block: Timed = cython.cast(Timed, self.scanner.block.data)
        last: i64 = self.scanner.block.count - 1
        origin: Bytes = cython.cast(Bytes, self.scanner.origin)
        issue: ShapeAt = self.scanner.by_first_byte[0][ISSUE_PREFIX]
        inst: ShapeAt = self.scanner.by_first_byte[0][INST_PREFIX]
        following: u64 = bits_at(origin, block[0].position & ~7)
        row: i64
        for row in range(last + 1):
            word: u64 = following
            following = bits_at(origin, block[min(row + 1, last)].position & ~7)
            time: i64 = block[row].time
            if not -1 <= time < LAST_CYCLE:
                self.absurd_at = block[row].position
                return 0
            slot: i64 = field_of(word, inst, SLOT)
            codes: i64 = field_of(word, issue, CODE)
            simd: i64 = field_of(word, issue, SIMD)
            if word & PREFIX_MASK == ISSUE_PREFIX:
                self.issue(simd, codes, time)
            elif word & PREFIX_MASK == INST_PREFIX and slot < SLOTS:
                simd = field_of(word, inst, SIMD)
                self.inst(
                    cython.cast(Gfx9Wave, self.wave(simd, slot)), simd, slot, field_of(word, inst, OP), block + row
                )
            else:
                self.take(token_at(self.scanner, block[row].position), time)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def take(self, token: Cursor, time: i64) -> Void:
        """Take one of the rare tokens, which `take_block` does not take itself."""
        slot: i64 = get(token, SLOT)
        if slot >= SLOTS:
            return self.odd(IMPOSSIBLE_SLOT, token, time)
        wave: Address = self.wave(get(token, SIMD), slot)
        kind: i64 = token.shape.kind
        if kind == START:
            self.start(cython.cast(Gfx9Wave, wave), token, time)
        elif kind == END:
            self.end(cython.cast(Gfx9Wave, wave), token, time)
        elif kind == NEW_PC:
            self.new_pc(cython.cast(Gfx9Wave, wave), get(token, ADDRESS) * INSTRUCTION_ALIGNMENT, time)
        elif kind == DATA:
            self.words.add(time, wave_slot_of(get(token, CU), get(token, SIMD), get(token, SLOT)), get(token, VALUE), 0)
        elif kind == PERF:
            self.sample(token, time)
        elif kind == MISC:
            self.misc(self.events_by_effect[get(token, EFFECT)], time)
        else:
            self.register(token, time)

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-1)
    def issue(self, simd: i64, codes: i64, time: i64) -> Void:
        while codes:
            slot: i64 = lowest_bit(codes) >> 1
            wave: Address = self.wave(simd, slot)
            if cython.cast(Gfx9Wave, wave).is_running():
                cython.cast(Gfx9Wave, wave).issue(codes >> CODE_BITS * slot & CODE_MASK, time)
            codes &= ~(CODE_MASK << CODE_BITS * slot)

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-1)
    def inst(self, wave: Gfx9Wave, simd: i64, slot: i64, op: i64, token: Timed) -> Void:
        time: i64 = token.time
        if not wave.is_open:
            wave_slot: i64 = wave_slot_of(self.target_cu, simd, slot)
            wave.start(self.begin_lifetime(wave_slot, time, 0, False, NOT_RESUMED), time, 0)
        elif wave.mode == RETURNING and op == WRITE_PC_OP:
            wave.come_back(time)
        elif wave.mode == RUNNING and wave.unanswered.count:
            index: i64 = wave.take_unanswered()
            if not max(0, wave.entries.count - MOST_UNANSWERED) <= index < wave.entries.count:
                return self.odd(ANSWER_WITHOUT_ISSUE, token_at(self.scanner, token.position), time)
            self.answer(wave, index, op, simd, time)

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-1)
    @cython.boundscheck(False)  # an op has five bits, and the table a row for each
    def answer(self, wave: Gfx9Wave, index: i64, op: i64, simd: i64, time: i64) -> Void:
        entry: Entry = entry_at(wave, index)
        issued: i64 = entry.time
        if wave.entries.count > 1:
            self.phase += issued < end_of(entry_at(wave, wave.entries.count - 2))
        previous: Entry = entry_at(wave, index - 1) if index else cython.NULL
        if previous:
            trim(previous, issued)
        if self.ops[op, OP_CATEGORY] == NONE:
            if op == MESSAGE_OP:
                wave.add_message(index, issued, end_of(previous) if previous else 0)
            elif self.ops[op, OP_REPLAYS] >= 0:
                wave.replay(self.ops[op, OP_REPLAYS], index, time)
            return wave.entries.remove(index)
        entry.category = self.ops[op, OP_CATEGORY]
        entry.duration = TICK + max(0, time - issued - self.ops[op, (self.phase + simd) & 3])
        wave.add_stall(entry, index, end_of(previous) if previous else 0)
        wave.latest.at(op)[0] = index
        wave.follow_op(op, index)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def on_target(self, token: Cursor) -> flag:
        return get(token, CU) == self.target_cu and not get(token, ARRAY)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def start(self, wave: Gfx9Wave, token: Cursor, time: i64) -> Void:
        """Start a wave. If its slot is taken, an end was lost, and the two waves count as one."""
        if self.on_target(token) and get(token, COUNT) > LANES:
            return wave.switch_context(time)
        wave_slot: i64 = wave_slot_of(get(token, CU), get(token, SIMD), get(token, SLOT))
        queue: i64 = get(token, ENGINE) % 2 * PIPES + get(token, PIPE)
        address: i64 = self.entry_address(queue)
        if self.occupants[wave_slot] < 0:
            self.lifetime(self.begin_lifetime(wave_slot, time, address, True, NOT_RESUMED)).queue = queue
        elif get(token, COUNT) <= LANES:
            self.odd(START_WITHOUT_END, token, time)
        if self.on_target(token) and not wave.is_open:
            wave.start(self.occupants[wave_slot], time, address)
            self.targets.add(time, address)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def end(self, wave: Gfx9Wave, token: Cursor, time: i64) -> Void:
        if self.on_target(token) and wave.is_open:
            if wave.mode != RUNNING:
                return 0
            wave.end(time)
            self.deliver(wave)
        wave_slot: i64 = wave_slot_of(get(token, CU), get(token, SIMD), get(token, SLOT))
        if self.occupants[wave_slot] < 0 and (
            self.lost_packets or self.on_target(token) or self.has_been_used(wave_slot)
        ):
            return self.odd(END_WITHOUT_WAVE, token, time)
        if self.occupants[wave_slot] < 0:
            self.begin_lifetime(wave_slot, 0, 0, False, NOT_RESUMED)
        self.end_lifetime(self.occupants[wave_slot], time)
        self.occupants[wave_slot] = VACATED

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def has_been_used(self, wave_slot: i64) -> flag:
        return self.occupants[wave_slot] == VACATED

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def new_pc(self, wave: Gfx9Wave, address: i64, time: i64) -> Void:
        self.targets.add(time, address)
        if wave.is_running() and wave.anchors.count:
            wave.anchor(address, time)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def sample(self, token: Cursor, time: i64) -> Void:
        """Record a counter sample. The CUs are sampled at one time, and report one after another."""
        column: i64
        if not get(token, ARRAY):
            sample: Sample = cython.cast(Sample, self.perf.new())
            sample.time, sample.cu, sample.bank = time - TICK * get(token, CU), get(token, CU), get(token, BANK)
            for column in range(4):
                sample.counts[column] = get(token, COUNT0 + column)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def misc(self, event: i64, time: i64) -> Void:
        slot: i64
        if event:
            self.events.add(time, event)
        self.lost_packets |= event == PACKET_LOSS
        if event == CONTEXT_SAVE:
            for slot in range(self.addresses.count):
                cython.cast(Gfx9Wave, self.wave(0, slot)).mode = SAVE_REQUESTED

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def register(self, token: Cursor, time: i64) -> Void:
        """Take a register's token. These number the two engines the other way round from wave starts."""
        queue: i64 = (get(token, ENGINE) + 1) % 2 * PIPES + get(token, PIPE)
        register: i64 = get(token, REGISTER)
        value: i64 = get(token, VALUE)
        self.log_write(time, queue, register, value)
        if token.shape.kind == REG and USERDATA2 <= register <= USERDATA3:
            self.userdata.add(time, queue, register, value)
        elif token.shape.kind == REG_CS:
            self.write_register(queue, register, value)
            if register == INITIATOR and value & 1:
                self.launch(queue, time)
            elif register == EVENT_REGISTER and value == PARTIAL_FLUSH_ID:
                self.events.add(time, PARTIAL_FLUSH)
