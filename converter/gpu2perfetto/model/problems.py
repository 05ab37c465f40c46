"""Losses, omissions and guesses: what a user must know to trust the result."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from gpu2perfetto.common.text import listed
from gpu2perfetto.model.problem_kinds import PROBLEM_KINDS


@dataclass(frozen=True)
class LocatedProblem:
    """One loss, omission or guess, with its file and time where they are known. Users get it as a `Problem`.

    `kind` is a name in PROBLEM_KINDS, `count` how many things it affects, and `cause` a sentence without the file's
    name. `partial` says that the input lacks data, which fails a strict conversion. The kind decides that, so it need
    be given only for the few kinds that can be either. `cycle` is on the axis of `se`.
    """

    kind: str
    cause: str
    file: str | None = None
    count: int = 1
    partial: bool = False
    dispatch: int | None = None
    se: int | None = None
    cycle: int | None = None

    def __post_init__(self) -> None:
        if (kind := PROBLEM_KINDS.get(self.kind)) and kind.partial is not None:
            object.__setattr__(self, "partial", kind.partial)

    @property
    def message(self) -> str:
        return f"{self.file}: {self.cause}" if self.file else self.cause


def ignored_filters(names: Sequence[str], noun: str, file: str | None) -> list[LocatedProblem]:
    """Make the problem that says that these filters, if there are any, do nothing to a kind of input."""
    cause = f"{listed([f'--{name}' for name in names])} {'does' if len(names) == 1 else 'do'} not apply to {noun}"
    return [LocatedProblem("filter_ignored", cause, file)] if names else []


def merged(problems: Iterable[LocatedProblem]) -> list[LocatedProblem]:
    """Sum the counts of problems that differ in nothing else but their time, and keep the first time."""
    result: dict[LocatedProblem, LocatedProblem] = {}
    for problem in problems:
        key = replace(problem, count=0, cycle=None)
        first = result.get(key)
        result[key] = replace(first, count=first.count + problem.count) if first else problem
    return list(result.values())
