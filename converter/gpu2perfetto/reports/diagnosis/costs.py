"""The profile's tables of costs: by instruction, source line, mnemonic, category, reason and wait."""

from itertools import starmap

import numpy as np

from gpu2perfetto.analysis.histogram import Spreads
from gpu2perfetto.analysis.row_counts import Count
from gpu2perfetto.common.columns import Column, Columns, Groups, Picked, amended, objects, repeated
from gpu2perfetto.model import profile, wait_rules
from gpu2perfetto.model.code import Distinct
from gpu2perfetto.model.operations import WAIT_REASON_OF
from gpu2perfetto.model.profile import ListedInstruction, Rows
from gpu2perfetto.model.reasons import REASON_NAMES
from gpu2perfetto.model.se_trace import Category
from gpu2perfetto.model.table import Ints, distinct, is_among, ranges, run_lengths, run_starts, sums_by_key
from gpu2perfetto.reports.diagnosis.executed import ExecutedCode, whole_numbers
from gpu2perfetto.reports.line_costs import ranked_lines

_COUNTER_NAMES = objects(counter.name for counter in wait_rules.Counter)
_CATEGORY_NAMES = objects(category.name for category in Category)
_REASON_NAMES = objects(REASON_NAMES)


def sums_of(counts: Ints) -> Ints:
    """The fields of `Sums`, from the columns of `Count`."""
    exposed = counts[:, Count.STALL] - counts[:, Count.HIDDEN]
    return np.concatenate([counts[:, : len(Count)], exposed[:, None]], axis=1)


def _sums_by(keys: Distinct[str], grid: Ints) -> Ints:
    """Sum the rows of a grid for each key, with no copy of the grid."""
    totals = np.zeros((len(keys.values), grid.shape[1]), np.int64)
    np.add.at(totals, keys.of_row, grid)
    return totals


