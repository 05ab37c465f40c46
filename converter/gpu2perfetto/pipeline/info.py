"""The info command."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from gpu2perfetto.analysis.se_result import SeResult
from gpu2perfetto.common import results
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.pipeline.request import Request, capture_info, enforce_strict, public_problems


@dataclass(frozen=True)
class InputsInfo:
    """What `info` lists. `problems` are those that belong to no capture."""

    captures: list[results.CaptureInfo]
    inputs: Inputs
    problems: tuple[results.Problem, ...]


def survey(request: Request) -> InputsInfo:
    """Reads everything, since only that finds every problem."""
    request = replace(request, options=replace(request.options, tracks=frozenset({"markers"})))
    with request.opened() as opened:
        captures, all_problems = [], list(opened.inputs.problems)
        for loaded, units in opened.analysis_run():
            waves, instructions, problems = _take_stock(units)
            problems = [replace(problem, dispatch=loaded.capture.dispatch) for problem in loaded.problems + problems]
            captures.append(capture_info(loaded.capture, waves, instructions, problems, request.options.se))
            all_problems += problems
        enforce_strict(all_problems, request.options)
        return InputsInfo(captures, opened.inputs, public_problems(opened.inputs.problems))


def _take_stock(units: Iterable[SeResult]) -> tuple[int, int, list[Problem]]:
    """The waves, instructions and problems of one capture."""
    waves = instructions = 0
    problems = []
    for result in units:
        se_trace = result.analysis.se_trace
        of_markers = [problem for markers in se_trace.markers() for problem in markers.problems]
        problems += [replace(problem, se=se_trace.se) for problem in se_trace.problems + of_markers]
        waves += int(se_trace.kept.sum()) if result.unit.is_first else 0
        instructions += len(se_trace.instructions)
    return waves, instructions, problems
