"""A profile's code with its costs, as `annotate`, the trace and the HTML page show it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from gpu2perfetto.common.text import counted, shortened
from gpu2perfetto.model.code import SourcePlace, SourceTexts, source_places
from gpu2perfetto.model.profile import ListedInstruction, Location, Loop, Profile, WaitCost
from gpu2perfetto.reports.code_tree import loop_nests
from gpu2perfetto.reports.report_sections import LONGEST_KERNEL
from gpu2perfetto.reports.wording import percent


@dataclass(slots=True)
class SourceLineCost:
    """The sums of the instructions of one source line, with those of the calls that were inlined at it.

    `direct_simd_cycles` leaves those calls out. `hits` are those of its most executed instruction, `rows` are positions
    in the listing, and `stalls` has the stall by reason.
    """

    simd_cycles: int = 0
    direct_simd_cycles: int = 0
    hits: int = 0
    latency: int = 0
    waited_for: int = 0
    stalls: Counter[str] = field(default_factory=Counter)
    rows: list[int] = field(default_factory=list)

    @property
    def stall(self) -> int:
        return self.stalls.total()

    @property
    def reason(self) -> str | None:
        return self.stalls.most_common(1)[0][0] if self.stall else None


class Listing:
    """The instructions of a profile, with the links between them. A row is a position in `instructions`."""

    def __init__(self, profile: Profile, sources: SourceTexts) -> None:
        self.profile, self.sources, self.instructions = profile, sources, tuple(profile.listing)
        self._rows = {(listed.code_object, listed.pc): row for row, listed in enumerate(profile.listing)}

    def row_at(self, code_object: int | None, pc: int | None) -> int | None:
        return None if code_object is None or pc is None else self._rows.get((code_object, pc))

    def row_of(self, location: Location) -> int | None:
        return self.row_at(location.code_object, location.pc)

    def share(self, simd_cycles: int) -> float:
        return simd_cycles / self.profile.simd_cycles if self.profile.simd_cycles else 0

    @cached_property
    def nests(self) -> list[tuple[Loop, ...]]:
        return loop_nests(self.profile)

    @cached_property
    def waits(self) -> dict[int, WaitCost]:
        """The waits that covered any memory instruction, by row."""
        rows = ((self.row_of(wait), wait) for wait in self.profile.waits if wait.covers)
        return {row: wait for row, wait in rows if row is not None}

    @cached_property
    def waits_covering(self) -> dict[int, list[int]]:
        """For each memory instruction, the rows of the waits that covered it."""
        covering = defaultdict(list)
        for row, wait in sorted(self.waits.items()):
            for load in {self.row_of(covered) for covered in wait.covers}:
                if load is not None:
                    covering[load].append(row)
        return dict(covering)

    @cached_property
    def branches_to(self) -> dict[int, list[int]]:
        """For each branch target, the rows of the branches that lead to it."""
        branches = defaultdict(list)
        for row, branch in enumerate(self.instructions):
            if branch.target is not None and (target := self.row_at(branch.code_object, branch.target)) is not None:
                branches[target].append(row)
        return dict(branches)

    def source_text(self, place: SourcePlace) -> str | None:
        lines = self.sources.get(place.path, ())
        return lines[place.line - 1] if 0 < place.line <= len(lines) else None

    def source_files(self, rows: Iterable[int]) -> dict[str, dict[int, SourceLineCost]]:
        """The costs of the rows by file and line, with the costliest file first and its lines in order."""
        costs: defaultdict[SourcePlace, SourceLineCost] = defaultdict(SourceLineCost)
        file_cycles: Counter[str] = Counter()
        for row in rows:
            instruction = self.instructions[row]
            places = [place for place in source_places(instruction.source) if place.line]
            for place in set(places):
                _add(costs[place], row, instruction, direct=place == places[0])
            for path in {place.path for place in places}:
                file_cycles[path] += instruction.simd_cycles
        files: dict[str, dict[int, SourceLineCost]] = {
            path: {} for path in sorted(file_cycles, key=lambda path: (-file_cycles[path], path))
        }
        for place in sorted(costs):
            files[place.path][place.line] = costs[place]
        return files

    def loop_rows(self, pc: int | None) -> list[int]:
        """The rows of the main loop, or of the loop that begins at `pc`, or else of the innermost one around it."""
        loops = [loop for loop in self.profile.loops if (loop.main if pc is None else loop.pc <= pc <= loop.last_pc)]
        loop = min(loops, key=lambda loop: (loop.pc != pc, loop.last_pc - loop.pc), default=None)
        return [
            row
            for row, listed in enumerate(self.instructions if loop else ())
            if loop and listed.code_object == loop.code_object and loop.pc <= listed.pc <= loop.last_pc
        ]

    def rows_around(self, pc: int, context: int) -> list[int]:
        """The rows within `context` instructions of those at `pc`, of which each code object may have one."""
        return self.with_context([row for row, listed in enumerate(self.instructions) if listed.pc == pc], context)

    def with_context(self, rows: Iterable[int], context: int) -> list[int]:
        spans = (range(max(row - context, 0), min(row + context + 1, len(self.instructions))) for row in rows)
        return sorted({row for span in spans for row in span})

    def as_json(self, rows: Sequence[int], with_source_lines: bool) -> dict[str, Any]:
        """One capture of `annotate --json`."""
        profile = self.profile
        capture = {key: getattr(profile, key) for key in ("run", "agent", "dispatch", "gpu", "kernel", "simd_cycles")}
        capture["instructions"] = list(map(self._instruction_json, rows))
        if with_source_lines:
            capture["source_lines"] = [
                self._line_json(SourcePlace(path, line), cost)
                for path, lines in self.source_files(rows).items()
                for line, cost in lines.items()
            ]
        return capture

    def _instruction_json(self, row: int) -> dict[str, Any]:
        listed, wait = self.instructions[row], self.waits.get(row)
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
        }

    def _line_json(self, place: SourcePlace, cost: SourceLineCost) -> dict[str, Any]:
        figures = ("hits", "latency", "stall", "simd_cycles", "direct_simd_cycles", "waited_for", "reason")
        return {"source": str(place), "source_text": self.source_text(place)} | {k: getattr(cost, k) for k in figures}


def _add(cost: SourceLineCost, row: int, instruction: ListedInstruction, direct: bool) -> None:
    cost.rows.append(row)
    cost.simd_cycles += instruction.simd_cycles
    cost.direct_simd_cycles += instruction.simd_cycles if direct else 0
    cost.hits = max(cost.hits, instruction.hits)
    cost.latency += instruction.latency
    cost.waited_for += instruction.waited_for
    cost.stalls[instruction.reason] += instruction.stall


def capture_title(profile: Profile) -> str:
    dispatch = "" if profile.dispatch is None else f"Dispatch {profile.dispatch}: "
    return f"{dispatch}{shortened(profile.kernel, LONGEST_KERNEL)} on {profile.gpu}"


def loop_summary(loop: Loop) -> str:
    iterations = f"{counted(loop.count, 'iteration')} of {loop.mean:,.0f} cycles on average"
    return f"{iterations}, entered {counted(loop.entries, 'time')}; {percent(loop.share)} of the SIMD cycles"
