"""Has each kind of input draw its sources, and says where their clocks do not agree."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.common.options import Options
from gpu2perfetto.inputs.registry import kinds_with_sources
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.sources import BOOTTIME, PlacedSource, SourcePlacement
from gpu2perfetto.perfetto.canvas import Canvas
from gpu2perfetto.tracks.amd.captures import Drawn
from gpu2perfetto.tracks.amd.layout import Layout
from gpu2perfetto.tracks.amd.ruler import Ruler
from gpu2perfetto.tracks.budget import Budget

FIRST_RANK = 1_000_000  # of the sources' top-level groups, which come after those of the GPUs
LAST_RANK = 2_000_000
LATEST_NS = 2**63 - 1
SAME_RUN_NS = 600 * 10**9  # inputs further apart than this hardly share the clock that they both name


@dataclass(eq=False)
class Drawing:
    """A kind of input draws its sources with this, once the captures are `drawn` on the `ruler`.

    `start_ns` is where those begin, or 0 if there are none. A top-level group takes the next of `ranks`, which keeps
    groups of one name apart.
    """

    canvas: Canvas
    budget: Budget
    inputs: Inputs
    options: Options
    ruler: Ruler
    drawn: list[Drawn]
    start_ns: int
    layout: Layout
    ranks: Iterator[int] = field(default_factory=lambda: count(FIRST_RANK))

    @cached_property
    def placement(self) -> SourcePlacement:
        return self.inputs.placement


def draw_sources(drawing: Drawing) -> list[LocatedProblem]:
    """Draw the other inputs, and return what was guessed or left out."""
    problems = list(_unrelated_clocks(drawing))
    for placed in drawing.placement.moved:
        _check_fit(placed)
    for kind in kinds_with_sources(drawing.inputs):
        problems += kind.drawer.draw(drawing)
    return problems


def _check_fit(placed: PlacedSource) -> None:
    file = placed.source.file
    if placed.start_ns < 0:
        needed = (placed.clock.offset_ns or 0) - placed.start_ns
        raise InputError(file, f"would begin {-placed.start_ns:,} ns before time 0; give --offset {needed} or more")
    if max(placed.end_ns, placed.shift_ns) > LATEST_NS:
        raise InputError(file, "would end after the last time that a trace can hold; give a lower --offset")


def _unrelated_clocks(drawing: Drawing) -> Iterator[LocatedProblem]:
    if drawing.options.offset is not None or not drawing.placement.moved:
        return
    reference, base, begin, moved = _reference(drawing)
    for placed in moved:
        start, file = placed.start_ns, placed.source.file
        advice = f"--offset {begin - start} makes them begin together" if begin != start else "--offset moves it"
        if placed.base is None or placed.base != base:
            together = "they are drawn from the same start" if begin == start else "it keeps its own times"
            cause = f"its clock cannot be related to that of {reference}, so {together}; {advice}"
            yield LocatedProblem("clocks_unrelated", cause, file)
        elif (gap := max(start - begin, begin - placed.end_ns)) > SAME_RUN_NS:
            cause = f"lies {gap // 10**9:,} s away from {reference}, so it may be from another run or machine; {advice}"
            yield LocatedProblem("clocks_unrelated", cause, file)


def _reference(drawing: Drawing) -> tuple[str, str | None, int, list[PlacedSource]]:
    """Give the name, clock and start of the input that the moved sources are held against, and those sources."""
    inputs, fixed, moved = drawing.inputs, drawing.placement.fixed, drawing.placement.moved
    if inputs.captures:
        have_times = drawing.options.time != "cycles" and inputs.captures_have_host_times
        return "the thread traces", BOOTTIME if have_times else None, drawing.start_ns, moved
    if starts := [dispatch.start_ns for trace in inputs.kernel_traces for dispatch in trace.dispatches]:
        return "the kernel trace", BOOTTIME, min(starts), moved
    first = (fixed or moved)[0]
    return first.source.file, first.base, first.start_ns, [placed for placed in moved if placed is not first]
