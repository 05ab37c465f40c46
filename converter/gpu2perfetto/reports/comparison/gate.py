"""Judges a comparison for --fail-above. It passes only what it measured whole, and could judge."""

from collections.abc import Iterator

from gpu2perfetto.common.text import shortened
from gpu2perfetto.model.comparison import Comparison, KernelComparison
from gpu2perfetto.reports.comparison.caveats import HARMLESS, OTHER_CLOCK, losses_among
from gpu2perfetto.reports.comparison.sentences import LONGEST_NAME, fine_percent, kernel_title, step_title


def regressions(comparison: Comparison, limit: float) -> Iterator[str]:
    """Names each kernel, or step of a sweep, that takes more cycles in B than `limit`, a fraction, allows."""
    above = f"which is above {100 * limit:g}%"
    for kernel in comparison.kernels:
        title, change, noise = kernel_title(kernel), kernel.verdict.change, kernel.verdict.noise or 0
        if kernel.sweep:
            for step in kernel.sweep:
                if step.change > limit:
                    yield f"{title} takes {fine_percent(step.change)} more cycles in B in {step_title(step)}, {above}"
        elif change is not None and change > limit:
            doubt = "" if kernel.verdict.significant else f", but within the noise of {fine_percent(noise)}"
            yield f"{title} takes {fine_percent(change)} more cycles in B, {above}{doubt}"


def unjudged(comparison: Comparison, limit: float) -> Iterator[str]:
    """Names each thing that could hide a slower kernel."""
    for letter, names in (("A", comparison.only_in_a), ("B", comparison.only_in_b)):
        for name in names:
            yield f"{shortened(name, LONGEST_NAME)}: it ran only in {letter}. --kernel chooses what is compared."
    for kernel in comparison.kernels:
        for kind, text in zip(kernel.caveat_kinds, kernel.caveats, strict=True):
            if kind not in HARMLESS and not (kind == OTHER_CLOCK and _passes_by_time(kernel, limit)):
                yield f"{kernel_title(kernel)}: {text}"
        if 0 < kernel.b.ses < kernel.a.ses:  # as when a stream's file is lost
            counts = f"{kernel.b.ses:g} against {kernel.a.ses:g}"
            yield f"{kernel_title(kernel)}: B shows fewer SEs than A, {counts}, and may lack the slowest."
    if lost := losses_among(comparison.problems):
        yield f"what is missing from the input ({', '.join(lost)}); see the warnings"


def _passes_by_time(kernel: KernelComparison, limit: float) -> bool:
    """Says whether the microseconds are within the limit too, so that it does not matter which measure is right."""
    return (kernel.b.microseconds or 0) <= (kernel.a.microseconds or 0) * (1 + limit)
