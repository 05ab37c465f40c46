"""Draws waves, and their markers inside them."""

from collections.abc import Iterator

import numpy as np

from gpu2perfetto.analysis.window import only_markers
from gpu2perfetto.model.markers import NO_VALUE, MarkerKind, MarkerRows, Markers
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.se_trace import CUS
from gpu2perfetto.model.table import Flags, Ints, run_starts
from gpu2perfetto.perfetto.batches import ArgColumn, Samples, Slices
from gpu2perfetto.perfetto.labels import Labels
from gpu2perfetto.tracks import schema
from gpu2perfetto.tracks.amd.labels import marker_label, wave_label
from gpu2perfetto.tracks.amd.se_tracks import SeTracks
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
        marked = np.unique(markers.rows.wave)
        capture_tracks.gpu.add_marked(se_tracks.se, np.unique(se_tracks.waves.cu[marked]).tolist())
        _draw(se_tracks, marked, markers)
        _draw_values(se_tracks, markers)
        pending[marked] = False
    _draw(se_tracks, np.flatnonzero(pending), _NO_MARKERS)
    return drawn, problems


def _has_value(markers: Markers) -> Flags:
    named = np.array([name.kind != MarkerKind.WORD for name in markers.names], np.bool_)
    result: Flags = (markers.rows.value != NO_VALUE) & named[markers.rows.name]
    return result


def _admitted(se_tracks: SeTracks, markers: Markers, drawn: Flags) -> Markers:
    marked, wave = np.unique(markers.rows.wave, return_inverse=True)
    counts, values = np.bincount(wave), np.bincount(wave[_has_value(markers)], minlength=len(marked))
    cohorts = np.unique(se_tracks.cohorts[marked], return_inverse=True)[1]
    admitted = se_tracks.capture_tracks.budget.admit(Tier.MARKERS, counts, values, cohorts) & drawn[marked]
    se_tracks.capture_tracks.leave_out("markers", counts, admitted)
    return only_markers(markers, admitted[wave])


def _draw(se_tracks: SeTracks, wave_rows: Ints, markers: Markers) -> None:
    """Waves, each followed by its markers, so that Perfetto nests them."""
    if not len(wave_rows):
        return
    waves, rows, kernels = (
        se_tracks.waves.take(wave_rows),
        markers.rows,
        se_tracks.capture_tracks.loaded.capture.kernels,
    )
    before = np.searchsorted(rows.wave, wave_rows)

    def column(of_waves: Ints | int, of_markers: Ints | int) -> Ints:
        return np.insert(np.broadcast_to(of_markers, len(rows)).astype(np.int64), before, of_waves)

    wave = column(wave_rows, rows.wave)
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

    capture_tracks, rate = se_tracks.capture_tracks, se_tracks.clock.rate if se_tracks.clock.curve else None
    labels = [
        wave_label(kernel, capture_tracks.number, se_tracks.se, rate, "hidden" in capture_tracks.options.tracks)
        for kernel in kernels
    ]
    labels += [marker_label(name, {}, capture_tracks.options.redaction) for name in markers.names]
    label = len(kernels) + rows.name
    for row, texts in markers.texts.items():
        labels.append(marker_label(markers.names[rows.name[row]], texts, capture_tracks.options.redaction))
        label[row] = len(labels) - 1
    tracks, track = se_tracks.tracks(wave, schema.WAVES)
    depth = column(0, rows.depth + 1) if len(rows) else None
    se_tracks.capture_tracks.canvas.slices(
        Slices(tracks, track, begin, end, Labels.of(labels), column(waves.kernel, label), arg_columns, depth)
    )


def _draw_values(se_tracks: SeTracks, markers: Markers) -> None:
    rows = markers.rows.take(_has_value(markers))
    if not len(rows):
        return
    series = rows.name * CUS + se_tracks.waves.cu[rows.wave]
    order = np.lexsort((rows.begin, series))
    series, rows, canvas = series[order], rows.take(order), se_tracks.capture_tracks.canvas
    starts = run_starts(series)
    tracks = [
        se_tracks.capture_tracks.gpu.marker_values(se_tracks.se, cu, markers.names[name].name)
        for name, cu in (divmod(key, CUS) for key in series[starts].tolist())
    ]
    canvas.samples(Samples(tracks, np.searchsorted(series[starts], series), se_tracks.clock(rows.begin), rows.value))
