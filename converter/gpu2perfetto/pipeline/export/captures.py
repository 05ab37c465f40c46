"""Goes through the captures as the tracks do, so that waves get the same ids and pipes the same times."""

from dataclasses import replace
from typing import Any

from gpu2perfetto.analysis.se_result import Folded, LoadedCapture, SeResult
from gpu2perfetto.common.options import Options
from gpu2perfetto.common.text import printable
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.model.problems import LocatedProblem, merged
from gpu2perfetto.model.profile import Profile
from gpu2perfetto.pipeline.export.records import CaptureRecords
from gpu2perfetto.pipeline.export.schemas import Sink, add_rows
from gpu2perfetto.pipeline.fold import Fold
from gpu2perfetto.tracks.amd.capture_slices import MOST_PROBLEMS_APART, capture_args
from gpu2perfetto.tracks.amd.findings import findings_of
from gpu2perfetto.tracks.amd.ruler import Ruler


class Exporter:
    """Gives every row to a sink, as a consumer of the fold. It keeps all `problems`."""

    def __init__(self, inputs: Inputs, fold: Fold, options: Options, sink: Sink) -> None:
        self.problems: list[LocatedProblem] = []
        self._sink, self._options = sink, options
        self._ruler = Ruler(fold.alignments, not inputs.in_real_time, inputs.start_ns)
        self._number = self._instructions = 0
        self._add_problems(inputs.problems, None)

    def begin(self, loaded: LoadedCapture) -> None:
        self._placement = self._ruler.place(loaded.capture)
        self._records = CaptureRecords(
            self._sink, loaded, self._number, self._placement, self._instructions, self._options.redaction
        )

    def add(self, result: SeResult) -> None:
        self._records.add(result)

    def end(self, folded: Folded) -> None:
        capture, records, number = folded.loaded.capture, self._records, self._number
        records.add_executions(folded.profile.regions, folded.executions)
        self._add_causes(number, folded)
        self._ruler.occupy(capture, self._placement, records.end_ts)
        self._number, self._instructions = number + 1, self._instructions + records.instructions
        of_placement = [replace(problem, dispatch=capture.dispatch) for problem in self._placement.problems]
        self._add_problems(folded.problems + of_placement, number)
        row = {**capture_args(folded.loaded, number, self._options), "id": number, "kernel": capture.kernel}
        row |= {"waves": records.waves, "instructions": records.instructions}
        add_rows(self._sink, "att_capture", [self._clean(row)])
        self._add_hotspots(number, folded.profile)

    def _clean(self, row: dict[str, Any]) -> dict[str, Any]:
        text = self._options.redaction.text
        return {column: text(value) if isinstance(value, str) else value for column, value in row.items()}

    def _add_causes(self, number: int, folded: Folded) -> None:
        rows = [
            row._asdict()
            | {"capture": number, "instruction_id": row.example and self._instructions + row.example.number}
            for row in findings_of(folded)
        ]
        add_rows(self._sink, "att_cause", rows)

    def _add_hotspots(self, number: int, profile: Profile) -> None:
        of_capture = {"capture": number, "dispatch": profile.dispatch}
        add_rows(self._sink, "att_hotspot", [vars(row) | of_capture for row in profile.listing])

    def _add_problems(self, problems: list[LocatedProblem], capture: int | None) -> None:
        self.problems += problems
        if capture is not None and len(problems) > MOST_PROBLEMS_APART:
            problems = merged(problems)
        rows = [
            vars(problem) | {"capture": capture, "message": printable(problem.message)}
            for problem in self._options.redaction.tree(problems)
        ]
        add_rows(self._sink, "att_problem", rows)
