"""Draws the lanes below a wave: instructions with their waits, states, and loop iterations."""

import numpy as np

from gpu2perfetto.analysis.matrix_unit import NOT_MATRIX
from gpu2perfetto.analysis.wait_rules import Counter
from gpu2perfetto.analysis.window import only_instructions
from gpu2perfetto.emit import colours
from gpu2perfetto.emit.batches import Note, Slices
from gpu2perfetto.emit.budget import Tier
from gpu2perfetto.emit.flows import wait_flows
from gpu2perfetto.emit.labels import Address, Label, Labels
from gpu2perfetto.emit.stage import Lane, Scene, Stage
from gpu2perfetto.model.analysed import Analysed, Iterations
from gpu2perfetto.model.code import UNPLACED
from gpu2perfetto.model.engine import Category, State, States
from gpu2perfetto.model.table import Flags, bounds_of

CATEGORY_COLOURS = {
    Category.NONE: colours.DARK_TEAL,
    Category.SMEM: colours.DARK_BLUE,
    Category.SALU: colours.BLUE,
    Category.VMEM: colours.MUSTARD,
    Category.FLAT: colours.MUSTARD,
    Category.LDS: colours.TEAL,
    Category.VALU: colours.GREEN,
    Category.JUMP: colours.LAVENDER,
    Category.NEXT: colours.LAVENDER,
    Category.IMMED: colours.ORANGE,
    Category.CONTEXT: colours.DARK_RED,
    Category.MESSAGE: colours.PINK,
    Category.BVH: colours.BROWN,
}
MATRIX_COLOUR = colours.PURPLE
STATE_COLOURS = (0, colours.PALE_BLUE, colours.LIGHT_GREEN, colours.ORANGE, colours.RED)
LOOP_COLOURS = (colours.DARK_BLUE, colours.DARK_TEAL)  # in turn, so that iterations stand apart

NO_COUNTER = -1


class Detail:
    """Holds the labels that all SEs of a capture share."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._instruction_labels = Labels((len(scene.subject.code) + 1) * len(Category), self._instruction_label)
        self._loop_labels = Labels(len(scene.subject.code) * len(LOOP_COLOURS), self._loop_label)
        self._state_labels = Labels.of([Label(state.name, colour=STATE_COLOURS[state]) for state in State])

    def _instruction_label(self, number: int) -> Label:
        row, category = number // len(Category) - 1, Category(number % len(Category))
        if row == UNPLACED:
            return Label(category.name, category.name, CATEGORY_COLOURS[category])
        code, subject = self._scene.subject.code.rows[row], self._scene.subject
        matrix = category == Category.VALU and subject.matrix[row] != NOT_MATRIX
        facts = {"code_object": code.code_object, "source": self._scene.source(code.source), "pc": Address(code.pc)}
        return Label(
            code.text or category.name, category.name, MATRIX_COLOUR if matrix else CATEGORY_COLOURS[category], facts
        )

    def _loop_label(self, number: int) -> Label:
        row, shade = divmod(number, len(LOOP_COLOURS))
        code = self._scene.subject.code.rows[row]
        facts = {"code_object": code.code_object, "source": self._scene.source(code.source), "pc": Address(code.pc)}
        return Label(f"loop at {code.pc:#x}", "iteration", LOOP_COLOURS[shade], facts)

    def draw(self, stage: Stage, analysed: Analysed, drawn_waves: Flags) -> None:
        scene, wanted = self._scene, self._scene.options.tracks
        instructions, states, iterations = analysed.engine.instructions, analysed.engine.states, analysed.iterations
        tables = {"instructions": instructions.wave, "states": states.wave, "loops": iterations.wave}
        counts = {kind: np.diff(bounds_of(wave, len(stage.waves))) * (kind in wanted) for kind, wave in tables.items()}
        slices = np.sum(list(counts.values()), axis=0)
        admitted = scene.budget.admit(Tier.DETAIL, slices, group=stage.cohorts) & drawn_waves
        for kind, name in (("instructions", "instructions"), ("states", "states"), ("loops", "loop iterations")):
            scene.leave_out(name, counts[kind], admitted)
        if not slices[admitted].any():
            return
        if slices[~admitted].any():
            analysed = only_instructions(analysed, admitted[instructions.wave])
            states, iterations = states.take(admitted[states.wave]), iterations.take(admitted[iterations.wave])
        # States first, so that the workers have them to encode while the instructions' labels are made.
        if "states" in wanted and len(states):
            self._draw_states(stage, states)
        if "instructions" in wanted and len(analysed.engine.instructions):
            self._draw_instructions(stage, analysed)
        if len(iterations):
            self._draw_iterations(stage, iterations)

    def _draw_instructions(self, stage: Stage, analysed: Analysed) -> None:
        table = analysed.engine.instructions
        begin, end, notes = stage.times(table.wave, table.time, table.time + table.duration)
        tracks, track = stage.tracks(table.wave, Lane.INSTRUCTIONS)
        notes += [Note("stall", table.stall, 0), Note("hidden", analysed.hidden, 0), Note("idle", analysed.idle, 0)]
        notes += stage.owners(table.wave, begin)
        waits = analysed.waits.take(begin[analysed.waits.memory] <= begin[analysed.waits.wait])
        flows = wait_flows(waits, begin, tracks, track) if len(waits) else None
        if flows:
            counter = np.full(len(table), NO_COUNTER, np.int8)
            counter[waits.memory] = waits.counter
            notes.insert(0, Note("counter", counter, NO_COUNTER, texts=[counter.name for counter in Counter]))
        label = (table.row + 1) * len(Category) + table.category
        self._scene.canvas.slices(
            Slices(tracks, track, begin, end, self._instruction_labels, label, notes, flows=flows)
        )

    def _draw_states(self, stage: Stage, states: States) -> None:
        begin, end, notes = stage.times(states.wave, states.time, states.time + states.duration)
        notes += stage.owners(states.wave, begin)
        tracks, track = stage.tracks(states.wave, Lane.STATES)
        self._scene.canvas.slices(Slices(tracks, track, begin, end, self._state_labels, states.state, notes))

    def _draw_iterations(self, stage: Stage, table: Iterations) -> None:
        begin, end, notes = stage.times(table.wave, table.begin, table.end)
        notes += [Note("iteration", table.number), *stage.owners(table.wave, begin)]
        tracks, track = stage.tracks(table.wave, Lane.LOOPS)
        label = table.head * len(LOOP_COLOURS) + table.number % len(LOOP_COLOURS)
        self._scene.canvas.slices(Slices(tracks, track, begin, end, self._loop_labels, label, notes, table.depth))
