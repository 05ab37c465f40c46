"""The matrix ceiling: the best share of the time that some code's mix of instructions lets the matrix unit work.

Matrix and vector instructions issue through one port. With M cycles on the matrix unit, V on the port and X of packed
f32 arithmetic, which overlaps nothing, the code takes at least max(M + X, V) cycles in any order.
"""

from typing import NamedTuple

import numpy as np

from gpu2perfetto.analysis.activities import Activity
from gpu2perfetto.model.operations import Operation
from gpu2perfetto.model.table import Ints
from gpu2perfetto.reports.diagnosis.executed import ExecutedCode

HIGH_CEILING = 0.9


class Ceiling(NamedTuple):
    """The ceiling's `share`, and the share of the code's SIMD cycles that the matrix unit has `reached`.

    `blocks_the_port` says that the matrix instructions hold the port throughout, so that no vector work overlaps them.
    """

    share: float
    reached: float
    blocks_the_port: bool


def matrix_ceiling(executed: ExecutedCode, entries: Ints) -> Ceiling:
    """Work out the ceiling of some entries, among which is a matrix instruction."""
    matrix, port = executed.matrix_cycles[entries], executed.port_cycles[entries]
    uses_port = executed.operation[entries] <= Operation.VALU.value
    is_whole = port == executed.on_chip.matrix_cycles[executed.code_row[entries]]
    port = np.where(is_whole, matrix, port * executed.hits[entries]) * uses_port
    total = matrix.sum()
    least = max(total + port[executed.is_packed_f32[entries]].sum(), port.sum(), 1)
    reached = executed.cycles[entries, Activity.MATRIX_WORK].sum() / max(executed.by_entry[entries].sum(), 1)
    return Ceiling(float(total / least), float(reached), bool(2 * matrix[is_whole].sum() > total))


def is_worth_saying(ceiling: float, reached: float) -> bool:
    """Whether a ceiling is low, and near enough to matter. Several waves can exceed it, and then it says nothing."""
    return ceiling / 2 <= reached <= ceiling < HIGH_CEILING
