"""Gathers the figures of a report's page, but for the code, which code_data.py gives."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from gpu2perfetto.common.text import counted
from gpu2perfetto.model.code import SourceTexts
from gpu2perfetto.model.profile import Cause, Loop, Profile
from gpu2perfetto.model.reasons import NO_WORK
from gpu2perfetto.reports.code_tree import body_rows, loop_name
from gpu2perfetto.reports.html.code_data import CodeData
from gpu2perfetto.reports.listing import Listing, capture_title, loop_summary
from gpu2perfetto.reports.report_sections import (
    budget_sentences,
    capture_counts,
    detail_sections,
    moment,
    register_sentences,
    simd_name,
)
from gpu2perfetto.reports.sweep import bound_of
from gpu2perfetto.reports.whole_gpu_text import three_digits
from gpu2perfetto.reports.wording import innermost, percent

TABLE_ROWS = 20


def report_data(profiles: Sequence[Profile], sources: Sequence[SourceTexts]) -> dict[str, Any]:
    code = CodeData()
    several_runs = len({profile.run for profile in profiles}) > 1
    listings = (Listing(*pair) for pair in zip(profiles, sources, strict=True))
    captures = [_capture(listing, several_runs) | code.of(listing) for listing in listings]
    return {"captures": captures, "pool": code.pool}


def _capture(listing: Listing, several_runs: bool) -> dict[str, Any]:
    profile = listing.profile
    title = (f"{profile.run}: " if several_runs and profile.run else "") + capture_title(profile)
    loops = sorted(profile.loops, key=lambda loop: (not loop.main, -loop.share))
    tables = detail_sections(profile, TABLE_ROWS)
    return {
        "title": title,
        "label": f"{', '.join(_key_figures(profile))}. {title}",
        "kernel": profile.kernel,
        "counts": capture_counts(profile),
        "simd_cycles": profile.simd_cycles,
        "findings": _findings(profile),
        "bounds": [asdict(bound) for bound in profile.bounds if bound.cycles and profile.verdict.bound != NO_WORK],
        "phases": [asdict(phase) for phase in profile.phases],
        "causes": [_cause(listing, cause) for cause in profile.causes],
        "patterns": _patterns(listing),
        "registers": list(register_sentences(profile)),
        "loops": [_loop(listing, loop) for loop in loops],
        "regions": [asdict(region) for region in profile.regions],
        "region_overlap": [asdict(pair) for pair in profile.region_overlap],
        "iteration": _iteration(profile),
        "problems": list(dict.fromkeys(problem.message for problem in profile.problems)),
        "sections": [vars(section) for section in tables if section.rows or section.sentences],
    }


def _key_figures(profile: Profile) -> Iterator[str]:
    yield counted(profile.cycles, "cycle")
    if profile.microseconds:
        yield f"{three_digits(profile.microseconds)} µs"
    if profile.launch:
        yield f"CUs {percent(profile.launch.busy)} busy"
    yield bound_of(profile)


def _findings(profile: Profile) -> list[dict[str, str | None]]:
    """List the findings in their order, but for those that the causes and the patterns repeat."""
    repeated = {*(cause.text for cause in profile.causes), *(pattern.text for pattern in profile.patterns)}
    texts = [*profile.findings[:1], *(text for text in profile.findings[1:] if text not in repeated)]
    advice = {profile.launch.text: profile.launch.advice} if profile.launch else {}
    return [{"text": text, "advice": advice.get(text)} for text in texts]


def _cause(listing: Listing, cause: Cause) -> dict[str, Any]:
    rows = (listing.row_at(cause.code_object, pc) for pc in cause.pcs)
    return {
        **{key: getattr(cause, key) for key in ("bound", "share", "title", "text", "advice", "region")},
        "place": innermost(cause.source) or ("" if cause.pc is None else f"{cause.pc:#x}"),
        "moment": moment(cause, listing.profile.gpu),
        "row": listing.row_at(cause.code_object, cause.pc),
        "rows": [row for row in rows if row is not None],
    }


def _patterns(listing: Listing) -> list[dict[str, Any]]:
    return [
        {
            **{key: getattr(pattern, key) for key in ("share", "text", "advice")},
            "title": pattern.kind,
            "rows": sorted(row for row, numbers in listing.patterns_at.items() if number in numbers),
        }
        for number, pattern in enumerate(listing.profile.patterns)
    ]


def _loop(listing: Listing, loop: Loop) -> dict[str, Any]:
    spans = body_rows(listing.code_objects, listing.pcs, loop)
    return {
        "name": loop_name(loop),
        "place": innermost(loop.source),
        "summary": loop_summary(loop),
        "spans": [(span.start, span.stop) for span in spans if span.start < span.stop],
        "cycles": loop.budget.cycles,
        "sentences": list(budget_sentences(loop))[1:],  # the first says what `cycles` shows
    }


def _iteration(profile: Profile) -> dict[str, Any] | None:
    """Give what the SIMD of the typical iteration did. The cycles of its records count from the iteration's begin."""
    typical, records, matrix = profile.typical_iteration, profile.iteration_instructions, profile.iteration_matrix
    if typical is None or not len(records):
        return None
    simd = simd_name(profile.gpu, typical.se, typical.cu, typical.simd)
    begin = matrix.column("cycle") - typical.cycle
    return {
        "where": f"{counted(typical.cycles, 'cycle')} of the main loop, on {simd}",
        **{key: getattr(typical, key) for key in ("slot", "cycle", "cycles")},
        "instructions": {
            **{name: records.column(name).tolist() for name in ("slot", "row", "duration", "stall")},
            "cycle": (records.column("cycle") - typical.cycle).tolist(),
        },
        "matrix": list(zip(begin.tolist(), (begin + matrix.column("duration")).tolist(), strict=True)),
    }
