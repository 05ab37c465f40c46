"""The sums from which a capture's profile is made. Those of its units of work add up to those of the capture.

One rule fits everything to `--range`. Whatever overlaps the range is kept whole and counted whole, as the trace draws
it. A share of time is counted in SIMD cycles inside the range, so it cannot pass 100%.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from gpu2perfetto.analysis.activities import Activity
from gpu2perfetto.analysis.examples import Examples
from gpu2perfetto.analysis.histogram import Histogram
from gpu2perfetto.analysis.lds_conflicts import LdsSampler
from gpu2perfetto.analysis.region_times import ScopeSums, Visits
from gpu2perfetto.analysis.row_counts import Count
from gpu2perfetto.analysis.typical_iteration import IterationFinder
from gpu2perfetto.model.markers import MarkerKind, Markers
from gpu2perfetto.model.reasons import Reason
from gpu2perfetto.model.se_analysis import Pipe
from gpu2perfetto.model.se_trace import Category, State
from gpu2perfetto.model.table import Flags, Ints, Table, run_starts, sums_by_key
from gpu2perfetto.model.whole_gpu import STEPS, Traffic

NO_BARRIER = -1
LONGEST_PROLOGUE = 256  # instructions
EARLY_PART = 4  # a wave with no result left early if it ran at most this part of the kernel
TINY_PART = 50  # one that did write something, at most this part of what the longest wave ran
COUNTER_BITS = 8


@dataclass(eq=False)
class RowSums(Table):
    """The sums of the rows of the code that ran, in order. Instructions with no pc have rows after the code's.

    `counts` has the columns of `Count` and then the stall of each reason. The SIMD cycles are as in `SimdCycles`, but
    that `barrier` is a row of the code.
    """

    row: Ints
    category: Ints
    counts: Ints
    direct: Ints
    passed: Ints
    barrier: Ints
    early: Ints

    @classmethod
    def empty(cls) -> "RowSums":
        column, cycles = np.empty(0, np.int64), np.empty((0, len(Activity)), np.int64)
        return cls(column, column, np.empty((0, len(Count) + len(Reason)), np.int64), cycles, cycles, column, column)

    def plus(self, other: "RowSums") -> "RowSums":
        if not len(self) or not len(other):
            return self if len(self) else other
        row, barrier = sums_by_key(np.append(self.row, other.row), np.append(self.barrier, other.barrier), np.maximum)
        category = np.empty(len(row), self.category.dtype)
        category[row.searchsorted(other.row)], category[row.searchsorted(self.row)] = other.category, self.category
        names = "counts", "direct", "passed", "early"
        columns = {name: self._spread(name, row) + other._spread(name, row) for name in names}
        return RowSums(row, category, barrier=barrier, **columns)

    def _spread(self, name: str, rows: Ints) -> Ints:
        """A column, with zeros for those of the rows that did not run here."""
        column: Ints = getattr(self, name)
        if len(rows) == len(self):
            return column
        spread = np.zeros((len(rows), *column.shape[1:]), column.dtype)
        spread[rows.searchsorted(self.row)] = column
        return spread


@dataclass(eq=False)
class Lifetimes(Table):
    """The wanted waves, cut to the range, in cycles from the capture's first wave. `simd` tells SEs and CUs apart."""

    simd: Ints
    begin: Ints
    end: Ints


@dataclass(eq=False)
class Paths(Table):
    """A row for each unit's part of a traced wave, which `simd`, `slot` and `begin` identify.

    `path` is a sum that differs between waves that ran different instructions. `results` says that the wave wrote to
    memory or used the matrix unit, and `whole` that its start and its end were seen, and inside the range.
    """

    simd: Ints
    slot: Ints
    begin: Ints
    end: Ints
    instructions: Ints
    path: Ints
    results: Flags
    whole: Flags


