from typing import Any

from gpu2perfetto.inputs.amd.sqtt.scanner import TokenScanner as TokenScanner

class Shape:
    kind: int
    bits: int
    bias: int
    wanted: int
    skip: int
    offset: list[int]
    mask: list[int]

class Cursor:
    byte: Any
    shape: Shape

def bits_at(data: Any, position: int) -> int: ...
def token_at(scanner: TokenScanner, position: int) -> Cursor: ...
def position_of(scanner: TokenScanner, token: Cursor) -> int: ...
def get(token: Cursor, field: int) -> int: ...
def field_of(word: int, shape: Shape, field: int) -> int: ...

ShapeAt = Shape
