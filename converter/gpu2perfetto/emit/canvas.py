"""The sink that all drawing goes through: tracks, slices and counter samples."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from gpu2perfetto import limits
from gpu2perfetto.emit import wire
from gpu2perfetto.emit.batches import Note, Prepared, Samples, Slices
from gpu2perfetto.emit.labels import Label, Labels, Strings
from gpu2perfetto.emit.lanes import Lanes
from gpu2perfetto.emit.stream import PacketStream
from gpu2perfetto.emit.wire import protos
from gpu2perfetto.errors import LimitError
from gpu2perfetto.model.table import Ints, run_starts

ROOT = 0
CHUNK_ROWS = 16_384  # about a megabyte of packets: it stays in the cache, and deflates to well under Perfetto's 512 KB
SMALL_BATCH = 2048  # not worth a job and a deflate stream of its own
SHORT_TRACK = 48  # rows: below this, absolute times cost less than a clock snapshot


class Canvas:
    """Times are in trace nanoseconds, and not below 0. `clean` sees every string, and is how paths are redacted."""

    def __init__(self, stream: PacketStream, clean: Callable[[str], str]) -> None:
        self.stream = stream
        self.clean = clean
        self.slice_count = 0
        self._strings = Strings(clean)
        self._uuids: dict[Hashable, int] = {}
        self._descriptors: dict[int, wire.Descriptor] = {}
        self._siblings: dict[Hashable, wire.Descriptor] = {}
        self._lanes: dict[int, Lanes] = {}
        stream.write(wire.START + wire.REWIND)

    def track(self, parent: int, name: str, rank: int = 0, description: str = "", key: Hashable = None) -> int:
        """A track or group; asking again gives the same one. Children are shown in order of rank.

        Siblings of one name and rank are shown as one track, even if their `key` differs.
        """
        if (parent, name, rank, key) in self._uuids:
            return self._uuids[parent, name, rank, key]
        if (shown := (parent, name, rank, description)) not in self._siblings:
            self._siblings[shown] = self._descriptor(
                *shown,
                child_ordering=protos.TrackDescriptor.EXPLICIT,
                sibling_merge_behavior=protos.TrackDescriptor.SIBLING_MERGE_BEHAVIOR_BY_SIBLING_MERGE_KEY,
                sibling_merge_key=f"{rank} {self.clean(name)}",
            )
        return self._describe((parent, name, rank, key), self._siblings[shown])

    def counter_track(
        self, parent: int, name: str, rank: int = 0, description: str = "", unit: str = "", scale: str = ""
    ) -> int:
        """Siblings of one `scale` share their y axis."""
        identity = (parent, name, rank, "counter", description)
        if identity in self._uuids:
            return self._uuids[identity]
        counter = {"unit_name": unit or None, "y_axis_share_key": scale or None}
        return self._describe(identity, self._descriptor(parent, name, rank, description, counter=counter))

    def _descriptor(self, parent: int, name: str, rank: int, description: str, **fields: Any) -> wire.Descriptor:
        texts = {"name": self.clean(name), "description": self.clean(description) or None}
        return wire.Descriptor(parent_uuid=parent or None, sibling_order_rank=rank, **texts, **fields)

    def _describe(self, identity: Hashable, descriptor: wire.Descriptor) -> int:
        uuid = len(self._uuids) + 1
        if uuid > limits.TRACKS:
            raise LimitError(f"the trace would have more than the limit of {limits.TRACKS:,} tracks; convert a part")
        self._uuids[identity], self._descriptors[uuid] = uuid, descriptor
        self.stream.write(descriptor.of(uuid))
        return uuid

    def _lane(self, track: int, number: int) -> int:
        if number == 0:
            return track
        return self._uuids.get((track, number)) or self._describe((track, number), self._descriptors[track])

    def labelled(self, track: int, spans: Sequence[tuple[int, int, Label]]) -> None:
        """Draw a few slices, each with a label of its own. One whose begin is its end is an instant."""
        spans = sorted(spans, key=lambda span: span[0])
        begin, end = np.array([span[:2] for span in spans], np.int64).reshape(-1, 2).T
        labels = Labels.of([span[2] for span in spans])
        self.slices(Slices([track], np.zeros(len(spans), np.int64), begin, end, labels, np.arange(len(spans))))

    def slices(self, batch: Slices) -> None:
        """Draw slices. One that ends before it begins is drawn with no length."""
        if not len(batch.track):
            return
        begin = np.maximum(batch.begin, 0, dtype=np.int64)
        batch = replace(batch, begin=begin, end=np.maximum(batch.end, begin))
        uuid, depth, order = self._spread(batch)
        batch.labels.prepare(batch.label, self._strings)
        self.slice_count += len(uuid)
        self._write(self._prepared(batch, uuid, depth, batch.labels.blob), order, events_each=2)

    def samples(self, batch: Samples) -> None:
        if len(batch.track):
            uuid = np.array(batch.tracks)[batch.track]
            self._write(
                self._prepared(replace(batch, ts=np.maximum(batch.ts, 0)), uuid, None, b""), None, events_each=1
            )

    def _spread(self, batch: Slices) -> tuple[Ints, Ints | None, Ints | None]:
        """Each slice's lane and depth in it, and the order of rows that puts each lane's together, if another."""
        uuid = np.empty(len(batch.track), np.int32)
        depth = None if batch.depth is None else batch.depth.astype(np.int32)
        order = None
        for first, stop in pairwise([*run_starts(batch.track).tolist(), len(uuid)]):
            rows, track = slice(first, stop), batch.tracks[batch.track[first]]
            lanes = self._lanes.get(track) or self._lanes.setdefault(track, Lanes())
            if depth is None:
                lanes.pack(batch.begin[rows], batch.end[rows], uuid[rows])
            else:
                lanes.nest(batch.begin[rows], batch.end[rows], depth[rows], uuid[rows])
            if len(lanes) == 1 or not uuid[rows].any():
                uuid[rows] = track
                continue
            order = np.arange(len(uuid)) if order is None else order
            order[rows] = first + np.argsort(uuid[rows].astype(np.uint16), kind="stable")
            uuid[rows] = np.array([self._lane(track, number) for number in range(len(lanes))])[uuid[rows]]
        return uuid, depth, order

    def _prepared(self, batch: Slices | Samples, uuid: Ints, depth: Ints | None, label_blob: bytes) -> Prepared:
        kinds = np.array([note.kind(self._strings) for note in batch.notes], np.int64).reshape(-1, 3)
        values = [self._note_values(note) for note in batch.notes]
        self.stream.write(self._strings.unwritten())
        absolute = len(uuid) < SHORT_TRACK * len(run_starts(batch.track))
        return Prepared(batch, uuid, depth, label_blob, kinds, values, absolute)

    def _note_values(self, note: Note) -> Ints:
        if not note.texts:
            return note.values
        ids = np.array([self._strings.fact_text(text) for text in note.texts], np.int32)
        return np.where(note.values == note.absent, note.values, ids.take(note.values, mode="clip"))

    def _write(self, prepared: Prepared, order: Ints | None, events_each: int) -> None:
        depth = prepared.depth if order is None or prepared.depth is None else prepared.depth[order]
        for first, stop in _chunks(len(prepared.uuid), depth):
            encode = partial(prepared.encode, slice(first, stop) if order is None else order[first:stop])
            if stop - first < SMALL_BATCH:
                self.stream.write(encode(), (stop - first) * events_each)
            else:
                self.stream.write_later(encode, (stop - first) * events_each)


def _chunks(count: int, depth: Ints | None) -> Iterator[tuple[int, int]]:
    """Ranges of about CHUNK_ROWS rows, which never part a slice from those that it holds."""
    cuts = np.arange(0, count, CHUNK_ROWS)
    if depth is not None:
        roots = np.flatnonzero(depth == 0)
        cuts = np.unique(roots[np.searchsorted(roots, cuts, "right") - 1])
    return pairwise([*cuts.tolist(), count])
