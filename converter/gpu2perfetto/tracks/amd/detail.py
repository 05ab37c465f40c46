"""Draws what the traced waves did: their states, their instructions with their waits, and loop iterations."""

import numpy as np

from gpu2perfetto.analysis.wait_rules import Counter
from gpu2perfetto.analysis.window import only_instructions
from gpu2perfetto.model.se_analysis import Iterations, SeAnalysis
from gpu2perfetto.model.se_trace import States
from gpu2perfetto.model.table import Flags, bounds_of
from gpu2perfetto.perfetto.batches import ArgColumn, Slices
from gpu2perfetto.tracks import schema
from gpu2perfetto.tracks.amd.flows import wait_flows
from gpu2perfetto.tracks.amd.se_tracks import SeTracks
from gpu2perfetto.tracks.amd.state_reasons import state_reasons
from gpu2perfetto.tracks.budget import Tier

NO_COUNTER = -1


def draw_detail(se_tracks: SeTracks, analysis: SeAnalysis, drawn_waves: Flags) -> None:
    capture_tracks, wanted = se_tracks.capture_tracks, se_tracks.capture_tracks.options.tracks
    instructions, states, iterations = analysis.se_trace.instructions, analysis.se_trace.states, analysis.iterations
    tables = {"instructions": instructions.wave, "states": states.wave, "loops": iterations.wave}
    counts = {kind: np.diff(bounds_of(wave, len(se_tracks.waves))) * (kind in wanted) for kind, wave in tables.items()}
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
        _draw_states(se_tracks, states, analysis)
    if "instructions" in wanted and len(analysis.se_trace.instructions):
        _draw_instructions(se_tracks, analysis)
    if len(iterations):
        _draw_iterations(se_tracks, iterations)


def _draw_instructions(se_tracks: SeTracks, analysis: SeAnalysis) -> None:
    table = analysis.se_trace.instructions
    begin, end, arg_columns = se_tracks.times(table.wave, table.time, table.time + table.duration)
    tracks, track = se_tracks.tracks(table.wave, schema.INSTRUCTIONS)
    arg_columns += [
        ArgColumn("stall", table.stall, 0),
        ArgColumn("idle", analysis.idle, 0),
    ]
    if "hidden" in se_tracks.capture_tracks.options.tracks:
        arg_columns.insert(-1, ArgColumn("hidden", analysis.hidden, 0))
    arg_columns += se_tracks.owners(table.wave, begin)
    waits = analysis.waits.take(begin[analysis.waits.memory] <= begin[analysis.waits.wait])
    flows = wait_flows(waits, begin, tracks, track) if len(waits) else None
    if flows:
        counter = np.full(len(table), NO_COUNTER, np.int8)
        counter[waits.memory] = waits.counter
        arg_columns.insert(0, ArgColumn("counter", counter, NO_COUNTER, texts=[counter.name for counter in Counter]))
    labels, label = se_tracks.capture_tracks.labels.instructions(table, analysis.reason)
    se_tracks.capture_tracks.canvas.slices(Slices(tracks, track, begin, end, labels, label, arg_columns, flows=flows))


def _draw_states(se_tracks: SeTracks, states: States, analysis: SeAnalysis) -> None:
    begin, end, arg_columns = se_tracks.times(states.wave, states.time, states.time + states.duration)
    arg_columns += se_tracks.owners(states.wave, begin)
    tracks, track = se_tracks.tracks(states.wave, schema.STATES)
    reason = state_reasons(states, analysis.se_trace.instructions, analysis.reason)
    labels, label = se_tracks.capture_tracks.labels.states(states.state, reason)
    se_tracks.capture_tracks.canvas.slices(Slices(tracks, track, begin, end, labels, label, arg_columns))


def _draw_iterations(se_tracks: SeTracks, table: Iterations) -> None:
    begin, end, arg_columns = se_tracks.times(table.wave, table.begin, table.end)
    arg_columns += [ArgColumn("iteration", table.number), *se_tracks.owners(table.wave, begin)]
    tracks, track = se_tracks.tracks(table.wave, schema.LOOPS)
    labels, label = se_tracks.capture_tracks.labels.iterations(table)
    se_tracks.capture_tracks.canvas.slices(Slices(tracks, track, begin, end, labels, label, arg_columns, table.depth))
