"""The tokens of gfx10, gfx11, gfx12 and mi400."""

from functools import cache
from typing import TypeVar

from gpu2perfetto.inputs.amd.sqtt.layout import Bits, Dialect, Token, TokenKind, token

T = TypeVar("T")

NAMES = ("gfx10", "gfx11", "gfx12", "mi400")
MI400 = NAMES[3]

CUS = 128 + 16  # two shader arrays
SAVE_COUNTS = (66, 67, 70, 71)  # the `count` of a START that is a context save
RESTORE_COUNTS = (68, 69, 72, 73, 74, 75)
MI400_IGNORED_COUNTS = range(76, 90)
LAUNCH_KIND = 2  # of a REG_INIT
GFX10_STAMP_DELTA, GFX10_STAMP_REALTIME = 1, 2  # the `kind` of a gfx10 STAMP

# The `code` of a mi400 VALU token: how recently its wave last did vector work, and its delta.
MI400_RANKS = 5
MI400_VALU_CODES = [(rank, delta) for rank, deltas in enumerate((4, 4, 4, 2, 2)) for delta in range(1, deltas + 1)]


@cache
def dialect(name: str) -> Dialect:
    column = NAMES.index(name)

    def by(gfx10: T, gfx11: T, gfx12: T, mi400: T) -> T:
        return (gfx10, gfx11, gfx12, mi400)[column]

    def since_gfx12(before: T, after: T) -> T:
        return by(before, before, after, after)

    def on_mi400(others: T, mi400: T) -> T:
        return by(others, others, others, mi400)

    fields = dict[str, Bits]
    header = fields(version=(12, 7), simd=(14, 13), cu=on_mi400((17, 15), (18, 15)), array=19)
    header |= fields(rate=by((31, 28), (30, 28), (30, 28), (30, 28)), derate=(35, 33))
    header |= by(fields(), fields(), fields(no_barrier_waits=59), fields(fast_transcendentals=60))
    stamp = fields(lost=8, realtime=7, value=(63, 12))
    stamp = by(fields(kind=(15, 14), value=(63, 16)), fields(lost=8, realtime=9, value=(47, 12)), stamp, stamp)
    start = fields(delta=(6, 5), array=7, simd=(9, 8), count=(31, 25)) | since_gfx12(
        fields(cu=(12, 10), slot=(17, 13), queue=(20, 18), pipe=(22, 21), engine=23, dispatcher=24),
        fields(cu=(13, 10), slot=(19, 15), pipe=(21, 20), engine=22),
    )
    extension = since_gfx12(fields(), fields(long_form=32, workgroup=(37, 33), last=38, dynamic_vgpr=39))
    low_place = fields(delta=(7, 5), array=8, simd=(10, 9), cu=since_gfx12((13, 11), (14, 11)), slot=(19, 15))
    high_place = fields(delta=(9, 7), array=10, simd=(12, 11), cu=(16, 13), slot=(21, 17))
    data = since_gfx12(
        low_place | fields(exec=14, value=(51, 20)), high_place | fields(value=(53, 22), origin=(55, 54))
    )
    byte = since_gfx12(
        low_place | fields(exec=14, value=(27, 20)), high_place | fields(value=(29, 22), origin=(31, 30))
    )
    inst = by(
        fields(delta=(6, 4), wide=7, slot=(12, 8), op=(19, 13)),
        fields(delta=(6, 4), wide=7, slot=(12, 8), op=(19, 13)),
        fields(delta=(5, 3), wide=6, slot=(11, 7), op=(19, 12)),
        fields(delta=(5, 3), slot=(11, 7), op=(20, 12)),
    )
    valu = on_mi400(fields(delta=(5, 3), wide=6, slot=(11, 7)), fields(code=(7, 4)))
    imm = on_mi400(fields(delta=(6, 4), slot=(11, 7)), fields(delta=(9, 7), slot=(14, 10)))
    new_pc = fields(delta=(10, 8), slot=(15, 11), address=since_gfx12((61, 16), (70, 16)), error=since_gfx12(62, 71))
    misc = on_mi400(fields(delta=(15, 7), flags=(23, 16)), fields(delta=(9, 7), flags=(17, 10), cluster=(23, 20)))
    queue = fields(pipe=(15, 14), engine=(17, 16))
    reg = fields(delta=(6, 4), pipe=(8, 7), engine=(10, 9), compute=15, register=(31, 16), value=(63, 32))
    short_end = on_mi400(low_place, high_place | fields(delta=(7, 5)))

    tokens: list[Token] = [
        token("UNKNOWN", TokenKind.UNKNOWN, "", 8),
        token("NOP", TokenKind.NOP, "0000", on_mi400(4, 8)),
        token("TIME", TokenKind.OTHER, "1000", 8, on_mi400(4, 1), delta=(7, 4)),
        token("STAMP", TokenKind.STAMP, "0000001", by(64, 48, 64, 64), **stamp),
        token("HEADER", TokenKind.HEADER, "0010001", 64, **header),
        token("INST", TokenKind.INST, "010", on_mi400(20, 24), **inst),
        token("VALU", TokenKind.VALU, "011", on_mi400(12, 8), **valu),
        token("IMM", TokenKind.IMM, "1101", on_mi400(12, 16), **imm),
        token("IMM_MASK", TokenKind.IMM_MASK, "00100", 24, delta=(7, 5), mask=(23, 8)),
        token("READY", TokenKind.READY, "10100", 24, delta=(7, 5), mask=(23, 8)),
        token("NEW_PC", TokenKind.NEW_PC, "0100001", since_gfx12(64, 72), **new_pc),
        token("START", TokenKind.START, "01100", 32, **start),
        token("START_EXT", TokenKind.START_EXT, "11100", since_gfx12(48, 40), **start, **extension),
        token("ALLOC", TokenKind.OTHER, "00101", since_gfx12(20, 24), delta=(7, 5)),
        token("END", TokenKind.END, "10101", on_mi400(20, 24), **short_end),
        token(
            "DATA_IMM", TokenKind.DATA_IMM, "10110", since_gfx12(28, 32), **byte | on_mi400({}, fields(delta=(7, 5)))
        ),
        token("UTIL", TokenKind.OTHER, "0110001", by(64, 48, 48, 48), delta=(8, 7)),
        token("MISC", TokenKind.MISC, "1010001", 24, **misc),
        token("EVENT", TokenKind.EVENT, "01100001", 24, delta=(10, 8), bottom_of_pipe=11, **queue, event=(23, 18)),
        token("EVENT_SYNC", TokenKind.OTHER, "11100001", 32, delta=(10, 8)),
        token("REG", TokenKind.REG, "1001", 64, **reg),
        token(
            "REG_INIT",
            TokenKind.REG_INIT,
            "1110001",
            64,
            delta=(9, 7),
            **queue,
            kind=(19, 18),
            launch=20,
            data=(51, 21),
        ),
    ]
    if name != MI400:
        tokens += [
            token("ALU_EXEC", TokenKind.OTHER, "1110", 8, delta=(5, 4), source=(7, 6)),
            token("MEM_EXEC", TokenKind.OTHER, "1111", 8, delta=(5, 4), source=(7, 6)),
            token("DATA", TokenKind.DATA, "00110", since_gfx12(52, 56), **data),
        ]
    if since_gfx12(False, True):
        tokens += [
            token("DATA", TokenKind.DATA, "0000110", 56, **data),
            token("DATA_IMM", TokenKind.DATA_IMM, "1000110", 32, **byte),
            token("POPCOUNT1", TokenKind.OTHER, "1100110", 24, delta=(9, 7), slot=(14, 10), lanes=(21, 15), vector=22),
            token("POPCOUNT3", TokenKind.OTHER, "010110", 48, delta=(8, 6), slot=(13, 9), lanes=(20, 14), vector=21),
        ]
    if name == MI400:
        tokens += [
            token("TIME", TokenKind.OTHER, "1110", 8, 1, delta=(7, 4)),
            token("TIME_MEDIUM", TokenKind.OTHER, "10100110", 16, delta=(15, 8)),
            token("INST", TokenKind.INST, "0010", 24, **inst | fields(delta=(5, 4))),
            token("END", TokenKind.END, "1000001", 24, **high_place),
            token("LDS_CONFIG", TokenKind.OTHER, "00100110", 24, delta=(9, 8)),
        ]
    return Dialect(name, by(10, 11, 12, 12), tuple(tokens))
