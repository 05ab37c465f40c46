"""Says what bounds a kernel, in the sentences that a report leads with."""

from collections.abc import Iterator

import numpy as np

from gpu2perfetto.analysis.activities import IS_WORK, Activity
from gpu2perfetto.analysis.occupancy import WAVE_SLOTS, OccupancyModel
from gpu2perfetto.analysis.residency import Residency
from gpu2perfetto.common.options import PART_FILTERS, Options
from gpu2perfetto.common.text import counted, listed
from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.operations import Operation
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.profile import BoundShare, Loop, Rows, Verdict, WaveGroup
from gpu2perfetto.model.reasons import BOUND_NAMES, NO_WORK, UNKNOWN
from gpu2perfetto.model.whole_gpu import Rates
from gpu2perfetto.reports.diagnosis.evidence import limiting_resource
from gpu2perfetto.reports.diagnosis.executed import ExecutedCode, by_bound, whole_numbers
from gpu2perfetto.reports.diagnosis.matrix_ceiling import is_worth_saying
from gpu2perfetto.reports.wording import BOUND_PHRASES, address, amount, innermost, percent

CLEAR_SHARE = 0.5
NOTABLE_SHARE = 0.05
MANY_WAVES = 6
OFTEN_EMPTY = 0.15  # of the SIMDs' time


def bound_shares(executed: ExecutedCode) -> Rows[BoundShare]:
    """Sum the cycles by bound. One that a barrier passed on is lost, even if the late wave worked in it."""
    activities = executed.by_activity
    cycles = whole_numbers(by_bound(activities), executed.total).tolist()
    worked = by_bound((activities - executed.passed.sum(axis=0)) * IS_WORK).tolist()
    rows = [
        BoundShare(name, total, executed.share(total), max(total - round(work), 0))
        for name, total, work in zip(BOUND_NAMES, cycles, worked, strict=True)
        if total
    ]
    return tuple(sorted(rows, key=lambda row: -row.cycles))


def verdict_of(
    executed: ExecutedCode,
    bounds: Rows[BoundShare],
    groups: Rows[WaveGroup],
    residency: Residency,
    kernel_instructions: int,
    rates: Rates | None = None,
    floor: str | None = None,
) -> Verdict:
    """Give the verdict. `floor` is a sentence about a unit that is so busy that reordering can save little."""
    if groups and all(group.left_early for group in groups):
        return Verdict(NO_WORK, 1.0, _no_work(groups, kernel_instructions))
    idle = f"In {percent(sum(bound.lost for bound in bounds), executed.total)} of all cycles the SIMD does no work."
    sentences = [_largest_bound(bounds, at_the_roof=bool(rates and rates.memory_roof == "at")), floor or idle]
    if bounds[0].bound == "memory":
        sentences += _kind_of_memory_bound(executed, residency)
    sentences += _caveats(executed)
    return Verdict(bounds[0].bound, bounds[0].share, " ".join(sentences))


def without_instructions(
    capture: Capture, residency: Residency, problems: list[LocatedProblem], options: Options
) -> Verdict:
    """Give the verdict where there is no instruction. Recording again is advised only if nothing else explains that."""
    lifetimes = "so only the waves' lifetimes are known"
    is_filtered = any(name in PART_FILTERS for name, _ in options.given)
    is_filtered_out = is_filtered and any(summary.instructions for summary in capture.summaries)
    if is_filtered_out and residency.cycles:
        text = f"The filters leave no traced instruction, {lifetimes}."
    elif is_filtered_out:
        text = "The filters leave no wave."
    elif not residency.cycles:
        text = "No wave was traced, so nothing can be said about the kernel."
    elif any(problem.partial for problem in problems):
        text = f"A part of this capture is missing or damaged, and the rest has no instruction, {lifetimes}."
    else:
        text = (
            f"No instruction was traced here, {lifetimes}. Instructions come from one CU of each SE: choose one that "
            "the kernel runs on with rocprofv3's --att-target-cu, or launch more workgroups."
        )
    return Verdict(UNKNOWN, 0.0, text)


def _no_work(groups: Rows[WaveGroup], kernel_instructions: int) -> str:
    waves, longest = sum(group.waves for group in groups), max(group.instructions for group in groups)
    subject = "the one traced wave leaves" if waves == 1 else f"all {waves:,} traced waves leave"
    return (
        f"The capture shows no work: {subject} within {longest} of the kernel's {kernel_instructions:,} instructions, "
        "and nothing is stored. Any work was done on CUs that were not traced. Record again with an input that gives "
        "every workgroup work, or trace elsewhere with rocprofv3's --att-target-cu and --att-shader-engine-mask."
    )


def _largest_bound(bounds: Rows[BoundShare], at_the_roof: bool) -> str:
    first, others = bounds[0], [bound for bound in bounds[1:3] if bound.share >= NOTABLE_SHARE]
    rest = listed([f"{BOUND_PHRASES[bound.bound]} ({percent(bound.share)})" for bound in others])
    name, share = BOUND_PHRASES[first.bound], f"{percent(first.share)} of the SIMD cycles"
    figures = f"{name}: {share}, ahead of {rest}" if rest else f"{name}: {share}"
    if at_the_roof and first.bound != "memory":
        return f"On a busy CU the largest share goes to {figures}. At the memory roof, that is not what bounds it."
    if first.share >= CLEAR_SHARE:
        return f"Bound by {figures}."
    return f"No one thing bounds the kernel. The largest share goes to {figures}."


