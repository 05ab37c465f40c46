"""Draws what each traced SIMD's pipes do, and the memory instructions of its neighbour."""

import numpy as np

from gpu2perfetto.analysis.usage import covered_until
from gpu2perfetto.model.se_analysis import Busy, Pipe
from gpu2perfetto.model.se_trace import OtherSimd
from gpu2perfetto.model.table import Ints, ranges, run_starts
from gpu2perfetto.perfetto.batches import ArgColumn, Samples, Slices
from gpu2perfetto.tracks.amd.labels import other_simd_labels, pipe_labels
from gpu2perfetto.tracks.amd.se_tracks import SeTracks
from gpu2perfetto.tracks.budget import Tier

UTILISATION_STEPS = 256  # for each SIMD in each unit of work
SHORTEST_STEP = 64


def draw_pipes(se_tracks: SeTracks, busy: Busy, weight: float) -> None:
    """`weight` is what these periods stand for in the budget's forecast."""
    capture_tracks, canvas = se_tracks.capture_tracks, se_tracks.capture_tracks.canvas
    with_utilisation = capture_tracks.loaded.capture.recording is None
    if capture_tracks.budget.is_limited:
        periods = np.diff(run_starts(busy.simd), append=len(busy))
        samples = with_utilisation * np.minimum(periods, len(Pipe) * UTILISATION_STEPS)
        admitted = capture_tracks.budget.admit(Tier.PIPES, periods, samples, weight=weight)
        capture_tracks.leave_out("pipe periods", periods, admitted)
        busy = busy if admitted.all() else busy.take(np.flatnonzero(np.repeat(admitted, periods)))
    if not len(busy):
        return
    starts = run_starts(busy.simd.astype(np.int16) * len(Pipe) + busy.pipe)
    series = [(simd, Pipe(pipe)) for simd, pipe in np.column_stack([busy.simd[starts], busy.pipe[starts]]).tolist()]
    position = np.repeat(np.arange(len(starts), dtype=np.int16), np.diff(starts, append=len(busy)))
    tracks = [capture_tracks.gpu.pipe(se_tracks.se, simd, pipe) for simd, pipe in series]
    arg_columns = [ArgColumn("cycles", busy.end - busy.begin)] if se_tracks.clock.curve else []
    begin, end = se_tracks.clock(busy.begin), se_tracks.clock(busy.end)
    capture_tracks.end = max(capture_tracks.end, int(end.max()))
    canvas.slices(Slices(tracks, position, begin, end, pipe_labels(capture_tracks.number), busy.pipe, arg_columns))
    if with_utilisation:
        tracks = [capture_tracks.gpu.utilisation(se_tracks.se, simd, pipe) for simd, pipe in series]
        position, cycles, percent = _utilisation(busy, starts, position)
        canvas.samples(Samples(tracks, position, se_tracks.clock(cycles), percent))


def _utilisation(busy: Busy, starts: Ints, position: Ints) -> tuple[Ints, Ints, Ints]:
    """For each pipe of each SIMD, its use in percent at the steps where that changes, and 0 from the SIMD's end on.

    The pipes' periods begin at `starts`. They are laid end to end on one axis, so that one search serves them all.
    """
    simd_starts = run_starts(busy.simd[starts])
    pipes, rows = np.diff(simd_starts, append=len(starts)), starts[simd_starts]
    begin = np.repeat(np.minimum.reduceat(busy.begin, rows), pipes)
    length = np.repeat(np.maximum.reduceat(busy.end, rows), pipes) - begin
    step = np.maximum(SHORTEST_STEP, -(-length // UTILISATION_STEPS))
    counts = -(-length // step) + 1
    series = np.repeat(np.arange(len(starts)), counts)
    edges = np.minimum(ranges(np.zeros_like(counts), counts) * step[series], length[series])
    origin = np.cumsum(length + 1) - length - 1
    shift, on_axis = (origin - begin)[position], edges + origin[series]
    covered = covered_until(on_axis, busy.begin + shift, busy.end + shift)
    percent = np.append(np.rint(100 * np.diff(covered) / np.diff(on_axis)), 0).astype(np.int64)
    changes = run_starts(series * 2**16 + percent)
    return series[changes], (edges + begin[series])[changes], percent[changes]


def draw_other_simd(se_tracks: SeTracks, table: OtherSimd) -> None:
    capture_tracks = se_tracks.capture_tracks
    if not capture_tracks.budget.admit(Tier.PIPES, np.array([len(table)]), weight=0)[0]:
        capture_tracks.left_out["instructions of the other SIMD"] += len(table)
        return
    table = table.take(np.argsort(table.cu, kind="stable"))
    cus, track = np.unique(table.cu, return_inverse=True)
    tracks = [capture_tracks.gpu.other_simd(se_tracks.se, cu) for cu in cus.tolist()]
    labels = other_simd_labels(capture_tracks.number, se_tracks.se)
    arg_columns = [ArgColumn("cu", table.cu), ArgColumn("cycle", table.time), ArgColumn("cycles", table.duration)]
    begin, end = se_tracks.clock(table.time), se_tracks.clock(table.time + table.duration)
    capture_tracks.canvas.slices(Slices(tracks, track, begin, end, labels, table.category, arg_columns))
