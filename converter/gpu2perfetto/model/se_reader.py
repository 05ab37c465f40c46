"""How an SE is read: its traced waves in batches, which threads can take at once, and then everything else."""

from itertools import pairwise
from typing import Protocol

import numpy as np

from gpu2perfetto.light_dataclass import light_dataclass
from gpu2perfetto.model.se_trace import Instructions, SeTrace, States
from gpu2perfetto.model.table import Ints, run_starts

BATCH_INSTRUCTIONS = 2**17
SMALL_SE_INSTRUCTIONS = 3 * BATCH_INSTRUCTIONS  # up to here, an SE is one batch and one unit of work
UNWANTED = -1


@light_dataclass
class WaveBatch:
    """Some whole waves. In the tables, a wave's number is its position in `begin`."""

    begin: Ints
    instructions: Instructions
    states: States


class SeReader(Protocol):
    """An SE that has been opened. Each batch is read once, by any thread, and `finish` comes after the last."""

    @property
    def batches(self) -> int:
        """How many there are: at least one."""

    def size(self, batch: int) -> int:
        """About how many instructions a batch has."""

    def read(self, batch: int) -> WaveBatch: ...

    def finish(self) -> tuple[SeTrace, list[Ints]]:
        """The SE without instructions and states, and for each batch its waves' rows there, or UNWANTED."""


def in_batches(instructions: Ints) -> list[slice]:
    """Splits waves with about these numbers of instructions. A long wave is a batch of its own."""
    if instructions.sum() <= SMALL_SE_INSTRUCTIONS:
        return [slice(0, len(instructions))]
    weights = np.where(instructions < BATCH_INSTRUCTIONS, instructions, 2 * BATCH_INSTRUCTIONS)
    middles = np.cumsum(weights) - weights // 2
    return [slice(*rows) for rows in pairwise([*run_starts(middles // BATCH_INSTRUCTIONS).tolist(), len(weights)])]
