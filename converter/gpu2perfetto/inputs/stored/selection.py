"""Chooses among the profiles of some traces by the user's filters, and says what they lack."""

from collections.abc import Iterator
from dataclasses import replace

from gpu2perfetto.common.errors import InputError, nothing_matches
from gpu2perfetto.common.options import PART_FILTERS, Options, flag_of
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.stored.packets import StoredTrace, read_trace
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.profile import ProfileProblem
from gpu2perfetto.model.stored_profile import StoredCapture, StoredProfiles, StoreHeader

# These would change how the waves are read or which are summed, and a trace holds only the sums.
NEED_THE_CAPTURE = (
    *PART_FILTERS,
    *("from_", "code_object", "objdump", "gpu", "derive", "region", "marker_names", "numeric_markers"),
)


def read_chosen(files: list[File], options: Options) -> Inputs:
    """--dispatch and --kernel choose whole captures. The other filters are refused, rather than passed over."""
    inputs, traces = Inputs(), []
    for file in files:
        try:
            traces.append(_with_profiles(read_trace(file, options.dispatch.__contains__)))
        except InputError as refusal:
            inputs.refusals.append(refusal)
    if not traces:
        return inputs
    if flags := [flag_of(name) for name in NEED_THE_CAPTURE if getattr(options, name)]:
        cause = f"is a trace, which holds only the sums of each capture, so {flags[0]} does not apply to it"
        raise InputError(traces[0].file, f"{cause}; give the capture, or convert it with {flags[0]}")
    if not any(trace.captures for trace in traces):
        raise nothing_matches("dispatch", options.dispatch, (number for trace in traces for number in trace.dispatches))
    for trace in traces:
        if captures := [capture for capture in trace.captures if _has_kernel(capture, options, trace.file)]:
            inputs.problems += _problems(trace, captures)
            inputs.sources.append(StoredProfiles(trace.file, tuple(_marked(c, trace.header) for c in captures)))
    if options.kernel and not inputs.sources:
        names = (capture.profile.kernel for trace in traces for capture in trace.captures)
        raise nothing_matches("kernel", options.kernel.pattern, names)
    return inputs


def _with_profiles(trace: StoredTrace) -> StoredTrace:
    if not trace.header.captures:
        cause = "holds no profile, because --max-size left no room for one; give the capture, or use `gpu2perfetto sql`"
        raise InputError(trace.file, cause)
    return trace


def _problems(trace: StoredTrace, captures: list[StoredCapture]) -> Iterator[LocatedProblem]:
    """Yield what reading the capture would warn of, and how the stored profiles fall short of the capture's."""
    yield from trace.header.problems
    if filters := trace.header.filters:
        yield LocatedProblem("profile_filtered", f"was converted with {filters}, and covers only that part", trace.file)
    if left_out := trace.header.left_out:
        yield LocatedProblem("budget", f"--max-size left out {left_out}", trace.file)
    for profile in (capture.profile for capture in captures):
        for problem in profile.problems:
            yield LocatedProblem(
                problem.kind, problem.message, None, problem.count, problem.partial, profile.dispatch, problem.se
            )


def _marked(capture: StoredCapture, header: StoreHeader) -> StoredCapture:
    """A profile that was shortened says so among its problems, wherever it is shown."""
    if not header.left_out or capture.profile.listing:
        return capture
    omission = ProfileProblem("budget", 1, None, f"--max-size left out {header.left_out}")
    return replace(capture, profile=replace(capture.profile, problems=(omission, *capture.profile.problems)))


def _has_kernel(capture: StoredCapture, options: Options, file: str) -> bool:
    if options.kernel is None:
        return True
    names = [(kernel.name, kernel.symbol) for kernel in capture.kernels] or [(capture.profile.kernel, "")]
    matches = {any(options.kernel.search(name) for name in kernel if name) for kernel in names}
    if len(matches) > 1:
        cause = f"is a trace, which holds the sums of {capture.profile.kernel} together, so --kernel cannot part them"
        raise InputError(file, f"{cause}; give the capture")
    return True in matches
