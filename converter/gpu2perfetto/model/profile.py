"""The profile of a capture: every figure that a report, a comparison, a listing or a trace shows.

The fields are the keys of `report --json`, so none may be renamed or removed. Traces store profiles, so a new field
needs a default, or must allow None or no rows.

There are two kinds of cycle. Wave cycles are summed over the traced waves, so a cycle in which four waves wait counts
four times. SIMD cycles are summed over the traced SIMDs, so that cycle counts once, and not at all against the waits
if a fifth wave issues in it.

The tables that grow with the code are `Columns`, which share those of the code model. The others are tuples.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np

from gpu2perfetto.common.columns import Array, Columns
from gpu2perfetto.common.display import Displayed
from gpu2perfetto.model.patterns import Pattern, Registers
from gpu2perfetto.model.whole_gpu import Launch, MeasuredCounters, Rates, Work

T = TypeVar("T")
Rows = tuple[T, ...]


@dataclass(frozen=True)
class Location:
    """An instruction of the code. `source` is `path:line`, or an inline chain of those with the innermost first."""

    code_object: int
    pc: int
    text: str | None
    source: str | None


@dataclass(frozen=True)
class Sums:
    """AMD's statistics of some executed instructions, in wave cycles. `hidden` and `exposed` add up to `stall`."""

    hits: int
    latency: int
    stall: int
    idle: int
    hidden: int
    exposed: int


@dataclass(frozen=True)
class Spread:
    """The distribution of some durations. `cycles` is their sum."""

    count: int
    cycles: int
    mean: float
    min: int
    median: int
    p90: int
    max: int
    deviation: float


@dataclass(frozen=True)
class Verdict:
    """What bounds the kernel, with its share of the SIMD cycles, and the sentences that say so."""

    bound: str
    share: float
    text: str


@dataclass(frozen=True)
class BoundShare:
    """The SIMD cycles that one bound takes. Of those, `lost` are the ones in which the SIMD did no work."""

    bound: str
    cycles: int
    share: float
    lost: int


@dataclass(frozen=True)
class ReasonStall:
    """The stalled wave cycles of one reason."""

    reason: str
    stall: int


@dataclass(frozen=True)
class Cause:
    """One thing that costs SIMD cycles, with the instruction that shows it best.

    `cycle` is where to look, counted from the capture's first wave, and `se`, `cu` and `simd` are the place. `title`
    is a few words, `text` says what happens, and `advice` what engineers usually try, if the capture supports any.
    `pcs` are all the instructions of `code_object` that the cause takes in.
    """

    bound: str
    kind: str
    code_object: int | None
    pc: int | None
    source: str | None
    cycles: int
    share: float
    cycle: int
    se: int | None
    cu: int | None
    simd: int | None
    title: str
    text: str
    advice: str | None
    pcs: Rows[int]
    region: str | None = None


@dataclass(frozen=True)
class WaveGroup:
    """Traced waves that ran the same path. `instructions` and `cycles` are those of one wave, on average."""

    waves: int
    instructions: int
    cycles: int
    left_early: bool
    deviation: float  # of the waves' cycles


@dataclass(frozen=True)
class StateShare:
    """The wave cycles in one of AMD's wave states."""

    state: str
    cycles: int
    share: float


@dataclass(frozen=True)
class ClassCost(Sums):
    """The sums of one of AMD's instruction categories."""

    category: str


@dataclass(frozen=True)
class MnemonicCost(Sums):
    """The sums of all instructions with one mnemonic. `reason` is the one with most of their stall."""

    mnemonic: str
    reason: str


@dataclass(frozen=True)
class InstructionCost(Sums, Location):
    """The sums of one instruction. `reason` is the one with most of its stall.

    `simd_cycles` are the SIMD cycles that go to it, and add up to those of the bounds, but for instructions with no pc.
    `waited_for` is a memory instruction's part of the stall of the waits that covered it.
    """

    reason: str
    simd_cycles: int
    waited_for: int


@dataclass(frozen=True)
class LineCost(Sums):
    """The sums of the instructions of one source line."""

    source: str
    simd_cycles: int
    waited_for: int


