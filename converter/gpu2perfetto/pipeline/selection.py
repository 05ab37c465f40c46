"""The filters: which captures, SEs, waves and cycles the user wants."""

import numpy as np

from gpu2perfetto.common.errors import nothing_matches
from gpu2perfetto.common.options import Numbers, Options
from gpu2perfetto.model.capture import UNKNOWN_KERNEL, Capture, Kernel, SeSummary
from gpu2perfetto.model.se_trace import SIMDS, SLOTS, Waves
from gpu2perfetto.model.table import Flags, Ints, distinct
from gpu2perfetto.model.unit import Window


def wanted_waves(waves: Waves, capture: Capture, window: Window, options: Options) -> Flags:
    wanted = np.array([_is_wanted(kernel, options) for kernel in capture.kernels])[waves.kernel]
    wanted &= window.overlaps(waves.begin, np.where(waves.finished, waves.end, np.maximum(waves.end, window.begin + 1)))
    result: Flags = wanted & among(waves.cu, options.cu) & among(waves.simd, options.simd)
    return result


def among(values: Ints, numbers: Numbers) -> Flags:
    if not numbers:
        return np.ones(len(values), np.bool_)
    return np.isin(values, [value for value in distinct(values).tolist() if value in numbers])


def _is_wanted(kernel: Kernel, options: Options) -> bool:
    names = kernel.name, kernel.symbol, *kernel.aliases
    return options.kernel is None or any(options.kernel.search(name) for name in names if name)


def wanted_captures(captures: list[Capture], options: Options) -> list[Capture]:
    """Choose the captures that have something to show. Each filter is judged on what the ones before it left.

    If no wave was traced at all, that is the cause to report, and not a filter.
    """
    if not any(len(summary.wave_slots) for capture in captures for summary in capture.summaries):
        return captures
    chosen = [capture for capture in captures if _has_wanted_kernel(capture, options)]
    if not chosen and options.kernel:
        raise nothing_matches("kernel", options.kernel.pattern, (capture.kernel for capture in captures))
    return _on_wanted_simds(chosen, options) if options.se or options.cu or options.simd else chosen


def _has_wanted_kernel(capture: Capture, options: Options) -> bool:
    kernels = [kernel for kernel in capture.kernels if kernel != UNKNOWN_KERNEL] or capture.kernels
    return any(_is_wanted(kernel, options) for kernel in kernels)


def _on_wanted_simds(captures: list[Capture], options: Options) -> list[Capture]:
    places = [(capture, place) for capture in captures for summary in capture.summaries for place in _places(summary)]
    for option in ("se", "cu", "simd"):
        if numbers := getattr(options, option):
            left = [(capture, place) for capture, place in places if place[option] in numbers]
            if not left:
                raise nothing_matches(option, numbers, (place[option] for _, place in places))
            places = left
    return list(dict.fromkeys(capture for capture, _ in places))


def _places(summary: SeSummary) -> list[dict[str, int | None]]:
    """Return the SE, CU and SIMD wherever a wave ran."""
    simds = distinct(summary.wave_slots // SLOTS).tolist()
    places = [divmod(simd, SIMDS) for simd in simds] or [(None, None)]
    return [{"se": summary.se, "cu": cu, "simd": simd} for cu, simd in places]
