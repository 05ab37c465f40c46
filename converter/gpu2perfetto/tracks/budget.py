"""Chooses what to leave out when a trace would be too large.

Drawing code offers its optional parts to `Budget.admit`, in the same order on every pass over the input. The first
pass admits everything and takes stock. If that does not fit, the stock gives a plan for the next pass.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from gpu2perfetto.model.table import Flags, Ints, Table

GOLDEN_RATIO = (5**0.5 - 1) / 2


class Tier(IntEnum):
    """Kinds of part, from the last to be left out to the first."""

    TOTALS = 0
    COUNTERS = 1
    LIFETIMES = 2  # of waves, and the slices of other timelines
    MARKERS = 3
    DETAIL = 4  # a wave's instructions, states, waits and loops
    PIPES = 5


@dataclass(frozen=True)
class Parts(Table):
    tier: Ints
    group: Ints
    slices: Ints
    events: Ints


class Budget:
    """`plan` says which parts to admit. Without one, all are admitted until `spent` says that it is no use."""

    def __init__(self, plan: Flags | None, spent: Callable[[], bool]) -> None:
        self.admitted_slices = self.admitted_events = 0
        self.planned, self.gave_up = plan is not None, False
        self._plan, self._spent = plan, spent
        self._offers: list[Parts] = []
        self._parts = self._groups = 0

    def admit(self, tier: Tier, slices: Ints, samples: Ints | int = 0, group: Ints | None = None) -> Flags:
        """Offer parts, by their exact numbers of slices and of counter samples, and learn which to draw.

        Parts of one `group`, numbered from 0, are kept together. Of the groups, an even spread is kept.
        """
        count = len(slices)
        group = np.arange(count) if group is None else group
        parts = Parts(np.full(count, tier, np.uint8), group + self._groups, slices, 2 * slices + samples)
        if self._plan is None:
            self.gave_up = self.gave_up or self._spent()
            admitted = np.full(count, not self.gave_up)
        else:
            admitted = self._plan[self._parts : self._parts + count]
        self._offers.append(parts)
        self._parts += count
        self._groups += int(group.max(initial=-1)) + 1
        self.admitted_slices += int(parts.slices[admitted].sum())
        self.admitted_events += int(parts.events[admitted].sum())
        return admitted

    def admit_one(self, tier: Tier, slices: int = 0, samples: int = 0) -> bool:
        return bool(self.admit(tier, np.array([slices]), samples)[0])

    def plan(self, slice_room: float, event_room: float) -> Flags:
        """The parts that fit, taken tier by tier. Once a tier is cut, those after it get nothing."""
        parts = Parts.joined(self._offers)
        chosen: Flags = parts.events == 0
        for tier in Tier:
            offered = np.flatnonzero((parts.tier == tier) & (parts.events > 0))
            rows = offered[(parts.slices[offered] <= slice_room) & (parts.events[offered] <= event_room)]
            # Multiples of the golden ratio fill an interval evenly, however few of them are taken.
            place = np.unique(parts.group[rows], return_inverse=True)[1]
            rows = rows[np.argsort(place * GOLDEN_RATIO % 1, kind="stable")]
            rows = rows[(np.cumsum(parts.slices[rows]) <= slice_room) & (np.cumsum(parts.events[rows]) <= event_room)]
            chosen[rows] = True
            if len(rows) < len(offered):
                break
            slice_room -= int(parts.slices[rows].sum())
            event_room -= int(parts.events[rows].sum())
        return chosen
