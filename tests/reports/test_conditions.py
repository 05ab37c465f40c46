"""Each figure and each optional sentence of a diagnosis, on a kernel that meets its condition and one that does not."""

import re
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from fixtures.builders.folders import Wave, code_rows, write_folder
from gpu2perfetto.analysis.histogram import Histogram
from gpu2perfetto.analysis.occupancy import LDS, VGPRS, WAVE_SLOTS, OccupancyModel
from gpu2perfetto.analysis.residency import Residency
from gpu2perfetto.model.se_trace import Category
from gpu2perfetto.model.whole_gpu import Rates
from gpu2perfetto.reports.diagnosis import advice
from gpu2perfetto.reports.diagnosis.causes import causes_of
from gpu2perfetto.reports.diagnosis.evidence import limiting_resource
from gpu2perfetto.reports.diagnosis.verdict import loop_finding, occupancy_finding
from tests.reports.profiles import profile_of_capture
from tests.reports.test_advice import LATE_WAIT, READ, WRITE, cited
from tests.reports.test_diagnosis import ADD, LOAD, STORE, loop, pc, work
from tests.reports.toy_gpu import write_capture


def percentages(text):
    return [int(number) for number in re.findall(r"(\d+)%", text)]


def of_kind(profile, kind):
    return next((cause for cause in profile.causes if cause.kind == kind), None)


@pytest.mark.parametrize(("nops", "is_a_cause"), [(1, False), (3, True)])
def test_a_cause_has_at_least_a_hundredth_of_the_cycles(run, nops, is_a_cause):
    cause = of_kind(run(loop(*work(600, 9), *["s_nop 0"] * nops, ADD)), "hazard")
    assert (cause is not None) == is_a_cause


def test_a_bound_has_lost_the_cycles_in_which_no_work_was_done(run):
    bounds = {row.bound: (row.cycles, row.lost) for row in run(loop(ADD, f"{ADD} +92", trips=10)).bounds}
    assert bounds["valu"] == (4 * 10 * 100, 4 * 10 * 92)


def test_the_work_of_a_late_wave_is_lost_on_the_simds_that_wait_for_it(run):
    valu = run(loop(*[f"{ADD} @2"] * 100, "barrier", trips=10)).bounds[0]
    assert (valu.bound, valu.cycles - valu.lost) == ("valu", 10 * 400) and valu.lost == approx(3 * 10 * 400, rel=0.02)


def test_the_verdict_names_the_other_bounds_from_a_twentieth(run):
    def shares(latency):
        profile = run(loop(*work(1000, 9), f"{LOAD} !{latency}", "wait vm"))
        return percentages(profile.verdict.text.partition(". ")[0]), [round(100 * row.share) for row in profile.bounds]

    (few, all_few), (more, all_more) = shares(20), shares(200)
    assert (few, more) == (all_few[:1], all_more[:2])


@pytest.mark.parametrize(("latency", "is_said"), [(40, False), (900, True)])
def test_the_time_at_barriers_is_said_from_a_tenth(run, latency, is_said):
    profile = run(loop(f"{LOAD} !{latency} @2", "wait vm @2", "barrier", *work(600, 9)))
    assert ("at barriers" in profile.verdict.text) == is_said


@pytest.mark.parametrize(("others", "is_said"), [(0, True), (40, False)])
def test_a_cause_says_if_a_tenth_of_it_falls_on_waves_at_barriers(run, others, is_said):
    own = [f"{LOAD} !900", "wait vm"] * others
    cause = run(loop(f"{LOAD} !900 @2", "wait vm @2", "barrier", *own, trips=2)).causes[0]
    assert ("other waves" in cause.text) == is_said


@pytest.mark.parametrize(("first", "second", "usually"), [(8, 2, [80]), (5, 5, [])])
def test_the_last_wave_is_named_only_if_it_is_usually_the_same(evidence_of, first, second, usually):
    evidence = evidence_of(loop(ADD, "barrier"))
    late_waves = evidence.executed.sums.late_waves = Histogram()
    late_waves.count(1, np.repeat([0, 1], [first, second]))
    assert percentages(evidence.late_wave(1)) == usually


def test_a_title_has_the_phase_that_holds_nine_tenths_of_its_cause(run):
    spill = "scratch_load_dword v1, off"

    def title(outside):
        return of_kind(run([*loop(f"{spill} !200", "wait vm")[:-1], f"{spill} !{outside}", "wait vm"]), "spill").title

    assert ["main loop" in title(outside) for outside in (200, 2000)] == [True, False]
    assert "main loop" not in of_kind(run([*loop(ADD), f"{STORE} !900"]), "last_stores").title


