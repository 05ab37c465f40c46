"""The form of what is said about a cause, and the phrases that several kinds share.

Advice is given only where the capture shows the evidence for it.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from gpu2perfetto.common.text import counted
from gpu2perfetto.model.operations import bytes_per_lane
from gpu2perfetto.reports.diagnosis.evidence import Suspects
from gpu2perfetto.reports.wording import largest_parts

SATURATED_LATENCIES = 3  # an answer that takes this many typical latencies has stood in a queue
WIDEST_ACCESS = 16  # bytes for each lane
MORE_WORK = "give each wave more work, so that this is paid less often"
_PLAIN_ACCESS = re.compile(r"(?!.*(?:\blds\b|_lds_))\w+?_(?:load|store|read|write)")


class Explanation(NamedTuple):
    """The words of a cause. `row` is the instruction to point at, if that is not the costliest."""

    kind: str
    title: str
    sentences: Sequence[str]
    advice: str | None = None
    row: int | None = None


def advice_of(*remedies: str | None) -> str | None:
    text = "; or ".join(filter(None, remedies))
    return f"{text[0].upper()}{text[1:]}." if text else None


def queue_sentence(cycles: float) -> str:
    return (
        f"An answer after about {cycles:,.0f} cycles is several times slower than idle memory, which suggests queues."
    )


def wider_accesses(text: str) -> str | None:
    """Atomics, permutes and loads straight into LDS have no wider forms to speak of."""
    width = bytes_per_lane(text.partition(" ")[0]) if _PLAIN_ACCESS.match(text) else 0
    if not 0 < width < WIDEST_ACCESS // 2:
        return None
    return f"use wider accesses, since these move {counted(width, 'byte')} a lane and could move {WIDEST_ACCESS}"


def lines_sentence(suspects: Suspects) -> str:
    lines = suspects.lines()
    return f"The costliest lines are {largest_parts(lines, 2)}." if len(lines) > 1 else ""
