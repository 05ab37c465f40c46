"""Deflates packets on the worker threads, and writes them in order."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import BinaryIO

from isal import isal_zlib

from gpu2perfetto.perfetto import wire
from gpu2perfetto.workers import Workers

GATHERED_BYTES = 400_000  # small packets are deflated together, up to about this many
LEVEL = 1


class PacketStream:
    """`first_excess` is the (bytes, events) written when the bytes first went past `max_bytes`."""

    def __init__(self, file: BinaryIO, workers: Workers, max_bytes: int | None) -> None:
        self.bytes = self.events = 0
        self.first_excess: tuple[int, int] | None = None
        self._file, self._workers, self._max_bytes = file, workers, max_bytes
        self._gathered = bytearray()
        self._gathered_events = 0
        self._running: deque[tuple[Future[bytes], int]] = deque()

    def write(self, packets: bytes | memoryview, events: int = 0) -> None:
        self._gathered += packets
        self._gathered_events += events
        if len(self._gathered) >= GATHERED_BYTES:
            self.write_later(bytes, 0)

    def write_later(self, make: Callable[[], bytes | memoryview], events: int) -> None:
        """Add packets that a worker makes."""
        gathered, self._gathered = self._gathered, bytearray()
        self._running.append((self._workers.start(lambda: _deflated(gathered, make())), self._gathered_events + events))
        self._gathered_events = 0
        self._drain(leave=32 * (self._workers.jobs - 1))

    def finish(self) -> None:
        if self._gathered:
            self.write_later(bytes, 0)
        self._drain(leave=0)

    def _drain(self, leave: int) -> None:
        while self._running and (len(self._running) > leave or self._running[0][0].done()):
            job, events = self._running.popleft()
            self.bytes += self._file.write(self._workers.result(job))
            self.events += events
            if self._max_bytes is not None and self.bytes > self._max_bytes and not self.first_excess:
                self.first_excess = self.bytes, self.events


def _deflated(first: bytearray, second: bytes | memoryview) -> bytes:
    return wire.framed({"compressed_packets": isal_zlib.compress(first + second if first else second, LEVEL)})
