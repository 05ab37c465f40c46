"""A decoded folder's code.json: the text, address and source line of each instruction."""

from bisect import bisect_left, bisect_right
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice, pairwise
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import numpy as np
import simdjson

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.inputs import jsonfile
from gpu2perfetto.inputs.amd.addresses import Pc
from gpu2perfetto.inputs.amd.decoded.number_rows import Scan
from gpu2perfetto.inputs.files import File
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

    code: Code = field(default_factory=lambda: Code([]))
    row_of_line: Ints = field(default_factory=lambda: np.full(1, UNPLACED, np.int32))
    labels: dict[str, Pc] = field(default_factory=dict)
    tables: dict[str, Any] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    def function_at(self, pc: Pc) -> str:
        row = bisect_right(self.code.rows, pc[:2], key=lambda row: row[:2]) - 1
        near = row >= 0 and self.code.rows[row].code_object == pc.code_object
        return self.code.rows[row].function if near and pc.address - self.code.rows[row].pc <= LONGEST_PROLOGUE else ""


_NO_FILE = CodeJson()

# A file whose code other files have too costs little to remember, and so is read only once.
_codes_seen: WeakSet[Code] = WeakSet()
_with_shared_code: WeakKeyDictionary[File, CodeJson] = WeakKeyDictionary()


@lru_cache(maxsize=8)
def read_code_json(file: File | None) -> CodeJson:
    """A file that is unusable gives an empty listing with a problem, since the waves stand without it.

    The dispatches of one kernel get the very same `code`, so that whatever is made of that is made once.
    """
    if file is None:
        return _NO_FILE
    if file in _with_shared_code:
        return _with_shared_code[file]
    problems: list[Problem] = []
    try:
        listing, has_no_lines = _read(file, problems)
    except InputError as error:
        return CodeJson(problems=[Problem("code_unusable", error.cause, file.name)])
    if has_no_lines:
        cause = "gives line 0 for every source file, so there are no source lines; compile with -g"
        problems.append(Problem("no_source_lines", cause, file.name))
    code_json = replace(listing, problems=problems)
    if code_json.code in _codes_seen:
        _with_shared_code[file] = code_json
    _codes_seen.add(code_json.code)
    return code_json


def _read(file: File, problems: list[Problem]) -> tuple[CodeJson, bool]:
    """Without their statistics, the files of one kernel's dispatches have one text, which is parsed once."""
    with suppress(ValueError, RuntimeError, TypeError, LookupError, AttributeError, OverflowError):
        return _of_text(Scan(file.read()).shortened("code", CODE_COLUMNS))
    document = jsonfile.load(file, problems)
    with jsonfile.shaped(file, "the code listing"):
        return _of_document(document)


@lru_cache(maxsize=16)
def _of_text(text: bytes) -> tuple[CodeJson, bool]:
    return _of_document(simdjson.Parser().parse(text, True))


def _of_document(document: Any) -> tuple[CodeJson, bool]:
    tables = {key: value for key, value in document.items() if key.startswith("sqtt_funcmap")}
    if not document["code"]:
        return CodeJson(tables=tables), False
    # Only the Python writer has `kernels`. It also labels branch targets, and alters the labels' names.
    symbols = tuple((str(k["name"]), Pc(int(k["codeobj"]), int(k["address"]))) for k in document.get("kernels") or [])
    listing, has_no_lines = _listing(tuple(islice(zip(*document["code"], strict=False), CODE_COLUMNS)), symbols)
    return replace(listing, tables=tables), has_no_lines


@lru_cache(maxsize=16)
def _listing(code: tuple[tuple[Any, ...], ...], kernels: tuple[tuple[str, Pc], ...]) -> tuple[CodeJson, bool]:
    """From the columns that are the same for every dispatch. Also says whether all source lines are 0."""
    (raw_texts, _, raw_lines, raw_sources, raw_objects, raw_addresses), symbols = code, dict(kernels)
    line, code_object, address = numbers = np.array([raw_lines, raw_objects, raw_addresses])
    if numbers.dtype != np.int64 or numbers.ndim != 2 or numbers.min() < 0 or line.max() >= MOST_LINES:
        raise ValueError("a line, code object or address is not a whole number in range")
    texts, sources = list(map(str.strip, raw_texts)), [str.strip(source or "") for source in raw_sources]
    is_label = np.array([text.startswith(";") for text in texts])
    labels = {texts[at][1:].strip(): Pc(*numbers[1:, at].tolist()) for at in np.flatnonzero(is_label).tolist()}

    listed = np.flatnonzero(~is_label)
    listed = listed[np.lexsort((address[listed], code_object[listed]))]
    first = np.ones(len(listed), np.bool_)
    first[1:] = np.diff(numbers[1:, listed]).any(axis=0)
    kept = listed[first].tolist()
    columns = (
        code_object[kept].tolist(),
        address[kept].tolist(),
        [texts[at] for at in kept],
        [sources[at] for at in kept],
    )
    rows = list(map(CodeRow, *columns, _functions(symbols or labels, columns[:2])))

    # Line 0 stands for an unknown address, unless the numbers start from it with no label to take it.
    named = (line[listed] > 0) | (not labels and line.max() > 0) & (listed == 0)
    row_of_line = np.full(line.max() + 2, UNPLACED, np.int32)
    row_of_line[line[listed[named]]] = (np.cumsum(first) - 1)[named]
    return CodeJson(Code(rows), row_of_line, labels | symbols), _all_lines_are_zero(rows)


def _functions(symbols: dict[str, Pc], columns: tuple[list[int], list[int]]) -> list[str]:
    """For each of the sorted (code object, address), the symbol at or before it."""
    places = list(zip(*columns, strict=True))
    names = [""] * len(places)
    starts = [(bisect_left(places, pc), pc, name) for name, pc in symbols.items()]
    for (first, pc, name), (following, _, _) in pairwise([*sorted(starts), (len(places), Pc(0, 0), "")]):
        stop = min(following, bisect_left(places, (pc.code_object + 1, 0)))
        names[first:stop] = [name] * (stop - first)
    return names


def _all_lines_are_zero(rows: list[CodeRow]) -> bool:
    located = {row.source for row in rows} - {""}
    return bool(located) and all(source.endswith(":0") for source in located)
