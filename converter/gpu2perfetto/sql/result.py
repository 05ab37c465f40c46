"""What a query returns."""

from dataclasses import dataclass
from typing import Any

from gpu2perfetto.common.display import ROWS_SHOWN, values_html
from gpu2perfetto.common.results import Problem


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
