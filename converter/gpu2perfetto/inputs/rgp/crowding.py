"""Tells how many wave cycles an SE had in any stretch of time, to see whether a dispatch ran alone."""

from dataclasses import dataclass

import numpy as np

from gpu2perfetto.model.table import Ints


@dataclass(frozen=True)
class Crowding:
    """An SE's wave cycles up to each cycle at which a wave began or ended."""

    cycles: Ints
    totals: Ints

    @classmethod
    def of(cls, begin: Ints, end: Ints) -> "Crowding":
        cycles = np.concatenate([begin, end]).astype(np.float64)
        order = np.argsort(cycles, kind="stable")
        resident = np.cumsum(np.where(order < len(begin), 1, -1))
        return cls(cycles[order], np.append(0, np.cumsum(resident[:-1] * np.diff(cycles[order]))))

    def between(self, begin: int, end: int) -> float:
        first, last = self.totals[self.cycles.searchsorted([begin, end]).clip(max=len(self.cycles) - 1)]
        return float(last - first)
