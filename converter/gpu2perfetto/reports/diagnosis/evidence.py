"""What a capture shows about the instructions behind a cause, and the form of what is said about it.

A cause speaks for its cycles. So whatever is asked of its instructions is weighed by the cycles that each one has.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple, TypeAlias

import numpy as np

from gpu2perfetto.analysis.activities import Activity
from gpu2perfetto.analysis.occupancy import OccupancyModel
from gpu2perfetto.analysis.residency import Residency
from gpu2perfetto.analysis.row_counts import Count
from gpu2perfetto.common.text import counted
from gpu2perfetto.model.patterns import Registers
from gpu2perfetto.model.se_trace import SLOTS
from gpu2perfetto.model.table import Flags, Ints, numbered
from gpu2perfetto.model.whole_gpu import Launch, Rates
from gpu2perfetto.reports.diagnosis.executed import ExecutedCode
from gpu2perfetto.reports.diagnosis.loop_budgets import Structure
from gpu2perfetto.reports.patterns.dataflow import Found
from gpu2perfetto.reports.wording import percent

FEW_WAVES = 2.5  # on a SIMD while it holds any
FULL_PATH_SHARE = 0.25  # of the SIMD cycles
USUALLY = 0.6
NAMED_LINE_SHARE = 0.1  # of a cause's cycles
MOST_NAMES = 1000  # mnemonics or sources of one cause; the rest are too small to change its words


def limiting_resource(model: OccupancyModel, residency: Residency) -> str | None:
    """Name the resource that limits the waves. One that they reach does so, even if another limit is not known."""
    reached = (
        resource for resource, waves in model.limits.items() if waves == residency.peak == min(model.limits.values())
    )
    return model.limited_by or next(reached, None)


@dataclass(eq=False)
class Evidence:
    """All that is known of a capture before its causes are sought.

    `region_of` takes cycles by entry of the executed code, and names the region that holds most of them.
    """

    executed: ExecutedCode
    structure: Structure
    residency: Residency
    occupancy: OccupancyModel
    patterns: Sequence[Found] = ()
    launch: Launch | None = None
    rates: Rates | None = None
    registers: Registers | None = None
    region_of: Callable[[Ints], str | None] | None = None

    @property
    def has_few_waves(self) -> bool:
        return self.residency.traced_mean <= FEW_WAVES

    @cached_property
    def memory_path_is_full(self) -> bool:
        """Whether memory instructions so often cannot issue that more requests would only queue."""
        return self.executed.share(self.executed.by_activity[Activity.VMEM_STALL]) >= FULL_PATH_SHARE

    def late_wave(self, barrier_row: int) -> str:
        """Say which wave comes last to a barrier, as a phrase."""
        rows, slots, counts = self.executed.sums.late_waves.columns()
        slots, counts = slots[rows == barrier_row], counts[rows == barrier_row]
        if not len(counts):
            return "the last wave"
        wave = "the one in SIMD {} slot {}".format(*divmod(slots[counts.argmax()], SLOTS))
        if len(counts) == 1:
            return f"the last wave, which is always {wave}"
        if counts.max() >= USUALLY * counts.sum():
            return f"the last wave, which is {wave} in {percent(counts.max(), counts.sum())} of the cases"
        return "the last wave, which varies"


class WeightedCode:
    """Some `entries` of the executed code with the `cycles` that each stands for, the costliest first."""

    def __init__(self, executed: ExecutedCode, entries: Ints, cycles: Ints) -> None:
        order = (-cycles).argsort(kind="stable")[: np.count_nonzero(cycles)]
        self.executed, self.entries, self.cycles = executed, entries[order], cycles[order]
        self.total = float(cycles.sum())

    def mostly(self, flags: Flags) -> bool:
        """Whether over half of the cycles are those of flagged entries. There is a flag for every entry."""
        return bool(2 * self.cycles[flags[self.entries]].sum() > self.total)

    def costliest(self, flags: Flags) -> int | None:
        """Find the costliest of the flagged entries."""
        flagged = self.entries[flags[self.entries]]
        return int(flagged[0]) if len(flagged) else None

    def typical(self, values: Ints) -> int:
        """Find the entry whose value is the median, counting by cycles. There is a value for every entry."""
        order = values[self.entries].argsort(kind="stable")
        return int(self.entries[order[self.cycles[order].cumsum().searchsorted(self.total / 2)]])

    def mnemonics(self) -> Counter[str]:
        """Sum the cycles by mnemonic."""
        return self._summed(self.executed.name_number[self.entries], self.executed.name)

    def lines(self) -> list[tuple[str, float]]:
        """List the costliest source lines with their shares, as far as they are notable and have a name."""
        lines = self._summed(self.executed.source_number[self.entries], self.executed.line)
        shares = ((line, cycles / self.total) for line, cycles in lines.most_common(2))
        return list(takewhile(lambda each: each[0] and each[1] >= NAMED_LINE_SHARE, shares))

    def _summed(self, keys: Ints, name_of: Callable[[int], str]) -> Counter[str]:
        kinds, kind = numbered(keys)
        an_entry = np.empty(len(kinds), np.intp)
        an_entry[kind] = self.entries
        sums, of_kind = Counter[str](), np.bincount(kind, self.cycles)
        largest = (-of_kind).argsort(kind="stable")[:MOST_NAMES]
        for entry, cycles in zip(an_entry[largest].tolist(), of_kind[largest].tolist(), strict=True):
            sums[name_of(entry)] += cycles
        return sums


class CauseCycles(WeightedCode):
    """The SIMD cycles of one cause. `grid` has a row for each of `entries`, and a column for each of `activities`.

    `activity` is the one with the most cycles, and `example` the entry that spends most on it. If one entry has over
    half of the cycles, or the costliest is a class with no pc, the cause `is_about_one`, and that is the example.
    """

    def __init__(self, evidence: Evidence, entries: Ints, activities: list[int], grid: Ints) -> None:
        super().__init__(evidence.executed, entries, grid.sum(axis=1))
        self.evidence, self._entries, self._activities, self._grid = evidence, entries, activities, grid
        self.by_activity = np.bincount(activities, grid.sum(axis=0), len(Activity))
        self.activity = Activity(int(self.by_activity.argmax()))
        self.is_about_one = bool(2 * self.cycles[0] > self.total or self.entries[0] >= self.executed.placed)
        leading = entries[grid[:, activities.index(self.activity)].argmax()]
        self.example = int(self.entries[0] if self.is_about_one else leading)

    @property
    def in_a_loop(self) -> bool:
        return self.mostly(self.evidence.structure.in_a_loop)

    def passed_on(self) -> WeightedCode:
        """Find the part of the cycles that other waves spent at barriers."""
        passed = np.minimum(self.executed.passed[self._entries][:, self._activities], self._grid)
        return WeightedCode(self.executed, self._entries, passed.sum(axis=1))

    def cited(self, noun: str, entry: int | None = None) -> str:
        """Name the instructions as the subject of a sentence: the one, or their number with an example."""
        example = self.executed.cited(self.example if entry is None else entry)
        if self.example >= self.executed.placed:
            return example
        if not self.is_about_one:
            return f"{counted(len(self.entries), noun)}, such as {example},"
        return f"{example}, the costliest of {counted(len(self.entries), noun)}," if len(self.entries) > 1 else example

    def verb(self, singular: str, plural: str) -> str:
        """Choose the form of a verb that follows `cited`."""
        return singular if self.is_about_one else plural

    def each_time(self, column: Count) -> int:
        """Give the wave cycles of one execution of the typical instruction."""
        cycles = self.executed.each_time(column)
        return round(float(cycles[self.typical(cycles)]))

    def lines_sentence(self) -> str:
        lines = [f"{line} ({percent(share)})" for line, share in self.lines()]
        if not lines or len(self.entries) == 1:
            return ""
        return f"The costliest {'lines are' if len(lines) > 1 else 'line is'} {' and '.join(lines)}."


class Explanation(NamedTuple):
    """The words of a cause. Empty sentences and remedies are left out. `entry` is the one to point at."""

    kind: str
    title: str
    sentences: Sequence[str]
    remedies: Sequence[str | None] = ()
    entry: int | None = None


Explainer: TypeAlias = Callable[[CauseCycles], Explanation]
# The kinds of cause among some activities' cycles. An entry belongs to the first kind that flags it.
Kinds: TypeAlias = Iterator[tuple[Flags, Explainer]]
