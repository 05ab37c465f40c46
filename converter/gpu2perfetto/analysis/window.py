"""Keeps what a unit owns, and what overlaps the user's range. It comes after analysis, which needs the context."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gpu2perfetto.model.markers import Markers
from gpu2perfetto.model.se_analysis import SeAnalysis, Waits
from gpu2perfetto.model.se_trace import Counters, Instructions, OtherSimd
from gpu2perfetto.model.table import Flags, picker
from gpu2perfetto.model.unit import Crossings, Unit, Window


def shown_part(analysis: SeAnalysis, crossings: Crossings, unit: Unit, window: Window) -> tuple[SeAnalysis, Crossings]:
    if unit.count == 1 and not window:
        return analysis, crossings
    instructions = analysis.se_trace.instructions
    kept = unit.owned.holds(instructions.time)
    if unit.count > 1:
        analysis = _without_context(analysis, unit)
    if window:
        kept &= window.overlaps(instructions.time, instructions.time + instructions.duration)
        analysis = _clipped(analysis, window)
    return only_instructions(analysis, kept), only_crossings(crossings, kept)


def _without_context(analysis: SeAnalysis, unit: Unit) -> SeAnalysis:
    """Drop what belongs to other units. A busy period is divided where it passes into the next one."""
    se_trace, busy = analysis.se_trace, analysis.busy
    if not unit.is_first:
        se_trace = replace(se_trace, counters=Counters.empty(), other_simd=OtherSimd.empty(), events=[], problems=[])
        se_trace = replace(se_trace, markers=lambda: iter(()))
    busy = replace(busy, begin=np.maximum(busy.begin, unit.owned.begin), end=np.minimum(busy.end, unit.owned.end))
    return replace(analysis, se_trace=se_trace, busy=busy.take(busy.begin < busy.end))


def _clipped(analysis: SeAnalysis, window: Window) -> SeAnalysis:
    """Keep the records that overlap the window. The instructions are left as they are."""
    se_trace, iterations, busy = analysis.se_trace, analysis.iterations, analysis.busy
    states, counters, other = se_trace.states, se_trace.counters, se_trace.other_simd

    def markers() -> Iterator[Markers]:
        return (only_markers(chunk, window.overlaps(chunk.rows.begin, chunk.rows.end)) for chunk in se_trace.markers())

    inside = replace(
        se_trace,
        states=states.take(window.overlaps(states.time, states.time + states.duration)),
        counters=counters.take(window.overlaps(counters.time, counters.time)),
        other_simd=other.take(window.overlaps(other.time, other.time + other.duration)),
        events=[event for event in se_trace.events if window.begin <= event.time < window.end],
        markers=markers,
    )
    return replace(
        analysis,
        se_trace=inside,
        iterations=iterations.take(window.overlaps(iterations.begin, iterations.end)),
        busy=busy.take(window.overlaps(busy.begin, busy.end)),
    )


def only_instructions(analysis: SeAnalysis, kept: Flags) -> SeAnalysis:
    """Drop the other instructions, and the waits that involve them."""
    if kept.all():
        return analysis
    waits = analysis.waits.take(kept.take(analysis.waits.memory) & kept.take(analysis.waits.wait))
    pick, new_row = picker(kept), np.empty(len(kept), np.int32)
    new_row[kept] = np.arange(np.count_nonzero(kept), dtype=np.int32)
    instructions = Instructions(*map(pick, vars(analysis.se_trace.instructions).values()))
    return replace(
        analysis,
        se_trace=replace(analysis.se_trace, instructions=instructions),
        idle=pick(analysis.idle),
        hidden=pick(analysis.hidden),
        reason=pick(analysis.reason),
        waits=Waits(new_row.take(waits.memory), new_row.take(waits.wait), waits.counter),
    )


def only_crossings(crossings: Crossings, kept: Flags) -> Crossings:
    """Keep the crossings of the instructions that `only_instructions` keeps."""
    crossings = crossings.take(kept[crossings.instruction])
    if not len(crossings):
        return crossings
    return replace(crossings, instruction=np.searchsorted(np.flatnonzero(kept), crossings.instruction))


def only_markers(markers: Markers, kept: Flags) -> Markers:
    if kept.all():
        return markers
    row, described = np.cumsum(kept) - 1, kept[markers.described]
    return replace(
        markers,
        rows=markers.rows.take(kept),
        described=row[markers.described[described]],
        args={name: values[described] for name, values in markers.args.items()},
        texts={int(row[old]): texts for old, texts in markers.texts.items() if kept[old]},
    )
