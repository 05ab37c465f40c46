"""Draws all the dispatches of a run and their counters, from rocprofv3's kernel trace or counter file."""

from bisect import bisect_left

import numpy as np

from gpu2perfetto.model.dispatches import Dispatch, KernelTrace
from gpu2perfetto.model.table import Ints
from gpu2perfetto.perfetto.batches import ALWAYS, ArgColumn, Samples, Slices
from gpu2perfetto.perfetto.canvas import Canvas
from gpu2perfetto.perfetto.labels import Label, Labels
from gpu2perfetto.tracks import schema
from gpu2perfetto.tracks.amd.captures import CaptureDrawer, Drawn
from gpu2perfetto.tracks.amd.ruler import SMALLEST_GAP
from gpu2perfetto.tracks.budget import Budget, Tier


def draw_kernel_trace(
    canvas: Canvas, budget: Budget, drawer: CaptureDrawer, trace: KernelTrace, drawn: list[Drawn], in_cycles: bool
) -> int:
    """Draw the dispatches on each GPU, and return the number that the budget left out."""
    left_out = 0
    for node in sorted({dispatch.node for dispatch in trace.dispatches}):
        of_node = sorted((d for d in trace.dispatches if d.node == node), key=lambda d: (d.start_ns, d.id))
        traced = [d for d in drawn if d.capture.run == trace.run and d.capture.host and d.capture.host.node == node]
        samples = np.array([2 * len(dispatch.counters) for dispatch in of_node])
        admitted = budget.admit(Tier.MARKERS if drawn else Tier.LIFETIMES, np.ones(len(of_node), np.int64), samples)
        left_out += int((~admitted).sum())
        if kept := [dispatch for dispatch, wanted in zip(of_node, admitted, strict=True) if wanted]:
            name = f"{trace.gpus[node].name} node {node}" if node in trace.gpus else f"node {node}"
            gpu = traced[0].gpu if traced else drawer.layout.untraced_gpu(trace.run, name)
            _draw(canvas, gpu, kept, (traced or drawn) if in_cycles else None, trace.has_times)
    return left_out


def _draw(canvas: Canvas, gpu: int, dispatches: list[Dispatch], among: list[Drawn] | None, has_times: bool) -> None:
    """Draw dispatches in real time, or only in order if they lie `among` captures in cycles or have no times."""
    number, start, end, queue = np.array([(d.id, d.start_ns, d.end_ns, d.queue) for d in dispatches], np.int64).T
    kinds = {(d.kernel, *d.resources.items()): d for d in dispatches}
    labels = Labels.of([Label(dispatch.kernel, "dispatch", args=dispatch.resources) for dispatch in kinds.values()])
    position = {kind: at for at, kind in enumerate(kinds)}
    label = np.array([position[d.kernel, *d.resources.items()] for d in dispatches])
    arg_columns = [
        ArgColumn("dispatch", number),
        ArgColumn("queue", queue),
        ArgColumn("start_ns", start, absent=ALWAYS if has_times else 0),
        ArgColumn("duration_ns", end - start, absent=ALWAYS if has_times else 0),
    ]
    order_only = bool(among) or not has_times
    if order_only:
        start = end = _in_order(number, among) if among else np.arange(len(number))
    track = (schema.HOST_DISPATCHES_IN_ORDER if order_only else schema.HOST_DISPATCHES).track(canvas, gpu)
    canvas.slices(Slices([track], np.zeros(len(number), np.int8), start, end, labels, label, arg_columns))
    _draw_counters(canvas, gpu, dispatches, start, np.maximum(end, start + 1))


def _draw_counters(canvas: Canvas, gpu: int, dispatches: list[Dispatch], start: Ints, end: Ints) -> None:
    """Draw each value over its dispatch. The track then goes back to 0, unless the next dispatch has begun."""
    for position, name in enumerate(sorted({name for dispatch in dispatches for name in dispatch.counters})):
        rows = [row for row, dispatch in enumerate(dispatches) if name in dispatch.counters]
        counted = [dispatches[row] for row in rows]
        kernels = {kernel: at for at, kernel in enumerate(dict.fromkeys(dispatch.kernel for dispatch in counted))}
        closings = end[rows][np.append(end[rows][:-1] < start[rows][1:], True)]
        ts, nothing = np.append(start[rows], closings), [-1] * len(closings)
        order = np.argsort(ts, kind="stable")
        value = np.array([dispatch.counters[name] for dispatch in counted] + [0.0] * len(closings))[order]
        number = np.array([dispatch.id for dispatch in counted] + nothing)[order]
        kernel = np.array([kernels[dispatch.kernel] for dispatch in counted] + nothing)[order]
        arg_columns = [ArgColumn("dispatch", number, absent=-1), ArgColumn("kernel", kernel, -1, texts=list(kernels))]
        group = schema.HOST_COUNTERS_GROUP.track(canvas, gpu)
        track = schema.HOST_COUNTERS.counter_track(canvas, group, position, name=name)
        canvas.samples(Samples([track], np.zeros(len(ts), np.int8), ts[order], value, arg_columns))


def _in_order(numbers: Ints, traced: list[Drawn]) -> Ints:
    """The times of dispatches: a traced one is at its first wave, and the others are spread over their gap."""
    ids = [drawn.capture.dispatch or 0 for drawn in traced]
    gap = np.array([bisect_left(ids, number) for number in numbers.tolist()])
    ends = np.array([drawn.begin for drawn in traced] + [traced[-1].end + SMALLEST_GAP])[gap]
    later = np.array([np.count_nonzero(gap[row + 1 : row + SMALLEST_GAP] == gap[row]) for row in range(len(gap))])
    times: Ints = ends - later - ~np.isin(numbers, ids) * (later == 0)
    return times
