"""Tables as dataclasses of equally long columns."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

# NumPy's stubs lose the element type in arithmetic, so each table says in words which width it has.
Ints: TypeAlias = NDArray[Any]
Flags: TypeAlias = NDArray[np.bool_]


@dataclass(frozen=True)
class Table:
    """A subclass declares one field for each column."""

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def take(self, rows: Ints | Flags | slice) -> Self:
        return replace(self, **{field.name: getattr(self, field.name)[rows] for field in fields(self)})

    @classmethod
    def empty(cls) -> Self:
        return cls(*(np.empty(0, np.int64) for _ in fields(cls)))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) < 2:
            return parts[0] if parts else cls.empty()
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def run_starts(keys: Ints) -> Ints:
    """Where each run of equal keys begins."""
    changes = np.ones(len(keys), np.bool_)
    np.not_equal(keys[1:], keys[:-1], out=changes[1:])
    return np.flatnonzero(changes)


def bounds_of(keys: Ints, count: int) -> Ints:
    """For sorted keys from 0 to `count` - 1: the rows of key k are `bounds[k]:bounds[k + 1]`."""
    return np.searchsorted(keys, np.arange(count + 1, dtype=keys.dtype))


def ranges(first: Ints, count: Ints) -> Ints:
    """The numbers of all the ranges `first[i]:first[i] + count[i]`, one range after another."""
    return np.asarray(np.repeat(first - (np.cumsum(count) - count), count) + np.arange(count.sum()))


def sums(keys: Ints, values: Ints, count: int) -> Ints:
    """The sum of the values of each key from 0 to `count` - 1."""
    return np.bincount(keys, values, count).astype(np.int64)
