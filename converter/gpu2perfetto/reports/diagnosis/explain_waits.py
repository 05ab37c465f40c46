"""Explains the cycles that waves spend waiting for memory, LDS and scalar memory."""

from typing import NamedTuple

import numpy as np

from gpu2perfetto.analysis.activities import Activity
from gpu2perfetto.analysis.row_counts import Count
from gpu2perfetto.common.text import counted
from gpu2perfetto.model.operations import WAIT_REASON, WAIT_REASON_OF, Operation, is_store, latencies_on, scratch_words
from gpu2perfetto.model.table import Flags, Ints, is_among, sums_by_key
from gpu2perfetto.reports.diagnosis import advice
from gpu2perfetto.reports.diagnosis.evidence import CauseCycles, Evidence, Explanation, Kinds, WeightedCode
from gpu2perfetto.reports.diagnosis.executed import ExecutedCode
from gpu2perfetto.reports.wording import amount, largest_parts, percent

FIRST_INSTRUCTIONS = 24
SLOW_LATENCIES = 3  # an answer that takes this many typical latencies is slow


class WaitKind(NamedTuple):
    """What a kind of wait waits for."""

    operation: Operation
    noun: str


WAITS = {
    Activity.VMEM_WAIT: WaitKind(Operation.VMEM, "memory"),
    Activity.LDS_WAIT: WaitKind(Operation.LDS, "LDS"),
    Activity.SCALAR_WAIT: WaitKind(Operation.SMEM, "scalar memory"),
}


def waits(activity: Activity, evidence: Evidence) -> Kinds:
    """Divide the waits for one kind of memory. Those for stores are always apart from those for loads."""
    found = _WaitsOfAKind(evidence, *WAITS[activity])
    if found.operation == Operation.SMEM:
        is_later = found.memory >= FIRST_INSTRUCTIONS
        yield found.too_soon & ~evidence.structure.in_a_loop & (found.count_of(is_later) == 0), found.first_loads
    slow = found.slow & (found.operation != Operation.SMEM)
    # Where many waves already overlap their loads, an earlier issue would only lengthen the queue.
    kinds = [(found.too_soon & (~slow | evidence.has_few_waves), found.early_wait), (slow, found.slow_answer)]
    if found.could_be_hidden:
        kinds.append((evidence.executed.has_text, found.few_waves))
    for flags, explainer in [*kinds, (evidence.executed.every, found.other_wait)]:
        if found.for_stores.any():
            yield flags & found.for_stores, explainer
        yield flags, explainer


