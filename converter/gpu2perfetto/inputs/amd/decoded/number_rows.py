"""Reads the JSON files of a decoded folder, which are mostly long lists of rows of whole numbers.

Compiled loops read those rows into columns, without the GIL and without a Python object for each number. They leave a
placeholder for them, and the rest of the text is decoded as JSON. So is a row that they cannot read, with all that
follows it, which is how a cut or a wrong value comes to be named.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import cython
import numpy as np
from cython.cimports.gpu2perfetto.compiled.rows import Rows
from cython.cimports.gpu2perfetto.compiled.types import Address, Bytes, NarrowRow, Row, U8s, flag, i64, u64
from cython.cimports.gpu2perfetto.inputs.amd.decoded.targets import Target

from gpu2perfetto.common.text import shortened
from gpu2perfetto.inputs import jsonfile
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.table import Ints

_LIST_OF_LISTS = re.compile(rb'"(\w+)"[ \t\r\n]*:[ \t\r\n]*\[[ \t\r\n]*(?=\[)')
_PLACEHOLDER = re.compile(r'\["(rows at byte \d+)"\]')
LARGEST = cython.declare(i64, 0x7FFFFFFFFFFFFFFF)  # a larger number is read as this one
LARGEST_DIGITS = cython.declare(i64, 19)
REFUSED = cython.declare(i64, -1)


class ColumnKind(NamedTuple):
    """A column's type, of one, four or eight bytes, and its values: from `low` up to but not including `high`.

    Any other value is read as `instead`, or is an error if that is REFUSED.
    """

    name: str
    dtype: Any
    low: int
    high: int
    instead: int = REFUSED


Kinds = tuple[ColumnKind, ...]
# These kinds take a row's numbers as they are, for files that name their columns themselves.
ANY_COLUMNS = (ColumnKind("number", np.int64, -LARGEST, LARGEST, LARGEST),) * 64


class _ReadRows(NamedTuple):
    """Rows that have been read into columns of these kinds, from the bytes `first:end` of the text."""

    columns: list[Ints]
    kinds: Kinds
    first: int
    end: int


class RowFile:
    """A JSON file whose object is in `document`. `columns` gives the numbers of a list of rows in that.

    `kinds_of` gives the kinds of the first columns of the rows under a key, or None to pass over them. `salvage` is
    that of `jsonfile.load`.
    """

    def __init__(
        self, file: File, kinds_of: Callable[[str], Kinds | None], salvage: list[LocatedProblem] | None = None
    ) -> None:
        self._data = data = jsonfile.as_utf8(file.read())
        self._read: dict[str, _ReadRows] = {}
        rest, copied = [], 0
        opening = _LIST_OF_LISTS.search(data)
        while opening:
            kinds = kinds_of(opening[1].decode())
            read = _read_rows(data, opening.end(), kinds) if kinds else _pass_over(data, opening.end())
            if read.end > read.first:
                name = f"rows at byte {read.first}"
                rest += [data[copied : read.first], f'["{name}"]'.encode()]
                self._read[name], copied = read, read.end
            opening = _LIST_OF_LISTS.search(data, read.end)
        text = b"".join([*rest, data[copied:]]).decode(errors="replace")
        self.document: dict[str, Any] = jsonfile.decode(file, text, salvage, dict, self._restored)

    def _restored(self, text: str) -> str:
        """Put the rows back in the place of their placeholders."""
        rows = {name: self._data[read.first : read.end].decode(errors="replace") for name, read in self._read.items()}
        return _PLACEHOLDER.sub(lambda match: rows.get(match[1], match[0]), text)

    def columns(self, rows: Any, kinds: Kinds) -> list[Ints]:
        """Return a column for each kind, from a list of rows in the document. Null has no rows.

        Raise ValueError, with the cause, for any other value.
        """
        if rows is None or rows == []:
            return [np.empty(0, kind.dtype) for kind in kinds]
        if not isinstance(rows, list):
            raise ValueError(f"it is {shortened(repr(rows), 40)} in place of a list")
        read = self._read.get(str(rows[0][0])) if isinstance(rows[0], list) and rows[0] else None
        if read is None or read.kinds[: len(kinds)] != kinds:
            raise ValueError(_fault(rows[0] if read is None else [], 0, kinds))
        if len(rows) > 1:
            raise ValueError(_fault(rows[1], len(read.columns[0]), kinds))
        return read.columns[: len(kinds)]


def _fault(row: Any, number: int, kinds: Kinds) -> str:
    """Say why a row could not be read."""
    cells = row if isinstance(row, list) else []
    if wrong := [cell for cell in cells if type(cell) is not int]:
        return f"row {number} has {shortened(repr(wrong[0]), 40)} in place of a whole number"
    for cell, kind in zip(cells, kinds, strict=False):
        if kind.instead == REFUSED and not kind.low <= cell < kind.high:
            return f"row {number} has the impossible {kind.name} {cell}"
    return f"every row needs the same {len(kinds)} or more integers, but row {number} differs"


def _read_rows(data: bytes, first: i64, kinds: Kinds) -> _ReadRows:
    """Read rows from `first` on, while they are as wide as the first and their numbers fit their kinds.

    A zero byte follows every `bytes`, and the loops stop there.
    """
    quote = data.find(b'"', first)
    limit = quote if quote >= 0 else len(data)  # rows hold no string
    width: i64 = data.count(b",", first, max(data.find(b"]", first, limit), first)) + 1
    kinds = kinds[:width]
    # Memory that is never touched costs nothing, so there is room for as many rows as the text could hold.
    most: i64 = (limit - first) // (2 * width + 1) + 1
    columns = [np.empty(most, kind.dtype) for kind in kinds]
    targets: Rows = Rows("address size low high instead")
    for array, kind in zip(columns, kinds, strict=True):
        view: U8s = array.view(np.uint8)
        target: Target = cython.cast(Target, targets.new())
        target.address, target.size = cython.cast(i64, cython.address(view[0])), array.itemsize
        target.low, target.high, target.instead = kind.low, kind.high, kind.instead
    scratch: Rows = Rows("cell")
    cells: Row = scratch.more(width)
    start: Bytes = data  # type: ignore[assignment]
    at: Bytes = start + first
    end: Bytes = at
    count: i64 = 0
    fits: flag = True
    column: i64
    with cython.nogil:
        while count < most:
            at = past_row(at, cells, width)
            if not at:
                break
            for column in range(targets.count):
                fits &= store(cython.cast(Target, targets.data) + column, count, cells[column])
            if not fits:
                break
            count, end = count + 1, at
            if at[0] != ord(","):
                break
            at = past_space(at + 1)
    return _ReadRows([array[:count] for array in columns], kinds, first, end - start)


def _pass_over(data: bytes, first: i64) -> _ReadRows:
    """Find the end of the list whose first item is at `first`. Nothing is passed over if it has a string, or no end."""
    start: Bytes = data  # type: ignore[assignment]
    at: Bytes = start + first
    depth: i64 = 1
    with cython.nogil:
        while depth and at[0] and at[0] != ord('"'):
            depth += (at[0] == ord("[")) - (at[0] == ord("]"))
            at += 1
    return _ReadRows([], (), first, first if depth else at - start - 1)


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
    """Read `[1, 2, 3]` into the cells, and return the place after it. Return NULL for anything else."""
    column: i64
    for column in range(width):
        if at[0] != (ord(",") if column else ord("[")):
            return cython.cast(Bytes, cython.NULL)
        at = past_space(at + 1)
        negative: flag = at[0] == ord("-")
        at += negative
        first: Bytes = at
        value: u64 = 0
        while ord("0") <= at[0] <= ord("9"):
            value = 10 * value + at[0] - ord("0")
            at += 1
        if not 0 < at - first < LARGEST_DIGITS:
            if at == first:
                return cython.cast(Bytes, cython.NULL)
            value = LARGEST if at - first > LARGEST_DIGITS else min(value, cython.cast(u64, LARGEST))
        cell[column] = -value if negative else value
        at = past_space(at)
    return past_space(at + 1) if at[0] == ord("]") else cython.cast(Bytes, cython.NULL)


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def store(target: Target, row: i64, value: i64) -> flag:
    """Store a value in a column, and return whether the column takes it."""
    if not target.low <= value < target.high:
        if target.instead == REFUSED:
            return False
        value = target.instead
    address: Address = cython.cast(Address, target.address)
    if target.size == 8:
        cython.cast(Row, address)[row] = value
    elif target.size == 4:
        cython.cast(NarrowRow, address)[row] = value
    else:
        cython.cast(Bytes, address)[row] = value
    return True
