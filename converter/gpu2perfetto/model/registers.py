"""Which registers an instruction reads and writes. tests/llvm holds the rules against LLVM.

A set of registers is a number with one bit for each: the VGPRs, then the accumulation registers, then the scalar ones.
"""

import re
from collections.abc import Iterable
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from gpu2perfetto.model.assembly import Statement, registers_in
from gpu2perfetto.model.operations import loads_into_lds
from gpu2perfetto.model.wait_rules import returns_old_value

_FIRST_BIT = {"v": 0, "a": 256, "s": 512, "ttmp": 620}
_MOST_IN_A_FILE = 256
VGPRS = (1 << _FIRST_BIT["a"]) - 1
VECTOR_REGISTERS = (1 << _FIRST_BIT["s"]) - 1  # with the accumulation registers
_VCC_LO, _EXEC_LO = 1 << 618, 1 << 638  # as the hardware numbers them among the scalar operands
VCC, EXEC = 3 * _VCC_LO, 3 * _EXEC_LO
_NAMED = {"vcc": VCC, "vcc_lo": _VCC_LO, "vcc_hi": VCC - _VCC_LO}
_NAMED |= {"exec": EXEC, "exec_lo": _EXEC_LO, "exec_hi": EXEC - _EXEC_LO}


class RegisterUse(NamedTuple):
    """The registers that an instruction reads and writes. One that is written only in part counts as read too."""

    reads: int
    writes: int


class _Operands(Enum):
    """What becomes of an instruction's first operands. Any others are read."""

    RESULT = auto()
    RESULT_AND_CARRY = auto()
    NO_RESULT = auto()
    UPDATE = auto()  # the first is read and written
    SWAP = auto()  # the first two are
    ATOMIC = auto()
    SETS_EXEC = auto()


# The first that fits the beginning of a mnemonic decides.
_FORMS = {
    _Operands.ATOMIC: r"\w+_atomic",
    _Operands.SETS_EXEC: r"v_cmpx|s_\w+_(save|wr)exec",
    _Operands.SWAP: r"v_swap_|v_permlane\d+_swap",
    _Operands.UPDATE: r"v_(dual_|pk_)?(f?mac_|dot\d(ac)?c_)|v_s[mw][fm]mac|v_permlanex?16|v_writelane|v_\w+_mix(lo|hi)"
    r"|v_cvt_(scalef32_)?(sr_|pk_)+(fp[48]|bf8)_|v_cvt_pkaccum|\w+_(load|read)\w*_d16(?!_(format_)?xy(zw)?$)"
    r"|s_(addk|mulk|cmov|bitset|fmac)",
    _Operands.RESULT_AND_CARRY: r"v_(add|sub|mad)\w*_co_|v_div_scale|v_mad_[iu]64_[iu]32",
    _Operands.NO_RESULT: r"ds_(?!read|load|\w+_rtn|swizzle|b?permute|consume|append|ordered|param|direct|bvh)"
    r"|\w+_store(?!x)|exp|tensor_|\w+_prefetch|s_(cmp|bitcmp|c?branch|set|wait)",
}
_PATTERNS = {form: re.compile(pattern) for form, pattern in _FORMS.items()}
_READS_VCC = ("v_dual_cndmask", "v_div_fmas")
_SELECTS_ONLY_SOURCES = ("v_pk_", "v_mfma", "v_wmma", "v_dot", "v_fma_mix", "v_mad_mix", "v_cvt_f32", "v_cvt_scale")
_LANE_SHIFTS = {"row_shl", "row_shr", "wave_shl", "wave_shr", "row_bcast"}


def registers_of(operand: str) -> int:
    """Give the set of the registers that an operand names."""
    found = _NAMED.get(operand, 0)
    for file, first, last in registers_in(operand):
        if first <= last < _MOST_IN_A_FILE:
            found |= (2 << last) - (1 << first) << _FIRST_BIT[file]
    return found


def register_uses(statements: Iterable[Statement]) -> list[tuple[RegisterUse, ...]]:
    """Work out what each half of each statement reads and writes. Only a dual instruction has two halves."""
    registers, form = cache(registers_of), cache(_form_of)  # a kernel has few distinct operands and mnemonics
    return [
        tuple([_use_of(half, form(half.mnemonic), list(map(registers, half.operands))) for half in statement.halves])
        for statement in statements
    ]


def _form_of(mnemonic: str) -> _Operands:
    return next((form for form, pattern in _PATTERNS.items() if pattern.match(mnemonic)), _Operands.RESULT)


def _use_of(statement: Statement, form: _Operands, operands: list[int]) -> RegisterUse:
    reads, writes = VCC if statement.mnemonic.startswith(_READS_VCC) else 0, 0
    if form is _Operands.SETS_EXEC:
        # From gfx10, v_cmpx has only its two sources.
        writes, is_compare = EXEC, statement.mnemonic.startswith("v_")
        form = _Operands.NO_RESULT if is_compare and len(operands) == 2 else _Operands.RESULT
    elif form is _Operands.ATOMIC:
        returned = _Operands.RESULT if statement.mnemonic.startswith(("global_", "flat_")) else _Operands.UPDATE
        form = returned if returns_old_value(statement) else _Operands.NO_RESULT
    elif loads_into_lds(statement) or not operands:
        form = _Operands.NO_RESULT
    elif form is _Operands.RESULT and _writes_a_part(statement):
        form = _Operands.UPDATE
    results = (
        0 if form is _Operands.NO_RESULT else 2 if form is _Operands.SWAP or form is _Operands.RESULT_AND_CARRY else 1
    )
    for registers in operands[:results]:
        writes |= registers
    for registers in operands if form is _Operands.UPDATE or form is _Operands.SWAP else operands[results:]:
        reads |= registers
    return RegisterUse(reads, writes)


def _writes_a_part(statement: Statement) -> bool:
    """Tell whether the operands or modifiers leave half of the result's register, or some of its lanes, as they are."""
    if statement.operands[0].endswith((".l", ".h")):
        return True
    if not (modifiers := statement.modifiers):
        return False
    to_high_half = modifiers.get("op_sel", "").endswith("1]")
    return (
        (to_high_half and not statement.mnemonic.startswith(_SELECTS_ONLY_SOURCES))
        or modifiers.get("dst_unused") == "UNUSED_PRESERVE"
        or (modifiers.get("row_mask", "0xf"), modifiers.get("bank_mask", "0xf")) != ("0xf", "0xf")
        or ("bound_ctrl" not in modifiers and not _LANE_SHIFTS.isdisjoint(modifiers))
    )
