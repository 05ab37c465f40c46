"""A decoded folder's code.json: the text, address and source line of each instruction."""

from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from gpu2perfetto.errors import InputError
from gpu2perfetto.model.code import UNPLACED, Code, CodeRow
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.table import Ints
from gpu2perfetto.readers import jsonfile
from gpu2perfetto.readers.amd.addresses import Pc
from gpu2perfetto.readers.files import File

MOST_LINES = 1 << 26
LONGEST_PROLOGUE = 256  # with preloaded arguments, a kernel's waves start this far behind its symbol


@dataclass(frozen=True, eq=False)
class Listing:
    """`lines` has the line number by which wave files refer to each row. `tables` are the marker tables, unread."""

    code: Code = field(default_factory=lambda: Code([]))
    lines: list[tuple[int, int]] = field(default_factory=list)
    labels: dict[str, Pc] = field(default_factory=dict)
    tables: dict[str, Any] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    @cached_property
    def row_of_line(self) -> Ints:
        """With one more entry, UNPLACED, for every line that is out of range."""
        lines, rows = np.array(self.lines, np.int64).reshape(-1, 2).T
        table = np.full(lines.max(initial=0) + 2, UNPLACED, np.int32)
        table[lines] = rows
        return table

    def function_at(self, pc: Pc) -> str:
        row = bisect_right(self.code.rows, pc[:2], key=lambda row: row[:2]) - 1
        near = row >= 0 and self.code.rows[row].code_object == pc.code_object
        return self.code.rows[row].function if near and pc.address - self.code.rows[row].pc <= LONGEST_PROLOGUE else ""


@lru_cache(maxsize=8)
def read_listing(file: File | None) -> Listing:
    """A file that is unusable gives an empty listing with a problem, since the waves stand without it."""
    if file is None:
        return Listing()
    problems: list[Problem] = []
    try:
        document = jsonfile.load(file, problems)
        with jsonfile.shaped(file, "the code listing"):
            return _listing(document, file, problems)
    except InputError as error:
        return Listing(problems=[Problem("code_unusable", error.cause, file.name, partial=True)])


def _listing(document: dict[str, Any], file: File, problems: list[Problem]) -> Listing:
    # Only the Python writer has `kernels`. It also labels branch targets, and alters the labels' names.
    symbols = {
        Pc(kernel["codeobj"], kernel["address"]): str(kernel["name"]) for kernel in document.get("kernels") or []
    }
    labels: dict[str, Pc] = {}
    numbered: list[tuple[CodeRow, int]] = []
    function, home = "", Pc(0, 0)
    for number, (text, _, line, source, code_object, address, *_) in enumerate(document["code"] or []):
        if not (isinstance(text, str) and isinstance(source or "", str) and _are_numbers(line, code_object, address)):
            raise ValueError(f"row {number} is not text, 0, line, source, code object, address")
        if text.startswith(";"):
            labels[text[1:].strip()] = pc = Pc(code_object, address)
            if not symbols:
                function, home = text[1:].strip(), pc
            continue
        if symbols and (pc := Pc(code_object, address)) in symbols:
            function, home = symbols[pc], pc
        inside = code_object == home.code_object and address >= home.address
        numbered.append((CodeRow(code_object, address, text.strip(), source or "", function if inside else ""), line))
    rows = sorted({row[:2]: row for row, _ in numbered}.values())
    position = {row[:2]: number for number, row in enumerate(rows)}
    lines = [(line, position[row[:2]]) for row, line in numbered if line]
    lines += [(0, position[row[:2]]) for row, line in numbered[:1] if not line and not labels and lines]
    if _all_lines_are_zero(rows):
        cause = "gives line 0 for every source file, so there are no source lines; compile with -g"
        problems.append(Problem("no_source_lines", cause, file.name, partial=True))
    tables = {key: value for key, value in document.items() if key.startswith("sqtt_funcmap")}
    return Listing(Code(rows), lines, labels | {name: pc for pc, name in symbols.items()}, tables, problems)


def _are_numbers(line: object, code_object: object, address: object) -> bool:
    if not (isinstance(line, int) and isinstance(code_object, int) and isinstance(address, int)):
        return False
    return 0 <= line < MOST_LINES and 0 <= code_object < 2**63 and 0 <= address < 2**63


def _all_lines_are_zero(rows: list[CodeRow]) -> bool:
    return any(row.source for row in rows) and all(row.source.endswith(":0") for row in rows if row.source)
