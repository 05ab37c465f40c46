"""Serialises once what many slices have in common, and interns its strings."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from gpu2perfetto.model.table import Ints
from gpu2perfetto.perfetto import wire
from gpu2perfetto.perfetto.bulk import arguments, bytes_field, interned_entries, number_field, unmade_labels
from gpu2perfetto.perfetto.wire import protos

_SEQUENCE = number_field(wire.SEQUENCE, wire.SEQUENCE_ID)
_LABELS_AT_ONCE = 8192  # so that their parts take little memory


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


@dataclass(eq=False)
class SimilarLabels:
    """Many labels that are `like` one, but for their `names` and for further arguments, which come as columns."""

    like: Label
    names: Iterable[str]
    args: Mapping[str, Iterable[ArgValue]]


class _Interned(dict[str, int]):
    """This is one table of interned strings.

    Looking a string up gives it an id. `tag` is the table's in InternedData.
    """

    def __init__(self, tag: int, clean: Callable[[str], str]) -> None:
        self._tag, self._clean = tag, clean
        self._new: list[str] = []

    def __missing__(self, text: str) -> int:
        iid = self[text] = len(self) + 1
        self._new.append(text)
        return iid

    def unwritten(self) -> bytes:
        new, self._new = self._new, []
        return interned_entries(self._tag, len(self) + 1 - len(new), map(self._clean, new)) if new else b""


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
        return self._without_name(label) + self._name(label.name)

    def each_serialised(self, labels: SimilarLabels) -> list[bytes]:
        shared, tables = self._without_name(labels.like), (self._arg_names, self._arg_texts, Address, self._value)
        rows = zip(labels.names, zip(*labels.args.values(), strict=True), strict=True)
        return [shared + arguments(labels.args, values, *tables) + self._name(name) for name, values in rows]

    def _without_name(self, label: Label) -> bytes:
        parts = [number_field(wire.CATEGORY, self._categories[label.category])] if label.category else []
        if label.flows:
            parts.append(protos.TrackEvent(flow_ids=label.flows).SerializeToString())
        if label.colour:
            parts.append(number_field(wire.CORRELATION, label.colour))
        args = label.args
        return b"".join(parts) + arguments(args, args.values(), self._arg_names, self._arg_texts, Address, self._value)

    def _name(self, name: str) -> bytes:
        if isinstance(name, Unique):
            return bytes_field(wire.NAME, self.cleaned(name).encode())
        return number_field(wire.INTERNED_NAME, self._names[name])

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
    """Holds numbered labels, each made when a slice first uses it. They belong to one canvas.

    `make` gives the labels of some ascending numbers, in their order.
    """

    def __init__(self, count: int, make: Callable[[Ints], Iterable[Label | SimilarLabels]]) -> None:
        self._make = make
        self.at: Ints = np.zeros(count, np.int64)
        self.size: Ints = np.zeros(count, np.int32)
        self.blob = b""

    @classmethod
    def of(cls, labels: list[Label]) -> "Labels":
        return cls.one_by_one(len(labels), labels.__getitem__)

    @classmethod
    def one_by_one(cls, count: int, make: Callable[[int], Label]) -> "Labels":
        return cls(count, lambda numbers: map(make, numbers.tolist()))

    def extend_to(self, count: int) -> None:
        if (more := count - len(self.at)) > 0:
            self.at, self.size = (np.concatenate([old, np.zeros(more, old.dtype)]) for old in (self.at, self.size))

    def prepare(self, used: Ints, strings: Strings) -> None:
        new, pieces, length = unmade_labels(used, self.size), [self.blob], len(self.blob)
        for first in range(0, len(new), _LABELS_AT_ONCE):
            numbers, parts = new[first : first + _LABELS_AT_ONCE], list[bytes]()
            for made in self._make(numbers):
                parts += [strings.serialised(made)] if isinstance(made, Label) else strings.each_serialised(made)
            sizes = np.fromiter(map(len, parts), np.int64, len(parts))
            self.at[numbers], self.size[numbers] = length + sizes.cumsum() - sizes, sizes
            pieces.append(b"".join(parts))
            length += len(pieces[-1])
        self.blob = b"".join(pieces)