@dataclass(frozen=True)
class Covered(Location):
    """A memory instruction that a wait covered, `count` times on `counter`."""

    counter: str
    count: int


@dataclass(frozen=True)
class WaitCost(Sums, Location):
    """A wait, with what it covered. `lead` is how long before it the newest of those was issued."""

    covers: Rows[Covered]
    lead: Spread | None
    stalls: Spread | None


@dataclass(frozen=True)
class LoopBudget:
    """One iteration of a loop in one wave, on average, with the loops inside it.

    `cycles` has the stall of each reason, and `issue` and `idle`. `matrix_cycles` is the time that the wave's own
    instructions keep the matrix unit busy, and `matrix_share` the share of the loop's SIMD cycles in which it is busy.
    `mix` counts instructions by kind. The bytes are for a wave with all lanes active.
    """

    cycles: dict[str, float]
    matrix_cycles: float
    matrix_share: float
    mix: dict[str, float]
    bytes_loaded: float
    bytes_stored: float
    lds_bytes: float
    matrix_ceiling: float | None = None


@dataclass(frozen=True)
class PcRange:
    """The instructions from one address to another, which is included."""

    pc: int
    last_pc: int


@dataclass(frozen=True)
class Loop(Spread, Location):
    """A loop, located at its head, with the spread of its iterations. `share` is of the SIMD cycles.

    Its body runs from its head to `last_pc`, and takes in the `detours` that the compiler moved out of line.
    """

    entries: int
    last_pc: int
    share: float
    main: bool
    budget: LoopBudget
    detours: Rows[PcRange] = ()

    @property
    def body(self) -> Rows[PcRange]:
        return PcRange(self.pc, self.last_pc), *self.detours


@dataclass(frozen=True)
class Phase:
    """The code `before`, `in` or `after` the main loop, with its SIMD cycles and its largest bound."""

    phase: str
    cycles: int
    share: float
    bound: str


@dataclass(frozen=True)
class PipeUse:
    """The SIMD cycles in which a pipe is busy."""

    pipe: str
    cycles: int
    share: float


@dataclass(frozen=True)
class Occupancy:
    """The waves on a SIMD, and the waves that each resource allows. `estimated` names what was taken from the code."""

    mean: float
    peak: int
    over_time: Rows[float]
    resources: dict[str, int]
    limits: dict[str, int]
    limited_by: str | None
    estimated: Rows[str]
    chip: str


@dataclass(frozen=True)
class MarkerCost(Spread):
    """The spread of one marker scope's durations."""

    name: str
    unfinished: int


@dataclass(frozen=True)
class Region:
    """A named part of the kernel: a `marker` scope, a region that the user `named`, or a `stage` of the main loop.

    It ran `count` times, and `length` is the spread of those executions. The sums are of the instructions in it.
    `pc` is the first of those in the code.
    """

    name: str
    kind: str
    count: int
    hits: int
    latency: int
    stall: int
    simd_cycles: int
    reasons: Rows[ReasonStall]
    length: Spread | None
    pc: int | None


@dataclass(frozen=True)
class RegionOverlap:
    """The share of the SIMD cycles in which one wave is in region `a` while another of its SIMD is in `b`."""

    a: str
    b: str
    share: float


@dataclass(frozen=True)
class TypicalIteration:
    """An iteration of the main loop that has the median length. `cycle` is its begin, from the capture's first wave."""

    se: int
    cu: int
    simd: int
    slot: int
    cycle: int
    cycles: int


@dataclass(frozen=True)
class TimedInstruction:
    """One execution of the instruction in a `row` of the listing, by the wave in a `slot`. The row is -1 with no pc."""

    slot: int
    row: int
    cycle: int
    duration: int
    stall: int


@dataclass(frozen=True)
class Period:
    """A stretch of cycles, counted from the capture's first wave."""

    cycle: int
    duration: int


@dataclass(frozen=True)
class CounterTotal:
    """A hardware counter's sum over the capture or, with an `expression`, a figure computed from such sums."""

    name: str
    value: float | None
    unit: str | None
    expression: str | None
    whole_gpu: bool = False  # it counts all that the GPU did meanwhile, and not only the sampled CUs


