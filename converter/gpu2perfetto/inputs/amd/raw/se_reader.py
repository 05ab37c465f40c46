"""Decodes and stitches one stream."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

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
from gpu2perfetto.inputs.amd.se_records import Tally
from gpu2perfetto.inputs.amd.sqtt import stream
from gpu2perfetto.inputs.amd.sqtt.instrumentation import read_instrumentation
from gpu2perfetto.inputs.amd.sqtt.traced import Anchors, TracedWaves
from gpu2perfetto.inputs.files import File
from gpu2perfetto.light_dataclass import light_dataclass
from gpu2perfetto.model.capture import Kernel, WaveFilter
from gpu2perfetto.model.code import UNPLACED
from gpu2perfetto.model.markers import Markers
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.se_reader import WaveBatch, in_batches
from gpu2perfetto.model.se_trace import Category, Counters, Event, Instructions, OtherSimd, SeTrace, States, Waves
from gpu2perfetto.model.table import Flags, Ints

Loads: TypeAlias = Sequence[Sequence[CodeLoad]]  # as `resolve` takes them


@light_dataclass
class StreamContext:
    """What all streams of a capture share. `kernel_of` has a position in `kernels` for each entry pc."""

    program: Program
    kernels: list[Kernel]
    kernel_of: dict[Pc, int]
    chip: str
    marker_tables: MarkerTables


@light_dataclass
class RawRecords:
    """What was decoded for one SE of one capture. `traced` are waves of `source`, whose rows in `waves` are `rows`.

    `losses` has the sorted times of packet loss.
    """

    se: int
    file: str
    source: stream.DecodedStream
    loads: Loads
    waves: Waves
    traced: TracedWaves
    rows: Ints
    counters: Counters
    other_simd: OtherSimd
    events: list[Event]
    losses: Ints
    problems: list[Problem]
    markers: Callable[[Flags], Callable[[], Iterator[Markers]]]  # given the waves that are wanted


def open_stream(file: File, se: int, loads: Loads, context: StreamContext, keep: WaveFilter) -> "RawSe":
    words = Words()
    decoded = stream.decode(file, lambda batch: words.add(**batch))
    records, traced = decoded.records, decoded.traced.waves
    waves, row_of_lifetime = _waves(records.lifetimes.drain(), loads, context)
    counters, other_simd = _counters(decoded), OtherSimd(**records.other_simd.drain())
    last_times = np.array([records.last_end]), counters.time, other_simd.time, words.last_times
    waves = se_records.ended_at_last_seen(waves, last_times)
    times, types = records.events.drain().values()
    losses = np.sort(times[types == EventType.PACKET_LOSS])
    events = se_records.events_of(times, types) + _launches(records.launches.drain(), loads, context)

    def markers(kept: Flags) -> Callable[[], Iterator[Markers]]:
        return context.marker_tables.decoder(words, waves, kept, losses, file.name)

    tables = waves, traced, row_of_lifetime[traced.lifetime], counters, other_simd, events, losses
    return RawSe(RawRecords(se, file.name, decoded, loads, *tables, decoded.problems, markers), context.program, keep)


def _waves(lifetimes: dict[str, Ints], loads: Loads, context: StreamContext) -> tuple[Waves, Ints]:
    entries, entry = resolve(lifetimes["address"], lifetimes["begin"], loads)
    kernels = np.array([context.kernel_of.get(pc, context.kernel_of[NULL_PC]) for pc in entries], np.int64)
    return waves_of(lifetimes, kernels[entry])


def _counters(decoded: stream.DecodedStream) -> Counters:
    if not decoded.records.perf.count:
        return Counters.empty()
    intervals = read_instrumentation(decoded.records.userdata.drain()).intervals
    return counters_from_samples(decoded.records.perf.drain(), intervals)


class _Faults(NamedTuple):
    """What went wrong in one batch."""

    negative_durations: Tally
    misfits: Tally
    unplaced: Tally


class RawSe:
    """The SeReader of a decoded stream, which stitches each batch of waves to the code."""

    def __init__(self, records: RawRecords, program: Program, keep: WaveFilter) -> None:
        self._records, self._program, self._kept = records, program, keep(records.waves)
        order = np.argsort(records.rows, kind="stable")
        order = order[self._kept[records.rows[order]]]
        self._batches = [order[part] for part in in_batches(records.traced.entries[order])]
        self._faults: dict[int, _Faults] = {}

    @property
    def batches(self) -> int:
        return len(self._batches)

    def size(self, batch: int) -> int:
        return int(self._records.traced.entries[self._batches[batch]].sum())

    def read(self, batch: int) -> WaveBatch:
        records, program, source = self._records, self._program, self._records.source
        traced = records.traced.take(self._batches[batch])
        waves = records.waves.take(records.rows[self._batches[batch]])
        instructions, states, negative_spans = source.traced.tables(traced)
        negative_durations = se_records.negative_durations(instructions, negative_spans)
        anchored, targets = _anchored(traced, waves, source.traced.anchors(traced), records.loads, program)
        generation, no_barrier_waits = source.dialect.generation, source.records.no_barrier_waits
        misfits, waits = stitching.stitch(program, instructions, anchored, generation, no_barrier_waits)
        self._faults[batch] = _Faults(
            negative_durations,
            stitching.misfit_tally(program, instructions, misfits),
            _unplaced(instructions, targets, program),
        )
        if len(records.losses):
            stitching.withdraw_after_loss(program, instructions, waves, records.losses)
        return WaveBatch(waves.begin, *stitching.with_silent_waits(instructions, states, waits))

    def finish(self) -> tuple[SeTrace, list[Ints]]:
        records, file = self._records, self._records.file
        negative, misfits, unplaced = map(Tally.joined, zip(*map(self._faults.get, range(self.batches)), strict=True))
        problems = [
            *records.problems,
            *se_records.loss_problems(records.losses, file),
            *se_records.wave_problems(records.waves, file),
            *se_records.negative_duration_problems(negative, file),
            *(stitching.misfit_problems(misfits, file) or se_records.no_code_problems(unplaced, file, partial=False)),
        ]
        tables = Instructions.empty(), States.empty(), records.counters, records.other_simd, records.events
        se_trace = SeTrace(records.se, records.waves, self._kept, *tables, problems, records.markers(self._kept))
        return se_trace, [records.rows[batch] for batch in self._batches]


def _anchored(
    traced: TracedWaves, waves: Waves, anchors: Anchors, loads: Loads, program: Program
) -> tuple[stitching.Traced, list[Pc]]:
    pcs, position = resolve(anchors.address, anchors.time, loads)
    rows = np.array([program.row_of(pc) for pc in pcs], np.int64)[position]
    bounds, anchor_bounds = (np.append(0, np.cumsum(counts)) for counts in (traced.entries, traced.anchors))
    entry = np.minimum(anchors.entry, np.repeat(traced.entries, traced.anchors))
    record = np.maximum.accumulate(np.repeat(bounds[:-1], traced.anchors) + entry)
    return stitching.Traced(waves.end, bounds, anchor_bounds, record, rows), pcs


def _unplaced(instructions: Instructions, targets: list[Pc], program: Program) -> Tally:
    """The instructions with no pc, and the reason for that if it is not a misfit."""
    if instructions.row.min(initial=0) != UNPLACED:
        return Tally()
    unplaced = (instructions.row == UNPLACED) & ~np.isin(instructions.category, (Category.CONTEXT, Category.NONE))
    missing = next((pc for pc in targets if pc != NULL_PC and program.row_of(pc) == UNPLACED), None)
    if missing is None:
        why = "the stream does not say where their wave was"
    elif missing.code_object:
        why = f"there is no code for {missing.address:#x} of code object {missing.code_object}; "
        why += "add its .out file or the dispatch's code.json, or use --code-object FILE"
    else:
        why = f"no known code is loaded at {missing.address:#x}; use --code-object FILE@ADDRESS"
    return Tally(int(unplaced.sum()), int(instructions.time[unplaced.argmax()]), why)


def _launches(launches: dict[str, Ints], loads: Loads, context: StreamContext) -> list[Event]:
    pcs, position = resolve(launches["address"], launches["time"], loads)
    events = []
    for row, time in enumerate(launches["time"].tolist()):
        kernel = context.kernels[context.kernel_of.get(pcs[position[row]], context.kernel_of[NULL_PC])]
        resources = launch_resources(launches, row, context.chip)
        events.append(Event(time, "dispatch", {"kernel": kernel.name, **resources}))
    return events
