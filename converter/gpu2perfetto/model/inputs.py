"""Everything that was found under the user's paths."""

from dataclasses import dataclass, field, fields

from gpu2perfetto.errors import InputError
from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.compilations import Compilation
from gpu2perfetto.model.dispatches import KernelTrace
from gpu2perfetto.model.placement import TimelinePlacement, place
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.smartperf import SdkCapture
from gpu2perfetto.model.timelines import PerfettoTimeline, Timeline


@dataclass
class Inputs:
    """`refusals` are files that looked like input and are not. They are the error if nothing else is usable."""

    captures: list[Capture] = field(default_factory=list)
    kernel_traces: list[KernelTrace] = field(default_factory=list)
    sdk_captures: list[SdkCapture] = field(default_factory=list)
    compilations: list[Compilation] = field(default_factory=list)
    timelines: list[Timeline] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    refusals: list[InputError] = field(default_factory=list)

    def add(self, other: "Inputs") -> None:
        for column in fields(self):
            getattr(self, column.name).extend(getattr(other, column.name))

    @property
    def usable(self) -> bool:
        return bool(self.captures or self.kernel_traces or self.sdk_captures or self.compilations or self.timelines)

    @property
    def in_real_time(self) -> bool:
        """Whether the user gave something that is in real time, which makes nanoseconds the default ruler."""
        return bool(self.sdk_captures or self.timelines) or any(not trace.incidental for trace in self.kernel_traces)

    @property
    def placement(self) -> TimelinePlacement:
        return place(self.timelines, self.sdk_captures, bool(self.kernel_traces), bool(self.captures))

    @property
    def start_ns(self) -> int | None:
        """Where the SmartPerf captures and timelines begin on the trace's timeline."""
        return self.placement.start_ns

    @property
    def merges_perfetto(self) -> bool:
        return any(isinstance(timeline, PerfettoTimeline) for timeline in self.timelines)
