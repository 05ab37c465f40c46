"""Groups the traced waves by the path that they ran, and sets apart those that left at once."""

import numpy as np

from gpu2perfetto.analysis.profile_sums import Paths, left_early
from gpu2perfetto.model.profile import WaveGroup
from gpu2perfetto.model.table import Flags, Ints, distinct, numbered, run_starts

MOST_GROUPS = 8


def whole_paths(parts: list[Paths]) -> Paths:
    """One row for each wave."""
    paths = Paths.joined(parts)
    paths = paths.take(np.lexsort((paths.begin, paths.slot, paths.simd)))
    starts = distinct(np.concatenate([run_starts(column) for column in (paths.begin, paths.slot, paths.simd)]))
    if len(starts) == len(paths):
        return paths
    waves = paths.take(starts)
    instructions, path = (np.add.reduceat(column, starts) for column in (paths.instructions, paths.path))
    results = np.logical_or.reduceat(paths.results, starts)
    return Paths(waves.simd, waves.slot, waves.begin, waves.end, instructions, path, results, waves.whole)


def group_waves(waves: Paths, kernel_instructions: int) -> tuple[WaveGroup, ...]:
    """The groups, with the most cycles first and those that left early last.

    Where there are too many paths to list, waves that ran about as many instructions form one group.
    """
    if not len(waves):
        return ()
    early = left_early(waves, kernel_instructions)
    group, ratio = _numbered(waves.path, early), 1.02
    while group.max() >= MOST_GROUPS:
        group, ratio = _numbered(np.log(waves.instructions) // np.log(ratio), early), ratio**2
    groups = [_group(waves.take(rows := group == number), early[rows][0]) for number in range(group.max() + 1)]
    return tuple(sorted(groups, key=lambda each: (each.left_early, -each.waves * each.cycles, -each.instructions)))


def _numbered(key: Ints, early: Flags) -> Ints:
    return numbered(2 * numbered(key)[1] + early)[1]


def _group(waves: Paths, is_early: bool) -> WaveGroup:
    cycles = np.maximum(waves.end - waves.begin, 0)
    means = round(float(waves.instructions.mean())), round(float(cycles.mean()))
    return WaveGroup(len(waves), *means, bool(is_early), float(cycles.std()))
