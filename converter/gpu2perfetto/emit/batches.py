"""Slices and counter samples as columns, and their way through the bulk writer."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpu2perfetto.emit import wire
from gpu2perfetto.emit.bulk import Encoder
from gpu2perfetto.emit.labels import Labels, Strings
from gpu2perfetto.model.table import Ints

ALWAYS = -(2**63)


@dataclass(frozen=True)
class Note:
    """An argument that differs from slice to slice. Where its value is `absent`, it is left out.

    With `texts`, a value is a position in that list.
    """

    name: str
    values: Ints
    absent: int = ALWAYS
    address: bool = False
    texts: Sequence[str] = ()

    def kind(self, strings: Strings) -> tuple[int, int, int]:
        tag = wire.INTERNED_STRING if self.texts else wire.POINTER if self.address else wire.INTEGER
        return strings.fact_name(self.name), tag, self.absent


@dataclass(frozen=True)
class Flows:
    """Row r has the flow ids `ids[bounds[r]:bounds[r + 1]]`. An id is negative where it ends and is free again."""

    bounds: Ints
    ids: Ints


@dataclass(frozen=True)
class Slices:
    """`track` is a position in `tracks`. The rows of one track stand together, best in order of begin.

    Slices may overlap freely. With `depth`, a slice nests in the latest one of the next lower depth if it fits there.
    """

    tracks: Sequence[int]
    track: Ints
    begin: Ints
    end: Ints
    labels: Labels
    label: Ints
    notes: Sequence[Note] = ()
    depth: Ints | None = None
    flows: Flows | None = None


@dataclass(frozen=True)
class Samples:
    """`track` is a position in `tracks`. The rows of one track are best together and in order of time."""

    tracks: Sequence[int]
    track: Ints
    ts: Ints
    value: Ints
    notes: Sequence[Note] = ()


@dataclass(frozen=True)
class Prepared:
    """A batch with its lanes chosen and its strings interned, so that any thread can encode any of its rows."""

    batch: Slices | Samples
    uuid: Ints
    depth: Ints | None
    label_blob: bytes
    note_kinds: Ints
    note_values: list[Ints]
    absolute: bool

    def encode(self, rows: Ints | slice) -> memoryview:
        """The packets, in a buffer that this thread's next call overwrites."""
        batch, uuid = self.batch, self.uuid[rows]
        notes = _grid([values[rows] for values in self.note_values], len(uuid))
        if isinstance(batch, Samples):
            encoder, buffer = self._encoder(notes, len(uuid), 0, 0)
            return buffer[: encoder.samples(*_grid([uuid, batch.ts[rows], batch.value[rows]], len(uuid)))]
        label, flows = batch.label[rows], batch.flows
        flows_at = flows.bounds[:-1][rows] if flows else 0
        flow_count = flows.bounds[1:][rows] - flows_at if flows else 0
        depth = 0 if self.depth is None else self.depth[rows]
        at, size = batch.labels.at[label], batch.labels.size[label]
        columns = _grid([uuid, batch.begin[rows], batch.end[rows], depth, at, size, flows_at, flow_count], len(uuid))
        encoder, buffer = self._encoder(notes, 2 * len(uuid), int(size.sum()), int(np.sum(flow_count)))
        return buffer[: encoder.slices(columns, self.label_blob, flows.ids if flows else np.empty(0, np.int64))]

    def _encoder(self, notes: Ints, events: int, label_bytes: int, flows: int) -> tuple[Encoder, memoryview]:
        room = Encoder.room(events, len(notes), label_bytes, flows, wire.REWIND)
        if len(getattr(_scratch, "buffer", ())) < room:
            _scratch.buffer = np.empty(room, np.uint8)
        return Encoder(_scratch.buffer, wire.REWIND, self.absolute, notes, self.note_kinds), _scratch.buffer.data


_scratch = threading.local()


def _grid(columns: list[Ints | int], length: int) -> Ints:
    grid = np.empty((len(columns), length), np.int64)
    for row, column in zip(grid, columns, strict=True):
        row[:] = column
    return grid
