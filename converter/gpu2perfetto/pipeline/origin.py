"""Marks a trace with the input that it was made from, so that a later conversion knows whether it may replace it.

The mark is the trace's last packet, and holds one digest: of the input's content, and of its paths as the user wrote
them. Under --redact no path goes into it, since a guess at a path could be checked against the digest.
"""

import hashlib
import os
from collections import deque
from collections.abc import Iterable, Sequence
from pathlib import Path

from gpu2perfetto.common.errors import Gpu2PerfettoError
from gpu2perfetto.inputs.files import file_at
from gpu2perfetto.inputs.stored import PACKET_FIELD
from gpu2perfetto.inputs.stored.walk import PacketWalk, begins_like_ours
from gpu2perfetto.perfetto import wire
from gpu2perfetto.perfetto.bulk import bytes_field
from gpu2perfetto.pipeline.request import Opened

END_BYTES = 2**14  # of each end of a file; two recordings differ in their times, which stand all through them
_MARK_TAG = (PACKET_FIELD + 1) << 3 | 2  # a field of bytes that Perfetto skips
_INDEX = "filenames.json"


class Origin:
    """The input of one conversion. `mark` is the packet that ends its traces."""

    def __init__(self, opened: Opened) -> None:
        paths, options = opened.request.paths, opened.request.options
        of_options = [*(given.path for given in options.code_object), options.marker_names]
        content = _content_digest(opened.files - set(map(str, of_options)))
        self.mark = _mark(content, [] if options.redact else paths)
        spellings = (str, os.path.abspath, os.path.relpath)
        self._marks = {_mark(content, [])} | {_mark(content, list(map(spell, paths))) for spell in spellings}

    def made(self, trace: Path) -> bool:
        """Tell whether a file is a trace of this input, and nothing more."""
        try:
            walk = PacketWalk(file := file_at(trace))
            last = deque(walk.packets(), maxlen=1) if begins_like_ours(file) else ()
        except Gpu2PerfettoError:
            return False
        return not walk.loss and any(packet.data in self._marks for packet in last)


def is_our_trace(trace: Path) -> bool:
    try:
        return begins_like_ours(file_at(trace))
    except Gpu2PerfettoError:
        return False


def _mark(content: bytes, paths: Sequence[str | Path]) -> bytes:
    digest = hashlib.blake2b(content + b"\0".join(map(os.fsencode, paths)), digest_size=16).digest()
    return bytes(bytes_field(wire.PACKET, bytes_field(_MARK_TAG, digest)))


def _content_digest(files: Iterable[str]) -> bytes:
    """Digest the files. A decoded folder counts by its index, which has its waves' times and is always read."""
    places = [os.path.split(file) for file in files]
    decoded = {folder for folder, name in places if name.startswith(_INDEX)}
    counted = (
        os.path.join(folder, name) for folder, name in places if name.startswith(_INDEX) or folder not in decoded
    )
    return hashlib.blake2b(b"".join(sorted(map(_file_digest, counted)))).digest()


def _file_digest(path: str) -> bytes:
    """Digest a file's size and ends. One that cannot be read is no part of the trace, and its reader says so."""
    try:
        with open(path, "rb", buffering=0) as file:
            head, size = file.read(END_BYTES), file.seek(0, os.SEEK_END)
            file.seek(max(size - END_BYTES, len(head)))
            return hashlib.blake2b(size.to_bytes(8) + head + file.read(END_BYTES)).digest()
    except OSError:
        return b""
