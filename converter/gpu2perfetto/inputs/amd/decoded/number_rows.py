"""Reads the long arrays of whole numbers in a decoded folder's files, without the GIL and without a tree of values.

Only the regular case is read here. Whatever else raises ValueError, and is left to the JSON reader and its messages.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import cython
import numpy as np
from cython.cimports.gpu2perfetto.compiled.types import Blob, Bytes, I64Grid, Row, flag, i64

from gpu2perfetto.model.table import Ints

TAKEN = "taken"  # stands in the document for an array that has been read
CHUNK_ROWS = 2**15
MOST_COLUMNS = 16
MOST_DIGITS = cython.declare(i64, 18)


@cython.final
@cython.cclass
class Scan:
    """Takes arrays out of a JSON text, in the order in which they stand there.

    The text is a `bytes`, so a zero byte follows it, at which every loop here stops.
    """

    data: bytes
    start: Bytes
    at: Bytes
    copied: i64
    rest: list[bytes]

    def __init__(self, data: bytes) -> None:
        self.data, self.rest = data or b" ", []
        view: Blob = self.data
        self.start = self.at = cython.cast(Bytes, cython.address(view[0]))

    def _open(self, key: str) -> bool:
        opening = re.compile(rb'"%b"[ \t\r\n]*:[ \t\r\n]*\[' % key.encode()).search(self.data, self.copied)
        if opening:
            self.rest += [self.data[self.copied : opening.end() - 1], b'"%b"' % TAKEN.encode()]
            position: i64 = opening.end()
            self.at = self.start + position
        return opening is not None

    def rows(self, key: str) -> Iterator[Ints]:
        """The rows under a key, as grids with a line for each column. A grid is overwritten by the next."""
        if not self._open(key):
            raise ValueError
        first: i64 = self.at - self.start
        width = self.data.count(b",", first, self.data.index(b"]", first)) + 1
        grid = np.empty((min(width, MOST_COLUMNS), min(CHUNK_ROWS, len(self.data))), np.int64)
        self.at = past_space(self.at)
        while self.at[0] != ord("]"):
            yield grid[:, : self._fill(grid)]
        self.copied = self.at - self.start + 1

    def _fill(self, grid: I64Grid) -> int:
        cells: Row = cython.address(grid[0, 0])
        width: i64 = grid.shape[0]
        capacity: i64 = grid.shape[1]
        at: Bytes = self.at
        count: i64 = 0
        more: flag = True
        with cython.nogil:
            while more and count < capacity:
                at = past_row(at, cells + count, width, capacity)
                if not at:
                    break
                count += 1
                more = at[0] == ord(",")
                at = past_space(at + more)
        if not at or at[0] != (ord("[") if more else ord("]")):
            raise ValueError
        self.at = at
        return count

    def skip(self, key: str) -> None:
        """Pass over nested arrays of numbers, if the key is there."""
        depth: i64 = self._open(key)
        at: Bytes = self.at
        if depth:
            with cython.nogil:
                while depth and at[0] and at[0] != ord('"'):
                    depth += (at[0] == ord("[")) - (at[0] == ord("]"))
                    at += 1
            if depth:
                raise ValueError
            self.copied = at - self.start

    def document(self) -> Any:
        """What is left of the text."""
        return json.loads(b"".join([*self.rest, self.data[self.copied :]]))


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def past_space(at: Bytes) -> Bytes:
    while at[0] <= ord(" ") and at[0] in (ord(" "), ord("\n"), ord("\r"), ord("\t")):
        at += 1
    return at


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def past_row(at: Bytes, cell: Row, width: i64, stride: i64) -> Bytes:
    """Read `[1, 2, 3]` into every `stride`th cell. Gives NULL for anything else."""
    column: i64
    for column in range(width):
        if at[0] != (ord(",") if column else ord("[")):
            return cython.cast(Bytes, cython.NULL)
        at = past_space(at + 1)
        negative: flag = at[0] == ord("-")
        at += negative
        first: Bytes = at
        value: i64 = 0
        while ord("0") <= at[0] <= ord("9"):
            value = 10 * value + at[0] - ord("0")
            at += 1
        if not 0 < at - first <= MOST_DIGITS:
            return cython.cast(Bytes, cython.NULL)
        cell[column * stride] = -value if negative else value
        at = past_space(at)
    return past_space(at + 1) if at[0] == ord("]") else cython.cast(Bytes, cython.NULL)
