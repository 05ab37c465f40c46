"""Makes slices of a Chrome trace's complete events and instants, and pairs its begins with their ends."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gpu2perfetto.inputs.timelines import events as phases
from gpu2perfetto.inputs.timelines.events import Kind, TraceEvents, numbers_of
from gpu2perfetto.model.table import Ints, Table

NO_END = -1


@dataclass(eq=False)
class RawSlices(Table):
    """Slices in no order. `event` is the one that opens the slice, and `closer` the one that ends it, or NO_END."""

    event: Ints
    closer: Ints
    begin: Ints
    end: Ints
    kind: Ints


def slices_of(events: TraceEvents, last_sample_ns: int) -> RawSlices:
    """Make the slices. A begin with no end lasts to the timeline's last time, which may be a counter's sample."""
    whole = _whole_slices(events)
    edges = events.of_phase(phases.BEGIN + phases.END + phases.ASYNC_BEGINS + phases.ASYNC_ENDS)
    if not len(edges):
        return whole
    last_ns = max(int(whole.end.max(initial=last_sample_ns)), int(events.columns.ts[edges].max()))
    return RawSlices.joined([whole, _BeginsAndEnds(events, edges, last_ns).slices()])


def _whole_slices(events: TraceEvents) -> RawSlices:
    numbers = events.of_phase(phases.COMPLETE + phases.INSTANTS + phases.ASYNC_INSTANTS)
    begin = events.columns.ts[numbers]
    duration = np.where(events.has_phase(phases.COMPLETE, numbers), events.columns.dur[numbers], 0)
    events.losses.backward = int((duration < 0).sum())
    closer = np.full(len(numbers), NO_END, np.int32)
    return RawSlices(numbers, closer, begin, begin + np.maximum(duration, 0), events.columns.kind[numbers])


class _BeginsAndEnds:
    """Pairs the begins and ends of each thread, and of each asynchronous id, in order of time.

    As in Perfetto, an end that has a name closes the innermost slice of that name, and those inside it with it. One of
    those keeps its measured length if its own end comes later.
    """

    def __init__(self, events: TraceEvents, edges: Ints, last_ns: int) -> None:
        self._events = events
        self._edges, self._bounds = _by_stack(events, edges)
        self._ts: list[int] = events.columns.ts[self._edges].tolist()
        self._names = [events.kinds[kind].name for kind in events.columns.kind[self._edges].tolist()]
        self._begins: list[bool] = events.has_phase(phases.BEGIN + phases.ASYNC_BEGINS, self._edges).tolist()
        self._closer = [NO_END] * len(edges)
        self._end = [last_ns] * len(edges)

    def slices(self) -> RawSlices:
        for first, stop in pairwise(self._bounds):
            self._pair(range(first, stop))
        rows = np.flatnonzero(self._begins)
        rows = rows[np.argsort(self._edges[rows], kind="stable")]
        event, closing_row = self._edges[rows], np.array(self._closer, np.int64)[rows]
        closer = np.where(closing_row == NO_END, NO_END, self._edges[closing_row])
        self._events.losses.unfinished = int((closer == NO_END).sum())
        end = np.array(self._end, np.int64)[rows]
        return RawSlices(event, closer, self._events.columns.ts[event], end, self._kinds(event, closer))

    def _pair(self, rows: range) -> None:
        still_open: list[int] = []
        open_names: Counter[str] = Counter()
        closed_early: dict[str, list[int]] = defaultdict(list)
        for row in rows:
            name = self._names[row]
            if self._begins[row]:
                still_open.append(row)
                open_names[name] += 1
            elif open_names[name] or (still_open and not name):
                while True:
                    inner = still_open.pop()
                    open_names[self._names[inner]] -= 1
                    self._end[inner] = self._ts[row]
                    if not name or self._names[inner] == name:
                        break
                    closed_early[self._names[inner]].append(inner)
                self._closer[inner] = row
            elif closed_early.get(name):
                inner = closed_early[name].pop()
                self._closer[inner], self._end[inner] = row, self._ts[row]
            else:
                self._events.losses.unstarted += 1

    def _kinds(self, event: Ints, closer: Ints) -> Ints:
        """Return the kind of each slice, with the arguments of both its events."""
        kinds, kind = self._events.kinds, self._events.columns.kind
        pairs = list(zip(kind[event].tolist(), np.where(closer == NO_END, NO_END, kind[closer]).tolist(), strict=True))
        merged = {}
        for first, second in dict.fromkeys(pairs):
            more = {"finished": False} if second == NO_END else kinds[second].arguments
            merged[first, second] = len(kinds) if more else first
            if more:
                kinds.append(Kind(kinds[first].name, kinds[first].category, kinds[first].arguments | more))
        return np.array([merged[pair] for pair in pairs], np.int32)


def _by_stack(events: TraceEvents, edges: Ints) -> tuple[Ints, list[int]]:
    """Return the edges in order of stack and time, and the bounds of the stacks."""
    is_async = events.has_phase(phases.ASYNC, edges)
    number, scope = events.identities(edges, events.columns.id[edges])
    category = numbers_of([kind.category for kind in events.kinds])[events.columns.kind[edges]]
    stack = np.where(is_async, [number, scope, category], [[0], [0], [-1]] - np.outer([0, 0, 1], events.thread[edges]))
    order = np.lexsort((events.columns.ts[edges], *stack))
    changes = np.flatnonzero((stack[:, order[1:]] != stack[:, order[:-1]]).any(axis=0)) + 1
    return edges[order], [0, *changes.tolist(), len(edges)]