def test_a_cause_has_the_region_that_holds_most_of_it(run):
    profile = run(loop(f"{LOAD} !700", "wait vm", "barrier", *work(200, 9), "barrier"))
    first, second = (region.name for region in profile.regions[:2])
    wait, arithmetic = profile.causes[:2]
    assert (wait.region, arithmetic.region) == (first, second) and first in wait.text
    assert (cause := run(loop(f"{LOAD} !700", "wait vm")).causes[0]).region is None and "region" not in cause.text


def test_a_cause_points_at_one_instruction_only_if_that_has_most_of_its_cycles(run):
    one, several = (run(loop(ADD, f"s_nop {first}", ADD, "s_nop 7", ADD, "s_nop 7")).causes[0] for first in (31, 9))
    assert one.text.startswith("s_nop 31 at") and several.text.startswith("3 no-ops, such as s_nop 9 at")


def test_only_the_operands_of_waits_and_no_ops_are_cited(run):
    assert "v[4:7]" not in run(loop(f"{LOAD} +300")).causes[0].text


def test_a_line_is_named_from_a_tenth_of_a_cause(run):
    def named(on_the_second):
        text = (
            run(loop(*[ADD] * 100), lines=lambda number: 1 + (on_the_second <= number) + (number >= 100)).causes[0].text
        )
        return re.findall(r"toy\.hip:(\d) \((\d+)%", text)

    assert (named(8), named(12)) == ([("2", "92")], [("2", "88"), ("1", "12")])
    assert "costliest line" not in run(loop(ADD, f"{ADD} +90")).causes[0].text  # it has one instruction


@pytest.mark.parametrize(("lines", "words"), [("1111", "from"), ("1112", "mostly from"), ("1234", None)])
def test_the_line_of_the_awaited_loads_is_named_if_it_has_most_of_them(run, lines, words):
    program = loop(*[f"{LOAD} !700"] * 4, "wait vm")
    text = run(program, lines=lambda number: (lines + "567890")[number]).causes[0].text
    assert re.findall(r", ((?:mostly )?from) toy\.hip:1", text) == ([words] if words else [])


def test_each_wait_shares_its_cycles_among_the_loads_that_it_covered(run):
    narrow = "global_load_dword v1, v0"
    cause = run(loop(*[f"{LOAD} !600"] * 3, "wait vm", f"{narrow} !200", "wait vm", ADD), slots=1).causes[0]
    assert re.findall(r"(global\w+) \((\d+)%", cause.text) == [
        ("global_load_dwordx4", "75"),
        ("global_load_dword", "25"),
    ]


def test_the_latency_of_slow_memory_runs_from_the_load_and_suggests_queues_only_near_the_roof(evidence_of):
    evidence = evidence_of(loop(f"{LOAD} !6000", *work(400, 9), "wait vm"))
    text = causes_of(evidence)[0].text
    assert "about 6,000 cycles" in text and "queues" in text
    assert "queues" not in causes_of(replace(evidence, rates=Rates(None, 1e11, None, None, "below")))[0].text


def test_a_quick_answer_is_not_called_slow_and_scalar_memory_never_is(run):
    for load, wait in ((f"{LOAD} !700", "wait vm"), ("s_load_dword s1, s[2:3] !9000", "wait scalar")):
        assert "slower" not in run(loop(load, wait)).causes[0].text
    assert "before the loop" in run(loop("s_load_dword s1, s[2:3] !300", "wait scalar")).causes[0].advice


@pytest.mark.parametrize(
    ("before", "words"),
    [(ADD, "arithmetic"), ("s_add_i32 s0, s0, 1", "arithmetic"), (WRITE, "LDS"), (LOAD, "LDS"), ("s_nop 0", None)],
)
def test_stalled_arithmetic_goes_by_what_comes_before_it(run, before, words):
    text = run(loop(before, f"{ADD} +90")).causes[0].text
    assert re.findall(r"right after (?:other )?(\w+)", text) == ([words] if words else [])


@pytest.mark.parametrize(("generation", "is_late"), [(9, False), (11, True)])
def test_a_stall_is_put_down_to_a_late_result_only_where_one_can_be_late(run, generation, is_late):
    assert ("not ready" in run(loop(ADD, f"{ADD} +90"), generation).causes[0].text) == is_late


def test_vector_and_scalar_arithmetic_have_their_own_titles(run):
    causes = run(loop(*[ADD] * 60, *["s_add_i32 s0, s0, 1"] * 30)).causes[:2]
    assert [(cause.bound, cause.title.split()[0]) for cause in causes] == [("valu", "Vector"), ("scalar", "Scalar")]


