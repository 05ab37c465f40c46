"""How large a change must be before it is more than noise.

Only several dispatches can show how a kernel's time varies. The waves and iterations of one dispatch show how steady it
was in itself, but nothing of the next run's caches, clocks and neighbours. So no margin is below a floor.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from gpu2perfetto.model.profile import Profile
from gpu2perfetto.reports.comparison.sides import Dispatches

FLOOR = 0.02
FLOOR_OF_MANY = 0.01  # where both sides have MANY dispatches that differ
MANY = 3
UNLIKE = 1.25  # dispatches of one side that are further apart than this did different work

# Student's t for 95% on both sides, by degrees of freedom. Between two entries, the larger value holds.
_T = {2: 4.30, 3: 3.18, 4: 2.78, 5: 2.57, 6: 2.45, 8: 2.31, 10: 2.23, 15: 2.13, 30: 2.04, 60: 2.0}


@dataclass(frozen=True)
class Noise:
    """The largest change, as a fraction of A's cycles, that could be chance, and the spread that says so."""

    margin: float
    source: str


def noise_of(a: Dispatches, b: Dispatches) -> Noise:
    if not a.cycles or not b.cycles:
        return Noise(FLOOR, "floor")
    cycles_a, cycles_b = ([profile.cycles for profile in side.profiles] for side in (a, b))
    are_many = min(len(set(cycles_a)), len(set(cycles_b))) >= MANY
    estimates = [Noise(FLOOR_OF_MANY if are_many else FLOOR, "floor")]
    if len(cycles_a) + len(cycles_b) > 2:
        between = _between_pairs if pair_up(a, b) else _between_dispatches
        estimates.append(Noise(between(cycles_a, cycles_b) / a.cycles, "dispatches"))
    if min(len(cycles_a), len(cycles_b)) == 1:
        errors = [_within(side) for side in (a, b)]
        source = max(errors, key=lambda error: error.margin).source
        estimates.append(Noise(math.hypot(*(error.margin for error in errors)), source))
    return max(estimates, key=lambda noise: noise.margin)


def is_mixed(side: Dispatches) -> bool:
    """Whether the dispatches are too unlike to be repeats of one another."""
    cycles = [profile.cycles for profile in side.profiles]
    return max(cycles) > UNLIKE * min(cycles)


def pair_up(a: Dispatches, b: Dispatches) -> bool:
    """Whether both sides ran the same series of unlike dispatches, as when a program steps through problem sizes."""
    return len(a.profiles) == len(b.profiles) and is_mixed(a) and is_mixed(b)


def _between_dispatches(a: Sequence[int], b: Sequence[int]) -> float:
    """Student's interval for the difference of the means. Three dispatches are too few, so their range stands in."""
    freedom = len(a) + len(b) - 2
    if freedom < min(_T):
        return max(max(side) - min(side) for side in (a, b))
    squares = sum((cycles - mean) ** 2 for side in (a, b) for mean in [fmean(side)] for cycles in side)
    return _t(freedom) * math.sqrt(squares / freedom * (1 / len(a) + 1 / len(b)))


def _between_pairs(a: Sequence[int], b: Sequence[int]) -> float:
    """The same, from how far each pair's change is from the change of them all."""
    ratio, freedom = sum(b) / sum(a), len(a) - 1
    errors = [in_b - ratio * in_a for in_a, in_b in zip(a, b, strict=True)]
    if freedom < min(_T):
        return max(errors) - min(errors)
    return _t(freedom) * math.sqrt(sum(error**2 for error in errors) / freedom / len(a))


def _t(freedom: int) -> float:
    return _T[max(entry for entry in _T if entry <= freedom)]


def _within(side: Dispatches) -> Noise:
    errors = [_within_dispatch(profile) for profile in side.working] or [Noise(0, "floor")]
    return Noise(fmean(error.margin for error in errors) / math.sqrt(len(errors)), errors[0].source)


def _within_dispatch(profile: Profile) -> Noise:
    """Twice the relative standard error of a wave's time or, with no two waves alike, of the main loop's iteration.

    Waves on different paths differ by design, so only the spread inside each group counts. Waves that share a SIMD
    mostly take their cycles from one another, which leaves the dispatch as it is, so the error is shared among them.
    """
    groups = [group for group in profile.wave_groups if not group.left_early and group.waves > 1 and group.cycles]
    if groups:
        variance = sum(group.deviation**2 * group.waves**2 / (group.waves - 1) for group in groups)
        error = math.sqrt(variance) / sum(group.cycles * group.waves for group in groups)
        return Noise(2 * error / max(profile.occupancy.mean, 1), "waves")
    loop = profile.main_loop
    if loop and loop.count > 1 and loop.mean:
        return Noise(2 * loop.share * loop.deviation / math.sqrt(loop.count - 1) / loop.mean, "iterations")
    return Noise(0, "floor")
