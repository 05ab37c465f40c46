"""The form in which a trace holds its profiles. Every later release must read it, and docs/listing.md specifies it.

Records are stored by column, as JSON, by way of their type hints. So a field that is added to `Profile` is stored with
no change here. It must have a default, or allow None or no rows, since older traces lack it.
"""

import dataclasses
import json
import math
import sys
import types
import typing
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice, repeat
from operator import attrgetter
from typing import Any

from gpu2perfetto.common.errors import LimitError
from gpu2perfetto.model.capture import Kernel
from gpu2perfetto.model.code import SourceTexts
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.profile import ListedInstruction, Profile, Rows
from gpu2perfetto.model.sources import Source

PACKET_FIELD = 0x473250  # "G2P": a field of TracePacket far from Perfetto's own, which Perfetto skips
VERSION = 1  # rises only for a change that an older reader would misread; an added field is none

LISTED = "listed"  # in place of a column that equals the listing's
_SCALARS: dict[Any, set[type]] = {int: {int}, float: {int, float}, str: {str}, bool: {bool}, type(None): {type(None)}}


@dataclass(frozen=True)
class StoreHeader:
    """What a trace says about all of its profiles.

    `filters` are those of the conversion, as flags. `left_out` says what --max-size took from the profiles. `problems`
    are those of the inputs that belong to no capture.
    """

    version: int
    captures: int
    filters: str | None
    left_out: str | None
    problems: Rows[Problem]


@dataclass(frozen=True)
class StoredCapture:
    """One capture's profile, with the kernels that --kernel is matched against, and any source text."""

    profile: Profile
    kernels: Rows[Kernel]
    sources: SourceTexts


@dataclass(frozen=True)
class StoredProfiles(Source):
    """The captures of one trace that the filters chose. They are redacted only if the trace was."""

    kind = "stored"
    captures: Rows[StoredCapture]


@cache
def stored_fields(record: Any) -> dict[str, Any]:
    """A dataclass's fields and their types. The listing comes first, because other columns refer to it."""
    hints = typing.get_type_hints(record)
    names = sorted((field.name for field in dataclasses.fields(record)), key=lambda name: name != "listing")
    return {name: hints[name] for name in names}


@cache
def choices_of(hint: Any) -> tuple[Any, ...]:
    return typing.get_args(hint) if typing.get_origin(hint) in (types.UnionType, typing.Union) else (hint,)


@cache
def is_scalar(hint: Any) -> bool:
    return all(choice in _SCALARS for choice in choices_of(hint))


class RecordDecoder:
    """The reader of a trace's records. It raises ValueError for whatever the type hints do not allow."""

    def __init__(self, most_values: float = math.inf) -> None:
        self._lists: list[Any] = []
        self._listing: Sequence[ListedInstruction] = ()
        self._most_values = self._values_left = most_values

    def parse(self, line: bytes) -> dict[str, Any]:
        """Every line must be parsed, in order, since later ones refer to its lists."""
        try:
            document = json.loads(line)
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        if not (isinstance(document, dict) and isinstance(document.get("lists"), list)):
            raise ValueError("a line is not a record")
        self._lists += document["lists"]
        return document

    def record(self, columns: Any, record: Any) -> Any:
        self._listing = ()
        return self._column(columns, record, 1, record.__name__)[0]

    def dispatch(self, capture: Any) -> int | None:
        """A stored capture's dispatch, by which it can be passed over unread."""
        profile = capture.get("profile") if isinstance(capture, dict) else None
        column = profile.get("dispatch") if isinstance(profile, dict) else None
        dispatch: int | None = self._list(column, int | None, 1, "dispatch")[0]
        return dispatch

    def _column(self, stored: Any, hint: Any, count: int, name: str) -> list[Any]:
        self._values_left -= count
        if self._values_left < 0:
            raise LimitError(f"the stored profiles have more than the limit of {self._most_values:,} values")
        if is_scalar(hint):
            return self._list(stored, hint, count, name)
        if not isinstance(stored, dict):
            raise ValueError(f"{name} is not an object")
        if dataclasses.is_dataclass(hint):
            return self._table(stored, hint, count)
        lengths = self._list(stored.get("lengths"), int, count, name)
        if min(lengths) < 0:
            raise ValueError(f"{name} has a negative length")
        origin, arguments, total = typing.get_origin(hint), typing.get_args(hint), sum(lengths)
        item_hint = arguments[1] if origin is dict else arguments[0]
        items: Iterator[Any] = iter(self._column(stored.get("items"), item_hint, total, name) if total else ())
        if origin is dict:
            items = zip(self._list(stored.get("keys"), str, total, name), items, strict=True)
        if origin in (dict, tuple):
            return [origin(islice(items, length)) for length in lengths]
        return [next(items) if length else None for length in lengths]

    def _table(self, stored: dict[str, Any], record: Any, count: int) -> list[Any]:
        """Columns that this release does not know are passed over."""
        columns: dict[str, list[Any]] = {}
        for name, hint in stored_fields(record).items():
            if stored.get(name) == LISTED and stored_fields(ListedInstruction).get(name) == hint:
                columns[name] = list(map(attrgetter(name), self._listed_rows(stored, count)))
            elif name in stored:
                columns[name] = self._column(stored[name], hint, count, name)
            if record is Profile and name == "listing" and name in columns:
                self._listing = columns[name][0]
        if not columns:  # or nothing would bear the count out
            raise ValueError(f"a table of {record.__name__} has no columns")
        fields = dataclasses.fields(record)
        return list(map(record, *(columns.get(field.name) or repeat(_absent(record, field)) for field in fields)))

    def _listed_rows(self, stored: dict[str, Any], count: int) -> list[ListedInstruction]:
        rows = self._column(stored.get("@rows"), int, count, "@rows")
        if not 0 <= min(rows) <= max(rows) < len(self._listing):
            raise ValueError("a table refers to an instruction that is not listed")
        return [self._listing[row] for row in rows]

    def _list(self, stored: Any, hint: Any, count: int, name: str) -> list[Any]:
        values = self._lists[stored] if type(stored) is int and 0 <= stored < len(self._lists) else stored
        if not (isinstance(values, list) and len(values) == count):
            raise ValueError(f"{name} does not have {count:,} values")
        kinds = set(map(type, values))
        if not kinds <= set().union(*(_SCALARS[choice] for choice in choices_of(hint))):
            raise ValueError(f"{name} has a value of the wrong type")
        # Other figures are squared and summed, but a counter's value is only shown. NaN is below no bound.
        bound = sys.float_info.max if name == "value" else 2**64
        if kinds & {int, float} and not all(abs(value) < bound for value in values if value is not None):
            raise ValueError(f"{name} has a number out of range")
        return values


def _absent(record: Any, field: "dataclasses.Field[Any]") -> Any:
    """The value of a field that was added after the trace was written."""
    hint = stored_fields(record)[field.name]
    if field.default is not dataclasses.MISSING:
        return field.default
    if type(None) in choices_of(hint):
        return None
    if (origin := typing.get_origin(hint)) in (dict, tuple):
        return origin()
    raise ValueError(f"{field.name} is missing")