def test_the_largest_gap_is_named_by_the_matrix_instruction_before_it_with_its_share(run):
    def gap(*lengths):
        body = [line for length in lengths for line in ("matrix", *[ADD] * length)]
        cause = of_kind(run(loop(*body)), "matrix_gap")
        return cited(cause), re.findall(r"(\d+)% of that", cause.text)

    assert gap(17, 37, 0) == ([pc(18)], ["75"])
    assert gap(0, 37, 0) == ([pc(1)], [])


@pytest.mark.parametrize(("arithmetic", "is_said"), [("v_add_u32 v0, v0, v1", True), (ADD, False)])
def test_only_integer_work_in_a_gap_may_be_for_addresses(run, arithmetic, is_said):
    assert ("addresses" in of_kind(run(loop("matrix", *[arithmetic] * 40)), "matrix_gap").advice) == is_said


def test_fewer_barriers_are_advised_only_in_a_loop(run):
    inside, outside = (of_kind(run(program), "barrier") for program in (loop("barrier"), ["barrier", STORE]))
    assert inside.advice and outside.advice is None


def test_unrolling_is_advised_only_for_a_branch_that_goes_back(run):
    forward = run(loop(ADD, trips=200), spelled={"s_cbranch_scc1 0": "s_cbranch_scc1 5"}).causes[0]
    assert forward.kind == "fetch" and "nroll" not in forward.advice


def test_a_loop_with_under_a_tenth_of_the_cycles_is_not_the_main_one(run):
    profile = run([ADD, "s_cbranch_scc1 0 *3:0", *work(2000, 9), STORE])
    assert [loop.main for loop in profile.loops] == [False] and not profile.phases


def test_the_efficiency_has_the_name_of_the_chips_matrix_instructions_and_needs_some(run):
    with_matrix, without = (run(loop(*body)).main_loop for body in (["matrix"], [ADD]))
    said = [re.findall(r"(\w+) efficiency", loop_finding(*each)) for each in ((with_matrix, 9), (with_matrix, 11))]
    assert said == [["MFMA"], ["WMMA"]] and "efficiency" not in loop_finding(without)


def test_a_matrix_instruction_that_no_table_has_keeps_the_unit_busy_as_long_as_it_issues(run):
    spelled = {"matrix": "v_wmma_new_shape v[0:7], v[8:11], v[12:15], v[0:7]"}
    assert run(loop("matrix +50"), 12, spelled=spelled).main_loop.budget.matrix_cycles == approx(32)


@pytest.mark.parametrize(
    ("limits", "peak", "launched", "figures", "words"),
    [
        ({WAVE_SLOTS: 8, VGPRS: 4}, 2, 2, ["4"], "too small"),
        ({WAVE_SLOTS: 8, VGPRS: 4}, 2, 9, ["4"], "modelled).$"),
        ({WAVE_SLOTS: 8, VGPRS: 4}, 4, 9, ["4"], "limited by VGPRs"),
        ({WAVE_SLOTS: 8, VGPRS: 4}, 5, 9, [], "at most 5.$"),
        ({WAVE_SLOTS: 8, VGPRS: 10}, 8, 9, [], "fills"),
    ],
)
def test_what_is_said_of_occupancy_follows_the_peak_and_the_limit(limits, peak, launched, figures, words):
    model = OccupancyModel("gfx942", {}, (), limits, ())
    text = occupancy_finding(Residency(100, 1.0, peak, launched=launched), model, has_all_waves=True)
    assert re.findall(r"\d+", text)[2:] == figures and re.search(words.replace(")", r"\)"), text)


def test_a_simd_is_not_called_empty_if_its_waves_may_be_lost(tmp_path):
    def empty(name, last_end):
        waves = [Wave(0, 100), Wave(900, last_end, simd=1), Wave(0, 1000, simd=2)]
        return percentages(profile_of_capture(write_folder(tmp_path / name, waves)).findings[-1])

    assert (empty("whole", 1000), empty("cut", None)) == ([70], [])


@pytest.mark.parametrize(("peak", "resource"), [(4, VGPRS), (3, None), (8, None)])
def test_beside_an_unknown_limit_only_one_that_is_reached_is_named(peak, resource):
    model = OccupancyModel("gfx942", {}, (), {WAVE_SLOTS: 8, VGPRS: 4}, (LDS,))
    assert limiting_resource(model, Residency(100, 1.0, peak)) == resource


def test_advice_on_registers_has_only_what_is_known(evidence_of):
    program = [line.replace("v[4:7]", "v[252:255]") for line in LATE_WAIT]
    evidence = evidence_of(program, gpu="gfx906", waited=True)
    assert "LDS" not in advice.more_waves(evidence)
    assert "LDS" in advice.more_waves(
        replace(evidence, occupancy=replace(evidence.occupancy, resources={"vgprs": 256}))
    )
    for registers in (None, replace(evidence.registers, to_free=None)):
        assert re.findall(r"\d+", advice.more_waves(replace(evidence, registers=registers))) == ["256"]


