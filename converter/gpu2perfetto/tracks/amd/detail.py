"""Draws the lanes below a wave: instructions with their waits, states, and loop iterations."""

import numpy as np

from gpu2perfetto.analysis.matrix_unit import NOT_MATRIX
from gpu2perfetto.analysis.wait_rules import Counter
from gpu2perfetto.analysis.window import only_instructions
from gpu2perfetto.model.code import UNPLACED
from gpu2perfetto.model.se_analysis import Iterations, SeAnalysis
from gpu2perfetto.model.se_trace import Category, State, States
from gpu2perfetto.model.table import Flags, bounds_of
from gpu2perfetto.perfetto import colours
from gpu2perfetto.perfetto.batches import ArgColumn, Slices
from gpu2perfetto.perfetto.labels import Address, Label, Labels
from gpu2perfetto.tracks.amd.flows import wait_flows
from gpu2perfetto.tracks.amd.layout import CaptureTracks, Lane, SeTracks
from gpu2perfetto.tracks.budget import Tier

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

    def __init__(self, capture_tracks: CaptureTracks) -> None:
        self._capture_tracks = capture_tracks
        self._instruction_labels = Labels(
            (len(capture_tracks.loaded.code) + 1) * len(Category), self._instruction_label
        )
        self._loop_labels = Labels(len(capture_tracks.loaded.code) * len(LOOP_COLOURS), self._loop_label)
        self._state_labels = Labels.of([Label(state.name, colour=STATE_COLOURS[state]) for state in State])

    def _instruction_label(self, number: int) -> Label:
        row, category = number // len(Category) - 1, Category(number % len(Category))
        if row == UNPLACED:
            return Label(category.name, category.name, CATEGORY_COLOURS[category])
        code, loaded = self._capture_tracks.loaded.code.rows[row], self._capture_tracks.loaded
        matrix = category == Category.VALU and loaded.matrix[row] != NOT_MATRIX
        args = {
            "code_object": code.code_object,
            "source": self._capture_tracks.source(code.source),
            "pc": Address(code.pc),
        }
        return Label(
            code.text or category.name, category.name, MATRIX_COLOUR if matrix else CATEGORY_COLOURS[category], args
        )

    def _loop_label(self, number: int) -> Label:
        row, shade = divmod(number, len(LOOP_COLOURS))
        code = self._capture_tracks.loaded.code.rows[row]
        args = {
            "code_object": code.code_object,
            "source": self._capture_tracks.source(code.source),
            "pc": Address(code.pc),
        }
        return Label(f"loop at {code.pc:#x}", "iteration", LOOP_COLOURS[shade], args)

    def draw(self, se_tracks: SeTracks, analysis: SeAnalysis, drawn_waves: Flags) -> None:
        capture_tracks, wanted = self._capture_tracks, self._capture_tracks.options.tracks
        instructions, states, iterations = analysis.se_trace.instructions, analysis.se_trace.states, analysis.iterations
        tables = {"instructions": instructions.wave, "states": states.wave, "loops": iterations.wave}
        counts = {
            kind: np.diff(bounds_of(wave, len(se_tracks.waves))) * (kind in wanted) for kind, wave in tables.items()
        }
        slices = np.sum(list(counts.values()), axis=0)
        admitted = capture_tracks.budget.admit(Tier.DETAIL, slices, group=se_tracks.cohorts) & drawn_waves
        for kind, name in (("instructions", "instructions"), ("states", "states"), ("loops", "loop iterations")):
            capture_tracks.leave_out(name, counts[kind], admitted)
        if not slices[admitted].any():
            return
        if slices[~admitted].any():
            analysis = only_instructions(analysis, admitted[instructions.wave])
            states, iterations = states.take(admitted[states.wave]), iterations.take(admitted[iterations.wave])
        # States first, so that the workers have them to encode while the instructions' labels are made.
        if "states" in wanted and len(states):
            self._draw_states(se_tracks, states)
        if "instructions" in wanted and len(analysis.se_trace.instructions):
            self._draw_instructions(se_tracks, analysis)
        if len(iterations):
            self._draw_iterations(se_tracks, iterations)

    def _draw_instructions(self, se_tracks: SeTracks, analysis: SeAnalysis) -> None:
        table = analysis.se_trace.instructions
        begin, end, arg_columns = se_tracks.times(table.wave, table.time, table.time + table.duration)
        tracks, track = se_tracks.tracks(table.wave, Lane.INSTRUCTIONS)
        arg_columns += [
            ArgColumn("stall", table.stall, 0),
            ArgColumn("hidden", analysis.hidden, 0),
            ArgColumn("idle", analysis.idle, 0),
        ]
        arg_columns += se_tracks.owners(table.wave, begin)
        waits = analysis.waits.take(begin[analysis.waits.memory] <= begin[analysis.waits.wait])
        flows = wait_flows(waits, begin, tracks, track) if len(waits) else None
        if flows:
            counter = np.full(len(table), NO_COUNTER, np.int8)
            counter[waits.memory] = waits.counter
            arg_columns.insert(
                0, ArgColumn("counter", counter, NO_COUNTER, texts=[counter.name for counter in Counter])
            )
        label = (table.row + 1) * len(Category) + table.category
        self._capture_tracks.canvas.slices(
            Slices(tracks, track, begin, end, self._instruction_labels, label, arg_columns, flows=flows)
        )

    def _draw_states(self, se_tracks: SeTracks, states: States) -> None:
        begin, end, arg_columns = se_tracks.times(states.wave, states.time, states.time + states.duration)
        arg_columns += se_tracks.owners(states.wave, begin)
        tracks, track = se_tracks.tracks(states.wave, Lane.STATES)
        self._capture_tracks.canvas.slices(
            Slices(tracks, track, begin, end, self._state_labels, states.state, arg_columns)
        )

    def _draw_iterations(self, se_tracks: SeTracks, table: Iterations) -> None:
        begin, end, arg_columns = se_tracks.times(table.wave, table.begin, table.end)
        arg_columns += [ArgColumn("iteration", table.number), *se_tracks.owners(table.wave, begin)]
        tracks, track = se_tracks.tracks(table.wave, Lane.LOOPS)
        label = table.head * len(LOOP_COLOURS) + table.number % len(LOOP_COLOURS)
        self._capture_tracks.canvas.slices(
            Slices(tracks, track, begin, end, self._loop_labels, label, arg_columns, table.depth)
        )
