"""Turns one queue's markers into its commands: nested ranges and points, and the events that launch work."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from gpu2perfetto.common import limits
from gpu2perfetto.inputs.rgp import marker_layout as layout
from gpu2perfetto.inputs.rgp.contents import Api
from gpu2perfetto.inputs.rgp.marker_layout import LabelAction, MarkerType
from gpu2perfetto.inputs.rgp.marker_words import Marker, fields_of
from gpu2perfetto.inputs.rgp.records import text_of
from gpu2perfetto.model.recording import Command, CommandKind, CommandStatus

UNNAMED_LABEL = "label opened before the trace"


@dataclass(frozen=True)
class ApiEvent:
    """A draw or a dispatch as the driver announced it, with the compute pipeline that was bound then.

    `row` is its place among the queue's register writes, and `drained` counts the barriers before it that waited for
    all graphics waves.
    """

    command: Command
    row: int
    pipeline: int | None
    workgroups: int | None
    drained: int

    @property
    def may_draw(self) -> bool:
        """The driver does some of its own work by draws, and the types of some APIs are not known."""
        return self.command.name not in layout.NEVER_DRAWS


def hash_text(api_hash: int) -> str:
    return f"{api_hash:#018x}"


class QueueCommands:
    """The commands of one queue, as its markers are added in order. A range may begin before the first marker."""

    def __init__(self, queue: int, api: Api) -> None:
        self.commands: list[Command] = []
        self.events: list[ApiEvent] = []
        self._queue, self._api = queue, api
        self._open: dict[Hashable, list[Command]] = {}
        self._labels: tuple[str, ...] = ()
        self._bound: dict[bool, int] = {}  # by whether it is the compute pipeline
        self._drained = 0
        self._handlers: dict[MarkerType, Callable[[Marker, int], None]] = {
            MarkerType.EVENT: self._event,
            MarkerType.BUFFER_START: self._buffer,
            MarkerType.BUFFER_END: self._buffer,
            MarkerType.BARRIER_START: self._barrier_start,
            MarkerType.BARRIER_END: self._barrier_end,
            MarkerType.LABEL: self._label,
            MarkerType.CALL: self._call,
            MarkerType.PRESENT: self._present,
            MarkerType.TRANSITION: self._transition,
            MarkerType.BIND: self._bind,
        }

    def add(self, marker: Marker, cycle: int) -> None:
        self._handlers[marker.type](marker, cycle)

    def finish(self, last_cycle: int) -> None:
        for command in (command for stack in self._open.values() for command in stack):
            command.end = max(command.begin, last_cycle)

    def _point(self, kind: CommandKind, name: str, cycle: int, **args: int | str) -> Command:
        self.commands.append(Command(kind, name, self._queue, cycle, cycle, self._labels, args))
        return self.commands[-1]

    def _begin(self, key: Hashable, kind: CommandKind, name: str, cycle: int, **args: int | str) -> None:
        command = self._point(kind, name, cycle, **args)
        command.status = CommandStatus.UNFINISHED
        self._open.setdefault(key, []).append(command)

    def _end(self, key: Hashable, kind: CommandKind, name: str, cycle: int, **args: int | str) -> None:
        if self._open.get(key):
            command = self._open[key].pop()
            command.end, command.status = cycle, CommandStatus.FINISHED
            command.args |= args
        else:
            self.commands.append(Command(kind, name, self._queue, 0, cycle, (), args, CommandStatus.UNSTARTED))

    def _event(self, marker: Marker, cycle: int) -> None:
        buffer, number, *size = marker.words
        name = layout.EVENT_NAMES.get(self._api, {}).get(
            marker.head.event, f"{layout.UNKNOWN_EVENT} {marker.head.event}"
        )
        command = self._point(CommandKind.EVENT, name, cycle, number=number)
        command.args["command_buffer"] = fields_of(layout.EVENT_BUFFER, buffer).buffer
        if size:
            command.args["size"] = " x ".join(map(str, size))
        if (pipeline := self._bound.get(not name.endswith("draw"))) is not None:
            command.args["pipeline"] = hash_text(pipeline)
        # For the driver's own shaders, the size may count threads.
        workgroups = size[0] * size[1] * size[2] if size and name in layout.APPLICATION_EVENTS else None
        self.events.append(ApiEvent(command, marker.row, self._bound.get(True), workgroups, self._drained))

    def _buffer(self, marker: Marker, cycle: int) -> None:
        edge, number = self._begin if marker.type == MarkerType.BUFFER_START else self._end, marker.head.buffer
        kind = CommandKind.COMMAND_BUFFER
        edge((kind, number), kind, f"command buffer {number}", cycle, command_buffer=number)

    def _barrier_start(self, marker: Marker, cycle: int) -> None:
        why = fields_of(layout.BARRIER_REASON, marker.words[0])
        named = layout.BARRIER_REASONS.get(why.reason) if self._api == Api.VULKAN else None
        reason = f"added by the driver ({why.reason})" if why.by_driver else named or str(why.reason)
        self._begin(CommandKind.BARRIER, CommandKind.BARRIER, "barrier", cycle, reason=reason)

    def _barrier_end(self, marker: Marker, cycle: int) -> None:
        caches = fields_of(layout.BARRIER_CACHES, marker.words[0])
        waits = [text for bit, text in layout.BARRIER_WAITS.items() if marker.head[bit]] + ["copies"] * caches.copies
        done = {
            "waited_for": waits,
            "flushed": [bit.removeprefix("flush_") for bit in caches if bit.startswith("flush_") and caches[bit]],
            "invalidated": [
                bit.removeprefix("invalidate_") for bit in caches if bit.startswith("invalidate_") and caches[bit]
            ],
        }
        args = {name: ", ".join(parts) for name, parts in done.items() if parts}
        self._end(CommandKind.BARRIER, CommandKind.BARRIER, "barrier", cycle, **args)
        self._drained += marker.head.pipeline or marker.head.pixel_waves

    def _label(self, marker: Marker, cycle: int) -> None:
        action, label = marker.head.action, CommandKind.LABEL
        if action == LabelAction.CLOSE:
            self._end(label, label, UNNAMED_LABEL, cycle)
            self._labels = self._labels[: len(self._open.get(label, []))]
            return
        length, *words = marker.words
        text = text_of(np.array(words, "<u4").tobytes()[:length])
        if action == LabelAction.OPEN:
            self._begin(label, label, text, cycle)
            self._labels = (*self._labels, text)[: limits.MARKER_DEPTH]
        else:
            self._point(CommandKind.POINT, text, cycle)

    def _call(self, marker: Marker, cycle: int) -> None:
        edge, number = self._end if marker.head.end else self._begin, marker.head.call
        name = layout.CALL_NAMES.get(self._api, {}).get(number, f"API call {number}")
        edge((CommandKind.CALL, number), CommandKind.CALL, name, cycle)

    def _present(self, marker: Marker, cycle: int) -> None:
        self._point(CommandKind.PRESENT, "present", cycle, image=marker.head.image)

    def _transition(self, marker: Marker, cycle: int) -> None:
        self._point(CommandKind.TRANSITION, "layout transition", cycle, actions=marker.head.actions)

    def _bind(self, marker: Marker, cycle: int) -> None:
        low, high = marker.words
        compute = bool(marker.head.compute)
        self._bound[compute] = api_hash = high * 2**32 + low
        name = f"bind {'compute' if compute else 'graphics'} pipeline"
        self._point(CommandKind.PIPELINE, name, cycle, pipeline=hash_text(api_hash))
