"""Lengths and classes, from encodings and from text. tests/llvm compares them with LLVM at large."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpu2perfetto.inputs.amd.code.isa import DecodedInstruction, InstructionKind, decode, kind_of_mnemonic
from gpu2perfetto.model.assembly import Statement, mnemonic_of

GENERATIONS = (9, 10, 11, 12)

# Generation, the words that llvm-mc assembles the text to, the text, and its class.
INSTRUCTIONS = [
    (9, "C0060001 00000000", "s_load_dwordx2 s[0:1], s[2:3], 0x0", InstructionKind.SMEM),
    (9, "C0900000 00000000", "s_memtime s[0:1]", InstructionKind.SMEM_OR_SALU),
    (9, "C0940000 00000000", "s_memrealtime s[0:1]", InstructionKind.SMEM),
    (9, "BE8000FF 00012345", "s_mov_b32 s0, 0x12345", InstructionKind.SALU),
    (9, "8000FF01 00012345", "s_add_u32 s0, s1, 0x12345", InstructionKind.SALU),
    (9, "BF06FF00 00012345", "s_cmp_eq_u32 s0, 0x12345", InstructionKind.SALU),
    (9, "BA00F801 00000001", "s_setreg_imm32_b32 hwreg(HW_REG_MODE), 1", InstructionKind.SALU),
    (9, "BF100100", "s_setvskip s0, s1", InstructionKind.IMMED),
    (9, "BF8C0F70", "s_waitcnt vmcnt(0)", InstructionKind.IMMED),
    (9, "BF8A0000", "s_barrier", InstructionKind.BARRIER),
    (9, "BF85FF99", "s_cbranch_scc1 65433", InstructionKind.BRANCH),
    (9, "BE801D00", "s_setpc_b64 s[0:1]", InstructionKind.INDIRECT),
    (9, "BA800004", "s_call_b64 s[0:1], 4", InstructionKind.INDIRECT),
    (9, "BF810000", "s_endpgm", InstructionKind.END),
    (9, "7E000301", "v_mov_b32 v0, v1", InstructionKind.VALU),
    (9, "7E0002FF 00012345", "v_mov_b32 v0, 0x12345", InstructionKind.VALU),
    (9, "7E0002FA FF010101", "v_mov_b32_dpp v0, v1 row_shl:1", InstructionKind.VALU),
    (9, "30000501 00012345", "v_fmaak_f32 v0, v1, v2, 0x12345", InstructionKind.VALU),
    (9, "D1CB0000 040E0501", "v_fma_f32 v0, v1, v2, v3", InstructionKind.VALU),
    (9, "D86C0000 00000001", "ds_read_b32 v0, v1", InstructionKind.LDS),
    (9, "DC500000 00000002", "flat_load_dword v0, v[2:3]", InstructionKind.FLAT),
    (9, "DC508000 007F0002", "global_load_dword v0, v[2:3], off", InstructionKind.VMEM),
    (9, "E0500000 80000000", "buffer_load_dword v0, off, s[0:3], 0", InstructionKind.VMEM),
    (
        9,
        "D3AC0000 00022B14 D3AD0800 02021904",
        "v_mfma_scale_f32_16x16x128_f8f6f4 v[0:3], v[4:11], v[12:19], 0, v20, v21",
        InstructionKind.SCALED_MATRIX,
    ),
    (9, "C400000F 00000000", "exp mrt0 v0, v0, v0, v0", InstructionKind.SILENT),
    (10, "BBFD0000", "s_waitcnt_vscnt null, 0", InstructionKind.IMMED_OR_SALU),
    (10, "BFA3FFE3", "s_waitcnt_depctr 0xffe3", InstructionKind.IMMED),
    (10, "F47C0000 00000000", "s_gl1_inv", InstructionKind.SMEM_OR_SALU),
    (10, "BFA50003", "s_denorm_mode 3", InstructionKind.SALU),
    (10, "BE802102", "s_swappc_b64 s[0:1], s[2:3]", InstructionKind.INDIRECT),
    (10, "D54B0000 03FE0501 00012345", "v_fma_f32 v0, v1, v2, 0x12345", InstructionKind.VALU),
    (10, "F000010A 00000001 00000003", "image_load v0, [v1, v3], s[0:7] dmask:1 dim:2D", InstructionKind.VMEM),
    (10, "F1989F01 00000004", "image_bvh_intersect_ray v[0:3], v[4:14], s[0:3]", InstructionKind.BVH),
    (11, "BF870000", "s_delay_alu 0", InstructionKind.SILENT),
    (11, "BFA00007", "s_branch 7", InstructionKind.BRANCH),
    (11, "BE804CFF", "s_sendmsg_rtn_b32 s0, 255", InstructionKind.IMMED),
    (11, "CA100102 00000103", "v_dual_mov_b32 v0, v2 :: v_dual_mov_b32 v1, v3", InstructionKind.VALU),
    (11, "CA100102 000000FF 00012345", "v_dual_mov_b32 v0, v2 :: v_dual_mov_b32 v1, 0x12345", InstructionKind.VALU),
    (11, "D6130000 040E04FA FF010101", "v_fma_f32_e64_dpp v0, v1, v2, v3 row_shl:1", InstructionKind.VALU),
    (11, "DC510000 00FC0001", "scratch_load_b32 v0, v1, off", InstructionKind.VMEM),
    (11, "CE100000", "lds_direct_load v0", InstructionKind.LDS),
    (11, "DAB40000 00040201", "ds_bvh_stack_rtn_b32 v0, v1, v2, v[4:7]", InstructionKind.LDS),
    (12, "DB800000 00040201", "ds_bvh_stack_push4_pop1_rtn_b32 v0, v1, v2, v[4:7]", InstructionKind.BVH),
    (12, "BF88FFFE", "s_wait_alu 0xfffe", InstructionKind.SILENT),
    (12, "BFC00000", "s_wait_loadcnt 0", InstructionKind.IMMED),
    (12, "BE804EC1", "s_barrier_signal -1", InstructionKind.IMMED),
    (12, "BF94FFFF", "s_barrier_wait -1", InstructionKind.BARRIER_WAIT),
    (12, "A2800201 00012345", "s_fmaak_f32 s0, s1, s2, 0x12345", InstructionKind.SALU),
    (12, "BFB10000", "s_endpgm_saved", InstructionKind.END),
    (12, "EC05007C 00000000 00000002", "flat_load_b32 v0, v[2:3]", InstructionKind.FLAT),
    (12, "EE05007C 00000000 00000002", "global_load_b32 v0, v[2:3], off", InstructionKind.VMEM),
    (12, "C405007C 00800000 00000000", "buffer_load_b32 v0, off, s[0:3], null", InstructionKind.VMEM),
    (12, "BE804800", "s_set_pc_i64 s[0:1]", InstructionKind.INDIRECT),
    (12, "BF860001", "s_set_vgpr_msb 1", InstructionKind.SILENT),
    (12, "BFBE0001", "s_setprio_inc_wg 1", InstructionKind.SALU),
    (12, "7E003AFE 56789ABC 00001234", "v_mov_b64 v[0:1], 0x123456789abc", InstructionKind.VALU),
    (12, "CF4C8101 03020106 05000000", "v_dual_fma_f32 v0, v1, v2, v3 :: v_dual_mov_b32 v5, v6", InstructionKind.VALU),
    (12, "D0710001 7C000000 7C7C0400", "tensor_load_to_lds s[0:3], s[4:11]", InstructionKind.VMEM),
]


def encoded(words):
    return b"".join(int(word, 16).to_bytes(4, "little") for word in words.split())


@pytest.mark.parametrize(("generation", "words", "text", "kind"), INSTRUCTIONS)
def test_encoding_and_text_give_the_same_class(generation, words, text, kind):
    code = encoded(words)
    assert decode(bytes(4) + code + b"\xff" * 16, 4, generation) == (kind, len(code), Statement(text).branch_offset)
    assert decode(code, 0, generation).length == len(code)
    assert kind_of_mnemonic(mnemonic_of(text), generation) is kind


@pytest.mark.parametrize(
    ("generation", "words"), [row[:2] for row in INSTRUCTIONS if row[3] != InstructionKind.SCALED_MATRIX]
)
def test_an_instruction_that_is_cut_off_is_unknown(generation, words):
    assert decode(encoded(words)[:-1], 0, generation) == DecodedInstruction(InstructionKind.UNKNOWN, 4, None)


@pytest.mark.parametrize("generation", GENERATIONS)
def test_what_has_no_format_or_lies_outside_is_unknown(generation):
    for at in (-4, 0, 8, 12):
        assert decode(b"\xff" * 8, at, generation) == DecodedInstruction(InstructionKind.UNKNOWN, 4, None)


@given(st.binary(min_size=4, max_size=24), st.sampled_from(GENERATIONS))
def test_any_bytes_decode_to_whole_words_within_the_code(code, generation):
    kind, length, offset = decode(code, 0, generation)
    assert length in range(4, len(code) + 1, 4)
    assert (offset is not None) == (kind is InstructionKind.BRANCH)


@pytest.mark.parametrize(
    ("text", "offset"),
    [
        ("s_branch 65433", -103),
        ("s_cbranch_scc1 32767", 32767),
        ("s_cbranch_execz 32768", -32768),
        ("s_branch 0", 0),
        ("s_branch -3", -3),
        ("s_branch label_0042", None),
        ("s_cbranch_vccz .LBB0_2", None),
        ("s_nop 3", None),
    ],
)
def test_branch_offsets_are_signed(text, offset):
    assert Statement(text).branch_offset == offset


@pytest.mark.parametrize("text", ["", "  ", ".long 0xffffffff", "; kernel"])
def test_text_that_is_no_instruction_is_unknown(text):
    assert kind_of_mnemonic(mnemonic_of(text), 9) is InstructionKind.UNKNOWN
