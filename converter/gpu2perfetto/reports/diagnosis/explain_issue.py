"""Explains the cycles in which instructions issue, or cannot."""

import math

import numpy as np

from gpu2perfetto.analysis.activities import Activity
from gpu2perfetto.analysis.row_counts import Count
from gpu2perfetto.common.text import counted
from gpu2perfetto.model.operations import Operation, is_integer_arithmetic, steers_lanes
from gpu2perfetto.model.table import Ints, is_among
from gpu2perfetto.reports.diagnosis import advice
from gpu2perfetto.reports.diagnosis.evidence import CauseCycles, Evidence, Explanation, Kinds
from gpu2perfetto.reports.diagnosis.loop_budgets import NO_LOOP, PHASE_NAMES, Structure
from gpu2perfetto.reports.diagnosis.matrix_ceiling import HIGH_CEILING, is_worth_saying, matrix_ceiling
from gpu2perfetto.reports.wording import largest_parts, percent

SLOW_ISSUE = 32  # cycles, each time


def _issue_sentence(cycles: CauseCycles, noun: str) -> tuple[str, int]:
    """Say how long the instructions take to issue. The example, which is returned too, has the leading mnemonic."""
    executed, names = cycles.executed, cycles.executed.name_number
    own = names[cycles.entries]
    entry = int(cycles.entries[own == np.bincount(own, cycles.cycles).argmax()][0])
    typical = cycles.typical(executed.each_time(Count.LATENCY))
    latency, stall = (round(executed.each_time(column)[typical]) for column in (Count.LATENCY, Count.STALL))
    stalled = f", {stall:,} of them stalled" if stall else ""
    takes = cycles.verb("takes", "typically take")
    return f"{cycles.cited(noun, entry)} {takes} {counted(latency, 'cycle')} to issue{stalled}.", entry


def memory_instructions(evidence: Evidence) -> Kinds:
    executed = evidence.executed
    yield ~executed.has_text, lambda cycles: _memory_issue(cycles, "memory instruction")
    yield executed.stores, lambda cycles: _memory_issue(cycles, "store")
    yield executed.every, lambda cycles: _memory_issue(cycles, "load")


def _memory_issue(cycles: CauseCycles, noun: str) -> Explanation:
    sentence, entry = _issue_sentence(cycles, noun)
    sentences, remedies = [sentence], [advice.wider_accesses(cycles)]
    if cycles.activity != Activity.VMEM_STALL:
        return Explanation("memory_issue", f"Issuing {noun}s", sentences, remedies, entry)
    if cycles.each_time(Count.STALL) >= SLOW_ISSUE:
        sentences.append("The path to memory is still busy with earlier requests.")
        remedies += [
            "check that neighbouring lanes use neighbouring addresses, which the trace does not show",
            advice.fewer_bytes(cycles.evidence)
            if cycles.evidence.memory_path_is_full
            else "spread them among other work",
        ]
    return Explanation("memory_issue", f"{noun.capitalize()}s cannot issue", sentences, remedies, entry)


def lds_issue(cycles: CauseCycles) -> Explanation:
    (sentence, entry), wider = _issue_sentence(cycles, "LDS instruction"), advice.wider_accesses(cycles)
    if cycles.each_time(Count.LATENCY) < SLOW_ISSUE:
        return Explanation("lds_issue", "Issuing LDS instructions", [sentence], [wider], entry)
    busy, remedy = advice.busy_lds(cycles.evidence)
    return Explanation("lds_issue", "Slow LDS instructions", [sentence, busy], [remedy, wider], entry)


def scalar_memory_issue(cycles: CauseCycles) -> Explanation:
    sentence, entry = _issue_sentence(cycles, "scalar load")
    return Explanation("scalar_memory_issue", "Issuing scalar loads", [sentence], (), entry)


def hazards(cycles: CauseCycles) -> Explanation:
    unit = {Activity.MATRIX_NOP: "matrix", Activity.VALU_NOP: "vector", Activity.SCALAR_NOP: "scalar"}[cycles.activity]
    chiefly = "chiefly " if np.count_nonzero(cycles.by_activity) > 1 else ""
    sentence = f"{cycles.cited('no-op')} {cycles.verb('passes', 'pass')} the hazards of {chiefly}{unit} instructions."
    remedy = "put independent instructions between a result and its use, as by interleaving two computations"
    entries = np.arange(len(cycles.executed.rows))
    for found in cycles.evidence.patterns:
        if Activity.VALU_WORK in found.activities and cycles.mostly(is_among(entries - 1, found.entries)):
            sentence += f' Most follow the instructions of the pattern "{found.title}", and would go with them.'
            remedy = found.pattern.advice
    return Explanation("hazard", "Hazard no-ops", [sentence, cycles.lines_sentence()], [remedy])


def matrix_dependency(cycles: CauseCycles) -> Explanation:
    sentence = (
        f"{cycles.cited('matrix instruction')} {cycles.verb('stalls', 'stall')} while the matrix unit is modelled as "
        "free, as when an operand or the accumulator is not ready."
    )
    remedy = "alternate between independent accumulators"
    return Explanation("matrix_stall", "Matrix instructions cannot issue", [sentence], [remedy])


def stalls(evidence: Evidence) -> Kinds:
    """Divide the stalls that no memory operation explains. RDNA shows the wait for a result at any instruction."""
    operation = evidence.executed.operation
    yield (operation <= Operation.SCALAR.value) | (operation == Operation.ALU_WAIT.value), _dependency
    yield evidence.executed.every, _other_stall


