"""The paths and options of a command, and the way from them to the chosen inputs."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gpu2perfetto.common.errors import Gpu2PerfettoError
from gpu2perfetto.common.options import Numbers, Options, flat_paths
from gpu2perfetto.common.results import CaptureInfo, Problem
from gpu2perfetto.common.workers import Workers
from gpu2perfetto.inputs import opened
from gpu2perfetto.inputs.registry import Purpose
from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.model.problems import LocatedProblem, merged
from gpu2perfetto.pipeline.fold import Fold
from gpu2perfetto.pipeline.selection import wanted_captures

MOST_CAUSES_SHOWN = 8


@dataclass(eq=False)
class Request:
    """What a command was asked to do. `tick` hears how many of how many SEs are done."""

    paths: list[Path]
    options: Options
    tick: Callable[[int, int], None] = lambda done, total: None

    @classmethod
    def of(cls, paths: Iterable[object], keywords: dict[str, Any]) -> "Request":
        options = Options.parse(keywords)
        return cls(flat_paths(paths), options)

    @contextmanager
    def opened(self, purpose: Purpose = Purpose.TRACE) -> Iterator["Opened"]:
        try:
            with (
                Workers(self.options.jobs) as workers,
                opened(self.paths, self.options, workers, purpose) as (inputs, files),
            ):
                try:
                    chosen = wanted_captures(inputs.captures, self.options)
                    yield Opened(self, replace(inputs, captures=chosen), files, workers)
                finally:
                    workers.stop()
        except OSError as error:
            message = f"{error.filename or self.paths[0]}: {error.strerror or error}"
            raise Gpu2PerfettoError(self.options.redaction.message(message)) from None


@dataclass(eq=False)
class Opened:
    """A request with its inputs found. `files` are those on the user's disk that the inputs come from."""

    request: Request
    inputs: Inputs
    files: set[str]
    workers: Workers

    def fold(self, captures: list[Capture] | None = None) -> Fold:
        captures = self.inputs.captures if captures is None else captures
        return Fold(captures, self.request.options, self.workers, self.request.tick)


def public_problems(problems: Iterable[LocatedProblem]) -> tuple[Problem, ...]:
    return tuple(Problem(p.kind, p.message, p.count, p.partial, p.dispatch, p.se) for p in merged(problems))


def capture_info(
    capture: Capture, waves: int, instructions: int, problems: Iterable[LocatedProblem], wanted: Numbers | None = None
) -> CaptureInfo:
    ses = tuple(summary.se for summary in capture.summaries if wanted is None or summary.se in wanted)
    identity = capture.run, capture.agent, capture.dispatch, capture.gpu.name, capture.kernel, capture.form
    return CaptureInfo(*identity, ses, waves, instructions, public_problems(problems))


def enforce_strict(problems: Iterable[LocatedProblem], options: Options) -> None:
    causes = list(dict.fromkeys(problem.message for problem in problems if problem.partial))
    if causes and options.strict:
        more = [f"and {len(causes) - MOST_CAUSES_SHOWN} more"] if len(causes) > MOST_CAUSES_SHOWN else []
        raise Gpu2PerfettoError(
            "\n".join([*causes[:MOST_CAUSES_SHOWN], *more, "the data is partial, and --strict is set"])
        )
