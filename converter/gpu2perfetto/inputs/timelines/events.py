"""Collects the events of a Chrome trace, phase by phase."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Hashable
from decimal import Decimal
from typing import Any, NamedTuple, TypeAlias

from gpu2perfetto.inputs.timelines.names import Names
from gpu2perfetto.model.compilations import Value, as_value

LATEST_NS = 2**62
MOST_INTEGER_KEYS = 64  # each costs a column; the arguments of further keys go with their event's kind

# A row of events: the pid, whether its events are asynchronous, and then the tid or the events' name.
Row: TypeAlias = tuple[str, bool, str]
# The name, the category, and each argument's key, type and value. The type keeps True and 1.0 apart.
KindKey: TypeAlias = tuple[str, str, tuple[tuple[str, type, Value], ...]]


class Edge(NamedTuple):
    """A begin or an end that is an event of its own."""

    ts: int
    begins: bool
    row: Row
    event: dict[str, Any]


class FlowStep(NamedTuple):
    """`binding` is the number of an event, or ENCLOSING or NEXT on the row."""

    ts: int
    row: Row
    binding: int
    arrives: bool
    leaves: bool


ENCLOSING = -1
NEXT = -2


def nanoseconds(microseconds: Any) -> int:
    """A time since 1970 has too many digits to be multiplied as a double."""
    if isinstance(microseconds, float):
        whole = math.floor(microseconds)
        ns = whole * 1000 + round((microseconds - whole) * 1000)
    elif isinstance(microseconds, str) and abs(exact := Decimal(microseconds)) < LATEST_NS:
        ns = round(exact * 1000)
    elif type(microseconds) is int:
        ns = microseconds * 1000
    else:
        raise ValueError("not a time")
    if abs(ns) >= LATEST_NS:
        raise ValueError("not a possible time")
    return ns


class Collector:
    """`spans` has (row, begin, end, kind) for each event, and `integers` (event, key, value) for each argument."""

    def __init__(self, names: Names, tool: str) -> None:
        self.names, self.tool = names, tool
        self.start_ns, self.end_ns = LATEST_NS, -LATEST_NS
        self.rows: dict[Row, int] = {}
        self.kinds: dict[KindKey, int] = {}
        self.integer_keys: dict[str, int] = {}
        self.spans, self.integers = array("q"), array("q")
        self.counters: dict[tuple[str, str], list[tuple[int, int | float]]] = defaultdict(list)
        self.flows: dict[Hashable, list[FlowStep]] = defaultdict(list)
        self.other_phases: Counter[str] = Counter()
        self.malformed = self.backward = self.unfinished = self.unstarted = self.unlinked = self.redacted = 0
        self._edges: dict[Hashable, list[Edge]] = defaultdict(list)

    def add(self, event: dict[str, Any]) -> None:
        try:
            if event:  # writers that put a comma after each event end with an empty one
                self._add(event)
        except (KeyError, ValueError, ArithmeticError, RecursionError):
            self.malformed += 1

    def _add(self, event: dict[str, Any]) -> None:
        phase, pid, tid = event["ph"], _id(event.get("pid", 0)), _id(event.get("tid", 0))
        if not isinstance(phase, str):
            raise ValueError("not a phase")
        if phase == "M":
            self.names.note(_name(event), pid, tid, _arguments(event))
            return
        if phase not in ("X", "i", "I", "R", "B", "E", "b", "e", "n", "S", "F", "T", "p", "C", "s", "t", "f"):
            self.other_phases[phase[:8]] += 1
            return
        ts, row = nanoseconds(event["ts"]), (pid, False, tid)
        match phase:
            case "X":
                duration = nanoseconds(event["dur"])
                self.backward += duration < 0
                self._span(row, ts, ts + max(duration, 0), event)
            case "i" | "I" | "R":
                self._span(row, ts, ts, event)
            case "n" | "T" | "p":
                self._span((pid, True, _name(event)), ts, ts, event)
            case "B" | "E":
                self._edge(row, Edge(ts, phase == "B", row, event))
            case "b" | "e" | "S" | "F":
                self._edge(_identity(event, pid), Edge(ts, phase in "bS", (pid, True, _name(event)), event))
            case "C":
                self._counter(pid, ts, event)
            case _:
                binding = NEXT if phase == "f" and event.get("bp") != "e" else ENCLOSING
                self.flows[_name(event), _identity(event, pid)].append(
                    FlowStep(ts, row, binding, phase != "s", phase != "f")
                )

    def _edge(self, key: Hashable, edge: Edge) -> None:
        self.end_ns = max(self.end_ns, edge.ts)
        self._edges[key].append(edge)

    def pair_edges(self) -> None:
        """Once all events are in, since they can come in any order."""
        for edges in self._edges.values():
            pairs: list[tuple[Edge, int, dict[str, Any]]] = []  # the begin, and the end's time and arguments
            still_open: list[int] = []
            for edge in sorted(edges, key=lambda edge: edge.ts):
                if edge.begins:
                    still_open.append(len(pairs))
                    pairs.append((edge, self.end_ns, {"finished": False}))
                elif still_open:
                    place = still_open.pop()
                    pairs[place] = pairs[place][0], edge.ts, _arguments(edge.event)
                else:
                    self.unstarted += 1
            self.unfinished += len(still_open)
            for begin, end, more in pairs:
                try:
                    self._span(begin.row, begin.ts, end, begin.event | {"args": _arguments(begin.event) | more})
                except RecursionError:
                    self.malformed += 1
        self._edges.clear()

    def _span(self, row: Row, begin: int, end: int, event: dict[str, Any]) -> None:
        number = len(self.spans) // 4
        integers: list[int] = []
        others = []
        redacted = False
        for key, value in _arguments(event).items():
            if type(value) is int and abs(value) < 2**63 and (column := self._integer_key(key)) is not None:
                integers += number, column, value
            elif value is not None and self.names.allows(value := as_value(value)):
                others.append((key, type(value), value))
            else:
                redacted = redacted or value is not None
        kind = self.kinds.setdefault((_name(event), str(event.get("cat", "")), tuple(others)), len(self.kinds))
        if "bind_id" in event:
            step = FlowStep(begin, row, number, bool(event.get("flow_in")), bool(event.get("flow_out")))
            self.flows[str(event["bind_id"])].append(step)
        self.spans.extend((self.rows.setdefault(row, len(self.rows)), begin, end, kind))
        self.integers.extend(integers)
        self.redacted += redacted
        self.start_ns, self.end_ns = min(self.start_ns, begin), max(self.end_ns, end)

    def _integer_key(self, key: str) -> int | None:
        if len(self.integer_keys) < MOST_INTEGER_KEYS:
            return self.integer_keys.setdefault(key, len(self.integer_keys))
        return self.integer_keys.get(key)

    def _counter(self, pid: str, ts: int, event: dict[str, Any]) -> None:
        name = " ".join(str(event[key]) for key in ("name", "id") if key in event)
        for key, value in _arguments(event).items():
            if not isinstance(value, int | float | str):
                raise ValueError("not a number")
            whole = isinstance(value, int) and abs(value) < 2**63
            sample = ts, int(value) if whole else float(value)
            self.counters[pid, f"{name} {key}".strip()].append(sample)
            self.start_ns, self.end_ns = min(self.start_ns, ts), max(self.end_ns, ts)


def _id(value: object) -> str:
    """Writers spell one id as 7, 7.0 or "7"."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _name(event: dict[str, Any]) -> str:
    return str(event.get("name", ""))


def _arguments(event: dict[str, Any]) -> dict[str, Any]:
    arguments = event.get("args")
    return arguments if isinstance(arguments, dict) else {}


def _identity(event: dict[str, Any], pid: str) -> Hashable:
    """What the parts of one asynchronous event, or the steps of one flow, have in common."""
    scoped = event.get("id2")
    number = event.get("id") if not isinstance(scoped, dict) else scoped.get("global", (pid, scoped.get("local")))
    return str(event.get("cat", "")), _id(number)
