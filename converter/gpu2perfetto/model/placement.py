"""Where inputs with clocks of their own go on the one timeline."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpu2perfetto.model.smartperf import SdkCapture
from gpu2perfetto.model.timelines import ChromeTimeline, PerfettoTimeline, Timeline

BOOTTIME = "boottime"
REALTIME = "realtime"
LATEST_START_NS = 2**62  # leaves room for what begins there


@dataclass(frozen=True)
class TimelinePlacement:
    """For each timeline: `shifts` is added to its times, and `clocks` names its clock, or is None if that is unknown.

    `start_ns` is where the inputs would begin without the user's offset. Thread traces that have no time of their own
    begin there, so the offset moves a timeline against them.
    """

    shifts: list[int]
    clocks: list[str | None]
    start_ns: int | None


def place(timelines: Sequence[Timeline], sdk: Sequence[SdkCapture], dispatches: bool, waves: bool) -> TimelinePlacement:
    """`dispatches` and `waves` say whether the trace holds any."""
    boots = [capture.boot_ns for capture in sdk] + [t.boot_ns for t in timelines if isinstance(t, PerfettoTimeline)]
    boot_ns = next((boot for boot in boots if boot is not None), None)
    epochs = [t.epoch_ns for t in timelines if isinstance(t, ChromeTimeline) and t.epoch_ns is not None]
    related = [_related(timeline, boot_ns, min(epochs, default=0)) for timeline in timelines]
    starts = [timeline.start_ns + shift for timeline, (_, shift) in zip(timelines, related, strict=True)]

    offsets = [timeline.offset_ns for timeline in timelines]
    if len(timelines) > 1 and not (sdk or dispatches or waves):
        offsets[0] = 0  # or nothing would move against anything
    # Perfetto has no time before 0. Where nothing has to keep its times, everything can begin later instead.
    earliest = min((start + min(offset, 0) for start, offset in zip(starts, offsets, strict=True)), default=0)
    lift = 0 if sdk or dispatches else max(0, -earliest)

    starts += [start for capture in sdk if (start := capture.start_ns) is not None]
    shifts = [shift + offset + lift for (_, shift), offset in zip(related, offsets, strict=True)]
    start_ns = min(max(0, min(starts) + lift), LATEST_START_NS) if starts else None
    return TimelinePlacement(shifts, [clock for clock, _ in related], start_ns)


def _related(timeline: Timeline, boot_ns: int | None, first_epoch_ns: int) -> tuple[str | None, int]:
    """The clock that it can be put on, and the shift that does so."""
    if isinstance(timeline, PerfettoTimeline):
        return BOOTTIME if timeline.on_boottime else None, 0
    if not isinstance(timeline, ChromeTimeline) or timeline.epoch_ns is None:
        return None, 0
    if boot_ns is not None and timeline.epoch_ns + timeline.start_ns >= boot_ns:
        return BOOTTIME, timeline.epoch_ns - boot_ns
    return REALTIME, timeline.epoch_ns - first_epoch_ns
