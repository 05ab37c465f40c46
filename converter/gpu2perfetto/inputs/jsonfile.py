"""The one place where JSON is read."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import simdjson

from gpu2perfetto.common import limits
from gpu2perfetto.common.errors import LimitError
from gpu2perfetto.common.text import shortened
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.table import Ints

_STRINGS_AND_BRACKETS = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|\[[^\[\]{}"]*+\]|[\[\]{}]', re.DOTALL)
_CLOSERS = {"[": "]", "{": "}"}


def as_text(data: bytes) -> str:
    return data.decode(json.detect_encoding(data), "replace")


def parse(file: File, salvage: list[Problem] | None = None, parser: simdjson.Parser | None = None) -> Any:
    """The file's value, with objects and arrays as simdjson's lazy proxies.

    With `salvage`, a file that is cut short gives what is whole in it, and a problem is added to that list.
    A `parser` saves allocating one, and can be used again once the proxies are gone.
    """
    return _parse(file, salvage, parser or simdjson.Parser(), recursive=False)


def load(file: File, salvage: list[Problem] | None = None) -> Any:
    """Like `parse`, with dicts and lists."""
    return _parse(file, salvage, simdjson.Parser(), recursive=True)


def _parse(file: File, salvage: list[Problem] | None, parser: Any, recursive: bool) -> Any:
    text = as_text(file.read())
    try:
        return parser.parse(text, recursive)
    except (ValueError, RuntimeError) as error:
        if "DEPTH_ERROR" in str(error):
            raise LimitError(f"{file.name}: JSON is nested deeper than the limit of {limits.JSON_DEPTH}") from None
        cause = _fault(text) or f"is not usable JSON ({error})"
    if salvage is not None and (whole := _closed(text)):
        try:
            value = parser.parse(whole, recursive)
        except (ValueError, RuntimeError):
            raise file.error(cause) from None
        salvage.append(Problem("cut_short", "is cut short; what comes before the cut is kept", file.name))
        return value
    raise file.error(cause)


def _fault(text: str) -> str | None:
    """simdjson does not say where a fault is."""
    if not text.strip():
        return "is empty"
    if text.startswith("version https://git-lfs"):
        return "is a Git LFS pointer in place of the file; run git lfs pull"
    constants: list[str] = []
    try:
        json.loads(text, parse_constant=constants.append)
    except json.JSONDecodeError as error:
        return f"is cut short or not JSON: {error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
    except (RecursionError, ValueError):
        pass
    return f"has {constants[0]} in place of a number" if constants else None


def _closed(text: str) -> str | None:
    """The text up to its last closing bracket, with the brackets that are open there closed."""
    still_open = ""
    cut, closers = 0, ""
    for match in _STRINGS_AND_BRACKETS.finditer(text):
        token = match[0]
        if token in _CLOSERS:
            still_open = _CLOSERS[token] + still_open[: limits.JSON_DEPTH]
        elif token[0] != '"':
            still_open = still_open if token[0] == "[" else still_open[1:]
            cut, closers = match.end(), still_open
    return text[:cut] + closers if closers else None


@contextmanager
def shaped(file: File, part: str) -> Iterator[None]:
    """Turns the errors of using a value that has another shape than expected into a message."""
    try:
        yield
    except KeyError as error:
        raise file.error(f"{part} lacks the key {error}") from None
    except (TypeError, ValueError, IndexError, AttributeError, OverflowError) as error:
        raise file.error(f"{part} does not have the expected form ({error})") from None


def integer_rows(rows: Any, width: int) -> Ints:
    """A parsed array of equally long rows of integers as a grid, of `width` columns or more. Null has no rows."""
    if not rows:
        return np.empty((0, width), np.int64)
    try:
        cells = np.frombuffer(rows.as_buffer(of_type="i"), np.int64)
    except TypeError:
        row, cell = next(((n, cell) for n, one in enumerate(rows) for cell in one if type(cell) is not int), (0, None))
        raise ValueError(f"row {row} has {shortened(repr(cell), 40)} in place of a whole number") from None
    columns = len(rows[0])
    if columns < width or len(cells) != columns * len(rows):
        raise ValueError(f"every row needs the same {width} or more integers")
    return cells.reshape(-1, columns)


def within(values: Ints, low: int, high: int, what: str) -> Ints:
    """The values, if all are from `low` up to but not including `high`."""
    if len(values) and not (low <= values.min() and values.max() < high):
        row = int(np.flatnonzero((values < low) | (values >= high))[0])
        raise ValueError(f"row {row} has the impossible {what} {values[row]}")
    return values
