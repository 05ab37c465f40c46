"""compare --fail-above passes only what it measured whole, and says slower only where cycles can tell."""

import json
import re
import shutil
from dataclasses import replace

import pytest
from click.testing import CliRunner

import gpu2perfetto
from gpu2perfetto.cli.commands.compare import compare as command
from gpu2perfetto.common.options import Options
from gpu2perfetto.model.profile import ProfileProblem
from gpu2perfetto.model.report import Report
from gpu2perfetto.model.whole_gpu import Launch, Work
from gpu2perfetto.reports.comparison import comparison_of, gate
from gpu2perfetto.reports.comparison.sentences import headline
from tests.harness import DEMO, FIXTURES
from tests.reports.loop_kernels import SALU, VALU, body, capture

PREFETCH = FIXTURES / "demo-prefetch"
OTHER_CODE = [("s_sleep 1", 10, SALU, 400), ("v_exp_f32 v0, v0", 11, VALU, 0)]


def gated(a, b, *flags, limit=5):
    """The exit status, and the comparison's JSON."""
    done = CliRunner().invoke(command, [*map(str, (a, b, *flags)), "--json", "--fail-above", str(limit)])
    assert isinstance(done.exception, SystemExit | None), done.exception
    return done.exit_code, json.loads(done.stdout)


def program(folder, *dispatches):
    """Each dispatch is a kernel's name and its loop."""
    for number, (kernel, loop) in enumerate(dispatches, 1):
        capture(folder, loop, kernel=kernel, dispatch=number)
    return folder


def sweep(folder, *waits):
    return program(folder, *(("k", body(wait)) for wait in waits))


def figures_in(sentence):
    return re.findall(r"[-+]?\d(?:[\d,.]*\d)?%?", sentence)


def pairs(comparison):
    return {kernel["kernel_a"]: kernel["kernel_b"] for kernel in comparison["kernels"]}


def test_the_limit_decides(tmp_path):
    a, b = capture(tmp_path / "a"), capture(tmp_path / "b", body(440))
    assert [gated(a, b, limit=limit)[0] for limit in (5, 8.9, 9, "10%")] == [3, 3, 0, 0]
    assert gated(b, a, limit=0)[0] == gated(a, a, limit=0)[0] == 0
    for limit in ("nan", "-1", "x", "inf"):
        assert CliRunner().invoke(command, [str(a), str(b), "--fail-above", limit]).exit_code == 2


@pytest.mark.parametrize(
    ("names", "slow", "status"), [(("gemm<2>", "attn<2>"), 400, 0), (("gemm<2>", "attn<2>"), 800, 3), ("pq", 800, 3)]
)
def test_renamed_kernels_pair_up_by_their_code(tmp_path, names, slow, status):
    a = program(tmp_path / "a", ("gemm<1>", body()), ("attn<1>", body()), ("fill", OTHER_CODE))
    b = program(tmp_path / "b", ("zero", OTHER_CODE), (names[0], body(slow)), (names[1], body()))
    done, comparison = gated(a, b)
    assert (done, pairs(comparison)) == (status, {"gemm<1>": names[0], "attn<1>": names[1], "fill": "zero"})


def test_the_name_decides_among_kernels_of_one_code_and_where_the_code_changed(tmp_path):
    a = program(tmp_path / "a", ("gemm<1>", body()), ("attn<1>", body()), ("sum (48,1,1)", OTHER_CODE))
    b = program(tmp_path / "b", ("attn<2>", body()), ("gemm<2>", body()), ("sum (24,1,1)", OTHER_CODE[:1]))
    status, comparison = gated(a, b)
    assert status == 0
    assert pairs(comparison) == {"gemm<1>": "gemm<2>", "attn<1>": "attn<2>", "sum (48,1,1)": "sum (24,1,1)"}


def test_what_could_be_either_kernel_is_not_paired(tmp_path):
    a = program(tmp_path / "a", ("f<1>", body()), ("f<2>", body()), ("p", OTHER_CODE))
    b = program(tmp_path / "b", ("f<3>", body() * 2), ("f<4>", body() * 3), ("q", OTHER_CODE), ("r", OTHER_CODE))
    status, comparison = gated(a, b)
    assert (status, comparison["kernels"]) == (1, [])
    assert (comparison["only_in_a"], comparison["only_in_b"]) == (["f<1>", "f<2>", "p"], ["f<3>", "f<4>", "q", "r"])


