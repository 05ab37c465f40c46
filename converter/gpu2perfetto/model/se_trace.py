"""What one shader engine (SE) recorded. Every time is in cycles on that SE's own axis."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from gpu2perfetto.model.markers import Markers
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.table import Flags, Ints, Table, run_lengths, run_starts

Category = IntEnum("Category", "NONE SMEM SALU VMEM FLAT LDS VALU JUMP NEXT IMMED CONTEXT MESSAGE BVH", start=0)
State = IntEnum("State", "EMPTY IDLE EXEC WAIT STALL", start=0)

CUS = 256
SIMDS = 4
SLOTS = 32
CUS_PER_ARRAY = 128  # from gfx10, `cu` is 128 x shader array + workgroup processor


def wave_slot_of(cu: Ints, simd: Ints, slot: Ints) -> Ints:
    """Number the wave slots of an SE, so that they sort by CU, then SIMD, then slot."""
    wave_slot: Ints = (cu * SIMDS + simd) * SLOTS + slot
    return wave_slot


def cu_name(generation: int, cu: int) -> str:
    if generation < 10:
        return f"CU {cu}"
    array, processor = divmod(cu, CUS_PER_ARRAY)
    return f"SA {array} WGP {processor}"


@dataclass(eq=False)
class Waves(Table):
    """Every wave of the SE, in order of wave slot and begin. A context save ends a row, and a restore begins one."""

    wave_slot: Ints
    begin: Ints
    end: Ints
    kernel: Ints  # position in Capture.kernels
    started: Flags  # False if the wave was already running when the trace began, or its start was lost
    finished: Flags  # False if its end was not seen; `end` is then the last time seen on the SE
    resumes: Ints  # the row of the saved wave that this one continues, NOT_RESUMED or SAVE_UNSEEN

    @classmethod
    def empty(cls) -> "Waves":
        numbers, flags = np.empty(0, np.int64), np.empty(0, np.bool_)
        return cls(numbers, numbers, numbers, numbers, flags, flags, numbers)

    @property
    def cu(self) -> Ints:
        return self.wave_slot // (SIMDS * SLOTS)

    @property
    def simd(self) -> Ints:
        simd: Ints = self.wave_slot // SLOTS % SIMDS
        return simd

    @property
    def slot(self) -> Ints:
        return self.wave_slot % SLOTS


NOT_RESUMED = -1
SAVE_UNSEEN = -2


@dataclass(eq=False)
class Instructions(Table):
    """Executed instructions, in order of wave and then of execution."""

    wave: Ints  # row of Waves
    time: Ints  # first attempt to issue
    category: Ints
    stall: Ints  # cycles until it issued
    duration: Ints  # the stall included
    row: Ints  # row of Code, or UNPLACED

    WIDTHS = (np.int32, np.int64, np.uint8, np.int32, np.int32, np.int32)

    @classmethod
    def of(cls, *columns: Ints) -> "Instructions":
        """Make the table, with the columns narrowed to the widths that the compiled loops take."""
        return cls(*(np.ascontiguousarray(column, width) for column, width in zip(columns, cls.WIDTHS, strict=True)))

    @classmethod
    def empty(cls) -> "Instructions":
        return cls.of(*[np.empty(0)] * 6)


@dataclass(eq=False)
class States(Table):
    """State spans longer than 0, in order of wave and then of the wave's timeline."""

    wave: Ints
    time: Ints
    duration: Ints
    state: Ints

    WIDTHS = (np.int32, np.int64, np.int64, np.uint8)

    @classmethod
    def empty(cls) -> "States":
        return cls(*(np.empty(0, width) for width in cls.WIDTHS))

    @classmethod
    def from_timelines(cls, begin: Ints, wave: Ints, state: Ints, duration: Ints) -> "States":
        """Make the states of AMD's timelines, in order of wave. A wave's spans run back to back from its `begin`."""
        time = duration.cumsum()
        time -= duration
        starts = run_starts(wave)
        time += (begin[wave[starts]] - time[starts]).repeat(run_lengths(starts, len(wave)))
        spans = cls(wave, time, duration, state)
        drawn = (duration > 0) & (state != State.EMPTY.value)
        return spans if drawn.all() else spans.take(drawn)


@dataclass(eq=False)
class Counters(Table):
    """Hardware counter samples. A value counts the interval that ends at `time`."""

    cu: Ints
    index: Ints  # 4 x bank + column
    time: Ints
    value: Ints


@dataclass(eq=False)
class OtherSimd(Table):
    """Memory instructions of the SIMD that shares its memory path with the traced one (gfx11 and later)."""

    cu: Ints
    time: Ints
    duration: Ints
    category: Ints


@dataclass(frozen=True)
class Event:
    """Something that happened to the whole SE, such as a launch or a cache flush."""

    time: int
    name: str
    args: dict[str, int | str] = field(default_factory=dict)


@dataclass(eq=False)
class SeTrace:
    """The records of an SE, or of a stretch of its time.

    `kept` says which waves the user wants; the others have no instructions, states or markers here. `markers` decodes
    a few at a time, so that tens of millions of them are never held at once.
    """

    se: int
    waves: Waves
    kept: Flags
    instructions: Instructions
    states: States
    counters: Counters
    other_simd: OtherSimd
    events: list[Event]
    problems: list[LocatedProblem]
    markers: Callable[[], Iterator[Markers]]
