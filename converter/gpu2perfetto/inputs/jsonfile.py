"""Reads JSON files, and says what is wrong with those that cannot be used."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import msgspec
import numpy as np

from gpu2perfetto.common import limits
from gpu2perfetto.common.errors import LimitError
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.table import Ints

_STRINGS_AND_BRACKETS = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|\[[^\[\]{}"]*+\]|[\[\]{}]', re.DOTALL)
_CLOSERS = {"[": "]", "{": "}"}
_MALFORMED = re.compile(r"JSON is malformed: (?P<what>.*) \(byte (?P<byte>\d+)\)")
_NOT_A_NUMBER = re.compile("NaN|Infinity")


def as_text(data: bytes) -> str:
    return data.decode(json.detect_encoding(data), "replace")


def as_utf8(data: bytes) -> bytes:
    return data if json.detect_encoding(data) == "utf-8" else as_text(data).encode()


def load(file: File, salvage: list[LocatedProblem] | None = None, shape: Any = Any) -> Any:
    """Return the file's value, as dicts and lists or as the msgspec type `shape`, which holds no more than it names.

    With `salvage`, a file that is cut short gives what is whole in it, and a problem is added to that list.
    """
    return decode(file, as_text(file.read()), salvage, shape)


def decode(
    file: File, text: str, salvage: list[LocatedProblem] | None, shape: Any, restored: Callable[[str], str] = str
) -> Any:
    """Decode a file's text, as `load` does. If parts of it were taken out, `restored` puts them back for a message."""
    try:
        return msgspec.json.decode(text, type=shape)
    except RecursionError:
        raise LimitError(f"{file.name}: JSON is nested deeper than can be read") from None
    except msgspec.ValidationError as error:
        raise file.error(f"does not have the expected form ({error})") from None
    except msgspec.DecodeError as error:
        cause = _fault(text, str(error), restored)
    if salvage is not None and (whole := _closed(text)):
        with suppress(msgspec.DecodeError, RecursionError):
            value = msgspec.json.decode(whole, type=shape)
            salvage.append(LocatedProblem("cut_short", "is cut short; what comes before the cut is kept", file.name))
            return value
    raise file.error(cause)


def _fault(text: str, message: str, restored: Callable[[str], str]) -> str:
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
    before = restored(before)
    line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
    return f"is cut short or not JSON: {what} at line {line}, column {column}"


def _closed(text: str) -> str | None:
    """Return the text up to its last closing bracket, with the brackets that are open there closed."""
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


def within(values: Ints, low: int, high: int, what: str) -> Ints:
    """Return the values, or raise ValueError if one is not from `low` up to but not including `high`."""
    if len(values) and not (low <= values.min() and values.max() < high):
        row = int(np.flatnonzero((values < low) | (values >= high))[0])
        raise ValueError(f"row {row} has the impossible {what} {values[row]}")
    return values
