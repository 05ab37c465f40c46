"""A profile's code with its costs, as `annotate`, the trace and the HTML page show it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np

from gpu2perfetto.common.columns import Columns, Groups
from gpu2perfetto.common.text import counted, shortened
from gpu2perfetto.model.code import SourcePlace, SourceTexts, source_places
from gpu2perfetto.model.profile import ListedInstruction, Loop, Profile, WaitCost, rows_in
from gpu2perfetto.model.table import Ints, is_among
from gpu2perfetto.reports.code_tree import body_rows, loop_nests
from gpu2perfetto.reports.json_form import as_json
from gpu2perfetto.reports.line_costs import PlaceCost, by_place
from gpu2perfetto.reports.report_sections import LONGEST_KERNEL
from gpu2perfetto.reports.wording import percent


class Listing:
    """The instructions of a profile, with the links between them. A row is a position in `instructions`."""

    def __init__(self, profile: Profile, sources: SourceTexts) -> None:
        self.profile, self.sources, self.instructions = profile, sources, profile.listing
        self.code_objects, self.pcs = map(profile.listing.column, ("code_object", "pc"))

    def row_at(self, code_object: int | None, pc: int | None) -> int | None:
        if code_object is None or pc is None:
            return None
        first, stop = self.code_objects.searchsorted((code_object, code_object + 1)).tolist()
        row: int = first + int(self.pcs[first:stop].searchsorted(pc))
        return row if row < stop and self.pcs[row] == pc else None

    def _rows_of(self, table: Columns[Any]) -> Ints:
        return rows_in(self.instructions, table.column("code_object"), table.column("pc"))

    def share(self, simd_cycles: int) -> float:
        return simd_cycles / self.profile.simd_cycles if self.profile.simd_cycles else 0

    @cached_property
    def nests(self) -> list[tuple[Loop, ...]]:
        """For each row, the loops whose body it lies in, outermost first."""
        nests: list[tuple[Loop, ...]] = (
            loop_nests(self.profile)
            .map(lambda numbers: tuple(self.profile.loops[number] for number in numbers))
            .tolist()
        )
        return nests

    def waits(self, rows: Sequence[int]) -> dict[int, WaitCost]:
        """Find the waits among these rows that covered any memory instruction."""
        own = self._rows_of(self.profile.waits)
        chosen = np.flatnonzero(is_among(own, np.sort(rows)))
        pairs = zip(own[chosen].tolist(), self.profile.waits.take(chosen), strict=True)
        return {row: wait for row, wait in pairs if wait.covers}

    @cached_property
    def waits_covering(self) -> dict[int, list[int]]:
        """For each memory instruction, the rows of the waits that covered it."""
        covers = self.profile.waits.columns["covers"]
        if not isinstance(covers, Groups):
            return {}
        return _linked(self._rows_of(covers.items), self._rows_of(self.profile.waits).repeat(covers.lengths))

    @cached_property
    def branches_to(self) -> dict[int, list[int]]:
        """For each branch target, the rows of the branches that lead to it."""
        target = self.instructions.column("target")
        branches = np.flatnonzero(np.not_equal(target, cast(Any, None)))
        return _linked(
            rows_in(self.instructions, self.code_objects[branches], target[branches].astype(np.int64)), branches
        )

    @cached_property
    def patterns_at(self) -> dict[int, list[int]]:
        """For each row that is part of a pattern, the positions of its patterns among the profile's."""
        ran, numbers = np.flatnonzero(self.instructions.column("hits")), defaultdict(list)
        for number, pattern in enumerate(self.profile.patterns):
            for row in ran[is_among(self.pcs[ran], np.sort(pattern.pcs))].tolist():
                numbers[row].append(number)
        return dict(numbers)

    def source_text(self, place: SourcePlace) -> str | None:
        lines = self.sources.get(place.path, ())
        return lines[place.line - 1] if 0 < place.line <= len(lines) else None

    def source_files(self, rows: Sequence[int], most: int | None = None) -> dict[str, dict[int, PlaceCost]]:
        """The costs of the rows by file and line, with the costliest file first and its lines in order."""
        return by_place(self.instructions.take(rows), most)

    def loop_rows(self, pc: int | None) -> list[int]:
        """The rows of the main loop, or of the loop that begins at `pc`, or else of the innermost one around it."""
        around = (
            loop for loop in self.profile.loops if any(span.pc <= (pc or 0) <= span.last_pc for span in loop.body)
        )
        loops = filter(None, [self.profile.main_loop]) if pc is None else around
        loop = min(loops, key=lambda loop: (loop.pc != pc, loop.last_pc - loop.pc), default=None)
        spans = body_rows(self.code_objects, self.pcs, loop) if loop else ()
        return [row for span in spans for row in range(span.start, span.stop)]

    def rows_around(self, pc: int, context: int) -> list[int]:
        """The rows within `context` instructions of those at `pc`, of which each code object may have one."""
        return self.with_context(np.flatnonzero(self.pcs == pc).tolist(), context)

    def with_context(self, rows: Iterable[int], context: int) -> list[int]:
        spans = (range(max(row - context, 0), min(row + context + 1, len(self.instructions))) for row in rows)
        return sorted({row for span in spans for row in span})

    def as_json(self, rows: Sequence[int], with_source_lines: bool) -> dict[str, Any]:
        """One capture of `annotate --json`."""
        profile = self.profile
        capture = {key: getattr(profile, key) for key in ("run", "agent", "dispatch", "gpu", "kernel", "simd_cycles")}
        capture |= {"patterns": as_json(profile.patterns), "registers": as_json(profile.registers)}
        listed = self.instructions.take(rows)
        capture["instructions"] = list(map(self._instruction_json, rows, listed, map(self.waits(rows).get, rows)))
        if with_source_lines:
            capture["source_lines"] = [
                self._line_json(SourcePlace(path, line), cost)
                for path, lines in self.source_files(rows).items()
                for line, cost in lines.items()
            ]
        return capture

    def _instruction_json(self, row: int, listed: ListedInstruction, wait: WaitCost | None) -> dict[str, Any]:
        places = source_places(listed.source)
        return {
            **{key: getattr(listed, key) for key in ("code_object", "pc", "text", "source")},
            "source_text": self.source_text(places[0]) if places else None,
            **{key: getattr(listed, key) for key in ("hits", "latency", "stall", "idle", "simd_cycles", "waited_for")},
            "reason": listed.reason if listed.stall else None,
            **{key: getattr(listed, key) for key in ("function", "target", "taken")},
            "frames": list(listed.frames),
            "loops": [loop.pc for loop in self.nests[row]],
            "waits_for": list(dict.fromkeys(covered.pc for covered in wait.covers)) if wait else [],
            "live_vgprs": listed.live_vgprs,
            "regions": list(listed.regions),
            "patterns": [self.profile.patterns[number].kind for number in self.patterns_at.get(row, ())],
        }

    def _line_json(self, place: SourcePlace, cost: PlaceCost) -> dict[str, Any]:
        figures = ("hits", "latency", "stall", "simd_cycles", "direct_simd_cycles", "waited_for", "reason")
        return {"source": str(place), "source_text": self.source_text(place)} | {k: getattr(cost, k) for k in figures}


def _linked(targets: Ints, sources: Ints) -> dict[int, list[int]]:
    """For each row among the targets, its distinct sources in order. A pair with a row of -1 is passed over."""
    links = defaultdict(list)
    for target, source in sorted(set(zip(targets.tolist(), sources.tolist(), strict=True))):
        if min(target, source) >= 0:
            links[target].append(source)
    return dict(links)


def capture_title(profile: Profile) -> str:
    dispatch = "" if profile.dispatch is None else f"Dispatch {profile.dispatch}: "
    return f"{dispatch}{shortened(profile.kernel, LONGEST_KERNEL)} on {profile.gpu}"


def loop_summary(loop: Loop) -> str:
    iterations = f"{counted(loop.count, 'iteration')} of {loop.mean:,.0f} cycles on average"
    return f"{iterations}, entered {counted(loop.entries, 'time')}; {percent(loop.share)} of the SIMD cycles"
