"""How long an instruction uses the matrix unit, and how much work it does there.

Up to gfx11 the trace has only the cycles that such an instruction takes to issue, so the time that it keeps the unit
busy is modelled from its shape, by the rates in AMD's ISA guides. From gfx12 the trace has it.
"""

import re

from gpu2perfetto.model.assembly import Statement
from gpu2perfetto.model.chips import WAVE64, Chip

NOT_MATRIX, AS_TRACED = 0, -1

_SHAPE = re.compile(r"_(\d{1,2})x\d+x\d+(_\d+b)?_?(\w*)")
_SIDES = re.compile(r"v_\w*ma\w*?_(\d{1,3})x(\d{1,3})x(\d{1,3})(?:_(\d{1,2})b)?(_?)(\w*)")
_NARROW_FORMATS = ("2", "3", "4")  # fp6, bf6 and fp4, as values of cbsz and blgp, which each stand for one operand
_SMALLEST_SIDE, _SMALLEST_CYCLES = 4, 8

# Up to MI200, a mnemonic does not name its blocks. They follow from the elements of A that each lane holds.
_ELEMENTS_OF_A_LANE = {"f32": 1, "f64": 1, "bf16": 2, "f16": 4, "bf16_1k": 4, "i8": 4}


def matrix_flops(mnemonic: str) -> int:
    """The operations of a matrix instruction: 2 x M x N x K for each block. Other instructions give 0."""
    shape = _SIDES.match(mnemonic)
    if not shape:
        return 0
    m, n, k = map(int, shape.groups()[:3])
    named_blocks, is_newer, source = shape.groups()[3:]
    blocks = int(named_blocks or 1) if is_newer else WAVE64 * _ELEMENTS_OF_A_LANE.get(source, 0) // max(m * k, 1)
    return 2 * m * n * k * max(blocks, 1)


def matrix_cycles(statement: Statement, chip: Chip) -> int:
    """The cycles for which a matrix instruction keeps the unit busy, or AS_TRACED."""
    if "fma" in statement.mnemonic:
        return _mfma_cycles(statement, chip)
    if not chip.wmma_cycles:
        return AS_TRACED
    return chip.wmma_cycles // 2 if "_iu4" in statement.mnemonic else chip.wmma_cycles


def _mfma_cycles(statement: Statement, chip: Chip) -> int:
    shape = _SHAPE.search(statement.mnemonic)
    if not shape:
        return AS_TRACED
    side, blocks, source = int(shape[1]), shape[2], shape[3]
    if source.startswith("f64"):
        return chip.f64_matrix_cycles // 2 if side == _SMALLEST_SIDE else chip.f64_matrix_cycles
    if side == _SMALLEST_SIDE:
        return _SMALLEST_CYCLES
    # MI200's mnemonics have no underscore before the type, and it has half MI300's rate.
    older = f"_{source}" not in statement.mnemonic
    wide = source.startswith("f8f6f4") and any(
        statement.modifiers.get(name) not in _NARROW_FORMATS for name in ("cbsz", "blgp")
    )
    return side * (2 if blocks or older or wide or source.startswith("f32") else 1)
