"""Turns profiles into the lines that `stored_profile` describes and reads."""

import typing
from collections.abc import Sequence
from hashlib import blake2b
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec

from gpu2perfetto.common.columns import Columns, Groups
from gpu2perfetto.common.text import printable
from gpu2perfetto.model.profile import ListedInstruction, Location, rows_in
from gpu2perfetto.model.stored_profile import LISTED, Form, StoredCapture, StoreHeader, stored_fields

SHORTEST_SHARED = 8  # values in a list


class RecordEncoder:
    """The writer of a trace's records. A long list is written once, so that dispatches of a kernel share their code."""

    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = {}  # of the lists, by digest
        self._new_lists: list[bytes] = []
        self._listing = Columns.of(ListedInstruction)

    def line(self, key: str, record: StoreHeader | StoredCapture) -> list[bytes]:
        """Encode a record. Its line comes in pieces, since that of a long listing takes tens of megabytes."""
        table = msgspec.json.encode({key: self._records([record], type(record))})
        lists, self._new_lists = self._new_lists, []
        return [b'{"lists":[', *[piece for text in lists for piece in (b",", text)][1:], b"],", table[1:], b"\n"]

    def _list(self, values: Sequence[Any]) -> Any:
        if len(values) < SHORTEST_SHARED:
            return values
        text = msgspec.json.encode(values)
        if (digest := blake2b(text, digest_size=16).digest()) not in self._numbers:
            self._numbers[digest] = len(self._numbers)
            self._new_lists.append(text)
        return self._numbers[digest]

    def _column(self, cells: Sequence[Any], form: Form) -> Any:
        if str in form.scalars:
            return self._list([printable(cell) if type(cell) is str else cell for cell in cells])
        if form.item is None:
            return self._records(cells, form.record) if form.record else self._list(cells)
        stored = {}
        if form.container is dict:
            stored["keys"] = self._list([printable(key) for cell in cells for key in cell])
            cells = [cell.values() for cell in cells]
        elif form.container is None:
            cells = [() if cell is None else (cell,) for cell in cells]
        stored["lengths"] = self._list(list(map(len, cells)))
        items = cells[0] if form.container is Columns else list(chain.from_iterable(cells))
        if form.item.record is ListedInstruction:
            self._listing = typing.cast(Columns[ListedInstruction], items)
        return stored | {"items": self._column(items, form.item)} if len(items) else stored

    def _records(self, records: Sequence[Any], record: Any) -> dict[str, Any]:
        if isinstance(records, Columns):
            return self._table(records)
        fields = stored_fields(record).items()
        return {name: self._column(list(map(attrgetter(name), records)), form) for name, form in fields}

    def _table(self, table: Columns[Any]) -> dict[str, Any]:
        """A table about instructions names its rows in the listing, and leaves out what the listing has."""
        kind: Any = table.kind
        stored, fields = {}, stored_fields(kind)
        if issubclass(kind, Location) and table is not self._listing:
            rows = rows_in(self._listing, table.column("code_object"), table.column("pc"))
            if rows.min() >= 0:
                listed = (name for name in fields if name in self._listing.columns)
                stored = {"@rows": self._list(rows.tolist()), **dict.fromkeys(listed, LISTED)}
        for name, form in fields.items():
            if name in stored:
                continue
            if isinstance(groups := table.columns[name], Groups):
                stored[name] = {"lengths": self._list(groups.lengths.tolist())}
                stored[name] |= {"items": self._table(groups.items)} if groups.items else {}
            else:
                cells = table.column(name).tolist()
                stored[name] = self._list(cells) if form.item is None else self._column(cells, form)
        return stored
