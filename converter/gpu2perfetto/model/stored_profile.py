"""The form in which a trace holds its profiles. Every later release must read it.

docs/contributing/stored-profiles.md specifies it.
Records are stored by column, as JSON, by way of their type hints. So a field that is added to `Profile` is stored with
no change here. It must have a default, or allow None or no rows, since older traces lack it.
"""

import dataclasses
import json
import math
import sys
import types
import typing
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from gpu2perfetto.common.columns import Array, Column, Columns, Groups, Picked, amended, objects, repeated
from gpu2perfetto.common.errors import LimitError
from gpu2perfetto.model.capture import Kernel
from gpu2perfetto.model.code import SourceTexts
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.profile import ListedInstruction, Profile, Rows
from gpu2perfetto.model.sources import Source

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
    problems: Rows[LocatedProblem]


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


class Form(NamedTuple):
    """How a field is stored: as `scalars` of these types, as a `record`, or as the `item`s of a `container`.

    A record that may be absent is an item with no container.
    """

    scalars: frozenset[type] = frozenset()
    record: Any = None
    container: Any = None
    item: "Form | None" = None

    @classmethod
    def of(cls, hint: Any) -> "Form":
        origin, arguments = typing.get_origin(hint), typing.get_args(hint)
        choices = arguments if origin in (types.UnionType, typing.Union) else (hint,)
        if all(choice in _SCALARS for choice in choices):
            return cls(frozenset().union(*map(_SCALARS.__getitem__, choices)))
        if origin is None:
            return cls(record=hint)
        return cls(container=None if len(choices) > 1 else origin, item=cls.of(arguments[origin is dict]))


@cache
def stored_fields(record: Any) -> dict[str, Form]:
    """A dataclass's fields and their forms. The listing comes first, because other columns refer to it."""
    hints = typing.get_type_hints(record)
    names = sorted((field.name for field in dataclasses.fields(record)), key=lambda name: name != "listing")
    return {name: Form.of(hints[name]) for name in names}


class _List(NamedTuple):
    """A stored list as a column, with its length, the types of its values, and the largest of its numbers."""

    column: Column
    length: int
    types: set[type]
    largest: float


