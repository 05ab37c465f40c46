"""Compares the regions of two sides: marker scopes, regions that the user named, and stages of the main loop."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from gpu2perfetto.model.comparison import RegionChange
from gpu2perfetto.model.profile import Profile, Region, Rows
from gpu2perfetto.reports.comparison.sides import Dispatches, tidy

# A kind and a name. A stage is named after its costliest line, which can change, so it goes by its place among them.
_Key: TypeAlias = tuple[str, str]


class _Figures(NamedTuple):
    name: str | None = None
    cycles: float | None = None
    length: float | None = None


def regions_of(a: Dispatches, b: Dispatches) -> Rows[RegionChange]:
    """Pairs the regions, in A's order. Stages pair up if both loops have equally many, as their barriers do."""
    if not (a.working and b.working):
        return ()
    of_a, of_b = _figures(a), _figures(b)
    rows = []
    for key in {**of_a, **of_b}:
        in_a, in_b = of_a.get(key, _Figures()), of_b.get(key, _Figures())
        change = None if in_a.cycles is None or in_b.cycles is None else in_b.cycles - in_a.cycles
        rows.append(
            RegionChange(key[0], in_a.name, in_b.name, in_a.cycles, in_b.cycles, change, in_a.length, in_b.length)
        )
    return tuple(rows)


def _figures(side: Dispatches) -> dict[_Key, _Figures]:
    cycles = side.divided(
        lambda profile: ((key, region.simd_cycles / (profile.simd_cycles or 1)) for key, region in _keyed(profile))
    )
    runs: defaultdict[_Key, list[Region]] = defaultdict(list)
    for profile in side.working:
        for key, region in _keyed(profile):
            runs[key].append(region)
    return {key: _Figures(rows[0].name, round(cycles[key]), _mean_length(rows)) for key, rows in runs.items()}


def _keyed(profile: Profile) -> Iterator[tuple[_Key, Region]]:
    stages = sorted((region for region in profile.regions if region.kind == "stage"), key=lambda stage: stage.pc or 0)
    yield from (((stage.kind, f"{number} of {len(stages)}"), stage) for number, stage in enumerate(stages))
    yield from (((region.kind, region.name), region) for region in profile.regions if region.kind != "stage")


def _mean_length(regions: list[Region]) -> float | None:
    lengths = [region.length for region in regions if region.length and region.length.count]
    return tidy(sum(one.cycles for one in lengths) / sum(one.count for one in lengths)) if lengths else None
