"""Rewrites the times of a Perfetto trace's packets as absolute times on one clock.

Perfetto takes clock snapshots only in order of time, and has one set of clocks for the whole file. So those of two
traces cannot stand together, and each trace's have to be applied beforehand.
"""

from bisect import bisect_right, insort
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos

BOOTTIME: int = protos.BUILTIN_CLOCK_BOOTTIME
REALTIME: int = protos.BUILTIN_CLOCK_REALTIME
MONOTONIC: int = protos.BUILTIN_CLOCK_MONOTONIC
STATE_CLEARED: int = protos.TracePacket.SEQ_INCREMENTAL_STATE_CLEARED
PRIVATE_CLOCKS = range(64, 128)  # each sequence has its own
LATEST_NS = 2**62


@dataclass
class _PrivateClock:
    zero_ns: int  # where its 0 is on the one clock
    unit_ns: int
    is_incremental: bool
    latest: int


@dataclass
class _Sequence:
    default_clock: int = 0
    legacy_us: int = 0
    clocks: dict[int, _PrivateClock] = field(default_factory=dict)


class Clocks:
    """The clocks of one trace, related to a single one: boottime if the first snapshot has it, and else the trace's.

    `unrelated` counts the times on a clock that no snapshot had listed, which are taken as they are.
    """

    def __init__(self) -> None:
        self.on_boottime = True
        self.unrelated = 0
        self._primary = BOOTTIME
        self._base: int | None = None
        self._readings: dict[int, list[tuple[int, int, int]]] = {}  # by clock: (value, ns on the one clock, unit)
        self._sequences: dict[int, _Sequence] = defaultdict(_Sequence)

    @property
    def boot_ns(self) -> int | None:
        """The realtime at which the one clock was 0."""
        value, ns, unit = self._readings.get(REALTIME, [(0, 0, 0)])[0]
        return value * unit - ns if 0 < value * unit - ns < LATEST_NS else None

    def resolve(self, packet: Any) -> int | None:
        """Take everything about clocks out of the packet, and return its time if it has one."""
        sequence = self._sequences[packet.trusted_packet_sequence_id]
        if packet.sequence_flags & STATE_CLEARED or packet.incremental_state_cleared:
            sequence.default_clock = 0
        if packet.HasField("trace_packet_defaults"):
            sequence.default_clock = packet.trace_packet_defaults.timestamp_clock_id
            packet.trace_packet_defaults.ClearField("timestamp_clock_id")
        if packet.HasField("clock_snapshot"):
            self._learn(packet.clock_snapshot, sequence)
            for name in ("clock_snapshot", "timestamp", "timestamp_clock_id"):
                packet.ClearField(name)
        if not packet.HasField("timestamp"):
            return self._legacy_time(packet, sequence)
        clock = packet.timestamp_clock_id or sequence.default_clock
        packet.ClearField("timestamp_clock_id")
        if private := sequence.clocks.get(clock):
            private.latest = packet.timestamp + (private.latest if private.is_incremental else 0)
            return int(private.zero_ns + private.latest * private.unit_ns)
        return self._converted(clock or self._primary, packet.timestamp)

    def _legacy_time(self, packet: Any, sequence: _Sequence) -> int | None:
        """Return the time inside an event, which Chrome once wrote as microseconds of the monotonic clock."""
        if packet.HasField("thread_descriptor"):
            sequence.legacy_us = packet.thread_descriptor.reference_timestamp_us
        event = packet.track_event
        if not (written := event.WhichOneof("timestamp")):
            return None
        sequence.legacy_us += event.timestamp_delta_us
        microseconds = sequence.legacy_us if written == "timestamp_delta_us" else event.timestamp_absolute_us
        event.ClearField(written)
        return self._converted(MONOTONIC, microseconds * 1000)

    def _converted(self, clock: int, value: int) -> int:
        if clock == (self._base or BOOTTIME):
            return value
        if not (readings := self._readings.get(clock)):
            self.unrelated += 1
            return value
        then, ns, unit = readings[max(0, bisect_right(readings, value, key=lambda reading: reading[0]) - 1)]
        return ns + (value - then) * unit

    def _learn(self, snapshot: Any, sequence: _Sequence) -> None:
        values = {clock.clock_id: clock.timestamp for clock in snapshot.clocks}
        self._primary = snapshot.primary_trace_clock or self._primary
        if self._base is None and (shared := [clock for clock in values if clock not in PRIVATE_CLOCKS]):
            self._base = next(clock for clock in (BOOTTIME, self._primary, *shared) if clock in values)
            self.on_boottime = self._base == BOOTTIME
        known = self._base if self._base in values else next((c for c in values if c in self._readings), None)
        if known is None:
            return
        now_ns = self._converted(known, values[known])
        for clock in snapshot.clocks:
            unit = clock.unit_multiplier_ns or 1
            if clock.clock_id in PRIVATE_CLOCKS:
                zero_ns = now_ns - clock.timestamp * unit
                sequence.clocks[clock.clock_id] = _PrivateClock(zero_ns, unit, clock.is_incremental, clock.timestamp)
            elif clock.clock_id != known or known == self._base:
                readings = self._readings.setdefault(clock.clock_id, [])
                if (clock.timestamp, now_ns, unit) not in readings[-1:]:
                    insort(readings, (clock.timestamp, now_ns, unit))
