"""The launch, real time, rates and series, on captures that are built so that the answer is known."""

import csv
import io
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

import gpu2perfetto
from fixtures.builders.folders import Wave, code_rows, write_folder
from gpu2perfetto.analysis.launch import gpu_size
from gpu2perfetto.analysis.rates import MOST_POINTS, busy_cus, memory_traffic
from gpu2perfetto.model import se_reader
from gpu2perfetto.model.chips import CHIPS, chosen_gpu, possible_chips
from gpu2perfetto.model.dispatches import Gpu
from gpu2perfetto.model.matrix_unit import matrix_flops
from gpu2perfetto.model.se_trace import Category
from gpu2perfetto.model.whole_gpu import MeasuredCounters
from gpu2perfetto.reports.profile import ProfileMaker
from gpu2perfetto.reports.whole_gpu_text import three_digits
from tests.harness import invoke
from tests.reports.test_diagnosis import loop, work
from tests.reports.toy_gpu import write_capture

BEGIN, CYCLES, TURNS = 1000, 40_000, 100
MFMA, LOAD = "v_mfma_f32_32x32x16_f16 a[0:15], v[0:3], v[4:7], a[0:15]", "global_load_dwordx4 v[0:3], v[8:9], off"
STEADY = [[0, 10**9], [200_000, 10**9 + 10_000]]  # 2 GHz, so the waves take 20 µs
LOAD_CYCLES = 104  # from a load's issue to the end of its wait


