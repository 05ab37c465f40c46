"""Stores a capture's sums for SQL, as JSON. As slices of their own, they would use up the budget."""

import json

from gpu2perfetto.model.by_column import column_of
from gpu2perfetto.model.profile import Profile
from gpu2perfetto.perfetto.canvas import Span
from gpu2perfetto.perfetto.labels import Label, Verbatim
from gpu2perfetto.text import printable
from gpu2perfetto.tracks import schema
from gpu2perfetto.tracks.amd.se_tracks import CaptureTracks
from gpu2perfetto.tracks.budget import Tier

ROWS_PER_SLICE = 2000
EVENTS_PER_ROW = 4  # a row takes about as many bytes as so many events


def draw_totals(tracks: CaptureTracks, ts: int, profile: Profile) -> None:
    """The rows of att_hotspot, and those of the report's tables that the ready-made queries read."""
    rows = list(zip(*(column_of(profile.listing, name) for name in schema.HOTSPOT), strict=True))
    parts = [{"rows": _json(rows[first : first + ROWS_PER_SLICE])} for first in range(0, len(rows), ROWS_PER_SLICE)]
    if not tracks.budget.admit_one(Tier.TOTALS, len(parts), EVENTS_PER_ROW * len(rows)):
        tracks.left_out["rows of att_hotspot"] += len(rows)
        parts = []
    tables = {
        name: [[getattr(row, column) for column in columns] for row in _rows(getattr(profile, name))]
        for name, columns in schema.SUMS.items()
    }
    if tracks.budget.admit_one(Tier.TOTALS, 1, EVENTS_PER_ROW * sum(map(len, tables.values()))):
        parts.append({"tables": _json(tables)})
    else:
        tracks.left_out["tables of sums"] += len(tables)
    if spans := [Span(ts, ts, Label("totals", "totals", args={"capture": tracks.number, **part})) for part in parts]:
        tracks.canvas.labelled(tracks.gpu.child(schema.TOTALS), spans)


def _rows(table: object) -> tuple[object, ...]:
    return table if isinstance(table, tuple) else (table,)


def _json(value: object) -> Verbatim:
    return Verbatim(printable(json.dumps(value, ensure_ascii=False, separators=(",", ":"))))
