"""Draws what each traced SIMD's pipes do, and the memory instructions of its neighbour."""

import numpy as np

from gpu2perfetto.analysis.usage import covered_until
from gpu2perfetto.model.se_analysis import Busy, Pipe
from gpu2perfetto.model.se_trace import OtherSimd
from gpu2perfetto.model.table import Ints, ranges, run_lengths, run_starts
from gpu2perfetto.perfetto.batches import ArgColumn, Samples, Slices
from gpu2perfetto.tracks.amd.labels import other_simd_labels, pipe_labels
from gpu2perfetto.tracks.amd.se_tracks import SeTracks
from gpu2perfetto.tracks.budget import Tier

UTILISATION_STEPS = 256  # for each SIMD in each unit of work
SHORTEST_STEP = 64

_PIPES = tuple(Pipe)


def draw_pipes(se_tracks: SeTracks, busy: Busy, weight: float) -> None:
    """`weight` is what these periods stand for in the budget's forecast."""
    capture_tracks, canvas = se_tracks.capture_tracks, se_tracks.capture_tracks.canvas
    with_utilisation = capture_tracks.loaded.capture.recording is None
    if capture_tracks.budget.is_limited:
        periods = run_lengths(run_starts(busy.simd), len(busy))
        samples = with_utilisation * np.minimum(periods, len(Pipe) * UTILISATION_STEPS)
        admitted = capture_tracks.budget.admit(Tier.PIPES, periods, samples, weight=weight)
        capture_tracks.leave_out("pipe periods", periods, admitted)
        busy = busy if admitted.all() else busy.take(np.flatnonzero(np.repeat(admitted, periods)))
    if not len(busy):
        return
    starts = run_starts(busy.simd.astype(np.int16) * len(Pipe) + busy.pipe)
    series = list(zip(busy.simd[starts].tolist(), map(_PIPES.__getitem__, busy.pipe[starts].tolist()), strict=True))
    position = np.arange(len(starts), dtype=np.int16).repeat(run_lengths(starts, len(busy)))
    tracks = [capture_tracks.gpu.pipe(se_tracks.se, simd, pipe) for simd, pipe in series]
    arg_columns = [ArgColumn("cycles", busy.end - busy.begin)] if se_tracks.clock.curve else []
    begin, end = se_tracks.clock(busy.begin), se_tracks.clock(busy.end)
    capture_tracks.end = max(capture_tracks.end, int(end.max()))
    canvas.slices(Slices(tracks, position, begin, end, pipe_labels(capture_tracks.number), busy.pipe, arg_columns))
    if with_utilisation:
        tracks = [capture_tracks.gpu.utilisation(se_tracks.se, simd, pipe) for simd, pipe in series]
        position, cycles, percent = _utilisation(busy, starts)
        canvas.samples(Samples(tracks, position, se_tracks.clock(cycles), percent))


def _utilisation(busy: Busy, starts: Ints) -> tuple[Ints, Ints, Ints]:
    """Give each pipe's use in percent at the steps where that changes, and 0 from its SIMD's end on.

    The pipes' periods begin at `starts`. They are laid end to end on one axis, so that one search serves them all.
    """
    simd_starts = run_starts(busy.simd[starts])
    pipes, rows = run_lengths(simd_starts, len(starts)), starts[simd_starts]
    begin = np.minimum.reduceat(busy.begin, rows).repeat(pipes)
    length = np.maximum.reduceat(busy.end, rows).repeat(pipes) - begin
    step = np.maximum(SHORTEST_STEP, -(-length // UTILISATION_STEPS))
    counts = -(-length // step) + 1
    series = np.arange(len(starts)).repeat(counts)
    edges = np.minimum(ranges(0 * counts, counts) * step.repeat(counts), length.repeat(counts))
    origin = (length + 1).cumsum() - length - 1
    shift, on_axis = (origin - begin).repeat(run_lengths(starts, len(busy))), edges + origin.repeat(counts)
    covered = covered_until(on_axis, busy.begin + shift, busy.end + shift)
    percent = np.zeros(len(edges), np.int64)
    percent[:-1] = np.rint(100 * (covered[1:] - covered[:-1]) / (on_axis[1:] - on_axis[:-1]))
    changes = run_starts(series * 2**16 + percent)
    return series[changes], edges[changes] + begin[series[changes]], percent[changes]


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
