"""Slices and counter samples as columns, and their way through the bulk writer."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpu2perfetto.model.table import Ints
from gpu2perfetto.perfetto import wire
from gpu2perfetto.perfetto.bulk import ArgColumns, Encoder
from gpu2perfetto.perfetto.labels import Labels, Strings

ALWAYS = -(2**63)


@dataclass(eq=False)
class ArgColumn:
    """This is an argument that differs from slice to slice. Where its value is `absent`, it is left out.

    With `texts`, a value is a position in that list.
    """

    name: str
    values: Ints
    absent: int = ALWAYS
    address: bool = False
    texts: Sequence[str] = ()

    def kind(self, strings: Strings) -> tuple[int, int, int]:
        tag = wire.INTERNED_STRING if self.texts else wire.POINTER if self.address else wire.INTEGER
        return strings.arg_name(self.name), tag, self.absent


@dataclass(eq=False)
class Flows:
    """Flows are the arrows between slices.

    Row r has the flow ids `ids[bounds[r]:bounds[r + 1]]`. An id is negative where it ends and is free again.
    """

    bounds: Ints
    ids: Ints


@dataclass(eq=False)
class Slices:
    """This is a batch of slices. `track` is a position in `tracks`.

    The rows of one track stand together, best in order of begin. Slices may overlap freely. With `depth`, a slice
    nests in the latest one of a lower depth if it fits there.
    """

    tracks: Sequence[int]
    track: Ints
    begin: Ints
    end: Ints
    labels: Labels
    label: Ints
    arg_columns: Sequence[ArgColumn] = ()
    depth: Ints | None = None
    flows: Flows | None = None


@dataclass(eq=False)
class Samples:
    """This is a batch of counter samples.

    `track` is a position in `tracks`; a track's rows are best together and in order.
    """

    tracks: Sequence[int]
    track: Ints
    ts: Ints
    value: Ints
    arg_columns: Sequence[ArgColumn] = ()


@dataclass(eq=False)
class Prepared:
    """This is a batch with its lanes chosen and its strings interned, so that any thread can encode any part of it.

    The nth row to be written is `order[n]`, on the lane `uuid[n]`.
    """

    batch: Slices | Samples
    order: Ints
    uuid: Ints
    label_blob: bytes
    arg_columns: ArgColumns
    absolute: bool

    def encode(self, part: slice) -> memoryview:
        """Return the packets, in a buffer that this thread's next call overwrites."""
        while True:
            try:
                return _scratch.buffer.data[: self._fill(_scratch.buffer, self.order[part], self.uuid[part])]
            except BufferError:
                _scratch.buffer = np.empty(2 * len(_scratch.buffer), np.uint8)

    def _fill(self, buffer: Ints, rows: Ints, uuid: Ints) -> int:
        batch, encoder = self.batch, Encoder(buffer, wire.REWIND, self.absolute, self.arg_columns)
        if isinstance(batch, Samples):
            return encoder.samples(rows, uuid, batch.ts, batch.value.view(np.int64), batch.value.dtype == np.float64)
        return encoder.slices(rows, uuid, batch, self.label_blob)


class _Scratch(threading.local):
    def __init__(self) -> None:
        self.buffer = np.empty(2**21, np.uint8)


_scratch = _Scratch()
