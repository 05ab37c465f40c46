"""An instruction's length and class, from its encoding or its text. Needs no disassembler."""

import re
import struct
from collections.abc import Callable, Iterable
from enum import IntEnum, auto
from typing import NamedTuple

__all__ = ["WORD_BYTES", "DecodedInstruction", "InstructionKind", "decode", "kind_of_mnemonic"]

WORD_BYTES = 4


class InstructionKind(IntEnum):
    """What an instruction leaves in a trace."""

    UNKNOWN = 0
    SMEM = auto()
    SALU = auto()
    VMEM = auto()
    FLAT = auto()
    LDS = auto()
    VALU = auto()
    BVH = auto()
    IMMED = auto()
    BRANCH = auto()
    SILENT = auto()  # no record
    SCALED_MATRIX = auto()  # v_mfma_scale: two instructions' worth of bytes, and one VALU record
    BARRIER_WAIT = auto()  # gfx12's s_barrier_wait, which may leave no record
    BARRIER = auto()  # gfx9's s_barrier: a message and then an immediate, which together make one record
    END = auto()  # s_endpgm and its variants
    INDIRECT = auto()  # an SALU record, after which the stream states the pc
    SMEM_OR_SALU = auto()  # encoded as scalar memory, and SALU to AMD's decoder
    IMMED_OR_SALU = auto()  # a wait that is SALU if its operand is a real register


class DecodedInstruction(NamedTuple):
    """`length` is in bytes. A branch goes `offset` words past the instruction that follows it."""

    kind: InstructionKind
    length: int
    offset: int | None


_Field = Callable[[int], int]


def _bits(high: int, low: int) -> _Field:
    mask = (1 << high - low + 1) - 1
    return lambda encoding: encoding >> low & mask


# Positions count from the lowest bit of an instruction's first word, so 32 is the lowest of its second.
_ENCODING = _bits(31, 23)
_SIMM16 = _bits(15, 0)
_SSRC0, _SSRC1 = _bits(7, 0), _bits(15, 8)
_SOPP_OP = _SOPC_OP = _bits(22, 16)
_SOP1_OP, _SOPK_OP, _SOP2_OP = _bits(15, 8), _bits(27, 23), _bits(29, 23)
_SRC0, _VOP2_OP = _bits(8, 0), _bits(30, 25)
_VOP3_SRC0, _VOP3_SRC1, _VOP3_SRC2 = _bits(40, 32), _bits(49, 41), _bits(58, 50)
_VOPD_OPX, _VOPD_OPY, _VOPD_SRCY0 = _bits(25, 22), _bits(21, 17), _bits(40, 32)
_VOP3P_OP, _SECOND_VOP3P_OP = _bits(31, 16), _bits(95, 80)  # with the format's own bits
_SMEM_OP = _DS_OP = _bits(25, 18)
_FLAT_SEGMENT = {9: _bits(15, 14), 10: _bits(15, 14), 11: _bits(17, 16), 12: _bits(25, 24)}
_GFX10_MIMG_OP, _GFX10_MIMG_OP_HIGH, _GFX10_MIMG_NSA = _bits(24, 18), _bits(0, 0), _bits(2, 1)
_GFX11_MIMG_OP, _GFX11_MIMG_NSA = _bits(25, 18), _bits(0, 0)
_VIMAGE_OP = _bits(21, 14)
_ENCODING_BITS = 9
_LONGEST_PREFIX_BYTES = 12  # that tells length and class

