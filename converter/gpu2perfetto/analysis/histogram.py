"""Counts of pairs of numbers. They add up over units of work, and give exact medians without keeping every value."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gpu2perfetto.analysis.value_counts import value_counts
from gpu2perfetto.model.table import Ints, Table, run_lengths, run_starts

if TYPE_CHECKING:
    from gpu2perfetto.model.profile import Spread

VALUE_BITS = 39
LARGEST_VALUE = (1 << VALUE_BITS) - 1
_NOTHING: Ints = np.empty(0, np.int64)


@dataclass(eq=False)
class Spreads(Table):
    """A table with the fields of a `Spread` for each group, in order of group."""

    group: Ints
    count: Ints
    cycles: Ints
    mean: Ints
    min: Ints
    median: Ints
    p90: Ints
    max: Ints
    deviation: Ints


class Histogram:
    """How often each value occurred in each group. A group is below 2**24: a row of the code, for example."""

    def __init__(self) -> None:
        self._keys = self._counts = _NOTHING

    def count(self, group: Ints | int, value: Ints) -> None:
        if len(value):
            keys = np.minimum(np.maximum(value, 0), LARGEST_VALUE, dtype=np.int64)
            keys |= np.left_shift(group, VALUE_BITS, dtype=np.int64)
            self._merge(*value_counts(keys))

    def add(self, other: "Histogram") -> None:
        if len(other._keys):
            self._merge(other._keys, other._counts)

    def _merge(self, keys: Ints, counts: Ints) -> None:
        if len(self._keys):
            keys, counts = np.append(self._keys, keys), np.append(self._counts, counts)
            order = np.argsort(keys, kind="stable")
            starts = run_starts(keys[order])
            keys, counts = keys[order[starts]], np.add.reduceat(counts[order], starts)
        self._keys, self._counts = keys, counts

    def columns(self) -> tuple[Ints, Ints, Ints]:
        """Return the groups, values and counts, in that order."""
        return self._keys >> VALUE_BITS, self._keys & LARGEST_VALUE, self._counts

    def spreads(self) -> dict[int, "Spread"]:
        from gpu2perfetto.model.profile import Spread  # slow to import, so not before the workers have begun to read

        groups, *figures = (column.tolist() for column in vars(self.spread_table()).values())
        return dict(zip(groups, map(Spread, *figures), strict=True))

    def spread_table(self) -> Spreads:
        """Return the spread of each group. A median or a percentile is a value that occurred."""
        if not len(self._keys):
            return Spreads.empty()
        groups, values, counts = self.columns()
        starts = run_starts(groups)
        lengths = run_lengths(starts, len(groups))
        count, total = np.add.reduceat(counts, starts), np.add.reduceat(values * counts, starts)
        mean = total / count
        deviation = np.sqrt(np.add.reduceat((values - mean.repeat(lengths)) ** 2 * counts, starts) / count)
        reached, before = counts.cumsum(), count.cumsum() - count
        median, p90 = (values[reached.searchsorted(before - (-count * tenths // 10))] for tenths in (5, 9))
        least, most = values[starts], values[starts + lengths - 1]
        return Spreads(groups[starts], count, total, mean, least, median, p90, most, deviation)
