"""The parts of a profile that come from reading the code: patterns that have a known remedy, and live registers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Pattern:
    """A shape of code that has a known remedy. `share` is of the SIMD cycles, and is not what the remedy gains."""

    kind: str
    pcs: tuple[int, ...]
    share: float
    text: str
    advice: str


@dataclass(frozen=True)
class Registers:
    """The most VGPRs that are live at once, and where. `to_free` of them would let one more wave fit on a SIMD."""

    peak_live: int
    pc: int
    allocated: int | None
    to_free: int | None
