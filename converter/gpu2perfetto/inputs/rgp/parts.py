"""Streams and code objects as files of their own, which are read in place from the file that holds them."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, BinaryIO, cast

from gpu2perfetto.common import limits
from gpu2perfetto.inputs.files import HEAD_BYTES, File


class _InnerFile(File):
    """A file whose bytes are not those at its path, and come from `open` alone."""

    is_compressed = False

    @cached_property
    def _stored_start(self) -> tuple[bytes, int]:
        with self.open() as stream:
            return stream.read(HEAD_BYTES), stream.seek(0, os.SEEK_END)

    def _read(self, first: int, size: int) -> bytes:
        with self.open() as stream:
            stream.seek(first)
            return stream.read(size)


class FilePart(_InnerFile):
    """A stretch of another file, which the caller has checked to lie inside it.

    It reads as `prefix` and then that stretch, unpacked if it is `compressed`. `what` names it in messages.
    """

    def __init__(self, whole: File, what: str, stretch: range, compressed: bool = False, prefix: bytes = b"") -> None:
        super().__init__(whole.path, f"{whole.name} ({what})", whole.root, False, whole.origin)
        self._whole, self._what, self._stretch = whole, what, stretch
        self._compressed, self._prefix = compressed, prefix

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        if self._compressed:
            yield io.BytesIO(self._unpacked)
        else:
            with self._whole.open() as stream:
                yield cast(BinaryIO, _OpenPart(stream, self._stretch, self._prefix))

    def with_prefix(self, prefix: bytes) -> "FilePart":
        return FilePart(self._whole, self._what, self._stretch, self._compressed, prefix)

    @cached_property
    def _unpacked(self) -> bytes:
        from gpu2perfetto.common.compat import zstd

        room, unpacker = limits.unpacked_room(len(self._stretch)), zstd.ZstdDecompressor()
        try:
            data = unpacker.decompress(FilePart(self._whole, self._what, self._stretch).read(), room)
        except zstd.ZstdError as error:
            raise self.error(f"cannot be unpacked ({error})") from None
        if not unpacker.eof:
            raise self.error(f"is cut short, or unpacks to more than the limit of {room:,} bytes")
        return self._prefix + data


class FileInMemory(_InnerFile):
    """Other bytes under the name of a file."""

    def __init__(self, file: File, data: bytes) -> None:
        super().__init__(file.path, file.name, file.root, file.named, file.origin)
        self._data = data

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        yield io.BytesIO(self._data)


def part_of(file: File, what: str, offset: int, length: int, compressed: bool = False) -> FilePart:
    return FilePart(file, what, range(offset, offset + length), compressed)


class _OpenPart(io.RawIOBase):
    """An open part, which reads through to the open file that holds it."""

    def __init__(self, stream: BinaryIO, stretch: range, prefix: bytes) -> None:
        self._stream, self._start, self._prefix = stream, stretch.start, prefix
        self._position, self._size = 0, len(prefix) + len(stretch)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        wanted = memoryview(buffer).cast("B")[: max(0, self._size - self._position)]
        prefix = self._prefix[self._position : self._position + len(wanted)]
        wanted[: len(prefix)] = prefix
        count = len(prefix)
        if count < len(wanted):
            self._stream.seek(self._start + self._position + count - len(self._prefix))
            count += cast(io.BufferedIOBase, self._stream).readinto(wanted[count:])
        self._position += count
        return count
