"""Chunks: the packets of a trace file that hold other packets, compressed.

A chunk of detail holds only events that nothing else in the file depends on, so a reader may skip it. It says so in a
field after its content, which Perfetto ignores.
"""

from typing import NamedTuple

from isal import isal_zlib

from gpu2perfetto.common.compat import zstd
from gpu2perfetto.perfetto import wire
from gpu2perfetto.perfetto.bulk import number_field

DEFLATE_LEVEL, ZSTD_LEVEL = 1, 3
DEFLATED: int = wire.protos.TracePacket.COMPRESSED_PACKETS_FIELD_NUMBER
ZSTD: int = wire.protos.TracePacket.ZSTD_COMPRESSED_PACKETS_FIELD_NUMBER
DETAIL_MARK: bytes = wire.protos.TracePacket(trusted_packet_sequence_id=int.from_bytes(b"g2pd")).SerializeToString()

_NOTE_TRACK = 2**62  # above the tracks that are drawn or merged
ZSTD_NOTE = "This trace needs Perfetto v58 or later. For older versions, convert it without --compression zstd."


class Chunk(NamedTuple):
    """This is a chunk as it stands in the file, and a checksum of its packets.

    The checksum is not of the deflated bytes, since about one time in a thousand ISA-L gives others for the same input.
    """

    data: bytes
    checksum: bytes


def chunk(packets: bytes | bytearray | memoryview, compression: str, detail: bool) -> Chunk:
    if compression == "zstd":
        tag, content = wire.ZSTD_COMPRESSED, zstd.compress(packets, ZSTD_LEVEL)
        checksum = isal_zlib.crc32(content).to_bytes(4)
    else:
        tag, content = wire.DEFLATED, isal_zlib.compress(packets, DEFLATE_LEVEL)
        checksum = content[-4:]  # the zlib format ends with the Adler-32 of its input
    opening, mark = number_field(tag, len(content)), DETAIL_MARK if detail else b""
    parts = number_field(wire.PACKET, len(opening) + len(content) + len(mark)), opening, content, mark
    return Chunk(b"".join(parts), len(packets).to_bytes(8) + checksum)


def zstd_note(begin_ns: int, end_ns: int) -> bytes:
    """Make the slice that says which Perfetto is needed.

    Perfetto before v58 drops zstd chunks with no error, and then shows only this.
    """
    begin_ns = max(begin_ns, 0)
    opening = {"type": wire.SLICE_BEGIN, "track_uuid": _NOTE_TRACK, "name": ZSTD_NOTE, "categories": ["about"]}
    return wire.framed(
        wire.packet(track_descriptor={"uuid": _NOTE_TRACK, "name": "Needs Perfetto v58 (zstd)"}),
        wire.packet_at(begin_ns, track_event=opening),
        wire.packet_at(max(end_ns, begin_ns + 1), track_event={"type": wire.SLICE_END, "track_uuid": _NOTE_TRACK}),
    )
