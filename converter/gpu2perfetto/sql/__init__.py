"""The views and the ready-made queries, kept as .sql files."""

import re
from pathlib import Path

from gpu2perfetto.tracks.view_text import views

__all__ = ["queries", "views", "views_for"]

_HERE = Path(__file__).parent
_COMMENT = re.compile(r"^ *--.*", re.MULTILINE)
_TEXT = re.compile(r"'[^']*'")
_DEFINITION = re.compile(r"create or replace perfetto \w+ (\w+)(?: on (\w+))?")  # a name, and an index's table


def queries() -> dict[str, str]:
    """The ready-made queries by name. Each begins with a comment line that says what it answers."""
    return {path.stem: path.read_text(encoding="utf-8") for path in sorted((_HERE / "queries").glob("*.sql"))}


def views_for(query: str) -> str:
    """Only the statements that a query needs, since the large tables take seconds to make."""
    wanted = set(re.findall(r"\w+", query.lower()))
    if wanted & {"sqlite_master", "sqlite_schema", "perfetto_tables"}:
        return views()
    statements = [text for part in views().split(";\n") if (text := _COMMENT.sub("", part).strip())]
    subjects = [(found[2] or found[1]) if (found := _DEFINITION.match(text)) else None for text in statements]
    for statement, subject in reversed(list(zip(statements, subjects, strict=True))):
        if subject is None or subject in wanted:
            wanted |= set(re.findall(r"\w+", _TEXT.sub("", statement)))
    return "".join(f"{text};\n" for text, own in zip(statements, subjects, strict=True) if own is None or own in wanted)
