"""Draws what each traced SIMD's pipes do, and the memory instructions of its neighbour."""

import numpy as np

from gpu2perfetto.analysis.residency import covered_until
from gpu2perfetto.common.options import DEFAULT_MAX_SLICES
from gpu2perfetto.model.se_analysis import Busy, Pipe
from gpu2perfetto.model.se_trace import OtherSimd
from gpu2perfetto.model.table import Ints, ranges, run_lengths, run_starts
from gpu2perfetto.perfetto.batches import ArgColumn, Samples, Slices
from gpu2perfetto.tracks.amd.labels import other_simd_labels, pipe_labels
from gpu2perfetto.tracks.amd.se_tracks import SeTracks
from gpu2perfetto.tracks.budget import Amount, Budget, Tier

UTILISATION_STEPS = 256  # for each SIMD in each unit of work
SHORTEST_STEP = 64

_PIPES = tuple(Pipe)


class PipeQueue:
    """Draws the pipes' periods. They are the first thing to be left out, so they wait until all else is drawn.

    The room that is left for them is then known exactly. They do not wait with --all, or once anything is left out.
    """

    def __init__(self, budget: Budget) -> None:
        self._budget, self._periods = budget, 0
        self._waiting: list[tuple[SeTracks, Busy, float]] = []

    def add(self, se_tracks: SeTracks, busy: Busy, weight: float) -> None:
        """`weight` is what these periods stand for in the budget's forecast."""
        if len(busy):
            se_tracks.capture_tracks.end = max(se_tracks.capture_tracks.end, se_tracks.clock.at(int(busy.end.max())))
        self._waiting.append((se_tracks, busy, weight))
        self._periods += len(busy)
        if se_tracks.capture_tracks.options.all or self._budget.has_refused or self._periods > DEFAULT_MAX_SLICES:
            self._draw_waiting()

    def finish(self) -> None:
        """Draw the periods that still wait. Nothing else may be offered to the budget after this."""
        samples = sum(int(_counts(se_tracks, busy)[1].sum()) for se_tracks, busy, _ in self._waiting)
        self._budget.expect_only(Tier.PIPES, Amount(self._periods, 2 * self._periods + samples))
        self._draw_waiting()

    def _draw_waiting(self) -> None:
        for se_tracks, busy, weight in self._waiting:
            if self._budget.is_limited:
                periods, samples = _counts(se_tracks, busy)
                admitted = self._budget.admit(Tier.PIPES, periods, samples, weight=weight)
                se_tracks.capture_tracks.leave_out("pipe periods", periods, admitted)
                busy = busy if admitted.all() else busy.take(np.flatnonzero(np.repeat(admitted, periods)))
            if len(busy):
                _draw_pipes(se_tracks, busy)
        self._waiting, self._periods = [], 0


def _has_utilisation(se_tracks: SeTracks) -> bool:
    return se_tracks.capture_tracks.loaded.capture.recording is None


def _counts(se_tracks: SeTracks, busy: Busy) -> tuple[Ints, Ints]:
    """Count each SIMD's periods, and at most how many samples its utilisation has."""
    periods = run_lengths(run_starts(busy.simd), len(busy))
    return periods, _has_utilisation(se_tracks) * np.minimum(periods, len(Pipe) * UTILISATION_STEPS)


def _draw_pipes(se_tracks: SeTracks, busy: Busy) -> None:
    capture_tracks, canvas = se_tracks.capture_tracks, se_tracks.capture_tracks.canvas
    starts = run_starts(busy.simd.astype(np.int16) * len(Pipe) + busy.pipe)
    series = list(zip(busy.simd[starts].tolist(), map(_PIPES.__getitem__, busy.pipe[starts].tolist()), strict=True))
    position = np.arange(len(starts), dtype=np.int16).repeat(run_lengths(starts, len(busy)))
    tracks = [capture_tracks.gpu.pipe(se_tracks.se, simd, pipe) for simd, pipe in series]
    arg_columns = [ArgColumn("cycles", busy.end - busy.begin)] if se_tracks.clock.curve else []
    begin, end = se_tracks.clock(busy.begin), se_tracks.clock(busy.end)
    canvas.slices(Slices(tracks, position, begin, end, pipe_labels(capture_tracks.number), busy.pipe, arg_columns))
    if _has_utilisation(se_tracks):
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