@dataclass(frozen=True)
class ProfileProblem:
    """A loss or a guess that bears on the profile."""

    kind: str
    count: int
    se: int | None
    message: str
    partial: bool = False


@dataclass(frozen=True)
class ListedInstruction(InstructionCost):
    """An instruction of a function that ran, whether it ran itself or not.

    `frames` has the function of each location in `source`, where known. `target` is a branch's, and `taken` counts
    the jumps.
    """

    function: str | None
    frames: Rows[str]
    category: str | None
    target: int | None
    taken: int
    live_vgprs: int | None = None
    regions: Rows[str] = ()


_LONG_TABLES = {
    "instructions": InstructionCost,
    "source_lines": LineCost,
    "waits": WaitCost,
    "listing": ListedInstruction,
    "iteration_instructions": TimedInstruction,
    "iteration_matrix": Period,
}


@dataclass(frozen=True, repr=False)
class Profile(Displayed):
    """What one capture says about its kernel. `listing` is the code in program order, and is not in a report's JSON.

    `cycles` runs from the first wave's begin to the last one's end. `simd_cycles` is what the bounds add up to, and
    `traced_simds` the number of SIMDs that it is summed over.
    """

    findings: Rows[str]
    run: str | None
    agent: int | None
    dispatch: int | None
    gpu: str
    kernel: str
    cycles: int
    waves: int
    traced_waves: int
    ses: int
    traced_simds: int
    simd_cycles: int
    verdict: Verdict
    bounds: Rows[BoundShare]
    causes: Rows[Cause]
    reasons: Rows[ReasonStall]
    wave_groups: Rows[WaveGroup]
    phases: Rows[Phase]
    totals: Sums
    states: Rows[StateShare]
    classes: Rows[ClassCost]
    mnemonics: Rows[MnemonicCost]
    instructions: Columns[InstructionCost]
    source_lines: Columns[LineCost]
    waits: Columns[WaitCost]
    loops: Rows[Loop]
    pipes: Rows[PipeUse]
    matrix_gaps: Spread | None
    occupancy: Occupancy
    markers: Rows[MarkerCost]
    counters: Rows[CounterTotal]
    problems: Rows[ProfileProblem]
    listing: Columns[ListedInstruction]
    launch: Launch | None = None
    microseconds: float | None = None
    clock_mhz: float | None = None
    work: Work | None = None
    rates: Rates | None = None
    measured: MeasuredCounters | None = None
    regions: Rows[Region] = ()
    region_overlap: Rows[RegionOverlap] = ()
    typical_iteration: TypicalIteration | None = None
    patterns: Rows[Pattern] = ()
    registers: Registers | None = None
    speed: Rows[str] = ()
    collapsed_source: str | None = None
    # What the SIMD of the typical iteration did meanwhile. Like the listing, these are not in a report's JSON.
    iteration_instructions: Columns[TimedInstruction] = field(default_factory=partial(Columns.of, TimedInstruction))
    iteration_matrix: Columns[Period] = field(default_factory=partial(Columns.of, Period))

    def __post_init__(self) -> None:
        """The long tables may be given as rows."""
        for name, kind in _LONG_TABLES.items():
            if not isinstance(rows := getattr(self, name), Columns):
                object.__setattr__(self, name, Columns.of(kind, rows))

    @property
    def main_loop(self) -> Loop | None:
        return next((loop for loop in self.loops if loop.main), None)


def rows_in(listing: Columns[ListedInstruction], code_object: Array, pc: Array) -> Array:
    """Find instructions in a listing. The row is -1 for one that it lacks."""
    objects, pcs = listing.column("code_object"), listing.column("pc")
    rows = np.full(len(pc), -1)
    for number in set(code_object.tolist()):
        first, stop = objects.searchsorted((number, number + 1)).tolist()
        if first < stop:
            at = np.minimum(first + pcs[first:stop].searchsorted(pc), stop - 1)
            rows = np.where((code_object == number) & (pcs[at] == pc), at, rows)
    return rows
