"""Compresses packets on the worker threads, and writes them in order."""

import hashlib
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import BinaryIO

from gpu2perfetto.common.workers import Size, Workers
from gpu2perfetto.perfetto import chunks

GATHERED_BYTES = 400_000  # small packets are compressed together, up to about this many
LEAST_DETAIL_BYTES = 32_000  # less is not worth a chunk of its own
LEAST_HANDED_OVER = 12_000  # events: handing fewer to a worker costs more in waiting for the GIL than it saves


@dataclass
class _Gathered:
    """Packets that wait to fill a chunk."""

    packets: bytearray = field(default_factory=bytearray)
    events: int = 0

    def add(self, packets: bytes | bytearray | memoryview, events: int) -> None:
        self.packets += packets
        self.events += events


class PacketStream:
    """Writes a trace file. It keeps `detail` in chunks of its own, which a query for totals skips.

    Events keep their order. Packets with no event, such as descriptors and interned strings, may come before detail
    that was written earlier.
    """

    def __init__(self, file: BinaryIO, workers: Workers, compression: str = "deflate") -> None:
        self.bytes = self.events = 0
        self._hash = hashlib.blake2b(digest_size=16)
        self._file, self._workers, self._compression = file, workers, compression
        self._outline, self._detail = _Gathered(), _Gathered()
        self._running: deque[tuple[Future[chunks.Chunk], int]] = deque()

    def write(self, packets: bytes | memoryview, events: int = 0, detail: bool = False) -> None:
        if events and not detail:
            self._close_detail()
        gathered = self._detail if detail else self._outline
        gathered.add(packets, events)
        if len(gathered.packets) >= GATHERED_BYTES:
            self.write_later(bytes, 0, detail)

    def write_later(self, make: Callable[[], bytes | memoryview], events: int, detail: bool = False) -> None:
        """Add packets that a worker makes."""
        if detail:
            if self._outline.packets or self._outline.events:
                self._start_chunk(bytes, 0, detail=False)
        elif events:
            self._close_detail()
        self._start_chunk(make, events, detail)

    def finish(self, begin_ns: int = 0, end_ns: int = 0) -> None:
        """Write all that waits. With zstd, add a slice over the given time that says which Perfetto is needed."""
        self._close_detail()
        if self._outline.packets:
            self._start_chunk(bytes, 0, detail=False)
        self._drain(leave=0)
        if self._compression == "zstd":
            self._put(chunks.zstd_note(begin_ns, end_ns), 0)

    def settle(self) -> None:
        """Wait for the chunks that are under way, so that `bytes` and `events` do not depend on the threads."""
        self._drain(leave=0)

    def fingerprint(self) -> bytes:
        """Give a hash of all packets so far."""
        self.settle()
        digest = self._hash.copy()
        digest.update(self._outline.packets + self._detail.packets)
        return digest.digest()

    def write_plain(self, packets: bytes) -> None:
        """Add packets that are not to be compressed, after `finish`."""
        self._put(packets, 0)

    def _close_detail(self) -> None:
        """Make way for events that must follow the gathered detail."""
        if len(self._detail.packets) >= LEAST_DETAIL_BYTES:
            self.write_later(bytes, 0, detail=True)
        else:
            self._outline.add(self._detail.packets, self._detail.events)
            self._detail = _Gathered()

    def _start_chunk(self, make: Callable[[], bytes | memoryview], events: int, detail: bool) -> None:
        if detail:
            gathered, self._detail = self._detail, _Gathered()
        else:
            gathered, self._outline = self._outline, _Gathered()
        first, events = gathered.packets, gathered.events + events
        size = Size.SHORT if events >= LEAST_HANDED_OVER else Size.TINY
        job = self._workers.start(
            lambda: chunks.chunk(first + make() if first else make(), self._compression, detail), size
        )
        self._running.append((job, events))
        self._drain(leave=32 * (self._workers.jobs - 1))

    def _drain(self, leave: int) -> None:
        while self._running and (len(self._running) > leave or self._running[0][0].done()):
            job, events = self._running.popleft()
            chunk = self._workers.result(job)
            self._hash.update(chunk.checksum)
            self._put(chunk.data, events)

    def _put(self, data: bytes, events: int) -> None:
        self.bytes += self._file.write(data)
        self.events += events
