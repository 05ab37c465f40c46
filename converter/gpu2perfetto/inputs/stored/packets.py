"""Reads the profiles that a trace of gpu2perfetto holds, without inflating its timeline. The trace is not trusted."""

import io
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from gpu2perfetto.common import limits
from gpu2perfetto.common.compat import zstd
from gpu2perfetto.common.errors import InputError, LimitError
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.protobuf_fields import DELIMITED, Fields
from gpu2perfetto.inputs.stored import PACKET_START
from gpu2perfetto.inputs.wrappers import Stream
from gpu2perfetto.model.stored_profile import PACKET_FIELD, VERSION, RecordDecoder, StoredCapture, StoreHeader

LONGEST_RECORD = 64 * 2**20  # bytes of JSON; a listing of 100,000 instructions takes about 15 MB
# Records share lists, so a few bytes could stand for any number of values.
FREE_VALUES, VALUES_FOR_A_BYTE, MOST_VALUES = 10_000_000, 500, 200_000_000

_LONGEST_PREFIX = 11  # bytes of a packet's tag and length
_DEFLATED_PACKETS, _ZSTD_PACKETS = 50, 133  # fields of TracePacket
_FORMAT_1 = b"gpu2perfetto_format_version\x12\x011"  # the metadata entry, which is in one of the last packets
_LAST_PACKETS = 3
_NO_PROFILE_IN_FORMAT_1 = (
    "is a trace of format 1, which holds no profile; give the capture, or convert it again. From this trace, "
    "`gpu2perfetto sql` answers the queries stalls, lines, waits, loops, pipes, states and occupancy"
)


@dataclass(frozen=True)
class StoredTrace:
    """The profiles that were wanted of one trace. `dispatches` are those of all that it holds."""

    file: str
    header: StoreHeader
    captures: list[StoredCapture]
    dispatches: list[int | None]


class Scan(NamedTuple):
    """What the packets of a trace hold: the compressed profiles, or else the reason why there are none."""

    stored: bytes = b""
    refusal: str = ""


def read_trace(file: File, wanted: Callable[[int | None], bool]) -> StoredTrace:
    """`wanted` chooses captures by their dispatch."""
    stored, refusal = scan(file) or Scan(refusal="is not a trace of gpu2perfetto with a thread trace in it")
    if refusal:
        raise file.error(refusal)
    return read_records(file.name, stored, wanted)


def read_records(name: str, stored: bytes, wanted: Callable[[int | None], bool]) -> StoredTrace:
    try:
        return _records(name, stored, wanted)
    except (ValueError, EOFError, zstd.ZstdError) as error:
        raise InputError(name, f"has a damaged profile ({error}); convert the capture again") from None
    except LimitError as error:
        raise LimitError(f"{name}: {error}; choose some with --dispatch") from None


@lru_cache(maxsize=2)
def scan(file: File) -> Scan | None:
    """None if the file is no trace of ours, or one with no thread trace in it."""
    stream, stored = Stream(file), bytearray()
    last_deflated: deque[bytes] = deque(maxlen=_LAST_PACKETS)
    is_trace = cut_short = False
    for number, value, cut_short in _first_fields(stream):
        is_trace = is_trace or number in (_DEFLATED_PACKETS, _ZSTD_PACKETS, PACKET_FIELD)
        if number == PACKET_FIELD:
            stored += value
        elif number == _DEFLATED_PACKETS and not cut_short:
            last_deflated.append(value)
    if is_trace and (cut_short or stream.damage or stream.peek(1)):
        return Scan(refusal="is a trace that is cut short or damaged, so the profile at its end cannot be read")
    if stored:
        return Scan(bytes(stored))
    return Scan(refusal=_NO_PROFILE_IN_FORMAT_1) if any(map(_states_format_1, last_deflated)) else None


def _first_fields(stream: Stream) -> Iterator[tuple[int, bytes, bool]]:
    """For each packet, the number and the bytes of its first field, and whether the file ends inside it."""
    while (prefix := stream.peek(_LONGEST_PREFIX)).startswith(PACKET_START):
        frame = Fields(prefix)
        if not (frame.advance() and frame.end <= limits.UNPACKED_FREELY):
            return
        packet = stream.take(frame.end)
        content = packet[frame.body :]
        field = Fields(content)
        has_bytes = bool(content) and field.advance() and field.wire_type == DELIMITED
        yield field.number if has_bytes else 0, content[field.body : field.end], len(packet) < frame.end


def _states_format_1(deflated: bytes) -> bool:
    with suppress(zlib.error):
        return _FORMAT_1 in zlib.decompressobj().decompress(deflated, LONGEST_RECORD)
    return False


def _records(name: str, stored: bytes, wanted: Callable[[int | None], bool]) -> StoredTrace:
    decoder = RecordDecoder(min(FREE_VALUES + VALUES_FOR_A_BYTE * len(stored), MOST_VALUES))
    documents = map(decoder.parse, _lines(stored))
    columns = next(documents, {}).get("header")
    if isinstance(columns, dict) and columns.get("version", [VERSION]) != [VERSION]:
        raise InputError(name, "holds its profile in a form that only a later release of gpu2perfetto reads")
    header: StoreHeader = decoder.record(columns, StoreHeader)
    captures, dispatches = [], []
    for document in documents:
        if "capture" in document:
            dispatches.append(decoder.dispatch(document["capture"]))
            if wanted(dispatches[-1]):
                captures.append(_possible(decoder.record(document["capture"], StoredCapture)))
    if len(dispatches) != header.captures:
        raise ValueError(f"it has {len(dispatches):,} of its {header.captures:,} captures")
    return StoredTrace(name, header, captures, dispatches)


def _possible(capture: StoredCapture) -> StoredCapture:
    """Reports divide by these counts."""
    profile = capture.profile
    if min([1, *(group.waves for group in profile.wave_groups), *(loop.count for loop in profile.loops)]) < 1:
        raise ValueError("a group has no wave, or a loop no iteration")
    return capture


def _lines(stored: bytes) -> Iterator[bytes]:
    room = limits.unpacked_room(len(stored))
    with zstd.ZstdFile(io.BytesIO(stored)) as text:
        while line := text.readline(LONGEST_RECORD):
            room -= len(line)
            if room < 0 or len(line) == LONGEST_RECORD:
                raise ValueError("it unpacks to more than any profile takes")
            yield line
