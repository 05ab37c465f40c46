"""The machine code that a capture's waves ran."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

UNPLACED = -1  # in place of a row, for an instruction whose address is unknown


class CodeRow(NamedTuple):
    """One instruction. `pc` is an ELF address, or an absolute one if `code_object` is 0.

    `text` is empty if nothing could disassemble it. `source` is `path:line`, an inline chain of those joined by
    ` -> ` with the innermost first, or empty. `function` is the symbol that holds it, or empty.
    """

    code_object: int
    pc: int
    text: str
    source: str = ""
    function: str = ""


@dataclass(frozen=True, eq=False)
class Code:
    """Rows in order of code object and address. Executed instructions refer to them by position."""

    rows: list[CodeRow]

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def mnemonics(self) -> list[str]:
        return [row.text.partition(" ")[0] for row in self.rows]
