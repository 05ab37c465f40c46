"""Draws what each traced SIMD's pipes do, and the memory instructions of its neighbour."""

from itertools import pairwise

import numpy as np

from gpu2perfetto.analysis.usage import utilisation
from gpu2perfetto.emit import colours
from gpu2perfetto.emit.batches import Note, Samples, Slices
from gpu2perfetto.emit.budget import Tier
from gpu2perfetto.emit.detail import CATEGORY_COLOURS, MATRIX_COLOUR
from gpu2perfetto.emit.labels import Label, Labels
from gpu2perfetto.emit.stage import RANKS_PER_SIMD, Stage
from gpu2perfetto.model.analysed import PIPE_NAMES, Busy, Pipe
from gpu2perfetto.model.engine import SIMDS, Category, OtherSimd
from gpu2perfetto.model.table import run_starts

_COLOURS = (MATRIX_COLOUR, colours.GREEN, colours.TEAL, colours.MUSTARD, colours.BLUE)
_DESCRIPTION = (
    "Modelled: a pipe works on one instruction at a time, from its issue. The matrix unit's time on gfx9 comes from "
    "the instruction's shape; the others have only the time to issue. SQL: att_pipe"
)
_OTHER_SIMD = "Memory instructions of the SIMD that shares the traced one's memory path. SQL: att_other_simd"


def draw_pipes(stage: Stage, busy: Busy) -> None:
    """The matrix lane stands in plain view above its SIMD's slots, and the others in a group below them."""
    labels = Labels.of([Label(PIPE_NAMES[pipe], colour=_COLOURS[pipe]) for pipe in Pipe])
    for rows in pairwise([*run_starts(busy.simd).tolist(), len(busy)]):
        _draw_simd(stage, busy.take(slice(*rows)), labels)


def _draw_simd(stage: Stage, busy: Busy, labels: Labels) -> None:
    scene, canvas = stage.scene, stage.scene.canvas
    bounds, span = np.append(run_starts(busy.pipe), len(busy)), (int(busy.begin.min()), int(busy.end.max()))
    cycles, percent = np.stack([utilisation(busy.take(slice(*rows)), *span) for rows in pairwise(bounds)], axis=1)
    if not scene.budget.admit_one(Tier.PIPES, len(busy), cycles.size):
        scene.left_out["pipe periods"] += len(busy)
        return
    cu, simd = divmod(int(busy.simd[0]), SIMDS)
    parent, rank = stage.traced_cu(cu), simd * RANKS_PER_SIMD
    group = canvas.track(parent, f"SIMD {simd} pipes (modelled)", rank + RANKS_PER_SIMD - 1)
    tracks, counters = [], []
    for pipe in map(Pipe, busy.pipe[bounds[:-1]]):
        name = f"SIMD {simd} {PIPE_NAMES[pipe]}"
        home, order = (parent, rank) if pipe == Pipe.MATRIX else (group, 2 * pipe)
        tracks.append(canvas.track(home, f"{name} (modelled)", order, _DESCRIPTION))
        counters.append(
            canvas.counter_track(group, f"{name} utilisation (modelled)", 2 * pipe + 1, unit="%", scale="%")
        )
    positions = np.arange(len(tracks), dtype=np.int8)
    notes = [Note("cycles", busy.end - busy.begin)] if stage.clock.curve else []
    begin, end = stage.clock(busy.begin), stage.clock(busy.end)
    scene.end = max(scene.end, int(end.max()))
    canvas.slices(Slices(tracks, np.repeat(positions, np.diff(bounds)), begin, end, labels, busy.pipe, notes))
    canvas.samples(
        Samples(counters, np.repeat(positions, cycles.shape[1]), stage.clock(cycles.ravel()), percent.ravel())
    )


def draw_other_simd(stage: Stage, table: OtherSimd) -> None:
    scene = stage.scene
    if not scene.budget.admit_one(Tier.PIPES, len(table)):
        scene.left_out["instructions of the other SIMD"] += len(table)
        return
    table = table.take(np.argsort(table.cu, kind="stable"))
    cus, track = np.unique(table.cu, return_inverse=True)
    rank = SIMDS * RANKS_PER_SIMD
    tracks = [scene.canvas.track(stage.traced_cu(cu), "Other SIMD memory", rank, _OTHER_SIMD) for cu in cus.tolist()]
    facts = {"capture": scene.number, "se": stage.se}
    labels = Labels.of([Label(category.name, "other SIMD", CATEGORY_COLOURS[category], facts) for category in Category])
    notes = [Note("cu", table.cu), Note("cycle", table.time), Note("cycles", table.duration)]
    begin, end = stage.clock(table.time), stage.clock(table.time + table.duration)
    scene.canvas.slices(Slices(tracks, track, begin, end, labels, table.category, notes))
