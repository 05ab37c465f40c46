"""Explains the cycles that go to barriers, to markers, to fetching instructions, and to starting and ending waves."""

import numpy as np

from gpu2perfetto.analysis.activities import BOUND_OF, Activity
from gpu2perfetto.analysis.row_counts import Count
from gpu2perfetto.common.text import counted
from gpu2perfetto.model.operations import Operation, is_cluster_barrier
from gpu2perfetto.model.reasons import BOUND_NAMES
from gpu2perfetto.model.se_trace import Category
from gpu2perfetto.reports.diagnosis import advice
from gpu2perfetto.reports.diagnosis.evidence import CauseCycles, Evidence, Explanation, Kinds
from gpu2perfetto.reports.diagnosis.executed import by_bound
from gpu2perfetto.reports.wording import BOUND_PHRASES

LONG_PASSAGE = 128  # cycles at a barrier with no later wave in sight
NOT_TRACED = "The wave that came last is not in the trace, so what held it is not known."


def uneven_work(cycles: CauseCycles) -> Explanation:
    """Explain the time at one barrier in which the last wave was still running. The entries are what it ran."""
    executed = cycles.executed
    barrier = int(executed.rows.barrier[cycles.example])
    where = f" at {executed.address(barrier)}" if barrier < len(executed.code) else ""
    waiting = f"Waves stand at the barrier{where} for {cycles.evidence.late_wave(barrier)}."
    entry = executed.entry_of(barrier)
    if 2 * cycles.by_activity[Activity.START] > cycles.total:
        return Explanation("barrier", "A barrier waits for a wave that starts late", [waiting], (), entry)
    bound = by_bound(cycles.by_activity).argmax()
    # The first activities are the work of the operations that have the same numbers.
    of_that_class = (executed.operation <= Operation.SCALAR.value) & (BOUND_OF[executed.operation] == bound)
    example = cycles.costliest(of_that_class)
    such_as = "" if example is None else f", such as {executed.cited(example)}"
    sentences = [waiting, f"That wave is still busy with {BOUND_PHRASES[BOUND_NAMES[bound]]}{such_as}."]
    remedies = ["share the work before the barrier evenly among the waves", "synchronise less often"]
    return Explanation("barrier", "A barrier waits for a wave that is still working", sentences, remedies, entry)


def barriers(evidence: Evidence) -> Kinds:
    """Divide the time at barriers that no traced wave explains."""
    executed, code = evidence.executed, evidence.executed.code
    yield ~executed.has_text, _guessed_barrier
    is_barrier = (code.operation == Operation.BARRIER.value) | (code.operation == Operation.BARRIER_SIGNAL.value)
    yield code.each(is_barrier, is_cluster_barrier, False, bool)[executed.code_row], _cluster_barrier
    rows, _, counts = executed.sums.late_waves.columns()
    explained = np.bincount(rows, counts, len(code) + 1)[executed.code_row]
    yield (executed.each_time(Count.LATENCY) >= LONG_PASSAGE) & (4 * explained < executed.hits), _untraced_wave
    yield executed.every, _passage


def _standing(cycles: CauseCycles) -> str:
    return (
        f"Waves stand at {cycles.cited('barrier')} for {counted(cycles.each_time(Count.LATENCY), 'cycle')} each time."
    )


def _guessed_barrier(cycles: CauseCycles) -> Explanation:
    subject = f"{cycles.cited('instruction')} {cycles.verb('is', 'are')}"
    sentence = f"{subject} taken for a barrier, since no recent memory instruction explains it."
    return Explanation("barrier", "Barriers, or other waits", [sentence])


def _cluster_barrier(cycles: CauseCycles) -> Explanation:
    sentences = [_standing(cycles), "That barrier is for all the workgroups of a cluster, and so spans several CUs."]
    remedies = ["synchronise the cluster less often", "put independent work between the signal and the wait"]
    return Explanation("cluster_barrier", "Waiting at a cluster barrier", sentences, remedies)


def _untraced_wave(cycles: CauseCycles) -> Explanation:
    remedies = [advice.trace_the_late_wave(cycles.evidence)]
    return Explanation(
        "barrier", "A barrier waits for a wave that was not traced", [_standing(cycles), NOT_TRACED], remedies
    )


def _passage(cycles: CauseCycles) -> Explanation:
    sentence = f"At {cycles.cited('barrier').rstrip(',')}, these cycles pass after the last traced wave has arrived."
    remedy = "synchronise less often" if cycles.in_a_loop else None
    return Explanation("barrier", "Passing through barriers", [sentence], [remedy])


def markers(cycles: CauseCycles) -> Explanation:
    executed = cycles.executed
    is_marker = executed.operation == Operation.CONTROL.value
    entry = cycles.costliest(is_marker)
    such_as = "" if entry is None else f", such as {executed.cited(entry)}"
    sentences = [
        f"The kernel is instrumented, and this is the cost of its markers{such_as}, with their moves and no-ops.",
        "They also change the timing of the code around them.",
    ]
    remedy = "use fewer markers, or name regions with --region, which needs none; time the kernel without them"
    return Explanation("markers", "The markers themselves", sentences, [remedy], entry)


def left_early(cycles: CauseCycles) -> Explanation:
    sentence = (
        "These are the cycles of waves that end within a few instructions, beside others that do the work. "
        f"The largest part goes to {cycles.executed.cited(cycles.example)}."
    )
    return Explanation(
        "left_early", "Waves that leave at once", [sentence], ["launch only the workgroups that have work"]
    )


def fetches(evidence: Evidence) -> Kinds:
    executed = evidence.executed
    yield executed.code.is_branch[executed.code_row] | (executed.rows.category == Category.JUMP.value), _taken_branches
    yield executed.every, _idle_gaps


def _taken_branches(cycles: CauseCycles) -> Explanation:
    executed, code = cycles.executed, cycles.executed.code
    sentence = f"After {cycles.cited('jump').rstrip(',')}, the wave waits for its next instruction to be fetched."
    backward = code.is_branch[executed.code_row] & np.append(code.target_pc <= code.pc, False)[executed.code_row]
    remedy = "unroll the loop" if cycles.mostly(backward) else "replace short branches by selects"
    return Explanation("fetch", "Fetching after taken branches", [sentence], [remedy if cycles.in_a_loop else None])


def _idle_gaps(cycles: CauseCycles) -> Explanation:
    sentence = (
        f"Before {cycles.cited('instruction').rstrip(',')}, the wave is idle for "
        f"{counted(cycles.each_time(Count.IDLE), 'cycle')} on average, as after a miss in the instruction cache."
    )
    return Explanation("fetch", "Long idle gaps between instructions", [sentence])


def start(cycles: CauseCycles) -> Explanation:
    time = counted(cycles.each_time(Count.IDLE), "cycle") if cycles.example < cycles.executed.placed else "a while"
    sentence = f"A wave is on the SIMD for {time} before its first instruction."
    return Explanation("start", "Starting waves", [sentence], [advice.longer_waves(cycles.evidence)])


def end(cycles: CauseCycles) -> Explanation:
    sentence = "A wave keeps its slot for a while after its work is done, although it has stored nothing."
    return Explanation("start", "Ending waves", [sentence], [advice.longer_waves(cycles.evidence)])
