"""Decodes and stitches one stream."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpu2perfetto.inputs.amd import se_records
from gpu2perfetto.inputs.amd.addresses import NULL_PC, CodeLoad, Pc, resolve
from gpu2perfetto.inputs.amd.code import stitching
from gpu2perfetto.inputs.amd.code.program import Program
from gpu2perfetto.inputs.amd.events import EventType
from gpu2perfetto.inputs.amd.markers.tables import MarkerTables
from gpu2perfetto.inputs.amd.markers.words import Words
from gpu2perfetto.inputs.amd.raw.perf import counters_from_samples
from gpu2perfetto.inputs.amd.raw.survey import launch_resources, waves_of
from gpu2perfetto.inputs.amd.sqtt import stream
from gpu2perfetto.inputs.amd.sqtt.instrumentation import read_instrumentation
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.capture import Kernel, WaveFilter
from gpu2perfetto.model.code import UNPLACED
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.se_trace import Category, Event, Instructions, OtherSimd, SeTrace, Waves
from gpu2perfetto.model.table import Ints, Table, ranges
from gpu2perfetto.text import counted


@dataclass(frozen=True)
class StreamContext:
    """What all streams of a capture share. `kernel_of` has a position in `kernels` for each entry pc."""

    program: Program
    kernels: list[Kernel]
    kernel_of: dict[Pc, int]
    chip: str
    marker_tables: MarkerTables


@dataclass(frozen=True)
class _Traced(Table):
    """The recorder's table of traced waves."""

    wave: Ints
    begin: Ints
    first_entry: Ints
    entries: Ints
    first_span: Ints
    spans: Ints
    first_anchor: Ints
    anchors: Ints


def read_se(
    file: File, se: int, loads: Sequence[Sequence[CodeLoad]], context: StreamContext, keep: WaveFilter
) -> SeTrace:
    words = Words()
    decoded = stream.decode(file, lambda batch: words.add(**batch))
    records = decoded.records
    lifetimes = records.lifetimes.drain()
    entries, entry = resolve(lifetimes["address"], lifetimes["begin"], loads)
    kernels = np.array([context.kernel_of.get(pc, context.kernel_of[NULL_PC]) for pc in entries], np.int64)
    waves, row_of_lifetime = waves_of(lifetimes, kernels[entry])

    lifetime, *columns = records.traced.drain().values()
    traced = _Traced(row_of_lifetime[lifetime], *columns)
    traced = traced.take(np.argsort(traced.wave, kind="stable"))
    traced = traced.take(keep(waves)[traced.wave])
    instructions = records.instructions(traced.wave, traced.first_entry, traced.entries)
    states, negative_spans = records.states(traced.wave, traced.begin, traced.first_span, traced.spans)

    counters = counters_from_samples(records.perf.drain(), read_instrumentation(records.userdata.drain()).intervals)
    other_simd = OtherSimd(**records.other_simd.drain())
    ends = instructions.time + instructions.duration if not waves.finished.all() else instructions.time[:0]
    waves = se_records.ended_at_last_seen(waves, [ends, counters.time, other_simd.time, words.last_times])
    times, types = records.events.drain().values()
    losses = np.sort(times[types == EventType.PACKET_LOSS])
    problems = [
        *decoded.problems,
        *se_records.loss_problems(losses, file.name),
        *se_records.wave_problems(waves, file.name),
    ]
    problems += se_records.negative_durations(instructions, negative_spans, file.name)

    anchored, targets = _anchored(traced, waves, records.anchors.drain(), loads, context.program)
    generation = decoded.dialect.generation
    misfits, waits = stitching.stitch(context.program, instructions, anchored, generation, records.no_barrier_waits)
    problems += stitching.misfit_problems(context.program, instructions, misfits, file.name)
    problems += [] if len(misfits["record"]) else _unplaced(instructions, targets, context.program, file)
    stitching.withdraw_after_loss(context.program, instructions, waves, losses)
    instructions, states = stitching.with_silent_waits(instructions, states, waits)

    events = se_records.events_of(times, types) + _launches(records.launches.drain(), decoded, loads, context)
    kept = keep(waves)
    markers = context.marker_tables.decoder(words, waves, kept, losses, file.name)
    return SeTrace(se, waves, kept, instructions, states, counters, other_simd, events, problems, markers)


def _anchored(
    traced: _Traced, waves: Waves, anchors: dict[str, Ints], loads: Sequence[Sequence[CodeLoad]], program: Program
) -> tuple[stitching.Traced, list[Pc]]:
    entry, address, time = (column[ranges(traced.first_anchor, traced.anchors)] for column in anchors.values())
    pcs, position = resolve(address, time, loads)
    rows = np.array([program.row_of(pc) for pc in pcs], np.int64)[position]
    bounds, anchor_bounds = (np.append(0, np.cumsum(counts)) for counts in (traced.entries, traced.anchors))
    record = np.repeat(bounds[:-1], traced.anchors) + np.minimum(entry, np.repeat(traced.entries, traced.anchors))
    return stitching.Traced(waves.end[traced.wave], bounds, anchor_bounds, np.maximum.accumulate(record), rows), pcs


def _unplaced(instructions: Instructions, targets: list[Pc], program: Program, file: File) -> list[Problem]:
    """Says why instructions have no pc, where the reason is not a misfit."""
    if instructions.row.min(initial=0) != UNPLACED:
        return []
    unplaced = (instructions.row == UNPLACED) & ~np.isin(instructions.category, (Category.CONTEXT, Category.NONE))
    if not (count := int(unplaced.sum())):
        return []
    missing = next((pc for pc in targets if pc != NULL_PC and program.row_of(pc) == UNPLACED), None)
    if missing is None:
        why = "the stream does not say where their wave was"
    elif missing.code_object:
        why = f"there is no code for {missing.address:#x} of code object {missing.code_object}; "
        why += "add its .out file or the dispatch's code.json, or use --code-object FILE"
    else:
        why = f"no known code is loaded at {missing.address:#x}; use --code-object FILE@ADDRESS"
    cause = f"{counted(count, 'instruction')} with no pc, named by class: {why}"
    return [Problem("no_code", cause, file.name, count, cycle=int(instructions.time[unplaced.argmax()]))]


def _launches(
    launches: dict[str, Ints],
    decoded: stream.DecodedStream,
    loads: Sequence[Sequence[CodeLoad]],
    context: StreamContext,
) -> list[Event]:
    pcs, position = resolve(launches["address"], launches["time"], loads)
    events = []
    for row, time in enumerate(launches["time"].tolist()):
        kernel = context.kernels[context.kernel_of.get(pcs[position[row]], context.kernel_of[NULL_PC])]
        resources = launch_resources(launches, row, decoded.dialect, context.chip)
        events.append(Event(time, "dispatch", {"kernel": kernel.name, **resources}))
    return events
