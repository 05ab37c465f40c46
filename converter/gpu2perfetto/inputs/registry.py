"""The kinds of input. Each is one line of KINDS, and the modules that bear its name:

    inputs/NAME/__init__.py       recognise(files, options) -> list[File]     which of the files are of this kind
                                  read(files, options, workers) -> Inputs     those files as model
    inputs/NAME/description.py    describe(inputs) -> Description             what `info` and `convert` say of them
    tracks/NAME                   draw(drawing) -> Iterable[LocatedProblem]          their tracks
    sql/views/NN_NAME.sql         their views, if any

The pipeline itself describes and draws captures and kernel traces, whichever kind read them. Whatever else a kind
reads is a `Source`, which states its clock; only a kind that has sources needs `describe` and `draw`. A module is
imported when it is needed, and `recognise` runs in every command, so its module imports nothing heavy.

A reader may also have `passed_over(files)`, which gives a problem for each file that no kind took, though the user may
expect this one to.
"""

from dataclasses import dataclass
from enum import Flag, auto
from importlib import import_module
from typing import Any, Protocol, cast

from gpu2perfetto.common.options import FILTERS, Options
from gpu2perfetto.common.workers import Workers
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.inputs import Description, Inputs
from gpu2perfetto.model.problems import LocatedProblem


class Purpose(Flag):
    """What a command wants of its inputs. A trace of ours is a timeline for one, and holds profiles for the other."""

    TRACE = auto()  # convert, open, export, info
    PROFILES = auto()  # report, compare, annotate
    BOTH = TRACE | PROFILES


class Reader(Protocol):
    """The package that recognises and reads one kind of input."""

    def recognise(self, files: list[File], options: Options) -> list[File]: ...

    def read(self, files: list[File], options: Options, workers: Workers) -> Inputs: ...


@dataclass(frozen=True)
class InputKind:
    """A kind of input. `noun` is what a message calls it, and `filters` are those that apply to it.

    The user is told of any other filter that it does not apply.
    """

    name: str
    noun: str
    filters: tuple[str, ...] = ()
    purpose: Purpose = Purpose.BOTH

    @property
    def reader(self) -> Reader:
        return cast(Reader, import_module(f"gpu2perfetto.inputs.{self.name}"))

    @property
    def drawer(self) -> Any:
        """The module with `draw`. Its type belongs to `tracks`, which this layer cannot know."""
        return import_module(f"gpu2perfetto.tracks.{self.name}")

    def passed_over(self, files: list[File]) -> list[LocatedProblem]:
        return list(self.reader.passed_over(files)) if hasattr(self.reader, "passed_over") else []

    def describe(self, inputs: Inputs) -> Description:
        return cast(Description, import_module(f"gpu2perfetto.inputs.{self.name}.description").describe(inputs))


# A file goes to the first kind that recognises it.
KINDS = (
    InputKind("stored", "a trace of gpu2perfetto", FILTERS, Purpose.PROFILES),
    InputKind("rgp", "a Radeon GPU Profiler file", FILTERS),
    InputKind("amd", "an AMD thread trace (.att, or a folder with filenames.json)", FILTERS),
    InputKind("smartperf", "SmartPerf data"),
    InputKind("intel", "Intel statistics", ("kernel",)),
    InputKind("timelines", "a timeline"),
)


def kinds_with_sources(inputs: Inputs) -> list[InputKind]:
    names = {source.kind for source in inputs.sources}
    return [kind for kind in KINDS if kind.name in names]
