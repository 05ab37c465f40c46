"""The inline chains of many instructions, taken apart into columns."""

from collections.abc import Iterable
from itertools import chain

import numpy as np

from gpu2perfetto.model.code import source_places
from gpu2perfetto.model.table import Ints

LINE_BITS = 30  # a line has at most nine digits


class SourceChains:
    """The places of some sources, one chain after another and innermost first.

    Source n has `lengths[n]` of them from `first[n]` on. A place is one number, made of its position in `paths` and
    its line.
    """

    def __init__(self, sources: Iterable[str | None]) -> None:
        numbers: dict[str, int] = {}
        lengths: list[int] = []

        def numbered(source: str | None) -> list[int]:
            places = source_places(source)
            lengths.append(len(places))
            return [numbers.setdefault(path, len(numbers)) << LINE_BITS | line for path, line in places]

        self.place: Ints = np.fromiter(chain.from_iterable(map(numbered, sources)), np.int64)
        self.lengths: Ints = np.array(lengths, np.intp)
        self.first: Ints = self.lengths.cumsum() - self.lengths
        self.paths = list(numbers)


def path_and_line(place: Ints) -> tuple[Ints, Ints]:
    return place >> LINE_BITS, place & (1 << LINE_BITS) - 1
