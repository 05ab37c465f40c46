"""A decoded folder's code.json: the text, address and source line of each instruction."""

import sys
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import Any

import numpy as np

from gpu2perfetto.common.columns import Columns, objects, repeated
from gpu2perfetto.inputs.amd.addresses import Pc
from gpu2perfetto.model.code import UNPLACED, Code, CodeRow
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.table import Ints

MOST_LINES = 1 << 24
CODE_COLUMNS = 6  # of a row; the others are the statistics of one dispatch
LONGEST_PROLOGUE = 256  # with preloaded arguments, a kernel's waves start this far behind its symbol


@dataclass(eq=False)
class CodeJson:
    """What a code.json holds. `tables` are the marker tables, unread.

    Wave files refer to rows by line. `row_of_line` ends in UNPLACED, for every line that is out of range.
    """

    code: Code = field(default_factory=Code.of)
    row_of_line: Ints = field(default_factory=lambda: np.full(1, UNPLACED, np.int32))
    labels: dict[str, Pc] = field(default_factory=dict)
    tables: dict[str, Any] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    def function_at(self, pc: Pc) -> str:
        row = self.code.row_before(*pc)
        is_near = row != UNPLACED and pc.address - int(self.code.pc[row]) <= LONGEST_PROLOGUE
        return str(self.code.function[row]) if is_near else ""

    @property
    def has_only_line_zero(self) -> bool:
        sources = self.code.sources.values
        return any(sources) and all(source.endswith(":0") for source in sources if source)


def code_part(document: Any) -> tuple[list[Any], Any, dict[str, Any]]:
    """Pick what the dispatches of one kernel have in common: the code's columns, its symbols and its marker tables."""
    columns = list(islice(zip(*document["code"] or (), strict=False), CODE_COLUMNS))
    tables = {key: value for key, value in document.items() if key.startswith("sqtt_funcmap")}
    return columns, document.get("kernels") or [], tables


def parse_code(columns: list[Any], kernels: Any, tables: dict[str, Any]) -> CodeJson:
    """Make the code model of a code.json's columns.

    Only AMD's Python writer lists `kernels`. It also labels branch targets, and alters the labels' names.
    """
    if not columns:
        return CodeJson(tables=tables)
    raw_texts, _, raw_lines, raw_sources, raw_objects, raw_addresses = columns
    line, code_object, address = numbers = np.array([raw_lines, raw_objects, raw_addresses])
    if numbers.dtype != np.int64 or numbers.ndim != 2 or numbers.min() < 0 or line.max() >= MOST_LINES:
        raise ValueError("a line, code object or address is not a whole number in range")
    texts = objects(map(sys.intern, map(str.strip, raw_texts)))
    sources = objects(sys.intern(str.strip(source or "")) for source in raw_sources)
    is_label = np.array([text.startswith(";") for text in texts.tolist()])
    labels = {texts[at][1:].strip(): Pc(*numbers[1:, at].tolist()) for at in np.flatnonzero(is_label).tolist()}
    symbols = {str(kernel["name"]): Pc(int(kernel["codeobj"]), int(kernel["address"])) for kernel in kernels}

    listed = np.flatnonzero(~is_label)
    listed = listed[np.lexsort((address[listed], code_object[listed]))]
    first = np.ones(len(listed), np.bool_)
    first[1:] = np.diff(numbers[1:, listed]).any(axis=0)
    kept = listed[first]
    own = {"code_object": code_object[kept], "pc": address[kept], "text": texts[kept], "source": sources[kept]}
    names = {"function": np.full(len(kept), "", object), "frames": repeated((), len(kept))}
    addresses = {name: pc.address for name, pc in (labels | symbols).items() if 0 <= pc.address < 2**63}
    code = Code(Columns(CodeRow, len(kept), {**own, **names}), addresses)
    _name_functions(code, symbols or labels)

    # Line 0 stands for an unknown address, unless the numbers start from it with no label to take it.
    named = (line[listed] > 0) | (not labels and line.max() > 0) & (listed == 0)
    row_of_line = np.full(line.max() + 2, UNPLACED, np.int32)
    row_of_line[line[listed[named]]] = (np.cumsum(first) - 1)[named]
    return CodeJson(code, row_of_line, labels | symbols, tables)


def _name_functions(code: Code, symbols: dict[str, Pc]) -> None:
    """Give each row the symbol at or before it in its code object."""
    starts = []
    for pc, name in sorted((pc, name) for name, pc in symbols.items()):
        rows = code.rows_of(pc.code_object)
        starts.append((max(code.row_before(pc.code_object, pc.address - 1) + 1, rows.start), rows.stop, name))
    for (first, stop, name), (following, _, _) in pairwise([*starts, (len(code), 0, "")]):
        code.function[first : min(stop, following)] = name