def test_a_spill_is_placed_where_most_registers_are_live_if_that_is_known(evidence_of):
    evidence = evidence_of(loop(f"{READ} !9", "scratch_load_dword v1, off !500", "wait vm"))
    places = [
        re.findall("0x[0-9a-f]+", causes_of(each)[0].advice) for each in (evidence, replace(evidence, registers=None))
    ]
    assert places == [[f"{evidence.registers.pc:#x}"], []]


def test_an_instruction_has_the_reason_of_its_stall_or_else_that_of_its_class(tmp_path):
    texts = [LOAD, READ, "s_waitcnt vmcnt(0) lgkmcnt(0)", WRITE]
    rows = [[0, Category.FLAT, 0, 4, 1], [2000, Category.LDS, 0, 4, 2], [2004, Category.IMMED, 60, 60, 3]]
    rows.append([2064, Category.LDS, 0, 4, 4])
    write_folder(tmp_path, [Wave(0, 4000, instructions=rows)], code_rows("k", [(text, "") for text in texts]))
    assert [row.reason for row in profile_of_capture(tmp_path).listing] == ["vmem", "lds", "lds_wait", "lds"]


def test_a_capture_with_waves_but_no_instructions_is_told_where_to_trace(tmp_path):
    with_waves, without = (write_folder(tmp_path / str(len(waves)), waves) for waves in ([Wave(0, 100)], []))
    assert ["--att-target-cu" in profile_of_capture(each).verdict.text for each in (with_waves, without)] == [
        True,
        False,
    ]


def test_it_is_not_told_so_if_its_instructions_are_lost_or_filtered_out(tmp_path):
    folder = write_capture(tmp_path, loop(ADD), simds=[0])
    filtered = profile_of_capture(folder, simd=1).verdict
    next(folder.glob("se0_sm0_*.json")).unlink()
    lost = profile_of_capture(folder).verdict
    assert filtered.bound == lost.bound == "unknown"
    assert [re.findall("filters|missing|--att", each.text) for each in (filtered, lost)] == [["filters"], ["missing"]]


@pytest.mark.parametrize(
    ("peak", "stated", "is_doubted"), [(1, {}, False), (2, {}, True), (2, {"workgroup_size": 256}, False)]
)
def test_room_for_one_more_wave_may_not_hold_a_workgroup_of_unknown_size(evidence_of, peak, stated, is_doubted):
    evidence = evidence_of(LATE_WAIT, gpu="gfx942", waited=True)
    model = OccupancyModel("gfx942", {"vgprs": 512 // peak, **stated}, (), {WAVE_SLOTS: 8, VGPRS: peak}, ())
    evidence = replace(evidence, occupancy=model, residency=replace(evidence.residency, peak=peak))
    assert ("workgroup" in advice.more_waves(evidence)) == is_doubted


@pytest.mark.parametrize(
    ("gpu", "last", "can_have_more"),
    [("gfx906", "v100", True), ("gfx906", "v255", False), ("gfx942", "v255", True), ("gfx942", "a255", False)],
)
def test_more_registers_are_not_advised_to_a_wave_that_has_all(run, gpu, last, can_have_more):
    used = f"v_mov_b32 {last}, {'v255' if last == 'a255' else 0}"
    spill = run(loop(used, "scratch_load_dword v1, off !500", "wait vm"), gpu=gpu).causes[0]
    assert (spill.kind, "launch bounds" in spill.advice) == ("spill", can_have_more)


@pytest.mark.parametrize(
    ("last", "is_a_spill"), [("scratch_load_dword v1, off", True), ("scratch_store_dword off, v1, off", False)]
)
def test_a_wait_for_a_reload_is_the_spills_even_if_it_drains_many_other_loads(run, last, is_a_spill):
    cause = run(loop(*[f"{LOAD} !900"] * 8, last, "wait vm")).causes[0]
    assert (cause.kind == "spill") == is_a_spill and pc(9) in cause.pcs


def test_a_kernel_that_spills_is_not_told_to_make_do_with_fewer_registers(evidence_of):
    program = [line.replace("v[4:7]", "v[252:255]") for line in LATE_WAIT]
    spilling = [*program, "scratch_store_dword off, v1, off"]
    assert [bool(advice.more_waves(evidence_of(each, gpu="gfx906", waited=True))) for each in (program, spilling)] == [
        True,
        False,
    ]
