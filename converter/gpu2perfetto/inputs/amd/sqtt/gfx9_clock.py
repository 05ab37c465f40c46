"""The time of each gfx9 token."""

import cython
from cython.cimports.gpu2perfetto.compiled.types import Bytes, Void, flag, i64, u64
from cython.cimports.gpu2perfetto.inputs.amd.sqtt.records import Timed
from cython.cimports.gpu2perfetto.inputs.amd.sqtt.scanner import Cursor, Scanner, bits_at, get, token_at

from gpu2perfetto.inputs.amd.sqtt import gfx9_tokens
from gpu2perfetto.inputs.amd.sqtt.layout import Field, TokenKind

DELTA = cython.declare(i64, Field.delta)
EFFECT = cython.declare(i64, Field.effect)
VALUE = cython.declare(i64, Field.value)
TIMESTAMP = cython.declare(i64, TokenKind.TIMESTAMP)
RESET = cython.declare(i64, gfx9_tokens.Effect.RESET)
TICK = cython.declare(i64, gfx9_tokens.CYCLES_PER_DELTA)
BLOCK_TOKENS = cython.declare(i64, 1024)


@cython.final
@cython.cclass
class Gfx9Scanner(Scanner):
    """The scanner of a gfx9 stream. A MISC token that has an effect is always wanted."""

    partner: i64  # position of the token that the last reset used up
    epoch: i64
    has_epoch: flag

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def fill(self) -> Void:
        self.block.reserve(BLOCK_TOKENS)
        first_row: Timed = cython.cast(Timed, self.block.data)
        row: Timed = first_row
        last_row: Timed = first_row + (BLOCK_TOKENS - 1)
        while last_row - row >= 0:
            row = self.plain_tokens(row, last_row)
            if last_row - row < 0 or self.position + token_at(self, self.position).shape.bits > self.stop:
                break
            row = self.any_token(row)
        self.block.count = row - first_row

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def plain_tokens(self, row: Timed, last_row: Timed) -> Timed:
        """Pass the tokens that only advance the clock, and give the next free row.

        Every token has its delta at the same offset, so one load has all that is needed of it.
        """
        origin: Bytes = cython.cast(Bytes, self.origin)
        delta_at: i64 = self.by_first_byte[0][0].offset[DELTA]
        tick: i64 = TICK
        position: i64 = self.position
        stop: i64 = min(self.stop, self.partner) if self.partner >= position else self.stop
        clock: i64 = self.clock
        while last_row - row >= 0:
            word: u64 = bits_at(origin, position & ~7)
            first: i64 = word & 255
            following: i64 = position + self.bits_by_first_byte[first]
            if following > stop or word & self.effect_bits[first]:
                break
            self.seen_by_first_byte[first] += 1
            clock += tick * ((word & self.delta_bits[first]) >> delta_at)
            # Half of all tokens are unwanted, in no order that a branch could predict.
            row.position, row.time = position, clock
            row += self.wanted_by_first_byte[first]
            position = following
        self.position, self.clock = position, clock
        return row

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def any_token(self, row: Timed) -> Timed:
        """Pass one token, which may have an effect, or be the one that a reset used up."""
        token: Cursor = token_at(self, self.position)
        self.seen_by_first_byte[token.byte[0]] += 1
        if self.position != self.partner:
            self.clock += TICK * get(token, DELTA)
            if get(token, EFFECT) == RESET:
                self.clock = self.after_reset(self.position + token.shape.bits, self.clock)
        row.position, row.time = self.position, self.clock
        self.position += token.shape.bits
        wanted: i64 = token.shape.wanted or get(token, EFFECT) != 0
        return row + wanted

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def after_reset(self, position: i64, clock: i64) -> i64:
        """The absolute time follows a reset a few tokens late, but holds from the reset on."""
        token: Cursor = token_at(self, position)
        while position + token.shape.bits <= self.end:
            if token.shape.kind == TIMESTAMP or get(token, EFFECT) == RESET:
                self.partner = position
                return self.absolute(get(token, VALUE), clock) if token.shape.kind == TIMESTAMP else clock
            position += token.shape.bits
            token = token_at(self, position)
        return clock

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def absolute(self, counter: i64, clock: i64) -> i64:
        if not self.has_epoch:
            self.epoch, self.has_epoch = counter - clock + TICK, True
        return (counter - self.epoch) // TICK * TICK if counter > self.epoch else clock
