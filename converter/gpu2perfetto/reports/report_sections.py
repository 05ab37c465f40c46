"""The sections of a report. The verdict comes first, and the default fits a screen or two."""

from collections.abc import Iterator

from gpu2perfetto.common.text import counted, shortened
from gpu2perfetto.model.profile import Cause, Loop, Occupancy, Profile
from gpu2perfetto.model.reasons import NO_WORK, UNKNOWN
from gpu2perfetto.model.se_trace import cu_name
from gpu2perfetto.reports.pages import Section, bar, sparkline
from gpu2perfetto.reports.wording import address, innermost, listed, percent

LONGEST_TEXT, LONGEST_KERNEL = 44, 100
LEAST_SHOWN = 0.005  # a share
CAUSES_IN_FULL, LEAST_IN_FULL = 3, 0.03


def sections(profile: Profile, top: int) -> list[Section]:
    """`top` bounds the rows of each table that can be long."""
    of_causes = {cause.text for cause in profile.causes}
    head = Section(title_of(profile), [text for text in profile.findings if text not in of_causes], major=True)
    tail = [_occupancy(profile.occupancy), _counters(profile), _markers(profile, top), _problems(profile, top)]
    if profile.verdict.bound in (NO_WORK, UNKNOWN):
        return [head, _wave_groups(profile), *tail]
    stalls = [_reasons(profile), _mnemonics(profile, top), _lines(profile, top), _instructions(profile, top)]
    loops = [_main_loop(profile), _other_loops(profile, top)]
    return [head, _bounds(profile), *_causes(profile, top), *loops, *stalls, _wave_groups(profile), *tail]


def title_of(profile: Profile) -> str:
    dispatch = "" if profile.dispatch is None else f"Dispatch {profile.dispatch}: "
    waves = f"{counted(profile.waves, 'wave')} ({profile.traced_waves:,} traced)"
    counts = f"{profile.cycles:,} cycles, {waves}, {counted(profile.totals.hits, 'instruction')}"
    return f"{dispatch}{shortened(profile.kernel, LONGEST_KERNEL)} on {profile.gpu}, {counts}"


def _share(part: float, whole: float = 1) -> list[str]:
    return [percent(part, whole), bar(part / whole if whole else 0)]


def _bounds(profile: Profile) -> Section:
    rows = [
        [row.bound, f"{row.cycles:,}", percent(row.lost, profile.simd_cycles), *_share(row.share)]
        for row in profile.bounds
        if row.share >= LEAST_SHOWN
    ]
    title = f"What bounds it, in cycles of the {counted(profile.traced_simds, 'traced SIMD')}"
    return Section(title, header=["bound", "SIMD cycles", "no work", "share", ""], rows=rows)


def _causes(profile: Profile, top: int) -> Iterator[Section]:
    """The first are told in full, and the others take a row each."""
    in_full = min(top, CAUSES_IN_FULL, max(sum(cause.share >= LEAST_IN_FULL for cause in profile.causes), 1))
    for number, cause in enumerate(profile.causes[:in_full], 1):
        title = f"Cause {number}: {cause.title}, {percent(cause.share)} of the SIMD cycles"
        advice = [f"Try: {cause.advice}"] if cause.advice else []
        yield Section(title, [cause.text, *advice, f"Look at {moment(cause, profile.gpu)}."])
    rows = [
        [
            percent(cause.share),
            cause.title,
            "" if cause.pc is None else address(cause.pc, cause.source),
            f"{cause.cycle:,}",
        ]
        for cause in profile.causes[in_full : in_full + top]
    ]
    yield Section("Further causes", header=["share", "cause", "at", "look at cycle"], rows=rows)


def moment(cause: Cause, gpu: str = "gfx9") -> str:
    """Where a cause is best seen."""
    cu = cu_name(9 if gpu.startswith("gfx9") else 10, cause.cu or 0)
    return f"cycle {cause.cycle:,} on SE {cause.se} {cu} SIMD {cause.simd}"


def _amounts(amounts: dict[str, float], least: float) -> str:
    return ", ".join(f"{amount:,.0f} {name}" for name, amount in amounts.items() if amount >= least)


