"""Decodes each stream of a file once, and gives every capture its part of it."""

import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from gpu2perfetto.inputs.amd import se_records
from gpu2perfetto.inputs.amd.addresses import CodeLoad
from gpu2perfetto.inputs.amd.code.program import Program
from gpu2perfetto.inputs.amd.events import EventType
from gpu2perfetto.inputs.amd.markers.tables import MarkerTables
from gpu2perfetto.inputs.amd.markers.words import Words
from gpu2perfetto.inputs.amd.raw.se_reader import RawRecords, RawSe
from gpu2perfetto.inputs.amd.raw.stitcher import Stitcher
from gpu2perfetto.inputs.amd.sqtt import stream
from gpu2perfetto.inputs.rgp.streams import SurveyedStream
from gpu2perfetto.model.capture import WaveFilter
from gpu2perfetto.model.markers import Markers
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.se_trace import Counters, Event, OtherSimd, SeTrace, Waves
from gpu2perfetto.model.table import Flags, Ints, Table, distinct


@dataclass(frozen=True)
class Share:
    """A capture's part of one stream: some rows of its lifetimes, with a position in the capture's kernels for each.

    What belongs to no wave, such as a cache flush, goes to the capture that began last. `turn` has the cycles in
    which that is this one, and `begin` is the cycle of its launch or of its first wave.
    """

    surveyed: SurveyedStream
    lifetimes: Ints
    kernel: Ints | int
    begin: int
    turn: tuple[int, int]


@dataclass(frozen=True)
class CaptureCode:
    """What the SEs of one capture share. `no_code` says why instructions have no pc, if that is known beforehand."""

    program: Program
    loads: list[CodeLoad]
    marker_tables: MarkerTables
    launch: dict[str, int | str] | None  # the arguments of a dispatch's event
    is_compute: bool
    no_code: LocatedProblem | None


@dataclass(eq=False)
class _EventTable(Table):
    """The SE's events, with AMD's numbers for their types."""

    time: Ints
    type: Ints


@dataclass(eq=False)
class _Shaderdata(Table):
    """The words that kernels wrote to the stream."""

    time: Ints
    wave_slot: Ints
    value: Ints
    flags: Ints


class _SortedStream:
    """A whole stream, with its tables sorted so that a capture's part is found without going through them."""

    def __init__(self, surveyed: SurveyedStream) -> None:
        batches: list[_Shaderdata] = []
        self.source = stream.decode(surveyed.file, lambda batch: batches.append(_Shaderdata(**batch)))
        records, traced = self.source.records, self.source.traced.waves
        self.traced = traced.take(np.argsort(traced.lifetime, kind="stable"))
        self.shaderdata, self.other_simd = _Shaderdata.joined(batches), OtherSimd(**records.other_simd.drain())
        events = _EventTable(**records.events.drain())
        events = events.take(np.argsort(events.time, kind="stable"))
        self.losses = events.time[events.type == EventType.PACKET_LOSS]
        self.events = events.take(events.type != EventType.SPM_SAMPLE)  # those are the counters' samples
        self.last_seen = np.array([records.last_end, surveyed.lifetimes["end"].max(initial=0)])

    def words_of(self, waves: Waves) -> Words:
        """The shaderdata that these waves wrote."""
        words = Words()
        near = self.shaderdata.take(_between(self.shaderdata.time, waves.begin.min(), waves.end.max() + 1))
        if len(near):
            written = np.zeros(len(near), np.bool_)
            for wave_slot in distinct(near.wave_slot).tolist():
                rows, in_slot = np.flatnonzero(near.wave_slot == wave_slot), waves.take(waves.wave_slot == wave_slot)
                ends = np.append(-1, in_slot.end)[np.searchsorted(in_slot.begin, near.time[rows], "right")]
                written[rows] = near.time[rows] <= ends
            words.add(**vars(near.take(written)))
        return words


class StreamDecoder:
    """The streams of one file, each decoded by the first thread that needs it."""

    def __init__(self, streams: Iterable[SurveyedStream]) -> None:
        self._locks = {surveyed.se: threading.Lock() for surveyed in streams}
        self._decoded: dict[int, _SortedStream] = {}

    def open(self, share: Share, code: CaptureCode, keep: WaveFilter) -> RawSe:
        surveyed, file = share.surveyed, share.surveyed.file.name
        with self._locks[surveyed.se]:
            if surveyed.se not in self._decoded:
                self._decoded[surveyed.se] = _SortedStream(surveyed)
        decoded = self._decoded[surveyed.se]
        waves, row_of_lifetime = surveyed.waves(share.lifetimes, share.kernel)
        waves = se_records.ended_at_last_seen(waves, [decoded.last_seen])
        first, stop = (np.searchsorted(decoded.traced.lifetime, share.lifetimes, side) for side in ("left", "right"))
        traced = decoded.traced.take(first[stop > first])
        if not code.is_compute:  # the stream gives a graphics wave the address of the compute shader
            traced = replace(traced, anchors=np.zeros_like(traced.anchors))
        losses = decoded.losses[_between(decoded.losses, share.turn[0], max(share.turn[1], waves.end.max() + 1))]

        def markers(kept: Flags) -> Callable[[], Iterator[Markers]]:
            return code.marker_tables.decoder(decoded.words_of(waves), waves, kept, losses, file)

        records = RawRecords(
            se=surveyed.se,
            file=file,
            source=decoded.source,
            waves=waves,
            traced=traced,
            rows=row_of_lifetime[stop > first],
            counters=Counters.empty(),
            other_simd=decoded.other_simd.take(_between(decoded.other_simd.time, *share.turn)),
            events=_events(decoded.events, share, code),
            losses=losses,
            problems=[each for each in decoded.source.problems if share.turn[0] <= (each.cycle or 0) < share.turn[1]],
            markers=markers,
        )
        return _SharedSe(records, code, keep)


class _SharedSe(RawSe):
    """The reader of a capture's part of an SE, which knows better than a stream's why there is no code."""

    def __init__(self, records: RawRecords, code: CaptureCode, keep: WaveFilter) -> None:
        super().__init__(records, Stitcher(code.program, [code.loads], records.source), keep)
        self._no_code = code.no_code

    def finish(self) -> tuple[SeTrace, list[Ints]]:
        se_trace, rows = super().finish()
        problems = [
            replace(self._no_code, count=each.count, cycle=each.cycle)
            if self._no_code and each.kind == "no_code"
            else each
            for each in se_trace.problems
        ]
        return replace(se_trace, problems=problems), rows


def _events(events: _EventTable, share: Share, code: CaptureCode) -> list[Event]:
    """The capture's events. Those before the first capture are of the driver, as it sets up the trace."""
    events = events.take(_between(events.time, share.begin, share.turn[1]))
    launch = [Event(share.begin, "dispatch", code.launch)] if code.launch else []
    return launch + se_records.events_of(events.time, events.type)


def _between(times: Ints, begin: int, end: int) -> slice:
    return slice(*times.searchsorted([begin, end]).tolist())
