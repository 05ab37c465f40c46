"""The meaning of the tokens of gfx10, gfx11, gfx12 and mi400. One SIMD is traced, and its tokens name only a slot."""

from functools import cache

import cython
import numpy as np
from cython.cimports.gpu2perfetto.compiled.rows import Rows
from cython.cimports.gpu2perfetto.compiled.types import Address, I32s, I64Grid, I64s, Void, flag, i64
from cython.cimports.gpu2perfetto.inputs.amd.sqtt.recorder import Recorder, Wave, end_of, enter, last_entry, last_span
from cython.cimports.gpu2perfetto.inputs.amd.sqtt.records import (
    IGNORED,
    ORDINARY,
    RESTORE,
    SAVE,
    Lifetime,
    wave_slot_of,
)
from cython.cimports.gpu2perfetto.inputs.amd.sqtt.scanner import Cursor, TokenScanner, get

from gpu2perfetto.inputs.amd import events
from gpu2perfetto.inputs.amd.events import EventType
from gpu2perfetto.inputs.amd.sqtt import numbers, rdna_ops, rdna_tokens
from gpu2perfetto.inputs.amd.sqtt.layout import Dialect, Field, TokenKind
from gpu2perfetto.inputs.amd.sqtt.numbers import Oddity, Register
from gpu2perfetto.inputs.amd.sqtt.rdna_ops import Action, Column, Factor
from gpu2perfetto.model import se_trace
from gpu2perfetto.model.se_trace import Category, State
from gpu2perfetto.model.table import Ints

UNKNOWN = cython.declare(i64, TokenKind.UNKNOWN)
HEADER = cython.declare(i64, TokenKind.HEADER)
STAMP = cython.declare(i64, TokenKind.STAMP)
INST = cython.declare(i64, TokenKind.INST)
VALU = cython.declare(i64, TokenKind.VALU)
IMM = cython.declare(i64, TokenKind.IMM)
IMM_MASK = cython.declare(i64, TokenKind.IMM_MASK)
READY = cython.declare(i64, TokenKind.READY)
NEW_PC = cython.declare(i64, TokenKind.NEW_PC)
START = cython.declare(i64, TokenKind.START)
START_EXT = cython.declare(i64, TokenKind.START_EXT)
END = cython.declare(i64, TokenKind.END)
DATA = cython.declare(i64, TokenKind.DATA)
DATA_IMM = cython.declare(i64, TokenKind.DATA_IMM)
MISC = cython.declare(i64, TokenKind.MISC)
EVENT = cython.declare(i64, TokenKind.EVENT)
REG = cython.declare(i64, TokenKind.REG)
REG_INIT = cython.declare(i64, TokenKind.REG_INIT)

ARRAY = cython.declare(i64, Field.array)
CU = cython.declare(i64, Field.cu)
SIMD = cython.declare(i64, Field.simd)
SLOT = cython.declare(i64, Field.slot)
ENGINE = cython.declare(i64, Field.engine)
PIPE = cython.declare(i64, Field.pipe)
QUEUE = cython.declare(i64, Field.queue)
COUNT = cython.declare(i64, Field.count)
OP = cython.declare(i64, Field.op)
WIDE = cython.declare(i64, Field.wide)
CODE = cython.declare(i64, Field.code)
MASK = cython.declare(i64, Field.mask)
ADDRESS = cython.declare(i64, Field.address)
REGISTER = cython.declare(i64, Field.register)
VALUE = cython.declare(i64, Field.value)
COMPUTE = cython.declare(i64, Field.compute)
KIND = cython.declare(i64, Field.kind)
LOST = cython.declare(i64, Field.lost)
REALTIME = cython.declare(i64, Field.realtime)
FLAGS = cython.declare(i64, Field.flags)
EXEC_COUNT = cython.declare(i64, Field.exec)
ORIGIN = cython.declare(i64, Field.origin)
RATE = cython.declare(i64, Field.rate)
DERATE = cython.declare(i64, Field.derate)
FAST_TRANSCENDENTALS = cython.declare(i64, Field.fast_transcendentals)
NO_BARRIER_WAITS = cython.declare(i64, Field.no_barrier_waits)
EVENT_ID = cython.declare(i64, Field.event)
LAUNCH = cython.declare(i64, Field.launch)

