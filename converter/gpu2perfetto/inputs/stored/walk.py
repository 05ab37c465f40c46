"""Walks the packets of a Perfetto trace without decoding them. The trace is not trusted."""

import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from gpu2perfetto.common import limits
from gpu2perfetto.common.compat import zstd
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.protobuf_fields import DELIMITED, Fields
from gpu2perfetto.inputs.wrappers import Stream

LONGEST_PACKET = limits.UNPACKED_FREELY  # Perfetto's own bound is about the same
DEFLATED, ZSTD = 50, 133  # the fields of TracePacket that hold other packets, compressed

_PACKET_TAG = b"\x0a"
_LONGEST_PREFIX = 11  # bytes of a packet's tag and length
_OUR_FIRST_PACKET = bytes.fromhex("0a0a50016801da0303d00340")  # sequence 1 begins, with times as steps on clock 64


class Packet(NamedTuple):
    """This is a packet as it stands in the file.

    `field` and `value` are of its first field, or 0 if that holds no bytes.
    """

    data: bytes
    field: int
    value: bytes

    def unpacked(self, most_bytes: int) -> bytes:
        """Return the start of the packets that this one holds compressed, or nothing if it holds none."""
        if self.field in (DEFLATED, ZSTD):
            decompressor = zlib.decompressobj() if self.field == DEFLATED else zstd.ZstdDecompressor()
            with suppress(zlib.error, zstd.ZstdError):
                return bytes(decompressor.decompress(self.value, most_bytes))
        return b""

    @property
    def begins_our_trace(self) -> bool:
        return self.unpacked(len(_OUR_FIRST_PACKET)) == _OUR_FIRST_PACKET


class PacketWalk:
    """Makes one pass over a trace. If it ends before the file does, `loss` has the kind of problem and its cause."""

    def __init__(self, file: File) -> None:
        self.loss: tuple[str, str] | None = None
        self._file, self._stream = file, Stream(file)

    def pieces(self, size: int) -> Iterator[bytes]:
        """Yield runs of whole packets, each of about `size` bytes, or one packet if that is longer."""
        stream = self._stream
        while ahead := stream.peek(max(size, _LONGEST_PREFIX)):
            start, fields = stream.offset, Fields(ahead)
            length = fields.whole(size)[0] or (fields.end if fields.advance() else 0)
            if not (ahead.startswith(_PACKET_TAG) and 0 < length <= LONGEST_PACKET):
                self.loss = "damaged_file", f"has no packet at byte {start:,}"
                return
            if len(data := stream.take(length)) < length:
                self.loss = "cut_short", f"is cut short in the packet at byte {start:,}"
                return
            yield data
        if stream.damage:
            self.loss = "damaged_file", stream.damage

    def packets(self) -> Iterator[Packet]:
        """Yield each packet. Two traces of ours in one file are refused, since they number their tracks alike."""
        has_begun = False
        for data in self.pieces(1):
            packet = _packet(data)
            if packet.begins_our_trace:
                if has_begun:
                    raise self._file.error(
                        "is several traces joined end to end, whose tracks would be mixed up; give each by itself, "
                        "or convert their captures together"
                    )
                has_begun = True
            yield packet


def first_field(head: bytes) -> int:
    """Return the number of the first field of a file's first packet, or 0 if there is none that holds bytes."""
    return _packet(head).field if head.startswith(_PACKET_TAG) else 0


def begins_like_ours(file: File) -> bool:
    """Tell from its first packet whether gpu2perfetto wrote a file."""
    return any(packet.begins_our_trace for packet in islice(PacketWalk(file).packets(), 1))


def _packet(data: bytes) -> Packet:
    frame = Fields(data)
    frame.advance()
    content = data[frame.body : frame.end]
    first = Fields(content)
    has_bytes = bool(content) and first.advance() and first.wire_type == DELIMITED
    return Packet(data, first.number if has_bytes else 0, content[first.body : first.end])
