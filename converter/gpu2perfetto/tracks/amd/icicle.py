"""Lays out shares as slices: the tree of cycles by code, and single bars. A width is a share, and not a time."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import accumulate, count
from typing import NamedTuple

from gpu2perfetto.model.profile import Profile
from gpu2perfetto.model.reasons import Reason
from gpu2perfetto.model.se_trace import Category
from gpu2perfetto.perfetto import colours
from gpu2perfetto.perfetto.canvas import Span
from gpu2perfetto.perfetto.labels import Address, ArgValue, Label
from gpu2perfetto.reports.code_tree import Children, CodeNode, CodeTree
from gpu2perfetto.tracks.amd.labels import class_title, instruction_colour
from gpu2perfetto.tracks.documents import summary_label

# Neighbours and nested parts take the shades in turn.
# They are cool, so that the instructions below them stand out.
_SHADES = {
    "kernel": (colours.DARK_BLUE,),
    "function": (colours.DARK_BLUE, colours.BLUE),
    "loop": (colours.DARK_BLUE, colours.DARK_TEAL),
    "frame": (colours.DARK_BLUE, colours.DARK_TEAL),
    "line": (colours.LAVENDER, colours.BLUE),
}


class Stretch(NamedTuple):
    """This is a stretch of the timeline that stands for `total` of something."""

    begin: int
    end: int
    total: int

    def at(self, amount: int) -> int:
        return self.begin + amount * (self.end - self.begin) // self.total


def share_label(share: str, what: str, colour: int, **args: ArgValue) -> Label:
    """Label a share. No measured slice's name begins as this one does."""
    return summary_label(f"{share} {what}", colour, **args)


def bar(begin: int, end: int, parts: Sequence[tuple[int, Label]]) -> list[Span]:
    """Lay amounts side by side. One too small to have a width is left out, since it would be an arrowhead."""
    edges = [0, *accumulate(amount for amount, _ in parts)]
    stretch = Stretch(begin, end, edges[-1] or 1)
    spans = (Span(stretch.at(edges[at]), stretch.at(edges[at + 1]), label) for at, (_, label) in enumerate(parts))
    return [span for span in spans if span.begin < span.end]


def icicle(profile: Profile, begin: int, end: int, most_slices: int) -> list[Span]:
    """Lay out the code's SIMD cycles, the largest part first. Parts that `most_slices` has no room for are merged."""
    tree = CodeTree(profile)
    if not tree.root.simd_cycles or most_slices < 1:
        return []
    stretch = Stretch(begin, end, tree.root.simd_cycles)
    return list(_Icicle(profile, stretch, _largest(tree, stretch, most_slices)).spans(tree.root, 0, 0, 0))


def _largest(tree: CodeTree, stretch: Stretch, most_slices: int) -> dict[CodeNode, Children]:
    """Choose the largest nodes that have a width. One with children may need a second slice, for the rest of those."""
    chosen: dict[CodeNode, Children] = {}
    order = count()
    waiting = [(-tree.root.simd_cycles, next(order), tree.root)]
    while waiting and (node := heapq.heappop(waiting)[2]):
        most_slices -= 1 if node.kind == "instruction" else 2
        if most_slices < 0 or stretch.at(node.simd_cycles) == stretch.begin:
            break
        chosen[node] = tree.children(node, most_slices + 1)
        for child in chosen[node].nodes:
            heapq.heappush(waiting, (-child.simd_cycles, next(order), child))
    return chosen


class _Icicle:
    """Makes the slices of the `chosen` nodes of one tree."""

    def __init__(self, profile: Profile, stretch: Stretch, chosen: dict[CodeNode, Children]) -> None:
        self._profile, self._stretch, self._chosen = profile, stretch, chosen
        rows = [node.rows[0] for node in chosen if node.kind == "instruction"]
        self._instructions = dict(zip(rows, profile.listing.take(rows), strict=True))

    def spans(self, node: CodeNode, before: int, depth: int, position: int) -> Iterator[Span]:
        """Yield a node and all below it. `before` are the cycles to its left."""
        if node not in self._chosen:
            return
        begin, end = self._stretch.at(before), self._stretch.at(before + node.simd_cycles)
        yield Span(begin, end, self._label(node, depth + position), depth)
        children, others = self._chosen[node]
        children = sorted(children, key=lambda child: -child.simd_cycles)
        shown = [child for child in children if child in self._chosen]
        for number, child in enumerate(shown):
            yield from self.spans(child, before, depth + 1, number)
            before += child.simd_cycles
        if shown and self._stretch.at(before) < end:
            others += sum(child not in self._chosen and child.simd_cycles > 0 for child in children)
            rest = node.simd_cycles - sum(child.simd_cycles for child in shown)
            label = share_label(self._percent(rest), f"in {others:,} smaller", colours.PALE_BLUE, simd_cycles=rest)
            yield Span(self._stretch.at(before), end, label, depth + 1)

    def _percent(self, cycles: int) -> str:
        return f"{cycles / (self._profile.simd_cycles or self._stretch.total):.1%}"

    def _label(self, node: CodeNode, shade: int) -> Label:
        """Label a node. An instruction goes by its class, so that a query for its mnemonic finds only executions."""
        name, text, source, reason, idle = node.name, None, node.source, None, None
        if node.kind == "instruction":
            listed = self._instructions[node.rows[0]]
            text, source, reason, idle = listed.text, listed.source, listed.reason, listed.idle
            category, why = Category[listed.category or "NONE"], Reason[listed.reason.upper()]
            name, colour = f"{class_title(category, why)} at {listed.pc:#x}", instruction_colour(category, why)
            if listed.idle > listed.latency:  # as at a wave's start or after a jump: it is not what takes the time
                name, colour = f"idle before {listed.pc:#x}", colours.PALE_BLUE
        else:
            name = {"kernel": "of the SIMD cycles", "line": f"line {name}"}.get(node.kind, name)
            if node.kind == "line" and source == self._profile.collapsed_source:
                name = f"in code that has lost its line, filed under {node.name}"
            colour = _SHADES[node.kind][shade % len(_SHADES[node.kind])]
        return share_label(
            self._percent(node.simd_cycles),
            name,
            colour,
            instruction=text,
            simd_cycles=node.simd_cycles,
            total_hits=node.hits,
            total_latency=node.latency,
            total_stall=node.stall,
            total_exposed=node.exposed,
            total_idle=idle,
            stall_reason=reason,
            source_line=source,
            address=None if node.pc is None else Address(node.pc),
        )
