"""The report and compare commands."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from gpu2perfetto import results
from gpu2perfetto.analysis.profile_sums import ProfileSums
from gpu2perfetto.analysis.totals import Totals
from gpu2perfetto.errors import Gpu2PerfettoError
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.profile import Profile
from gpu2perfetto.options import TRACK_KINDS
from gpu2perfetto.pipeline.request import Opened, Request, enforce_strict, public_problems
from gpu2perfetto.reports.figures import Figures, figures_of
from gpu2perfetto.reports.findings import findings
from gpu2perfetto.reports.profile import profile_of


def report(request: Request) -> tuple[list[Figures], tuple[results.Problem, ...]]:
    with request.opened() as opened:
        return _reports(opened)


def profiles(opened: Opened) -> tuple[list[Profile], list[Problem]]:
    """The profile of each chosen capture, and all problems."""
    if not opened.inputs.captures:
        raise Gpu2PerfettoError(
            f"{opened.request.paths[0]}: holds no AMD thread trace to report on; try info or convert"
        )
    analysis_run = opened.analysis_run()
    made: list[Profile] = []
    while not made or analysis_run.learned:
        made, problems = [], list(opened.inputs.problems)
        for loaded, units in analysis_run:
            sums, of_capture = ProfileSums(), list(loaded.problems)
            for unit in units:
                se_trace = unit.analysis.se_trace
                sums.add(unit.sums)
                of_unit = list(se_trace.problems)
                for markers in se_trace.markers():
                    sums.add_markers(markers)
                    of_unit += markers.problems
                of_capture += [replace(problem, se=se_trace.se) for problem in of_unit]
            of_capture = [replace(problem, dispatch=loaded.capture.dispatch) for problem in of_capture]
            made.append(profile_of(loaded, sums, of_capture, opened.request.options))
            problems += of_capture
    enforce_strict(problems, opened.request.options)
    return made, problems


def _reports(opened: Opened) -> tuple[list[Figures], tuple[results.Problem, ...]]:
    options = replace(opened.request.options, tracks=frozenset(TRACK_KINDS))
    if not opened.inputs.captures:
        raise Gpu2PerfettoError(
            f"{opened.request.paths[0]}: holds no AMD thread trace to report on; try info or convert"
        )
    analysis_run = replace(opened, request=replace(opened.request, options=options)).analysis_run()
    reports: list[Figures] = []
    while not reports or analysis_run.learned:
        reports, problems = [], list(opened.inputs.problems)
        for loaded, parts in analysis_run:
            totals = Totals(loaded, parts)
            problems += totals.problems
            figures = figures_of(totals, options.redact)
            reports.append({"findings": findings(figures), **figures})
    enforce_strict(problems, options)
    return reports, public_problems(problems)


def compare(request: Request, output: Path | None) -> tuple[Figures, tuple[results.Problem, ...]]:
    """In the trace, the two sides are runs of their own, so they start together."""
    from gpu2perfetto.reports import comparison

    with ExitStack() as stack:
        sides = [stack.enter_context(replace(request, paths=[path]).opened()) for path in request.paths]
        (before, problems_a), (after, problems_b) = map(_reports, sides)
        problems = problems_a + problems_b
        if output:
            from gpu2perfetto.pipeline.conversion import write

            captures = [
                replace(capture, run=f"{letter} {capture.run}", host=None)
                for letter, side in zip(("A:", "B:"), sides, strict=True)
                for capture in side.inputs.captures
            ]
            both = Opened(request, Inputs(captures), sides[0].files | sides[1].files, sides[0].workers)
            problems += write(both, output).result.problems
    return comparison.compare(before, after), tuple(dict.fromkeys(problems))
