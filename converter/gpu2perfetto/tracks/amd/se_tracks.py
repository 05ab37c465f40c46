"""Holds the state of drawing one capture, and one SE of it."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gpu2perfetto.analysis.se_result import LoadedCapture
from gpu2perfetto.common.options import Options
from gpu2perfetto.model.capture import SeSummary
from gpu2perfetto.model.se_trace import SLOTS, Waves
from gpu2perfetto.model.table import Flags, Ints, distinct, numbered, run_lengths, run_starts
from gpu2perfetto.perfetto.batches import ArgColumn
from gpu2perfetto.perfetto.canvas import Canvas
from gpu2perfetto.tracks.amd.labels import CodeLabels
from gpu2perfetto.tracks.amd.layout import GpuLayout
from gpu2perfetto.tracks.amd.ruler import RATE_BITS, SeClock
from gpu2perfetto.tracks.budget import Budget
from gpu2perfetto.tracks.schema import TrackKind

NO_WAVE = -1


@dataclass
class CaptureTracks:
    """Holds the state of drawing one capture. `end` is the latest time drawn.

    `left_out` counts what the budget refused, and `cut_waves` the waves of which it kept only a stretch.
    `wave_flow` is the flow from an API event, until it has ended at the earliest of the first waves to be drawn.
    `instructions` and `iterations` count those of the units so far, which numbers their flows.
    """

    canvas: Canvas
    budget: Budget
    options: Options
    loaded: LoadedCapture
    number: int
    gpu: GpuLayout
    labels: CodeLabels
    end: int
    left_out: Counter[str] = field(default_factory=Counter)
    cut_waves: int = 0
    wave_flow: int | None = None
    instructions: int = 0
    iterations: int = 0

    def leave_out(self, what: str, counts: Ints, admitted: Flags) -> None:
        self.left_out[what] += int(counts[~admitted].sum())


@dataclass(eq=False)
class SeTracks:
    """Holds the tracks and the clock of one shader engine. A wave's id is `first_id` plus its row."""

    capture_tracks: CaptureTracks
    summary: SeSummary
    clock: SeClock
    waves: Waves
    first_id: int

    @property
    def se(self) -> int:
        return self.summary.se

    def tracks(self, wave: Ints, kind: TrackKind) -> tuple[list[int], Ints]:
        """Give the tracks for rows that are in order of wave, and each row's position among them."""
        starts = run_starts(wave)
        wave_slots, position = numbered(self.waves.wave_slot[wave[starts]])
        tracks = self.capture_tracks.gpu.slots(kind, self.se, wave_slots.tolist())
        return tracks, position.astype(np.int16).repeat(run_lengths(starts, len(wave)))

    def at_elapsed(self, cycles: Ints) -> Ints:
        """Give the trace times of cycles that count from the capture's first wave."""
        return self.clock(cycles - self.shift)

    @property
    def shift(self) -> int:
        return self.capture_tracks.loaded.alignment.shifts[self.se]

    @cached_property
    def wave_ts(self) -> Ints:
        return np.maximum(self.clock(self.waves.begin), 0)

    @cached_property
    def cohorts(self) -> Ints:
        """The waves that run on one SIMD at about the same time are a cohort, and share its number."""
        simd = self.waves.wave_slot // SLOTS
        order = np.lexsort((self.waves.begin, simd))
        slots = np.bincount(distinct(self.waves.wave_slot) // SLOTS)[simd[order]]
        nth = np.arange(len(order)) - np.searchsorted(simd[order], simd[order])
        cohorts = np.empty(len(order), np.int64)
        cohorts[order] = np.cumsum(nth % (2 * slots) == 0) - 1
        return cohorts

    def times(self, wave: Ints, begin: Ints, cycles: Ints) -> tuple[Ints, Ints, list[ArgColumn]]:
        """Give trace times, and the arguments from which the views get back any cycles that the ruler loses."""
        ts = self.clock(begin)
        end_ts = ts + cycles if self.clock.curve is None else self.clock(begin + cycles)
        self.capture_tracks.end = max(self.capture_tracks.end, int(end_ts.max(initial=0)))
        if self.clock.curve is None and ts.min(initial=0) >= 0:
            return ts, end_ts, []
        estimate = self.waves.begin[wave] + ((np.maximum(ts, 0) - self.wave_ts[wave]) * self.clock.rate >> RATE_BITS)
        return ts, end_ts, [ArgColumn("cycles", cycles), ArgColumn("cycle_rounding", begin - estimate, absent=0)]

    @cached_property
    def _owns_until(self) -> Ints:
        """From this time on, the views would give each wave's slices to another."""
        begins, same_slot = self.wave_ts, self.waves.wave_slot[1:] == self.waves.wave_slot[:-1]
        until = np.full(len(begins), np.iinfo(np.int64).max)
        until[:-1][same_slot] = begins[1:][same_slot]
        until[1:][same_slot & (begins[1:] == begins[:-1])] = 0
        return until

    def owners(self, wave: Ints, ts: Ints) -> list[ArgColumn]:
        """The views give a slice to the wave that began last in its slot. Where that is wrong, it names its wave."""
        begins, until = self.wave_ts, self._owns_until
        starts = run_starts(wave)
        owner = wave[starts]
        if (
            (np.minimum.reduceat(ts, starts) >= begins[owner]) & (np.maximum.reduceat(ts, starts) < until[owner])
        ).all():
            return []
        stray = (ts < begins[wave]) | (ts >= until[wave])
        return [ArgColumn("wave", np.where(stray, self.first_id + wave.astype(np.int64), NO_WAVE), absent=NO_WAVE)]
