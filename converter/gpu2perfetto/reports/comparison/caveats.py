"""Why two sides may not be comparable. These sentences come before the verdict."""

from collections.abc import Iterator
from statistics import fmean

from gpu2perfetto.model.comparison import LoopPair
from gpu2perfetto.model.profile import Rows
from gpu2perfetto.reports.comparison.noise import is_mixed, pair_up
from gpu2perfetto.reports.comparison.sides import Dispatches

# Ratios beyond which two figures differ. The dispatcher does not give each SE quite the same number of waves.
OTHER_WAVES, OTHER_ITERATIONS, OTHER_BODY = 1.2, 1.05, 1.25
MOST_LISTED = 3
_LAUNCH = {"grid_size": "grid", "workgroup_size": "workgroup size"}
# The problems that can hide a dispatch's first or last wave.
_LOSSES = {"cut_short", "damaged_file", "damaged_stream", "packet_loss", "wave_unfinished", "wave_unstarted"}


def caveats_of(a: Dispatches, b: Dispatches, loops: Rows[LoopPair]) -> Rows[str]:
    differences = [*_other_launch(a, b), *_other_iterations(a, b, loops)]
    caveats = [f"The two sides did different work: {'; '.join(differences)}."] if differences else []
    caveats += _other_gpu(a, b)
    for letter, side in (("A", a), ("B", b)):
        caveats += _of_side(letter, side, pair_up(a, b))
    return tuple(caveats)


def lack_of_code(a: Dispatches, b: Dispatches) -> list[str]:
    """Only worth saying if the other side has code, which the reader then expects to see."""
    if a.lacks_code == b.lacks_code or not (a.working and b.working):
        return []
    return [
        f"{'A' if a.lacks_code else 'B'} has no listing of its code, so no loops, lines or instructions are compared."
    ]


def _differ(a: float, b: float, ratio: float) -> bool:
    return max(a, b) > ratio * min(a, b)


def _other_launch(a: Dispatches, b: Dispatches) -> Iterator[str]:
    """By the grid where both sides state it, and else by the waves that an SE ran."""
    for resource, noun in _LAUNCH.items():
        in_a, in_b = _values(a, resource), _values(b, resource)
        if in_a and in_b and in_a != in_b:
            yield f"the {noun} is {_listed(in_a)} in A and {_listed(in_b)} in B"
    if a.cycles and b.cycles and not (_values(a, "grid_size") and _values(b, "grid_size")):
        waves_a, waves_b = (fmean(p.waves / max(p.ses, 1) for p in side.profiles) for side in (a, b))
        if _differ(waves_a, waves_b, OTHER_WAVES):
            yield f"an SE ran {waves_a:,.0f} waves in A and {waves_b:,.0f} in B, as with another grid"


def _values(side: Dispatches, resource: str) -> list[int]:
    return sorted({p.occupancy.resources[resource] for p in side.profiles if resource in p.occupancy.resources})


def _listed(values: list[int]) -> str:
    if len(values) > MOST_LISTED:
        return f"{values[0]:,} to {values[-1]:,}"
    return " or ".join(f"{value:,}" for value in values)


def _other_iterations(a: Dispatches, b: Dispatches, loops: Rows[LoopPair]) -> Iterator[str]:
    """An unrolled loop goes round less for the same work. Where waves differ, it matters which were traced."""
    main = next((loop for loop in loops if loop.main), None)
    if not (main and main.a and main.b) or _differ(main.a.instructions, main.b.instructions, OTHER_BODY):
        return
    if _differ(main.a.iterations, main.b.iterations, OTHER_ITERATIONS) and _waves_are_alike(a) and _waves_are_alike(b):
        counts = f"{main.a.iterations:,.0f} times in A and {main.b.iterations:,.0f} in B"
        yield f"a traced wave went through the main loop {counts}"


def _waves_are_alike(side: Dispatches) -> bool:
    for profile in side.working:
        lengths = [group.instructions for group in profile.wave_groups if not group.left_early]
        if lengths and _differ(min(lengths), max(lengths), OTHER_ITERATIONS):
            return False
    return True


def _other_gpu(a: Dispatches, b: Dispatches) -> Iterator[str]:
    """gfx9 is all that some captures say of a gfx942."""
    in_a, in_b = (sorted({profile.gpu for profile in side.profiles}) for side in (a, b))
    if not any(one.startswith(other) or other.startswith(one) for one in in_a for other in in_b):
        yield f"A ran on {', '.join(in_a)} and B on {', '.join(in_b)}, whose cycles may differ in length."


def _of_side(letter: str, side: Dispatches, is_paired: bool) -> Iterator[str]:
    if not side.cycles:
        return
    if is_mixed(side) and not is_paired:
        cycles = [profile.cycles for profile in side.profiles]
        yield (
            f"The dispatches of {letter} take from {min(cycles):,} to {max(cycles):,} cycles, so they may have done "
            "different work; --dispatch chooses among them."
        )
    if len(side.builds) > 1:
        yield f"{letter} ran {len(side.builds)} versions of the code; its loops are those of the commonest."
    if not side.working:
        is_traced = any(profile.traced_waves for profile in side.profiles)
        lack = f"Every traced wave of {letter} left at once" if is_traced else f"No instruction of {letter} was traced"
        yield f"{lack}, so nothing says where its cycles went."
    if lost := sorted({p.kind for profile in side.profiles for p in profile.problems} & _LOSSES):
        yield f"The data of {letter} is partial ({', '.join(lost)}), so its cycles may miss a part of the dispatch."
