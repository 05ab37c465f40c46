"""Splits a stream into tokens, by tables made from the construct declarations."""

import sys
from collections.abc import Collection, Iterator
from typing import Any

import cython
from cython.cimports.gpu2perfetto.compiled.rows import Rows
from cython.cimports.gpu2perfetto.compiled.types import Blob, I64Grid, I64s, Void, i64
from cython.cimports.gpu2perfetto.inputs.amd.sqtt.scanner import get, token_at

from gpu2perfetto.inputs.amd.sqtt.layout import Dialect, Field, TokenKind

DELTA = cython.declare(i64, Field.delta)
EFFECT = cython.declare(i64, Field.effect)
PADDING = 32  # bytes that must follow the stream, so that no field of a last token is read outside the buffer
LOOK_AHEAD_BYTES = LOOK_BACK_BYTES = 2**14  # how far from its position a scanner may read, in a part of a stream
OVERLAP = LOOK_AHEAD_BYTES + LOOK_BACK_BYTES + PADDING
MOST_TOKENS, MOST_FIELDS, WIDEST_FIELD = 32, 48, 57  # see scanner.pxd


@cython.cclass
class TokenScanner:
    """Finds the tokens of a stream, and their times. A subclass keeps one generation's clock. Positions are in bits.

    `fill` puts the position and time of the next few thousand wanted tokens into `block`, in the order in which they
    take effect. It leaves the block empty when no further token ends by `stop`. A last token that is cut short is never
    given, and `position` then stays before `end`.
    """

    shapes: Any
    by_first_byte: Any
    wanted_by_first_byte: Any
    seen_by_first_byte: Any
    delta_bits: Any
    effect_bits: Any
    position: i64
    clock: i64

    def __init__(self, padded: Blob, dialect: Dialect, wanted: Collection[TokenKind]) -> None:
        shapes = dialect.shapes
        assert len(shapes.kind) <= MOST_TOKENS and len(Field) <= MOST_FIELDS and shapes.width.max() <= WIDEST_FIELD
        assert sys.byteorder == "little"
        self.position = min(dialect.header_bits, 8 * (len(padded) - PADDING))
        self.see(padded, 0, True)
        self.block = Rows("position time")
        wanted_kinds: i64 = sum(1 << kind for kind in wanted)
        kinds: I64s = shapes.kind
        sizes: I64s = shapes.bits
        biases: I64s = shapes.bias
        offsets: I64Grid = shapes.offset
        widths: I64Grid = shapes.width
        rows: I64s = shapes.by_first_byte
        row: i64
        field: i64
        nibble: i64
        byte: i64
        for nibble in range(2):
            for row in range(kinds.shape[0]):
                self.shapes[nibble][row].kind, self.shapes[nibble][row].skip = kinds[row], 4 * nibble
                self.shapes[nibble][row].bits, self.shapes[nibble][row].bias = sizes[row], biases[row]
                self.shapes[nibble][row].wanted = wanted_kinds >> kinds[row] & 1
                for field in range(offsets.shape[1]):
                    self.shapes[nibble][row].offset[field] = offsets[row, field] + 4 * nibble
                    self.shapes[nibble][row].mask[field] = (cython.cast(i64, 1) << widths[row, field]) - 1
            for row in range(rows.shape[0]):
                self.by_first_byte[nibble][row] = cython.address(self.shapes[nibble][rows[row]])
        for byte in range(rows.shape[0]):
            row = rows[byte]
            self.wanted_by_first_byte[byte] = self.shapes[0][row].wanted
            self.delta_bits[byte] = self.shapes[0][row].mask[DELTA] << offsets[row, DELTA]
            self.effect_bits[byte] = self.shapes[0][row].mask[EFFECT] << offsets[row, EFFECT]

    def see(self, padded: Blob, first_byte: i64, is_last: bool) -> None:
        """Go on in the part of the stream that begins at a byte. It has to begin OVERLAP before the last one ended."""
        assert len(padded) >= PADDING + (0 if is_last else OVERLAP)
        assert first_byte <= max(0, self.position // 8 - LOOK_BACK_BYTES) <= first_byte + len(padded) - PADDING
        self.data, self.origin = padded, cython.address(padded[0]) - first_byte
        self.end = 8 * (first_byte + len(padded) - PADDING)
        self.stop = self.end if is_last else self.end - 8 * LOOK_AHEAD_BYTES

    def fill(self) -> Void:
        raise NotImplementedError

    def seen(self, *kinds: TokenKind) -> int:
        """Count the tokens of these kinds that have been passed, wanted or not."""
        byte: i64
        wanted_kinds: i64 = sum([1 << kind for kind in kinds])
        total: i64 = 0
        for byte in range(256):
            total += self.seen_by_first_byte[byte] * (wanted_kinds >> self.by_first_byte[0][byte].kind & 1)
        return total

    def tokens(self) -> Iterator[tuple[int, int]]:
        """Yield the position and time of each wanted token."""
        self.fill()
        while self.block.count:
            columns = self.block.drain()
            yield from zip(columns["position"].tolist(), columns["time"].tolist(), strict=True)
            self.fill()

    def fields(self, position: i64) -> dict[str, int]:
        """Return every field of a token as the compiled loops read it."""
        if not self.end - 8 * (len(self.data) - PADDING) <= position < self.end:
            raise IndexError("outside the stream")
        return {field.name: get(token_at(self, position), field) for field in Field}
