"""Each pattern on a constructed kernel that has it, and on near misses that must stay silent."""

import json
import re

import pytest
from click.testing import CliRunner

from gpu2perfetto.cli.commands.annotate import annotate
from gpu2perfetto.reports.patterns import RULES
from tests.harness import ROOT
from tests.reports.pattern_kernels import FIRST_PC, patterns_in, profile_of_text

VM, LGKM, BARRIER = "s_waitcnt vmcnt(0)", "s_waitcnt lgkmcnt(0)", "s_barrier"
MFMA = "v_mfma_f32_16x16x16_f16 v[20:23], v[24:25], v[26:27], v[20:23]"
COPY = "buffer_load_dword v1, s[4:7], 0 offen lds"

DRAINED = [COPY, VM, BARRIER, COPY, VM, "s_nop 0", "ds_read_b32 v2, v3"]
SERIAL = ["ds_read_b32 v1, v0", LGKM, "ds_read_b32 v2, v10", LGKM, "ds_read_b32 v3, v11", LGKM]
DEPENDENT = ["global_load_dword v1, v0, s[0:1]", VM, "v_lshlrev_b32 v2, 2, v1", "global_load_dword v3, v2, s[2:3]"]
SCALAR_DEPENDENT = ["s_load_dwordx2 s[2:3], s[0:1], 0x0", LGKM, "s_load_dwordx2 s[4:5], s[2:3], 0x0", LGKM]
SCALAR_DEPENDENT += ["global_load_dword v1, v0, s[4:5]"]
NARROW = ["global_store_dword v0, v1, s[0:1] offset:8", "s_nop 0", "global_store_dword v0, v2, s[0:1] offset:12"]
HALVES = ["ds_read2_b32 v[2:3], v0 offset0:2 offset1:3"]
EXP2 = [
    "v_cmp_gt_f32_e32 vcc, 0xc2fc0000, v1",
    "v_cndmask_b32_e32 v2, 0, v8, vcc",
    "v_add_f32_e32 v1, v1, v2",
    "v_exp_f32_e32 v1, v1",
    "v_cndmask_b32_e32 v2, 0, v9, vcc",
    "v_ldexp_f32 v1, v1, v2",
]
BF16 = ["s_movk_i32 s0, 0x7fff", "v_bfe_u32 v2, v1, 16, 1", "v_add3_u32 v2, v2, v1, s0"]
ADDRESS = ["v_lshl_add_u64 v[0:1], v[0:1], 2, s[0:1]", "global_store_dword v[0:1], v4, off"]


def changed(lines, number, *instead):
    return [*lines[:number], *instead, *lines[number + 1 :]]


@pytest.mark.parametrize(
    ("lines", "kind", "charged"),
    [
        (DRAINED, "drained_lds_load", [4]),
        (SERIAL, "serial_reads", [1, 3, 5]),
        (DEPENDENT, "dependent_load", [1]),
        (SCALAR_DEPENDENT, "dependent_load", [3]),
        (changed(SCALAR_DEPENDENT, 1, LGKM, "s_branch 0"), "dependent_load", [4]),
        (NARROW, "narrow_accesses", [0, 2]),
        (HALVES, "narrow_accesses", [0]),
        (EXP2, "expanded_arithmetic", [0, 1, 2, 4, 5]),
        (changed(EXP2, 2, "v_fma_f32 v1, v1, s9, v2"), "expanded_arithmetic", [0, 1, 4, 5]),
        (BF16, "expanded_arithmetic", [1, 2]),
        (ADDRESS, "expanded_arithmetic", [0]),
    ],
)
def test_a_pattern_is_found(tmp_path, lines, kind, charged):
    assert patterns_in(tmp_path, lines) == [(kind, charged)]