class RecordDecoder:
    """The reader of a trace's records. It raises ValueError for whatever the type hints do not allow.

    The records share the columns of the lists that they share, so only `most_values` distinct values are held.
    """

    def __init__(self, most_values: float = math.inf) -> None:
        self._lists: list[_List] = []
        self._tuples: dict[str, Array] = {}  # the columns of tuples, by what stands for them
        self._listing = Columns.of(ListedInstruction)
        self._most_values = self._values_left = most_values

    def parse(self, line: bytes) -> dict[str, Any]:
        """Every line must be parsed, in order, since later ones refer to its lists."""
        try:
            document = json.loads(line)
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        if not (isinstance(document, dict) and isinstance(document.get("lists"), list)):
            raise ValueError("a line is not a record")
        self._lists += map(self._as_column, document.pop("lists"))
        return document

    def record(self, columns: Any, record: Any) -> Any:
        self._listing = Columns.of(ListedInstruction)
        return self._table(columns, record, 1)[0]

    def dispatch(self, capture: Any) -> int | None:
        """A stored capture's dispatch, by which it can be passed over unread."""
        profile = capture.get("profile") if isinstance(capture, dict) else None
        column = profile.get("dispatch") if isinstance(profile, dict) else None
        dispatch: int | None = self._cells(column, Form.of(int | None), 1, "dispatch")[0]
        return dispatch

    def _hold(self, values: int) -> None:
        self._values_left -= values
        if self._values_left < 0:
            raise LimitError(f"the stored profiles have more than the limit of {self._most_values:,} values")

    def _as_column(self, values: Any) -> _List:
        """Most figures of a listing are 0, and most of its texts repeat."""
        if not isinstance(values, list):
            raise ValueError("a column is not a list")
        kinds = set(map(type, values))
        numbers = values if kinds == {int} else [value for value in values if type(value) in (int, float)]
        largest = max(max(numbers), -min(numbers)) if numbers else 0
        if kinds == {int} and largest < 2**63:
            column = np.array(values, np.int64)
            self._hold(len(filled := column.nonzero()[0]))
            cells = amended(repeated(0, len(values)), len(values), filled, column[filled])
            return _List(cells, len(values), kinds, largest)
        self._hold(len(values))
        has_nan = float in kinds and any(map(math.isnan, (value for value in numbers if type(value) is float)))
        cells = objects(sys.intern(value) if type(value) is str else value for value in values)
        return _List(cells, len(values), kinds, math.inf if has_nan else largest)

    def _scalars(self, stored: Any, form: Form, count: int, name: str) -> Column:
        values = (
            self._lists[stored] if type(stored) is int and 0 <= stored < len(self._lists) else self._as_column(stored)
        )
        if values.length != count:
            raise ValueError(f"{name} does not have {count:,} values")
        if not values.types <= form.scalars:
            raise ValueError(f"{name} has a value of the wrong type")
        # Other figures are squared and summed, but a counter's value is only shown.
        if values.largest >= (sys.float_info.max if name == "value" else 2**63):
            raise ValueError(f"{name} has a number out of range")
        return values.column

    def _cells(self, stored: Any, form: Form, count: int, name: str) -> list[Any]:
        self._hold(count)
        cells: list[Any] = self._column(stored, form, count, name)[np.arange(count)].tolist()
        return cells

    def _column(self, stored: Any, form: Form, count: int, name: str) -> Column:
        if form.scalars:
            return self._scalars(stored, form, count, name)
        if form.item is None:
            return objects(self._table(stored, form.record, count))
        if not isinstance(stored, dict):
            raise ValueError(f"{name} is not an object")
        key = f"{count} {form} {stored}" if form.container is tuple and form.item.scalars else ""
        if key in self._tuples:
            return self._tuples[key]
        lengths = self._cells(stored.get("lengths"), Form.of(int), count, name)
        if min(lengths) < 0:
            raise ValueError(f"{name} has a negative length")
        total, items = sum(lengths), stored.get("items")
        if total > self._most_values:
            self._hold(total)
        if form.item.record and form.container is not dict:
            table = self._table(items, form.item.record, total) if total else Columns.of(form.item.record)
            if form.container is not Columns:
                self._hold(total)
                return Groups(np.array(lengths), table, optional=form.container is None)
            self._listing = table if name == "listing" else self._listing
            return objects([table])
        cells: Iterator[Any] = iter(self._cells(items, form.item, total, name) if total else ())
        if form.container is dict:
            cells = zip(self._cells(stored.get("keys"), Form.of(str), total, name), cells, strict=True)
        column = objects(form.container(islice(cells, length)) for length in lengths)
        return self._tuples.setdefault(key, column) if key else column

    def _table(self, stored: Any, record: Any, count: int) -> Columns[Any]:
        """Columns that this release does not know are passed over."""
        if not isinstance(stored, dict):
            raise ValueError(f"a table of {record.__name__} is not an object")
        columns: dict[str, Column] = {}
        listed = self._listed_rows(stored, count) if "@rows" in stored else None
        for name, form in stored_fields(record).items():
            if stored.get(name) == LISTED and listed is not None and stored_fields(ListedInstruction).get(name) == form:
                columns[name] = Picked(self._listing.columns[name], listed)
            elif name in stored:
                columns[name] = self._column(stored[name], form, count, name)
        if not columns:  # or nothing would bear the count out
            raise ValueError(f"a table of {record.__name__} has no columns")
        absent = (field for field in dataclasses.fields(record) if field.name not in columns)
        return Columns(
            record, count, columns | {field.name: repeated(_absent(record, field), count) for field in absent}
        )

    def _listed_rows(self, stored: dict[str, Any], count: int) -> Array:
        rows = np.array(self._cells(stored["@rows"], Form.of(int), count, "@rows"))
        if not 0 <= rows.min() <= rows.max() < len(self._listing):
            raise ValueError("a table refers to an instruction that is not listed")
        return rows


def _absent(record: Any, field: "dataclasses.Field[Any]") -> Any:
    """The value of a field that was added after the trace was written."""
    form = stored_fields(record)[field.name]
    if field.default is not dataclasses.MISSING:
        return field.default
    if type(None) in form.scalars or (form.item and form.container is None):
        return None
    if form.item:
        return Columns.of(form.item.record) if form.container is Columns else form.container()
    raise ValueError(f"{field.name} is missing")
