"""The answer to a query as a table, as CSV and as JSON."""

import json
from collections.abc import Sequence
from itertools import count

from gpu2perfetto.common.display import cell_text
from gpu2perfetto.reports.tables import csv_table, plain_table
from gpu2perfetto.sql.result import QueryResult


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
