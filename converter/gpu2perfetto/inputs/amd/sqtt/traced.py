"""The instructions and timelines of a stream's traced waves, kept packed until they are stitched."""

import numpy as np

from gpu2perfetto.inputs.amd.sqtt.recorder import Recorder, Unpacker
from gpu2perfetto.light_dataclass import light_dataclass
from gpu2perfetto.model.se_trace import Instructions, States
from gpu2perfetto.model.table import Ints, Table, bounds_of, ranges
from gpu2perfetto.shelf import Shelf, Shelved


@light_dataclass
class TracedWaves(Table):
    """A stream's traced waves. `lifetime` is a row of the recorder's lifetimes; the rest locates their records."""

    lifetime: Ints
    begin: Ints
    first_anchor: Ints
    anchors: Ints
    first_piece: Ints
    pieces: Ints
    entries: Ints
    spans: Ints


@light_dataclass
class Anchors(Table):
    """The addresses that the stream gives. `entry` counts within the wave."""

    entry: Ints
    address: Ints
    time: Ints


@light_dataclass
class _Pieces(Table):
    """Parts of waves, each in one of the arrays of cells."""

    array: Ints
    lifetime: Ints
    first_cell: Ints
    entries: Ints
    spans: Ints


class TracedRecords:
    """Collects what a recorder packs. After `close`, any thread can read any of `waves`."""

    def __init__(self) -> None:
        self.waves, self._anchors, self._pieces = TracedWaves.empty(), Anchors.empty(), _Pieces.empty()
        self._shelf = Shelf()
        self._cells: list[Shelved] = []
        self._collected: list[_Pieces] = []

    def collect(self, recorder: Recorder) -> None:
        if count := recorder.pieces.count:
            self._collected.append(_Pieces(np.full(count, len(self._cells)), **recorder.pieces.drain()))
            self._cells.append(self._shelf.put(recorder.take_cells(), narrow=False))

    def close(self, recorder: Recorder) -> None:
        pieces, traced = _Pieces.joined(self._collected), recorder.traced.drain()
        self._pieces = pieces = pieces.take(np.argsort(pieces.lifetime, kind="stable"))
        self._anchors = Anchors(**recorder.anchors.drain())
        bounds = bounds_of(pieces.lifetime, recorder.lifetimes.count)
        first, stop = bounds[traced["lifetime"]], bounds[traced["lifetime"] + 1]
        entries, spans = (np.append(0, np.cumsum(counts)) for counts in (pieces.entries, pieces.spans))
        counts = {"entries": entries[stop] - entries[first], "spans": spans[stop] - spans[first]}
        self.waves = TracedWaves(**traced, first_piece=first, pieces=stop - first, **counts)

    def anchors(self, waves: TracedWaves) -> Anchors:
        return self._anchors.take(ranges(waves.first_anchor, waves.anchors))

    def tables(self, waves: TracedWaves) -> tuple[Instructions, States, int]:
        """The records of these waves, numbered from 0, and how many of their spans had a negative duration."""
        unpacker = Unpacker(int(waves.entries.sum()), int(waves.spans.sum()))
        pieces = self._pieces.take(ranges(waves.first_piece, waves.pieces))
        wave = np.repeat(np.arange(len(waves)), waves.pieces)
        stop_cell = pieces.first_cell + 2 * pieces.entries + pieces.spans
        columns = wave, waves.begin[wave], pieces.array, pieces.first_cell, stop_cell, pieces.entries
        for number, begin, array, first, stop, entries in np.column_stack(columns).tolist():
            unpacker.add(number, begin, self._cells[array].rows(first, stop)[0], entries)
        return *unpacker.tables(), unpacker.negative_spans
