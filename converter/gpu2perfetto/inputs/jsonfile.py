"""Reads JSON files, and says what is wrong with those that cannot be used."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import msgspec
import numpy as np

from gpu2perfetto.common import limits
from gpu2perfetto.common.errors import LimitError
from gpu2perfetto.common.text import shortened
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.table import Ints

_STRINGS_AND_BRACKETS = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|\[[^\[\]{}"]*+\]|[\[\]{}]', re.DOTALL)
_CLOSERS = {"[": "]", "{": "}"}
_MALFORMED = re.compile(r"JSON is malformed: (?P<what>.*) \(byte (?P<byte>\d+)\)")
_NOT_A_NUMBER = re.compile("NaN|Infinity")
_NUMBERS_AND_SPACE = b"-0123456789 \t\r\n"


def as_text(data: bytes) -> str:
    return data.decode(json.detect_encoding(data), "replace")


def load(file: File, salvage: list[Problem] | None = None, shape: Any = Any) -> Any:
    """The file's value, as dicts and lists or as the msgspec type `shape`. What a shape leaves out costs no memory.

    With `salvage`, a file that is cut short gives what is whole in it, and a problem is added to that list.
    """
    text = as_text(file.read())
    try:
        return msgspec.json.decode(text, type=shape)
    except RecursionError:
        raise LimitError(f"{file.name}: JSON is nested deeper than can be read") from None
    except msgspec.ValidationError as error:
        raise file.error(f"does not have the expected form ({error})") from None
    except msgspec.DecodeError as error:
        cause = _fault(text, str(error))
    if salvage is not None and (whole := _closed(text)):
        with suppress(msgspec.DecodeError, RecursionError):
            value = msgspec.json.decode(whole, type=shape)
            salvage.append(Problem("cut_short", "is cut short; what comes before the cut is kept", file.name))
            return value
    raise file.error(cause)


def _fault(text: str, message: str) -> str:
    """Say where the text stops being JSON. msgspec's message counts bytes."""
    if not text.strip():
        return "is empty"
    if text.startswith("version https://git-lfs"):
        return "is a Git LFS pointer in place of the file; run git lfs pull"
    malformed = _MALFORMED.fullmatch(message)
    what = malformed["what"] if malformed else "the text ends"
    before = text.encode()[: int(malformed["byte"])].decode(errors="ignore") if malformed else text
    if constant := _NOT_A_NUMBER.match(text, len(before)):
        what = f"it has {constant[0]} in place of a number"
    line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
    return f"is cut short or not JSON: {what} at line {line}, column {column}"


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
    """Turn the errors of using a value that has another shape than expected into a message."""
    try:
        yield
    except KeyError as error:
        raise file.error(f"{part} lacks the key {error}") from None
    except (TypeError, ValueError, IndexError, AttributeError, OverflowError, RecursionError) as error:
        raise file.error(f"{part} does not have the expected form ({error})") from None


def integer_rows(rows: Any, width: int) -> Ints:
    """An array of equally long rows of integers as a grid, of `width` columns or more. Null has no rows.

    Load a long array as `msgspec.Raw`, so that no Python object is made for each number.
    """
    text = msgspec.json.encode(rows)
    punctuation = text.translate(None, _NUMBERS_AND_SPACE)
    if punctuation in (b"null", b"[]") and not text.strip(b"nul[] \t\r\n"):
        return np.empty((0, width), np.int64)
    row = punctuation[1 : punctuation.find(b"]") + 1]
    columns, count = len(row) - 1, len(punctuation) // (len(row) + 1)
    if columns < width or punctuation != b"[%b]" % b",".join([b"[%b]" % (b"," * (columns - 1))] * count):
        for number, cells in enumerate(msgspec.json.decode(text, type=list[list[Any]])):
            if wrong := [cell for cell in cells if type(cell) is not int]:
                raise ValueError(f"row {number} has {shortened(repr(wrong[0]), 40)} in place of a whole number")
        raise ValueError(f"every row needs the same {width} or more integers")
    return np.fromstring(text.translate(None, b"[]"), np.int64, sep=",").reshape(count, columns)


def within(values: Ints, low: int, high: int, what: str) -> Ints:
    """The values, if all are from `low` up to but not including `high`."""
    if len(values) and not (low <= values.min() and values.max() < high):
        row = int(np.flatnonzero((values < low) | (values >= high))[0])
        raise ValueError(f"row {row} has the impossible {what} {values[row]}")
    return values
