"""The verdict of a comparison and its reasons, in words."""

from collections.abc import Iterable, Iterator

from gpu2perfetto.common.text import base_names, counted, shortened
from gpu2perfetto.model.comparison import FigureChange, KernelComparison, LoopPair, PairedLoop, Side
from gpu2perfetto.model.reasons import NO_WORK, UNKNOWN

MOST_NAMED = 3
LEAST_NAMED = 0.1  # of the largest change in a list
LONGEST_NAME = 90


def percent(fraction: float, sign: str = "") -> str:
    """With a decimal below 10%, and never 0% for something that is not 0."""
    decimals = 0 if abs(fraction) >= 0.0995 or not fraction else 1 if abs(fraction) >= 0.0005 else 3
    return f"{fraction:{sign}.{decimals}%}"


def kernel_title(kernel: KernelComparison) -> str:
    return " against ".join(dict.fromkeys(shortened(name, LONGEST_NAME) for name in (kernel.kernel_a, kernel.kernel_b)))


def figure_name(row: FigureChange) -> str:
    name = shortened(row.name, LONGEST_NAME)
    return f"{name} (in B: {shortened(row.name_b.rpartition(' at ')[2], LONGEST_NAME)})" if row.name_b else name


def verdict_of(kernel: KernelComparison) -> Iterator[str]:
    change, noise = kernel.verdict.change, kernel.verdict.noise
    if change is None or noise is None:
        sides = " and ".join(letter for letter, side in (("A", kernel.a), ("B", kernel.b)) if not side.cycles)
        yield f"No wave ran in {sides}, so there is nothing to compare."
    elif not change:
        yield f"A and B take the same {kernel.a.cycles:,.0f} cycles." if kernel.changes else "No change."
    else:
        lead = (
            ("B is slower" if change > 0 else "B is faster") if kernel.verdict.significant else "No significant change"
        )
        amount = f"{percent(abs(change))} {'more' if change > 0 else 'fewer'} cycles"
        subject = "it" if kernel.verdict.significant else "B"
        yield f"{lead}: {subject} takes {amount} than A, {_cycles(kernel.b)} against {_cycles(kernel.a)}."
        yield _noise(kernel, noise)


def _cycles(side: Side) -> str:
    return f"{side.cycles:,.0f}" + (f" (the mean of {side.dispatches:,} dispatches)" if side.dispatches > 1 else "")


def _noise(kernel: KernelComparison, noise: float) -> str:
    source = kernel.verdict.noise_from
    basis = "the least that is assumed" if source == "floor" else f"judged by the spread over {source}"
    sentence = f"That is {'beyond' if kernel.verdict.significant else 'within'} the noise of {percent(noise)}, {basis}"
    single = [letter for letter, side in (("A", kernel.a), ("B", kernel.b)) if side.dispatches == 1]
    if not single:
        return f"{sentence}."
    where = "on each side" if len(single) == 2 else f"in {single[0]}"
    return f"{sentence}; one dispatch {where} cannot show how much runs vary."


def reasons_of(kernel: KernelComparison) -> Iterator[str]:
    """A change that may be noise is given no reasons, but the main loop can change where the dispatch does not."""
    is_explained = not {kernel.a.bound, kernel.b.bound} & {NO_WORK, UNKNOWN}
    if not kernel.changes or not is_explained:
        return
    if kernel.verdict.significant:
        moved = (
            f" A is bound by {kernel.a.bound} and B by {kernel.b.bound}." if kernel.a.bound != kernel.b.bound else ""
        )
        yield f"By bound, in cycles of the dispatch: {_largest((r.bound, r.change) for r in kernel.bounds)}.{moved}"
    if kernel.main_loop:
        yield from _main_loop(kernel.main_loop, kernel.verdict.significant)
    if kernel.verdict.significant:
        section = "source line" if any(row.section == "source line" for row in kernel.changes) else "instruction"
        if rows := [(figure_name(row), row.change) for row in kernel.changes if row.section == section]:
            yield f"By {section}, in cycles of the dispatch: {_largest(rows)}."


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
        f"({percent(loop.change, '+')}){reasons}."
    )
    yield _body(loop, a, b)


def _body(loop: LoopPair, a: PairedLoop, b: PairedLoop) -> str:
    gone, new = sum(pair.b is None for pair in loop.body), sum(pair.a is None for pair in loop.body)
    matched = counted(len(loop.body) - gone - new, "instruction")
    if gone or new:
        sentence = f"In its body, {matched} match in order; {gone:,} of A's and {new:,} of B's are moved or unmatched."
    else:
        sentence = f"Its body has the same {matched} on both sides."
    if round(a.iterations) != round(b.iterations):
        sentence += f" The traced waves went through it {a.iterations:,.0f} times in A and {b.iterations:,.0f} in B."
    return sentence
