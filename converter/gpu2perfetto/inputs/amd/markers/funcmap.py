"""A code object's table of marker names, from its .sqtt_funcmap section, from code.json or from a text file."""

import re
from dataclasses import dataclass, field
from typing import Any

from gpu2perfetto.common.text import demangled

SECTION = ".sqtt_funcmap"
WORD_BITS = 32
FLAG_BITS = 2
MOST_CLOCK_BITS = 29

_NAMED = re.compile(r"([FUP]):(\d{1,10}):([^@]+)(?:@(.*))?", re.S)
_PAYLOAD = re.compile(r"R:(\d{1,10}):(.*)", re.S)
_SETTING = re.compile(r"(?:^|;)\s*(\w+)=(\d{1,10})\s*(?=;|$)")
_JSON_KINDS = {"f": "F", "function": "F", "func": "F", "k": "K", "kernel": "K", "p": "P", "point": "P"}
_JSON_KINDS |= {"u": "U", "user": "U", "user_scope": "U", "userscope": "U"}


@dataclass(frozen=True)
class Entry:
    """What a table says of one id."""

    name: str
    location: str


@dataclass(eq=False)
class Funcmap:
    """With `clock_bits`, a word's top bits are those of the cycle counter from bit `clock_shift` up.

    `lanes` is the number of lanes in an address trace, or 0. `clashes` are the ids that were given two names.
    """

    entries: dict[int, Entry] = field(default_factory=dict)
    payloads: dict[int, int] = field(default_factory=dict)
    kernels: set[str] = field(default_factory=set)
    clock_bits: int = 0
    clock_shift: int = 0
    lanes: int = 0
    clashes: set[int] = field(default_factory=set)

    def add(self, kind: str, number: int, name: str, location: str) -> None:
        if kind == "K":
            self.kernels.add(name)
        elif name and 0 < number < 2**WORD_BITS:
            entry = Entry(demangled(name) if kind == "F" else name, location)
            if self.entries.get(number, entry).name != entry.name:
                self.clashes.add(number)
            self.entries[number] = entry

    def set_clock(self, bits: int, shift: int | None) -> None:
        valid = shift is not None and 1 <= bits <= MOST_CLOCK_BITS and 0 <= shift <= WORD_BITS - bits
        self.clock_bits, self.clock_shift = (bits, shift or 0) if valid else (0, 0)


def parse_funcmap(text: str) -> Funcmap:
    """Rows that make no sense are passed over, as AMD's readers do."""
    table = Funcmap()
    for row in (row.rstrip(" \t\r") for row in re.split(r"[\n\0]", text)):
        if named := _NAMED.fullmatch(row):
            table.add(named[1], int(named[2]), named[3], named[4] or "")
        elif row.startswith("K:"):
            table.add("K", 0, row[2:].partition("@")[0], "")
        elif (payload := _PAYLOAD.fullmatch(row)) and (count := _settings(payload[2]).get("extra_payload_count")):
            table.payloads[int(payload[1])] = count
        elif row in ("W:32", "W:64"):
            table.lanes = int(row[2:])
        elif row.startswith("M:"):
            settings = _settings(row[2:])
            table.set_clock(settings.get("shader_clock_bits", 0), settings.get("shader_clock_shift"))
    return table


def _settings(text: str) -> dict[str, int]:
    return {key: int(value) for key, value in _SETTING.findall(text)}


def funcmaps_of_json(tables: dict[str, Any]) -> dict[int, Funcmap]:
    """By code object. rocprofv3 writes only the names; AMD's Python writer also has payloads and the clock layout."""
    result: dict[int, Funcmap] = {}
    for code_object, number, kind, name, *rest in tables.get("sqtt_funcmap") or []:
        if kind := _JSON_KINDS.get(str(kind).lower()):
            table = result.setdefault(int(code_object), Funcmap())
            table.add(kind, int(number), str(name), str(rest[0] or "") if rest else "")
    for code_object, number, count, *_ in tables.get("sqtt_funcmap_payloads") or []:
        result.setdefault(int(code_object), Funcmap()).payloads[int(number)] = min(max(int(count), 0), 2**WORD_BITS)
    for code_object, bits, shift, *_ in tables.get("sqtt_funcmap_layout") or []:
        result.setdefault(int(code_object), Funcmap()).set_clock(int(bits), int(shift))
    return result
