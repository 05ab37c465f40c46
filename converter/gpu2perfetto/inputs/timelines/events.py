"""Gives the scanned events of a Chrome trace their meaning: threads, kinds, identities, slices and counters."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from gpu2perfetto.inputs.timelines import json_values
from gpu2perfetto.inputs.timelines.json_document import ChromeDocument, Mark
from gpu2perfetto.inputs.timelines.json_values import MISSING, decoded, identifier, pieces_of
from gpu2perfetto.model.compilations import Value
from gpu2perfetto.model.table import Flags, Ints

METADATA, COUNTER, COMPLETE, INSTANTS, ASYNC_INSTANTS = "M", "C", "X", "iIR", "nTp"
BEGIN, END, ASYNC_BEGINS, ASYNC_ENDS = "B", "E", "bS", "eF"
FLOW_START, FLOW_STEP, FLOW_END = "s", "t", "f"
ASYNC = ASYNC_INSTANTS + ASYNC_BEGINS + ASYNC_ENDS
TIMED = COUNTER + COMPLETE + INSTANTS + BEGIN + END + ASYNC + FLOW_START + FLOW_STEP + FLOW_END


class Kind(NamedTuple):
    """What events can have in common: all but their times, their thread and their integer arguments."""

    name: str
    category: str
    arguments: dict[str, Value]


class ThreadId(NamedTuple):
    """A pid and a tid, in one spelling."""

    pid: str
    tid: str


@dataclass
class Losses:
    """The numbers of events that are left out, or drawn otherwise than they were written."""

    malformed: int = 0
    bad_arguments: int = 0
    backward: int = 0
    unfinished: int = 0
    unstarted: int = 0
    unlinked: int = 0
    other_phases: Counter[str] = field(default_factory=Counter)


class TraceEvents:
    """The events of a document, with their texts decoded. `thread` has each event's position in `threads`."""

    def __init__(self, document: ChromeDocument) -> None:
        self.columns, self.integers, self._ids = document.events, document.integers, document.ids
        self.integer_keys = [str(decoded(key)) for key in document.integer_keys]
        self.kinds = _kinds(document.kinds)
        spelt = [
            ThreadId(*(identifier(decoded(piece or b"0")) for piece in pieces_of(text))) for text in document.threads
        ]
        self.threads = list(dict.fromkeys(spelt))
        self.thread = numbers_of(spelt)[self.columns.thread]
        self.losses = Losses(malformed=document.strays)
        self._is_valid = self._checked()

    def of_phase(self, phases: str) -> Ints:
        """Return the numbers of the valid events with one of these phases."""
        return np.flatnonzero(self.has_phase(phases) & self._is_valid)

    def has_phase(self, phases: str, events: Ints | slice = slice(None)) -> Flags:
        wanted = np.zeros(256, np.bool_)
        wanted[list(phases.encode())] = True
        return wanted[self.columns.phase[events]]

    def has_mark(self, mark: Mark, events: Ints | slice = slice(None)) -> Flags:
        return np.asarray(self.columns.marks[events] & np.uint8(mark), np.bool_)

    def whole(self, phases: str) -> Iterator[tuple[int, ThreadId, str, dict[str, Value]]]:
        """Yield the number, thread, name and arguments of each event. It is slow, and so only for the rare phases."""
        events = self.of_phase(phases)
        firsts, stops = (np.searchsorted(self.integers.event, events, side).tolist() for side in ("left", "right"))
        threads, kinds = self.thread[events].tolist(), self.columns.kind[events].tolist()
        for event, thread, kind, first, stop in zip(events.tolist(), threads, kinds, firsts, stops, strict=True):
            keys, values = self.integers.key[first:stop].tolist(), self.integers.value[first:stop].tolist()
            integers = {self.integer_keys[key]: value for key, value in zip(keys, values, strict=True)}
            yield event, self.threads[thread], self.kinds[kind].name, self.kinds[kind].arguments | integers

    def identities(self, events: Ints, ids: Ints) -> tuple[Ints, Ints]:
        """Spell the events' `id` or `bind_id` in one way, and give the process that each is local to, or -1."""
        numbers, is_local = self._spelt_ids
        position = np.where((ids < 0) & (ids != MISSING), -1 - ids, -1)
        process = numbers_of([thread.pid for thread in self.threads])[self.thread[events]]
        return np.where(position < 0, ids, numbers[position]), np.where(is_local[position], process, -1)

    def counters(self) -> dict[tuple[str, str], list[tuple[int, int | float]]]:
        """Return the samples by pid and name. Each argument is a counter."""
        samples = defaultdict(list)
        for event, thread, name, arguments in self.whole(COUNTER):
            values = {key: number for key, value in arguments.items() if (number := _number(value)) is not None}
            self.losses.malformed += len(values) < len(arguments)
            title, ts = f"{name} {self._id_text(event)}".strip(), int(self.columns.ts[event])
            for key, value in values.items():
                samples[thread.pid, f"{title} {key}".strip()].append((ts, value))
        return samples

    def _id_text(self, event: int) -> str:
        number = int(self.columns.id[event])
        if number == MISSING or self.columns.marks[event] & Mark.SCOPED_ID:
            return ""
        return str(number if number >= 0 else decoded(pieces_of(self._ids[-1 - number])[0]))

    @cached_property
    def _spelt_ids(self) -> tuple[Ints, Flags]:
        """The number that each id spells which is no plain one, or else a negative one, and whether it is local."""
        words: dict[str, int] = {}
        numbers, is_local = [], []
        for text in self._ids:
            value = decoded(pieces_of(text)[0])
            is_local.append(isinstance(value, dict) and "global" not in value)
            word = identifier(value.get("global", value.get("local")) if isinstance(value, dict) else value)
            number = _natural(word)
            numbers.append(-1 - words.setdefault(word, len(words)) if number is None else number)
        return np.array([*numbers, 0], np.int64), np.array([*is_local, False], np.bool_)

    def _checked(self) -> Flags:
        """Flag the events that have what their phase needs, and count the others."""
        columns, timed = self.columns, self.has_phase(TIMED)
        lacks_time = (timed & (columns.ts == MISSING)) | (self.has_phase(COMPLETE) & (columns.dur == MISSING))
        malformed = lacks_time | (columns.phase == 0)
        self.losses.malformed += int(malformed.sum())
        self.losses.bad_arguments = int((self.has_mark(Mark.BAD_ARGUMENTS) & ~malformed).sum())
        phases, counts = np.unique(columns.phase[~(timed | malformed | self.has_phase(METADATA))], return_counts=True)
        self.losses.other_phases.update(dict(zip(map(chr, phases.tolist()), counts.tolist(), strict=True)))
        return np.asarray(~malformed)


def numbers_of(items: Iterable[Hashable]) -> Ints:
    """Number the items in the order in which they first come. Equal items get one number."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(item, len(numbers)) for item in items], np.int32)


def _kinds(texts: list[bytes]) -> list[Kind]:
    text_of, argument = cache(lambda piece: str(decoded(piece))), cache(json_values.argument)
    kinds = []
    for text in texts:
        *members, name, category = pieces_of(text)
        pairs = zip(map(text_of, members[::2]), map(argument, members[1::2]), strict=True)
        kinds.append(Kind(text_of(name), text_of(category), {key: value for key, value in pairs if value is not None}))
    return kinds


def _natural(word: str) -> int | None:
    try:
        number = int(word, 16 if word[:2] in ("0x", "0X") else 10)
    except ValueError:
        return None
    return number if 0 <= number < 2**63 else None


def _number(value: Value) -> int | float | None:
    try:
        return int(value) if isinstance(value, int) and abs(value) < 2**63 else float(value)
    except (ValueError, OverflowError):
        return None
