"""An SE's shaderdata, held in a column store in nine bytes a word, since there can be tens of millions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from gpu2perfetto.common.column_store import ColumnStore, Stored
from gpu2perfetto.inputs.amd.sqtt.numbers import FROM_TRAP_HANDLER, IMMEDIATE
from gpu2perfetto.model.table import Flags, Ints, Table, run_starts

CHUNK_WORDS = 1 << 17


@dataclass(eq=False)
class WordRows(Table):
    """Shaderdata words, in order of wave slot and then in stream order."""

    wave_slot: Ints
    time: Ints
    value: Ints
    immediate: Flags


@dataclass(eq=False)
class _WordBatch:
    """Some words in order of wave slot. Those of `wave_slots[i]` are `bounds[i]:bounds[i + 1]`."""

    wave_slots: Ints
    bounds: Ints
    origin: int
    columns: Stored  # the time since `origin`, the value, and whether that is an immediate

    def count(self, first: int, last: int) -> int:
        low, high = np.searchsorted(self.wave_slots, [first, last + 1])
        return int(self.bounds[high] - self.bounds[low])

    def between(self, first: int, last: int) -> WordRows:
        low, high = np.searchsorted(self.wave_slots, [first, last + 1])
        time, value, immediate = self.columns.rows(int(self.bounds[low]), int(self.bounds[high]))
        wave_slot = np.repeat(self.wave_slots[low:high], np.diff(self.bounds[low : high + 1]))
        return WordRows(wave_slot, time.astype(np.int64) + self.origin, value, immediate)


class Words:
    """The shaderdata of one SE. Words that the trap handler wrote are dropped as they arrive."""

    def __init__(self) -> None:
        self._batches: list[_WordBatch] = []
        self._store = ColumnStore()
        self.last_times = np.zeros(1, np.int64)

    def __len__(self) -> int:
        return sum(int(batch.bounds[-1]) for batch in self._batches)

    def add(self, time: Ints, wave_slot: Ints, value: Ints, flags: Ints) -> None:
        """Add the next words, which are in stream order."""
        for first in range(0, len(time), CHUNK_WORDS):
            rows = first + np.flatnonzero(flags[first : first + CHUNK_WORDS] & FROM_TRAP_HANDLER == 0)
            if len(rows):
                rows = rows[np.argsort(wave_slot[rows].astype(np.uint16), kind="stable")]
                self._add(time[rows], wave_slot[rows], value[rows], flags[rows])

    def _add(self, time: Ints, wave_slot: Ints, value: Ints, flags: Ints) -> None:
        origin, last, starts = int(time.min()), int(time.max()), run_starts(wave_slot)
        self.last_times[0] = max(self.last_times[0], last)
        offsets = (time - origin).astype(np.min_scalar_type(last - origin))
        columns = self._store.put(offsets, value.astype(np.uint32), flags & IMMEDIATE != 0)
        self._batches.append(
            _WordBatch(wave_slot[starts].astype(np.uint16), np.append(starts, len(time)), origin, columns)
        )

    def chunks(self) -> Iterator[tuple[Callable[[], WordRows], bool]]:
        """Give readers of all the words of a few wave slots, or of the next words of one that has many.

        With each comes whether the next chunk goes on with its slot.
        """
        wave_slots = np.concatenate([batch.wave_slots for batch in self._batches])
        counts = np.bincount(wave_slots, np.concatenate([np.diff(batch.bounds) for batch in self._batches]))
        used = np.flatnonzero(counts)
        for group in _in_chunks(counts[used]):
            first, last = used[group[0]], used[group[-1]]
            if len(group) > 1:
                yield partial(_joined, self._batches, first, last), False
                continue
            parts = _in_chunks(np.array([batch.count(first, last) for batch in self._batches]))
            for part in parts:
                yield partial(_joined, self._batches[part[0] : part[-1] + 1], first, last), part is not parts[-1]


def _in_chunks(counts: Ints) -> list[Ints]:
    """Split the positions into groups of about CHUNK_WORDS words. One with more than that stands alone."""
    weights = np.where(counts <= CHUNK_WORDS, counts, 2 * CHUNK_WORDS)
    middles = np.cumsum(weights) - weights // 2
    return np.split(np.arange(len(counts)), run_starts(middles // CHUNK_WORDS)[1:])


def _joined(batches: list[_WordBatch], first: int, last: int) -> WordRows:
    rows = WordRows.joined([batch.between(first, last) for batch in batches])
    return rows.take(np.argsort(rows.wave_slot, kind="stable")) if first < last else rows
