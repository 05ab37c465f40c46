"""Draws what the traced waves did: their states, their instructions with their waits, and loop iterations."""

from dataclasses import replace
from functools import cached_property
from itertools import compress

import numpy as np

from gpu2perfetto.analysis.examples import Example
from gpu2perfetto.analysis.se_result import SeResult
from gpu2perfetto.analysis.typical_iteration import MOST_HELD
from gpu2perfetto.analysis.window import only_crossings, only_instructions
from gpu2perfetto.model.se_analysis import Iterations, SeAnalysis, Waits
from gpu2perfetto.model.se_trace import Instructions, States
from gpu2perfetto.model.table import Flags, Ints, distinct, run_starts
from gpu2perfetto.model.unit import Crossings, Unit, WaveCounts
from gpu2perfetto.model.wait_rules import Counter
from gpu2perfetto.perfetto.batches import ArgColumn, Flows, Slices
from gpu2perfetto.tracks import schema
from gpu2perfetto.tracks.amd import flows
from gpu2perfetto.tracks.amd.flows import ExampleFlows
from gpu2perfetto.tracks.amd.se_tracks import SeTracks
from gpu2perfetto.tracks.amd.state_reasons import state_reasons
from gpu2perfetto.tracks.budget import Tier

NO_COUNTER = -1
_COUNTER_NAMES = [counter.name for counter in Counter]
_NAMES = {"instructions": "instructions", "states": "states", "loops": "loop iterations"}  # of each kind of track


