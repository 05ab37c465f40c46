"""Draws what each traced SIMD's pipes do, and the memory instructions of its neighbour."""

from itertools import pairwise

import numpy as np

from gpu2perfetto.analysis.usage import utilisation
from gpu2perfetto.model.se_analysis import PIPE_NAMES, Busy, Pipe
from gpu2perfetto.model.se_trace import SIMDS, Category, OtherSimd
from gpu2perfetto.model.table import run_starts
from gpu2perfetto.perfetto import colours
from gpu2perfetto.perfetto.batches import ArgColumn, Samples, Slices
from gpu2perfetto.perfetto.labels import Label, Labels
from gpu2perfetto.tracks.amd.detail import CATEGORY_COLOURS, MATRIX_COLOUR
from gpu2perfetto.tracks.amd.layout import RANKS_PER_SIMD, SeTracks
from gpu2perfetto.tracks.budget import Tier

_COLOURS = (MATRIX_COLOUR, colours.GREEN, colours.TEAL, colours.MUSTARD, colours.BLUE)
_DESCRIPTION = (
    "Modelled: a pipe works on one instruction at a time, from its issue. The matrix unit's time on gfx9 comes from "
    "the instruction's shape; the others have only the time to issue. SQL: att_pipe"
)
_OTHER_SIMD = "Memory instructions of the SIMD that shares the traced one's memory path. SQL: att_other_simd"


def draw_pipes(se_tracks: SeTracks, busy: Busy) -> None:
    """The matrix lane stands in plain view above its SIMD's slots, and the others in a group below them."""
    labels = Labels.of([Label(PIPE_NAMES[pipe], colour=_COLOURS[pipe]) for pipe in Pipe])
    for rows in pairwise([*run_starts(busy.simd).tolist(), len(busy)]):
        _draw_simd(se_tracks, busy.take(slice(*rows)), labels)


def _draw_simd(se_tracks: SeTracks, busy: Busy, labels: Labels) -> None:
    capture_tracks, canvas = se_tracks.capture_tracks, se_tracks.capture_tracks.canvas
    bounds, span = np.append(run_starts(busy.pipe), len(busy)), (int(busy.begin.min()), int(busy.end.max()))
    cycles, percent = np.stack([utilisation(busy.take(slice(*rows)), *span) for rows in pairwise(bounds)], axis=1)
    if not capture_tracks.budget.admit_one(Tier.PIPES, len(busy), cycles.size):
        capture_tracks.left_out["pipe periods"] += len(busy)
        return
    cu, simd = divmod(int(busy.simd[0]), SIMDS)
    parent, rank = se_tracks.traced_cu(cu), simd * RANKS_PER_SIMD
    group = canvas.track(parent, f"SIMD {simd} pipes (modelled)", rank + RANKS_PER_SIMD - 1)
    tracks, counters = [], []
    for pipe in map(Pipe, busy.pipe[bounds[:-1]]):
        name = f"SIMD {simd} {PIPE_NAMES[pipe]}"
        home, order = (parent, rank) if pipe == Pipe.MATRIX else (group, 2 * pipe)
        tracks.append(canvas.track(home, f"{name} (modelled)", order, _DESCRIPTION))
        counters.append(
            canvas.counter_track(group, f"{name} utilisation (modelled)", 2 * pipe + 1, unit="%", scale="%")
        )
    positions = np.arange(len(tracks), dtype=np.int8)
    arg_columns = [ArgColumn("cycles", busy.end - busy.begin)] if se_tracks.clock.curve else []
    begin, end = se_tracks.clock(busy.begin), se_tracks.clock(busy.end)
    capture_tracks.end = max(capture_tracks.end, int(end.max()))
    canvas.slices(Slices(tracks, np.repeat(positions, np.diff(bounds)), begin, end, labels, busy.pipe, arg_columns))
    canvas.samples(
        Samples(counters, np.repeat(positions, cycles.shape[1]), se_tracks.clock(cycles.ravel()), percent.ravel())
    )


def draw_other_simd(se_tracks: SeTracks, table: OtherSimd) -> None:
    capture_tracks = se_tracks.capture_tracks
    if not capture_tracks.budget.admit_one(Tier.PIPES, len(table)):
        capture_tracks.left_out["instructions of the other SIMD"] += len(table)
        return
    table = table.take(np.argsort(table.cu, kind="stable"))
    cus, track = np.unique(table.cu, return_inverse=True)
    rank = SIMDS * RANKS_PER_SIMD
    tracks = [
        capture_tracks.canvas.track(se_tracks.traced_cu(cu), "Other SIMD memory", rank, _OTHER_SIMD)
        for cu in cus.tolist()
    ]
    args = {"capture": capture_tracks.number, "se": se_tracks.se}
    labels = Labels.of([Label(category.name, "other SIMD", CATEGORY_COLOURS[category], args) for category in Category])
    arg_columns = [ArgColumn("cu", table.cu), ArgColumn("cycle", table.time), ArgColumn("cycles", table.duration)]
    begin, end = se_tracks.clock(table.time), se_tracks.clock(table.time + table.duration)
    capture_tracks.canvas.slices(Slices(tracks, track, begin, end, labels, table.category, arg_columns))
