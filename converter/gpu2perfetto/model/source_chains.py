"""The inline chains of many instructions, taken apart into columns."""

from collections.abc import Iterable
from itertools import chain

import numpy as np

from gpu2perfetto.common.text import chain_places
from gpu2perfetto.model.code import split_place
from gpu2perfetto.model.table import Ints

LINE_BITS = 30  # a line has at most nine digits


class SourceChains:
    """The places of some sources, one chain after another and innermost first.

    Source n has `lengths[n]` of them from `first[n]` on. A place is one number, made of its position in `paths` and
    its line.
    """

    def __init__(self, sources: Iterable[str | None]) -> None:
        chains = [chain_places(source) if source else () for source in sources]
        self.lengths: Ints = np.fromiter(map(len, chains), np.intp, len(chains))
        self.first: Ints = self.lengths.cumsum() - self.lengths
        numbers: dict[str, int] = {}
        places = map(split_place, chain.from_iterable(chains))
        numbered = (numbers.setdefault(path, len(numbers)) << LINE_BITS | line for path, line in places)
        self.place: Ints = np.fromiter(numbered, np.int64)
        self.paths = list(numbers)


def path_and_line(place: Ints) -> tuple[Ints, Ints]:
    return place >> LINE_BITS, place & (1 << LINE_BITS) - 1