OP_ACTION = cython.declare(i64, Column.ACTION)
OP_CATEGORY = cython.declare(i64, Column.CATEGORY)
OP_CYCLES = cython.declare(i64, Column.CYCLES)
OP_FACTOR = cython.declare(i64, Column.FACTOR)
NO_ACTION = cython.declare(i64, Action.UNKNOWN)
ISSUE = cython.declare(i64, Action.ISSUE)
WAIT = cython.declare(i64, Action.WAIT)
OTHER = cython.declare(i64, Action.OTHER)
TRAP = cython.declare(i64, Action.TRAP)
RETURN = cython.declare(i64, Action.RETURN)
REPLAY = cython.declare(i64, Action.REPLAY)
SCALE = cython.declare(i64, Action.SCALE)
D = cython.declare(i64, Factor.D)
DR = cython.declare(i64, Factor.DR)
T = cython.declare(i64, Factor.T)
INDIRECT_JUMP = cython.declare(i64, rdna_ops.INDIRECT_JUMP)
FIRST_RANKED_OP = cython.declare(i64, rdna_ops.MI400_RANKED_OPS[0])
LAST_RANKED_OP = cython.declare(i64, rdna_ops.MI400_RANKED_OPS[4])

VECTOR = cython.declare(i64, Category.VALU)
IMMED = cython.declare(i64, Category.IMMED)
MESSAGE = cython.declare(i64, Category.MESSAGE)
REPLAYABLE = cython.declare(i64, 1 << Category.VMEM | 1 << Category.LDS | 1 << Category.SMEM)
EMPTY = cython.declare(i64, State.EMPTY)
EXEC = cython.declare(i64, State.EXEC)
WAITING = cython.declare(i64, State.WAIT)
STALLING = cython.declare(i64, State.STALL)

SLOTS = cython.declare(i64, se_trace.SLOTS)
CUS_PER_ARRAY = cython.declare(i64, se_trace.CUS_PER_ARRAY)
NOT_RESUMED = cython.declare(i64, se_trace.NOT_RESUMED)
SAVE_UNSEEN = cython.declare(i64, se_trace.SAVE_UNSEEN)
PIPES = cython.declare(i64, numbers.PIPES)
INSTRUCTION_ALIGNMENT = cython.declare(i64, numbers.INSTRUCTION_ALIGNMENT)
IMMEDIATE = cython.declare(i64, numbers.IMMEDIATE)
FROM_TRAP_HANDLER = cython.declare(i64, numbers.FROM_TRAP_HANDLER)
USERDATA2 = cython.declare(i64, Register.USERDATA2)
LAUNCH_KIND = cython.declare(i64, rdna_tokens.LAUNCH_KIND)
GFX10_STAMP_REALTIME = cython.declare(i64, rdna_tokens.GFX10_STAMP_REALTIME)
PACKET_LOSS = cython.declare(i64, EventType.PACKET_LOSS)
CONTEXT_SAVE = cython.declare(i64, EventType.CONTEXT_SAVE)
UNKNOWN_TOKEN = cython.declare(i64, Oddity.UNKNOWN_TOKEN)
UNKNOWN_OP = cython.declare(i64, Oddity.UNKNOWN_OP)
END_WITHOUT_WAVE = cython.declare(i64, Oddity.END_WITHOUT_WAVE)
NEVER = cython.declare(i64, 2**62)


