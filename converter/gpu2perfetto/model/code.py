"""The machine code that a capture's waves ran."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeAlias

UNPLACED = -1  # in place of a row, for an instruction whose address is unknown
CHAIN_ARROW = " -> "

# The lines of source files, by the path that the code gives them.
SourceTexts: TypeAlias = dict[str, tuple[str, ...]]

_PLACE = re.compile(r"(.+?):([0-9]{1,9})(?::[0-9]+)?", re.DOTALL)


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


@lru_cache(maxsize=4096)
def source_places(source: str | None) -> tuple[SourcePlace, ...]:
    """The places in an instruction's `source`, innermost first."""
    return tuple(map(_place, source.split(CHAIN_ARROW))) if source else ()


@lru_cache(maxsize=65536)
def _place(text: str) -> SourcePlace:
    place = _PLACE.fullmatch(text)
    return SourcePlace(place[1], int(place[2])) if place else SourcePlace(text, 0)


@dataclass(eq=False)
class Code:
    """A capture's instructions, in order of code object and address. Executed ones refer to them by position."""

    rows: list[CodeRow]

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def mnemonics(self) -> list[str]:
        return [row.text.partition(" ")[0] for row in self.rows]
