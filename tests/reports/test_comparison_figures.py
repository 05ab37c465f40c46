"""The figures of a comparison, their order, and what becomes of them where only one side has something."""

from dataclasses import replace

import pytest

import gpu2perfetto
from gpu2perfetto.common.options import Options
from gpu2perfetto.model.report import Report
from gpu2perfetto.model.whole_gpu import Launch, Work
from gpu2perfetto.reports.comparison import comparison_of, gate
from gpu2perfetto.reports.comparison.figures import changed_places
from gpu2perfetto.reports.comparison.forms import brief_sections, full_sections
from tests.reports.loop_kernels import IMMED, SALU, VALU, body, capture
from tests.reports.test_comparison import compared, named, section, table, with_loops
from tests.reports.test_gate import figures_in, judged, program, sweep, timed


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    """In each of 10 iterations, B's wait is 300 cycles shorter, its first fma 60 longer, and it has a new 20."""
    folder, (add, load, wait, first, *rest) = tmp_path_factory.mktemp("edited"), body(100)
    loop = [add, load, wait, (*first[:3], 60), *rest, ("s_barrier", 14, IMMED, 20)]
    return gpu2perfetto.compare(capture(folder / "a"), capture(folder / "b", loop))


def finding(kernel, beginning):
    return next(text for text in kernel.findings if text.startswith(beginning))


def launch(busy):
    return {"launch": Launch(32, 32, busy, 0, 1 - busy, 0, False, (), None, None)}


def test_every_list_has_the_largest_change_first_whatever_its_sign(edited):
    (kernel,) = edited.kernels
    assert [(row.bound, row.change) for row in kernel.bounds[:3]] == [
        ("memory", -3000),
        ("valu", 600),
        ("barrier", 200),
    ]
    reasons = [(row.reason, row.change) for row in kernel.main_loop.reasons]
    assert reasons == [("vmem_wait", -300), ("valu", 60), ("barrier", 20), ("issue", 0)]
    assert [(name, change) for name, *_, change in changed_places(edited)] == [
        ("k.hip:12", -3000),
        ("k.hip:13", 600),
        ("k.hip:14 (new)", 200),
    ]
    changes = [abs(row.change) for row in kernel.figures]
    assert changes == sorted(changes, reverse=True)


def test_a_sentence_names_the_changes_of_at_least_a_tenth_of_the_largest(edited):
    (kernel,) = edited.kernels
    assert figures_in(finding(kernel, "By bound"))[:3] == ["-3,000", "+600"]
    assert figures_in(finding(kernel, "An iteration"))[-2:] == ["-300", "+60"]


def test_the_tables_have_the_rows_of_their_section_that_changed(edited):
    assert table(edited, "Source lines") == [
        ["4,000", "1,000", "-3,000", "-75%", "k.hip:12"],
        ["320", "920", "+600", "+188%", "k.hip:13"],
        ["0", "200", "+200", "-", "k.hip:14 (new)"],
    ]
    summary = {row[-1]: row[:3] for row in table(edited, "Summary")}
    assert summary["cycles"] == ["4,488", "2,288", "-2,200"] and summary["waves on a SIMD"] == ["0.5", "0.5", "+0"]
    assert summary["instructions of a traced wave"] == ["132", "142", "+10"] and "k.hip:12" not in summary


def test_the_listing_is_in_cycles_of_the_mean_dispatch(tmp_path):
    kernel = compared(sweep(tmp_path / "a", 400, 420), sweep(tmp_path / "b", 400))
    assert [(pair.a.cycles, pair.b.cycles) for pair in kernel.listing if pair.change] == [(4100, 4000)]
    assert type(kernel.a.cycles) is int


def test_dispatches_with_no_work_take_the_shares_of_the_others(plain):
    no_work = {"verdict": replace(plain.verdict, bound="no_work")}
    kernel, _ = judged(plain, [{"cycles": 110_000}, {"cycles": 90_000, **no_work}], {})
    assert {row.change for row in kernel.bounds} == {0} and not kernel.changes[1:]


def test_the_commonest_build_stands_for_a_side(tmp_path):
    other = [("s_sleep 1", 10, SALU, 0), *body()]
    kernel = compared(program(tmp_path / "a", ("k", other), ("k", body()), ("k", body())), capture(tmp_path / "b"))
    assert kernel.caveat_kinds == ("several_builds",) and all(pair.a and pair.b for pair in kernel.listing)


def test_the_kernel_that_changed_most_comes_first_and_several_share_a_table(tmp_path):
    a = program(tmp_path / "a", ("long", body(4000)), ("short", body(400)))
    comparison = gpu2perfetto.compare(a, program(tmp_path / "b", ("long", body(4010)), ("short", body(100))))
    assert [row[2:] for row in brief_sections(comparison, "more")[0].rows] == [
        ["-67%", "45%", "faster", "short"],
        ["+0.2%", "4.9%", "same", "long"],
    ]


def test_the_steps_of_a_sweep_go_by_their_change(tmp_path):
    comparison = gpu2perfetto.compare(sweep(tmp_path / "a", 100, 400, 1600), sweep(tmp_path / "b", 100, 100, 2000))
    assert [row[2:] for row in table(comparison, "The paired")] == [["-67%", "dispatch 2"], ["+24%", "dispatch 3"]]
    ends = figures_in(finding(comparison.kernels[0], "The dispatches"))
    assert (ends[0], ends[4]) == ("-67%", "+24%")


@pytest.mark.parametrize(
    ("a", "b", "in_the_mean"),
    [
        ([50_000, 150_000], [50_500, 150_500], True),
        ([50_000, 150_000], [60_000, 180_000], False),
        ([90_000], [90_500], False),
    ],
)
def test_only_a_sweep_has_no_change_in_the_mean(plain, a, b, in_the_mean):
    kernel, _ = judged(plain, *([{"cycles": cycles} for cycles in side] for side in (a, b)))
    assert ("in the mean" in kernel.verdict.text) == in_the_mean


