"""The launch, time and rates of real captures, against figures that were worked out apart from this code."""

import os
import shutil
from functools import cache
from pathlib import Path

import pytest
from pytest import approx

import gpu2perfetto
from gpu2perfetto.reports.pages import page
from gpu2perfetto.reports.report_sections import sections
from gpu2perfetto.reports.sweep import sweep_section

CORPUS = Path(os.environ["GPU2PERFETTO_CORPUS"])
LAUNCHES = [
    ("whole-gpu/preshuffle_gemm_v2", 10, 32, 0.31, ("few_workgroups",)),
    ("whole-gpu/hgemm_splitk", 11, 32, 0.31, ("few_workgroups", "short")),
    ("diagnosis/fp4-gemm-before", 32, 32, 0.82, ("partial_round",)),
    ("amd/gfx950-flash-attention", 32, 32, 0.80, ("unequal",)),
    ("amd/gfx942-loads", 9, 9, 0.99, ()),
    ("amd/gfx942-gemm-million", 9, 9, 0.94, ()),
    ("amd/gfx1200-tinygrad-gemm", 64, 64, 0.98, ("short",)),
    ("diagnosis/leaves-at-once", 32, 32, 0.91, ("leave_at_once", "short")),
]


@cache
def profile_of(name):
    return gpu2perfetto.report(CORPUS / name).captures[0]


@pytest.mark.parametrize(("name", "used", "cus", "busy", "kinds"), LAUNCHES)
def test_the_launch(name, used, cus, busy, kinds):
    launch = profile_of(name).launch
    assert (launch.cus_used, launch.cus, round(launch.busy, 2), launch.kinds) == (used, cus, busy, kinds)


@pytest.mark.parametrize("name", ["preshuffle_gemm_v2", "hgemm_splitk"])
def test_too_few_workgroups_come_first(name):
    profile = profile_of(f"whole-gpu/{name}")
    assert profile.findings[0] == profile.launch.text and not profile.launch.waves_waited


def test_time_and_rates():
    attention, gemm = profile_of("amd/gfx950-flash-attention"), profile_of("amd/gfx942-gemm-million")
    assert (round(attention.microseconds, 1), round(attention.clock_mhz)) == (84.9, 2079)
    assert attention.rates.matrix_flops_per_second == approx(432e12, rel=0.02)
    assert round(gemm.rates.matrix_peak_share, 2) == 0.81
    assert (gemm.microseconds, gemm.rates.matrix_flops_per_second, gemm.rates.bytes_per_second) == (None, None, None)
    assert profile_of("diagnosis/fp4-gemm-before").rates.bytes_in_flight == approx(18 * 1024, abs=512)


def test_the_memory_roof():
    quant = profile_of("whole-gpu/quant")
    assert (quant.rates.memory_roof, round(quant.rates.bandwidth_share, 2)) == ("at", 1.05)
    assert quant.findings[0] == quant.speed[0]
    assert profile_of("amd/gfx942-loads").rates.memory_roof == "cached"
    assert profile_of("whole-gpu/rmsnorm").rates is None


def test_a_cut_capture_has_no_launch_figures(tmp_path):
    for stream in (CORPUS / "amd/gfx942-loads").rglob("*.att"):
        os.truncate(shutil.copyfile(stream, tmp_path / stream.name), stream.stat().st_size * 3 // 10)
    (profile,) = gpu2perfetto.report(tmp_path).captures
    assert profile.waves and (profile.launch, profile.rates, profile.microseconds) == (None, None, None)


def test_an_rgp_file_counts_its_cus():
    launch = profile_of("rgp/probe_four_wave.rgp").launch
    assert (launch.cus, launch.counted) == (96, True)


def test_reports_and_sweeps_fit():
    profiles = [profile_of(name) for name, *_ in LAUNCHES]
    assert max(len(list(page(sections(profile, None), False))) for profile in profiles) < 100
    assert max(map(len, page([sweep_section(profiles)], False))) <= 120