# Operands that stand for words after the instruction. Only gfx1250 uses 64-bit literals.
_DPP8, _DPP8_FI, _SDWA, _DPP16, _LITERAL64, _LITERAL = 233, 234, 249, 250, 254, 255
_DPP = (_DPP8, _DPP8_FI, _DPP16)
_VECTOR_EXTRA_BYTES = {
    9: dict.fromkeys((_SDWA, _DPP16, _LITERAL), 4),
    10: dict.fromkeys((*_DPP, _SDWA, _LITERAL), 4),
    11: dict.fromkeys((*_DPP, _LITERAL), 4),
    12: dict.fromkeys((*_DPP, _LITERAL), 4) | {_LITERAL64: 8},
}
# v_fmamk and v_fmaak in their widths, by opcode: a constant always follows.
_VOP2_CONSTANT_BYTES = {
    9: dict.fromkeys((23, 24, 36, 37), 4),
    10: dict.fromkeys((32, 33, 44, 45, 55, 56), 4),
    11: dict.fromkeys((44, 45, 55, 56), 4),
    12: dict.fromkeys((44, 45, 55, 56), 4) | dict.fromkeys((35, 36), 8),
}
_VOPD_WITH_CONSTANT = (1, 2)
_SOP2_WITH_CONSTANT = (69, 70)
_SETREG_IMM32 = {9: 20, 10: 21, 11: 19, 12: 19}
_SET_GPR_IDX_ON, _SETVSKIP = 17, 16  # gfx9 SOPC
_SENDMSG_RTN = (76, 77)  # SOP1 from gfx11, whose operand is a message
_MFMA_LOAD_SCALE, _SCALED_MFMA = 0xD3AC, (0xD3AD, 0xD3AE)
_WMMA_LOAD_SCALE = (0xCC35, 0xCC3A)
_GFX10_BVH, _GFX11_BVH, _GFX12_BVH, _GFX12_DS_BVH = (102, 103), (25, 26), (25, 26, 128, 129), (224, 225, 226)
_SMEM_OR_SALU = {9: (36,), 10: (31, 36, 42), 11: (32,), 12: ()}


def _by_opcode(**kinds: Iterable[int]) -> dict[int, InstructionKind]:
    return {opcode: InstructionKind[name] for name, opcodes in kinds.items() for opcode in opcodes}


# The opcodes whose class is not their format's: IMMED for SOPP, SALU for the others.
_SOPP_KINDS = {
    9: _by_opcode(BRANCH=(2, *range(4, 10), *range(23, 27)), END=(1, 27, 30), SALU=(28, 29), BARRIER=(10,)),
    10: _by_opcode(BRANCH=(2, *range(4, 10), *range(23, 27)), END=(1, 27, 30), SALU=(31, 36, 37)),
    11: _by_opcode(BRANCH=range(32, 43), END=(48, 49, 50), SALU=(17, 18, 31), SILENT=(7,)),
    12: _by_opcode(BRANCH=range(32, 39), END=(48, 49), SALU=(17, 18, 31, 62), SILENT=(6, 7, 8), BARRIER_WAIT=(20,)),
}
_SOP1_KINDS = {
    9: _by_opcode(INDIRECT=(29, 30)),
    10: _by_opcode(INDIRECT=(32, 33)),
    11: _by_opcode(INDIRECT=(72, 73), IMMED=_SENDMSG_RTN),
    12: _by_opcode(INDIRECT=(72, 73, 75), IMMED=(*_SENDMSG_RTN, 78, 79, 81, 82, 87, 88)),
}
_SOPK_KINDS = {
    9: _by_opcode(INDIRECT=(21,)),
    10: _by_opcode(INDIRECT=(22,), IMMED=(1,), IMMED_OR_SALU=range(23, 27)),
    11: _by_opcode(INDIRECT=(20,), IMMED=(1,), IMMED_OR_SALU=range(24, 28)),
    12: _by_opcode(INDIRECT=(20,), IMMED=(1,)),
}

_Shape = tuple[InstructionKind, int]  # class and length
_Rule = Callable[[int, int], _Shape]  # of encoding and generation


def _fixed(kind: InstructionKind, length: int) -> _Rule:
    return lambda encoding, generation: (kind, length)


def _scalar_length(generation: int, *operands: int) -> int:
    if generation == 12 and _LITERAL64 in operands:
        return 12
    return 8 if _LITERAL in operands else 4


