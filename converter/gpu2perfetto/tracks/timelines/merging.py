"""Copies the packets of other Perfetto traces, with new ids, so that none clashes with this trace's or another's."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any

from gpu2perfetto.common import limits
from gpu2perfetto.common.options import DEFAULT_MAX_SLICES, Options
from gpu2perfetto.common.text import base_names
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.timelines import PerfettoTimeline
from gpu2perfetto.perfetto import wire
from gpu2perfetto.perfetto.canvas import Canvas
from gpu2perfetto.perfetto.wire import protos
from gpu2perfetto.tracks import schema
from gpu2perfetto.tracks.budget import Budget, Tier
from gpu2perfetto.tracks.thinning import ADVICE

FIRST_FLOW = 2**60  # those that this converter draws are lower
FLOW_FIELDS = {"flow_ids", "flow_ids_old", "terminating_flow_ids", "terminating_flow_ids_old"}
TRACK_LISTS = {"extra_counter_track_uuids", "extra_double_counter_track_uuids"}
LEGACY_IDS = ("unscoped_id", "local_id", "global_id", "bind_id")

# These speak for the whole file. A service event can also make Perfetto refuse earlier times from there on.
WHOLE_FILE = {"service_event", "trace_uuid", "track_event_range_of_interest"}
OUR_METADATA = {"chrome_events"}


class Merger:
    """Copies the Perfetto traces that are merged into one trace."""

    def __init__(self, canvas: Canvas, budget: Budget, options: Options) -> None:
        self._most_slices = math.inf if options.all else options.max_slices or DEFAULT_MAX_SLICES
        self._canvas, self._stream, self._budget = canvas, canvas.stream, budget
        self._counts = count(wire.SEQUENCE_ID + 1), count(limits.TRACKS + 1), count(FIRST_FLOW)
        self._has_realtime = False

    def merge(self, timeline: PerfettoTimeline, shift: int) -> Iterator[LocatedProblem]:
        """Copy a trace whole or not at all, since any of its packets can depend on any before it.

        One that could never fit is not offered to the budget, which would thin out the other inputs to make room.
        """
        slices, samples = timeline.slices, timeline.events - 2 * timeline.slices
        if slices > self._most_slices or not self._budget.admit_one(Tier.LIFETIMES, slices, samples):
            cause = f"left out this trace, with its {timeline.slices:,} slices, {ADVICE}"
            yield LocatedProblem("budget", cause, timeline.file, max(timeline.slices, 1))
            return
        self._canvas.slice_count += timeline.slices
        self._state_realtime(timeline, shift)
        rewriter = _Rewriter(timeline, shift, *self._counts)
        events = timeline.events
        for piece in timeline.pieces():
            for packet in piece.packet:
                rewriter.rewrite(packet)
            share = min(events, len(piece.packet))
            self._stream.write(piece.SerializeToString(), share)
            events -= share
        self._stream.write(b"", events)

    def _state_realtime(self, timeline: PerfettoTimeline, shift: int) -> None:
        """Write a snapshot of realtime, which logs have inside them. Like every snapshot here, it is at boottime 0."""
        if timeline.boot_ns is not None and not self._has_realtime and 0 <= timeline.boot_ns - shift < 2**63:
            self._has_realtime = True
            realtime = {"clock_id": protos.BUILTIN_CLOCK_REALTIME, "timestamp": timeline.boot_ns - shift}
            clocks = [{"clock_id": wire.BOOTTIME, "timestamp": 0}, realtime]
            self._stream.write(wire.framed(wire.packet(clock_snapshot={"clocks": clocks})))


class _Rewriter:
    """Numbers one trace's sequences, tracks and flows from the given counts. 0 means none, and stays."""

    def __init__(
        self,
        timeline: PerfettoTimeline,
        shift: int,
        sequences: Iterator[int],
        tracks: Iterator[int],
        flows: Iterator[int],
    ) -> None:
        self._timeline, self._shift = timeline, shift
        self._dropped = WHOLE_FILE | OUR_METADATA if timeline.ours else WHOLE_FILE
        self._sequences = defaultdict(sequences.__next__, {0: 0})
        self._tracks = defaultdict(tracks.__next__, {0: 0})
        self._flows: dict[int, int] = defaultdict(flows.__next__)

    def rewrite(self, packet: Any) -> None:
        packet.trusted_packet_sequence_id = self._sequences[packet.trusted_packet_sequence_id]
        if self._shift and packet.HasField("timestamp"):
            packet.timestamp = self._shifted(packet.timestamp)
        if packet.HasField("trace_packet_defaults") and packet.trace_packet_defaults.HasField("track_event_defaults"):
            self._renumber(packet.trace_packet_defaults.track_event_defaults)
        data = packet.WhichOneof("data")
        if data == "track_event":
            self._renumber(packet.track_event)
        elif data == "track_descriptor":
            self._describe(packet.track_descriptor)
        elif data == "ftrace_events":
            self._shift_ftrace(packet.ftrace_events)
        elif data in self._dropped:
            packet.ClearField(data)
        elif data is None and self._timeline.ours:
            packet.DiscardUnknownFields()  # its stored profiles, which `report` would take for the new trace's

    def _shifted(self, time: int, lead: int = 0) -> int:
        return min(max(0, time + lead + self._shift), 2**63 - 1)

    def _renumber(self, event: Any) -> None:
        """Renumber the tracks and flows of a TrackEvent, or of the defaults for some."""
        for field, value in event.ListFields():
            name = field.name
            if name == "track_uuid":
                event.track_uuid = self._tracks[value]
            elif name in FLOW_FIELDS:
                value[:] = [self._flows[number] for number in value]
            elif name in TRACK_LISTS:
                value[:] = [self._tracks[uuid] for uuid in value]
            elif name == "legacy_event":
                for key in filter(value.HasField, LEGACY_IDS):
                    setattr(value, key, self._flows[getattr(value, key)])

    def _describe(self, track: Any) -> None:
        track.uuid = self._tracks[track.uuid]
        if track.parent_uuid:
            track.parent_uuid = self._tracks[track.parent_uuid]
        if not self._timeline.ours:
            return
        if isinstance(track.description, str) and track.description:
            track.description = schema.without_view(track.description)
        if not track.parent_uuid:  # or it would be shown as one with the new trace's group of that name
            track.name = f"{track.name} in {base_names(self._timeline.file)}"
            track.sibling_merge_key = f"{track.sibling_merge_key} in {self._timeline.file}"

    def _shift_ftrace(self, bundle: Any) -> None:
        """Shift a bundle's times. One that is not on boottime has a snapshot of its own, which is applied here."""
        lead = bundle.boot_timestamp - bundle.ftrace_timestamp
        for name in ("ftrace_clock", "ftrace_timestamp", "boot_timestamp"):
            bundle.ClearField(name)
        if lead + self._shift == 0:
            return
        for event in bundle.event:
            event.timestamp = self._shifted(event.timestamp, lead)
        for steps in (bundle.compact_sched.switch_timestamp, bundle.compact_sched.waking_timestamp):
            if steps:
                steps[0] = self._shifted(steps[0], lead)
        for name in ("last_read_event_timestamp", "previous_bundle_end_timestamp"):
            if getattr(bundle, name):
                setattr(bundle, name, self._shifted(getattr(bundle, name), lead))
