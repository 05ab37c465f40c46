"""Reads a file as a stream, with no copy on disk. Beside any file's compression, it knows SmartPerf's bare zlib."""

import zlib
from collections.abc import Iterator
from contextlib import suppress

from gpu2perfetto.common import limits
from gpu2perfetto.common.errors import InputError
from gpu2perfetto.inputs.archives import UnpackLimit
from gpu2perfetto.inputs.compression import CompressionError, blocks_of
from gpu2perfetto.inputs.files import HEAD_BYTES, File

ZLIB_MAGICS = (b"\x78\x9c", b"\x78\x01", b"\x78\x5e", b"\x78\xda")
BLOCK_BYTES = 1 << 20


def head_of(file: File) -> bytes:
    """Return the first bytes of a `Stream`. A file that merely lies in a folder has none if it cannot be read."""
    try:
        head = file.head
    except InputError:
        if file.named:
            raise
        return b""
    if head.startswith(ZLIB_MAGICS):
        with suppress(zlib.error):
            return zlib.decompressobj().decompress(head, HEAD_BYTES)
    return head


class Stream:
    """The bytes of a file, from first to last. Damaged compression ends them early, and `damage` then says how."""

    def __init__(self, file: File) -> None:
        self.offset = 0
        self.damage = ""
        self._file = file
        self._blocks = self._unpacked()
        self._ahead = bytearray()

    def peek(self, size: int) -> bytes:
        self._fill(size)
        return bytes(self._ahead[:size])

    def take(self, size: int) -> bytes:
        """Take that many bytes, or fewer at the end. Memory follows what is there, not what is asked for."""
        self._fill(size)
        with memoryview(self._ahead) as ahead:
            taken = bytes(ahead[:size])
        del self._ahead[:size]
        self.offset += len(taken)
        return taken

    def skip(self, size: int) -> bool:
        """Skip that many bytes, and return whether they were there."""
        while size > 0 and (taken := len(self.take(min(size, BLOCK_BYTES)))):
            size -= taken
        return size <= 0

    def _fill(self, size: int) -> None:
        while len(self._ahead) < size and (block := next(self._blocks, b"")):
            self._ahead += block

    def _unpacked(self) -> Iterator[bytes]:
        file = self._file
        is_zlib = file.head.startswith(ZLIB_MAGICS)
        with file.stored() if file.is_compressed else file.open() as stream:
            blocks = blocks_of(stream) if file.is_compressed else iter(lambda: stream.read(BLOCK_BYTES), b"")
            limit = UnpackLimit(file.path.stat().st_size, limits.UNPACKED_BYTES)
            try:
                for block in _inflated(blocks) if is_zlib else blocks:
                    limit.bytes += len(block) if is_zlib or file.is_compressed else 0
                    limit.check(file.name)
                    yield block
            except CompressionError as error:
                self.damage = str(error)


def _inflated(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Inflate zlib in small steps, which bound what one call gives, and what is lost with a call that fails."""
    inflater, size = zlib.decompressobj(), 0
    for packed in (block[at : at + HEAD_BYTES] for block in blocks for at in range(0, len(block), HEAD_BYTES)):
        while packed:
            inflater = zlib.decompressobj() if inflater.eof else inflater
            try:
                unpacked = inflater.decompress(packed)
            except zlib.error as error:
                raise CompressionError(f"its compressed data is damaged after {size:,} bytes ({error})") from None
            size, packed = size + len(unpacked), inflater.unused_data
            if unpacked:
                yield unpacked
    if not inflater.eof:
        raise CompressionError(f"its compressed data is cut short after {size:,} bytes")
