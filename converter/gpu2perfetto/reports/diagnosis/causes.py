"""Finds and ranks what costs a kernel its SIMD cycles.

Each cycle belongs to at most one cause. Markers, waves that leave at once, spills, patterns and uneven work take theirs
first. The rest is divided by activity, by kind and by phase. The `explain_` modules have the kinds and their words.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from gpu2perfetto.analysis.activities import Activity
from gpu2perfetto.model.profile import Cause, Rows
from gpu2perfetto.model.reasons import BOUND_NAMES
from gpu2perfetto.model.table import Ints, numbered
from gpu2perfetto.reports.diagnosis import explain_control, explain_issue, explain_waits
from gpu2perfetto.reports.diagnosis.advice import advice_for
from gpu2perfetto.reports.diagnosis.evidence import CauseCycles, Evidence, Explainer, Explanation, Kinds
from gpu2perfetto.reports.diagnosis.executed import by_bound
from gpu2perfetto.reports.diagnosis.loop_budgets import PHASE_NAMES
from gpu2perfetto.reports.patterns.dataflow import Found
from gpu2perfetto.reports.wording import percent

LEAST_SHARE = 0.01  # of the SIMD cycles
MOST_CAUSES = 12
NOTABLY_PASSED_ON = 0.1  # of a cause's cycles

_ALL = list(Activity)
_ARITHMETIC = [Activity.VALU_WORK, Activity.SCALAR_WORK]
_DEPENDENCIES = [Activity.VALU_STALL, Activity.SCALAR_STALL]
_MEMORY_ISSUE = [Activity.VMEM_WORK, Activity.VMEM_STALL]
_LDS_ISSUE = [Activity.LDS_WORK, Activity.LDS_STALL]
# A barrier is the cause where the late wave was merely running. Where that wave was held up, what held it is.
_RUNNING = [Activity.MATRIX_WORK, Activity.MATRIX_STALL, *_ARITHMETIC, *_DEPENDENCIES, Activity.FETCH, Activity.START]
_WITHOUT_PHASE = ("first_loads", "start", "last_stores", "left_early", "markers")
_KINDS_OF_PATTERNS = {"expanded_arithmetic": "arithmetic", "lds_conflicts": "lds_issue"}
_KINDS_OF_ACTIVITIES = dict.fromkeys(_MEMORY_ISSUE, "memory_issue") | dict.fromkeys(_LDS_ISSUE, "lds_issue")


def _one_kind(explainer: Explainer) -> Callable[[Evidence], Kinds]:
    return lambda evidence: iter([(evidence.executed.every, explainer)])


_RULES: Sequence[tuple[list[Activity], Callable[[Evidence], Kinds]]] = (
    *(([activity], partial(explain_waits.waits, activity)) for activity in explain_waits.WAITS),
    (_MEMORY_ISSUE, explain_issue.memory_instructions),
    (_LDS_ISSUE, _one_kind(explain_issue.lds_issue)),
    ([Activity.SMEM_WORK, Activity.SMEM_STALL], _one_kind(explain_issue.scalar_memory_issue)),
    ([Activity.MATRIX_NOP, Activity.VALU_NOP, Activity.SCALAR_NOP], _one_kind(explain_issue.hazards)),
    ([Activity.BARRIER], explain_control.barriers),
    ([Activity.LAST_STORES], _one_kind(explain_waits.last_stores)),
    ([Activity.FETCH], explain_control.fetches),
    ([Activity.START], _one_kind(explain_control.start)),
    ([Activity.END], _one_kind(explain_control.end)),
    ([Activity.MATRIX_STALL], _one_kind(explain_issue.matrix_dependency)),
    (_DEPENDENCIES, explain_issue.stalls),
    (_ARITHMETIC, explain_issue.matrix_gaps),
    *(([activity], _one_kind(explain_issue.arithmetic)) for activity in _ARITHMETIC),
)


def causes_of(evidence: Evidence) -> Rows[Cause]:
    ranked = sorted(_Division(evidence).parts(), key=lambda part: -part[0].total)
    return tuple(_cause(cycles, explain(cycles)) for cycles, explain in ranked[:MOST_CAUSES])


class _Division:
    """Divides the SIMD cycles among the causes.

    `_left` has those of each entry that none has taken, with a `_column` for each activity. The activities that did
    not occur share one.
    """

    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self._executed = evidence, evidence.executed
        occurred = evidence.executed.by_activity > 0
        kept, self._column = numbered(np.where(occurred, np.arange(len(Activity)), occurred.argmin()))
        self._left = evidence.executed.cycles[:, kept]
        self._least = max(LEAST_SHARE * evidence.executed.total, 1)

    def parts(self) -> Iterator[tuple[CauseCycles, Explainer]]:
        evidence, executed = self._evidence, self._executed
        if len(markers := executed.markers):
            yield from self._take(markers, [each for each in _ALL if each != Activity.START], explain_control.markers)
        if len(early := executed.rows.early.nonzero()[0]):
            direct = executed.rows.direct[early]
            part = executed.rows.early[early] / np.maximum(direct.sum(axis=1), 1)
            own = executed.cycles[early] - executed.passed[early]
            yield from self._take(early, _ALL, explain_control.left_early, own * part[:, None])
        if executed.scratch.any():
            spills = explain_waits.scratch_entries(executed)
            yield from self._take(spills, [*_MEMORY_ISSUE, Activity.VMEM_WAIT], explain_waits.spills)
        for found in evidence.patterns:
            yield from self._take(found.entries, list(found.activities), partial(_pattern, found))
        yield from self._uneven_work()
        for activities, kinds in _RULES:
            if executed.by_activity[activities].sum() >= self._least:
                yield from self._by_kind_and_phase(activities, kinds(evidence))

    def _take(
        self, entries: Ints, activities: list[Activity], explainer: Explainer, at_most: Ints | None = None
    ) -> Iterator[tuple[CauseCycles, Explainer]]:
        """Make a cause of what these entries have left of these activities, if that is enough for one."""
        cells = entries[:, None], self._column[activities]
        grid = self._left[cells] if at_most is None else np.minimum(self._left[cells], at_most)
        self._left[cells] -= grid
        # A cause needs an execution to point at, which one at the very edge of --range can lack.
        if grid.sum() >= self._least and self._executed.hits[entries] @ grid.sum(axis=1) > 0:
            yield CauseCycles(self._evidence, entries, list(activities), grid), explainer

    def _uneven_work(self) -> Iterator[tuple[CauseCycles, Explainer]]:
        barrier = self._executed.rows.barrier
        if not self._executed.is_passed_on.any():
            return
        running = self._executed.passed[:, _RUNNING]
        for row in (np.bincount(barrier + 1, running.sum(axis=1))[1:] >= self._least).nonzero()[0].tolist():
            entries = (barrier == row).nonzero()[0]
            yield from self._take(entries, _RUNNING, explain_control.uneven_work, running[entries])

    def _by_kind_and_phase(self, activities: list[Activity], kinds: Kinds) -> Iterator[tuple[CauseCycles, Explainer]]:
        cycles, phase = self._left[:, self._column[activities]].sum(axis=1), self._evidence.structure.phase
        for flags, explainer in kinds:
            chosen = cycles * flags
            for number, total in enumerate(np.bincount(phase, chosen).tolist()):
                if total >= self._least:
                    yield from self._take((chosen * (phase == number)).nonzero()[0], activities, explainer)
            cycles -= chosen
            if cycles.sum() < self._least:
                return


def _pattern(found: Found, cycles: CauseCycles) -> Explanation:
    """Give a pattern's cycles its words and advice. The kind is one that other causes have too."""
    kind = _KINDS_OF_PATTERNS.get(found.pattern.kind) or _KINDS_OF_ACTIVITIES.get(cycles.activity, "early_wait")
    return Explanation(kind, found.title, [found.pattern.text], [found.pattern.advice], int(cycles.entries[0]))


