"""The code model: the machine code that a capture's waves ran, as columns.

A job has one for each distinct kernel, which all its dispatches share. So what is derived here is derived once.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from gpu2perfetto.common.columns import Columns, objects
from gpu2perfetto.common.text import chain_places
from gpu2perfetto.model import operations
from gpu2perfetto.model.assembly import Statement
from gpu2perfetto.model.chips import Chip, chip_named, chips_running
from gpu2perfetto.model.matrix_unit import NOT_MATRIX, matrix_cycles, matrix_flops
from gpu2perfetto.model.operations import Operation
from gpu2perfetto.model.register_liveness import ANY_REGISTER, hold_until_awaited, live_counts
from gpu2perfetto.model.registers import VECTOR_REGISTERS, VGPRS, RegisterUse, register_uses
from gpu2perfetto.model.table import Flags, Ints, distinct, run_starts
from gpu2perfetto.model.wait_rules import Rule, rule_of

T = TypeVar("T")

UNPLACED = -1  # in place of a row, for an instruction whose address is unknown
NOWHERE = -1  # in place of the address that an instruction branches to
WORD_BYTES = 4
LAST_ADDRESS = 2**63 - 1
CHAIN_ARROW = " -> "

# The lines of source files, by the path that the code gives them.
SourceTexts: TypeAlias = dict[str, tuple[str, ...]]

MOST_LINE_DIGITS = 9
_NEVER_RUN_ON = ("s_branch", "s_endpgm", "s_setpc", "s_set_pc", "s_code_end")
# Calls and returns, and the instructions that choose registers by an index.
_USE_ANY_REGISTER = (
    "s_setpc", "s_set_pc", "s_swappc", "s_swap_pc", "s_add_pc", "s_call", "v_movrel", "v_swaprel", "s_set_gpr_idx",
    "s_set_vgpr_msb",
)  # fmt: skip
_LONGEST_INSTRUCTION = 20  # bytes
_WITHOUT_WAIT_RULE = (Operation.MATRIX, Operation.VALU)


class CodeRow(NamedTuple):
    """One instruction. `pc` is an ELF address, or an absolute one if `code_object` is 0.

    `text` is empty if nothing could disassemble it. `source` is `path:line`, an inline chain of those joined by
    ` -> ` with the innermost first, or empty. `function` is the symbol that holds it, or empty. `frames` names the
    function of each place in an inline chain, and is empty if no code object's debug information was at hand.
    """

    code_object: int
    pc: int
    text: str
    source: str = ""
    function: str = ""
    frames: tuple[str, ...] = ()


class SourcePlace(NamedTuple):
    """A line of a source file, counted from 1. Line 0 stands for code that belongs to no line."""

    path: str
    line: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


def source_places(source: str | None) -> tuple[SourcePlace, ...]:
    """The places in an instruction's `source`, innermost first."""
    return tuple(SourcePlace(*split_place(place)) for place in chain_places(source)) if source else ()


def split_place(text: str) -> tuple[str, int]:
    """Take `path:line` or `path:line:column` apart. Any other text is a path with line 0."""
    path, _, line = text.rpartition(":")
    if not (path and line.isascii() and line.isdigit()):
        return text, 0
    shorter, _, before = path.rpartition(":")
    if shorter and before.isascii() and before.isdigit() and len(before) <= MOST_LINE_DIGITS:
        return shorter, int(before)
    return (path, int(line)) if len(line) <= MOST_LINE_DIGITS else (text, 0)


@dataclass(eq=False)
class Distinct(Generic[T]):
    """A column as its distinct `values`, in order of first appearance, and each row's position among them."""

    values: list[T]
    of_row: Ints

    @staticmethod
    def of(column: Iterable[Hashable]) -> "Distinct[Any]":
        cells = list(column)
        values = list(dict.fromkeys(cells))
        if len(values) == len(cells):
            return Distinct(values, np.arange(len(cells)))
        numbers = dict(zip(values, range(len(values)), strict=True))
        return Distinct(values, np.fromiter(map(numbers.__getitem__, cells), np.intp, len(cells)))

    def map(self, function: Callable[[T], Any], dtype: Any = object) -> Ints:
        """Make a column of what a function gives for each row, calling it once for each distinct value."""
        return np.fromiter(map(function, self.values), dtype, len(self.values))[self.of_row]


@dataclass(eq=False)
class Blocks:
    """The basic blocks, which are the nodes of the control-flow graph. Block n has the rows `bounds[n]:bounds[n + 1]`.

    `following` is the block that it runs on into, and `target` the one that it branches to. Either can be UNPLACED.
    """

    bounds: Ints
    following: Ints
    target: Ints


