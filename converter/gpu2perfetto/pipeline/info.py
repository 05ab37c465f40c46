"""The info command."""

from dataclasses import dataclass, replace

from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.pipeline.request import Request, capture_info, enforce_strict, public_problems
from gpu2perfetto.results import CaptureInfo, Problem


@dataclass(frozen=True)
class InputsInfo:
    """`problems` are those that belong to no capture."""

    captures: list[CaptureInfo]
    inputs: Inputs
    problems: tuple[Problem, ...]


def survey(request: Request) -> InputsInfo:
    """Reads everything, since only that finds every problem, but analyses nothing."""
    request = replace(request, options=replace(request.options, tracks=frozenset({"markers"})))
    captures, everything = [], []
    with request.opened() as opened:
        for loaded, parts in opened.analysis_run():
            problems, waves, instructions = list(loaded.problems), 0, 0
            for se_trace in (part.analysis.se_trace for part in parts):
                own = se_trace.problems + [problem for markers in se_trace.markers() for problem in markers.problems]
                problems += [replace(problem, se=se_trace.se) for problem in own]
                waves, instructions = waves + int(se_trace.kept.sum()), instructions + len(se_trace.instructions)
            problems = [replace(problem, dispatch=loaded.capture.dispatch) for problem in problems]
            captures.append(capture_info(loaded.capture, waves, instructions, problems))
            everything += problems
        enforce_strict(opened.inputs.problems + everything, request.options)
        return InputsInfo(captures, opened.inputs, public_problems(opened.inputs.problems))
