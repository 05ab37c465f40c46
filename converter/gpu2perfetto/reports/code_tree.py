"""A profile's cycles as a tree of the code: kernel, loops, inline frames, source lines and instructions."""

from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Literal, TypeAlias

from gpu2perfetto.common.text import base_names, demangled
from gpu2perfetto.model.code import CHAIN_ARROW, SourcePlace, source_places
from gpu2perfetto.model.profile import ListedInstruction, Loop, Profile

NodeKind: TypeAlias = Literal["kernel", "function", "loop", "frame", "line", "instruction"]
# What tells a node from its siblings: its kind, name, source and pc.
_Step: TypeAlias = tuple[NodeKind, str, str | None, int | None]

MOST_LOOPS = 12  # around one instruction; the innermost are kept, so that the tree's depth is bounded
MOST_FRAMES = 48


@dataclass(eq=False, slots=True)
class CodeNode:
    """A part of the code, with the sums of the instructions in it.

    `name` is short, and begins with what tells it from its siblings. `source` is the `path:line` of a line, of a
    frame's call or of a loop's head. `pc` is that of an instruction or of a loop's head. `rows` are the positions of
    the node's instructions in the profile's listing. The children are in program order, and their sums add up to their
    parent's.
    """

    kind: NodeKind
    name: str
    source: str | None = None
    pc: int | None = None
    simd_cycles: int = 0
    hits: int = 0
    latency: int = 0
    stall: int = 0
    exposed: int = 0
    rows: list[int] = field(default_factory=list)
    children: list["CodeNode"] = field(default_factory=list)

    def _add(self, run: "CodeNode") -> None:
        self.rows += run.rows
        self.simd_cycles += run.simd_cycles
        self.hits += run.hits
        self.latency += run.latency
        self.stall += run.stall
        self.exposed += run.exposed


def code_tree(profile: Profile) -> CodeNode:
    """The tree of the instructions that ran. Functions have a level of their own only if several ran."""
    ran = [(row, listed) for row, listed in enumerate(profile.listing) if listed.hits or listed.simd_cycles]
    several_functions = len({instruction.function for _, instruction in ran}) > 1
    nests = loop_nests(profile)
    root = CodeNode("kernel", profile.kernel)
    nodes: dict[tuple[CodeNode, _Step], CodeNode] = {}
    places = [(listed.function, nests[row], listed.source, listed.frames) for row, listed in ran]
    for (function, nest, source, frames), neighbours in groupby(zip(places, ran, strict=True), itemgetter(0)):
        steps: list[_Step] = []
        if several_functions:
            steps.append(("function", demangled(function or "unknown function"), None, None))
        run, parent = _run_of([instruction for _, instruction in neighbours]), root
        root._add(run)
        for step in (*steps, *map(_loop_step, nest), *_source_steps(source, frames)):
            if (node := nodes.get((parent, step))) is None:
                node = nodes[parent, step] = CodeNode(*step)
                parent.children.append(node)
            node._add(run)
            parent = node
        parent.children += run.children
    return root


def _run_of(instructions: list[tuple[int, ListedInstruction]]) -> CodeNode:
    """A node that only sums up instructions which follow each other in one place of the tree, given with their rows."""
    leaves = [
        CodeNode("instruction", instruction_name(each), None, each.pc, *_figures(each), [row], [])
        for row, each in instructions
    ]
    run = CodeNode("line", "", children=leaves)
    for leaf in leaves:
        run._add(leaf)
    return run


def _figures(listed: ListedInstruction) -> tuple[int, int, int, int, int]:
    return listed.simd_cycles, listed.hits, listed.latency, listed.stall, listed.exposed


def instruction_name(instruction: ListedInstruction) -> str:
    """Its text or, where nothing could disassemble it, its class."""
    return instruction.text or instruction.category or "unknown instruction"


def loop_nests(profile: Profile) -> list[tuple[Loop, ...]]:
    """For each row of the listing, the loops that it lies in, outermost first."""
    waiting = sorted(profile.loops, key=lambda loop: (loop.code_object, loop.pc, -loop.last_pc), reverse=True)
    nest: tuple[Loop, ...] = ()
    nests = []
    for instruction in profile.listing:
        place = instruction.code_object, instruction.pc
        while waiting and (waiting[-1].code_object, waiting[-1].pc) <= place:
            nest = (*nest, waiting.pop())[-MOST_LOOPS:]
        for loop in nest:
            if (loop.code_object, loop.last_pc) < place:
                nest = tuple(other for other in nest if other is not loop)
        nests.append(nest)
    return nests


def loop_name(loop: Loop) -> str:
    return f"{'main loop' if loop.main else 'loop'} {loop.pc:#x}"


def _loop_step(loop: Loop) -> _Step:
    return "loop", loop_name(loop), loop.source.partition(CHAIN_ARROW)[0] if loop.source else None, loop.pc


@lru_cache(maxsize=4096)
def _source_steps(source: str | None, frames: tuple[str, ...]) -> tuple[_Step, ...]:
    """A frame for each inlined call, outermost first, and then the line."""
    places = source_places(source)[: MOST_FRAMES + 1]
    callees = [None, *frames, *[""] * len(places)]
    return tuple(map(_source_step, places, callees))[::-1]


@lru_cache(maxsize=65536)
def _source_step(place: SourcePlace, callee: str | None) -> _Step:
    """`callee` is the function that was inlined at the place: empty if its name is not known, and None for a line."""
    where = f"{place.line} {base_names(place.path)}"
    return "line" if callee is None else "frame", f"{callee}, called at {where}" if callee else where, str(place), None
