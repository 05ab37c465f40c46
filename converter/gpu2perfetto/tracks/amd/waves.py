"""Draws waves, and their markers inside them."""

from collections.abc import Iterator

import numpy as np

from gpu2perfetto.analysis.window import only_markers
from gpu2perfetto.model.markers import NO_VALUE, MarkerKind, MarkerName, MarkerRows, Markers
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.se_trace import CUS
from gpu2perfetto.model.table import Flags, Ints, run_starts
from gpu2perfetto.perfetto import colours
from gpu2perfetto.perfetto.batches import ArgColumn, Samples, Slices
from gpu2perfetto.perfetto.labels import Label, Labels, Unique
from gpu2perfetto.tracks.amd.layout import Lane, Rank, SeTracks
from gpu2perfetto.tracks.budget import Tier

ABSENT = -1
STATUSES = ("finished", "unfinished")
_NO_MARKERS = Markers([], MarkerRows.empty(), np.empty(0, np.int64))


def draw_waves(se_tracks: SeTracks, kept: Flags, chunks: Iterator[Markers]) -> tuple[Flags, list[Problem]]:
    """Returns which waves were drawn, and the markers' problems."""
    capture_tracks = se_tracks.capture_tracks
    drawn = capture_tracks.budget.admit(Tier.LIFETIMES, kept.astype(np.int64), group=se_tracks.cohorts) & kept
    capture_tracks.leave_out("waves", kept, drawn)
    pending = drawn.copy()
    problems = []
    for markers in chunks:
        problems += markers.problems
        markers = _admitted(se_tracks, markers, drawn)
        own = np.unique(markers.rows.wave)
        _draw(se_tracks, own, markers)
        _draw_values(se_tracks, markers)
        pending[own] = False
    _draw(se_tracks, np.flatnonzero(pending), _NO_MARKERS)
    return drawn, problems


def _has_value(markers: Markers) -> Flags:
    named = np.array([name.kind != MarkerKind.WORD for name in markers.names], np.bool_)
    result: Flags = (markers.rows.value != NO_VALUE) & named[markers.rows.name]
    return result


def _admitted(se_tracks: SeTracks, markers: Markers, drawn: Flags) -> Markers:
    own, wave = np.unique(markers.rows.wave, return_inverse=True)
    counts, values = np.bincount(wave), np.bincount(wave[_has_value(markers)], minlength=len(own))
    cohorts = np.unique(se_tracks.cohorts[own], return_inverse=True)[1]
    admitted = se_tracks.capture_tracks.budget.admit(Tier.MARKERS, counts, values, cohorts) & drawn[own]
    se_tracks.capture_tracks.leave_out("markers", counts, admitted)
    return only_markers(markers, admitted[wave])


def _draw(se_tracks: SeTracks, own: Ints, markers: Markers) -> None:
    """The waves `own`, each followed by its markers, so that Perfetto nests them."""
    if not len(own):
        return
    waves, rows, kernels = se_tracks.waves.take(own), markers.rows, se_tracks.capture_tracks.loaded.capture.kernels
    before = np.searchsorted(rows.wave, own)

    def column(of_waves: Ints | int, of_markers: Ints | int) -> Ints:
        return np.insert(np.broadcast_to(of_markers, len(rows)).astype(np.int64), before, of_waves)

    wave = column(own, rows.wave)
    begin, end, arg_columns = se_tracks.times(
        wave, column(waves.begin, rows.begin), column(np.maximum(waves.end, waves.begin), rows.end)
    )
    arg_columns += [ArgColumn("wave", se_tracks.first_id + wave)]
    location = {
        "cu": waves.cu,
        "simd": waves.simd,
        "slot": waves.slot,
        "begin_cycle": waves.begin,
        "end_cycle": waves.end,
    }
    arg_columns += [ArgColumn(name, column(values, ABSENT), ABSENT) for name, values in location.items()]
    arg_columns += [ArgColumn("status", column(~waves.finished, ~rows.finished), texts=STATUSES)]
    if len(rows):
        arg_columns += [
            ArgColumn("depth", column(ABSENT, rows.depth), ABSENT),
            ArgColumn("value", column(NO_VALUE, rows.value), NO_VALUE),
        ]
    for name, values in markers.args.items() if len(markers.described) else ():
        spread = np.full(len(rows), NO_VALUE)
        spread[markers.described] = values
        arg_columns.append(ArgColumn(name, column(NO_VALUE, spread), NO_VALUE, address=name.startswith("address")))

    args = {
        "capture": se_tracks.capture_tracks.number,
        "se": se_tracks.se,
        "rate": se_tracks.clock.rate if se_tracks.clock.curve else None,
    }
    labels = [Label(kernel.name, "wave", colours.PALE_BLUE, args) for kernel in kernels]
    labels += [_label(se_tracks, name, {}) for name in markers.names]
    label = len(kernels) + rows.name
    for row, texts in markers.texts.items():
        labels.append(_label(se_tracks, markers.names[rows.name[row]], texts))
        label[row] = len(labels) - 1
    tracks, track = se_tracks.tracks(wave, Lane.WAVES)
    depth = column(0, rows.depth + 1) if len(rows) else None
    se_tracks.capture_tracks.canvas.slices(
        Slices(tracks, track, begin, end, Labels.of(labels), column(waves.kernel, label), arg_columns, depth)
    )


def _label(se_tracks: SeTracks, name: MarkerName, texts: dict[str, str]) -> Label:
    args = {
        "location": se_tracks.capture_tracks.source(name.location),
        **{key: Unique(text) for key, text in texts.items()},
    }
    return Label(name.name, name.kind.name.lower(), args=args)


def _draw_values(se_tracks: SeTracks, markers: Markers) -> None:
    rows = markers.rows.take(_has_value(markers))
    if not len(rows):
        return
    series = rows.name * CUS + se_tracks.waves.cu[rows.wave]
    order = np.lexsort((rows.begin, series))
    series, rows, canvas = series[order], rows.take(order), se_tracks.capture_tracks.canvas
    group = canvas.track(se_tracks.capture_tracks.gpu, "Marker values", Rank.MARKER_VALUES)
    starts = run_starts(series)
    tracks = [
        canvas.counter_track(group, f"{markers.names[name].name} ({se_tracks.cu_title(cu)})", se_tracks.cu_rank(cu))
        for name, cu in (divmod(key, CUS) for key in series[starts].tolist())
    ]
    canvas.samples(Samples(tracks, np.searchsorted(series[starts], series), se_tracks.clock(rows.begin), rows.value))
