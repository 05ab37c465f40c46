"""What the public functions return."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Problem:
    """A loss, an omission or a guess. `partial` says that the input lacks data, which `strict` does not accept."""

    kind: str
    message: str
    count: int
    partial: bool
    dispatch: int | None
    se: int | None


@dataclass(frozen=True)
class CaptureInfo:
    """One start-to-stop thread trace on one GPU. `form` is raw or decoded."""

    run: str
    agent: int | None
    dispatch: int | None
    gpu: str
    kernel: str
    form: str
    ses: tuple[int, ...]
    waves: int
    instructions: int
    problems: tuple[Problem, ...]


@dataclass(frozen=True)
class Conversion:
    """What `convert` wrote.

    `outputs` has one trace, or with `each` one for each capture. `slices` and `size`, in bytes, are over all of them.
    """

    outputs: tuple[Path, ...]
    captures: tuple[CaptureInfo, ...]
    slices: int
    size: int
    problems: tuple[Problem, ...]

    @property
    def output(self) -> Path:
        return self.outputs[0]
