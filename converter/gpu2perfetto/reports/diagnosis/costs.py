"""The profile's tables of costs: by instruction, source line, mnemonic, category, reason and wait."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, starmap
from operator import add
from typing import Any, TypeVar

import numpy as np

from gpu2perfetto.analysis import wait_rules
from gpu2perfetto.analysis.operations import REASON_OF, WAIT_REASON_OF, operations_of
from gpu2perfetto.analysis.row_counts import Count
from gpu2perfetto.inputs.amd.code.isa import WORD_BYTES, offset_of_text
from gpu2perfetto.model import profile
from gpu2perfetto.model.profile import Rows
from gpu2perfetto.model.reasons import REASON_NAMES
from gpu2perfetto.model.se_trace import Category
from gpu2perfetto.model.table import Ints, run_starts
from gpu2perfetto.reports.diagnosis.ledger import Ledger, locations_of, whole_numbers

T = TypeVar("T")

_COUNTER_NAMES = [counter.name for counter in wait_rules.Counter]
_CATEGORY_NAMES = [category.name for category in Category]


def sums_of(counts: Ints) -> Ints:
    """The fields of `Sums`, from the columns of `Count`."""
    return np.column_stack([counts[:, : len(Count)], counts[:, Count.STALL] - counts[:, Count.HIDDEN]])


def _records(kind: type[T], rows: Iterable[tuple[Any, ...]]) -> list[T]:
    """Rows as frozen dataclasses. Their constructor sets one field at a time, which takes three times as long."""
    names, records = kind.__match_args__, []  # type: ignore[attr-defined]
    for row in rows:
        records.append(record := object.__new__(kind))
        record.__dict__.update(zip(names, row, strict=False))
    return records


class Costs:
    """The figures of each entry of a ledger, and the tables that are made of them."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._locations = ledger, locations_of(ledger.code)
        self._sums = sums_of(ledger.rows.counts)
        self._charges = np.column_stack([whole_numbers(ledger.cycles.sum(axis=1), ledger.total), _waited_for(ledger)])
        self._rows: list[int] = ledger.rows.row[: ledger.placed].tolist()
        reasons = map(REASON_NAMES.__getitem__, ledger.reason.tolist())
        figures = zip(*self._sums.T.tolist(), reasons, *self._charges.T.tolist(), strict=True)
        self._fields: list[tuple[Any, ...]] = list(map(add, map(self._locations.__getitem__, self._rows), figures))

    def instructions(self) -> Rows[profile.InstructionCost]:
        ledger = self._ledger
        order = np.argsort(-ledger.rows.counts[: ledger.placed, Count.STALL], kind="stable")
        ran = order[ledger.hits[order] > 0].tolist()
        return tuple(_records(profile.InstructionCost, map(self._fields.__getitem__, ran)))

    def listing(self) -> Rows[profile.ListedInstruction]:
        """Every instruction of each function that ran."""
        return tuple(_records(profile.ListedInstruction, self._listed()))

    def _listed(self) -> Iterator[tuple[Any, ...]]:
        ledger, rows, entry_of = self._ledger, self._ledger.code.rows, self._ledger.entry_of
        functions = {(rows[row].code_object, rows[row].function) for row in self._rows}
        reasons = REASON_OF[operations_of(ledger.code).operation].tolist()
        categories = list(map(_CATEGORY_NAMES.__getitem__, ledger.rows.category.tolist()))
        taken, targets = Counter[int](), {}
        for source, following, count in ledger.sums.jumps.items():
            taken[source] += count
            targets[source] = rows[following].pc
        for number, (code_object, pc, text, _, function, frames) in enumerate(rows):
            if (entry := entry_of.get(number)) is not None:
                fields, category = self._fields[entry], categories[entry]
            elif (code_object, function) in functions:
                fields, category = (*self._locations[number], *[0] * 6, REASON_NAMES[reasons[number]], 0, 0), None
            else:
                continue
            branch = (targets.get(number, _target(pc, text)), taken[number]) if "branch" in text else (None, 0)
            yield *fields, function or None, frames, category, *branch

    def source_lines(self) -> Rows[profile.LineCost]:
        sources = [self._ledger.code.rows[row].source for row in self._rows]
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
        counted = zip(map(_COUNTER_NAMES.__getitem__, covers.counter.tolist()), covers.count.tolist(), strict=True)
        covered = _records(profile.Covered, map(add, map(self._locations.__getitem__, covers.memory.tolist()), counted))
        waits = []
        for first, stop in pairwise([*run_starts(covers.wait).tolist(), len(covers)]):
            wait = int(covers.wait[first])
            fields: list[Any] = [*self._locations[wait], *self._sums[ledger.entry_of[wait]].tolist()]
            fields += tuple(covered[first:stop]), *ledger.wait_timings.get(wait, (None, None))
            waits.append(profile.WaitCost(*fields))
        return tuple(sorted(waits, key=lambda wait: -wait.stall))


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
