"""Finds and ranks what costs a kernel its SIMD cycles.

Each cycle belongs to at most one cause. The rules below claim their cycles in turn, apart for the code before, in and
after the main loop. The `explain_` modules have what is then said about each kind.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from gpu2perfetto.analysis.activities import Activity
from gpu2perfetto.analysis.profile_sums import NO_BARRIER
from gpu2perfetto.model.operations import TYPICAL_LATENCY, Operation
from gpu2perfetto.model.profile import Cause, Rows
from gpu2perfetto.model.reasons import BOUND_NAMES
from gpu2perfetto.model.se_trace import SIMDS
from gpu2perfetto.model.table import Flags, distinct
from gpu2perfetto.reports.diagnosis import explain_control, explain_issue, explain_waits
from gpu2perfetto.reports.diagnosis.evidence import Claim, Evidence, Suspects
from gpu2perfetto.reports.diagnosis.executed import ExecutedCode, by_bound
from gpu2perfetto.reports.diagnosis.explain_waits import WAITS
from gpu2perfetto.reports.diagnosis.explanations import Explanation

LEAST_SHARE = 0.01  # of the SIMD cycles
MOST_CAUSES = 12

Explainer = Callable[[Suspects], Explanation]
_ARITHMETIC = (Activity.VALU_WORK, Activity.SCALAR_WORK)
_NOPS = (Activity.MATRIX_NOP, Activity.VALU_NOP, Activity.SCALAR_NOP)
_DEPENDENCIES = (Activity.VALU_STALL, Activity.SCALAR_STALL)
# A barrier is the cause where the late wave was merely running. Where that wave was held up, what held it is.
_RUNNING = (Activity.MATRIX_WORK, Activity.MATRIX_STALL, *_ARITHMETIC, *_DEPENDENCIES, Activity.FETCH, Activity.START)


def causes_of(evidence: Evidence) -> Rows[Cause]:
    least = max(LEAST_SHARE * evidence.executed.total, 1)
    claims = [(total, *claim) for claim in _Claims(evidence).all() if (total := claim[0].cycles.sum()) >= least]
    claims.sort(key=lambda claim: -claim[0])
    suspects = ((Suspects(evidence, claim), explainer) for _, claim, explainer in claims[:MOST_CAUSES])
    return tuple(_cause(each, explainer(each)) for each, explainer in suspects)


def _cause(suspects: Suspects, explanation: Explanation) -> Cause:
    executed, worst = suspects.executed, suspects.worst
    row = int(executed.rows.row[worst]) if explanation.row is None else explanation.row
    code_object, pc, _, source = executed.location(row) if row < len(executed.code) else (None, None, None, None)
    rows = np.sort(suspects.rows).astype(np.intp)
    sentences = [*explanation.sentences, suspects.barrier_sentence() * (explanation.kind != "barrier")]
    cu, simd = divmod(int(executed.rows.best_simd[worst]), SIMDS)
    return Cause(
        bound=BOUND_NAMES[by_bound(suspects.by_activity).argmax()],
        kind=explanation.kind,
        code_object=code_object,
        pc=pc,
        source=source,
        cycles=round(suspects.total),
        share=executed.share(suspects.total),
        cycle=int(executed.rows.best_cycle[worst]),
        se=int(executed.rows.best_se[worst]),
        cu=cu,
        simd=simd,
        title=explanation.title,
        text=" ".join(_capitalised(sentence) for sentence in sentences if sentence),
        advice=explanation.advice,
        pcs=tuple(executed.code.pc[rows[executed.code.code_object[rows] == code_object]].tolist()),
    )


def _capitalised(sentence: str) -> str:
    """A mnemonic keeps its case."""
    return f"An{sentence[2:]}" if sentence.startswith("an ") else sentence


class _Claims:
    """The cycles of each activity and entry of the executed code that no cause has claimed yet."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self._executed = evidence, evidence.executed
        self._left = evidence.executed.cycles.T.copy()
        self._least = LEAST_SHARE * evidence.executed.total

    def all(self) -> Iterator[tuple[Claim, Explainer]]:
        executed, phase = self._executed, self._evidence.structure.phase
        if executed.scratch.any():
            yield (
                self._take(_scratch_entries(executed), [Activity.VMEM_WORK, Activity.VMEM_STALL, Activity.VMEM_WAIT]),
                explain_waits.spills,
            )
        yield from self._imbalances()
        rules = list(self._rules())
        for in_phase in (phase == number for number in distinct(phase)):
            at_most = (self._left @ in_phase).tolist()
            for entries, activities, explainer in rules:
                if sum(map(at_most.__getitem__, activities)) >= self._least:
                    yield self._take(entries & in_phase, activities), explainer

    def _take(self, entries: Flags, activities: Sequence[int]) -> Claim:
        rows = sorted(map(int, activities))
        left = self._left[rows]
        self._left[rows] = left * ~entries
        return Claim(rows, left * entries)

    def _imbalances(self) -> Iterator[tuple[Claim, Explainer]]:
        executed = self._executed
        if executed.rows.barrier.max(initial=NO_BARRIER) == NO_BARRIER:
            return
        rows = sorted(map(int, _RUNNING))
        running = executed.passed.T[rows]
        by_barrier = np.bincount(executed.rows.barrier + 1, running.sum(axis=0))[1:]
        for barrier in (by_barrier >= max(self._least, 1)).nonzero()[0].tolist():
            taken = running * (executed.rows.barrier == barrier)
            self._left[rows] = np.maximum(self._left[rows] - taken, 0)
            yield Claim(rows, taken), explain_control.imbalance

    def _rules(self) -> Iterator[tuple[Flags, Sequence[int], Explainer]]:
        executed = self._executed
        every = np.ones(len(executed.rows), np.bool_)
        for activity in WAITS:
            too_soon, saturated = self._timing(activity)
            yield too_soon, [activity], explain_waits.early_wait
            queued = activity == Activity.VMEM_WAIT and self._evidence.memory_path_is_full
            if self._evidence.has_few_waves and not queued:
                yield executed.has_text & ~saturated, [activity], explain_waits.few_waves
            yield every, [activity], explain_waits.slow_memory
        for entries in (executed.stores, ~executed.stores):
            yield entries, [Activity.VMEM_WORK, Activity.VMEM_STALL], explain_issue.memory_issue
        yield every, [Activity.LDS_WORK, Activity.LDS_STALL], explain_issue.lds_issue
        yield every, [Activity.SMEM_WORK, Activity.SMEM_STALL], explain_issue.scalar_memory_issue
        yield every, _NOPS, explain_issue.hazards
        yield every, [Activity.BARRIER], explain_control.barrier
        yield every, [Activity.LAST_STORES], explain_waits.last_stores
        yield every, [Activity.FETCH], explain_control.fetch
        yield every, [Activity.START], explain_control.start
        yield every, [Activity.MATRIX_STALL], explain_issue.matrix_dependency
        yield every, _DEPENDENCIES, explain_issue.dependency
        yield _between_matrix_instructions(self._evidence), _ARITHMETIC, explain_issue.matrix_gap
        for activity in _ARITHMETIC:
            yield every, [activity], explain_issue.arithmetic

    def _timing(self, activity: Activity) -> tuple[Flags, Flags]:
        """The waits that come before even quick memory could answer, and those whose answer takes far too long."""
        too_soon, saturated = np.zeros((2, len(self._executed.rows)), np.bool_)
        operation, (leads, stalls) = WAITS[activity].operation, self._executed.wait_timings
        entries = self._executed.entries(leads.group)
        too_soon[entries] = leads.median < np.minimum(TYPICAL_LATENCY[operation] / 2, stalls.mean)
        saturated[entries] = explain_waits.is_saturated(leads.median, stalls.median, operation)
        return too_soon, saturated


def _scratch_entries(executed: ExecutedCode) -> Flags:
    """The scratch instructions, and the waits that mostly cover such."""
    covers, scratch = executed.covers, executed.code.scratch
    votes = np.where(scratch[covers.memory], covers.count, -covers.count)
    entries: Flags = executed.scratch | (np.bincount(executed.entries(covers.wait), votes, len(executed.rows)) > 0)
    return entries


def _between_matrix_instructions(evidence: Evidence) -> Flags:
    """In a loop that has matrix instructions, all the code lies between two of them."""
    is_matrix, structure = evidence.executed.operation == Operation.MATRIX.value, evidence.structure
    between: Flags = np.maximum.accumulate(is_matrix) & np.maximum.accumulate(is_matrix[::-1])[::-1]
    for phase in distinct(structure.phase[is_matrix & structure.in_a_loop]).tolist():
        between |= structure.in_a_loop & (structure.phase == phase)
    return between
