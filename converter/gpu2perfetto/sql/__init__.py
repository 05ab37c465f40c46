"""Gives the views and the ready-made queries, which are kept as .sql files."""

import re
from pathlib import Path

from gpu2perfetto.tracks.view_text import run_query_command, statements, views, with_constants
from gpu2perfetto.version import FORMAT_VERSION

__all__ = ["queries", "startup_commands", "views", "views_for"]

_QUERIES = Path(__file__).parent / "queries"
_TEXT = re.compile(r"'[^']*'")
_DEFINITION = re.compile(r"create or replace perfetto \w+ (\w+)(?: on (\w+))?")  # a name, and an index's table
# These take a moment to define, however many instructions there are.
QUICK_VIEWS = (
    "att_capture",
    "att_wave",
    "att_hotspot",
    "att_cause",
    "att_problem",
    "att_pipe",
    "att_other_simd",
    "host_dispatch",
)


def queries(format_version: int = FORMAT_VERSION) -> dict[str, str]:
    """Give the ready-made queries by name. Each begins with a comment line that says what it answers.

    Earlier formats store fewer answers, so there some queries work them out from the slices. The folder of a format
    has its queries that differ from the next one's.
    """
    paths = {path.stem: path for path in sorted(_QUERIES.glob("*.sql"))}
    for version in reversed(range(format_version, FORMAT_VERSION)):
        paths |= {path.stem: path for path in _QUERIES.glob(f"format-{version}/*.sql")}
    return {name: with_constants(path.read_text(encoding="utf-8")) for name, path in paths.items()}


def views_for(query: str) -> str:
    """Give only the statements that a query needs, since the large tables take seconds to make."""
    wanted = set(re.findall(r"\w+", query.lower()))
    if wanted & {"sqlite_master", "sqlite_schema", "perfetto_tables"}:
        return views()
    for statement in reversed(statements()):
        if _subject(statement) in {*wanted, None}:
            wanted |= set(re.findall(r"\w+", _TEXT.sub("", statement)))
    needed = [statement for statement in statements() if _subject(statement) in {*wanted, None}]
    return "".join(f"{statement};\n" for statement in needed)


def _subject(statement: str) -> str | None:
    """Name the view that a statement defines or indexes."""
    return (match[2] or match[1]) if (match := _DEFINITION.match(statement)) else None


def startup_commands() -> list[dict[str, object]]:
    """Give what `open` has the UI do once it has loaded a trace. That does no harm to a trace that is not ours."""
    return [run_query_command(views_for(" ".join(QUICK_VIEWS)))]
