"""What `info` and `convert` say about inputs."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


class InfoTable(NamedTuple):
    """A table that `info` prints. One with no rows is left out."""

    title: str
    header: list[str]
    rows: list[list[str]]


@dataclass(eq=False)
class Description:
    """The inputs of one kind, in words and figures.

    `phrases` complete the "Found ..." of `convert`, and `records` are the objects of `info --json`, each with a `kind`.
    """

    phrases: list[str] = field(default_factory=list)
    records: list[dict[str, Any]] = field(default_factory=list)
    tables: list[InfoTable] = field(default_factory=list)


def cell(value: object) -> str:
    return "" if value is None else f"{value:,}" if isinstance(value, int) else str(value)
