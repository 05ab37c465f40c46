"""Which instructions use the matrix unit, and for how long.

Up to gfx11 the trace has only the cycles that such an instruction takes to issue, so the time that it keeps the unit
busy is modelled from its shape, by the rates in AMD's ISA guides. From gfx12 the trace has it.
"""

import re
from functools import lru_cache

import numpy as np

from gpu2perfetto.model.chips import Chip, chip_named, chips_running
from gpu2perfetto.model.code import Code
from gpu2perfetto.model.table import Ints

NOT_MATRIX, AS_TRACED = 0, -1

_MATRIX = ("v_mfma", "v_smfma", "v_wmma", "v_swmma")
_SHAPE = re.compile(r"_(\d{1,2})x\d+x\d+(_\d+b)?_?(\w*)")
_NARROW_FORMAT = re.compile(r"\b(?:cbsz|blgp):[234]\b")  # fp6, bf6 or fp4, for one operand each
_SMALLEST_SIDE, _SMALLEST_CYCLES = 4, 8


def matrix_cycles(code: Code, chip: str) -> Ints:
    """For each row, and for UNPLACED as the last: the cycles, NOT_MATRIX or AS_TRACED."""
    cycles = np.full(len(code) + 1, NOT_MATRIX, np.int32)
    if rows := [at for at, mnemonic in enumerate(code.mnemonics) if mnemonic.startswith(_MATRIX)]:
        likeliest = next(iter(chips_running(chip, code.mnemonics)), chip_named(chip))
        cycles[rows] = [_cycles(code.rows[at].text, likeliest) for at in rows]
    return cycles


def _cycles(text: str, chip: Chip) -> int:
    mnemonic = text.partition(" ")[0]
    if "fma" in mnemonic:
        narrow = "f8f6f4" in mnemonic and len(_NARROW_FORMAT.findall(text)) == 2
        return _mfma_cycles(mnemonic, narrow, chip.f64_matrix_cycles)
    if not chip.wmma_cycles:
        return AS_TRACED
    return chip.wmma_cycles // 2 if "_iu4" in mnemonic else chip.wmma_cycles


@lru_cache(maxsize=1024)
def _mfma_cycles(mnemonic: str, narrow: bool, f64_cycles: int) -> int:
    shape = _SHAPE.search(mnemonic)
    if not shape:
        return AS_TRACED
    side, blocks, source = int(shape[1]), shape[2], shape[3]
    if source.startswith("f64"):
        return f64_cycles // 2 if side == _SMALLEST_SIDE else f64_cycles
    if side == _SMALLEST_SIDE:
        return _SMALLEST_CYCLES
    # MI200's mnemonics have no underscore before the type, and it has half MI300's rate.
    older = f"_{source}" not in mnemonic
    slow = bool(blocks) or older or source.startswith("f32") or (source.startswith("f8f6f4") and not narrow)
    return side * (2 if slow else 1)