class _WaitsOfAKind:
    """The waits for one kind of memory. The flags and the medians `lead` and `stall` have a value for each entry.

    `wait`, `memory` and `count` say how often one entry covered another, and `stores` whether that is a store.
    Only a wait that usually stalls measures a
    latency, and can be `slow`. One comes `too_soon` if not even quick memory could have answered.
    """

    def __init__(self, evidence: Evidence, operation: Operation, noun: str) -> None:
        executed, code = evidence.executed, evidence.executed.code
        self.evidence, self.executed, self.operation, self.noun = evidence, executed, operation, noun
        covers = executed.covers
        of_this_kind = WAIT_REASON_OF[code.operation[covers.memory]] == WAIT_REASON[operation].value
        covers = covers.take(of_this_kind & is_among(covers.memory, executed.rows.row))
        self.wait, self.memory = executed.entries(covers.wait), executed.entries(covers.memory)
        self.count, self.covered = covers.count, np.bincount(self.wait, covers.count, len(executed.rows))
        self.stores = code.mnemonics.map(is_store, bool)[covers.memory]
        self.for_stores = 2 * self.count_of(self.stores) > self.covered
        (leads, stalls), latency = executed.wait_timings, latencies_on(executed.chip)[operation]
        self.lead, self.stall, self.mean_stall = timings = np.zeros((3, len(executed.rows)))
        timings[:, executed.entries(leads.group)] = leads.median, stalls.median, stalls.mean
        self.too_soon = (self.covered > 0) & (self.lead < np.minimum(latency / 2, self.mean_stall))
        self.slow = (self.lead + self.stall >= SLOW_LATENCIES * latency) & (4 * self.stall >= latency)
        self.is_queued = operation == Operation.VMEM and evidence.memory_path_is_full
        self.could_be_hidden = evidence.has_few_waves and not self.is_queued

    def count_of(self, pairs: Flags) -> Ints:
        """Count, for each wait, the flagged operations among those that it covered."""
        return np.bincount(self.wait, self.count * pairs, len(self.covered))

    def _awaited(self, cycles: CauseCycles) -> WeightedCode:
        """Share each wait's cycles equally among the operations that it covered."""
        of_each = np.bincount(cycles.entries, cycles.cycles, len(self.covered)) / np.maximum(self.covered, 1)
        charged = np.bincount(self.memory, of_each[self.wait] * self.count)
        return WeightedCode(self.executed, np.arange(len(charged)), charged)

    def _sentences(self, cycles: CauseCycles) -> list[str]:
        subject = f"{cycles.cited('wait')} {cycles.verb('waits', 'are')} for"
        if not cycles.mostly(self.covered > 0):
            basis = "" if cycles.mostly(self.executed.has_text) else ", going by the instructions before"
            return [f"{subject} {self.noun}{basis}."]
        awaited, typical = self._awaited(cycles), cycles.typical(self.stall)
        together = round(self.covered[typical] / max(self.executed.hits[typical], 1))
        details = [largest_parts(awaited.mnemonics(), 2), f"{together} at a time" if together > 1 else ""]
        for line, share in awaited.lines()[:1]:
            details.append(f"from {line}" if share > 0.99 else f"mostly from {line}" if share > 0.5 else "")
        sentences = [
            f"{subject} {', '.join(filter(None, details))}.",
            f"Typically the last was issued {counted(int(self.lead[typical]), 'cycle')} earlier, and the wait stalls "
            f"for {self.stall[typical]:,.0f}.",
        ]
        if cycles.mostly(self.mean_stall > 3 * self.stall):
            sentences.append("But most of the cost is in a few long stalls.")
        return sentences

    def _slowness(self, cycles: CauseCycles) -> tuple[list[str], list[str | None]]:
        """Give the sentences and the remedies for slow answers, if most of the cycles go to such."""
        if not cycles.mostly(self.slow) or self.operation == Operation.SMEM:
            return [], []
        if self.operation == Operation.LDS:
            busy, remedy = advice.busy_lds(self.evidence)
            return [busy], [remedy]
        latency = self.lead + self.stall
        sentences = _slow_memory(self.evidence, latency[cycles.typical(latency)])
        return sentences, [advice.fewer_bytes(self.evidence), advice.wider_accesses(self._awaited(cycles))]

    def _not_hidden(self) -> tuple[list[str], list[str | None]]:
        """Say why other waves do not hide these waits, if that is known, and give the remedy."""
        if self.is_queued:
            queue = "The path to memory is often full, so earlier loads or more waves would only queue."
            return [queue], [advice.fewer_bytes(self.evidence)]
        if not self.could_be_hidden:
            return [], []
        waves = self.evidence.residency.traced_mean
        fill = "so no other can fill the time" if amount(waves, "wave") == "1 wave" else "too few to fill the time"
        return [f"The SIMD holds only {amount(waves, 'wave')}, {fill}."], [advice.more_waves(self.evidence)]

    def _earlier(self, cycles: CauseCycles) -> str | None:
        """Advise more distance between the operations and their wait, unless they would only queue."""
        if self.is_queued or not cycles.mostly(self.covered > 0):
            return None
        if cycles.mostly(self.for_stores):
            return "put other work between the stores and the wait"
        if not cycles.mostly(self.too_soon):
            return "issue the loads still earlier"
        if self.operation == Operation.VMEM and cycles.mostly(self.count_of(self.stores) > 0):
            return "issue the loads before the stores, which the compiler cannot do if they might share an address"
        if not cycles.in_a_loop and cycles.mostly(np.arange(len(self.covered)) == self.wait[0]):
            loads_follow = (self.memory[~self.stores] > self.wait[0]).any()
            return "issue the next loads before this first wait too, so that they overlap" if loads_follow else None
        if not cycles.in_a_loop:
            return "issue the loads earlier, with other work or further loads before the wait"
        if cycles.mostly(2 * self.count_of(self.memory > self.wait) > self.covered):
            return "move the loads, which are issued late in the iteration before, to its start"
        if self.operation == Operation.SMEM:
            return "load these values before the loop, or an iteration ahead"
        if self.operation == Operation.LDS:
            return "read the next step's values before computing on this step's, so that work covers the latency"
        return "issue the loads an iteration ahead of the wait, so that other work covers their latency"

    def first_loads(self, cycles: CauseCycles) -> Explanation:
        usual = "A kernel begins with such loads, mostly of its arguments, and they often miss the cache."
        together = None if cycles.cycles[0] > 0.75 * cycles.total else "issue them together, so that the misses overlap"
        sentences, remedies = [*self._sentences(cycles), usual], [together, advice.longer_waves(self.evidence)]
        return Explanation("first_loads", "Waves wait for their first scalar loads", sentences, remedies)

    def early_wait(self, cycles: CauseCycles) -> Explanation:
        (slow, against_slow), (few, against_few) = self._slowness(cycles), self._not_hidden()
        awaited = "stores" if cycles.mostly(self.for_stores) else "loads"
        title = f"Waits for {self.noun} come too soon after their {awaited}"
        remedies = [self._earlier(cycles), *against_slow, *against_few]
        return Explanation("early_wait", title, [*self._sentences(cycles), *slow, *few], remedies)

    def slow_answer(self, cycles: CauseCycles) -> Explanation:
        slow, remedies = self._slowness(cycles)
        remedies = [self._earlier(cycles) if self.could_be_hidden else None, *remedies]
        kind, memory = ("slow_memory", "Memory") if self.operation == Operation.VMEM else ("wait", "LDS")
        return Explanation(kind, f"{memory} answers slowly", [*self._sentences(cycles), *slow], remedies)

    def few_waves(self, cycles: CauseCycles) -> Explanation:
        few, remedies = self._not_hidden()
        title = f"Too few waves to hide the latency of {self.noun}"
        return Explanation("few_waves", title, [*self._sentences(cycles), *few], [*remedies, self._earlier(cycles)])

    def other_wait(self, cycles: CauseCycles) -> Explanation:
        return Explanation("wait", f"Waits for {self.noun}", self._sentences(cycles))


