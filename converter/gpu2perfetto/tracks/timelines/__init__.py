"""Draws Chrome JSON timelines, and merges other Perfetto traces."""

from collections.abc import Iterator

from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.timelines import ChromeTimeline, PerfettoTimeline, Timeline
from gpu2perfetto.tracks.sources import Drawing
from gpu2perfetto.tracks.timelines.chrome import ChromeDrawer
from gpu2perfetto.tracks.timelines.merging import Merger


def draw(drawing: Drawing) -> Iterator[LocatedProblem]:
    chrome, merger = ChromeDrawer(drawing), Merger(drawing.canvas, drawing.budget, drawing.options)
    for timeline in drawing.inputs.of(Timeline):
        shift = drawing.placement.shift_of(timeline)
        if isinstance(timeline, ChromeTimeline):
            yield from chrome.draw(timeline, shift)
        elif isinstance(timeline, PerfettoTimeline):
            yield from merger.merge(timeline, shift)
