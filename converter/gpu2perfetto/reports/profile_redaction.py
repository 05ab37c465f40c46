"""Applies --redact to profiles, whose long tables stay columns."""

import os
from dataclasses import replace
from typing import Any, NamedTuple

from gpu2perfetto.common.columns import Array, Columns
from gpu2perfetto.common.redaction import Redaction
from gpu2perfetto.common.text import chain_places
from gpu2perfetto.model.code import Distinct
from gpu2perfetto.model.profile import Profile

_USERS_TEXT = ("text", "source", "function", "frames", "regions")  # the long tables' other columns are numbers, or ours


class _RedactedColumn(NamedTuple):
    """A column before and after. Holding the first keeps its id taken. `places` has one source of each folder."""

    original: Array
    redacted: Array
    places: dict[str, str]


class ProfileRedactor:
    """Redacts the profiles of one job. A column that they share is redacted once, and stays shared."""

    def __init__(self, redaction: Redaction) -> None:
        self._redaction = redaction
        self._done: dict[tuple[str, int], _RedactedColumn] = {}
        self._places: dict[str, str] = {}  # of the profile at hand, by which relative paths are found in its sentences

    def redacted(self, profile: Profile) -> Profile:
        if not self._redaction.active:
            return profile
        self._places = {}
        tables: dict[str, Any] = {
            name: table.with_arrays(self._column) for name, table in vars(profile).items() if isinstance(table, Columns)
        }
        redacted: Profile = self._tree("profile", profile)
        return replace(redacted, **tables)

    def _tree(self, name: str, value: Any) -> Any:
        return self._redaction.tree([{name: value}, {"source": list(self._places.values())}])[0][name]

    def _column(self, name: str, column: Array) -> Array:
        if name not in _USERS_TEXT:
            return column
        if (name, id(column)) not in self._done:
            cells = Distinct.of(column.tolist())
            sources = filter(None, cells.values) if name == "source" else ()
            places = {os.path.dirname(place): place for source in sources for place in chain_places(source)}
            redacted = dict(zip(cells.values, self._tree(name, cells.values), strict=True))
            self._done[name, id(column)] = _RedactedColumn(column, cells.map(redacted.__getitem__), places)
        self._places |= self._done[name, id(column)].places
        return self._done[name, id(column)].redacted
