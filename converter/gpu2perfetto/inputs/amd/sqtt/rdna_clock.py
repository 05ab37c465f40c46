"""The time and order of the tokens of gfx10 and later."""

from collections.abc import Collection

import cython
import numpy as np
from cython.cimports.gpu2perfetto.compiled.rows import Rows
from cython.cimports.gpu2perfetto.compiled.types import Blob, I64s, Void, flag, i64
from cython.cimports.gpu2perfetto.inputs.amd.sqtt.records import Timed
from cython.cimports.gpu2perfetto.inputs.amd.sqtt.scanner import Cursor, TokenScanner, bits_at, get, token_at

from gpu2perfetto.inputs.amd.sqtt import rdna_tokens
from gpu2perfetto.inputs.amd.sqtt.layout import Dialect, Field, TokenKind
from gpu2perfetto.inputs.amd.sqtt.scanner import LOOK_BACK_BYTES

DELTA = cython.declare(i64, Field.delta)
VALUE = cython.declare(i64, Field.value)
CODE = cython.declare(i64, Field.code)
STAMP_KIND = cython.declare(i64, Field.kind)
REALTIME = cython.declare(i64, Field.realtime)
NOP = cython.declare(i64, TokenKind.NOP)
STAMP = cython.declare(i64, TokenKind.STAMP)
VALU = cython.declare(i64, TokenKind.VALU)
READY = cython.declare(i64, TokenKind.READY)
START_EXT = cython.declare(i64, TokenKind.START_EXT)
GFX10_STAMP_DELTA = cython.declare(i64, rdna_tokens.GFX10_STAMP_DELTA)
EXTENSION_BITS = cython.declare(i64, 8)
LOOK_BACK_BITS = cython.declare(i64, 8 * LOOK_BACK_BYTES)
BLOCK_TOKENS = cython.declare(i64, 2048)


@cython.final
@cython.cclass
class RdnaScanner(TokenScanner):
    """The scanner of a stream of gfx10 or later."""

    generation: i64
    valu_deltas: I64s  # by code, on mi400
    held: Rows  # the tokens at the present clock value, which a READY still overtakes
    in_extension: flag
    in_file_order: flag

    def __init__(self, padded: Blob, dialect: Dialect, wanted: Collection[TokenKind], in_file_order: bool) -> None:
        super().__init__(padded, dialect, wanted)
        self.generation, self.in_file_order = dialect.generation, in_file_order
        coded = dialect.name == rdna_tokens.MI400
        self.valu_deltas = np.array([delta * coded for _, delta in rdna_tokens.MI400_VALU_CODES], np.int64)
        self.held = Rows("position time")

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def fill(self) -> Void:
        self.block.count = 0
        while self.block.count < BLOCK_TOKENS:
            token: Cursor = token_at(self, self.position)
            extension: flag = self.in_extension and bits_at(token.byte, token.shape.skip) & 1 == 1
            following: i64 = self.position + (EXTENSION_BITS if extension else token.shape.bits)
            if following > self.stop:
                return self.release() if self.stop == self.end or self.holds_too_long() else 0
            if not extension:
                self.take(token)
            self.position = following

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def take(self, token: Cursor) -> Void:
        kind: i64 = token.shape.kind
        self.seen_by_first_byte[bits_at(token.byte, token.shape.skip) & 255] += 1
        if kind != NOP:
            self.in_extension = kind == START_EXT and self.generation >= 12
        delta: i64 = self.delta(token)
        if delta or self.in_file_order:
            self.release()
            self.clock += delta
        if token.shape.wanted and kind == READY and self.generation < 12:
            self.block.add(self.position, self.clock - 1)  # it is reported one cycle late
        elif token.shape.wanted:
            self.held.add(self.position, self.clock)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def delta(self, token: Cursor) -> i64:
        if token.shape.kind == STAMP:
            adds: flag = (
                get(token, STAMP_KIND) == GFX10_STAMP_DELTA if self.generation == 10 else not get(token, REALTIME)
            )
            return get(token, VALUE) if adds else 0
        coded: i64 = self.valu_deltas[get(token, CODE)] if token.shape.kind == VALU else 0
        return get(token, DELTA) + token.shape.bias + coded

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def holds_too_long(self) -> flag:
        """Tell whether a held token lies before the next part of the stream. Real streams hold a handful."""
        return self.held.count > 0 and cython.cast(Timed, self.held.data).position < self.position - LOOK_BACK_BITS

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def release(self) -> Void:
        self.block.extend(self.held)
        self.held.count = 0
