"""Reads the profiles that a trace of gpu2perfetto holds, without inflating its timeline. The trace is not trusted."""

import io
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from gpu2perfetto.common import limits
from gpu2perfetto.common.compat import zstd
from gpu2perfetto.common.errors import InputError, LimitError
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.stored import PACKET_FIELD
from gpu2perfetto.inputs.stored.walk import DEFLATED, Packet, PacketWalk, begins_like_ours, first_field
from gpu2perfetto.inputs.wrappers import head_of
from gpu2perfetto.model.stored_profile import VERSION, RecordDecoder, StoredCapture, StoreHeader

LONGEST_RECORD = 64 * 2**20  # bytes of JSON; a listing of 100,000 instructions takes about 15 MB
# Records share lists, so a few bytes could stand for any number of values.
FREE_VALUES, VALUES_FOR_A_BYTE, MOST_VALUES = 10_000_000, 500, 200_000_000

_FORMAT_1 = b"gpu2perfetto_format_version\x12\x011"  # the metadata entry, which is in one of the last packets
_LAST_PACKETS = 3
_NO_PROFILE_IN_FORMAT_1 = (
    "is a trace of format 1, which holds no profile; give the capture, or convert it again. From this trace, "
    "`gpu2perfetto sql` answers the queries stalls, lines, waits, loops, pipes, states and occupancy"
)


@dataclass(frozen=True)
class StoredTrace:
    """Holds the profiles that were wanted of one trace. `dispatches` are those of all that it holds."""

    file: str
    header: StoreHeader
    captures: list[StoredCapture]
    dispatches: list[int | None]


def is_ours(file: File) -> bool:
    """Tell whether a file is a trace of gpu2perfetto, or the profiles of one."""
    return first_field(head_of(file)) == PACKET_FIELD or begins_like_ours(file)


def read_trace(file: File, wanted: Callable[[int | None], bool]) -> StoredTrace:
    """Read the profiles of the captures whose dispatch is `wanted`."""
    return read_records(file.name, stored_bytes(file), wanted)


def read_records(name: str, stored: bytes, wanted: Callable[[int | None], bool]) -> StoredTrace:
    try:
        return _records(name, stored, wanted)
    except (ValueError, EOFError, zstd.ZstdError) as error:
        raise InputError(name, f"has a damaged profile ({error}); convert the capture again") from None
    except LimitError as error:
        raise LimitError(f"{name}: {error}; choose some with --dispatch") from None


def stored_bytes(file: File) -> bytes:
    """Return a trace's profiles, still compressed."""
    walk, stored = PacketWalk(file), bytearray()
    last_deflated: deque[Packet] = deque(maxlen=_LAST_PACKETS)
    for packet in walk.packets():
        if packet.field == PACKET_FIELD:
            stored += packet.value
        elif packet.field == DEFLATED:
            last_deflated.append(packet)
    if walk.loss:
        raise file.error("is a trace that is cut short or damaged, so the profile at its end cannot be read")
    if stored:
        return bytes(stored)
    if any(_FORMAT_1 in packet.unpacked(LONGEST_RECORD) for packet in last_deflated):
        raise file.error(_NO_PROFILE_IN_FORMAT_1)
    raise file.error("is a trace that holds no AMD thread trace to report on; try open or sql")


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
    """Return the capture if its counts are possible. Reports divide by them."""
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
