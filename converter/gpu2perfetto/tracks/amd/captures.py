"""Draws the thread traces, one SE after another."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpu2perfetto.analysis.profile_sums import ProfileSums
from gpu2perfetto.analysis.se_result import LoadedCapture, SeResult
from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.code import SourceTexts
from gpu2perfetto.model.markers import Markers
from gpu2perfetto.model.problems import Problem, merged
from gpu2perfetto.model.profile import Profile
from gpu2perfetto.model.se_trace import SLOTS
from gpu2perfetto.model.table import run_starts
from gpu2perfetto.options import DEFAULT_MAX_SLICES, Options
from gpu2perfetto.perfetto.canvas import Canvas
from gpu2perfetto.reports.profile import profile_of
from gpu2perfetto.tracks.allowance import Allowance
from gpu2perfetto.tracks.amd.capture_slices import draw_capture_slice, draw_problems
from gpu2perfetto.tracks.amd.counters import draw_counters, draw_events, draw_occupancy
from gpu2perfetto.tracks.amd.detail import draw_detail
from gpu2perfetto.tracks.amd.labels import CodeLabels
from gpu2perfetto.tracks.amd.layout import GpuLayout, Layout
from gpu2perfetto.tracks.amd.pipes import draw_other_simd, draw_pipes
from gpu2perfetto.tracks.amd.ruler import CapturePlacement, Ruler
from gpu2perfetto.tracks.amd.se_tracks import CaptureTracks, SeTracks
from gpu2perfetto.tracks.amd.summary import Summaries
from gpu2perfetto.tracks.amd.totals import draw_totals
from gpu2perfetto.tracks.amd.waves import draw_waves
from gpu2perfetto.tracks.budget import Budget
from gpu2perfetto.tracks.stored_profiles import ProfileStore


@dataclass(frozen=True)
class Drawn:
    """A capture that has been drawn. `begin` and `end` are those of the waves that were wanted."""

    capture: Capture
    gpu_layout: GpuLayout
    begin: int
    end: int
    waves: int
    instructions: int
    problems: list[Problem]

    @property
    def gpu(self) -> int:
        return self.gpu_layout.track


class CaptureDrawer:
    """Draws the captures of one trace, and numbers their waves."""

    def __init__(self, canvas: Canvas, budget: Budget, ruler: Ruler, runs: list[str], options: Options) -> None:
        self._canvas, self._budget, self._ruler, self._options = canvas, budget, ruler, options
        self.layout = Layout(canvas, runs, options, ruler.in_cycles)
        self.allowance, self.store = Allowance(options), ProfileStore()
        self.source_texts: Callable[[Capture, Profile], SourceTexts] = lambda capture, profile: {}
        self.summaries = Summaries(self.layout, self.allowance)
        self._next_wave_id = 0
        self._labels: CodeLabels | None = None

    def gpu_group(self, run: str, name: str) -> int:
        return self.layout.untraced_gpu(run, name)

    def draw(
        self, captures: Sequence[Capture], analysis_run: Iterable[tuple[LoadedCapture, Iterator[SeResult]]]
    ) -> list[Drawn]:
        self.layout.expect(captures)
        drawn = [self._capture(number, loaded, parts) for number, (loaded, parts) in enumerate(analysis_run)]
        self.layout.finish(min((capture.begin for capture in drawn), default=0))
        return drawn

    def _capture(self, number: int, loaded: LoadedCapture, parts: Iterator[SeResult]) -> Drawn:
        capture, placement = loaded.capture, self._ruler.place(loaded.capture)
        gpu = self.layout.gpu_of(capture)
        if self._labels is None or self._labels.code is not loaded.code:
            self._labels = CodeLabels(loaded, self._options.redaction)
        capture_tracks = CaptureTracks(
            self._canvas, self._budget, self._options, loaded, number, gpu, self._labels, placement.origin
        )
        sums, problems, spans, waves = ProfileSums(), list(loaded.problems), [], 0
        for part in parts:
            se_trace = part.analysis.se_trace
            sums.add(part.sums)
            of_se = self._draw_se(capture_tracks, placement, part, _summed(se_trace.markers(), sums))
            problems += [replace(problem, se=se_trace.se) for problem in of_se]
            waves += int(se_trace.kept.sum())
            if se_trace.kept.any():
                kept = se_trace.waves.take(se_trace.kept)
                spans += placement.clocks[se_trace.se](np.array([kept.begin.min(), kept.end.max()])).tolist()
        begin, end = min(spans, default=placement.origin), max(spans, default=placement.origin)
        self._ruler.occupy(capture, placement, max(capture_tracks.end, end))
        problems = [replace(problem, dispatch=capture.dispatch) for problem in problems]
        profile = profile_of(loaded, sums, problems, self._options)
        sources, instructions = self.source_texts(capture, profile), profile.totals.hits
        self.store.add(capture, profile, sources)
        draw_capture_slice(capture_tracks, placement, (begin, end), waves, instructions)
        draw_totals(capture_tracks, begin, profile)
        self.summaries.draw(capture_tracks, placement, (begin, end), profile, sources)
        problems += placement.problems
        problems += [] if waves or self._options.filters else [Problem("no_waves", "holds no wave", capture.file)]
        problems += omissions(capture_tracks.left_out, self._options) if self._budget.planned else []
        problems = [replace(problem, dispatch=capture.dispatch) for problem in problems]
        draw_problems(capture_tracks, placement, begin, problems)
        return Drawn(capture, gpu, begin, end, waves, instructions, problems)

    def _draw_se(
        self, capture_tracks: CaptureTracks, placement: CapturePlacement, part: SeResult, markers: Iterator[Markers]
    ) -> list[Problem]:
        se_trace, tracks = part.analysis.se_trace, self._options.tracks
        with_detail = np.concatenate(
            [table.wave[run_starts(table.wave)] for table in (se_trace.instructions, se_trace.states)]
        )
        capture_tracks.gpu.add_traced(se_trace.se, set((se_trace.waves.wave_slot[with_detail] // SLOTS).tolist()))
        se_tracks = SeTracks(
            capture_tracks, se_trace.se, placement.clocks[se_trace.se], se_trace.waves, self._next_wave_id
        )
        self._next_wave_id += len(se_trace.waves)
        drawn, problems = draw_waves(se_tracks, se_trace.kept, markers)
        draw_detail(se_tracks, part.analysis, drawn)
        if "pipes" in tracks:
            draw_pipes(se_tracks, part.analysis.busy)
        if "instructions" in tracks and len(se_trace.other_simd):
            draw_other_simd(se_tracks, se_trace.other_simd)
        if "occupancy" in tracks and capture_tracks.loaded.capture.recording is None:
            draw_occupancy(se_tracks, se_trace.kept)
        if "counters" in tracks and len(se_trace.counters):
            draw_counters(se_tracks, se_trace.counters)
        draw_events(se_tracks, se_trace.events)
        return se_trace.problems + merged(problems)


def _summed(chunks: Iterator[Markers], sums: ProfileSums) -> Iterator[Markers]:
    for markers in chunks:
        sums.add_markers(markers)
        yield markers


def omissions(left_out: Mapping[str, int], options: Options) -> list[Problem]:
    """One problem for all that the budget left out. It counts the instructions, or else everything."""
    if not any(left_out.values()):
        return []
    limits = [f"{options.max_size:,} bytes"] if options.max_size else []
    limits += [f"{options.max_slices or DEFAULT_MAX_SLICES:,} slices"]
    what = ", ".join(f"{count:,} {name}" for name, count in left_out.items() if count)
    cause = f"left out {what} to stay within {' and '.join(limits)}; "
    cause += "--all keeps everything, and --dispatch, --se, --simd or --range keep a part"
    if options.max_size and options.compression == "deflate":
        cause += "; --compression zstd fits several times as much, for Perfetto v58 and later"
    return [Problem("budget", cause, count=left_out.get("instructions") or sum(left_out.values()))]