def test_the_lower_floor_of_the_noise_needs_many_dispatches_on_both_sides(plain):
    kernel, _ = judged(plain, [{"cycles": cycles} for cycles in (99_990, 100_000, 100_010)], {"cycles": 102_000})
    assert (kernel.verdict.noise, kernel.verdict.outcome) == (
        0.03,
        "same",
    ) and "one dispatch in B" in kernel.verdict.text


def test_the_gate_gives_the_noise_that_a_change_above_its_limit_lies_within(plain):
    comparison = comparison_of(Report((plain,), ()), Report((replace(plain, cycles=102_000),), ()), Options())
    assert list(map(figures_in, gate.regressions(comparison, 0.01))) == [["2.0%", "1%", "3.0%"]]


@pytest.mark.parametrize(
    ("b", "words"),
    [
        (Work(150, 75), "50% more matrix"),
        (Work(10_100, 5050), "10,000% more matrix"),
        (Work(50, 25), "50% fewer matrix"),
        (Work(100, 62.5), "25% more bytes"),
        (Work(100, 37.5), "25% fewer bytes"),
    ],
)
def test_other_work_is_given_as_a_share_of_that_of_a(plain, b, words):
    assert words in judged(plain, {"work": Work(100, 50)}, {"work": b})[0].caveats[0]


@pytest.mark.parametrize(
    ("a", "b"),
    [({"work": Work(100, 10)}, {}), ({"work": Work(0, 10)}, {"work": Work(100, 10)})],
    ids=["one side has no work", "one side has no FLOPs"],
)
def test_another_launch_is_not_shown_to_be_the_same_work_by_one_side(plain, a, b):
    other_code = {"listing": [replace(row, text="v_nop") for row in plain.listing], "waves": 4}
    assert judged(plain, a, b | other_code)[0].caveat_kinds == ("other_work",)


def test_a_grid_that_only_one_side_states_leaves_it_to_the_waves(plain):
    stated = {"occupancy": replace(plain.occupancy, resources={"grid_size": 128})}
    assert [judged(plain, stated, {"waves": waves})[0].caveat_kinds for waves in (2, 4)] == [(), ("other_work",)]


def test_time_is_given_with_both_clocks_even_if_only_it_has_changed(plain):
    kernel, _ = judged(plain, timed(100_000, 2000), timed(100_000, 2100))
    assert figures_in(finding(kernel, "The waves take")) == ["47.6", "50.0", "-4.8%", "2,100", "2,000"]


def test_what_the_launch_leaves_unexplained_is_the_change_of_the_busy_cycles(plain):
    kernel, _ = judged(plain, launch(0.4), launch(0.8) | {"cycles": 55_000})
    assert figures_in(finding(kernel, "The launch")) == ["80%", "40%", "+10%"]
    assert not any("launch" in text for text in judged(plain, launch(0.4), {"cycles": 55_000})[0].findings)


def test_the_reasons_of_the_main_loop_are_given_only_for_a_significant_change(tmp_path):
    kernel = compared(capture(tmp_path / "a"), capture(tmp_path / "b", body(404)))
    assert figures_in(finding(kernel, "An iteration"))[-3:] == ["452", "448", "+0.9%"]


def test_a_side_with_no_instructions_has_no_bounds_or_regions_to_compare(plain):
    kernel, _ = judged(plain, {}, {"verdict": replace(plain.verdict, bound="unknown"), "cycles": 50_000})
    assert [(row.bound, row.change) for row in kernel.bounds] == [("unknown", -50_000)] and not kernel.regions


def test_lines_need_only_some_instructions_to_have_one_but_texts_are_needed_on_both_sides(plain):
    some_lines = {"listing": [replace(row, source=row.source if row.stall else None) for row in plain.listing]}
    no_texts = {"listing": [replace(row, text=None) for row in plain.listing]}
    assert "k.hip:12" in section(judged(plain, some_lines, some_lines)[0], "source line")
    assert not section(judged(plain, {}, no_texts)[0], "instruction")


def test_nothing_of_the_code_is_compared_if_one_dispatch_lacks_it(plain):
    kernel, _ = judged(plain, {}, [{}, {"listing": ()}])
    assert not kernel.loops and not kernel.listing


@pytest.mark.parametrize("swapped", [False, True])
def test_the_main_loop_is_the_costliest_and_not_the_first(tmp_path, swapped):
    first, main = (named("first", 4), 3), (named("main", 9), 40)
    both, once = with_loops(tmp_path / "a", first, main), with_loops(tmp_path / "b", (first[0], 1), (main[0], 1))
    loop = (compared(once, both) if swapped else compared(both, once)).main_loop
    assert [side and side.cycles for side in (loop.a, loop.b)] == ([None, 100] if swapped else [100, None])


def test_an_instruction_that_leaves_the_loop_has_not_moved_within_it(tmp_path):
    hoisted = ("v_exp_f32 v9, v9", 11, VALU, 0)
    kernel = compared(capture(tmp_path / "a", [hoisted, *body()]), capture(tmp_path / "b"))
    assert [(pair.a.text, pair.moved_pc) for pair in kernel.main_loop.body if not pair.b] == [(hoisted[0], None)]


def test_a_shortened_body_names_the_top_that_shows_all_of_it(edited):
    def hints(top):
        return next(part.sentences for part in full_sections(edited, top) if part.title.startswith("The two loop"))

    (needed,) = map(int, figures_in(*hints(1)))
    assert not hints(needed) and hints(needed - 1)
