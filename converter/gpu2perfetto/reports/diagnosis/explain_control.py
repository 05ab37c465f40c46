"""Explains the cycles that go to barriers, to fetching instructions and to starting waves."""

from gpu2perfetto.analysis.activities import Activity
from gpu2perfetto.analysis.row_counts import Count
from gpu2perfetto.model.reasons import BOUND_NAMES
from gpu2perfetto.reports.diagnosis.evidence import Suspects
from gpu2perfetto.reports.diagnosis.executed import by_bound
from gpu2perfetto.reports.diagnosis.explanations import MORE_WORK, Explanation, advice_of
from gpu2perfetto.reports.wording import BOUND_PHRASES, address

LONG_PASSAGE = 128  # cycles at a barrier with no later wave in sight


def imbalance(suspects: Suspects) -> Explanation:
    executed = suspects.executed
    barrier = int(executed.rows.barrier[suspects.worst])
    placed = barrier < len(executed.code)
    where = f" at {address(executed.code.rows[barrier].pc, executed.code.rows[barrier].source)}" if placed else ""
    bound = BOUND_NAMES[by_bound(suspects.by_activity).argmax()]
    waiting = f"Waves stand at the barrier{where} for {suspects.evidence.late_wave(barrier)}."
    if 2 * suspects.by_activity[Activity.START] > suspects.total:
        return Explanation("barrier", "A barrier waits for a wave that starts late", [waiting], None, barrier)
    sentences = [waiting, f"That wave is still busy with {BOUND_PHRASES[bound]}, such as {suspects.name()}."]
    advice = advice_of("share the work before the barrier evenly among the waves", "synchronise less often")
    return Explanation(
        "barrier", f"A barrier waits for a wave that is still working{suspects.place}", sentences, advice, barrier
    )


def barrier(suspects: Suspects) -> Explanation:
    executed, row = suspects.executed, int(suspects.executed.rows.row[suspects.worst])
    cycles = suspects.each_time(Count.LATENCY)
    explained = sum(count for at, _, count in executed.sums.late_waves.items() if at == row)
    if not executed.has_text[suspects.worst]:
        sentence = f"{suspects.name()} is taken for a barrier, since no recent memory instruction explains it."
        return Explanation("barrier", "Barriers, or other waits", [sentence])
    if cycles >= LONG_PASSAGE and 4 * explained < executed.hits[suspects.worst]:
        sentences = [
            f"Waves stand at {suspects.name()} for {cycles:,.0f} cycles each time.",
            "The wave that came last is not in the trace, so what held it is not known.",
        ]
        advice = advice_of("trace the other SIMDs of the CU too, or do not filter them out")
        return Explanation(
            "barrier", f"A barrier waits for a wave that was not traced{suspects.place}", sentences, advice
        )
    sentence = f"{suspects.with_others('barrier')}: these cycles pass after the last traced wave has arrived."
    advice = advice_of("synchronise less often") if suspects.in_a_loop else None
    return Explanation("barrier", f"Passing through barriers{suspects.place}", [sentence], advice)


def fetch(suspects: Suspects) -> Explanation:
    executed = suspects.executed
    if "branch" not in executed.name(suspects.worst) and executed.name(suspects.worst) != "JUMP":
        sentence = (
            f"The wave is idle for {suspects.each_time(Count.IDLE):,.0f} cycles on average before {suspects.name()}, "
            "as after a miss in the instruction cache."
        )
        return Explanation("fetch", f"Long idle gaps between instructions{suspects.place}", [sentence])
    sentence = f"After {suspects.with_others('place')}, the wave waits for its next instruction to be fetched."
    advice = advice_of("unroll the loop", "replace short branches by selects") if suspects.in_a_loop else None
    return Explanation("fetch", f"Fetching after taken branches{suspects.place}", [sentence], advice)


def start(suspects: Suspects) -> Explanation:
    sentence = f"A wave is on the SIMD for {suspects.each_time(Count.IDLE):,.0f} cycles before its first instruction."
    sentence = sentence if suspects.rows else "A wave is on the SIMD for a while before its first instruction."
    advice = advice_of(MORE_WORK)
    return Explanation("start", "Starting waves", [sentence], advice)