def _cause(cycles: CauseCycles, explanation: Explanation) -> Cause:
    evidence, executed, kind = cycles.evidence, cycles.executed, explanation.kind
    entry = cycles.example if explanation.entry is None else explanation.entry
    entry = entry if executed.hits[entry] else int(cycles.entries[executed.hits[cycles.entries] > 0][0])
    code_object, pc, _, source = executed.location(executed.code_row[entry]) if entry < executed.placed else [None] * 4
    taken_in = np.zeros(len(executed.rows))
    taken_in[cycles.entries] = cycles.cycles
    region = evidence.region_of(taken_in) if evidence.region_of else None
    taken_in[entry] = 1
    rows = executed.code_row[taken_in[: executed.placed].nonzero()[0]]
    bound = BOUND_NAMES[by_bound(cycles.by_activity).argmax()]
    advice, why_none = advice_for(cycles, kind, bound, explanation.remedies)
    in_region = f'Most of this lies in the region "{region}".' if region else ""
    sentences = [*explanation.sentences, "" if kind == "barrier" else _passed_on(cycles), in_region, why_none]
    example = executed.sums.examples.of(int(executed.rows.row[entry]))
    cycle, se, cu, simd = (example.elapsed, example.se, example.cu, example.simd) if example else (0, None, None, None)
    return Cause(
        bound=bound,
        kind=kind,
        code_object=code_object,
        pc=pc,
        source=source,
        cycles=round(cycles.total),
        share=executed.share(cycles.total),
        cycle=cycle,
        se=se,
        cu=cu,
        simd=simd,
        title=explanation.title + ("" if kind in _WITHOUT_PHASE else _phase(cycles)),
        text=" ".join(_capitalised(sentence) for sentence in sentences if sentence),
        advice=advice,
        pcs=tuple(executed.code.pc[rows[executed.code.code_object[rows] == code_object]].tolist()),
        region=region,
    )


def _phase(cycles: CauseCycles) -> str:
    """Say where a cause lies against the main loop, with a space in front, if nine tenths of it lie in one phase."""
    structure = cycles.evidence.structure
    if not structure.phases:
        return ""
    by_phase = np.bincount(structure.phase[cycles.entries], cycles.cycles)
    return f" {PHASE_NAMES[by_phase.argmax()]} the main loop" if by_phase.max() >= 0.9 * cycles.total else ""


def _passed_on(cycles: CauseCycles) -> str:
    """Say so if a notable part of the cycles is spent by other waves, at barriers."""
    executed = cycles.executed
    if not executed.is_passed_on[cycles.entries].any():
        return ""
    passed = cycles.passed_on()
    if passed.total < NOTABLY_PASSED_ON * cycles.total:
        return ""
    barrier = int(np.bincount(executed.rows.barrier[passed.entries], passed.cycles).argmax())
    such_as = f" such as {executed.address(barrier)}" if barrier < len(executed.code) else ""
    return (
        f"{percent(passed.total, cycles.total)} of the cost falls on other waves, which stand at barriers{such_as} "
        f"for {cycles.evidence.late_wave(barrier)}."
    )


def _capitalised(sentence: str) -> str:
    """Capitalise a sentence that begins with "an". One that begins with a mnemonic keeps its case."""
    return f"An{sentence[2:]}" if sentence.startswith("an ") else sentence
