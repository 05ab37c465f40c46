"""Reads a file as a stream, through the zlib or gzip wrapper that it may have."""

import zlib
from collections.abc import Iterator
from contextlib import suppress

from gpu2perfetto import limits
from gpu2perfetto.errors import InputError, LimitError
from gpu2perfetto.inputs.files import HEAD_BYTES, File

MAGICS = (b"\x78\x9c", b"\x78\x01", b"\x78\x5e", b"\x78\xda", b"\x1f\x8b")
EITHER_WRAPPER = 32 + zlib.MAX_WBITS
BLOCK_BYTES = 1 << 20


def head_of(file: File) -> bytes:
    """The first bytes inside the wrapper. A file that merely lies in a folder has none if it cannot be read."""
    try:
        head = file.head
    except InputError:
        if file.named:
            raise
        return b""
    if head.startswith(MAGICS):
        with suppress(zlib.error):
            return zlib.decompressobj(EITHER_WRAPPER).decompress(head, HEAD_BYTES)
    return head


class Stream:
    """The bytes inside the wrapper. A damaged wrapper ends them early, and `damage` then says how."""

    def __init__(self, file: File) -> None:
        self.offset = 0
        self.damage = ""
        self._file = file
        self._blocks = self._inflated() if file.head.startswith(MAGICS) else self._stored()
        self._ahead = bytearray()

    def peek(self, size: int) -> bytes:
        self._fill(size)
        return bytes(self._ahead[:size])

    def take(self, size: int) -> bytes:
        """Fewer bytes at the end of the file. Memory follows what is there, not what is asked for."""
        self._fill(size)
        with memoryview(self._ahead) as ahead:
            taken = bytes(ahead[:size])
        del self._ahead[:size]
        self.offset += len(taken)
        return taken

    def skip(self, size: int) -> bool:
        """Whether that many bytes were there."""
        while size > 0 and (taken := len(self.take(min(size, BLOCK_BYTES)))):
            size -= taken
        return size <= 0

    def _fill(self, size: int) -> None:
        while len(self._ahead) < size and (block := next(self._blocks, b"")):
            self._ahead += block

    def _stored(self) -> Iterator[bytes]:
        try:
            with self._file.path.open("rb") as stream:
                while block := stream.read(BLOCK_BYTES):
                    yield block
        except OSError as error:
            raise self._file.error(f"cannot be read: {error.strerror}") from None

    def _inflated(self) -> Iterator[bytes]:
        room, size = limits.unpacked_room(self._file.path.stat().st_size), 0
        inflater = zlib.decompressobj(EITHER_WRAPPER)
        for block in self._stored():
            # Small steps bound what one call gives, and what is lost with a call that fails.
            for at in range(0, len(block), HEAD_BYTES):
                packed = block[at : at + HEAD_BYTES]
                while packed:
                    inflater = zlib.decompressobj(EITHER_WRAPPER) if inflater.eof else inflater
                    try:
                        unpacked = inflater.decompress(packed)
                    except zlib.error as error:
                        self.damage = f"its compressed data is damaged after {size:,} bytes ({error})"
                        return
                    size, packed = size + len(unpacked), inflater.unused_data
                    if size > room:
                        cause = f"unpacks to more than the limit of {room:,} bytes; unpack it yourself"
                        raise LimitError(f"{self._file.name}: {cause}")
                    if unpacked:
                        yield unpacked
        if not inflater.eof:
            self.damage = f"its compressed data is cut short after {size:,} bytes"
