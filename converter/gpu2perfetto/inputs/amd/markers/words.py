"""An SE's shaderdata, held in nine bytes a word, since there can be tens of millions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpu2perfetto.inputs.amd.sqtt.numbers import FROM_TRAP_HANDLER, IMMEDIATE
from gpu2perfetto.model.table import Flags, Ints, Table, run_starts

CHUNK_WORDS = 1 << 18


@dataclass(frozen=True)
class WordRows(Table):
    wave_slot: Ints
    time: Ints
    value: Ints
    immediate: Flags


@dataclass(frozen=True)
class _Batch:
    """In order of place. The words of `places[i]` are `bounds[i]:bounds[i + 1]`."""

    wave_slots: Ints
    bounds: Ints
    origin: int
    time: Ints
    value: Ints
    immediate: Flags

    def between(self, first: int, last: int) -> WordRows:
        low, high = np.searchsorted(self.wave_slots, [first, last + 1])
        rows = slice(self.bounds[low], self.bounds[high])
        wave_slot = np.repeat(self.wave_slots[low:high], np.diff(self.bounds[low : high + 1]))
        return WordRows(
            wave_slot, self.time[rows].astype(np.int64) + self.origin, self.value[rows], self.immediate[rows]
        )


class Words:
    """Words that the trap handler wrote are dropped as they arrive."""

    def __init__(self) -> None:
        self._batches: list[_Batch] = []
        self.last_times = np.zeros(1, np.int64)

    def __len__(self) -> int:
        return sum(len(batch.value) for batch in self._batches)

    def add(self, time: Ints, wave_slot: Ints, value: Ints, flags: Ints) -> None:
        """The next words, in stream order."""
        rows = np.flatnonzero(flags & FROM_TRAP_HANDLER == 0)
        if not len(rows):
            return
        rows = rows[np.argsort(wave_slot[rows].astype(np.uint16), kind="stable")]
        time, wave_slot = time[rows], wave_slot[rows]
        origin, last, starts = int(time.min()), int(time.max()), run_starts(wave_slot)
        self.last_times[0] = max(self.last_times[0], last)
        offsets = (time - origin).astype(np.min_scalar_type(last - origin))
        words = value[rows].astype(np.uint32), flags[rows] & IMMEDIATE != 0
        self._batches.append(
            _Batch(wave_slot[starts].astype(np.uint16), np.append(starts, len(rows)), origin, offsets, *words)
        )

    def chunks(self) -> Iterator[WordRows]:
        """All the words of a few places at a time, in order of place and then in stream order."""
        wave_slots = np.concatenate([batch.wave_slots for batch in self._batches])
        counts = np.bincount(wave_slots, np.concatenate([np.diff(batch.bounds) for batch in self._batches]))
        used = np.flatnonzero(counts)
        before = (np.cumsum(counts[used]) - counts[used]) // CHUNK_WORDS
        for group in np.split(used, run_starts(before)[1:]):
            rows = WordRows.joined([batch.between(group[0], group[-1]) for batch in self._batches])
            yield rows.take(np.argsort(rows.wave_slot, kind="stable")) if len(group) > 1 else rows
