"""Draws waves, and their markers inside them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gpu2perfetto.analysis.window import only_markers
from gpu2perfetto.model.markers import NO_VALUE, MarkerKind, MarkerRows, Markers
from gpu2perfetto.model.se_trace import CUS
from gpu2perfetto.model.table import Flags, Ints, distinct, run_starts
from gpu2perfetto.perfetto.batches import ArgColumn, Samples, Slices
from gpu2perfetto.perfetto.labels import Labels
from gpu2perfetto.tracks import schema
from gpu2perfetto.tracks.amd.labels import marker_label, wave_label
from gpu2perfetto.tracks.amd.se_tracks import SeTracks
from gpu2perfetto.tracks.budget import Tier

ABSENT = -1
STATUSES = ("finished", "unfinished")
_NO_MARKERS = Markers([], MarkerRows.empty(), np.empty(0, np.int64))


def draw_waves(se_tracks: SeTracks, kept: Flags, chunks: Iterator[Markers]) -> Flags:
    """Draw the `kept` waves that the budget admits, and return which those are."""
    capture_tracks, budget = se_tracks.capture_tracks, se_tracks.capture_tracks.budget
    drawn = kept
    if budget.is_limited:
        weight = se_tracks.summary.waves
        drawn = kept & budget.admit(Tier.LIFETIMES, kept.astype(np.int64), group=se_tracks.cohorts, weight=weight)
        capture_tracks.leave_out("waves", kept, drawn)
    pending, admission = drawn.copy(), _MarkerAdmission(se_tracks, drawn)
    for markers in chunks:
        markers = admission.admitted(markers) if budget.is_limited else markers
        marked = markers.rows.wave[run_starts(markers.rows.wave)]
        capture_tracks.gpu.add_marked(se_tracks.se, distinct(se_tracks.waves.cu[marked]).tolist())
        _draw(se_tracks, marked[pending[marked]], markers)
        _draw_values(se_tracks, markers)
        pending[marked] = False
    _draw(se_tracks, np.flatnonzero(pending), _NO_MARKERS)
    return drawn


def draw_wave(se_tracks: SeTracks, row: int) -> None:
    """Draw one wave that the budget left out."""
    _draw(se_tracks, np.array([row]), _NO_MARKERS)
    se_tracks.capture_tracks.left_out["waves"] -= 1


def _has_value(markers: Markers) -> Flags:
    named = np.array([name.kind != MarkerKind.WORD for name in markers.names], np.bool_)
    result: Flags = (markers.rows.value != NO_VALUE) & named[markers.rows.name]
    return result


class _MarkerAdmission:
    """Asks the budget about each wave's markers, when its first chunk comes. A wave with too many keeps its first."""

    def __init__(self, se_tracks: SeTracks, drawn: Flags) -> None:
        self._tracks, self._drawn = se_tracks, drawn
        self._slices_left = np.zeros(len(drawn), np.int64)

    def admitted(self, markers: Markers) -> Markers:
        se_tracks, capture_tracks = self._tracks, self._tracks.capture_tracks
        starts = run_starts(markers.rows.wave)
        marked, counts = markers.rows.wave[starts], np.diff(starts, append=len(markers.rows))
        if not markers.continues:
            totals, values = counts, np.add.reduceat(_has_value(markers), starts, dtype=np.int64)
            if markers.long_wave_markers and len(marked):
                totals, values = np.array([markers.long_wave_markers]), values * markers.long_wave_markers // counts
            weight = markers.share * se_tracks.summary.words
            allowed = capture_tracks.budget.allot(Tier.MARKERS, totals, values, se_tracks.cohorts[marked], weight)
            self._slices_left[marked] = allowed * self._drawn[marked]
            capture_tracks.cut_waves += int(np.count_nonzero((self._slices_left[marked] > 0) & (allowed < totals)))
        kept = np.minimum(counts, self._slices_left[marked])
        self._slices_left[marked] -= kept
        capture_tracks.left_out["markers"] += int((counts - kept).sum())
        return only_markers(markers, np.arange(len(markers.rows)) < np.repeat(starts + kept, counts))


def _draw(se_tracks: SeTracks, wave_rows: Ints, markers: Markers) -> None:
    """Draw waves, each followed by its markers, so that they nest. A long wave's later markers come without it."""
    if not len(wave_rows) and not len(markers.rows):
        return
    waves, rows, kernels = (
        se_tracks.waves.take(wave_rows),
        markers.rows,
        se_tracks.capture_tracks.loaded.capture.kernels,
    )
    at_waves = np.searchsorted(rows.wave, wave_rows) + np.arange(len(wave_rows))
    is_marker = np.ones(len(rows) + len(wave_rows), np.bool_)
    is_marker[at_waves] = False

    def column(of_waves: Ints | int, of_markers: Ints | int) -> Ints:
        values = np.empty(len(is_marker), np.int64)
        values[is_marker], values[at_waves] = of_markers, of_waves
        return values

    wave = column(wave_rows, rows.wave)
    cycles = column(np.maximum(waves.end - waves.begin, 0), rows.end - rows.begin)
    begin, end, arg_columns = se_tracks.times(wave, column(waves.begin, rows.begin), cycles)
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
    has_hidden = "hidden" in capture_tracks.options.tracks
    labels = [
        wave_label(kernel, capture_tracks.number, se_tracks.se, se_tracks.shift, rate, has_hidden) for kernel in kernels
    ]
    labels += [marker_label(name, {}, capture_tracks.options.redaction) for name in markers.names]
    label = len(kernels) + rows.name
    for row, texts in markers.texts.items():
        labels.append(marker_label(markers.names[rows.name[row]], texts, capture_tracks.options.redaction))
        label[row] = len(labels) - 1
    wave_labels = waves.kernel.copy()
    if capture_tracks.wave_flow and len(waves):
        first = waves.begin.argmin()
        labels.append(replace(labels[waves.kernel[first]], flows=(capture_tracks.wave_flow,)))
        wave_labels[first], capture_tracks.wave_flow = len(labels) - 1, None
    tracks, track = se_tracks.tracks(wave, schema.WAVES)
    depth = column(0, rows.depth + 1) if len(rows) else None
    se_tracks.capture_tracks.canvas.slices(
        Slices(tracks, track, begin, end, Labels.of(labels), column(wave_labels, label), arg_columns, depth)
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
