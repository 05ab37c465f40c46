"""Finds loops by the backward branches that waves took."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from gpu2perfetto.analysis.value_counts import value_counts
from gpu2perfetto.model.se_trace import Category, Instructions
from gpu2perfetto.model.table import Flags, Ints, distinct

ROW_BITS = 32


def jumps_of(instructions: Instructions) -> Ints:
    """The taken branches of which it is known where they are, and where they went."""
    return _known_steps(instructions, instructions.category[:-1] == Category.JUMP.value)


def _known_steps(instructions: Instructions, chosen: Flags) -> Ints:
    """Those of the chosen instructions that have a place, and are followed in their wave by one that has."""
    known = chosen & (instructions.wave[:-1] == instructions.wave[1:])
    if instructions.row.min(initial=0) < 0:
        known &= (instructions.row[:-1] | instructions.row[1:]) >= 0
    steps: Ints = known.nonzero()[0]
    return steps


def find_loops(instructions: Instructions) -> dict[int, int]:
    """For each loop's head, the last row that branches back to it.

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
    """The trace has calls and far branches as scalar instructions. A call is taken to come back to the next row."""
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
    """The ways that waves took through the code: their jumps, and the `stops`, after which none ran straight on."""

    def __init__(self, jumps: Iterable[tuple[int, int]], stops: Iterable[int]) -> None:
        targets = defaultdict(list)
        for source, target in jumps:
            targets[source].append(target)
        self._targets: Mapping[int, list[int]] = targets
        self._stops = set(stops)
        self._ends = sorted(self._stops | targets.keys())

    def stretches(self, starts: Iterable[int], lowest: int = 0) -> dict[int, int]:
        """The straight runs of rows that `starts` lead to without going below `lowest`, first row to last."""
        reached: dict[int, int] = {}
        waiting = list(starts)
        while waiting:
            first = waiting.pop()
            if first >= lowest and first not in reached:
                position = bisect_left(self._ends, first)
                reached[first] = last = self._ends[position] if position < len(self._ends) else first
                waiting += self._after(last)
        return reached

    def detours(self, head: int, tail: int) -> dict[int, int]:
        """The straight runs after a loop's tail that lead back into its body, but not by way of its head."""
        beyond = {first: last for first, last in self.stretches([head], lowest=head).items() if first > tail}
        sources = defaultdict(list)
        for first, last in beyond.items():
            for following in self._after(last):
                sources[following].append(first)
        detours: dict[int, int] = {}
        waiting = [first for target, firsts in sources.items() if head < target <= tail for first in firsts]
        while waiting:
            if (first := waiting.pop()) not in detours:
                detours[first] = beyond[first]
                waiting += sources[first]
        return detours

    def _after(self, last: int) -> list[int]:
        return self._targets.get(last, []) + ([] if last in self._stops or last not in self._targets else [last + 1])

    def reaches(self, head: int, tail: int) -> bool:
        return any(first <= tail <= last for first, last in self.stretches([head], lowest=head).items())
