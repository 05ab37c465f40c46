"""Draws waves, and their markers inside them."""

from collections.abc import Iterator

import numpy as np

from gpu2perfetto.analysis.window import only_markers
from gpu2perfetto.emit import colours
from gpu2perfetto.emit.batches import Note, Samples, Slices
from gpu2perfetto.emit.budget import Tier
from gpu2perfetto.emit.labels import Label, Labels, Unique
from gpu2perfetto.emit.stage import Lane, Rank, Stage
from gpu2perfetto.model.engine import CUS
from gpu2perfetto.model.markers import NO_VALUE, MarkerKind, MarkerName, MarkerRows, Markers
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.table import Flags, Ints, run_starts

ABSENT = -1
STATUSES = ("finished", "unfinished")
_NO_MARKERS = Markers([], MarkerRows.empty(), np.empty(0, np.int64))


def draw_waves(stage: Stage, kept: Flags, chunks: Iterator[Markers]) -> tuple[Flags, list[Problem]]:
    """Returns which waves were drawn, and the markers' problems."""
    scene = stage.scene
    drawn = scene.budget.admit(Tier.LIFETIMES, kept.astype(np.int64), group=stage.cohorts) & kept
    scene.leave_out("waves", kept, drawn)
    pending = drawn.copy()
    problems = []
    for markers in chunks:
        problems += markers.problems
        markers = _admitted(stage, markers, drawn)
        own = np.unique(markers.rows.wave)
        _draw(stage, own, markers)
        _draw_values(stage, markers)
        pending[own] = False
    _draw(stage, np.flatnonzero(pending), _NO_MARKERS)
    return drawn, problems


def _has_value(markers: Markers) -> Flags:
    named = np.array([name.kind != MarkerKind.WORD for name in markers.names], np.bool_)
    result: Flags = (markers.rows.value != NO_VALUE) & named[markers.rows.name]
    return result


def _admitted(stage: Stage, markers: Markers, drawn: Flags) -> Markers:
    own, wave = np.unique(markers.rows.wave, return_inverse=True)
    counts, values = np.bincount(wave), np.bincount(wave[_has_value(markers)], minlength=len(own))
    cohorts = np.unique(stage.cohorts[own], return_inverse=True)[1]
    admitted = stage.scene.budget.admit(Tier.MARKERS, counts, values, cohorts) & drawn[own]
    stage.scene.leave_out("markers", counts, admitted)
    return only_markers(markers, admitted[wave])


def _draw(stage: Stage, own: Ints, markers: Markers) -> None:
    """The waves `own`, each followed by its markers, so that Perfetto nests them."""
    if not len(own):
        return
    waves, rows, kernels = stage.waves.take(own), markers.rows, stage.scene.subject.capture.kernels
    before = np.searchsorted(rows.wave, own)

    def column(of_waves: Ints | int, of_markers: Ints | int) -> Ints:
        return np.insert(np.broadcast_to(of_markers, len(rows)).astype(np.int64), before, of_waves)

    wave = column(own, rows.wave)
    begin, end, notes = stage.times(
        wave, column(waves.begin, rows.begin), column(np.maximum(waves.end, waves.begin), rows.end)
    )
    notes += [Note("wave", stage.first_id + wave)]
    place = {"cu": waves.cu, "simd": waves.simd, "slot": waves.slot, "begin_cycle": waves.begin, "end_cycle": waves.end}
    notes += [Note(name, column(values, ABSENT), ABSENT) for name, values in place.items()]
    notes += [Note("status", column(~waves.finished, ~rows.finished), texts=STATUSES)]
    if len(rows):
        notes += [
            Note("depth", column(ABSENT, rows.depth), ABSENT),
            Note("value", column(NO_VALUE, rows.value), NO_VALUE),
        ]
    for name, values in markers.facts.items() if len(markers.described) else ():
        spread = np.full(len(rows), NO_VALUE)
        spread[markers.described] = values
        notes.append(Note(name, column(NO_VALUE, spread), NO_VALUE, address=name.startswith("address")))

    facts = {"capture": stage.scene.number, "se": stage.se, "rate": stage.clock.rate if stage.clock.curve else None}
    labels = [Label(kernel.name, "wave", colours.PALE_BLUE, facts) for kernel in kernels]
    labels += [_label(stage, name, {}) for name in markers.names]
    label = len(kernels) + rows.name
    for row, texts in markers.texts.items():
        labels.append(_label(stage, markers.names[rows.name[row]], texts))
        label[row] = len(labels) - 1
    tracks, track = stage.tracks(wave, Lane.WAVES)
    depth = column(0, rows.depth + 1) if len(rows) else None
    stage.scene.canvas.slices(
        Slices(tracks, track, begin, end, Labels.of(labels), column(waves.kernel, label), notes, depth)
    )


def _label(stage: Stage, name: MarkerName, texts: dict[str, str]) -> Label:
    facts = {"location": stage.scene.source(name.location), **{key: Unique(text) for key, text in texts.items()}}
    return Label(name.name, name.kind.name.lower(), facts=facts)


def _draw_values(stage: Stage, markers: Markers) -> None:
    rows = markers.rows.take(_has_value(markers))
    if not len(rows):
        return
    series = rows.name * CUS + stage.waves.cu[rows.wave]
    order = np.lexsort((rows.begin, series))
    series, rows, canvas = series[order], rows.take(order), stage.scene.canvas
    group = canvas.track(stage.scene.gpu, "Marker values", Rank.MARKER_VALUES)
    starts = run_starts(series)
    tracks = [
        canvas.counter_track(group, f"{markers.names[name].name} ({stage.cu_title(cu)})", stage.cu_rank(cu))
        for name, cu in (divmod(key, CUS) for key in series[starts].tolist())
    ]
    canvas.samples(Samples(tracks, np.searchsorted(series[starts], series), stage.clock(rows.begin), rows.value))
