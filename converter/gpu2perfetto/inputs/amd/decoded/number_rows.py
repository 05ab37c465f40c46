"""Reads the long arrays of whole numbers in a decoded folder's files, without the GIL and without a tree of values.

Only the regular case is read here. Whatever else raises ValueError, and is left to the JSON reader and its messages.
"""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import cython
import numpy as np
from cython.cimports.gpu2perfetto.compiled.rows import Rows
from cython.cimports.gpu2perfetto.compiled.types import Address, Blob, Bytes, NarrowRow, Row, U8s, flag, i64
from cython.cimports.gpu2perfetto.inputs.amd.decoded.targets import Target

from gpu2perfetto.model.table import Ints

TAKEN = "taken"  # stands in the document for an array that has been read
MOST_COLUMNS = 16
MOST_DIGITS = cython.declare(i64, 18)


class ColumnKind(NamedTuple):
    """A column's type, of one, four or eight bytes, and its values: from `low` up to but not including `high`."""

    dtype: Any
    low: int
    high: int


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

    def _open_rows(self, key: str) -> int:
        """Go to the first row under a key, and count its cells."""
        if not self._open(key):
            raise ValueError
        self.at = past_space(self.at)
        first: i64 = self.at - self.start
        return self.data.count(b",", first, self.data.index(b"]", first)) + 1

    def columns(self, key: str, kinds: Sequence[ColumnKind]) -> list[Ints]:
        """The first columns of the rows under a key. Memory that is never touched costs nothing, so they have room for
        as many rows as the text could hold.
        """
        width, most = self._open_rows(key), len(self.data) // len(b"[%b]" % (b"0," * len(kinds)))
        columns = [np.empty(most, kind.dtype) for kind in kinds]
        count = 0
        if self.at[0] != ord("]"):
            if not len(kinds) <= width <= MOST_COLUMNS:
                raise ValueError
            count = self._fill_columns(columns, kinds, width, most)
        self.copied = self.at - self.start + 1
        return [column[:count] for column in columns]

    def _fill_columns(self, columns: list[Ints], kinds: Sequence[ColumnKind], width: i64, most: i64) -> int:
        targets: Rows = Rows("address size low high")
        for array, kind in zip(columns, kinds, strict=True):
            data: U8s = array.view(np.uint8)
            targets.add(cython.cast(i64, cython.address(data[0])), array.itemsize, kind.low, kind.high)
        scratch: Rows = Rows("cell")
        cells: Row = scratch.more(width)
        at: Bytes = self.at
        count: i64 = 0
        more: flag = True
        fits: flag = True
        column: i64
        with cython.nogil:
            while more and count < most:
                at = past_row(at, cells, width)
                if not at:
                    break
                for column in range(targets.count):
                    fits &= store(cython.cast(Target, targets.data) + column, count, cells[column])
                count += 1
                more = at[0] == ord(",")
                at = past_space(at + more)
        if not at or more or at[0] != ord("]") or not fits:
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
def past_row(at: Bytes, cell: Row, width: i64) -> Bytes:
    """Read `[1, 2, 3]` into the cells. Gives NULL for anything else."""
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
        cell[column] = -value if negative else value
        at = past_space(at)
    return past_space(at + 1) if at[0] == ord("]") else cython.cast(Bytes, cython.NULL)


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def store(target: Target, row: i64, value: i64) -> flag:
    """Says whether the value is one that the column may have."""
    address: Address = cython.cast(Address, target.address)
    if target.size == 8:
        cython.cast(Row, address)[row] = value
    elif target.size == 4:
        cython.cast(NarrowRow, address)[row] = value
    else:
        cython.cast(Bytes, address)[row] = value
    return (target.low <= value) & (value < target.high)
