"""Decides whether a query can be answered from a trace's totals, without loading its detail."""

import sqlite3
from contextlib import closing

# The views whose rows come from no chunk of detail. A query for a column that is not listed loads the whole trace.
TOTALS = {
    "att_capture": "id run agent dispatch gpu kernel slice_id waves instructions workgroup_size grid_size vgprs sgprs"
    " lds_bytes",
    "att_hotspot": "capture dispatch code_object pc text source hits latency stall idle hidden exposed reason",
    "att_cause": "capture rank kind bound share pc source title advice slice_id",
    "att_problem": "capture dispatch se kind count message slice_id",
    "_g2p_sum": "capture dispatch list fields",
}
_HARMLESS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)


def needs_detail(query: str) -> bool:
    """SQLite plans the query on empty copies of those views. What it cannot plan needs more of the trace."""
    with closing(sqlite3.connect(":memory:")) as database:
        for view, columns in TOTALS.items():
            database.execute(f"create table {view} ({', '.join(columns.split())})")
        database.set_authorizer(_only_totals)
        try:
            database.execute(f"explain {query}")
        except (sqlite3.Error, ValueError):
            return True
    return False


def _only_totals(action: int, table: str | None, column: str | None, *_: str | None) -> int:
    """A slice's id counts the slices before it, so it depends on the detail."""
    is_total = action == sqlite3.SQLITE_READ and table in TOTALS and column != "slice_id"
    return sqlite3.SQLITE_OK if is_total or action in _HARMLESS else sqlite3.SQLITE_DENY