class DetailDrawer:
    """Draws the detail of one SE, a unit at a time.

    The budget decides on a cohort of waves when the first of them comes up, by their counts in the whole SE. So a wave
    is kept whole or not at all, unless it could never fit. Then its beginning is kept.
    """

    def __init__(self, se_tracks: SeTracks, counts: WaveCounts, drawn_waves: Flags) -> None:
        self._tracks, self._drawn_waves = se_tracks, drawn_waves
        self._wanted = [kind in se_tracks.capture_tracks.options.tracks for kind in _NAMES]
        self._slices = np.dot(self._wanted, np.array([counts.instructions, counts.states, counts.iterations]))
        self._total, self._undecided = int(self._slices.sum()), self._slices > 0
        self._slices_left = np.zeros(len(self._slices), np.int64)
        self.has_detail = drawn_waves.copy()  # of each wave: the budget keeps all of its detail
        self._drawn_examples: list[Ints] = []  # their flows
        self._iterations: list[tuple[Iterations, Ints]] = []  # those that may be the typical one, with their flows

    def draw(self, result: SeResult) -> None:
        se_tracks, analysis, crossings = self._tracks, result.analysis, result.crossings
        capture_tracks = se_tracks.capture_tracks
        numbers = capture_tracks.instructions + result.examples
        examples = ExampleFlows(result.examples, flows.example_flow(capture_tracks.number, numbers))
        may_be_typical = capture_tracks.instructions < MOST_HELD
        capture_tracks.instructions += len(analysis.se_trace.instructions)
        if capture_tracks.budget.is_limited and (kept := self._within_budget(analysis, result.unit)):
            analysis, crossings, examples = _kept_part(analysis, crossings, examples, *kept)
        wants_instructions, wants_states, _ = self._wanted
        # States first, so that the workers have them to encode while the instructions' labels are made.
        if wants_states and len(analysis.se_trace.states):
            _draw_states(se_tracks, analysis.se_trace.states, analysis)
        if wants_instructions and len(analysis.se_trace.instructions):
            _draw_instructions(se_tracks, analysis, crossings, examples, result.unit.number)
            self._drawn_examples.append(examples.id)
        if len(analysis.iterations):
            _draw_iterations(se_tracks, analysis.iterations, self._flows_of(analysis.iterations, may_be_typical))

    def _flows_of(self, iterations: Iterations, may_be_typical: bool) -> Flows | None:
        if not may_be_typical:
            return None
        capture_tracks, positions = self._tracks.capture_tracks, np.arange(len(iterations) + 1, dtype=np.int32)
        first = flows.FIRST_ITERATION + capture_tracks.number * flows.IDS_PER_CAPTURE + capture_tracks.iterations
        capture_tracks.iterations += len(iterations)
        self._iterations.append((iterations, ids := np.add(positions[:-1], first, dtype=np.int64)))
        return Flows(positions, ids)

    def iteration_flow(self, wave_slot: int, begin: int, end: int) -> int | None:
        """Find the flow of an iteration, if that was drawn."""
        for table, ids in self._iterations:
            found = (
                (table.begin == begin) & (table.end == end) & (self._tracks.waves.wave_slot[table.wave] == wave_slot)
            )
            if found.any():
                return int(ids[found.argmax()])
        return None

    def lacks(self, example: Example) -> bool:
        """Tell whether the budget left out an example's slice."""
        flow = flows.example_flow(self._tracks.capture_tracks.number, example.number)
        is_cut = self._wanted[0] and self._tracks.capture_tracks.left_out["instructions"] > 0
        return is_cut and not any(flow in ids for ids in self._drawn_examples)

    def draw_example(self, example: Example) -> None:
        """Draw one instruction that the budget left out."""
        se_tracks, capture_tracks = self._tracks, self._tracks.capture_tracks
        table = Instructions.of(*(np.array([getattr(example, name)]) for name in Instructions.__match_args__))
        idle, hidden, reason = np.array([[example.idle], [example.hidden], [example.reason]], np.int32)
        ids = flows.example_flow(capture_tracks.number, example.number) + np.arange(flows.ARROWS_TO_EXAMPLE)
        batch = _instruction_slices(se_tracks, table, idle, hidden, reason)
        capture_tracks.canvas.slices(replace(batch, flows=Flows(np.array([0, len(ids)], np.int32), ids)))
        capture_tracks.left_out["instructions"] -= 1
        self._drawn_examples.append(ids)

    def _within_budget(self, analysis: SeAnalysis, unit: Unit) -> list[Flags] | None:
        """Choose among the instructions, the states and the iterations. None stands for all of them."""
        instructions, states, iterations = analysis.se_trace.instructions, analysis.se_trace.states, analysis.iterations
        tables = [
            (instructions.wave, instructions.time),
            (states.wave, states.time),
            (iterations.wave, iterations.begin),
        ]
        waves = distinct(np.concatenate([wave[run_starts(wave)] for wave, _ in tables]))
        bounds = np.array([np.append(wave.searchsorted(waves), len(wave)) for wave, _ in tables])
        counts = np.diff(bounds)
        slices = np.dot(self._wanted, counts)
        self._decide(waves[slices > 0], unit)
        allowed = self._slices_left[waves]
        whole = slices <= allowed
        self._slices_left[waves] = np.where(whole, allowed - slices, 0)
        if whole.all():
            return None
        kept = [np.repeat(whole & (slices > 0), of_table) for of_table in counts]
        for number in np.flatnonzero(~whole & (allowed > 0)).tolist():
            rows = [slice(*bounds[table, number : number + 2]) for table in range(len(tables))]
            times = [time[part] for (_, time), part in zip(tables, rows, strict=True)]
            until = np.sort(np.concatenate(list(compress(times, self._wanted))))[allowed[number]]
            for flags, part, time in zip(kept, rows, times, strict=True):
                flags[part] = time < until
        for name, flags in compress(zip(_NAMES.values(), kept, strict=True), self._wanted):
            self._tracks.capture_tracks.left_out[name] += len(flags) - int(np.count_nonzero(flags))
        return kept

    def _decide(self, present: Ints, unit: Unit) -> None:
        """Ask the budget about the cohorts of these waves. The last unit asks about all that are left."""
        se_tracks, capture_tracks = self._tracks, self._tracks.capture_tracks
        rows = self._undecided.nonzero()[0]
        if not unit.is_last:
            rows = rows[np.isin(se_tracks.cohorts[rows], se_tracks.cohorts[present], kind="table")]
        slices = self._slices[rows]
        weight = se_tracks.summary.instructions * (int(slices.sum()) / self._total if self._total else 1)
        first = None if self._first_cohorts is None else np.isin(se_tracks.cohorts[rows], self._first_cohorts)
        allowed = capture_tracks.budget.allot(Tier.DETAIL, slices, 0, se_tracks.cohorts[rows], weight, first)
        self._undecided[rows], self._slices_left[rows] = False, allowed * self._drawn_waves[rows]
        self.has_detail[rows] = self._slices_left[rows] == slices
        capture_tracks.cut_waves += int(np.count_nonzero((self._slices_left[rows] > 0) & (allowed < slices)))

    @cached_property
    def _first_cohorts(self) -> Ints | None:
        """These are the first cohorts on the SIMDs of the CU that a trace opens on."""
        se_tracks, capture_tracks = self._tracks, self._tracks.capture_tracks
        if capture_tracks.number or not (featured := capture_tracks.gpu.featured) or featured[0] != se_tracks.se:
            return None
        traced = np.flatnonzero((self._slices > 0) & (se_tracks.waves.cu == featured[1]))
        by_cohort = traced[np.argsort(se_tracks.cohorts[traced], kind="stable")]
        earliest = by_cohort[run_starts(se_tracks.waves.simd[by_cohort])]
        return se_tracks.cohorts[earliest]


