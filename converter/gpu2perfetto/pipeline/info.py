"""The info command."""

from dataclasses import dataclass, replace

from gpu2perfetto.common.results import CaptureInfo, Problem
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.pipeline.fold import Profiles
from gpu2perfetto.pipeline.request import Request, capture_info, enforce_strict, public_problems


@dataclass(frozen=True)
class InputsInfo:
    """What `info` lists. `problems` are those that belong to no capture."""

    captures: list[CaptureInfo]
    inputs: Inputs
    problems: tuple[Problem, ...]


def survey(request: Request) -> InputsInfo:
    """List what the inputs hold. Everything is read, since only that finds every problem."""
    request = replace(request, options=replace(request.options, tracks=frozenset({"markers"})))
    with request.opened() as opened:
        folded = opened.fold().run(Profiles).captures
        enforce_strict([*opened.inputs.problems, *(p for each in folded for p in each.problems)], request.options)
        captures = [
            capture_info(
                each.loaded.capture, each.profile.waves, each.profile.totals.hits, each.problems, request.options.se
            )
            for each in folded
        ]
        return InputsInfo(captures, opened.inputs, public_problems(opened.inputs.problems))
