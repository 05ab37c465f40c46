"""Mends the streams of tinygrad, which joins those of all its launches end to end.

The hardware can stop in the middle of a token. Joined, that token would swallow the next stream's header.
"""

from itertools import pairwise

import numpy as np

from gpu2perfetto.inputs.amd.sqtt import stream
from gpu2perfetto.inputs.amd.sqtt.header import HEADER_BYTES, read_header
from gpu2perfetto.inputs.amd.sqtt.scanner import PADDING
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.rgp.parts import FileInMemory

UNIT_BYTES = stream.BUFFER_UNIT_BITS // 8  # a stream is a whole number of these


def mended(file: File) -> File:
    """The stream with zeros, which are no-ops, in place of each cut token. It is copied only if it has a join."""
    dialect, joins = read_header(file).dialect, _joins(file)
    if len(joins) < 2:
        return file
    data = bytearray(file.read())
    for begin, end in pairwise(joins):
        scanner = stream.scanner(np.frombuffer(data[begin:end] + bytes(PADDING), np.uint8), dialect, ())
        next(scanner.tokens(), None)  # none is wanted, so this goes to the end
        byte, bit = divmod(8 * begin + scanner.position, 8)
        if byte < end:
            data[byte:end] = bytes([data[byte] % 2**bit]).ljust(end - byte, b"\0")
    return FileInMemory(file, bytes(data))


def _joins(file: File) -> list[int]:
    """Where the first header stands, and stands again."""
    joins: list[int] = []
    header, offset = np.frombuffer(file.head[:HEADER_BYTES], np.uint64), 0
    with file.open() as tokens:
        while part := tokens.read(stream.PART_BYTES):
            firsts = np.frombuffer(part, np.uint64, len(part) // HEADER_BYTES)[:: UNIT_BYTES // HEADER_BYTES]
            joins += (offset + UNIT_BYTES * np.flatnonzero(firsts == header)).tolist()
            offset += len(part)
    return joins
