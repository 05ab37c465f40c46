"""Works out the rows of a comparison: bounds, source lines, instructions and the rest, in cycles of the dispatch."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple, TypeAlias

from gpu2perfetto.analysis.code_matching import NO_TEXT, lines_in_a, matches_of
from gpu2perfetto.common.text import base_names
from gpu2perfetto.model.assembly import mnemonic_of
from gpu2perfetto.model.comparison import BoundChange, Comparison, FigureChange, KernelComparison, LoopPair
from gpu2perfetto.model.profile import Profile, Rows
from gpu2perfetto.model.reasons import UNKNOWN
from gpu2perfetto.reports.comparison.code import align_builds
from gpu2perfetto.reports.comparison.sides import Build, Dispatches, grouped, listed_cycles, tidy, wave_cycles

# From the most specific, which comes first among equal changes.
SECTIONS = ("source line", "instruction", "marker", "loop", "class", "state", "pipe", "summary")
NO_LINE, NO_ADDRESS = "(no source line)", "(no address)"
_COUNTS = ("waves", "traced waves")


class _Name(NamedTuple):
    """A name says what a row stands for. A line that `is_new` is not A's line of the same number."""

    section: str
    line: str = ""
    what: str = ""
    is_new: bool = False

    def __str__(self) -> str:
        line = f"{self.line} (new)" if self.is_new else self.line
        return " at ".join(part for part in (self.what, line) if part)


_Shares: TypeAlias = Iterator[tuple[_Name, float]]


def bound_changes(a: Dispatches, b: Dispatches) -> Rows[BoundChange]:
    """Compares the bounds in whole cycles. The largest change takes the rounding, so that they add up exactly."""
    whole = tidy(tidy(b.cycles) - tidy(a.cycles))
    in_a, in_b = (side.divided(lambda profile: ((r.bound, r.share) for r in profile.bounds)) for side in (a, b))
    if not in_a or not in_b:
        return (BoundChange(UNKNOWN, tidy(a.cycles), tidy(b.cycles), whole),)
    rows = [BoundChange(bound, *_whole_cycles(in_a.get(bound, 0), in_b.get(bound, 0))) for bound in {**in_a, **in_b}]
    first, *others = sorted((row for row in rows if row.a or row.b), key=lambda row: (-abs(row.change), -row.a)) or rows
    rest_a, change = tidy(a.cycles - sum(row.a for row in others)), tidy(whole - sum(row.change for row in others))
    return (replace(first, a=rest_a, b=tidy(rest_a + change), change=change), *others)


def _whole_cycles(a: float, b: float) -> tuple[int, int, int]:
    """Rounds A, B and the change. Less than half a cycle is no change, even where A and B would round apart."""
    change = round(b - a)
    return (round(a), max(round(a) + change, 0), max(change, -round(a))) if b else (round(a), 0, -round(a))


def figures_of(a: Dispatches, b: Dispatches, loops: Rows[LoopPair]) -> Rows[FigureChange]:
    """Compares every figure, and sorts the largest change first."""
    rows = [*_summary(a, b), *_loops(loops), *(_costs(a, b) if a.working and b.working else ())]
    return tuple(sorted(rows, key=lambda row: (-abs(row.change), SECTIONS.index(row.section))))


def changes_of(figures: Rows[FigureChange]) -> Rows[FigureChange]:
    """Keeps the places in the code that changed or, if none did, whatever else did but for the counts of waves."""
    changed = [row for row in figures if row.change and not (row.section == "summary" and row.name in _COUNTS)]
    return tuple([row for row in changed if row.section in ("source line", "instruction")] or changed)


def places_of(kernel: KernelComparison) -> list[FigureChange]:
    """Lists the source lines that changed or, if none is known to, the instructions."""
    by_section = grouped(kernel.changes, lambda row: row.section)
    return by_section.get("source line") or by_section.get("instruction", [])


def changed_places(comparison: Comparison) -> list[tuple[str, float, float, float]]:
    """Gives the rows of the `changes` query: each kernel's places, with their cycles in A and B, and the change."""
    rows = [(row.name, row.a, row.b, row.change) for kernel in comparison.kernels for row in places_of(kernel)]
    return sorted(rows, key=lambda row: -abs(row[-1]))


def _summary(a: Dispatches, b: Dispatches) -> Iterator[FigureChange]:
    in_a, in_b = _means(a), _means(b)
    for name in in_a:
        if name in in_b:
            yield FigureChange("summary", name, in_a[name], in_b[name], tidy(in_b[name] - in_a[name]))


def _means(side: Dispatches) -> dict[str, float]:
    """Averages each figure of the summary over the dispatches that have it."""
    values: defaultdict[str, list[float]] = defaultdict(list)
    for profile in side.profiles:
        counts = {"cycles": profile.cycles, "waves": profile.waves, "traced waves": profile.traced_waves}
        for name, value in (*counts.items(), ("waves on a SIMD", profile.occupancy.mean)):
            values[name].append(value)
        for name, value in profile.occupancy.resources.items():
            if name not in profile.occupancy.estimated:  # an estimate changes when registers are merely renamed
                values[name].append(value)
    for profile in side.working:
        if groups := [group for group in profile.wave_groups if not group.left_early]:
            values["instructions"].append(fmean([g.instructions for g in groups], [g.waves for g in groups]))
    return {name: tidy(fmean(of_dispatches)) for name, of_dispatches in values.items()}


