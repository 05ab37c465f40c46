"""Plans how much room each pass over the input gives to the optional parts of a trace.

The first plan is made from counts in the input, and is usually the only one. Later ones correct it by what came out.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

from gpu2perfetto.common.errors import Gpu2PerfettoError
from gpu2perfetto.common.options import DEFAULT_MAX_SLICES, Options
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.perfetto.stream import PacketStream
from gpu2perfetto.tracks.amd.summary import summed_up_in_full
from gpu2perfetto.tracks.budget import Amount, Budget, Forecast, Tier
from gpu2perfetto.tracks.summary_room import BYTES_NEEDED_FIRST, SHARE_OF_BYTES, SHARE_OF_SLICES

# Guesses at what no budget can leave out: summaries, notes, problems and stored profiles.
FIXED_SLICES, FIXED_SLICES_OF_CAPTURE, SUMMARY_SLICES_OF_CAPTURE = 16, 12, 3000
FIXED_BYTES_OF_CAPTURE, MOST_FIXED_SHARE = 120_000, 0.4
SPARE_TOTALS = 100  # long code takes more than the usual two slices
REGION_SHARE = 0.03  # of the instructions, or of the slices that fit
OTHER_OMISSIONS = 4  # slices for saying what was left out, besides one for each capture

# The guess at an event's size counts as much as this many events that were written.
BYTES_PER_EVENT, GUESS_EVENTS = {"deflate": 2.0, "zstd": 0.5}, 20_000
SLICES_PER_INSTRUCTION = 3  # at most, with the states and the pipes

SIZE_AIM = 0.96  # of --max-size
REFILL_AIM = 0.9  # lower, since a trace that fits is at hand
GOOD_FILL, POOR_FILL = 0.75, 0.5
NEARLY_FITS = 1.1
PROFILE_SHARE = SIZE_AIM - SHARE_OF_BYTES  # so that the profiles fit beside the summaries
PROFILE_SLACK_BYTES = 300
MOST_OVERSHOOTS = 2  # after so many, the first pass that fits will do
LEAST_EVENT_SHARE = 0.1  # of a trace's bytes, in case the summaries took far fewer than their estimate


@dataclass(eq=False)
class Pass:
    """This is what one pass came to. `omissions` are the slices that only say what it left out.

    `summary_bytes` is an estimate, and the other figures are exact.
    """

    budget: Budget
    slices: int
    bytes: int
    omissions: int
    summary_bytes: float
    profile_bytes: int
    smallest_profile: bool


@dataclass(eq=False)
class Plan:
    """A plan has the room of one pass. Without an `event_room`, that follows from the size of what has been written."""

    options: Options
    captures: int
    forecasts: dict[Tier, Forecast]
    slice_room: float
    event_room: float | None
    profile_room: float
    overshoots: int = 0  # the passes so far that were too large
    fitting: tuple[float, int] | None = None  # the events and bytes of a pass that fitted, but was to be bettered
    tried_whole: bool = False
    is_first: bool = False

    @classmethod
    def first(cls, inputs: Inputs, options: Options) -> "Plan":
        count, in_full = len(inputs.captures), len(summed_up_in_full(inputs.captures))
        event_room, profile_room = None if options.max_size else math.inf, PROFILE_SHARE * _max_bytes(options)
        slice_room = _room_beside(count, in_full, options)
        return cls(options, count, _forecasts(inputs, options), slice_room, event_room, profile_room, is_first=True)

    def correct(self, budget: Budget, slices: int, captures: int, in_full: int) -> None:
        """Replace the guess at the fixed slices of the captures that are done, now that the trace has `slices`.

        So many `captures` are still to come, and `in_full` of them get a whole summary. Each of the others may yet need
        a slice that says what was left out.
        """
        if self.is_first and budget.is_limited:
            fixed = slices - budget.admitted.slices + self.captures - captures
            budget.slice_room = _room_beside(captures, in_full, self.options) - fixed

    @property
    def instructions(self) -> float:
        return self.forecasts[Tier.DETAIL].weight

    @property
    def is_tight(self) -> bool:
        """A plan is tight if a budget may well come into play."""
        return bool(self.options.max_size) or SLICES_PER_INSTRUCTION * self.instructions > self.slice_room

    def budget(self, stream: PacketStream) -> Budget:
        event_room = None if self.event_room == math.inf else partial(self._event_room, stream)
        return Budget(self.slice_room, event_room, self.forecasts)

    def _event_room(self, stream: PacketStream, tier: Tier) -> float:
        """Estimate the events that fit. The totals may also use what is kept for the fixed bytes."""
        if self.event_room is not None:
            return self.event_room
        stream.settle()
        max_bytes, guess = _max_bytes(self.options), BYTES_PER_EVENT[self.options.compression]
        fixed = min(FIXED_BYTES_OF_CAPTURE * self.captures, MOST_FIXED_SHARE * max_bytes)
        free_bytes = (max_bytes if tier == Tier.TOTALS else SIZE_AIM * max_bytes - fixed) - stream.bytes
        bytes_per_event = (stream.bytes + guess * GUESS_EVENTS) / (stream.events + GUESS_EVENTS)
        return stream.events + free_bytes / bytes_per_event

    def after(self, done: Pass) -> "Plan | None":
        """Plan another pass, or return None if this one will do."""
        plan = replace(self, forecasts=done.budget.exact_forecasts(), is_first=False)
        if done.slices > _max_slices(self.options) or done.bytes > _max_bytes(self.options):
            return plan._smaller(done)
        if not done.budget.has_refused:
            return None
        if not self.tried_whole and self._whole_may_fit(done):
            return replace(plan, slice_room=math.inf, event_room=math.inf, tried_whole=True)
        if not self._may_refill(done) or done.budget.chose_well(self._spare(done)):
            return None
        events = done.budget.admitted.events
        plan = replace(plan, fitting=(events, done.bytes), overshoots=0)
        return replace(plan, slice_room=self._slice_room(done), event_room=events + self._spare_events(done))

    def _may_refill(self, done: Pass) -> bool:
        """Allow one pass to better a trace that fits, and more only while they gain and it is far too small."""
        if not self.fitting:
            return self.overshoots < MOST_OVERSHOOTS
        is_small = done.bytes < POOR_FILL * _max_bytes(self.options) < math.inf
        return is_small and not self.overshoots and done.budget.admitted.events > self.fitting[0]

    def _whole_may_fit(self, done: Pass) -> bool:
        refused = done.budget.offered.plus(done.budget.admitted, -1)
        bytes_per_event = min(BYTES_PER_EVENT[self.options.compression], self._bytes_per_event(done))
        has_slices = done.slices - done.omissions + refused.slices <= _max_slices(self.options)
        return has_slices and done.bytes + refused.events * bytes_per_event <= NEARLY_FITS * _max_bytes(self.options)

    def _spare(self, done: Pass) -> Amount:
        is_full = done.bytes >= GOOD_FILL * _max_bytes(self.options)
        return Amount(self._slice_room(done) - done.budget.admitted.slices, 0 if is_full else self._spare_events(done))

    def _spare_events(self, done: Pass) -> float:
        """Estimate how many more events would fit."""
        bytes_per_event = max(self._bytes_per_event(done), BYTES_PER_EVENT[self.options.compression])
        return max(REFILL_AIM * _max_bytes(self.options) - done.bytes, 0) / bytes_per_event

    def _fewer_events(self, done: Pass) -> float:
        """Estimate the events that fit, after a pass with too many bytes. Each further failure doubles the step back.

        If an earlier pass fitted, the answer lies between the two.
        """
        events, excess = done.budget.admitted.events, done.bytes - SIZE_AIM * _max_bytes(self.options)
        if not self.fitting:
            return events - excess / self._bytes_per_event(done) * 2.0**self.overshoots
        fitting_events, fitting_bytes = self.fitting
        between = events - (events - fitting_events) * excess / (done.bytes - fitting_bytes)
        return min(between, events * SIZE_AIM) if not self.overshoots else min(fitting_events, events * GOOD_FILL)

    def _bytes_per_event(self, done: Pass) -> float:
        """Work out what an event took, from the bytes that a trace with no events would not have."""
        fixed = BYTES_NEEDED_FIRST + done.summary_bytes + done.profile_bytes
        return max(done.bytes - fixed, LEAST_EVENT_SHARE * done.bytes) / max(done.budget.admitted.events, 1)

    def _slice_room(self, done: Pass) -> float:
        if (room := _max_slices(self.options) - (done.slices - done.budget.admitted.slices)) == math.inf:
            return room
        return room - max(0, min(self.captures + OTHER_OMISSIONS - done.omissions, room // 10))

    def _smaller(self, done: Pass) -> "Plan":
        """Plan a pass that is smaller. The stored profiles shrink last."""
        excess, admitted = done.bytes - _max_bytes(self.options), done.budget.admitted
        if admitted.events:
            event_room = self._fewer_events(done) if excess > 0 else admitted.events + self._spare_events(done)
            plan = replace(self, slice_room=self._slice_room(done), event_room=event_room)
            tried_whole = self.tried_whole or not done.budget.has_refused
            return replace(plan, overshoots=self.overshoots + (excess > 0), tried_whole=tried_whole)
        if excess > 0 and not done.smallest_profile:
            profile_room = done.profile_bytes - excess - PROFILE_SLACK_BYTES
            return replace(self, event_room=0, profile_room=profile_room, overshoots=MOST_OVERSHOOTS, tried_whole=True)
        flag, least = (
            ("--max-size", f"{done.bytes:,} bytes") if excess > 0 else ("--max-slices", f"{done.slices:,} slices")
        )
        raise Gpu2PerfettoError(f"{flag} is too small: with everything left out that can be, the trace takes {least}")


def _max_slices(options: Options) -> float:
    return math.inf if options.all else options.max_slices or DEFAULT_MAX_SLICES


def _max_bytes(options: Options) -> float:
    return options.max_size or math.inf


def _room_beside(captures: int, in_full: int, options: Options) -> float:
    """Guess the slices that are left beside the fixed ones of some captures, of which some get a whole summary."""
    summaries = min(SUMMARY_SLICES_OF_CAPTURE * in_full, int(SHARE_OF_SLICES * min(_max_slices(options), 2**62)))
    return _max_slices(options) - FIXED_SLICES - FIXED_SLICES_OF_CAPTURE * captures - summaries


def _totals(captures: int, options: Options) -> Forecast:
    """Guess the totals. They come after their capture's detail, which has to leave them room."""
    slices = (2 * captures + min(SPARE_TOTALS, _max_slices(options) / 500)) if captures else 0
    return Forecast(rate=Amount(slices, 0), is_whole=True)


