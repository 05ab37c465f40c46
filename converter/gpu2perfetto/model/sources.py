"""What every input has in common that is neither a capture nor a kernel trace."""

from dataclasses import dataclass
from typing import ClassVar

BOOTTIME = "boottime"
REALTIME = "realtime"


@dataclass(frozen=True)
class Clock:
    """The clock of a source's times, and the stretch of it that they cover.

    `base` is BOOTTIME, or REALTIME if the times count from a known date, or None if nothing is known. `zero_ns` is the
    realtime at which the clock was 0. `offset_ns` is how far the user wants the source moved, and is None for one that
    keeps its own times. `start_ns` is None if there is no time at all.
    """

    base: str | None
    zero_ns: int | None
    start_ns: int | None
    end_ns: int | None
    offset_ns: int | None = None


@dataclass(frozen=True)
class Source:
    """Something that a kind of input reads, describes and draws by itself, such as a timeline.

    `kind` is the name of that kind in the registry, and `file` the file that stands for the source in messages.
    """

    kind: ClassVar[str]
    file: str

    @property
    def clock(self) -> Clock | None:
        """The source's clock, which makes nanoseconds the default ruler, or None if it has no times of its own."""
        return None

    @property
    def divisible_counts(self) -> tuple[int, int]:
        """The numbers of slices and counter samples that a budget may thin out, so that every source gets a share."""
        return 0, 0

    @property
    def hosts(self) -> frozenset[str]:
        """The host names that it states, which --redact removes from all text."""
        return frozenset()
