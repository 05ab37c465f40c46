"""Draws the thread traces, one SE after another."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from gpu2perfetto.analysis.study import Part, Study, Subject
from gpu2perfetto.analysis.sums import COLUMNS
from gpu2perfetto.emit import colours, notes
from gpu2perfetto.emit.budget import Budget
from gpu2perfetto.emit.canvas import ROOT, Canvas
from gpu2perfetto.emit.counters import draw_counters, draw_events, draw_occupancy
from gpu2perfetto.emit.detail import Detail
from gpu2perfetto.emit.labels import Fact, Label
from gpu2perfetto.emit.pipes import draw_other_simd, draw_pipes
from gpu2perfetto.emit.ruler import Placement, Ruler
from gpu2perfetto.emit.stage import Rank, Scene, Stage
from gpu2perfetto.emit.waves import draw_waves
from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.engine import SLOTS
from gpu2perfetto.model.problems import Problem, merged
from gpu2perfetto.model.table import run_starts
from gpu2perfetto.options import DEFAULT_MAX_SLICES, Options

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

    def draw(self, study: Study) -> list[Drawn]:
        for capture in study.alignments:
            self._agents[capture.run].add(capture.agent)
        return [self._capture(number, subject, parts) for number, (subject, parts) in enumerate(study)]

    def _capture(self, number: int, subject: Subject, parts: Iterator[Part]) -> Drawn:
        capture, placement = subject.capture, self._ruler.place(subject.capture)
        several = len(self._agents[capture.run]) > 1
        gpu = self.gpu_group(capture.run, f"{capture.gpu.name} agent {capture.agent}" if several else capture.gpu.name)
        scene = Scene(self._canvas, self._budget, self._options, subject, number, gpu, placement.origin)
        detail, by_row = Detail(scene), np.zeros((len(subject.code) + 1, len(COLUMNS)), np.int64)
        problems, spans, waves = [*subject.problems, *placement.problems], [], 0
        for part in parts:
            engine = part.analysed.engine
            problems += [replace(problem, se=engine.se) for problem in self._engine(scene, detail, placement, part)]
            by_row += part.by_row
            waves += int(engine.kept.sum())
            if engine.kept.any():
                own = engine.waves.take(engine.kept)
                spans += placement.clocks[engine.se](np.array([own.begin.min(), own.end.max()])).tolist()
        begin, end = min(spans, default=placement.origin), max(spans, default=placement.origin)
        self._ruler.occupy(capture, placement, max(scene.end, end))
        instructions = int(by_row[:, 0].sum())
        self._dispatch(scene, placement, (begin, end), {"waves": waves, "instructions": instructions})
        notes.draw_totals(scene, begin, by_row)
        problems += [] if waves or self._options.filters else [Problem("no_waves", "holds no wave", capture.file)]
        problems += omissions(scene.left_out, self._options) if self._budget.planned else []
        problems = [replace(problem, dispatch=capture.dispatch) for problem in problems]
        self._problems(scene, placement, begin, problems)
        return Drawn(capture, gpu, begin, end, waves, instructions, problems)

    def _engine(self, scene: Scene, detail: Detail, placement: Placement, part: Part) -> list[Problem]:
        engine, tracks = part.analysed.engine, self._options.tracks
        with_detail = np.concatenate(
            [table.wave[run_starts(table.wave)] for table in (engine.instructions, engine.states)]
        )
        traced = frozenset((engine.waves.place[with_detail] // SLOTS).tolist())
        stage = Stage(scene, engine.se, placement.clocks[engine.se], engine.waves, self._next_wave_id, traced)
        self._next_wave_id += len(engine.waves)
        drawn, problems = draw_waves(stage, engine.kept, engine.markers())
        detail.draw(stage, part.analysed, drawn)
        if "pipes" in tracks:
            draw_pipes(stage, part.analysed.busy)
        if "instructions" in tracks and len(engine.other_simd):
            draw_other_simd(stage, engine.other_simd)
        if "occupancy" in tracks:
            draw_occupancy(stage, engine.kept)
        if "counters" in tracks and len(engine.counters):
            draw_counters(stage, engine.counters)
        draw_events(stage, engine.events)
        return engine.problems + merged(problems)

    def _dispatch(self, scene: Scene, placement: Placement, span: tuple[int, int], counts: dict[str, int]) -> None:
        capture, alignment = scene.subject.capture, scene.subject.alignment
        facts: dict[str, Fact] = {
            "capture": scene.number,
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
        track = self._canvas.track(scene.gpu, "Traced dispatches", Rank.DISPATCHES, _DISPATCHES)
        self._canvas.labelled(track, [(*span, Label(capture.kernel, "capture", colours.BLUE, facts))])

    def _problems(self, scene: Scene, placement: Placement, begin: int, problems: list[Problem]) -> None:
        spans = []
        for problem in merged(problems) if len(problems) > MOST_PROBLEMS_APART else problems:
            clock = placement.clocks.get(problem.se) if problem.se is not None else None
            ts = max(clock.at(problem.cycle), placement.free_from) if clock and problem.cycle else begin
            spans.append((ts, ts, notes.problem_label(problem, scene.number, self._options.redact)))
        if spans:
            self._canvas.labelled(self._canvas.track(scene.gpu, "Problems", Rank.PROBLEMS, notes.PROBLEMS), spans)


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
