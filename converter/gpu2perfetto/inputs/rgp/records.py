"""How the records of both containers are declared with construct, and read without trusting their counts."""

from collections.abc import Iterator
from typing import Any

from construct import Bytes, Default, Padding, Struct


class DamagedChunk(Exception):
    """A chunk contradicts its own size. The message says how, and the chunk is left out."""


def record(size: int, /, **fields: tuple[int, Any]) -> Any:
    """A Struct of `size` bytes, from each field's offset and type. A field that is not given is built as zeros."""
    parts, at = [], 0
    for name, (offset, layout) in fields.items():
        zero = bytes(layout.sizeof()) if isinstance(layout, Bytes) else 0
        parts += [Padding(offset - at)] * (offset > at) + [name / Default(layout, zero)]
        at = offset + layout.sizeof()
    return Struct(*parts, Padding(size - at))


def parse(layout: Any, data: bytes | memoryview) -> Any:
    """Older writers have shorter records, whose missing fields read as zeros."""
    size = layout.sizeof()
    return layout.parse(bytes(data[:size]).ljust(size, b"\0"))


def parse_rows(layout: Any, data: bytes | memoryview, count: int, stride: int | None = None) -> Iterator[Any]:
    """`count` records from the start of `data`, which are `stride` bytes apart."""
    size = layout.sizeof()
    stride = size if stride is None else stride
    if count and stride < size:
        raise DamagedChunk(f"its records have {stride} bytes, and need {size}")
    if count * stride > len(data):
        raise DamagedChunk(f"its {count:,} records need {count * stride:,} bytes, and it has {len(data):,}")
    return (layout.parse(data[row * stride : row * stride + size]) for row in range(count))


def text_of(field: bytes | memoryview) -> str:
    return bytes(field).partition(b"\0")[0].decode(errors="replace")
