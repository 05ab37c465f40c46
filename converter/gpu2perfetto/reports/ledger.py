"""A capture's sums beside its code: what the parts of a profile are worked out from."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from gpu2perfetto.analysis.activities import BOUND_OF
from gpu2perfetto.analysis.operations import OPERATION_OF_CATEGORY, REASON_OF, Operation, operations_of
from gpu2perfetto.analysis.profile_sums import COUNTER_BITS, ProfileSums
from gpu2perfetto.analysis.row_counts import Count
from gpu2perfetto.analysis.se_result import LoadedCapture
from gpu2perfetto.analysis.simd_cycles import PARTS_OF_A_CYCLE
from gpu2perfetto.model.profile import Spread
from gpu2perfetto.model.reasons import Bound
from gpu2perfetto.model.se_trace import Category
from gpu2perfetto.model.table import Ints


class Ledger:
    """An entry is a position in `rows`: a row of the code that ran, or the instructions of a category with no pc.

    `cycles` has the SIMD cycles of each entry and activity, and `passed` the part of them that came from barriers.
    """

    def __init__(self, loaded: LoadedCapture, sums: ProfileSums) -> None:
        self.capture, self.code, self.matrix, self.sums = loaded.capture, loaded.code, loaded.matrix, sums
        self.rows = sums.rows.take((sums.rows.counts[:, Count.HITS] > 0) | (sums.rows.best > 0))
        self.placed = int(np.searchsorted(self.rows.row, len(self.code)))  # the entries before this have a pc
        self.passed = self.rows.passed / PARTS_OF_A_CYCLE
        self.cycles = (self.rows.direct + self.rows.passed) / PARTS_OF_A_CYCLE
        self.total = round(float(self.cycles.sum()))
        self.hits = self.rows.counts[:, Count.HITS]
        self.stall_by_reason = self.rows.counts[:, len(Count) :]
        operation = operations_of(self.code).operation[np.minimum(self.rows.row, len(self.code))]
        self.has_text = operation != Operation.NO_TEXT
        self.operation = np.where(self.has_text, operation, OPERATION_OF_CATEGORY[self.rows.category])
        stalled = self.stall_by_reason.any(axis=1)
        self.reason = np.where(stalled, self.stall_by_reason.argmax(axis=1), REASON_OF[self.operation])

    @cached_property
    def entry_of(self) -> dict[int, int]:
        """By row of the code."""
        return {row: entry for entry, row in enumerate(self.rows.row[: self.placed].tolist())}

    @cached_property
    def names(self) -> list[str]:
        """Each entry's mnemonic, or else its category."""
        mnemonics = self.code.mnemonics
        return [
            (row < len(mnemonics) and mnemonics[row]) or Category(category).name
            for row, category in zip(self.rows.row.tolist(), self.rows.category.tolist(), strict=True)
        ]

    @cached_property
    def covered(self) -> dict[int, list[tuple[int, int, int]]]:
        """By a wait's row: the row, the counter and the count of each memory instruction that it covered."""
        covered = defaultdict(list)
        for wait, pair, count in self.sums.covered.items():
            covered[wait].append((pair >> COUNTER_BITS, pair % (1 << COUNTER_BITS), count))
        return dict(covered)

    @cached_property
    def wait_timings(self) -> dict[int, tuple[Spread, Spread]]:
        """By a wait's row: how long after the newest operation that it waits for it comes, and how long it stalls."""
        stalls = self.sums.wait_stalls.spreads()
        return {row: (lead, stalls[row]) for row, lead in self.sums.wait_leads.spreads().items()}

    def location(self, row: int) -> tuple[int, int, str | None, str | None]:
        """The fields of a `Location`."""
        instruction = self.code.rows[row]
        return instruction.code_object, instruction.pc, instruction.text or None, instruction.source or None

    def share(self, cycles: float) -> float:
        return min(float(cycles) / self.total, 1.0) if self.total else 0.0


def by_bound(by_activity: Ints) -> Ints:
    return np.bincount(BOUND_OF, by_activity, len(Bound))


def whole_numbers(values: Ints, total: int) -> Ints:
    """The values rounded so that they add up to the total. The largest remainders round up."""
    floors = np.floor(values).astype(np.int64)
    floors[np.argsort(floors - values, kind="stable")[: max(total - int(floors.sum()), 0)]] += 1
    return floors