def _sopp(encoding: int, generation: int) -> _Shape:
    return _SOPP_KINDS[generation].get(_SOPP_OP(encoding), InstructionKind.IMMED), 4


def _sopc(encoding: int, generation: int) -> _Shape:
    opcode = _SOPC_OP(encoding)
    if generation == 9 and opcode == _SET_GPR_IDX_ON:
        return InstructionKind.SALU, _scalar_length(generation, _SSRC0(encoding))
    kind = InstructionKind.IMMED if generation == 9 and opcode == _SETVSKIP else InstructionKind.SALU
    return kind, _scalar_length(generation, _SSRC0(encoding), _SSRC1(encoding))


def _sop1(encoding: int, generation: int) -> _Shape:
    opcode = _SOP1_OP(encoding)
    length = 4 if generation >= 11 and opcode in _SENDMSG_RTN else _scalar_length(generation, _SSRC0(encoding))
    return _SOP1_KINDS[generation].get(opcode, InstructionKind.SALU), length


def _sopk(encoding: int, generation: int) -> _Shape:
    opcode = _SOPK_OP(encoding)
    return _SOPK_KINDS[generation].get(opcode, InstructionKind.SALU), 8 if opcode == _SETREG_IMM32[generation] else 4


def _sop2(encoding: int, generation: int) -> _Shape:
    if generation >= 11 and _SOP2_OP(encoding) in _SOP2_WITH_CONSTANT:
        return InstructionKind.SALU, 8
    return InstructionKind.SALU, _scalar_length(generation, _SSRC0(encoding), _SSRC1(encoding))


def _short_vector(encoding: int, generation: int) -> _Shape:
    constant_bytes = _VOP2_CONSTANT_BYTES[generation].get(_VOP2_OP(encoding))
    return InstructionKind.VALU, 4 + (constant_bytes or _VECTOR_EXTRA_BYTES[generation].get(_SRC0(encoding), 0))


def _gfx9_vop3(encoding: int, generation: int) -> _Shape:
    if _VOP3P_OP(encoding) == _MFMA_LOAD_SCALE and _SECOND_VOP3P_OP(encoding) in _SCALED_MFMA:
        return InstructionKind.SCALED_MATRIX, 16
    return InstructionKind.VALU, 8


def _vop3(encoding: int, generation: int) -> _Shape:
    first = _VOP3_SRC0(encoding)
    literal = _LITERAL in (first, _VOP3_SRC1(encoding), _VOP3_SRC2(encoding))
    return InstructionKind.VALU, 12 if literal or (generation >= 11 and first in _DPP) else 8


def _gfx12_vop3p(encoding: int, generation: int) -> _Shape:
    return (InstructionKind.VALU, 16) if _VOP3P_OP(encoding) in _WMMA_LOAD_SCALE else _vop3(encoding, generation)


def _vopd(encoding: int, generation: int) -> _Shape:
    literal = _LITERAL in (_SRC0(encoding), _VOPD_SRCY0(encoding))
    constant = _VOPD_OPX(encoding) in _VOPD_WITH_CONSTANT or _VOPD_OPY(encoding) in _VOPD_WITH_CONSTANT
    return InstructionKind.VALU, 12 if literal or constant else 8


def _smem(encoding: int, generation: int) -> _Shape:
    return InstructionKind.SMEM_OR_SALU if _SMEM_OP(encoding) in _SMEM_OR_SALU[generation] else InstructionKind.SMEM, 8


def _ds(encoding: int, generation: int) -> _Shape:
    return InstructionKind.BVH if generation == 12 and _DS_OP(encoding) in _GFX12_DS_BVH else InstructionKind.LDS, 8


def _flat(encoding: int, generation: int) -> _Shape:
    return InstructionKind.VMEM if _FLAT_SEGMENT[generation](
        encoding
    ) else InstructionKind.FLAT, 12 if generation == 12 else 8


