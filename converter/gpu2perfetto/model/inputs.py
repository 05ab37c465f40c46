"""Everything that was found under the user's paths."""

from dataclasses import dataclass, field, fields

from gpu2perfetto.errors import InputError
from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.dispatches import KernelTrace
from gpu2perfetto.model.problems import Problem


@dataclass
class Inputs:
    """`refusals` are files that looked like input and are not. They are the error if nothing else is usable."""

    captures: list[Capture] = field(default_factory=list)
    kernel_traces: list[KernelTrace] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    refusals: list[InputError] = field(default_factory=list)

    def add(self, other: "Inputs") -> None:
        for column in fields(self):
            getattr(self, column.name).extend(getattr(other, column.name))

    @property
    def usable(self) -> bool:
        return bool(self.captures or self.kernel_traces)

    @property
    def in_real_time(self) -> bool:
        """Whether the user gave something that is in real time, which makes nanoseconds the default ruler."""
        return any(not trace.incidental for trace in self.kernel_traces)

    @property
    def start_ns(self) -> int | None:
        """Where the SmartPerf captures and timelines begin on the trace's timeline."""
        return None

    @property
    def merges_perfetto(self) -> bool:
        return False