def test_a_kernel_with_no_partner_fails_on_either_side_unless_it_is_left_out(tmp_path):
    one, two = program(tmp_path / "a", ("k", body())), program(tmp_path / "b", ("k", body()), ("sum", OTHER_CODE))
    assert [gated(one, two)[0], gated(two, one)[0], gated(two, one, "--kernel", "k")[0]] == [1, 1, 0]
    assert gated(two, capture(tmp_path / "c", body(800)))[0] == 3


def test_two_kernels_that_are_only_left_over_are_no_pair_to_pass(tmp_path):
    a = program(tmp_path / "a", ("k", body()), ("gemm", body() * 2))
    b = program(tmp_path / "b", ("k", body()), ("fill", OTHER_CODE))
    status, comparison = gated(a, b)
    assert (status, comparison["kernels"][0]["caveat_kinds"]) == (1, ["other_kernel"])
    assert gated(a, b, "--dispatch", 2)[0] == 0


def test_a_dispatch_that_cannot_be_read_fails_although_its_kernel_has_others(tmp_path):
    a, b = sweep(tmp_path / "a", 400, 400), sweep(tmp_path / "b", 400, 800)
    (b / "ui_output_agent_1_dispatch_2/occupancy.json").write_text("{")
    assert gated(a, b)[0] == gated(b, a)[0] == 1
    assert gated(a, gpu2perfetto.convert(b, output=tmp_path / "b.pftrace").output)[0] == 1
    gpu2perfetto.compare(a, b, output=tmp_path / "both")
    assert gated(tmp_path / "both", "--redact")[0] == 1


