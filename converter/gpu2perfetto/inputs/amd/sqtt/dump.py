"""The dump command."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gpu2perfetto.inputs.amd.sqtt import gfx9_tokens, stream
from gpu2perfetto.inputs.amd.sqtt.header import HEADER_BYTES, read_header
from gpu2perfetto.inputs.amd.sqtt.layout import TokenKind, to_bits
from gpu2perfetto.inputs.amd.sqtt.scanner import PADDING
from gpu2perfetto.inputs.files import file_at

_IN_HEX = ("value", "address", "register", "mask", "code", "flags", "data", "magic", "simd_mask")


def dump(path: Path) -> Iterator[str]:
    """Yield a line for each token, in the file's order: its offset in bytes, its cycle, its name and its fields.

    The compiled scanner gives the times, and construct reads the fields. A token that begins in the middle of a byte
    has `.4` after its offset.
    """
    file = file_at(path)
    dialect, data = read_header(file).dialect, file.read()
    scanner = stream.scanner(
        np.frombuffer(data + bytes(PADDING), np.uint8), dialect, set(TokenKind), in_file_order=True
    )
    if dialect.header_bits:
        fields = gfx9_tokens.HEADER.parse(to_bits(data[:HEADER_BYTES]))
        yield _line(0, 0, "HEADER", {name: value for name, value in fields.items() if isinstance(value, int)})
    for position, time in scanner.tokens():
        token, fields = dialect.parse(data, position)
        yield _line(position, time, token.name, fields)
    if scanner.position + 8 <= scanner.end:
        yield _line(scanner.position, scanner.clock, "CUT_SHORT", {"bits": scanner.end - scanner.position})


def _line(position: int, time: int, name: str, fields: dict[str, int]) -> str:
    values = " ".join(f"{key}={value:#x}" if key in _IN_HEX else f"{key}={value}" for key, value in fields.items())
    offset = f"{position // 8:#x}{'.4' if position % 8 else ''}"
    return f"{offset:<12}{time:>10}  {name:<11} {values}".rstrip()