@cache
def _tables(dialect: str) -> tuple[Ints, Ints, Ints, Ints]:
    """Return the meanings of a START's count, of a MISC's flags, of an EVENT's id, and of a mi400 VALU's code."""
    starts = np.full(128, ORDINARY, np.int64)
    starts[list(rdna_tokens.SAVE_COUNTS)], starts[list(rdna_tokens.RESTORE_COUNTS)] = SAVE, RESTORE
    starts[list(rdna_tokens.MI400_IGNORED_COUNTS)] = IGNORED if dialect == rdna_tokens.MI400 else ORDINARY
    by_id = np.array([events.BY_ID.get(number, EventType.NONE) for number in range(64)], np.int64)
    ranks = np.array([rank for rank, _ in rdna_tokens.MI400_VALU_CODES], np.int64)
    return starts, np.array(events.BY_MISC_BIT[dialect], np.int64), by_id, ranks


@cython.final
@cython.cclass
class RdnaWave(Wave):
    """A traced wave of an RDNA stream. While it is in the trap handler, its instructions are left out.

    `beneath` is the wave that this one was opened over, and `present` its own latest row of the lifetimes.
    `scaled` and `ignore_ready_until` serve mi400's scale and replay ops.
    """

    in_handler: flag
    beneath: Address
    present: i64
    scaled: flag
    ignore_ready_until: i64

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def start(self, lifetime: i64, time: i64, address: i64) -> Void:
        self.open(lifetime, time, address)
        self.in_handler, self.present, self.scaled, self.ignore_ready_until = False, lifetime, False, -NEVER

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def is_running(self) -> flag:
        return self.is_open and not self.in_handler

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def ready(self, time: i64) -> Void:
        if self.is_open and time > self.ignore_ready_until:
            enter(self, STALLING, time)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def issue(self, category: i64, cycles: i64, time: i64) -> i64:
        """Add the record of an instruction that issues now, and return its stall."""
        stall: i64 = max(0, time - self.settled) if self.state == STALLING else 0
        self.entries.add(time - stall, category, stall, stall + cycles)
        enter(self, EXEC, time)
        return stall

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def wait(self, time: i64) -> Void:
        """Record an immediate, which is reported when it completes, and absorbs the whole gap before it."""
        if self.is_running():
            begin: i64 = min(time, end_of(last_entry(self))) if self.entries.count else time
            self.entries.add(begin, IMMED, time - begin, time - begin + 1)
            enter(self, WAITING, begin)
            enter(self, EXEC, time + 1)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def inst(self, action: i64, category: i64, cycles: i64, time: i64) -> Void:
        early: i64 = self.scaled
        self.scaled = False
        if action == WAIT:
            self.wait(time - early)
        elif action == TRAP:
            self.in_handler = True
        elif (
            action == ISSUE and self.issue(category, cycles + early, time - early) and self.ignore_ready_until == NEVER
        ):
            self.ignore_ready_until = time - early

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def replay(self) -> Void:
        """Take back the last memory instruction. It will issue again, with the delay as its stall."""
        while self.entries.count and last_entry(self).category == IMMED:
            self.entries.count -= 1
        if self.entries.count:
            cut: i64 = last_entry(self).time - 1
            while self.spans.count and self.settled - last_span(self).duration > cut:
                self.settled -= last_span(self).duration
                self.spans.count -= 1
            if self.spans.count:
                last_span(self).duration += cut - self.settled
                self.settled = cut
            self.entries.count -= REPLAYABLE >> last_entry(self).category & 1
        self.state, self.ignore_ready_until = STALLING, NEVER

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def end(self, time: i64) -> Void:
        """Close the timeline, and make up the record of s_endpgm, which has no token of its own."""
        enter(self, EMPTY, time)
        if self.entries.count:
            finish: i64 = end_of(last_entry(self))
            if finish < time:
                self.entries.add(finish, MESSAGE, 0, time - finish)


