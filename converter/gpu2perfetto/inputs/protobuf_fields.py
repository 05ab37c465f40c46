"""Finds where the fields of a protobuf message begin and end, so that a huge one can be decoded piece by piece."""

import cython
from cython.cimports.gpu2perfetto.compiled.types import Blob, i64, u64

# Wire types.
VARINT = 0
FIXED64 = 1
DELIMITED = 2
FIXED32 = 5

_VARINT = cython.declare(i64, VARINT)
_FIXED64 = cython.declare(i64, FIXED64)
_DELIMITED = cython.declare(i64, DELIMITED)
_FIXED32 = cython.declare(i64, FIXED32)
_TOO_LONG = cython.declare(u64, 2**48)


@cython.final
@cython.cclass
class Fields:
    """A cursor over fields. The current one's value is `data[body:end]`; `end` is past the data if it is cut short."""

    data: Blob
    number = cython.declare(i64, visibility="readonly")
    wire_type = cython.declare(i64, visibility="readonly")
    body = cython.declare(i64, visibility="readonly")
    end = cython.declare(i64, visibility="readonly")

    def __init__(self, data: Blob) -> None:
        self.data = data

    @cython.cfunc
    @cython.inline
    def varint(self) -> u64:
        """Read a varint at `end`, and move `end` past it, or past the data if it is cut short or too long."""
        value: u64 = 0
        place: i64
        for place in range(min(10, self.data.shape[0] - self.end)):
            byte: u64 = self.data[self.end + place]
            value |= (byte & 127) << 7 * place
            if byte < 128:
                self.end += place + 1
                return value
        self.end = self.data.shape[0] + 1
        return 0

    @cython.cfunc
    def step(self) -> i64:
        tag: u64 = self.varint()
        self.number, self.wire_type, self.body = tag >> 3, tag & 7, self.end
        if self.wire_type == _DELIMITED:
            size: u64 = min(self.varint(), _TOO_LONG)
            self.body = self.end
            self.end += size
        elif self.wire_type == _VARINT:
            self.varint()
        elif self.wire_type == _FIXED64:
            self.end += 8
        elif self.wire_type == _FIXED32:
            self.end += 4
        else:
            return 0
        return self.number > 0

    def advance(self) -> bool:
        """Go to the next field, if there is the start of one."""
        return self.step() != 0

    def whole(self, enough: i64) -> tuple[int, int]:
        """Pass whole fields until `enough` bytes are passed.

        Return where the last of them ends, and a mask in which bit n says that one had the number n, below 32.
        """
        reached: i64 = self.end
        goal: i64 = reached + enough
        one: u64 = 1
        numbers: u64 = 0
        while reached < goal and self.step() and self.end <= self.data.shape[0]:
            reached = self.end
            if self.number < 32:
                numbers |= one << self.number
        self.end = reached
        return reached, numbers
