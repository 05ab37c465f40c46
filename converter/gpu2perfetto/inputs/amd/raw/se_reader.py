"""Reads one stream as an SE."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from gpu2perfetto.inputs.amd import se_records
from gpu2perfetto.inputs.amd.addresses import NULL_PC, Pc, resolve
from gpu2perfetto.inputs.amd.code.program import Program
from gpu2perfetto.inputs.amd.events import EventType
from gpu2perfetto.inputs.amd.markers.tables import MarkerTables
from gpu2perfetto.inputs.amd.markers.words import Words
from gpu2perfetto.inputs.amd.raw.stitcher import Loads, Stitcher, WavesToStitch
from gpu2perfetto.inputs.amd.raw.survey import StreamSurvey, launch_resources, waves_of
from gpu2perfetto.inputs.amd.sqtt import stream
from gpu2perfetto.inputs.amd.sqtt.instrumentation import read_instrumentation
from gpu2perfetto.inputs.amd.sqtt.traced import TracedWaves
from gpu2perfetto.model import se_reader
from gpu2perfetto.model.capture import Kernel, WaveFilter
from gpu2perfetto.model.markers import Markers
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.se_reader import Batch
from gpu2perfetto.model.se_trace import NOT_RESUMED, Counters, Event, Instructions, OtherSimd, SeTrace, States, Waves
from gpu2perfetto.model.table import Flags, Ints


@dataclass(eq=False)
class StreamContext:
    """What all streams of a capture share. `kernel_of` has a position in `kernels` for each entry pc."""

    program: Program
    kernels: list[Kernel]
    kernel_of: dict[Pc, int]
    chip: str
    marker_tables: MarkerTables


@dataclass(eq=False)
class RawRecords:
    """What was decoded for one SE of one capture. `traced` are waves of `source`, whose rows in `waves` are `rows`.

    `losses` has the sorted times of packet loss.
    """

    se: int
    file: str
    source: stream.DecodedStream
    waves: Waves
    traced: TracedWaves
    rows: Ints
    counters: Counters
    other_simd: OtherSimd
    events: list[Event]
    losses: Ints
    problems: list[LocatedProblem]
    markers: Callable[[Flags], Callable[[], Iterator[Markers]]]  # given the waves that are wanted


class RawSe:
    """The SeReader of a stream that has been decoded."""

    def __init__(self, records: RawRecords, stitcher: Stitcher, keep: WaveFilter) -> None:
        self._records, self._stitcher, self._kept = records, stitcher, keep(records.waves)
        self._rows: list[Ints] = []

    def batches(self) -> Iterator[Batch]:
        records = self._records
        tables = records.source.traced, records.traced, records.rows, records.waves
        for batch, positions in self._stitcher.batches(WavesToStitch(*tables, self._kept, records.losses)):
            self._rows.append(records.rows[positions])
            yield batch

    def finish(self) -> tuple[SeTrace, list[Ints]]:
        records, file = self._records, self._records.file
        problems = [
            *records.problems,
            *se_records.loss_problems(records.losses, file),
            *se_records.wave_problems(records.waves, file),
            *self._stitcher.problems(file),
        ]
        tables = Instructions.empty(), States.empty(), records.counters, records.other_simd, records.events
        se_trace = SeTrace(records.se, records.waves, self._kept, *tables, problems, records.markers(self._kept))
        return se_trace, self._rows


class StreamSe:
    """The SeReader of a stream that is yet to be decoded.

    Only one thread can decode a stream. So a long one gives its waves as they end, for other threads to work on.
    """

    def __init__(self, surveyed: StreamSurvey, loads: Loads, context: StreamContext, keep: WaveFilter) -> None:
        self._surveyed, self._loads, self._context, self._keep = surveyed, loads, context, keep
        self._words = words = Words()
        self._decoder = stream.StreamDecoding(surveyed.file, lambda batch: words.add(**batch))
        self._stitcher = Stitcher(context.program, loads, self._decoder)
        self._early_lifetimes: list[Ints] = []  # of each batch that was given before the stream's end

    def batches(self) -> Iterator[Batch]:
        for _ in self._decoder.steps():
            if self._surveyed.summary.instructions > se_reader.SMALL_SE_INSTRUCTIONS:
                yield from self._early_batches()
        records, self._row_of_lifetime = self._records(self._decoder.result())
        self._rest = RawSe(records, self._stitcher, self._keep)
        yield from self._rest.batches()

    def all_records(self) -> RawRecords:
        """Decode the whole stream at once, for several readers to share."""
        return self._records(self._decoder.run())[0]

    def _early_batches(self) -> Iterator[Batch]:
        records, ended = self._decoder.records, self._decoder.traced.take(only_finished=True)
        if not len(ended.waves):
            return
        lifetimes = records.lifetimes.take(ended.waves.lifetime) | {"resumes": np.full(len(ended.waves), NOT_RESUMED)}
        waves, rows = _waves(lifetimes, self._loads, self._context)
        losses = _losses(*records.events.take(np.arange(records.events.count)).values())
        to_stitch = WavesToStitch(ended, ended.waves, rows, waves, self._keep(waves), losses)
        for batch, positions in self._stitcher.batches(to_stitch) if to_stitch.kept.any() else ():
            self._early_lifetimes.append(ended.waves.lifetime[positions])
            yield batch

    def _records(self, decoded: stream.DecodedStream) -> tuple[RawRecords, Ints]:
        """Gather the stream's records, and give each lifetime's row of the waves."""
        loads, context, words, file = self._loads, self._context, self._words, self._surveyed.file.name
        records, traced = decoded.records, decoded.traced.waves
        waves, row_of_lifetime = _waves(records.lifetimes.drain(), loads, context)
        counters, other_simd = _counters(decoded), OtherSimd(**records.other_simd.drain())
        last_times = np.array([records.last_end]), counters.time, other_simd.time, words.last_times
        waves = se_records.ended_at_last_seen(waves, last_times)
        times, types = records.events.drain().values()
        losses = _losses(times, types)
        events = se_records.events_of(times, types) + _launches(records.launches.drain(), loads, context)

        def markers(kept: Flags) -> Callable[[], Iterator[Markers]]:
            return context.marker_tables.decoder(words, waves, kept, losses, file)

        tables = waves, traced, row_of_lifetime[traced.lifetime], counters, other_simd, events, losses
        return RawRecords(self._surveyed.summary.se, file, decoded, *tables, decoded.problems, markers), row_of_lifetime

    def finish(self) -> tuple[SeTrace, list[Ints]]:
        se_trace, rows = self._rest.finish()
        return se_trace, [self._row_of_lifetime[lifetimes] for lifetimes in self._early_lifetimes] + rows


def _losses(times: Ints, types: Ints) -> Ints:
    return np.sort(times[types == EventType.PACKET_LOSS])


def _waves(lifetimes: dict[str, Ints], loads: Loads, context: StreamContext) -> tuple[Waves, Ints]:
    entries, entry = resolve(lifetimes["address"], lifetimes["begin"], loads)
    kernels = np.array([context.kernel_of.get(pc, context.kernel_of[NULL_PC]) for pc in entries], np.int64)
    return waves_of(lifetimes, kernels[entry])


def _counters(decoded: stream.DecodedStream) -> Counters:
    """Make counters of gfx9's samples, of which the hardware leaves out those that are all 0.

    AMD's decoder puts zeros back after each gap, and one interval after the last sample of each CU and bank.
    """
    if not decoded.records.perf.count:
        return Counters.empty()
    intervals = read_instrumentation(decoded.records.userdata.drain()).intervals
    samples = decoded.records.perf.drain()
    order = np.lexsort((samples["bank"], samples["cu"]))
    time, cu, bank = (samples[column][order] for column in ("time", "cu", "bank"))
    counts = np.column_stack([samples[f"count{column}"][order] for column in range(se_records.COUNTERS_PER_BANK)])
    announced, interval = intervals[-1] if intervals else (0, 0)
    if not interval:
        return se_records.counters_of(time, cu, bank, counts)
    last = np.append((cu[1:] != cu[:-1]) | (bank[1:] != bank[:-1]), True)
    following = np.append(time[1:], 0)
    known = time >= announced
    after = np.flatnonzero((time > 0) & np.where(last, known, following > time + interval))
    zero_time = np.where(known & ~last, following, time + interval)[after]
    columns = ((time, zero_time), (cu, cu[after]), (bank, bank[after]), (counts, 0))
    time, cu, bank, counts = (np.insert(column, after + 1, zeros, axis=0) for column, zeros in columns)
    return se_records.counters_of(time, cu, bank, counts)


def _launches(launches: dict[str, Ints], loads: Loads, context: StreamContext) -> list[Event]:
    pcs, position = resolve(launches["address"], launches["time"], loads)
    events = []
    for row, time in enumerate(launches["time"].tolist()):
        kernel = context.kernels[context.kernel_of.get(pcs[position[row]], context.kernel_of[NULL_PC])]
        resources = launch_resources(launches, row, context.chip)
        events.append(Event(time, "dispatch", {"kernel": kernel.name, **resources}))
    return events
