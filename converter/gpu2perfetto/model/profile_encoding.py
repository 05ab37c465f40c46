"""Turns profiles into the records that `stored_profile` describes and reads.

A long list is stored once, so that dispatches of one kernel share their code. Encoding a record takes no knowledge of
the others, and any process can do it. `ListNumbers` then puts the records of one trace together.
"""

import json
import typing
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from hashlib import sha256
from itertools import chain
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple, TypeAlias

from gpu2perfetto.model.by_column import ByColumn, Excerpt, Groups, Optionals
from gpu2perfetto.model.profile import ListedInstruction, Location
from gpu2perfetto.model.stored_profile import LISTED, StoredCapture, StoreHeader, choices_of, is_scalar, stored_fields

SHORTEST_SHARED = 8  # values in a list

_as_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
# What stands for a shared list until it has a number. No string can hold it as JSON, where quotes are escaped.
_PLACEHOLDER = {"@": 0}
_PLACEHOLDER_JSON = _as_json(_PLACEHOLDER)

_ColumnEncoder: TypeAlias = Callable[["_Encoding", Any], Any]


class SharedList(NamedTuple):
    """A long list as JSON, with a digest of that."""

    digest: bytes
    text: str


@dataclass(eq=False)
class EncodedRecord:
    """A record's JSON, in the `pieces` between which the numbers of its `lists` belong."""

    key: str
    pieces: list[str]
    lists: list[SharedList]


def encoded(key: str, record: StoreHeader | StoredCapture) -> EncodedRecord:
    encoding = _Encoding()
    kind: Any = type(record)
    columns = _encoder_of(kind)(encoding, [record])
    return EncodedRecord(key, _as_json(columns).split(_PLACEHOLDER_JSON), encoding.lists)


class ListNumbers:
    """The shared lists of one trace. A list is written with the first record that has it."""

    def __init__(self) -> None:
        self._numbers: dict[bytes, str] = {}

    def line(self, record: EncodedRecord) -> bytes:
        new, parts = [], record.pieces[:1]
        for (digest, text), piece in zip(record.lists, record.pieces[1:], strict=True):
            if digest not in self._numbers:
                self._numbers[digest] = str(len(self._numbers))
                new.append(text)
            parts += self._numbers[digest], piece
        return f'{{"lists":[{",".join(new)}],"{record.key}":{"".join(parts)}}}\n'.encode()


@cache
def _encoder_of(hint: Any) -> _ColumnEncoder:
    """The function that encodes a column of this type."""
    if is_scalar(hint):
        return _Encoding.floats if float in choices_of(hint) else partial(_Encoding.scalars, kind=str(hint))
    if typing.get_origin(hint) is None:  # a dataclass
        fields = {name: _encoder_of(field) for name, field in stored_fields(hint).items()}
        return partial(_Encoding.table, record=hint, fields=fields)
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is dict:
        return partial(_Encoding.mappings, item=_encoder_of(arguments[1]))
    return partial(_Encoding.groups if origin is tuple else _Encoding.optionals, item=_encoder_of(arguments[0]))


class _Encoding:
    """One record while it is encoded. Each method takes a column, and gives what stands for it in the JSON."""

    def __init__(self) -> None:
        self.lists: list[SharedList] = []
        self._listed: dict[str, Sequence[Any]] = {}  # the listing's columns

    def scalars(self, values: Sequence[Any], kind: str = "") -> Any:
        return values if len(values) < SHORTEST_SHARED else self._shared(_recent_list(kind, tuple(values)))

    def floats(self, values: Sequence[float | None]) -> Any:
        """These are not looked up among the recent lists, because 1 equals 1.0, but not as JSON."""
        return values if len(values) < SHORTEST_SHARED else self._shared(_shared_list(_as_json(values)))

    def _shared(self, shared: SharedList) -> Any:
        self.lists.append(shared)
        return _PLACEHOLDER

    def mappings(self, values: Sequence[dict[str, Any]], item: _ColumnEncoder) -> dict[str, Any]:
        keys = self.scalars(list(chain.from_iterable(values)))
        return {"keys": keys, **self.groups([list(value.values()) for value in values], item)}

    def optionals(self, values: Sequence[Any] | Optionals, item: _ColumnEncoder) -> dict[str, Any]:
        tables = values if isinstance(values, Optionals) else [() if value is None else (value,) for value in values]
        return self.groups(tables, item)

    def groups(self, tables: Sequence[Any] | Groups, item: _ColumnEncoder) -> dict[str, Any]:
        groups = tables if isinstance(tables, Groups) else Groups.of(tables)
        lengths = self.scalars(groups.lengths)
        return {"lengths": lengths, "items": item(self, groups.items)} if groups.items else {"lengths": lengths}

    def table(self, records: Sequence[Any], record: Any, fields: dict[str, _ColumnEncoder]) -> dict[str, Any]:
        """A table of instructions names its rows in the listing, and leaves out what the listing has."""
        if isinstance(records, Excerpt):
            columns = records.columns
            table = {"@rows": self.scalars(records.positions)} | {
                name: LISTED for name in fields if name not in columns
            }
        else:
            columns, table = _columns(records, fields), {}
            if record is ListedInstruction:
                self._listed = columns
            elif issubclass(record, Location):
                table = self._references(record, columns)
        for name, encoder in fields.items():
            if name not in table:
                table[name] = encoder(self, columns[name])
        return table

    def _references(self, record: Any, columns: dict[str, Sequence[Any]]) -> dict[str, Any]:
        if not self._listed:
            return {}
        positions = _positions(self._listed["code_object"], self._listed["pc"])
        rows = list(map(positions.get, zip(columns["code_object"], columns["pc"], strict=True)))
        if None in rows:
            return {}
        return {"@rows": self.scalars(rows)} | dict.fromkeys(self._listed_names(record, columns, rows), LISTED)

    def _listed_names(self, record: Any, columns: dict[str, Sequence[Any]], rows: list[Any]) -> Iterator[str]:
        pick = itemgetter(*rows, rows[0])  # of one row alone, it would give no tuple
        for name, hint in stored_fields(record).items():
            if stored_fields(ListedInstruction).get(name) == hint and pick(self._listed[name])[:-1] == columns[name]:
                yield name


def _columns(records: Sequence[Any], names: dict[str, Any]) -> dict[str, Sequence[Any]]:
    if isinstance(records, ByColumn):
        return records.columns
    if len(records) == 1:
        return {name: (value,) for name, value in vars(records[0]).items()}
    return {name: tuple(map(attrgetter(name), records)) for name in names}


@lru_cache(maxsize=8)
def _positions(code_objects: tuple[int, ...], pcs: tuple[int, ...]) -> dict[tuple[int, int], int]:
    return {address: position for position, address in enumerate(zip(code_objects, pcs, strict=True))}


def _shared_list(text: str) -> SharedList:
    return SharedList(sha256(text.encode()).digest(), text)


@lru_cache(maxsize=256)
def _recent_list(kind: str, values: tuple[Any, ...]) -> SharedList:
    """A listing repeats a few values thousands of times, so each is made JSON once. `kind` keeps 1 apart from True."""
    if 4 * len(distinct := set(values)) > len(values):
        return _shared_list(_as_json(values))
    texts = {value: str(value) if type(value) is int else _as_json(value) for value in distinct}
    return _shared_list(f"[{','.join(map(texts.__getitem__, values))}]")
