"""Gives the SQL that defines the views, with the schema's constants filled in. A trace carries a copy of it."""

import json
import re
from functools import cache
from pathlib import Path

from gpu2perfetto.tracks import schema

_COMMENT = re.compile(r"^ *--.*", re.MULTILINE)
_LINE_BREAK = re.compile(r"\n\s*")
_CONSTANT = re.compile(r"@([A-Z_]+)(?:\.(\w+))?")


@cache
def views() -> str:
    """Give the SQL that defines every view. The files of sql/views run in the order of their names."""
    paths = sorted(Path(__file__).parents[1].glob("sql/views/*.sql"))
    return with_constants("\n".join(path.read_text(encoding="utf-8") for path in paths))


def with_constants(sql: str) -> str:
    return _CONSTANT.sub(lambda match: _literal(match[1], match[2]), sql)


@cache
def statements() -> tuple[str, ...]:
    """Give the statements of `views`, each on one line and without its comments."""
    return tuple(
        text for part in _COMMENT.sub("", views()).split(";\n") if (text := _LINE_BREAK.sub(" ", part).strip())
    )


def run_query_command(sql: str) -> dict[str, object]:
    """Make a startup command of the Perfetto UI, for a link."""
    return {"id": "dev.perfetto.RunQuery", "args": [sql]}


def _literal(name: str, part: str | None) -> str:
    """A kind of track gives its view, or the JSON path of an argument. A tuple gives the JSON path of an item."""
    match constant := getattr(schema, name):
        case schema.TrackKind() if part is None:
            return f"'{constant.view}'"
        case schema.TrackKind() if part in constant.arguments:
            return f"'$.{part}'"
        case tuple() if part in constant:
            return f"'$[{constant.index(part)}]'"
        case int():
            return str(constant)
        case str():
            return f"'{constant}'"
        case dict():
            return f"'{json.dumps(constant)}'"
    raise KeyError(f"the schema has no {name}.{part}")
