"""Streams a Chrome JSON file through the scanner, and finds the next event after one that is damaged."""

import codecs
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntFlag
from typing import Any

import numpy as np

from gpu2perfetto.common import limits
from gpu2perfetto.common.errors import LimitError
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.timelines import json_values
from gpu2perfetto.inputs.timelines.json_scanner import MARKS, JsonScanner
from gpu2perfetto.inputs.wrappers import Stream
from gpu2perfetto.model.table import Ints, Table
from gpu2perfetto.model.timelines import Integers

BLOCK_BYTES = 1 << 22
_SPACE = re.compile(rb"[\s,]*")
_KEY = re.compile(rb'"([^"\\]*+(?:\\.[^"\\]*+)*+)"\s*:\s*(?=\S)', re.DOTALL)
_POSSIBLE_EVENT = re.compile(rb'\{(?=\s*")')
_EVENTS = re.compile(rb'"traceEvents"\s*:\s*\[')
_SETTINGS = (b"baseTimeNanoseconds", b"host_name")
_SETTING = re.compile(rb'"(%s)"\s*:\s*("[^"\\]*"|\d+)' % b"|".join(_SETTINGS))
_OTHER_EVENTS = (b"systemTraceEvents", b"androidProcessDump")


class Mark(IntFlag):
    """What an event says besides its phase, times, thread, kind and ids."""

    BINDS_TO_ENCLOSING = MARKS["BINDS_TO_ENCLOSING"]
    FLOW_IN = MARKS["FLOW_IN"]
    FLOW_OUT = MARKS["FLOW_OUT"]
    SCOPED_ID = MARKS["SCOPED_ID"]  # its id is the object `id2`
    BAD_ARGUMENTS = MARKS["BAD_ARGUMENTS"]


@dataclass(frozen=True)
class ScannedEvents(Table):
    """Events in the file's order, as the scanner numbers them. `phase` is a letter's code, or 0."""

    phase: Ints
    ts: Ints
    dur: Ints
    thread: Ints
    kind: Ints
    id: Ints
    bind_id: Ints
    marks: Ints


_WIDTHS = {
    "phase": np.uint8,
    "marks": np.uint8,
    "key": np.uint8,
    "thread": np.int32,
    "kind": np.int32,
    "event": np.int32,
}


@dataclass
class ChromeDocument:
    """What a Chrome JSON file holds. The lists of texts are those that the events' columns have the numbers of.

    `settings` are the members beside the events that bear on them, and `unread` those that hold events of another
    format. `damaged` counts the events that are not JSON, and `first_damage` is the place of the first. `strays`
    counts the other values among the events. `surplus_at` is the place where the file goes on after its end.
    """

    events: ScannedEvents = field(default_factory=ScannedEvents.empty)
    integers: Integers = field(default_factory=Integers.empty)
    threads: list[bytes] = field(default_factory=list)
    kinds: list[bytes] = field(default_factory=list)
    ids: list[bytes] = field(default_factory=list)
    integer_keys: list[bytes] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)
    has_array: bool = False
    is_cut_short: bool = False
    damaged: int = 0
    first_damage: str = ""
    strays: int = 0
    surplus_at: str = ""
    wrapper_damage: str = ""


def read_document(file: File, block_bytes: int = BLOCK_BYTES) -> ChromeDocument:
    return _DocumentReader(file, block_bytes).read()


