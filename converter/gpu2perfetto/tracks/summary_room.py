"""Limits the share of a trace that goes to explaining it."""

import math

from gpu2perfetto.common.options import DEFAULT_MAX_SLICES, Options

SHARE_OF_SLICES = 0.05
SHARE_OF_BYTES = 0.25
BYTES_NEEDED_FIRST = 4000  # for the least that a trace must say: its origin, its captures and what was left out
BYTES_PER_SLICE = 40  # these two are estimates, after compression
CHARACTERS_PER_BYTE = 4


class SummaryRoom:
    """The room counts the slices and bytes that are left for summaries and documents.

    They are a fixed share of the budgets, and do not compete with the timeline. So the verdict is there however much
    else was left out, and a listing never crowds out the waves of a small trace.
    """

    def __init__(self, options: Options) -> None:
        self._slices = SHARE_OF_SLICES * (options.max_slices or DEFAULT_MAX_SLICES)
        self._bytes = SHARE_OF_BYTES * max((options.max_size or math.inf) - BYTES_NEEDED_FIRST, 0)
        self.used_bytes = 0.0

    @property
    def slices(self) -> int:
        return int(min(self._slices, self._bytes / BYTES_PER_SLICE))

    def take(self, slices: int, characters: int = 0) -> bool:
        """Tell whether there is room for that many slices with that much text, and if so, use it up."""
        size = slices * BYTES_PER_SLICE + characters / CHARACTERS_PER_BYTE
        if slices > self._slices or size > self._bytes:
            return False
        self._slices -= slices
        self._bytes -= size
        self.used_bytes += size
        return True
