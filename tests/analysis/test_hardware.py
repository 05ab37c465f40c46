"""The hardware model: wait rules, matrix cycles, and occupancy from what the files state or the code shows."""

import numpy as np
import pytest

from gpu2perfetto.analysis.occupancy import limits_on, occupancy_model
from gpu2perfetto.inputs.amd.kernels import with_launch
from gpu2perfetto.model.assembly import Statement
from gpu2perfetto.model.capture import Capture, Kernel
from gpu2perfetto.model.chips import CHIPS, chip_named
from gpu2perfetto.model.code import Code, CodeRow
from gpu2perfetto.model.dispatches import Gpu
from gpu2perfetto.model.matrix_unit import AS_TRACED
from gpu2perfetto.model.wait_rules import Counter, Role, rule_of


@pytest.mark.parametrize(
    ("generation", "text", "counter"),
    [
        (9, "s_buffer_load_dword s0, s[0:3], 0x0", "lgkmcnt"),
        (9, "s_atomic_add s0, s[0:1], 0x0", "lgkmcnt"),
        (9, "s_memtime s[0:1]", "lgkmcnt"),
        (9, "global_atomic_add v0, v1, s[0:1]", "vmcnt"),
        (9, "exp mrt0 v0, v1, v2, v3", "expcnt"),
        (10, "image_store v0, v1, s[0:7] dmask:0x1", "vscnt"),
        (11, "global_atomic_add_u32 v0, v1, s[0:1]", "vscnt"),
        (11, "global_atomic_add_u32 v2, v0, v1, s[0:1] glc", "vmcnt"),
        (12, "flat_atomic_add_u32 v[0:1], v2", "storecnt"),
        (12, "flat_atomic_add_u32 v3, v[0:1], v2 th:TH_ATOMIC_RETURN", "loadcnt"),
        (12, "image_sample v0, v1, s[0:7], s[8:11]", "samplecnt"),
        (12, "image_bvh_intersect_ray v[0:3], v4", "bvhcnt"),
        (12, "ds_bvh_stack_push4_pop1_rtn_b32 v0", "dscnt"),
        (12, "s_buffer_prefetch_data s[0:3], 0x0, null, 0", None),
    ],
)
def test_the_counter_that_an_instruction_joins(generation, text, counter):
    rule = rule_of(Statement(text), generation)
    assert (Counter(rule.counter).name if rule.role else None) == counter


@pytest.mark.parametrize(
    ("generation", "text", "limits"),
    [
        (9, "s_waitcnt vmcnt(2) expcnt(0) lgkmcnt(1)", {"vmcnt": 2, "expcnt": 0, "lgkmcnt": 1}),
        (10, "s_waitcnt_vscnt null, 0x3", {"vscnt": 3}),
        (10, "s_waitcnt_vscnt s4, 0x0", {}),
        (12, "s_wait_loadcnt_dscnt 0x101", {"loadcnt": 1, "dscnt": 1}),
        (12, "s_wait_storecnt_dscnt 0x3f02", {"storecnt": 63, "dscnt": 2}),
        (11, "s_wait_idle", "all"),
        (12, "s_waitcnt vmcnt(5)", "all"),
    ],
)
def test_the_limits_of_a_wait(generation, text, limits):
    rule = rule_of(Statement(text), generation)
    assert ("all" if rule.role == Role.WAIT_FOR_ALL else {c.name: limit for c, limit in rule.limits}) == limits


def code_of(*texts, function="k"):
    return Code.of([CodeRow(1, 4 * at, text, function=function) for at, text in enumerate(texts)])


@pytest.mark.parametrize(
    ("chip", "texts", "cycles"),
    [
        ("gfx11", ["v_wmma_f32_16x16x16_f16 v[0:7]"], 32),
        ("gfx1100", ["v_wmma_i32_16x16x16_iu4 v[0:7]"], 16),
        ("gfx12", ["v_wmma_f32_16x16x16_f16 v[0:7]"], AS_TRACED),
        ("gfx9", ["v_mfma_f64_16x16x4_f64 v[0:7]"], 32),
        ("gfx9", ["v_mfma_f64_16x16x4_f64 v[0:7]", "v_bitop3_b32 v0"], 64),
    ],
)
def test_matrix_cycles_follow_the_chip(chip, texts, cycles):
    assert code_of(*texts).on_chip(chip, chip_named(chip).generation).matrix_cycles[0] == cycles


