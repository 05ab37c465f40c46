"""Decides where each capture lies on the trace's timeline, in cycles or in nanoseconds."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from gpu2perfetto.analysis.clocks import Alignment, Curve, Traced, align_ses
from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.recording import Recording
from gpu2perfetto.model.table import Ints
from gpu2perfetto.tracks.schema import RATE_BITS as RATE_BITS

FURTHEST_NS = 2**60  # 36 years: only damaged clock samples lead beyond, where times would overflow
SMALLEST_GAP = 100
SAME_OFFSET_NS = 10**7  # over longer times, the host's clock and the GPU's drift apart too much
GAP_SHARE = 50  # the gap after a capture is its length over this
FIRST_FLOW = 2**31  # above the flows of a merged JSON trace, and below those of waits


@dataclass(eq=False)
class SeClock:
    """This is the function from one SE's cycles to trace time. With no curve, a cycle is a nanosecond."""

    origin: int
    curve: Curve | None = None

    def __call__(self, cycles: Ints) -> Ints:
        offsets = cycles if self.curve is None else _whole_ns(self.curve(cycles))
        return np.add(offsets, min(self.origin, 4 * FURTHEST_NS), dtype=np.int64)

    def at(self, cycle: int) -> int:
        if self.curve is None:
            return cycle + min(self.origin, 4 * FURTHEST_NS)
        return int(self(np.array([cycle]))[0])

    @property
    def rate(self) -> int:
        return min(round((1 << RATE_BITS) / self.curve.slope), 1 << 2 * RATE_BITS) if self.curve else 1 << RATE_BITS


@dataclass(eq=False)
class CapturePlacement:
    """This is a capture's place on the timeline.

    `origin` is the time of its first wave, and `free_from` the end of the GPU's capture before. If a recording's API
    event may have launched it, `flow` is the id of the flow from there to its slice, and `wave_flow` to a first wave.
    """

    origin: int
    free_from: int
    clocks: dict[int, SeClock]
    uncertainty_ns: int | None
    problems: list[LocatedProblem]
    flow: int | None = None
    wave_flow: int | None = None


@dataclass(eq=False)
class RecordingAxis:
    """This is a recording's place on the timeline, which all its captures share.

    `ticks` takes the GPU's realtime counter to trace time, and is None if nothing relates that to the waves.
    """

    origin: int
    clocks: dict[int, SeClock]
    ticks: Callable[[Ints], Ints] | None
    problems: list[LocatedProblem]


class _Occupied(NamedTuple):
    """This is what was placed last on a GPU's part of the timeline."""

    traced: Traced
    origin: int
    end: int


