"""What many slices have in common, serialised once, with its strings interned."""

from collections.abc import Callable, Mapping
from dataclasses import field
from typing import TypeAlias

import numpy as np

from gpu2perfetto.light_dataclass import light_dataclass
from gpu2perfetto.model.table import Ints
from gpu2perfetto.perfetto import wire
from gpu2perfetto.perfetto.bulk import bytes_field, number_field, unmade_labels
from gpu2perfetto.perfetto.wire import protos


class Address(int):
    """An integer that the UI shows in hexadecimal."""


class Unique(str):
    """A string that no other slice has, so that interning it would only cost memory."""


class Verbatim(Unique):
    """A string that has been redacted already, and that redacting again could break."""


ArgValue: TypeAlias = bool | int | float | str | None


@light_dataclass
class Label:
    """What a slice says. An argument of None is left out.

    `colour` is one of `colours`, or 0 to let the UI hash the name. Slices that share a number in `flows` are joined by
    arrows.
    """

    name: str
    category: str = ""
    colour: int = 0
    args: Mapping[str, ArgValue] = field(default_factory=dict)
    flows: tuple[int, ...] = ()


class Strings:
    """The interned strings of the trace. `clean` sees each string that comes from the input."""

    def __init__(self, clean: Callable[[str], str]) -> None:
        self.clean = clean
        self._ids: dict[str, dict[str, int]] = {}
        self._keys: dict[str, bytes] = {}  # the field that names an argument
        self._unwritten = protos.InternedData()

    def id(self, table: str, text: str) -> int:
        known = self._ids.setdefault(table, {})
        if text not in known:
            known[text] = iid = len(known) + 1
            if table == "debug_annotation_string_values":
                self._unwritten.debug_annotation_string_values.add(iid=iid, str=self.clean(text).encode())
            else:
                getattr(self._unwritten, table).add(iid=iid, name=self.clean(text))
        return known[text]

    def cleaned(self, text: str) -> str:
        return text if isinstance(text, Verbatim) else self.clean(text)

    def arg_name(self, name: str) -> int:
        return self.id("debug_annotation_names", name)

    def arg_text(self, text: str) -> int:
        return self.id("debug_annotation_string_values", text)

    def unwritten(self) -> bytes:
        """The packet that has to come before the next event."""
        if not self._unwritten.ByteSize():
            return b""
        interned, self._unwritten = self._unwritten, protos.InternedData()
        return wire.framed(wire.packet(interned_data=interned))

    def serialised(self, label: Label) -> bytes:
        """The label as part of a TrackEvent. What varies most comes last and together, which deflates best."""
        parts = [number_field(wire.CATEGORY, self.id("event_categories", label.category))] if label.category else []
        if label.flows:
            parts.append(protos.TrackEvent(flow_ids=label.flows).SerializeToString())
        if label.colour:
            parts.append(number_field(wire.CORRELATION, label.colour))
        if isinstance(label.name, Unique):
            title = bytes_field(wire.NAME, self.cleaned(label.name).encode())
        else:
            title = number_field(wire.INTERNED_NAME, self.id("event_names", label.name))
        for name, value in label.args.items():
            if value is not None:
                key = self._keys.get(name) or self._key(name)
                parts.append(bytes_field(wire.ANNOTATION, key, self._value(value)))
        return b"".join(parts) + title

    def _key(self, name: str) -> bytes:
        return self._keys.setdefault(name, number_field(wire.ANNOTATION_NAME, self.arg_name(name)))

    def _value(self, value: bool | int | float | str) -> bytes:
        if isinstance(value, str):
            if isinstance(value, Unique):
                return bytes_field(wire.STRING, self.cleaned(value).encode())
            return number_field(wire.INTERNED_STRING, self.arg_text(value))
        if isinstance(value, bool):
            return bytes(protos.DebugAnnotation(bool_value=value).SerializeToString())
        if isinstance(value, float):
            return bytes(protos.DebugAnnotation(double_value=value).SerializeToString())
        if not -(2**63) <= value < 2**63:
            return bytes_field(wire.STRING, b"%d" % value)
        return number_field(wire.POINTER if isinstance(value, Address) and value >= 0 else wire.INTEGER, value)


class Labels:
    """Numbered labels, each made when a slice first uses it. They belong to one canvas."""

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
            self.at, self.size = np.pad(self.at, (0, more)), np.pad(self.size, (0, more))

    def prepare(self, used: Ints, strings: Strings) -> None:
        new = unmade_labels(used, self.size)
        if not len(new):
            return
        parts = [strings.serialised(self._make(number)) for number in new.tolist()]
        sizes = np.array([len(part) for part in parts], np.int64)
        self.at[new], self.size[new] = len(self.blob) + np.cumsum(sizes) - sizes, sizes
        self.blob += b"".join(parts)
