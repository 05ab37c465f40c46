"""The unit of work: a stretch of time of one SE."""

from dataclasses import dataclass

from gpu2perfetto.model.table import Flags, Ints, Table
from gpu2perfetto.model.window import Window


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
