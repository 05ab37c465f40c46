"""Patterns and live registers on real captures."""

import os
from pathlib import Path

import pytest

import gpu2perfetto
from tests.reports.profiles import profile_of_capture

CORPUS = Path(os.environ["GPU2PERFETTO_CORPUS"])
SETS = sorted({path.parents[1] for path in CORPUS.glob("*/*/ui_output*/code.json") if "odd" not in str(path)})


def patterns_of(profile):
    return {pattern.kind: pattern for pattern in profile.patterns}


def test_flash_attention():
    profile = profile_of_capture(CORPUS / "amd/gfx950-flash-attention")
    drained, exp2 = map(patterns_of(profile).get, ("drained_lds_load", "expanded_arithmetic"))
    assert (drained.pcs, round(drained.share, 2)) == ((0x2CB8, 0x2D90, 0x3C84, 0x3D38), 0.11)
    assert (len(exp2.pcs), round(exp2.share, 2)) == (66 * 5, 0.14)
    assert (profile.registers.peak_live, profile.registers.allocated, profile.registers.to_free) == (237, 248, 80)


def test_the_drained_loads_of_a_short_kernel():
    profile = profile_of_capture(CORPUS / "amd/gfx950-32se-counters")
    assert patterns_of(profile)["drained_lds_load"].pcs == (0x19DC, 0x1ABC)


@pytest.mark.parametrize("name", ["whole-gpu/hgemm_splitk", "diagnosis/fp4-gemm-before", "whole-gpu/rmsnorm"])
def test_needed_waits_match_nothing(name):
    assert profile_of_capture(CORPUS / name).patterns == ()


def test_serial_reads_without_conflicts():
    profile = profile_of_capture(CORPUS / "whole-gpu/preshuffle_gemm_v2")
    assert [(pattern.kind, round(pattern.share, 2)) for pattern in profile.patterns] == [("serial_reads", 0.29)]
    assert profile.registers.peak_live == 83


@pytest.mark.parametrize("folder", SETS, ids=lambda folder: folder.name)
def test_no_peak_is_above_its_allocation(folder):
    for profile in gpu2perfetto.report(folder).captures:
        if profile.registers:
            assert profile.registers.peak_live <= profile.registers.allocated
        else:  # the one kernel branches to code that its capture lacks
            assert not profile.listing or folder.name == "gfx942-gemm-million"


@pytest.mark.parametrize("name", ["gfx950-flash-attention", "gfx950-32se-counters"])
def test_conflicts_that_the_addresses_confirm(name):
    profile = profile_of_capture(CORPUS / "amd" / name)
    charged = {row.text.split()[0] for row in profile.listing if row.pc in patterns_of(profile)["lds_conflicts"].pcs}
    assert charged == {"ds_read_b128", "s_waitcnt"}
