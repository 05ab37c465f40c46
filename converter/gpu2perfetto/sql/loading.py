"""Reads a trace for trace_processor: with zstd chunks unpacked, as any engine takes them, and with detail if needed."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from gpu2perfetto.common.compat import zstd
from gpu2perfetto.common.errors import Gpu2PerfettoError
from gpu2perfetto.common.results import Problem
from gpu2perfetto.inputs.files import File, file_at
from gpu2perfetto.inputs.stored import PACKET_START
from gpu2perfetto.inputs.stored.walk import DEFLATED, LONGEST_PACKET, ZSTD, Packet, PacketWalk, first_field
from gpu2perfetto.inputs.wrappers import head_of
from gpu2perfetto.perfetto.chunks import DETAIL_MARK

PIECE_BYTES = 2**22
_MAY_BEGIN_LIKE_A_TRACE = (".json", ".csv", ".att")  # whose first byte is that of a line break
# The views whose rows come from no chunk of detail. A query for a column that is not listed loads the whole trace.
TOTALS = {
    "att_capture": "id run agent dispatch gpu kernel slice_id waves instructions workgroup_size grid_size vgprs sgprs"
    " lds_bytes",
    "att_hotspot": "capture dispatch code_object pc text source hits latency stall idle hidden exposed reason",
    "att_cause": "capture rank kind bound share pc source title advice slice_id",
    "att_problem": "capture dispatch se kind count message slice_id",
    "_g2p_sum": "capture dispatch list fields",
}
_HARMLESS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)


def is_loadable(path: Path) -> bool:
    """Tell whether a path is a Perfetto trace, which trace_processor reads as it is. An empty file counts as one."""
    if not path.is_file() or path.suffix in _MAY_BEGIN_LIKE_A_TRACE:
        return False
    return head_of(file_at(path))[:1] in (PACKET_START, b"")


def bytes_to_load(trace: Path, with_detail: bool, problems: list[Problem]) -> Iterator[bytes]:
    """Return the bytes to load. A file that does not begin with a chunk is not ours, and is loaded as it is.

    Of a damaged trace they are the packets before the damage, and a problem is added to the list.
    """
    file = file_at(trace)
    if not file.head:
        raise Gpu2PerfettoError(f"{trace}: is empty")
    if first_field(head_of(file)) in (DEFLATED, ZSTD):
        return _gathered(file, with_detail, problems)
    return _as_it_is(trace)


def _as_it_is(trace: Path) -> Iterator[bytes]:
    with trace.open("rb") as file:
        while piece := file.read(PIECE_BYTES):
            yield piece


def _gathered(file: File, with_detail: bool, problems: list[Problem]) -> Iterator[bytes]:
    """Join the packets into large pieces, since each piece is a request to the engine."""
    walk, piece, offset = PacketWalk(file), bytearray(), 0
    for packet in walk.packets():
        if with_detail or not _is_detail(packet):
            if (data := _unpacked(packet.value) if packet.field == ZSTD else packet.data) is None:
                walk.loss = "damaged_file", f"has a damaged zstd packet at byte {offset:,}"
                break
            piece += data
        offset += len(packet.data)
        if len(piece) >= PIECE_BYTES:
            yield bytes(piece)
            piece.clear()
    if walk.loss:
        message = f"{file.name}: {walk.loss[1]}, so any view may lack rows; copy or convert it again"
        problems.append(Problem("damaged_file", message, count=1, partial=True, dispatch=None, se=None))
    if piece:
        yield bytes(piece)


def _is_detail(packet: Packet) -> bool:
    return packet.field in (DEFLATED, ZSTD) and packet.data.endswith(packet.value + DETAIL_MARK)


def _unpacked(frame: bytes) -> bytes | None:
    """Return what a zstd frame holds, or None unless it is whole."""
    decompressor = zstd.ZstdDecompressor()
    try:
        packets: bytes = decompressor.decompress(frame, LONGEST_PACKET)
    except zstd.ZstdError:
        return None
    return packets if decompressor.eof else None


def needs_detail(query: str) -> bool:
    """SQLite plans the query on empty copies of those views. What it cannot plan needs more of the trace."""
    with closing(sqlite3.connect(":memory:")) as database:
        for view, columns in TOTALS.items():
            database.execute(f"create table {view} ({', '.join(columns.split())})")
        database.set_authorizer(_only_totals)
        try:
            database.execute(f"explain {query}")
        except (sqlite3.Error, ValueError):
            return True
    return False


def _only_totals(action: int, table: str | None, column: str | None, *_: str | None) -> int:
    """A slice's id counts the slices before it, so it depends on the detail."""
    is_total = action == sqlite3.SQLITE_READ and table in TOTALS and column != "slice_id"
    return sqlite3.SQLITE_OK if is_total or action in _HARMLESS else sqlite3.SQLITE_DENY
