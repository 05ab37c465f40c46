"""How an SE is read: its traced waves in batches, which threads can take at once, and then everything else."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

from gpu2perfetto.model.se_trace import Instructions, SeTrace, States
from gpu2perfetto.model.table import Ints, run_starts

BATCH_INSTRUCTIONS = 2**17
SMALL_SE_INSTRUCTIONS = 3 * BATCH_INSTRUCTIONS  # up to here, an SE is one batch and one unit of work
UNWANTED = -1


@dataclass(eq=False)
class WaveBatch:
    """Some whole waves. In the tables, a wave's number is its position in `begin`."""

    begin: Ints
    instructions: Instructions
    states: States


class Batch(NamedTuple):
    """Some waves that are yet to be read, with about `size` instructions. Any thread may read them, once."""

    size: int
    read: Callable[[], WaveBatch]


class SeReader(Protocol):
    """An SE that has been opened. `finish` comes after the last batch has been read."""

    def batches(self) -> Iterator[Batch]:
        """Yield at least one batch. Going through them may take a while, and meanwhile the first can be read."""

    def finish(self) -> tuple[SeTrace, list[Ints]]:
        """Return the SE without instructions and states, and for each batch its waves' rows there, or UNWANTED."""


def in_batches(instructions: Ints) -> list[slice]:
    """Split waves with about these numbers of instructions into batches. A long wave is a batch of its own."""
    if instructions.sum() <= SMALL_SE_INSTRUCTIONS:
        return [slice(0, len(instructions))]
    weights = np.where(instructions < BATCH_INSTRUCTIONS, instructions, 2 * BATCH_INSTRUCTIONS)
    middles = np.cumsum(weights) - weights // 2
    return [slice(*rows) for rows in pairwise([*run_starts(middles // BATCH_INSTRUCTIONS).tolist(), len(weights)])]
