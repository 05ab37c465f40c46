"""Many captures with a row for each: as a table that fits a terminal, or as CSV."""

import os
from collections.abc import Sequence

from gpu2perfetto.common.text import one_line, shortened
from gpu2perfetto.model.profile import Profile
from gpu2perfetto.model.reasons import NO_WORK, UNKNOWN
from gpu2perfetto.model.whole_gpu import AT_ROOF, SHORT
from gpu2perfetto.reports.diagnosis.verdict import CLEAR_SHARE
from gpu2perfetto.reports.pages import WIDEST_TEXT, Section
from gpu2perfetto.reports.whole_gpu_text import amount, bytes_per_second, flops_per_second
from gpu2perfetto.reports.wording import innermost, percent
from gpu2perfetto.sql.formats import as_csv
from gpu2perfetto.sql.result import QueryResult

COLUMN_GAP, NARROWEST_NAME, LONGEST_KERNEL = 2, 8, 60
_NAMES = ("run", "kernel", "largest loss")  # the columns that may be shortened
_CSV_OF_PROFILE = ("run", "agent", "dispatch", "kernel", "gpu", "cycles", "microseconds", "clock_mhz")
_CSV_OF_RATES = ("matrix_flops_per_second", "matrix_peak_share", "bytes_per_second", "memory_roof")


def bound_of(profile: Profile) -> str:
    """Name a bound in a few words, and only where the report's sentences do."""
    verdict = profile.verdict
    if profile.rates and profile.rates.memory_roof == AT_ROOF:
        return "memory roof"
    return verdict.bound if verdict.share >= CLEAR_SHARE or verdict.bound == UNKNOWN else "no one thing"


def largest_loss_of(profile: Profile) -> str:
    """Name the launch's kind of loss where that is the first finding, and else the first cause."""
    if profile.launch and profile.launch.text in profile.findings[:1]:
        return next((kind for kind in profile.launch.kinds if kind != SHORT), "idle CUs")
    if not profile.causes or bound_of(profile) == "memory roof":
        return ""
    first = profile.causes[0]
    place = innermost(first.source) or ("" if first.pc is None else f"{first.pc:#x}")
    return f"{first.kind} at {place}" if place else first.kind


def _ranked(profiles: Sequence[Profile]) -> list[Profile]:
    """Put the fewest cycles first, and captures whose traced waves did no work last."""
    return sorted(
        profiles, key=lambda profile: (not profile.cycles or profile.verdict.bound == NO_WORK, profile.cycles)
    )


def sweep_csv(profiles: Sequence[Profile]) -> str:
    rows = tuple(
        (
            *(getattr(profile, key) for key in _CSV_OF_PROFILE),
            *(getattr(profile.rates, key, None) for key in _CSV_OF_RATES),
            *((profile.launch.busy, " ".join(profile.launch.kinds)) if profile.launch else (None, None)),
            *(bound_of(profile), profile.verdict.share, largest_loss_of(profile)),
        )
        for profile in _ranked(profiles)
    )
    header = (*_CSV_OF_PROFILE, *_CSV_OF_RATES, "busy", "launch", "bound", "share", "largest_loss")
    return as_csv(QueryResult(header, rows, ()))


def sweep_section(profiles: Sequence[Profile]) -> Section:
    """Lay out a row for each capture. Of the columns that name it, only those stay that tell rows apart."""
    ranked = _ranked(profiles)
    runs, agents, kernels = {p.run for p in ranked}, {(p.run, p.agent) for p in ranked}, {p.kernel for p in ranked}
    columns = {
        "cycles": [f"{p.cycles:,}" for p in ranked],
        "µs": [amount(p.microseconds) if p.microseconds else "-" for p in ranked],
        "rate": [_rate(p) for p in ranked],
        "busy": [("" if p.launch.counted else "≤") + percent(p.launch.busy) if p.launch else "-" for p in ranked],
        "bound": [bound_of(p) for p in ranked],
        "run": _differences([p.run or "" for p in ranked], "/") if len(runs) > 1 else [],
        "agent": [_number(p.agent) for p in ranked] if len(agents) > len(runs) else [],
        "dispatch": [_number(p.dispatch) for p in ranked],
        "kernel": _differences([p.kernel for p in ranked], "_<, ") if len(kernels) > 1 else [],
        "largest loss": [largest_loss_of(p) for p in ranked],
    }
    columns = _fitted({name: [one_line(cell) for cell in cells] for name, cells in columns.items() if cells})
    of_kernel = f" of {shortened(ranked[0].kernel, LONGEST_KERNEL)}" if len(kernels) == 1 else ""
    title = f"{len(ranked):,} captures{of_kernel}, with the fewest cycles first"
    return Section(title, header=list(columns), rows=[*map(list, zip(*columns.values(), strict=True))], major=True)


def _number(number: int | None) -> str:
    return "" if number is None else str(number)


def _rate(profile: Profile) -> str:
    """Give the FLOP/s of a matrix kernel or else its share of the peak, and of any other kernel its bytes a second."""
    if (rates := profile.rates) is None:
        return "-"
    if rates.matrix_flops_per_second:
        return flops_per_second(rates.matrix_flops_per_second)
    if rates.matrix_peak_share:
        return f"{percent(rates.matrix_peak_share)} of peak"
    return bytes_per_second(rates.bytes_per_second) if rates.bytes_per_second else "-"


def _differences(names: list[str], separators: str) -> list[str]:
    """Leave out the long beginning that all names share, as runs in one folder or variants of one template do."""
    shared = max(map(os.path.commonprefix(names)[: min(map(len, names)) - 1].rfind, separators)) + 1
    return [f"…{name[shared:]}" for name in names] if shared > NARROWEST_NAME else names


def _fitted(columns: dict[str, list[str]]) -> dict[str, list[str]]:
    """Shorten the widest names until a row fits. A name loses its middle, since variants mostly differ at the end."""
    widths = {name: min(max(map(len, [name, *cells])), WIDEST_TEXT) for name, cells in columns.items()}
    while sum(widths.values()) + COLUMN_GAP * len(widths) > WIDEST_TEXT:
        widest = max((name for name in reversed(_NAMES) if name in widths), key=widths.__getitem__)
        if widths[widest] <= max(NARROWEST_NAME, len(widest)):
            break
        widths[widest] -= 1
    return {name: [_without_middle(cell, widths[name]) for cell in cells] for name, cells in columns.items()}


def _without_middle(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width // 2]}…{text[-((width - 1) // 2) :]}"
