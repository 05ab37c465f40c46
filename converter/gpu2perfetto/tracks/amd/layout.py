"""What the drawing of one capture, and of one SE of it, has at hand."""

from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

import numpy as np

from gpu2perfetto.analysis.se_result import LoadedCapture
from gpu2perfetto.model.se_trace import CUS, SIMDS, SLOTS, Waves, cu_name
from gpu2perfetto.model.table import Flags, Ints, run_starts
from gpu2perfetto.options import Options
from gpu2perfetto.perfetto.batches import ArgColumn
from gpu2perfetto.perfetto.canvas import Canvas
from gpu2perfetto.text import base_names
from gpu2perfetto.tracks.amd.ruler import RATE_BITS, Clock
from gpu2perfetto.tracks.budget import Budget

NO_WAVE = -1


class Rank(IntEnum):
    """The order within a GPU's group. Traced CUs count up from TRACED_CUS."""

    DISPATCHES = 0
    HOST_DISPATCHES = 1
    PROBLEMS = 500
    TRACED_CUS = 1000
    OCCUPANCY = 10**8
    COUNTERS = 10**8 + 1
    MARKER_VALUES = 10**8 + 2
    EVENTS = 10**8 + 3
    OTHER_CUS = 10**8 + 4


class Lane(IntEnum):
    """The order within a slot. The views take a lane's slot from its rank, over 10."""

    WAVES = 0
    INSTRUCTIONS = 1
    STATES = 2
    LOOPS = 3


_DESCRIPTIONS = {
    Lane.WAVES: "Waves, named after their kernel, with their markers inside. SQL: att_wave",
    Lane.INSTRUCTIONS: "From the first attempt to issue, so the stall is included. SQL: att_instruction",
    Lane.STATES: "EXEC: issuing. WAIT: in a wait or barrier. STALL: ready, but cannot issue. SQL: att_state",
    Lane.LOOPS: "One slice for each execution of a loop's head. SQL: att_iteration",
}
RANKS_PER_SIMD = 1000
FIRST_SLOT_RANK = 100


@dataclass
class CaptureTracks:
    """One capture. `left_out` counts what the budget did not admit, and `end` is the latest time drawn."""

    canvas: Canvas
    budget: Budget
    options: Options
    loaded: LoadedCapture
    number: int
    gpu: int
    end: int
    left_out: Counter[str] = field(default_factory=Counter)

    def source(self, chain: str) -> str | None:
        return (base_names(chain) if self.options.redact else chain) or None

    def leave_out(self, what: str, counts: Ints, admitted: Flags) -> None:
        self.left_out[what] += int(counts[~admitted].sum())


@dataclass(frozen=True)
class SeTracks:
    """One SE. A wave's id is `first_id` plus its row. `traced` has the SIMDs with instructions, as 4 x CU + SIMD."""

    capture_tracks: CaptureTracks
    se: int
    clock: Clock
    waves: Waves
    first_id: int
    traced: frozenset[int]

    def cu_title(self, cu: int) -> str:
        return f"SE {self.se} {cu_name(self.capture_tracks.loaded.capture.generation, cu)}"

    def cu_rank(self, cu: int) -> int:
        return self.se * CUS + cu

    def traced_cu(self, cu: int) -> int:
        return self.capture_tracks.canvas.track(
            self.capture_tracks.gpu, self.cu_title(cu), Rank.TRACED_CUS + self.cu_rank(cu)
        )

    @cached_property
    def _other_cus(self) -> int:
        description = "Waves whose instructions are not traced."
        return self.capture_tracks.canvas.track(self.capture_tracks.gpu, "Other CUs", Rank.OTHER_CUS, description)

    def track(self, wave_slot: int, lane: Lane) -> int:
        """The slots of a SIMD with no instructions share one track for their whole CU."""
        canvas, (simd_of_se, slot) = self.capture_tracks.canvas, divmod(wave_slot, SLOTS)
        cu, simd = divmod(simd_of_se, SIMDS)
        if simd_of_se not in self.traced and lane == Lane.WAVES:
            return canvas.track(
                self._other_cus, self.cu_title(cu), self.cu_rank(cu), _DESCRIPTIONS[lane], key=wave_slot
            )
        name = f"SIMD {simd} slot {slot}" + ("" if lane == Lane.WAVES else f" {lane.name.lower()}")
        rank = simd * RANKS_PER_SIMD + FIRST_SLOT_RANK + 10 * slot + lane
        return canvas.track(self.traced_cu(cu), name, rank, _DESCRIPTIONS[lane])

    def tracks(self, wave: Ints, lane: Lane) -> tuple[list[int], Ints]:
        """The tracks for rows that are in order of wave, and each row's position among them."""
        starts = run_starts(wave)
        wave_slots, position = np.unique(self.waves.wave_slot[wave[starts]], return_inverse=True)
        lengths = np.diff(np.append(starts, len(wave)))
        return [self.track(wave_slot, lane) for wave_slot in wave_slots.tolist()], np.repeat(
            position.astype(np.int16), lengths
        )

    @cached_property
    def wave_ts(self) -> Ints:
        return np.maximum(self.clock(self.waves.begin), 0)

    @cached_property
    def cohorts(self) -> Ints:
        """A number for each wave, shared by those that run on one SIMD at about the same time."""
        simd = self.waves.wave_slot // SLOTS
        order = np.lexsort((self.waves.begin, simd))
        slots = np.bincount(np.unique(self.waves.wave_slot) // SLOTS)[simd[order]]
        nth = np.arange(len(order)) - np.searchsorted(simd[order], simd[order])
        cohorts = np.empty(len(order), np.int64)
        cohorts[order] = np.cumsum(nth % (2 * slots) == 0) - 1
        return cohorts

    def times(self, wave: Ints, begin: Ints, end: Ints) -> tuple[Ints, Ints, list[ArgColumn]]:
        """Trace times, and the arguments from which the views get the exact cycles back, if the ruler loses them."""
        ts, end_ts = self.clock(begin), self.clock(end)
        self.capture_tracks.end = max(self.capture_tracks.end, int(end_ts.max(initial=0)))
        if self.clock.curve is None and ts.min(initial=0) >= 0:
            return ts, end_ts, []
        estimate = self.waves.begin[wave] + ((np.maximum(ts, 0) - self.wave_ts[wave]) * self.clock.rate >> RATE_BITS)
        return ts, end_ts, [ArgColumn("cycles", end - begin), ArgColumn("cycle_rounding", begin - estimate, absent=0)]

    def owners(self, wave: Ints, ts: Ints) -> list[ArgColumn]:
        """The views give a slice to the wave that began last in its slot. Where that is wrong, it names its wave."""
        waves, begins = self.waves, self.wave_ts
        follows = np.append(False, waves.wave_slot[1:] == waves.wave_slot[:-1])
        until = np.where(np.roll(follows, -1), np.roll(begins, -1), np.iinfo(np.int64).max)
        until[follows & (begins == np.roll(begins, 1))] = 0
        starts = run_starts(wave)
        own = wave[starts]
        if ((np.minimum.reduceat(ts, starts) >= begins[own]) & (np.maximum.reduceat(ts, starts) < until[own])).all():
            return []
        stray = (ts < begins[wave]) | (ts >= until[wave])
        return [ArgColumn("wave", np.where(stray, self.first_id + wave.astype(np.int64), NO_WAVE), absent=NO_WAVE)]
