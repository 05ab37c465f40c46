"""Tables as dataclasses of equally long columns."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

# NumPy's stubs lose the element type in arithmetic, so each table says in words which width it has.
Ints: TypeAlias = NDArray[Any]
Flags: TypeAlias = NDArray[np.bool_]


class Table:
    """Columns of one length. A subclass is a dataclass with one field for each."""

    __match_args__: ClassVar[tuple[str, ...]]  # the fields' names, which dataclass fills in

    def __len__(self) -> int:
        return len(getattr(self, self.__match_args__[0]))

    def take(self, rows: Ints | Flags | slice) -> Self:
        if isinstance(rows, np.ndarray) and rows.dtype.kind == "i":  # `take` is twice as fast as indexing
            rows = rows.astype(np.intp, copy=False)
            return type(self)(*[getattr(self, name).take(rows, 0) for name in self.__match_args__])
        return type(self)(*[getattr(self, name)[rows] for name in self.__match_args__])

    @classmethod
    def empty(cls) -> Self:
        return cls(*(np.empty(0, np.int64) for _ in cls.__match_args__))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) < 2:
            return parts[0] if parts else cls.empty()
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in cls.__match_args__))


def run_starts(keys: Ints) -> Ints:
    """Where each run of equal keys begins."""
    changes = np.empty(len(keys), np.bool_)
    changes[:1] = True
    np.not_equal(keys[1:], keys[:-1], out=changes[1:])
    return changes.nonzero()[0]


def distinct(values: Ints) -> Ints:
    """The values in order, each once. `np.unique` does the same, but first imports all of `numpy.ma`."""
    ordered = np.sort(values)
    return ordered.take(run_starts(ordered))


def bounds_of(keys: Ints, count: int) -> Ints:
    """For sorted keys from 0 to `count` - 1: the rows of key k are `bounds[k]:bounds[k + 1]`."""
    return keys.searchsorted(np.arange(count + 1, dtype=keys.dtype))


def ranges(first: Ints, count: Ints) -> Ints:
    """The numbers of all the ranges `first[i]:first[i] + count[i]`, one range after another."""
    return np.asarray((first - (count.cumsum() - count)).repeat(count) + np.arange(count.sum()))


def sums(keys: Ints, values: Ints, count: int) -> Ints:
    """The sum of the values of each key from 0 to `count` - 1."""
    return np.bincount(keys, values, count).astype(np.int64)
