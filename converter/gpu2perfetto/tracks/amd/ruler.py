"""Where each capture lies on the trace's timeline, in cycles or in nanoseconds."""

from dataclasses import dataclass

import numpy as np

from gpu2perfetto.analysis.clocks import Alignment, Curve
from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.table import Ints

RATE_BITS = 16  # a rate is cycles in a nanosecond, in fixed point; the views use the same
FURTHEST_NS = 2**60  # 36 years: only damaged clock samples lead beyond, where times would overflow
SMALLEST_GAP = 100
SAME_OFFSET_NS = 10**7  # over longer times, the host's clock and the GPU's drift apart too much
GAP_SHARE = 50  # the gap after a capture is its length over this


@dataclass(frozen=True)
class Clock:
    """From one SE's cycles to trace time. With no curve, a cycle is a nanosecond."""

    origin: int
    curve: Curve | None = None

    def __call__(self, cycles: Ints) -> Ints:
        offsets = (
            cycles
            if self.curve is None
            else np.rint(self.curve(cycles).clip(-FURTHEST_NS, FURTHEST_NS)).astype(np.int64)
        )
        return np.add(offsets, min(self.origin, 4 * FURTHEST_NS), dtype=np.int64)

    def at(self, cycle: int) -> int:
        return int(self(np.array([cycle]))[0])

    @property
    def rate(self) -> int:
        return min(round((1 << RATE_BITS) / self.curve.slope), 1 << 2 * RATE_BITS) if self.curve else 1 << RATE_BITS


@dataclass(frozen=True)
class CapturePlacement:
    """`origin` is the time of the first wave, and `free_from` the end of the GPU's capture before."""

    origin: int
    free_from: int
    clocks: dict[int, Clock]
    uncertainty_ns: int | None
    problems: list[Problem]


class Ruler:
    """Places each GPU's captures one after another. All GPUs begin together, unless host times say otherwise."""

    def __init__(self, alignments: dict[Capture, Alignment], in_cycles: bool, others_start_ns: int | None) -> None:
        self.in_cycles = in_cycles
        self._alignments, self._others_start_ns = alignments, others_start_ns
        self._latest: dict[tuple[str, int | None], tuple[Capture, int, int]] = {}
        self._extents: dict[Capture, tuple[int, int]] = {}
        leads = (-clock.at(0) for capture in alignments for clock in self._clocks(capture, 0).values())
        self.start = max(0, *leads, others_start_ns or 0)  # so that no SE's cycle 0 is before the trace's

    def _clocks(self, capture: Capture, origin: int) -> dict[int, Clock]:
        alignment = self._alignments[capture]
        if self.in_cycles:
            return {se: Clock(origin + shift) for se, shift in alignment.shifts.items()}
        return {se: Clock(origin, curve) for se, curve in alignment.nanoseconds.items()}

    def _extent(self, capture: Capture) -> tuple[int, int]:
        """Of the waves, from the first that was seen to start."""
        if capture not in self._extents:
            clocks = self._clocks(capture, 0)
            spans = [
                clocks[o.se](np.array([o.earliest, o.latest])).tolist() for o in capture.summaries if len(o.wave_slots)
            ]
            self._extents[capture] = min((s[0] for s in spans), default=0), max((s[1] for s in spans), default=0)
        return self._extents[capture]

    def place(self, capture: Capture) -> CapturePlacement:
        alignment = self._alignments[capture]
        problems = [] if self.in_cycles or not alignment.clock_guess else [alignment.clock_guess]
        previous, previous_origin, free_from = self._latest.get((capture.run, capture.agent), (None, 0, 0))
        lead = -self._extent(capture)[0]
        origin, uncertainty = self.start, None
        if previous:
            gap = max(SMALLEST_GAP, (free_from - previous_origin) // GAP_SHARE)
            origin = free_from + gap + max(lead, self._launch_lead(capture))
            before, now = self._alignments[previous].realtime_ns, alignment.realtime_ns
            if not self.in_cycles and before is not None and now is not None and now > before:
                origin = previous_origin + now - before
        if not self.in_cycles and capture.host:
            origin, uncertainty = self._inside_dispatch(capture, problems)
        elif self._others_start_ns is not None and not previous:
            cause = "has no clock in common with the other inputs, so it is drawn where they begin"
            problems.append(Problem("clocks_unrelated", cause, capture.file))
        origin = max(origin, free_from + 1 + lead) if previous else origin
        return CapturePlacement(origin, free_from, self._clocks(capture, origin), uncertainty, problems)

    def _launch_lead(self, capture: Capture) -> int:
        clocks = self._clocks(capture, 0)
        return max((-clocks[o.se].at(o.launch) for o in capture.summaries if o.launch is not None), default=0)

    def _inside_dispatch(self, capture: Capture, problems: list[Problem]) -> tuple[int, int]:
        """The waves are shifted, never stretched, into the middle of the room that their dispatch leaves them.

        Captures of one GPU that have realtime samples and are close in time share one offset, which narrows it.
        """
        low, high = self._room(capture)
        own = self._alignments[capture].realtime_ns
        rooms = [
            [bound + own - other for bound in self._room(fellow)]
            for fellow, alignment in self._alignments.items()
            if (fellow.run, fellow.agent) == (capture.run, capture.agent) and fellow.host
            if abs(fellow.host.start_ns - low) < SAME_OFFSET_NS
            if own is not None and (other := alignment.realtime_ns) is not None
        ]
        if rooms and max(room[0] for room in rooms) <= min(room[1] for room in rooms):
            low, high = max(room[0] for room in rooms), min(room[1] for room in rooms)
        if high < low:
            cause = f"has waves that last {low - high:,} ns longer than their dispatch, at whose start they are drawn"
            problems.append(Problem("placement_approximate", cause, capture.file))
            return low, low - high
        cause = f"is drawn inside its dispatch to within ±{(high - low + 1) // 2:,} ns: no clock relates the two"
        problems.append(Problem("placement_approximate", cause, capture.file))
        return (low + high) // 2, (high - low + 1) // 2

    def _room(self, capture: Capture) -> tuple[int, int]:
        """The earliest and the latest time that the first wave can have had."""
        assert capture.host
        return capture.host.start_ns, capture.host.end_ns - self._extent(capture)[1]

    def occupy(self, capture: Capture, placement: CapturePlacement, end: int) -> None:
        self._latest[capture.run, capture.agent] = capture, placement.origin, end
