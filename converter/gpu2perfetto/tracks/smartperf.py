"""Draws a SmartPerf capture: a group for each SDK plugin, and one for the GPU's load, frequency and memory."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpu2perfetto.common.text import base_names
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.smartperf import Plugin, SdkCapture, SdkSlices
from gpu2perfetto.model.table import Ints, run_starts
from gpu2perfetto.perfetto.batches import ArgColumn, Samples, Slices
from gpu2perfetto.perfetto.canvas import ROOT, Canvas
from gpu2perfetto.perfetto.labels import Label, Labels, Unique
from gpu2perfetto.tracks import schema
from gpu2perfetto.tracks.budget import Budget, Tier
from gpu2perfetto.tracks.sources import Drawing
from gpu2perfetto.tracks.thinning import kept_samples, kept_slices, left_out

CATEGORY = "sdk"


class _PluginGroup(NamedTuple):
    """The group of one plugin of one capture."""

    track: int
    name: str


def draw(drawing: Drawing) -> Iterator[LocatedProblem]:
    canvas, budget = drawing.canvas, drawing.budget
    for capture in drawing.inputs.of(SdkCapture):
        file, shown_file = capture.file, base_names(drawing.options.redaction.file(capture.file))
        for plugin in capture.plugins:
            name = f"{plugin.name} ({shown_file})"
            group = _PluginGroup(canvas.track(ROOT, name, next(drawing.ranks)), name)
            yield from left_out(file, "SDK sample", _counters(canvas, budget, plugin, group), len(plugin.samples))
            yield from left_out(file, "SDK slice", _slices(canvas, budget, plugin, group), len(plugin.slices))
            kept, total = _unused(canvas, budget, plugin, group, capture.start_ns or 0)
            yield from left_out(file, "unused declaration", kept, total)
        if capture.gauges:
            gpu = canvas.track(ROOT, f"GPU ({shown_file})", next(drawing.ranks))
            total = sum(len(gauge.ts) for gauge in capture.gauges)
            yield from left_out(file, "GPU sample", _gauges(canvas, budget, capture, gpu), total)


def _tracks_of(ids: Ints) -> tuple[list[int], Ints]:
    """Return the distinct ids of a sorted column, and each row's position among them."""
    starts = run_starts(ids)
    return ids[starts].tolist(), np.repeat(np.arange(len(starts), dtype=np.int32), np.diff(starts, append=len(ids)))


def _counters(canvas: Canvas, budget: Budget, plugin: Plugin, group: _PluginGroup) -> int:
    samples = plugin.samples.take(kept_samples(budget, plugin.samples.id))
    ids, track = _tracks_of(samples.id)
    tracks = [
        schema.SDK_COUNTERS.counter_track(
            canvas, group.track, rank, name=plugin.counters[number], plugin=plugin.name, id=number, capture=group.name
        )
        for rank, number in enumerate(ids)
    ]
    canvas.samples(Samples(tracks, track, samples.ts, samples.value))
    return len(samples)


def _slices(canvas: Canvas, budget: Budget, plugin: Plugin, group: _PluginGroup) -> int:
    slices = plugin.slices.take(kept_slices(budget, plugin.slices.begin))
    ids, track = _tracks_of(slices.id)
    names = [plugin.slice_tracks[number] for number in ids]
    tracks = [
        schema.SDK_SLICES.track(canvas, group.track, rank, name=name, plugin=plugin.name, id=number, capture=group.name)
        for rank, (number, name) in enumerate(zip(ids, names, strict=True), len(plugin.counters))
    ]
    whole = np.where(np.abs(slices.value) <= 2**31, slices.value, 0).astype(np.int64)
    if (whole == slices.value).all() and not slices.caption.any():
        labels = Labels.of([Label(name, CATEGORY) for name in names])
        canvas.slices(Slices(tracks, track, slices.begin, slices.end, labels, track, [ArgColumn("value", whole)]))
    else:
        labels = Labels.one_by_one(len(slices), lambda row: _label(plugin, slices, row))
        canvas.slices(Slices(tracks, track, slices.begin, slices.end, labels, np.arange(len(slices))))
    return len(slices)


def _label(plugin: Plugin, slices: SdkSlices, row: int) -> Label:
    """Label a slice of the dubai variant, whose arguments are not integers."""
    start, end = (Unique(text) or None for text in plugin.captions[slices.caption[row]])
    args = {"value": float(slices.value[row]), "start": start, "end": end}
    return Label(plugin.slice_tracks[int(slices.id[row])], CATEGORY, args=args)


def _unused(canvas: Canvas, budget: Budget, plugin: Plugin, group: _PluginGroup, at_ns: int) -> tuple[int, int]:
    """Draw an instant for each object that was only declared, since Perfetto has no track without events."""
    kinds = ("counter", plugin.counters, plugin.samples.id), ("slice track", plugin.slice_tracks, plugin.slices.id)
    labels = [
        Label(names[number], CATEGORY, args={"plugin": plugin.name, "kind": kind, "id": number})
        for kind, names, used in kinds
        for number in sorted(names.keys() - used[run_starts(used)].tolist())
    ]
    if not (labels and budget.admit_one(Tier.LIFETIMES, len(labels))):
        return 0, len(labels)
    rank = len(plugin.counters) + len(plugin.slice_tracks)
    track = schema.SDK_OBJECTS.track(canvas, group.track, rank)
    canvas.labelled(track, [(at_ns, at_ns, label) for label in labels])
    return len(labels), len(labels)


def _gauges(canvas: Canvas, budget: Budget, capture: SdkCapture, group: int) -> int:
    gauges = capture.gauges
    gauge = np.repeat(np.arange(len(gauges)), [len(gauge.ts) for gauge in gauges])
    kept = kept_samples(budget, gauge)
    numbers, track = _tracks_of(gauge[kept])
    tracks = [
        canvas.counter_track(group, gauges[n].name, n, f"From {gauges[n].plugin}.", gauges[n].unit) for n in numbers
    ]
    ts, value = np.concatenate([gauge.ts for gauge in gauges]), np.concatenate([gauge.value for gauge in gauges])
    canvas.samples(Samples(tracks, track, ts[kept], value[kept]))
    return len(track)