class Ruler:
    """The ruler puts each GPU's captures one after another on the timeline.

    All GPUs begin together, unless host times are known.

    The captures of a recording are placed as one, and keep their times within it.
    """

    def __init__(self, alignments: Mapping[Capture, Alignment], in_cycles: bool, others_start_ns: int | None) -> None:
        self.in_cycles = in_cycles
        self._others_start_ns = others_start_ns
        self._alignments: dict[Traced, Alignment] = {}
        for capture, alignment in alignments.items():
            if capture.recording is None:
                self._alignments[capture] = alignment
            elif capture.recording not in self._alignments:
                self._alignments[capture.recording] = align_ses(capture.recording)
        self._flows = {capture: FIRST_FLOW + 2 * position for position, capture in enumerate(alignments)}
        self._latest: dict[tuple[str, int | None], _Occupied] = {}
        self._extents: dict[Traced, tuple[int, int]] = {}
        self._axes: dict[Recording, RecordingAxis] = {}
        leads = (-clock.at(0) for traced in self._alignments for clock in self._clocks(traced, 0).values())
        self.start = max([0, *leads, others_start_ns or 0])  # so that no SE's cycle 0 is before the trace's

    def _clocks(self, traced: Traced, origin: int) -> dict[int, SeClock]:
        alignment = self._alignments[traced]
        if self.in_cycles:
            return {se: SeClock(origin + shift) for se, shift in alignment.shifts.items()}
        return {se: SeClock(origin, curve) for se, curve in alignment.nanoseconds.items()}

    def _extent(self, traced: Traced) -> tuple[int, int]:
        """Give the begin and the end of the waves, from the first that was seen to start."""
        if traced not in self._extents:
            clocks, active = self._clocks(traced, 0), [each for each in traced.summaries if len(each.wave_slots)]
            begins = (clocks[summary.se].at(summary.earliest) for summary in active)
            ends = (clocks[summary.se].at(summary.latest) for summary in active)
            self._extents[traced] = min(begins, default=0), max(ends, default=0)
        return self._extents[traced]

    def place(self, capture: Capture) -> CapturePlacement:
        if capture.recording:
            return self._place_within(capture, self.axis(capture.recording))
        problems, previous = self._clock_guesses(capture), self._latest.get((capture.run, capture.agent))
        origin, uncertainty = self._after(previous, capture), None
        if not self.in_cycles and capture.host:
            origin, uncertainty = self._inside_dispatch(capture, problems)
        elif not previous:
            problems += self._unrelated(capture)
        origin = max(origin, self._earliest(previous, capture))
        free_from = previous.end if previous else 0
        return CapturePlacement(origin, free_from, self._clocks(capture, origin), uncertainty, problems)

    def occupy(self, capture: Capture, placement: CapturePlacement, end: int) -> None:
        if capture.recording is None:
            self._latest[capture.run, capture.agent] = _Occupied(capture, placement.origin, end)

    def flows_to(self, capture: Capture) -> tuple[int, int]:
        """Give the `flow` and the `wave_flow` of its placement."""
        return self._flows[capture], self._flows[capture] + 1

    def _clock_guesses(self, traced: Traced) -> list[LocatedProblem]:
        guess = self._alignments[traced].clock_guess
        return [guess] if guess and not self.in_cycles else []

    def _unrelated(self, traced: Traced) -> list[LocatedProblem]:
        cause = "has no clock in common with the other inputs, so it is drawn where they begin"
        return [] if self._others_start_ns is None else [LocatedProblem("clocks_unrelated", cause, traced.file)]

    def _after(self, previous: _Occupied | None, traced: Traced) -> int:
        """Give the origin after the one before: by the realtime counter if possible, or else after a small gap."""
        if previous is None:
            return self.start
        before, now = self._alignments[previous.traced].realtime_ns, self._alignments[traced].realtime_ns
        if not self.in_cycles and before is not None and now is not None and now > before:
            return previous.origin + now - before
        gap = max(SMALLEST_GAP, (previous.end - previous.origin) // GAP_SHARE)
        return previous.end + gap + max(-self._extent(traced)[0], self._launch_lead(traced))

    def _earliest(self, previous: _Occupied | None, traced: Traced) -> int:
        """Give the first origin at which no wave shares a slot with those before."""
        return previous.end + 1 - self._extent(traced)[0] if previous else -FURTHEST_NS

    def _place_within(self, capture: Capture, axis: RecordingAxis) -> CapturePlacement:
        origin = min((axis.clocks[each.se].at(each.earliest) for each in capture.summaries), default=axis.origin)
        flow, wave_flow = (None, None) if capture.dispatch is None else self.flows_to(capture)
        return CapturePlacement(origin, 0, axis.clocks, None, [], flow, wave_flow)

    def axis(self, recording: Recording) -> RecordingAxis:
        """Recordings are placed in the order in which they are first asked for."""
        if recording not in self._axes:
            if recording not in self._alignments:
                self._alignments[recording] = align_ses(recording)
            self._axes[recording] = self._new_axis(recording)
        return self._axes[recording]

    def _new_axis(self, recording: Recording) -> RecordingAxis:
        alignment, previous = self._alignments[recording], self._latest.get((recording.run, None))
        problems = [*alignment.problems, *self._clock_guesses(recording)]
        realtime_ns = _realtime_of_first_wave(recording, alignment, problems)
        origin, pair = self._after(previous, recording), recording.clock_pair
        if pair and realtime_ns is not None and not self.in_cycles:
            origin = min(max(pair.host_ns + realtime_ns - round(pair.tick * alignment.tick_ns), 0), FURTHEST_NS)
        elif not previous:
            problems += self._unrelated(recording)
        if recording.captures:
            if (earliest := self._earliest(previous, recording)) > origin:
                cause = "has waves at the same time as the file before it, so it is drawn after that file"
                problems.append(LocatedProblem("placement_approximate", cause, recording.file))
                origin = earliest
            self._latest[recording.run, None] = _Occupied(recording, origin, origin + self._extent(recording)[1])
        clocks = self._clocks(recording, origin)
        ticks = None if realtime_ns is None else partial(self._of_ticks, recording, realtime_ns)
        return RecordingAxis(origin, clocks, ticks, problems)

    def _of_ticks(self, recording: Recording, first_wave_ns: int, ticks: Ints) -> Ints:
        """On a ruler of cycles, a tick is put at the cycle that one SE had then."""
        alignment, axis, se = self._alignments[recording], self._axes[recording], recording.command_se
        nanoseconds = ticks * alignment.tick_ns - first_wave_ns
        offsets = (
            alignment.nanoseconds[se].inverse()(nanoseconds) + alignment.shifts[se] if self.in_cycles else nanoseconds
        )
        times: Ints = axis.origin + _whole_ns(offsets)
        return times

    def _launch_lead(self, traced: Traced) -> int:
        """Tell how long before the first wave its launch came. A recording has commands from its first cycle on."""
        clocks = self._clocks(traced, 0)
        cycles = {each.se: 0 if isinstance(traced, Recording) else each.launch for each in traced.summaries}
        return max((-clocks[se].at(cycle) for se, cycle in cycles.items() if cycle is not None), default=0)

    def _inside_dispatch(self, capture: Capture, problems: list[LocatedProblem]) -> tuple[int, int]:
        """The waves are shifted, never stretched, into the middle of the room that their dispatch leaves them.

        Captures of one GPU that have realtime samples and are close in time share one offset, which narrows it.
        """
        low, high = self._shared_room(capture) or self._room(capture)
        if high < low:
            cause = f"has waves that last {low - high:,} ns longer than their dispatch, at whose start they are drawn"
            problems.append(LocatedProblem("placement_approximate", cause, capture.file))
            return low, low - high
        cause = f"is drawn inside its dispatch to within ±{(high - low + 1) // 2:,} ns: no clock relates the two"
        problems.append(LocatedProblem("placement_approximate", cause, capture.file))
        return (low + high) // 2, (high - low + 1) // 2

    def _room(self, capture: Capture) -> tuple[int, int]:
        """Give the earliest and the latest time that the first wave can have had."""
        assert capture.host
        return capture.host.start_ns, capture.host.end_ns - self._extent(capture)[1]

    def _shared_room(self, capture: Capture) -> tuple[int, int] | None:
        """Give the room that all captures of the same GPU and of about that time leave for this one's first wave."""
        if (realtime_ns := self._alignments[capture].realtime_ns) is None:
            return None
        rows, start_ns = self._offsets[capture.run, capture.agent], self._room(capture)[0]
        first, stop = (bisect_left(rows, (start_ns + span,)) for span in (1 - SAME_OFFSET_NS, SAME_OFFSET_NS))
        _, lows, highs = zip(*rows[first:stop], strict=True)
        return (realtime_ns + max(lows), realtime_ns + min(highs)) if max(lows) <= min(highs) else None

    @cached_property
    def _offsets(self) -> dict[tuple[str, int | None], list[tuple[int, int, int]]]:
        """For each GPU's dispatches in order: the start, and the least and most that the host's clock can be ahead."""
        rows = defaultdict(list)
        for capture, alignment in self._alignments.items():
            if isinstance(capture, Capture) and capture.host and (realtime_ns := alignment.realtime_ns) is not None:
                low, high = self._room(capture)
                rows[capture.run, capture.agent].append((low, low - realtime_ns, high - realtime_ns))
        return {gpu: sorted(of_gpu) for gpu, of_gpu in rows.items()}


def _whole_ns(times: Ints) -> Ints:
    rounded: Ints = np.rint(times.clip(-FURTHEST_NS, FURTHEST_NS)).astype(np.int64)
    return rounded


def _realtime_of_first_wave(recording: Recording, alignment: Alignment, problems: list[LocatedProblem]) -> int | None:
    """With no clock samples, as on gfx9, the first wave is taken to start with the first command buffer."""
    begins = [event.begin_tick for event in recording.queue_events if event.begin_tick and event.end_tick]
    if alignment.realtime_ns is not None or not begins:
        return alignment.realtime_ns
    cause = "has no clock samples, so its first wave is drawn at the start of its first command buffer"
    problems.append(LocatedProblem("placement_approximate", cause, recording.file))
    return round(min(begins) * alignment.tick_ns)
