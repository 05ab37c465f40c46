"""A profile's cycles as a tree of the code: kernel, loops, inline frames, source lines and instructions."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from gpu2perfetto.common.text import base_names, chain_places, demangled
from gpu2perfetto.model.code import Distinct, source_places
from gpu2perfetto.model.profile import ListedInstruction, Loop, Profile
from gpu2perfetto.model.table import Ints, run_starts

NodeKind: TypeAlias = Literal["kernel", "function", "loop", "frame", "line", "instruction"]
# What tells a node from its siblings: its kind, and then its symbol, its loop, or its place and the callee there.
_Step: TypeAlias = tuple[Any, ...]

MOST_LOOPS = 12  # around one instruction; the innermost are kept, so that the tree's depth is bounded
MOST_FRAMES = 48
_FIGURES = ("simd_cycles", "hits", "latency", "stall", "exposed")


@dataclass(eq=False)
class CodeNode:
    """A part of the code, with the sums of the instructions in it.

    `name` is short, and begins with what tells it from its siblings. `source` is the `path:line` of a line, of a
    frame's call or of a loop's head. `pc` is that of an instruction or of a loop's head. `rows` are the positions of
    the node's instructions in the profile's listing.
    """

    kind: NodeKind
    name: str
    source: str | None
    pc: int | None
    simd_cycles: int
    hits: int
    latency: int
    stall: int
    exposed: int
    rows: Ints
    depth: int


class Children(NamedTuple):
    """The children of a node that were asked for, in program order, and how many others have any SIMD cycles."""

    nodes: list[CodeNode]
    others: int


class CodeTree:
    """The tree of the instructions that ran. Functions have a level of their own only if several ran.

    A kernel can have a hundred thousand lines, of which a picture shows few. So nodes are made only when asked for.
    """

    def __init__(self, profile: Profile) -> None:
        listing, self._loops = profile.listing, profile.loops
        self._figures = np.column_stack([listing.column(name).astype(np.int64) for name in _FIGURES])
        self._pc, self._text, self._category = map(listing.column, ("pc", "text", "category"))
        ran = np.flatnonzero(self._figures[:, :2].any(axis=1))
        function, source, frames = (listing.column(name)[ran].tolist() for name in ("function", "source", "frames"))
        nests, several_functions = loop_nests(profile), len(set(function)) > 1
        places = Distinct.of(zip(function, nests.of_row[ran].tolist(), source, frames, strict=True))
        self._paths = [
            (
                *[("function", symbol)][:several_functions],
                *(("loop", loop) for loop in nests.values[nest]),
                *_source_steps(*origin),
            )
            for symbol, nest, *origin in places.values
        ]
        self._path_of_row = np.zeros(len(listing), np.intp)
        self._path_of_row[ran] = places.of_row
        self.root = CodeNode("kernel", profile.kernel, None, None, *self._figures[ran].sum(axis=0).tolist(), ran, 0)

    def children(self, node: CodeNode, most: int | None = None) -> Children:
        """Make a node's children, or only the `most` with the most SIMD cycles. All of them add up to the node."""
        if node.kind == "instruction" or not len(node.rows):
            return Children([], 0)
        paths = map(self._paths.__getitem__, self._path_of_row[node.rows].tolist())
        steps = Distinct.of(
            path[node.depth] if node.depth < len(path) else ("instruction", row)
            for row, path in zip(node.rows.tolist(), paths, strict=True)
        )
        order = steps.of_row.argsort(kind="stable")
        rows, starts = node.rows[order], run_starts(steps.of_row[order])
        sums, bounds = np.add.reduceat(self._figures[rows], starts), list(pairwise([*starts.tolist(), len(rows)]))
        chosen = np.sort((-sums[:, 0]).argsort(kind="stable")[:most])
        nodes = [
            CodeNode(*self._described(*steps.values[at]), *sums[at].tolist(), rows[slice(*bounds[at])], node.depth + 1)
            for at in chosen.tolist()
        ]
        return Children(nodes, int(np.count_nonzero(sums[:, 0]) - np.count_nonzero(sums[chosen, 0])))

    def _described(self, kind: NodeKind, what: Any, callee: str = "") -> tuple[NodeKind, str, str | None, int | None]:
        """A node's kind, name, source and pc."""
        if kind == "function":
            return kind, demangled(what or "unknown function"), None, None
        if kind == "loop":
            loop = self._loops[what]
            return kind, loop_name(loop), chain_places(loop.source)[0] if loop.source else None, loop.pc
        if kind == "instruction":
            return kind, self._text[what] or self._category[what] or "unknown instruction", None, int(self._pc[what])
        where = f"{what.line} {base_names(what.path)}"
        return kind, f"{callee}, called at {where}" if callee else where, str(what), None


def _source_steps(source: str | None, frames: tuple[str, ...]) -> list[_Step]:
    """A frame for each inlined call, outermost first, and then the line. An unknown callee has an empty name."""
    places = source_places(source)[: MOST_FRAMES + 1]
    calls = [("frame", *call) for call in zip(places[1:], (*frames, *[""] * len(places)), strict=False)]
    return [*calls[::-1], ("line", places[0])] if places else []


def instruction_name(instruction: ListedInstruction) -> str:
    """Name an instruction by its text or, where nothing could disassemble it, by its class."""
    return instruction.text or instruction.category or "unknown instruction"


def body_rows(listing_objects: Ints, listing_pcs: Ints, loop: Loop) -> list[slice]:
    """Find a loop's body in the columns of a listing."""
    first, stop = listing_objects.searchsorted((loop.code_object, loop.code_object + 1)).tolist()
    pcs = listing_pcs[first:stop]
    return [
        slice(first + int(pcs.searchsorted(span.pc)), first + int(pcs.searchsorted(span.last_pc, "right")))
        for span in loop.body
    ]


def loop_nests(profile: Profile) -> Distinct[tuple[int, ...]]:
    """For each row of the listing, the loops whose body it lies in, outermost first, as positions in `loops`."""
    code_objects, pcs = map(profile.listing.column, ("code_object", "pc"))
    nests: Distinct[tuple[int, ...]] = Distinct([()], np.zeros(len(pcs), np.intp))
    for number, loop in sorted(enumerate(profile.loops), key=lambda each: (each[1].pc, -each[1].last_pc)):
        body = body_rows(code_objects, pcs, loop)
        if body[0].start < body[0].stop:
            nests.values.append((*nests.values[nests.of_row[body[0].start]], number)[-MOST_LOOPS:])
            for rows in body:
                nests.of_row[rows] = len(nests.values) - 1
    return nests


def loop_name(loop: Loop) -> str:
    return f"{'main loop' if loop.main else 'loop'} {loop.pc:#x}"
