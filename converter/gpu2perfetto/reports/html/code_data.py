"""Gathers the code of a report's page by column. Instructions refer to each other by their row in the listing."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from gpu2perfetto.common.text import base_names
from gpu2perfetto.model.code import Distinct, SourcePlace, source_places
from gpu2perfetto.model.profile import Profile, rows_in
from gpu2perfetto.model.table import Ints
from gpu2perfetto.reports.code_tree import CodeNode, CodeTree, loop_nests
from gpu2perfetto.reports.line_costs import PlaceCost
from gpu2perfetto.reports.listing import Listing

_COSTS = ("hits", "latency", "stall", "simd_cycles", "waited_for", "taken", "reason")


class _SharedColumns(NamedTuple):
    """The columns of a listing that are the same in the dispatches of a kernel, as a rule."""

    code_object: tuple[int, ...]
    pc: tuple[int, ...]
    text: tuple[str | None, ...]
    category: tuple[str | None, ...]
    target: tuple[int | None, ...]
    source: tuple[str | None, ...]
    frames: tuple[tuple[str, ...], ...]
    regions: tuple[tuple[str, ...], ...]
    live_vgprs: tuple[int | None, ...]


class _Shared(NamedTuple):
    """What dispatches with the same code share: the numbers of its columns in the pool, and its source files."""

    columns: dict[str, int]
    paths: list[str]


class CodeData:
    """The code of a page's captures. Each long list is in the `pool` once, so that dispatches share their code."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[Hashable, ...], int] = {}
        self._shared: dict[_SharedColumns, _Shared] = {}

    @property
    def pool(self) -> list[tuple[Hashable, ...]]:
        return list(self._numbers)

    def _add(self, values: Iterable[Hashable] | Ints) -> int:
        key = tuple(values.tolist() if isinstance(values, np.ndarray) else values)
        return self._numbers.setdefault(key, len(self._numbers))

    def of(self, listing: Listing) -> dict[str, Any]:
        """Give a capture's code. `costs` and the tree's `holders` are only of the rows that `ran`."""
        profile, tree = listing.profile, CodeTree(listing.profile)
        ran, costs = tree.root.rows, listing.instructions.take(tree.root.rows)
        code = _SharedColumns(*(tuple(listing.instructions.column(name).tolist()) for name in _SharedColumns._fields))
        if (shared := self._shared.get(code)) is None:
            shared = self._shared[code] = self._share(code, listing)
        own = {"depth": loop_nests(profile).map(len, int), "ran": ran}
        collapsed = next(iter(source_places(profile.collapsed_source)), None)
        return {
            "code": shared.columns | {name: self._add(values) for name, values in own.items()},
            "costs": {name: self._add(costs.column(name)) for name in _COSTS},
            "waits_covering": self._add(_links(listing.waits_covering)),
            "wait_medians": _wait_medians(profile),
            "tree": self._tree(tree, collapsed),
            "files": self._files(listing, ran, shared.paths),
            "collapsed": collapsed,
        }

    def _share(self, code: _SharedColumns, listing: Listing) -> _Shared:
        chains, regions = Distinct.of(zip(code.source, code.frames, strict=True)), Distinct.of(code.regions)
        paths: dict[str, int] = {}
        places = [_chain(source, frames, paths) for source, frames in chains.values]
        names = zip(code.text, code.category, strict=True)
        columns: dict[str, Iterable[Hashable]] = {
            "code_object": code.code_object,
            "pc": map(hex, code.pc),  # an address may not fit JavaScript's numbers
            "text": (text or category or "unknown instruction" for text, category in names),
            "live_vgprs": code.live_vgprs,
            "paths": paths,
            "chains": places,
            "chain_of_row": chains.of_row,
            "region_sets": regions.values,
            "region_set_of_row": regions.of_row,
            "branches": _links(listing.branches_to),
        }
        return _Shared({name: self._add(values) for name, values in columns.items()}, list(paths))

    def _tree(self, tree: CodeTree, collapsed: SourcePlace | None) -> dict[str, int]:
        """Give the nodes that are not instructions, with parents first, and the node that holds each instruction."""
        nodes: list[tuple[int | None, str, str]] = []
        holders = np.zeros(len(tree.root.rows), np.intp)

        def add(node: CodeNode, parent: int | None) -> None:
            number, is_collapsed = len(nodes), node.kind == "line" and node.source == str(collapsed)
            nodes.append((parent, node.kind, f"collapsed line {node.name}" if is_collapsed else node.name))
            holders[tree.root.rows.searchsorted(node.rows)] = number
            for child in () if node.kind == "line" else tree.children(node).nodes:
                if child.kind != "instruction":
                    add(child, number)

        add(tree.root, None)
        return {"nodes": self._add(nodes), "holders": self._add(holders)}

    def _files(self, listing: Listing, ran: Ints, paths: Iterable[str]) -> list[dict[str, Any]]:
        """Give each file with the costs of its lines. The costliest comes first."""
        costs = listing.source_files(ran.tolist())
        return [
            {
                "path": path,
                "name": base_names(path),
                "text": self._add(listing.sources[path]) if path in listing.sources else None,
                "lines": self._add((line, cost.simd_cycles, _tint(cost)) for line, cost in costs.get(path, {}).items()),
            }
            for path in dict.fromkeys([*costs, *paths])
        ]


def _chain(source: str | None, frames: tuple[str, ...], paths: dict[str, int]) -> tuple[tuple[int, int, str], ...]:
    """Give an inline chain as (path, line, function), innermost first. A path is its number in `paths`, which grows."""
    places = source_places(source)
    named = zip(places, (*frames, *[""] * len(places)), strict=False)
    return tuple((paths.setdefault(path, len(paths)), line, function) for (path, line), function in named if line)


def _links(links: dict[int, list[int]]) -> Iterable[tuple[int, tuple[int, ...]]]:
    return ((row, tuple(others)) for row, others in links.items())


def _wait_medians(profile: Profile) -> dict[int, tuple[int, int]]:
    """Give each wait's median lead and stall, by its row."""
    column = profile.waits.column
    rows = rows_in(profile.listing, column("code_object"), column("pc")).tolist()
    waits = zip(rows, column("lead"), column("stalls"), strict=True)
    return {row: (lead.median, stalls.median) for row, lead, stalls in waits if lead and stalls}


def _tint(cost: PlaceCost) -> str | None:
    """Choose a line's colour. As for an instruction, it is the stall's only if that takes most of the time."""
    return cost.reason if cost.reason == "matrix" or 2 * cost.stall > cost.latency else "issue"