class Code:
    """A capture's instructions, in order of code object and address. Executed ones refer to them by row.

    The columns that are derived from the text have one more cell at their end, for UNPLACED, which has no text.
    `labels` has the addresses of the names by which branches may give their targets.
    """

    def __init__(self, rows: Columns[CodeRow], labels: Mapping[str, int] | None = None) -> None:
        self.rows, self.labels = rows, labels or {}
        self.code_object: Ints = rows.column("code_object").astype(np.int64, copy=False)
        self.pc: Ints = rows.column("pc").astype(np.int64, copy=False)
        self.text, self.source, self.function, self.frames = map(rows.column, CodeRow._fields[2:])
        self._for_chip: dict[tuple[str, int], ChipCode] = {}
        self._live_vgprs: dict[ChipCode, Ints] = {}

    @classmethod
    def of(cls, rows: Sequence[CodeRow] = ()) -> "Code":
        return cls(Columns.of(CodeRow, rows))

    def __len__(self) -> int:
        return len(self.pc)

    def rows_of(self, code_object: int) -> slice:
        return slice(*self.code_object.searchsorted((code_object, code_object + 1)).tolist())

    def row_before(self, code_object: int, pc: int) -> int:
        """Find the last row of a code object at or before an address, or UNPLACED."""
        rows = self.rows_of(code_object)
        count = int(self.pc[rows].searchsorted(min(pc, LAST_ADDRESS), "right"))
        return rows.start + count - 1 if count else UNPLACED

    def row_at(self, code_object: int, pc: int) -> int:
        row = self.row_before(code_object, pc)
        return row if row != UNPLACED and self.pc[row] == pc else UNPLACED

    @cached_property
    def statements(self) -> Distinct[Statement]:
        texts = Distinct.of([*self.text.tolist(), ""])
        return Distinct(list(map(Statement, texts.values)), texts.of_row)

    def statement(self, row: int) -> Statement:
        return self.statements.values[int(self.statements.of_row[row])]

    @cached_property
    def mnemonics(self) -> Distinct[str]:
        mnemonics = Distinct.of(statement.mnemonic for statement in self.statements.values)
        return Distinct(mnemonics.values, mnemonics.of_row[self.statements.of_row])

    def mnemonic(self, row: int) -> str:
        return self.mnemonics.values[int(self.mnemonics.of_row[row])]

    @cached_property
    def sources(self) -> Distinct[str]:
        return Distinct.of(self.source.tolist())

    @cached_property
    def functions(self) -> Distinct[tuple[int, str]]:
        """Each row's code object and symbol."""
        return Distinct.of(zip(self.code_object.tolist(), self.function.tolist(), strict=True))

    def each(self, rows: Flags, function: Callable[[Statement], Any], otherwise: Any, dtype: Any) -> Ints:
        """Make a column of what a function gives for the chosen rows, calling it once for each distinct text."""
        statements = self.statements
        values = np.full((len(statements.values), *np.shape(otherwise)), otherwise, dtype)
        if len(chosen := distinct(statements.of_row[rows])):
            values[chosen] = [function(statements.values[number]) for number in chosen.tolist()]
        return values[statements.of_row]

    @cached_property
    def operation(self) -> Ints:
        operation = self.mnemonics.map(operations.operation_of, np.uint8)
        waits, uses_lds = operation == Operation.VMEM_WAIT.value, Operation.LDS.value in operation
        operation[waits] = self.each(waits, lambda wait: operations.operation_of_wait(wait, uses_lds), 0, int)[waits]
        operations.assign_hazards(operation)
        return operation

    @cached_property
    def stores(self) -> Flags:
        """Whether each instruction writes to memory, which LDS is not."""
        stores: Flags = self.mnemonics.map(operations.is_store, bool) & (self.operation == Operation.VMEM.value)
        return stores

    @cached_property
    def scratch(self) -> Flags:
        return self.each(self.operation == Operation.VMEM.value, operations.is_scratch, False, bool)

    @cached_property
    def loads_into_lds(self) -> Flags:
        return self.each(self.operation == Operation.VMEM.value, operations.loads_into_lds, False, bool)

    @cached_property
    def bytes_per_lane(self) -> Ints:
        """What each vector memory or LDS instruction moves for one lane. It is 0 for the others."""
        moves = (self.operation == Operation.VMEM.value) | (self.operation == Operation.LDS.value)
        return np.where(moves, self.mnemonics.map(operations.bytes_per_lane, np.int64), 0)

    @cached_property
    def matrix_flops(self) -> Ints:
        """The operations of each matrix instruction. It is 0 for the others."""
        return self.mnemonics.map(matrix_flops, np.int64)

    @cached_property
    def is_branch(self) -> Flags:
        return self.mnemonics.map(lambda mnemonic: Statement(mnemonic).is_branch, bool)

    @cached_property
    def runs_on(self) -> Flags:
        """Whether each instruction can be followed by the next one in the code."""
        return self.mnemonics.map(lambda mnemonic: not mnemonic.startswith(_NEVER_RUN_ON), bool)

    @cached_property
    def target_pc(self) -> Ints:
        """The address that each branch leads to. It is NOWHERE for other instructions."""
        targets = np.full(len(self), NOWHERE)
        for row in np.flatnonzero(self.is_branch).tolist():
            branch = self.statement(row)
            if (offset := branch.branch_offset) is not None:
                targets[row] = min(max(int(self.pc[row]) + WORD_BYTES * (1 + offset), NOWHERE), LAST_ADDRESS)
            elif branch.operands:
                label = branch.operands[-1]
                targets[row] = self.labels.get(label, self.labels.get(f"_{label}", NOWHERE))
        return targets

    @cached_property
    def blocks(self) -> Blocks:
        """The control-flow graph of all the code, whether it ran or not. A call counts as running on."""
        branches = np.flatnonzero(self.is_branch)
        target = np.full(len(self), UNPLACED)
        places = zip(self.code_object[branches].tolist(), self.target_pc[branches].tolist(), strict=True)
        target[branches] = [self.row_at(*place) for place in places]
        stops = ~self.runs_on[:-1] | (np.diff(self.code_object, append=-1) != 0)
        after = np.flatnonzero(stops | self.is_branch[:-1]) + 1
        bounds = distinct(np.concatenate([[0], after, run_starts(self.functions.of_row), target[target != UNPLACED]]))
        last = bounds[1:] - 1
        following = np.where(stops[last], UNPLACED, np.arange(len(last)) + 1)
        branched_to = np.where(target[last] == UNPLACED, UNPLACED, bounds.searchsorted(target[last]))
        return Blocks(bounds, following, branched_to)

    @cached_property
    def registers(self) -> Distinct[tuple[RegisterUse, ...]]:
        """The registers that each half of each instruction reads and writes."""
        return Distinct(register_uses(self.statements.values), self.statements.of_row)

    def live_vgprs(self, on_chip: "ChipCode") -> Ints:
        """Count the VGPRs that are live at each row, or give NOT_KNOWN.

        Accumulation registers count too, on chips that take them from the VGPRs.
        """
        if on_chip not in self._live_vgprs:
            counted = VECTOR_REGISTERS if on_chip.chip.unified_registers else VGPRS
            halves, blocks = self.registers.values, self.blocks
            reads, writes = (
                objects((uses[0][side] | uses[-1][side]) & counted for uses in halves)[self.registers.of_row[:-1]]
                for side in range(2)
            )
            read, written = reads.tolist(), writes.tolist()
            for row in self._rows_with_unknown_registers():
                read[row] = written[row] = ANY_REGISTER
            hold_until_awaited(read, written, blocks.bounds, on_chip.wait_rules)
            pairs = enumerate(zip(blocks.following.tolist(), blocks.target.tolist(), strict=True))
            edges = [(block, after) for block, pair in pairs for after in pair if after != UNPLACED]
            self._live_vgprs[on_chip] = live_counts(read, written, blocks.bounds.tolist(), edges)
        return self._live_vgprs[on_chip]

    def _rows_with_unknown_registers(self) -> list[int]:
        """Find the instructions that could use any register, or that lead to code which is missing."""
        unknown = self.mnemonics.map(lambda name: name.startswith(_USE_ANY_REGISTER) or not name, bool)[:-1]
        last = self.blocks.bounds[1:] - 1
        unknown[last] |= self.is_branch[last] & (self.blocks.target == UNPLACED)
        before_a_gap = np.ones(len(self), np.bool_)
        before_a_gap[:-1] = (self.pc[1:] - self.pc[:-1] > _LONGEST_INSTRUCTION) | (np.diff(self.code_object) != 0)
        rows: list[int] = np.flatnonzero(unknown | before_a_gap & self.runs_on[:-1]).tolist()
        return rows

    @cached_property
    def locations(self) -> dict[str, Ints]:
        """The columns that a profile's listing shares with the code. There, what is not known is None."""
        texts = {"text": self.text, "source": self.source, "function": self.function}
        unknown = objects([None])
        known = {name: np.where(column == "", unknown, column) for name, column in texts.items()}
        target = np.where(self.target_pc == NOWHERE, unknown, self.target_pc)
        reason = objects(operations.REASON_NAMES_OF)[self.operation[:-1]]
        places = {"code_object": self.code_object, "pc": self.pc, "frames": self.frames}
        return places | known | {"target": target, "reason": reason}

    def on_chip(self, name: str, generation: int) -> "ChipCode":
        """What depends on the chip too. `name` is that of a chip, or of a generation."""
        if (name, generation) not in self._for_chip:
            chips = chips_running(name, self.mnemonics.values)
            likeliest = chips[0] if chips else chip_named(name)
            is_matrix, has_rule = self.operation == Operation.MATRIX.value, self.operation > max(_WITHOUT_WAIT_RULE)
            matrix = self.each(is_matrix, lambda each: matrix_cycles(each, likeliest), NOT_MATRIX, np.int32)
            rules = self.each(has_rule, lambda each: rule_of(each, generation).numbers, Rule().numbers, np.int64)
            self._for_chip[name, generation] = ChipCode(chips, likeliest, matrix, rules)
        return self._for_chip[name, generation]


@dataclass(eq=False)
class ChipCode:
    """What a body of code does on the `chips` that it can have run on, of which `chip` is the likeliest.

    `matrix_cycles` has each row's cycles on the matrix unit, NOT_MATRIX or AS_TRACED. `wait_rules` has the numbers of
    each row's rule for the memory counters.
    """

    chips: tuple[Chip, ...]
    chip: Chip
    matrix_cycles: Ints
    wait_rules: Ints
