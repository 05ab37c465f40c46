"""The one table of cost by source line. The report shows it as it is, and the listing rolls it up by inline chain."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpu2perfetto.common.columns import Columns, objects
from gpu2perfetto.model.profile import LineCost, ListedInstruction, Sums
from gpu2perfetto.model.reasons import REASON_NAMES
from gpu2perfetto.model.source_chains import SourceChains, path_and_line
from gpu2perfetto.model.table import Ints, distinct, run_starts, sums_by_key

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


def by_place(instructions: Columns[ListedInstruction], most: int | None = None) -> dict[str, dict[int, PlaceCost]]:
    """Give each line of an inline chain the chain's costs. The costliest file comes first, with its lines in order.

    With `most`, only that many lines are given.
    """
    lines = by_source(instructions)
    sources, cycles = lines.column("source").tolist(), lines.column("simd_cycles")
    chains = SourceChains(sources)
    has_line = path_and_line(chains.place)[1] > 0
    chain, place = np.arange(len(sources)).repeat(chains.lengths)[has_line], chains.place[has_line]
    once = _first_of_each(chain, place)  # a recursion passes a line twice
    chain, place = chain[once], place[once]

    def rolled_up(column: Ints, combine: np.ufunc = np.add) -> Ints:
        return sums_by_key(place, column[chain], combine)[1]

    is_innermost = np.diff(chain, prepend=-1) != 0
    places, direct = sums_by_key(place, cycles[chain] * is_innermost)
    stalls = rolled_up(_stall_by_reason(instructions, sources))
    reason = np.where(stalls.any(axis=1), objects(REASON_NAMES)[stalls.argmax(axis=1)], objects([None]))
    sums = [rolled_up(lines.column(name)) for name in ("latency", "stall", "simd_cycles")]
    columns = (
        rolled_up(lines.column("most_hits"), np.maximum),
        *sums,
        direct,
        rolled_up(lines.column("waited_for")),
        reason,
    )
    in_file = _first_of_each(chain, file := path_and_line(place)[0])
    file_cycles = np.bincount(file[in_file], cycles[chain[in_file]], len(chains.paths))
    rank = np.argsort(sorted(range(len(chains.paths)), key=lambda file: (-file_cycles[file], chains.paths[file])))
    file, line = path_and_line(places)
    shown = rank[file].argsort(kind="stable")[:most]
    files: dict[str, dict[int, PlaceCost]] = {}
    for number, line_number, *cost in zip(*(column[shown].tolist() for column in (file, line, *columns)), strict=True):
        files.setdefault(chains.paths[number], {})[line_number] = PlaceCost(*cost)
    return files


def _first_of_each(chain: Ints, key: Ints) -> Ints:
    """The positions, in order, at which each key first stands in each chain."""
    order = np.lexsort((key, chain))
    return distinct(order[np.append(run_starts(chain[order]), run_starts(key[order]))])


def _stall_by_reason(instructions: Columns[ListedInstruction], sources: list[str]) -> Ints:
    stalled = instructions.take(np.flatnonzero(instructions.column("stall")))
    numbers = {source: number for number, source in enumerate(sources)}
    stalls = np.zeros((len(sources), len(REASON_NAMES)), np.int64)
    for source, reason, stall in zip(*map(stalled.column, ("source", "reason", "stall")), strict=True):
        if source in numbers and reason in REASON_NAMES:
            stalls[numbers[source], REASON_NAMES.index(reason)] += stall
    return stalls
