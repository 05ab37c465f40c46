"""What is said about each kind of cause. Advice is given only where the capture shows the evidence for it."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpu2perfetto.analysis.activities import Activity
from gpu2perfetto.analysis.operations import TYPICAL_LATENCY, Operation, bytes_per_lane, is_store
from gpu2perfetto.analysis.row_counts import Count
from gpu2perfetto.model.profile import Spread
from gpu2perfetto.model.reasons import BOUND_NAMES, Reason
from gpu2perfetto.reports.evidence import Suspects
from gpu2perfetto.reports.ledger import by_bound
from gpu2perfetto.reports.wording import BOUND_PHRASES, address, innermost, largest_parts, listed, percent
from gpu2perfetto.text import counted

SATURATED_LATENCIES = 3  # an answer that takes this many typical latencies has stood in a queue
WIDEST_ACCESS = 16  # bytes for each lane
SLOW_ISSUE = 32  # cycles of stall, each time
FIRST_INSTRUCTIONS = 24
LONG_PASSAGE = 128  # cycles at a barrier with no later wave in sight

_PLAIN_ACCESS = re.compile(r"(?!.*(?:\blds\b|_lds_))\w+?_(?:load|store|read|write)")
_MORE_WORK = "give each wave more work, so that this is paid less often"


class Explanation(NamedTuple):
    """The words of a cause. `row` is the instruction to point at, if that is not the costliest."""

    kind: str
    title: str
    sentences: Sequence[str]
    advice: str | None = None
    row: int | None = None


class WaitKind(NamedTuple):
    """What a kind of wait waits for."""

    operation: Operation
    reason: Reason
    noun: str


WAITS = {
    Activity.VMEM_WAIT: WaitKind(Operation.VMEM, Reason.VMEM_WAIT, "memory"),
    Activity.LDS_WAIT: WaitKind(Operation.LDS, Reason.LDS_WAIT, "LDS"),
    Activity.SCALAR_WAIT: WaitKind(Operation.SMEM, Reason.SCALAR_WAIT, "scalar memory"),
}


def is_saturated(lead: Spread, stall: Spread, operation: Operation) -> bool:
    """Only a wait that usually stalls measures a latency."""
    typical = TYPICAL_LATENCY[operation]
    return lead.median + stall.median >= SATURATED_LATENCIES * typical and 4 * stall.median >= typical


class _Wait:
    """The worst wait among some suspects, with what it waits for."""

    def __init__(self, suspects: Suspects) -> None:
        ledger = suspects.ledger
        self.suspects, self.kind = suspects, WAITS[Activity(suspects.cycles.sum(axis=0).argmax())]
        self.timing = ledger.wait_timings.get(int(ledger.rows.row[suspects.worst]))
        self.mnemonics: Counter[str] = Counter()
        self.lines: Counter[str] = Counter()
        for row, count in suspects.awaited(self.kind.reason).items():
            self.mnemonics[ledger.code.mnemonics[row]] += count
            self.lines[innermost(ledger.code.rows[row].source)] += count
        usual = suspects.awaited(self.kind.reason).most_common(1)
        self.usual_text = ledger.code.rows[usual[0][0]].text if usual else ""
        self.for_stores = bool(self.mnemonics) and all(map(is_store, self.mnemonics))

    @property
    def latency(self) -> int:
        return self.timing[0].median + self.timing[1].median if self.timing else 0

    @property
    def is_saturated(self) -> bool:
        return self.timing is not None and is_saturated(*self.timing, self.kind.operation)

    @property
    def is_for_arguments(self) -> bool:
        """Whether it waits for the scalar loads with which a kernel begins."""
        ledger = self.suspects.ledger
        rows = self.suspects.awaited(self.kind.reason)
        is_early = bool(rows) and max(ledger.entry_of.get(row, 0) for row in rows) < FIRST_INSTRUCTIONS
        return self.kind.operation == Operation.SMEM and is_early and not self.suspects.in_a_loop

    def sentences(self) -> list[str]:
        suspects = self.suspects
        if not (self.timing and self.mnemonics):
            basis = "" if suspects.ledger.has_text[suspects.worst] else ", going by the instructions before"
            return [f"{suspects.with_others('wait')}: waiting for {self.kind.noun}{basis}."]
        lead, stall = self.timing
        others = f", the worst of {len(suspects.entries)} such waits," if len(suspects.entries) > 1 else ""
        awaited = [_times(count / stall.count, name) for name, count in self.mnemonics.most_common(2)]
        awaited += ["more"] * (len(self.mnemonics) > len(awaited))
        line = self.lines.most_common(1)[0][0]
        origin = f"{', mostly' * (len(self.lines) > 1)} from {line}" if line else ""
        return [
            f"{suspects.name()}{others} waits for {listed(awaited)}{origin}.",
            f"The last was issued {counted(lead.median, 'cycle')} earlier, and the wait stalls for {stall.median:,} "
            f"(medians; {lead.p90:,} and {stall.p90:,} at the 90th percentile).",
            f"Most of its cost is in a few long stalls, of up to {stall.max:,}." * (stall.mean > 3 * stall.median),
        ]

    @property
    def could_be_hidden(self) -> bool:
        """Whether more waves would help. They would only lengthen a queue."""
        evidence = self.suspects.evidence
        return evidence.has_few_waves and not (self.kind.operation == Operation.VMEM and evidence.memory_path_is_full)

    def remedies(self) -> list[str | None]:
        """Those that do not depend on where the wait stands."""
        if self.kind.operation == Operation.VMEM and self.is_saturated:
            return ["move fewer bytes, as by reusing data", _wider(self.usual_text)]
        return [self.suspects.evidence.more_waves() if self.could_be_hidden else None]


def _queued(cycles: float) -> str:
    return (
        f"An answer after about {cycles:,.0f} cycles is several times slower than idle memory, which suggests queues."
    )


def _times(count: float, mnemonic: str) -> str:
    return f"{count:.0f} x {mnemonic}" if count >= 1.5 else mnemonic


def _wider(text: str) -> str | None:
    """Atomics, permutes and loads straight into LDS have no wider forms to speak of."""
    width = bytes_per_lane(text.partition(" ")[0]) if _PLAIN_ACCESS.match(text) else 0
    if not 0 < width < WIDEST_ACCESS // 2:
        return None
    return f"use wider accesses, since these move {counted(width, 'byte')} a lane and could move {WIDEST_ACCESS}"


def _advice(*remedies: str | None) -> str | None:
    text = "; or ".join(filter(None, remedies))
    return f"{text[0].upper()}{text[1:]}." if text else None


def early_wait(suspects: Suspects) -> Explanation:
    wait = _Wait(suspects)
    sentences, queued = wait.sentences(), wait.kind.operation == Operation.VMEM and wait.is_saturated
    if wait.is_for_arguments:
        sentences.append("A kernel begins with such loads, mostly of its arguments, and they often miss the cache.")
        together = "issue these loads together, so that their misses overlap" * (len(suspects.entries) > 1)
        advice = _advice(together, _MORE_WORK)
        return Explanation("first_loads", "Waves wait for their first scalar loads", sentences, advice)
    if queued and not suspects.evidence.has_few_waves:
        # Many waves already overlap their loads, so an earlier issue would only lengthen the queue.
        return slow_memory(suspects)
    sentences += [_queued(wait.latency) * queued, suspects.evidence.waves_sentence() * wait.could_be_hidden]
    title = f"Waits for {wait.kind.noun} come too soon after their {'stores' if wait.for_stores else 'loads'}"
    return Explanation("early_wait", title + suspects.place, sentences, _advice(_more_distance(wait), *wait.remedies()))


def _more_distance(wait: _Wait) -> str:
    if wait.for_stores:
        return "put other work between the stores and the wait"
    if wait.suspects.in_a_loop and wait.kind.operation == Operation.SMEM:
        return "load these values before the loop, or an iteration ahead"
    if wait.suspects.in_a_loop:
        return "issue the loads an iteration ahead, so that other work covers their latency"
    return "issue the loads earlier, with other work or further loads before the wait"


def few_waves(suspects: Suspects) -> Explanation:
    wait, evidence = _Wait(suspects), suspects.evidence
    title = f"Too few waves to hide the latency of {wait.kind.noun}{suspects.place}"
    earlier = "issue the loads still earlier" if wait.timing and not wait.for_stores else None
    return Explanation(
        "few_waves", title, [*wait.sentences(), evidence.waves_sentence()], _advice(evidence.more_waves(), earlier)
    )


def slow_memory(suspects: Suspects) -> Explanation:
    wait = _Wait(suspects)
    if not (wait.kind.operation == Operation.VMEM and wait.is_saturated):
        return Explanation("wait", f"Waits for {wait.kind.noun}{suspects.place}", wait.sentences())
    sentences = [*wait.sentences(), _queued(wait.latency)]
    advice = _advice(*wait.remedies(), "issue the loads still earlier" if wait.could_be_hidden else None)
    return Explanation("slow_memory", f"Memory answers slowly{suspects.place}", sentences, advice)


def spills(suspects: Suspects) -> Explanation:
    ledger, model = suspects.ledger, suspects.evidence.occupancy
    rows = ledger.rows.row[ledger.scratch].tolist()
    hottest = max(rows, key=lambda row: (ledger.hits[ledger.entry_of[row]], row in suspects.rows[:1]))
    executions = sum(int(ledger.hits[ledger.entry_of[row]]) for row in rows)
    sentences = [
        f"{counted(len(rows), 'scratch instruction')}, such as {suspects.name(ledger.entry_of[hottest])}, ran "
        f"{counted(executions, 'time')}. They move spilled registers or a private array through memory.",
        f"The kernel has {model.resources['vgprs']} VGPRs." if "vgprs" in model.resources else "",
    ]
    advice = _advice(
        "keep fewer values live, as with smaller tiles",
        "allow more registers through the launch bounds",
        "index private arrays by constants only",
    )
    return Explanation("spill", f"Register spills to scratch memory{suspects.place}", sentences, advice, hottest)


def _issue_sentences(suspects: Suspects, noun: str) -> list[str]:
    others = f", the worst of {len(suspects.entries)} {noun}," if len(suspects.rows) > 1 else ""
    stall, latency = suspects.each_time(Count.STALL), suspects.each_time(Count.LATENCY)
    stalled = f", {stall:,.0f} of them stalled" if stall >= 1 else ""
    return [f"{suspects.name()}{others} takes {latency:,.0f} cycles to issue{stalled}."]


def _is_stalled(suspects: Suspects, stall: Activity) -> bool:
    return bool(2 * suspects.cycles[:, stall].sum() >= suspects.total)


def memory_issue(suspects: Suspects) -> Explanation:
    noun = "stores" if is_store(suspects.ledger.names[suspects.worst]) else "loads"
    noun = noun if suspects.ledger.has_text[suspects.worst] else "memory instructions"
    sentences = _issue_sentences(suspects, noun)
    if not _is_stalled(suspects, Activity.VMEM_STALL):
        return Explanation("memory_issue", f"Issuing {noun}{suspects.place}", sentences, _advice(_wider(suspects.text)))
    if suspects.each_time(Count.STALL) < SLOW_ISSUE:
        advice = _advice(_wider(suspects.text))
    else:
        sentences.insert(1, "The path to memory is still busy with earlier requests.")
        advice = _advice(
            _wider(suspects.text),
            "check that neighbouring lanes use neighbouring addresses, which the trace does not show",
            "move fewer bytes" if suspects.evidence.memory_path_is_full else "spread them among other work",
        )
    return Explanation("memory_issue", f"{noun.capitalize()} cannot issue{suspects.place}", sentences, advice)


def lds_issue(suspects: Suspects) -> Explanation:
    sentences, wider = _issue_sentences(suspects, "LDS instructions"), _wider(suspects.text)
    if suspects.each_time(Count.LATENCY) < SLOW_ISSUE:
        return Explanation("lds_issue", f"Issuing LDS instructions{suspects.place}", sentences, _advice(wider))
    sentences.insert(1, "The LDS is busy, from bank conflicts or from sheer traffic; the trace does not say which.")
    advice = _advice("record SQ_LDS_BANK_CONFLICT, and pad or swizzle the layout if it is high", wider)
    return Explanation("lds_issue", f"Slow LDS instructions{suspects.place}", sentences, advice)


def scalar_memory_issue(suspects: Suspects) -> Explanation:
    return Explanation(
        "scalar_memory_issue", f"Issuing scalar loads{suspects.place}", _issue_sentences(suspects, "scalar loads")
    )


def hazards(suspects: Suspects) -> Explanation:
    units = {Activity.MATRIX_NOP: "matrix", Activity.VALU_NOP: "vector", Activity.SCALAR_NOP: "scalar"}
    mostly = "mostly " * (len(suspects.entries) > 1)
    unit = units[Activity(suspects.cycles.sum(axis=0).argmax())]
    sentences = [
        f"{suspects.with_others('no-op')} pass the hazards of {mostly}{unit} instructions.",
        _lines_sentence(suspects),
    ]
    advice = _advice("put independent instructions between a result and its use, as by interleaving two computations")
    return Explanation("hazard", f"Hazard no-ops (s_nop){suspects.place}", sentences, advice)


def _lines_sentence(suspects: Suspects) -> str:
    lines = suspects.lines()
    return f"The costliest lines are {largest_parts(lines, 2)}." if len(lines) > 1 else ""


def imbalance(suspects: Suspects) -> Explanation:
    ledger = suspects.ledger
    barrier = int(ledger.rows.barrier[suspects.worst])
    placed = barrier < len(ledger.code)
    where = f" at {address(ledger.code.rows[barrier].pc, ledger.code.rows[barrier].source)}" if placed else ""
    bound = BOUND_NAMES[by_bound(suspects.cycles.sum(axis=0)).argmax()]
    waiting = f"Waves stand at the barrier{where} for {suspects.evidence.late_wave(barrier)}."
    if 2 * suspects.cycles[:, Activity.START].sum() > suspects.total:
        return Explanation("barrier", "A barrier waits for a wave that starts late", [waiting], None, barrier)
    sentences = [waiting, f"That wave is still busy with {BOUND_PHRASES[bound]}, such as {suspects.name()}."]
    advice = _advice("share the work before the barrier evenly among the waves", "synchronise less often")
    return Explanation(
        "barrier", f"A barrier waits for a wave that is still working{suspects.place}", sentences, advice, barrier
    )


def barrier(suspects: Suspects) -> Explanation:
    ledger, row = suspects.ledger, int(suspects.ledger.rows.row[suspects.worst])
    following = ledger.entry_of.get(row + 1) if ledger.capture.generation > 9 else None
    idle = 0 if following is None else ledger.rows.counts[following, Count.IDLE] / max(ledger.hits[following], 1)
    cycles = suspects.each_time(Count.LATENCY) + idle
    explained = sum(count for at, _, count in ledger.sums.late_waves.items() if at == row)
    if not ledger.has_text[suspects.worst]:
        sentence = f"{suspects.name()} follow no recent memory instruction, and so are taken for barriers."
        return Explanation("barrier", "Barriers, or other waits", [sentence])
    if cycles >= LONG_PASSAGE and 4 * explained < ledger.hits[suspects.worst]:
        sentences = [
            f"Waves stand at {suspects.name()} for {cycles:,.0f} cycles each time.",
            "The wave that came last is not in the trace, so what held it is not known.",
        ]
        advice = _advice("trace the other SIMDs of the CU too, or do not filter them out")
        return Explanation(
            "barrier", f"A barrier waits for a wave that was not traced{suspects.place}", sentences, advice
        )
    sentence = f"{suspects.with_others('barrier')}: these cycles pass after the last traced wave has arrived."
    advice = _advice("synchronise less often") if suspects.in_a_loop else None
    return Explanation("barrier", f"Passing through barriers{suspects.place}", [sentence], advice)


def last_stores(suspects: Suspects) -> Explanation:
    cycles, title = suspects.each_time(Count.LATENCY), "Waves wait for their last stores"
    sentence = f"{suspects.name()} lasts {cycles:,.0f} cycles, since a wave keeps its slot until its stores are done."
    if cycles >= SATURATED_LATENCIES * TYPICAL_LATENCY[Operation.VMEM]:
        return Explanation("last_stores", title, [sentence, _queued(cycles)], _advice("move fewer bytes"))
    return Explanation("last_stores", title, [sentence], _advice(_MORE_WORK))


def fetch(suspects: Suspects) -> Explanation:
    ledger = suspects.ledger
    if "branch" not in ledger.names[suspects.worst] and ledger.names[suspects.worst] != "JUMP":
        sentence = (
            f"The wave is idle for {suspects.each_time(Count.IDLE):,.0f} cycles on average before {suspects.name()}, "
            "as after a miss in the instruction cache."
        )
        return Explanation("fetch", f"Long idle gaps between instructions{suspects.place}", [sentence])
    sentence = f"After {suspects.with_others('place')}, the wave waits for its next instruction to be fetched."
    advice = _advice("unroll the loop", "replace short branches by selects") if suspects.in_a_loop else None
    return Explanation("fetch", f"Fetching after taken branches{suspects.place}", [sentence], advice)


def start(suspects: Suspects) -> Explanation:
    sentence = f"A wave is on the SIMD for {suspects.each_time(Count.IDLE):,.0f} cycles before its first instruction."
    sentence = sentence if suspects.rows else "A wave is on the SIMD for a while before its first instruction."
    advice = _advice(_MORE_WORK)
    return Explanation("start", "Starting waves", [sentence], advice)


def matrix_dependency(suspects: Suspects) -> Explanation:
    sentence = (
        f"{suspects.with_others('matrix instruction')}: stalled while the matrix unit is modelled as free, "
        "as when an operand or the accumulator is not ready."
    )
    advice = _advice("alternate between independent accumulators")
    return Explanation("matrix_stall", f"Matrix instructions cannot issue{suspects.place}", [sentence], advice)


def dependency(suspects: Suspects) -> Explanation:
    """The trace does not say why arithmetic stalls, so this goes by what comes just before it."""
    ledger, evidence = suspects.ledger, suspects.evidence
    sentences = [f"No wave issues while {suspects.with_others('instruction')} cannot start."]
    if not ledger.has_text[suspects.worst]:
        return Explanation("dependency", f"Arithmetic cannot issue{suspects.place}", sentences)
    before = np.bincount(ledger.operation[suspects.entries - 1], suspects.cycles.sum(axis=1), len(Operation))
    after_arithmetic = before[Operation.VALU] + before[Operation.SCALAR]
    advice = None
    if 2 * after_arithmetic > suspects.total:
        sentences.append("Most of that is right after other arithmetic, as when its result is not ready.")
        advice = _advice("interleave independent computations", evidence.more_waves())
    elif 2 * (before[Operation.LDS] + before[Operation.VMEM]) > suspects.total:
        sentences.append("Most of that is right after LDS or memory instructions.")
    sentences.append(_lines_sentence(suspects))
    title = f"Arithmetic cannot issue{suspects.place}"
    return Explanation("dependency", title, sentences, advice if evidence.has_few_waves else None)


def matrix_gap(suspects: Suspects) -> Explanation:
    """The gap that counts is the run of code between two matrix instructions that takes the most cycles."""
    ledger = suspects.ledger
    is_matrix = ledger.operation == Operation.MATRIX
    gap = np.cumsum(is_matrix)[suspects.entries]
    by_gap = np.bincount(gap, suspects.cycles.sum(axis=1))
    before = int(np.flatnonzero(is_matrix)[by_gap.argmax() - 1])
    largest = f"{percent(by_gap.max(), suspects.total)} of that lies" if np.count_nonzero(by_gap) > 1 else "That lies"
    sentences = [
        f"The matrix unit stands still while the SIMD runs {largest_parts(suspects.mnemonics())}.",
        f"{largest} in the gap after {suspects.name(before)}.",
        _lines_sentence(suspects),
    ]
    advice = _advice("interleave this arithmetic with matrix instructions that do not depend on it", "do less of it")
    row = int(ledger.rows.row[suspects.entries[gap == by_gap.argmax()][0]])
    return Explanation(
        "matrix_gap", f"Gaps in the matrix unit, filled by arithmetic{suspects.place}", sentences, advice, row
    )


def arithmetic(suspects: Suspects) -> Explanation:
    unit = "Vector" if suspects.cycles[:, Activity.VALU_WORK].any() else "Scalar"
    sentences = [
        f"This is work, not waiting, and is led by {largest_parts(suspects.mnemonics())}.",
        _lines_sentence(suspects),
    ]
    advice = _advice(
        "use fewer or cheaper instructions", "move what does not change out of the loop" * suspects.in_a_loop
    )
    return Explanation("arithmetic", f"{unit} arithmetic{suspects.place}", sentences, advice)
