"""Live registers, on constructed kernels."""

import pytest

from gpu2perfetto.model.code import Code, CodeRow
from gpu2perfetto.model.register_liveness import NOT_KNOWN
from tests.reports.pattern_kernels import FIRST_PC, profile_of_text

STORE = "global_store_dword v0, v{}, s[0:1]".format


def live(*lines, chip="gfx942", generation=9):
    code = Code.of([CodeRow(1, 4 * number, line) for number, line in enumerate([*lines, "s_endpgm"])])
    return code.live_vgprs(code.on_chip(chip, generation)).tolist()[:-1]


def test_a_value_lives_from_its_write_to_its_last_read():
    assert live("v_mov_b32 v5, 1", "v_mov_b32 v6, 2", "v_add_u32 v5, v5, v6", "s_nop 0", STORE(5)) == [2, 3, 3, 2, 2]


def test_a_register_that_nothing_wrote_is_not_live():
    assert live("s_nop 0", "v_fmac_f32 v5, v6, v7", STORE(5)) == [1, 2, 2]


def test_a_value_lives_round_a_loop_and_along_a_branch():
    assert live("v_mov_b32 v5, 1", STORE(5), "s_nop 0", "s_cbranch_scc1 65533", "s_nop 0") == [2, 2, 2, 2, 0]
    assert live("v_mov_b32 v5, 1", "s_cbranch_scc1 2", "s_nop 0", "v_mov_b32 v5, 2", STORE(5)) == [2, 2, 1, 2, 2]


@pytest.mark.parametrize(
    ("write", "count"),
    [
        ("v_mov_b32 v5, s0", 1),
        ("v_mov_b16 v5.h, s0", 2),
        ("v_writelane_b32 v5, s0, 1", 2),
        ("ds_read_u16_d16_hi v5, v0", 2),
        ("v_mov_b32_dpp v5, v0 row_shr:1 row_mask:0xf bank_mask:0xf", 2),
        ("v_mov_b32_dpp v5, v0 row_shr:1 row_mask:0xf bank_mask:0xf bound_ctrl:1", 1),
        ("v_mov_b32_sdwa v5, v0 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE src0_sel:DWORD", 2),
    ],
)
def test_a_partial_write_ends_no_life(write, count):
    assert live("v_mov_b32 v5, 1", "s_nop 0", write, STORE(5))[1] == count


def test_both_halves_of_a_dual_instruction_read_before_either_writes():
    dual = "v_dual_mov_b32 v5, v6 :: v_dual_mov_b32 v6, v5"
    assert live("v_mov_b32 v5, 1", "v_mov_b32 v6, 1", "s_nop 0", dual, chip="gfx1100", generation=11) == [1, 2, 2, 2]


def test_an_unused_load_holds_its_registers_until_it_is_awaited():
    loads = "global_load_dwordx4 v[4:7], v0, s[0:1]", "global_load_dwordx2 v[8:9], v0, s[0:1]"
    assert live(*loads, "s_waitcnt vmcnt(1)", "s_waitcnt vmcnt(0)", "s_nop 0") == [5, 6, 6, 2, 0]


def test_accumulation_registers_count_where_they_are_taken_from_the_vgprs():
    lines = "v_accvgpr_write_b32 a0, 0", "v_accvgpr_read_b32 v5, a0"
    assert (live(*lines)[0], live(*lines, chip="gfx908")[0]) == (1, 0)


@pytest.mark.parametrize("line", ["", "s_swappc_b64 s[30:31], s[4:5]", "v_movrels_b32 v1, v2", "s_cbranch_scc1 99"])
def test_liveness_is_unknown_around_code_that_could_use_any_register(line):
    assert live("v_mov_b32 v5, 1", "s_cbranch_scc0 0", line, "s_cbranch_scc0 0", STORE(5)) == [NOT_KNOWN] * 5


def test_the_profile_has_the_peak_or_nothing(tmp_path):
    lines = ["v_mov_b32 v5, 1", "global_load_dwordx4 v[8:11], v0, s[0:1]", "s_waitcnt vmcnt(0)", STORE(5)]
    registers = profile_of_text(tmp_path / "known", lines).registers
    assert (registers.peak_live, registers.pc, registers.allocated, registers.to_free) == (6, FIRST_PC + 4, 16, None)
    unknown = profile_of_text(tmp_path / "unknown", [*lines, "v_movrels_b32 v1, v2"])
    assert unknown.registers is None and {row.live_vgprs for row in unknown.listing} == {None}


def test_the_registers_to_free_for_another_wave(tmp_path):
    registers = profile_of_text(tmp_path, ["v_mov_b32 v175, 1", STORE(175)]).registers
    assert (registers.allocated, registers.to_free) == (176, 8)  # three waves fit with 168
