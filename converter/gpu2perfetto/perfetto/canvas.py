"""All drawing goes through the canvas: tracks, slices and counter samples."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import pairwise
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from gpu2perfetto.common import limits
from gpu2perfetto.common.errors import LimitError
from gpu2perfetto.model.table import Ints, run_starts
from gpu2perfetto.perfetto import wire
from gpu2perfetto.perfetto.batches import ArgColumn, Prepared, Samples, Slices
from gpu2perfetto.perfetto.bulk import ArgColumns, looked_up
from gpu2perfetto.perfetto.labels import Label, Labels, Strings, Verbatim
from gpu2perfetto.perfetto.lanes import Lanes, are_forwards, by_lane
from gpu2perfetto.perfetto.stream import PacketStream
from gpu2perfetto.perfetto.wire import protos

ROOT = 0
CHUNK_ROWS = 16_384  # about a megabyte of packets: it stays in the cache, and deflates to well under Perfetto's 512 KB
SMALL_BATCH = 2048  # not worth a job and a deflate stream of its own
SHORT_TRACK = 48  # rows: below this, absolute times cost less than a clock snapshot
_BEGIN = attrgetter("begin")


class Span(NamedTuple):
    """A span is a slice with a label of its own. It is an instant if it ends where it begins."""

    begin: int
    end: int
    label: Label
    depth: int = 0


class Canvas:
    """A canvas is a trace that is being drawn.

    Times are in trace nanoseconds, and not below 0. `clean` sees every string but those made `verbatim`, and is how
    paths are redacted.
    """

    verbatim = Verbatim

    def __init__(self, stream: PacketStream, clean: Callable[[str], str]) -> None:
        self.stream = stream
        self.clean = clean
        self.slice_count = 0
        self._strings = Strings(clean)
        self._uuids: dict[Hashable, int] = {}
        self._descriptors: dict[int, wire.Descriptor] = {}
        self._siblings: dict[Hashable, wire.Descriptor] = {}
        self._lanes = Lanes()
        self._parents: dict[int, int] = {}
        self._with_events: set[int] = set()
        self._with_events_below: set[int] = set()
        self._waiting: dict[int, list[Span]] | None = None
        stream.write(wire.START + wire.REWIND)

    def track(self, parent: int, name: str, rank: int = 0, description: str = "", key: Hashable = None) -> int:
        """Make a track or group; asking again gives the same one. Children are shown in order of rank.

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
        return self._describe((parent, name, rank, key), parent, self._siblings[shown])

    def counter_track(
        self, parent: int, name: str, rank: int = 0, description: str = "", unit: str = "", scale: str = ""
    ) -> int:
        """Make a counter track. Siblings of one `scale` share their y axis."""
        identity = (parent, name, rank, "counter", description)
        if identity in self._uuids:
            return self._uuids[identity]
        counter = {"unit_name": unit or None, "y_axis_share_key": scale or None}
        return self._describe(identity, parent, self._descriptor(parent, name, rank, description, counter=counter))

    def _descriptor(self, parent: int, name: str, rank: int, description: str, **fields: Any) -> wire.Descriptor:
        texts = {"name": self.clean(name), "description": self._strings.cleaned(description) or None}
        return wire.Descriptor(parent_uuid=parent or None, sibling_order_rank=rank, **texts, **fields)

    def _describe(self, identity: Hashable, parent: int, descriptor: wire.Descriptor) -> int:
        uuid = len(self._uuids) + 1
        if uuid > limits.TRACKS:
            raise LimitError(f"the trace would have more than the limit of {limits.TRACKS:,} tracks; convert a part")
        self._uuids[identity], self._descriptors[uuid], self._parents[uuid] = uuid, descriptor, parent
        self.stream.write(descriptor.of(uuid))
        return uuid

    def _lane(self, track: int, number: int) -> int:
        if number == 0:
            return track
        lane = self._uuids.get((track, number))
        return lane or self._describe((track, number), self._parents[track], self._descriptors[track])

    def has_events(self, track: int) -> bool:
        return track in self._with_events

    def has_events_below(self, track: int) -> bool:
        return track in self._with_events_below

    def _note_events(self, tracks: Sequence[int]) -> None:
        for track in set(tracks) - self._with_events:
            self._with_events.add(track)
            while (track := self._parents[track]) != ROOT:
                self._with_events_below.add(track)

    def labelled(self, track: int, spans: Sequence[Span | tuple[int, int, Label]]) -> None:
        """Draw a few slices. A query that skips the detail still sees them.

        A slice with a depth comes after the one that holds it.
        """
        with self.together() as waiting:
            waiting.setdefault(track, []).extend(Span(*span) for span in spans)

    @contextmanager
    def together(self) -> Iterator[dict[int, list[Span]]]:
        """Draw all that `labelled` is given meanwhile as one batch at the end, since a batch takes long to set up."""
        if self._waiting is not None:
            yield self._waiting
            return
        by_track: dict[int, list[Span]] = {}
        self._waiting = by_track
        yield by_track
        self._waiting = None
        rows = [(at, span) for at, spans in enumerate(by_track.values()) for span in sorted(spans, key=_BEGIN)]
        columns = [(at, span.begin, span.end, span.depth) for at, span in rows]
        track, begin, end, depth = np.array(columns, np.int64).reshape(-1, 4).T
        labels = Labels.of([span.label for _, span in rows])
        self.slices(Slices(list(by_track), track, begin, end, labels, np.arange(len(rows)), depth=depth), detail=False)

    def slices(self, batch: Slices, detail: bool = True) -> None:
        """Draw slices. One that ends before it begins is drawn with no length.

        They are encoded later, so the caller must not change the batch's columns.
        """
        if not len(batch.track):
            return
        begin, end = np.ascontiguousarray(batch.begin, np.int64), np.ascontiguousarray(batch.end, np.int64)
        if not are_forwards(begin, end):
            begin = np.maximum(begin, 0)
            end = np.maximum(end, begin)
        label = np.ascontiguousarray(batch.label, np.int32)
        depth = None if batch.depth is None else batch.depth.astype(np.int32)
        batch = Slices(
            batch.tracks, batch.track, begin, end, batch.labels, label, batch.arg_columns, depth, batch.flows
        )
        starts = run_starts(batch.track)
        uuid, order = self._spread(batch, starts)
        batch.labels.prepare(label, self._strings)
        self.slice_count += len(uuid)
        self._write(self._prepared(batch, uuid, order, len(starts)), 2, detail)

    def samples(self, batch: Samples) -> None:
        if count := len(batch.track):
            value = batch.value.astype(np.float64 if batch.value.dtype.kind == "f" else np.int64)
            batch = replace(batch, ts=np.maximum(batch.ts, 0, dtype=np.int64), value=value)
            uuid, order = np.array(batch.tracks, np.int32)[batch.track], np.arange(count, dtype=np.int32)
            self._write(self._prepared(batch, uuid, order, len(run_starts(batch.track))), 1, detail=True)

    def _spread(self, batch: Slices, starts: Ints) -> tuple[Ints, Ints]:
        """Give `uuid` and `order`, as Prepared has them. The batch's depths become those within each lane.

        The rows of a track begin at each of the `starts`.
        """
        runs = np.concatenate([starts, [len(batch.track)]]), np.array(batch.tracks, np.int64)[batch.track[starts]]
        if batch.depth is None:
            lane = self._lanes.pack(*runs, batch.begin, batch.end)
        else:
            lane = self._lanes.nest(*runs, batch.begin, batch.end, batch.depth)
        order, used = by_lane(*runs, lane)
        uuids = np.array(list(map(self._lane, used["track"].tolist(), used["lane"].tolist())), np.int32)
        return uuids.repeat(used["count"]), order

    def _prepared(self, batch: Slices | Samples, uuid: Ints, order: Ints, tracks: int) -> Prepared:
        kinds = [column.kind(self._strings) for column in batch.arg_columns]
        arg_columns = ArgColumns(kinds, [self._arg_values(column) for column in batch.arg_columns], len(order))
        self.stream.write(self._strings.unwritten())
        self._note_events(batch.tracks)
        label_blob = batch.labels.blob if isinstance(batch, Slices) else b""
        return Prepared(batch, order, uuid, label_blob, arg_columns, absolute=len(uuid) < SHORT_TRACK * tracks)

    def _arg_values(self, column: ArgColumn) -> Ints:
        if not column.texts:
            return column.values
        return looked_up(column.values, np.array([self._strings.arg_text(text) for text in column.texts], np.int32))

    def _write(self, prepared: Prepared, events_each: int, detail: bool) -> None:
        for first, stop in pairwise([*range(0, len(prepared.order), CHUNK_ROWS), len(prepared.order)]):
            encode = partial(prepared.encode, slice(first, stop))
            if stop - first < SMALL_BATCH:
                self.stream.write(encode(), (stop - first) * events_each, detail)
            else:
                self.stream.write_later(encode, (stop - first) * events_each, detail)
