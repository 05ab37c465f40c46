"""The filters: which captures, SEs, waves and cycles the user wants."""

import numpy as np

from gpu2perfetto.errors import nothing_matches
from gpu2perfetto.model.capture import UNKNOWN_KERNEL, Capture, Kernel, SeSummary
from gpu2perfetto.model.se_trace import SIMDS, SLOTS, Waves
from gpu2perfetto.model.table import Flags, Ints
from gpu2perfetto.model.window import Window
from gpu2perfetto.options import Numbers, Options


def window_of(options: Options, first_wave: int) -> Window:
    """`first_wave` is the capture's, on the axis in question."""
    begin, end = options.range or (None, None)
    return Window(
        Window.begin if begin is None else first_wave + begin, Window.end if end is None else first_wave + end
    )


def wanted_waves(waves: Waves, capture: Capture, window: Window, options: Options) -> Flags:
    wanted = np.array([_is_wanted(kernel, options) for kernel in capture.kernels])[waves.kernel]
    wanted &= window.overlaps(waves.begin, np.where(waves.finished, waves.end, np.maximum(waves.end, window.begin + 1)))
    result: Flags = wanted & among(waves.cu, options.cu) & among(waves.simd, options.simd)
    return result


def among(values: Ints, numbers: Numbers) -> Flags:
    if not numbers:
        return np.ones(len(values), np.bool_)
    return np.isin(values, [value for value in np.unique(values).tolist() if value in numbers])


def _is_wanted(kernel: Kernel, options: Options) -> bool:
    return options.kernel is None or any(options.kernel.search(name) for name in (kernel.name, kernel.symbol) if name)


def wanted_captures(captures: list[Capture], options: Options) -> list[Capture]:
    """Those that have something to show. Each filter is judged on what the ones before it left."""
    if not captures:
        return captures
    chosen = [
        c
        for c in captures
        if any(_is_wanted(k, options) for k in c.kernels if k != UNKNOWN_KERNEL or len(c.kernels) == 1)
    ]
    if not chosen and options.kernel:
        raise nothing_matches("kernel", options.kernel.pattern, (capture.kernel for capture in captures))
    wave_slots = {capture: [at for o in capture.summaries for at in _places(o)] for capture in chosen}
    for column, (option, numbers) in enumerate((("se", options.se), ("cu", options.cu), ("simd", options.simd))):
        if numbers:
            left = {capture: [at for at in own if at[column] in numbers] for capture, own in wave_slots.items()}
            if not any(left.values()):
                raise nothing_matches(option, numbers, (at[column] for own in wave_slots.values() for at in own))
            wave_slots = {capture: own for capture, own in left.items() if own}
    return list(wave_slots)


def _places(summary: SeSummary) -> list[tuple[int, int | None, int | None]]:
    """The SE, CU and SIMD wherever a wave ran."""
    simds = np.unique(summary.wave_slots // SLOTS).tolist()
    return [(summary.se, simd // SIMDS, simd % SIMDS) for simd in simds] or [(summary.se, None, None)]
