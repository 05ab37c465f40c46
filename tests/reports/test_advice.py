"""The words and the advice of causes: each speaks for its cycles, and only where its conditions hold."""

import re
from dataclasses import replace

import numpy as np
import pytest

import gpu2perfetto
from fixtures.builders.folders import Wave, code_rows, write_folder
from gpu2perfetto.analysis.activities import Activity
from gpu2perfetto.model.patterns import Pattern
from gpu2perfetto.model.se_trace import Category
from gpu2perfetto.model.whole_gpu import MeasuredCounters, Rates
from gpu2perfetto.reports.diagnosis import advice
from gpu2perfetto.reports.diagnosis.causes import causes_of
from gpu2perfetto.reports.diagnosis.verdict import bound_shares, verdict_of
from gpu2perfetto.reports.patterns.dataflow import Found
from gpu2perfetto.reports.wording import amount
from tests.reports.profiles import profile_of_capture
from tests.reports.test_diagnosis import ADD, LOAD, STORE, loop, pc, running, work
from tests.reports.toy_gpu import ToyCu, write_capture

READ, WRITE, NARROW = "ds_read_b128 v[8:11], v0", "ds_write_b128 v0, v[8:11]", "global_load_dword v1, v0"
PACKED = "v_pk_mul_f32 v[4:5], v[4:5], v[6:7]"
LATE_WAIT = loop("wait vm", f"{LOAD} !1100", *work(360, 9))


def cited(cause):
    return [int(number, 16) for number in re.findall(r" at (0x[0-9a-f]+)", cause.text)]


def test_waits_for_stores_and_for_loads_are_two_causes(run):
    reads = [f"{READ} !100", READ, "wait lds", *[ADD] * 4] * 6
    loads, stores = run(loop(f"{WRITE} !150", "wait lds", *reads)).causes[:2]
    assert (loads.kind, len(loads.pcs), stores.kind, stores.pcs) == ("early_wait", 6, "early_wait", (pc(1),))
    assert "loads" in loads.title and "ds_read_b128, 2 at a time" in loads.text and "write" not in loads.text
    assert "stores" in stores.title and "stores" in stores.advice and "stores" not in loads.advice


@pytest.mark.parametrize(("usual", "rare", "widened"), [(LOAD, NARROW, False), (NARROW, LOAD, True)])
def test_the_width_of_most_of_the_cycles_decides(run, usual, rare, widened):
    others = [f"{usual.replace('v0', f'v{20 + number}')} +100" for number in range(6)]
    cause = run(loop(f"{rare} +200", *others)).causes[0]
    assert (cause.kind, len(cause.pcs), cause.pc, cited(cause)) == ("memory_issue", 7, pc(1), [pc(1)])
    assert ("wider" in cause.advice) == widened and "104 cycles to issue, 100 of them" in cause.text


@pytest.mark.parametrize(
    "access", ["global_atomic_add v0, v1", "global_load_lds_dword v0, off", "global_load_dwordx2 v[2:3], v0"]
)
def test_what_has_no_wider_form_or_is_wide_enough_is_not_widened(run, access):
    cause = run(loop(f"{access} +20")).causes[0]
    assert (cause.kind, cause.advice) == ("memory_issue", None) and cause.text.endswith(advice.NOTHING_KNOWN)


def test_a_gap_that_runs_on_into_the_next_iteration_follows_the_loops_last_matrix_instruction(run):
    program = ["matrix", *work(40, 9), "matrix", "matrix", "s_cbranch_scc1 0 *20:1", "matrix", STORE]
    cause = run(program).causes[0]
    assert (cause.kind, cited(cause), cause.pcs[-1]) == ("matrix_gap", [pc(12)], pc(10))


def test_arithmetic_before_the_first_and_after_the_last_matrix_instruction_is_no_gap(run):
    causes = run([*work(200, 9), "matrix", *work(400, 9), "matrix", *work(400, 9), STORE]).causes
    ends = {cause.kind: (cause.pcs[0], cause.pcs[-1]) for cause in causes[:2]}
    assert ends == {"arithmetic": (pc(0), pc(251)), "matrix_gap": (pc(58), pc(150))}


