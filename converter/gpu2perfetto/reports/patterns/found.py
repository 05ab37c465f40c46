"""What a pattern's rule reports."""

from dataclasses import dataclass
from typing import NamedTuple

from gpu2perfetto.analysis.activities import Activity
from gpu2perfetto.model.patterns import Pattern
from gpu2perfetto.model.table import Ints


class Match(NamedTuple):
    """The entries of the executed code that a rule matched, with their words. `text` goes on with their place."""

    entries: list[int]
    activities: tuple[Activity, ...]
    title: str
    text: str
    advice: str


@dataclass(eq=False)
class Found:
    """A pattern with what it is charged: the SIMD cycles that some entries of the executed code spend on `activities`.

    `entries` are in order. No two patterns are charged the same activity of one entry.
    """

    pattern: Pattern
    title: str
    entries: Ints
    activities: tuple[Activity, ...]
