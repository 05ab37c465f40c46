"""Draws each queue's submissions, and its commands as nested slices."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from gpu2perfetto.common import limits
from gpu2perfetto.common.text import counted
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.recording import Command, CommandKind, CommandStatus, QueueEvent, hardware_queue_name
from gpu2perfetto.model.table import Flags, Ints
from gpu2perfetto.perfetto import colours
from gpu2perfetto.perfetto.batches import ArgColumn, Slices
from gpu2perfetto.perfetto.labels import ArgValue, Label, Labels
from gpu2perfetto.tracks import schema
from gpu2perfetto.tracks.rgp.recording_tracks import RecordingTracks
from gpu2perfetto.tracks.thinning import kept_slices, left_out

LABEL_SEPARATOR = " > "
# The application's own labels take their colours from their names.
COLOURS = {
    CommandKind.COMMAND_BUFFER: colours.PALE_BLUE,
    CommandKind.CALL: colours.LAVENDER,
    CommandKind.EVENT: colours.BLUE,
    CommandKind.BARRIER: colours.PURPLE,
    CommandKind.PIPELINE: colours.TEAL,
}


def draw_commands(tracks: RecordingTracks) -> Iterator[LocatedProblem]:
    queues: defaultdict[int, list[Command]] = defaultdict(list)
    for command in tracks.recording.commands:
        queues[command.queue].append(command)
    for queue, commands in sorted(queues.items()):
        commands.sort(key=lambda each: (each.begin, -each.end if each.status == CommandStatus.UNSTARTED else 0))
        yield from _draw_queue(tracks, queue, commands)


def _draw_queue(tracks: RecordingTracks, queue: int, commands: list[Command]) -> Iterator[LocatedProblem]:
    """Draw one queue. `commands` are in order of begin, and a range comes before what it holds."""
    clock, file = tracks.axis.clocks[tracks.recording.command_se], tracks.recording.file
    begin, end = np.array([(command.begin, command.end) for command in commands], np.int64).T
    wanted = np.flatnonzero(tracks.in_window(clock(begin), clock(end)) | _around_flows(tracks, commands, begin, end))
    rows = wanted[kept_slices(tracks.drawing.budget, begin[wanted])]
    yield from left_out(file, "command", len(rows), len(wanted))
    depth = _depths(begin[rows], end[rows])
    if too_deep := int((depth == limits.MARKER_DEPTH).sum()):
        cause = f"left out {counted(too_deep, 'command')} nested deeper than {limits.MARKER_DEPTH}"
        cause += "; is a label never closed?"
        yield LocatedProblem("unsupported", cause, file, too_deep, partial=True)
    rows, depth = rows[depth < limits.MARKER_DEPTH], depth[depth < limits.MARKER_DEPTH]
    if not len(rows):
        return
    track = tracks.gpu.on_screen(schema.RGP_COMMANDS, queue, queue=hardware_queue_name(queue))
    labels = Labels.of([_label(tracks, commands[row]) for row in rows.tolist()])
    begin, end, position = begin[rows], end[rows], np.arange(len(rows))
    arg_columns = [ArgColumn("cycle", begin), ArgColumn("cycles", end - begin, absent=0)]
    batch = Slices([track], np.zeros_like(position), clock(begin), clock(end), labels, position, arg_columns, depth)
    tracks.drawing.canvas.slices(batch)


def _around_flows(tracks: RecordingTracks, commands: list[Command], begin: Ints, end: Ints) -> Flags:
    """The events of the drawn dispatches and the ranges around them, which may be over before the waves start."""
    events = begin[[any(number in tracks.flows for number in command.dispatches) for command in commands]]
    around: Flags = np.searchsorted(events, end, "right") > np.searchsorted(events, begin)
    return around


def _depths(begin: Ints, end: Ints) -> Ints:
    depths: list[int] = []
    ends: list[int] = []  # of the ranges that are open
    for first, last in zip(begin.tolist(), end.tolist(), strict=True):
        while ends and ends[-1] <= first:
            ends.pop()
        depths.append(len(ends))
        if len(ends) < limits.MARKER_DEPTH:
            ends.append(last)
    return np.array(depths, np.int32)


def _label(tracks: RecordingTracks, command: Command) -> Label:
    args: dict[str, ArgValue] = {"file": tracks.file, **command.args}
    args["labels"] = LABEL_SEPARATOR.join(command.labels) or None
    args["status"] = None if command.status == CommandStatus.FINISHED else command.status.value
    args["dispatch"] = command.dispatches[0] if command.dispatches else None
    flows = tuple(flow for number in command.dispatches for flow in tracks.flows.get(number, ()))
    return Label(command.name, command.kind.value, COLOURS.get(command.kind, 0), args, flows)


def draw_queue_events(tracks: RecordingTracks) -> Iterator[LocatedProblem]:
    queues: defaultdict[str, list[tuple[int, int, Label]]] = defaultdict(list)
    for event in tracks.recording.queue_events:
        if span := _span(tracks, event):
            queues[event.queue].append(span)
    for queue, spans in queues.items():
        begin, end = np.array([span[:2] for span in spans], np.int64).T
        wanted = np.flatnonzero(tracks.in_window(begin, end))
        rows = wanted[kept_slices(tracks.drawing.budget, begin[wanted])].tolist()
        yield from left_out(tracks.recording.file, "queue event", len(rows), len(wanted))
        if rows:
            track = tracks.gpu.on_screen(schema.RGP_QUEUE_EVENTS, queue=queue)
            tracks.drawing.canvas.labelled(track, [spans[row] for row in rows])


def _span(tracks: RecordingTracks, event: QueueEvent) -> tuple[int, int, Label] | None:
    """An event's begin, end and label. One that the GPU did not time is an instant at the host's call."""
    pair, hz = tracks.recording.clock_pair, tracks.recording.realtime_hz
    submitted = None
    if pair and hz and event.submitted_ns:
        submitted = pair.tick + (event.submitted_ns - pair.host_ns) * hz / 10**9
    if tracks.axis.ticks is None or (first := event.begin_tick or submitted) is None:
        return None
    begin, end, call = tracks.axis.ticks(np.array([first, event.end_tick or first, submitted or first])).tolist()
    args: dict[str, ArgValue] = {"file": tracks.file, "frame": event.frame, "submitted_ts": call if submitted else None}
    args["ticks"] = event.end_tick - event.begin_tick if event.begin_tick and event.end_tick else None
    return begin, end, Label(event.name, "queue event", colours.TEAL, args)