def _dependency(cycles: CauseCycles) -> Explanation:
    """Explain arithmetic that stalls. The trace does not say why it does, so this goes by what comes just before."""
    executed, evidence = cycles.executed, cycles.evidence
    sentences, remedies = [f"No wave issues while {cycles.cited('instruction')} cannot start."], []
    before = np.roll(np.where(executed.has_text, executed.operation, Operation.NO_TEXT.value), 1)
    if cycles.mostly((before == Operation.VALU.value) | (before == Operation.SCALAR.value)):
        why = ", as when its result is not ready" if advice.results_can_be_late(evidence) else ""
        sentences.append(f"Most of that is right after other arithmetic{why}.")
        remedies = [advice.independent_work(evidence), advice.more_waves(evidence)]
    elif cycles.mostly((before == Operation.LDS.value) | (before == Operation.VMEM.value)):
        sentences.append("Most of that is right after LDS or memory instructions.")
    return Explanation("dependency", "Arithmetic cannot issue", [*sentences, cycles.lines_sentence()], remedies)


def _other_stall(cycles: CauseCycles) -> Explanation:
    sentence = f"No wave issues while one is held at {cycles.cited('instruction').rstrip(',')}."
    return Explanation("dependency", "Waves are held at other instructions", [sentence, cycles.lines_sentence()])


def _stretches(structure: Structure) -> Ints:
    """Number the stretches of code within which a gap can lie: each phase, and apart from it each of its loops."""
    stretch: Ints = (structure.nest - NO_LOOP) * len(PHASE_NAMES) + structure.phase
    return stretch


def matrix_gaps(evidence: Evidence) -> Kinds:
    """Flag the code between two matrix instructions of one stretch. In a loop that has any, that is all the code."""
    matrix = (evidence.executed.operation == Operation.MATRIX.value).nonzero()[0]
    if not len(matrix):
        return
    stretch, entry = _stretches(evidence.structure), np.arange(len(evidence.executed.rows))
    first, last = np.full(stretch.max() + 1, len(entry)), np.zeros(stretch.max() + 1, np.intp)
    np.minimum.at(first, stretch[matrix], matrix)
    np.maximum.at(last, stretch[matrix], matrix)
    between = (first[stretch] < entry) & (entry < last[stretch])
    yield between | (evidence.structure.in_a_loop & (first[stretch] < len(entry))), _matrix_gap


def _matrix_gap(cycles: CauseCycles) -> Explanation:
    """Explain gaps by the stretch that has most of their cycles. A loop's last gap runs on into its first."""
    executed, stretch = cycles.executed, _stretches(cycles.evidence.structure)
    code = (stretch == np.bincount(stretch[cycles.entries], cycles.cycles).argmax()).nonzero()[0]
    matrix, inside = code[executed.operation[code] == Operation.MATRIX.value], is_among(cycles.entries, code)
    gap = (matrix.searchsorted(cycles.entries[inside]) - 1) % len(matrix)
    by_gap = np.bincount(gap, cycles.cycles[inside])
    largest = by_gap[longest := by_gap.argmax()]
    part = "That lies" if math.isclose(largest, cycles.total) else f"{percent(largest, cycles.total)} of that lies"
    why, remedy = _interleave_or_remove(cycles, code)
    sentences = [
        f"The matrix unit stands still while the SIMD runs {largest_parts(cycles.mnemonics())}.",
        f"{part} in the gap after {executed.cited(matrix[longest])}.",
        cycles.lines_sentence(),
        why,
    ]
    entry = int(cycles.entries[inside][gap == longest][0])
    return Explanation("matrix_gap", "Arithmetic keeps the matrix unit idle", sentences, [remedy], entry)


def _interleave_or_remove(cycles: CauseCycles, code: Ints) -> tuple[str, str]:
    """Decide whether the arithmetic could run beside the matrix instructions of that code, and say why not."""
    executed, remove = cycles.executed, "remove vector work from between the matrix instructions"
    if cycles.in_a_loop and cycles.mostly(executed.code.mnemonics.map(is_integer_arithmetic, bool)[executed.code_row]):
        remove += "; if this integer work is for addresses, compute each lane's offset once and advance a scalar base"
    ceiling, is_vector = matrix_ceiling(executed, code), executed.operation == Operation.VALU.value
    if ceiling.blocks_the_port and cycles.mostly(is_vector):
        return "Vector arithmetic cannot overlap these matrix instructions, so reordering does not help.", remove
    if cycles.mostly(executed.is_packed_f32):
        why = "Packed f32 arithmetic cannot overlap a matrix instruction, so reordering does not help."
        return why, "remove packed f32 work, or use the unpacked instructions, which can overlap"
    if ceiling.share >= HIGH_CEILING or not cycles.mostly(is_vector):
        return "", "interleave this arithmetic with matrix instructions that do not depend on it"
    if is_worth_saying(ceiling.share, ceiling.reached):
        return f"In any order, this mix keeps the unit busy for at most {percent(ceiling.share)} (modelled).", remove
    return "There is more vector work than the matrix instructions could hide.", remove


def arithmetic(cycles: CauseCycles) -> Explanation:
    """Explain plain work. The trace cannot tell which of it is needless, so there is seldom advice."""
    executed, is_vector = cycles.executed, cycles.activity == Activity.VALU_WORK
    sentences = [f"This is work, not waiting, and is led by {largest_parts(cycles.mnemonics())}."]
    remedy = None
    if not is_vector:
        is_scalar = executed.code.operation == Operation.SCALAR.value
        if cycles.mostly(executed.code.each(is_scalar, steers_lanes, False, bool)[executed.code_row]):
            sentences.append("Most of it masks lanes for branches that can diverge.")
            remedy = "make the conditions the same for a whole wave, or replace short branches by selects"
    title = "Vector arithmetic" if is_vector else "Scalar arithmetic"
    return Explanation("arithmetic", title, [*sentences, cycles.lines_sentence()], [remedy])
