"""Many captures with a row for each: as a table that fits a terminal, or as CSV."""

import re
from collections.abc import Sequence
from itertools import takewhile

from gpu2perfetto.common.text import one_line, shortened
from gpu2perfetto.model.profile import Profile
from gpu2perfetto.model.reasons import NO_WORK, UNKNOWN
from gpu2perfetto.model.whole_gpu import AT_ROOF, SHORT, Launch
from gpu2perfetto.reports.diagnosis.verdict import CLEAR_SHARE
from gpu2perfetto.reports.pages import WIDEST_TEXT, Section
from gpu2perfetto.reports.tables import csv_table
from gpu2perfetto.reports.whole_gpu_text import bytes_per_second, flops_per_second, three_digits
from gpu2perfetto.reports.wording import innermost, percent

COLUMN_GAP, NARROWEST_NAME, LONGEST_KERNEL = 2, 8, 60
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
    line = None if first.source == profile.collapsed_source else innermost(first.source)
    place = line or ("" if first.pc is None else f"{first.pc:#x}")
    return f"{first.kind} at {place}" if place else first.kind


def _ranked(profiles: Sequence[Profile]) -> list[Profile]:
    """Put the fewest cycles first, and captures whose traced waves did no work last."""
    return sorted(
        profiles, key=lambda profile: (not profile.cycles or profile.verdict.bound == NO_WORK, profile.cycles)
    )


def sweep_csv(profiles: Sequence[Profile]) -> str:
    rows = (
        (
            *(getattr(profile, key) for key in _CSV_OF_PROFILE),
            *(getattr(profile.rates, key, None) for key in _CSV_OF_RATES),
            *((profile.launch.busy, " ".join(profile.launch.kinds)) if profile.launch else (None, None)),
            *(bound_of(profile), profile.verdict.share, largest_loss_of(profile)),
        )
        for profile in _ranked(profiles)
    )
    header = (*_CSV_OF_PROFILE, *_CSV_OF_RATES, "busy", "launch", "bound", "share", "largest_loss")
    return csv_table(header, rows)


def sweep_section(profiles: Sequence[Profile]) -> Section:
    """Lay out a row for each capture. Of the columns that name it, only those stay that tell rows apart."""
    ranked = _ranked(profiles)
    runs, agents, kernels = {p.run for p in ranked}, {(p.run, p.agent) for p in ranked}, {p.kernel for p in ranked}
    columns = {
        "cycles": [f"{p.cycles:,}" for p in ranked],
        "µs": [three_digits(p.microseconds) if p.microseconds else "-" for p in ranked],
        "rate": [_rate(p) for p in ranked],
        "busy": [_busy(p.launch) if p.launch else "-" for p in ranked],
        "bound": [bound_of(p) for p in ranked],
        "run": _last_folders([p.run or "" for p in ranked]) if len(runs) > 1 else [],
        "agent": [_number(p.agent) for p in ranked] if len(agents) > len(runs) else [],
        "dispatch": [_number(p.dispatch) for p in ranked] if len(ranked) > len(agents) else [],
        "kernel": _differences([p.kernel for p in ranked]) if len(kernels) > 1 else [],
        "largest loss": [largest_loss_of(p) for p in ranked],
    }
    columns = _fitted({name: [one_line(cell) for cell in cells] for name, cells in columns.items() if cells})
    of_kernel = f" of {shortened(ranked[0].kernel, LONGEST_KERNEL)}" if len(kernels) == 1 else ""
    title = f"{len(ranked):,} captures{of_kernel}, with the fewest cycles first"
    return Section(title, header=list(columns), rows=[*map(list, zip(*columns.values(), strict=True))], major=True)


def _number(number: int | None) -> str:
    return "" if number is None else str(number)


def _busy(launch: Launch) -> str:
    return percent(launch.busy) if launch.counted else f"≤{launch.busy:.0%}"


def _rate(profile: Profile) -> str:
    """Give the FLOP/s of a matrix kernel or else its share of the peak, and of any other kernel its bytes a second."""
    if (rates := profile.rates) is None:
        return "-"
    if rates.matrix_flops_per_second:
        return flops_per_second(rates.matrix_flops_per_second)
    if rates.matrix_peak_share:
        return f"{percent(rates.matrix_peak_share)} of peak"
    return bytes_per_second(rates.bytes_per_second) if rates.bytes_per_second else "-"


def _last_folders(runs: list[str]) -> list[str]:
    """Keep as few of the paths' last parts as tell them apart."""
    paths, kept = [run.split("/") for run in runs], 1
    while len({tuple(parts[-kept:]) for parts in paths}) < len(set(runs)):
        kept += 1
    return ["/".join(parts[-kept:]) for parts in paths]


def _differences(kernels: list[str]) -> list[str]:
    """Leave out the words with which all names begin, as the variants of one template do."""
    words = [re.split(r"(?<=[_<, ])", kernel) for kernel in kernels]
    shared = len("".join(same[0] for same in takewhile(lambda each: len(set(each)) == 1, zip(*words, strict=False))))
    return [f"…{kernel[shared:]}" for kernel in kernels] if shared > NARROWEST_NAME else kernels


def _fitted(columns: dict[str, list[str]]) -> dict[str, list[str]]:
    """Make a row fit: leave out the places of the losses, and then shorten the widest names."""
    if sum(_widths(columns).values()) > WIDEST_TEXT - COLUMN_GAP * len(columns):
        columns = columns | {"largest loss": [loss.partition(" at ")[0] for loss in columns["largest loss"]]}
    widths = _widths(columns)
    while sum(widths.values()) > WIDEST_TEXT - COLUMN_GAP * len(columns):
        widest = max(("kernel", "run"), key=lambda name: widths.get(name, 0))
        if widths.get(widest, 0) <= NARROWEST_NAME:
            break
        widths[widest] -= 1
    return {name: [_without_middle(cell, widths[name]) for cell in cells] for name, cells in columns.items()}


def _widths(columns: dict[str, list[str]]) -> dict[str, int]:
    return {name: min(max(map(len, [name, *cells])), WIDEST_TEXT) for name, cells in columns.items()}


def _without_middle(text: str, width: int) -> str:
    """Shorten a name. Its end stays, since that is where variants mostly differ."""
    return text if len(text) <= width else f"{text[: width // 2]}…{text[-((width - 1) // 2) :]}"
