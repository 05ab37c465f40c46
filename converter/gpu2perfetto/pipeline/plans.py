"""How much room each pass over the input gives to the optional parts of a trace.

The first plan is made from counts in the input, and is usually the only one. Later ones correct it by what came out.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

from gpu2perfetto.common.errors import Gpu2PerfettoError
from gpu2perfetto.common.options import DEFAULT_MAX_SLICES, Options
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.perfetto.stream import PacketStream
from gpu2perfetto.tracks.budget import Amount, Budget, Forecast, Tier
from gpu2perfetto.tracks.summary_room import SHARE_OF_SLICES

# Guesses at what no budget can leave out: summaries, notes, problems and stored profiles.
FIXED_SLICES, FIXED_SLICES_OF_CAPTURE, SUMMARY_SLICES_OF_CAPTURE = 16, 12, 3000
FIXED_BYTES_OF_CAPTURE, MOST_FIXED_SHARE = 50_000, 0.3
SPARE_TOTALS = 100  # long code takes more than the usual two slices
REGION_SHARE = 0.03  # of the instructions, or of the slices that fit
OTHER_OMISSIONS = 4  # slices for saying what was left out, besides one for each capture

# The guess at an event's size counts as much as this many events that were written.
BYTES_PER_EVENT, GUESS_EVENTS = {"deflate": 2.0, "zstd": 0.5}, 20_000
SLICES_PER_INSTRUCTION = 3  # at most, with the states and the pipes

SIZE_AIM = 0.96  # of --max-size; each further pass that is too large aims lower
GOOD_FILL = 0.75
NEARLY_FITS = 1.1
PROFILE_SHARE = 0.8
PROFILE_SLACK_BYTES = 300
MOST_REFILLS = 2


@dataclass(eq=False)
class Pass:
    """What one pass came to. `omissions` are the slices that only say what it left out."""

    budget: Budget
    slices: int
    bytes: int
    omissions: int
    profile_bytes: int
    smallest_profile: bool


@dataclass(eq=False)
class Plan:
    """The room of one pass. Without an `event_room`, that follows from the size of what has been written."""

    options: Options
    captures: int
    forecasts: dict[Tier, Forecast]
    slice_room: float
    event_room: float | None
    profile_room: float
    aim: float = SIZE_AIM
    refills: int = 0
    tried_whole: bool = False

    @classmethod
    def first(cls, inputs: Inputs, options: Options) -> "Plan":
        count, max_slices = len(inputs.captures), _max_slices(options)
        fixed = FIXED_SLICES + FIXED_SLICES_OF_CAPTURE * count
        fixed += min(SUMMARY_SLICES_OF_CAPTURE * count, int(SHARE_OF_SLICES * min(max_slices, 2**62)))
        event_room, profile_room = None if options.max_size else math.inf, PROFILE_SHARE * _max_bytes(options)
        return cls(options, count, _forecasts(inputs, options), max_slices - fixed, event_room, profile_room)

    @property
    def instructions(self) -> float:
        return self.forecasts[Tier.DETAIL].weight

    @property
    def is_tight(self) -> bool:
        """Whether a budget may well come into play."""
        return bool(self.options.max_size) or SLICES_PER_INSTRUCTION * self.instructions > self.slice_room

    def budget(self, stream: PacketStream) -> Budget:
        event_room = None if self.event_room == math.inf else partial(self._event_room, stream)
        return Budget(self.slice_room, event_room, self.forecasts)

    def _event_room(self, stream: PacketStream, tier: Tier) -> float:
        """The totals are part of what the fixed bytes are kept for."""
        if self.event_room is not None:
            return self.event_room
        stream.settle()
        max_bytes, guess = _max_bytes(self.options), BYTES_PER_EVENT[self.options.compression]
        fixed = min(FIXED_BYTES_OF_CAPTURE * self.captures, MOST_FIXED_SHARE * max_bytes)
        free_bytes = (max_bytes if tier == Tier.TOTALS else self.aim * max_bytes - fixed) - stream.bytes
        bytes_per_event = (stream.bytes + guess * GUESS_EVENTS) / (stream.events + GUESS_EVENTS)
        return stream.events + free_bytes / bytes_per_event

    def after(self, done: Pass) -> "Plan | None":
        """The plan for another pass, or None if this one will do."""
        plan = replace(self, forecasts=done.budget.stock())
        if done.slices > _max_slices(self.options) or done.bytes > _max_bytes(self.options):
            return plan._smaller(done)
        if not done.budget.has_refused:
            return None
        if not self.tried_whole and self._whole_may_fit(done):
            return replace(plan, slice_room=math.inf, event_room=math.inf, tried_whole=True)
        if self.refills == MOST_REFILLS or done.budget.chose_well(self._spare(done)):
            return None
        event_room = done.budget.admitted.events + self._spare_events(done)
        return replace(plan, slice_room=self._slice_room(done), event_room=event_room, refills=self.refills + 1)

    def _whole_may_fit(self, done: Pass) -> bool:
        refused = done.budget.offered.plus(done.budget.admitted, -1)
        bytes_per_event = min(BYTES_PER_EVENT[self.options.compression], _bytes_per_event(done))
        has_slices = done.slices - done.omissions + refused.slices <= _max_slices(self.options)
        return has_slices and done.bytes + refused.events * bytes_per_event <= NEARLY_FITS * _max_bytes(self.options)

    def _spare(self, done: Pass) -> Amount:
        is_full = done.bytes >= GOOD_FILL * _max_bytes(self.options)
        return Amount(self._slice_room(done) - done.budget.admitted.slices, 0 if is_full else self._spare_events(done))

    def _spare_events(self, done: Pass) -> float:
        return (self.aim * _max_bytes(self.options) - done.bytes) / _bytes_per_event(done)

    def _slice_room(self, done: Pass) -> float:
        if (room := _max_slices(self.options) - (done.slices - done.budget.admitted.slices)) == math.inf:
            return room
        return room - max(0, min(self.captures + OTHER_OMISSIONS - done.omissions, room // 10))

    def _smaller(self, done: Pass) -> "Plan":
        """The stored profiles are the last to shrink."""
        excess, admitted = done.bytes - _max_bytes(self.options), done.budget.admitted
        if admitted.events:
            event_room = admitted.events + self._spare_events(done)
            aim, tried_whole = self.aim * (SIZE_AIM if excess > 0 else 1), not done.budget.has_refused
            plan = replace(self, slice_room=self._slice_room(done), event_room=event_room, aim=aim)
            return replace(plan, tried_whole=self.tried_whole or tried_whole)
        if excess > 0 and not done.smallest_profile:
            profile_room = done.profile_bytes - excess - PROFILE_SLACK_BYTES
            return replace(self, event_room=0, profile_room=profile_room, refills=MOST_REFILLS, tried_whole=True)
        flag, least = (
            ("--max-size", f"{done.bytes:,} bytes") if excess > 0 else ("--max-slices", f"{done.slices:,} slices")
        )
        raise Gpu2PerfettoError(f"{flag} is too small: with everything left out that can be, the trace takes {least}")


def _max_slices(options: Options) -> float:
    return math.inf if options.all else options.max_slices or DEFAULT_MAX_SLICES


def _max_bytes(options: Options) -> float:
    return options.max_size or math.inf


def _bytes_per_event(done: Pass) -> float:
    """With the fixed bytes spread over the events, so too many."""
    return done.bytes / max(done.budget.admitted.events, 1)


def _totals(captures: int, options: Options) -> Forecast:
    """A capture's totals come after its detail, which has to leave them room."""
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
