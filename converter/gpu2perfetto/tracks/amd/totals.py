"""Stores a capture's sums for SQL, as JSON. As slices of their own, they would use up the budget."""

from collections.abc import Sequence
from typing import Any

import msgspec

from gpu2perfetto.common.columns import Columns, Groups
from gpu2perfetto.model.profile import ListedInstruction, Profile
from gpu2perfetto.model.se_trace import Category
from gpu2perfetto.perfetto.labels import Label, Verbatim
from gpu2perfetto.tracks import schema
from gpu2perfetto.tracks.amd.findings import Finding
from gpu2perfetto.tracks.amd.se_tracks import CaptureTracks
from gpu2perfetto.tracks.amd.ses import SeDrawer
from gpu2perfetto.tracks.budget import Tier

ROWS_PER_SLICE = 2000
WAITS_PER_SLICE = 10_000
EVENTS_PER_ROW = 4  # a row takes about as many bytes as so many events


def draw_hotspots(tracks: CaptureTracks, ts: int, listing: Columns[ListedInstruction]) -> None:
    """Draw the rows of att_hotspot. Each slice is written before the next is made, since long code has megabytes."""
    firsts = range(0, len(listing), ROWS_PER_SLICE)
    if not tracks.budget.admit_one(Tier.TOTALS, len(firsts), EVENTS_PER_ROW * len(listing)):
        tracks.left_out["rows of att_hotspot"] += len(listing)
        return
    columns = list(map(listing.column, schema.HOTSPOT))
    for first in firsts:
        rows = list(zip(*(column[first : first + ROWS_PER_SLICE].tolist() for column in columns), strict=True))
        tracks.canvas.labelled(tracks.gpu.child(schema.TOTALS), [(ts, ts, totals_label(tracks.number, "rows", rows))])


def draw_totals(
    tracks: CaptureTracks, ses: dict[int, SeDrawer], ts: int, profile: Profile, findings: list[Finding]
) -> None:
    """Draw the rows of att_cause, and the profile's tables that the ready-made queries read."""
    tables: dict[str, Sequence[Any]] = {
        name: [[getattr(row, item) for item in items] for row in _rows(getattr(profile, name))]
        for name, items in schema.SUMS.items()
    }
    tables["causes"], waits = [_cause_row(finding, ses, ts) for finding in findings], _wait_rows(profile)
    parts = [{"waits": waits[first : first + WAITS_PER_SLICE]} for first in range(0, len(waits) or 1, WAITS_PER_SLICE)]
    if tracks.budget.admit_one(Tier.TOTALS, len(parts), EVENTS_PER_ROW * sum(map(len, tables.values())) + len(waits)):
        labels = [totals_label(tracks.number, "tables", part) for part in (tables | parts[0], *parts[1:])]
        tracks.canvas.labelled(tracks.gpu.child(schema.TOTALS), [(ts, ts, label) for label in labels])
    else:
        tracks.left_out["tables of sums"] += len(tables) + 1


def totals_label(capture: int, key: str, value: Any) -> Label:
    return Label("totals", "totals", args={"capture": capture, key: Verbatim(msgspec.json.encode(value).decode())})


def _rows(table: object) -> tuple[object, ...]:
    return table if isinstance(table, tuple) else (table,)


def _cause_row(finding: Finding, ses: dict[int, SeDrawer], capture_ts: int) -> list[Any]:
    fields = finding._asdict()
    if example := finding.example:
        se_tracks = ses[example.se].tracks
        fields["wave"] = se_tracks.first_id + example.wave
        fields["category"], fields["cycles"] = Category(example.category).name, example.duration
        fields["offset"] = max(se_tracks.clock.at(example.time), 0) - max(capture_ts, 0)
    return [fields.get(name) for name in schema.CAUSE_ROWS]


def _wait_rows(profile: Profile) -> list[tuple[Any, ...]]:
    """Give a row for each wait and memory instruction that it covered, with the items of WAIT_ROWS."""
    covers = profile.waits.columns["covers"]
    assert isinstance(covers, Groups)
    columns = [profile.waits.column(name).repeat(covers.lengths) for name in ("code_object", "pc")]
    columns += map(covers.items.column, ("code_object", "pc", "counter", "count"))
    return list(zip(*(column.tolist() for column in columns), strict=True))
