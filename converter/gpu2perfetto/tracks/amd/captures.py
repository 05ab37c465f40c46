"""Draws the thread traces, one SE after another."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpu2perfetto.analysis.se_result import Folded, LoadedCapture, SeResult
from gpu2perfetto.common.options import DEFAULT_MAX_SLICES, Options
from gpu2perfetto.common.text import counted
from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.code import Code, SourceTexts
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.profile import Profile
from gpu2perfetto.perfetto.canvas import Canvas
from gpu2perfetto.tracks.amd.capture_slices import draw_capture_slice, draw_problems
from gpu2perfetto.tracks.amd.findings import findings_of
from gpu2perfetto.tracks.amd.labels import CodeLabels
from gpu2perfetto.tracks.amd.layout import GpuLayout, Layout
from gpu2perfetto.tracks.amd.pipes import PipeQueue
from gpu2perfetto.tracks.amd.regions import draw_regions
from gpu2perfetto.tracks.amd.ruler import CapturePlacement, Ruler
from gpu2perfetto.tracks.amd.se_tracks import CaptureTracks
from gpu2perfetto.tracks.amd.ses import SeDrawer
from gpu2perfetto.tracks.amd.summary import Summaries
from gpu2perfetto.tracks.amd.totals import draw_hotspots, draw_totals
from gpu2perfetto.tracks.budget import Budget
from gpu2perfetto.tracks.stored_profiles import ProfileStore
from gpu2perfetto.tracks.summary_room import SummaryRoom


@dataclass(eq=False)
class Drawn:
    """This is a capture that has been drawn. `begin` and `end` are those of the waves that were wanted."""

    capture: Capture
    gpu_layout: GpuLayout
    begin: int
    end: int
    waves: int
    instructions: int
    problems: list[LocatedProblem]

    @property
    def gpu(self) -> int:
        return self.gpu_layout.track


class CaptureDrawer:
    """Draws the captures of one trace, as a consumer of the fold."""

    def __init__(
        self,
        canvas: Canvas,
        budget: Budget,
        ruler: Ruler,
        runs: list[str],
        options: Options,
        source_texts: Callable[[Capture, Profile], SourceTexts],
    ) -> None:
        self._canvas, self._budget, self._ruler, self._options = canvas, budget, ruler, options
        self.layout = Layout(canvas, runs, options, ruler.in_cycles)
        self.summary_room, self.store = SummaryRoom(options), ProfileStore()
        self._source_texts = source_texts
        self.summaries = Summaries(self.layout, self.summary_room)
        self.drawn: list[Drawn] = []
        self._labels: dict[Code, CodeLabels] = {}
        self._pipes = PipeQueue(budget)
        self._finished: list[tuple[CaptureTracks, CapturePlacement]] = []

    def expect(self, captures: Sequence[Capture]) -> None:
        self.layout.expect(captures)
        self.summaries.expect(captures)

    def begin(self, loaded: LoadedCapture) -> None:
        if loaded.code not in self._labels:
            self._labels[loaded.code] = CodeLabels(loaded, self._options.redaction)
        self._placement, gpu = self._ruler.place(loaded.capture), self.layout.gpu_of(loaded.capture)
        shared, labels = (self._canvas, self._budget, self._options), self._labels[loaded.code]
        self._tracks = CaptureTracks(*shared, loaded, len(self.drawn), gpu, labels, self._placement.origin)
        self._tracks.wave_flow = self._placement.wave_flow
        self._ses: dict[int, SeDrawer] = {}
        self._wave_times: list[int] = []  # of each SE, the first begin and the last end of the waves that were wanted

    def add(self, result: SeResult) -> None:
        if result.unit.is_first:
            se_trace = result.analysis.se_trace
            clock, waves = self._placement.clocks[se_trace.se], se_trace.waves.take(se_trace.kept)
            self._ses[se_trace.se] = SeDrawer(self._tracks, clock, result)
            if len(waves):
                self._wave_times += clock(np.array([waves.begin.min(), waves.end.max()])).tolist()
        self._ses[result.analysis.se_trace.se].draw(result, self._pipes)

    def end(self, folded: Folded) -> None:
        begin, end = (extreme(self._wave_times, default=self._placement.origin) for extreme in (min, max))
        draw_hotspots(self._tracks, begin, folded.profile.listing)
        with self._canvas.together():
            self._draw_whole_capture(folded, begin, end)

    def _draw_whole_capture(self, folded: Folded, begin: int, end: int) -> None:
        tracks, placement, capture, profile = self._tracks, self._placement, folded.loaded.capture, folded.profile
        if "regions" in self._options.tracks:
            draw_regions(self._ses, profile.regions, folded.executions)
        self._ruler.occupy(capture, placement, max(tracks.end, end))
        sources = self._source_texts(capture, profile)
        self.store.add(capture, profile, sources)
        draw_capture_slice(tracks, placement, (begin, end), profile.waves, profile.totals.hits)
        findings = findings_of(folded)
        draw_totals(tracks, self._ses, begin, profile, findings)
        self.summaries.draw(tracks, self._ses, (begin, end), folded, findings, sources)
        problems = folded.problems + [replace(problem, dispatch=capture.dispatch) for problem in placement.problems]
        draw_problems(tracks, placement, begin, problems)
        self.drawn.append(Drawn(capture, tracks.gpu, begin, end, profile.waves, profile.totals.hits, problems))
        self._finished.append((tracks, placement))

    def finish(self) -> None:
        """Draw the pipes, and then say what the budget left out of each capture. All else must have been offered."""
        self._pipes.finish()
        with self._canvas.together():
            for drawn, (tracks, placement) in zip(self.drawn, self._finished, strict=True):
                for problem in omissions(tracks.left_out, self._options, tracks.cut_waves):
                    drawn.problems.append(replace(problem, dispatch=drawn.capture.dispatch))
                    draw_problems(tracks, placement, drawn.begin, drawn.problems[-1:])


def omissions(left_out: Mapping[str, int], options: Options, cut_waves: int = 0) -> list[LocatedProblem]:
    """Make one problem of all that the budget left out. It counts the instructions, or else everything."""
    if not any(left_out.values()):
        return []
    limits = [f"{options.max_size:,} bytes"] if options.max_size else []
    limits += [] if options.all else [f"{options.max_slices or DEFAULT_MAX_SLICES:,} slices"]
    what = ", ".join(f"{count:,} {name}" for name, count in left_out.items() if count)
    cause = f"left out {what} to stay within {' and '.join(limits)}; "
    if cut_waves:
        cause += f"{counted(cut_waves, 'wave')} too long to fit whole {'keeps' if cut_waves == 1 else 'keep'} "
        cause += "only a stretch from the beginning; "
    cause += "--all keeps everything, and --dispatch, --se, --simd or --range keep a part"
    if options.max_size and options.compression == "deflate":
        cause += "; --compression zstd fits several times as much, for Perfetto v58 and later"
    return [LocatedProblem("budget", cause, count=left_out.get("instructions") or sum(left_out.values()))]
