"""The instructions and timelines of a stream's traced waves, kept packed until they are stitched."""

from dataclasses import dataclass
from itertools import pairwise, starmap

import numpy as np

from gpu2perfetto.common.column_store import ColumnStore, Held, Stored
from gpu2perfetto.inputs.amd.sqtt.recorder import Recorder, TableBuilder
from gpu2perfetto.model.se_trace import Instructions, States
from gpu2perfetto.model.table import Ints, Table, distinct, ranges, run_starts

MOST_FRESH_BYTES = 2**24
CELLS_AT_ONCE = 2**18  # that are taken from the store


@dataclass(eq=False)
class TracedWaves(Table):
    """A stream's traced waves. `lifetime` is a row of the recorder's lifetimes; the rest locates their records."""

    lifetime: Ints
    begin: Ints
    first_anchor: Ints
    anchors: Ints
    first_message: Ints
    messages: Ints
    first_piece: Ints
    pieces: Ints
    entries: Ints
    spans: Ints


@dataclass(eq=False)
class Anchors(Table):
    """The addresses that the stream gives. `entry` counts within the wave."""

    entry: Ints
    address: Ints
    time: Ints


@dataclass(eq=False)
class Messages(Table):
    """The message instructions of gfx9 waves, all but the `s_endpgm`. Each was issued at `time`, before `entry`."""

    entry: Ints
    time: Ints
    stall: Ints


@dataclass(eq=False)
class _Pieces(Table):
    """Parts of waves, each in one of the arrays of cells."""

    array: Ints
    lifetime: Ints
    first_cell: Ints
    entries: Ints
    spans: Ints


@dataclass(eq=False)
class TracedRecords:
    """The records of some whole waves, which any thread can read. `cells` has the arrays that the pieces lie in."""

    waves: TracedWaves
    _anchors: Anchors
    _messages: Messages
    _pieces: _Pieces
    _cells: dict[int, Stored]

    def anchors(self, waves: TracedWaves) -> Anchors:
        return self._anchors.take(ranges(waves.first_anchor, waves.anchors))

    def messages(self, waves: TracedWaves) -> Messages:
        """Return the messages of these waves, with `entry` counting through all of them.

        A message that nothing follows is left out: its wave was cut off, so it may be a barrier or the wave's end.
        """
        messages = self._messages.take(ranges(waves.first_message, waves.messages))
        inside = messages.entry < waves.entries.repeat(waves.messages)
        messages.entry += (waves.entries.cumsum() - waves.entries).repeat(waves.messages)
        return messages.take(inside)

    def tables(self, waves: TracedWaves) -> tuple[Instructions, States, int]:
        """Return the records of these waves, numbered from 0, and how many of their spans had a negative duration."""
        builder = TableBuilder(int(waves.entries.sum()), int(waves.spans.sum()))
        pieces = self._pieces.take(ranges(waves.first_piece, waves.pieces))
        wave = np.repeat(np.arange(len(waves)), waves.pieces)
        begin, size = waves.begin[wave], 2 * pieces.entries + pieces.spans
        places = list(zip(pieces.array.tolist(), pieces.first_cell.tolist(), size.tolist(), strict=True))
        for part in starmap(slice, pairwise([*run_starts(size.cumsum() // CELLS_AT_ONCE).tolist(), len(size)])):
            cells = [self._cells[array].rows(first, first + count)[0] for array, first, count in places[part]]
            builder.add(wave[part], begin[part], pieces.entries[part], cells)
        return *builder.tables(), builder.negative_spans


class TracedCollector:
    """Holds what a recorder packs, until its waves are taken.

    The newest arrays of cells are `_fresh`. They go into the store only if their waves are not taken soon.
    """

    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._store = recorder, ColumnStore()
        self._pieces: list[_Pieces] = []
        self._fresh: dict[int, Ints] = {}
        self._stored: dict[int, Stored] = {}
        self._arrays = self._seen = 0
        self._waiting = np.empty(0, np.int64)  # rows of the recorder's `traced`

    def collect(self) -> None:
        if count := self._recorder.pieces.count:
            if sum(cells.nbytes for cells in self._fresh.values()) > MOST_FRESH_BYTES:
                self._stored |= {number: self._store.put(cells, narrow=False) for number, cells in self._fresh.items()}
                self._fresh = {}
            self._pieces.append(_Pieces(np.full(count, self._arrays), **self._recorder.pieces.drain()))
            self._fresh[self._arrays] = self._recorder.take_cells()
            self._arrays += 1

    def take(self, only_finished: bool) -> TracedRecords:
        """Return the waves that the recorder has delivered, and that have not been taken yet."""
        recorder = self._recorder
        rows, self._seen = np.append(self._waiting, np.arange(self._seen, recorder.traced.count)), recorder.traced.count
        is_ready = recorder.lifetimes.take(recorder.traced.take(rows)["lifetime"])["finished"] >= only_finished
        traced, self._waiting = recorder.traced.take(rows[is_ready]), rows[~is_ready]
        anchors = Anchors(**recorder.anchors.take(ranges(traced["first_anchor"], traced["anchors"])))
        messages = Messages(**recorder.messages.take(ranges(traced["first_message"], traced["messages"])))
        traced["first_anchor"] = traced["anchors"].cumsum() - traced["anchors"]
        traced["first_message"] = traced["messages"].cumsum() - traced["messages"]
        pieces, cells = self._take_pieces(traced["lifetime"])
        first, stop = (pieces.lifetime.searchsorted(traced["lifetime"], side) for side in ("left", "right"))
        entries, spans = (np.append(0, counts.cumsum()) for counts in (pieces.entries, pieces.spans))
        counts = {"entries": entries[stop] - entries[first], "spans": spans[stop] - spans[first]}
        waves = TracedWaves(**traced, first_piece=first, pieces=stop - first, **counts)
        return TracedRecords(waves, anchors, messages, pieces, cells)

    def _take_pieces(self, lifetimes: Ints) -> tuple[_Pieces, dict[int, Stored]]:
        """Take these waves' pieces in order of wave, and their arrays. An array that no other wave needs is let go."""
        pieces = _Pieces.joined(self._pieces)
        is_taken = np.isin(pieces.lifetime, lifetimes, kind="table")
        taken, left = pieces.take(is_taken), pieces.take(~is_taken)
        cells = self._stored | {number: Held([array]) for number, array in self._fresh.items()}
        needed = set(left.array.tolist())
        self._pieces = [left]
        self._fresh = {number: array for number, array in self._fresh.items() if number in needed}
        self._stored = {number: array for number, array in self._stored.items() if number in needed}
        order = taken.lifetime.argsort(kind="stable")
        return taken.take(order), {number: cells[number] for number in distinct(taken.array).tolist()}
