"""Puts the verdict of a comparison and its reasons into words."""

import math
from collections.abc import Iterable, Iterator

from gpu2perfetto.common.text import base_names, counted, listed, shortened
from gpu2perfetto.model.comparison import (
    SAME,
    UNCLEAR,
    FigureChange,
    KernelComparison,
    LoopPair,
    PairedLoop,
    RegionChange,
    Side,
    SweepStep,
)
from gpu2perfetto.model.reasons import NO_WORK, UNKNOWN
from gpu2perfetto.reports.comparison.figures import places_of
from gpu2perfetto.reports.comparison.noise import FLOOR, FLOOR_CYCLES
from gpu2perfetto.reports.diagnosis.verdict import CLEAR_SHARE
from gpu2perfetto.reports.whole_gpu_text import three_digits
from gpu2perfetto.reports.wording import BOUND_PHRASES

MOST_NAMED = 3
LEAST_NAMED = 0.1  # of the largest change in a list
LONGEST_NAME = 90
LAUNCH_PART = 0.5  # of the change, from which the launch is said to explain it


def fine_percent(fraction: float, sign: str = "") -> str:
    """Writes a percentage, with a decimal below 10%, and never 0% for something that is not 0."""
    decimals = 0 if abs(fraction) >= 0.0995 or not fraction else 1 if abs(fraction) >= 0.0005 else 3
    return f"{fraction:{sign},.{decimals}%}"


def kernel_title(kernel: KernelComparison) -> str:
    return " against ".join(dict.fromkeys(shortened(name, LONGEST_NAME) for name in (kernel.kernel_a, kernel.kernel_b)))


def figure_name(row: FigureChange) -> str:
    name = shortened(row.name, LONGEST_NAME)
    return f"{name} (in B: {shortened(row.name_b.rpartition(' at ')[2], LONGEST_NAME)})" if row.name_b else name


def region_name(row: RegionChange) -> str:
    """Names a region. Only a stage can have another name in B, as in `stage 2: a.hip:9 (in B: a.hip:12)`."""
    name, *in_b = dict.fromkeys(shortened(name, LONGEST_NAME) for name in (row.name_a, row.name_b) if name is not None)
    return f"{name} (in B: {in_b[0].split(': ', 1)[-1]})" if in_b else name


def step_title(step: SweepStep) -> str:
    title = "a dispatch" if step.dispatch_b is None else f"dispatch {step.dispatch_b}"
    return f"{title} and {counted(step.dispatches - 1, 'repeat')}" if step.dispatches > 1 else title


def headline(kernel: KernelComparison) -> str:
    """Puts the verdict into a few words, for a title."""
    change, outcome = kernel.verdict.change, kernel.verdict.outcome
    if change is None:
        return "No verdict"
    lead = {SAME: "No significant change", UNCLEAR: "Unclear"}.get(outcome or "", f"B is {outcome}")
    return f"{lead}: {_more_or_fewer(change)} in B" if change else lead


def _more_or_fewer(change: float) -> str:
    return f"{fine_percent(abs(change))} {'more' if change > 0 else 'fewer'} cycles"


def verdict_of(kernel: KernelComparison) -> Iterator[str]:
    change, noise, outcome = kernel.verdict.change, kernel.verdict.noise, kernel.verdict.outcome
    if change is None or noise is None:
        yield "So there is no verdict."
        return
    if change:
        lead = {UNCLEAR: "B", SAME: "No significant change: B"}.get(outcome or "", f"B is {outcome}: it")
        if kernel.sweep and outcome == SAME:
            lead = "No significant change in the mean: B"
        yield f"{lead} takes {_more_or_fewer(change)} than A, {_cycles(kernel.b)} against {_cycles(kernel.a)}."
        yield _noise(kernel, noise)
    elif kernel.changes or outcome == UNCLEAR or any(step.change for step in kernel.sweep):
        yield f"A and B take the same number of cycles, {_cycles(kernel.a)}."
    else:
        yield "No change."
    yield from sweep_of(kernel)
    if (a := kernel.a.microseconds) and (b := kernel.b.microseconds) and (change or a != b):
        clocks = f"at {kernel.b.cycles / b:,.0f} MHz against {kernel.a.cycles / a:,.0f}"
        times = f"{three_digits(b)} µs in B against {three_digits(a)}"
        yield f"The waves take {times} ({fine_percent(b / a - 1, '+')}), {clocks}."


def sweep_of(kernel: KernelComparison) -> Iterator[str]:
    if not any(step.change for step in kernel.sweep):
        return
    steps = sorted(kernel.sweep, key=lambda step: step.change)
    ends = [
        f"{fine_percent(step.change, '+')} in {step_title(step)} ({step.b:,.0f} cycles against {step.a:,.0f})"
        for step in (steps[0], steps[-1])
    ]
    yield f"The dispatches are not alike, so they are paired in order. B's change runs from {ends[0]} to {ends[1]}."


def _cycles(side: Side) -> str:
    return f"{side.cycles:,.0f}" + (f" (the mean of {side.dispatches:,} dispatches)" if side.dispatches > 1 else "")


