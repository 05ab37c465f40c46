"""The profile's tables of costs: by instruction, source line, mnemonic, category, reason and wait."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import repeat, starmap
from typing import Any

import numpy as np

from gpu2perfetto.analysis import wait_rules
from gpu2perfetto.analysis.operations import REASON_OF, WAIT_REASON_OF, operations_of
from gpu2perfetto.analysis.row_counts import Count
from gpu2perfetto.inputs.amd.code.isa import WORD_BYTES, offset_of_text
from gpu2perfetto.model import profile
from gpu2perfetto.model.by_column import Groups, by_column
from gpu2perfetto.model.code import Code
from gpu2perfetto.model.profile import Rows
from gpu2perfetto.model.reasons import REASON_NAMES
from gpu2perfetto.model.se_trace import Category
from gpu2perfetto.model.table import Ints, ranges, run_starts
from gpu2perfetto.reports.diagnosis.ledger import Ledger, locations_of, whole_numbers

_COUNTER_NAMES = [counter.name for counter in wait_rules.Counter]
_CATEGORY_NAMES = [category.name for category in Category]


def sums_of(counts: Ints) -> Ints:
    """The fields of `Sums`, from the columns of `Count`."""
    return np.column_stack([counts[:, : len(Count)], counts[:, Count.STALL] - counts[:, Count.HIDDEN]])


@lru_cache(maxsize=8)
def _code_columns(code: Code) -> Ints:
    """For each row: the fields of a `Location`, and then the function and the frames."""
    columns = np.empty((len(profile.Location.__match_args__) + 2, len(code)), object)
    for number, (location, row) in enumerate(zip(locations_of(code), code.rows, strict=True)):
        columns[:-1, number], columns[-1, number] = (*location, row.function or None), row.frames
    return columns


@lru_cache(maxsize=8)
def _function_numbers(code: Code) -> Ints:
    numbers: dict[tuple[int, str], int] = {}
    return np.array([numbers.setdefault((row.code_object, row.function), len(numbers)) for row in code.rows], np.int64)


@lru_cache(maxsize=8)
def _branch_targets(code: Code) -> dict[int, int | None]:
    """By each branch's row: the pc that its text gives."""
    return {number: _target(row.pc, row.text) for number, row in enumerate(code.rows) if "branch" in row.text}


def _tuples(columns: Ints) -> list[tuple[Any, ...]]:
    return list(map(tuple, columns.tolist()))


