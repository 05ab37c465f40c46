"""Explains a barrier by other runs. From gfx10 a run traces one SIMD, so the wave that comes last is seldom in it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from gpu2perfetto.model.profile import Cause, Profile, rows_in
from gpu2perfetto.model.se_trace import SIMDS
from gpu2perfetto.reports.diagnosis.explain_control import NOT_TRACED
from gpu2perfetto.reports.wording import percent

PASSES_AT_ONCE = 0.25  # a SIMD that loses at most this part of what another does at a barrier is taken to come last


def with_other_simds(profiles: Sequence[Profile]) -> list[Profile]:
    """Where four runs trace one dispatch on each SIMD, say which SIMD the others wait for, and what holds that up."""
    runs: defaultdict[tuple[object, ...], dict[int | None, Profile]] = defaultdict(dict)
    for profile in profiles:
        if len(simds := {cause.simd for cause in profile.causes}) == 1:
            runs[_launch(profile)].setdefault(simds.pop(), profile)
    return [_explained(profile, runs[_launch(profile)]) for profile in profiles]


def _launch(profile: Profile) -> tuple[object, ...]:
    return profile.kernel, profile.gpu, profile.dispatch, len(profile.listing)


def _explained(profile: Profile, by_simd: Mapping[int | None, Profile]) -> Profile:
    if len(by_simd) < SIMDS:
        return profile
    causes = tuple(_with_late_simd(cause, by_simd) if NOT_TRACED in cause.text else cause for cause in profile.causes)
    texts = {old.text: new.text for old, new in zip(profile.causes, causes, strict=True)}
    return replace(profile, causes=causes, findings=tuple(texts.get(text, text) for text in profile.findings))


def _with_late_simd(barrier: Cause, by_simd: Mapping[int | None, Profile]) -> Cause:
    late = [simd for simd, other in by_simd.items() if _share_at(barrier, other) <= PASSES_AT_ONCE * barrier.share]
    if len(late) != 1:
        return barrier
    first = by_simd[late[0]].causes[0]
    where = "" if first.pc is None else f" at {first.pc:#x}"
    found = (
        f"Of the four runs, only that of SIMD {late[0]} passes this barrier with little delay, so the others probably "
        f"wait for its waves. What holds those up most, with {percent(first.share)} of their cycles, is "
        f'"{first.title}"{where}.'
    )
    title = barrier.title.replace("a wave that was not traced", f"SIMD {late[0]}")
    return replace(barrier, title=title, text=barrier.text.replace(NOT_TRACED, found), advice=first.advice)


def _share_at(cause: Cause, other: Profile) -> float:
    """Give the share of another run's SIMD cycles that goes to a cause's instructions, or 1 if it did not run them."""
    rows = rows_in(other.listing, np.full(len(cause.pcs), other.causes[0].code_object or 0), np.array(cause.pcs))
    if not len(rows) or rows.min() < 0 or not other.listing.column("hits")[rows].all():
        return 1.0
    return float(other.listing.column("simd_cycles")[rows].sum() / other.simd_cycles)