def test_cut_streams_get_no_verdict(tmp_path):
    cut = shutil.copytree(DEMO / "host", tmp_path / "cut")
    for stream in cut.glob("*.att"):
        stream.write_bytes(stream.read_bytes()[: stream.stat().st_size // 2])
    for sides in ((PREFETCH, cut), (cut, PREFETCH)):
        status, comparison = gated(*sides)
        (kernel,) = comparison["kernels"]
        assert (status, kernel["caveat_kinds"]) == (1, ["partial_data"])
        assert [kernel["verdict"][key] for key in ("change", "outcome", "significant")] == [None, None, False]


@pytest.mark.parametrize(
    ("name", "value", "alone", "together"),
    [
        ("range", "0:3000", "range", "range"),
        *((name, "1", "other_filters", "same_filters") for name in ("se", "cu", "simd")),
    ],
)
def test_a_part_of_the_dispatch_does_not_pass(tmp_path, name, value, alone, together):
    whole = capture(tmp_path / "a", ses=2)
    part = gpu2perfetto.convert(whole, output=tmp_path / "part", dispatch=1, **{name: value}).output
    cases = [
        (alone, whole, part),
        (alone, part, whole),
        (together, part, part),
        (together, whole, whole, f"--{name}", value),
    ]
    for kind, *arguments in cases:
        status, comparison = gated(*arguments)
        (kernel,) = comparison["kernels"]
        assert (status, kernel["caveat_kinds"]) == (1, [kind])
        assert kernel["verdict"]["outcome"] == ("same" if kind == "same_filters" else None)


def test_a_side_that_lost_a_whole_stream_does_not_pass(tmp_path):
    part = shutil.copytree(DEMO / "host", tmp_path / "part", ignore=shutil.ignore_patterns("*engine_1_*"))
    assert (gated(DEMO, part)[0], gated(part, DEMO, limit=50)[0]) == (1, 0)


def test_a_trace_of_whole_dispatches_passes(tmp_path):
    whole = capture(tmp_path / "a")
    assert gated(whole, gpu2perfetto.convert(whole, output=tmp_path / "t", dispatch=1, kernel="k").output)[0] == 0


@pytest.mark.parametrize(
    ("before", "after", "status", "steps"),
    [
        ([50, 9000], [100, 9000], 3, [1, 1]),
        ([400, 440], [600, 240], 3, [1, 1]),  # only B's are unlike, and the means are equal
        ([50, 9000], [50, 9100], 0, [1, 1]),
        ([400, 9000, 400], [440, 9000, 360], 0, [2, 1]),  # repeats of one size are judged together
        ([400, 400], [440, 360], 0, []),
        ([50, 9000], [50], 1, []),
        ([9000], [50, 9000], 1, []),
    ],
)
def test_a_sweep_is_judged_step_by_step(tmp_path, before, after, status, steps):
    done, comparison = gated(sweep(tmp_path / "a", *before), sweep(tmp_path / "b", *after))
    (kernel,) = comparison["kernels"]
    assert (done, [step["dispatches"] for step in kernel["sweep"]]) == (status, steps)
    assert kernel["caveat_kinds"] == (["unlike_dispatches"] if status == 1 else [])


def test_steps_of_other_sizes_are_not_repeats_however_near_their_cycles(tmp_path):
    for side, wait in (("a", 400), ("b", 432)):
        for dispatch, (iterations, own) in enumerate(((10, wait), (11, 400), (40, 400)), 1):
            capture(tmp_path / side, body(own), iterations=iterations, dispatch=dispatch)
    status, comparison = gated(tmp_path / "a", tmp_path / "b")
    assert status == 3
    assert comparison["kernels"][0]["sweep"][0] == {
        "dispatch_a": 1,
        "dispatch_b": 1,
        "dispatches": 1,
        "a": 4488,
        "b": 4808,
        "change": 320 / 4488,
    }


def test_a_smaller_problem_does_not_pass_even_in_one_step(tmp_path):
    for side, iterations in (("a", 10), ("b", 8)):
        capture(tmp_path / side, iterations=iterations)
        capture(tmp_path / side, iterations=200, dispatch=2)
    status, comparison = gated(tmp_path / "a", tmp_path / "b")
    assert (status, comparison["kernels"][0]["caveat_kinds"]) == (1, ["other_work"])


def judged(profile, a, b):
    """Compares the profile with itself after some changes, and gives the kernel and the gate's exit status."""
    sides = [[side] if isinstance(side, dict) else side for side in (a, b)]
    comparison = comparison_of(*(Report(tuple(replace(profile, **c) for c in side), ()) for side in sides), Options())
    status = 3 if any(gate.regressions(comparison, 0.05)) else 1 if any(gate.unjudged(comparison, 0.05)) else 0
    return comparison.kernels[0], status


def timed(cycles, mhz):
    return {"cycles": cycles, "clock_mhz": mhz, "microseconds": cycles / mhz}


@pytest.mark.parametrize(
    ("a", "b", "kinds", "status"),
    [
        ({"gpu": "gfx942"}, {"gpu": "gfx950"}, ["other_gpu"], 1),
        ({"gpu": "gfx942"}, {"gpu": "gfx9"}, [], 0),
        ({"gpu": "gfx9"}, {"gpu": "gfx942"}, [], 0),
        ({}, {"waves": 4}, ["other_work"], 1),
        ({"work": Work(100, 10)}, {"work": Work(110, 11), "waves": 4}, [], 0),  # another grid, and the same FLOPs
        ({"work": Work(100, 10)}, {"work": Work(200, 20), "waves": 4, "ses": 2}, [], 0),
        ({"work": Work(100, 10)}, {"work": Work(80, 8)}, ["other_work"], 1),
        ({"work": Work(100, 10)}, {"work": Work(0, 10), "waves": 4}, ["other_work"], 1),
        ({"work": Work(0, 10)}, {"work": Work(100, 10)}, [], 0),  # the arithmetic moved to the matrix unit
        ({"work": Work(0, 10)}, {"work": Work(0, 5)}, [], 0),
        ({"work": Work(100, 100)}, {"work": Work(100, 109)}, [], 0),
        ({"work": Work(100, 100)}, {"work": Work(100, 111)}, ["other_traffic"], 1),
        ({"work": Work(100, 100)}, {"work": Work(100, 50)}, ["other_traffic"], 1),
        (timed(100_000, 2000), timed(90_000, 1900), [], 0),
        (timed(100_000, 2000), timed(90_000, 1600), ["other_clock"], 1),
        (timed(100_000, 2000), timed(90_000, 1750), ["other_clock"], 0),  # the time is within the limit too
        (timed(100_000, 2000), {}, [], 0),
    ],
)
def test_fewer_cycles_are_faster_only_where_they_can_tell(plain, a, b, kinds, status):
    kernel, done = judged(plain, a, {"cycles": 90_000} | b)
    assert (list(kernel.caveat_kinds), done) == (kinds, status)
    assert (kernel.verdict.outcome, kernel.verdict.significant) == ("unclear" if kinds else "faster", True)
    assert ("faster" in kernel.verdict.text) == (not kinds)


@pytest.mark.parametrize(
    ("a", "b", "grid", "is_same_code", "status"),
    [
        (Work(100, 10), Work(100, 10), 500, True, 0),
        (Work(100, 10), Work(90, 9), 900, True, 1),
        (Work(100, 10), Work(100, 10), 900, False, 0),
        (Work(0, 10), Work(0, 11), 500, False, 0),
        (Work(0, 10), Work(0, 11), 500, True, 1),
        (Work(0, 10), Work(0, 5), 500, False, 1),
        (Work(0, 0), Work(0, 0), 500, False, 1),
        (None, None, 1000, False, 0),
    ],
)
def test_another_grid_passes_only_if_it_is_shown_to_be_the_same_work(plain, a, b, grid, is_same_code, status):
    on_grid = [replace(plain.occupancy, resources={"grid_size": size}) for size in (1000, grid)]
    code = {} if is_same_code else {"listing": [replace(row, text="v_nop") for row in plain.listing]}
    assert (
        judged(plain, {"work": a, "occupancy": on_grid[0]}, {"work": b, "occupancy": on_grid[1], **code})[1] == status
    )


@pytest.mark.parametrize(("loaded", "waves", "status"), [(1, 1, 0), (1.2, 1, 1), (1, 2, 1)])
def test_more_bytes_outside_the_main_loop_are_not_another_tile(loaded, waves, status):
    a, b = gpu2perfetto.report(DEMO).captures + gpu2perfetto.report(PREFETCH).captures
    assert b.work.requested_bytes > 1.1 * a.work.requested_bytes
    budget = replace(b.main_loop.budget, bytes_loaded=loaded * b.main_loop.budget.bytes_loaded)
    changes = {"loops": (replace(b.main_loop, budget=budget),), "waves": waves * b.waves}
    assert judged(b, vars(a), changes)[1] == status


def test_too_many_cycles_fail_as_such_even_where_they_may_mislead(plain):
    kernel, status = judged(plain, {"work": Work(100, 100)}, {"work": Work(100, 50), "cycles": 120_000})
    assert (kernel.verdict.outcome, status) == ("unclear", 3) and "slower" not in " ".join(kernel.findings)


@pytest.mark.parametrize(
    ("kind", "status"), [("packet_loss", 1), ("missing_file", 1), ("new", 1), ("misfit", 0), ("marker_no_owner", 0)]
)
def test_only_a_loss_that_can_hide_a_wave_takes_the_verdict_away(plain, kind, status):
    kernel, done = judged(plain, {}, {"problems": (ProfileProblem(kind, 1, 0, "", True),)})
    assert (done, kernel.verdict.change) == (status, None if status else 0)


@pytest.mark.parametrize(
    ("bound", "cycles", "kind", "status"),
    [("no_work", 900, "no_work", 1), ("unknown", 900, "no_instructions", 0), ("unknown", 0, "no_waves", 1)],
)
def test_a_side_that_shows_no_work(plain, bound, cycles, kind, status):
    kernel, done = judged(plain, {}, {"verdict": replace(plain.verdict, bound=bound), "cycles": cycles})
    assert (kernel.caveat_kinds, done) == ((kind,), status)


@pytest.mark.parametrize(
    ("before", "after", "noise", "source", "outcome"),
    [
        ([100_000], [103_000], 3000, "floor", "same"),
        ([100_000], [103_001], 3000, "floor", "slower"),
        ([10_000], [8_000], 2000, "floor", "same"),
        ([10_000], [7_999], 2000, "floor", "faster"),
        ([98_000, 102_000], [103_500], 4000, "dispatches", "same"),
        ([98_000, 102_000], [108_000, 112_000], 4.30 * 8e6**0.5, "dispatches", "same"),
        ([99_990, 100_000, 100_010], [101_990, 102_000, 102_010], 1000, "floor", "slower"),
        ([99_000, 100_000, 101_000], [102_000, 103_000, 104_000], 2780 * (2 / 3) ** 0.5, "dispatches", "slower"),
        ([100_000] * 3, [102_000] * 3, 3000, "floor", "same"),  # copies have no spread, which proves nothing
        ([50_000, 100_000, 150_000], [56_000, 109_000, 165_000], 4300 / 3**0.5, "dispatches", "slower"),
        ([50_000, 150_000], [60_000, 140_000], 20_000, "dispatches", "unclear"),  # the steps go both ways
    ],
)
def test_the_noise(plain, before, after, noise, source, outcome):
    kernel, _ = judged(plain, *([{"cycles": cycles} for cycles in side] for side in (before, after)))
    assert kernel.verdict.noise * kernel.a.cycles == pytest.approx(noise)
    assert (kernel.verdict.noise_from, kernel.verdict.outcome) == (source, outcome)


def test_microseconds_are_given_only_if_both_sides_have_them(plain):
    kernel, _ = judged(plain, timed(100_000, 2000), timed(84_000, 2100))
    assert (kernel.a.microseconds, kernel.b.microseconds, kernel.b.clock_mhz) == (50, 40, 2100)
    assert all(figure in kernel.verdict.text for figure in ("40.0 µs", "50.0", "-20%", "2,100 MHz"))
    kernel, _ = judged(plain, timed(100_000, 2000), [timed(84_000, 2100), {}])
    assert kernel.b.microseconds is None and "µs" not in kernel.verdict.text


@pytest.mark.parametrize(
    ("busy", "cycles", "is_said"),
    [(0.8, 50_000, True), (0.5, 50_000, False), (0.2, 50_000, False), (0.25, 200_000, True), (0.8, 99_000, False)],
)
def test_the_launch_is_named_where_it_explains_the_change(plain, busy, cycles, is_said):
    a, b = ({"launch": Launch(32, 32, share, 0, 1 - share, 0, False, (), None, None)} for share in (0.4, busy))
    kernel, _ = judged(plain, a, b | {"cycles": cycles})
    assert (kernel.a.busy, kernel.b.busy) == (0.4, busy)
    assert any("launch" in sentence for sentence in kernel.findings) == is_said


@pytest.mark.parametrize(
    ("shares", "named"), [((0.4, 0.4), []), ((0.5, 0.4), ["memory"]), ((0.6, 0.6), ["memory", "LDS"])]
)
def test_a_bound_is_named_only_where_a_report_names_it(plain, shares, named):
    a, b = (
        {"verdict": replace(plain.verdict, bound=bound, share=share)}
        for bound, share in zip(("memory", "lds"), shares, strict=True)
    )
    text = " ".join(judged(plain, a, b | {"cycles": 50_000})[0].findings)
    assert [bound for bound in ("memory", "LDS") if f"by {bound}" in text] == named


def test_one_dispatch_among_several_is_enough_for_a_caveat(plain):
    no_work, unknown = ({"verdict": replace(plain.verdict, bound=bound)} for bound in ("no_work", "unknown"))
    for b, kind in (
        ([{}, {"gpu": "gfx1100"}], "other_gpu"),
        ([no_work, unknown], "no_work"),
        ([{}, {"listing": ()}], "no_code"),
    ):
        assert judged(plain, {}, b)[0].caveat_kinds == (kind,)


def test_iterations_say_nothing_of_the_work_if_a_side_has_unlike_waves(plain):
    (group,), (loop,) = plain.wave_groups, plain.loops
    longer = {"loops": (replace(loop, count=2 * loop.count),)}
    unlike = {"wave_groups": (group, replace(group, instructions=2 * group.instructions))}
    assert [judged(plain, {}, b)[1] for b in (longer, longer | unlike)] == [1, 0]


def test_kernels_with_no_code_are_not_paired_as_having_the_same(plain):
    for lack in ({"listing": ()}, {"listing": [replace(row, text=None) for row in plain.listing]}):
        sides = (Report(tuple(replace(plain, kernel=name, **lack) for name in names), ()) for names in ("pq", "rs"))
        assert not comparison_of(*sides, Options()).kernels


def test_the_sentences_have_the_figures_of_a_sweep(plain):
    twice = {"traced_waves": 2 * plain.traced_waves, "totals": replace(plain.totals, hits=2 * plain.totals.hits)}
    a = [{"cycles": 50_000}, {"cycles": 50_000, **twice}, {"cycles": 200_000, "dispatch": 7}]
    kernel, status = judged(plain, a, [*({**each, "cycles": 60_000} for each in a[:2]), {**a[2], "cycles": 180_000}])
    assert (status, kernel.verdict.change, headline(kernel)) == (3, 0, "Unclear")
    assert figures_in(kernel.findings[0]) == ["100,000", "3"]
    assert figures_in(kernel.findings[1]) == ["-10%", "7", "180,000", "200,000", "+20%", "1", "1", "60,000", "50,000"]
    assert figures_in(judged(plain, a, {})[0].caveats[0]) == ["50,000", "200,000"]


@pytest.mark.parametrize(
    ("before", "noise"),
    [([10_000], "2,000"), ([100_000], "3.0%"), ([96_000, 104_000], "8.0%"), ([9_000, 11_500], "24%")],
)
def test_the_noise_is_given_as_what_decided_it(plain, before, noise):
    kernel, _ = judged(plain, [{"cycles": cycles, "waves": 2} for cycles in before], {"cycles": 5_000})
    assert figures_in(next(text for text in kernel.findings if "noise" in text)) == [noise]