@cython.final
@cython.cclass
class RdnaRecorder(Recorder):
    """The decoder of a stream of gfx10 or later.

    `current` has the address of the latest wave of each slot. One that has ended is delivered only when its slot is
    used again, because the target of its last jump can arrive after its end.

    `saved` has the row of the lifetimes that a context save ended at each wave slot, and `recent` the slots that
    last did vector work, which is how mi400 names them.
    """

    current: Rows
    ops: I64Grid
    factors: I64s
    start_kinds: I64s
    misc_events: I64s
    events_by_id: I64s
    valu_ranks: I64s
    recent: I64s
    saved: I32s
    generation: i64
    is_mi400: flag
    target_simd: i64

    def __init__(self, scanner: TokenScanner, dialect: Dialect) -> None:
        super().__init__(scanner, rdna_tokens.CUS, [])
        self.generation, self.is_mi400 = dialect.generation, dialect.name == rdna_tokens.MI400
        self.ops = rdna_ops.op_table(dialect.name)
        self.factors = np.ones(len(Factor), np.int64)
        self.start_kinds, self.misc_events, self.events_by_id, self.valu_ranks = _tables(dialect.name)
        self.recent = np.full(rdna_tokens.MI400_RANKS, SLOTS - 1, np.int64)
        self.saved = np.full(len(self.occupants), SAVE_UNSEEN, np.int32)
        self.current = Rows("address")
        for _ in range(SLOTS):
            self.current.add(cython.cast(i64, self.new_wave(cython.NULL)))

    @cython.cfunc
    def new_wave(self, beneath: Address) -> Address:
        wave: RdnaWave = RdnaWave()
        wave.beneath = beneath
        self.waves.append(wave)
        return cython.cast(Address, wave)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def wave(self, slot: i64) -> Address:
        """Give the latest wave in a slot. `slot` has five bits."""
        return cython.cast(Address, self.current.data[slot])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def take(self, token: Cursor, time: i64) -> Void:
        kind: i64 = token.shape.kind
        wave: Address = self.wave(get(token, SLOT))
        if kind == VALU:
            self.valu(token, time)
        elif kind == INST:
            self.inst(cython.cast(RdnaWave, wave), token, time)
        elif kind == IMM:
            cython.cast(RdnaWave, wave).wait(time)
        elif kind in (READY, IMM_MASK):
            self.each_in_mask(kind, get(token, MASK), time)
        elif kind in (START, START_EXT):
            self.start(token, time)
        elif kind == END:
            self.end(cython.cast(RdnaWave, wave), token, time)
        elif kind == NEW_PC:
            self.new_pc(cython.cast(RdnaWave, wave), get(token, ADDRESS) * INSTRUCTION_ALIGNMENT, time)
        elif kind in (DATA, DATA_IMM):
            self.data(token, time)
        else:
            self.take_rare(token, time)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def take_rare(self, token: Cursor, time: i64) -> Void:
        kind: i64 = token.shape.kind
        if kind == STAMP:
            self.stamp(token, time)
        elif kind == MISC:
            self.misc(get(token, FLAGS), time)
        elif kind == REG:
            self.register(token, time)
        elif kind == REG_INIT and get(token, KIND) == LAUNCH_KIND and get(token, LAUNCH):
            self.launch(queue_of(token), time)
            self.log_write(time, queue_of(token), -1, 0)
        elif kind == EVENT and self.events_by_id[get(token, EVENT_ID)]:
            self.events.add(time, self.events_by_id[get(token, EVENT_ID)])
        elif kind == HEADER:
            self.header(token)
        elif kind == UNKNOWN:
            self.odd(UNKNOWN_TOKEN, token, time)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def header(self, token: Cursor) -> Void:
        self.target_cu, self.target_simd = cu_of(token), get(token, SIMD)
        self.no_barrier_waits = get(token, NO_BARRIER_WAITS) != 0
        self.factors[D] = (1 << get(token, RATE)) >> 1
        self.factors[DR] = self.factors[D] << get(token, DERATE)
        self.factors[T] = 2 if get(token, FAST_TRANSCENDENTALS) else 4

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def make_recent(self, slot: i64) -> i64:
        rank: i64
        moved: i64 = slot
        for rank in range(self.recent.shape[0]):
            self.recent[rank], moved = moved, self.recent[rank]
            if moved == slot:
                break
        return slot

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def valu(self, token: Cursor, time: i64) -> Void:
        slot: i64 = (
            self.make_recent(self.recent[self.valu_ranks[get(token, CODE)]]) if self.is_mi400 else get(token, SLOT)
        )
        if cython.cast(RdnaWave, self.wave(slot)).is_running():
            cython.cast(RdnaWave, self.wave(slot)).issue(VECTOR, 1 << get(token, WIDE), time)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def inst(self, wave: RdnaWave, token: Cursor, time: i64) -> Void:
        op: i64 = get(token, OP)
        action: i64 = self.ops[op, OP_ACTION]
        cycles: i64 = self.ops[op, OP_CYCLES] * self.factors[self.ops[op, OP_FACTOR]] & 0xFFFF
        if self.is_mi400 and FIRST_RANKED_OP <= op % 256 <= LAST_RANKED_OP:
            self.make_recent(get(token, SLOT))
        if action == OTHER:
            self.other_simd.add(time, self.target_cu, cycles, self.ops[op, OP_CATEGORY])
        elif action == NO_ACTION:
            self.odd(UNKNOWN_OP, token, time)
        elif wave.is_open and action == RETURN:
            wave.in_handler = False
            wave.open_anchor(wave.entries.count)
        elif wave.is_open and action == REPLAY:
            wave.replay()
        elif wave.is_running() and action == SCALE:
            wave.scaled = True
        elif wave.is_running():
            wave.inst(action, self.ops[op, OP_CATEGORY], cycles << get(token, WIDE), time)
            if op == INDIRECT_JUMP:
                wave.open_anchor(wave.entries.count)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def each_in_mask(self, kind: i64, mask: i64, time: i64) -> Void:
        slot: i64 = 0
        while mask >> slot:
            if mask >> slot & 1 and kind == READY:
                cython.cast(RdnaWave, self.wave(slot)).ready(time)
            elif mask >> slot & 1:
                cython.cast(RdnaWave, self.wave(slot)).wait(time)
            slot += 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def on_target(self, token: Cursor) -> flag:
        return cu_of(token) == self.target_cu and get(token, SIMD) == self.target_simd

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def start(self, token: Cursor, time: i64) -> Void:
        kind: i64 = self.start_kinds[get(token, COUNT)]
        wave_slot: i64 = wave_slot_of(cu_of(token), get(token, SIMD), get(token, SLOT))
        if kind == ORDINARY:
            self.begin_lifetime(wave_slot, time, self.entry_address(queue_of(token)), True, NOT_RESUMED)
        elif kind == SAVE and self.end_lifetime(self.occupants[wave_slot], time):
            self.saved[wave_slot] = self.occupants[wave_slot]
        elif kind == RESTORE:
            self.begin_lifetime(wave_slot, time, self.address_of(self.saved[wave_slot]), True, self.saved[wave_slot])
            self.saved[wave_slot] = SAVE_UNSEEN
        if kind in (ORDINARY, RESTORE):
            lifetime: Lifetime = self.lifetime(self.occupants[wave_slot])
            lifetime.queue = queue_of(token)
            lifetime.stage = get(token, QUEUE) | (get(token, PIPE) & 1) << 3 if self.generation < 12 else 0
        if kind != IGNORED and self.on_target(token):
            self.start_traced(cython.cast(RdnaWave, self.wave(get(token, SLOT))), kind, wave_slot, time)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def start_traced(self, wave: RdnaWave, kind: i64, wave_slot: i64, time: i64) -> Void:
        lifetime: i64 = self.occupants[wave_slot]
        if kind == ORDINARY and wave.is_open:
            with cython.gil:
                self.current.data[wave_slot % SLOTS] = cython.cast(i64, self.new_wave(cython.cast(Address, wave)))
            return self.start_traced(cython.cast(RdnaWave, self.wave(wave_slot % SLOTS)), kind, wave_slot, time)
        if kind != SAVE and not wave.is_open:
            self.deliver(wave)
            wave.start(lifetime, time, self.address_of(lifetime) if kind == ORDINARY else 0)
            self.targets.add(time, self.address_of(lifetime))
        wave.in_handler = kind != ORDINARY
        if kind == RESTORE:
            wave.present = lifetime

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def end(self, wave: RdnaWave, token: Cursor, time: i64) -> Void:
        wave_slot: i64 = wave_slot_of(cu_of(token), get(token, SIMD), get(token, SLOT))
        if self.on_target(token) and wave.is_open:
            self.end_lifetime(wave.present, time)
            wave.end(time)
            wave.is_open = False
            if wave.beneath:
                self.deliver(wave)
                self.current.data[wave_slot % SLOTS] = cython.cast(i64, wave.beneath)
        elif self.occupants[wave_slot] < 0 and not self.on_target(token):
            self.end_lifetime(self.begin_lifetime(wave_slot, 0, 0, False, NOT_RESUMED), time)
        elif not self.end_lifetime(self.occupants[wave_slot], time) and self.saved[wave_slot] < 0:
            self.odd(END_WITHOUT_WAVE, token, time)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def new_pc(self, wave: RdnaWave, address: i64, time: i64) -> Void:
        self.targets.add(time, address)
        if wave.lifetime >= 0 and not wave.in_handler and wave.anchors.count:
            wave.anchor(address, time)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def data(self, token: Cursor, time: i64) -> Void:
        """Record a shaderdata word. On gfx11 the same tokens also report the number of active lanes."""
        if self.generation != 11 or not get(token, EXEC_COUNT):
            flags: i64 = IMMEDIATE * (token.shape.kind == DATA_IMM) | FROM_TRAP_HANDLER * (get(token, ORIGIN) != 0)
            self.words.add(
                time, wave_slot_of(cu_of(token), get(token, SIMD), get(token, SLOT)), get(token, VALUE), flags
            )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def stamp(self, token: Cursor, time: i64) -> Void:
        sampled: flag = get(token, KIND) == GFX10_STAMP_REALTIME or get(token, REALTIME) > get(token, LOST)
        if sampled and get(token, VALUE):
            self.realtime.add(time, get(token, VALUE))
        elif get(token, LOST) and not get(token, REALTIME):
            self.events.add(time, PACKET_LOSS)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def misc(self, flags: i64, time: i64) -> Void:
        bit: i64
        slot: i64
        for bit in range(self.misc_events.shape[0]):
            event: i64 = self.misc_events[bit] if flags >> bit & 1 else 0
            if event:
                self.events.add(time, event)
            for slot in range(SLOTS if event == CONTEXT_SAVE else 0):
                cython.cast(RdnaWave, self.wave(slot)).in_handler = True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def register(self, token: Cursor, time: i64) -> Void:
        register: i64 = get(token, REGISTER)
        self.log_write(time, queue_of(token), register, get(token, VALUE))
        if register == USERDATA2 and (self.generation == 10 or not get(token, COMPUTE)):
            self.userdata.add(time, queue_of(token), register, get(token, VALUE))
        elif get(token, COMPUTE):
            self.write_register(queue_of(token), register, get(token, VALUE))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def cu_of(token: Cursor) -> i64:
    return CUS_PER_ARRAY * get(token, ARRAY) + get(token, CU)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def queue_of(token: Cursor) -> i64:
    return get(token, ENGINE) % 2 * PIPES + get(token, PIPE)
