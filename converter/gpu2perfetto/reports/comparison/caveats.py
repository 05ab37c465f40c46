"""Finds why two sides may not be comparable. These sentences come before the verdict, and can take it away."""

import re
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from gpu2perfetto.common.options import PART_FILTERS, Options
from gpu2perfetto.common.results import Problem
from gpu2perfetto.common.text import counted
from gpu2perfetto.model.profile import Profile, ProfileProblem
from gpu2perfetto.model.reasons import NO_WORK
from gpu2perfetto.reports.comparison.pairing import KernelPair, Step
from gpu2perfetto.reports.comparison.sentences import fine_percent
from gpu2perfetto.reports.comparison.sides import Dispatches, differ

# With these kinds of caveat, a side's cycles are not those of its dispatches, so there is no verdict.
UNMEASURED = {"no_waves", "partial_data", "range", "other_filters"}
# These leave the verdict as it is. With any other, the cycles were measured, but may not say which side is faster.
HARMLESS = {"several_builds", "no_instructions", "no_code"}
SAME_FILTERS, OTHER_CLOCK = "same_filters", "other_clock"

# Two figures differ beyond these ratios. The dispatcher does not give each SE quite the same number of waves, the work
# is scaled up from the traced waves with an error of up to 9%, and a mean clock can be 8% off.
OTHER_WAVES, OTHER_ITERATIONS, OTHER_BODY, OTHER_WORK, OTHER_TRAFFIC, OTHER_MHZ = 1.2, 1.05, 1.25, 1.15, 1.1, 1.1
MOST_LISTED = 3
_LAUNCH = {"grid_size": "grid", "workgroup_size": "workgroup size"}

# These partial problems cannot hide a wave. Any other can, so a new kind is safe until it is listed here.
_LOSSES_OF_DETAIL = (
    *("no_code", "misfit", "code_unusable", "no_source_lines", "unknown_op", "answer_without_issue", "marker_"),
    *("results_unusable", "dispatch_backwards", "processes_left_out"),
)
_STATED_FILTER = re.compile(rf" (--(?:{'|'.join(PART_FILTERS)}) .+?)(?= --|, and |$)")


class Caveat(NamedTuple):
    """A caveat is a sentence for the reader, with a kind for the verdict, the gate and scripts to go by."""

    kind: str
    text: str


def losses_among(problems: Iterable[Problem | ProfileProblem]) -> list[str]:
    """Lists the kinds of those problems that can hide a wave or a whole dispatch."""
    kinds = {problem.kind for problem in problems if problem.partial or problem.kind == "archive_left_out"}
    return sorted(kind for kind in kinds if not kind.startswith(_LOSSES_OF_DETAIL))


def filter_caveats(of_a: Iterable[Problem], of_b: Iterable[Problem], options: Options) -> list[Caveat]:
    """Says which part of each dispatch the command's filters leave, or those that a trace was converted with."""
    given = [f"--{name} {text}" for name, text in options.given if name in PART_FILTERS]
    in_a, in_b = (" ".join(sorted({*given, *_filters_of_traces(problems)})) for problems in (of_a, of_b))
    if not in_a and not in_b:
        return []
    kind = "range" if "--range " in in_a + in_b else SAME_FILTERS if in_a == in_b else "other_filters"
    if in_a == in_b:
        return [Caveat(kind, f"Both sides cover only the part of each dispatch that {in_a} leaves.")]
    parts = ((letter, flags) for letter, flags in (("A", in_a), ("B", in_b)) if flags)
    return [Caveat(kind, f"{side} covers only the part of each dispatch that {flags} leaves.") for side, flags in parts]


def _filters_of_traces(problems: Iterable[Problem]) -> Iterator[str]:
    for problem in problems:
        if problem.kind == "profile_filtered":
            yield from _STATED_FILTER.findall(problem.message)


def loss_caveats(a: Dispatches, b: Dispatches) -> Iterator[Caveat]:
    for letter, side in (("A", a), ("B", b)):
        if not side.cycles:
            yield Caveat("no_waves", f"No wave ran in {letter}.")
        elif lost := losses_among(problem for profile in side.profiles for problem in profile.problems):
            consequence = "so its cycles may miss a part of the dispatch"
            yield Caveat("partial_data", f"The data of {letter} is partial ({', '.join(lost)}), {consequence}.")


