"""The views and the ready-made queries, kept as .sql files."""

import re
from pathlib import Path

_HERE = Path(__file__).parent
_COMMENT = re.compile(r"^ *--.*", re.MULTILINE)
_DEFINITION = re.compile(r"create or replace perfetto \w+ (\w+)(?: on (\w+))?")  # a name, and an index's table


def views() -> str:
    """The SQL that defines every view. Files run in the order of their names."""
    return "\n".join(path.read_text(encoding="utf-8") for path in sorted((_HERE / "views").glob("*.sql")))


def queries() -> dict[str, str]:
    """The ready-made queries by name. Each begins with a comment line that says what it answers."""
    return {path.stem: path.read_text(encoding="utf-8") for path in sorted((_HERE / "queries").glob("*.sql"))}


def views_for(query: str) -> str:
    """Only the statements that a query needs, since the large tables take seconds to make."""
    wanted = set(re.findall(r"\w+", query.lower()))
    if wanted & {"sqlite_master", "sqlite_schema", "perfetto_tables"}:
        return views()
    statements = [_COMMENT.sub("", text).strip() for text in views().split(";\n")]
    needed = []
    for statement in reversed(statements):
        defined = _DEFINITION.match(statement)
        if statement and (not defined or defined[1] in wanted or defined[2]):
            needed.append((statement, defined[2] if defined else None))
            wanted |= set() if defined and defined[2] else set(re.findall(r"\w+", statement))
    return "".join(f"{statement};\n" for statement, table in reversed(needed) if table is None or table in wanted)
