"""Draws the thread traces, one SE after another."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpu2perfetto.analysis.profile_sums import ProfileSums
from gpu2perfetto.analysis.se_result import LoadedCapture, SeResult
from gpu2perfetto.common.options import DEFAULT_MAX_SLICES, Options
from gpu2perfetto.common.text import counted
from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.code import Code, SourceTexts
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.profile import Profile
from gpu2perfetto.perfetto.canvas import Canvas
from gpu2perfetto.reports.profile import profile_of
from gpu2perfetto.tracks.allowance import Allowance
from gpu2perfetto.tracks.amd.accounts import Account
from gpu2perfetto.tracks.amd.capture_slices import draw_capture_slice, draw_problems
from gpu2perfetto.tracks.amd.labels import CodeLabels
from gpu2perfetto.tracks.amd.layout import GpuLayout, Layout
from gpu2perfetto.tracks.amd.ruler import CapturePlacement, Ruler
from gpu2perfetto.tracks.amd.se_tracks import CaptureTracks
from gpu2perfetto.tracks.amd.ses import SeDrawer
from gpu2perfetto.tracks.amd.summary import Summaries
from gpu2perfetto.tracks.amd.totals import draw_totals
from gpu2perfetto.tracks.budget import Budget
from gpu2perfetto.tracks.stored_profiles import ProfileStore

REMEMBERED_CODES = 16


@dataclass(eq=False)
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
    """Draws the captures of one trace."""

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
        self.allowance, self.store = Allowance(options), ProfileStore()
        self._source_texts = source_texts
        self.summaries = Summaries(self.layout, self.allowance)
        self._labels: dict[Code, CodeLabels] = {}  # the most recently used last

    def draw(
        self,
        captures: Sequence[Capture],
        analysis_run: Iterable[tuple[LoadedCapture, Iterator[SeResult]]],
    ) -> list[Drawn]:
        self.layout.expect(captures)
        self.summaries.expect(captures)
        return [self._capture(number, *analysed) for number, analysed in enumerate(analysis_run)]

    def _labels_of(self, loaded: LoadedCapture) -> CodeLabels:
        labels = self._labels.pop(loaded.code, None) or CodeLabels(loaded, self._options.redaction)
        if len(self._labels) == REMEMBERED_CODES:
            del self._labels[next(iter(self._labels))]
        self._labels[loaded.code] = labels
        return labels

    def _capture(self, number: int, loaded: LoadedCapture, units: Iterator[SeResult]) -> Drawn:
        capture, placement = loaded.capture, self._ruler.place(loaded.capture)
        gpu = self.layout.gpu_of(capture)
        tracks = CaptureTracks(
            self._canvas, self._budget, self._options, loaded, number, gpu, self._labels_of(loaded), placement.origin
        )
        tracks.wave_flow = placement.wave_flow
        sums = ProfileSums()
        problems, (begin, end), waves = _draw_ses(tracks, placement, units, sums)
        self._ruler.occupy(capture, placement, max(tracks.end, end))
        problems = [replace(problem, dispatch=capture.dispatch) for problem in problems]
        account = self._account(loaded, sums, problems)
        instructions = account.profile.totals.hits
        self.store.add(capture, account.record, bool(account.sources))
        draw_capture_slice(tracks, placement, (begin, end), waves, instructions)
        draw_totals(tracks, begin, account.totals)
        self.summaries.draw(tracks, placement, (begin, end), account.profile, account.sources)
        problems += placement.problems
        problems += omissions(tracks.left_out, self._options, tracks.cut_waves)
        problems = [replace(problem, dispatch=capture.dispatch) for problem in problems]
        draw_problems(tracks, placement, begin, problems)
        return Drawn(capture, gpu, begin, end, waves, instructions, problems)

    def _account(self, loaded: LoadedCapture, sums: ProfileSums, problems: list[Problem]) -> Account:
        profile = profile_of(loaded, sums, problems, self._options)
        return Account.of(loaded.capture, profile, self._source_texts(loaded.capture, profile))


def _draw_ses(
    tracks: CaptureTracks, placement: CapturePlacement, units: Iterator[SeResult], sums: ProfileSums
) -> tuple[list[Problem], tuple[int, int], int]:
    """Adds the units to `sums`. Returns the problems, and the time and the number of the waves that were wanted."""
    problems, times, waves = list(tracks.loaded.problems), [], 0
    for result in units:
        if result.unit.is_first:
            se_trace = result.analysis.se_trace
            clock, kept = placement.clocks[se_trace.se], se_trace.kept
            drawer = SeDrawer(tracks, clock, result, sums)
            problems += [replace(problem, se=se_trace.se) for problem in drawer.problems]
            waves += int(kept.sum())
            if kept.any():
                times += clock(np.array([se_trace.waves.begin[kept].min(), se_trace.waves.end[kept].max()])).tolist()
        sums.add(result.sums)
        drawer.draw(result)
    return problems, (min(times, default=placement.origin), max(times, default=placement.origin)), waves


def omissions(left_out: Mapping[str, int], options: Options, cut_waves: int = 0) -> list[Problem]:
    """One problem for all that the budget left out. It counts the instructions, or else everything."""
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
    return [Problem("budget", cause, count=left_out.get("instructions") or sum(left_out.values()))]
