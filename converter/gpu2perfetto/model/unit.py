"""Stretches of time of one SE: the windows by which `--range` chooses records, and the units of work."""

from dataclasses import dataclass

from gpu2perfetto.common import limits
from gpu2perfetto.common.options import Options
from gpu2perfetto.model.table import Flags, Ints, Table


@dataclass(frozen=True)
class Window:
    """A span of cycles on one SE's axis, from `begin` up to `end`."""

    begin: int = -limits.CYCLE
    end: int = 2 * limits.CYCLE

    def __bool__(self) -> bool:
        return self.begin != Window.begin or self.end != Window.end

    def holds(self, time: Ints) -> Flags:
        return (time >= self.begin) & (time < self.end)

    def overlaps(self, begin: Ints, end: Ints) -> Flags:
        """Flag the spans that overlap the window. One with no length counts if it lies inside."""
        return (begin < self.end) & ((end > self.begin) | (begin >= self.begin))


def window_of(options: Options, first_wave: int) -> Window:
    """Make the window of --range. `first_wave` is the time of the capture's first, on the axis in question."""
    begin, end = options.range or (None, None)
    return Window(
        Window.begin if begin is None else first_wave + begin, Window.end if end is None else first_wave + end
    )


@dataclass(eq=False)
class WaveCounts(Table):
    """How many rows each wave has in the whole SE, as far as they overlap `--range`."""

    instructions: Ints
    states: Ints
    iterations: Ints


@dataclass(eq=False)
class Crossings(Table):
    """This unit's ends of the (memory instruction, wait) pairs whose other end is in another unit.

    `instruction` is a row of Instructions. Both ends have the same `pair`, which no other pair of the SE has.
    """

    instruction: Ints
    is_wait: Flags
    pair: Ints
    counter: Ints


@dataclass(eq=False)
class Unit:
    """A unit's place among those of its SE, whose `owned` windows tile the SE's time.

    An instruction, state or iteration belongs to the unit in whose `owned` it begins. Every unit has the SE's whole
    table of waves. The first one also has all of the SE's markers, counters, events and problems.
    """

    owned: Window
    number: int
    count: int
    counts: WaveCounts

    @property
    def is_first(self) -> bool:
        return self.number == 0

    @property
    def is_last(self) -> bool:
        return self.number == self.count - 1
