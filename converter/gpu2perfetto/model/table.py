"""Tables as dataclasses of equally long columns."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from operator import itemgetter, methodcaller
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

# NumPy's stubs lose the element type in arithmetic, so each table says in words which width it has.
Ints: TypeAlias = NDArray[Any]
Flags: TypeAlias = NDArray[np.bool_]

LONG_RUN = 1024  # rows: chosen rows that stand together in runs of this length are best copied a run at a time


class Table:
    """Columns of one length. A subclass is a dataclass with one field for each."""

    __match_args__: ClassVar[tuple[str, ...]]  # the fields' names, which dataclass fills in

    def __len__(self) -> int:
        return len(getattr(self, self.__match_args__[0]))

    def take(self, rows: Ints | Flags | slice) -> Self:
        pick = picker(rows)
        return type(self)(*[pick(getattr(self, name)) for name in self.__match_args__])

    @classmethod
    def empty(cls) -> Self:
        return cls(*[np.empty(0, np.int64)] * len(cls.__match_args__))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) < 2:
            return parts[0] if parts else cls.empty()
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in cls.__match_args__))


def picker(rows: Ints | Flags | slice) -> Callable[[Ints], Ints]:
    """Return the quickest function that gives these rows of a column. Only a slice gives a view."""
    if isinstance(rows, slice):
        return itemgetter(rows)
    if rows.dtype.kind == "b":
        if len(rows) > LONG_RUN and len(starts := run_starts(rows)) * LONG_RUN < len(rows):
            runs = [slice(*run) for run in pairwise([*starts.tolist(), len(rows)])][not rows[0] :: 2] or [slice(0)]
            return lambda column: np.concatenate([column[run] for run in runs])
        rows = rows.nonzero()[0]
    return methodcaller("take", rows.astype(np.intp, copy=False), 0)  # twice as fast as indexing


def run_starts(keys: Ints) -> Ints:
    """Return where each run of equal keys begins."""
    changes = np.empty(len(keys), np.bool_)
    changes[:1] = True
    np.not_equal(keys[1:], keys[:-1], out=changes[1:])
    return changes.nonzero()[0]


def run_lengths(starts: Ints, rows: int) -> Ints:
    """Return the lengths of the runs that begin at `starts`, of which the last ends at `rows`."""
    lengths = np.empty(len(starts), np.intp)
    lengths[:-1], lengths[-1:] = starts[1:], rows
    lengths -= starts
    return lengths


def distinct(values: Ints) -> Ints:
    """Return the values in order, each once. `np.unique` does the same, but first imports all of `numpy.ma`."""
    ordered = values.copy()
    ordered.sort()
    return ordered.take(run_starts(ordered))


def numbered(values: Ints) -> tuple[Ints, Ints]:
    """Return the distinct values in order, and each value's position among them."""
    kinds = distinct(values)
    return kinds, kinds.searchsorted(values)


def is_among(values: Ints, ordered: Ints) -> Flags:
    """Do what `np.isin` does, for values that are `ordered`, in a tenth of the time for short columns."""
    if not len(ordered):
        return np.zeros(len(values), np.bool_)
    found: Flags = ordered.take(ordered.searchsorted(values), mode="clip") == values
    return found


def bounds_of(keys: Ints, count: int) -> Ints:
    """Find the bounds of sorted keys from 0 to `count` - 1. The rows of key k are `bounds[k]:bounds[k + 1]`."""
    return keys.searchsorted(np.arange(count + 1, dtype=keys.dtype))


def counts_of(keys: Ints, count: int) -> Ints:
    """Count the rows of each of the sorted keys from 0 to `count` - 1."""
    bounds = bounds_of(keys, count)
    counts: Ints = bounds[1:] - bounds[:-1]
    return counts


def ranges(first: Ints, count: Ints) -> Ints:
    """Return the numbers of all the ranges `first[i]:first[i] + count[i]`, one range after another."""
    return np.asarray((first - (count.cumsum() - count)).repeat(count) + np.arange(count.sum()))


def sums(keys: Ints, values: Ints, count: int) -> Ints:
    """Return the sum of the values of each key from 0 to `count` - 1."""
    return np.bincount(keys, values, count).astype(np.int64)


def sums_by_key(keys: Ints, values: Ints, combine: Any = np.add) -> tuple[Ints, Ints]:
    """Return the distinct keys in order, and the sum of each one's values. A value may be a row of a grid."""
    order = keys.argsort(kind="stable")
    starts = run_starts(keys[order])
    return keys[order[starts]], combine.reduceat(values.take(order, 0), starts) if len(keys) else values
