"""Goes through the captures as the tracks do, so that waves get the same ids and pipes the same times."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gpu2perfetto.analysis.profile_sums import ProfileSums
from gpu2perfetto.analysis.se_result import LoadedCapture, SeResult
from gpu2perfetto.common.options import Options
from gpu2perfetto.common.text import printable
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.model.problems import Problem, merged
from gpu2perfetto.model.profile import Profile
from gpu2perfetto.pipeline.analysis_run import AnalysisRun
from gpu2perfetto.pipeline.export.records import CaptureRecords
from gpu2perfetto.pipeline.export.schemas import Sink, add_rows
from gpu2perfetto.reports.profile import profile_of
from gpu2perfetto.tracks.amd.capture_slices import MOST_PROBLEMS_APART, capture_args
from gpu2perfetto.tracks.amd.ruler import Ruler


def export_captures(inputs: Inputs, analysis_run: AnalysisRun, options: Options, sink: Sink) -> list[Problem]:
    """Gives every row to the sink, and returns all problems."""
    exporter = _Exporter(sink, Ruler(analysis_run.alignments, not inputs.in_real_time, inputs.start_ns), options)
    exporter.add_problems(inputs.problems, None)
    for number, (loaded, units) in enumerate(analysis_run):
        exporter.add_capture(number, loaded, units)
    return exporter.problems


class _Exporter:
    """The state that runs from one capture to the next."""

    def __init__(self, sink: Sink, ruler: Ruler, options: Options) -> None:
        self.problems: list[Problem] = []
        self._sink, self._ruler, self._options = sink, ruler, options
        self._instructions = 0

    def add_capture(self, number: int, loaded: LoadedCapture, units: Iterator[SeResult]) -> None:
        capture, placement = loaded.capture, self._ruler.place(loaded.capture)
        records = CaptureRecords(self._sink, loaded, number, placement, self._instructions, self._options.redaction)
        sums, problems = ProfileSums(), [*loaded.problems, *placement.problems]
        for unit in units:
            sums.add(unit.sums)
            problems += records.add(unit)
        self._ruler.occupy(capture, placement, records.end_ts)
        self._instructions += records.instructions
        if not records.waves and not self._options.filters:
            problems.append(Problem("no_waves", "holds no wave", capture.file))
        self.add_problems([replace(problem, dispatch=capture.dispatch) for problem in problems], number)
        row = {**capture_args(loaded, number, self._options), "id": number, "kernel": capture.kernel}
        row |= {"waves": records.waves, "instructions": records.instructions}
        add_rows(self._sink, "att_capture", [self._clean(row)])
        self._add_hotspots(number, profile_of(loaded, sums, (), self._options))

    def _clean(self, row: dict[str, Any]) -> dict[str, Any]:
        text = self._options.redaction.text
        return {column: text(value) if isinstance(value, str) else value for column, value in row.items()}

    def _add_hotspots(self, number: int, profile: Profile) -> None:
        of_capture = {"capture": number, "dispatch": profile.dispatch}
        add_rows(self._sink, "att_hotspot", [vars(row) | of_capture for row in profile.listing])

    def add_problems(self, problems: list[Problem], capture: int | None) -> None:
        self.problems += problems
        if capture is not None and len(problems) > MOST_PROBLEMS_APART:
            problems = merged(problems)
        rows = [
            vars(problem) | {"capture": capture, "message": printable(problem.message)}
            for problem in self._options.redaction.tree(problems)
        ]
        add_rows(self._sink, "att_problem", rows)
