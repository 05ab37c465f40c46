"""Cuts the words that a queue wrote to the userdata registers into markers, and turns those into its commands.

Commands are nested ranges and points, and the events that launch work.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gpu2perfetto.common import limits
from gpu2perfetto.inputs.amd.sqtt.layout import parse_word
from gpu2perfetto.inputs.rgp import marker_layout as layout
from gpu2perfetto.inputs.rgp.contents import Api, text_of
from gpu2perfetto.inputs.rgp.marker_layout import LabelAction, MarkerType
from gpu2perfetto.model.recording import Command, CommandKind, CommandStatus
from gpu2perfetto.model.table import Flags, Ints

UNNAMED_LABEL = "label opened before the trace"


class Marker(NamedTuple):
    """One marker. `head` has the fields of its first word, `words` the others, and `row` is its first word's."""

    type: MarkerType
    head: Any
    words: list[int]
    row: int


@dataclass
class Skipped:
    """The words that were no markers: after a marker of `unknown` type, or `broken` by a loss. `row` is the first."""

    unknown: int = 0
    broken: int = 0
    row: int | None = None
    unknown_types: set[int] = field(default_factory=set)


def cut_markers(values: Ints, in_second_register: Flags, skipped: Skipped) -> Iterator[Marker]:
    """Cut words into markers. Those of one marker alternate between two registers, starting with the first.

    So where the first register is written twice in a row, a marker begins for certain. That is where cutting goes on
    after words that are no marker.
    """
    words = values.tolist()
    repeats = np.append(np.flatnonzero(in_second_register[1:] == in_second_register[:-1]) + 1, len(words))
    certain = np.append(repeats[:-1][~in_second_register[repeats[:-1]]], len(words))
    alternates_until = repeats[np.searchsorted(repeats, np.arange(len(words)), "right")].tolist()
    row = 0
    while row < len(words):
        number = parse_word(layout.ANY_MARKER, words[row]).type
        head = parse_word(layout.FIRST_WORDS[number], words[row]) if number in layout.FIRST_WORDS else None
        stop = row + _length(head, words[row + 1 : row + 2]) if head else row
        if head and not in_second_register[row] and stop <= alternates_until[row]:
            yield Marker(MarkerType(number), head, words[row + 1 : stop], row)
        else:
            stop = int(certain[np.searchsorted(certain, row, "right")])
            skipped.row = row if skipped.row is None else skipped.row
            if head or in_second_register[row]:
                skipped.broken += stop - row
            else:
                skipped.unknown += stop - row
                skipped.unknown_types.add(number)
        row = stop


def _length(head: Any, second_word: list[int]) -> int:
    length = layout.WORDS[head.type]
    if head.type == MarkerType.EVENT and head.has_size:
        return length + layout.SIZE_WORDS
    if head.type == MarkerType.LABEL and head.action != LabelAction.CLOSE:
        return length + 1 + -(-sum(second_word) // layout.WORD_BYTES)
    return length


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
        """Whether it may start graphics waves. The driver works by draws too, and some APIs' types are not known."""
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
        command.args["command_buffer"] = parse_word(layout.EVENT_BUFFER, buffer).buffer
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
        why = parse_word(layout.BARRIER_REASON, marker.words[0])
        named = layout.BARRIER_REASONS.get(why.reason) if self._api == Api.VULKAN else None
        reason = f"added by the driver ({why.reason})" if why.by_driver else named or str(why.reason)
        self._begin(CommandKind.BARRIER, CommandKind.BARRIER, "barrier", cycle, reason=reason)

    def _barrier_end(self, marker: Marker, cycle: int) -> None:
        actions = parse_word(layout.BARRIER_ACTIONS, marker.words[0])
        bits = [name for name, is_set in (vars(marker.head) | vars(actions)).items() if is_set]
        if actions.waits_for_timestamp:
            bits += [bit.removeprefix("timestamp_") for bit in bits if bit.startswith("timestamp_")]
        done = {
            "waited_for": [text for bit, text in layout.BARRIER_WAITS.items() if bit in bits],
            "flushed": [bit.removeprefix("flush_") for bit in bits if bit.startswith("flush_")],
            "invalidated": [bit.removeprefix("invalidate_") for bit in bits if bit.startswith("invalidate_")],
        }
        args = {name: ", ".join(parts) for name, parts in done.items() if parts}
        self._end(CommandKind.BARRIER, CommandKind.BARRIER, "barrier", cycle, **args)
        self._drained += "pipeline" in bits or "pixel_waves" in bits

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
