"""Finds loops by the backward branches that waves took, and says which rows a loop's body has."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np

from gpu2perfetto.analysis.value_counts import value_counts
from gpu2perfetto.model.se_trace import Category, Instructions
from gpu2perfetto.model.table import Flags, Ints, distinct

ROW_BITS = 32


def jumps_of(instructions: Instructions) -> Ints:
    """Return the taken branches of which it is known where they are, and where they went."""
    return _known_steps(instructions, instructions.category[:-1] == Category.JUMP.value)


def _known_steps(instructions: Instructions, chosen: Flags) -> Ints:
    """Find the chosen instructions that have a place, and are followed in their wave by one that has."""
    known = chosen & (instructions.wave[:-1] == instructions.wave[1:])
    if instructions.row.min(initial=0) < 0:
        known &= (instructions.row[:-1] | instructions.row[1:]) >= 0
    steps: Ints = known.nonzero()[0]
    return steps


def find_loops(instructions: Instructions) -> dict[int, int]:
    """Find each loop's head, and the last row that branches back to it.

    Compilers move rare code to the end of a function, from where it jumps back. That is no loop, and differs from one
    in that the jump cannot be reached from its target without going to an earlier row.
    """
    jumps = jumps_of(instructions)
    taken = _distinct_steps(instructions, jumps) if len(jumps) else []
    backward = [(tail, head) for tail, head in taken if head <= tail]
    if not backward:
        return {}
    flow = _flow_of(instructions)
    return dict(sorted((head, tail) for tail, head in backward if flow.reaches(head, tail)))


def _flow_of(instructions: Instructions) -> "Flow":
    """Find the ways that the waves took through the code.

    The trace has calls and far branches as scalar instructions. A call is taken to come back to the next row.
    """
    row = instructions.row
    leaps = (leaping := row[1:] != row[:-1] + 1).nonzero()[0]
    # The straight runs between the leaps. Rows count from 1 here, to make room for those that are unplaced.
    first, last, size = row[np.append(0, leaps + 1)] + 1, row[np.append(leaps, -1)] + 1, int(row.max()) + 2
    runs_on = np.cumsum(np.bincount(first, minlength=size) - np.bincount(last, minlength=size)) > 0
    leaps = _known_steps(instructions, leaping)
    runs_on[row[leaps[instructions.category[leaps] == Category.SALU.value]] + 1] = True
    return Flow(_distinct_steps(instructions, leaps), (distinct(last[~runs_on[last]]) - 1).tolist())


def _distinct_steps(instructions: Instructions, jumps: Ints) -> list[tuple[int, int]]:
    steps, _ = value_counts(
        instructions.row.take(jumps).astype(np.int64) << ROW_BITS | instructions.row.take(jumps + 1)
    )
    return [divmod(step, 1 << ROW_BITS) for step in steps.tolist()]


class Flow:
    """The ways that waves took through the code: their jumps, and the `stops`, after which none ran straight on.

    Its nodes are straight runs of rows, each known by its first. A loop is searched from its end backwards, which
    visits only its own body. So all loops together take time in proportion to the code and the depth of their nest.
    """

    def __init__(self, jumps: Iterable[tuple[int, int]], stops: Iterable[int], heads: Iterable[int] = ()) -> None:
        jumps, stopped = list(jumps), set(stops)
        ends = stopped | {source for source, _ in jumps}
        self._firsts = sorted({*heads, *(target for _, target in jumps), *(end + 1 for end in ends), 0})
        self._last = {first: following - 1 for first, following in pairwise(self._firsts)}
        steps = [(self._run_of(source), target) for source, target in jumps]
        steps += [(first, last + 1) for first, last in self._last.items() if last not in stopped]
        self._after: defaultdict[int, list[int]] = defaultdict(list)
        self._before: defaultdict[int, list[int]] = defaultdict(list)
        for source, target in steps:
            self._after[source].append(target)
            self._before[target].append(source)

    def _run_of(self, row: int) -> int:
        return self._firsts[bisect_right(self._firsts, row) - 1]

    def _spans(self, runs: Iterable[int]) -> list[tuple[int, int]]:
        spans: list[tuple[int, int]] = []
        for first in sorted(runs):
            start = spans.pop()[0] if spans and spans[-1][1] + 1 == first else first
            spans.append((start, self._last.get(first, first)))
        return spans

    def reaches(self, head: int, tail: int) -> bool:
        """Tell whether waves got from the head to the tail without going to a row before the head."""
        return head in _reachable([self._run_of(tail)], self._before, lambda run: run >= head, goal=head)

    def from_head(self, head: int) -> list[tuple[int, int]]:
        """Return the first and last rows of all that a loop's head leads to, without going to a row before it."""
        return self._spans(_reachable([head], self._after, lambda run: run >= head))

    def detours(self, head: int, tail: int) -> list[tuple[int, int]]:
        """Return the first and last rows of the code after a loop's tail that leaves its body and comes back into it.

        Coming back to the head does not count. A loop's body is the rows from its head to its tail, and these.
        """
        inside = self._firsts[bisect_right(self._firsts, head) - 1 : bisect_right(self._firsts, tail)]
        leading_in = _reachable((run for own in inside[1:] for run in self._before[own]), self._before, tail.__lt__)
        leaving = (run for own in inside for run in self._after[own])
        return self._spans(_reachable(leaving, self._after, leading_in.__contains__))


def _reachable(
    starts: Iterable[int], steps: defaultdict[int, list[int]], allowed: Callable[[int], bool], goal: int | None = None
) -> set[int]:
    reached: set[int] = set()
    waiting = list(starts)
    while waiting and goal not in reached:
        if (run := waiting.pop()) not in reached and allowed(run):
            reached.add(run)
            waiting += steps[run]
    return reached