def _kept_part(
    analysis: SeAnalysis, crossings: Crossings, examples: ExampleFlows, *kept: Flags
) -> tuple[SeAnalysis, Crossings, ExampleFlows]:
    instructions, states, iterations = kept
    se_trace = replace(analysis.se_trace, states=analysis.se_trace.states.take(states))
    analysis = replace(analysis, se_trace=se_trace, iterations=analysis.iterations.take(iterations))
    examples = examples.take(instructions[examples.instruction])
    examples.instruction = np.flatnonzero(instructions).searchsorted(examples.instruction)
    return only_instructions(analysis, instructions), only_crossings(crossings, instructions), examples


def _instruction_slices(se_tracks: SeTracks, table: Instructions, idle: Ints, hidden: Ints, reason: Ints) -> Slices:
    begin, end, arg_columns = se_tracks.times(table.wave, table.time, table.duration)
    tracks, track = se_tracks.tracks(table.wave, schema.INSTRUCTIONS)
    arg_columns.append(ArgColumn("stall", table.stall, 0))
    if "hidden" in se_tracks.capture_tracks.options.tracks:
        arg_columns.append(ArgColumn("hidden", hidden, 0))
    arg_columns += [ArgColumn("idle", idle, 0), *se_tracks.owners(table.wave, begin)]
    return Slices(tracks, track, begin, end, *se_tracks.capture_tracks.labels.instructions(table, reason), arg_columns)


def _draw_instructions(
    se_tracks: SeTracks, analysis: SeAnalysis, crossings: Crossings, examples: ExampleFlows, unit: int
) -> None:
    table = analysis.se_trace.instructions
    batch = _instruction_slices(se_tracks, table, analysis.idle, analysis.hidden, analysis.reason)
    waits = analysis.waits.take(batch.begin[analysis.waits.memory] <= batch.begin[analysis.waits.wait])
    ids = np.empty(0, np.int64)
    if len(waits) or len(crossings):
        ids = flows.flow_ids(waits, batch.begin, batch.tracks, batch.track, unit)
        batch.arg_columns = [_wait_counters(len(table), waits, crossings), *batch.arg_columns]
    batch.flows = flows.flows_by_row(len(table), waits, ids, crossings, se_tracks.first_id, examples)
    se_tracks.capture_tracks.canvas.slices(batch)


def _wait_counters(instructions: int, waits: Waits, crossings: Crossings) -> ArgColumn:
    """Make the argument that says through which counter a wait covered each memory instruction."""
    counter = np.full(instructions, NO_COUNTER, np.int8)
    counter[waits.memory] = waits.counter
    leaving = crossings.take(crossings.is_wait == 0)
    counter[leaving.instruction] = leaving.counter
    return ArgColumn("counter", counter, NO_COUNTER, texts=_COUNTER_NAMES)


def _draw_states(se_tracks: SeTracks, states: States, analysis: SeAnalysis) -> None:
    begin, end, arg_columns = se_tracks.times(states.wave, states.time, states.duration)
    arg_columns += se_tracks.owners(states.wave, begin)
    tracks, track = se_tracks.tracks(states.wave, schema.STATES)
    reason = state_reasons(states, analysis.se_trace.instructions, analysis.reason)
    labels, label = se_tracks.capture_tracks.labels.states(states.state, reason)
    se_tracks.capture_tracks.canvas.slices(Slices(tracks, track, begin, end, labels, label, arg_columns))


def _draw_iterations(se_tracks: SeTracks, table: Iterations, arrows: Flows | None) -> None:
    begin, end, arg_columns = se_tracks.times(table.wave, table.begin, table.end - table.begin)
    arg_columns += [ArgColumn("iteration", table.number), *se_tracks.owners(table.wave, begin)]
    tracks, track = se_tracks.tracks(table.wave, schema.LOOPS)
    labels, label = se_tracks.capture_tracks.labels.iterations(table)
    se_tracks.capture_tracks.canvas.slices(
        Slices(tracks, track, begin, end, labels, label, arg_columns, table.depth, arrows)
    )
