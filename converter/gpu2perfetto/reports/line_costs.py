"""The one table of cost by source line. The report shows it as it is, and the listing rolls it up by inline chain."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpu2perfetto.common.columns import Columns, objects
from gpu2perfetto.model.code import Distinct, SourcePlace, source_places
from gpu2perfetto.model.profile import LineCost, ListedInstruction, Sums
from gpu2perfetto.model.reasons import REASON_NAMES
from gpu2perfetto.model.table import Ints, sums_by_key

_SUMMED = (*Sums.__match_args__, "simd_cycles", "waited_for")


@dataclass(frozen=True)
class SourceCost(LineCost):
    """The sums of the instructions that have one `source`. `most_hits` are those of the most executed one."""

    most_hits: int


class PlaceCost(NamedTuple):
    """The sums of the instructions of one line, with those of the calls that were inlined at it.

    `direct_simd_cycles` leaves those calls out. `hits` are those of its most executed instruction, and `reason` is the
    one with most of the stall.
    """

    hits: int
    latency: int
    stall: int
    simd_cycles: int
    direct_simd_cycles: int
    waited_for: int
    reason: str | None


def by_source(instructions: Columns[ListedInstruction]) -> Columns[SourceCost]:
    """Sum the instructions that have a source, in order of that text."""
    source = instructions.column("source").tolist()
    sources = sorted(set(source) - {None})
    number = np.fromiter(map({text: at for at, text in enumerate([*sources, None])}.__getitem__, source), np.intp)
    figures = np.column_stack([instructions.column(name).astype(np.int64) for name in _SUMMED])
    sums = dict(zip(_SUMMED, sums_by_key(number, figures)[1][: len(sources)].T, strict=True))
    most_hits = sums_by_key(number, figures[:, 0], np.maximum)[1][: len(sources)]
    return Columns(SourceCost, len(sources), {**sums, "source": objects(sources), "most_hits": most_hits})


def by_place(instructions: Columns[ListedInstruction]) -> dict[str, dict[int, PlaceCost]]:
    """Give each line of an inline chain the chain's costs. The costliest file comes first, with its lines in order."""
    lines, files = by_source(instructions), dict[str, int]()
    chains, places, is_direct = list[int](), list[SourcePlace](), list[bool]()
    cycles = lines.column("simd_cycles").tolist()
    for chain, source in enumerate(lines.column("source").tolist()):
        own = list(dict.fromkeys(place for place in source_places(source) if place.line))
        chains += [chain] * len(own)
        places += own
        is_direct += [not depth for depth in range(len(own))]
        for path in {place.path for place in own}:
            files[path] = files.get(path, 0) + cycles[chain]
    place = Distinct.of(places)

    def rolled_up(column: Ints, combine: np.ufunc = np.add) -> Ints:
        return sums_by_key(place.of_row, column[chains], combine)[1]

    stalls = rolled_up(_stall_by_reason(instructions, lines.column("source").tolist()))
    reason = np.where(stalls.any(axis=1), objects(REASON_NAMES)[stalls.argmax(axis=1)], objects([None]))
    direct = sums_by_key(place.of_row, lines.column("simd_cycles")[chains] * np.array(is_direct, int))[1]
    latency, stall, simd_cycles, waited_for = (
        rolled_up(lines.column(name)) for name in ("latency", "stall", "simd_cycles", "waited_for")
    )
    columns = rolled_up(lines.column("most_hits"), np.maximum), latency, stall, simd_cycles, direct, waited_for, reason
    costs = map(PlaceCost, *(column.tolist() for column in columns))
    result: dict[str, dict[int, PlaceCost]] = {
        path: {} for path in sorted(files, key=lambda path: (-files[path], path))
    }
    for (path, line), cost in sorted(zip(place.values, costs, strict=True)):
        result[path][line] = cost
    return result


def _stall_by_reason(instructions: Columns[ListedInstruction], sources: list[str]) -> Ints:
    stalled = instructions.take(np.flatnonzero(instructions.column("stall")))
    numbers = {source: number for number, source in enumerate(sources)}
    stalls = np.zeros((len(sources), len(REASON_NAMES)), np.int64)
    for source, reason, stall in zip(*map(stalled.column, ("source", "reason", "stall")), strict=True):
        if source in numbers and reason in REASON_NAMES:
            stalls[numbers[source], REASON_NAMES.index(reason)] += stall
    return stalls
