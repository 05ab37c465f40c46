"""Puts the slices of a Chrome trace on their rows, in order, and nests them."""

from functools import cache
from typing import NamedTuple

import numpy as np

from gpu2perfetto.common import limits
from gpu2perfetto.common.errors import LimitError
from gpu2perfetto.inputs.timelines import events as phases
from gpu2perfetto.inputs.timelines.events import TraceEvents
from gpu2perfetto.inputs.timelines.flows import UNBOUND, NestedSlices, links_of
from gpu2perfetto.inputs.timelines.names import TrackNames, kernel_launch
from gpu2perfetto.inputs.timelines.nesting import nest
from gpu2perfetto.inputs.timelines.slices import NO_END, RawSlices, slices_of
from gpu2perfetto.model.table import Ints, bounds_of
from gpu2perfetto.model.timelines import EventKind, Events, HostCounter, Integers, Links, Thread, TimelineProcess

NO_NAME = "[No name]"  # as Perfetto has it


class Arranged(NamedTuple):
    """The fields of a ChromeTimeline that come from its events."""

    processes: list[TimelineProcess]
    threads: list[Thread]
    kinds: list[EventKind]
    events: Events
    integer_keys: list[str]
    integers: Integers
    links: Links
    counters: list[HostCounter]


class SliceRow(NamedTuple):
    """A row of slices. `title` is a tid, or the name that a process's asynchronous events share."""

    pid: str
    is_async: bool
    title: str


def arrange(events: TraceEvents, names: TrackNames, tool: str, file: str) -> Arranged:
    samples = events.counters()
    slices = slices_of(events, max((ts for series in samples.values() for ts, _ in series), default=-(2**62)))
    unsorted_rows, row = _rows(events, slices)
    owners = {row.pid for row in unsorted_rows} | {pid for pid, _ in samples}
    if len(owners) + len(set(unsorted_rows)) + len(samples) > limits.TRACKS:
        raise LimitError(f"{file}: its threads and counters need more than the limit of {limits.TRACKS:,} tracks")
    pids = sorted(owners, key=names.process_order)
    process = {pid: number for number, pid in enumerate(pids)}
    rows = sorted(set(unsorted_rows), key=lambda r: (process[r.pid], r.is_async, names.thread_order(r.pid, r.title)))
    place = {row: number for number, row in enumerate(rows)}
    thread = np.array([place[row] for row in unsorted_rows], np.int32)[row]

    order = np.lexsort((-slices.end, slices.begin, thread))
    slices, thread = slices.take(order), thread[order]
    parent, depth = nest(bounds_of(thread, len(rows)), slices.begin, slices.end)
    depth[np.array([row.is_async for row in rows], np.bool_)[thread]] = 0  # asynchronous slices only overlap
    ordered = Events(thread, slices.begin, slices.end, depth, slices.kind)
    row_of_thread = np.array([place.get(SliceRow(pid, False, tid), UNBOUND) for pid, tid in events.threads], np.int32)
    links = links_of(events, NestedSlices(ordered, parent, slices.event, row_of_thread))
    launch = cache(kernel_launch)
    return Arranged(
        [names.process(pid, number) for number, pid in enumerate(pids, 1)],
        [Thread(process[pid], title if is_async else names.thread(pid, title)) for pid, is_async, title in rows],
        [EventKind(k.name or NO_NAME, k.category, k.arguments, launch(k.name, k.category, tool)) for k in events.kinds],
        ordered,
        events.integer_keys,
        _integers(events, slices),
        links,
        [
            HostCounter(process[pid], name, sorted(samples[pid, name], key=lambda sample: sample[0]))
            for pid, name in sorted(samples)
        ],
    )


def _rows(events: TraceEvents, slices: RawSlices) -> tuple[list[SliceRow], Ints]:
    """Return the rows, some of them alike, and each slice's position among them."""
    width = len(events.kinds) + 1
    named_by = np.where(events.has_phase(phases.ASYNC, slices.event), slices.kind + 1, 0)
    keys, position = np.unique(events.thread[slices.event].astype(np.int64) * width + named_by, return_inverse=True)
    rows = []
    for thread, kind in (divmod(key, width) for key in keys.tolist()):
        pid, tid = events.threads[thread]
        rows.append(SliceRow(pid, True, events.kinds[kind - 1].name) if kind else SliceRow(pid, False, tid))
    return rows, position


def _integers(events: TraceEvents, slices: RawSlices) -> Integers:
    """Return the integer arguments of the events that open and close slices, by slice."""
    slice_of = np.full(len(events.columns), UNBOUND, np.int32)
    closed = np.flatnonzero(slices.closer != NO_END)
    slice_of[slices.event], slice_of[slices.closer[closed]] = np.arange(len(slices)), closed
    owner = slice_of[events.integers.event]
    order = np.argsort(owner, kind="stable")[np.count_nonzero(owner == UNBOUND) :]
    return Integers(owner[order], events.integers.key[order], events.integers.value[order])
