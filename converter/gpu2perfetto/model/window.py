"""A span of cycles, by which both `--range` and the units of work choose records."""

from dataclasses import dataclass

from gpu2perfetto.common import limits
from gpu2perfetto.common.options import Options
from gpu2perfetto.model.table import Flags, Ints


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