def _slow_memory(evidence: Evidence, latency: float) -> list[str]:
    measured = evidence.executed.capture.measured
    queues = ", which suggests queues" if advice.fewer_bytes(evidence) else ""
    sentences = [f"An answer after about {latency:,.0f} cycles is several times slower than idle memory{queues}."]
    if measured and measured.l2_hit_rate is not None:
        sentences.append(f"Counters measured an L2 hit rate of {percent(measured.l2_hit_rate)} for the whole kernel.")
    return sentences


def last_stores(cycles: CauseCycles) -> Explanation:
    evidence, latency = cycles.evidence, cycles.each_time(Count.LATENCY)
    subject = f"{cycles.cited('end')} {cycles.verb('lasts', 'last')} {counted(latency, 'cycle')}"
    sentences, remedy = [f"{subject}, since a wave keeps its slot until its stores are done."], advice.longer_waves
    if latency >= SLOW_LATENCIES * cycles.executed.chip.vmem_latency:
        sentences, remedy = [*sentences, *_slow_memory(evidence, latency)], advice.fewer_bytes
    return Explanation("last_stores", "Waves wait for their last stores", sentences, [remedy(evidence)])


def scratch_entries(executed: ExecutedCode) -> Ints:
    """Find the scratch instructions, and the waits that mostly cover such or that are for a reload.

    Loads come back in order, so the wait for a reload also drains every load before it.
    """
    covers, scratch, rows = executed.covers, executed.code.scratch, len(executed.code)
    votes = np.where(scratch[covers.memory], covers.count, -covers.count)
    waits_for_scratch = np.bincount(executed.entries(covers.wait), votes, len(executed.rows)) > 0
    usual = executed.usual_covers(Operation.VMEM)
    # An operation that comes after its wait is from the iteration before, and so is older.
    waits, newest = sums_by_key(usual.wait, usual.memory + rows * (usual.memory < usual.wait), np.maximum)
    waits_for_scratch[executed.entries(waits)] |= (scratch & ~executed.code.stores)[newest % rows]
    return (executed.scratch | waits_for_scratch).nonzero()[0]


def spills(cycles: CauseCycles) -> Explanation:
    """Explain scratch memory. Spilled registers have fixed places there, while a private array is indexed."""
    executed, model, registers = cycles.executed, cycles.evidence.occupancy, cycles.evidence.registers
    scratch = executed.scratch.nonzero()[0]
    entry = cycles.costliest(executed.scratch)
    entry = int(scratch[executed.hits[scratch].argmax()]) if entry is None else entry
    words = [scratch_words(executed.code.statement(row)) for row in executed.code_row[scratch].tolist()]
    is_fixed = np.array([bool(each) for each in words])
    sentences = [
        f"{counted(len(scratch), 'scratch instruction')}, such as {executed.cited(entry)}, ran "
        f"{counted(int(executed.hits[scratch].sum()), 'time')}."
    ]
    if 2 * executed.hits[scratch[is_fixed]].sum() < executed.hits[scratch].sum():
        sentences.append("Most compute their address, as for a private array with a variable index.")
        remedy = "index private arrays by constants only, or move them to LDS"
        return Explanation("spill", "A private array in scratch memory", sentences, [remedy], entry)
    spilled = counted(len(set().union(*words)), "VGPR")
    beside = f", beside the kernel's {model.resources['vgprs']}" if "vgprs" in model.resources else ""
    sentences.append(f"They keep the values of {spilled} in memory{beside}.")
    peak = f" where most are live, at {registers.pc:#x}" if registers else ""
    remedies = [f"free about {spilled}{peak}, as with smaller tiles", advice.more_registers(cycles.evidence)]
    return Explanation("spill", "Register spills to scratch memory", sentences, remedies, entry)
