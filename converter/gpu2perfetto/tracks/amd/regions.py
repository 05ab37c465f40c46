"""Draws the runs of waves through named regions and stages. Marker scopes are drawn with their waves."""

from collections.abc import Sequence

import numpy as np

from gpu2perfetto.analysis.region_times import Executions
from gpu2perfetto.model.profile import Region
from gpu2perfetto.model.table import run_lengths, run_starts
from gpu2perfetto.perfetto import colours
from gpu2perfetto.perfetto.batches import ArgColumn, Slices
from gpu2perfetto.perfetto.labels import Label, Labels
from gpu2perfetto.tracks import schema
from gpu2perfetto.tracks.amd.se_tracks import SeTracks
from gpu2perfetto.tracks.amd.ses import SeDrawer
from gpu2perfetto.tracks.budget import Tier

# The UI would give one colour to names that differ only in their digits, as those of stages do.
_COLOURS = (colours.BLUE, colours.MUSTARD, colours.TEAL, colours.LAVENDER, colours.DARK_GREEN, colours.PINK)
_BRIDGED = "it spans short gaps, in which the wave ran instructions that are not of this region"
NOT_BRIDGED = -1


def draw_regions(ses: dict[int, SeDrawer], regions: Sequence[Region], executions: Executions) -> None:
    """Draw one capture's executions. Nobody asked for stages, so only waves that kept their detail get those."""
    if not len(executions):
        return
    labels = Labels.of([Label(row.name, row.kind, _COLOURS[at % len(_COLOURS)]) for at, row in enumerate(regions)])
    starts = run_starts(executions.se)
    for first, count in zip(starts.tolist(), run_lengths(starts, len(executions)).tolist(), strict=True):
        drawer, table = ses[int(executions.se[first])], executions.take(slice(first, first + count))
        table.wave = table.wave - drawer.tracks.first_id
        wanted = drawer.detail.has_detail if regions[table.region[0]].kind == "stage" else drawer.drawn_waves
        kept = _admitted(drawer.tracks, table.take(wanted[table.wave]))
        drawer.tracks.capture_tracks.left_out["runs of regions"] += count - len(kept)
        if len(kept):
            _draw(drawer.tracks, kept, labels)


def _admitted(se_tracks: SeTracks, table: Executions) -> Executions:
    """Ask the budget about each wave's executions. A wave with too many keeps its first."""
    starts = run_starts(table.wave)
    counts, cohorts = run_lengths(starts, len(table)), se_tracks.cohorts[table.wave[starts]]
    kept = se_tracks.capture_tracks.budget.allot(Tier.REGIONS, counts, 0, cohorts, len(table))
    return table.take(np.arange(len(table)) < np.repeat(starts + kept, counts))


def _draw(se_tracks: SeTracks, table: Executions, labels: Labels) -> None:
    """Draw executions. One that does not lie within the region around it goes to another lane."""
    begin, end, arg_columns = se_tracks.times(table.wave, table.begin, table.end - table.begin)
    bridged = np.where(table.bridged, 0, NOT_BRIDGED)
    arg_columns += [ArgColumn("depth", table.depth, 0), ArgColumn("bridged", bridged, NOT_BRIDGED, texts=[_BRIDGED])]
    arg_columns += se_tracks.owners(table.wave, begin)
    tracks, track = se_tracks.tracks(table.wave, schema.REGIONS)
    batch = Slices(tracks, track, begin, end, labels, table.region, arg_columns, table.depth)
    se_tracks.capture_tracks.canvas.slices(batch)
