from typing import Any

from gpu2perfetto.readers.amd.sqtt.scanner import Scanner as Scanner

class Shape:
    kind: int
    bits: int
    bias: int
    wanted: int
    offset: list[int]
    mask: list[int]

class Cursor:
    data: Any
    position: int
    shape: Shape

def bits_at(data: Any, position: int) -> int: ...
def token_at(scanner: Scanner, position: int) -> Cursor: ...
def get(token: Cursor, field: int) -> int: ...
