"""What the dispatches of one Radeon GPU Profiler file share: its clocks, its commands and its sampled counters.

A tick is one count of the GPU's realtime counter, at its full width.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from gpu2perfetto.model.dispatches import Gpu
from gpu2perfetto.model.sources import Source
from gpu2perfetto.model.table import Ints

if TYPE_CHECKING:
    from gpu2perfetto.model.capture import SeSummary


PIPES_PER_ENGINE = 4  # the first engine runs graphics queues, and the second compute queues


class CommandKind(StrEnum):
    """What a driver's marker describes. An event is a draw or a dispatch."""

    LABEL = "label"
    POINT = "point"
    COMMAND_BUFFER = "command buffer"
    CALL = "call"
    EVENT = "event"
    BARRIER = "barrier"
    PIPELINE = "pipeline"
    TRANSITION = "transition"
    PRESENT = "present"


class CommandStatus(StrEnum):
    """Whether both ends of a range were seen. A missing end is put at the edge of the recording."""

    FINISHED = "finished"
    UNSTARTED = "unstarted"
    UNFINISHED = "unfinished"


@dataclass(eq=False)
class Command:
    """A point or a range in a queue's commands, in the cycles at which the command processor got there.

    `labels` are the debug labels around it, the outermost first. `dispatches` are those that an event launched.
    """

    kind: CommandKind
    name: str
    queue: int
    begin: int
    end: int
    labels: tuple[str, ...] = ()
    args: dict[str, int | str] = field(default_factory=dict)
    status: CommandStatus = CommandStatus.FINISHED
    dispatches: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class QueueEvent:
    """A command buffer's run, a semaphore or a present, as the driver timed it. A time that it did not take is None."""

    name: str
    queue: str
    frame: int
    submitted_ns: int | None
    begin_tick: int | None
    end_tick: int | None


class ClockPair(NamedTuple):
    """One moment on the host's monotonic clock and on the GPU's counter."""

    host_ns: int
    tick: int


@dataclass(eq=False)
class SampledCounter:
    """A counter of the whole GPU. Each of its float `values` counts the interval that ends at its sample.

    A rate has the `components` that it was computed from. `unit` is %, cycles, bytes or count, or None if unknown.
    """

    name: str
    unit: str | None
    values: Ints
    description: str = ""
    group: str = ""
    components: tuple["SampledCounter", ...] = ()


class Residence(NamedTuple):
    """The cycles at which each wave of an SE began and ended."""

    begin: Ints
    end: Ints


@dataclass(frozen=True, eq=False)
class Recording(Source):
    """One .rgp file: a submission or a frame, whose dispatches lie on one time axis and may overlap.

    `summaries` cover whole streams. The cycles of `commands` are those of `command_se`. `captures` is how many
    captures the file has before any filter, and `dispatches` are the numbers among them.
    """

    kind = "rgp"

    run: str
    gpu: Gpu
    summaries: list["SeSummary"]
    realtime_hz: int
    clock_pair: ClockPair | None
    residence: dict[int, Residence]
    command_se: int
    commands: list[Command]
    queue_events: list[QueueEvent]
    sample_ticks: Ints
    counters: list[SampledCounter]
    captures: int
    dispatches: list[int]

    @property
    def divisible_counts(self) -> tuple[int, int]:
        series = sum(1 + len(counter.components) for counter in self.counters)
        return len(self.commands) + len(self.queue_events), series * len(self.sample_ticks)


def hardware_queue_name(queue: int) -> str:
    """Name a marker's queue, which is the pipe of the command processor that read it, and not the API's queue."""
    engine, pipe = divmod(queue, PIPES_PER_ENGINE)
    return f"Compute pipe {pipe}" if engine else f"Graphics pipe {pipe}"
