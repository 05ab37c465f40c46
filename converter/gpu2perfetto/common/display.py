"""How the results of the Python functions show in a notebook and at a prompt."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, is_dataclass, replace
from html import escape
from typing import Any, TypeVar

T = TypeVar("T")

ROWS_SHOWN = 20
ROWS_SHOWN_INSIDE = 5  # of a table that is one field of a larger result
_LEFT = ' style="text-align: left"'


class Records(tuple[T, ...]):
    """A tuple of rows that a notebook shows as a table."""

    __slots__ = ()

    def _repr_html_(self) -> str:
        return _records_html(self, ROWS_SHOWN)


class Displayed:
    """A base for the dataclasses that hold tables. In full, their `repr` would run to megabytes."""

    def __repr__(self) -> str:
        shown = (
            f"{name}=<{len(value)} rows>" if _is_table(value) else f"{name}={value!r}" for name, value in _fields(self)
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    def _repr_html_(self) -> str:
        return "".join(_displayed_html(self))


def with_records(result: T) -> T:
    """The result with each of its tables as `Records`, so that a field shows as a table too."""
    record: Any = result
    tables = {
        name: Records(with_records(row) if isinstance(row, Displayed) else row for row in value)
        for name, value in _fields(record)
        if _is_table(value)
    }
    copy: T = replace(record, **tables)
    return copy


def html_table(columns: Sequence[str], rows: Sequence[Sequence[object]], total: int) -> str:
    """A table of the first `rows` out of `total`. Users' text stays text."""
    header = "".join(f"<th>{escape(column)}</th>" for column in columns)
    body = "".join(f"<tr>{''.join(map(_cell_html, columns, row))}</tr>" for row in rows)
    rest = f"<p>The first {len(rows):,} of {total:,} rows.</p>" if total > len(rows) else ""
    return f'<table class="tex2jax_ignore mathjax_ignore"><thead><tr>{header}</tr></thead>{body}</table>{rest}'


def _fields(record: Any) -> list[tuple[str, Any]]:
    return [(field.name, getattr(record, field.name)) for field in fields(record)]


def _is_table(value: object) -> bool:
    return isinstance(value, tuple) and bool(value) and is_dataclass(value[0])


def _displayed_html(result: Displayed) -> Iterator[str]:
    """The sentences, then the single figures, then each table; all but the first table are folded."""
    values = dict(_fields(result))
    sentences = "".join(f"<li>{escape(sentence)}</li>" for sentence in values.pop("findings", ()))
    yield f'<ul class="tex2jax_ignore mathjax_ignore">{sentences}</ul>' if sentences else ""
    single = {name: value for name, value in values.items() if isinstance(value, str | int | float)}
    yield html_table(list(single), [list(single.values())], 1) if single else ""
    state = " open"
    for name, value in values.items():
        if is_dataclass(value):
            yield f"<details><summary>{name}</summary>{_records_html([value], 1)}</details>"
        elif isinstance(value, tuple) and value:
            yield f"<details{state}><summary>{name}</summary>{_records_html(value, ROWS_SHOWN_INSIDE)}</details>"
            state = "" if _is_table(value) else state


def _records_html(records: Sequence[Any], most: int) -> str:
    shown = records[:most]
    if shown and isinstance(shown[0], Displayed):
        rest = f"<p>The first {most} of {len(records):,}.</p>" if len(records) > most else ""
        return "<hr>".join(record._repr_html_() for record in shown) + rest
    rows = [dict(_cells(record)) if is_dataclass(record) else {"": record} for record in shown]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    return html_table(columns, [[row.get(column) for column in columns] for row in rows], len(records))


def _cells(record: Any, prefix: str = "") -> Iterator[tuple[str, object]]:
    """A record inside a record gives columns such as `a.pc`."""
    for name, value in _fields(record):
        if is_dataclass(value):
            yield from _cells(value, f"{prefix}{name}.")
        elif value is not None and not isinstance(value, tuple | dict):
            yield prefix + name, value


def _cell_html(column: str, value: object) -> str:
    if isinstance(value, int) and (column == "pc" or column.endswith(("_pc", ".pc"))):
        return f"<td>{value:#x}</td>"
    if isinstance(value, int | float):
        return f"<td>{round(value, 3) if isinstance(value, float) else value}</td>"
    return f"<td{_LEFT}>{'' if value is None else escape(str(value))}</td>"
