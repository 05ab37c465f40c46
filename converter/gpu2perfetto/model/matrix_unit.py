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
_DEEP_SHAPES = re.compile(r"v_smfmac|\w*(_f8f6f4|_(16x16x32|32x32x16)_b?f16|_(16x16x64|32x32x32)_i8)")
_HOLDS_THE_PORT = re.compile(r"v_s?wmma|\w*x\d+(_\d+b)?_?f(32|64)$")
_TRANSCENDENTAL = re.compile(r"v_(exp|log|rcp|rsq|sqrt|sin|cos)_")
_PORT_CYCLES, _DEEP_PORT_CYCLES = 4, 8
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


def port_cycles(statement: Statement, chip: Chip) -> int:
    """The cycles for which a matrix or vector instruction holds the vector port.

    WMMA, and MFMA with f32 or f64 input, hold it for all their `matrix_cycles`, which may be AS_TRACED.
    """
    mnemonic = statement.mnemonic
    if not _SIDES.match(mnemonic):
        return chip.transcendental_cycles if _TRANSCENDENTAL.match(mnemonic) else chip.valu_cycles
    if _HOLDS_THE_PORT.match(mnemonic):
        return matrix_cycles(statement, chip)
    return _DEEP_PORT_CYCLES if _DEEP_SHAPES.match(mnemonic) else _PORT_CYCLES


def is_packed_f32(mnemonic: str) -> bool:
    """Whether an instruction is packed f32 arithmetic, which never overlaps a matrix instruction."""
    return mnemonic.startswith(("v_pk_fma_f32", "v_pk_mul_f32", "v_pk_add_f32"))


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
