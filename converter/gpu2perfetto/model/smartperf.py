"""SmartPerf captures. Times are boottime in ns, unless the capture has no clock snapshot."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gpu2perfetto.model.sources import BOOTTIME, Clock, Source
from gpu2perfetto.model.table import Ints, Table


@dataclass(eq=False)
class CounterSamples(Table):
    """The samples of a plugin's counters, in order of id and time. `id` is 32 bits wide, and `ts` 64."""

    id: Ints
    ts: Ints
    value: Ints


@dataclass(eq=False)
class SdkSlices(Table):
    """A plugin's slices, in order of id and begin. `id` names a track, and `caption` is a position in `captions`."""

    id: Ints
    begin: Ints
    end: Ints
    value: NDArray[np.float64]
    caption: Ints


@dataclass(frozen=True)
class Plugin:
    """One SDK plugin's data. `counters` and `slice_tracks` name every id that is declared or used, in order of id.

    A caption is a slice's start and end as the plugin would display them. The first is the empty one.
    """

    name: str
    counters: dict[int, str]
    slice_tracks: dict[int, str]
    samples: CounterSamples
    slices: SdkSlices
    captions: list[tuple[str, str]]


@dataclass(frozen=True)
class Gauge:
    """The GPU's load, frequency or memory, as a system plugin saw it. In order of time."""

    name: str
    unit: str
    plugin: str
    ts: Ints
    value: Ints


@dataclass(frozen=True)
class SdkCapture(Source):
    """A SmartPerf capture: one file, or the parts of a split one. `held` counts the messages of every plugin, read
    or not. `boot_ns` is the realtime at which boottime was 0, if the capture says.
    """

    kind = "smartperf"
    files: list[str]
    plugins: list[Plugin]
    gauges: list[Gauge]
    held: dict[str, int]
    boot_ns: int | None

    @property
    def clock(self) -> Clock:
        return Clock(BOOTTIME, self.boot_ns, self.start_ns, None)

    @property
    def divisible_counts(self) -> tuple[int, int]:
        samples = sum(len(plugin.samples) for plugin in self.plugins) + sum(len(gauge.ts) for gauge in self.gauges)
        return sum(len(plugin.slices) for plugin in self.plugins), samples

    @cached_property
    def start_ns(self) -> int | None:
        columns = [column for plugin in self.plugins for column in (plugin.samples.ts, plugin.slices.begin)]
        columns += [gauge.ts for gauge in self.gauges]
        return min((int(column.min()) for column in columns if len(column)), default=None)
