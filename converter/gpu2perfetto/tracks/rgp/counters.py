"""Draws a recording's named counters, and the number of waves on each SE."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gpu2perfetto.analysis.residency import resident_waves
from gpu2perfetto.analysis.sampled_counters import interval_starts
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.recording import SampledCounter
from gpu2perfetto.model.table import Ints
from gpu2perfetto.perfetto.batches import ArgColumn, Samples
from gpu2perfetto.tracks import schema
from gpu2perfetto.tracks.budget import Tier
from gpu2perfetto.tracks.rgp.recording_tracks import RecordingTracks
from gpu2perfetto.tracks.thinning import left_out


def draw_named_counters(tracks: RecordingTracks) -> Iterator[LocatedProblem]:
    """Draw each value at the start of the interval that it counts, since Perfetto holds a value from its time on."""
    recording = tracks.recording
    if tracks.axis.ticks is None or not (len(recording.sample_ticks) and recording.counters):
        return
    begin, end = tracks.axis.ticks(interval_starts(recording.sample_ticks)), tracks.axis.ticks(recording.sample_ticks)
    rows, series = np.flatnonzero(tracks.in_window(begin, end)), list(_series(recording.counters))
    if not len(rows):
        return
    # All or none, since sums over some of the samples would mislead.
    samples, weight = len(rows) * len(series), recording.divisible_counts[1]
    if not tracks.drawing.budget.admit(Tier.COUNTERS, np.zeros(1, np.int64), samples + len(series), weight=weight)[0]:
        yield from left_out(recording.file, "counter sample", 0, samples)
        return
    ts, closing = np.append(begin[rows], end[rows[-1]]), np.arange(len(rows) + 1) == len(rows)
    group = tracks.gpu.child(schema.RGP_COUNTERS_GROUP)
    for position, (name, counter, is_component) in enumerate(series):
        parent = schema.RGP_COMPONENTS_GROUP.track(tracks.drawing.canvas, group) if is_component else group
        about = tracks.drawing.canvas.clean(counter.description).replace(schema.VIEW_MARK, "")
        kind = replace(schema.RGP_COUNTERS, about=f"{about} {schema.RGP_COUNTERS.about}".lstrip())
        axis = counter.unit or "", counter.group and f"{counter.group} {counter.unit}"
        track = kind.counter_track(tracks.drawing.canvas, parent, position, axis, name=name, unit=counter.unit)
        arg_columns = [ArgColumn("closing", closing.astype(np.int64), absent=0)]
        values = np.append(counter.values[rows], 0.0)
        tracks.drawing.canvas.samples(Samples([track], np.zeros(len(ts), np.int8), ts, values, arg_columns))


def _series(counters: list[SampledCounter]) -> Iterator[tuple[str, SampledCounter, bool]]:
    """Each name, its counter, and whether that is a component. Components take their counter's name too."""
    yield from ((counter.name, counter, False) for counter in counters)
    for counter in counters:
        yield from ((f"{counter.name}: {component.name}", component, True) for component in counter.components)


def draw_occupancy(tracks: RecordingTracks) -> Iterator[LocatedProblem]:
    """Draw the number of waves on each SE. All of the file's count, since dispatches that overlap share the SE."""
    for se, residence in tracks.recording.residence.items():
        if se not in tracks.drawing.options.se or not len(residence.begin):
            continue
        cycles, resident = resident_waves(*residence)
        ts = tracks.axis.clocks[se](cycles)
        ts, resident = _in_window(tracks, ts, resident)
        if tracks.drawing.budget.admit_one(Tier.COUNTERS, samples=len(ts)):
            tracks.drawing.canvas.samples(Samples([tracks.gpu.occupancy(se)], np.zeros(len(ts), np.int8), ts, resident))
        else:
            yield from left_out(tracks.recording.file, "occupancy sample", 0, len(ts))


def _in_window(tracks: RecordingTracks, ts: Ints, resident: Ints) -> tuple[Ints, Ints]:
    """The samples in the window. The level at its begin is carried in, and none is left standing after its end."""
    if tracks.window is None:
        return ts, resident
    begin, end = tracks.window
    first, stop = max(0, int(ts.searchsorted(begin, "right")) - 1), int(ts.searchsorted(end))
    return np.append(np.maximum(ts[first:stop], begin), end), np.append(resident[first:stop], 0)
