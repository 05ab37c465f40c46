"""Draws what the traced waves did: their states, their instructions with their waits, and loop iterations."""

from dataclasses import replace
from functools import cached_property
from itertools import compress

import numpy as np

from gpu2perfetto.analysis.se_result import SeResult
from gpu2perfetto.analysis.window import only_crossings, only_instructions
from gpu2perfetto.model.se_analysis import Iterations, SeAnalysis
from gpu2perfetto.model.se_trace import States
from gpu2perfetto.model.table import Flags, Ints, distinct, run_starts
from gpu2perfetto.model.unit import Crossings, Unit, WaveCounts
from gpu2perfetto.model.wait_rules import Counter
from gpu2perfetto.perfetto.batches import ArgColumn, Slices
from gpu2perfetto.tracks import schema
from gpu2perfetto.tracks.amd.flows import flow_ids, flows_by_row
from gpu2perfetto.tracks.amd.se_tracks import SeTracks
from gpu2perfetto.tracks.amd.state_reasons import state_reasons
from gpu2perfetto.tracks.budget import Tier

NO_COUNTER = -1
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
        self._allowance = np.zeros(len(self._slices), np.int64)

    def draw(self, result: SeResult) -> None:
        se_tracks, analysis, crossings = self._tracks, result.analysis, result.crossings
        if se_tracks.capture_tracks.budget.is_limited:
            analysis, crossings = self._within_budget(analysis, crossings, result.unit)
        wants_instructions, wants_states, _ = self._wanted
        # States first, so that the workers have them to encode while the instructions' labels are made.
        if wants_states and len(analysis.se_trace.states):
            _draw_states(se_tracks, analysis.se_trace.states, analysis)
        if wants_instructions and len(analysis.se_trace.instructions):
            _draw_instructions(se_tracks, analysis, crossings, result.unit)
        if len(analysis.iterations):
            _draw_iterations(se_tracks, analysis.iterations)

    def _within_budget(self, analysis: SeAnalysis, crossings: Crossings, unit: Unit) -> tuple[SeAnalysis, Crossings]:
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
        allowance = self._allowance[waves]
        whole = slices <= allowance
        self._allowance[waves] = np.where(whole, allowance - slices, 0)
        if whole.all():
            return analysis, crossings
        kept = [np.repeat(whole & (slices > 0), of_table) for of_table in counts]
        for number in np.flatnonzero(~whole & (allowance > 0)).tolist():
            rows = [slice(*bounds[table, number : number + 2]) for table in range(len(tables))]
            times = [time[part] for (_, time), part in zip(tables, rows, strict=True)]
            until = np.sort(np.concatenate(list(compress(times, self._wanted))))[allowance[number]]
            for flags, part, time in zip(kept, rows, times, strict=True):
                flags[part] = time < until
        for name, flags in compress(zip(_NAMES.values(), kept, strict=True), self._wanted):
            self._tracks.capture_tracks.left_out[name] += len(flags) - int(np.count_nonzero(flags))
        of_instructions, of_states, of_iterations = kept
        se_trace = replace(analysis.se_trace, states=states.take(np.flatnonzero(of_states)))
        analysis = replace(analysis, se_trace=se_trace, iterations=iterations.take(np.flatnonzero(of_iterations)))
        return only_instructions(analysis, of_instructions), only_crossings(crossings, of_instructions)

    def _decide(self, present: Ints, unit: Unit) -> None:
        """Ask the budget about the cohorts of these waves. The last unit asks about all that are left."""
        se_tracks, capture_tracks = self._tracks, self._tracks.capture_tracks
        rows = self._undecided.nonzero()[0]
        if not unit.is_last:
            rows = rows[np.isin(se_tracks.cohorts[rows], se_tracks.cohorts[present], kind="table")]
        slices = self._slices[rows]
        weight = se_tracks.summary.instructions * (int(slices.sum()) / self._total if self._total else 1)
        first = None if self._first_cohorts is None else np.isin(se_tracks.cohorts[rows], self._first_cohorts)
        allowance = capture_tracks.budget.allot(Tier.DETAIL, slices, 0, se_tracks.cohorts[rows], weight, first)
        self._undecided[rows], self._allowance[rows] = False, allowance * self._drawn_waves[rows]
        capture_tracks.cut_waves += int(np.count_nonzero((self._allowance[rows] > 0) & (allowance < slices)))

    @cached_property
    def _first_cohorts(self) -> Ints | None:
        """The first cohort on each SIMD of the CU that a trace opens on."""
        se_tracks, capture_tracks = self._tracks, self._tracks.capture_tracks
        if capture_tracks.number or not (featured := capture_tracks.gpu.featured) or featured[0] != se_tracks.se:
            return None
        traced = np.flatnonzero((self._slices > 0) & (se_tracks.waves.cu == featured[1]))
        by_cohort = traced[np.argsort(se_tracks.cohorts[traced], kind="stable")]
        earliest = by_cohort[run_starts(se_tracks.waves.simd[by_cohort])]
        return se_tracks.cohorts[earliest]


