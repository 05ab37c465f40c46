"""The sections of a report: the largest loss, then five answers from the whole GPU down to the edit to make."""

from collections.abc import Iterator, Sequence

from gpu2perfetto.common.text import counted, listed, shortened
from gpu2perfetto.model.problem_kinds import NEED_NO_ACTION
from gpu2perfetto.model.profile import Cause, Loop, Profile
from gpu2perfetto.model.reasons import NO_WORK, UNKNOWN
from gpu2perfetto.model.se_trace import cu_name
from gpu2perfetto.reports import report_tables as tables
from gpu2perfetto.reports import whole_gpu_text
from gpu2perfetto.reports.diagnosis.advice import if_others_allow
from gpu2perfetto.reports.pages import Section
from gpu2perfetto.reports.report_tables import LEAST_SHOWN, amounts_text, place_of, share_cells
from gpu2perfetto.reports.wording import percent

LONGEST_KERNEL, LONGEST_REGION = 100, 40
CAUSES_IN_FULL, LEAST_IN_FULL = 3, 0.03
USUAL_REGIONS, USUAL_PATTERNS = 8, 3
LEAST_OVERLAP, MOST_OF_THE_KERNEL = 0.05, 0.8  # of the SIMD cycles


def sections(profile: Profile, top: int | None) -> list[Section]:
    """Lay out a capture's report. With `top`, the other tables follow, with at most that many rows where they are long.

    The first finding heads the report, and so is left out of the answer that it belongs to.
    """
    first, causes = profile.findings[:1], _causes_in_full(profile, top)
    placed = {*first, *profile.speed, *(cause.text for cause in profile.causes), profile.launch and profile.launch.text}
    others = [text for text in profile.findings if text not in placed]
    head = f"{profile.main_loop.pc:#x}" if profile.main_loop else None
    of_loop = [text for text in others if head and head in text and text != profile.verdict.text]
    speed = [text for text in profile.speed if text not in first]
    speed += whole_gpu_text.in_flight_sentences(profile.rates) if top else ()
    answers = [
        _launch(profile),
        Section("How fast is it?", speed),
        _bounds(profile, [text for text in others if text not in of_loop], LEAST_SHOWN if top else LEAST_IN_FULL),
    ]
    if profile.verdict.bound not in (NO_WORK, UNKNOWN):
        answers += [_where(profile, of_loop, top or USUAL_REGIONS), _main_loop(profile.main_loop)]
        answers += [_cause(number, cause, profile.gpu) for number, cause in enumerate(causes, 1)]
        answers += [_edits(profile, causes, top or USUAL_PATTERNS)]
    if top:
        more = [_further_causes(profile, profile.causes[len(causes) :][:top]), *detail_sections(profile, top)]
    else:
        more = [tables.counters([counter for counter in profile.counters if counter.expression or counter.whole_gpu])]
    return [Section(title_of(profile), first, major=True), *answers, *more, _problems(profile, top)]


def detail_sections(profile: Profile, top: int) -> list[Section]:
    """Lay out the tables that follow the answers. A page has these beside its own form of the answers."""
    stalls = [] if profile.verdict.bound in (NO_WORK, UNKNOWN) else tables.stall_tables(profile, top)
    of_waves = [tables.wave_groups(profile), tables.occupancy_section(profile.occupancy)]
    return [*stalls, *of_waves, tables.counters(profile.counters), tables.markers(profile, top)]


def title_of(profile: Profile) -> str:
    dispatch = "" if profile.dispatch is None else f"Dispatch {profile.dispatch}: "
    chip = f"{profile.occupancy.chip} (by its code)" if "chip" in profile.occupancy.estimated else profile.gpu
    return f"{dispatch}{shortened(profile.kernel, LONGEST_KERNEL)} on {chip}, {capture_counts(profile)}"