def test_the_example_of_a_late_waves_work_is_of_the_class_that_is_named(run):
    cause = run(loop("barrier", *[f"{ADD} @2"] * 100, "s_add_i32 s0, s0, 1 +100 @2")).causes[0]
    barrier, example = cited(cause)
    assert (cause.kind, cause.bound, cause.pc, barrier) == ("barrier", "valu", pc(0), pc(0))
    assert pc(1) <= example <= pc(100) and {barrier, example} <= set(cause.pcs)


def test_a_stall_at_a_control_instruction_is_not_called_arithmetic(run):
    cause = run(loop(ADD, "s_sleep 1 +90")).causes[0]
    assert (cause.pcs, cause.advice) == ((pc(1),), None) and "rithmetic" not in cause.title + cause.text


def test_the_cycles_of_waves_that_leave_at_once_are_apart(tmp_path):
    texts = ["s_load_dword s1, s[2:3]", "s_waitcnt lgkmcnt(0)", *[ADD] * 396, STORE, "s_endpgm"]
    waves = [running(list(range(1, 401))), *(running([1, 2, 400], simd=simd) for simd in (1, 2, 3))]
    for wave in waves:
        wave.instructions[0][1], wave.instructions[1][1:4] = Category.SMEM, (Category.IMMED, 1000, 1000)
        for row in wave.instructions[2:]:
            row[0] += 990
        wave.end += 990
    profile = profile_of_capture(write_folder(tmp_path, waves, code_rows("k", [(text, "") for text in texts])))
    cycles = {cause.kind: cause.cycles for cause in profile.causes}
    assert (cycles["first_loads"], cycles["left_early"]) == (1000, 3 * 1020)


@pytest.mark.parametrize(
    ("generation", "matrix", "body", "ceiling", "interleave"),
    [
        (9, None, ["matrix"] * 4 + work(100, 9), 1, True),
        (9, None, ["matrix", *work(60, 9)], 32 / 64, False),
        (9, None, ["matrix", *["v_exp_f32 v0, v0"] * 20], 32 / 324, False),
        (9, None, ["matrix"] * 8 + [PACKED] * 30, 256 / 376, False),
        (9, "v_mfma_f32_16x16x4_f32 a[0:3], v0, v1, a[0:3]", ["matrix"] * 8 + work(100, 9), 256 / 356, False),
        (12, None, ["matrix"] * 8 + work(20, 12), 256 / 276, False),
    ],
    ids=["room", "too much", "transcendental", "packed", "f32", "wmma"],
)
def test_the_ceiling_decides_between_interleaving_and_removing(run, generation, matrix, body, ceiling, interleave):
    profile = run(loop(*body), generation, spelled={"matrix": matrix} if matrix else None)
    gap = next(cause for cause in profile.causes if cause.kind == "matrix_gap")
    expected = ceiling if profile.main_loop.budget.matrix_share <= ceiling else None
    assert profile.main_loop.budget.matrix_ceiling == pytest.approx(expected)
    assert gap.advice.startswith("Interleave" if interleave else "Remove")


def test_a_ceiling_is_said_only_if_it_is_low_and_half_is_reached(run):
    def is_said(*body):
        profile = run(loop(*body))
        return [f"at most {profile.main_loop.budget.matrix_ceiling:.0%}" in text for text in profile.findings].count(
            True
        )

    assert is_said("matrix", *work(60, 9)) == 2
    assert is_said("matrix", *work(60, 9), f"{LOAD} !700", "wait vm") == is_said("matrix", "matrix", ADD) == 0
    assert run(loop(ADD)).main_loop.budget.matrix_ceiling is None


