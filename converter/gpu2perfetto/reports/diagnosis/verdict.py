"""What bounds a kernel, and the sentences that a report leads with."""

from collections.abc import Iterator

from gpu2perfetto.analysis.activities import IS_WORK, Activity
from gpu2perfetto.analysis.occupancy import WAVE_SLOTS, OccupancyModel
from gpu2perfetto.analysis.residency import Residency
from gpu2perfetto.common.text import counted
from gpu2perfetto.model.operations import Operation
from gpu2perfetto.model.profile import BoundShare, Loop, Rows, Verdict, WaveGroup
from gpu2perfetto.model.reasons import BOUND_NAMES, NO_WORK, UNKNOWN
from gpu2perfetto.reports.diagnosis.evidence import limiting_resource
from gpu2perfetto.reports.diagnosis.executed import ExecutedCode, by_bound, whole_numbers
from gpu2perfetto.reports.wording import BOUND_PHRASES, address, listed, percent

HEALTHY_SHARE = 0.7  # of the SIMD cycles, in which an arithmetic unit works
CLEAR_SHARE = 0.5
NOTABLE_SHARE = 0.05
MANY_WAVES = 6
OFTEN_EMPTY, MOSTLY_EMPTY = 0.15, 0.3  # of the SIMDs' time


def bounds_of(executed: ExecutedCode) -> Rows[BoundShare]:
    """A cycle that a barrier passed on is lost, even if the late wave worked in it."""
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
) -> Verdict:
    if not bounds:
        return Verdict(UNKNOWN, 0.0, _nothing_traced(executed, residency))
    if groups and all(group.left_early for group in groups):
        return Verdict(NO_WORK, 1.0, _no_work(groups, kernel_instructions))
    sentences = [*_bound(executed, bounds, residency), *_caveats(executed)]
    return Verdict(bounds[0].bound, bounds[0].share, " ".join(sentences))


def _nothing_traced(executed: ExecutedCode, residency: Residency) -> str:
    if not residency.cycles:
        return "No wave was traced, so nothing can be said about the kernel."
    return (
        "No instruction was traced here, so only the waves' lifetimes are known. Instructions come from one CU of each "
        "SE: choose one that the kernel runs on with rocprofv3's --att-target-cu, or launch more workgroups."
    )


def _no_work(groups: Rows[WaveGroup], kernel_instructions: int) -> str:
    waves, longest = sum(group.waves for group in groups), max(group.instructions for group in groups)
    subject = "the one traced wave leaves" if waves == 1 else f"all {waves:,} traced waves leave"
    return (
        f"The capture shows no work: {subject} within {longest} of the kernel's {kernel_instructions:,} instructions, "
        "and nothing is stored. Any work was done on CUs that were not traced. Record again with an input that gives "
        "every workgroup work, or trace elsewhere with rocprofv3's --att-target-cu and --att-shader-engine-mask."
    )


def _bound(executed: ExecutedCode, bounds: Rows[BoundShare], residency: Residency) -> Iterator[str]:
    first, others = bounds[0], [bound for bound in bounds[1:3] if bound.share >= NOTABLE_SHARE]
    rest = listed([f"{BOUND_PHRASES[bound.bound]} ({percent(bound.share)})" for bound in others])
    name, share = BOUND_PHRASES[first.bound], f"{percent(first.share)} of the SIMD cycles"
    if first.share >= CLEAR_SHARE:
        yield f"Bound by {name}: {share}{f', ahead of {rest}' if rest else ''}."
    else:
        yield f"No one thing bounds the kernel. The largest share goes to {name}: {share}, ahead of {rest}."
    busy = executed.share(first.cycles - first.lost)
    if first.bound in ("matrix", "valu") and busy >= HEALTHY_SHARE:
        yield _healthy(first.bound, busy, residency)
    else:
        yield f"In {percent(sum(bound.lost for bound in bounds), executed.total)} of all cycles the SIMD does no work."
        yield from _kind_of_memory_bound(executed, residency) if first.bound == "memory" else ()


