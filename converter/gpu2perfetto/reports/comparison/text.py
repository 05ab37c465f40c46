"""Lays out the sections of one kernel's comparison, for text and Markdown."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from gpu2perfetto.common.text import counted, shortened
from gpu2perfetto.model.comparison import (
    BoundChange,
    FigureChange,
    InstructionPair,
    KernelComparison,
    LoopPair,
    PairedInstruction,
    ReasonChange,
    RegionChange,
)
from gpu2perfetto.reports.comparison.sentences import (
    figure_name,
    fine_percent,
    kernel_title,
    loop_place,
    region_name,
    step_title,
)
from gpu2perfetto.reports.pages import Section

LONGEST_TEXT = 44
WHOLE_BODY_FACTOR = 4  # a loop's body is shown whole if it has at most this many times --top rows
_HEADER = ("A", "B", "change", "")
_TITLES = {
    "source line": "Source lines",
    "instruction": "Instructions",
    "marker": "Marker scopes",
    "class": "Classes",
    "state": "States",
    "pipe": "Busy pipes (modelled)",
}
_SUMMARY_NAMES = {"instructions": "instructions of a traced wave", "waves": "waves on the traced SEs"}


def kernel_sections(kernel: KernelComparison, top: int) -> Iterator[Section]:
    yield Section(kernel_title(kernel), kernel.findings, major=True)
    steps = sorted(kernel.sweep, key=lambda step: -abs(step.change))[:top]
    rows = [[_number(s.a), _number(s.b), fine_percent(s.change, "+"), step_title(s)] for s in steps if s.change]
    yield Section("The paired dispatches, in cycles", header=["A", "B", "change", "in B"], rows=rows)
    if not kernel.changes:
        return
    bounds = [[*_cells(row), row.bound] for row in kernel.bounds]
    doubt = "may be noise too" if kernel.verdict.outcome else "cover only what was measured"
    notes = [] if kernel.verdict.significant else [f"The changes in this table and those below {doubt}."]
    yield Section("Bounds (modelled), in cycles of the dispatch", notes, [*_HEADER, "bound"], bounds)
    yield _regions(kernel.regions, top)
    if loop := kernel.main_loop:
        reasons = [[*_cells(row), row.reason] for row in loop.reasons]
        yield Section("The main loop, in cycles of one iteration", header=[*_HEADER, "reason"], rows=reasons)
        yield _body(loop.body, top)
    yield _other_loops([loop for loop in kernel.loops if not loop.main][:top])
    for section, title in _TITLES.items():
        if any(row.kind == section for row in kernel.regions):  # the marker scopes are among the regions
            continue
        rows = [[*_cells(row), figure_name(row)] for row in kernel.figures if row.section == section and row.change]
        yield Section(f"{title}, in cycles of the dispatch", header=[*_HEADER, "name"], rows=rows[:top])
    summary = [[*_cells(r), _SUMMARY_NAMES.get(r.name, r.name)] for r in kernel.figures if r.section == "summary"]
    yield Section("Summary", header=[*_HEADER, "name"], rows=summary)


def _number(value: float, sign: str = "") -> str:
    return f"{value:{sign},.0f}" if abs(value) >= 10 or value == int(value) else f"{value:{sign},.2f}".rstrip("0")


def _cells(row: BoundChange | ReasonChange | FigureChange) -> list[str]:
    ratio = fine_percent(row.change / row.a, "+") if row.a else "-"
    return [_number(row.a), _number(row.b), _number(row.change, "+"), ratio]


def _regions(regions: Sequence[RegionChange], top: int) -> Section:
    largest = sorted(regions, key=lambda row: -abs((row.b or 0) - (row.a or 0)))[:top]
    rows = [
        [
            *("-" if cycles is None else _number(cycles) for cycles in (row.a, row.b)),
            "-" if row.change is None else _number(row.change, "+"),
            fine_percent(row.change / row.a, "+") if row.a and row.change is not None else "-",
            *("-" if length is None else _number(length) for length in (row.length_a, row.length_b)),
            row.kind,
            region_name(row),
        ]
        for row in regions
        if row in largest
    ]
    header = [*_HEADER, "once in A", "once in B", "kind", "name"]
    return Section("Regions, in cycles of the dispatch and of one execution", header=header, rows=rows)


def _other_loops(loops: Sequence[LoopPair]) -> Section:
    rows = [
        [
            *(_number(side.cycles) if side else "-" for side in (loop.a, loop.b)),
            "-" if loop.change is None else fine_percent(loop.change, "+"),
            *(loop_place(side) if side else "" for side in (loop.a, loop.b)),
        ]
        for loop in loops
    ]
    return Section("Other loops, in cycles of one iteration", header=["A", "B", "change", "in A", "in B"], rows=rows)


def _body(body: Sequence[InstructionPair], top: int) -> Section:
    """Sets the bodies side by side. A long one shows its largest changes, and a row for each stretch between them."""
    is_whole = len(body) <= WHOLE_BODY_FACTOR * top
    largest = sorted(range(len(body)), key=lambda at: (-abs(body[at].change), -_cycles(body[at].a)))
    shown = set(largest if is_whole else largest[:top])
    rows = []
    for is_shown, positions in groupby(range(len(body)), key=shown.__contains__):
        pairs = [body[position] for position in positions]
        rows += [_pair_cells(pair) for pair in pairs] if is_shown or len(pairs) == 1 else [_stretch_cells(pairs)]
    hint = [] if is_whole else [f"--top {-(-len(body) // WHOLE_BODY_FACTOR)} shows every instruction."]
    header = ["A", "B", "change", "in A", "in B"]
    return Section("The two loop bodies, in cycles of one iteration", hint, header, rows)


def _cycles(instruction: PairedInstruction | None) -> float:
    return instruction.cycles if instruction else 0


def _pair_cells(pair: InstructionPair) -> list[str]:
    sides = pair.a, pair.b
    moved = "" if pair.moved_pc is None else f"(moved {'to' if pair.a else 'from'} {pair.moved_pc:#x})"
    return [
        *(f"{side.cycles:,.0f}" if side else "" for side in sides),
        f"{round(pair.change):+,}",
        *(shortened(side.text or f"{side.pc:#x}", LONGEST_TEXT) if side else moved for side in sides),
    ]


def _stretch_cells(pairs: Sequence[InstructionPair]) -> list[str]:
    sides = [pair.a for pair in pairs if pair.a], [pair.b for pair in pairs if pair.b]
    return [
        *(f"{sum(row.cycles for row in side):,.0f}" if side else "" for side in sides),
        f"{round(sum(pair.change for pair in pairs)):+,}",
        *(f"… {counted(len(side), 'instruction')}" if side else "" for side in sides),
    ]