def _kind_of_memory_bound(executed: ExecutedCode, residency: Residency) -> Iterator[str]:
    """Tell throughput from latency. The trace cannot measure bandwidth, so this speaks only where the signs agree."""
    activities = executed.by_activity
    refused, waiting = activities[Activity.VMEM_STALL], activities[[Activity.VMEM_WAIT, Activity.LAST_STORES]].sum()
    if refused > waiting:
        yield "Memory instructions mostly cannot even issue, which points to throughput and not to latency."
    elif residency.traced_mean >= MANY_WAVES and executed.share(waiting) >= CLEAR_SHARE:
        yield f"{residency.traced_mean:.0f} waves on a SIMD do not hide it, which points to bandwidth."


def _caveats(executed: ExecutedCode) -> Iterator[str]:
    if executed.share(passed := executed.passed.sum()) >= 2 * NOTABLE_SHARE:
        yield f"Time at barriers, {percent(passed, executed.total)}, counts for whatever held the last wave to arrive."
    if executed.share(overhead := executed.by_activity[[Activity.START, Activity.END]].sum()) >= 2 * NOTABLE_SHARE:
        yield f"The waves are short: {percent(overhead, executed.total)} goes to starting and ending them."
    if executed.share(markers := executed.by_entry[executed.markers].sum()) >= NOTABLE_SHARE:
        yield f"The kernel is instrumented, and its markers take {percent(markers, executed.total)}."
    if executed.share(executed.by_entry[~executed.has_text].sum()) >= NOTABLE_SHARE:
        yield _missing_text(executed)


def _missing_text(executed: ExecutedCode) -> str:
    lacking, executions = int(executed.hits[~executed.has_text].sum()), int(executed.hits.sum())
    fact = "Instruction text is missing"
    if lacking < executions:
        fact += f" for {lacking:,} of the {executions:,} executed instructions"
    effects = {
        Operation.UNKNOWN_IMMEDIATE: "what a wait waits for is guessed",
        Operation.VALU: "matrix instructions count as VALU",
    }
    guesses = [
        effect for kind, effect in effects.items() if np.any(executed.operation[~executed.has_text] == kind.value)
    ]
    return f"{fact}, so {', and '.join(guesses)}." if guesses else f"{fact}."


def problems_of(executed: ExecutedCode) -> list[LocatedProblem]:
    """List the problems that only the sums show."""
    if not (source := executed.collapsed_source):
        return []
    on_it = (executed.code.source[executed.code_row[: executed.placed]] == source).nonzero()[0]
    cause = (
        f"{innermost(source)} holds {percent(len(on_it), executed.placed)} of the instructions and "
        f"{percent(executed.by_entry[on_it].sum(), executed.total)} of the cycles, so it stands for code that has lost "
        "its own line, and is not blamed; go by instructions and loops, or have the code generator keep each "
        "operation's line"
    )
    return [LocatedProblem("collapsed_lines", cause)]


def loop_finding(loop: Loop, generation: int = 9) -> str:
    budget = loop.budget
    name = "an MFMA" if generation == 9 else "a WMMA"
    sentence = f"The main loop at {address(loop.pc, loop.source)} takes {percent(loop.share)} of the SIMD cycles"
    if budget.matrix_share:
        sentence += f", with {name} efficiency of {percent(budget.matrix_share)}"
    if budget.matrix_ceiling and is_worth_saying(budget.matrix_ceiling, budget.matrix_share):
        sentence += f", where its mix of instructions allows at most {percent(budget.matrix_ceiling)} (modelled)"
    return (
        f"{sentence}. An iteration takes {counted(loop.median, 'cycle')} (median; from {loop.min:,} to {loop.max:,})."
    )


def early_finding(groups: Rows[WaveGroup]) -> str:
    early, waves = [group for group in groups if group.left_early], sum(group.waves for group in groups)
    count, longest = sum(group.waves for group in early), max(group.instructions for group in early)
    return (
        f"{count:,} of the {waves:,} traced waves {'leaves' if count == 1 else 'leave'} within "
        f"{counted(longest, 'instruction')}, which suggests a launch that is larger than the work."
    )


def occupancy_finding(residency: Residency, model: OccupancyModel, has_all_waves: bool) -> str:
    """Say how many waves a SIMD holds, and why no more. One whose waves are lost only seems to be empty."""
    held = f"A SIMD holds {amount(residency.mean, 'wave')} on average, and at most {residency.peak}."
    if has_all_waves and residency.empty >= OFTEN_EMPTY:
        held += f" It is empty for {percent(residency.empty)} of the time."
    if not (resource := limiting_resource(model, residency)):
        return held
    limit, basis = model.limits[resource], "estimated from the code" if model.estimated else "modelled"
    if residency.peak < limit:
        small = ", which the launch is too small to fill" if residency.launched < limit else ""
        return f"{held} It has room for {limit} (by {resource}, {basis}){small}."
    if residency.peak > limit:
        return held
    if resource == WAVE_SLOTS:
        return f"{held} That fills its wave slots."
    return f"{held} It is limited by {resource} to {counted(limit, 'wave')} ({basis})."
