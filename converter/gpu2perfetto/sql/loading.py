"""Reads a trace for trace_processor: with zstd chunks unpacked, which any engine reads, and perhaps with no detail."""

from collections.abc import Iterator
from pathlib import Path

from gpu2perfetto.common.compat import zstd
from gpu2perfetto.common.errors import Gpu2PerfettoError
from gpu2perfetto.common.results import Problem
from gpu2perfetto.inputs.files import file_at
from gpu2perfetto.inputs.protobuf_fields import DELIMITED, Fields
from gpu2perfetto.inputs.wrappers import Stream
from gpu2perfetto.perfetto import chunks, wire

PIECE_BYTES = 2**22
LONGEST_PACKET = 2**28  # Perfetto's own bound
_PREFIX_BYTES = 16  # enough for the tag and length of a packet, and of its first field


class _Damage(Exception):
    """The place from which a trace cannot be read."""


def pieces_of(trace: Path, with_detail: bool, problems: list[Problem]) -> Iterator[bytes]:
    """The bytes to load. A file that does not begin with a chunk is not ours, and is loaded as it is.

    Of a damaged trace they are the packets before the damage, and a problem is added to the list.
    """
    if trace.is_dir() or trace.suffix == ".att":
        raise Gpu2PerfettoError(f"{trace}: is not a trace; make one with gpu2perfetto convert")
    file = file_at(trace)
    if not file.head:
        raise Gpu2PerfettoError(f"{trace}: is empty")
    stream = Stream(file)
    if _first_field(stream.peek(_PREFIX_BYTES)) in (chunks.DEFLATED, chunks.ZSTD):
        return _gathered(_packets(stream, with_detail), str(trace), problems)
    return _as_it_is(trace)


def _as_it_is(trace: Path) -> Iterator[bytes]:
    with trace.open("rb") as file:
        while piece := file.read(PIECE_BYTES):
            yield piece


def _first_field(prefix: bytes) -> int | None:
    """The number of the first field of the packet that begins here, if that field holds bytes."""
    if not prefix or prefix[0] != wire.PACKET or not (frame := Fields(prefix)).advance():
        return None
    field = Fields(prefix[frame.body :])
    return field.number if field.advance() and field.wire_type == DELIMITED else None


def _packets(stream: Stream, with_detail: bool) -> Iterator[bytes]:
    while prefix := stream.peek(_PREFIX_BYTES):
        start, frame = stream.offset, Fields(prefix)
        is_packet = prefix[0] == wire.PACKET and frame.advance() and frame.end <= LONGEST_PACKET
        if not is_packet or len(packet := stream.take(frame.end)) < frame.end:
            raise _Damage(f"is cut short or damaged at byte {start:,}")
        kind = _first_field(prefix)
        if kind not in (chunks.DEFLATED, chunks.ZSTD):
            yield packet
            continue
        content = memoryview(packet)[frame.body :]
        field = Fields(content)
        field.advance()
        if with_detail or content[field.end :] != chunks.DETAIL_MARK:
            yield _unpacked(content[field.body : field.end], start) if kind == chunks.ZSTD else packet
    if stream.damage:
        raise _Damage(stream.damage)


def _unpacked(frame: memoryview, start: int) -> bytes:
    decompressor = zstd.ZstdDecompressor()
    try:
        packets: bytes = decompressor.decompress(frame, LONGEST_PACKET)
        if decompressor.eof:
            return packets
    except zstd.ZstdError:
        pass
    raise _Damage(f"has a damaged zstd packet at byte {start:,}")


def _gathered(packets: Iterator[bytes], name: str, problems: list[Problem]) -> Iterator[bytes]:
    """Packets joined into pieces, since each piece is a request to the engine."""
    piece = bytearray()
    try:
        for packet in packets:
            piece += packet
            if len(piece) >= PIECE_BYTES:
                yield bytes(piece)
                piece.clear()
    except _Damage as damage:
        message = f"{name}: {damage}, so any view may lack rows; copy or convert it again"
        problems.append(Problem("damaged_file", message, count=1, partial=True, dispatch=None, se=None))
    if piece:
        yield bytes(piece)
