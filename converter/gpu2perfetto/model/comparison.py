"""Declares what changed from side A to side B. The fields are the keys of `compare --json`, so they must stay.

Costs are in cycles of the dispatch: a thing's share of the traced time, times the dispatch's cycles. So they do not
depend on how many waves were traced, and their changes add up to the dispatch's. Only a loop's figures are in cycles
of one iteration in one wave. Every figure of a side is the mean over its dispatches.
"""

from dataclasses import dataclass

from gpu2perfetto.common.display import Displayed
from gpu2perfetto.common.results import Problem
from gpu2perfetto.model.profile import Location, Rows

FASTER, SLOWER, SAME, UNCLEAR = "faster", "slower", "same", "unclear"


@dataclass(frozen=True)
class ChangeVerdict:
    """The verdict says how much slower B's dispatch is: `change` is -0.13 if it takes 13% fewer cycles.

    That is `significant` if it is larger than `noise`, which is a fraction too. `noise_from` is `dispatches` or
    `floor`. `outcome` is `faster`, `slower` or `same`, or `unclear` where a caveat says that cycles can mislead. It and
    both figures are None if a side's cycles were not measured.
    """

    change: float | None
    significant: bool
    text: str
    noise: float | None
    noise_from: str
    outcome: str | None


@dataclass(frozen=True)
class SweepStep:
    """A step of a sweep is dispatches of A and B that are paired in order, with any repeats of them.

    `a` and `b` are the mean cycles of those `dispatches`, and `change` is a fraction of A's. The dispatch numbers are
    those of the first pair.
    """

    dispatch_a: int | None
    dispatch_b: int | None
    dispatches: int
    a: float
    b: float
    change: float


@dataclass(frozen=True)
class Side:
    """A side sums up its dispatches of one kernel. `deviation` is that of their cycles, and None if there is only one.

    `ses` is the mean number of SEs that ran a wave. `share` is that of the `bound`, and `busy` the launch's. The last
    three figures are None unless every dispatch has them.
    """

    dispatches: int
    cycles: float
    deviation: float | None
    traced_waves: int
    ses: float
    bound: str
    share: float
    microseconds: float | None
    clock_mhz: float | None
    busy: float | None


@dataclass(frozen=True)
class BoundChange:
    """A bound takes `a` cycles of A's dispatch, and `b` of B's."""

    bound: str
    a: float
    b: float
    change: float


@dataclass(frozen=True)
class RegionChange:
    """A region takes `a` cycles of A's dispatch, by its share of the SIMD cycles, and one execution lasts `length_a`.

    The name and the figures of a side that lacks the region are None, and so is `change`.
    """

    kind: str
    name_a: str | None
    name_b: str | None
    a: float | None
    b: float | None
    change: float | None
    length_a: float | None
    length_b: float | None


@dataclass(frozen=True)
class FigureChange:
    """A figure has a value on both sides. `name` goes by A's source lines, and `name_b` by B's, where those differ."""

    section: str
    name: str
    a: float
    b: float
    change: float
    name_b: str | None = None


@dataclass(frozen=True)
class ReasonChange:
    """A reason for stalling, or `issue` or `idle`, takes `a` cycles of one iteration in A, and `b` in B."""

    reason: str
    a: float
    b: float
    change: float


@dataclass(frozen=True)
class PairedInstruction(Location):
    """An instruction's `cycles` are its latency and the idle time before it. `reason` is that of its stall."""

    cycles: float
    reason: str | None


@dataclass(frozen=True)
class InstructionPair:
    """An instruction of A stands beside its match in B. One with no match at its place stands alone.

    If the other side has that instruction at another place in the order, `moved_pc` is its pc there.
    """

    a: PairedInstruction | None
    b: PairedInstruction | None
    change: float
    moved_pc: int | None


@dataclass(frozen=True)
class PairedLoop:
    """A loop's `cycles` are those of one iteration, and `iterations` is how many one entry runs."""

    code_object: int
    pc: int
    last_pc: int
    source: str | None
    cycles: float
    iterations: float
    instructions: float  # executed in one iteration


@dataclass(frozen=True)
class LoopPair:
    """A loop of A stands beside its match in B. `change` is a fraction of A's iteration, or None with no match.

    Only the `main` pair has a `body`, whose cycles are those of one iteration.
    """

    main: bool
    a: PairedLoop | None
    b: PairedLoop | None
    change: float | None
    reasons: Rows[ReasonChange]
    body: Rows[InstructionPair]


@dataclass(frozen=True, repr=False)
class KernelComparison(Displayed):
    """This compares one kernel. `listing` is all its code in program order, and is not in the JSON.

    `caveats` say why the sides may not be comparable, as when they did different work, and `caveat_kinds` has the kind
    of each. `findings` are all the sentences in reading order: the caveats, the verdict, and the reasons for it.
    `sweep` is empty unless both sides ran a series of unlike dispatches. `changes` are the rows of `figures` for the
    places in the code that changed, with the largest change first.
    """

    kernel_a: str
    kernel_b: str
    caveats: Rows[str]
    caveat_kinds: Rows[str]
    verdict: ChangeVerdict
    findings: Rows[str]
    a: Side
    b: Side
    sweep: Rows[SweepStep]
    bounds: Rows[BoundChange]
    regions: Rows[RegionChange]
    loops: Rows[LoopPair]
    changes: Rows[FigureChange]
    figures: Rows[FigureChange]
    listing: Rows[InstructionPair]

    @property
    def main_loop(self) -> LoopPair | None:
        return next((loop for loop in self.loops if loop.main), None)


@dataclass(frozen=True, repr=False)
class Comparison(Displayed):
    """A comparison has the kernels that both sides ran, with the largest change first, and the names of the others.

    `problems` are the warnings that the command prints, and are not in the JSON.
    """

    kernels: Rows[KernelComparison]
    only_in_a: Rows[str]
    only_in_b: Rows[str]
    problems: Rows[Problem] = ()
