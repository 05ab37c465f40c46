"""Cuts the words that one queue wrote to the userdata registers into markers."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from gpu2perfetto.inputs.amd.sqtt.layout import parse_word
from gpu2perfetto.inputs.rgp import marker_layout as layout
from gpu2perfetto.inputs.rgp.marker_layout import LabelAction, MarkerType
from gpu2perfetto.model.table import Flags, Ints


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


@lru_cache(maxsize=4096)
def fields_of(word_layout: Any, word: int) -> Any:
    return parse_word(word_layout, word)


def cut_markers(values: Ints, in_second_register: Flags, skipped: Skipped) -> Iterator[Marker]:
    """A marker's words alternate between two registers, starting with the first.

    So where the first register is written twice in a row, a marker begins for certain. That is where cutting goes on
    after words that are no marker.
    """
    words = values.tolist()
    repeats = np.append(np.flatnonzero(in_second_register[1:] == in_second_register[:-1]) + 1, len(words))
    certain = np.append(repeats[:-1][~in_second_register[repeats[:-1]]], len(words))
    alternates_until = repeats[np.searchsorted(repeats, np.arange(len(words)), "right")].tolist()
    row = 0
    while row < len(words):
        number = fields_of(layout.ANY_MARKER, words[row]).type
        head = fields_of(layout.FIRST_WORDS[number], words[row]) if number in layout.FIRST_WORDS else None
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
