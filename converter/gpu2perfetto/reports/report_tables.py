"""The tables of a report that `--top` brings, and that the page and the trace always have."""

from collections.abc import Sequence

from gpu2perfetto.common.text import shortened
from gpu2perfetto.model.profile import CounterTotal, Occupancy, Profile
from gpu2perfetto.model.reasons import NO_WORK
from gpu2perfetto.reports.pages import Section, sparkline, text_bar
from gpu2perfetto.reports.wording import address, innermost, percent

LONGEST_TEXT = 44
LEAST_SHOWN = 0.005  # a share


def stall_tables(profile: Profile, top: int) -> list[Section]:
    """Lay out where the waves stall. `top` bounds the rows of each table that can be long."""
    by_code = [_mnemonics(profile, top), _lines(profile, top), _instructions(profile, top)]
    return [_phases(profile), _other_loops(profile, top), _reasons(profile), *by_code]


def place_of(profile: Profile, pc: int, source: str | None) -> str:
    """Give a pc with its line, unless the compiler put code that has no line of its own there."""
    return address(pc, None if source == profile.collapsed_source else source)


def share_cells(part: float, whole: float = 1) -> list[str]:
    return [percent(part, whole), text_bar(part / whole if whole else 0)]


def amounts_text(amounts: dict[str, float], least: float) -> str:
    return ", ".join(f"{amount:,.0f} {name}" for name, amount in amounts.items() if amount >= least)


def _phases(profile: Profile) -> Section:
    rows = [[f"{row.phase} the loop", f"{row.cycles:,}", row.bound, *share_cells(row.share)] for row in profile.phases]
    return Section("Around the main loop", header=["phase", "SIMD cycles", "most to", "share", ""], rows=rows)


def _other_loops(profile: Profile, top: int) -> Section:
    loops = sorted((loop for loop in profile.loops if not loop.main), key=lambda loop: -loop.share)
    rows = [
        [
            percent(loop.share),
            *(f"{figure:,}" for figure in (loop.count, loop.entries, loop.median)),
            place_of(profile, loop.pc, loop.source),
            amounts_text(dict(list(loop.budget.cycles.items())[:3]), 0.5),
        ]
        for loop in loops[:top]
        if loop.share >= LEAST_SHOWN
    ]
    header = ["share", "iterations", "entries", "median cycles", "head", "spent on"]
    return Section("Other loops" if profile.main_loop else "Loops", header=header, rows=rows)


def _reasons(profile: Profile) -> Section:
    whole = profile.totals.stall
    rows = [
        [row.reason, f"{row.stall:,}", *share_cells(row.stall, whole)]
        for row in profile.reasons
        if row.stall >= LEAST_SHOWN * whole
    ]
    title = "Stall by reason, summed over waves; it costs nothing while the SIMD has other work"
    return Section(title, header=["reason", "stall", "share", ""], rows=rows)


def _mnemonics(profile: Profile, top: int) -> Section:
    rows = [
        [f"{row.stall:,}", percent(row.stall, profile.totals.stall), f"{row.hits:,}", row.mnemonic]
        for row in profile.mnemonics[:top]
        if row.stall
    ]
    return Section("Stall by mnemonic", header=["stall", "share", "hits", "mnemonic"], rows=rows)


def _lines(profile: Profile, top: int) -> Section:
    lines = profile.source_lines.take((-profile.source_lines.column("simd_cycles")).argsort(kind="stable"))
    rows = [
        [
            percent(line.simd_cycles, profile.simd_cycles),
            f"{line.stall:,}",
            f"{line.waited_for:,}",
            innermost(line.source) + (", with code of no line" if line.source == profile.collapsed_source else ""),
        ]
        for line in lines[:top]
    ]
    return Section("Source lines", header=["SIMD cycles", "stall", "stall of waits for it", "line"], rows=rows)


def _instructions(profile: Profile, top: int) -> Section:
    rows = [
        [
            f"{row.stall:,}",
            f"{row.hits:,}",
            percent(row.simd_cycles, profile.simd_cycles),
            row.reason,
            shortened(row.text or "", LONGEST_TEXT),
            place_of(profile, row.pc, row.source),
        ]
        for row in profile.instructions[:top]
        if row.stall
    ]
    header = ["stall", "hits", "SIMD cycles", "reason", "instruction", "at"]
    return Section("Stall by instruction", header=header, rows=rows)


def wave_groups(profile: Profile) -> Section:
    groups = profile.wave_groups if len(profile.wave_groups) > 1 or profile.verdict.bound == NO_WORK else ()
    rows = [
        [f"{group.waves:,}", f"{group.instructions:,}", f"{group.cycles:,}", "left early" if group.left_early else ""]
        for group in groups
    ]
    return Section("Traced waves by the path that they ran", header=["waves", "instructions", "cycles", ""], rows=rows)


def occupancy_section(occupancy: Occupancy) -> Section:
    steps, estimated = occupancy.over_time, occupancy.estimated
    if not steps:
        return Section("")
    sentences = [f"Waves on a SIMD over time, up to {max(steps):.1f}: {sparkline(steps)}"]
    needs = [
        f"{name} {value:,}{' (estimated)' if name in estimated else ''}" for name, value in occupancy.resources.items()
    ]
    sentences += [f"The kernel has {', '.join(needs)}."] if needs else []
    if occupancy.limits:
        chip = f" on {occupancy.chip}, which the instructions point to" if "chip" in estimated else ""
        limits = ", ".join(f"{waves} by {resource}" for resource, waves in occupancy.limits.items())
        sentences.append(f"Waves allowed{chip} (modelled): {limits}.")
    if not occupancy.limited_by and {"vgprs", "lds_bytes", "workgroup_size"} <= occupancy.resources.keys():
        sentences.append("What limits them depends on the chip, which the files do not name; give --gpu.")
    elif not occupancy.limited_by:
        sentences.append("What limits them is not known: no file here states all that the kernel needs.")
    return Section("Occupancy", sentences)


def counters(totals: Sequence[CounterTotal]) -> Section:
    rows = [[row.name, _counter_value(row.value), row.unit or "", row.expression or ""] for row in totals]
    scope = ", of the whole GPU while these waves ran" if any(row.whole_gpu for row in totals) else ""
    return Section(f"Counters{scope}", header=["counter", "value", "", "from"], rows=rows)


def _counter_value(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f}" if value == round(value) or abs(value) >= 1000 else f"{value:.3g}"


def markers(profile: Profile, top: int) -> Section:
    """Lay out the marker scopes, where the regions do not tell all: some never closed, or there are no regions."""
    columns = ["count", "unfinished", "cycles", "min", "median", "max"]
    shown = [row for row in profile.markers if row.unfinished or not profile.regions][:top]
    rows = [[row.name, *(f"{getattr(row, column):,}" for column in columns)] for row in shown]
    return Section("Marker scopes", header=["scope", *columns], rows=rows)
