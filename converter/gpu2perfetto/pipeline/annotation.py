"""The annotate command: each capture's listing, and the part of it that the user chose."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpu2perfetto.common.errors import Gpu2PerfettoError, nothing_matches
from gpu2perfetto.common.results import Problem
from gpu2perfetto.model.code import source_places
from gpu2perfetto.model.profile import Profile
from gpu2perfetto.pipeline import reports
from gpu2perfetto.pipeline.request import Request
from gpu2perfetto.reports.listing import Listing

MOST_NAMED = 8  # loops or problems in an error


@dataclass(frozen=True)
class Part:
    """The part of the code to show. With `in_loop` and no `loop_pc`, that is the main loop."""

    in_loop: bool
    loop_pc: int | None
    around_pc: int | None
    context: int
    by_source: bool

    def rows(self, listing: Listing) -> Sequence[int]:
        if self.in_loop:
            return listing.loop_rows(self.loop_pc)
        if self.around_pc is not None:
            return listing.rows_around(self.around_pc, self.context)
        return range(len(listing.instructions))


def annotations(request: Request, part: Part) -> tuple[list[tuple[Listing, Sequence[int]]], Sequence[Problem]]:
    """A capture that lacks the chosen loop or pc is passed over, and it is an error if all do."""
    report, source_texts = reports.report(request, with_sources=True)
    profiles = report.captures
    listings = list(map(Listing, profiles, source_texts))
    if not any(profile.listing for profile in profiles):
        raise _no_listing(request, profiles, report.problems)
    chosen = [(listing, part.rows(listing)) for listing in listings]
    if part.in_loop or part.around_pc is not None:
        chosen = [(listing, rows) for listing, rows in chosen if rows]
    if not chosen:
        raise _no_such_part(part, profiles)
    sources = {source for listing, rows in chosen for source in listing.instructions.take(rows).column("source")}
    if part.by_source and not any(place.line for source in sources for place in source_places(source)):
        raise Gpu2PerfettoError("--source: the code has no source lines; compile the kernel with -g, and capture again")
    return chosen, report.problems


def _no_listing(request: Request, profiles: Sequence[Profile], problems: Sequence[Problem]) -> Gpu2PerfettoError:
    """The problems that may explain it come first, since no warning is printed after an error."""
    if any(problem.kind == "budget" for profile in profiles for problem in profile.problems):
        cause = "holds no listing, because --max-size left no room for one; give the capture"
    elif any(profile.totals.hits for profile in profiles):
        cause = "has no code to list; keep its code objects or code.json with it, or name one with --code-object"
    else:
        cause = "has no traced instruction, so there is no code to list"
    reasons = list(dict.fromkeys(p.message for p in problems if p.partial or p.kind == "no_waves"))[:MOST_NAMED]
    path = request.options.redaction.file(str(request.paths[0]))
    return Gpu2PerfettoError("\n".join([*reasons, f"{path}: {cause}"]))


def _no_such_part(part: Part, profiles: Sequence[Profile]) -> Gpu2PerfettoError:
    if part.around_pc is not None:
        pcs = (pc for profile in profiles for pc in profile.listing.column("pc").tolist())
        nearest = min(pcs, key=lambda pc: abs(pc - (part.around_pc or 0)))
        return Gpu2PerfettoError(f"--around {part.around_pc:#x}: no instruction begins there; one does at {nearest:#x}")
    heads = [f"{loop.pc:#x}" for profile in profiles for loop in profile.loops]
    if part.loop_pc is not None:
        return nothing_matches("loop", f"{part.loop_pc:#x}", heads)
    named = ", ".join(list(dict.fromkeys(heads))[:MOST_NAMED])
    others = f"; give --loop the pc of another: {named}" if heads else ", nor any other"
    return Gpu2PerfettoError(f"--loop: the kernel has no main loop{others}")
