"""Takes the protobuf tags and numbers that the bulk writer needs from protos/perfetto/packets.proto."""

from typing import Any

from gpu2perfetto.perfetto import packets_pb2

protos: Any = packets_pb2

_VARINT, _FIXED64, _BYTES = 0, 1, 2


def _tag(message: Any, name: str, wire_type: int) -> int:
    return int(message.DESCRIPTOR.fields_by_name[name].number) << 3 | wire_type


PACKET = _tag(protos.Trace, "packet", _BYTES)
TIMESTAMP = _tag(protos.TracePacket, "timestamp", _VARINT)
CLOCK = _tag(protos.TracePacket, "timestamp_clock_id", _VARINT)
SEQUENCE = _tag(protos.TracePacket, "trusted_packet_sequence_id", _VARINT)
EVENT = _tag(protos.TracePacket, "track_event", _BYTES)
TYPE = _tag(protos.TrackEvent, "type", _VARINT)
TRACK = _tag(protos.TrackEvent, "track_uuid", _VARINT)
COUNTER_VALUE = _tag(protos.TrackEvent, "counter_value", _VARINT)
DOUBLE_COUNTER_VALUE = _tag(protos.TrackEvent, "double_counter_value", _FIXED64)
FLOW = _tag(protos.TrackEvent, "flow_ids", _FIXED64)
FLOW_END = _tag(protos.TrackEvent, "terminating_flow_ids", _FIXED64)
ANNOTATION = _tag(protos.TrackEvent, "debug_annotations", _BYTES)
ANNOTATION_NAME = _tag(protos.DebugAnnotation, "name_iid", _VARINT)
INTEGER = _tag(protos.DebugAnnotation, "int_value", _VARINT)
POINTER = _tag(protos.DebugAnnotation, "pointer_value", _VARINT)
INTERNED_STRING = _tag(protos.DebugAnnotation, "string_value_iid", _VARINT)
STRING = _tag(protos.DebugAnnotation, "string_value", _BYTES)
NAME = _tag(protos.TrackEvent, "name", _BYTES)
INTERNED_NAME = _tag(protos.TrackEvent, "name_iid", _VARINT)
CATEGORY = _tag(protos.TrackEvent, "category_iids", _VARINT)
CORRELATION = _tag(protos.TrackEvent, "correlation_id", _VARINT)
INTERNED = _tag(protos.TracePacket, "interned_data", _BYTES)
CATEGORIES = _tag(protos.InternedData, "event_categories", _BYTES)
NAMES = _tag(protos.InternedData, "event_names", _BYTES)
ARG_NAMES = _tag(protos.InternedData, "debug_annotation_names", _BYTES)
ARG_TEXTS = _tag(protos.InternedData, "debug_annotation_string_values", _BYTES)
ENTRY_ID = _tag(protos.InternedString, "iid", _VARINT)  # the entries of all four tables have these two
ENTRY_TEXT = _tag(protos.InternedString, "str", _BYTES)
DEFLATED = _tag(protos.TracePacket, "compressed_packets", _BYTES)
ZSTD_COMPRESSED = _tag(protos.TracePacket, "zstd_compressed_packets", _BYTES)

SLICE_BEGIN: int = protos.TrackEvent.TYPE_SLICE_BEGIN
SLICE_END: int = protos.TrackEvent.TYPE_SLICE_END
COUNTER: int = protos.TrackEvent.TYPE_COUNTER

BOOTTIME: int = protos.BUILTIN_CLOCK_BOOTTIME
TRACE_FILE_CLOCK = 11  # listed in each snapshot so that a JSON trace can be zipped with this one
STEP_CLOCK = 64  # the first id that is private to a sequence

# One sequence for the whole trace: trace_processor pays for every interned string again on each.
SEQUENCE_ID = 1


def framed(*packets: Any) -> bytes:
    """TracePackets as they stand in a file."""
    return bytes(protos.Trace(packet=packets).SerializeToString())


def packet(**fields: Any) -> Any:
    return protos.TracePacket(trusted_packet_sequence_id=SEQUENCE_ID, **fields)


def packet_at(ts: int, **fields: Any) -> Any:
    return packet(timestamp=ts, timestamp_clock_id=BOOTTIME, **fields)


class Descriptor:
    """This is a track's descriptor, built once for all the tracks that differ only in their uuid."""

    def __init__(self, **fields: Any) -> None:
        self._trace = protos.Trace()
        self._track = self._trace.packet.add(
            trusted_packet_sequence_id=SEQUENCE_ID, track_descriptor=fields
        ).track_descriptor

    def of(self, uuid: int) -> bytes:
        self._track.uuid = uuid
        return bytes(self._trace.SerializeToString())


START = framed(
    packet(
        sequence_flags=protos.TracePacket.SEQ_INCREMENTAL_STATE_CLEARED,
        trace_packet_defaults={"timestamp_clock_id": STEP_CLOCK},
    )
)

# Sets the step clock back to 0. A snapshot at any later time would make the next rewind invalid.
REWIND = framed(
    packet(
        clock_snapshot={
            "clocks": [
                {"clock_id": BOOTTIME, "timestamp": 0},
                {"clock_id": TRACE_FILE_CLOCK, "timestamp": 0},
                {"clock_id": STEP_CLOCK, "timestamp": 0, "is_incremental": True},
            ]
        }
    )
)