def caveats_of(pair: KernelPair, steps: Sequence[Step]) -> Iterator[Caveat]:
    """Compares the circumstances of two sides whose cycles were measured. A sweep's work is compared step by step."""
    a, b = pair.a, pair.b
    if pair.is_guess:
        yield Caveat("other_kernel", "These kernels share neither name nor code, and are only the two left over.")
    alike = [(f" in dispatch {step.a.profiles[0].dispatch} of A", step.a, step.b) for step in steps] or [("", a, b)]
    for compare_work in (_other_work, _other_traffic):
        found = (caveat for where, in_a, in_b in alike for caveat in compare_work(in_a, in_b, where))
        yield from filter(None, [next(found, None)])
    yield from _other_hardware(a, b)
    for letter, side in (("A", a), ("B", b)):
        yield from _of_side(letter, side, is_paired=bool(steps))
    if a.lacks_code != b.lacks_code and a.working and b.working:
        consequence = "so no loops, lines or instructions are compared"
        yield Caveat("no_code", f"{'A' if a.lacks_code else 'B'} has no listing of its code, {consequence}.")


def _other_work(a: Dispatches, b: Dispatches, where: str) -> Iterator[Caveat]:
    """Goes by the FLOPs where there are any. Another launch is other work, unless it is shown to be the same."""
    differences = list(_other_launch(a, b))
    if not differences:
        differences += _other_iterations(a, b)
    elif _is_same_work(a, b):
        differences = []
    if a.work and b.work and _differ_in_flops(a.work.matrix_flops, b.work.matrix_flops):
        change = b.work.matrix_flops / a.work.matrix_flops - 1
        differences.insert(
            0, f"B executed {fine_percent(abs(change))} {'more' if change > 0 else 'fewer'} matrix FLOPs"
        )
    if differences:
        yield Caveat("other_work", f"The two sides did different work{where}: {'; '.join(differences)}.")


def _differ_in_flops(a: float, b: float) -> bool:
    """A side with none may do the same arithmetic on the VALU, where it is not counted."""
    return bool(a and b) and differ(a, b, OTHER_WORK)


def _is_same_work(a: Dispatches, b: Dispatches) -> bool:
    """Says whether two launches are shown to do the same work: by their FLOPs or, with other code, by their bytes."""
    if not (a.work and b.work):
        return False
    is_same_code = not (a.builds and b.builds) or a.builds[0].shapes == b.builds[0].shapes
    if not (a.work.matrix_flops or b.work.matrix_flops):
        in_a, in_b = a.work.requested_bytes, b.work.requested_bytes
        return not is_same_code and bool(in_a) and not differ(in_a, in_b, OTHER_WORK)
    grid_a, grid_b = a.stated("grid_size"), b.stated("grid_size")
    if is_same_code and grid_a and grid_b and grid_a != grid_b and not differ(grid_a[-1], grid_b[-1], OTHER_WAVES):
        return False  # a slightly other problem size is within the error of the FLOPs
    return not differ(a.work.matrix_flops, b.work.matrix_flops, OTHER_WORK)


def _other_launch(a: Dispatches, b: Dispatches) -> Iterator[str]:
    """Goes by the grid where both sides state it, and else by the waves that an SE ran."""
    for resource, noun in _LAUNCH.items():
        in_a, in_b = a.stated(resource), b.stated(resource)
        if in_a and in_b and in_a != in_b:
            yield f"the {noun} is {_listed(in_a)} in A and {_listed(in_b)} in B"
    if not (a.stated("grid_size") and b.stated("grid_size")):
        waves_a, waves_b = (fmean(p.waves / max(p.ses, 1) for p in side.profiles) for side in (a, b))
        if differ(waves_a, waves_b, OTHER_WAVES):
            yield f"an SE ran {counted(round(waves_a), 'wave')} in A and {waves_b:,.0f} in B, as with another grid"


def _listed(values: list[int]) -> str:
    if len(values) > MOST_LISTED:
        return f"{values[0]:,} to {values[-1]:,}"
    return " or ".join(f"{value:,}" for value in values)


