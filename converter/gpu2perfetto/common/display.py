"""How the results of the Python functions show in a notebook and at a prompt."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import fields, is_dataclass, replace
from html import escape
from typing import Any, TypeVar

from gpu2perfetto.common.columns import Columns
from gpu2perfetto.common.text import printable, visible

T = TypeVar("T")

ROWS_SHOWN = 20
ROWS_SHOWN_INSIDE = 5  # of a table that is one field of a larger result


class DisplayedRows(tuple[T, ...]):
    """A tuple of rows that a notebook shows as a table."""

    __slots__ = ()

    def _repr_html_(self) -> str:
        return records_html(self, ROWS_SHOWN)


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
    """Return the result with each of its tables as `DisplayedRows`, so that a field shows as a table too."""
    record: Any = result
    tables = {
        name: DisplayedRows(with_records(row) if isinstance(row, Displayed) else row for row in value)
        for name, value in _fields(record)
        if isinstance(value, tuple) and _is_table(value)
    }
    copy: T = replace(record, **tables)
    return copy


def as_html(text: str) -> str:
    """Escape users' text, so that it stays text in a page."""
    return escape(visible(printable(text)))


def html_table(header: Sequence[str], rows: Sequence[Sequence[str]], numeric: Container[int]) -> str:
    """Write a table of text, with the `numeric` columns aligned to the right. MathJax leaves it alone."""

    def line(tag: str, row: Sequence[str]) -> str:
        cells = (
            f'<{tag} style="text-align: {"right" if column in numeric else "left"}">{as_html(cell)}</{tag}>'
            for column, cell in enumerate(row)
        )
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(line("td", row) for row in rows)
    return f'<table class="tex2jax_ignore mathjax_ignore"><thead>{line("th", header)}</thead>{body}</table>'


def values_html(columns: Sequence[str], rows: Sequence[Sequence[object]], total: int) -> str:
    """Show the first `rows` out of `total` as a table."""
    numeric = {column for row in rows for column, value in enumerate(row) if isinstance(value, int | float)}
    table = html_table(columns, [list(map(cell_text, columns, row)) for row in rows], numeric)
    return table + (f"<p>The first {len(rows):,} of {total:,} rows.</p>" if total > len(rows) else "")


def cell_text(column: str, value: object) -> str:
    """Write a value for a reader: a pc or bytes in hexadecimal, and a float to three places."""
    if isinstance(value, int) and (column == "pc" or column.endswith(("_pc", ".pc"))):
        return hex(value)
    if isinstance(value, bytes):
        return value.hex()
    return "" if value is None else str(round(value, 3) if isinstance(value, float) else value)


def _fields(record: Any) -> list[tuple[str, Any]]:
    return [(field.name, getattr(record, field.name)) for field in fields(record)]


def _is_table(value: object) -> bool:
    return isinstance(value, Columns) or (isinstance(value, tuple) and bool(value) and is_dataclass(value[0]))


def _displayed_html(result: Displayed) -> Iterator[str]:
    """Yield the sentences, then the single figures, then each table; all but the first table are folded."""
    values = dict(_fields(result))
    sentences = "".join(f"<li>{as_html(sentence)}</li>" for sentence in values.pop("findings", ()))
    yield f'<ul class="tex2jax_ignore mathjax_ignore">{sentences}</ul>' if sentences else ""
    single = {name: value for name, value in values.items() if isinstance(value, str | int | float)}
    yield values_html(list(single), [list(single.values())], 1) if single else ""
    state = " open"
    for name, value in values.items():
        if is_dataclass(value):
            yield f"<details><summary>{name}</summary>{records_html([value], 1)}</details>"
        elif isinstance(value, tuple | Columns) and value:
            yield f"<details{state}><summary>{name}</summary>{records_html(value, ROWS_SHOWN_INSIDE)}</details>"
            state = "" if _is_table(value) else state


def records_html(records: Sequence[Any], most: int) -> str:
    shown = records[:most]
    if shown and isinstance(shown[0], Displayed):
        rest = f"<p>The first {most} of {len(records):,}.</p>" if len(records) > most else ""
        return "<hr>".join(record._repr_html_() for record in shown) + rest
    rows = [dict(_cells(record)) if is_dataclass(record) else {"": record} for record in shown]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    return values_html(columns, [[row.get(column) for column in columns] for row in rows], len(records))


def _cells(record: Any, prefix: str = "") -> Iterator[tuple[str, object]]:
    """Yield a record's columns and values. A record inside it gives columns such as `a.pc`."""
    for name, value in _fields(record):
        if is_dataclass(value):
            yield from _cells(value, f"{prefix}{name}.")
        elif value is not None and not isinstance(value, tuple | dict | Columns):
            yield prefix + name, value
