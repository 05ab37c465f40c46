"""Stores a capture's sums for SQL, as JSON. As slices of their own, they would use up the budget."""

from typing import Any

import msgspec

from gpu2perfetto.model.profile import Profile
from gpu2perfetto.perfetto.canvas import Span
from gpu2perfetto.perfetto.labels import Label, Verbatim
from gpu2perfetto.tracks import schema
from gpu2perfetto.tracks.amd.se_tracks import CaptureTracks
from gpu2perfetto.tracks.budget import Tier

ROWS_PER_SLICE = 2000
EVENTS_PER_ROW = 4  # a row takes about as many bytes as so many events


def draw_totals(tracks: CaptureTracks, ts: int, profile: Profile) -> None:
    """Draw the rows of att_hotspot, and the profile's tables that the ready-made queries read."""
    listing, parts = profile.listing, []
    firsts = range(0, len(listing), ROWS_PER_SLICE)
    if tracks.budget.admit_one(Tier.TOTALS, len(firsts), EVENTS_PER_ROW * len(listing)):
        columns = list(map(listing.column, schema.HOTSPOT))
        for first in firsts:
            cells = (column[first : first + ROWS_PER_SLICE].tolist() for column in columns)
            parts.append({"rows": _json(list(zip(*cells, strict=True)))})
    else:
        tracks.left_out["rows of att_hotspot"] += len(listing)
    tables = {
        name: [[getattr(row, item) for item in items] for row in _rows(getattr(profile, name))]
        for name, items in schema.SUMS.items()
    }
    if tracks.budget.admit_one(Tier.TOTALS, 1, EVENTS_PER_ROW * sum(map(len, tables.values()))):
        parts.append({"tables": _json(tables)})
    else:
        tracks.left_out["tables of sums"] += len(schema.SUMS)
    if spans := [Span(ts, ts, Label("totals", "totals", args={"capture": tracks.number, **part})) for part in parts]:
        tracks.canvas.labelled(tracks.gpu.child(schema.TOTALS), spans)


def _json(value: Any) -> Verbatim:
    return Verbatim(msgspec.json.encode(value).decode())


def _rows(table: object) -> tuple[object, ...]:
    return table if isinstance(table, tuple) else (table,)
