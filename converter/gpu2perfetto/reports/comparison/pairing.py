"""Decides what is compared with what: the kernels of the two sides, and the dispatches of a sweep."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from gpu2perfetto.model.profile import Profile
from gpu2perfetto.reports.comparison.sides import UNLIKE, Dispatches, differ, grouped

_ARGUMENTS = re.compile(r"(?!^)\s*[<(](?!anonymous).*", re.DOTALL)


class KernelPair(NamedTuple):
    """Two kernels are compared as a pair. It is a guess if nothing but being left over speaks for it."""

    a: Dispatches
    b: Dispatches
    is_guess: bool = False


class Step(NamedTuple):
    """A step of a sweep is a dispatch of each side, with any others that repeat them."""

    a: Dispatches
    b: Dispatches


def pair_kernels(before: Sequence[Profile], after: Sequence[Profile]) -> list[KernelPair]:
    """Pairs kernels by name, then by code, then by the name without its arguments, and last the two that are left.

    Where several kernels of a side have the same code, they are paired in order, if the other side has as many.
    """
    a, b = (list(map(Dispatches, grouped(side, lambda profile: profile.kernel).values())) for side in (before, after))
    pairs: list[KernelPair] = []
    for key in (_name, _code_and_stem, _code, _stem):
        found = list(_pairs_by(key, a, b))
        paired = {side for pair in found for side in (pair.a, pair.b)}
        a, b = [side for side in a if side not in paired], [side for side in b if side not in paired]
        pairs += found
    if len(a) == 1 == len(b):  # if those are all that there is, the user has paired them by giving the two paths
        pairs.append(KernelPair(a[0], b[0], is_guess=bool(pairs)))
    return pairs


def _pairs_by(key: Callable[[Dispatches], Hashable], a: list[Dispatches], b: list[Dispatches]) -> Iterator[KernelPair]:
    groups_b = grouped(b, key)
    for value, in_a in grouped(a, key).items():
        in_b = groups_b.get(value, [])
        if value is not None and len(in_a) == len(in_b) and (len(in_a) == 1 or key is not _stem):
            yield from map(KernelPair, in_a, in_b)


def _name(side: Dispatches) -> str:
    return side.kernel


def _stem(side: Dispatches) -> str:
    """Cuts a template's or a function's arguments off the name, or the grid off a label."""
    return _ARGUMENTS.sub("", side.kernel)


def _code(side: Dispatches) -> Hashable:
    return side.builds[0].shapes if side.builds and any(side.builds[0].texts) else None


def _code_and_stem(side: Dispatches) -> Hashable:
    return (code, _stem(side)) if (code := _code(side)) else None


def sweep_steps(a: Dispatches, b: Dispatches) -> list[Step]:
    """Pairs the dispatches in order if they are unlike and equally many, as when a program steps through sizes.

    Pairs that repeat one another form one step, so that their noise averages out.
    """
    if len(a.profiles) != len(b.profiles) or not (a.is_mixed or b.is_mixed):
        return []
    pairs = list(zip(a.profiles, b.profiles, strict=True))
    steps: list[list[int]] = []
    for same_work in grouped(range(len(pairs)), lambda at: tuple(map(_work, pairs[at]))).values():
        repeats: list[list[int]] = []
        for at in same_work:
            if earlier := next((step for step in repeats if _take_as_long(pairs[step[0]], pairs[at])), None):
                earlier.append(at)
            else:
                repeats.append([at])
        steps += repeats
    return [Step(*(Dispatches([side.profiles[at] for at in step]) for side in (a, b))) for step in sorted(steps)]


def _work(profile: Profile) -> Hashable:
    instructions = profile.totals.hits // max(profile.traced_waves, 1)
    return profile.occupancy.resources.get("grid_size", profile.waves), instructions


def _take_as_long(pair: Sequence[Profile], other: Sequence[Profile]) -> bool:
    return not any(differ(one.cycles, two.cycles, UNLIKE) for one, two in zip(pair, other, strict=True))
