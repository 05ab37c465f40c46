"""A decoded folder's code.json: the text, address and source line of each instruction."""

from dataclasses import dataclass, field
from itertools import pairwise
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from gpu2perfetto.common.columns import Columns, objects, repeated
from gpu2perfetto.inputs.amd.addresses import Pc
from gpu2perfetto.model.code import UNPLACED, Code, CodeRow
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.table import Ints

MOST_LINES = 1 << 24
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
    problems: list[LocatedProblem] = field(default_factory=list)

    def function_at(self, pc: Pc) -> str:
        row = self.code.row_before(*pc)
        is_near = row != UNPLACED and pc.address - int(self.code.pc[row]) <= LONGEST_PROLOGUE
        return str(self.code.function[row]) if is_near else ""

    @property
    def has_only_line_zero(self) -> bool:
        sources = self.code.sources.values
        return any(sources) and all(source.endswith(":0") for source in sources if source)


class Row(msgspec.Struct, array_like=True, gc=False):
    """The cells of a row that the dispatches of one kernel have in common. Each one's statistics follow them."""

    text: str
    unused: Any
    line: int
    source: str | None
    code_object: int
    address: int


class CodeDocument(msgspec.Struct):
    """What is read of a code.json. Only AMD's Python writer lists `kernels`."""

    code: list[Row] | None
    kernels: Any = None
    sqtt_funcmap: Any = None
    sqtt_funcmap_payloads: Any = None
    sqtt_funcmap_layout: Any = None


def parse_code(document: CodeDocument) -> CodeJson:
    """Make the code of a document. AMD's Python writer also labels branch targets, and alters the labels' names."""
    tables = {key: table for key, table in msgspec.structs.asdict(document).items() if table and "funcmap" in key}
    if not (rows := document.code):
        return CodeJson(tables=tables)
    line, code_object, address = numbers = np.array(
        [list(map(attrgetter(name), rows)) for name in ("line", "code_object", "address")], np.int64
    )
    if numbers.min() < 0 or line.max() >= MOST_LINES:
        raise ValueError("a line, code object or address is out of range")
    texts = _stripped([row.text for row in rows])
    sources = _stripped([row.source or "" for row in rows])
    is_label = np.array([text.startswith(";") for text in texts.tolist()])
    labels = {texts[at][1:].strip(): Pc(*numbers[1:, at].tolist()) for at in np.flatnonzero(is_label).tolist()}
    kernels = document.kernels or []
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


def _stripped(texts: list[str]) -> Ints:
    """Make a column of texts, in which equal ones are one object."""
    stripped = list(map(str.strip, texts))
    return objects(map(dict(zip(stripped, stripped, strict=True)).__getitem__, stripped))


def _name_functions(code: Code, symbols: dict[str, Pc]) -> None:
    """Give each row the symbol at or before it in its code object."""
    starts = []
    for pc, name in sorted((pc, name) for name, pc in symbols.items()):
        rows = code.rows_of(pc.code_object)
        starts.append((max(code.row_before(pc.code_object, pc.address - 1) + 1, rows.start), rows.stop, name))
    for (first, stop, name), (following, _, _) in pairwise([*starts, (len(code), 0, "")]):
        code.function[first : min(stop, following)] = name
