"""Reads the named counters, which the hardware samples for the whole GPU."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gpu2perfetto.inputs.rgp import chunk_layout as layout
from gpu2perfetto.inputs.rgp.contents import LATEST_TIME, DamagedChunk, parse, text_of
from gpu2perfetto.model.recording import SampledCounter
from gpu2perfetto.model.table import Ints

UNITS = {1: "%", 2: "cycles", 4: "bytes", 5: "count"}
TICK, VALUE, INDEX = np.dtype("<i8"), np.dtype("<f8"), np.dtype("<u4")
LARGEST_VALUE = 1e30  # sums of such values stay finite


class CounterReader:
    """Takes one piece after another from a chunk, and never more than it has."""

    def __init__(self, data: bytes | memoryview) -> None:
        self.rest = memoryview(data)

    def take(self, size: int) -> memoryview:
        if size > len(self.rest):
            raise DamagedChunk(f"it ends {size - len(self.rest):,} bytes before its counters do")
        piece, self.rest = self.rest[:size], self.rest[size:]
        return piece

    def text(self, size: int) -> str:
        return text_of(self.take(size))

    def indices(self, count: int) -> list[int]:
        indices: list[int] = np.frombuffer(self.take(count * INDEX.itemsize), INDEX).tolist()
        return indices

    def values(self, count: int) -> Ints:
        """Take a counter's values. A NaN, from a division by no requests, means what the usual 0 does."""
        values = np.frombuffer(self.take(count * VALUE.itemsize), VALUE)
        return np.where(np.isfinite(values), values, 0.0).clip(-LARGEST_VALUE, LARGEST_VALUE)

    def ticks(self, count: int) -> Ints:
        ticks = np.frombuffer(self.take(count * TICK.itemsize), TICK).astype(np.int64)
        if count and (ticks.min() < 0 or ticks.max() >= LATEST_TIME or (np.diff(ticks) < 0).any()):
            raise DamagedChunk("the times of its samples are not in order")
        return ticks


class Described(NamedTuple):
    """A group, a counter or a component. `members` are a group's counters, or a counter's components."""

    name: str
    description: str
    unit: str | None
    members: list[int]


def read_named_counters(chunk: bytes) -> tuple[Ints, list[SampledCounter]]:
    """The ticks of the samples, and the counters, from the one chunk that a chunk list has for them."""
    head, reader = parse(layout.NAMED_COUNTERS, chunk), CounterReader(chunk)
    reader.take(head.body)
    ticks = reader.ticks(head.samples)
    groups = [_described(reader, layout.COUNTER_GROUP) for _ in range(head.groups)]
    counters = [_described(reader, layout.COUNTER) for _ in range(head.counters)]
    components = [_described(reader, layout.COMPONENT) for _ in range(head.components)]
    sampled = [sampled_counter(each, reader.values(head.samples)) for each in (*counters, *components)]
    by_index = dict(enumerate(sampled[len(counters) :]))
    joined = {index: with_components(sampled[index], each.members, by_index) for index, each in enumerate(counters)}
    return ticks, in_groups(joined, groups)


def _described(reader: CounterReader, head_layout: Any) -> Described:
    head = parse(head_layout, reader.rest)
    if head.size < head_layout.sizeof():
        raise DamagedChunk(f"a counter's description claims to have {head.size} bytes")
    fields = CounterReader(reader.take(head.size))
    fields.take(head.name_at)
    name, description = fields.text(head.name_bytes), fields.text(head.description_bytes)
    return Described(name, description, UNITS.get(head.get("unit")), fields.indices(head.get("members", 0)))


def sampled_counter(described: Described, values: Ints) -> SampledCounter:
    return SampledCounter(described.name, described.unit, values, described.description)


def with_components(
    counter: SampledCounter, indices: Sequence[int], components: dict[int, SampledCounter]
) -> SampledCounter:
    if not components.keys() >= set(indices):
        raise DamagedChunk("a counter is made of components that the file does not have")
    return replace(counter, components=tuple(components[index] for index in dict.fromkeys(indices)))


def in_groups(counters: dict[int, SampledCounter], groups: Iterable[Described]) -> list[SampledCounter]:
    names = {index: group.name for group in groups for index in group.members}
    return [replace(counter, group=names.get(index, "")) for index, counter in counters.items()]
