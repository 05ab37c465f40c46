"""The profile's tables of costs: by instruction, source line, mnemonic, category, reason and wait."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import starmap
from typing import Any

import numpy as np

from gpu2perfetto.analysis import wait_rules
from gpu2perfetto.analysis.operations import REASON_OF, WAIT_REASON_OF, operations_of
from gpu2perfetto.analysis.row_counts import Count
from gpu2perfetto.inputs.amd.code.isa import WORD_BYTES, offset_of_text
from gpu2perfetto.model import profile
from gpu2perfetto.model.by_column import Groups, Optionals, by_column, excerpt
from gpu2perfetto.model.code import Code
from gpu2perfetto.model.profile import Rows
from gpu2perfetto.model.reasons import REASON_NAMES
from gpu2perfetto.model.se_trace import Category
from gpu2perfetto.model.table import Ints, distinct, is_among, ranges, run_lengths, run_starts
from gpu2perfetto.reports.diagnosis.ledger import Covers, Ledger, whole_numbers

_COUNTER_NAMES = [counter.name for counter in wait_rules.Counter]
_CATEGORY_NAMES = [category.name for category in Category]
_CATEGORIES = np.array([*_CATEGORY_NAMES, None], object)  # an instruction that did not run has none
_REASONS = np.array(REASON_NAMES, object)


def sums_of(counts: Ints) -> Ints:
    """The fields of `Sums`, from the columns of `Count`."""
    exposed = counts[:, Count.STALL] - counts[:, Count.HIDDEN]
    return np.concatenate([counts[:, : len(Count)], exposed[:, None]], axis=1)


@dataclass(eq=False)
class _Names:
    """Some texts in order, and the position there of the one that each row of the code has."""

    texts: list[Any]
    of_row: Ints

    @classmethod
    def of(cls, texts: Sequence[Any]) -> "_Names":
        numbers = {text: number for number, text in enumerate(sorted(set(texts)))}
        return cls(list(numbers), np.fromiter(map(numbers.__getitem__, texts), np.int64, len(texts)))


@lru_cache(maxsize=8)
def _functions(code: Code) -> _Names:
    return _Names.of([(row.code_object, row.function) for row in code.rows])


@lru_cache(maxsize=8)
def _sources(code: Code) -> _Names:
    return _Names.of([row.source for row in code.rows])


@lru_cache(maxsize=8)
def _mnemonics(code: Code) -> _Names:
    """The categories follow the rows, as they do in a ledger."""
    return _Names.of([*code.mnemonics, *_CATEGORY_NAMES])


@dataclass(eq=False)
class _ListedCode:
    """The part of a listing that is the same for every dispatch. `rows` are those of the code.

    `branches` has the position of each branch by its row, and `targets` the pc that its text gives.
    """

    rows: Ints
    locations: list[tuple[Any, ...]]
    origins: list[tuple[Any, ...]]
    reasons: Ints
    branches: dict[int, int]
    targets: tuple[int | None, ...]


@lru_cache(maxsize=8)
def _listed_code(code: Code, functions: tuple[int, ...]) -> _ListedCode:
    rows = is_among(_functions(code).of_row, np.array(functions)).nonzero()[0]
    code_objects, pcs, texts, sources, names, frames = (
        tuple(zip(*map(code.rows.__getitem__, rows.tolist()), strict=True)) or [()] * 6
    )
    branches = {int(rows[position]): position for position, text in enumerate(texts) if "branch" in text}
    targets: list[int | None] = [None] * len(rows)
    for position in branches.values():
        targets[position] = _target(pcs[position], texts[position])
    locations, origins = [code_objects, pcs, _or_none(texts), _or_none(sources)], [_or_none(names), frames]
    return _ListedCode(
        rows, locations, origins, REASON_OF[operations_of(code).operation[rows]], branches, tuple(targets)
    )


def _or_none(texts: Sequence[str]) -> tuple[str | None, ...]:
    return tuple([text or None for text in texts])


def _tuples(columns: Ints) -> list[tuple[Any, ...]]:
    return list(map(tuple, columns.tolist()))


class Costs:
    """The figures of each entry of a ledger, and the tables that are made of them."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._rows = ledger, ledger.rows.row[: ledger.placed]
        self._sums = sums_of(ledger.rows.counts)
        self._charges = whole_numbers(ledger.cycles.sum(axis=1), ledger.total), _waited_for(ledger)
        functions = distinct(_functions(ledger.code).of_row[self._rows])
        self._code = _listed_code(ledger.code, tuple(functions.tolist()))
        self._positions = self._code.rows.searchsorted(self._rows)  # of the entries in the listing
        self.listing = self._listing()

    def _listing(self) -> Rows[profile.ListedInstruction]:
        """Every instruction of each function that ran."""
        ledger, code, ran, placed = self._ledger, self._code, self._positions, self._ledger.placed
        figures = np.zeros((self._sums.shape[1] + 2, len(code.rows)), np.int64)
        figures[:, ran] = np.vstack([self._sums.T, *self._charges])[:, :placed]
        reasons, categories = code.reasons.copy(), np.full(len(code.rows), len(Category))
        reasons[ran], categories[ran] = ledger.reason[:placed], ledger.rows.category[:placed]
        *sums, simd_cycles, waited_for = _tuples(figures)
        costs = *sums, tuple(_REASONS.take(reasons).tolist()), simd_cycles, waited_for
        origins = *code.origins, tuple(_CATEGORIES.take(categories).tolist())
        return by_column(
            profile.ListedInstruction,
            *code.locations,
            *costs,
            *origins,
            *self._branches(),
            (None,) * len(code.rows),
            ((),) * len(code.rows),
        )

    def _branches(self) -> tuple[tuple[int | None, ...], tuple[int, ...]]:
        """Each listed instruction's target, and how often it jumped."""
        targets, taken = list(self._code.targets), [0] * len(self._code.rows)
        for source, following, count in self._ledger.sums.jumps.items():
            if (position := self._code.branches.get(source)) is not None:
                targets[position] = self._ledger.code.rows[following].pc
                taken[position] += count
        return tuple(targets), tuple(taken)

    def instructions(self) -> Rows[profile.InstructionCost]:
        ledger = self._ledger
        order = (-ledger.rows.counts[: ledger.placed, Count.STALL]).argsort(kind="stable")
        return excerpt(profile.InstructionCost, self.listing, self._positions[order[ledger.hits[order] > 0]].tolist())

    def source_lines(self) -> Rows[profile.LineCost]:
        sources = _sources(self._ledger.code)
        if not any(sources.texts):
            return ()
        figures = np.column_stack([self._sums, *self._charges])[: len(self._rows)]
        names, sums = _summed(sources, self._rows, figures)
        rows = ((*row[:-2], name, *row[-2:]) for name, row in zip(names, sums.tolist(), strict=True) if name and row[0])
        return tuple(sorted(starmap(profile.LineCost, rows), key=lambda line: -line.stall))

    def mnemonics(self) -> Rows[profile.MnemonicCost]:
        ledger, mnemonics = self._ledger, _mnemonics(self._ledger.code)
        # With no stall at all, the reason is that of its instructions.
        weights = ledger.stall_by_reason * len(ledger.rows)
        weights[np.arange(len(weights)), ledger.reason] += 1
        rows = ledger.rows.row
        if mnemonics.texts[0] == "":
            rows = np.where(mnemonics.of_row[rows], rows, len(ledger.code) + ledger.rows.category.astype(np.int64))
        names, sums = _summed(mnemonics, rows, np.concatenate([self._sums, weights], axis=1))
        sums, reasons = sums[:, : self._sums.shape[1]].tolist(), sums[:, self._sums.shape[1] :].argmax(axis=1).tolist()
        costs = ((*row, name, REASON_NAMES[why]) for name, row, why in zip(names, sums, reasons, strict=True) if row[0])
        return tuple(sorted(starmap(profile.MnemonicCost, costs), key=lambda mnemonic: -mnemonic.stall))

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
        lengths, entries = run_lengths(starts, len(covers)), ledger.entries(covers.wait[starts])
        order = (-self._sums[entries, Count.STALL]).argsort(kind="stable")
        waits, covers = covers.wait[starts[order]], covers.take(ranges(starts[order], lengths[order]))
        leads, stalls = ledger.wait_timings
        is_timed = is_among(waits, leads.group)
        timed, counts = leads.group.searchsorted(waits[is_timed]), is_timed.astype(np.int64).tolist()
        return excerpt(
            profile.WaitCost,
            self.listing,
            self._positions[entries[order]].tolist(),
            covers=Groups(lengths[order].tolist(), self._covered(covers)),
            lead=Optionals(counts, by_column(profile.Spread, *leads.take(timed).figures())),
            stalls=Optionals(counts, by_column(profile.Spread, *stalls.take(timed).figures())),
        )

    def _covered(self, covers: Covers) -> Rows[profile.Covered]:
        """A pair counts only if its memory instruction does, so that is in the listing."""
        counters = tuple(map(_COUNTER_NAMES.__getitem__, covers.counter.tolist()))
        positions = self._code.rows.searchsorted(covers.memory).tolist()
        return excerpt(profile.Covered, self.listing, positions, counter=counters, count=covers.count.tolist())


def _waited_for(ledger: Ledger) -> Ints:
    """Each wait's stall of each reason, shared equally by the operations of that kind which it covered."""
    covers = ledger.covers.take(is_among(ledger.covers.memory, ledger.rows.row))
    wait, memory, count = ledger.entries(covers.wait), ledger.entries(covers.memory), covers.count
    reason = WAIT_REASON_OF[ledger.operation[memory]]
    kind = wait * len(REASON_NAMES) + reason
    charged = ledger.stall_by_reason[wait, reason] * (count / np.bincount(kind, count)[kind])
    return whole_numbers(np.bincount(memory, charged, len(ledger.rows)), round(float(charged.sum())))


def _summed(names: _Names, rows: Ints, figures: Ints) -> tuple[list[str], Ints]:
    """The texts that these rows of the code have, in order, and the sums of the rows' figures for each."""
    number = names.of_row[rows]
    order = number.argsort(kind="stable")
    starts = run_starts(number[order])
    texts = [names.texts[each] for each in number[order[starts]].tolist()]
    return texts, np.add.reduceat(figures.take(order, 0), starts) if texts else figures


def _target(pc: int, text: str) -> int | None:
    offset = offset_of_text(text)
    return None if offset is None else pc + WORD_BYTES * (1 + offset)