def _draw_instructions(se_tracks: SeTracks, analysis: SeAnalysis, crossings: Crossings, unit: Unit) -> None:
    table = analysis.se_trace.instructions
    begin, end, arg_columns = se_tracks.times(table.wave, table.time, table.duration)
    tracks, track = se_tracks.tracks(table.wave, schema.INSTRUCTIONS)
    arg_columns += [
        ArgColumn("stall", table.stall, 0),
        ArgColumn("idle", analysis.idle, 0),
    ]
    if "hidden" in se_tracks.capture_tracks.options.tracks:
        arg_columns.insert(-1, ArgColumn("hidden", analysis.hidden, 0))
    arg_columns += se_tracks.owners(table.wave, begin)
    waits = analysis.waits.take(begin[analysis.waits.memory] <= begin[analysis.waits.wait])
    flows = None
    if len(waits) or len(crossings):
        ids = flow_ids(waits, begin, tracks, track, unit.number)
        flows = flows_by_row(len(table), waits, ids, crossings, se_tracks.first_id)
        counter = np.full(len(table), NO_COUNTER, np.int8)
        counter[waits.memory] = waits.counter
        leaving = crossings.take(crossings.is_wait == 0)
        counter[leaving.instruction] = leaving.counter
        arg_columns.insert(0, ArgColumn("counter", counter, NO_COUNTER, texts=[counter.name for counter in Counter]))
    labels, label = se_tracks.capture_tracks.labels.instructions(table, analysis.reason)
    se_tracks.capture_tracks.canvas.slices(Slices(tracks, track, begin, end, labels, label, arg_columns, flows=flows))


def _draw_states(se_tracks: SeTracks, states: States, analysis: SeAnalysis) -> None:
    begin, end, arg_columns = se_tracks.times(states.wave, states.time, states.duration)
    arg_columns += se_tracks.owners(states.wave, begin)
    tracks, track = se_tracks.tracks(states.wave, schema.STATES)
    reason = state_reasons(states, analysis.se_trace.instructions, analysis.reason)
    labels, label = se_tracks.capture_tracks.labels.states(states.state, reason)
    se_tracks.capture_tracks.canvas.slices(Slices(tracks, track, begin, end, labels, label, arg_columns))


def _draw_iterations(se_tracks: SeTracks, table: Iterations) -> None:
    begin, end, arg_columns = se_tracks.times(table.wave, table.begin, table.end - table.begin)
    arg_columns += [ArgColumn("iteration", table.number), *se_tracks.owners(table.wave, begin)]
    tracks, track = se_tracks.tracks(table.wave, schema.LOOPS)
    labels, label = se_tracks.capture_tracks.labels.iterations(table)
    se_tracks.capture_tracks.canvas.slices(Slices(tracks, track, begin, end, labels, label, arg_columns, table.depth))
