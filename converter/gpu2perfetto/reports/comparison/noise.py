"""Says how large a change must be before it is more than noise.

Only several dispatches can show how a kernel's time varies. The waves of one dispatch cannot: they differ because they
run in unlike rounds, and not by chance. So no margin is below a floor, which was fitted to real pairs of captures.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from gpu2perfetto.reports.comparison.sides import Dispatches

FLOOR, FLOOR_CYCLES = 0.03, 2000  # the larger holds
FLOOR_OF_MANY = 0.01  # where both sides have MANY dispatches that differ
MANY = 3

# Student's t for 95% on both sides, by degrees of freedom. Between two entries, the larger value holds.
_T = {2: 4.30, 3: 3.18, 4: 2.78, 5: 2.57, 6: 2.45, 8: 2.31, 10: 2.23, 15: 2.13, 30: 2.04, 60: 2.0}


@dataclass(frozen=True)
class Noise:
    """The noise is the largest change, as a fraction of A's cycles, that could be chance. `source` says why."""

    margin: float
    source: str


def noise_of(a: Dispatches, b: Dispatches, are_paired: bool) -> Noise:
    cycles_a, cycles_b = ([profile.cycles for profile in side.profiles] for side in (a, b))
    are_many = min(len(set(cycles_a)), len(set(cycles_b))) >= MANY
    floor = FLOOR_OF_MANY if are_many else max(FLOOR, FLOOR_CYCLES / a.cycles)
    spread = (_between_pairs if are_paired else _between_dispatches)(cycles_a, cycles_b) / a.cycles
    return Noise(spread, "dispatches") if spread > floor else Noise(floor, "floor")


def _between_dispatches(a: Sequence[int], b: Sequence[int]) -> float:
    """Gives Student's interval for the difference of the means. With too few dispatches, their range stands in."""
    freedom = len(a) + len(b) - 2
    if freedom < min(_T):
        return max(max(side) - min(side) for side in (a, b))
    squares = sum((cycles - mean) ** 2 for side in (a, b) for mean in [fmean(side)] for cycles in side)
    return _t(freedom) * math.sqrt(squares / freedom * (1 / len(a) + 1 / len(b)))


def _between_pairs(a: Sequence[int], b: Sequence[int]) -> float:
    """Gives that interval for a sweep, from how far each pair's change is from the change of them all."""
    ratio, freedom = sum(b) / sum(a), len(a) - 1
    errors = [in_b - ratio * in_a for in_a, in_b in zip(a, b, strict=True)]
    if freedom < min(_T):
        return max(errors) - min(errors)
    return _t(freedom) * math.sqrt(sum(error**2 for error in errors) / freedom / len(a))


def _t(freedom: int) -> float:
    return _T[max(entry for entry in _T if entry <= freedom)]
