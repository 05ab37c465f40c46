"""Draws one SE, a unit at a time."""

from gpu2perfetto.analysis.examples import Example
from gpu2perfetto.analysis.se_result import SeResult
from gpu2perfetto.model.se_trace import SLOTS, SeTrace
from gpu2perfetto.tracks.amd.counters import draw_counters, draw_derived_counters, draw_events, draw_occupancy
from gpu2perfetto.tracks.amd.detail import DetailDrawer
from gpu2perfetto.tracks.amd.pipes import PipeQueue, draw_other_simd
from gpu2perfetto.tracks.amd.ruler import SeClock
from gpu2perfetto.tracks.amd.se_tracks import CaptureTracks, SeTracks
from gpu2perfetto.tracks.amd.waves import draw_wave, draw_waves


class SeDrawer:
    """Draws one SE. Making it from the first unit draws what is not divided among units."""

    def __init__(self, capture_tracks: CaptureTracks, clock: SeClock, first: SeResult) -> None:
        se_trace, counts = first.analysis.se_trace, first.unit.counts
        summary = next(summary for summary in capture_tracks.loaded.capture.summaries if summary.se == se_trace.se)
        self.tracks = SeTracks(capture_tracks, summary, clock, se_trace.waves, first.first_wave_id)
        traced = se_trace.waves.wave_slot[counts.instructions + counts.states > 0]
        capture_tracks.gpu.add_traced(se_trace.se, set((traced // SLOTS).tolist()))
        self.drawn_waves = draw_waves(self.tracks, se_trace.kept, se_trace.markers())
        self.detail = DetailDrawer(self.tracks, counts, self.drawn_waves)
        self._draw_other_records(se_trace)

    def _draw_other_records(self, se_trace: SeTrace) -> None:
        capture_tracks = self.tracks.capture_tracks
        wanted = capture_tracks.options.tracks
        if "occupancy" in wanted and capture_tracks.loaded.capture.recording is None:
            draw_occupancy(self.tracks, se_trace.kept)
        if "counters" in wanted and len(se_trace.counters):
            draw_counters(self.tracks, se_trace.counters)
        if capture_tracks.options.derive and len(se_trace.counters):
            draw_derived_counters(self.tracks, se_trace.counters)
        if se_trace.events:
            draw_events(self.tracks, se_trace.events)

    def draw(self, result: SeResult, pipes: PipeQueue) -> None:
        wanted, other_simd = self.tracks.capture_tracks.options.tracks, result.analysis.se_trace.other_simd
        self.detail.draw(result)
        if "pipes" in wanted:
            pipes.add(self.tracks, result.analysis.busy, self.tracks.summary.instructions / result.unit.count)
        if "instructions" in wanted and len(other_simd):
            draw_other_simd(self.tracks, other_simd)

    def draw_example(self, example: Example) -> None:
        """Draw an instruction that the budget left out, and its wave if that is missing too."""
        if not self.drawn_waves[example.wave]:
            self.drawn_waves[example.wave] = True
            draw_wave(self.tracks, example.wave)
        self.detail.draw_example(example)
