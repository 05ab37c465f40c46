"""A place for arrays that are needed later: memory at first, and a temporary file once there are many."""

import tempfile
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpu2perfetto.common.errors import Gpu2PerfettoError

MEMORY_BYTES = 60 * 2**20

Column: TypeAlias = NDArray[Any]


class ColumnStore:
    """Keeps columns of integers. Any thread may use it, and its file goes when the last of them does."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._room = MEMORY_BYTES
        self._file: IO[bytes] | None = None
        self._size = 0

    def put(self, *columns: Column, narrow: bool = True) -> "Stored":
        """Store equally long columns, and return an object that gives their rows.

        The file holds them row by row, so that one read gives them all, and with `narrow` in the fewest bytes that do.
        """
        with self._lock:
            if (size := sum(column.nbytes for column in columns)) <= self._room:
                self._room -= size
                return Held(columns)
        bases, widths = zip(*(_narrowed(c) if narrow else (0, c.dtype) for c in columns), strict=True)
        stored = np.empty(len(columns[0]), [("", width) for width in widths])
        for name, column, base in zip(stored.dtype.names or (), columns, bases, strict=True):
            stored[name] = column - column.dtype.type(base) if base else column
        return _Filed(self, self._write(stored), stored.dtype, bases, [column.dtype for column in columns])

    def _write(self, array: NDArray[Any]) -> int:
        with self._lock:
            try:
                if self._file is None:
                    self._file = tempfile.TemporaryFile()  # noqa: SIM115
                    weakref.finalize(self, self._file.close)
                self._file.seek(self._size)
                self._size += self._file.write(array.view(np.uint8).data)
                self._file.flush()
            except OSError as error:
                cause = f"cannot hold a temporary file: {error.strerror}; set TMPDIR to a folder with more room"
                raise Gpu2PerfettoError(f"{tempfile.gettempdir()}: {cause}") from None
            return self._size - array.nbytes

    def read(self, offset: int, array: NDArray[Any]) -> None:
        with self._lock:
            file: Any = self._file
            file.seek(offset)
            file.readinto(array.view(np.uint8).data)


def _narrowed(column: Column) -> tuple[int, np.dtype[Any]]:
    """Return the least value, and the type that holds every distance from it."""
    if column.itemsize == 1:
        return 0, column.dtype
    base = int(column.min())
    return base, np.min_scalar_type(int(column.max()) - base)


@dataclass(eq=False)
class Held:
    """Columns that stay in memory."""

    columns: Sequence[Column]

    def rows(self, first: int, stop: int) -> list[Column]:
        return [column[first:stop] for column in self.columns]


@dataclass(eq=False)
class _Filed:
    """Columns in a store's file, each stored as its distances from a base."""

    store: ColumnStore
    offset: int
    row_type: np.dtype[Any]
    bases: Sequence[int]
    types: Sequence[np.dtype[Any]]

    def rows(self, first: int, stop: int) -> list[Column]:
        stored = np.empty(stop - first, self.row_type)
        self.store.read(self.offset + first * stored.itemsize, stored)
        names = self.row_type.names or ()
        columns = [stored[name].astype(kind) for name, kind in zip(names, self.types, strict=True)]
        for column, base in zip(columns, self.bases, strict=True):
            if base:
                column += base
        return columns


Stored: TypeAlias = Held | _Filed
