"""A code object's table of marker names, from its .sqtt_funcmap section, from code.json or from a text file."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from gpu2perfetto.common.text import demangled

SECTION = ".sqtt_funcmap"
WORD_BITS = 32
FLAG_BITS = 2
MOST_CLOCK_BITS = 29

_NAMED = re.compile(r"([FUP])\s*:\s*(\d{1,10})\s*:\s*([^@]+)(?:@(.*))?", re.I)
_KERNEL = re.compile(r"K\s*:\s*([^@]+)(?:@.*)?", re.I)
_PAYLOAD = re.compile(r"R\s*:\s*(\d{1,10})\s*:(.*)", re.I)
_LANES = re.compile(r"W\s*:\s*(32|64)", re.I)
_LAYOUT = re.compile(r"M\s*:(.*)", re.I)
_SETTING = re.compile(r"(?:^|;)\s*(\w+)\s*=\s*(\d{1,10})\s*(?=;|$)")
_JSON_KINDS = {"f": "F", "function": "F", "func": "F", "k": "K", "kernel": "K", "p": "P", "point": "P"}
_JSON_KINDS |= {"u": "U", "user": "U", "user_scope": "U", "userscope": "U"}
_PLACE_IN_MODULE = {"F": 0, "K": 1, "U": 2, "P": 2}  # the order in which AMD's plugin writes a module's rows


@dataclass(frozen=True)
class MarkerEntry:
    """What a table says of one id."""

    name: str
    location: str
    is_point: bool


@dataclass(eq=False)
class Funcmap:
    """A table of marker names. With `clock_bits`, a word's top bits are the cycle counter's from `clock_shift` up.

    `lanes` is the number of lanes in an address trace, or 0. `clashes` are the ids that were given two names.
    """

    entries: dict[int, MarkerEntry] = field(default_factory=dict)
    payloads: dict[int, int] = field(default_factory=dict)
    kernels: set[str] = field(default_factory=set)
    clock_bits: int = 0
    clock_shift: int = 0
    lanes: int = 0
    clashes: set[int] = field(default_factory=set)

    def add(self, kind: str, number: int, name: str, location: str) -> bool:
        """Add a kernel or a name, and say whether it is a possible one."""
        if kind == "K":
            self.kernels.add(name)
        elif name and 0 < number < 2 ** (WORD_BITS - FLAG_BITS):
            self._name(number, MarkerEntry(demangled(name) if kind == "F" else name, location, kind == "P"))
        else:
            return False
        return True

    def _name(self, number: int, entry: MarkerEntry) -> None:
        if self.entries.get(number, entry).name != entry.name:
            self.clashes.add(number)
        self.entries[number] = entry

    def add_row(self, row: str) -> bool:
        """Add a row of the text form, and say whether it could be read."""
        if named := _NAMED.fullmatch(row):
            return self.add(named[1].upper(), int(named[2]), named[3], named[4] or "")
        if kernel := _KERNEL.fullmatch(row):
            return self.add("K", 0, kernel[1], "")
        if (payload := _PAYLOAD.fullmatch(row)) and "extra_payload_count" in (settings := _settings(payload[2])):
            self.payloads[int(payload[1])] = settings["extra_payload_count"]
        elif lanes := _LANES.fullmatch(row):
            self.lanes = int(lanes[1])
        elif layout := _LAYOUT.fullmatch(row):
            settings = _settings(layout[1])
            self.set_clock(settings.get("shader_clock_bits", 0), settings.get("shader_clock_shift"))
            return self.clock_bits == settings.get("shader_clock_bits")
        else:
            return False
        return True

    def set_clock(self, bits: int, shift: int | None) -> None:
        valid = shift is not None and 1 <= bits <= MOST_CLOCK_BITS and 0 <= shift <= WORD_BITS - bits
        self.clock_bits, self.clock_shift = (bits, shift or 0) if valid else (0, 0)

    @classmethod
    def joined(cls, tables: Iterable["Funcmap"]) -> "Funcmap":
        """Make one table of several. Where two name an id, the later one's name and payload stand."""
        result = cls()
        for table in tables:
            for number, entry in table.entries.items():
                if number in result.entries:
                    result.payloads.pop(number, None)
                result._name(number, entry)
            result.payloads |= table.payloads
            result.kernels |= table.kernels
            result.clashes |= table.clashes
            result.lanes = table.lanes or result.lanes
            if table.clock_bits:
                result.set_clock(table.clock_bits, table.clock_shift)
        return result


def _settings(text: str) -> dict[str, int]:
    return {key: int(value) for key, value in _SETTING.findall(text)}


def parse_funcmap(text: str) -> Funcmap:
    """Read one module's table. Rows that make no sense are passed over, as AMD's readers do."""
    table = Funcmap()
    for row in text.split("\n"):
        table.add_row(row.strip())
    return table


def funcmaps_of_section(section: bytes) -> list[Funcmap]:
    """Read the table of each module that was linked into a code object. Each ends in a NUL."""
    return [parse_funcmap(text) for text in section.decode(errors="replace").split("\0") if text]


def funcmaps_of_json(tables: dict[str, Any]) -> dict[int, list[Funcmap]]:
    """Read the tables of each code object's modules from code.json, where only the order of the rows parts them.

    rocprofv3 writes only the names; AMD's Python writer also has payloads and the clock layout.
    """
    result: dict[int, list[Funcmap]] = {}
    place = 0
    for code_object, number, kind, name, *rest in tables.get("sqtt_funcmap") or []:
        if kind := _JSON_KINDS.get(str(kind).lower()):
            modules = result.setdefault(int(code_object), [])
            if not modules or _PLACE_IN_MODULE[kind] < place:
                modules.append(Funcmap())
            place = _PLACE_IN_MODULE[kind]
            modules[-1].add(kind, int(number), str(name), str(rest[0] or "") if rest else "")
    for code_object, number, count, *_ in tables.get("sqtt_funcmap_payloads") or []:
        modules = result.setdefault(int(code_object), [Funcmap()])
        with_point = [table for table in modules if (entry := table.entries.get(int(number))) and entry.is_point]
        for table in with_point or modules:
            table.payloads[int(number)] = min(max(int(count), 0), 2**WORD_BITS)
    for code_object, bits, shift, *_ in tables.get("sqtt_funcmap_layout") or []:
        for table in result.setdefault(int(code_object), [Funcmap()]):
            table.set_clock(int(bits), int(shift))
    return result
