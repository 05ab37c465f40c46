"""How a token is declared with construct, and how the compiled scanner's tables follow from the declarations.

A stream is one little-endian string of bits. construct sees it with one bit to a byte, lowest first.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cache, cached_property
from itertools import accumulate
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
from construct import BitsInteger, ByteSwapped, Const, Default, Padding, Struct

from gpu2perfetto.model.table import Ints

TokenKind = IntEnum(
    "TokenKind",
    """OTHER UNKNOWN NOP MISC TIMESTAMP STAMP HEADER REG REG_CS REG_INIT EVENT START START_EXT END
    INST ISSUE VALU IMM IMM_MASK READY NEW_PC DATA DATA_IMM PERF""",
    start=0,
)

# The fields that a compiled loop can ask for. In a token that lacks one, it reads as 0.
Field = IntEnum(
    "Field",
    """delta effect array cu simd slot engine pipe count op wide code mask address register value compute
    bank count0 count1 count2 count3 kind lost realtime flags exec origin rate derate fast_transcendentals
    no_barrier_waits event launch queue""",
    start=0,
)

Bits: TypeAlias = int | tuple[int, int]  # one bit, or (highest, lowest)


def bit_fields(size: int, prefix: str = "", **fields: Bits) -> Any:
    """Declare a Struct of `size` bits. `prefix` is its lowest bits, written with bit 0 on the right."""
    parts = ["prefix" / Const(bytes(int(bit) for bit in reversed(prefix)))] if prefix else []
    at = len(prefix)
    spans = {name: (bits, bits) if isinstance(bits, int) else bits for name, bits in fields.items()}
    for name, (high, low) in sorted(spans.items(), key=lambda item: item[1]):
        parts += [Padding(low - at), name / Default(ByteSwapped(BitsInteger(high - low + 1)), 0)]
        at = high + 1
    return Struct(*parts, Padding(size - at))


def to_bits(data: bytes) -> bytes:
    return np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little").tobytes()


def from_bits(bits: bytes) -> bytes:
    return np.packbits(np.frombuffer(bits, np.uint8), bitorder="little").tobytes()


@cache
def fields_of(layout: Any) -> list[tuple[str, int, int]]:
    """Return the name, offset and width of each field."""
    sizes = [part.sizeof() for part in layout.subcons]
    parts = zip((part.name for part in layout.subcons), accumulate(sizes, initial=0), sizes, strict=False)
    return [part for part in parts if part[0] not in (None, "prefix")]


def fields_at(layout: Any, data: bytes, byte: int) -> dict[str, int]:
    """Read the fields of at most 64 bits as construct would, but far quicker. The prefix is not checked."""
    word = int.from_bytes(data[byte : byte + 8], "little")
    return {name: word >> offset & (1 << width) - 1 for name, offset, width in fields_of(layout)}


def parse_word(layout: Any, word: int) -> SimpleNamespace:
    return SimpleNamespace(**fields_at(layout, word.to_bytes(8, "little"), 0))


@dataclass(frozen=True, eq=False)
class Token:
    """The declaration of one kind of token. `bias` is added to its `delta` field."""

    name: str
    kind: TokenKind
    prefix: str
    layout: Any
    bias: int = 0

    @cached_property
    def bits(self) -> int:
        return int(self.layout.sizeof())

    def fields(self) -> list[tuple[str, int, int]]:
        return fields_of(self.layout)


def token(name: str, kind: TokenKind, prefix: str, size: int, bias: int = 0, /, **fields: Bits) -> Token:
    return Token(name, kind, prefix, bit_fields(size, prefix, **fields), bias)


@dataclass(frozen=True)
class Shapes:
    """A dialect's declarations as tables for the scanner, with one row for each token."""

    by_first_byte: Ints
    kind: Ints
    bits: Ints
    bias: Ints
    offset: Ints  # one column for each Field
    width: Ints


@dataclass(frozen=True, eq=False)
class Dialect:
    """The tokens of one generation. Of the prefixes that match, the longest decides."""

    name: str
    generation: int
    tokens: tuple[Token, ...]
    header_bits: int = 0

    @cached_property
    def by_first_byte(self) -> list[Token]:
        longest_first = sorted(self.tokens, key=lambda token: -len(token.prefix))
        return [next(t for t in longest_first if f"{byte:08b}".endswith(t.prefix)) for byte in range(256)]

    @cached_property
    def shapes(self) -> Shapes:
        offset, width = np.zeros((2, len(self.tokens), len(Field)), np.int64)
        for row, declared in enumerate(self.tokens):
            for name, at, bits in declared.fields():
                if name in Field.__members__:
                    offset[row, Field[name]], width[row, Field[name]] = at, bits
        kind, size, bias = np.array([(t.kind, t.bits, t.bias) for t in self.tokens]).T.copy()
        return Shapes(np.array([self.tokens.index(t) for t in self.by_first_byte]), kind, size, bias, offset, width)

    def parse(self, data: bytes, position: int) -> tuple[Token, dict[str, int]]:
        """Return the token at a bit position, read by construct alone."""
        byte, bit = divmod(position, 8)
        bits = to_bits(data[byte : byte + 12].ljust(12, b"\0"))[bit:]
        declared = self.by_first_byte[from_bits(bits[:8])[0]]
        return declared, {name: value for name, value in declared.layout.parse(bits).items() if isinstance(value, int)}
