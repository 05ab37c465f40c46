"""A table of integers that grows without the GIL, for loops whose output has no known size."""

from __future__ import annotations

import cython
import numpy as np
from cython.cimports.gpu2perfetto.compiled.types import I64Grid, I64s, Row, i64
from cython.cimports.libc.stdlib import free, realloc
from cython.cimports.libc.string import memcpy, memmove, memset
from numpy.typing import NDArray

CELL_BYTES = cython.declare(i64, 8)
ADDED_CELLS = cython.declare(i64, 4)  # `add` always writes this many, so every table has as many spare


@cython.final
@cython.cclass
class Rows:
    """Rows of 64-bit integers. A `Row` points into the table, and is valid until the table next grows.

    `add`, `at` and `last` are in rows.pxd.
    """

    data: Row
    count: i64
    capacity: i64
    width: i64
    names: str

    def __init__(self, names: str) -> None:
        self.names, self.width = names, names.count(" ") + 1

    def __dealloc__(self) -> None:
        free(self.data)

    def reserve(self, count: i64) -> int:
        if count > self.capacity:
            capacity: i64 = max(count, 2 * self.capacity, 16)
            grown: Row = cython.cast(Row, realloc(self.data, (capacity * self.width + ADDED_CELLS) * CELL_BYTES))
            if not grown:
                raise MemoryError
            self.data, self.capacity = grown, capacity
        return 0

    def new(self) -> Row:
        """Append a row of zeros."""
        self.reserve(self.count + 1)
        row: Row = self.data + self.count * self.width
        memset(row, 0, self.width * CELL_BYTES)
        self.count += 1
        return row

    def more(self, count: i64) -> Row:
        """Append rows that the caller fills in, and give the first."""
        self.reserve(self.count + count + 1)
        self.count += count
        return self.data + (self.count - count) * self.width

    def refuse(self) -> Row:
        raise IndexError("no such row")

    def remove(self, index: i64) -> int:
        row: Row = self.data + index * self.width if 0 <= index < self.count else self.refuse()
        self.count -= 1
        memmove(row, row + self.width, (self.count - index) * self.width * CELL_BYTES)
        return 0

    def extend(self, other: Rows) -> int:
        """Append the rows of a table of the same width."""
        if other.count:
            memcpy(self.more(other.count), other.data, other.count * self.width * CELL_BYTES)
        return 0

    def take(self, rows: I64s) -> dict[str, NDArray[np.int64]]:
        """Return a copy of some rows, as one array for each column."""
        copy: Rows = Rows(self.names)
        index: i64
        for index in range(rows.shape[0]):
            memcpy(copy.more(1), self.at(rows[index]), self.width * CELL_BYTES)  # type: ignore[attr-defined]
        return copy.drain()

    def drain(self) -> dict[str, NDArray[np.int64]]:
        """Empty the table into one array for each column."""
        result = np.empty((self.width, self.count), np.int64)
        columns: I64Grid = result
        row: i64
        column: i64
        with cython.nogil:
            for row in range(self.count):
                for column in range(self.width):
                    columns[column, row] = self.data[row * self.width + column]
        self.count = 0
        return dict(zip(self.names.split(), result, strict=True))
