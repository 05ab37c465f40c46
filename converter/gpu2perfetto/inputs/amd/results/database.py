"""Reads `_results.db` through its views, since the tables' names differ from file to file.

A view is a program that the file supplies. So it runs read-only and against the clock, may call no function, and
sees NULL for the environment and the command line, which can hold secrets.
"""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.inputs.amd.results.records import (
    KernelNames,
    RecordedLoad,
    Results,
    gpu,
    number,
    optional_number,
    resources,
)
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.jsonfile import shaped
from gpu2perfetto.model.dispatches import Dispatch

_MAGIC = b"SQLite format 3\0"
_PRIVATE_COLUMNS = ("environment", "command")
_SECONDS, _BYTES_A_SECOND = 10, 10**6  # the time allowed: a start, and more for a larger file
_STEPS_BETWEEN_CHECKS = 1000
_LONGEST_VALUE = 2**24
_SMALLEST_ROW_BYTES = 16
# The columns by which other views refer to an agent, and the agent's own column that each repeats.
_AGENT_COLUMNS = {
    "agent_id": "id",
    "agent_abs_index": "absolute_index",
    "agent_absolute_index": "absolute_index",
    "agent_type_index": "type_index",
}

_Row = dict[str, Any]


def is_database(file: File) -> bool:
    named = file.basename.endswith("_results.db")
    if not file.head.startswith(_MAGIC):
        return named
    try:
        with _opened(file) as database:
            return bool(database.execute("select 1 from sqlite_master where name = 'rocpd_info_agent'").fetchone())
    except InputError:
        return named


def read(file: File) -> Results:
    results = Results()
    nodes, names = _Nodes(), KernelNames()
    with _opened(file) as database:
        with shaped(file, "an agent"):
            for row in _rows(file, database, "rocpd_info_agent"):
                if row["type"] == "GPU":
                    _add_gpu(row, nodes.add(row), results)
        with shaped(file, "a code object"):
            for row in _rows(file, database, "rocpd_info_code_object"):
                base, size = optional_number(row, "load_delta"), optional_number(row, "load_size")
                if base is not None and size is not None:
                    results.loads.append(RecordedLoad(number(row["id"]), base, size, nodes.of(row)))
        with shaped(file, "a kernel dispatch"):
            results.dispatches.extend(_dispatch(row, nodes, names) for row in _rows(file, database, "kernels"))
    return results


class _Nodes:
    """The node of each GPU, by each of the numbers with which a row can refer to it."""

    def __init__(self) -> None:
        self._by_column: dict[str, dict[object, int]] = {column: {} for column in _AGENT_COLUMNS}

    def add(self, agent: _Row) -> int:
        node = optional_number(agent, "logical_index", "absolute_index", "id") or 0
        for column, agents_column in _AGENT_COLUMNS.items():
            if agent.get(agents_column) is not None:
                self._by_column[column][agent[agents_column]] = node
        return node

    def of(self, row: _Row) -> int | None:
        if (node := optional_number(row, "agent_log_index", "agent_logical_index")) is not None:
            return node
        return next((nodes[row[column]] for column, nodes in self._by_column.items() if row.get(column) in nodes), None)

    @property
    def first(self) -> int:
        return min(self._by_column["agent_id"].values(), default=0)


def _add_gpu(row: _Row, node: int, results: Results) -> None:
    details = json.loads(row.get("extdata") or "{}")
    results.gpus[node] = gpu(str(row["name"]), str(row.get("product_name") or ""), partial(optional_number, details))
    if "id" in details:
        results.nodes[number(details["id"]["handle"])] = node


@contextmanager
def _opened(file: File) -> Iterator[sqlite3.Connection]:
    try:
        seconds = _SECONDS + file.size // _BYTES_A_SECOND
        deadline = time.monotonic() + seconds
        address = f"{file.plain_path.absolute().as_uri()}?mode=ro&immutable=1"
        with closing(sqlite3.connect(address, uri=True)) as database:
            database.text_factory = lambda data: data.decode(errors="replace")
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
            database.set_authorizer(_permission)
            database.set_progress_handler(lambda: time.monotonic() > deadline, _STEPS_BETWEEN_CHECKS)
            yield database
    except OSError as error:
        raise file.error(f"cannot be read: {error.strerror}") from None
    except MemoryError:  # SQLite allocates the size that a damaged row claims
        raise file.error("is not a usable database (a row does not fit in memory)") from None
    except (sqlite3.Error, UnicodeDecodeError, RecursionError) as error:
        slow = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT
        cause = f"has a view that gave no answer in {seconds} s" if slow else f"is not a usable database ({error})"
        raise file.error(cause) from None


def _permission(action: int, table: str | None, column: str | None, *_: str | None) -> int:
    if action == sqlite3.SQLITE_FUNCTION or (action == sqlite3.SQLITE_READ and column in _PRIVATE_COLUMNS):
        return sqlite3.SQLITE_IGNORE
    return sqlite3.SQLITE_OK if action in (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ) else sqlite3.SQLITE_DENY


def _rows(file: File, database: sqlite3.Connection, view: str) -> Iterator[_Row]:
    """The rows of a view. It is refused if it gives more rows, or more different text, than the file has room for."""
    cursor = database.execute(f"select * from {view}")
    columns = [column[0] for column in cursor.description]
    room = file.size
    texts: dict[str, str] = {}
    for values in cursor:
        row = dict(zip(columns, values, strict=True))
        for column in ("name", "product_name"):
            if isinstance(text := row.get(column), str):
                room -= 0 if text in texts else len(text)
                row[column] = texts.setdefault(text, text)
        room -= _SMALLEST_ROW_BYTES
        if room < 0:
            raise file.error(f"has a view {view} that gives more than the file can hold")
        yield row


def _dispatch(row: _Row, nodes: _Nodes, names: KernelNames) -> Dispatch:
    """The dispatch of a row of `kernels`. Where a column has two names, the second is that of schema 4.1."""
    known = partial(optional_number, row)
    used = resources(
        vgprs=known("vgpr_count", "arch_vgpr_count"),
        accumulation_vgprs=known("accum_vgpr_count"),
        sgprs=known("sgpr_count"),
        lds_bytes=known("lds_size", "lds_block_size"),
        scratch_bytes=known("scratch_size"),
        workgroup=[known(f"workgroup_{axis}") for axis in "xyz"],
        grid=[known(f"grid_{axis}") for axis in "xyz"],
    )
    name, _ = names[row["name"] or f"kernel {known('kernel_id') or 0}"]
    times, node = (number(row["start"]), number(row["end"])), nodes.of(row)
    place = nodes.first if node is None else node, known("queue_id") or 0
    return Dispatch(number(row["dispatch_id"]), name, *times, *place, used, static_lds_bytes=known("static_lds_size"))