def _gfx10_image(encoding: int, generation: int) -> _Shape:
    bvh = _GFX10_MIMG_OP_HIGH(encoding) and _GFX10_MIMG_OP(encoding) in _GFX10_BVH
    return InstructionKind.BVH if bvh else InstructionKind.VMEM, 8 + WORD_BYTES * _GFX10_MIMG_NSA(encoding)


def _gfx11_image(encoding: int, generation: int) -> _Shape:
    return InstructionKind.BVH if _GFX11_MIMG_OP(
        encoding
    ) in _GFX11_BVH else InstructionKind.VMEM, 8 + WORD_BYTES * _GFX11_MIMG_NSA(encoding)


def _gfx12_image(encoding: int, generation: int) -> _Shape:
    return InstructionKind.BVH if _VIMAGE_OP(encoding) in _GFX12_BVH else InstructionKind.VMEM, 12


# Each format's name, leading bits, generations and rule. The first that matches applies.
_FORMATS: list[tuple[str, str, Iterable[int], _Rule]] = [
    ("VOP1, VOP2, VOPC", "0", (9, 10, 11, 12), _short_vector),
    ("SOPP", "101111111", (9, 10, 11, 12), _sopp),
    ("SOPC", "101111110", (9, 10, 11, 12), _sopc),
    ("SOP1", "101111101", (9, 10, 11, 12), _sop1),
    ("SOPK", "1011", (9, 10, 11, 12), _sopk),
    ("SOP2", "10", (9, 10, 11, 12), _sop2),
    ("SMEM", "110000", (9,), _smem),
    ("SMEM", "111101", (10, 11, 12), _smem),
    ("VOP3, VOP3P", "110100", (9,), _gfx9_vop3),
    ("VOP3", "110101", (10, 11, 12), _vop3),
    ("VOP3P", "11001100", (10, 11), _vop3),
    ("VOP3P", "11001100", (12,), _gfx12_vop3p),
    ("VOPD", "110010", (11, 12), _vopd),
    ("VOPD3", "11001111", (12,), _fixed(InstructionKind.VALU, 12)),
    ("VINTRP", "110101", (9,), _fixed(InstructionKind.VALU, 4)),
    ("VINTRP", "110010", (10,), _fixed(InstructionKind.VALU, 4)),
    ("VINTERP", "11001101", (11, 12), _fixed(InstructionKind.VALU, 8)),
    ("DS", "110110", (9, 10, 11, 12), _ds),
    ("LDSDIR", "11001110", (11, 12), _fixed(InstructionKind.LDS, 4)),
    ("FLAT", "110111", (9, 10, 11), _flat),
    ("VFLAT", "111011", (12,), _flat),
    ("MUBUF", "111000", (9, 10, 11), _fixed(InstructionKind.VMEM, 8)),
    ("MTBUF", "111010", (9, 10, 11), _fixed(InstructionKind.VMEM, 8)),
    ("VBUFFER", "110001", (12,), _fixed(InstructionKind.VMEM, 12)),
    ("MIMG", "111100", (9,), _fixed(InstructionKind.VMEM, 8)),
    ("MIMG", "111100", (10,), _gfx10_image),
    ("MIMG", "111100", (11,), _gfx11_image),
    ("VIMAGE", "110100", (12,), _gfx12_image),
    ("VSAMPLE", "111001", (12,), _fixed(InstructionKind.VMEM, 12)),
    ("EXP", "110001", (9,), _fixed(InstructionKind.SILENT, 8)),
    ("EXP", "111110", (10, 11, 12), _fixed(InstructionKind.SILENT, 8)),
]
_UNKNOWN = DecodedInstruction(InstructionKind.UNKNOWN, WORD_BYTES, None)
_UNBRANCHING = {
    (kind, length): DecodedInstruction(kind, length, None)
    for kind in InstructionKind
    for length in range(4, 24, WORD_BYTES)
}


