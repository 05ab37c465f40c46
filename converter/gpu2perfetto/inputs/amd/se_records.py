"""What the raw and the decoded form have in common, once an SE's records are read."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpu2perfetto.common.text import counted
from gpu2perfetto.inputs.amd.events import UNDRAWN, EventType, event_name
from gpu2perfetto.model.capture import SeSummary
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.se_trace import Counters, Event, Instructions, Waves
from gpu2perfetto.model.table import Ints, distinct

COUNTERS_PER_BANK = 4


class Occurrences(NamedTuple):
    """How often something went wrong, with the time and the reason of the first."""

    total: int = 0
    cycle: int | None = None
    why: str = ""

    @classmethod
    def joined(cls, parts: Iterable["Occurrences"]) -> "Occurrences":
        counting = [part for part in parts if part.total]
        return counting[0]._replace(total=sum(part.total for part in counting)) if counting else cls()


def summary_of(se: int, waves: Waves, launch: int | None, realtime: Ints) -> SeSummary:
    """Sum up an SE. The number of waves stands for that of instructions, until a reader puts in a better guess."""
    seen = waves.begin[waves.started]
    first_wave = int(seen.min()) if len(seen) else None
    earliest, latest = (int(waves.begin.min()), int(waves.end.max())) if len(waves) else (0, 0)
    times = first_wave, earliest, latest, launch, realtime.reshape(-1, 2)
    return SeSummary(se, *times, distinct(waves.wave_slot), len(waves), instructions=len(waves))


def ended_at_last_seen(waves: Waves, times: Iterable[Ints]) -> Waves:
    """End the unfinished waves at the last time seen on the SE. `times` are those of its other records."""
    if waves.finished.all():
        return waves
    last = max(int(column.max(initial=0)) for column in (waves.begin, waves.end, *times))
    return replace(waves, end=np.where(waves.finished, waves.end, last))


def counters_of(time: Ints, cu: Ints, bank: Ints, counts: Ints) -> Counters:
    """Make counters of samples of one bank each. `counts` has a row for each sample."""
    index = COUNTERS_PER_BANK * bank[:, None] + np.arange(COUNTERS_PER_BANK)
    return Counters(np.repeat(cu, COUNTERS_PER_BANK), index.ravel(), np.repeat(time, COUNTERS_PER_BANK), counts.ravel())


def events_of(times: Ints, types: Ints) -> list[Event]:
    drawn = ~np.isin(types, (*UNDRAWN, EventType.PACKET_LOSS))
    return [
        Event(time, event_name(kind)) for time, kind in zip(times[drawn].tolist(), types[drawn].tolist(), strict=True)
    ]


def loss_problems(losses: Ints, file: str) -> list[LocatedProblem]:
    cause = (
        "packet loss: the hardware dropped trace data, so waves that were running then may lack instructions and "
        "markers; trace fewer SEs or SIMDs, or use a larger buffer"
    )
    return [LocatedProblem("packet_loss", cause, file, cycle=time) for time in losses.tolist()]


def wave_problems(waves: Waves, file: str) -> list[LocatedProblem]:
    backwards = waves.end < waves.begin
    faults = [
        (
            "wave_unfinished",
            ~waves.finished,
            waves.end,
            "with no end, drawn up to the last time seen: is it cut short?",
        ),
        ("wave_unstarted", ~waves.started, waves.begin, "with no start: it was lost, or came before the trace began"),
        ("negative_duration", backwards, waves.begin, "with a negative duration, drawn with no length"),
    ]
    return [
        LocatedProblem(
            kind, f"has {counted(int(rows.sum()), 'wave')} {what}", file, int(rows.sum()), True, cycle=int(at[rows][0])
        )
        for kind, rows, at, what in faults
        if rows.any()
    ]


def negative_durations(instructions: Instructions, negative_spans: int) -> Occurrences:
    """Set the instructions' negative durations to 0. States with such a duration are never in the model."""
    if instructions.duration.min(initial=0) >= 0:
        return Occurrences(negative_spans)
    rows = np.flatnonzero(instructions.duration < 0)
    instructions.duration[rows] = 0
    return Occurrences(len(rows) + negative_spans, int(instructions.time[rows[0]]))


def negative_duration_problems(negative: Occurrences, file: str) -> list[LocatedProblem]:
    if not negative.total:
        return []
    what = counted(negative.total, "instruction or state", "instructions or states")
    cause = f"has {what} with a negative duration, taken as 0"
    return [LocatedProblem("negative_duration", cause, file, negative.total, cycle=negative.cycle)]


def no_code_problems(unplaced: Occurrences, file: str, partial: bool) -> list[LocatedProblem]:
    if not unplaced.total:
        return []
    cause = f"{counted(unplaced.total, 'instruction')} with no pc, named by class: {unplaced.why}"
    return [LocatedProblem("no_code", cause, file, unplaced.total, partial, cycle=unplaced.cycle)]
