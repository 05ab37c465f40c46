"""Makes the profiles behind report, compare and annotate, from captures or from traces that hold them."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from gpu2perfetto.common.errors import Gpu2PerfettoError, UsageError
from gpu2perfetto.common.results import Problem
from gpu2perfetto.inputs.registry import Purpose
from gpu2perfetto.inputs.stored import SIDES, side_of
from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.code import SourceTexts
from gpu2perfetto.model.comparison import Comparison
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.model.report import Report
from gpu2perfetto.model.stored_profile import StoredCapture, StoredProfiles
from gpu2perfetto.pipeline.fold import Profiles
from gpu2perfetto.pipeline.request import Opened, Request, enforce_strict, public_problems
from gpu2perfetto.pipeline.source_text import source_texts
from gpu2perfetto.reports.diagnosis.simd_runs import with_other_simds
from gpu2perfetto.reports.profile_redaction import ProfileRedactor


def report(request: Request, with_sources: bool = False) -> tuple[Report, list[SourceTexts]]:
    """Return the report, and the source files of each capture, which are empty unless they are asked for."""
    with request.opened(Purpose.PROFILES) as opened:
        return _report(opened, with_sources)


def _report(opened: Opened, with_sources: bool = False) -> tuple[Report, list[SourceTexts]]:
    inputs, options = opened.inputs, opened.request.options
    stored = [capture for trace in inputs.of(StoredProfiles) for capture in trace.captures]
    if not inputs.captures and not stored:
        path = options.redaction.file(str(opened.request.paths[0]))
        raise Gpu2PerfettoError(f"{path}: holds no AMD thread trace to report on; try info or convert")
    folded, redactor = opened.fold().run(Profiles).captures, ProfileRedactor(options.redaction)
    profiles = [each.profile for each in folded] + [redactor.redacted(capture.profile) for capture in stored]
    profiles = with_other_simds(profiles)
    problems = inputs.problems + [problem for each in folded for problem in each.problems]
    origins: list[Capture | StoredCapture] = [*inputs.captures, *stored]
    sources = [
        source_texts(origin, profile, options, problems) if with_sources else {}
        for origin, profile in zip(origins, profiles, strict=True)
    ]
    enforce_strict(problems, options)
    return Report(tuple(profiles), options.redaction.tree(public_problems(problems))), sources


def compare(request: Request, before: list[Path], after: list[Path], output: Path | None) -> Comparison:
    """Compare two sides, each of which is all the captures under its paths."""
    with ExitStack() as stack:
        sides = [
            stack.enter_context(replace(request, paths=paths).opened(Purpose.PROFILES)) for paths in (before, after)
        ]
        if output:
            _refuse_traces(sides)
        comparison = _comparison(sides)
        written = _write_both(request, sides, comparison, output) if output else ()
    return replace(comparison, problems=tuple(dict.fromkeys(comparison.problems + written)))


def compare_trace(request: Request) -> Comparison:
    """Compare the two sides of a trace that `compare -o` wrote."""
    with request.opened(Purpose.PROFILES) as opened:
        sides = [replace(opened, inputs=_stored_side(opened.inputs, side)) for side in SIDES]
        if not all(side.inputs.sources for side in sides):
            path = request.options.redaction.file(str(request.paths[0]))
            raise UsageError(f"{path}: is not a trace of two sides, as compare -o writes; give both A and B")
        return _comparison(sides)


def _stored_side(inputs: Inputs, side: str) -> Inputs:
    """Pick one side's profiles. Each side gets the problems of both, since a trace does not say whose they are."""
    traces = [
        replace(trace, captures=tuple(each for each in trace.captures if side_of(each.profile.run) == side))
        for trace in inputs.of(StoredProfiles)
    ]
    return Inputs(sources=[trace for trace in traces if trace.captures], problems=inputs.problems)


def _comparison(sides: Sequence[Opened]) -> Comparison:
    from gpu2perfetto.reports.comparison import comparison_of

    (a, _), (b, _) = map(_report, sides)
    return comparison_of(a, b, sides[0].request.options)


def _refuse_traces(sides: Sequence[Opened]) -> None:
    for side in sides:
        for trace in side.inputs.of(StoredProfiles):
            cause = "is a trace, whose waves cannot be drawn again; give its capture, or leave out -o"
            raise Gpu2PerfettoError(f"{side.request.options.redaction.file(trace.file)}: {cause}")


def _write_both(request: Request, sides: Sequence[Opened], comparison: Comparison, output: Path) -> tuple[Problem, ...]:
    """Write both sides into one trace. They are runs of their own there, so they start together."""
    from gpu2perfetto.pipeline.conversion import write

    captures = [
        replace(capture, run=prefix + capture.run, host=None)
        for prefix, side in zip(SIDES, sides, strict=True)
        for capture in side.inputs.captures
    ]
    inputs = Inputs(captures, problems=[problem for side in sides for problem in side.inputs.problems])
    both = Opened(request, inputs, sides[0].files | sides[1].files, sides[0].workers)
    return write(both, output, comparison).result.problems
