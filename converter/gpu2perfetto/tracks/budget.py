"""Chooses what to leave out when a trace would be too large.

Drawing code offers its optional parts to the budget as it comes to them. The budget knows from counts in the input how
much is still to come, and so decides at once: nothing is encoded to be thrown away. Where that forecast proves wrong,
`exact_forecasts` gives better ones for another pass.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from gpu2perfetto.model.table import Flags, Ints

GOLDEN_RATIO = (5**0.5 - 1) / 2
MOST_STRETCHES = 8  # of parts that are too large to keep whole; more would each be too short to tell anything
WORST_FORECAST = 2  # a factor; beyond it, what is kept is not spread evenly
WORST_WASTE = 0.1  # of the room


class Tier(IntEnum):
    """The tiers are the kinds of part, from the last to be left out to the first."""

    TOTALS = 0
    COUNTERS = 1
    LIFETIMES = 2  # of waves, and the slices of other timelines
    MARKERS = 3
    REGIONS = 4
    DETAIL = 5  # a wave's instructions, states, waits and loops
    PIPES = 6


class Amount(NamedTuple):
    """An amount measures part of a trace. A slice is two events, and a counter sample is one."""

    slices: float = 0
    events: float = 0

    def plus(self, other: "Amount", factor: float = 1) -> "Amount":
        return Amount(self.slices + factor * other.slices, self.events + factor * other.events)

    def fits(self, room: "Amount") -> bool:
        return self.slices <= max(room.slices, 0) and self.events <= max(room.events, 0)


NOTHING = Amount()


class Forecast(NamedTuple):
    """A forecast says how much a tier will offer: `weight` in all, of which each unit is guessed to bring `rate`.

    Once offers have come, their rate takes the guess's place. With `is_whole`, `rate` is the whole amount instead.
    """

    weight: float = 0
    rate: Amount = Amount(1, 2)
    is_whole: bool = False


@dataclass
class _TierState:
    """This counts what one tier has offered so far. It has kept `shortfall` events fewer than its even share."""

    forecast: Forecast
    weight: float = 0
    offered: Amount = NOTHING
    admitted: Amount = NOTHING
    shortfall: float = 0
    groups: int = 0
    first_projection: float | None = None
    least_refused: Amount | None = None

    @property
    def to_come(self) -> Amount:
        if self.forecast.is_whole:
            return Amount(*(max(0, rest) for rest in self.forecast.rate.plus(self.offered, -1)))
        weight = max(0, self.forecast.weight - self.weight)
        if self.weight:
            return NOTHING.plus(self.offered, weight / self.weight)
        return NOTHING.plus(self.forecast.rate, weight)


class Budget:
    """Shares out the room for optional parts. `event_room` is asked at each offer, and includes what was admitted."""

    def __init__(
        self,
        slice_room: float = math.inf,
        event_room: Callable[[Tier], float] | None = None,
        forecasts: Mapping[Tier, Forecast] | None = None,
    ) -> None:
        self.slice_room, self._event_room = slice_room, event_room
        self._tiers = [_TierState((forecasts or {}).get(tier, Forecast())) for tier in Tier]
        self.is_limited = slice_room < math.inf or event_room is not None
        self.admitted = self.offered = NOTHING

    def admit(
        self,
        tier: Tier,
        slices: Ints,
        samples: Ints | int = 0,
        group: Ints | None = None,
        weight: float | None = None,
    ) -> Flags:
        """Offer parts, by their exact numbers of slices and of counter samples, and learn which to draw.

        Parts of one `group`, numbered from 0, are kept together. Of the groups, an even spread is kept. `weight` is
        what the offer stands for in the tier's forecast, if that is not its slices.
        """
        events = 2 * slices + samples
        return np.asarray(self._offer(tier, slices, events, group, weight) >= 1)

    def admit_one(self, tier: Tier, slices: int = 0, samples: int = 0) -> bool:
        return not self.is_limited or bool(self.admit(tier, np.array([slices]), samples)[0])

    def allot(
        self, tier: Tier, slices: Ints, samples: Ints | int, group: Ints, weight: float, first: Flags | None = None
    ) -> Ints:
        """Offer parts as to `admit`, and learn how many slices each may draw: only some, if it could never fit whole.

        The parts flagged `first` are kept before any others.
        """
        shares = self._offer(tier, slices, 2 * slices + samples, group, weight, first, divisible=True)
        return np.asarray(shares * slices + 1e-6).astype(np.int64)

    def _offer(
        self,
        tier: Tier,
        slices: Ints,
        events: Ints,
        group: Ints | None,
        weight: float | None,
        first: Flags | None = None,
        divisible: bool = False,
    ) -> Ints:
        """Decide the share of each part that is kept."""
        if not self.is_limited:
            return np.ones(len(slices))
        state, offer = self._tiers[tier], Amount(int(slices.sum()), int(events.sum()))
        state.weight += offer.slices if weight is None else weight
        state.offered, self.offered = state.offered.plus(offer), self.offered.plus(offer)
        wanted = offer.plus(state.to_come)
        if offer.events and state.first_projection is None:
            state.first_projection = wanted.events
        free = self._free_for(tier) if offer.events else NOTHING
        if wanted.fits(free) or not offer.events:
            shares, kept = np.ones(len(slices)), offer
        else:
            group = np.arange(len(slices)) if group is None else group
            shares = _Selection(state, free, wanted, slices, events).shares(group, first, divisible)
            kept = Amount(int((shares * slices + 1e-6).astype(np.int64).sum()), float(shares @ events))
            state.shortfall -= kept.events
        state.admitted, self.admitted = state.admitted.plus(kept), self.admitted.plus(kept)
        return shares

    def _free_for(self, tier: Tier) -> Amount:
        """Find what is left once the earlier tiers have all that they will ask for. If one was cut, nothing is."""
        if any(state.least_refused for state in self._tiers[:tier]):
            return NOTHING
        event_room = self._event_room(tier) if self._event_room else math.inf
        free = Amount(self.slice_room, event_room).plus(self.admitted, -1)
        for state in self._tiers[:tier]:
            free = free.plus(state.to_come, -1)
        return Amount(max(0, free.slices), max(0, free.events))

    @property
    def has_refused(self) -> bool:
        return any(state.least_refused for state in self._tiers)

    def chose_well(self, spare: Amount) -> bool:
        """Tell whether exact counts would have chosen much the same, given the room that the trace has to spare."""
        cut = next((tier for tier in Tier if self._tiers[tier].least_refused), None)
        if cut is None:
            return True
        state = self._tiers[cut]
        error = state.offered.events / (state.first_projection or 1)
        needed = NOTHING.plus(self.admitted, WORST_WASTE)
        needed = Amount(*map(max, needed, state.least_refused or needed))
        return (
            1 / WORST_FORECAST <= error <= WORST_FORECAST
            and not any(later.admitted.events for later in self._tiers[cut + 1 :])
            and not state.offered.plus(state.admitted, -1).fits(spare)
            and not needed.fits(spare)
        )

    def expect_only(self, tier: Tier, amount: Amount) -> None:
        """Replace the forecasts by the knowledge that only this amount of one tier is still to come."""
        for each, state in zip(Tier, self._tiers, strict=True):
            state.forecast = Forecast(rate=state.offered.plus(amount if each == tier else NOTHING), is_whole=True)

    def exact_forecasts(self) -> dict[Tier, Forecast]:
        """Give what was offered, as the forecasts for another pass over the same input."""
        return {tier: Forecast(rate=self._tiers[tier].offered, is_whole=True) for tier in Tier}


class _Selection:
    """Chooses among the parts of one offer, when the tier wants more than is free.

    The offer gets its proportion of what is free. Groups are kept until that is reached, so the last may go beyond it.
    Later offers then keep that much less.
    """

    def __init__(self, state: _TierState, free: Amount, wanted: Amount, slices: Ints, events: Ints) -> None:
        self._state, self._free, self._slices, self._events = state, free, slices, events
        free_events = min(free.events, free.slices * wanted.events / wanted.slices if wanted.slices else math.inf)
        self._proportion = min(1, max(0, (free_events - state.shortfall) / wanted.events))
        state.shortfall += self._proportion * int(events.sum())

    def shares(self, group: Ints, first: Flags | None, divisible: bool) -> Ints:
        state, free = self._state, self._free
        shares = self._largest_shares() if divisible else np.ones(len(group))
        slices, events = np.floor(shares * self._slices + 1e-6), shares * self._events
        first = np.zeros(len(group), np.bool_) if first is None else first
        rows = np.flatnonzero((self._events > 0) & (slices <= free.slices) & (events <= free.events))
        # Multiples of the golden ratio fill an interval evenly, however few of them are taken.
        groups, place = np.unique(group[rows], return_inverse=True)
        rank = (state.groups + place) * GOLDEN_RATIO % 1
        state.groups += len(groups)
        order = np.lexsort((rank, ~first[rows]))
        rows, place = rows[order], place[order]
        total = np.cumsum(events[rows])
        before_group = np.maximum.accumulate(np.where(np.diff(place, prepend=-1) != 0, total - events[rows], 0))
        is_due = first[rows] | (before_group < state.shortfall)
        kept = rows[is_due & (np.cumsum(slices[rows]) <= free.slices) & (total <= free.events)]
        result = (self._events == 0).astype(np.float64)
        result[kept] = shares[kept]
        if len(refused := np.flatnonzero(result < 1)):
            least = refused[self._events[refused].argmin()]
            amount = Amount(int(self._slices[least]), int(self._events[least]))
            state.least_refused = min(state.least_refused or amount, amount)
        return np.asarray(result)

    def _largest_shares(self) -> Ints:
        """Allow all of a part that fits into the tier's room, and its proportion of one that does not."""
        room = self._free.plus(self._state.admitted)
        whole, free = (
            np.minimum(amount.slices / np.maximum(self._slices, 1), amount.events / np.maximum(self._events, 1))
            for amount in (room, self._free)
        )
        stretch = np.minimum(np.maximum(self._proportion, whole / MOST_STRETCHES), free * (1 - 1e-12))
        return np.where(whole >= 1, 1.0, stretch)