@pytest.mark.parametrize(
    ("chip", "resources", "waves"),
    [
        ("gfx1100", {"vgprs": 128}, 10),
        ("gfx1100", {"vgprs": 128, "wave_size": 64}, 5),
        ("gfx1030", {"vgprs": 72}, 12),
        ("gfx1250", {"vgprs": 16, "lds_bytes": 160 * 1024}, 4),
        ("gfx9-4-generic", {"vgprs": 128}, 4),
    ],
)
def test_waves_on_a_simd(chip, resources, waves):
    assert min(limits_on(CHIPS[chip], {"lds_bytes": 0, "workgroup_size": 256} | resources).values()) == waves


def test_vgpr_blocks_differ_by_chip_and_wave_size():
    assert [chip_named(name).vgprs_in_blocks(4) for name in ("gfx908", "gfx9", "gfx11", "mi400")] == [16, 32, 32, 64]
    assert with_launch({"vgprs": 16, "wave_size": 64}, {"vgprs": 32, "lds_bytes": 512})["vgprs"] == 16


def model(chip, code, hits=None, **resources):
    generation = chip_named(chip).generation
    capture = Capture("", 0, 0, "", "raw", generation, Gpu(chip), [Kernel("k", "k")], [], None, resources=resources)
    return occupancy_model(capture, code, hits)


def test_registers_are_estimated_from_the_kernels_code():
    code = code_of("v_mfma_f32_16x16x16_f16 a[0:127], v[32:33], v[4:5], 0", "s_mov_b32 s20, 0")
    estimate = model("gfx9", code)
    assert (estimate.chip, estimate.resources) == ("gfx9", {"vgprs": 168, "sgprs": 32, "lds_bytes": 0})
    assert (set(estimate.estimated), estimate.limited_by, estimate.limits["VGPRs"]) == (
        {*estimate.resources},
        "VGPRs",
        3,
    )
    assert model("gfx9", code, vgprs=256).estimated == ("sgprs", "lds_bytes")
    both = Code.of([*code.rows, *code_of("v_mov_b32 v7, 0", function="small").rows])
    assert model("gfx9", both, np.array([0, 0, 1])).resources["vgprs"] == 8


def test_a_limit_that_depends_on_the_chip_is_known_only_if_the_code_tells_the_chip():
    launch = {"vgprs": 32, "lds_blocks": 64, "workgroup_size": 256}
    assert model("gfx9", code_of("ds_read_b32 v0, v1"), **launch | {"lds_blocks": 0}).limited_by == "wave slots"
    stated = model("gfx9", code_of("ds_read_b32 v0, v1"), vgprs=32, lds_bytes=32768, workgroup_size=256)
    assert (stated.unknown, stated.limited_by) == (("LDS",), None)
    told = model("gfx9", code_of("ds_read_b64_tr_b16 v[0:1], v2"), **launch)
    assert (told.chip, told.estimated[0], told.resources["lds_bytes"]) == ("gfx950", "chip", 81920)
    assert (told.limited_by, told.limits["LDS"]) == ("LDS", 2)


def test_wave64_is_told_by_the_lane_masks():
    estimate = model("gfx1100", code_of("s_and_saveexec_b64 s[0:1], vcc", "v_mov_b32 v127, 0"), vgprs=256)
    assert (estimate.resources["vgprs"], estimate.limits["VGPRs"]) == (128, 5)
    assert model("gfx1100", code_of("s_and_saveexec_b32 s0, vcc_lo", "v_mov_b32 v127, 0")).limits["VGPRs"] == 10


def test_nothing_is_estimated_from_code_with_no_text():
    estimate = model("gfx942", code_of("v_mov_b32 v7, 0", ""))
    assert (estimate.resources, estimate.limited_by) == ({}, None)
