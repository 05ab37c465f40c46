"""The figures of a report's page. Instructions are given by column, and refer to each other by row."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from gpu2perfetto.common.text import base_names, counted
from gpu2perfetto.model.code import SourceTexts, source_places
from gpu2perfetto.model.profile import Cause, Loop, Profile, WaitCost
from gpu2perfetto.model.reasons import NO_WORK
from gpu2perfetto.reports.code_tree import CodeNode, CodeTree, instruction_name, loop_name
from gpu2perfetto.reports.line_costs import PlaceCost
from gpu2perfetto.reports.listing import Listing, capture_title, loop_summary
from gpu2perfetto.reports.report_sections import budget_sentences, moment, sections
from gpu2perfetto.reports.wording import innermost

TABLE_ROWS = 20
_FIGURES = ("hits", "latency", "stall", "simd_cycles", "waited_for", "taken", "reason")


class _Pool:
    """Long lists, each kept once and referred to by number, so that dispatches share their code and source."""

    def __init__(self) -> None:
        self.numbers: dict[tuple[Hashable, ...], int] = {}

    def add(self, values: Iterable[Hashable]) -> int:
        return self.numbers.setdefault(tuple(values), len(self.numbers))


def report_data(profiles: Sequence[Profile], sources: Sequence[SourceTexts]) -> dict[str, Any]:
    pool = _Pool()
    several_runs = len({profile.run for profile in profiles}) > 1
    captures = [_capture(Listing(*pair), pool, several_runs) for pair in zip(profiles, sources, strict=True)]
    return {"captures": captures, "pool": list(pool.numbers)}


def _capture(listing: Listing, pool: _Pool, several_runs: bool) -> dict[str, Any]:
    profile = listing.profile
    waves = f"{counted(profile.waves, 'wave')} ({profile.traced_waves:,} traced)"
    title = (f"{profile.run}: " if several_runs and profile.run else "") + capture_title(profile)
    told = {profile.verdict.text, *(cause.text for cause in profile.causes)}
    return {
        "title": title,
        "label": f"{profile.cycles:,} cycles, {profile.verdict.bound}. {title}",
        "kernel": profile.kernel,
        "counts": f"{profile.cycles:,} cycles, {waves}, {counted(profile.totals.hits, 'instruction')}",
        "simd_cycles": profile.simd_cycles,
        "verdict": asdict(profile.verdict),
        "bounds": [asdict(bound) for bound in profile.bounds if bound.cycles and profile.verdict.bound != NO_WORK],
        "phases": [asdict(phase) for phase in profile.phases],
        "causes": [_cause(listing, cause) for cause in profile.causes],
        "loops": [
            _loop(listing, loop) for loop in sorted(profile.loops, key=lambda loop: (not loop.main, -loop.share))
        ],
        "problems": [problem.message for problem in profile.problems],
        "remarks": [text for text in profile.findings if text not in told],
        "sections": list(_sections(profile)),
        "code": _code(listing, pool),
        "waits": {row: _wait(listing, wait) for row, wait in listing.waits(range(len(profile.listing))).items()},
        "tree": _tree(profile, pool),
        **_source(listing, pool),
    }


def _sections(profile: Profile) -> Iterator[dict[str, Any]]:
    """The text report's tables, but for its head and its causes, which the page has in a form of its own."""
    for section in sections(replace(profile, causes=(), bounds=(), problems=()), TABLE_ROWS):
        if not section.major and (section.rows or section.sentences):
            yield asdict(section)


def _cause(listing: Listing, cause: Cause) -> dict[str, Any]:
    rows = (listing.row_at(cause.code_object, pc) for pc in cause.pcs)
    return {
        **{key: getattr(cause, key) for key in ("bound", "share", "title", "text", "advice")},
        "place": innermost(cause.source) or ("" if cause.pc is None else f"{cause.pc:#x}"),
        "moment": moment(cause),
        "row": listing.row_at(cause.code_object, cause.pc),
        "rows": [row for row in rows if row is not None],
    }


def _loop(listing: Listing, loop: Loop) -> dict[str, Any]:
    return {
        "name": loop_name(loop),
        "place": innermost(loop.source),
        "summary": loop_summary(loop),
        "first": listing.row_of(loop),
        "last": listing.row_at(loop.code_object, loop.last_pc),
        "cycles": loop.budget.cycles,
        "sentences": list(budget_sentences(loop))[1:],  # the first says what `cycles` shows
    }


def _wait(listing: Listing, wait: WaitCost) -> dict[str, Any]:
    rows = {listing.row_of(covered) for covered in wait.covers}
    return {
        "loads": sorted(row for row in rows if row is not None),
        "lead": wait.lead.median if wait.lead else None,
        "stall": wait.stalls.median if wait.stalls else None,
    }


def _code(listing: Listing, pool: _Pool) -> dict[str, int]:
    instructions = tuple(listing.instructions)
    return {
        "pc": pool.add(f"{listed.pc:x}" for listed in instructions),  # an address may not fit JavaScript's numbers
        "text": pool.add(map(instruction_name, instructions)),
        "target": pool.add(listing.row_at(listed.code_object, listed.target) for listed in instructions),
        "depth": pool.add(map(len, listing.nests)),
        **{key: pool.add(getattr(listed, key) for listed in instructions) for key in _FIGURES},
    }


def _tree(profile: Profile, pool: _Pool) -> dict[str, int]:
    """The nodes that are not instructions, parents first, and for each row the node that holds it, if it ran."""
    nodes: list[tuple[int | None, str, str]] = []
    holders: list[int | None] = [None] * len(profile.listing)

    def add(node: CodeNode, parent: int | None) -> None:
        if node.kind == "instruction":
            holders[node.rows[0]] = parent
            return
        number = len(nodes)
        nodes.append((parent, node.kind, node.name))
        for child in tree.children(node).nodes:
            add(child, number)

    tree = CodeTree(profile)
    add(tree.root, None)
    return {"nodes": pool.add(nodes), "holders": pool.add(holders)}


def _tint(cost: PlaceCost) -> str | None:
    """As for an instruction, the colour is the stall's only if it takes most of the time."""
    return cost.reason if cost.reason == "matrix" or 2 * cost.stall > cost.latency else "issue"


def _source(listing: Listing, pool: _Pool) -> dict[str, Any]:
    """The files, with the costs of their lines, and each row's inline chain as (file, line, function)."""
    files = listing.source_files(range(len(listing.instructions)))
    numbers = {path: number for number, path in enumerate(files)}
    chains: dict[tuple[str | None, tuple[str, ...]], int] = {}
    chain_of_row = [chains.setdefault((listed.source, listed.frames), len(chains)) for listed in listing.instructions]

    def chain(source: str | None, frames: tuple[str, ...]) -> tuple[tuple[int, int, str], ...]:
        places = zip(source_places(source), (*frames, *[""] * len(source_places(source))), strict=False)
        return tuple((numbers[place.path], place.line, function) for place, function in places if place.line)

    return {
        "chains": pool.add(chain(*key) for key in chains),
        "chain_of_row": pool.add(chain_of_row),
        "files": [
            {
                "path": path,
                "name": base_names(path),
                "text": pool.add(listing.sources[path]) if path in listing.sources else None,
                "lines": pool.add((line, cost.simd_cycles, _tint(cost)) for line, cost in lines.items()),
            }
            for path, lines in files.items()
        ],
    }
