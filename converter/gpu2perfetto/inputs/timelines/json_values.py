"""Decodes the pieces of text that the JSON scanner leaves as they stand. Every piece has some value."""

import json
import re
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from gpu2perfetto.model.compilations import Value, as_value

MISSING = -(2**63)  # a time or an id that an event lacks
LATEST_NS = 2**62
SEPARATOR = b"\xff"  # ends each piece of a numbered text, and is in no UTF-8

_DECODER = json.JSONDecoder(strict=False)
_SURE_ESCAPE = re.compile(r'\\(["\\])')
_UNESCAPED_DRIVE = re.compile(r'"[A-Z]:\\[bfnrt]')
_NOT_FINITE = re.compile(r"[-+]?(?:inf|infinity|nan)", re.IGNORECASE)


def pieces_of(text: bytes) -> list[bytes]:
    return text.split(SEPARATOR)[:-1]


def decoded(piece: bytes) -> Any:
    """Return the piece's JSON value, or else its text.

    A string with an escape that JSON lacks, or with one after a drive letter, was written without escaping, as PyTorch
    does with Windows paths. So its `\\t` is no tab either.
    """
    text = piece.decode()
    if text.startswith('"') and "\\" not in text:
        return text[1:-1]
    if _UNESCAPED_DRIVE.match(text):
        return _as_written(text)
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError):
        if text.startswith('"'):
            return _as_written(text)
        return float(text) if _NOT_FINITE.fullmatch(text) else text


def _as_written(string: str) -> str:
    return _SURE_ESCAPE.sub(r"\1", string[1:-1])


def argument(piece: bytes) -> Value | None:
    try:
        return None if (value := decoded(piece)) is None else as_value(value)
    except RecursionError:
        return piece.decode()


def identifier(value: object) -> str:
    """Spell an id in one way. Writers have 7, 7.0 or "7" for the same."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def nanoseconds(microseconds: bytes) -> int:
    """Convert a number in any form, also in quotes. It gives MISSING for no number, or no possible time."""
    try:
        ns = (Decimal(microseconds.decode().strip('"')) * 1000).to_integral_value(ROUND_HALF_UP)
        return int(ns) if abs(ns) < LATEST_NS else MISSING
    except ArithmeticError:
        return MISSING
