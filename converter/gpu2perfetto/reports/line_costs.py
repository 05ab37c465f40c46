"""The one table of cost by source line. The report shows it as it is, and the listing rolls it up by inline chain."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpu2perfetto.common.columns import Columns, objects
from gpu2perfetto.model.code import Distinct
from gpu2perfetto.model.profile import LineCost, ListedInstruction, Sums
from gpu2perfetto.model.reasons import REASON_NAMES
from gpu2perfetto.model.source_chains import SourceChains, path_and_line
from gpu2perfetto.model.table import Ints, distinct, numbered, run_starts, sums, sums_by_key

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


def by_source(instructions: Columns[ListedInstruction], sources: Distinct[str | None]) -> Columns[SourceCost]:
    """Sum the instructions for each of their `sources`. One of those is None, if an instruction has none."""
    count = len(sources.values)
    columns = {name: sums(sources.of_row, instructions.column(name).astype(np.int64), count) for name in _SUMMED}
    most_hits = np.zeros(count, np.int64)
    np.maximum.at(most_hits, sources.of_row, instructions.column("hits").astype(np.int64))
    return Columns(SourceCost, count, {**columns, "source": objects(sources.values), "most_hits": most_hits})


def ranked_lines(ran: Columns[ListedInstruction]) -> Columns[LineCost]:
    """Make the profile's table, with the most stall first, and else in order of text."""
    sources = Distinct.of(ran.column("source").tolist())
    lines = by_source(ran, sources)
    known = [at for at in np.flatnonzero(lines.column("hits")).tolist() if sources.values[at]]
    order = np.array(sorted(known, key=sources.values.__getitem__), np.intp)
    return lines.excerpt(LineCost, order[(-lines.column("stall")[order]).argsort(kind="stable")])


def by_place(instructions: Columns[ListedInstruction], most: int | None = None) -> dict[str, dict[int, PlaceCost]]:
    """Give each line of an inline chain the chain's costs. The costliest file comes first, with its lines in order.

    With `most`, only that many lines are given.
    """
    sources = Distinct.of(instructions.column("source").tolist())
    lines, chains = by_source(instructions, sources), SourceChains(sources.values)
    cycles = lines.column("simd_cycles")
    has_line = path_and_line(chains.place)[1] > 0
    chain, place = np.arange(len(lines)).repeat(chains.lengths)[has_line], chains.place[has_line]
    once = _first_of_each(chain, place)  # a recursion passes a line twice
    chain, place = chain[once], place[once]

    places, number = numbered(place)

    def rolled_up(name: str) -> Ints:
        return sums(number, lines.column(name)[chain], len(places))

    direct = sums(number, cycles[chain] * (np.diff(chain, prepend=-1) != 0), len(places))
    hits = sums_by_key(number, lines.column("most_hits")[chain], np.maximum)[1]
    # Each reason in turn takes the lines on which it has more stall than any before it.
    reason, most_stall = np.full(len(places), None), np.zeros(len(places), np.int64)
    own_reason = Distinct.of(instructions.column("reason").tolist())
    own_stall = instructions.column("stall").astype(np.int64)
    for name in (name for name in REASON_NAMES if name in own_reason.values):
        of_source = sums(sources.of_row, own_stall * (own_reason.of_row == own_reason.values.index(name)), len(lines))
        stall = sums(number, of_source[chain], len(places))
        reason[stall > most_stall], most_stall = name, np.maximum(stall, most_stall)
    columns = hits, *map(rolled_up, ("latency", "stall", "simd_cycles")), direct, rolled_up("waited_for"), reason
    in_file = _first_of_each(chain, file := path_and_line(place)[0])
    file_cycles = np.bincount(file[in_file], cycles[chain[in_file]], len(chains.paths))
    rank = np.argsort(sorted(range(len(chains.paths)), key=lambda file: (-file_cycles[file], chains.paths[file])))
    file, line = path_and_line(places)
    shown = rank[file].argsort(kind="stable")[:most]
    files: dict[str, dict[int, PlaceCost]] = {}
    for path, line_number, *cost in zip(*(column[shown].tolist() for column in (file, line, *columns)), strict=True):
        files.setdefault(chains.paths[path], {})[line_number] = PlaceCost(*cost)
    return files


def _first_of_each(chain: Ints, key: Ints) -> Ints:
    """The positions, in order, at which each key first stands in each chain."""
    order = np.lexsort((key, chain))
    return distinct(order[np.append(run_starts(chain[order]), run_starts(key[order]))])
