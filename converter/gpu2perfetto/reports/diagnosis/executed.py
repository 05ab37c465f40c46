"""A capture's sums beside its code: what the parts of a profile are worked out from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpu2perfetto.analysis.activities import BOUND_OF
from gpu2perfetto.analysis.histogram import Spreads
from gpu2perfetto.analysis.profile_sums import COUNTER_BITS, ProfileSums, RowSums
from gpu2perfetto.analysis.row_counts import Count
from gpu2perfetto.analysis.se_result import LoadedCapture
from gpu2perfetto.analysis.simd_cycles import PARTS_OF_A_CYCLE
from gpu2perfetto.model.operations import OPERATION_OF_CATEGORY, REASON_OF, Operation
from gpu2perfetto.model.profile import Spread
from gpu2perfetto.model.reasons import Bound
from gpu2perfetto.model.se_trace import Category
from gpu2perfetto.model.table import Ints, Table


@dataclass(eq=False)
class Covers(Table):
    """How often each wait covered each memory instruction, by their rows of the code, in order of wait."""

    wait: Ints
    memory: Ints
    counter: Ints
    count: Ints


class ExecutedCode:
    """The costs of the code that ran, as a table of entries.

    An entry is a position in `rows`: a row of the code, or the instructions of one category that have no pc.
    `cycles` has the SIMD cycles of each entry and activity, and `passed` the part of them that came from barriers.
    `counts` and `hits` are of the retimed records, and are for the diagnosis. Tables show `rows.counts`, as recorded.
    """

    def __init__(self, loaded: LoadedCapture, sums: ProfileSums) -> None:
        self.capture, self.code, self.on_chip, self.sums = loaded.capture, loaded.code, loaded.on_chip, sums
        ran = (sums.rows.counts[:, Count.HITS] > 0) | (sums.rows.best > 0)
        self.rows = sums.rows if ran.all() else sums.rows.take(ran)
        self.placed = int(np.searchsorted(self.rows.row, len(self.code)))  # the entries before this have a pc
        self.passed = self.rows.passed / PARTS_OF_A_CYCLE
        self.cycles = (self.rows.direct + self.rows.passed) / PARTS_OF_A_CYCLE
        self.total, self.by_activity = round(float(self.cycles.sum())), self.cycles.sum(axis=0)
        self.counts = _corrected(self.rows, sums.corrections)
        self.hits = self.counts[:, Count.HITS]
        self.stall_by_reason = self.rows.counts[:, len(Count) :]
        self.code_row = np.minimum(self.rows.row, len(self.code))  # by entry, for the columns of the code model
        operation = self.code.operation[self.code_row]
        self.stores, self.scratch = self.code.stores[self.code_row], self.code.scratch[self.code_row]
        self.has_text = operation != Operation.NO_TEXT.value
        self.operation = np.where(self.has_text, operation, OPERATION_OF_CATEGORY[self.rows.category])
        reason = self.stall_by_reason.argmax(axis=1)
        stalled = self.stall_by_reason[np.arange(len(reason)), reason] != 0
        self.reason = np.where(stalled, reason, REASON_OF[self.operation])

    @cached_property
    def entry_of(self) -> dict[int, int]:
        """By row of the code."""
        return {row: entry for entry, row in enumerate(self.rows.row[: self.placed].tolist())}

    def name(self, entry: int) -> str:
        """An entry's mnemonic, or else its category."""
        mnemonic = self.code.mnemonic(self.code_row[entry])
        return mnemonic or Category(self.rows.category[entry]).name

    @cached_property
    def covers(self) -> Covers:
        wait, pair, count = self.sums.covered.columns()
        return Covers(wait, pair >> COUNTER_BITS, pair % (1 << COUNTER_BITS), count)

    def entries(self, rows: Ints) -> Ints:
        """The entries of rows that ran."""
        return self.rows.row.searchsorted(rows)

    @cached_property
    def wait_timings(self) -> tuple[Spreads, Spreads]:
        """By a wait's row: how long after the newest operation that it waits for it comes, and how long it stalls."""
        return self.sums.wait_leads.spread_table(), self.sums.wait_stalls.spread_table()

    def timing_of(self, row: int) -> tuple[Spread, Spread] | None:
        """The same of one wait."""
        leads, stalls = self.wait_timings
        place = slice(*leads.group.searchsorted((row, row + 1)))
        return (lead[row], stalls.take(place).by_group()[row]) if (lead := leads.take(place).by_group()) else None

    def location(self, row: int) -> tuple[int, int, str | None, str | None]:
        """The fields of a `Location`."""
        code = self.code
        return code.code_object.item(row), code.pc.item(row), code.text[row] or None, code.source[row] or None

    def share(self, cycles: float) -> float:
        return min(float(cycles) / self.total, 1.0) if self.total else 0.0


def _corrected(rows: RowSums, corrections: dict[int, Ints]) -> Ints:
    if not corrections:
        return rows.counts
    counts = rows.counts.copy()
    for entry in np.flatnonzero(np.isin(rows.row, list(corrections))).tolist():
        counts[entry] += corrections[int(rows.row[entry])]
    return counts


def by_bound(by_activity: Ints) -> Ints:
    return np.bincount(BOUND_OF, by_activity, len(Bound))


def whole_numbers(values: Ints, total: int) -> Ints:
    """The values rounded so that they add up to the total. The largest remainders round up."""
    floors = np.floor(values).astype(np.int64)
    floors[(floors - values).argsort(kind="stable")[: max(total - int(floors.sum()), 0)]] += 1
    return floors
