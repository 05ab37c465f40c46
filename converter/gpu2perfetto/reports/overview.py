"""The report of any number of captures: in full, or brief enough for a log or a prompt."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gpu2perfetto.common.text import shortened
from gpu2perfetto.model.profile import Cause, Profile
from gpu2perfetto.reports.json_form import as_json
from gpu2perfetto.reports.pages import Section
from gpu2perfetto.reports.report_sections import sections, title_of
from gpu2perfetto.reports.sweep import sweep_section
from gpu2perfetto.reports.wording import percent

MOST_CAUSES = 3
MOST_IN_FULL = 3  # captures
LONGEST_NAME = 300  # a template's name or an inline chain can run to kilobytes


def full_sections(profiles: Sequence[Profile], top: int | None) -> list[Section]:
    """Lay out every capture. Of many, each gets a row, and only the longest get more."""
    if len(profiles) <= MOST_IN_FULL:
        more = [] if top else ["--top 10 adds further causes, the stalls by line and by instruction, and occupancy."]
        return [*(section for profile in profiles for section in sections(profile, top)), Section("More", more)]
    longest = sorted(profiles, key=lambda profile: -profile.cycles)[:MOST_IN_FULL]
    hint = f"The {MOST_IN_FULL} longest follow in full. For another, give its --dispatch, its --kernel or its own path."
    return [replace(sweep_section(profiles), sentences=[hint]), *full_sections(longest, top)]


def brief_json(profiles: Sequence[Profile]) -> dict[str, Any]:
    causes = MOST_CAUSES if len(profiles) == 1 else 1
    return {"captures": [_capture_json(profile, causes) for profile in profiles]}


def _capture_json(profile: Profile, causes: int) -> dict[str, Any]:
    problems: Counter[str] = Counter()
    for problem in profile.problems:
        problems[problem.kind] += problem.count
    return {
        **{key: getattr(profile, key) for key in ("run", "agent", "dispatch", "gpu")},
        "kernel": shortened(profile.kernel, LONGEST_NAME),
        **{key: getattr(profile, key) for key in ("cycles", "waves", "traced_waves")},
        "largest_loss": profile.findings[0] if profile.findings else None,
        **{key: as_json(getattr(profile, key)) for key in ("launch", "microseconds", "rates", "speed", "verdict")},
        "causes": [_cause_json(cause) for cause in profile.causes[:causes]],
        "problems": [{"kind": kind, "count": count} for kind, count in problems.items()],
    }


def _cause_json(cause: Cause) -> dict[str, Any]:
    keys = ("bound", "kind", "pc", "source", "cycles", "share", "cycle", "text", "advice")
    return {key: getattr(cause, key) for key in keys} | {
        "source": cause.source and shortened(cause.source, LONGEST_NAME)
    }


def brief_sections(profiles: Sequence[Profile]) -> list[Section]:
    if len(profiles) != 1:
        return [sweep_section(profiles)]
    (profile,) = profiles
    causes = [
        f"{_headline(cause)}. {cause.text}" + (f" Try: {cause.advice}" if cause.advice else "")
        for cause in profile.causes[:MOST_CAUSES]
    ]
    return [Section(title_of(profile), [*_first_answers(profile), *causes], major=True)]


def next_section(in_full: str) -> Section:
    return Section("Next", header=["For the main loop, the regions, and the edits to try"], rows=[[in_full]])


def _first_answers(profile: Profile) -> list[str]:
    """Pick the findings on the launch, the speed and the bound, which have the largest loss first."""
    answers = {text: text for text in (*profile.speed, profile.verdict.text)}
    if (launch := profile.launch) and launch.text:
        answers[launch.text] = f"{launch.text} Try: {launch.advice}" if launch.advice else launch.text
    return [answers[text] for text in profile.findings if text in answers] or [profile.verdict.text]


def _headline(cause: Cause) -> str:
    return f"{percent(cause.share)} of the SIMD cycles: {cause.title}"
