"""The answer to a query, and its forms: a table, CSV and JSON."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from gpu2perfetto.common.display import ROWS_SHOWN, cell_text, values_html
from gpu2perfetto.common.results import Problem
from gpu2perfetto.reports.tables import csv_table, plain_table


@dataclass(frozen=True, repr=False)
class QueryResult:
    """The answer to a query. A cell is an int, a float, a str, bytes or None, and columns may share a name.

    `problems` says where the views that the query reads lack rows, as when a budget cut the trace.
    """

    columns: tuple[str, ...]
    rows: tuple[tuple[Any, ...], ...]
    problems: tuple[Problem, ...]

    def __repr__(self) -> str:
        rows = repr(self.rows) if len(self.rows) <= ROWS_SHOWN else f"<{len(self.rows)} rows>"
        return f"QueryResult(columns={self.columns!r}, rows={rows}, problems={self.problems!r})"

    def _repr_html_(self) -> str:
        warnings = [[problem.message] for problem in self.problems]
        above = values_html(["warning"], warnings[:ROWS_SHOWN], len(warnings)) if warnings else ""
        return above + values_html(self.columns, self.rows[:ROWS_SHOWN], len(self.rows))


def as_table(result: QueryResult, most_rows: int | None) -> list[str]:
    rows = [list(map(cell_text, result.columns, row)) for row in result.rows[:most_rows]]
    lines = plain_table(result.columns, rows)
    if len(rows) < len(result.rows):
        lines.append(f"The first {len(rows):,} of {len(result.rows):,} rows. For all, add | less or --format csv.")
    return lines


def as_csv(result: QueryResult) -> str:
    return csv_table(result.columns, (map(_without_bytes, row) for row in result.rows))


def json_text(result: QueryResult) -> str:
    keys = _distinct(result.columns)
    return json.dumps([dict(zip(keys, map(_without_bytes, row), strict=True)) for row in result.rows], indent=2)


def _distinct(columns: Sequence[str]) -> list[str]:
    """Number each name that comes again, as in se, se_2 and se_3."""
    keys: list[str] = []
    for name in columns:
        numbered = (key for number in count(2) if (key := f"{name}_{number}") not in (*keys, *columns))
        keys.append(next(numbered) if name in keys else name)
    return keys


def _without_bytes(value: object) -> object:
    return value.hex() if isinstance(value, bytes) else value