NEAR_MISSES = {
    "the only wait for the copy may be needed": DRAINED[3:],
    "a barrier follows the wait": changed(DRAINED, 5, BARRIER),
    "the newest load goes to registers": changed(DRAINED, 3, COPY, "global_load_dword v9, v0, s[0:1]"),
    "two reads in a row": SERIAL[2:],
    "a barrier between reads": changed(SERIAL, 3, LGKM, BARRIER),
    "matrix work hides a read": changed(SERIAL, 3, MFMA, LGKM),
    "other work hides a read": changed(SERIAL, 3, *["v_mov_b32 v9, v8"] * 4, LGKM),
    "a read's address comes from the last": changed(SERIAL, 2, "v_add_u32 v10, 4, v1", SERIAL[2]),
    "a read runs if the last one says so": changed(SERIAL, 2, "v_cmp_ne_u32 vcc, 0, v1", "s_cbranch_vccz 3", SERIAL[2]),
    "copies into LDS": [COPY, VM] * 3,
    "two reads are in flight": [SERIAL[0], *[SERIAL[2], "s_waitcnt lgkmcnt(1)"] * 4],
    "swizzles": ["ds_swizzle_b32 v1, v0 offset:swizzle(SWAP,1)", LGKM] * 3,
    "spills": ["scratch_load_dword v1, off, off", VM] * 3,
    "reads beside spills": ["global_load_dword v1, v0, s[0:1]", VM, "scratch_store_dword off, v1, off"] * 3,
    "the value is replaced before it is an address": changed(DEPENDENT, 2, DEPENDENT[2], "v_mov_b32 v2, v0"),
    "the address is a store's": changed(DEPENDENT, 3, "global_store_dword v2, v3, s[2:3]"),
    "another lane of a spill": changed(DEPENDENT, 2, "v_writelane_b32 v9, v1, 0", "v_readlane_b32 s2, v9, 4"),
    "a kernel argument": [*SCALAR_DEPENDENT[:2], "global_load_dword v1, v0, s[2:3]"],
    "the span is not aligned": changed(NARROW, 2, "global_store_dword v0, v2, s[0:1] offset:4"),
    "the address changes": changed(NARROW, 1, "v_add_u32 v0, 64, v0"),
    "the lanes change": changed(NARROW, 1, "s_and_saveexec_b64 s[8:9], vcc"),
    "a barrier between accesses": changed(NARROW, 1, BARRIER),
    "the modifiers differ": changed(NARROW, 2, f"{NARROW[2]} nt"),
    "the halves straddle": ["ds_read2_b32 v[2:3], v0 offset0:1 offset1:2"],
    "the halves are 64 apart": ["ds_read2st64_b32 v[2:3], v0 offset1:1"],
    "the author's own compare": changed(EXP2, 0, "v_cmp_gt_f32_e32 vcc, 1.0, v1"),
    "two compares": changed(EXP2, 3, EXP2[3], EXP2[0]),
    "the select scales another value": changed(EXP2, 5, "v_ldexp_f32 v6, v6, v2"),
    "another constant": changed(BF16, 0, "s_movk_i32 s0, 0x7ff"),
    "a flat address": changed(ADDRESS, 1, "flat_store_dword v[0:1], v4"),
    "64-bit data": changed(ADDRESS, 1, "global_store_dwordx2 v[4:5], v[0:1], off"),
    "under 1% of the cycles": [*HALVES, *["v_mov_b32 v9, v8"] * 120],
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_near_miss_is_silent(tmp_path, name):
    assert patterns_in(tmp_path, NEAR_MISSES[name]) == []


def test_instructions_without_their_operands_are_passed_over(tmp_path):
    bare = [line.partition(" ")[0] for line in [*DRAINED, *SERIAL, *DEPENDENT, *NARROW, *EXP2, *BF16, *ADDRESS]]
    assert patterns_in(tmp_path, bare) == []


def test_annotate_marks_patterns_and_live_registers(tmp_path):
    (pattern,) = profile_of_text(tmp_path, SERIAL).patterns
    (capture,) = json.loads(CliRunner().invoke(annotate, [str(tmp_path), "--json"]).output)["captures"]
    assert [row["patterns"] for row in capture["instructions"]] == [[], ["serial_reads"]] * 3 + [[]]
    assert [row["live_vgprs"] for row in capture["instructions"]] == [1] * 6 + [0]
    assert capture["patterns"][0]["pcs"] == list(pattern.pcs) == [FIRST_PC + 4, FIRST_PC + 12, FIRST_PC + 20]
    text = CliRunner().invoke(annotate, [str(tmp_path)]).output
    assert text.count("(pattern 1: serial_reads)") == 3 and pattern.advice in " ".join(text.split())


def test_the_docs_list_every_rule():
    assert set(RULES) <= set(re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/patterns.md").read_text(), re.MULTILINE))
