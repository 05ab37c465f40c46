"""Writes the figures of a long table as JSON, for which Python's own formatting is slow."""

from typing import Any

import cython
from cython.cimports.gpu2perfetto.compiled.types import Bytes, i64, u64
from cython.cimports.libc.string import memcpy

MOST_CHARACTERS = cython.declare(i64, 21)  # of a number of 64 bits, with its sign and a comma


def rows_text(openings: tuple[bytes, ...], columns: list[tuple[int, ...]], closings: list[bytes]) -> str:
    """Each row's opening, its numbers with a comma after each, and its closing. The bytes are UTF-8."""
    room: i64 = sum(map(len, openings)) + sum(map(len, closings)) + MOST_CHARACTERS * len(columns) * len(openings)
    buffer: Any = bytearray(room)
    start: Bytes = buffer
    at: Bytes = start
    row: i64
    for row in range(len(openings)):
        at = with_text(at, openings[row])
        for column in columns:
            at = with_number(at, column[row])
        at = with_text(at, closings[row])
    return start[: at - start].decode()


@cython.cfunc
def with_text(at: Bytes, text: Any) -> Bytes:
    first: Bytes = text
    size: i64 = len(text)
    memcpy(at, first, size)
    return at + size


@cython.cfunc
def with_number(at: Bytes, number: i64) -> Bytes:
    at[0] = ord("-")
    at += number < 0
    magnitude: u64 = -number if number < 0 else number
    digits: i64 = 1
    rest: u64 = magnitude // 10
    while rest:
        digits, rest = digits + 1, rest // 10
    place: i64
    for place in range(digits - 1, -1, -1):
        at[place], magnitude = ord("0") + magnitude % 10, magnitude // 10
    at[digits] = ord(",")
    return at + digits + 1
