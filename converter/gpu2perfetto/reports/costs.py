"""The profile's tables of costs: by instruction, source line, mnemonic, category, reason and wait."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import starmap
from typing import Any

import numpy as np

from gpu2perfetto.analysis import wait_rules
from gpu2perfetto.analysis.operations import REASON_OF, WAIT_REASON_OF, operations_of
from gpu2perfetto.analysis.row_counts import Count
from gpu2perfetto.inputs.amd.code.isa import WORD_BYTES, offset_of_text
from gpu2perfetto.model import profile
from gpu2perfetto.model.profile import Rows
from gpu2perfetto.model.reasons import REASON_NAMES
from gpu2perfetto.model.se_trace import Category
from gpu2perfetto.model.table import Ints
from gpu2perfetto.reports.ledger import Ledger, whole_numbers

_CATEGORY_NAMES = [category.name for category in Category]


def sums_of(counts: Ints) -> Ints:
    """The fields of `Sums`, from the columns of `Count`."""
    return np.column_stack([counts[:, : len(Count)], counts[:, Count.STALL] - counts[:, Count.HIDDEN]])


class Costs:
    """The figures of each entry of a ledger, and the tables that are made of them."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._sums = sums_of(ledger.rows.counts)
        self._charges = np.column_stack([whole_numbers(ledger.cycles.sum(axis=1), ledger.total), _waited_for(ledger)])
        columns = ledger.rows.row[: ledger.placed], self._sums, ledger.reason, self._charges
        self._fields: dict[int, tuple[Any, ...]] = {
            row: (*ledger.location(row), *sums, REASON_NAMES[reason], *charges)
            for row, sums, reason, charges in zip(*(column.tolist() for column in columns), strict=False)
        }

    def instructions(self) -> Rows[profile.InstructionCost]:
        ran = (cost for cost in starmap(profile.InstructionCost, self._fields.values()) if cost.hits)
        return tuple(sorted(ran, key=lambda cost: -cost.stall))

    def listing(self) -> Iterator[profile.ListedInstruction]:
        """Every instruction of each function that ran."""
        ledger, rows = self._ledger, self._ledger.code.rows
        functions = {(rows[row].code_object, rows[row].function) for row in self._fields}
        reasons = REASON_OF[operations_of(ledger.code).operation].tolist()
        categories = dict(zip(self._fields, ledger.rows.category.tolist(), strict=False))
        taken, targets = Counter[int](), {}
        for source, following, count in ledger.sums.jumps.items():
            taken[source] += count
            targets[source] = rows[following].pc
        for number, row in enumerate(rows):
            if number in self._fields:
                fields, category = self._fields[number], _CATEGORY_NAMES[categories[number]]
            elif (row.code_object, row.function) in functions:
                fields, category = (*ledger.location(number), *[0] * 6, REASON_NAMES[reasons[number]], 0, 0), None
            else:
                continue
            target = targets.get(number, _target(row.pc, row.text)) if "branch" in row.text else None
            fields += (row.function or None, row.frames, category, target, taken.get(number, 0))
            yield profile.ListedInstruction(*fields)

    def source_lines(self) -> Rows[profile.LineCost]:
        sources = [self._ledger.code.rows[row].source for row in self._fields]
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
        counters = [counter.name for counter in wait_rules.Counter]
        waits = []
        for wait, covered in ledger.covered.items():
            by_count = sorted(covered, key=lambda memory: -memory[-1])
            covers = tuple(profile.Covered(*ledger.location(row), counters[at], count) for row, at, count in by_count)
            fields: list[Any] = [*ledger.location(wait), *self._sums[ledger.entry_of[wait]].tolist(), covers]
            fields += ledger.wait_timings.get(wait, (None, None))
            waits.append(profile.WaitCost(*fields))
        return tuple(sorted(waits, key=lambda wait: -wait.stall))


def _waited_for(ledger: Ledger) -> Ints:
    """Each wait's stall of each reason, shared equally by the operations of that kind which it covered."""
    pairs = [
        (ledger.entry_of[wait], ledger.entry_of[row], count)
        for wait, covered in ledger.covered.items()
        for row, _, count in covered
        if row in ledger.entry_of
    ]
    wait, memory, count = np.array(pairs, np.int64).reshape(-1, 3).T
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
