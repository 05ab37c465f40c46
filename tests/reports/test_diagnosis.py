"""The verdict and the causes, on constructed kernels with a known answer."""

import json

import numpy as np
import pytest

from fixtures.builders.folders import Wave, code_rows, write_folder, write_json
from gpu2perfetto.model.operations import bytes_per_lane
from gpu2perfetto.model.se_trace import Category
from gpu2perfetto.reports.diagnosis.executed import whole_numbers
from tests.reports.profiles import profile_of_capture
from tests.reports.toy_gpu import FIRST_PC, ToyCu, write_capture

ADD, LOAD, STORE = "v_add_f32 v0, v0, v1", "global_load_dwordx4 v[4:7], v0", "global_store_dword v0, v1"
GENERATIONS = pytest.mark.parametrize("generation", [9, 11, 12])


def loop(*body, trips=20):
    return [*body, f"s_cbranch_scc1 0 *{trips}:0", STORE]


def work(cycles, generation):
    return [ADD] * (cycles // (4 if generation == 9 else 1))


def pc(line):
    return FIRST_PC + 4 * line


# Each gives a program, and has the waves on a SIMD, the bound, and the kind and the line of the first cause.
PLANTED = {
    "vector arithmetic": (lambda g: loop(*work(200, g)), 4, "valu", "arithmetic", None),
    "scalar arithmetic": (lambda g: loop(*["s_add_i32 s0, s0, 1"] * 100), 2, "scalar", "arithmetic", None),
    "early wait": (lambda g: loop(f"{LOAD} !700", "wait vm", *work(60, g)), 1, "memory", "early_wait", 1),
    "early LDS wait": (lambda g: loop("ds_read_b32 v1, v0 !128", "wait lds", ADD), 1, "lds", "early_wait", 1),
    "scalar wait": (lambda g: loop("s_load_dword s1, s[2:3] !300", "wait scalar"), 1, "scalar_memory", "early_wait", 1),
    "slow memory": (lambda g: loop(f"{LOAD} !6000", "wait vm", ADD), 8, "memory", "slow_memory", 1),
    "few waves": (lambda g: loop("wait vm", f"{LOAD} !1100", *work(360, g)), 1, "memory", "few_waves", 0),
    "loads cannot issue": (lambda g: loop(ADD, f"{LOAD} +300"), 1, "memory", "memory_issue", 1),
    "slow LDS": (lambda g: loop(ADD, "ds_write_b32 v0, v1 +200"), 1, "lds", "lds_issue", 1),
    "no-ops": (lambda g: loop(ADD, *["s_nop 15"] * 8, ADD), 1, "valu", "hazard", 1),
    "spills": (lambda g: loop("scratch_load_dword v1, off !500", "wait vm", ADD), 1, "memory", "spill", 0),
    "matrix gap": (lambda g: loop("matrix", *work(300, g), "matrix"), 1, "valu", "matrix_gap", None),
    "last stores": (lambda g: [ADD, f"{STORE} !900"], 1, "memory", "last_stores", 2),
    "branches": (lambda g: loop(ADD, trips=200), 1, "scalar", "fetch", 1),
    "dependency": (lambda g: loop(ADD, f"{ADD} +90"), 1, "valu", "dependency", 1),
    "uneven work": (lambda g: loop("barrier", *[f"{ADD} @2"] * 300), 1, "valu", "barrier", 0),
    "late loads": (lambda g: loop(f"{LOAD} !900 @2", "wait vm @2", "barrier"), 1, "memory", "early_wait", 1),
}


@GENERATIONS
@pytest.mark.parametrize("name", PLANTED)
def test_the_planted_cause_comes_first(name, generation, tmp_path):
    program, slots, bound, kind, line = PLANTED[name]
    profile = profile_of_capture(write_capture(tmp_path, program(generation), generation, slots))
    cause, waves = profile.causes[0], ToyCu(program(generation), generation, slots).run()
    assert (profile.verdict.bound, cause.bound, cause.kind) == (bound, bound, kind)
    assert line is None or (cause.pc, cause.source) == (pc(line), f"/src/toy.hip:{line + 1}")
    last_end = {wave.simd: wave.end for wave in sorted(waves, key=lambda wave: wave.end)}
    assert 0 <= cause.cycle < profile.cycles
    assert sum(row.cycles for row in profile.bounds) == profile.simd_cycles == sum(last_end.values()) - 4 * 100
    assert sum(each.cycles for each in profile.causes) <= profile.simd_cycles + len(profile.causes)
    assert sum(row.stall for row in profile.reasons) == profile.totals.stall


@GENERATIONS
def test_a_kernel_that_feeds_the_matrix_unit_is_bound_by_it_however_long_its_waves_stall(generation, tmp_path):
    program = loop(f"{LOAD} !300", *["matrix"] * 16, "wait vm", "barrier")
    profile = profile_of_capture(write_capture(tmp_path, program, generation, slots=2))
    assert profile.totals.stall > profile.simd_cycles / 2
    assert profile.verdict.bound == "matrix" and profile.verdict.share > 0.95
    assert not any(cause.share > 0.03 for cause in profile.causes)


@GENERATIONS
def test_a_barrier_passes_its_cost_to_what_held_the_last_wave(generation, tmp_path):
    folder = write_capture(tmp_path, loop(f"{LOAD} !900 @2", "wait vm @2", "barrier"), generation)
    profile = profile_of_capture(folder)
    assert profile.verdict.share > 0.95
    assert "barriers such as 0x1008 (toy.hip:3)" in profile.causes[0].text
    assert "always the one in SIMD 2 slot 0" in profile.causes[0].text
    without_it = profile_of_capture(folder, simd="0-1")
    assert without_it.verdict.bound == "barrier" and "not traced" in without_it.causes[0].title


def test_a_barrier_of_two_rows_is_one_barrier(tmp_path):
    """From AMD's decoder 0.1.7, the arrival is a message of its own."""
    folder = write_capture(tmp_path, loop(f"{LOAD} !900 @2", "wait vm @2", "barrier"))
    expected = profile_of_capture(folder).bounds
    for path in folder.glob("se*_sm*.json"):
        document, rows = json.loads(path.read_text()), []
        for time, category, stall, duration, line in document["wave"]["instructions"]:
            split = [[time, Category.MESSAGE, 0, 4, line], [time + 4, category, stall - 4, duration - 4, line]]
            rows += split if line == 3 else [[time, category, stall, duration, line]]
        document["wave"]["instructions"] = rows
        write_json(path, document)
    assert profile_of_capture(folder).bounds == expected


def test_an_early_wait_is_timed_and_charged_to_its_loads(tmp_path):
    profile = profile_of_capture(write_capture(tmp_path, loop(f"{LOAD} !700", ADD, ADD, "wait vm")))
    (wait,) = profile.waits
    assert (wait.lead.median, wait.lead.p90, wait.stalls.median, wait.stalls.p90) == (8, 8, 692, 692)
    assert "issued 8 cycles earlier, and the wait stalls for 692" in profile.causes[0].text
    charged = {line.source: line.waited_for for line in profile.source_lines if line.waited_for}
    assert charged == {"/src/toy.hip:1": wait.stall}


@pytest.mark.parametrize(("stall", "reason"), [(60, "lds_wait"), (1500, "vmem_wait")])
def test_a_wait_for_two_kinds_takes_the_one_that_explains_its_length(stall, reason, tmp_path):
    texts = [LOAD, "ds_read_b32 v1, v0", "s_waitcnt vmcnt(0) lgkmcnt(0)"]
    rows = [[0, Category.FLAT, 0, 4, 1], [2000, Category.LDS, 0, 4, 2], [2004, Category.IMMED, stall, stall, 3]]
    write_folder(tmp_path, [Wave(0, 4000, instructions=rows)], code_rows("k", [(text, "") for text in texts]))
    assert [(row.reason, row.stall) for row in profile_of_capture(tmp_path).reasons] == [(reason, stall)]


@GENERATIONS
def test_the_budget_of_an_iteration_adds_up(generation, tmp_path):
    body = [f"{LOAD} !500", "ds_read_b64 v[0:1], v2", "wait vm", "matrix", *work(40, generation), "barrier"]
    program = ["s_mov_b32 s0, 0", *body, "s_cbranch_scc1 0 *50:1", STORE]
    profile = profile_of_capture(write_capture(tmp_path, program, generation))
    main, lanes = profile.main_loop, 64 if generation == 9 else 32
    assert (main.pc, main.count, main.entries) == (pc(1), 200, 4)
    assert sum(main.budget.cycles.values()) == pytest.approx(main.mean, rel=0.005)
    assert next(iter(main.budget.cycles)) == "vmem_wait" and main.budget.cycles["barrier"] == 8
    assert (main.budget.matrix_cycles, main.budget.bytes_loaded, main.budget.lds_bytes) == (32, 16 * lanes, 8 * lanes)
    assert main.budget.mix["valu"] == len(work(40, generation))
    assert [phase.phase for phase in profile.phases] == ["before", "in", "after"]
    assert sum(phase.cycles for phase in profile.phases) == profile.simd_cycles


def test_a_budget_keeps_loaded_and_stored_bytes_apart(tmp_path):
    budget = profile_of_capture(write_capture(tmp_path, loop(LOAD, STORE, "ds_read_b64 v[0:1], v2"))).main_loop.budget
    assert (budget.bytes_loaded, budget.bytes_stored, budget.lds_bytes) == (16 * 64, 4 * 64, 8 * 64)


@pytest.mark.parametrize(("trips", "length", "head"), [(10, 25, 100), (2, 145, 0)])
def test_an_inner_loop_with_most_of_the_cycles_is_the_main_one_if_it_iterates_often(trips, length, head, tmp_path):
    outer = [*[ADD] * 100, *[ADD] * length, f"s_cbranch_scc1 0 *{trips}:100", "s_cbranch_scc1 0 *2:0"]
    assert profile_of_capture(write_capture(tmp_path, [*outer, STORE])).main_loop.pc == pc(head)


def test_a_smaller_loop_beside_the_largest_is_not_the_main_one(tmp_path):
    program = [*[ADD] * 20, "s_cbranch_scc1 0 *10:0", *[ADD] * 16, "s_cbranch_scc1 0 *10:21", STORE]
    assert profile_of_capture(write_capture(tmp_path, program)).main_loop.pc == pc(0)


def test_the_largest_remainders_round_up():
    assert whole_numbers(np.array([0.1, 9.6, 5.3]), 15).tolist() == [0, 10, 5]


def running(lines, **place):
    """A wave that runs these lines, ten cycles each."""
    steps = zip(lines, [*lines[1:], lines[-1] + 1], strict=True)
    kinds = [Category.VALU if following == line + 1 else Category.JUMP for line, following in steps]
    rows = [[10 * n, kind, 0, 10, line] for n, (line, kind) in enumerate(zip(lines, kinds, strict=True))]
    return Wave(0, 10 * len(lines), instructions=rows, **place)


def test_a_jump_back_from_out_of_line_code_is_no_loop(tmp_path):
    turn, detour = [4, 5, 6, 7], [4, 5, 11, 12, 6, 7]
    lines = [1, 2, 9, 10, 3, *turn, *detour, *turn, *detour, 8]
    write_folder(tmp_path, [running(lines)], code_rows("k", [(ADD, "")] * 12))
    profile = profile_of_capture(tmp_path)
    assert [(loop.pc, loop.count, loop.cycles) for loop in profile.loops] == [(pc(3), 4, 200)]
    assert [(phase.phase, phase.cycles) for phase in profile.phases] == [("before", 50), ("in", 200), ("after", 10)]


def test_waves_that_leave_at_once_are_set_apart(tmp_path):
    code = code_rows("k", [(ADD, "")] * 398 + [(STORE, ""), ("s_endpgm", "")])
    whole, early = list(range(1, 401)), [1, 2, 400]
    waves = [running(whole), running(whole, simd=1), *(running(early, simd=2, slot=slot) for slot in range(3))]
    profile = profile_of_capture(write_folder(tmp_path / "some", waves, code))
    assert [(g.waves, g.instructions, g.cycles, g.left_early) for g in profile.wave_groups] == [
        (2, 400, 4000, False),
        (3, 3, 30, True),
    ]
    assert profile.verdict.bound == "valu" and any("3 of the 5 traced waves leave" in text for text in profile.findings)
    profile = profile_of_capture(write_folder(tmp_path / "all", waves[2:], code))
    assert (profile.verdict.bound, profile.causes) == ("no_work", ()) and "--att-target-cu" in profile.verdict.text


def test_a_short_kernel_that_runs_whole_did_work(tmp_path):
    assert profile_of_capture(write_capture(tmp_path, [f"{LOAD} !500", "wait vm", STORE])).verdict.bound == "memory"


def test_empty_simds_count(tmp_path):
    waves = ToyCu(loop(*["matrix"] * 16), 9, 1).run()[:1]
    code = code_rows(
        "k", [("v_mfma_f32_32x32x8_f16 a[0:15]", "")] * 16 + [("s_branch 0", ""), (STORE, ""), ("s_endpgm", "")]
    )
    profile = profile_of_capture(write_folder(tmp_path, waves, code))
    assert profile.occupancy.mean == 0.25 and profile.verdict.bound == "matrix"
    assert any("empty for 75%" in text for text in profile.findings)


def test_two_waves_that_issue_together_keep_the_pipe_busy_once(tmp_path):
    waves = [running(list(range(1, 11)), slot=slot) for slot in range(2)]
    profile = profile_of_capture(write_folder(tmp_path, waves, code_rows("k", [(ADD, "")] * 10)))
    assert [(pipe.pipe, pipe.cycles, pipe.share) for pipe in profile.pipes] == [("VALU", 100, 1)]


@pytest.mark.parametrize("latency", [700, 15_000, 1_000_000])
def test_with_no_code_a_wait_after_a_load_is_for_memory_and_the_verdict_says_that_it_guesses(tmp_path, latency):
    write_folder(tmp_path, ToyCu(loop(f"{LOAD} !{latency}", "wait vm", ADD), 9, 1).run())
    profile = profile_of_capture(tmp_path)
    assert profile.verdict.bound == "memory" and "guessed" in profile.verdict.text
    assert [row.reason for row in profile.reasons] == ["other"] and profile.causes[0].pc is None


def test_with_no_code_a_long_wait_after_the_loads_were_waited_for_is_taken_for_a_barrier(tmp_path):
    program = [f"{LOAD} !700", "wait vm", f"{ADD} +30000 @1", "barrier", STORE]
    write_folder(tmp_path, ToyCu(program, 9, 1).run())
    profile = profile_of_capture(tmp_path)
    assert "barrier" in [row.bound for row in profile.bounds if row.share > 0.4]
    assert any("no recent memory instruction explains it" in cause.text for cause in profile.causes)


@pytest.mark.parametrize(
    ("mnemonic", "size"),
    [
        ("global_load_dwordx4", 16),
        ("buffer_load_ushort", 2),
        ("global_load_b96", 12),
        ("global_load_u8", 1),
        ("global_store_short_d16_hi", 2),
        ("ds_read2st64_b64", 16),
        ("ds_load_2addr_b32", 8),
        ("ds_read_b64_tr_b16", 8),
        ("buffer_load_format_xyz", 12),
        ("buffer_load_format_d16_xyzw", 8),
        ("buffer_load_d16_format_xy", 4),
        ("buffer_inv", 0),
    ],
)
def test_bytes_per_lane(mnemonic, size):
    assert bytes_per_lane(mnemonic) == size