def _kind_of_memory_bound(executed: ExecutedCode, residency: Residency) -> Iterator[str]:
    """The trace cannot measure bandwidth, so this speaks only where the signs agree."""
    activities = executed.by_activity
    refused, waiting = activities[Activity.VMEM_STALL], activities[[Activity.VMEM_WAIT, Activity.LAST_STORES]].sum()
    if refused > waiting:
        yield "Memory instructions mostly cannot even issue, which points to throughput and not to latency."
    elif residency.traced_mean >= MANY_WAVES and executed.share(waiting) >= CLEAR_SHARE:
        yield f"{residency.traced_mean:.0f} waves on a SIMD do not hide it, which points to bandwidth."


def _healthy(bound: str, busy: float, residency: Residency) -> str:
    unit = "unit is modelled as busy" if bound == "matrix" else "VALU issues"
    if residency.empty >= MOSTLY_EMPTY:
        return (
            f"The {unit} in {percent(busy)} of all cycles, so a SIMD with waves is well used, but the SIMDs hold none "
            f"for {percent(residency.empty)} of the time."
        )
    return (
        f"That is healthy: the {unit} in {percent(busy)} of all cycles, so better scheduling can save at most "
        f"{percent(1 - busy)}. Beyond that, only less arithmetic helps."
    )


def _caveats(executed: ExecutedCode) -> Iterator[str]:
    if executed.share(passed := executed.passed.sum()) >= 2 * NOTABLE_SHARE:
        yield f"Time at barriers, {percent(passed, executed.total)}, counts for whatever held the last wave to arrive."
    if executed.share(executed.cycles[:, Activity.START].sum()) >= 2 * NOTABLE_SHARE:
        start = percent(executed.cycles[:, Activity.START].sum(), executed.total)
        yield f"The waves are short: {start} passes before their first instruction."
    if executed.share(executed.cycles[~executed.has_text].sum()) >= NOTABLE_SHARE:
        guessed = "what a wait waits for is guessed, and " * bool(
            (executed.operation == Operation.UNKNOWN_IMMEDIATE).any()
        )
        yield f"Instruction text is missing, so {guessed}matrix instructions count as VALU."


def loop_finding(loop: Loop) -> str:
    matrix = f", and the matrix unit is busy in {percent(loop.budget.matrix_share)} of those" * bool(
        loop.budget.matrix_share
    )
    return (
        f"The main loop at {address(loop.pc, loop.source)} takes {percent(loop.share)} of the SIMD cycles{matrix}. "
        f"An iteration takes {loop.median:,} cycles (median; from {loop.min:,} to {loop.max:,})."
    )


def early_finding(groups: Rows[WaveGroup]) -> str:
    early, waves = [group for group in groups if group.left_early], sum(group.waves for group in groups)
    count, longest = sum(group.waves for group in early), max(group.instructions for group in early)
    return (
        f"{count:,} of the {waves:,} traced waves {'leaves' if count == 1 else 'leave'} within {longest} instructions, "
        "which suggests a launch that is larger than the work."
    )


def occupancy_finding(residency: Residency, model: OccupancyModel) -> str:
    held = f"A SIMD holds {residency.mean:.1f} waves on average, and at most {residency.peak}."
    if residency.empty >= OFTEN_EMPTY:
        held += f" It is empty for {percent(residency.empty)} of the time."
    if not (resource := limiting_resource(model, residency)):
        return held
    limit, basis = model.limits[resource], "estimated from the code" if model.estimated else "modelled"
    if residency.peak < limit:
        small = ", which the launch is too small to fill" * (residency.launched < limit)
        return f"{held} It has room for {limit} (by {resource}, {basis}){small}."
    if residency.peak > limit:
        return held
    if resource == WAVE_SLOTS:
        return f"{held} That fills its wave slots."
    return f"{held} It is limited by {resource} to {counted(limit, 'wave')} ({basis})."
