"""The report of any number of captures: in full, or brief enough for a log or a prompt."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from gpu2perfetto.common.text import shortened
from gpu2perfetto.model.profile import Cause, Profile
from gpu2perfetto.model.reasons import NO_WORK
from gpu2perfetto.reports.pages import Section
from gpu2perfetto.reports.report_sections import sections, title_of
from gpu2perfetto.reports.wording import innermost, percent

MOST_CAUSES = 3
MOST_IN_FULL = 3  # captures
LONGEST_NAME, LONGEST_CELL = 300, 60  # a template's name or an inline chain can run to kilobytes


def full_sections(profiles: Sequence[Profile], top: int) -> list[Section]:
    """Of many captures, each gets a row and only the longest get more."""
    if len(profiles) <= MOST_IN_FULL:
        return [section for profile in profiles for section in sections(profile, top)]
    longest = sorted(profiles, key=lambda profile: -profile.cycles)[:MOST_IN_FULL]
    hint = f"The {MOST_IN_FULL} longest follow in full. For another, give its --dispatch, its --kernel or its own path."
    return [replace(_ranking(profiles), sentences=[hint]), *full_sections(longest, top)]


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
        "verdict": asdict(profile.verdict),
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
        return [_ranking(profiles)]
    (profile,) = profiles
    causes = [
        f"{_headline(cause)}. {cause.text}" + (f" Try: {cause.advice}" if cause.advice else "")
        for cause in profile.causes[:MOST_CAUSES]
    ]
    return [Section(title_of(profile), [profile.verdict.text, *causes], major=True)]


def _headline(cause: Cause) -> str:
    return f"{percent(cause.share)} of the SIMD cycles: {cause.title}"


def _ranking(profiles: Sequence[Profile]) -> Section:
    """A capture whose traced waves did no work comes last. Only columns that tell rows apart stay."""
    header = ["cycles", "bound", "share", "run", "agent", "dispatch", "kernel", "first cause"]
    rows = [_ranked_row(profile) for profile in sorted(profiles, key=_rank)]
    runs, agents = {p.run for p in profiles}, {(p.run, p.agent) for p in profiles}
    is_needed = {"run": len(runs) > 1, "agent": len(agents) > len(runs)}
    kept = [at for at, name in enumerate(header) if is_needed.get(name, True)]
    return Section(
        f"{len(profiles):,} captures, with the fewest cycles first",
        header=[header[at] for at in kept],
        rows=[[row[at] for at in kept] for row in rows],
        major=True,
    )


def _rank(profile: Profile) -> tuple[bool, int]:
    return not profile.cycles or profile.verdict.bound == NO_WORK, profile.cycles


def _ranked_row(profile: Profile) -> list[str]:
    cause = ""
    if profile.causes:
        first = profile.causes[0]
        line = innermost(first.source)
        cause = (
            f"{first.kind} at {line}" if line else first.kind if first.pc is None else f"{first.kind} at {first.pc:#x}"
        )
    return [
        f"{profile.cycles:,}",
        profile.verdict.bound,
        percent(profile.verdict.share),
        *("" if part is None else str(part) for part in (profile.run, profile.agent, profile.dispatch)),
        shortened(profile.kernel, LONGEST_CELL),
        shortened(cause, LONGEST_CELL),
    ]
