"""An SE's shaderdata, held in nine bytes a word, since there can be tens of millions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpu2perfetto.model.table import Flags, Ints, Table, run_starts
from gpu2perfetto.readers.amd.sqtt.numbers import FROM_TRAP_HANDLER, IMMEDIATE

CHUNK_WORDS = 1 << 18


@dataclass(frozen=True)
class WordRows(Table):
    place: Ints
    time: Ints
    value: Ints
    immediate: Flags


@dataclass(frozen=True)
class _Batch:
    """In order of place. The words of `places[i]` are `bounds[i]:bounds[i + 1]`."""

    places: Ints
    bounds: Ints
    origin: int
    time: Ints
    value: Ints
    immediate: Flags

    def between(self, first: int, last: int) -> WordRows:
        low, high = np.searchsorted(self.places, [first, last + 1])
        rows = slice(self.bounds[low], self.bounds[high])
        place = np.repeat(self.places[low:high], np.diff(self.bounds[low : high + 1]))
        return WordRows(place, self.time[rows].astype(np.int64) + self.origin, self.value[rows], self.immediate[rows])


class Words:
    """Words that the trap handler wrote are dropped as they arrive."""

    def __init__(self) -> None:
        self._batches: list[_Batch] = []
        self.last_times = np.zeros(1, np.int64)

    def __len__(self) -> int:
        return sum(len(batch.value) for batch in self._batches)

    def add(self, time: Ints, place: Ints, value: Ints, flags: Ints) -> None:
        """The next words, in stream order."""
        rows = np.flatnonzero(flags & FROM_TRAP_HANDLER == 0)
        if not len(rows):
            return
        rows = rows[np.argsort(place[rows].astype(np.uint16), kind="stable")]
        time, place = time[rows], place[rows]
        origin, last, starts = int(time.min()), int(time.max()), run_starts(place)
        self.last_times[0] = max(self.last_times[0], last)
        offsets = (time - origin).astype(np.min_scalar_type(last - origin))
        words = value[rows].astype(np.uint32), flags[rows] & IMMEDIATE != 0
        self._batches.append(
            _Batch(place[starts].astype(np.uint16), np.append(starts, len(rows)), origin, offsets, *words)
        )

    def chunks(self) -> Iterator[WordRows]:
        """All the words of a few places at a time, in order of place and then in stream order."""
        places = np.concatenate([batch.places for batch in self._batches])
        counts = np.bincount(places, np.concatenate([np.diff(batch.bounds) for batch in self._batches]))
        used = np.flatnonzero(counts)
        before = (np.cumsum(counts[used]) - counts[used]) // CHUNK_WORDS
        for group in np.split(used, run_starts(before)[1:]):
            rows = WordRows.joined([batch.between(group[0], group[-1]) for batch in self._batches])
            yield rows.take(np.argsort(rows.place, kind="stable")) if len(group) > 1 else rows
