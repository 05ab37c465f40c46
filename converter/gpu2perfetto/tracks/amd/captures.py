"""Draws the thread traces, one SE after another."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from gpu2perfetto.analysis.se_result import LoadedCapture, SeResult
from gpu2perfetto.analysis.sums import COLUMNS
from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.problems import Problem, merged
from gpu2perfetto.model.se_trace import SLOTS
from gpu2perfetto.model.table import run_starts
from gpu2perfetto.options import DEFAULT_MAX_SLICES, Options
from gpu2perfetto.perfetto import colours
from gpu2perfetto.perfetto.canvas import ROOT, Canvas
from gpu2perfetto.perfetto.labels import ArgValue, Label
from gpu2perfetto.tracks import notes
from gpu2perfetto.tracks.amd.counters import draw_counters, draw_events, draw_occupancy
from gpu2perfetto.tracks.amd.detail import Detail
from gpu2perfetto.tracks.amd.layout import CaptureTracks, Rank, SeTracks
from gpu2perfetto.tracks.amd.pipes import draw_other_simd, draw_pipes
from gpu2perfetto.tracks.amd.ruler import CapturePlacement, Ruler
from gpu2perfetto.tracks.amd.waves import draw_waves
from gpu2perfetto.tracks.budget import Budget

MOST_PROBLEMS_APART = 256  # of a capture; beyond that, those that differ only in their time are drawn as one
_DISPATCHES = "From the first wave of a thread trace to the end of its last. SQL: att_capture"


@dataclass(frozen=True)
class Drawn:
    """`gpu` is the capture's group. `begin` and `end` are those of the waves that were wanted."""

    capture: Capture
    gpu: int
    begin: int
    end: int
    waves: int
    instructions: int
    problems: list[Problem]


