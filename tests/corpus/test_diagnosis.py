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


def test_flash_attention_waits_right_after_its_loads():
    profile = profile_of_capture(CORPUS / "amd/gfx950-flash-attention")
    texts = {row.pc: row.text for row in profile.instructions}
    waits = [cause for cause in profile.causes[:3] if cause.kind == "early_wait"]
    assert [texts[cause.pc] for cause in waits] == ["s_waitcnt vmcnt(0)"]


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
