"""A place for arrays that are needed later: memory at first, and a temporary file once there are many."""

import tempfile
import threading
import weakref
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpu2perfetto.errors import Gpu2PerfettoError
from gpu2perfetto.light_dataclass import light_dataclass

MEMORY_BYTES = 60 * 2**20


class Shelf:
    """Keeps one-dimensional arrays of integers. Any thread may use it, and its file goes when the last array does."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._room = MEMORY_BYTES
        self._file: IO[bytes] | None = None
        self._size = 0

    def put(self, array: NDArray[Any], narrow: bool = True) -> "Shelved":
        """Something that gives slices of the array. With `narrow`, the file holds it in the fewest bytes that do."""
        with self._lock:
            if array.nbytes <= self._room:
                self._room -= array.nbytes
                return array
        stored, base = np.ascontiguousarray(array), 0
        if narrow and array.itemsize > 1:
            base = int(array.min())
            stored = np.empty(len(array), np.min_scalar_type(int(array.max()) - base))
            np.subtract(array, base, out=stored, casting="unsafe")
        return _Filed(self, self._write(stored), len(array), stored.dtype, base, array.dtype)

    def _write(self, array: NDArray[Any]) -> int:
        with self._lock:
            try:
                if self._file is None:
                    self._file = tempfile.TemporaryFile()  # noqa: SIM115
                    weakref.finalize(self, self._file.close)
                self._file.seek(self._size)
                self._size += self._file.write(array.data)
                self._file.flush()
            except OSError as error:
                cause = f"cannot hold a temporary file: {error.strerror}; set TMPDIR to a folder with more room"
                raise Gpu2PerfettoError(f"{tempfile.gettempdir()}: {cause}") from None
            return self._size - array.nbytes

    def read(self, offset: int, array: NDArray[Any]) -> None:
        with self._lock:
            file: Any = self._file
            file.seek(offset)
            file.readinto(array.data)


@light_dataclass
class _Filed:
    """An array in a shelf's file, stored as its distances from `base`."""

    shelf: Shelf
    offset: int
    length: int
    stored: np.dtype[Any]
    base: int
    dtype: np.dtype[Any]

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        first, stop, _ = rows.indices(self.length)
        stored = np.empty(max(0, stop - first), self.stored)
        self.shelf.read(self.offset + first * stored.itemsize, stored)
        if self.base:
            return np.asarray(np.add(stored, self.dtype.type(self.base), dtype=self.dtype, casting="unsafe"))
        return stored.astype(self.dtype, copy=False)


Shelved: TypeAlias = NDArray[Any] | _Filed