def _regions(instructions: int, options: Options) -> Forecast:
    """Guess the runs through regions. They come after their capture's detail, which has to leave them room."""
    most_slices = min(_max_slices(options), _max_bytes(options) / (2 * BYTES_PER_EVENT[options.compression]))
    slices = min(instructions, most_slices) * REGION_SHARE if "regions" in options.tracks else 0
    return Forecast(rate=Amount(slices, 2 * slices), is_whole=True)


def _forecasts(inputs: Inputs, options: Options) -> dict[Tier, Forecast]:
    summaries = [summary for capture in inputs.captures for summary in capture.summaries if summary.se in options.se]
    waves, instructions = sum(s.waves for s in summaries), sum(s.instructions for s in summaries)
    words = sum(summary.words for summary in summaries) * ("markers" in options.tracks)
    dispatches = sum(len(trace.dispatches) for trace in inputs.kernel_traces)
    counts = [source.divisible_counts for source in inputs.sources]
    return {
        Tier.COUNTERS: Forecast(sum(samples for _, samples in counts), Amount(0, 1)),
        Tier.TOTALS: _totals(len(inputs.captures), options),
        Tier.LIFETIMES: Forecast(waves + sum(slices for slices, _ in counts) + (0 if summaries else dispatches)),
        Tier.MARKERS: Forecast(words + (dispatches if summaries else 0)),
        Tier.REGIONS: _regions(instructions, options),
        Tier.DETAIL: Forecast(instructions),
        Tier.PIPES: Forecast(instructions),
    }
