"""Explains the cycles that waves spend waiting for memory, LDS and scalar memory."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from gpu2perfetto.analysis.activities import Activity
from gpu2perfetto.analysis.row_counts import Count
from gpu2perfetto.common.text import counted
from gpu2perfetto.model.operations import TYPICAL_LATENCY, Operation, is_store
from gpu2perfetto.model.reasons import Reason
from gpu2perfetto.model.table import Flags, Ints, is_among
from gpu2perfetto.reports.diagnosis.evidence import Suspects
from gpu2perfetto.reports.diagnosis.explanations import (
    MORE_WORK,
    SATURATED_LATENCIES,
    Explanation,
    advice_of,
    queue_sentence,
    wider_accesses,
)
from gpu2perfetto.reports.wording import innermost, listed

FIRST_INSTRUCTIONS = 24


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


def is_saturated(lead: Ints | int, stall: Ints | int, operation: Operation) -> Flags | bool:
    """Judges by the medians. Only a wait that usually stalls measures a latency."""
    typical = TYPICAL_LATENCY[operation]
    return (lead + stall >= SATURATED_LATENCIES * typical) & (4 * stall >= typical)


class _Wait:
    """The worst wait among some suspects, with what it waits for."""

    def __init__(self, suspects: Suspects) -> None:
        executed = suspects.executed
        self.suspects, self.kind = suspects, WAITS[suspects.activity]
        self.timing = executed.timing_of(int(executed.rows.row[suspects.worst]))
        self.mnemonics: Counter[str] = Counter()
        self.lines: Counter[str] = Counter()
        self.awaited = suspects.awaited(self.kind.reason)
        for row, count in self.awaited.items():
            self.mnemonics[executed.code.mnemonic(row)] += count
            self.lines[innermost(executed.code.source[row])] += count
        usual = self.awaited.most_common(1)
        self.usual_text = executed.code.text[usual[0][0]] if usual else ""
        self.for_stores = bool(self.mnemonics) and all(map(is_store, self.mnemonics))

    @property
    def latency(self) -> int:
        return self.timing[0].median + self.timing[1].median if self.timing else 0

    @property
    def is_saturated(self) -> bool:
        return bool(self.timing and is_saturated(self.timing[0].median, self.timing[1].median, self.kind.operation))

    @property
    def is_for_arguments(self) -> bool:
        """Whether it waits for the scalar loads with which a kernel begins."""
        if self.kind.operation != Operation.SMEM or self.suspects.in_a_loop or not self.awaited:
            return False
        later = self.suspects.executed.rows.row[FIRST_INSTRUCTIONS:]
        return not is_among(np.array(list(self.awaited)), later).any()

    def sentences(self) -> list[str]:
        suspects = self.suspects
        if not (self.timing and self.mnemonics):
            basis = "" if suspects.executed.has_text[suspects.worst] else ", going by the instructions before"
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
            return ["move fewer bytes, as by reusing data", wider_accesses(self.usual_text)]
        return [self.suspects.evidence.more_waves() if self.could_be_hidden else None]


def _times(count: float, mnemonic: str) -> str:
    return f"{count:.0f} x {mnemonic}" if count >= 1.5 else mnemonic


def early_wait(suspects: Suspects) -> Explanation:
    wait = _Wait(suspects)
    sentences, queued = wait.sentences(), wait.kind.operation == Operation.VMEM and wait.is_saturated
    if wait.is_for_arguments:
        sentences.append("A kernel begins with such loads, mostly of its arguments, and they often miss the cache.")
        together = "issue these loads together, so that their misses overlap" * (len(suspects.entries) > 1)
        advice = advice_of(together, MORE_WORK)
        return Explanation("first_loads", "Waves wait for their first scalar loads", sentences, advice)
    if queued and not suspects.evidence.has_few_waves:
        # Many waves already overlap their loads, so an earlier issue would only lengthen the queue.
        return slow_memory(suspects)
    sentences += [queue_sentence(wait.latency) * queued, suspects.evidence.waves_sentence() * wait.could_be_hidden]
    title = f"Waits for {wait.kind.noun} come too soon after their {'stores' if wait.for_stores else 'loads'}"
    return Explanation(
        "early_wait", title + suspects.place, sentences, advice_of(_more_distance(wait), *wait.remedies())
    )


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
        "few_waves", title, [*wait.sentences(), evidence.waves_sentence()], advice_of(evidence.more_waves(), earlier)
    )


def slow_memory(suspects: Suspects) -> Explanation:
    wait = _Wait(suspects)
    if not (wait.kind.operation == Operation.VMEM and wait.is_saturated):
        return Explanation("wait", f"Waits for {wait.kind.noun}{suspects.place}", wait.sentences())
    sentences = [*wait.sentences(), queue_sentence(wait.latency)]
    advice = advice_of(*wait.remedies(), "issue the loads still earlier" if wait.could_be_hidden else None)
    return Explanation("slow_memory", f"Memory answers slowly{suspects.place}", sentences, advice)


def spills(suspects: Suspects) -> Explanation:
    executed, model = suspects.executed, suspects.evidence.occupancy
    rows = executed.rows.row[executed.scratch].tolist()
    hottest = max(rows, key=lambda row: (executed.hits[executed.entry_of[row]], row in suspects.rows[:1]))
    executions = sum(int(executed.hits[executed.entry_of[row]]) for row in rows)
    sentences = [
        f"{counted(len(rows), 'scratch instruction')}, such as {suspects.name(executed.entry_of[hottest])}, ran "
        f"{counted(executions, 'time')}. They move spilled registers or a private array through memory.",
        f"The kernel has {model.resources['vgprs']} VGPRs." if "vgprs" in model.resources else "",
    ]
    advice = advice_of(
        "keep fewer values live, as with smaller tiles",
        "allow more registers through the launch bounds",
        "index private arrays by constants only",
    )
    return Explanation("spill", f"Register spills to scratch memory{suspects.place}", sentences, advice, hottest)


def last_stores(suspects: Suspects) -> Explanation:
    cycles, title = suspects.each_time(Count.LATENCY), "Waves wait for their last stores"
    sentence = f"{suspects.name()} lasts {cycles:,.0f} cycles, since a wave keeps its slot until its stores are done."
    if cycles >= SATURATED_LATENCIES * TYPICAL_LATENCY[Operation.VMEM]:
        return Explanation("last_stores", title, [sentence, queue_sentence(cycles)], advice_of("move fewer bytes"))
    return Explanation("last_stores", title, [sentence], advice_of(MORE_WORK))
