"""What the rules of the patterns work with: values followed through the registers of the code that ran, and matches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpu2perfetto.analysis.activities import Activity
from gpu2perfetto.model.assembly import Statement, number_of
from gpu2perfetto.model.operations import WAIT_REASON, Operation
from gpu2perfetto.model.patterns import Pattern
from gpu2perfetto.model.registers import EXEC, RegisterUse
from gpu2perfetto.model.table import Flags, Ints, is_among
from gpu2perfetto.reports.diagnosis.executed import ExecutedCode
from gpu2perfetto.reports.diagnosis.loop_budgets import Structure

LEAST_SHARE = 0.01  # of the SIMD cycles, for a pattern to be reported
REACH = 256  # steps over which one value is followed
ALL_REGISTERS = -1
_ENDS_ALL_VALUES = (RegisterUse(0, ALL_REGISTERS),)


class Dataflow:
    """The entries of the executed code that have a pc, as the rules of the patterns ask about them.

    A step is an entry, or one half of a dual instruction. No value is followed past a jump, or an instruction that has
    no text. What takes a pass over the code is worked out only if a rule asks for it.
    """

    def __init__(self, executed: ExecutedCode, structure: Structure) -> None:
        self.executed, self.structure, self.code = executed, structure, executed.code
        self.rows, self.operation = executed.code_row[: executed.placed], executed.operation[: executed.placed]
        self.operations: list[int] = self.operation.tolist()
        self._least = max(LEAST_SHARE * executed.total, 1)
        self._awaited: dict[Operation, dict[int, list[int]]] = {}

    def is_costly(self, entries: Ints | Sequence[int], activities: Sequence[Activity]) -> bool:
        return bool(self.executed.cycles[entries][:, activities].sum() >= self._least)

    def statement(self, entry: int) -> Statement:
        return self.code.statement(self.rows[entry])

    def entries_named(self, *beginnings: str) -> Ints:
        """Find the entries whose mnemonic has one of these beginnings."""
        mnemonics = self.code.mnemonics
        fits = [mnemonic.startswith(beginnings) for mnemonic in mnemonics.values]
        return np.flatnonzero(np.take(fits, mnemonics.of_row[self.rows]) if any(fits) else ())

    @cached_property
    def is_load(self) -> Flags:
        """Whether each entry reads memory, which LDS and spilled registers are not."""
        loads = np.zeros(len(self.rows), np.bool_)
        loads[self.entries_named("global_load", "buffer_load", "flat_load", "s_load", "s_buffer_load")] = True
        return loads & ~self.executed.scratch[: len(loads)]

    def awaited(self, operation: Operation) -> dict[int, list[int]]:
        """For each wait, find the entries of one operation that it covered at least every other time, newest first."""
        if operation not in self._awaited:
            covers, waits = self.executed.usual_covers(operation), self._awaited.setdefault(operation, {})
            pairs = np.array([covers.wait, covers.memory])[:, is_among(covers.memory, self.rows)]
            for wait, memory in self.executed.entries(pairs).T.tolist():
                waits.setdefault(wait, []).append(memory)
            for wait, covered in waits.items():
                # One that comes after the wait is from the iteration before.
                covered.sort(key=lambda entry: (entry < wait, entry), reverse=True)
        return self._awaited[operation]

    def stalls_for(self, wait: int, operation: Operation) -> bool:
        return bool(self.executed.reason[wait] == WAIT_REASON[operation].value)

    @cached_property
    def _statement_numbers(self) -> list[int]:
        numbers: list[int] = self.code.statements.of_row[self.rows].tolist()
        return numbers

    @cached_property
    def steps(self) -> list[Statement]:
        halves = {number: self.code.statements.values[number].halves for number in set(self._statement_numbers)}
        return [half for number in self._statement_numbers for half in halves[number]]

    @cached_property
    def uses(self) -> list[RegisterUse]:
        """The registers that each step reads and writes."""
        uses = self.code.registers.values
        followed = self.code.runs_on[self.rows] & self.executed.has_text[: len(self.rows)]
        pairs = zip(self._statement_numbers, followed.tolist(), strict=True)
        return [use for number, goes_on in pairs for use in (uses[number] if goes_on else _ENDS_ALL_VALUES)]

    @cached_property
    def first_step(self) -> Ints:
        """The first step of each entry, and then the number of steps."""
        return np.append(0, self.code.registers.map(len, np.intp)[self.rows].cumsum())

    @cached_property
    def constants(self) -> dict[int | None, int]:
        """For each number, the registers that a move sets to it."""
        constants: dict[int | None, int] = {}
        for step, statement in enumerate(self.steps):
            if "_mov" in statement.mnemonic and statement.operands:
                value = number_of(statement.operands[-1])
                constants[value] = constants.get(value, 0) | self.uses[step].writes
        return constants

    def entries_of(self, steps: set[int]) -> list[int]:
        """Find the entries that consist of only these steps."""
        chosen = np.zeros(len(self.uses), np.bool_)
        chosen[list(steps)] = True
        entries: list[int] = np.flatnonzero(np.logical_and.reduceat(chosen, self.first_step[:-1])).tolist()
        return entries

    def is_named(self, step: int, *beginnings: str) -> bool:
        """Tell whether a step's mnemonic has one of these beginnings. That of a dual half counts as the plain one."""
        return self.steps[step].mnemonic.replace("v_dual_", "v_").startswith(beginnings)

    def sources(self, step: int, *beginnings: str) -> list[int]:
        """Find the steps with such a mnemonic whose results this one reads."""
        uses, wanted, found = self.uses, self.uses[step].reads, []
        for earlier in range(step - 1, max(step - REACH, -1), -1):
            if supplied := uses[earlier].writes & wanted:
                found.append(earlier)
                if not (wanted := wanted ^ supplied):
                    break
        return [source for source in found if self.is_named(source, *beginnings)]

    def users(self, step: int, *beginnings: str) -> list[int]:
        """Find the steps with such a mnemonic that read this one's results."""
        return [user for user in self._readers(step) if self.is_named(user, *beginnings)]

    def _readers(self, step: int) -> Iterator[int]:
        held = self.uses[step].writes
        for later, (reads, writes) in enumerate(self.uses[step + 1 : step + REACH], step + 1):
            if reads & held:
                yield later
            if writes & held and not (held := held & ~writes):
                break

    def feeds(self, source: int, target: int) -> bool:
        """Tell whether what a later entry reads, or whether it runs, derives from this one's result."""
        first, last = self.first_step[source], self.first_step[target]
        derived, is_tested = self.uses[first].writes, False
        for step, (reads, writes) in enumerate(self.uses[first + 1 : last], first + 1):
            is_tested = is_tested or bool(reads & derived and self.is_named(step, "v_cmp", "s_cmp"))
            if is_tested and (writes & EXEC or self.steps[step].is_branch):
                return True
            derived = derived | writes if reads & derived else derived & ~writes
        return bool(self.uses[last].reads & derived)


class Match(NamedTuple):
    """The entries of the executed code that a rule matched, with their words. `text` goes on with their place."""

    entries: list[int]
    activities: tuple[Activity, ...]
    title: str
    text: str
    advice: str


@dataclass(eq=False)
class Found:
    """A pattern with what it is charged: the SIMD cycles that some entries of the executed code spend on `activities`.

    `entries` are in order. No two patterns are charged the same activity of one entry.
    """

    pattern: Pattern
    title: str
    entries: Ints
    activities: tuple[Activity, ...]
