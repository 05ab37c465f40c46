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
    scene, canvas = stage.scene, stage.scene.canvas
    for first, stop in pairwise([*run_starts(busy.simd).tolist(), len(busy)]):
        own = busy.take(slice(first, stop))
        cu, simd = divmod(int(own.simd[0]), SIMDS)
        pipes = [own.take(slice(*rows)) for rows in pairwise([*run_starts(own.pipe).tolist(), len(own)])]
        usages = [utilisation(periods, int(own.begin.min()), int(own.end.max())) for periods in pipes]
        if not scene.budget.admit_one(Tier.PIPES, len(own), sum(len(cycles) for cycles, _ in usages)):
            scene.left_out["pipe periods"] += len(own)
            continue
        parent, rank = stage.traced_cu(cu), simd * RANKS_PER_SIMD
        group = canvas.track(parent, f"SIMD {simd} pipes (modelled)", rank + RANKS_PER_SIMD - 1)
        for periods, (cycles, percent) in zip(pipes, usages, strict=True):
            pipe = Pipe(periods.pipe[0])
            name, zeros = f"SIMD {simd} {PIPE_NAMES[pipe]}", np.zeros(len(periods), np.int8)
            home, order = (parent, rank) if pipe == Pipe.MATRIX else (group, 2 * pipe)
            track = canvas.track(home, f"{name} (modelled)", order, _DESCRIPTION)
            labels = Labels.of([Label(PIPE_NAMES[pipe], colour=_COLOURS[pipe])])
            notes = [Note("cycles", periods.end - periods.begin)] if stage.clock.curve else []
            begin, end = stage.clock(periods.begin), stage.clock(periods.end)
            scene.end = max(scene.end, int(end[-1]))
            canvas.slices(Slices([track], zeros, begin, end, labels, zeros, notes))
            counter = canvas.counter_track(group, f"{name} utilisation (modelled)", 2 * pipe + 1, unit="%", scale="%")
            canvas.samples(Samples([counter], np.zeros(len(cycles), np.int8), stage.clock(cycles), percent))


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