class Costs:
    """The figures of each entry of the executed code, and the tables that are made of them.

    The listing has every instruction of each function that ran. `listed` are their rows of the code.
    """

    def __init__(self, executed: ExecutedCode) -> None:
        self._executed, self._sums = executed, sums_of(executed.rows.counts)
        self.simd_cycles = whole_numbers(executed.by_entry, executed.total)
        ran, functions = executed.rows.row[: executed.placed], executed.code.functions.of_row
        self.listed = is_among(functions, distinct(functions[ran])).nonzero()[0]
        self._positions = self.listed.searchsorted(ran)  # of the entries in the listing

    def listing(self, **further: Column) -> Columns[ListedInstruction]:
        """Make the listing, with the `further` columns that other analyses give for each row of the code.

        Most of a kernel may not have run, so the figures are kept only for the rows that did.
        """
        executed, length = self._executed, len(self.listed)
        columns: dict[str, Column] = {**executed.code.locations, **further}
        if length < len(executed.code):
            columns = {name: Picked(column, self.listed) for name, column in columns.items()}
        zeros = repeated(0, length)
        figures = dict(zip(profile.Sums.__match_args__, self._sums.T, strict=True))
        figures |= {"simd_cycles": self.simd_cycles, "waited_for": _waited_for(executed)}
        figures |= {"reason": _REASON_NAMES[executed.reason], "category": _CATEGORY_NAMES[executed.rows.category]}
        usual = {"reason": columns["reason"], "category": repeated(None, length)}
        for name, values in figures.items():
            columns[name] = amended(usual.get(name, zeros), length, self._positions, values[: executed.placed])
        source, following, count = executed.sums.jumps.columns()
        is_branch = executed.code.is_branch[source] & is_among(source, self.listed)
        source, following, count = source[is_branch], following[is_branch], count[is_branch]
        starts = run_starts(source)
        branches, last = self.listed.searchsorted(source[starts]), starts + run_lengths(starts, len(source)) - 1
        targets = executed.code.pc[following[last]].astype(object)
        columns["target"] = amended(columns["target"], length, branches, targets)
        columns["taken"] = amended(zeros, length, branches, sums_by_key(source, count)[1])
        return Columns(ListedInstruction, length, columns)

    def instructions(self, listing: Columns[ListedInstruction]) -> Columns[profile.InstructionCost]:
        executed = self._executed
        order = (-executed.rows.counts[: executed.placed, Count.STALL]).argsort(kind="stable")
        return listing.excerpt(profile.InstructionCost, self._positions[order[executed.hits[order] > 0]])

    def source_lines(self, listing: Columns[ListedInstruction]) -> Columns[profile.LineCost]:
        return ranked_lines(listing.take(self._positions))

    def mnemonics(self) -> Rows[profile.MnemonicCost]:
        """An instruction with no text counts under its category."""
        executed, mnemonics = self._executed, self._executed.code.mnemonics
        names = objects(mnemonics.values)[mnemonics.of_row[executed.code_row]]
        named = Distinct.of(np.where(names == "", _CATEGORY_NAMES[executed.rows.category], names).tolist())
        # With no stall at all, the reason is that of its instructions.
        weights = _sums_by(named, executed.stall_by_reason) * len(executed.rows)
        np.add.at(weights, (named.of_row, executed.reason), 1)
        sums, reasons = _sums_by(named, self._sums), _REASON_NAMES[weights.argmax(axis=1)]
        rows = [
            (*row, name, why) for name, row, why in zip(named.values, sums.tolist(), reasons, strict=True) if row[0]
        ]
        return tuple(sorted(starmap(profile.MnemonicCost, rows), key=lambda row: (-row.stall, row.mnemonic)))

    def classes(self) -> Rows[profile.ClassCost]:
        sums = sums_of(self._executed.sums.by_category).tolist()
        rows = ((*row, name) for name, row in zip(_CATEGORY_NAMES, sums, strict=True) if row[0])
        return tuple(sorted(starmap(profile.ClassCost, rows), key=lambda category: -category.latency))

    def waits(self, listing: Columns[ListedInstruction]) -> Columns[profile.WaitCost]:
        """A pair of a wait and a memory instruction counts only if that one does, so it is in the listing."""
        executed = self._executed
        covers = executed.covers.take(np.lexsort((-executed.covers.count, executed.covers.wait)))
        starts = run_starts(covers.wait)
        lengths, entries = run_lengths(starts, len(covers)), executed.entries(covers.wait[starts])
        order = (-self._sums[entries, Count.STALL]).argsort(kind="stable")
        waits, covers = covers.wait[starts[order]], covers.take(ranges(starts[order], lengths[order]))
        memory = self.listed.searchsorted(covers.memory)
        covered = listing.excerpt(profile.Covered, memory, counter=_COUNTER_NAMES[covers.counter], count=covers.count)
        leads, stalls = (_spread_of_each(waits, spreads) for spreads in executed.wait_timings)
        own = {"covers": Groups(lengths[order], covered), "lead": leads, "stalls": stalls}
        return listing.excerpt(profile.WaitCost, self._positions[entries[order]], **own)


def stall_reasons(stall_by_reason: Ints) -> Rows[profile.ReasonStall]:
    stalls = zip(REASON_NAMES, stall_by_reason.tolist(), strict=True)
    return tuple(sorted((profile.ReasonStall(*row) for row in stalls if row[1]), key=lambda row: -row.stall))


def _spread_of_each(groups: Ints, spreads: Spreads) -> Groups:
    is_known = is_among(groups, spreads.group)
    known = spreads.take(spreads.group.searchsorted(groups[is_known]))
    return Groups(is_known.astype(np.intp), Columns(profile.Spread, len(known), vars(known)), optional=True)


def _waited_for(executed: ExecutedCode) -> Ints:
    """Each wait's stall of each reason, shared equally by the operations of that kind which it covered."""
    covers = executed.covers.take(is_among(executed.covers.memory, executed.rows.row))
    wait, memory, count = executed.entries(covers.wait), executed.entries(covers.memory), covers.count
    reason = WAIT_REASON_OF[executed.operation[memory]]
    kind = wait * len(REASON_NAMES) + reason
    charged = executed.stall_by_reason[wait, reason] * (count / np.bincount(kind, count)[kind])
    return whole_numbers(np.bincount(memory, charged, len(executed.rows)), round(float(charged.sum())))