def traced(wave, loads):
    """Give a wave its turns of some loads, a wait for them, and one vector or matrix instruction."""
    rows = []
    for time in range(wave.begin, wave.end, (wave.end - wave.begin) // TURNS):
        rows += [[time + 4 * n, int(Category.FLAT), 0, 4, 1 + n] for n in range(loads)]
        rows += [[time + 4 * loads, int(Category.IMMED), 100, 100, loads + 1]]
        rows += [[time + 4 * loads + 100, int(Category.VALU), 0, 4, loads + 2]]
    return replace(wave, instructions=rows, timeline=[[2, wave.end - wave.begin]])


def capture(folder, spans=None, clock=STEADY, arithmetic=MFMA, loads=1, kernel="k", more=(), **build):
    """Write a capture of one SE. `spans` has the waves of each CU as (begin, end); only the first CU is traced."""
    waves = [
        Wave(BEGIN + begin, BEGIN + end, cu=cu, simd=simd)
        for cu, own in enumerate(spans or [[(0, CYCLES)]] * 8)
        for begin, end in own
        for simd in range(4)
    ]
    waves = [traced(wave, loads) if wave.cu == 0 else wave for wave in waves]
    code = code_rows(kernel, [(text, "") for text in [*[LOAD] * loads, "s_waitcnt vmcnt(0)", arithmetic]])
    samples = clock if isinstance(clock, dict) else {"SE0": clock}
    files = {"realtime.json": {**samples, "metadata": {"frequency": 10**8}}} if clock else {}
    return write_folder(folder, [*waves, *more], code, (kernel, "other"), more=files, **build)


def profile_of(folder, **options):
    (profile,) = gpu2perfetto.report(folder, **options).captures
    return profile


WHOLE, HALF, TWO_ROUNDS = [(0, CYCLES)], [(0, CYCLES // 2)], [(0, CYCLES // 2 - 200), (CYCLES // 2, CYCLES)]


@pytest.mark.parametrize(
    ("spans", "kinds", "busy", "waited"),
    [
        ([WHOLE] * 8, (), 1, False),
        ([WHOLE] * 2, ("few_workgroups",), 0.25, False),
        ([TWO_ROUNDS] * 2, (), 0.25, True),
        ([TWO_ROUNDS] * 2 + [HALF] * 6, ("partial_round",), 0.625, True),
        ([WHOLE] * 2 + [HALF] * 6, ("unequal",), 0.625, False),
        ([[(0, 16_000)]] * 2 + [[(0, 8000)]] * 6, ("short",), 0.625, False),
    ],
)
def test_the_kinds_of_loss(tmp_path, spans, kinds, busy, waited):
    profile = profile_of(capture(tmp_path, spans))
    launch = profile.launch
    assert (launch.cus, launch.kinds, launch.busy, launch.waves_waited) == (8, kinds, approx(busy, abs=0.01), waited)
    assert (launch.text in profile.findings) == (busy < 0.9)
    assert (profile.rates is None) == ("short" in kinds)


def test_the_largest_loss_comes_first(tmp_path):
    few, uneven = (profile_of(capture(tmp_path / name, spans)) for name, spans in (
        ("few", [WHOLE] * 2), ("uneven", [WHOLE] * 6 + [HALF] * 2)))  # fmt: skip
    assert few.findings[0] == few.launch.text and few.verdict.text in few.findings
    assert uneven.findings[:2] == (uneven.verdict.text, uneven.launch.text)
    for flags in ((), ("--brief",)):
        assert (
            invoke("report", tmp_path / "few", *flags).stdout.splitlines()[1].startswith(f"  - {few.launch.text[:40]}")
        )


def test_an_se_with_no_wave_counts(tmp_path):
    launch = profile_of(capture(tmp_path, clock={"SE0": STEADY, "SE1": STEADY})).launch
    assert (launch.cus, launch.cus_used, launch.kinds) == (16, 8, ("few_workgroups",))


def test_rates_are_scaled_to_the_whole_gpu(tmp_path):
    profile = profile_of(capture(tmp_path))
    flops, requested = 32 * TURNS * 2 * 32 * 32 * 16, 32 * TURNS * 64 * 16
    assert (profile.microseconds, profile.clock_mhz) == (approx(20), approx(2000))
    assert (profile.work.matrix_flops, profile.work.requested_bytes) == (flops, requested)
    assert profile.rates.matrix_flops_per_second == approx(flops * 32 / 20e-6)
    assert profile.rates.bytes_per_second == approx(requested * 32 / 20e-6)
    assert profile.rates.matrix_peak_share == approx(TURNS * 32 / CYCLES)
    assert profile.rates.bytes_in_flight == approx(4 * TURNS * 1024 * LOAD_CYCLES / CYCLES)


def test_units_of_work_do_not_change_the_figures(tmp_path, monkeypatch):
    whole = profile_of(capture(tmp_path))
    monkeypatch.setattr(se_reader, "SMALL_SE_INSTRUCTIONS", 1)
    monkeypatch.setattr("gpu2perfetto.pipeline.units.UNIT_INSTRUCTIONS", 100)
    assert (profile_of(tmp_path).rates, profile_of(tmp_path).work) == (whole.rates, whole.work)


def test_a_wgp_counts_as_two_cus(tmp_path):
    folder = capture(tmp_path, [WHOLE] * 4, arithmetic="v_wmma_f32_16x16x16_f16 v[0:7], v[8:15]", generation=11)
    unknown, named = profile_of(folder), profile_of(folder, gpu="RX 7900 XTX")
    assert (unknown.launch.cus, unknown.launch.counted, unknown.rates.matrix_flops_per_second) == (8, False, None)
    assert (named.launch.cus_used, named.launch.cus, named.launch.kinds) == (8, 16, ("few_workgroups",))
    assert named.rates.matrix_flops_per_second == approx(16 * TURNS * 8192 * 6 / 20e-6)


def test_without_a_clock_nothing_is_per_second(tmp_path):
    profile = profile_of(capture(tmp_path, clock=None))
    rates = profile.rates
    assert {profile.microseconds, profile.clock_mhz, rates.matrix_flops_per_second, rates.bytes_per_second} == {None}
    assert rates.memory_roof is None and rates.matrix_peak_share and profile.work


@pytest.mark.parametrize("lost", [Wave(BEGIN, None, cu=3, slot=1), Wave(None, BEGIN + 500, cu=3, slot=1)])
def test_lost_waves_silence_the_launch(tmp_path, lost):
    profile = profile_of(capture(tmp_path, more=[lost]))
    assert {profile.launch, profile.rates, profile.work, profile.microseconds} == {None}


@pytest.mark.parametrize("option", [{"cu": "0"}, {"simd": "1"}, {"range": "0:30000"}])
def test_a_part_of_the_waves_is_no_launch(tmp_path, option):
    profile = profile_of(capture(tmp_path), **option)
    assert profile.launch is None and profile.rates is None and profile.clock_mhz == approx(2000)


def test_two_kernels_that_overlap_are_no_launch(tmp_path):
    assert profile_of(capture(tmp_path, more=[Wave(BEGIN, BEGIN + 500, cu=3, slot=1, kernel=2)])).launch is None


def test_without_text_there_is_no_work(tmp_path):
    (capture(tmp_path) / "code.json").unlink()
    profile = profile_of(tmp_path)
    assert profile.launch and profile.work is None and profile.rates is None


@pytest.mark.parametrize(
    ("loads", "arithmetic", "gpu", "roof"),
    [(1, "v_nop", "MI350X", "at"), (1, MFMA, None, None), (2, "v_nop", "MI350X", "cached"), (1, "v_nop", None, None)],
)
def test_the_memory_roof(tmp_path, loads, arithmetic, gpu, roof):
    profile = profile_of(capture(tmp_path, loads=loads, arithmetic=arithmetic), gpu=gpu)
    assert profile.rates.memory_roof == roof and (profile.findings[0] in profile.speed) == (roof == "at")


def test_measured_traffic_is_preferred_to_requests():
    def roof(read, has_matrix):
        return memory_traffic(150, 10, 100, has_matrix, MeasuredCounters(1, None, read, None, None, "")).roof

    assert [roof(None, False), roof(20, False), roof(45, False), roof(80, True)] == ["cached", "below", None, "at"]


@pytest.mark.parametrize(
    ("gpu", "seen", "size"),
    [
        (Gpu("gfx942", "AMD Instinct MI300X", cus=304, ses=32), 2, (304, 9, "MI300X")),
        (Gpu("gfx942", "AMD Instinct MI300X", cus=38, ses=4), 2, (38, 9, None)),
        (Gpu("gfx942"), 6, (None, 9, None)),
        (Gpu("gfx942"), 5, (None, None, None)),
        (Gpu("gfx1100"), 8, (None, None, None)),
        (chosen_gpu(Gpu("gfx9"), "mi325x", ""), 1, (304, 9, "MI325X")),
        (chosen_gpu(Gpu("gfx9"), "MI300", ""), 9, (None, 9, None)),
        (Gpu("gfx950", "AMD Radeon Graphics"), 1, (256, 8, "MI350X or MI355X")),
    ],
)
def test_the_size_of_the_gpu(gpu, seen, size):
    found = gpu_size(gpu, possible_chips(gpu.name), seen)
    assert (found.cus, found.cus_per_se, found.product and found.product.name) == size


def test_an_se_of_nine_cus_is_not_of_gfx950():
    chips = CHIPS["gfx942"], CHIPS["gfx950"]
    assert [gpu_size(Gpu("gfx9"), chips, seen).cus_per_se for seen in (8, 9)] == [None, 9]


@pytest.mark.parametrize(
    ("mnemonic", "flops"),
    [
        ("v_mfma_f32_32x32x8_f16", 16384),
        ("v_mfma_f32_32x32x4_2b_f16", 16384),
        ("v_mfma_f32_32x32x4f16", 16384),
        ("v_mfma_f64_4x4x4f64", 512),
        ("v_mfma_scale_f32_16x16x128_f8f6f4", 65536),
        ("v_wmma_i32_16x16x16_iu8", 8192),
        ("v_fma_f32", 0),
    ],
)
def test_the_flops_of_an_instruction(mnemonic, flops):
    assert matrix_flops(mnemonic) == flops


def test_older_instructions_of_gfx950_are_named(tmp_path):
    older = "v_mfma_f32_16x16x32_fp8_fp8"
    folder = capture(tmp_path, arithmetic=f"{older} a[0:3], v[0:1], v[2:3], a[0:3]")
    assert [older in " ".join(profile_of(folder, gpu=gpu).speed) for gpu in ("gfx950", "gfx942")] == [True, False]


def series_of(folder, monkeypatch):
    made, folded = [], ProfileMaker.folded
    monkeypatch.setattr(ProfileMaker, "folded", lambda *given: made.append(folded(*given)) or made[-1])
    profile = profile_of(folder)
    return profile, {series.name: series for series in made[-1].series}


def test_the_series_average_to_the_rates(tmp_path, monkeypatch):
    profile, series = series_of(capture(tmp_path, [WHOLE] * 2 + [HALF] * 6), monkeypatch)
    means = {name: each.value[:-1] @ np.diff(each.cycle) / CYCLES for name, each in series.items()}
    rates = {name: approx(getattr(profile.rates, name)) for name in series if hasattr(profile.rates, name)}
    assert len(rates) == 3 and means == {"busy_cus": 5, "clock_mhz": approx(2000), **rates}


def test_a_dip_of_the_clock_is_said_and_drawn(tmp_path, monkeypatch):
    ticks = np.cumsum([10**9, *[10] * 80, *[100] * 50, *[10] * 76])
    profile, series = series_of(capture(tmp_path, clock=[[200 * n, int(t)] for n, t in enumerate(ticks)]), monkeypatch)
    assert profile.microseconds == approx(65) and "200 and 2,000 MHz" in profile.speed[0]
    assert (series["clock_mhz"].value.min(), series["clock_mhz"].value.max()) == (approx(200), approx(2000))


def test_a_long_series_is_bounded():
    begin = np.arange(5000) * 100
    series = busy_cus(begin, begin + 25, 1)
    assert len(series.cycle) == MOST_POINTS and series.value[:-1].mean() == approx(0.25, abs=0.01)


def test_a_sweep_fits_and_has_a_csv_form(tmp_path):
    for number in range(4):
        folder = tmp_path / f"{'a-long-name-' * 6}{number}" / "ui_output_agent_1_dispatch_1"
        capture(folder, [WHOLE] * (2 + 2 * number), kernel=f"={number}é{'x' * 200}")
    table = invoke("report", tmp_path, "--brief").stdout.partition("\n\n")[0].splitlines()
    assert max(map(len, table)) <= 120 and len(set(table)) == 6
    assert all("20.0" in row and "TFLOP/s" in row for row in table[2:])
    rows = list(csv.DictReader(io.StringIO(invoke("report", tmp_path, "--format", "csv").stdout)))
    assert [(row["kernel"][:3], float(row["busy"])) for row in rows] == [(f"'={n}", (n + 1) / 4) for n in range(4)]


def test_the_brief_names_the_command_that_goes_deeper(tmp_path):
    brief = json.loads(invoke("report", capture(tmp_path), "--brief", "--json", "--se", "0").stdout)
    assert brief["next"] == [f"gpu2perfetto report {tmp_path} --se 0"]
    assert brief["captures"][0]["launch"]["busy"] == 1 and brief["captures"][0]["rates"]["bytes_per_second"]


def test_problems_that_need_no_action_are_only_counted(tmp_path):
    capture(tmp_path, clock=None, more=[Wave(BEGIN, BEGIN + 500, se=1)])
    (problem,) = profile_of(tmp_path).problems
    usual, more = invoke("report", tmp_path), invoke("report", tmp_path, "--top", "5")
    assert problem.kind in usual.stderr and "warning" not in usual.stderr and "Problems" not in usual.stdout
    assert "Problems" in more.stdout and problem.message in invoke("info", tmp_path).stderr


def test_agent_files_of_one_chip_name_it(tmp_path):
    capture(tmp_path / "ui_output_agent_1_dispatch_1", arithmetic="v_nop")
    header = "Node_Id,Logical_Node_Id,Agent_Type,Cu_Count,Num_Shader_Banks,Name,Product_Name"
    for prefix in "ab":
        (tmp_path / f"{prefix}_agent_info.csv").write_text(f"{header}\n2,2,GPU,304,32,gfx942,AMD Instinct MI300X\n")
    profile = profile_of(tmp_path)
    assert (profile.gpu, profile.launch.cus, profile.problems) == ("gfx942", 9, ())


@pytest.mark.parametrize(
    ("body", "generation", "unit", "floor"),
    [
        (["matrix"] * 8 + work(80, 9) + ["s_nop 7"] * 2, 9, "matrix unit", 256 / 400),
        (["ds_read_b32 v1, v0 +4"] * 40, 9, "LDS", 40 * 256 * 4 / 128 / 340),
        (work(400, 9), 9, "VALU", 400 / 420),
        (["matrix"] * 20, 9, "matrix unit", 1),
        (["ds_load_b32 v1, v0 +4"] * 40, 11, "LDS", 0),
    ],
)
def test_the_floor_is_said_from_seventy_percent(tmp_path, body, generation, unit, floor):
    folder = write_capture(tmp_path, loop(*body, trips=100), generation)
    verdict = profile_of(folder, gpu="gfx942" if generation == 9 else None).verdict
    said = re.findall(rf"{unit} [a-z ]+ >?(\d+)% of the time that the CU has waves", verdict.text)
    assert list(map(int, said)) == ([approx(100 * floor, abs=1)] if floor >= 0.7 else [])


def test_no_figure_is_rounded_to_nothing():
    assert list(map(three_digits, (1234.5, 12.34, 0.79, 0.0456, 0.0014))) == [
        "1,234",
        "12.3",
        "0.79",
        "0.046",
        "0.0014",
    ]


def test_the_time_of_a_range_is_not_given_as_that_of_the_waves(tmp_path):
    whole, part = (
        profile_of(capture(tmp_path / name), **options) for name, options in (("a", {}), ("b", {"range": "0:4000"}))
    )
    assert (whole.microseconds, part.microseconds) == (approx(20), approx(2))
    assert [re.findall("waves|range", each.speed[0]) for each in (whole, part)] == [["waves"], ["range"]]
