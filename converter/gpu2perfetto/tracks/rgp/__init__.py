"""Draws what the dispatches of an .rgp file share: its queues' commands, its counters, and its SEs' occupancy."""

from collections import defaultdict
from collections.abc import Iterator

from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.recording import Recording
from gpu2perfetto.tracks.amd.captures import Drawn
from gpu2perfetto.tracks.rgp.commands import draw_commands, draw_queue_events
from gpu2perfetto.tracks.rgp.counters import draw_named_counters, draw_occupancy
from gpu2perfetto.tracks.rgp.recording_tracks import RecordingTracks
from gpu2perfetto.tracks.sources import Drawing


def draw(drawing: Drawing) -> Iterator[LocatedProblem]:
    drawn: defaultdict[Recording | None, list[Drawn]] = defaultdict(list)
    for each in drawing.drawn:
        drawn[each.capture.recording].append(each)
    wanted = drawing.options.tracks
    for recording in drawing.inputs.of(Recording):
        if not (drawn[recording] or _stands_without_waves(drawing, recording)):
            continue
        tracks = _tracks_of(drawing, recording, drawn[recording])
        yield from tracks.axis.problems
        if "markers" in wanted:
            yield from draw_queue_events(tracks)
            yield from draw_commands(tracks)
        if "counters" in wanted:
            yield from draw_named_counters(tracks)
        if "occupancy" in wanted:
            yield from draw_occupancy(tracks)


def _stands_without_waves(drawing: Drawing, recording: Recording) -> bool:
    """Whether to draw a file with no wave, as of copies. It has no place among cycles or among a choice of waves."""
    chosen = drawing.drawn and (drawing.options.filters or drawing.options.each)
    return not (recording.captures or chosen or drawing.ruler.in_cycles)


def _tracks_of(drawing: Drawing, recording: Recording, drawn: list[Drawn]) -> RecordingTracks:
    flows = {each.capture.dispatch: drawing.ruler.flows_to(each.capture) for each in drawn if each.capture.dispatch}
    window = None
    if drawn and (drawing.options.filters or len(drawn) < recording.captures):
        window = min(each.begin for each in drawn), max(each.end for each in drawn)
    gpu = drawn[0].gpu_layout if drawn else drawing.layout.gpu_of_run(recording.run, recording.gpu.name)
    return RecordingTracks(drawing, recording, drawing.ruler.axis(recording), gpu, flows, window)
