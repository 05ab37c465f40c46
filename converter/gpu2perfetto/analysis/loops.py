"""Finds loops by the backward branches that waves took."""

import numpy as np

from gpu2perfetto.model.se_trace import Category, Instructions


def find_loops(instructions: Instructions) -> dict[int, int]:
    """For each row that a taken branch went back to, the last row that did so."""
    jumps = np.flatnonzero(instructions.category == Category.JUMP)
    jumps = jumps[jumps + 1 < len(instructions)]
    tail, head = instructions.row[jumps].astype(np.int64), instructions.row[jumps + 1]
    back = (head >= 0) & (head <= tail) & (instructions.wave[jumps] == instructions.wave[jumps + 1])
    return {
        edge >> 32: edge & 0xFFFFFFFF for edge in np.unique(head[back].astype(np.int64) << 32 | tail[back]).tolist()
    }