@pytest.mark.parametrize(("generation", "counter"), [(9, "SQ_LDS_BANK_CONFLICT"), (12, "SQC_LDS_BANK_CONFLICT")])
def test_only_slow_lds_instructions_ask_for_the_chips_counter(run, generation, counter):
    slow, quick = (run(loop(f"{WRITE} +{stall}", trips=5), generation).causes for stall in (40, 20))
    assert counter in slow[0].advice and "--pmc" in slow[0].advice
    assert [cause.advice for cause in quick if cause.kind == "lds_issue"] == [None]


@pytest.mark.parametrize(("share", "padded"), [(0.4, True), (0.02, False)])
def test_a_measured_share_of_conflicts_replaces_the_advice_to_measure(evidence_of, share, padded):
    evidence = evidence_of(loop(f"{WRITE} +200"))
    evidence.executed.capture.measured = MeasuredCounters(1, None, None, None, share, "")
    cause = causes_of(evidence)[0]
    assert f"{share:.0%}" in cause.text and "CONFLICT" not in cause.advice and ("swizzle" in cause.advice) == padded


def test_a_measured_hit_rate_is_given_where_memory_is_slow(evidence_of):
    evidence = evidence_of(loop(f"{LOAD} !6000", "wait vm"), slots=4)
    evidence.executed.capture.measured = MeasuredCounters(1, 0.35, None, None, None, "")
    assert [(cause.kind, "35%" in cause.text) for cause in causes_of(evidence)[:1]] == [("slow_memory", True)]


def test_room_for_more_waves_is_advised_only_if_some_waited(run):
    program = [line.replace("v[4:7]", "v[252:255]") for line in LATE_WAIT]
    waited, resident = (run(program, gpu="gfx906", waited=waited) for waited in (True, False))
    assert waited.registers.to_free == 128 and "128 VGPRs of about 256" in waited.causes[0].advice
    assert resident.causes[0].kind == "few_waves" and not re.search("VGPR|workgroups", resident.causes[0].advice)
    assert "VGPR" not in run(program, waited=True).causes[0].advice  # on this chip they leave room


def test_splitting_the_work_is_advised_if_there_is_room_and_the_launch_is_known(evidence_of):
    evidence = evidence_of(LATE_WAIT, gpu="gfx942")
    assert "more workgroups" in advice.more_waves(evidence)
    assert advice.more_waves(replace(evidence, launch=None)) is None
    assert advice.more_waves(replace(evidence, launch=replace(evidence.launch, waves_waited=True))) is None
    assert advice.more_waves(replace(evidence, residency=replace(evidence.residency, traced_mean=3))) is None


@pytest.mark.parametrize(
    ("gpu", "now", "fitting"), [("gfx942", 40960, 32768), ("gfx950", 163840, 81920), ("gfx950", 64000, 53760)]
)
def test_advice_on_lds_gives_the_size_that_fits_another_workgroup(evidence_of, gpu, now, fitting):
    evidence = evidence_of(LATE_WAIT, gpu=gpu, waited=True)
    model = evidence.occupancy
    model.resources["lds_bytes"], model.limits["LDS"] = now, 1
    assert re.findall(r"[\d,]{4,}", advice.more_waves(evidence))[:2] == [f"{now:,}", f"{fitting:,},"]


def test_longer_waves_are_advised_only_if_waves_follow_one_another(run):
    one_round, more = (run([ADD, f"{STORE} !900"], waited=waited).causes[0] for waited in (False, True))
    assert (one_round.kind, one_round.advice, more.kind) == ("last_stores", None, "last_stores") and more.advice


def test_at_the_memory_roof_only_fewer_bytes_are_advised(evidence_of):
    evidence = evidence_of(loop(f"{LOAD} !300", "wait vm", *["s_nop 15"] * 6, "scratch_store_dword off, v1, off +50"))
    assert all(cause.advice for cause in causes_of(evidence)[:3])
    rates = Rates(None, 5e12, None, None, "at")
    hazard, wait, spill = causes_of(replace(evidence, rates=rates))[:3]
    assert (hazard.kind, hazard.advice, spill.kind) == ("hazard", None, "spill") and advice.AT_THE_ROOF in hazard.text
    assert wait.advice.lower() == f"{advice.FEWER_BYTES}." and "1 VGPR" in spill.advice
    arguments = evidence.executed, bound_shares(evidence.executed), (), evidence.residency, 100
    assert verdict_of(*arguments).text.startswith("Bound by") and "roof" in verdict_of(*arguments, rates).text


