"""Losses, omissions and guesses: what a user must know to trust the result."""

from collections.abc import Iterable
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Problem:
    """One loss, omission or guess.

    `kind` is a short fixed name, `count` how many things it affects, and `cause` a sentence without the file's name.
    `partial` says that the input lacks data, which fails a strict conversion. `cycle` is on the axis of `se`.
    """

    kind: str
    cause: str
    file: str | None = None
    count: int = 1
    partial: bool = False
    dispatch: int | None = None
    se: int | None = None
    cycle: int | None = None

    @property
    def message(self) -> str:
        return f"{self.file}: {self.cause}" if self.file else self.cause


def merged(problems: Iterable[Problem]) -> list[Problem]:
    """Sum the counts of problems that differ in nothing else but their time, and keep the first time."""
    result: dict[Problem, Problem] = {}
    for problem in problems:
        key = replace(problem, count=0, cycle=None)
        first = result.get(key)
        result[key] = replace(first, count=first.count + problem.count) if first else problem
    return list(result.values())
