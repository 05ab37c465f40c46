"""Compares the profiles of two sides. Addresses and lines move between builds, so code is matched by instructions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from gpu2perfetto.model.comparison import ChangeVerdict, Comparison, KernelComparison
from gpu2perfetto.model.profile import Profile
from gpu2perfetto.reports.comparison import figures, sentences
from gpu2perfetto.reports.comparison.caveats import caveats_of, lack_of_code
from gpu2perfetto.reports.comparison.code import pair_code
from gpu2perfetto.reports.comparison.noise import Noise, noise_of
from gpu2perfetto.reports.comparison.sides import Dispatches


def compare(before: Sequence[Profile], after: Sequence[Profile]) -> Comparison:
    """Kernels are paired by name. If just one on each side is left over, those two are a pair."""
    in_a, in_b = _by_kernel(before), _by_kernel(after)
    only_a, only_b = [name for name in in_a if name not in in_b], [name for name in in_b if name not in in_a]
    pairs = [(name, name) for name in in_a if name in in_b]
    if len(only_a) == 1 == len(only_b):
        pairs.append((only_a.pop(), only_b.pop()))
    kernels = [_compare_kernel(Dispatches(in_a[a]), Dispatches(in_b[b])) for a, b in pairs]
    kernels.sort(key=lambda kernel: -abs(kernel.b.cycles - kernel.a.cycles))
    return Comparison(tuple(kernels), tuple(only_a), tuple(only_b))


def _by_kernel(profiles: Sequence[Profile]) -> dict[str, list[Profile]]:
    kernels = defaultdict(list)
    for profile in profiles:
        kernels[profile.kernel].append(profile)
    return kernels


def _compare_kernel(a: Dispatches, b: Dispatches) -> KernelComparison:
    lack = lack_of_code(a, b)
    if a.lacks_code or b.lacks_code:
        a, b = a.without_code(), b.without_code()
    listing, loops = pair_code(a, b)
    rows = figures.figures_of(a, b, loops)
    kernel = KernelComparison(
        kernel_a=a.kernel,
        kernel_b=b.kernel,
        caveats=(*caveats_of(a, b, loops), *lack),
        verdict=_verdict(a, b, noise_of(a, b)),
        findings=(),
        a=a.summary(),
        b=b.summary(),
        bounds=figures.bounds_of(a, b),
        loops=loops,
        changes=figures.changes_of(rows),
        figures=rows,
        listing=listing,
    )
    verdict = (*kernel.caveats, *sentences.verdict_of(kernel))
    return replace(
        kernel,
        verdict=replace(kernel.verdict, text=" ".join(verdict)),
        findings=(*verdict, *sentences.reasons_of(kernel)),
    )


def _verdict(a: Dispatches, b: Dispatches, noise: Noise) -> ChangeVerdict:
    if not a.cycles or not b.cycles:
        return ChangeVerdict(None, False, "", None, noise.source)
    change = (b.cycles - a.cycles) / a.cycles
    return ChangeVerdict(change, abs(change) > noise.margin, "", noise.margin, noise.source)
