"""The code that waves ran, as a graph to walk: from code objects where there are any, else from the listing."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpu2perfetto.model.code import UNPLACED, Code, CodeRow
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.table import Ints
from gpu2perfetto.readers.amd.addresses import Pc
from gpu2perfetto.readers.amd.code import isa
from gpu2perfetto.readers.amd.code.elf import CodeObject
from gpu2perfetto.readers.amd.code.isa import WORD_BYTES, Kind
from gpu2perfetto.readers.amd.code.library import Library
from gpu2perfetto.readers.amd.code.listing import Listing

LONGEST_INSTRUCTION = 20


@dataclass(frozen=True, eq=False)
class Program:
    """`kind`, `following` and `target` have an entry for each row of `code`. The last two are rows, or UNPLACED."""

    code: Code
    kind: Ints
    following: Ints
    target: Ints
    row_of: dict[tuple[int, int], int]
    problems: list[Problem]


class _Step(NamedTuple):
    row: CodeRow
    kind: Kind
    following: int
    target: int | None


@dataclass(frozen=True)
class Sources:
    """`bases` are the code objects' load addresses, by which a listing of absolute addresses is matched."""

    generation: int
    target: str | None
    library: Library
    listing: Listing
    bases: dict[int, int]
    objdump: str | None


def build_program(entries: Iterable[Pc], sources: Sources) -> Program:
    """`entries` are all the addresses at which the waves entered code, other than by a direct branch."""
    wanted: dict[int, list[int]] = {}
    for code_object, address in sorted(entries):
        wanted.setdefault(code_object, []).append(address)
    steps: list[_Step] = []
    problems: list[Problem] = []
    for number, addresses in wanted.items():
        found, own = sources.library.get(number), []
        if found:
            with sources.library.tolerant():
                own = _described(_decoded(number, found, addresses, sources.generation), found, sources, problems)
        steps += own or _listed(number, sources)
    row_of = {step.row[:2]: row for row, step in enumerate(steps)}
    following = [row_of.get((step.row.code_object, step.following), UNPLACED) for step in steps]
    target = [UNPLACED if s.target is None else row_of.get((s.row.code_object, s.target), UNPLACED) for s in steps]
    columns = (np.array(column, np.int32) for column in ([step.kind for step in steps], following, target))
    kind, following_rows, target_rows = columns
    return Program(Code([step.row for step in steps]), kind, following_rows, target_rows, row_of, problems)


def _branch_target(address: int, offset: int | None) -> int | None:
    return None if offset is None else address + WORD_BYTES * (1 + offset)


def _listed(number: int, sources: Sources) -> list[_Step]:
    """A listing may give its code under id 0, at absolute addresses, even where the load address is known."""
    rows = [row for row in sources.listing.code.rows if row.code_object == number]
    if not rows and (base := sources.bases.get(number)) is not None:
        absolute = (row for row in sources.listing.code.rows if row.code_object == 0 and row.pc >= base)
        rows = [row._replace(code_object=number, pc=row.pc - base) for row in absolute]
    steps = []
    for row, after in zip(rows, [*rows[1:], None], strict=False):
        kind = isa.kind_of_text(row.text, sources.generation)
        target = _branch_target(row.pc, isa.offset_of_text(row.text)) if kind == Kind.BRANCH else None
        if kind == Kind.BRANCH and target is None:
            label = row.text.split()[-1]
            named = sources.listing.labels.get(label) or sources.listing.labels.get(f"_{label}")
            target = named.address if named else None
        adjacent = after is not None and after.pc - row.pc <= LONGEST_INSTRUCTION
        steps.append(_Step(row, kind, after.pc if after and adjacent else row.pc + WORD_BYTES, target))
    return steps


def _decoded(number: int, found: CodeObject, addresses: list[int], generation: int) -> list[_Step]:
    """Each function that is entered or branched to, whole. Code with no symbol is followed only as far as it runs."""
    steps: dict[int, _Step] = {}
    pending = list(addresses)
    while pending:
        address = pending.pop()
        if address in steps or not (block := found.code_at(address)):
            continue
        start, code = block
        function = found.function_at(address)
        whole = function is not None and function.size > 0
        if whole and start not in steps:
            pending.append(address)
            address = start
        while address < start + len(code) and address not in steps:
            kind, length, offset = isa.decode(code, address - start, generation)
            target = _branch_target(address, offset)
            row = CodeRow(number, address, "", "", function.symbol if function else "")
            steps[address] = _Step(row, kind, address + length, target)
            pending += [target] if target is not None and target >= 0 else []
            address += length
            if not whole and kind in (Kind.END, Kind.UNKNOWN):
                break
        else:
            pending += [] if whole else [address]
    return [steps[address] for address in sorted(steps)]


def _described(steps: list[_Step], found: CodeObject, sources: Sources, problems: list[Problem]) -> list[_Step]:
    """The steps with text and source lines: the listing's, or else a disassembler's and DWARF's."""
    if not steps:
        return steps
    listed = {step.row.pc: step.row for step in _listed(steps[0].row.code_object, sources)}
    texts = {pc: row.text for pc, row in listed.items() if not row.text.startswith(".")}
    lines = {pc: row.source for pc, row in listed.items()}
    if lengths := {s.row.pc: s.following - s.row.pc for s in steps if s.row.pc not in listed}:
        from gpu2perfetto.readers.amd.code import dwarf, objdump

        disassembled = objdump.Disassembler(sources.objdump).text(
            found, sources.target, sources.generation, _spans(lengths), lengths
        )
        if disassembled is None and not listed:
            chip = found.target or sources.target or f"gfx{sources.generation}"
            cause = (
                f"no llvm-objdump that knows {chip} was found, so instructions are named by class; for their text, "
                "install a recent LLVM (Debian: llvm-22) or ROCm, or name the program with --objdump"
            )
            problems.append(Problem("no_instruction_text", cause))
        texts |= disassembled or {}
        with sources.library.tolerant():
            lines |= dwarf.source_lines(found, list(lengths))
    return [s._replace(row=s.row._replace(text=texts.get(s.row.pc, ""), source=lines.get(s.row.pc, ""))) for s in steps]


def _spans(lengths: dict[int, int]) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    for address, length in lengths.items():
        start = spans.pop()[0] if spans and spans[-1][1] == address else address
        spans.append((start, address + length))
    return spans
