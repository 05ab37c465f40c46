"""Timelines that other tools recorded. Times are in ns on the file's own clock."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from gpu2perfetto.model.compilations import Value
from gpu2perfetto.model.sources import BOOTTIME, REALTIME, Clock, Source
from gpu2perfetto.model.table import Ints, Table


@dataclass(frozen=True)
class KernelLaunch:
    """What a timeline says about which code ran."""

    kernel: str
    simd: int | None


@dataclass(frozen=True)
class EventKind:
    """What events can have in common: all but their times and their integer arguments."""

    name: str
    category: str
    arguments: dict[str, Value]
    launch: KernelLaunch | None


@dataclass(frozen=True)
class Events(Table):
    """Slices in order of thread and begin. One lies within the latest one of the next lower `depth`."""

    thread: Ints
    begin: Ints
    end: Ints
    depth: Ints
    kind: Ints


@dataclass(frozen=True)
class Integers(Table):
    """The events' integer arguments, in order of event. `key` is a position in the timeline's `integer_keys`."""

    event: Ints
    key: Ints
    value: Ints


@dataclass(frozen=True)
class Links(Table):
    """Arrows from one event to another."""

    source: Ints
    target: Ints


@dataclass(frozen=True)
class TimelineProcess:
    """A group of threads. Its name can be a command line, so `anonymous_name` has only its role and number."""

    name: str
    anonymous_name: str


@dataclass(frozen=True)
class Thread:
    """A row of events: a thread, a device's queue, or the asynchronous events of one name."""

    process: int
    name: str


@dataclass(frozen=True)
class HostCounter:
    """A counter of a process, with its samples as (time, value) in order of time."""

    process: int
    name: str
    samples: list[tuple[int, int | float]]


@dataclass(frozen=True)
class Timeline(Source):
    """A timeline that `tool` recorded. `offset_ns` is how far the user wants it moved."""

    kind = "timelines"
    tool: str
    start_ns: int
    end_ns: int
    offset_ns: int
    slices: int


@dataclass(frozen=True)
class ChromeTimeline(Timeline):
    """A Chrome JSON trace. Its lists are in the order to show them in.

    `epoch_ns` is the realtime at which its clock was 0, if known.
    """

    epoch_ns: int | None
    host_names: frozenset[str]
    processes: list[TimelineProcess]
    threads: list[Thread]
    kinds: list[EventKind]
    events: Events
    integer_keys: list[str]
    integers: Integers
    links: Links
    counters: list[HostCounter]

    @property
    def clock(self) -> Clock:
        base = None if self.epoch_ns is None else REALTIME
        return Clock(base, self.epoch_ns, self.start_ns, self.end_ns, self.offset_ns)

    @property
    def divisible_counts(self) -> tuple[int, int]:
        return self.slices, sum(len(counter.samples) for counter in self.counters)

    @property
    def hosts(self) -> frozenset[str]:
        return self.host_names


@dataclass(frozen=True)
class PerfettoTimeline(Timeline):
    """A Perfetto trace. `pieces` reads it again, as Trace messages in which every time is absolute and on one clock.

    `boot_ns` is the realtime at which that clock was 0, if known. `ours` says that this converter wrote the file.
    """

    on_boottime: bool
    boot_ns: int | None
    ours: bool
    events: int  # of any kind, counting 2 for a slice
    pieces: Callable[[], Iterator[Any]]

    @property
    def clock(self) -> Clock:
        return Clock(BOOTTIME if self.on_boottime else None, self.boot_ns, self.start_ns, self.end_ns, self.offset_ns)
