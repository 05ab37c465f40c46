"""Divides the waves of a file among its dispatches and its graphics stages."""

from bisect import bisect_left
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from gpu2perfetto.common.text import counted
from gpu2perfetto.inputs.amd.sqtt.numbers import PIPES, Register
from gpu2perfetto.inputs.rgp.commands import ApiEvent, QueueCommands, Skipped, cut_markers
from gpu2perfetto.inputs.rgp.contents import RgpContents
from gpu2perfetto.inputs.rgp.launches import NO_LAUNCH, USERDATA, launch_of_waves, same_launches
from gpu2perfetto.inputs.rgp.streams import SurveyedStream
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.recording import Command
from gpu2perfetto.model.table import Flags, Ints

Queues = TypeVar("Queues", int, Ints)

COMPUTE_STAGE = 6
STAGES = ("pixel shader", "vertex shader", "geometry shader", "export shader", "hull shader", "local shader")
UNKNOWN_STAGE = "shader of unknown stage"
GENERATIONS_WITH_STAGES = (10, 11)
# By the stage field of a wave's start: a position in STAGES, or the one after them.
_STAGE_POSITIONS = np.array([0, 1, 2, 3, 4, 5, len(STAGES), 0, 0, 0] + [len(STAGES)] * 6)


@dataclass(eq=False)
class Workload:
    """The waves of one capture: a dispatch, a graphics `stage`, or the compute waves whose launch was not seen.

    `launch` is a dispatch's row in the reference stream's launches. By SE, `waves` has rows of the stream's lifetimes,
    and `launched` has the cycle of the launch.
    """

    launch: int | None = None
    event: ApiEvent | None = None
    stage: str | None = None
    waves: dict[int, Ints] = field(default_factory=dict)
    launched: dict[int, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Workloads:
    """A file's workloads. `in_order` has the dispatches first. Markers and launches are those of `reference`."""

    streams: list[SurveyedStream]
    reference: SurveyedStream
    in_order: list[Workload]
    commands: list[Command]
    problems: list[LocatedProblem]


def divide(streams: list[SurveyedStream], contents: RgpContents) -> Workloads:
    """Divide the waves. Every SE sees the same markers and launches, so the stream that lost fewest stands for all."""
    reference = max(streams, key=lambda each: (len(each.launches), sum(map(len, each.writes.values()))))
    queues, problems = _read_commands(reference, contents)
    order = np.argsort(reference.launches.time, kind="stable")
    events = _events_of_launches(reference, queues)
    workloads = [Workload(launch, events[launch]) for launch in order.tolist()]
    workloads += [Workload(stage=stage) for stage in (*STAGES, UNKNOWN_STAGE)] + [Workload()]
    positions = np.append(np.argsort(order), len(workloads) - 1)  # by launch, so NO_LAUNCH gives the last
    among_draws = _among_draws(reference, queues, events)
    for stream in streams:
        launches = _reference_launches(stream, reference)
        for position, cycle in zip(positions[launches].tolist(), stream.launches.time.tolist(), strict=True):
            workloads[position].launched.setdefault(stream.se, cycle)
        launch = launch_of_waves(stream.launches, stream.lifetimes["queue"], stream.lifetimes["address"])
        launch = np.append(launches, NO_LAUNCH)[launch]
        stage, is_graphics = _stages(stream, among_draws[launch])
        _hand_out(stream, np.where(is_graphics, len(order) + stage, positions[launch]), workloads)
    commands = [command for queue in queues.values() for command in queue.commands]
    return Workloads(streams, reference, workloads, commands, problems)


def _read_commands(
    stream: SurveyedStream, contents: RgpContents
) -> tuple[dict[int, QueueCommands], list[LocatedProblem]]:
    queues, problems = {}, []
    ends = (stream.lifetimes["end"], stream.realtime[:, 0], *(writes.time for writes in stream.writes.values()))
    last_cycle = max(int(cycles.max(initial=0)) for cycles in ends)
    for number, writes in stream.writes.items():
        queue, skipped = QueueCommands(_as_on_rdna(number, stream), contents.api), Skipped()
        rows = np.flatnonzero(np.isin(writes.register, USERDATA))
        places, cycles = rows.tolist(), writes.time[rows].tolist()
        for marker in cut_markers(writes.value[rows], writes.register[rows] == Register.USERDATA3, skipped):
            queue.add(marker._replace(row=places[marker.row]), cycles[marker.row])
        queue.finish(last_cycle)
        queues[number] = queue
        problems += _skipped_words(skipped, contents.file.name)
    return queues, problems


def _as_on_rdna(queue: Queues, stream: SurveyedStream) -> Queues:
    """Number the graphics engine's queues first. gfx9 numbers the two engines the other way round."""
    return queue ^ PIPES if stream.dialect.generation == 9 else queue


def _skipped_words(skipped: Skipped, file: str) -> list[LocatedProblem]:
    types = ", ".join(map(str, sorted(skipped.unknown_types)))
    whats = [
        (skipped.unknown, f"at markers of unknown type ({types})"),
        (skipped.broken, "that form no whole marker, as after a packet loss"),
    ]
    return [
        LocatedProblem(
            "marker_words_skipped", f"left out {counted(count, 'word')} {what}; labels may be missing", file, count
        )
        for count, what in whats
        if count
    ]


def _events_of_launches(stream: SurveyedStream, queues: dict[int, QueueCommands]) -> list[ApiEvent | None]:
    """For each launch, the latest event on its queue before the command processor sent it."""
    events: list[ApiEvent | None] = []
    for queue, row in zip(stream.launches.queue.tolist(), stream.launches.announced.tolist(), strict=True):
        earlier = bisect_left(queues[queue].events, row, key=lambda event: event.row)
        events.append(queues[queue].events[earlier - 1] if earlier else None)
    return events


def _among_draws(stream: SurveyedStream, queues: dict[int, QueueCommands], events: list[ApiEvent | None]) -> Flags:
    """For each launch, whether a draw may have started waves on its queue before the next launch did.

    That is any draw before the next launch, unless a barrier between it and this launch waited for its waves. One more
    flag, for the waves with no launch, says whether there is a draw at all.
    """
    among, launching = np.zeros(len(events) + 1, np.bool_), set(events)
    for number, queue in queues.items():
        draws = [event for event in queue.events if event.may_draw and event not in launching]
        rows = np.flatnonzero(stream.launches.queue == number)
        following = np.append(stream.launches.announced[rows[1:]], len(stream.writes[number]))
        for row, until in zip(rows.tolist(), following.tolist(), strict=False):
            earlier, event = bisect_left(draws, until, key=lambda draw: draw.row), events[row]
            among[row] = earlier > 0 and (event is None or draws[earlier - 1].drained >= event.drained)
        among[NO_LAUNCH] |= bool(draws)
    return among


def _reference_launches(stream: SurveyedStream, reference: SurveyedStream) -> Ints:
    if stream is reference:
        return np.arange(len(stream.launches))
    lost_at = min(float(each.ticks_at(each.losses).min(initial=np.inf)) for each in (stream, reference))
    ticks, reference_ticks = (each.ticks_at(each.launches.time) for each in (stream, reference))
    return same_launches(stream.launches, ticks, reference.launches, reference_ticks, lost_at)


def _stages(stream: SurveyedStream, among_draws: Flags) -> tuple[Ints, Flags]:
    """Each wave's position in STAGES, and whether it is, or may be, a graphics wave.

    Where a wave's start does not tell its stage, the graphics queue's waves count as compute only away from draws.
    """
    lifetimes = stream.lifetimes
    of_graphics_queue = (_as_on_rdna(lifetimes["queue"], stream) < PIPES) & (lifetimes["started"] > 0)
    if stream.dialect.generation in GENERATIONS_WITH_STAGES:
        return _STAGE_POSITIONS[lifetimes["stage"]], of_graphics_queue & (lifetimes["stage"] != COMPUTE_STAGE)
    return np.full(len(among_draws), len(STAGES)), of_graphics_queue & among_draws


def _hand_out(stream: SurveyedStream, owner: Ints, workloads: list[Workload]) -> None:
    """Give each wave to the workload at its position in `owner`. A restored wave stays with the one that was saved."""
    resumes = stream.lifetimes["resumes"]
    for row in np.flatnonzero(resumes >= 0).tolist():
        owner[row] = owner[resumes[row]]
    order = np.argsort(owner, kind="stable")
    positions, starts = np.unique(owner[order], return_index=True)
    for position, rows in zip(positions.tolist(), np.split(order, starts[1:]), strict=False):
        workloads[position].waves[stream.se] = rows
