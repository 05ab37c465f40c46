"""Compares the profiles of two sides. Addresses and lines move between builds, so code is matched by instructions."""

from collections.abc import Sequence
from dataclasses import replace

from gpu2perfetto.common.options import Options
from gpu2perfetto.model.comparison import (
    FASTER,
    SAME,
    SLOWER,
    UNCLEAR,
    ChangeVerdict,
    Comparison,
    KernelComparison,
    SweepStep,
)
from gpu2perfetto.model.profile import Profile
from gpu2perfetto.model.report import Report
from gpu2perfetto.reports.comparison import caveats, figures, sentences
from gpu2perfetto.reports.comparison.caveats import Caveat
from gpu2perfetto.reports.comparison.code import pair_code
from gpu2perfetto.reports.comparison.noise import noise_of
from gpu2perfetto.reports.comparison.pairing import KernelPair, Step, pair_kernels, sweep_steps
from gpu2perfetto.reports.comparison.regions import regions_of
from gpu2perfetto.reports.comparison.sides import Dispatches, tidy


def comparison_of(a: Report, b: Report, options: Options) -> Comparison:
    """Compares each kernel of A with its partner in B. `options` are those that both reports were made with."""
    pairs, filters = pair_kernels(a.captures, b.captures), caveats.filter_caveats(a.problems, b.problems, options)
    kernels = [_compare_kernel(pair, filters) for pair in pairs]
    kernels.sort(key=lambda kernel: -abs(kernel.b.cycles - kernel.a.cycles))
    only_a = _others(a.captures, {kernel.kernel_a for kernel in kernels})
    only_b = _others(b.captures, {kernel.kernel_b for kernel in kernels})
    return Comparison(tuple(kernels), only_a, only_b, tuple(dict.fromkeys(a.problems + b.problems)))


def _others(profiles: Sequence[Profile], paired: set[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(profile.kernel for profile in profiles if profile.kernel not in paired))


def _compare_kernel(pair: KernelPair, filters: list[Caveat]) -> KernelComparison:
    a, b = pair.a, pair.b
    found, steps = [*filters, *caveats.loss_caveats(a, b)], []
    verdict = ChangeVerdict(None, False, "", None, "floor", None)
    if not any(caveat.kind in caveats.UNMEASURED for caveat in found):
        steps = sweep_steps(a, b)
        found += caveats.caveats_of(pair, steps)
        verdict = _verdict(a, b, found, steps)
    regions = regions_of(a, b)
    if a.lacks_code or b.lacks_code:
        a, b = a.without_code(), b.without_code()
    listing, loops = pair_code(a, b)
    rows = figures.figures_of(a, b, loops)
    kernel = KernelComparison(
        kernel_a=a.kernel,
        kernel_b=b.kernel,
        caveats=tuple(caveat.text for caveat in found),
        caveat_kinds=tuple(caveat.kind for caveat in found),
        verdict=verdict,
        findings=(),
        a=a.summary(),
        b=b.summary(),
        sweep=tuple(map(_sweep_step, steps)),
        bounds=figures.bound_changes(a, b),
        regions=regions,
        loops=loops,
        changes=figures.changes_of(rows),
        figures=rows,
        listing=listing,
    )
    lead = (*kernel.caveats, *sentences.verdict_of(kernel))
    findings = (*lead, *sentences.why_it_changed(kernel))
    return replace(kernel, verdict=replace(verdict, text=" ".join(lead)), findings=findings)


def _verdict(a: Dispatches, b: Dispatches, found: list[Caveat], steps: list[Step]) -> ChangeVerdict:
    """Judges the mean dispatch. That is unclear for a sweep if one of its steps plainly goes another way."""
    change, noise = _change(a, b), noise_of(a, b, are_paired=bool(steps))
    outcome = _outcome(change, noise.margin)
    of_steps = {_outcome(_change(step.a, step.b), noise_of(step.a, step.b, False).margin) for step in steps}
    misleading = {caveat.kind for caveat in found} - caveats.HARMLESS - {caveats.SAME_FILTERS}
    if misleading or of_steps - {outcome, SAME}:
        outcome = UNCLEAR
    return ChangeVerdict(change, abs(change) > noise.margin, "", noise.margin, noise.source, outcome)


def _change(a: Dispatches, b: Dispatches) -> float:
    return (b.cycles - a.cycles) / a.cycles


def _outcome(change: float, noise: float) -> str:
    return SAME if abs(change) <= noise else SLOWER if change > 0 else FASTER


def _sweep_step(step: Step) -> SweepStep:
    a, b = step.a, step.b
    numbers = a.profiles[0].dispatch, b.profiles[0].dispatch
    return SweepStep(*numbers, len(a.profiles), tidy(a.cycles), tidy(b.cycles), _change(a, b))
