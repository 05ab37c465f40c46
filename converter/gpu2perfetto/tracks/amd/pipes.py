"""Draws what each traced SIMD's pipes do, and the memory instructions of its neighbour."""

from itertools import pairwise

import numpy as np

from gpu2perfetto.analysis.usage import utilisation
from gpu2perfetto.model.se_analysis import Busy, Pipe
from gpu2perfetto.model.se_trace import OtherSimd
from gpu2perfetto.model.table import run_starts
from gpu2perfetto.perfetto.batches import ArgColumn, Samples, Slices
from gpu2perfetto.perfetto.labels import Labels
from gpu2perfetto.tracks.amd.labels import other_simd_labels, pipe_labels
from gpu2perfetto.tracks.amd.se_tracks import SeTracks
from gpu2perfetto.tracks.budget import Tier


def draw_pipes(se_tracks: SeTracks, busy: Busy) -> None:
    labels = pipe_labels(se_tracks.capture_tracks.number)
    for rows in pairwise([*run_starts(busy.simd).tolist(), len(busy)]):
        _draw_simd(se_tracks, busy.take(slice(*rows)), labels)


def _draw_simd(se_tracks: SeTracks, busy: Busy, labels: Labels) -> None:
    capture_tracks, canvas = se_tracks.capture_tracks, se_tracks.capture_tracks.canvas
    bounds, span = np.append(run_starts(busy.pipe), len(busy)), (int(busy.begin.min()), int(busy.end.max()))
    cycles, percent = np.stack([utilisation(busy.take(slice(*rows)), *span) for rows in pairwise(bounds)], axis=1)
    if not capture_tracks.budget.admit_one(Tier.PIPES, len(busy), cycles.size):
        capture_tracks.left_out["pipe periods"] += len(busy)
        return
    simd, pipes = int(busy.simd[0]), list(map(Pipe, busy.pipe[bounds[:-1]]))
    tracks = [capture_tracks.gpu.pipe(se_tracks.se, simd, pipe) for pipe in pipes]
    counters = [capture_tracks.gpu.utilisation(se_tracks.se, simd, pipe) for pipe in pipes]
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
    tracks = [capture_tracks.gpu.other_simd(se_tracks.se, cu) for cu in cus.tolist()]
    labels = other_simd_labels(capture_tracks.number, se_tracks.se)
    arg_columns = [ArgColumn("cu", table.cu), ArgColumn("cycle", table.time), ArgColumn("cycles", table.duration)]
    begin, end = se_tracks.clock(table.time), se_tracks.clock(table.time + table.duration)
    capture_tracks.canvas.slices(Slices(tracks, track, begin, end, labels, table.category, arg_columns))