def _rules(generation: int) -> list[_Rule]:
    """Return the rule for each value of `_ENCODING`."""
    rules = [_fixed(InstructionKind.UNKNOWN, WORD_BYTES)] * 2**_ENCODING_BITS
    for _, leading, generations, rule in reversed(_FORMATS):
        if generation in generations:
            first, last = (int(leading.ljust(_ENCODING_BITS, fill), 2) for fill in "01")
            rules[first : last + 1] = [rule] * (last + 1 - first)
    return rules


_RULES = {generation: _rules(generation) for generation in (9, 10, 11, 12)}


def decode(code: bytes, at: int, generation: int) -> DecodedInstruction:
    """Decode the instruction at an offset, for gfx9 to gfx12. What has no format or is cut off is one UNKNOWN word."""
    encoding = int.from_bytes(code[at : at + _LONGEST_PREFIX_BYTES], "little")
    kind, length = shape = _RULES[generation][_ENCODING(encoding)](encoding, generation)
    if not 0 <= at <= len(code) - length:
        return _UNKNOWN
    return (
        DecodedInstruction(kind, length, _signed(encoding)) if kind is InstructionKind.BRANCH else _UNBRANCHING[shape]
    )


def _signed(encoding: int) -> int:
    return int(struct.unpack("h", struct.pack("H", _SIMM16(encoding)))[0])


_PREFIXES = {
    InstructionKind.BRANCH: "s_branch s_cbranch_",
    InstructionKind.SILENT: "s_delay_alu s_wait_alu s_wait_depctr s_set_vgpr_msb buffer_nop exp",
    InstructionKind.VALU: "v_",
    InstructionKind.SCALED_MATRIX: "v_mfma_scale",
    InstructionKind.LDS: "ds_ lds_",
    InstructionKind.FLAT: "flat_",
    InstructionKind.VMEM: "global_ scratch_ buffer_ tbuffer_ image_ tensor_ cluster_ dds_",
    InstructionKind.BVH: "image_bvh",
    InstructionKind.SMEM: "s_load s_store s_buffer s_scratch s_atomic s_atc s_dcache s_prefetch s_memrealtime",
    InstructionKind.IMMED: """s_wait s_barrier s_nop s_sleep s_monitor_sleep s_wakeup
        s_sendmsg s_ttracedata s_trap s_incperflevel s_decperflevel
        s_setprio s_sethalt s_setkill s_setvskip s_clause s_version
        s_icache_inv s_inst_prefetch s_set_inst_prefetch_distance""",
    InstructionKind.BARRIER_WAIT: "s_barrier_wait",
    InstructionKind.END: "s_endpgm",
    InstructionKind.INDIRECT: "s_setpc s_swappc s_call s_set_pc s_swap_pc s_add_pc",
    InstructionKind.SMEM_OR_SALU: "s_memtime s_gl1_inv s_get_waveid_in_workgroup",
    InstructionKind.IMMED_OR_SALU: "s_waitcnt_vmcnt s_waitcnt_vscnt s_waitcnt_expcnt s_waitcnt_lgkmcnt",
    # gfx9's fork and join take their targets from registers.
    InstructionKind.SALU: "s_ s_setprio_inc_wg s_cbranch_i_fork s_cbranch_g_fork s_cbranch_join",
}
_KIND_OF_PREFIX = {prefix: kind for kind, prefixes in _PREFIXES.items() for prefix in prefixes.split()}
_LONGEST_PREFIX = re.compile("|".join(sorted(_KIND_OF_PREFIX, key=len, reverse=True)))


def kind_of_mnemonic(mnemonic: str, generation: int) -> InstructionKind:
    if generation == 12 and mnemonic.startswith("ds_bvh"):
        return InstructionKind.BVH
    if generation == 9 and mnemonic == "s_barrier":
        return InstructionKind.BARRIER
    match = _LONGEST_PREFIX.match(mnemonic)
    return _KIND_OF_PREFIX[match[0]] if match else InstructionKind.UNKNOWN
