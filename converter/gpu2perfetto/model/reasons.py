"""Names why a wave stalls, and what can bound a kernel. In JSON, SQL and text, the names are in lower case."""

from enum import IntEnum


class Reason(IntEnum):
    """What holds an instruction up. Every stalled cycle has one reason, so the reasons add up to the total stall."""

    VMEM_WAIT = 0
    LDS_WAIT = 1
    SCALAR_WAIT = 2
    BARRIER = 3
    NOP = 4
    MATRIX = 5
    VALU = 6
    LDS = 7
    VMEM = 8
    SCALAR = 9
    OTHER = 10


class Bound(IntEnum):
    """What a cycle of a SIMD is spent on."""

    MATRIX = 0
    VALU = 1
    SCALAR = 2
    LDS = 3
    MEMORY = 4
    SCALAR_MEMORY = 5
    BARRIER = 6


REASON_NAMES = tuple(reason.name.lower() for reason in Reason)
BOUND_NAMES = tuple(bound.name.lower() for bound in Bound)

# Two verdicts that are no bound: every traced wave left at once, or no instruction was traced at all.
NO_WORK = "no_work"
UNKNOWN = "unknown"
