"""A profile's long tables as columns. A trace stores them so, and most of its captures need no record for each row."""

from collections import namedtuple
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, islice
from operator import attrgetter
from typing import Any, TypeAlias, cast

from gpu2perfetto.model.profile import ListedInstruction, Profile, Rows, T

Column: TypeAlias = "Sequence[Any] | Groups"
_QuickListed: Any = namedtuple("_QuickListed", ListedInstruction.__match_args__)  # type: ignore[misc]


class ByColumn(Sequence[Any]):
    """Rows of one kind of dataclass, which are made when they are first asked for."""

    def __init__(self, kind: Any, columns: dict[str, Any]) -> None:
        self._kind, self.columns = kind, columns

    def __len__(self) -> int:
        return len(self.columns[self._kind.__match_args__[0]])

    def _cells(self, name: str) -> Iterable[Any]:
        cells: Iterable[Any] = self.columns[name]
        return cells

    def __getitem__(self, rows: Any) -> Any:
        """A report shows only a table's first rows, so those are made without the others."""
        if isinstance(rows, slice) and rows == slice(rows.stop) and (rows.stop or 0) > 0:
            return self._records(rows.stop)
        return self.rows[rows]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.rows)

    @cached_property
    def rows(self) -> Rows[Any]:
        return self._records(len(self))

    def _records(self, count: int) -> Rows[Any]:
        """A frozen dataclass's constructor sets one field at a time, which takes three times as long as this."""
        names, records = self._kind.__match_args__, []
        for row in zip(*(islice(self._cells(name), count) for name in names), strict=True):
            records.append(record := object.__new__(self._kind))
            object.__setattr__(record, "__dict__", dict(zip(names, row, strict=True)))
        return tuple(records)


class Excerpt(ByColumn):
    """A table about some rows of the listing. It takes the columns that it has none of its own for from there."""

    def __init__(self, kind: Any, listing: ByColumn, positions: list[int], columns: dict[str, Any]) -> None:
        super().__init__(kind, columns)
        self._listing, self.positions = listing, positions

    def __len__(self) -> int:
        return len(self.positions)

    def _cells(self, name: str) -> Iterable[Any]:
        return (
            super()._cells(name)
            if name in self.columns
            else map(self._listing.columns[name].__getitem__, self.positions)
        )


@dataclass(eq=False)
class Groups:
    """A column in which each cell is a table. `items` are the rows of them all."""

    lengths: list[int]
    items: Sequence[Any]

    @classmethod
    def of(cls, tables: Sequence[Sequence[Any]]) -> "Groups":
        return cls(list(map(len, tables)), tables[0] if len(tables) == 1 else list(chain.from_iterable(tables)))

    def __iter__(self) -> Iterator[Any]:
        items = iter(self.items)
        return (tuple(islice(items, length)) for length in self.lengths)


class Optionals(Groups):
    """A column in which each cell is one of the `items`, or else None."""

    def __iter__(self) -> Iterator[Any]:
        items = iter(self.items)
        return (next(items) if length else None for length in self.lengths)


def by_column(kind: type[T], *columns: Column) -> Rows[T]:
    """A stand-in for a table, from a column for each field. `with_rows` turns it into a real tuple."""
    names = cast(Any, kind).__match_args__
    return cast("Rows[T]", ByColumn(kind, dict(zip(names, columns, strict=True))))


def excerpt(kind: type[T], listing: Sequence[Any], positions: list[int], **columns: Column) -> Rows[T]:
    """The same for a table that repeats the listing's columns at these positions, but for those that are given."""
    return cast("Rows[T]", Excerpt(kind, cast(ByColumn, listing), positions, columns))


def column_of(table: Sequence[Any], name: str) -> Any:
    if isinstance(table, ByColumn) and name in table.columns:
        return table.columns[name]
    return tuple(map(attrgetter(name), table))


def with_quick_listing(profile: Profile) -> Profile:
    """The profile with named tuples for the rows of its listing. They read alike, and are far quicker to make."""
    listing: Any = profile.listing
    if not isinstance(listing, ByColumn):
        return profile
    make: Any = partial(tuple.__new__, _QuickListed)
    return replace(profile, listing=tuple(map(make, zip(*listing.columns.values(), strict=True))))


def with_rows(profile: Profile) -> Profile:
    """The profile with a tuple for each table, as everything but a conversion needs it."""
    tables: dict[str, Any] = {name: table.rows for name, table in vars(profile).items() if isinstance(table, ByColumn)}
    return replace(profile, **tables)