def left_early(waves: Paths, kernel_instructions: int) -> Flags:
    """Find the waves that ran only a small part of the kernel, as those do that a bounds check ends."""
    longest = int(waves.instructions.max())
    most = np.where(waves.results, longest // TINY_PART, max(longest, kernel_instructions) // EARLY_PART)
    early: Flags = waves.whole & (waves.instructions <= np.minimum(most, LONGEST_PROLOGUE))
    return early


@dataclass
class ProfileSums:
    """The sums of one or more units of work. Each histogram's comment names its group and its value."""

    rows: RowSums = field(default_factory=RowSums.empty)
    corrections: dict[int, Ints] = field(default_factory=dict)  # by row: what retiming adds to its `counts`
    examples: Examples = field(default_factory=Examples)  # only the fold's total has any
    lds_sampler: LdsSampler = field(default_factory=LdsSampler)  # likewise
    by_category: Ints = field(default_factory=lambda: np.zeros((len(Category), len(Count)), np.int64))
    states: Ints = field(default_factory=lambda: np.zeros(len(State), np.int64))
    busy: Ints = field(default_factory=lambda: np.zeros(len(Pipe), np.int64))
    traffic: Ints = field(default_factory=lambda: np.zeros((len(Traffic), STEPS), np.int64))
    lifetimes: list[Lifetimes] = field(default_factory=list)
    paths: list[Paths] = field(default_factory=list)
    jumps: Histogram = field(default_factory=Histogram)  # a row; the row that ran next, if it is not the following one
    covered: Histogram = field(default_factory=Histogram)  # a wait's row; a memory instruction's row and its counter
    wait_leads: Histogram = field(
        default_factory=Histogram
    )  # a wait's row; the cycles since the newest that it waits for
    wait_stalls: Histogram = field(default_factory=Histogram)  # a wait's row; its stall, where it covered anything
    late_waves: Histogram = field(default_factory=Histogram)  # a barrier's row; the SIMD and slot that came last
    iterations: Histogram = field(default_factory=Histogram)  # a loop's head; an iteration's cycles
    matrix_gaps: Histogram = field(default_factory=Histogram)  # 0; a gap's cycles
    # By SIMD: the first matrix period that the sums hold no earlier one for, and the end of the last. They give the
    # gaps that are too long for any one unit to see.
    matrix_resumes: dict[int, int] = field(default_factory=dict)
    matrix_pauses: dict[int, int] = field(default_factory=dict)
    loop_tails: dict[int, int] = field(default_factory=dict)
    loop_entries: Counter[int] = field(default_factory=Counter)
    counters: Counter[int] = field(default_factory=Counter)  # by index
    scopes: defaultdict[str, Histogram] = field(default_factory=lambda: defaultdict(Histogram))
    unfinished_scopes: Counter[str] = field(default_factory=Counter)
    scope_sums: ScopeSums = field(default_factory=ScopeSums)  # filled by the fold
    visits: list[Visits] = field(default_factory=list)
    iteration_finder: IterationFinder = field(default_factory=IterationFinder)  # filled by the fold

    def add(self, other: "ProfileSums", first_wave_id: int) -> None:
        """Add a unit's sums. An SE's units must come in order of time, and its waves get ids from this one on."""
        self.visits += [replace(visits, wave=visits.wave + first_wave_id) for visits in other.visits]
        self.rows = self.rows.plus(other.rows)
        for row, change in other.corrections.items():
            self.corrections[row] = self.corrections.get(row, 0) + change
        self.by_category += other.by_category
        self.states += other.states
        self.busy += other.busy
        self.traffic += other.traffic
        self.lifetimes += other.lifetimes
        self.paths += other.paths
        for name, histogram in vars(other).items():
            if isinstance(histogram, Histogram):
                getattr(self, name).add(histogram)
        resumed = other.matrix_resumes.keys() & self.matrix_pauses.keys()
        self.matrix_gaps.count(0, np.array([other.matrix_resumes[simd] - self.matrix_pauses[simd] for simd in resumed]))
        self.matrix_pauses |= other.matrix_pauses
        for head, tail in other.loop_tails.items():
            self.loop_tails[head] = max(tail, self.loop_tails.get(head, tail))
        self.loop_entries.update(other.loop_entries)
        self.counters.update(other.counters)

    def add_markers(self, markers: Markers) -> None:
        """Markers are decoded a few waves at a time, by whoever goes through them, and so are added apart."""
        order = np.argsort(markers.rows.name, kind="stable")
        names, cycles = markers.rows.name[order], (markers.rows.end - markers.rows.begin)[order]
        finished = markers.rows.finished[order]
        for first, stop in pairwise([*run_starts(names).tolist(), len(names)]):
            if (name := markers.names[names[first]]).kind == MarkerKind.SCOPE:
                self.scopes[name.name].count(0, cycles[first:stop])
                self.unfinished_scopes[name.name] += stop - first - int(np.count_nonzero(finished[first:stop]))