def budget_sentences(loop: Loop) -> Iterator[str]:
    budget = loop.budget
    yield f"Its {loop.mean:,.0f} cycles on average: {_amounts(budget.cycles, max(LEAST_SHOWN * loop.mean, 0.5))}."
    if budget.matrix_cycles and loop.mean:
        share = percent(min(budget.matrix_cycles, loop.mean), loop.mean)
        yield f"Its matrix work is modelled as {budget.matrix_cycles:,.0f} cycles, {share} of the iteration."
    yield f"Its {sum(budget.mix.values()):,.0f} instructions: {_amounts(budget.mix, 0.5)}."
    moved = {
        "loads {} bytes": budget.bytes_loaded,
        "stores {} bytes": budget.bytes_stored,
        "moves {} bytes through LDS": budget.lds_bytes,
    }
    if parts := [phrase.format(f"{amount:,.0f}") for phrase, amount in moved.items() if amount >= 1]:
        yield f"With all lanes active, it {listed(parts)}."


def _main_loop(profile: Profile) -> Section:
    loop = profile.main_loop
    if loop is None:
        return Section("")
    rows = [[f"{row.phase} the loop", f"{row.cycles:,}", row.bound, *_share(row.share)] for row in profile.phases]
    title = f"One wave's iteration of the main loop, {loop.pc:#x} to {loop.last_pc:#x}"
    return Section(title, list(budget_sentences(loop)), ["phase", "SIMD cycles", "most to", "share", ""], rows)


def _other_loops(profile: Profile, top: int) -> Section:
    loops = sorted((loop for loop in profile.loops if not loop.main), key=lambda loop: -loop.share)
    rows = [
        [
            percent(loop.share),
            *(f"{figure:,}" for figure in (loop.count, loop.entries, loop.median)),
            address(loop.pc, loop.source),
            _amounts(dict(list(loop.budget.cycles.items())[:3]), 0.5),
        ]
        for loop in loops[:top]
        if loop.share >= LEAST_SHOWN
    ]
    header = ["share", "iterations", "entries", "median cycles", "head", "spent on"]
    return Section("Other loops" if profile.main_loop else "Loops", header=header, rows=rows)


def _reasons(profile: Profile) -> Section:
    whole = profile.totals.stall
    rows = [
        [row.reason, f"{row.stall:,}", *_share(row.stall, whole)]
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
            innermost(line.source),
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
            address(row.pc, row.source),
        ]
        for row in profile.instructions[:top]
        if row.stall
    ]
    header = ["stall", "hits", "SIMD cycles", "reason", "instruction", "at"]
    return Section("Stall by instruction", header=header, rows=rows)


def _wave_groups(profile: Profile) -> Section:
    groups = profile.wave_groups if len(profile.wave_groups) > 1 or profile.verdict.bound == NO_WORK else ()
    rows = [[f"{g.waves:,}", f"{g.instructions:,}", f"{g.cycles:,}", "left early" * g.left_early] for g in groups]
    return Section("Traced waves by the path that they ran", header=["waves", "instructions", "cycles", ""], rows=rows)


def _occupancy(occupancy: Occupancy) -> Section:
    steps, estimated = occupancy.over_time, occupancy.estimated
    if not steps:
        return Section("")
    sentences = [f"Waves on a SIMD over time, up to {max(steps):.1f}: {sparkline(steps)}"]
    needs = [f"{name} {value:,}{' (estimated)' * (name in estimated)}" for name, value in occupancy.resources.items()]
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


def _counters(profile: Profile) -> Section:
    rows = [[row.name, _counter_value(row.value), row.unit or "", row.expression or ""] for row in profile.counters]
    scope = ", of the whole GPU while these waves ran" * any(row.whole_gpu for row in profile.counters)
    return Section(f"Counters{scope}", header=["counter", "value", "", "from"], rows=rows)


def _counter_value(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f}" if value == round(value) or abs(value) >= 1000 else f"{value:.3g}"


def _markers(profile: Profile, top: int) -> Section:
    columns = ["count", "unfinished", "cycles", "min", "median", "max"]
    rows = [[row.name, *(f"{getattr(row, column):,}" for column in columns)] for row in profile.markers[:top]]
    return Section("Marker scopes", header=["scope", *columns], rows=rows)


def _problems(profile: Profile, top: int) -> Section:
    return Section("Problems", list(dict.fromkeys(problem.message for problem in profile.problems))[:top])
