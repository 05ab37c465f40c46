"""Keeps what overlaps a range of cycles. It comes after analysis, which needs whole waves."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gpu2perfetto.model.analysed import Analysed, Waits
from gpu2perfetto.model.markers import Markers
from gpu2perfetto.model.table import Flags
from gpu2perfetto.selection import Window


def clipped(analysed: Analysed, window: Window) -> Analysed:
    engine, iterations, busy = analysed.engine, analysed.iterations, analysed.busy
    states, counters, other = engine.states, engine.counters, engine.other_simd

    def markers() -> Iterator[Markers]:
        return (only_markers(chunk, window.overlaps(chunk.rows.begin, chunk.rows.end)) for chunk in engine.markers())

    inside = replace(
        engine,
        states=states.take(window.overlaps(states.time, states.time + states.duration)),
        counters=counters.take(window.overlaps(counters.time, counters.time)),
        other_simd=other.take(window.overlaps(other.time, other.time + other.duration)),
        events=[event for event in engine.events if window.begin <= event.time < window.end],
        markers=markers,
    )
    analysed = replace(
        analysed,
        engine=inside,
        iterations=iterations.take(window.overlaps(iterations.begin, iterations.end)),
        busy=busy.take(window.overlaps(busy.begin, busy.end)),
    )
    instructions = engine.instructions
    return only_instructions(analysed, window.overlaps(instructions.time, instructions.time + instructions.duration))


def only_instructions(analysed: Analysed, kept: Flags) -> Analysed:
    """Drop the other instructions, and the waits that involve them."""
    if kept.all():
        return analysed
    waits = analysed.waits.take(kept[analysed.waits.memory] & kept[analysed.waits.wait])
    row = np.cumsum(kept, dtype=np.int32) - 1
    return replace(
        analysed,
        engine=replace(analysed.engine, instructions=analysed.engine.instructions.take(kept)),
        idle=analysed.idle[kept],
        hidden=analysed.hidden[kept],
        waits=Waits(row[waits.memory], row[waits.wait], waits.counter),
    )


def only_markers(markers: Markers, kept: Flags) -> Markers:
    if kept.all():
        return markers
    row, described = np.cumsum(kept) - 1, kept[markers.described]
    return replace(
        markers,
        rows=markers.rows.take(kept),
        described=row[markers.described[described]],
        facts={name: values[described] for name, values in markers.facts.items()},
        texts={int(row[old]): texts for old, texts in markers.texts.items() if kept[old]},
    )
