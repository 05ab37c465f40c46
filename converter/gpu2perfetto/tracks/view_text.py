"""The SQL that defines the views, with the schema's constants filled in. A trace carries a copy of it."""

import json
import re
from functools import cache
from importlib.resources import files

from gpu2perfetto.tracks import schema

_CONSTANT = re.compile(r"@([A-Z_]+)(?:\.(\w+))?")


@cache
def views() -> str:
    """The SQL that defines every view. The files of sql/views run in the order of their names."""
    paths = sorted(files("gpu2perfetto").joinpath("sql/views").iterdir(), key=lambda path: path.name)
    text = "\n".join(path.read_text(encoding="utf-8") for path in paths if path.name.endswith(".sql"))
    return _CONSTANT.sub(lambda match: _literal(match[1], match[2]), text)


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