class Costs:
    """The figures of each entry of a ledger, and the tables that are made of them."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._code = ledger, _code_columns(ledger.code)
        self._sums = sums_of(ledger.rows.counts)
        self._charges = np.column_stack([whole_numbers(ledger.cycles.sum(axis=1), ledger.total), _waited_for(ledger)])
        self._figures = np.column_stack([self._sums, ledger.reason, self._charges])[: ledger.placed]
        self._rows = ledger.rows.row[: ledger.placed]

    def _locations(self, rows: Ints) -> list[tuple[Any, ...]]:
        return _tuples(self._code[:-2, rows])

    def _cost_columns(self, rows: Ints, figures: Ints) -> list[tuple[Any, ...]]:
        """Those of `InstructionCost`."""
        *sums, reason, simd_cycles, waited_for = _tuples(figures.T)
        return [*self._locations(rows), *sums, tuple(map(REASON_NAMES.__getitem__, reason)), simd_cycles, waited_for]

    def instructions(self) -> Rows[profile.InstructionCost]:
        ledger = self._ledger
        order = np.argsort(-ledger.rows.counts[: ledger.placed, Count.STALL], kind="stable")
        ran = order[ledger.hits[order] > 0]
        return by_column(profile.InstructionCost, *self._cost_columns(self._rows[ran], self._figures[ran]))

    def listing(self) -> Rows[profile.ListedInstruction]:
        """Every instruction of each function that ran."""
        ledger, functions = self._ledger, _function_numbers(self._ledger.code)
        rows = np.isin(functions, functions[self._rows], kind="table").nonzero()[0]
        ran = rows.searchsorted(self._rows)
        figures = np.zeros((len(rows), self._figures.shape[1]), np.int64)
        figures[:, self._sums.shape[1]] = REASON_OF[operations_of(ledger.code).operation[rows]]
        figures[ran] = self._figures
        categories = np.full(len(rows), None, object)
        categories[ran] = np.array(_CATEGORY_NAMES, object)[ledger.rows.category[: ledger.placed]]
        columns = *self._cost_columns(rows, figures), *_tuples(self._code[-2:, rows]), tuple(categories.tolist())
        return by_column(profile.ListedInstruction, *columns, *self._branches(rows.tolist()))

    def _branches(self, rows: list[int]) -> tuple[tuple[int | None, ...], tuple[int, ...]]:
        """Each row's target, and how often it jumped."""
        code, taken = self._ledger.code, dict[int, int]()
        targets = _branch_targets(code).copy()
        for source, following, count in self._ledger.sums.jumps.items():
            if source in targets:
                targets[source], taken[source] = code.rows[following].pc, taken.get(source, 0) + count
        return tuple(map(targets.get, rows)), tuple(map(taken.get, rows, repeat(0)))

    def source_lines(self) -> Rows[profile.LineCost]:
        sources = [self._ledger.code.rows[row].source for row in self._rows.tolist()]
        if not any(sources):
            return ()
        names, sums = _summed(sources, np.column_stack([self._sums, self._charges])[: len(sources)])
        rows = ((*row[:-2], name, *row[-2:]) for name, row in zip(names, sums.tolist(), strict=True) if name and row[0])
        return tuple(sorted(starmap(profile.LineCost, rows), key=lambda line: -line.stall))

    def mnemonics(self) -> Rows[profile.MnemonicCost]:
        ledger = self._ledger
        # With no stall at all, the reason is that of its instructions.
        weights = ledger.stall_by_reason * len(ledger.rows) + np.eye(len(REASON_NAMES), dtype=np.int64)[ledger.reason]
        names, sums = _summed(ledger.names, np.column_stack([self._sums, weights]))
        sums, reasons = sums[:, : self._sums.shape[1]].tolist(), sums[:, self._sums.shape[1] :].argmax(axis=1).tolist()
        rows = ((*row, name, REASON_NAMES[why]) for name, row, why in zip(names, sums, reasons, strict=True) if row[0])
        return tuple(sorted(starmap(profile.MnemonicCost, rows), key=lambda mnemonic: -mnemonic.stall))

    def classes(self) -> Rows[profile.ClassCost]:
        sums = sums_of(self._ledger.sums.by_category).tolist()
        rows = ((*row, name) for name, row in zip(_CATEGORY_NAMES, sums, strict=True) if row[0])
        return tuple(sorted(starmap(profile.ClassCost, rows), key=lambda category: -category.latency))

    def reasons(self) -> Rows[profile.ReasonStall]:
        stalls = zip(REASON_NAMES, self._ledger.stall_by_reason.sum(axis=0).tolist(), strict=True)
        return tuple(sorted((profile.ReasonStall(*row) for row in stalls if row[1]), key=lambda row: -row.stall))

    def waits(self) -> Rows[profile.WaitCost]:
        ledger = self._ledger
        covers = ledger.covers.take(np.lexsort((-ledger.covers.count, ledger.covers.wait)))
        starts = run_starts(covers.wait)
        lengths, sums = np.diff(starts, append=len(covers)), self._sums[ledger.entries(covers.wait[starts])]
        order = np.argsort(-sums[:, Count.STALL], kind="stable")
        waits, covers = covers.wait[starts[order]], covers.take(ranges(starts[order], lengths[order]))
        counters = tuple(map(_COUNTER_NAMES.__getitem__, covers.counter.tolist()))
        covered = by_column(profile.Covered, *self._locations(covers.memory), counters, tuple(covers.count.tolist()))
        timings = [ledger.wait_timings.get(wait, (None, None)) for wait in waits.tolist()]
        leads, stalls = tuple(lead for lead, _ in timings), tuple(stall for _, stall in timings)
        columns = *self._locations(waits), *_tuples(sums[order].T)
        return by_column(profile.WaitCost, *columns, Groups(lengths[order].tolist(), covered), leads, stalls)


def _waited_for(ledger: Ledger) -> Ints:
    """Each wait's stall of each reason, shared equally by the operations of that kind which it covered."""
    covers = ledger.covers.take(np.isin(ledger.covers.memory, ledger.rows.row, kind="table"))
    wait, memory, count = ledger.entries(covers.wait), ledger.entries(covers.memory), covers.count
    reason = WAIT_REASON_OF[ledger.operation[memory]]
    kind = wait * len(REASON_NAMES) + reason
    charged = ledger.stall_by_reason[wait, reason] * (count / np.bincount(kind, count)[kind])
    return whole_numbers(np.bincount(memory, charged, len(ledger.rows)), round(float(charged.sum())))


def _summed(keys: Sequence[str], columns: Ints) -> tuple[list[str], Ints]:
    """The distinct keys in order, and the sums of their rows."""
    numbers = {key: number for number, key in enumerate(sorted(set(keys)))}
    number = np.array([numbers[key] for key in keys], np.int64)
    order = np.argsort(number, kind="stable")
    starts = np.searchsorted(number[order], np.arange(len(numbers)))
    return list(numbers), np.add.reduceat(columns[order], starts) if numbers else columns


def _target(pc: int, text: str) -> int | None:
    offset = offset_of_text(text)
    return None if offset is None else pc + WORD_BYTES * (1 + offset)
