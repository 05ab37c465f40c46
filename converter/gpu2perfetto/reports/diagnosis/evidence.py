"""What the capture shows about the instructions behind a cause, in the form that its sentences need."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpu2perfetto.analysis.activities import Activity
from gpu2perfetto.analysis.occupancy import WAVE_SLOTS, OccupancyModel
from gpu2perfetto.analysis.profile_sums import NO_BARRIER
from gpu2perfetto.analysis.residency import Residency
from gpu2perfetto.analysis.row_counts import Count
from gpu2perfetto.common.text import counted, shortened
from gpu2perfetto.model.operations import WAIT_REASON_OF
from gpu2perfetto.model.reasons import Reason
from gpu2perfetto.model.se_trace import SLOTS
from gpu2perfetto.model.table import Ints
from gpu2perfetto.reports.diagnosis.executed import ExecutedCode
from gpu2perfetto.reports.diagnosis.loop_budgets import AFTER, BEFORE, INSIDE, Structure
from gpu2perfetto.reports.wording import address, innermost, percent

FEW_WAVES = 2.5  # on a SIMD while it holds any
FULL_PATH_SHARE = 0.25  # of the SIMD cycles
USUALLY = 0.6
_PLACES = {BEFORE: " before the main loop", INSIDE: " in the main loop", AFTER: " after the main loop"}


def limiting_resource(model: OccupancyModel, residency: Residency) -> str | None:
    """A limit that the waves reach holds them back, even if another is not known."""
    reached = (
        resource for resource, waves in model.limits.items() if waves == residency.peak == min(model.limits.values())
    )
    return model.limited_by or next(reached, None)


@dataclass(eq=False)
class Evidence:
    """All that is known of a capture before its causes are sought."""

    executed: ExecutedCode
    structure: Structure
    residency: Residency
    occupancy: OccupancyModel

    @property
    def has_few_waves(self) -> bool:
        return self.residency.traced_mean <= FEW_WAVES

    @cached_property
    def memory_path_is_full(self) -> bool:
        """Whether memory instructions so often cannot issue that more requests would only queue."""
        return self.executed.share(self.executed.by_activity[Activity.VMEM_STALL]) >= FULL_PATH_SHARE

    def waves_sentence(self) -> str:
        waves = self.residency.traced_mean
        if waves < 1.05:
            return "The SIMD holds only this one wave, so no other can fill the time."
        return f"The SIMD holds only {waves:.1f} waves, too few to fill the time."

    def more_waves(self) -> str | None:
        """How to get more waves onto a SIMD, if the capture shows what stands in the way."""
        resource, model = limiting_resource(self.occupancy, self.residency), self.occupancy
        if resource is None or (resource == WAVE_SLOTS and self.residency.peak >= model.limits[resource]):
            return None
        if self.residency.peak < model.limits[resource]:
            room = model.limits[resource]
            return f"launch more workgroups, since a SIMD has room for {room} waves" * (self.residency.launched < room)
        amounts = {"VGPRs": "vgprs", "SGPRs": "sgprs", "LDS": "lds_bytes"}
        if resource not in amounts:
            return "use smaller workgroups, so that more waves fit"
        need = "less LDS" if resource == "LDS" else f"fewer {resource}"
        if (amount := model.resources.get(amounts[resource])) is not None:
            about = "about " if amounts[resource] in model.estimated else ""
            need += f" (now {amount:,} bytes)" if resource == "LDS" else f" (now {about}{amount})"
        return f"use {need}, so that more waves fit"

    def late_wave(self, barrier_row: int) -> str:
        """Which wave comes last to a barrier, as a phrase."""
        counts = Counter({slot: n for row, slot, n in self.executed.sums.late_waves.items() if row == barrier_row})
        if not counts:
            return "the last wave"
        ((wave_slot, count),) = counts.most_common(1)
        wave = "the one in SIMD {} slot {}".format(*divmod(wave_slot, SLOTS))
        if count == counts.total():
            return f"the last wave, which is always {wave}"
        if count >= USUALLY * counts.total():
            return f"the last wave, which is {wave} in {percent(count, counts.total())} of the cases"
        return f"the last wave, which varies (most often {wave}, {percent(count, counts.total())})"


class Claim(NamedTuple):
    """The SIMD cycles that a cause accounts for. `cycles` has a row for each of the activities, by entry."""

    activities: list[int]
    cycles: Ints


class Suspects:
    """The entries of the executed code behind one cause, and the `cycles` of each, with the most first."""

    def __init__(self, evidence: Evidence, claim: Claim) -> None:
        by_entry = claim.cycles.sum(axis=0)
        self.evidence, self.executed, self._claim = evidence, evidence.executed, claim
        self.entries = (-by_entry).argsort(kind="stable")[: np.count_nonzero(by_entry)]
        self.cycles, self.total = by_entry[self.entries], float(by_entry.sum())
        self.by_activity = np.bincount(claim.activities, claim.cycles.sum(axis=1), len(Activity))
        self.worst = int(self.entries[0])
        self.rows: list[int] = self.executed.rows.row[self.entries[self.entries < self.executed.placed]].tolist()

    @property
    def activity(self) -> Activity:
        """The one with the most cycles."""
        return Activity(int(self.by_activity.argmax()))

    @property
    def in_a_loop(self) -> bool:
        return bool(self.evidence.structure.in_a_loop[self.worst])

    @property
    def text(self) -> str:
        """The worst one's."""
        return self.executed.code.text[self.rows[0]] if self.worst < self.executed.placed else ""

    @property
    def place(self) -> str:
        """Where they are against the main loop, with a space in front; or nothing."""
        phases = set(self.evidence.structure.phase[self.entries].tolist())
        return _PLACES[phases.pop()] if self.evidence.structure.phases and len(phases) == 1 else ""

    def name(self, entry: int | None = None) -> str:
        """An entry, by default the worst, with its address. Only a wait's operands say something."""
        entry = self.worst if entry is None else entry
        if entry >= self.executed.placed:
            return f"an instruction of class {self.executed.name(entry)} with no pc"
        row = self.executed.code.rows[self.executed.rows.row[entry]]
        text = shortened(row.text, 50) if row.text.startswith(("s_wait", "s_nop")) else self.executed.name(entry)
        return f"{text} at {address(row.pc, row.source)}"

    def with_others(self, noun: str) -> str:
        others = max(len(self.rows) - 1, 0)
        return f"{self.name()} and {counted(others, f'other {noun}')}" if others else self.name()

    def each_time(self, column: Count) -> float:
        """The wave cycles of one execution of the worst."""
        return float(self.executed.counts[self.worst, column] / max(self.executed.hits[self.worst], 1))

    def mnemonics(self) -> Counter[str]:
        return self._summed([self.executed.name(entry) for entry in self.entries.tolist()])

    def lines(self) -> Counter[str]:
        """The cycles by source line; empty unless they all have one."""
        sources = list(map(innermost, self.executed.code.source[self.rows]))
        return self._summed(sources) if len(sources) == len(self.entries) and any(sources) else Counter()

    def _summed(self, keys: list[str]) -> Counter[str]:
        sums: defaultdict[str, int] = defaultdict(int)
        for key, cycles in zip(keys, self.cycles.tolist(), strict=True):
            sums[key or "code with no line"] += cycles
        return Counter(sums)

    def awaited(self, reason: Reason) -> Counter[int]:
        """The rows of one kind that the worst of these waits covered, with their counts."""
        covers, operation = self.executed.covers, self.executed.code.operation
        row = self.executed.rows.row[self.worst]
        covers = covers.take(slice(*covers.wait.searchsorted((row, row + 1))))
        chosen = WAIT_REASON_OF[operation[covers.memory]] == reason.value
        awaited: Counter[int] = Counter()
        for row, count in zip(covers.memory[chosen].tolist(), covers.count[chosen].tolist(), strict=True):
            awaited[row] += count
        return awaited

    def barrier_sentence(self) -> str:
        """Says so if a notable part of the cycles were passed on by a barrier."""
        passed = (self.executed.passed.T[self._claim.activities] * (self._claim.cycles > 0)).sum(axis=0)[self.entries]
        barrier = int(self.executed.rows.barrier[self.entries[passed.argmax()]])
        if passed.sum() < 0.1 * self.total or barrier == NO_BARRIER or barrier >= len(self.executed.code):
            return ""
        row = self.executed.code.rows[barrier]
        return (
            f"{percent(passed.sum(), self.total)} of the cost falls on other waves, which stand at barriers such as "
            f"{address(row.pc, row.source)} for {self.evidence.late_wave(barrier)}."
        )