class _DocumentReader:
    """One pass over a file. `_data` is the stretch of it in memory, and `_at` the place in that."""

    def __init__(self, file: File, block_bytes: int) -> None:
        self._file, self._stream, self._block_bytes = file, Stream(file), block_bytes
        self._decoder = codecs.getincrementaldecoder(json.detect_encoding(self._stream.peek(4)))("replace")
        self._scanner, self._document = JsonScanner(), ChromeDocument()
        self._data, self._at = b"", 0
        self._lines_before = self._columns_before = 0
        self._events: list[ScannedEvents] = []
        self._integers: list[Integers] = []

    def read(self) -> ChromeDocument:
        document, scanner = self._document, self._scanner
        is_bare = self._next_byte() == b"["
        if (self._array(is_bare) if is_bare else self._object()) and self._next_byte():
            document.surplus_at = self._place(self._at)
        self._drain()
        document.events, document.integers = ScannedEvents.joined(self._events), Integers.joined(self._integers)
        document.threads, document.kinds, document.ids = list(scanner.threads), list(scanner.kinds), list(scanner.ids)
        document.integer_keys, document.wrapper_damage = list(scanner.integer_keys), self._stream.damage
        return document

    def _more(self) -> bool:
        """Read on, at least doubling what is kept, so that scanning a long value again and again stays linear."""
        block = self._stream.take(max(self._block_bytes, len(self._data) - self._at))
        if not block:
            return False
        self._lines_before, self._columns_before = self._line_and_column(self._at)
        self._data, self._at = self._data[self._at :] + self._decoder.decode(block).encode(errors="replace"), 0
        self._scanner.load(self._data)
        self._drain()
        return True

    def _drain(self) -> None:
        events, integers = (
            {name: column.astype(_WIDTHS.get(name, np.int64)) for name, column in table.items()}
            for table in self._scanner.drain()
        )
        self._events.append(ScannedEvents(**events))
        self._integers.append(Integers(**integers))

    def _line_and_column(self, at: int) -> tuple[int, int]:
        line_start = self._data.rfind(b"\n", 0, at) + 1
        lines = self._data.count(b"\n", 0, at)
        return self._lines_before + lines, at - line_start + (0 if lines else self._columns_before)

    def _next_byte(self) -> bytes:
        """Pass white space and commas, and return the next byte, or none at the end of the file."""
        while (space := _SPACE.match(self._data, self._at)) and space.end() == len(self._data):
            self._at = space.end()
            if not self._more():
                return b""
        self._at = space.end() if space else self._at
        return self._data[self._at : self._at + 1]

    def _passes(self, what: Callable[[], bool], ahead: int = 0) -> bool:
        """Let the scanner pass something that begins `ahead` of here, with as much of the file as that takes."""
        while True:
            self._scanner.position = self._at + ahead
            if what():
                return True
            if self._scanner.too_deep:
                raise LimitError(f"{self._file.name}: JSON is nested deeper than the limit of {limits.JSON_DEPTH}")
            if self._scanner.position < len(self._data) or not self._more():
                return False

    def _object(self) -> bool:
        """Read the outer object, and return whether its end was reached."""
        self._at += 1
        while (byte := self._next_byte()) != b"}":
            while not (key := _KEY.match(self._data, self._at)) and byte == b'"' and self._more():
                pass
            if key and key[1] == b"traceEvents" and self._data.startswith(b"[", key.end()):
                self._at = key.end()
                if not self._array(is_bare=False):
                    return False
            elif not ((key and self._member(key[1], key.end())) or self._find_events()):
                return False
        self._at += 1
        return True

    def _member(self, key: bytes, value_at: int) -> bool:
        self._at = value_at
        if not self._passes(self._scanner.pass_value):
            return False
        value, self._at = self._data[self._at : self._scanner.position], self._scanner.position
        if key in _SETTINGS:
            self._document.settings[key.decode()] = json_values.decoded(value)
        elif key in _OTHER_EVENTS and len(value) > len(b"null"):
            self._document.unread.append(key.decode())
        return True

    def _find_events(self) -> bool:
        """Go on to the events, if they still come, after a fault beside them, such as a quote in a device's name."""
        while not (events := _EVENTS.search(self._data, self._at)) and self._more():
            pass
        if events:
            self._pick_settings(events.start())
            self._at = events.start()
        else:
            self._pass_rest(b"}")
        return events is not None

    def _pick_settings(self, stop: int) -> None:
        for key, value in _SETTING.findall(self._data, self._at, stop):
            self._document.settings[key.decode()] = json_values.decoded(value)

    def _pass_rest(self, closer: bytes) -> None:
        """Pass the rest of the file, which is in `_data` and has lost its structure."""
        self._pick_settings(len(self._data))
        self._document.is_cut_short = not self._data[self._at :].rstrip().endswith(closer)

    def _array(self, is_bare: bool) -> bool:
        """Read the array of events, and return whether its end was reached. A bare array may go without one."""
        self._document.has_array = True
        self._at += 1
        while (byte := self._next_byte()) not in (b"]", b""):
            self._scanner.position = self._at
            stop = self._scanner.pass_events()
            if stop > self._at:
                self._at = stop
            elif byte == b"{" and self._scanner.position == len(self._data) and self._more():
                continue
            elif not self._pass_damage(byte, is_bare):
                return False
        self._at += len(byte)
        self._document.is_cut_short = not (byte or is_bare)
        return bool(byte)

    def _pass_damage(self, byte: bytes, is_bare: bool) -> bool:
        """Go on after what is not an event, and return whether an event follows."""
        document, scanner = self._document, self._scanner
        ran_out = byte == b"{" and scanner.position == len(self._data)
        place = document.first_damage or self._place(scanner.position if byte == b"{" and not ran_out else self._at)
        if byte != b"{" and self._passes(self._pass_stray):
            document.strays += 1
            self._at = scanner.position
            return True
        next_event = self._next_event()
        if next_event is not None or not ran_out:
            document.damaged += max(1, self._data.count(b'"ph"', self._at, next_event))
            document.first_damage = place
        if next_event is None:
            self._pass_rest(b"]" if is_bare else b"}")
            document.is_cut_short |= ran_out
            return False
        self._at = scanner.position
        return True

    def _pass_stray(self) -> bool:
        """Pass a value in the place of an event. With no comma after it, it is rather a piece of a damaged one."""
        return self._scanner.pass_value() and self._scanner.pass_item_end()

    def _next_event(self) -> int | None:
        """Scan the first whole event after here, and give where it begins."""
        ahead = 1
        while True:
            if not (brace := _POSSIBLE_EVENT.search(self._data, self._at + ahead)):
                if not self._more():
                    return None
                continue
            ahead = brace.start() - self._at
            if self._passes(self._scanner.pass_event_with_phase, ahead):
                return self._at + ahead
            ahead += 1

    def _place(self, at: int) -> str:
        line, column = self._line_and_column(at)
        return f"line {line + 1:,}, column {column + 1:,}"