def capture_counts(profile: Profile) -> str:
    time = f" ({whole_gpu_text.three_digits(profile.microseconds)} µs)" if profile.microseconds else ""
    waves = f"{counted(profile.waves, 'wave')} ({profile.traced_waves:,} traced)"
    return f"{profile.cycles:,} cycles{time}, {waves}, {counted(profile.totals.hits, 'instruction')}"


def _launch(profile: Profile) -> Section:
    if (launch := profile.launch) is None:
        return Section("")
    said = [launch.text] if launch.text and launch.text not in profile.findings[:1] else []
    figures = [] if said and whole_gpu_text.has_loss(launch) else [whole_gpu_text.launch_figures(launch)]
    return Section("Is the GPU full?", [*figures, *said, *([f"Try: {launch.advice}"] if launch.advice else [])])


def _bounds(profile: Profile, sentences: Sequence[str], least: float) -> Section:
    rows = [
        [row.bound, f"{row.cycles:,}", percent(row.lost, profile.simd_cycles), *share_cells(row.share)]
        for row in profile.bounds
        if row.share >= least and profile.verdict.bound != NO_WORK
    ]
    header = ["bound", f"cycles of {counted(profile.traced_simds, 'SIMD')}", "no work", "share", ""]
    return Section("What bounds a busy CU?", sentences, header, rows)


def _where(profile: Profile, of_loop: Sequence[str], top: int) -> Section:
    """Lay out the costliest regions, in their own order."""
    if not profile.regions and not profile.main_loop:
        reason = (
            "No loop that repeats takes a tenth of these cycles"
            if profile.listing
            else "Without the kernel's code, no loop is known"
        )
        return Section("Where?", [f"{reason}, so the causes are what to go by."] if profile.causes else [])
    costliest = sorted(profile.regions, key=lambda region: -region.simd_cycles)[:top]
    rows = [
        [
            shortened(region.name, LONGEST_REGION),
            f"{region.count:,}",
            f"{region.length.median:,}" if region.length else "-",
            ", ".join(f"{row.reason} {percent(row.stall, region.stall)}" for row in region.reasons[:2]),
            *share_cells(region.simd_cycles, profile.simd_cycles),
        ]
        for region in profile.regions
        if region in costliest
    ]
    left_out = len(profile.regions) - len(rows)
    sentences = [*of_loop, *_overlaps(profile)]
    sentences += [f"Of {len(profile.regions):,} regions, these cost most; --top shows more."] if left_out else []
    return Section("Where?", sentences, ["region", "runs", "median cycles", "stalls on", "share", ""], rows)


def _overlaps(profile: Profile) -> Iterator[str]:
    """Say which regions two waves of a SIMD are in together for longest. One that holds nearly all says nothing."""
    large = {
        region.name for region in profile.regions if region.simd_cycles >= MOST_OF_THE_KERNEL * profile.simd_cycles
    }
    for pair in [pair for pair in profile.region_overlap if large.isdisjoint((pair.a, pair.b))][:1]:
        if pair.share >= LEAST_OVERLAP:
            a, b = (shortened(name, LONGEST_REGION) for name in (pair.a, pair.b))
            where = f'two waves are in "{a}"' if pair.a == pair.b else f'one wave is in "{a}" while another is in "{b}"'
            yield f"In {percent(pair.share)} of the SIMD cycles, {where}."


def _main_loop(loop: Loop | None) -> Section:
    if loop is None:
        return Section("")
    title = f"One wave's iteration of the main loop, {loop.pc:#x} to {loop.last_pc:#x}"
    return Section(title, list(budget_sentences(loop)))


def budget_sentences(loop: Loop) -> Iterator[str]:
    budget = loop.budget
    yield f"Its {loop.mean:,.0f} cycles on average: {amounts_text(budget.cycles, max(LEAST_SHOWN * loop.mean, 0.5))}."
    if budget.matrix_cycles and loop.mean:
        share = percent(min(budget.matrix_cycles, loop.mean), loop.mean)
        yield f"Its matrix work is modelled as {budget.matrix_cycles:,.0f} cycles, {share} of the iteration."
    yield f"Its {sum(budget.mix.values()):,.0f} instructions: {amounts_text(budget.mix, 0.5)}."
    moved = {
        "loads {} bytes": budget.bytes_loaded,
        "stores {} bytes": budget.bytes_stored,
        "moves {} bytes through LDS": budget.lds_bytes,
    }
    if parts := [phrase.format(f"{amount:,.0f}") for phrase, amount in moved.items() if amount >= 1]:
        yield f"With all lanes active, it {listed(parts)}."


