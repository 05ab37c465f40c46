"""A capture's regions with their figures: marker scopes, regions that the user named, or stages of the main loop."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement, pairwise

import numpy as np

from gpu2perfetto.analysis.histogram import Histogram
from gpu2perfetto.analysis.region_rows import NamedRegions
from gpu2perfetto.analysis.region_times import (
    NO_REGION,
    SLOTS_OF_AN_SE,
    Executions,
    Stays,
    Visits,
    overlap_cycles,
    stays_of,
)
from gpu2perfetto.analysis.row_counts import Count
from gpu2perfetto.common.columns import Column, amended, objects, repeated
from gpu2perfetto.common.text import base_names
from gpu2perfetto.model.code import source_places
from gpu2perfetto.model.operations import Operation
from gpu2perfetto.model.profile import Loop, Region, RegionOverlap, Rows, Spread
from gpu2perfetto.model.table import Ints, distinct, is_among, sums_by_key
from gpu2perfetto.model.unit import Window
from gpu2perfetto.reports.diagnosis.costs import stall_reasons
from gpu2perfetto.reports.diagnosis.executed import ExecutedCode

MOST_IN_OVERLAP = 24  # regions; the costliest are taken
_SUMMED = Count.STALL + 1  # hits, latency and stall, which the stall of each reason follows


@dataclass(eq=False)
class _RegionEntries:
    """A region, with the `entries` of the executed code that ran in it, and the `part` of each one's hits that did.

    `rows` are all its rows of the code. `stays` are the exact times in it, and `drawn` those that bridge short gaps.
    """

    region: Region
    entries: Ints
    part: Ints
    rows: Ints
    stays: Stays
    drawn: Stays
    bridged: Ints
    depth: int = 0


class Regions:
    """The regions of one capture. `simd_cycles` are each entry's, and `window` is the user's range."""

    def __init__(self, executed: ExecutedCode, simd_cycles: Ints, window: Window) -> None:
        self._executed, self._simd_cycles, self._window = executed, simd_cycles, window
        self._found: list[_RegionEntries] = []

    def find(self, named: NamedRegions, listed: Ints, main_loop: Loop | None) -> None:
        """The main loop is cut into stages only where nothing else has a name."""
        self._found += self._scopes()
        if named.names:
            named.note(self._executed.code, listed)
            self._found += self._named(named, listed)
        elif main_loop and not self._found:
            self._found += self._stages(main_loop)

    @property
    def rows(self) -> Rows[Region]:
        return tuple(found.region for found in self._found)

    def _region(self, name: str, kind: str, counts: Ints, cycles: float, length: Spread | None, rows: Ints) -> Region:
        sums = counts.sum(axis=0)
        pc = self._executed.code.pc.item(rows[0]) if len(rows) else None
        (hits, latency, stall), reasons = sums[:_SUMMED].tolist(), stall_reasons(sums[_SUMMED:])
        return Region(
            name, kind, length.count if length else 0, hits, latency, stall, round(cycles), reasons, length, pc
        )

    def _scopes(self) -> Iterator[_RegionEntries]:
        """An instruction's SIMD cycles are shared out by its hits, where it also ran outside the scope."""
        executed, sums, found = self._executed, self._executed.sums, []
        for name, lengths in sums.scopes.items():
            row, counts = sums.scope_sums.counts.get(name, (np.empty(0, np.intp), executed.rows.counts[:0, 2:]))
            entries = executed.entries(row)
            part = counts[:, Count.HITS] / executed.rows.counts[entries, Count.HITS]
            rows, stays = row[(part >= 0.5) & (row < len(executed.code))], Stays.joined(sums.scope_sums.stays[name])
            region = self._region(name, "marker", counts, part @ self._simd_cycles[entries], lengths.spreads()[0], rows)
            found.append(_RegionEntries(region, entries, part, rows, stays, Stays.empty(), np.empty(0, np.bool_)))
        yield from sorted(
            found, key=lambda each: (each.region.pc is None, each.region.pc, -each.region.hits, each.region.name)
        )

    def _of_rows(self, name: str, kind: str, rows: Ints, stays: Stays, drawn: Stays, bridged: Ints) -> _RegionEntries:
        executed, lengths = self._executed, Histogram()
        entries = executed.entries(rows[is_among(rows, executed.rows.row)])
        counts = np.hstack([executed.rows.counts[entries, :_SUMMED], executed.stall_by_reason[entries]])
        shown = self._window.overlaps(drawn.begin, drawn.end)
        lengths.count(0, (drawn.end - drawn.begin)[shown])
        region = self._region(name, kind, counts, self._simd_cycles[entries].sum(), lengths.spreads().get(0), rows)
        return _RegionEntries(region, entries, np.ones(len(entries)), rows, stays, drawn.take(shown), bridged[shown])

    def _visits(self) -> Visits:
        visits = Visits.joined(self._executed.sums.visits)
        return visits.take(visits.wave.argsort(kind="stable"))

    def _named(self, named: NamedRegions, listed: Ints) -> Iterator[_RegionEntries]:
        """A region lies within each other one that has all its rows. Of two with the same, the first is the outer."""
        grids, visits = named.rows_in(self._executed.code), self._visits()
        own = grids.exact[:, listed]
        for number in np.flatnonzero(own.any(axis=1)).tolist():
            exact, bridged = grids.exact[number], grids.bridged[number]
            stays, _, _ = stays_of(visits, np.where(exact, 0, NO_REGION))
            drawn, first, stop = stays_of(visits, np.where(bridged, 0, NO_REGION))
            gaps = np.append(0, np.cumsum(~exact[visits.row]))
            found = self._of_rows(
                named.names[number], "named", listed[own[number]], stays, drawn, gaps[stop] > gaps[first]
            )
            holds = own[:, own[number]].all(axis=1)
            is_outer = (own.sum(axis=1) > own[number].sum()) | (np.arange(len(own)) < number)
            yield replace(found, depth=int(np.count_nonzero(holds & is_outer)))

    def _stages(self, loop: Loop) -> Iterator[_RegionEntries]:
        """A barrier that ran ends its stage. A detour belongs to the stage that branches to it."""
        executed, code = self._executed, self._executed.code
        (head, tail), *detours = (
            (code.row_at(loop.code_object, span.pc), code.row_at(loop.code_object, span.last_pc)) for span in loop.body
        )
        barriers = executed.rows.row[(executed.operation == Operation.BARRIER.value) & (executed.hits > 0)]
        begins = [head, *(barriers[(barriers >= head) & (barriers < tail)] + 1).tolist(), tail + 1]
        if len(begins) == 2:
            return
        stage = np.full(len(code) + 1, NO_REGION)
        for number, (first, stop) in enumerate(pairwise(begins)):
            stage[first:stop] = number
        source, target, _ = executed.sums.jumps.columns()
        for first, last in detours:
            entering = stage[source[(target >= first) & (target <= last)]]
            stage[first : last + 1] = next(iter(entering[entering != NO_REGION]), stage[tail])
        stays, _, _ = stays_of(self._visits(), stage)
        for number in range(len(begins) - 1):
            rows, own = np.flatnonzero(stage == number), stays.take(stays.region == number)
            name = f"stage {number + 1}: {self._costliest_line(rows)}"
            yield self._of_rows(name, "stage", rows, own, own, np.zeros(len(own), np.bool_))

    def _costliest_line(self, rows: Ints) -> str:
        """Name some rows by the line with most of their SIMD cycles or, if they have no line to blame, by their pc."""
        executed, sources = self._executed, self._executed.code.sources
        ran = rows[is_among(rows, executed.rows.row)]
        numbers, cycles = sums_by_key(sources.of_row[ran], self._simd_cycles[executed.entries(ran)])
        by_line: dict[str, int] = {}
        for source, amount in zip(map(sources.values.__getitem__, numbers), cycles.tolist(), strict=True):
            if source and (place := source_places(source)[0]).line and source != executed.collapsed_source:
                by_line[str(place)] = by_line.get(str(place), 0) + amount
        return base_names(max(by_line, key=by_line.__getitem__)) if by_line else f"{executed.code.pc[rows[0]]:#x}"

    def holding(self, cycles: Ints) -> str | None:
        """Name the smallest region that holds more than half of some cycles, which are given by entry."""
        holders = [found for found in self._found if 2 * (found.part @ cycles[found.entries]) > cycles.sum()]
        return min(holders, key=lambda found: found.region.hits).region.name if holders else None

    def listing_column(self) -> Column:
        """For each row of the code, the names of the regions that hold it, with the largest first."""
        rows = distinct(np.concatenate([np.empty(0, np.intp), *(found.rows for found in self._found)]))
        names: list[tuple[str, ...]] = [()]
        of_row = np.zeros(len(rows), np.intp)
        for found in sorted(self._found, key=lambda found: -len(found.rows)):
            at = rows.searchsorted(found.rows)
            before = distinct(of_row[at])
            of_row[at] = len(names) + before.searchsorted(of_row[at])
            names += [(*names[number], found.region.name) for number in before.tolist()]
        length = len(self._executed.code)
        return amended(repeated((), length), length, rows, objects(names)[of_row])

    def overlap(self) -> Rows[RegionOverlap]:
        """The pairs that ran together at all, with the longest first."""
        costliest = sorted(self._found, key=lambda found: -found.region.simd_cycles)[:MOST_IN_OVERLAP]
        chosen = [found for found in self._found if found in costliest and len(found.stays)]
        if not (chosen and self._executed.total):
            return ()
        stays = Stays.joined(
            [replace(found.stays, region=np.full(len(found.stays), at)) for at, found in enumerate(chosen)]
        )
        if self._window:
            stays.begin, stays.end = (
                time.clip(self._window.begin, self._window.end) for time in (stays.begin, stays.end)
            )
        nested = np.full((len(chosen), len(chosen)), chosen[0].region.kind != "stage")
        cycles = overlap_cycles(stays, len(chosen), nested)
        pairs = (
            RegionOverlap(chosen[a].region.name, chosen[b].region.name, self._executed.share(cycles[a, b]))
            for a, b in combinations_with_replacement(range(len(chosen)), 2)
            if cycles[a, b] > 0
        )
        return tuple(sorted(pairs, key=lambda pair: -pair.share))

    def executions(self, shifts: dict[int, int]) -> Executions:
        """`shifts` take each SE's cycles to those from the capture's first wave."""
        parts = []
        for number, found in enumerate(self._found):
            if count := len(stays := found.drawn):
                se, wave_slot = divmod(stays.place, SLOTS_OF_AN_SE)
                shift = np.array([shifts.get(each, 0) for each in range(se.max() + 1)])[se]
                region, depth = np.full(count, number), np.full(count, found.depth)
                parts.append(
                    Executions(
                        stays.wave, se, wave_slot, region, stays.begin - shift, stays.end - shift, depth, found.bridged
                    )
                )
        executions = Executions.joined(parts)
        return (
            executions.take(np.lexsort((executions.depth, executions.begin, executions.wave))) if parts else executions
        )
