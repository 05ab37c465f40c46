"""The profiles of a path that is a trace, under the options of `report`, `compare` or `annotate`."""

from dataclasses import dataclass, replace
from pathlib import Path

from gpu2perfetto.errors import InputError, nothing_matches
from gpu2perfetto.inputs.stored_profiles import StoredTrace, read_traces
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.profile import ProfileProblem
from gpu2perfetto.model.stored_profile import StoredCapture
from gpu2perfetto.options import Options, flag_of

# These would change how the waves are read or which are summed, and a trace holds only the sums.
NEED_THE_CAPTURE = (
    *("se", "cu", "simd", "range"),
    *("from_", "code_object", "objdump", "gpu", "derive", "marker_names", "numeric_markers"),
)


@dataclass(frozen=True)
class TraceProfiles:
    """The chosen captures of the traces at one path, not yet redacted, and what to warn of."""

    captures: list[StoredCapture]
    problems: list[Problem]


def trace_profiles(path: Path, options: Options) -> TraceProfiles | None:
    """None if the path is no trace of gpu2perfetto. --dispatch and --kernel choose whole captures."""
    traces = read_traces(path, options.dispatch.__contains__)
    if not traces:
        return None
    if refused := [flag_of(name) for name in NEED_THE_CAPTURE if getattr(options, name)]:
        cause = f"is a trace, which holds only the sums of each capture, so {refused[0]} does not apply to it"
        raise InputError(traces[0].file, f"{cause}; give the capture, or convert it with {refused[0]}")
    for trace in traces:
        if not trace.header.captures:
            cause = "holds no profile, because --max-size left no room for one; give the capture, or use `sql`"
            raise InputError(trace.file, cause)
    if not any(trace.captures for trace in traces):
        raise nothing_matches("dispatch", options.dispatch, (n for trace in traces for n in trace.dispatches))
    chosen = TraceProfiles([], [])
    for trace in traces:
        _choose(trace, options, chosen)
    if options.kernel and not chosen.captures:
        names = (capture.profile.kernel for trace in traces for capture in trace.captures)
        raise nothing_matches("kernel", options.kernel.pattern, names)
    return chosen


def _choose(trace: StoredTrace, options: Options, chosen: TraceProfiles) -> None:
    captures = [capture for capture in trace.captures if _has_kernel(capture, options, trace.file)]
    if not captures:
        return
    header = trace.header
    chosen.problems.extend(header.problems)
    if header.filters:
        cause = f"was converted with {header.filters}, so its profiles cover only that part"
        chosen.problems.append(Problem("profile_filtered", cause, trace.file))
    omissions = []
    if header.left_out:
        omissions.append(ProfileProblem("budget", 1, None, f"--max-size left out {header.left_out}"))
        chosen.problems.append(Problem("budget", omissions[0].message, trace.file))
    for capture in captures:
        profile = capture.profile
        chosen.problems.extend(_problem(problem, profile.dispatch) for problem in profile.problems)
        if omissions and not profile.listing:
            capture = replace(capture, profile=replace(profile, problems=(*omissions, *profile.problems)))
        chosen.captures.append(capture)


def _has_kernel(capture: StoredCapture, options: Options, file: str) -> bool:
    if options.kernel is None:
        return True
    names = [(kernel.name, kernel.symbol) for kernel in capture.kernels] or [(capture.profile.kernel, "")]
    matches = {any(options.kernel.search(name) for name in kernel if name) for kernel in names}
    if len(matches) > 1:
        cause = f"is a trace, which holds the sums of {capture.profile.kernel} together, so --kernel cannot part them"
        raise InputError(file, f"{cause}; give the capture")
    return True in matches


def _problem(problem: ProfileProblem, dispatch: int | None) -> Problem:
    return Problem(problem.kind, problem.message, None, problem.count, dispatch=dispatch, se=problem.se)
