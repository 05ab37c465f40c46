"""Draws all the dispatches of a run, from rocprofv3's kernel trace."""

from bisect import bisect_left

import numpy as np

from gpu2perfetto.model.dispatches import Dispatch, KernelTrace
from gpu2perfetto.model.table import Ints
from gpu2perfetto.perfetto.batches import ArgColumn, Slices
from gpu2perfetto.perfetto.canvas import Canvas
from gpu2perfetto.perfetto.labels import Label, Labels
from gpu2perfetto.tracks import schema
from gpu2perfetto.tracks.amd.captures import CaptureDrawer, Drawn
from gpu2perfetto.tracks.amd.ruler import SMALLEST_GAP
from gpu2perfetto.tracks.budget import Budget, Tier


def draw_kernel_trace(
    canvas: Canvas, budget: Budget, drawer: CaptureDrawer, trace: KernelTrace, drawn: list[Drawn], in_cycles: bool
) -> int:
    """Returns the number of dispatches that the budget left out."""
    left_out = 0
    for node in sorted({dispatch.node for dispatch in trace.dispatches}):
        of_node = sorted((d for d in trace.dispatches if d.node == node), key=lambda d: (d.start_ns, d.id))
        traced = [d for d in drawn if d.capture.run == trace.run and d.capture.host and d.capture.host.node == node]
        admitted = budget.admit(Tier.MARKERS if drawn else Tier.LIFETIMES, np.ones(len(of_node), np.int64))
        left_out += int((~admitted).sum())
        if kept := [dispatch for dispatch, wanted in zip(of_node, admitted, strict=True) if wanted]:
            name = f"{trace.gpus[node].name} node {node}" if node in trace.gpus else f"node {node}"
            gpu = traced[0].gpu if traced else drawer.layout.untraced_gpu(trace.run, name)
            _draw(canvas, gpu, kept, (traced or drawn) if in_cycles else None)
    return left_out


def _draw(canvas: Canvas, gpu: int, dispatches: list[Dispatch], among: list[Drawn] | None) -> None:
    number, start, end, queue = np.array([(d.id, d.start_ns, d.end_ns, d.queue) for d in dispatches], np.int64).T
    kinds = {(d.kernel, *d.resources.items()): d for d in dispatches}
    labels = Labels.of([Label(dispatch.kernel, "dispatch", args=dispatch.resources) for dispatch in kinds.values()])
    position = {kind: at for at, kind in enumerate(kinds)}
    label = np.array([position[d.kernel, *d.resources.items()] for d in dispatches])
    arg_columns = [
        ArgColumn("dispatch", number),
        ArgColumn("queue", queue),
        ArgColumn("start_ns", start),
        ArgColumn("duration_ns", end - start),
    ]
    if among:
        start = end = _in_order(number, among)
    track = (schema.HOST_DISPATCHES_IN_ORDER if among else schema.HOST_DISPATCHES).track(canvas, gpu)
    canvas.slices(Slices([track], np.zeros(len(number), np.int8), start, end, labels, label, arg_columns))


def _in_order(numbers: Ints, traced: list[Drawn]) -> Ints:
    """A traced dispatch at its first wave, and the others spread over the gap in which they fall."""
    ids = [drawn.capture.dispatch or 0 for drawn in traced]
    gap = np.array([bisect_left(ids, number) for number in numbers.tolist()])
    ends = np.array([drawn.begin for drawn in traced] + [traced[-1].end + SMALLEST_GAP])[gap]
    later = np.array([np.count_nonzero(gap[row + 1 : row + SMALLEST_GAP] == gap[row]) for row in range(len(gap))])
    times: Ints = ends - later - ~np.isin(numbers, ids) * (later == 0)
    return times