def test_fewer_bytes_are_not_advised_far_below_the_roof_or_in_a_short_dispatch(evidence_of):
    evidence = evidence_of(loop(f"{LOAD} !6000", "wait vm"), slots=4)
    assert advice.FEWER_BYTES in causes_of(evidence)[0].advice.lower()
    below, short = Rates(None, 1e11, None, None, "below"), replace(evidence.launch, kinds=("short",))
    assert causes_of(replace(evidence, rates=below))[0].advice is None
    assert causes_of(replace(evidence, launch=short))[0].advice is None


def test_earlier_loads_are_not_advised_while_the_path_to_memory_is_full(run):
    issue, wait = run(loop(f"{LOAD} !700 +900", "wait vm")).causes[:2]
    assert (issue.kind, wait.kind, wait.advice.lower()) == ("memory_issue", "early_wait", f"{advice.FEWER_BYTES}.")
    assert advice.FEWER_BYTES in issue.advice


@pytest.mark.parametrize(
    ("body", "slots", "word"),
    [
        ([f"{LOAD} +300"], 1, "throughput"),
        ([f"{LOAD} !3000", "wait vm"], 8, "bandwidth"),
        ([f"{LOAD} !3000", "wait vm"], 2, None),
    ],
)
def test_the_verdict_tells_throughput_from_latency(run, body, slots, word):
    verdict = run(loop(*body), slots=slots).verdict
    assert (verdict.bound, re.findall(r"points to (\w+)", verdict.text)) == ("memory", [word] if word else [])


def test_spills_say_how_many_registers_to_free_and_a_private_array_does_not(run):
    spilled = [
        "scratch_store_dwordx4 off, v[0:3], off offset:16",
        "scratch_load_dwordx2 v[0:1], off, off offset:28 !500",
    ]
    spill, array = (
        run(loop(*body, "wait vm")).causes[0] for body in (spilled, ["scratch_load_dword v1, v2, off !500"])
    )
    assert (spill.kind, array.kind) == ("spill", "spill") and "5 VGPRs" in spill.advice and "VGPR" not in array.advice


def test_a_pattern_is_a_cause_with_its_words(run):
    profile = run(loop(*[f"{READ} !128", "wait lds", "v_add_f32 v1, v1, v8"] * 4))
    cause, (pattern,) = profile.causes[0], profile.patterns
    assert (pattern.kind, cause.kind, cause.pcs, cause.advice) == (
        "serial_reads",
        "early_wait",
        pattern.pcs,
        pattern.advice,
    )
    assert cause.share == pytest.approx(pattern.share) and cause.text.startswith(pattern.text)


def test_markers_are_a_cause_with_their_moves_and_no_ops(run):
    profile = run(loop("s_mov_b32 m0, 6", "s_nop 0", "s_ttracedata +120", "s_mov_b32 s1, 0", "s_ttracedata_imm 1", ADD))
    cause = profile.causes[0]
    assert (cause.kind, cause.pc, cause.pcs) == ("markers", pc(2), (pc(0), pc(1), pc(2), pc(4)))
    assert f"{cause.share:.0%}" in profile.verdict.text.partition("instrumented")[2]


def test_a_cluster_barrier_is_no_workgroups(run):
    program = loop("s_wait_tensorcnt 0x0", f"{LOAD} !900 @2", "wait vm @2", "barrier")
    spelled = {"barrier": "s_barrier_wait 0xfffd"}
    cluster, workgroup = (run(program, 12, simds=[0], spelled=spelling) for spelling in (spelled, None))
    assert (cluster.causes[0].kind, workgroup.causes[0].kind) == ("cluster_barrier", "barrier")
    assert cluster.occupancy.chip == "gfx1250" and "simd-select" not in cluster.causes[0].advice


