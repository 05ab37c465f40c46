"""Reads the profiles that a trace of gpu2perfetto holds, without inflating its timeline. The trace is not trusted."""

import io
import tarfile
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from gpu2perfetto import limits
from gpu2perfetto.compat import zstd
from gpu2perfetto.errors import InputError, LimitError
from gpu2perfetto.inputs.archives import Unpacker, is_archive
from gpu2perfetto.inputs.files import File, find_files
from gpu2perfetto.inputs.protobuf_fields import DELIMITED, Fields
from gpu2perfetto.inputs.wrappers import Stream, head_of
from gpu2perfetto.model.stored_profile import PACKET_FIELD, VERSION, RecordDecoder, StoredCapture, StoreHeader

TRACE_SUFFIXES = (".pftrace", ".pftrace.gz", ".pftrace.zst")
LONGEST_RECORD = 64 * 2**20  # bytes of JSON; a listing of 100,000 instructions takes about 15 MB
# Records share lists, so a few bytes could stand for any number of values.
FREE_VALUES, VALUES_FOR_A_BYTE, MOST_VALUES = 10_000_000, 500, 200_000_000

_PACKET_START = b"\x0a"
_LONGEST_PREFIX = 11  # bytes of a packet's tag and length
_DEFLATED_PACKETS, _ZSTD_PACKETS = 50, 133  # fields of TracePacket
_BULK_FIELDS = (_DEFLATED_PACKETS, _ZSTD_PACKETS, PACKET_FIELD)
_FORMAT_1 = b"gpu2perfetto_format_version\x12\x011"  # the metadata entry, which is in one of the last packets
_LAST_PACKETS = 3


@dataclass(frozen=True)
class StoredTrace:
    """The profiles that were wanted of one trace. `dispatches` are those of all that it holds."""

    file: str
    header: StoreHeader
    captures: list[StoredCapture]
    dispatches: list[int | None]


def read_traces(path: Path, wanted: Callable[[int | None], bool]) -> list[StoredTrace]:
    """The traces that a path stands for: itself, or all in a folder or an archive that has nothing else.

    There are none if the path is any other kind of input. `wanted` chooses captures by their dispatch.
    """
    if not _may_be_traces(path):
        return []
    with TemporaryDirectory(prefix="gpu2perfetto-") as scratch:
        files = find_files([path], Unpacker(Path(scratch).resolve()))
        return [trace for file in files if (trace := read_trace(file, wanted))]


def _may_be_traces(path: Path) -> bool:
    """Judged by names, so that an archive of captures is not unpacked twice. Of a tar file, the first file tells."""
    with suppress(OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error, ValueError, NotImplementedError):
        if path.is_dir():
            names = [child.name for child in path.iterdir()]
        elif not (path.is_file() and is_archive(path, by_content=True)):
            return path.is_file()
        elif zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                names = [Path(member.filename).name for member in archive.infolist() if not member.is_dir()]
        else:
            with tarfile.open(path) as archive:
                files = (Path(member.name).name for member in archive if member.isfile())
                names = [next((name for name in files if not name.startswith(".")), "")]
        return {name.endswith(TRACE_SUFFIXES) for name in names if not name.startswith(".")} == {True}
    return False


def read_trace(file: File, wanted: Callable[[int | None], bool]) -> StoredTrace | None:
    """None unless the file is a trace of gpu2perfetto with a thread trace in it."""
    if not head_of(file).startswith(_PACKET_START):
        return None
    stored = bytearray()
    last_deflated: deque[bytes] = deque(maxlen=_LAST_PACKETS)
    for number, value in _first_fields(file):
        if number == PACKET_FIELD:
            stored += value
        elif number == _DEFLATED_PACKETS:
            last_deflated.append(value)
    if stored:
        try:
            return _records(file.name, bytes(stored), wanted)
        except (ValueError, EOFError, zstd.ZstdError) as error:
            raise file.error(f"has a damaged profile ({error}); convert the capture again") from None
        except LimitError as error:
            raise LimitError(f"{file.name}: {error}; choose some with --dispatch") from None
    if any(map(_states_format_1, last_deflated)):
        raise file.error(
            "is a trace of format 1, which holds no profile; give the capture, or convert it again. `gpu2perfetto sql` "
            "answers from this trace, with the queries stalls, lines, waits, loops, pipes, states and occupancy"
        )
    return None


def _first_fields(file: File) -> Iterator[tuple[int, bytes]]:
    """The number and the bytes of each packet's first field, for as long as the file is made of packets."""
    stream = Stream(file)
    compressed = False
    while prefix := stream.peek(_LONGEST_PREFIX):
        frame = Fields(prefix)
        if not (prefix.startswith(_PACKET_START) and frame.advance() and frame.end <= limits.UNPACKED_FREELY):
            return
        packet = stream.take(frame.end)[frame.body :]
        field = Fields(packet)
        is_bytes = bool(packet) and field.advance() and field.wire_type == DELIMITED
        compressed = compressed or (is_bytes and field.end == frame.end - frame.body and field.number in _BULK_FIELDS)
        if len(packet) < frame.end - frame.body or frame.body > len(prefix):
            break
        if is_bytes:
            yield field.number, packet[field.body : field.end]
    if compressed and (prefix or stream.damage):
        raise InputError(file.name, "is a trace that is cut short, and a trace holds its profiles at its end")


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
                captures.append(decoder.record(document["capture"], StoredCapture))
    if len(dispatches) != header.captures:
        raise ValueError(f"it has {len(dispatches):,} of its {header.captures:,} captures")
    return StoredTrace(name, header, captures, dispatches)


def _lines(stored: bytes) -> Iterator[bytes]:
    room = limits.unpacked_room(len(stored))
    with zstd.ZstdFile(io.BytesIO(stored)) as text:
        while line := text.readline(LONGEST_RECORD):
            room -= len(line)
            if room < 0 or len(line) == LONGEST_RECORD:
                raise ValueError("it unpacks to more than any profile takes")
            yield line