def _loops(loops: Rows[LoopPair]) -> Iterator[FigureChange]:
    """Compares the loops that both sides have: a loop that is not there has no iteration of 0 cycles."""
    seen: Counter[str] = Counter()
    pairs = [(loop.a, loop.b) for loop in loops if loop.a and loop.b]
    for a, b in sorted(pairs, key=lambda pair: (pair[0].code_object, pair[0].pc)):
        line = base_names(a.source or "")
        seen[line] += 1
        name, name_b = (str(_Name("loop", base_names(loop.source or ""), f"loop {seen[line]}")) for loop in (a, b))
        yield FigureChange("loop", name, a.cycles, b.cycles, tidy(b.cycles - a.cycles), _if_other(name_b, name))


def _if_other(name_b: str, name: str) -> str | None:
    return None if name_b == name else name_b


def _costs(a: Dispatches, b: Dispatches) -> Iterator[FigureChange]:
    builds = [*a.builds, *b.builds]
    with_lines, with_texts = all(map(_has_lines, builds)), all(any(build.texts) for build in builds)
    names = {build: _instruction_names(a.builds[0], build, with_lines) for build in builds}
    in_a, in_b = (side.divided(_shares(side, names)) for side in (a, b))
    # A section must be known on both sides, or all of it would seem new or gone.
    is_known = {"source line": with_lines, "instruction": with_texts, "marker": _has_markers(a) and _has_markers(b)}
    lines_b = _lines_in_b(b.builds[0], names[b.builds[0]]) if with_lines else {}
    for name in {**in_a, **in_b}:
        cycles = _whole_cycles(in_a.get(name, 0), in_b.get(name, 0))
        if is_known.get(name.section, True) and (any(cycles) or name.section == "summary"):
            name_b = name if name.is_new else name._replace(line=lines_b.get(name.line, name.line))
            yield FigureChange(name.section, str(name), *cycles, _if_other(str(name_b), str(name)))


def _has_lines(build: Build) -> bool:
    """Says whether source lines can be blamed. They cannot if the compiler has put most of the code on one."""
    return any(build.lines) and not build.profiles[0].collapsed_source


def _has_markers(side: Dispatches) -> bool:
    """Says whether all marker scopes are known. A profile that was shrunk to fit its trace has only some."""
    is_shrunk = any(problem.kind == "budget" for profile in side.working for problem in profile.problems)
    return not is_shrunk and any(profile.markers for profile in side.working)


def _instruction_names(reference: Build, build: Build, with_lines: bool) -> list[_Name]:
    """Names each instruction's row in the reference's terms. A wait's operands say what it is, so they stay."""
    rows = align_builds(reference, build)
    texts = list(build.texts)
    for in_reference, position in matches_of(rows):
        texts[position] = reference.texts[in_reference]
    kinds = [text if text and text.startswith("s_wait") else mnemonic_of(text or NO_TEXT) for text in texts]
    if not with_lines:
        return [_Name("instruction", what=kind) for kind in kinds]
    return [
        _Name("instruction", line if known is None else known, kind, is_new=known is None and bool(line))
        for kind, line, known in zip(kinds, build.lines, lines_in_a(reference.lines, build.lines, rows), strict=True)
    ]


def _lines_in_b(build: Build, names: list[_Name]) -> dict[str, str]:
    """Maps each of A's lines to the line of B that has most of its cycles."""
    cycles: Counter[tuple[str, str]] = Counter()
    for name, line, own in zip(names, build.lines, listed_cycles(build.profiles[0]).tolist(), strict=True):
        if name.line and line and not name.is_new:
            cycles[name.line, line] += own
    return dict(pair for pair, _ in reversed(cycles.most_common()))


def _shares(side: Dispatches, names: Mapping[Build, list[_Name]]) -> Callable[[Profile], _Shares]:
    names_of = {id(profile): names[build] for build in side.builds for profile in build.profiles}

    def shares(profile: Profile) -> _Shares:
        for name, cycles in (*_code_cycles(profile, names_of[id(profile)]), *_other_cycles(profile)):
            yield name, cycles / wave_cycles(profile.totals)
        yield from ((_Name("state", what=row.state), row.share) for row in profile.states)
        yield from ((_Name("pipe", what=row.pipe), row.share) for row in profile.pipes)

    return shares


def _code_cycles(profile: Profile, names: list[_Name]) -> _Shares:
    """Yields the cycles by instruction and by line. What has neither gets a row too, so that each section adds up."""
    (positions,) = profile.listing.column("hits").nonzero()
    ran = [
        (names[at], own) for at, own in zip(positions.tolist(), listed_cycles(profile)[positions].tolist(), strict=True)
    ]
    ran.append((_Name("instruction", what=NO_ADDRESS), wave_cycles(profile.totals) - sum(cycles for _, cycles in ran)))
    yield from ran
    yield from ((_Name("source line", name.line or NO_LINE, is_new=name.is_new), cycles) for name, cycles in ran)


def _other_cycles(profile: Profile) -> _Shares:
    yield _Name("summary", what="stalled cycles"), profile.totals.stall
    yield _Name("summary", what="exposed cycles"), profile.totals.exposed
    yield from ((_Name("class", what=row.category), wave_cycles(row)) for row in profile.classes)
    yield from ((_Name("marker", what=row.name), row.cycles) for row in profile.markers)
