"""What analysis adds to an SE's records."""

from dataclasses import dataclass
from enum import IntEnum

from gpu2perfetto.model.se_trace import SeTrace
from gpu2perfetto.model.table import Ints, Table

Pipe = IntEnum("Pipe", "MATRIX VALU LDS VMEM SCALAR", start=0)
PIPE_NAMES = ("matrix", "VALU", "LDS", "vector memory", "scalar")


@dataclass(eq=False)
class Waits(Table):
    """Pairs of a memory instruction and the wait that covered it, as rows of Instructions, in order of the first."""

    memory: Ints
    wait: Ints
    counter: Ints  # analysis.wait_rules.Counter


@dataclass(eq=False)
class Iterations(Table):
    """The iterations of loops, in order of wave and time. `depth` counts the iterations around one."""

    wave: Ints
    head: Ints  # row of Code
    number: Ints  # from 0 at each entry into the loop
    begin: Ints
    end: Ints
    depth: Ints


@dataclass(eq=False)
class Busy(Table):
    """The periods in which a pipe of a SIMD is in use, in order of SIMD, pipe and time."""

    simd: Ints  # 4 x CU + SIMD
    pipe: Ints
    begin: Ints
    end: Ints


@dataclass(eq=False)
class SeAnalysis:
    """A unit's records, with what analysis adds to them.

    `idle`, `hidden` and `reason` have a value for each instruction. `loops` has each head's last row.
    """

    se_trace: SeTrace
    idle: Ints
    hidden: Ints
    reason: Ints
    waits: Waits
    iterations: Iterations
    busy: Busy
    loops: dict[int, int]
