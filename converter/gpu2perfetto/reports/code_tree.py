"""A profile's cycles as a tree of the code: kernel, loops, inline frames, source lines and instructions."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from gpu2perfetto.common.text import base_names, chain_places, demangled
from gpu2perfetto.model.code import Distinct, source_places
from gpu2perfetto.model.profile import ListedInstruction, Loop, Profile
from gpu2perfetto.model.source_chains import SourceChains
from gpu2perfetto.model.table import Ints, numbered, run_lengths, run_starts

NodeKind: TypeAlias = Literal["kernel", "function", "loop", "frame", "line", "instruction"]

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
    rows: Ints
    depth: int
    simd_cycles: int
    hits: int
    latency: int
    stall: int
    exposed: int


class Children(NamedTuple):
    """The children of a node that were asked for, in program order, and how many others have any SIMD cycles."""

    nodes: list[CodeNode]
    others: int


class CodeTree:
    """The tree of the instructions that ran. Functions have a level of their own only if several ran.

    A kernel can have a hundred thousand lines, of which a picture shows few. So nodes are made only when asked for.
    """

    def __init__(self, profile: Profile) -> None:
        listing, self._loops, self._nests = profile.listing, profile.loops, loop_nests(profile)
        self._figures = np.column_stack([listing.column(name).astype(np.int64) for name in _FIGURES])
        self._column = {
            name: listing.column(name) for name in ("pc", "text", "category", "function", "source", "frames")
        }
        ran = np.flatnonzero(self._figures[:, :2].any(axis=1))
        functions = Distinct.of(self._column["function"][ran].tolist())
        self._outer = int(len(functions.values) > 1)  # the levels above the loops
        self._steps = self._steps_of(ran, functions.of_row)
        self.root = CodeNode("kernel", profile.kernel, None, None, ran, 0, *self._figures[ran].sum(axis=0).tolist())

    def _steps_of(self, ran: Ints, function: Ints) -> Ints:
        """Make a grid with a line for each depth. Two rows of one node are in the same child if they agree there.

        Loops get numbers below 0, source lines and frames the next ones, and instructions the highest.
        """
        sources, frames = (Distinct.of(self._column[name][ran].tolist()) for name in ("source", "frames"))
        chains, callees = SourceChains(sources.values), Distinct.of(name for names in frames.values for name in names)
        places, place = numbered(chains.place)
        depth_of_nest = np.array([len(nest) for nest in self._nests.values])
        nest, chain = self._nests.of_row[ran], sources.of_row
        loops, calls = depth_of_nest[nest], np.minimum(chains.lengths[chain], MOST_FRAMES + 1)
        frame_count = np.array([len(names) for names in frames.values], np.intp)
        first_frame, kinds = (frame_count.cumsum() - frame_count)[frames.of_row], len(callees.values) + 2
        steps = np.empty((self._outer + int((loops + calls).max(initial=0)) + 1, len(self._figures)), np.int64)
        steps[:] = len(places) * kinds + np.arange(len(self._figures))
        steps[: self._outer, ran] = function
        for depth, step in enumerate(steps[self._outer : -1]):
            in_loop = depth < loops
            step[ran[in_loop]] = ~np.array([each[depth] if depth < len(each) else 0 for each in self._nests.values])[
                nest[in_loop]
            ]
            at = np.flatnonzero(~in_loop & (depth < loops + calls))
            inward = (loops + calls - 1 - depth)[at]  # the place's position in its chain: 0 for the line itself
            callee, is_named = np.minimum(inward, 1), (inward > 0) & (inward <= frame_count[frames.of_row[at]])
            callee[is_named] = 2 + callees.of_row[(first_frame[at] + inward - 1)[is_named]]
            step[ran[at]] = place[chains.first[chain[at]] + inward] * kinds + callee
        return steps

    def children(self, node: CodeNode, most: int | None = None) -> Children:
        """Make a node's children, or only the `most` with the most SIMD cycles. All of them add up to the node."""
        if node.kind == "instruction" or not len(node.rows):
            return Children([], 0)
        steps = self._steps[node.depth, node.rows]
        order = steps.argsort(kind="stable")
        rows, starts = node.rows[order], run_starts(steps[order])
        sums, stops = np.add.reduceat(self._figures[rows], starts), starts + run_lengths(starts, len(rows))
        chosen = np.lexsort((rows[starts], -sums[:, 0]))[:most]
        chosen = chosen[rows[starts[chosen]].argsort()]
        nodes = [
            CodeNode(*self._described(rows.item(first), node.depth), rows[first:stop], node.depth + 1, *figures)
            for first, stop, figures in zip(
                starts[chosen].tolist(), stops[chosen].tolist(), sums[chosen].tolist(), strict=True
            )
        ]
        return Children(nodes, int(np.count_nonzero(sums[:, 0]) - np.count_nonzero(sums[chosen, 0])))

    def _described(self, row: int, depth: int) -> tuple[NodeKind, str, str | None, int | None]:
        """The kind, name, source and pc of the node that holds a row at a depth."""
        column, nest = self._column, self._nests.values[self._nests.of_row[row]]
        if depth < self._outer:
            return "function", demangled(column["function"][row] or "unknown function"), None, None
        if (depth := depth - self._outer) < len(nest):
            loop = self._loops[nest[depth]]
            return "loop", loop_name(loop), chain_places(loop.source)[0] if loop.source else None, loop.pc
        places = source_places(column["source"][row])[: MOST_FRAMES + 1]
        if (inward := len(nest) + len(places) - 1 - depth) < 0:
            name = column["text"][row] or column["category"][row] or "unknown instruction"
            return "instruction", name, None, int(column["pc"][row])
        place, callee = places[inward], "".join(column["frames"][row][inward - 1 : inward]) if inward else ""
        where = f"{place.line} {base_names(place.path)}"
        return "frame" if inward else "line", f"{callee}, called at {where}" if callee else where, str(place), None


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
