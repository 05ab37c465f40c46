"""Explains the cycles in which instructions issue, or cannot."""

import numpy as np

from gpu2perfetto.analysis.activities import Activity
from gpu2perfetto.analysis.row_counts import Count
from gpu2perfetto.model.operations import Operation, is_store
from gpu2perfetto.reports.diagnosis.evidence import Suspects
from gpu2perfetto.reports.diagnosis.explanations import Explanation, advice_of, lines_sentence, wider_accesses
from gpu2perfetto.reports.wording import largest_parts, percent

SLOW_ISSUE = 32  # cycles of stall, each time


def _issue_sentences(suspects: Suspects, noun: str) -> list[str]:
    others = f", the worst of {len(suspects.entries)} {noun}," if len(suspects.rows) > 1 else ""
    stall, latency = suspects.each_time(Count.STALL), suspects.each_time(Count.LATENCY)
    stalled = f", {stall:,.0f} of them stalled" if stall >= 1 else ""
    return [f"{suspects.name()}{others} takes {latency:,.0f} cycles to issue{stalled}."]


def _is_stalled(suspects: Suspects, stall: Activity) -> bool:
    return bool(2 * suspects.by_activity[stall] >= suspects.total)


def memory_issue(suspects: Suspects) -> Explanation:
    noun = "stores" if is_store(suspects.executed.name(suspects.worst)) else "loads"
    noun = noun if suspects.executed.has_text[suspects.worst] else "memory instructions"
    sentences = _issue_sentences(suspects, noun)
    if not _is_stalled(suspects, Activity.VMEM_STALL):
        return Explanation(
            "memory_issue", f"Issuing {noun}{suspects.place}", sentences, advice_of(wider_accesses(suspects.text))
        )
    if suspects.each_time(Count.STALL) < SLOW_ISSUE:
        advice = advice_of(wider_accesses(suspects.text))
    else:
        sentences.insert(1, "The path to memory is still busy with earlier requests.")
        advice = advice_of(
            wider_accesses(suspects.text),
            "check that neighbouring lanes use neighbouring addresses, which the trace does not show",
            "move fewer bytes" if suspects.evidence.memory_path_is_full else "spread them among other work",
        )
    return Explanation("memory_issue", f"{noun.capitalize()} cannot issue{suspects.place}", sentences, advice)


def lds_issue(suspects: Suspects) -> Explanation:
    sentences, wider = _issue_sentences(suspects, "LDS instructions"), wider_accesses(suspects.text)
    if suspects.each_time(Count.LATENCY) < SLOW_ISSUE:
        return Explanation("lds_issue", f"Issuing LDS instructions{suspects.place}", sentences, advice_of(wider))
    sentences.insert(1, "The LDS is busy, from bank conflicts or from sheer traffic; the trace does not say which.")
    advice = advice_of("record SQ_LDS_BANK_CONFLICT, and pad or swizzle the layout if it is high", wider)
    return Explanation("lds_issue", f"Slow LDS instructions{suspects.place}", sentences, advice)


def scalar_memory_issue(suspects: Suspects) -> Explanation:
    return Explanation(
        "scalar_memory_issue", f"Issuing scalar loads{suspects.place}", _issue_sentences(suspects, "scalar loads")
    )


def hazards(suspects: Suspects) -> Explanation:
    units = {Activity.MATRIX_NOP: "matrix", Activity.VALU_NOP: "vector", Activity.SCALAR_NOP: "scalar"}
    mostly = "mostly " * (len(suspects.entries) > 1)
    unit = units[suspects.activity]
    sentences = [
        f"{suspects.with_others('no-op')} pass the hazards of {mostly}{unit} instructions.",
        lines_sentence(suspects),
    ]
    advice = advice_of("put independent instructions between a result and its use, as by interleaving two computations")
    return Explanation("hazard", f"Hazard no-ops (s_nop){suspects.place}", sentences, advice)


def matrix_dependency(suspects: Suspects) -> Explanation:
    sentence = (
        f"{suspects.with_others('matrix instruction')}: stalled while the matrix unit is modelled as free, "
        "as when an operand or the accumulator is not ready."
    )
    advice = advice_of("alternate between independent accumulators")
    return Explanation("matrix_stall", f"Matrix instructions cannot issue{suspects.place}", [sentence], advice)


def dependency(suspects: Suspects) -> Explanation:
    """The trace does not say why arithmetic stalls, so this goes by what comes just before it."""
    executed, evidence = suspects.executed, suspects.evidence
    sentences = [f"No wave issues while {suspects.with_others('instruction')} cannot start."]
    if not executed.has_text[suspects.worst]:
        return Explanation("dependency", f"Arithmetic cannot issue{suspects.place}", sentences)
    before = np.bincount(executed.operation[suspects.entries - 1], suspects.cycles, len(Operation))
    after_arithmetic = before[Operation.VALU] + before[Operation.SCALAR]
    advice = None
    if 2 * after_arithmetic > suspects.total:
        sentences.append("Most of that is right after other arithmetic, as when its result is not ready.")
        advice = advice_of("interleave independent computations", evidence.more_waves())
    elif 2 * (before[Operation.LDS] + before[Operation.VMEM]) > suspects.total:
        sentences.append("Most of that is right after LDS or memory instructions.")
    sentences.append(lines_sentence(suspects))
    title = f"Arithmetic cannot issue{suspects.place}"
    return Explanation("dependency", title, sentences, advice if evidence.has_few_waves else None)


def matrix_gap(suspects: Suspects) -> Explanation:
    """The gap that counts is the run of code between two matrix instructions that takes the most cycles."""
    executed = suspects.executed
    is_matrix = executed.operation == Operation.MATRIX
    gap = np.cumsum(is_matrix)[suspects.entries]
    by_gap = np.bincount(gap, suspects.cycles)
    before = int(np.flatnonzero(is_matrix)[by_gap.argmax() - 1])
    largest = f"{percent(by_gap.max(), suspects.total)} of that lies" if np.count_nonzero(by_gap) > 1 else "That lies"
    sentences = [
        f"The matrix unit stands still while the SIMD runs {largest_parts(suspects.mnemonics())}.",
        f"{largest} in the gap after {suspects.name(before)}.",
        lines_sentence(suspects),
    ]
    advice = advice_of("interleave this arithmetic with matrix instructions that do not depend on it", "do less of it")
    row = int(executed.rows.row[suspects.entries[gap == by_gap.argmax()][0]])
    return Explanation(
        "matrix_gap", f"Gaps in the matrix unit, filled by arithmetic{suspects.place}", sentences, advice, row
    )


def arithmetic(suspects: Suspects) -> Explanation:
    unit = "Vector" if suspects.by_activity[Activity.VALU_WORK] else "Scalar"
    sentences = [
        f"This is work, not waiting, and is led by {largest_parts(suspects.mnemonics())}.",
        lines_sentence(suspects),
    ]
    advice = advice_of(
        "use fewer or cheaper instructions", "move what does not change out of the loop" * suspects.in_a_loop
    )
    return Explanation("arithmetic", f"{unit} arithmetic{suspects.place}", sentences, advice)
