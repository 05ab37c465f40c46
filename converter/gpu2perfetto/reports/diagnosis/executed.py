"""Puts a capture's sums beside its code. The parts of a profile are worked out from that."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpu2perfetto.analysis.activities import BOUND_OF
from gpu2perfetto.analysis.histogram import Spreads
from gpu2perfetto.analysis.profile_sums import COUNTER_BITS, NO_BARRIER, ProfileSums, RowSums
from gpu2perfetto.analysis.row_counts import Count
from gpu2perfetto.analysis.se_result import LoadedCapture
from gpu2perfetto.analysis.simd_cycles import PARTS_OF_A_CYCLE
from gpu2perfetto.common.text import shortened
from gpu2perfetto.model.assembly import Statement
from gpu2perfetto.model.matrix_unit import is_packed_f32, port_cycles
from gpu2perfetto.model.operations import OPERATION_OF_CATEGORY, REASON_OF, Operation
from gpu2perfetto.model.reasons import Bound
from gpu2perfetto.model.se_trace import Category
from gpu2perfetto.model.table import Flags, Ints, Table
from gpu2perfetto.reports.wording import address, innermost

# A line is collapsed if it holds these shares of the instructions that ran and of the SIMD cycles, and this many.
COLLAPSED_INSTRUCTIONS, COLLAPSED_CYCLES, FEWEST_COLLAPSED = 1 / 5, 1 / 3, 16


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
    `by_entry` and `by_activity` are the sums of `cycles`.
    `counts` and `hits` are of the retimed records, and are for the diagnosis. Tables show `rows.counts`, as recorded.
    """

    def __init__(self, loaded: LoadedCapture, sums: ProfileSums) -> None:
        self.capture, self.code, self.on_chip, self.sums = loaded.capture, loaded.code, loaded.on_chip, sums
        self.chip, ran = self.on_chip.chip, sums.rows.counts[:, Count.HITS] > 0
        ran[~ran] = (sums.rows.direct[~ran] + sums.rows.passed[~ran]).any(axis=1)  # it began outside the range
        self.rows = sums.rows if ran.all() else sums.rows.take(ran)
        self.placed = int(np.searchsorted(self.rows.row, len(self.code)))  # the entries before this have a pc
        self.is_passed_on = self.rows.barrier != NO_BARRIER
        self.passed = self.rows.passed / PARTS_OF_A_CYCLE if self.is_passed_on.any() else self.rows.passed
        self.cycles = np.add(self.rows.direct, self.rows.passed, dtype=np.float64)
        self.cycles /= PARTS_OF_A_CYCLE
        self.by_entry, self.by_activity = self.cycles.sum(axis=1), self.cycles.sum(axis=0)
        self.total = round(float(self.by_activity.sum()))
        self.counts = _corrected(self.rows, sums.corrections)
        self.hits = self.counts[:, Count.HITS]
        self.stall_by_reason = self.rows.counts[:, len(Count) :]
        self.code_row = np.minimum(self.rows.row, len(self.code))  # by entry, for the columns of the code model
        operation = self.code.operation[self.code_row]
        self.stores, self.scratch = self.code.stores[self.code_row], self.code.scratch[self.code_row]
        self.has_text, self.every = operation != Operation.NO_TEXT.value, np.ones(len(operation), np.bool_)
        self.operation = np.where(self.has_text, operation, OPERATION_OF_CATEGORY[self.rows.category])
        reason = self.stall_by_reason.argmax(axis=1)
        stalled = self.stall_by_reason[np.arange(len(reason)), reason] != 0
        self.reason = np.where(stalled, reason, REASON_OF[self.operation])

    def entry_of(self, row: int) -> int | None:
        """Find the entry of a row of the code, if it ran."""
        entry = int(self.rows.row.searchsorted(row))
        return entry if entry < self.placed and self.rows.row[entry] == row else None

    def name(self, entry: int) -> str:
        """Give an entry's mnemonic, or else its category."""
        mnemonic = self.code.mnemonic(self.code_row.item(entry))
        return mnemonic or Category(self.rows.category[entry]).name

    @cached_property
    def name_number(self) -> Ints:
        """A number for each entry, which is the same for those with the same `name`."""
        mnemonics = self.code.mnemonics.of_row[self.code_row]
        return np.where(self.has_text, len(Category) + mnemonics, self.rows.category)

    def line(self, entry: int) -> str:
        """Give the file's name and the line that an entry comes from, if that can be blamed."""
        return innermost(self.source(self.code_row.item(entry)))

    @cached_property
    def source_number(self) -> Ints:
        """A number for each entry, which is the same for those with the same source. It is 0 with no pc."""
        return np.append(self.code.sources.of_row + 1, 0)[self.code_row]

    def each_time(self, column: Count) -> Ints:
        """Give the wave cycles of one execution of each entry, on average."""
        cycles: Ints = self.counts[:, column] / np.maximum(self.hits, 1)
        return cycles

    @cached_property
    def matrix_cycles(self) -> Ints:
        """The cycles for which all executions of each entry keep the matrix unit busy."""
        modelled = self.on_chip.matrix_cycles[self.code_row]
        return np.where(modelled < 0, self.counts[:, Count.LATENCY] - self.counts[:, Count.STALL], modelled * self.hits)

    @cached_property
    def port_cycles(self) -> Ints:
        """The cycles for which one execution of each entry holds the vector port, if it is of a kind that does."""
        return self.code.mnemonics.map(lambda name: port_cycles(Statement(name), self.chip), np.int64)[self.code_row]

    @cached_property
    def is_packed_f32(self) -> Flags:
        return self.code.mnemonics.map(is_packed_f32, bool)[self.code_row]

    @cached_property
    def markers(self) -> Ints:
        """The entries of the marker instructions, with the moves to M0 and the no-ops that come just before them."""
        code, found = self.code, list[int]()
        is_marker = code.mnemonics.map(lambda mnemonic: mnemonic.startswith("s_ttracedata"), bool)
        for entry in is_marker[self.code_row].nonzero()[0].tolist():
            first = entry
            while first and self.name(first - 1) == "s_nop":
                first -= 1
            takes_m0 = self.name(entry) == "s_ttracedata"
            is_fed = takes_m0 and first and code.statement(self.code_row[first - 1]).operands[:1] == ["m0"]
            found += range(first - 1 if is_fed else first, entry + 1)
        return np.array(found, np.intp)

    @cached_property
    def covers(self) -> Covers:
        wait, pair, count = self.sums.covered.columns()
        return Covers(wait, pair >> COUNTER_BITS, pair % (1 << COUNTER_BITS), count)

    def usual_covers(self, operation: Operation) -> Covers:
        """Find the instructions of one operation that each wait covered at least every other time."""
        covers = self.covers.take(self.code.operation[self.covers.memory] == operation.value)
        return covers.take(2 * covers.count >= self.hits[self.entries(covers.wait)])

    def entries(self, rows: Ints) -> Ints:
        """Find the entries of rows that ran."""
        return self.rows.row.searchsorted(rows)

    @cached_property
    def wait_timings(self) -> tuple[Spreads, Spreads]:
        """How long after the newest operation that it waits for each wait comes, and how long it stalls, by row."""
        return self.sums.wait_leads.spread_table(), self.sums.wait_stalls.spread_table()

    @cached_property
    def collapsed_source(self) -> str | None:
        """The source line on which the compiler put code that has none of its own, if there is such a line.

        That is the line of the kernel's end, such as a decorator's. Being the costliest line is no sign of it.
        """
        ends = (self.operation == Operation.END.value).nonzero()[0]
        if self.placed < FEWEST_COLLAPSED or not len(ends):
            return None
        row, sources = self.code_row[ends[self.hits[ends].argmax()]], self.code.sources.of_row
        on_it = (sources[self.code_row[: self.placed]] == sources[row]).nonzero()[0]
        if len(on_it) < max(COLLAPSED_INSTRUCTIONS * self.placed, FEWEST_COLLAPSED):
            return None
        return self.code.source[row] or None if self.by_entry[on_it].sum() >= COLLAPSED_CYCLES * self.total else None

    def source(self, row: int) -> str:
        """Give the source of a row of the code. It is empty if there is none that can be blamed."""
        source: str = self.code.source[row] if row < len(self.code) else ""
        return "" if source and source == self.collapsed_source else source

    def address(self, row: int) -> str:
        """Give the pc of a row of the code, with its line if that can be blamed."""
        return address(self.code.pc.item(row), self.source(row))

    def cited(self, entry: int) -> str:
        """Name an entry in a sentence, with its address. Only the operands of waits and no-ops say something."""
        if entry >= self.placed:
            return f"an instruction of class {self.name(entry)} with no pc"
        name, row = self.name(entry), self.code_row[entry]
        text = shortened(self.code.text[row], 50) if name.startswith(("s_wait", "s_nop")) else name
        return f"{text} at {self.address(row)}"

    def location(self, row: int) -> tuple[int, int, str | None, str | None]:
        """Give the fields of a `Location`, without a source that cannot be blamed."""
        code = self.code
        return code.code_object.item(row), code.pc.item(row), code.text[row] or None, self.source(row) or None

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
    """Round the values so that they add up to the total. The largest remainders round up."""
    floors = np.floor(values).astype(np.int64)
    floors[(floors - values).argsort(kind="stable")[: max(total - int(floors.sum()), 0)]] += 1
    return floors