def _noise(kernel: KernelComparison, noise: float) -> str:
    basis = f"{fine_percent(noise)}, judged by the spread over dispatches"
    if kernel.verdict.noise_from == "floor":
        basis = f"{fine_percent(noise) if noise <= FLOOR else f'{FLOOR_CYCLES:,} cycles'}, the least that is assumed"
    sentence = f"That is {'beyond' if kernel.verdict.significant else 'within'} the noise of {basis}"
    single = [letter for letter, side in (("A", kernel.a), ("B", kernel.b)) if side.dispatches == 1]
    if not single:
        return f"{sentence}."
    where = "on each side" if len(single) == 2 else f"in {single[0]}"
    return f"{sentence}; one dispatch {where} cannot show how much runs vary."


def why_it_changed(kernel: KernelComparison) -> Iterator[str]:
    """Explains a significant change. The main loop is told in any case: it can change where the dispatch does not."""
    is_significant = kernel.verdict.significant
    if is_significant:
        yield from _launch(kernel.a, kernel.b)
    if not kernel.changes or {kernel.a.bound, kernel.b.bound} & {NO_WORK, UNKNOWN}:
        return
    if is_significant:
        bounds = _largest((row.bound, row.change) for row in kernel.bounds)
        yield f"By bound, in cycles of the dispatch: {bounds}.{_other_bound(kernel.a, kernel.b)}"
    if kernel.main_loop:
        yield from _main_loop(kernel.main_loop, is_significant)
    if is_significant:
        if regions := [(region_name(row), row.change) for row in kernel.regions if row.change]:
            yield f"By region, in cycles of the dispatch: {_largest(regions)}."
        if rows := places_of(kernel):
            largest = _largest((figure_name(row), row.change) for row in rows)
            yield f"By {rows[0].section}, in cycles of the dispatch: {largest}."


def _launch(a: Side, b: Side) -> Iterator[str]:
    """Says so if the launch explains the change. A dispatch's cycles are a CU's busy cycles over its busy share."""
    if not (a.busy and b.busy):
        return
    whole, by_launch = b.cycles / a.cycles, a.busy / b.busy
    if by_launch > 0 and math.log(by_launch) / math.log(whole) >= LAUNCH_PART:
        rest = fine_percent(whole / by_launch - 1, "+")
        yield (
            f"The launch explains most of that: the CUs hold a wave for {fine_percent(b.busy)} of the time in B, "
            f"against {fine_percent(a.busy)} in A. The cycles in which they do change by {rest}."
        )


def _other_bound(a: Side, b: Side) -> str:
    """Names a bound only where a report does."""
    in_a, in_b = (BOUND_PHRASES.get(s.bound, s.bound) if s.share >= CLEAR_SHARE else "no one thing" for s in (a, b))
    return f" A is bound by {in_a}, and B by {in_b}." if in_a != in_b else ""


def _largest(changes: Iterable[tuple[str, float]]) -> str:
    rows = sorted(changes, key=lambda row: -abs(row[1]))[:MOST_NAMED]
    return ", ".join(f"{name} {change:+,.0f}" for name, change in rows if abs(change) >= LEAST_NAMED * abs(rows[0][1]))


def loop_place(loop: PairedLoop) -> str:
    return shortened(base_names(loop.source), LONGEST_NAME) if loop.source else f"{loop.pc:#x}"


def _main_loop(loop: LoopPair, with_reasons: bool) -> Iterator[str]:
    a, b = loop.a, loop.b
    if not (a and b and loop.change is not None):
        for alone, letter, other in ((a, "A", "B"), (b, "B", "A")):
            if alone and not (a and b):
                yield f"The main loop of {letter}, at {loop_place(alone)}, has no match in {other}."
        return
    place = loop_place(a) if loop_place(a) == loop_place(b) else f"{loop_place(a)} in A and {loop_place(b)} in B"
    has_reasons = with_reasons and any(round(row.change) for row in loop.reasons)
    reasons = f": {_largest((row.reason, row.change) for row in loop.reasons)}" if has_reasons else ""
    yield (
        f"An iteration of the main loop, at {place}, takes {b.cycles:,.0f} cycles in B against {a.cycles:,.0f} "
        f"({fine_percent(loop.change, '+')}){reasons}."
    )
    yield _body(loop, a, b)


def _body(loop: LoopPair, a: PairedLoop, b: PairedLoop) -> str:
    moved = sum(pair.a is None and pair.moved_pc is not None for pair in loop.body)
    gone, new = (sum(getattr(pair, side) is None for pair in loop.body) - moved for side in "ba")
    matched = len(loop.body) - gone - new - 2 * moved
    if matched == len(loop.body):
        sentence = f"Its body has the same {counted(matched, 'instruction')} on both sides."
    else:
        parts = [f"{matched:,} of its instructions kept their order", *([f"{moved:,} moved"] if moved else [])]
        alone = [f"{count:,} of {side}'s" for count, side in ((gone, "A"), (new, "B")) if count]
        sentence = listed(parts) + (f". There is no match for {listed(alone)}." if alone else ".")
    if round(a.iterations) != round(b.iterations):
        sentence += f" The traced waves went through it {a.iterations:,.0f} times in A and {b.iterations:,.0f} in B."
    return sentence
