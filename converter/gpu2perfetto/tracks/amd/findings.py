"""Lists a capture's causes and patterns, each with the executed instruction that shows it. They are att_cause."""

from typing import NamedTuple

import numpy as np

from gpu2perfetto.analysis.examples import Example
from gpu2perfetto.analysis.se_result import Folded
from gpu2perfetto.model.patterns import Pattern
from gpu2perfetto.model.profile import Cause
from gpu2perfetto.model.se_trace import Category


class Finding(NamedTuple):
    """A finding is a cause, which has a `rank` from 1 and a `bound`, or a pattern, which has neither."""

    rank: int | None
    kind: str
    bound: str | None
    share: float
    pc: int | None
    source: str | None
    title: str
    advice: str | None
    text: str
    example: Example | None


def findings_of(folded: Folded) -> list[Finding]:
    causes = [
        Finding._make((rank, *(getattr(cause, name) for name in Finding._fields[1:-1]), _example_of(cause, folded)))
        for rank, cause in enumerate(folded.profile.causes, 1)
    ]
    return [*causes, *(_of_pattern(pattern, folded) for pattern in folded.profile.patterns)]


def _example_of(cause: Cause, folded: Folded) -> Example | None:
    """Find a cause's example. Among the instructions that have no pc, its place and its cycle tell which that is."""
    code = folded.loaded.code
    if cause.code_object is not None and cause.pc is not None:
        return folded.examples.of(code.row_at(cause.code_object, cause.pc))
    unplaced = filter(None, map(folded.examples.of, range(len(code), len(code) + len(Category))))
    place = cause.se, cause.simd, cause.cycle
    return next((each for each in unplaced if (each.se, each.simd, each.elapsed) == place), None)


def _of_pattern(pattern: Pattern, folded: Folded) -> Finding:
    """Show a pattern by the instruction of it that has the most SIMD cycles."""
    listing = folded.profile.listing
    own = listing.take(np.flatnonzero(np.isin(listing.column("pc"), pattern.pcs)))
    costliest = own[int(np.argmax(own.column("simd_cycles") + (own.column("hits") > 0)))]
    example = folded.examples.of(folded.loaded.code.row_at(costliest.code_object, costliest.pc))
    title = pattern.kind.replace("_", " ").capitalize().replace("lds", "LDS").replace("Lds", "LDS")
    source = None if costliest.source == folded.profile.collapsed_source else costliest.source
    fields = pattern.share, costliest.pc, source, title, pattern.advice, pattern.text
    return Finding(None, pattern.kind, None, *fields, example)
