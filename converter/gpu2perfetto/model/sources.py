"""The inputs that are neither captures nor kernel traces: their clocks, and where they go on the one timeline."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

BOOTTIME = "boottime"
REALTIME = "realtime"
LATEST_START_NS = 2**62  # leaves room for what begins there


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


@dataclass(eq=False)
class PlacedSource:
    """A source on the trace's timeline. `shift_ns` is added to its times, which are then on `base`, if known."""

    source: Source
    clock: Clock
    base: str | None
    shift_ns: int

    @property
    def start_ns(self) -> int:
        return (self.clock.start_ns or 0) + self.shift_ns

    @property
    def end_ns(self) -> int:
        return (self.clock.end_ns or 0) + self.shift_ns


@dataclass(eq=False)
class SourcePlacement:
    """The places of all sources that have a clock: those that keep their times, and those that are moved.

    `start_ns` is where they would begin without the user's offset. Thread traces that have no time of their own begin
    there, so the offset moves a timeline against them.
    """

    fixed: list[PlacedSource]
    moved: list[PlacedSource]
    start_ns: int | None

    def shift_of(self, source: Source) -> int:
        return next((placed.shift_ns for placed in self.moved if placed.source is source), 0)


def place(sources: Sequence[Source], dispatches: bool, waves: bool) -> SourcePlacement:
    """Place the sources on the trace's timeline.

    `dispatches` says whether the trace holds any that are on the host's clock, and `waves` whether it holds any.
    """
    clocked = [(source, clock) for source in sources if (clock := source.clock)]
    fixed = [PlacedSource(source, clock, clock.base, 0) for source, clock in clocked if clock.offset_ns is None]
    related = _related(clocked)
    offsets = [placed.clock.offset_ns or 0 for placed in related]
    if len(related) > 1 and not (fixed or dispatches or waves):
        offsets[0] = 0  # or nothing would move against anything

    # Perfetto has no time before 0. Where nothing has to keep its times, everything can begin later instead.
    starts = [placed.start_ns for placed in related]
    earliest = min((start + min(offset, 0) for start, offset in zip(starts, offsets, strict=True)), default=0)
    lift = 0 if fixed or dispatches else max(0, -earliest)

    moved = [
        PlacedSource(placed.source, placed.clock, placed.base, placed.shift_ns + offset + lift)
        for placed, offset in zip(related, offsets, strict=True)
    ]
    starts += [placed.start_ns for placed in fixed if placed.clock.start_ns is not None]
    return SourcePlacement(fixed, moved, min(max(0, min(starts) + lift), LATEST_START_NS) if starts else None)


def _related(clocked: list[tuple[Source, Clock]]) -> list[PlacedSource]:
    """Place the sources that may move: on boottime if some source says when that began, else from the first date."""
    zeros = [(clock.base == REALTIME, clock.zero_ns) for _, clock in clocked if clock.zero_ns is not None]
    boot_ns = next((zero_ns for is_date, zero_ns in zeros if not is_date), None)
    first_date_ns = min((zero_ns for is_date, zero_ns in zeros if is_date), default=0)

    def related(clock: Clock) -> tuple[str | None, int]:
        if clock.base != REALTIME or clock.zero_ns is None:
            return clock.base, 0
        if boot_ns is not None and clock.zero_ns + (clock.start_ns or 0) >= boot_ns:
            return BOOTTIME, clock.zero_ns - boot_ns
        return REALTIME, clock.zero_ns - first_date_ns

    return [PlacedSource(source, clock, *related(clock)) for source, clock in clocked if clock.offset_ns is not None]
