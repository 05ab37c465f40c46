"""Serialises once what many slices have in common, and interns its strings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from gpu2perfetto.model.table import Ints
from gpu2perfetto.perfetto import wire
from gpu2perfetto.perfetto.bulk import arguments, bytes_field, number_field, unmade_labels
from gpu2perfetto.perfetto.wire import protos

_SEQUENCE = number_field(wire.SEQUENCE, wire.SEQUENCE_ID)


class Address(int):
    """An address is an integer that the UI shows in hexadecimal."""


class Unique(str):
    """This is a string that no other slice has, so that interning it would only cost memory."""


class Verbatim(Unique):
    """This is a string that has been redacted already, and that redacting again could break."""


ArgValue: TypeAlias = bool | int | float | str | None


@dataclass(eq=False)
class Label:
    """A label is what a slice says. An argument of None is left out.

    `colour` is one of `colours`, or 0 to let the UI hash the name. Slices that share a number in `flows` are joined by
    arrows.
    """

    name: str
    category: str = ""
    colour: int = 0
    args: Mapping[str, ArgValue] = field(default_factory=dict)
    flows: tuple[int, ...] = ()


class _Interned(dict[str, int]):
    """This is one table of interned strings.

    Looking a string up gives it an id. `tag` is the table's in InternedData.
    """

    def __init__(self, tag: int, clean: Callable[[str], str]) -> None:
        self._tag, self._clean = tag, clean
        self._entries: list[bytes] = []

    def __missing__(self, text: str) -> int:
        iid = self[text] = len(self) + 1
        entry = number_field(wire.ENTRY_ID, iid), bytes_field(wire.ENTRY_TEXT, self._clean(text).encode())
        self._entries.append(bytes_field(self._tag, *entry))
        return iid

    def unwritten(self) -> bytes:
        entries, self._entries = self._entries, []
        return b"".join(entries)


class Strings:
    """Holds the interned strings of the trace. `clean` sees each string that comes from the input."""

    def __init__(self, clean: Callable[[str], str]) -> None:
        self.clean = clean
        self._categories, self._names = _Interned(wire.CATEGORIES, clean), _Interned(wire.NAMES, clean)
        self._arg_names, self._arg_texts = _Interned(wire.ARG_NAMES, clean), _Interned(wire.ARG_TEXTS, clean)

    def cleaned(self, text: str) -> str:
        return text if isinstance(text, Verbatim) else self.clean(text)

    def arg_name(self, name: str) -> int:
        return self._arg_names[name]

    def arg_text(self, text: str) -> int:
        return self._arg_texts[text]

    def unwritten(self) -> bytes:
        """Give the packet that has to come before the next event."""
        tables = self._categories, self._names, self._arg_names, self._arg_texts
        interned = b"".join([table.unwritten() for table in tables])
        return interned and bytes_field(wire.PACKET, _SEQUENCE, bytes_field(wire.INTERNED, interned))

    def serialised(self, label: Label) -> bytes:
        """Encode the label as part of a TrackEvent. What varies most comes last and together, which deflates best."""
        parts = [number_field(wire.CATEGORY, self._categories[label.category])] if label.category else []
        if label.flows:
            parts.append(protos.TrackEvent(flow_ids=label.flows).SerializeToString())
        if label.colour:
            parts.append(number_field(wire.CORRELATION, label.colour))
        if isinstance(label.name, Unique):
            title = bytes_field(wire.NAME, self.cleaned(label.name).encode())
        else:
            title = number_field(wire.INTERNED_NAME, self._names[label.name])
        return b"".join(parts) + arguments(label.args, self._arg_names, self._arg_texts, Address, self._value) + title

    def _value(self, value: bool | int | float | str) -> bytes:
        """Encode the field of an argument that holds its value."""
        if isinstance(value, Unique):
            return bytes_field(wire.STRING, self.cleaned(value).encode())
        if isinstance(value, str):
            return number_field(wire.INTERNED_STRING, self._arg_texts[value])
        if isinstance(value, bool | float):
            fields = {"bool_value" if isinstance(value, bool) else "double_value": value}
            return bytes(protos.DebugAnnotation(**fields).SerializeToString())
        if -(2**63) <= value < 2**63:
            return number_field(wire.INTEGER, value)
        return bytes_field(wire.STRING, b"%d" % value)


class Labels:
    """Holds numbered labels, each made when a slice first uses it. They belong to one canvas."""

    def __init__(self, count: int, make: Callable[[int], Label]) -> None:
        self._make = make
        self.at = np.zeros(count, np.int64)
        self.size = np.zeros(count, np.int64)
        self.blob = b""

    @classmethod
    def of(cls, labels: list[Label]) -> "Labels":
        return cls(len(labels), labels.__getitem__)

    def extend_to(self, count: int) -> None:
        if (more := count - len(self.at)) > 0:
            self.at, self.size = (np.append(column, np.zeros(more, np.int64)) for column in (self.at, self.size))

    def prepare(self, used: Ints, strings: Strings) -> None:
        new = unmade_labels(used, self.size)
        if not len(new):
            return
        parts = [strings.serialised(self._make(number)) for number in new.tolist()]
        sizes = np.array([len(part) for part in parts], np.int64)
        self.at[new], self.size[new] = len(self.blob) + sizes.cumsum() - sizes, sizes
        self.blob += b"".join(parts)
