"""The info command."""

from dataclasses import dataclass, replace

from gpu2perfetto.commands.request import Request, capture_info, insist_on_whole, public_problems
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.results import CaptureInfo, Problem


@dataclass(frozen=True)
class Survey:
    """`problems` are those that belong to no capture."""

    captures: list[CaptureInfo]
    inputs: Inputs
    problems: tuple[Problem, ...]


def survey(request: Request) -> Survey:
    """Reads everything, since only that finds every problem, but analyses nothing."""
    request = replace(request, options=replace(request.options, tracks=frozenset({"markers"})))
    captures, everything = [], []
    with request.opened() as opened:
        for subject, parts in opened.study():
            problems, waves, instructions = list(subject.problems), 0, 0
            for engine in (part.analysed.engine for part in parts):
                own = engine.problems + [problem for markers in engine.markers() for problem in markers.problems]
                problems += [replace(problem, se=engine.se) for problem in own]
                waves, instructions = waves + int(engine.kept.sum()), instructions + len(engine.instructions)
            problems = [replace(problem, dispatch=subject.capture.dispatch) for problem in problems]
            captures.append(capture_info(subject.capture, waves, instructions, problems))
            everything += problems
        insist_on_whole(opened.inputs.problems + everything, request.options)
        return Survey(captures, opened.inputs, public_problems(opened.inputs.problems))
