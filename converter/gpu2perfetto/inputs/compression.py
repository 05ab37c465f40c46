"""The one place that knows how a whole file can be compressed: gzip, zstd, xz or bzip2."""

import io
import re
from collections.abc import Iterator
from importlib import import_module
from typing import IO, cast

from gpu2perfetto.common.text import printable

SUFFIXES = (".gz", ".zst", ".zstd", ".xz", ".bz2")
MAGIC_BYTES = 10
BLOCK_BYTES = 1 << 16  # also the most that is lost before a damaged place

_MAGIC = re.compile(
    rb"(?P<gzip>\x1f\x8b\x08)|(?P<lzma>\xfd7zXZ\0)|(?P<bz2>BZh[1-9]1AY&SY)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"  # pzstd begins with a frame that is to be skipped
)


class CompressionError(Exception):
    """Compressed data ends early or is not valid. The message is a cause, without the file's name."""


def is_compressed(head: bytes) -> bool:
    return _MAGIC.match(head) is not None


def without_suffix(name: str) -> str:
    return name.rpartition(".")[0] if name.lower().endswith(SUFFIXES) else name


def decompressing(stored: IO[bytes]) -> io.BufferedIOBase:
    """Return the stream inside the compression, or the stream itself if its first bytes show none."""
    magic = _MAGIC.match(stored.read(MAGIC_BYTES))
    stored.seek(0)
    if not magic:
        return cast(io.BufferedIOBase, stored)
    module = import_module("gpu2perfetto.common.compat").zstd if magic["zstd"] else import_module(str(magic.lastgroup))
    return cast(io.BufferedIOBase, module.open(stored))


def blocks_of(stored: IO[bytes], block_bytes: int = BLOCK_BYTES) -> Iterator[bytes]:
    """Yield what is inside the compression. All that precedes a damaged place comes before the error is raised."""
    size = 0
    try:
        with decompressing(stored) as stream:
            while block := stream.read1(block_bytes):
                size += len(block)
                yield block
    except EOFError:
        raise CompressionError(f"its compressed data is cut short after {size:,} bytes") from None
    except Exception as error:  # each library has errors of its own
        detail = printable(str(error))
        raise CompressionError(f"its compressed data is damaged after {size:,} bytes ({detail})") from None
