"""Reads a Perfetto trace piece by piece, to be copied into another."""

import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos

from gpu2perfetto.common.compat import zstd
from gpu2perfetto.common.errors import LimitError
from gpu2perfetto.common.options import Options
from gpu2perfetto.common.text import counted
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.protobuf_fields import DELIMITED, Fields
from gpu2perfetto.inputs.stored.walk import LONGEST_PACKET, PacketWalk
from gpu2perfetto.inputs.timelines import PERFETTO
from gpu2perfetto.inputs.timelines.clocks import LATEST_NS, Clocks
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.timelines import PerfettoTimeline

PIECE_BYTES = 1 << 17
OUR_METADATA = "gpu2perfetto_version"
PACKET = protos.Trace.PACKET_FIELD_NUMBER
SLICE_STARTS = (protos.TrackEvent.TYPE_SLICE_BEGIN, protos.TrackEvent.TYPE_INSTANT)
DECOMPRESSORS: dict[str, Any] = {
    "compressed_packets": zlib.decompressobj,
    "zstd_compressed_packets": zstd.ZstdDecompressor,
}
LEGACY_SLICE_STARTS = frozenset(b"BXIibnS")


@dataclass
class _TraceTotals:
    """What a trace holds. `ours` says that this converter wrote it."""

    start_ns: int = LATEST_NS
    end_ns: int = 0
    slices: int = 0
    events: int = 0
    ours: bool = False

    def add(self, packet: Any) -> None:
        times: list[int] = []
        match packet.WhichOneof("data"):
            case "track_event":
                event = packet.track_event
                self.slices += event.type in SLICE_STARTS or event.legacy_event.phase in LEGACY_SLICE_STARTS
                times = [packet.timestamp]
            case "chrome_events" if any(entry.name == OUR_METADATA for entry in packet.chrome_events.metadata):
                self.ours = True
            case "ftrace_events":
                times = _ftrace_times(packet.ftrace_events)
            case None | "service_event" | "track_descriptor" | "process_descriptor" | "thread_descriptor":
                pass
            case _:
                times = [packet.timestamp] if packet.timestamp else []
        if times:
            self.start_ns, self.end_ns = min(self.start_ns, *times), max(self.end_ns, *times)
            self.events += len(times)


def read_perfetto(file: File, options: Options) -> Inputs:
    """Read the file once, for its times and its number of events."""
    packets, totals = _Packets(file), _TraceTotals()
    for piece in packets.pieces():
        for packet in piece.packet:
            totals.add(packet)
    if not totals.events or (packets.losses and not packets.is_trace):
        hint = "; if it is a message of the SmartPerf SDK, say so with --sdk-payload" if not packets.is_trace else ""
        lost = "".join(f" ({cause})" for _, cause in list(packets.losses)[:1] if packets.is_trace)
        raise file.error(f"is not a Perfetto trace with events in it{lost}{hint}")
    if options.redaction.active:
        raise file.error("is a Perfetto trace, which can hold any text anywhere, so --redact cannot merge it")
    timeline = PerfettoTimeline(
        *(file.name, PERFETTO, totals.start_ns, totals.end_ns, options.offset or 0, totals.slices),
        on_boottime=packets.clocks.on_boottime and not totals.ours,
        boot_ns=packets.clocks.boot_ns,
        ours=totals.ours,
        events=max(totals.events, 2 * totals.slices),
        pieces=lambda: _Packets(file).pieces(),
    )
    return Inputs(sources=[timeline], problems=_problems(packets, totals, file.name))


def _problems(packets: "_Packets", totals: _TraceTotals, file: str) -> list[LocatedProblem]:
    problems = [LocatedProblem(kind, cause, file, count) for (kind, cause), count in packets.losses.items()]
    if count := packets.clocks.unrelated:
        cause = f"no clock snapshot covers {counted(count, 'packet')}, whose times are taken as they are"
        problems.append(LocatedProblem("clock_guessed", cause, file, count))
    if totals.ours:
        cause = "was written by gpu2perfetto; it is drawn, but is not in the SQL views, since its ids would clash"
        problems.append(LocatedProblem("not_in_views", cause, file))
    return problems


def _ftrace_times(bundle: Any) -> list[int]:
    """Return the times of a bundle's events on boottime. The compact ones state steps."""
    times = [event.timestamp for event in bundle.event]
    for steps in (bundle.compact_sched.switch_timestamp, bundle.compact_sched.waking_timestamp):
        times += accumulate(steps)
    lead = bundle.boot_timestamp - bundle.ftrace_timestamp
    return [time + lead for time in times]


class _Packets:
    """One pass over the file. `is_trace` says that a packet had a sequence, as nothing else of this shape does."""

    def __init__(self, file: File) -> None:
        self.clocks = Clocks()
        self.losses: Counter[tuple[str, str]] = Counter()
        self.is_trace = False
        self._file = file

    def pieces(self) -> Iterator[Any]:
        walk = PacketWalk(self._file)
        for data in walk.pieces(PIECE_BYTES):
            yield from self._resolved(data, inflate=True)
        if walk.loss:
            kind, cause = walk.loss
            self.losses[kind, f"{cause}; the rest is left out"] += 1

    def _resolved(self, data: bytes, inflate: bool) -> Iterator[Any]:
        """Yield the packets, with those that are compressed in their place."""
        piece = self._parsed(data)
        packets = piece.packet
        first = 0
        for number, packet in enumerate(packets):
            if (kind := packet.WhichOneof("data")) not in DECOMPRESSORS:
                self._resolve(packet)
                continue
            yield protos.Trace(packet=packets[first:number])
            first = number + 1
            if inflate:
                yield from self._inflated(getattr(packet, kind), DECOMPRESSORS[kind]())
        yield protos.Trace(packet=packets[first:]) if first else piece

    def _inflated(self, packed: bytes, decompressor: Any) -> Iterator[Any]:
        try:
            data = decompressor.decompress(packed, LONGEST_PACKET)
        except (zlib.error, zstd.ZstdError):
            data = b""
        if len(data) == LONGEST_PACKET:
            raise LimitError(f"{self._file.name}: a packet unpacks to more than the limit of {LONGEST_PACKET:,} bytes")
        fields, at = Fields(data), 0
        while (stop := fields.whole(PIECE_BYTES)[0]) > at:
            yield from self._resolved(data[at:stop], inflate=False)
            at = stop
        if at < len(data) or not decompressor.eof or decompressor.unused_data:
            self._damaged()

    def _parsed(self, data: bytes) -> Any:
        try:
            piece = protos.Trace.FromString(data)
            if not UnknownFieldSet(piece):
                return piece
        except DecodeError:
            pass
        piece, fields = protos.Trace(), Fields(data)
        while fields.advance():
            try:
                if (fields.number, fields.wire_type) != (PACKET, DELIMITED):
                    raise DecodeError("not a packet")
                piece.packet.append(protos.TracePacket.FromString(data[fields.body : fields.end]))
            except DecodeError:
                self._damaged()
        return piece

    def _resolve(self, packet: Any) -> None:
        self.is_trace = self.is_trace or packet.HasField("trusted_packet_sequence_id")
        if (ts := self.clocks.resolve(packet)) is None:
            return
        if 0 <= ts < LATEST_NS:
            packet.timestamp = ts
            return
        packet.ClearField("timestamp")
        if (data := packet.WhichOneof("data")) and not data.endswith("_descriptor"):
            packet.ClearField(data)
            self.losses["impossible_time", "has packets with a time before 0 or past 2116, which are left out"] += 1

    def _damaged(self) -> None:
        self.losses["damaged_record", "has packets that are not valid, which are left out"] += 1
