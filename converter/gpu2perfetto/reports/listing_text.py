"""The listing and the source as lines of text: for a terminal, and for the argument of a slice."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from gpu2perfetto.common.text import base_names, counted, demangled, one_line, shortened
from gpu2perfetto.model.assembly import mnemonic_of
from gpu2perfetto.model.code import SourcePlace, source_places
from gpu2perfetto.model.profile import ListedInstruction, Loop, WaitCost
from gpu2perfetto.reports.code_tree import instruction_name, loop_name
from gpu2perfetto.reports.line_costs import PlaceCost
from gpu2perfetto.reports.listing import Listing, capture_title, loop_summary
from gpu2perfetto.reports.pages import BAR_CELLS, text_bar
from gpu2perfetto.reports.wording import innermost, percent

BAR_WIDTH = 8
MOST_LINKS = 4  # loads named after a wait, or branches named at their target
SOURCE_CONTEXT = 3  # lines shown around those that have code
LONGEST_TEXT = 160
TEXT_WIDTH = 120
MOST_IN_ARGUMENT = 6000  # instructions, or source lines
_ARGUMENT_CONTEXT = 2
_FIGURE_SPACE = "\u2007"  # as wide as a digit


class Line(NamedTuple):
    """One line of a view. A remark has only `text`. `heat` is the length of its bar, from 0 to 1."""

    text: str
    share: float = 0
    heat: float = 0
    figures: tuple[float | None, ...] = ()
    reason: str = ""


class View(NamedTuple):
    """Lines under a heading. `columns` name their figures, and say how many decimals each has."""

    columns: dict[str, int]
    heading: str
    lines: Iterable[Line]


def annotated(listing: Listing, rows: Sequence[int], by_source: bool) -> Iterator[str]:
    """Make the lines that `annotate` prints for one capture."""
    profile = listing.profile
    with_live = not by_source and profile.registers is not None
    yield capture_title(profile)
    for finding in dict.fromkeys([*profile.findings[:1], profile.verdict.text]):
        yield from _wrapped(finding)
    yield ""
    yield from _for_terminal(_source_view(listing, rows) if by_source else _instruction_view(listing, rows, with_live))
    yield ""
    yield f"The share is of {profile.simd_cycles:,} SIMD cycles. Hits and cycles are summed over the waves."
    if with_live and (peak := profile.registers):
        yield f"Live counts the VGPRs whose values are still needed: {peak.peak_live} at most, at {peak.pc:#x}."
    if not listing.sources and any(listing.instructions.take(rows).column("source")):
        yield "The text of the source lines takes rocprofv3's snapshots or --source-root, and no --redact."
    for number in sorted({number for row in rows for number in listing.patterns_at.get(row, ())}):
        pattern = profile.patterns[number]
        yield ""
        yield from _wrapped(f"Pattern {number + 1}, in {percent(pattern.share)} of the SIMD cycles: {pattern.text}")
        yield from _wrapped(f"Try: {pattern.advice}")


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, TEXT_WIDTH, break_on_hyphens=False)


def listing_argument(listing: Listing) -> str:
    """The listing for Perfetto's details panel. Of a long one, only the costliest instructions are kept."""
    rows: Sequence[int] = range(len(listing.instructions))
    if len(rows) > MOST_IN_ARGUMENT:
        costliest = (-listing.instructions.column("simd_cycles")).argsort(kind="stable").tolist()
        rows = listing.with_context(costliest[: MOST_IN_ARGUMENT // (2 * _ARGUMENT_CONTEXT + 1)], _ARGUMENT_CONTEXT)
    return _for_argument(_instruction_view(listing, rows))


def source_argument(listing: Listing) -> str:
    """The source lines with their costs, for Perfetto's details panel. It is empty if the code has no lines."""
    view = _source_view(listing, range(len(listing.instructions)), MOST_IN_ARGUMENT + 1)
    lines = list(islice(view.lines, MOST_IN_ARGUMENT + 1))
    if len(lines) > MOST_IN_ARGUMENT:
        lines[-1] = Line("… more lines; annotate --source shows them")
    return _for_argument(view._replace(lines=lines))


def _instruction_view(listing: Listing, rows: Sequence[int], with_live: bool = False) -> View:
    chosen, waits = listing.instructions.take(rows), listing.waits(rows)
    hottest = int(chosen.column("simd_cycles").max(initial=1))
    columns = {"hits": 0, "cycles/hit": 1, "stall": 0} | ({"live": 0} if with_live else {})
    lines: list[Line] = []
    previous: int | None = None
    before: ListedInstruction | None = None
    # Most instructions have neither a remark nor a note, and a listing can have tens of thousands.
    loop_ends = {pc for loop in listing.profile.loops for pc in (loop.pc, loop.last_pc)}
    linked, origin = listing.branches_to.keys() | listing.waits_covering.keys() | listing.patterns_at.keys(), None
    for row, listed in zip(rows, chosen, strict=True):
        if previous != row - 1 or origin != (listed.function, listed.source, listed.regions) or listed.pc in loop_ends:
            lines += map(Line, _remarks_before(listing, row, listed, previous, before))
            origin = listed.function, listed.source, listed.regions
        hits, stall, cycles = listed.hits, listed.stall, listed.simd_cycles
        mark = ">" if row in listing.branches_to else " "
        note = _note(listing, row, listed) if row in linked or listed.target is not None else ""
        text = f"{_gutter(listing.nests[row])}{mark}{listed.pc:#06x}  {instruction_name(listed)}{note}"
        figures = (hits, listed.latency / hits if hits else None, stall or None, listed.live_vgprs)[: len(columns)]
        lines.append(Line(text, listing.share(cycles), cycles / hottest, figures, listed.reason if stall else ""))
        if row in waits or listed.pc in loop_ends:
            lines += map(Line, _remarks_after(listed, listing.nests[row], waits.get(row)))
        previous, before = row, listed
    return View(columns, "pc, instruction", lines)


def _gutter(nest: Sequence[Loop]) -> str:
    return "│" * len(nest)


def _remarks_before(
    listing: Listing, row: int, listed: ListedInstruction, previous: int | None, before: ListedInstruction | None
) -> Iterator[str]:
    """What begins at an instruction: a stretch after a gap, a function, loops, regions, and a source line."""
    nest = listing.nests[row]
    if previous is not None and row > previous + 1:
        yield f"… {counted(row - previous - 1, 'instruction')}"
    if listed.function and (before is None or before.function != listed.function):
        yield f"{shortened(demangled(listed.function), LONGEST_TEXT)}:"
    for depth, loop in enumerate(nest):
        if loop.pc == listed.pc:
            yield f"{_gutter(nest[:depth])}┌ {loop_name(loop)}: {loop_summary(loop)}"
    if listed.regions != (before.regions if before else ()):
        yield f"{_gutter(nest)} ▸ {' / '.join(listed.regions) or 'no region'}"
    if listed.source and (before is None or before.source != listed.source or previous != row - 1):
        yield from (f"{_gutter(nest)} ; {remark}" for remark in _source_remarks(listing, listed, before))


def _source_remarks(listing: Listing, listed: ListedInstruction, before: ListedInstruction | None) -> Iterator[str]:
    """The places of an inline chain from the outside in, but for those that the instruction before it shares."""
    places = source_places(listed.source)[::-1]
    earlier = source_places(before.source)[::-1] if before else ()
    functions = listed.frames[::-1] if len(listed.frames) == len(places) else ()
    first = next(
        (depth for depth, place in enumerate(places) if earlier[depth : depth + 1] != (place,)), len(places) - 1
    )
    for depth, place in list(enumerate(places))[first:]:
        function = f" in {shortened(functions[depth], 60)}" if depth and functions and functions[depth] else ""
        text = shortened((listing.source_text(place) or "").strip().expandtabs(1), LONGEST_TEXT)
        yield f"{'  ' * depth}{base_names(str(place))}{function}  {text}".rstrip()


def _note(listing: Listing, row: int, listed: ListedInstruction) -> str:
    """Where a branch leads, which branches lead here, which waits cover a memory instruction, and its patterns."""
    notes = []
    if listed.target is not None:
        notes.append(f"to {listed.target:#x}" + (f", taken {listed.taken:,} of {listed.hits:,}" if listed.hits else ""))
    if branches := listing.branches_to.get(row):
        notes.append(f"from {_addresses(listing, branches)}")
    if waits := listing.waits_covering.get(row):
        cost = f" for {listed.waited_for:,} cycles" if listed.waited_for else ""
        notes.append(f"awaited at {_addresses(listing, waits)}{cost}")
    patterns = listing.profile.patterns
    notes += [f"pattern {number + 1}: {patterns[number].kind}" for number in listing.patterns_at.get(row, ())]
    return f"  ({'; '.join(notes)})" if notes else ""


def _addresses(listing: Listing, rows: list[int]) -> str:
    more = f" and {len(rows) - MOST_LINKS:,} more" if len(rows) > MOST_LINKS else ""
    return ", ".join(f"{listing.pcs[row]:#x}" for row in rows[:MOST_LINKS]) + more


def _remarks_after(listed: ListedInstruction, nest: Sequence[Loop], wait: WaitCost | None) -> Iterator[str]:
    """The loads of a wait, and the loops that end at an instruction."""
    if wait:
        loads = {(load.pc, mnemonic_of(load.text or ""), innermost(load.source)): None for load in wait.covers}
        kinds: dict[tuple[str, str], list[int]] = {}
        for pc, mnemonic, source in sorted(loads):
            kinds.setdefault((mnemonic, source), []).append(pc)
        indent = f"{_gutter(nest)}{' ' * 11}↳ "
        for (mnemonic, source), pcs in list(kinds.items())[:MOST_LINKS]:
            where = f"{pcs[0]:#x}" if len(pcs) == 1 else f"{pcs[0]:#x} to {pcs[-1]:#x}"
            count = f"{len(pcs)} x " if len(pcs) > 1 else ""
            yield f"{indent}waits for {count}{mnemonic} at {where}{f', {source}' if source else ''}"
        if more := sum(map(len, list(kinds.values())[MOST_LINKS:])):
            yield f"{indent}and for {more:,} more"
    for depth in reversed(range(len(nest))):
        if nest[depth].last_pc == listed.pc:
            yield f"{_gutter(nest[:depth])}└ end of {loop_name(nest[depth])}"


def _source_view(listing: Listing, rows: Sequence[int], most: int | None = None) -> View:
    return View(
        {"hits": 0, "stall": 0, "awaited": 0}, "line, source", _source_lines(listing, listing.source_files(rows, most))
    )


def _source_lines(listing: Listing, files: dict[str, dict[int, PlaceCost]]) -> Iterator[Line]:
    collapsed = source_places(listing.profile.collapsed_source)[:1]
    costs = {SourcePlace(path, line): cost for path, lines in files.items() for line, cost in lines.items()}
    hottest = max((cost.simd_cycles for place, cost in costs.items() if place not in collapsed), default=0) or 1
    for position, (path, line_costs) in enumerate(files.items()):
        if position:
            yield Line("")
        yield Line(f"{path}{'' if path in listing.sources else ' (no source text)'}")
        shown = _with_context(line_costs, len(listing.sources[path])) if path in listing.sources else list(line_costs)
        for before, number in zip([shown[0] - 1, *shown], shown, strict=False):
            if number > before + 1 and path in listing.sources:
                yield Line("    …")
            text = shortened((listing.source_text(SourcePlace(path, number)) or "").expandtabs(4), LONGEST_TEXT)
            line = _source_line(listing, f"{number:5}  {text}", line_costs.get(number), hottest)
            if (path, number) in collapsed:
                line = line._replace(text=f"{line.text}  (collapsed: it holds code of other lines)", heat=0)
            yield line


def _with_context(numbers: dict[int, PlaceCost], file_lines: int) -> list[int]:
    spans = (range(max(line - SOURCE_CONTEXT, 1), min(line + SOURCE_CONTEXT, file_lines) + 1) for line in numbers)
    return sorted({line for span in spans for line in span} | numbers.keys())


def _source_line(listing: Listing, text: str, cost: PlaceCost | None, hottest: int) -> Line:
    if cost is None:
        return Line(text)
    figures = cost.hits, cost.stall or None, cost.waited_for or None
    return Line(text, listing.share(cost.simd_cycles), cost.simd_cycles / hottest, figures, cost.reason or "")


def _for_terminal(view: View) -> Iterator[str]:
    def cells(line: Line) -> list[str]:
        if not line.figures:
            return [""] * (len(view.columns) + 3)
        figures = zip(line.figures, view.columns.values(), strict=True)
        numbers = ("" if figure is None else f"{figure:,.{decimals}f}" for figure, decimals in figures)
        share = f"{line.share:.2%}" if line.share else ""
        return [share, text_bar(line.heat * BAR_WIDTH / BAR_CELLS), *numbers, line.reason]

    lines = list(view.lines)
    table = [["share", "", *view.columns, "reason"], *map(cells, lines)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    aligns = [str.rjust, str.ljust, *[str.rjust] * len(view.columns), str.ljust]
    for row, text in zip(table, [view.heading, *(line.text for line in lines)], strict=True):
        padded = (align(cell, width) for align, cell, width in zip(aligns, row, widths, strict=True))
        yield f"{' '.join(padded)}  {text}".rstrip()


def _for_argument(view: View) -> str:
    """Perfetto's font is proportional, but its digits are of one width. So each line begins with only those."""
    if not view.lines:
        return ""
    columns = zip(*(line.figures for line in view.lines if line.figures), strict=True)
    widths = [len(f"{max(filter(None, column), default=0):.0f}") + 2 for column in columns]
    figures = "".join(["%6.2f%%", *(f"%{width}d" for width in widths), "  "])
    indent = _FIGURE_SPACE * (7 + sum(widths) + 2)  # a point and a per cent sign are together as wide as two digits
    lines = [f"share of the SIMD cycles, {', '.join(view.columns)}, {view.heading} [stall reason]"]
    starts: dict[object, str] = {}  # many lines have the same figures
    for text, share, heat, numbers, reason in view.lines:
        text = one_line(text).replace("  ", _FIGURE_SPACE).rstrip()
        if numbers:
            if (start := starts.get((share, numbers))) is None:
                start = figures % (100 * share, *[round(number or 0) for number in numbers])
                start = starts[share, numbers] = start.replace(" ", _FIGURE_SPACE)
            lines.append(f"{start}{text}{reason and f' [{reason}]'} {'█' * round(heat * BAR_WIDTH)}".rstrip())
        else:
            lines.append(text and indent + text)
    return "\n".join(lines)
