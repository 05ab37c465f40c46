"""The tokens of Vega, MI200, MI300 and MI350."""

from enum import IntEnum

import numpy as np

from gpu2perfetto.inputs.amd.events import EventType
from gpu2perfetto.inputs.amd.sqtt.layout import Bits, Dialect, TokenKind, bit_fields, token
from gpu2perfetto.model.se_trace import Category

CYCLES_PER_DELTA = 4
CUS = 32  # that a header can name
SLOTS = 10
LANES = 64  # a wave start with a higher count is a context save or restore
ISSUE_CODE_BITS = 2

# Written by the profiler, not the hardware. `family` and `se` are often wrong.
HEADER = bit_fields(64, magic=(12, 0), family=(15, 13), simd_mask=(19, 16), cu=(24, 20), array=25, se=(31, 26))

Effect = IntEnum("Effect", "TIME RESET LOSS SURFACE_SYNC STALL_BEGIN STALL_END SAVE SHOOT_DOWN", start=0)
Issue = IntEnum("Issue", "NOTHING STALLED ISSUED IMMEDIATE", start=0)

_EVENTS = {
    Effect.LOSS: EventType.PACKET_LOSS,
    Effect.STALL_BEGIN: EventType.TRACE_STALL_BEGIN,
    Effect.STALL_END: EventType.TRACE_STALL_END,
    Effect.SAVE: EventType.CONTEXT_SAVE,
}
EVENTS_BY_EFFECT = np.array([_EVENTS.get(effect, EventType.NONE) for effect in Effect], np.int64)
PARTIAL_FLUSH_ID = 7

_PLACE: dict[str, Bits] = {"delta": 4, "array": 5, "cu": (9, 6), "slot": (13, 10), "simd": (15, 14)}
_WAVE: dict[str, Bits] = {"delta": 4, "slot": (8, 5), "simd": (10, 9)}
_QUEUE: dict[str, Bits] = {"delta": 4, "pipe": (6, 5), "engine": (8, 7)}
_EVENT: dict[str, Bits] = {"delta": 4, "array": 5, "stage": (8, 6), "event": (15, 10)}
_COUNTS: dict[str, Bits] = {"count0": (24, 12), "count1": (37, 25), "count2": (50, 38), "count3": (63, 51)}

GFX9 = Dialect(
    "gfx9",
    9,
    (
        token("MISC", TokenKind.MISC, "0000", 16, delta=(11, 4), array=12, effect=(15, 13)),
        token("TIMESTAMP", TokenKind.TIMESTAMP, "0001", 64, delta=4, value=(63, 16)),
        token("REG", TokenKind.REG, "0010", 64, **_QUEUE, is_write=15, register=(31, 16), value=(63, 32)),
        token("WAVE_START", TokenKind.START, "0011", 32, **_PLACE, pipe=(17, 16), engine=(19, 18), count=(28, 22)),
        token("WAVE_ALLOC", TokenKind.OTHER, "0100", 16, **_PLACE),
        token("REG_CS_PRIV", TokenKind.REG_CS, "0101", 48, **_QUEUE, register=(15, 9), value=(47, 16)),
        token("WAVE_END", TokenKind.END, "0110", 16, **_PLACE),
        token("EVENT", TokenKind.OTHER, "0111", 16, **_EVENT),
        token("EVENT_CS", TokenKind.OTHER, "1000", 16, **_EVENT),
        token("EVENT_GFX", TokenKind.OTHER, "1001", 16, **_EVENT),
        token("INST", TokenKind.INST, "1010", 16, **_WAVE, op=(15, 11)),
        token("INST_PC", TokenKind.NEW_PC, "1011", 64, **_WAVE, error=15, address=(63, 16)),
        token("SHADERDATA", TokenKind.DATA, "1100", 48, **_PLACE, value=(47, 16)),
        token("ISSUE", TokenKind.ISSUE, "1101", 32, delta=4, simd=(6, 5), code=(27, 8)),
        token("PERF", TokenKind.PERF, "1110", 64, delta=4, array=5, cu=(9, 6), bank=(11, 10), **_COUNTS),
        token("REG_CS", TokenKind.REG_CS, "1111", 48, **_QUEUE, register=(15, 9), value=(47, 16)),
    ),
    header_bits=64,
)

OP_COUNT = 32
WRITE_PC = 7
MESSAGE = 15
TRAP = 29

# op: its category, and the cycles by which its INST token normally trails the issue in each of the four phases.
# An op that is not here is no instruction of its own, and its entry is removed.
OPS: dict[int, tuple[Category, tuple[int, int, int, int]]] = {
    op: (category, lag)
    for ops, category, lag in [
        ((0, 16), Category.SMEM, (4, 4, 4, 8)),
        ((1, 17), Category.SALU, (4, 4, 4, 8)),
        ((2, 3), Category.VMEM, (0, 0, 0, 0)),
        ((4, 14), Category.FLAT, (0, 0, 0, 0)),
        ((5, 18, 28), Category.VALU, (0, 0, 4, 4)),
        ((6,), Category.LDS, (0, 0, 0, 4)),
        ((12,), Category.JUMP, (0, 0, 0, 4)),
        ((13,), Category.NEXT, (0, 0, 0, 4)),
        ((WRITE_PC,), Category.SALU, (0, 0, 0, 0)),
        ((TRAP,), Category.CONTEXT, (0, 0, 0, 0)),
    ]
    for op in ops
}

REPLAYED = {19: 0, 20: 16, 21: 2, 22: 3, 23: 4, 24: 14}  # the op of a replay: the op that it repeats

# For the compiled loop, a row for each op. REPLAYS is the op that it repeats, or -1.
OpColumn = IntEnum("OpColumn", "LAG0 LAG1 LAG2 LAG3 CATEGORY REPLAYS", start=0)
_ALL_OPS = [OPS.get(op, (Category.NONE, (0, 0, 0, 0))) for op in range(OP_COUNT)]
OP_TABLE = np.array([(*lag, kind, REPLAYED.get(op, -1)) for op, (kind, lag) in enumerate(_ALL_OPS)], np.int64)
