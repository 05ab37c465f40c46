"""Everything that was found under the user's paths, and what `info` and `convert` say about it."""

from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, TypeVar

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.dispatches import KernelTrace
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.sources import Source, SourcePlacement, place

S = TypeVar("S", bound=Source)


@dataclass
class Inputs:
    """What the readers made of some files.

    `refusals` are files that looked like input and are not. They are the error if nothing else is usable.
    """

    captures: list[Capture] = field(default_factory=list)
    kernel_traces: list[KernelTrace] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    problems: list[LocatedProblem] = field(default_factory=list)
    refusals: list[InputError] = field(default_factory=list)

    def add(self, other: "Inputs") -> None:
        for column in fields(self):
            getattr(self, column.name).extend(getattr(other, column.name))

    def of(self, source_type: type[S]) -> list[S]:
        return [source for source in self.sources if isinstance(source, source_type)]

    @property
    def usable(self) -> bool:
        return bool(self.captures or self.kernel_traces or self.sources)

    @property
    def in_real_time(self) -> bool:
        """Whether the user gave something that is in real time, which makes nanoseconds the default ruler."""
        traces, recordings = self.kernel_traces, [capture.recording for capture in self.captures]
        return any(source.clock for source in self.sources) or any(recordings) or any(not t.incidental for t in traces)

    @property
    def captures_have_host_times(self) -> bool:
        return any(capture.host or (capture.recording and capture.recording.clock_pair) for capture in self.captures)

    @property
    def placement(self) -> SourcePlacement:
        return place(self.sources, bool(self.kernel_traces) or self.captures_have_host_times, bool(self.captures))

    @property
    def start_ns(self) -> int | None:
        """Where the sources begin on the trace's timeline, if any has a time."""
        return self.placement.start_ns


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