def test_four_runs_show_which_simd_the_others_wait_for(tmp_path):
    program = loop(f"{LOAD} !900 @2", "wait vm @2", "barrier")
    runs = [
        write_capture(tmp_path / f"simd{simd}" / "ui_output_agent_1_dispatch_1", program, 11, simds=[simd])
        for simd in range(4)
    ]
    three = gpu2perfetto.report([runs[0], *runs[2:]], jobs=1).captures
    assert three[0].causes[0].advice.lower() == f"{advice.EVERY_SIMD}."
    profiles = gpu2perfetto.report(runs, jobs=1).captures
    late = profiles[2].causes[0]
    for profile in (*profiles[:2], profiles[3]):
        cause = profile.causes[0]
        assert (cause.kind, cause.advice, cited(cause)) == ("barrier", late.advice, [pc(2), late.pc])
        assert "SIMD 2" in cause.title and cause.text in profile.findings


@pytest.mark.parametrize(("last", "bound"), [(STORE, "memory"), (LOAD, "scalar")])
def test_only_a_wave_that_stored_waits_for_its_last_stores(run, last, bound):
    profile = run([f"{last} !900", *work(200, 9)])
    assert (profile.verdict.bound, profile.causes[0].kind == "last_stores") == (bound, last == STORE)


def test_the_verdict_counts_the_instructions_that_have_no_text(tmp_path):
    code = code_rows("k", [(ADD, "")] * 5)
    wave = running([1, 2, 3, 4, 5])
    wave.instructions[0][1::3] = Category.LDS, 0
    assert "1 of the 5 executed instructions." in profile_of_capture(write_folder(tmp_path, [wave], code)).verdict.text


@pytest.mark.parametrize(
    ("on_it", "stall", "collapsed"), [(40, 0, True), (22, 0, False), (22, 9, True), (17, 90, False)]
)
def test_a_collapsed_line_is_a_problem_and_is_never_blamed(run, on_it, stall, collapsed):
    program = loop(*[f"{ADD} +{stall}"] * on_it, *[ADD] * (97 - on_it))
    profile = run(program, lines=lambda number: 500 if number < on_it or number == len(program) else 7)
    messages = [problem.message for problem in profile.problems if problem.kind == "collapsed_lines"]
    assert [re.findall(r"(\d+)%", message)[0] for message in messages] == ([str(on_it + 1)] if collapsed else [])
    assert profile.collapsed_source == ("/src/toy.hip:500" if collapsed else None)
    blamed = [*profile.findings, *(f"{cause.source} {cause.text}" for cause in profile.causes)]
    assert any("toy.hip:500" in text for text in blamed) != collapsed


def test_fetching_is_cured_by_unrolling_and_divergence_by_uniform_conditions(run):
    fetch = run(loop(ADD, trips=200), spelled={"s_cbranch_scc1 0": "s_cbranch_scc1 65534"}).causes[0]
    assert (fetch.kind, fetch.advice) == ("fetch", "Unroll the loop.")
    masks, plain = (
        run(loop(*[line] * 50)).causes[0] for line in ("s_or_b64 exec, exec, s[0:1]", "s_add_i32 s0, s0, 1")
    )
    assert (masks.kind, plain.kind, plain.advice) == ("arithmetic", "arithmetic", None) and masks.advice


def test_a_load_that_follows_a_store_is_to_be_moved_before_it(run):
    after, alone = (run(loop(*before, f"{LOAD} !700", "wait vm")).causes[0] for before in ([STORE], []))
    assert (after.kind, "stores" in after.advice, "stores" in alone.advice) == ("early_wait", True, False)


