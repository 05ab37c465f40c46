"""The time of each gfx9 token."""

import cython
from cython.cimports.gpu2perfetto.compiled.types import Bytes, Void, flag, i64, u64
from cython.cimports.gpu2perfetto.inputs.amd.sqtt.records import Timed
from cython.cimports.gpu2perfetto.inputs.amd.sqtt.scanner import Cursor, TokenScanner, bits_at, get, token_at

from gpu2perfetto.inputs.amd.sqtt import gfx9_tokens
from gpu2perfetto.inputs.amd.sqtt.layout import Field, TokenKind

DELTA = cython.declare(i64, Field.delta)
EFFECT = cython.declare(i64, Field.effect)
VALUE = cython.declare(i64, Field.value)
TIMESTAMP = cython.declare(i64, TokenKind.TIMESTAMP)
RESET = cython.declare(i64, gfx9_tokens.Effect.RESET)
TICK = cython.declare(i64, gfx9_tokens.CYCLES_PER_DELTA)
BLOCK_TOKENS = cython.declare(i64, 1024)

# A token's first four bits say what it is. Here they choose four bits that hold its size in bytes.
_SHAPES = gfx9_tokens.GFX9.shapes
SIZES = cython.declare(u64, sum([int(_SHAPES.bits[_SHAPES.by_first_byte[n]]) // 8 << 4 * n for n in range(16)]))


@cython.final
@cython.cclass
class Gfx9Scanner(TokenScanner):
    """The scanner of a gfx9 stream. A MISC token that has an effect is always wanted."""

    partner: i64  # position of the token that the last reset used up
    epoch: i64
    has_epoch: flag

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def fill(self) -> Void:
        """Fill the block. Most tokens only advance the clock, so their two fields are read in place, from one load.

        Every token has its delta at the same offset, and a first byte of 0 is a MISC. Where a token begins depends on
        the size of the one before, so the sizes are looked up in a register, which is quicker than a table.
        """
        self.block.reserve(BLOCK_TOKENS)
        rows: Timed = cython.cast(Timed, self.block.data)
        count: i64 = 0
        origin: Bytes = cython.cast(Bytes, self.origin)
        stop: i64 = self.stop >> 3
        sizes: u64 = SIZES
        delta_at: i64 = self.by_first_byte[0][0].offset[DELTA]
        reset: u64 = RESET << self.by_first_byte[0][0].offset[EFFECT]
        byte: i64 = self.position >> 3
        clock: i64 = self.clock
        partner: i64 = self.partner
        while count < BLOCK_TOKENS:
            word: u64 = bits_at(origin + byte, 0)
            first: i64 = word & 255
            position: i64 = 8 * byte
            following: i64 = byte + (sizes >> (4 * word & 63) & 15)
            if following > stop:
                break
            self.seen_by_first_byte[first] += 1
            effect: u64 = word & self.effect_bits[first]
            if position != partner:
                clock += TICK * ((word & self.delta_bits[first]) >> delta_at)
                if effect == reset:
                    clock = self.after_reset(8 * following, clock)
                    partner = self.partner
            # Half of all tokens are unwanted, in no order that a branch could predict.
            rows[count].position, rows[count].time = position, clock
            count += self.wanted_by_first_byte[first] | (effect != 0)
            byte = following
        self.block.count = count
        self.position, self.clock = 8 * byte, clock

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def after_reset(self, position: i64, clock: i64) -> i64:
        """Return the clock after a reset. The absolute time comes a few tokens late, but holds from the reset on."""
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