def _causes_in_full(profile: Profile, top: int | None) -> Sequence[Cause]:
    large = sum(cause.share >= LEAST_IN_FULL for cause in profile.causes)
    return profile.causes[: min(top or CAUSES_IN_FULL, CAUSES_IN_FULL, max(large, 1))]


def _cause(number: int, cause: Cause, gpu: str) -> Section:
    advice = [f"Try: {cause.advice}"] if cause.advice else []
    title = f"Cause {number}: {cause.title}, {percent(cause.share)} of the SIMD cycles"
    return Section(title, [cause.text, *advice, f"Look at {moment(cause, gpu)}."])


def moment(cause: Cause, gpu: str = "gfx9") -> str:
    """Say where a cause is best seen."""
    return f"cycle {cause.cycle:,} on {simd_name(gpu, cause.se, cause.cu, cause.simd)}"


def simd_name(gpu: str, se: int | None, cu: int | None, simd: int | None) -> str:
    return f"SE {se} {cu_name(9 if gpu.startswith('gfx9') else 10, cu or 0)} SIMD {simd}"


def _further_causes(profile: Profile, causes: Sequence[Cause]) -> Section:
    rows = [
        [
            percent(cause.share),
            cause.title,
            "" if cause.pc is None else place_of(profile, cause.pc, cause.source),
            f"{cause.cycle:,}",
        ]
        for cause in causes
    ]
    return Section("Further causes", header=["share", "cause", "at", "look at cycle"], rows=rows)


def _edits(profile: Profile, shown: Sequence[Cause], top: int) -> Section:
    """Lay out the patterns that none of the `shown` causes tells, and the registers."""
    patterns = [
        pattern
        for pattern in profile.patterns
        if not any(pattern.text in cause.text or pattern.advice in (cause.advice or "") for cause in shown)
    ]
    sentences = [
        sentence
        for pattern in patterns[:top]
        for sentence in (f"{percent(pattern.share)} of the SIMD cycles: {pattern.text}", f"Try: {pattern.advice}")
    ]
    return Section("Which edit?", [*sentences, *register_sentences(profile)])


def register_sentences(profile: Profile) -> Iterator[str]:
    """Say where most VGPRs are live. Room for one more wave is of use only if waves waited to launch."""
    if (registers := profile.registers) is None or not registers.peak_live:
        return
    rows = (profile.listing.column("pc") == registers.pc).nonzero()[0]
    place = place_of(profile, registers.pc, profile.listing.column("source")[rows[0]] if len(rows) else None)
    about = "estimated " if "vgprs" in profile.occupancy.estimated else ""
    allocated = f" of its {about}{registers.allocated:,}" if registers.allocated else ""
    sentence = f"At most {registers.peak_live:,}{allocated} VGPRs are live at once, at {place}."
    if any(cause.kind == "spill" for cause in profile.causes):
        sentence += " The kernel spills, so keep fewer values live there."
    elif registers.to_free and profile.launch and profile.launch.waves_waited:
        unless = if_others_allow(profile.occupancy.resources, profile.occupancy.limits, profile.occupancy.peak)
        sentence += f" With {registers.to_free:,} fewer, one more wave would fit on a SIMD{unless}."
    yield sentence


def _problems(profile: Profile, top: int | None) -> Section:
    messages = (problem.message for problem in profile.problems if top or problem.kind not in NEED_NO_ACTION)
    return Section("Problems", list(dict.fromkeys(messages))[: top or CAUSES_IN_FULL])
