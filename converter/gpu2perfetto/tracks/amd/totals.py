"""Stores a capture's sums for SQL, as JSON. As slices of their own, they would use up the budget."""

import json
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from gpu2perfetto.common.text import printable
from gpu2perfetto.model.by_column import column_of
from gpu2perfetto.model.profile import Location, Profile
from gpu2perfetto.model.reasons import REASON_NAMES
from gpu2perfetto.perfetto.canvas import Span
from gpu2perfetto.perfetto.labels import Label, Verbatim
from gpu2perfetto.tracks import schema
from gpu2perfetto.tracks.amd.json_rows import rows_text
from gpu2perfetto.tracks.amd.se_tracks import CaptureTracks
from gpu2perfetto.tracks.budget import Tier

ROWS_PER_SLICE = 2000
EVENTS_PER_ROW = 4  # a row takes about as many bytes as so many events

_LOCATION_COLUMNS = len(Location.__match_args__)
_OPEN = {"@": 0}  # stands for a row's figures; no string can hold it as JSON, where quotes are escaped
_CLOSINGS = {reason: f'"{reason}"],'.encode() for reason in REASON_NAMES}
_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


@dataclass(eq=False)
class Totals:
    """The rows of att_hotspot, in parts, and the report's tables that the ready-made queries read. All are JSON."""

    hotspot_parts: list[str]
    hotspot_rows: int
    tables: str
    table_rows: int


def totals_of(profile: Profile) -> Totals:
    columns, count = [column_of(profile.listing, name) for name in schema.HOTSPOT], len(profile.listing)
    firsts = range(0, count, ROWS_PER_SLICE)
    parts = [_hotspot_json([column[first : first + ROWS_PER_SLICE] for column in columns]) for first in firsts]
    tables = {
        name: [[getattr(row, item) for item in items] for row in _rows(getattr(profile, name))]
        for name, items in schema.SUMS.items()
    }
    return Totals(parts, count, printable(_json(tables)), sum(map(len, tables.values())))


def draw_totals(tracks: CaptureTracks, ts: int, totals: Totals) -> None:
    parts = [{"rows": Verbatim(part)} for part in totals.hotspot_parts]
    if not tracks.budget.admit_one(Tier.TOTALS, len(parts), EVENTS_PER_ROW * totals.hotspot_rows):
        tracks.left_out["rows of att_hotspot"] += totals.hotspot_rows
        parts = []
    if tracks.budget.admit_one(Tier.TOTALS, 1, EVENTS_PER_ROW * totals.table_rows):
        parts.append({"tables": Verbatim(totals.tables)})
    else:
        tracks.left_out["tables of sums"] += len(schema.SUMS)
    if spans := [Span(ts, ts, Label("totals", "totals", args={"capture": tracks.number, **part})) for part in parts]:
        tracks.canvas.labelled(tracks.gpu.child(schema.TOTALS), spans)


def _hotspot_json(columns: list[tuple[Any, ...]]) -> str:
    """The columns are those of a `Location`, then whole numbers, and last the reason, which needs no escaping."""
    closings = list(map(_CLOSINGS.__getitem__, columns[-1]))
    return f"[{rows_text(_openings(*columns[:_LOCATION_COLUMNS]), columns[_LOCATION_COLUMNS:-1], closings)[:-1]}]"


@lru_cache(maxsize=16)
def _openings(*locations: tuple[Any, ...]) -> tuple[bytes, ...]:
    """The text of each row up to its figures. Dispatches of one kernel share it."""
    rows = printable(_json([(*location, _OPEN) for location in zip(*locations, strict=True)])).encode()
    return tuple((rows[1:-1] + b",").split(f"{_json(_OPEN)}],".encode())[:-1])


def _rows(table: object) -> tuple[object, ...]:
    return table if isinstance(table, tuple) else (table,)
