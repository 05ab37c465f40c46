"""The code that waves ran, as a graph to walk: from code objects where there are any, else from the listing."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpu2perfetto.common.columns import Columns
from gpu2perfetto.inputs.amd.addresses import Pc
from gpu2perfetto.inputs.amd.code import isa
from gpu2perfetto.inputs.amd.code.code_json import CodeJson
from gpu2perfetto.inputs.amd.code.elf import CodeObject
from gpu2perfetto.inputs.amd.code.inline_frames import with_inline_frames
from gpu2perfetto.inputs.amd.code.isa import InstructionKind
from gpu2perfetto.inputs.amd.code.library import Library
from gpu2perfetto.model.code import NOWHERE, UNPLACED, WORD_BYTES, Code, CodeRow
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.table import Ints

LONGEST_INSTRUCTION = 20


@dataclass(eq=False)
class Program:
    """The code that a capture's waves ran, with the ways from each instruction to the next.

    `kind`, `following` and `target` have an entry for each row of `code`. The last two are rows, or UNPLACED.
    """

    code: Code
    kind: Ints
    following: Ints
    target: Ints
    problems: list[LocatedProblem]


class _Piece(NamedTuple):
    """The code of one code object, in order. `following` and `target` are addresses, or NOWHERE."""

    rows: list[CodeRow]
    kind: list[InstructionKind]
    following: list[int]
    target: list[int]


@dataclass(eq=False)
class Sources:
    """What a program can be built from: code objects, a code.json, and a disassembler.

    `bases` are the code objects' load addresses, by which a listing of absolute addresses is matched.
    """

    generation: int
    target: str | None
    library: Library
    code_json: CodeJson
    bases: dict[int, int]
    objdump: str | None


def build_program(entries: Iterable[Pc], sources: Sources) -> Program:
    """Build the program from `entries`, the addresses at which waves entered code other than by a direct branch."""
    wanted: dict[int, list[int]] = {}
    for code_object, address in sorted(entries):
        wanted.setdefault(code_object, []).append(address)
    rows: list[CodeRow] = []
    columns = [np.empty((3, 0), np.int32)]
    problems: list[LocatedProblem] = []
    for number, addresses in wanted.items():
        piece = _listed(number, sources)
        if elf := sources.library.get(number):
            with sources.library.tolerant():
                decoded = _decoded(number, elf, addresses, sources.generation)
                if decoded.rows:
                    piece = decoded._replace(rows=_described(decoded, piece.rows, elf, sources, problems))
        pcs, links = np.array([row.pc for row in piece.rows], np.int64), np.array(piece[2:], np.int64)
        at = np.searchsorted(pcs, links)
        linked = np.where(np.append(pcs, NOWHERE - 1)[at] == links, len(rows) + at, UNPLACED)
        columns.append(np.vstack([np.array(piece.kind, np.int32), linked.astype(np.int32)]))
        rows += piece.rows
    kind, following, target = np.hstack(columns)
    code = Code(Columns.of(CodeRow, rows), sources.code_json.code.labels)
    return Program(with_inline_frames(code, sources.library), kind, following, target, problems)


def _branch_target(address: int, offset: int | None) -> int:
    return NOWHERE if offset is None else min(max(address + WORD_BYTES * (1 + offset), NOWHERE), 2**63 - 1)


def _listed(number: int, sources: Sources) -> _Piece:
    """Take a code object's code from the listing, which may give it under id 0, at absolute addresses."""
    code, base = sources.code_json.code, 0
    chosen = code.rows_of(number)
    if chosen.start == chosen.stop and number in sources.bases:
        base = sources.bases[number]
        chosen = slice(code.row_before(0, base - 1) + 1, code.rows_of(0).stop)
    rows = [CodeRow(number, row.pc - base, *row[2:]) for row in code.rows[chosen]]
    kind = code.mnemonics.map(lambda mnemonic: isa.kind_of_mnemonic(mnemonic, sources.generation), int)[chosen]
    pcs, target = np.array([row.pc for row in rows], np.int64), code.target_pc[chosen]
    following = np.where(np.roll(pcs, -1) - pcs <= LONGEST_INSTRUCTION, np.roll(pcs, -1), NOWHERE)
    following[-1:] = NOWHERE
    target = np.where((kind == InstructionKind.BRANCH) & (target != NOWHERE), target - min(base, 2**63 - 1), NOWHERE)
    return _Piece(rows, kind.tolist(), following.tolist(), target.tolist())


def _decoded(number: int, elf: CodeObject, addresses: list[int], generation: int) -> _Piece:
    """Decode each function that is entered or branched to. Code with no symbol is followed only as far as it runs."""
    steps: dict[int, tuple[CodeRow, InstructionKind, int, int]] = {}
    pending = list(addresses)
    while pending:
        address = pending.pop()
        if address in steps or address == NOWHERE or not (block := elf.code_at(address)):
            continue
        start, code = block
        function = elf.function_at(address)
        whole = function is not None and function.size > 0
        if whole and start not in steps:
            pending.append(address)
            address = start
        while address < start + len(code) and address not in steps:
            kind, length, offset = isa.decode(code, address - start, generation)
            row, target = (
                CodeRow(number, address, "", "", function.symbol if function else ""),
                _branch_target(address, offset),
            )
            steps[address] = row, kind, address + length, target
            pending.append(target)
            address += length
            if not whole and kind in (InstructionKind.END, InstructionKind.UNKNOWN):
                break
        else:
            pending += [] if whole or address == start else [address]
    ordered = [steps[address] for address in sorted(steps)]
    return _Piece(*map(list, zip(*ordered, strict=True))) if ordered else _Piece([], [], [], [])


def _described(
    piece: _Piece, listed: list[CodeRow], elf: CodeObject, sources: Sources, problems: list[LocatedProblem]
) -> list[CodeRow]:
    """Return the rows with text and source lines: the listing's, or else a disassembler's and DWARF's."""
    texts = {row.pc: row.text for row in listed if not row.text.startswith(".")}
    lines = {row.pc: row.source for row in listed}
    frames: dict[int, tuple[str, ...]] = {}
    ends = zip(piece.rows, piece.following, strict=True)
    if lengths := {row.pc: end - row.pc for row, end in ends if row.pc not in lines}:
        from gpu2perfetto.inputs.amd.code import dwarf, objdump

        disassembler = objdump.Disassembler(sources.objdump)
        disassembled = disassembler.text(elf, sources.target, sources.generation, _spans(lengths), lengths)
        if disassembled is None and not listed:
            chip = elf.target or sources.target or f"gfx{sources.generation}"
            cause = (
                f"no llvm-objdump that knows {chip} was found, so instructions are named by class; for their text, "
                "install a recent LLVM (Debian: llvm-22) or ROCm, or name the program with --objdump"
            )
            problems.append(LocatedProblem("no_instruction_text", cause))
        texts |= disassembled or {}
        with sources.library.tolerant():
            for pc, origin in dwarf.origins(elf, list(lengths)).items():
                lines[pc], frames[pc] = origin
    return [
        row._replace(text=texts.get(row.pc, ""), source=lines.get(row.pc, ""), frames=frames.get(row.pc, ()))
        for row in piece.rows
    ]


def _spans(lengths: dict[int, int]) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    for address, length in lengths.items():
        start = spans.pop()[0] if spans and spans[-1][1] == address else address
        spans.append((start, address + length))
    return spans
