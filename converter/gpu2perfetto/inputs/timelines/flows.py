"""Binds the flow events of a Chrome trace to slices, and makes arrows of them.

A flow begins at its start, and each step takes it on. An end does not close it, so a start with three ends, as for the
kernels of a graph, gives three arrows. Another start with the same id begins the flow anew.
"""

from dataclasses import dataclass

import numpy as np

from gpu2perfetto.inputs.timelines import events as phases
from gpu2perfetto.inputs.timelines.events import TraceEvents, numbers_of
from gpu2perfetto.inputs.timelines.json_document import Mark
from gpu2perfetto.inputs.timelines.json_values import MISSING
from gpu2perfetto.model.table import Flags, Ints, Table, bounds_of, run_starts
from gpu2perfetto.model.timelines import Events, Links

UNBOUND = -1


@dataclass(frozen=True)
class NestedSlices:
    """The slices in their final order, with each one's parent and opening event.

    `row_of_thread` gives the `thread` of the slices for each of the events' threads, or UNBOUND if it has none.
    """

    slices: Events
    parent: Ints
    event: Ints
    row_of_thread: Ints


@dataclass(eq=False)
class Steps(Table):
    """Flow events, with the slices that they are bound to. Those of one flow agree in `title`, `id` and `scope`."""

    title: Ints
    id: Ints
    scope: Ints
    ts: Ints
    slice: Ints
    arrives: Flags
    leaves: Flags


def links_of(events: TraceEvents, nested: NestedSlices) -> Links:
    steps = Steps.joined([_flow_events(events, nested), _binding_slices(events, nested)])
    steps = steps.take(np.lexsort((~steps.leaves, steps.arrives, steps.ts, steps.id, steps.scope, steps.title)))
    source = _sources(steps)
    targets = np.flatnonzero((source != UNBOUND) & steps.arrives & (steps.slice != UNBOUND))
    targets = targets[steps.slice[source[targets]] != steps.slice[targets]]
    events.losses.unlinked = len(steps) - len(np.union1d(targets, source[targets]))
    return Links(steps.slice[source[targets]], steps.slice[targets])


def _sources(steps: Steps) -> Ints:
    """Find for each step, in order of flow and time, the latest earlier one that the flow leaves from, or UNBOUND."""
    rows = np.arange(len(steps))
    is_start, is_bound = steps.leaves & ~steps.arrives, steps.slice != UNBOUND
    begins_anew = is_start.copy()
    for column in (steps.title, steps.id, steps.scope):
        begins_anew[run_starts(column)] = True
    first = np.maximum.accumulate(np.where(begins_anew, rows, 0))
    latest = np.roll(np.maximum.accumulate(np.where(steps.leaves & is_bound, rows, 0)), 1)
    return np.where((is_start & is_bound)[first] & ~begins_anew, latest, UNBOUND)


def _flow_events(events: TraceEvents, nested: NestedSlices) -> Steps:
    numbers = events.of_phase(phases.FLOW_START + phases.FLOW_STEP + phases.FLOW_END)
    ts, is_end = events.columns.ts[numbers], events.has_phase(phases.FLOW_END, numbers)
    to_next = is_end & ~events.has_mark(Mark.BINDS_TO_ENCLOSING, numbers)
    bound = _bound(events, nested, nested.row_of_thread[events.thread[numbers]], ts, to_next)
    title = numbers_of([kind[:2] for kind in events.kinds])[events.columns.kind[numbers]]
    identity = events.identities(numbers, events.columns.id[numbers])
    return Steps(title, *identity, ts, bound, ~events.has_phase(phases.FLOW_START, numbers), ~is_end)


def _binding_slices(events: TraceEvents, nested: NestedSlices) -> Steps:
    """Make steps of the slices that have a `bind_id`."""
    arrives, leaves = events.has_mark(Mark.FLOW_IN, nested.event), events.has_mark(Mark.FLOW_OUT, nested.event)
    rows = np.flatnonzero((arrives | leaves) & (events.columns.bind_id[nested.event] != MISSING))
    identity = events.identities(nested.event[rows], events.columns.bind_id[nested.event[rows]])
    return Steps(np.full(len(rows), -1), *identity, nested.slices.begin[rows], rows, arrives[rows], leaves[rows])


def _bound(events: TraceEvents, nested: NestedSlices, thread: Ints, ts: Ints, to_next: Flags) -> Ints:
    """Return the next slice of the thread, or the innermost around the time.

    With none around it, Perfetto takes the last that began, unless an end event has closed that.
    """
    latest, following = _neighbours(nested.slices, thread, ts)
    around = latest.copy()
    looking = np.flatnonzero(around != UNBOUND)
    while len(looking := looking[nested.slices.end[around[looking]] < ts[looking]]):
        around[looking] = nested.parent[around[looking]]
        looking = looking[around[looking] != UNBOUND]
    late = np.flatnonzero((around == UNBOUND) & (latest != UNBOUND))
    late = late[~events.has_phase(phases.BEGIN, nested.event[latest[late]])]
    around[late] = latest[late]
    return np.where(to_next, following, around)


def _neighbours(slices: Events, thread: Ints, ts: Ints) -> tuple[Ints, Ints]:
    """Find on each time's thread the last slice to begin up to that time, and the first to begin from then on."""
    latest, following = np.full(len(ts), UNBOUND), np.full(len(ts), UNBOUND)
    bounds = bounds_of(slices.thread, int(thread.max(initial=0)) + 1).tolist()
    order = np.argsort(thread, kind="stable")
    for rows in np.split(order, run_starts(thread[order]))[1:]:
        if (number := int(thread[rows[0]])) != UNBOUND:
            first, stop = bounds[number : number + 2]
            before = first + np.searchsorted(slices.begin[first:stop], ts[rows], "right") - 1
            after = first + np.searchsorted(slices.begin[first:stop], ts[rows], "left")
            latest[rows], following[rows] = (
                np.where(before < first, UNBOUND, before),
                np.where(after < stop, after, UNBOUND),
            )
    return latest, following