def test_loads_that_are_an_iteration_ahead_already_are_not_told_to_be(run):
    load = f"{LOAD} !700"
    ahead, behind = (run(loop(*body)).causes[0] for body in (["wait vm", ADD, load], [load, "wait vm", ADD]))
    assert (ahead.kind, behind.kind) == ("early_wait", "early_wait")
    assert ("iteration ahead" in ahead.advice, "iteration ahead" in behind.advice) == (False, True)


def test_a_kernels_first_loads_can_only_overlap_its_next(run):
    first = [f"{LOAD} !900", "wait vm"]
    only, more = (run([*first, *rest, STORE], slots=4).causes[0] for rest in ([], [f"{LOAD} !20", "wait vm"]))
    assert (only.pc, only.advice, more.pc) == (pc(1), None, pc(1)) and "next loads" in more.advice


def test_only_rdna_is_advised_to_interleave_dependent_arithmetic(run):
    causes = [run(loop(ADD, f"{ADD} +90"), generation).causes[0] for generation in (9, 11)]
    assert [(cause.kind, "Interleave" in (cause.advice or "")) for cause in causes] == [
        ("dependency", False),
        ("dependency", True),
    ]


def test_no_ops_that_follow_a_patterns_instructions_take_its_advice(evidence_of):
    evidence = evidence_of(loop(ADD, ADD, "s_nop 15", ADD))

    def advice_with(entry):
        pattern = Pattern("expanded_arithmetic", (pc(entry),), 0.1, "Text.", "Call the builtin.")
        found = Found(pattern, "Title", np.array([entry]), (Activity.VALU_WORK, Activity.VALU_STALL))
        return causes_of(replace(evidence, patterns=[found]))[0].advice

    assert advice_with(1) == "Call the builtin." != advice_with(3)


def test_first_scalar_loads_are_to_be_issued_together_only_if_they_are_awaited_apart(run):
    load = ["s_load_dword s1, s[2:3] !300", "wait scalar"]
    one, two = (run([*load * count, STORE]).causes[0] for count in (1, 2))
    assert (one.kind, one.advice, two.kind) == ("first_loads", None, "first_loads") and "together" in two.advice


def test_a_cause_says_if_a_few_long_stalls_have_its_cost(tmp_path):
    def text(stalls):
        rows, time = [], 0
        for stall in stalls:
            rows += [[time, Category.FLAT, 0, 4, 1], [time + 4, Category.IMMED, stall, stall, 2]]
            rows.append([time + 4 + stall, Category.JUMP, 0, 4, 3])
            time += stall + 8
        code = code_rows("k", [(LOAD, ""), ("s_waitcnt vmcnt(0)", ""), ("s_branch 65533", "")])
        folder = write_folder(tmp_path / str(time), [Wave(0, time, instructions=rows)], code)
        return profile_of_capture(folder).causes[0].text

    assert "few long" in text([100, 100, 100, 3000]) and "few long" not in text([100] * 4)
    assert "only 1 wave, so no other" in text([200])


def test_with_no_code_causes_say_what_they_guess_and_give_no_advice(tmp_path):
    write_folder(tmp_path, ToyCu(loop(f"{LOAD} !200", "wait vm", ADD), 9, 1).run())
    wait, fetch = profile_of_capture(tmp_path).causes[:2]
    assert "going by" in wait.text and wait.text.endswith(advice.NO_CODE) and wait.advice is None
    assert fetch.kind == "fetch" and "JUMP" in fetch.text and "idle" not in fetch.text


def test_the_verdict_says_if_waves_are_short(run):
    assert ["short" in run([*[ADD] * count, STORE]).verdict.text for count in (1, 100)] == [True, False]


def test_the_costliest_lines_are_named_with_their_shares(run):
    cause = run(loop(*[ADD] * 100), lines=lambda number: 1 if number < 70 else 2).causes[0]
    assert "lines are toy.hip:1 (70%) and toy.hip:2 (30%)" in cause.text


def test_amounts_have_the_right_number():
    assert [amount(value, "wave") for value in (1.04, 1.4, 2)] == ["1 wave", "1.4 waves", "2 waves"]
