"""Draws what each traced SIMD's pipes do, and the memory instructions of its neighbour."""

from typing import NamedTuple

import numpy as np

from gpu2perfetto.common.options import DEFAULT_MAX_SLICES
from gpu2perfetto.model.se_analysis import Busy, Pipe
from gpu2perfetto.model.se_trace import OtherSimd
from gpu2perfetto.model.table import Ints, ranges, run_lengths, run_starts
from gpu2perfetto.perfetto.batches import ArgColumn, Samples, Slices
from gpu2perfetto.tracks.amd.labels import other_simd_labels, pipe_labels
from gpu2perfetto.tracks.amd.ruler import SeClock
from gpu2perfetto.tracks.amd.se_tracks import CaptureTracks, SeTracks
from gpu2perfetto.tracks.budget import Amount, Budget, Tier

UTILISATION_STEPS = 256  # for each SIMD in each unit of work
SHORTEST_STEP = 64

_PIPES = tuple(Pipe)


class _Periods(NamedTuple):
    """The periods of one unit of work. `weight` is what they stand for in the budget's forecast."""

    tracks: CaptureTracks
    se: int
    clock: SeClock
    busy: Busy
    weight: float

    @property
    def has_utilisation(self) -> bool:
        return self.tracks.loaded.capture.recording is None

    def counts(self) -> tuple[Ints, Ints]:
        """Count each SIMD's periods, and at most how many samples its utilisation has."""
        periods = run_lengths(run_starts(self.busy.simd), len(self.busy))
        return periods, self.has_utilisation * np.minimum(periods, len(Pipe) * UTILISATION_STEPS)


class PipeQueue:
    """Draws the pipes' periods. They are the first thing to be left out, so they wait until all else is drawn.

    The room that is left for them is then known exactly. They do not wait with --all, or once anything is left out.
    """

    def __init__(self, budget: Budget) -> None:
        self._budget, self._count = budget, 0
        self._waiting: list[_Periods] = []

    def add(self, se_tracks: SeTracks, busy: Busy, weight: float) -> None:
        """Take a unit's periods. Its SE's table of waves, which can be large, is not kept with them."""
        tracks = se_tracks.capture_tracks
        if len(busy):
            tracks.end = max(tracks.end, se_tracks.clock.at(int(busy.end.max())))
        self._waiting.append(_Periods(tracks, se_tracks.se, se_tracks.clock, busy, weight))
        self._count += len(busy)
        if tracks.options.all or self._budget.has_refused or self._count > DEFAULT_MAX_SLICES:
            self._draw_waiting()

    def finish(self) -> None:
        """Draw the periods that still wait. Nothing else may be offered to the budget after this."""
        samples = sum(int(periods.counts()[1].sum()) for periods in self._waiting)
        self._budget.expect_only(Tier.PIPES, Amount(self._count, 2 * self._count + samples))
        self._draw_waiting()

    def _draw_waiting(self) -> None:
        for periods in self._waiting:
            busy = periods.busy
            if self._budget.is_limited:
                slices, samples = periods.counts()
                admitted = self._budget.admit(Tier.PIPES, slices, samples, weight=periods.weight)
                periods.tracks.leave_out("pipe periods", slices, admitted)
                busy = busy if admitted.all() else busy.take(np.flatnonzero(np.repeat(admitted, slices)))
            if len(busy):
                _draw_pipes(periods._replace(busy=busy))
        self._waiting, self._count = [], 0


def _draw_pipes(periods: _Periods) -> None:
    capture_tracks, se, clock, busy, _ = periods
    canvas, gpu = capture_tracks.canvas, capture_tracks.gpu
    starts = run_starts(busy.simd.astype(np.int16) * len(Pipe) + busy.pipe)
    series = list(zip(busy.simd[starts].tolist(), map(_PIPES.__getitem__, busy.pipe[starts].tolist()), strict=True))
    position = np.arange(len(starts), dtype=np.int16).repeat(run_lengths(starts, len(busy)))
    tracks, labels = [gpu.pipe(se, simd, pipe) for simd, pipe in series], pipe_labels(capture_tracks.number)
    arg_columns = [ArgColumn("cycles", busy.end - busy.begin)] if clock.curve else []
    canvas.slices(Slices(tracks, position, clock(busy.begin), clock(busy.end), labels, busy.pipe, arg_columns))
    if periods.has_utilisation:
        position, cycles, percent = _utilisation(busy, starts)
        tracks = [gpu.utilisation(se, simd, pipe) for simd, pipe in series]
        canvas.samples(Samples(tracks, position, clock(cycles), percent))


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
    covered = _covered_until(on_axis, busy.begin + shift, busy.end + shift)
    percent = np.zeros(len(edges), np.int64)
    percent[:-1] = np.rint(100 * (covered[1:] - covered[:-1]) / (on_axis[1:] - on_axis[:-1]))
    changes = run_starts(series * 2**16 + percent)
    return series[changes], edges[changes] + begin[series[changes]], percent[changes]


def _covered_until(times: Ints, begin: Ints, end: Ints) -> Ints:
    """Count the cycles before each time that the periods cover. There must be some, in order and apart."""
    latest = np.maximum(begin.searchsorted(times, "right") - 1, 0)
    covered: Ints = (
        (end - begin).cumsum()[latest] - end[latest] + np.minimum(np.maximum(times, begin[latest]), end[latest])
    )
    return covered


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