class CaptureDrawer:
    def __init__(self, canvas: Canvas, budget: Budget, ruler: Ruler, runs: list[str], options: Options) -> None:
        self._canvas, self._budget, self._ruler, self._options = canvas, budget, ruler, options
        self._runs = {run: f"run {number}" if options.redact else run for number, run in enumerate(runs, 1)}
        self._next_wave_id = 0
        self._agents: defaultdict[str, set[int | None]] = defaultdict(set)

    def gpu_group(self, run: str, name: str) -> int:
        unit = "1 ns = 1 cycle" if self._ruler.in_cycles else "real time"
        of_run = f"{self._runs[run]}: " if len(self._runs) > 1 else ""
        return self._canvas.track(ROOT, f"{of_run}GPU {name} ({unit})", key=run)

    def draw(
        self, captures: Iterable[Capture], analysis_run: Iterable[tuple[LoadedCapture, Iterator[SeResult]]]
    ) -> list[Drawn]:
        for capture in captures:
            self._agents[capture.run].add(capture.agent)
        return [self._capture(number, loaded, parts) for number, (loaded, parts) in enumerate(analysis_run)]

    def _capture(self, number: int, loaded: LoadedCapture, parts: Iterator[SeResult]) -> Drawn:
        capture, placement = loaded.capture, self._ruler.place(loaded.capture)
        several = len(self._agents[capture.run]) > 1
        gpu = self.gpu_group(capture.run, f"{capture.gpu.name} agent {capture.agent}" if several else capture.gpu.name)
        capture_tracks = CaptureTracks(self._canvas, self._budget, self._options, loaded, number, gpu, placement.origin)
        detail, by_row = Detail(capture_tracks), np.zeros((len(loaded.code) + 1, len(COLUMNS)), np.int64)
        problems, spans, waves = [*loaded.problems, *placement.problems], [], 0
        for part in parts:
            se_trace = part.analysis.se_trace
            problems += [
                replace(problem, se=se_trace.se) for problem in self._draw_se(capture_tracks, detail, placement, part)
            ]
            by_row += part.by_row
            waves += int(se_trace.kept.sum())
            if se_trace.kept.any():
                own = se_trace.waves.take(se_trace.kept)
                spans += placement.clocks[se_trace.se](np.array([own.begin.min(), own.end.max()])).tolist()
        begin, end = min(spans, default=placement.origin), max(spans, default=placement.origin)
        self._ruler.occupy(capture, placement, max(capture_tracks.end, end))
        instructions = int(by_row[:, 0].sum())
        self._dispatch(capture_tracks, placement, (begin, end), {"waves": waves, "instructions": instructions})
        notes.draw_totals(capture_tracks, begin, by_row)
        problems += [] if waves or self._options.filters else [Problem("no_waves", "holds no wave", capture.file)]
        problems += omissions(capture_tracks.left_out, self._options) if self._budget.planned else []
        problems = [replace(problem, dispatch=capture.dispatch) for problem in problems]
        self._problems(capture_tracks, placement, begin, problems)
        return Drawn(capture, gpu, begin, end, waves, instructions, problems)

    def _draw_se(
        self, capture_tracks: CaptureTracks, detail: Detail, placement: CapturePlacement, part: SeResult
    ) -> list[Problem]:
        se_trace, tracks = part.analysis.se_trace, self._options.tracks
        with_detail = np.concatenate(
            [table.wave[run_starts(table.wave)] for table in (se_trace.instructions, se_trace.states)]
        )
        traced = frozenset((se_trace.waves.wave_slot[with_detail] // SLOTS).tolist())
        se_tracks = SeTracks(
            capture_tracks, se_trace.se, placement.clocks[se_trace.se], se_trace.waves, self._next_wave_id, traced
        )
        self._next_wave_id += len(se_trace.waves)
        drawn, problems = draw_waves(se_tracks, se_trace.kept, se_trace.markers())
        detail.draw(se_tracks, part.analysis, drawn)
        if "pipes" in tracks:
            draw_pipes(se_tracks, part.analysis.busy)
        if "instructions" in tracks and len(se_trace.other_simd):
            draw_other_simd(se_tracks, se_trace.other_simd)
        if "occupancy" in tracks:
            draw_occupancy(se_tracks, se_trace.kept)
        if "counters" in tracks and len(se_trace.counters):
            draw_counters(se_tracks, se_trace.counters)
        draw_events(se_tracks, se_trace.events)
        return se_trace.problems + merged(problems)

    def _dispatch(
        self, capture_tracks: CaptureTracks, placement: CapturePlacement, span: tuple[int, int], counts: dict[str, int]
    ) -> None:
        capture, alignment = capture_tracks.loaded.capture, capture_tracks.loaded.alignment
        args: dict[str, ArgValue] = {
            "capture": capture_tracks.number,
            "run": self._runs[capture.run],
            "agent": capture.agent,
            "dispatch": capture.dispatch,
            "gpu": capture.gpu.name,
            "product": capture.gpu.product or None,
            "form": capture.form,
            "aligned_by": alignment.method,
            "clock_mhz": None if alignment.clock_guess else alignment.clock_mhz,
            "uncertainty_ns": placement.uncertainty_ns,
            **counts,
            **capture.resources,
        }
        track = self._canvas.track(capture_tracks.gpu, "Traced dispatches", Rank.DISPATCHES, _DISPATCHES)
        self._canvas.labelled(track, [(*span, Label(capture.kernel, "capture", colours.BLUE, args))])

    def _problems(
        self, capture_tracks: CaptureTracks, placement: CapturePlacement, begin: int, problems: list[Problem]
    ) -> None:
        spans = []
        for problem in merged(problems) if len(problems) > MOST_PROBLEMS_APART else problems:
            clock = placement.clocks.get(problem.se) if problem.se is not None else None
            ts = max(clock.at(problem.cycle), placement.free_from) if clock and problem.cycle else begin
            spans.append((ts, ts, notes.problem_label(problem, capture_tracks.number, self._options.redact)))
        if spans:
            self._canvas.labelled(
                self._canvas.track(capture_tracks.gpu, "Problems", Rank.PROBLEMS, notes.PROBLEMS), spans
            )


def omissions(left_out: Mapping[str, int], options: Options) -> list[Problem]:
    """One problem for all that the budget left out. It counts the instructions, or else everything."""
    if not any(left_out.values()):
        return []
    limits = [f"{options.max_size:,} bytes"] if options.max_size else []
    limits += [f"{options.max_slices or DEFAULT_MAX_SLICES:,} slices"]
    what = ", ".join(f"{count:,} {name}" for name, count in left_out.items() if count)
    cause = f"left out {what} to stay within {' and '.join(limits)}; "
    cause += "--all keeps everything, and --dispatch, --se, --simd or --range keep a part"
    return [Problem("budget", cause, count=left_out.get("instructions") or sum(left_out.values()))]
