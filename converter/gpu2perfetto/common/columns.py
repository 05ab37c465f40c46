"""A long table of dataclasses, kept as columns. A row is made only when it is asked for.

A column is a NumPy array, of objects if it holds text, or one of the classes here. All give their cells for an array of
positions. So tables can share their columns, as the dispatches of one kernel share those of its code.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeAlias, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Array: TypeAlias = NDArray[Any]
Column: TypeAlias = "Array | Picked | Sparse | Groups"

ROWS_AT_ONCE = 4096
SPARSE_PART = 4  # a column is sparse if less than this part of its cells is unusual


def objects(values: Iterable[Any]) -> Array:
    """Make a column of Python objects. Unlike `np.array`, this leaves tuples whole."""
    return np.fromiter(values, object)


def repeated(value: Any, length: int) -> Array:
    """Make a column that has one value in every row, and takes no memory."""
    return np.broadcast_to(np.array([value]) if type(value) is int else objects([value]), length)


@dataclass(eq=False)
class Picked:
    """The cells of another column at some positions."""

    column: Column
    positions: Array

    def __getitem__(self, rows: Array) -> Array:
        return self.column[self.positions[rows]]


@dataclass(eq=False)
class Sparse:
    """A column that equals `usual`, but for the `values` at a few ascending `positions`: at least one."""

    usual: Column
    positions: Array
    values: Array

    def __getitem__(self, rows: Array) -> Array:
        at = np.minimum(self.positions.searchsorted(rows), len(self.positions) - 1)
        return np.where(self.positions[at] == rows, self.values[at], self.usual[rows])


def amended(usual: Column, length: int, positions: Array, values: Array) -> Column:
    """Make a column that equals `usual`, but for the `values` at ascending `positions`. Few are kept sparse."""
    if len(positions) in (0, length):
        return values if len(positions) else usual
    if SPARSE_PART * len(positions) < length:
        return Sparse(usual, positions, values)
    cells = usual[np.arange(length)]
    cells[positions] = values
    return cells


@dataclass(eq=False)
class Groups:
    """A column whose cells are tuples: each has the next `lengths[row]` of the `items`.

    If it is `optional`, a cell is instead its one item, or None.
    """

    lengths: Array
    items: "Columns[Any]"
    optional: bool = False

    def picked(self, rows: Array) -> "Groups":
        lengths, first = self.lengths[rows], (self.lengths.cumsum() - self.lengths)[rows]
        positions = (first - (lengths.cumsum() - lengths)).repeat(lengths) + np.arange(lengths.sum())
        return Groups(lengths, self.items.take(positions), self.optional)

    def __getitem__(self, rows: Array) -> Array:
        picked = self.picked(rows)
        items = iter(picked.items)
        if self.optional:
            return objects(next(items) if length else None for length in picked.lengths.tolist())
        return objects(tuple(islice(items, length)) for length in picked.lengths.tolist())


class Columns(Sequence[T]):
    """A read-only sequence of one `kind` of dataclass, with a column for each field.

    Going through it is quick. Making one row by its index costs as much as twenty, so prefer `take` or `column`.
    """

    def __init__(self, kind: type[T], length: int, columns: Mapping[str, Column]) -> None:
        self.kind, self._length = kind, length
        self.columns = {name: columns[name] for name in _field_names(kind)}

    @classmethod
    def of(cls, kind: type[T], rows: Sequence[T] = ()) -> "Columns[T]":
        return cls(kind, len(rows), {name: objects(getattr(row, name) for row in rows) for name in _field_names(kind)})

    def column(self, name: str) -> Array:
        """Return one field of every row. The caller must not change the array."""
        column = self.columns[name]
        return column if isinstance(column, np.ndarray) else column[np.arange(self._length)]

    def take(self, positions: Array | Sequence[int]) -> "Columns[T]":
        return self.excerpt(self.kind, np.asarray(positions, np.intp))

    def excerpt(self, kind: Any, positions: Array, **own: Column) -> "Columns[Any]":
        """Make a table of another kind about some of these rows. It has their fields, and its `own`."""
        picked = {
            name: column.picked(positions) if isinstance(column, Groups) else Picked(column, positions)
            for name, column in self.columns.items()
        }
        return Columns(kind, len(positions), picked | own)

    def with_arrays(self, change: Callable[[str, Array], Array]) -> "Columns[T]":
        """Make a copy in which each array that the columns rest on is what `change` gives for its field and it."""

        def changed(name: str, column: Column) -> Column:
            match column:
                case Picked():
                    return Picked(changed(name, column.column), column.positions)
                case Sparse():
                    return Sparse(changed(name, column.usual), column.positions, change(name, column.values))
                case Groups():
                    return Groups(column.lengths, column.items.with_arrays(change), column.optional)
            return change(name, column)

        return Columns(self.kind, self._length, {name: changed(name, column) for name, column in self.columns.items()})

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[T, ...]: ...
    def __getitem__(self, index: int | slice) -> T | tuple[T, ...]:
        chosen = range(self._length)[index]
        if isinstance(chosen, range):
            return tuple(self._rows(np.arange(chosen.start, chosen.stop, chosen.step)))
        return next(self._rows(np.array([chosen])))

    def __iter__(self) -> Iterator[T]:
        for first in range(0, self._length, ROWS_AT_ONCE):
            yield from self._rows(np.arange(first, min(first + ROWS_AT_ONCE, self._length)))

    def _rows(self, positions: Array) -> Iterator[T]:
        return map(self.kind, *(column[positions].tolist() for column in self.columns.values()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Columns | tuple) and len(self) == len(other) and tuple(self) == tuple(other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return f"<{self._length} rows of {self.kind.__name__}>"

    def _repr_html_(self) -> str:
        from gpu2perfetto.common.display import ROWS_SHOWN, records_html  # which imports this module

        return records_html(self, ROWS_SHOWN)


def _field_names(kind: Any) -> Sequence[str]:
    names: Sequence[str] = kind.__match_args__
    return names
