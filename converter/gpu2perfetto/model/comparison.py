"""What changed from side A to side B. The fields are the keys of `compare --json`, so none may be renamed or removed.

Costs are in cycles of the dispatch: a thing's share of the traced time, times the dispatch's cycles. So they do not
depend on how many waves were traced, and their changes add up to the dispatch's. Only a loop's figures are in cycles
of one iteration in one wave. Every figure of a side is the mean over its dispatches.
"""

from dataclasses import dataclass

from gpu2perfetto.common.display import Displayed
from gpu2perfetto.common.results import Problem
from gpu2perfetto.model.profile import Location, Rows


@dataclass(frozen=True)
class ChangeVerdict:
    """How much slower B's dispatch is: `change` is -0.13 if it takes 13% fewer cycles.

    It is `significant` if it is larger than `noise`, which is a fraction too. `noise_from` is `dispatches`, `waves`,
    `iterations` or `floor`. Both figures are None if a side has no cycles to compare.
    """

    change: float | None
    significant: bool
    text: str
    noise: float | None
    noise_from: str


@dataclass(frozen=True)
class Side:
    """The dispatches of one kernel on one side. `deviation` is that of their cycles, and None if there is only one."""

    dispatches: int
    cycles: float
    deviation: float | None
    traced_waves: int
    bound: str


@dataclass(frozen=True)
class BoundChange:
    """The cycles of the dispatch that one bound takes."""

    bound: str
    a: float
    b: float
    change: float


@dataclass(frozen=True)
class FigureChange:
    """One figure on both sides. `name` goes by A's source lines, and `name_b` by B's, where those differ."""

    section: str
    name: str
    a: float
    b: float
    change: float
    name_b: str | None = None


@dataclass(frozen=True)
class ReasonChange:
    """The cycles of one iteration that go to one reason for stalling, or to `issue` or `idle`."""

    reason: str
    a: float
    b: float
    change: float


@dataclass(frozen=True)
class PairedInstruction(Location):
    """An instruction of one side. `cycles` are its latency and the idle time before it; `reason` is its stall's."""

    cycles: float
    reason: str | None


@dataclass(frozen=True)
class InstructionPair:
    """An instruction of A with its match in B. An instruction that only one side has stands alone."""

    a: PairedInstruction | None
    b: PairedInstruction | None
    change: float


@dataclass(frozen=True)
class PairedLoop:
    """A loop of one side. `cycles` are those of one iteration, and `iterations` is how many one entry runs."""

    code_object: int
    pc: int
    last_pc: int
    source: str | None
    cycles: float
    iterations: float
    instructions: float  # executed in one iteration


@dataclass(frozen=True)
class LoopPair:
    """A loop of A with its match in B. `change` is a fraction of A's iteration, and None if one side lacks the loop.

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
    """One kernel on both sides. `listing` is all its code in program order, and is not in the JSON.

    `caveats` say why the sides may not be comparable, as when they did different work. `findings` are all the sentences
    in reading order: the caveats, the verdict, and the reasons for it. `changes` are the rows of `figures` for the
    places in the code that changed, with the largest change first.
    """

    kernel_a: str
    kernel_b: str
    caveats: Rows[str]
    verdict: ChangeVerdict
    findings: Rows[str]
    a: Side
    b: Side
    bounds: Rows[BoundChange]
    loops: Rows[LoopPair]
    changes: Rows[FigureChange]
    figures: Rows[FigureChange]
    listing: Rows[InstructionPair]

    @property
    def main_loop(self) -> LoopPair | None:
        return next((loop for loop in self.loops if loop.main), None)


@dataclass(frozen=True, repr=False)
class Comparison(Displayed):
    """The kernels that both sides ran, with the largest change first, and the names of the others.

    `problems` are the warnings that the command prints, and are not in the JSON.
    """

    kernels: Rows[KernelComparison]
    only_in_a: Rows[str]
    only_in_b: Rows[str]
    problems: Rows[Problem] = ()
