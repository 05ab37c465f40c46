"""Puts the collected events of a Chrome trace in order, nests them, and binds its flows to them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpu2perfetto import limits
from gpu2perfetto.inputs.timelines.events import ENCLOSING, NEXT, Collector, FlowStep, Row
from gpu2perfetto.inputs.timelines.launches import launch_of
from gpu2perfetto.model.table import Ints, bounds_of
from gpu2perfetto.model.timelines import EventKind, Events, HostCounter, Integers, Links, Thread


class Arranged(NamedTuple):
    """The fields of a ChromeTimeline that come from its events."""

    processes: list[str]
    threads: list[Thread]
    kinds: list[EventKind]
    events: Events
    integer_keys: list[str]
    integers: Integers
    links: Links
    counters: list[HostCounter]


def arrange(collector: Collector) -> Arranged:
    collector.pair_edges()
    names = collector.names
    pids = sorted({row[0] for row in collector.rows} | {pid for pid, _ in collector.counters}, key=names.process_order)
    process = {pid: number for number, pid in enumerate(pids)}
    rows = sorted(collector.rows, key=lambda row: (process[row[0]], row[1], names.thread_order(row[0], row[2])))
    thread_of = {row: number for number, row in enumerate(rows)}

    row, begin, end, kind = np.array(collector.spans).reshape(-1, 4).T
    thread = np.array([thread_of[row] for row in collector.rows], np.int64)[row]
    order = np.lexsort((-end, begin, thread))
    position = np.argsort(order)
    thread, begin, end = thread[order], begin[order], end[order]
    nesting = _Nesting(rows, thread, begin, end)

    event, key, value = np.array(collector.integers).reshape(-1, 3).T
    integers = Integers(position[event], key, value)
    flows = [list(_links(steps, nesting, thread_of, position)) for steps in collector.flows.values()]
    collector.unlinked = flows.count([])
    launch = {pair: launch_of(*pair, collector.tool) for pair in {key[:2] for key in collector.kinds}}
    return Arranged(
        [names.process(pid, number) for number, pid in enumerate(pids, 1)],
        [Thread(process[pid], names.text(tid) if is_async else names.thread(pid, tid)) for pid, is_async, tid in rows],
        [
            EventKind(names.text(name), category, {key: value for key, _, value in arguments}, launch[name, category])
            for name, category, arguments in collector.kinds
        ],
        Events(thread, begin, end, np.array(nesting.depth, np.int64), kind[order]),
        list(collector.integer_keys),
        integers.take(np.argsort(integers.event, kind="stable")),
        Links(*np.array([link for links in flows for link in links], np.int64).reshape(-1, 2).T),
        [
            HostCounter(process[pid], names.text(name), sorted(samples, key=lambda sample: sample[0]))
            for (pid, name), samples in sorted(collector.counters.items(), key=lambda item: item[0])
        ],
    )


class _Nesting:
    """An event is the child of the latest one that holds all of it. Asynchronous ones only overlap."""

    def __init__(self, rows: list[Row], thread: Ints, begin: Ints, end: Ints) -> None:
        self._bounds: list[int] = bounds_of(thread, len(rows)).tolist()
        self._begin: list[int] = begin.tolist()
        self._end: list[int] = end.tolist()
        self._parent = [-1] * len(thread)
        self.depth = [0] * len(thread)
        for number, (_, is_async, _) in enumerate(rows):
            if not is_async:
                self._nest(range(self._bounds[number], self._bounds[number + 1]))

    def _nest(self, events: range) -> None:
        begin, end = self._begin, self._end
        around: list[int] = []
        for event in events:
            while around and (end[around[-1]] < end[event] or end[around[-1]] <= begin[event]):
                around.pop()
            if len(around) >= limits.MARKER_DEPTH:
                around.clear()
            self._parent[event], self.depth[event] = around[-1] if around else -1, len(around)
            around.append(event)

    def enclosing(self, thread: int, ts: int) -> int | None:
        first, stop = self._bounds[thread : thread + 2]
        event = bisect_right(self._begin, ts, first, stop) - 1
        while event >= first and self._end[event] < ts:
            event = self._parent[event]
        return event if event >= first else None

    def following(self, thread: int, ts: int) -> int | None:
        first, stop = self._bounds[thread : thread + 2]
        event = bisect_left(self._begin, ts, first, stop)
        return event if event < stop else None


def _links(
    steps: list[FlowStep], nesting: _Nesting, thread_of: dict[Row, int], position: Ints
) -> Iterator[tuple[int, int]]:
    source = None
    for step in sorted(steps, key=lambda step: (step.ts, step.arrives, not step.leaves)):
        if step.row not in thread_of:
            event = None
        elif step.binding == ENCLOSING:
            event = nesting.enclosing(thread_of[step.row], step.ts)
        elif step.binding == NEXT:
            event = nesting.following(thread_of[step.row], step.ts)
        else:
            event = int(position[step.binding])
        if step.arrives and source is not None and event is not None and event != source:
            yield source, event
        source = event if step.leaves else None
