"""Finds, for each row of the code, the execution that shows it best. Causes and patterns point at those."""

from typing import NamedTuple

import cython
import numpy as np
from cython.cimports.gpu2perfetto.compiled.types import I32s, I64s, U8s, i64

from gpu2perfetto.model.se_analysis import SeAnalysis
from gpu2perfetto.model.se_trace import SIMDS, SLOTS, Category
from gpu2perfetto.model.table import Ints

FIRST_SE_WEIGHT = 2  # a trace opens on the first SE, so an example from a later one has to be much better


class Example(NamedTuple):
    """One execution of an instruction. `number` counts the capture's instructions before it, in the order of units.

    `time` is on its SE's axis, and `elapsed` is the same cycle counted from the capture's first wave.
    """

    number: int
    se: int
    wave: int  # its row of the SE's waves
    wave_slot: int
    row: int
    time: int
    elapsed: int
    category: int
    stall: int
    duration: int
    idle: int
    hidden: int
    reason: int

    @property
    def cu(self) -> int:
        return self.wave_slot // (SIMDS * SLOTS)

    @property
    def simd(self) -> int:
        return self.wave_slot // SLOTS % SIMDS


_RECORD = np.dtype([(name, "i8" if name in ("number", "time", "elapsed") else "i4") for name in Example._fields])


class Examples:
    """The examples of one capture, by row of the code.

    A row's example is the execution that took longest, with the idle time before it, and without the stall that
    another wave hid. Instructions with no pc have a row for each category, after those of the code.
    """

    def __init__(self, code_rows: int = 0) -> None:
        self._code_rows, self._count = code_rows, 0
        self._first_se: int | None = None
        self._scores, self._numbers = np.zeros((2, code_rows + len(Category)), np.int64)
        self._records = np.zeros(code_rows + len(Category), _RECORD)

    def add(self, analysis: SeAnalysis, shift: int) -> Ints:
        """Look through a unit's instructions, and return the positions of those that are now examples."""
        se_trace, table, first = analysis.se_trace, analysis.se_trace.instructions, self._count
        if not len(table):
            return np.empty(0, np.int64)
        self._count += len(table)
        self._first_se = se_trace.se if self._first_se is None else self._first_se
        weight = FIRST_SE_WEIGHT if se_trace.se == self._first_se else 1
        rows = _improved_rows(analysis, self._code_rows, first, weight, self._scores, self._numbers)
        positions: Ints = self._numbers[rows] - first
        own = table.take(positions)
        columns = {
            "number": first + positions,
            "se": se_trace.se,
            "wave_slot": se_trace.waves.wave_slot[own.wave],
            "elapsed": own.time + shift,
            **vars(own),
            **{name: getattr(analysis, name)[positions] for name in ("idle", "hidden", "reason")},
        }
        for name in Example._fields:
            self._records[name][rows] = columns[name]
        return positions

    def of(self, row: int) -> Example | None:
        """Return a row's example, or None if it did not run."""
        return Example(*self._records[row].tolist()) if self._scores[row] else None


def _improved_rows(analysis: SeAnalysis, code_rows: i64, first: i64, weight: i64, scores: I64s, numbers: I64s) -> Ints:
    """Bring each row's best score and its instruction's number up to date, and return the rows that changed.

    Of equals the earliest wins, so that it does not matter how an SE is cut into units.
    """
    table = analysis.se_trace.instructions
    result = np.empty(min(len(table), len(scores)), np.int64)
    improved: I64s = result
    row: I32s = table.row
    category: U8s = table.category
    time: I64s = table.time
    duration: I32s = table.duration
    idle: I32s = analysis.idle
    hidden: I32s = analysis.hidden
    count: i64 = 0
    index: i64
    with cython.nogil:
        for index in range(row.shape[0]):
            key: i64 = row[index] if row[index] >= 0 else code_rows + category[index]
            cycles: i64 = duration[index]
            score: i64 = 1 + weight * max(cycles - hidden[index] + idle[index], 0)
            if score > scores[key]:
                if not scores[key] or numbers[key] < first:
                    improved[count] = key
                    count += 1
                scores[key], numbers[key] = score, first + index
            elif score == scores[key] and numbers[key] >= first and time[index] < time[numbers[key] - first]:
                numbers[key] = first + index
    return result[:count]
