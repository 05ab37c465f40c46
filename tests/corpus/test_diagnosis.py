"""The diagnosis of real captures whose answer is known."""

import json
import os
import re
from collections import Counter
from pathlib import Path

import pytest

from tests.reports.profiles import profile_of_capture

CORPUS = Path(os.environ["GPU2PERFETTO_CORPUS"])
WITH_COSTS = sorted(path.parent for path in CORPUS.glob("[ad]*[ds]/*/*/filenames.json") if "odd" not in str(path))


@pytest.mark.parametrize(
    ("name", "dispatch", "bound"),
    [
        ("amd/gfx942-gemm-million", None, "matrix"),
        ("amd/gfx950-three-dispatches", 1, "valu"),
        ("amd/gfx950-three-dispatches", 5, "memory"),
        ("amd/gfx942-loads", None, "memory"),
        ("amd/gfx950-scaled-mfma-early-json", None, "memory"),
        ("diagnosis/leaves-at-once", None, "no_work"),
        # These have no code in the corpus. In the whole files, their long wait is s_waitcnt vmcnt(0).
        ("rgp/probe_data_deps.rgp", None, "memory"),
        ("rgp/probe_single_wave.rgp", None, "memory"),
    ],
)
def test_the_verdict(name, dispatch, bound):
    profile = profile_of_capture(CORPUS / name, dispatch=dispatch)
    assert profile.verdict.bound == bound
    assert ("reordering" in profile.verdict.text) == (bound in ("matrix", "valu"))
    assert all(0 < row.share <= 1 for row in (*profile.pipes, *profile.loops, *profile.causes) if row.cycles)


def test_flash_attention_has_too_much_vector_work_and_drains_its_loads():
    profile = profile_of_capture(CORPUS / "amd/gfx950-flash-attention")
    gap, exp2, drained, no_ops = profile.causes[:4]
    assert [round(100 * cause.share) for cause in (gap, exp2, drained)] == [20, 14, 11]
    assert (gap.kind, round(100 * profile.main_loop.budget.matrix_ceiling)) == ("matrix_gap", 51)
    assert gap.advice.startswith("Remove") and (no_ops.kind, no_ops.advice) == ("hazard", exp2.advice)
    assert drained.pcs == (0x2CB8, 0x2D90, 0x3C84, 0x3D38)
    assert not any("VGPR" in (cause.advice or "") or ":258" in cause.text for cause in profile.causes)


def test_preshuffle_gemm_reads_lds_one_by_one():
    profile = profile_of_capture(CORPUS / "whole-gpu/preshuffle_gemm_v2")
    cause, pattern = profile.causes[0], profile.patterns[0]
    assert (pattern.kind, cause.pcs, round(100 * cause.share)) == ("serial_reads", pattern.pcs, 29)


def test_a_gap_in_the_main_loop_follows_a_matrix_instruction_of_that_loop():
    profile = profile_of_capture(CORPUS / "diagnosis/fp4-gemm-before")
    gap, loop = profile.causes[1], profile.main_loop
    assert loop.pc <= int(re.search(r"v_mfma\w+ at (0x\w+)", gap.text)[1], 16) <= loop.last_pc


@pytest.mark.parametrize(
    ("name", "collapsed"), [("rmsnorm", True), ("hgemm_splitk", True), ("preshuffle_gemm_v2", False)]
)
def test_collapsed_lines(name, collapsed):
    profile = profile_of_capture(CORPUS / "whole-gpu" / name)
    assert ("collapsed_lines" in [problem.kind for problem in profile.problems]) == collapsed
    assert not collapsed or profile.collapsed_source not in [cause.source for cause in profile.causes]


@pytest.mark.parametrize("folder", WITH_COSTS, ids=lambda folder: f"{folder.parent.name}-{folder.name[-2:]}")
def test_the_reasons_add_up_and_equal_amds_costs(folder):
    profile = profile_of_capture(folder)
    reasons = Counter({row.reason: row.stall for row in profile.reasons})
    assert reasons.total() == profile.totals.stall == sum(row.stall for row in profile.mnemonics)
    assert sum(row.share for row in profile.bounds) == pytest.approx(1)
    code = json.loads((folder / "code.json").read_text())["code"]
    if len(code[0]) > 8:  # early files have no stall column
        for reason, mnemonic in {"barrier": "s_barrier", "nop": "s_nop", "matrix": "v_s?mfma"}.items():
            assert reasons[reason] == sum(row[8] for row in code if re.match(mnemonic, row[0]))