def _other_iterations(a: Dispatches, b: Dispatches) -> Iterator[str]:
    """Compares the main loops' iterations, unless one is unrolled further, or it matters which waves were traced."""
    loops = [[loop for profile in side.working if (loop := profile.main_loop)] for side in (a, b)]
    if not all(loops) or not (_waves_are_alike(a) and _waves_are_alike(b)):
        return
    body_a, body_b = (fmean(sum(loop.budget.mix.values()) for loop in of_side) for of_side in loops)
    in_a, in_b = (fmean(loop.count / max(loop.entries, 1) for loop in of_side) for of_side in loops)
    if differ(in_a, in_b, OTHER_ITERATIONS) and not differ(body_a, body_b, OTHER_BODY):
        yield f"a traced wave went through the main loop {in_a:,.0f} times in A and {in_b:,.0f} in B"


def _waves_are_alike(side: Dispatches) -> bool:
    for profile in side.working:
        lengths = [group.instructions for group in profile.wave_groups if not group.left_early]
        if lengths and differ(min(lengths), max(lengths), OTHER_ITERATIONS):
            return False
    return True


def _other_traffic(a: Dispatches, b: Dispatches, where: str) -> Iterator[Caveat]:
    """Finds another tile. On real pairs that changed it, the cycles moved one way and the measured time the other."""
    in_a, in_b = (w.requested_bytes / w.matrix_flops if w and w.matrix_flops else 0 for w in (a.work, b.work))
    if in_a and in_b and max(in_a, in_b) / min(in_a, in_b) >= OTHER_TRAFFIC and not _is_same_tile(a, b):
        amount = f"{fine_percent(abs(in_b / in_a - 1))} {'more' if in_b > in_a else 'fewer'}"
        yield Caveat(
            "other_traffic",
            f"B requests {amount} bytes for each FLOP{where}, as with another tile. Cycles can then move against the "
            "kernel's time, so time both sides without the tracer.",
        )


def _is_same_tile(a: Dispatches, b: Dispatches) -> bool:
    """Says whether the launch and the main loop's loads stayed, as when a prefetch adds one load before the loop."""
    in_a, in_b = (side.mean(_loaded_per_matrix_cycle) for side in (a, b))
    return bool(in_a and in_b and not differ(in_a, in_b, OTHER_TRAFFIC) and not any(_other_launch(a, b)))


def _loaded_per_matrix_cycle(profile: Profile) -> float | None:
    loop = profile.main_loop
    return loop.budget.bytes_loaded / loop.budget.matrix_cycles if loop and loop.budget.matrix_cycles else None


def _other_hardware(a: Dispatches, b: Dispatches) -> Iterator[Caveat]:
    """Compares the chips and their clocks. gfx9 is all that some captures say of a gfx942."""
    in_a, in_b = (sorted({profile.gpu for profile in side.profiles}) for side in (a, b))
    if not all(one.startswith(other) or other.startswith(one) for one in in_a for other in in_b) and in_a != in_b:
        chips = f"A ran on {', '.join(in_a)} and B on {', '.join(in_b)}"
        yield Caveat("other_gpu", f"{chips}, whose cycles may differ in length.")
    mhz_a, mhz_b = (side.mean(lambda profile: profile.clock_mhz) for side in (a, b))
    if mhz_a and mhz_b and differ(mhz_a, mhz_b, OTHER_MHZ):
        clocks = f"A ran at {mhz_a:,.0f} MHz and B at {mhz_b:,.0f}"
        yield Caveat(
            OTHER_CLOCK, f"{clocks}, so their cycles differ in length, and memory takes more or fewer of them."
        )


def _of_side(letter: str, side: Dispatches, is_paired: bool) -> Iterator[Caveat]:
    if side.is_mixed and not is_paired:
        cycles = [profile.cycles for profile in side.profiles]
        yield Caveat(
            "unlike_dispatches",
            f"The dispatches of {letter} are not alike, and take from {min(cycles):,} to {max(cycles):,} cycles. The "
            "other side has not as many to pair them with; --dispatch chooses among them.",
        )
    if len(side.builds) > 1 and not side.lacks_code:
        text = f"{letter} ran {len(side.builds)} versions of the code; its loops are those of the commonest."
        yield Caveat("several_builds", text)
    if side.working:
        return
    if any(profile.verdict.bound == NO_WORK for profile in side.profiles):
        yield Caveat(NO_WORK, f"Every traced wave of {letter} left at once, so its work may be on SEs not traced.")
    else:
        yield Caveat(
            "no_instructions", f"No instruction of {letter} was traced, so nothing says where its cycles went."
        )
