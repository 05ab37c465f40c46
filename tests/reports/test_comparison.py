"""compare: like with like, code matched by its instructions, and noise told from change."""

import json
import shlex
import shutil
from dataclasses import astuple, replace
from itertools import pairwise

import pytest

import gpu2perfetto
from fixtures.builders.folders import Wave, code_rows, write_folder, write_json
from gpu2perfetto.common.errors import UsageError
from gpu2perfetto.common.options import Options
from gpu2perfetto.model.profile import ProfileProblem, Region, Spread
from gpu2perfetto.model.report import Report
from gpu2perfetto.reports.comparison import comparison_of
from gpu2perfetto.reports.comparison.figures import changed_places
from gpu2perfetto.reports.comparison.forms import full_sections
from gpu2perfetto.sql import queries
from tests.harness import DEMO, DEMO_FOLDER, FIXTURES, invoke
from tests.inputs.amd.test_results import KERNEL_TRACE
from tests.reports.loop_kernels import IMMED, JUMP, SALU, VALU, VMEM, body, capture
from tests.reports.test_gate import figures_in

PREFETCH = FIXTURES / "demo-prefetch"


@pytest.fixture
def a(tmp_path):
    return capture(tmp_path / "a")


@pytest.fixture
def b(tmp_path):
    return tmp_path / "b"


def compared(a, b, **options):
    (kernel,) = gpu2perfetto.compare(a, b, **options).kernels
    return kernel


def section(kernel, name):
    return {row.name: row for row in kernel.figures if row.section == name}


def runs(folder, waits):
    for dispatch, wait in enumerate(waits, 1):
        capture(folder, body(wait), dispatch=dispatch)
    return folder


@pytest.mark.parametrize(
    "difference",
    [{}, {"lines": 1}, {"lines": 300}, {"registers": 17}, {"address": 0x5000}, {"ses": 2}, {"has_source": False}],
    ids=str,
)
def test_the_same_run_is_no_change(a, b, difference):
    kernel = compared(a, capture(b, **difference))
    assert (kernel.verdict.change, kernel.verdict.significant, kernel.findings) == (0, False, ("No change.",))
    assert not kernel.changes and not any(row.change for row in kernel.bounds)
    assert {row.name for row in kernel.figures if row.change} <= {"waves", "traced waves"}
    assert all(pair.a and pair.b and not pair.change for pair in (*kernel.main_loop.body, *kernel.listing))


def test_the_raw_and_decoded_forms_agree():
    assert compared(DEMO, DEMO_FOLDER).findings == ("No change.",)


def test_a_longer_wait_comes_first_although_everything_moved(a, b):
    slower = [(text.replace("vmcnt(0)", "vmcnt(0) lgkmcnt(0)"), *rest) for text, *rest in body(700)]
    kernel = compared(a, capture(b, slower, lines=2, registers=9, address=0x8000, ses=3))
    assert kernel.verdict.change == pytest.approx(3000 / 4488) and kernel.verdict.outcome == "slower"
    assert kernel.findings[0] == "B is slower: it takes 67% more cycles than A, 7,488 against 4,488."
    assert [(row.name, row.name_b, row.change) for row in kernel.changes] == [
        ("k.hip:12", "k.hip:14", 3000),
        ("s_waitcnt vmcnt(0) at k.hip:12", "s_waitcnt vmcnt(0) at k.hip:14", 3000),
    ]
    assert [(row.bound, row.change) for row in kernel.bounds if row.change] == [("memory", 3000)]
    loop = kernel.main_loop
    assert [(row.reason, row.change) for row in loop.reasons if row.change] == [("vmem_wait", 300)]
    assert [(pair.a.cycles, pair.b.cycles) for pair in loop.body if pair.change] == [(400, 700)]


def test_an_inserted_line_is_new_and_the_others_keep_their_rows(a, b):
    shifted = [(text, line + (line >= 11), *rest) for text, line, *rest in body()]
    kernel = compared(a, capture(b, [shifted[0], ("v_exp_f32 v9, v9", 11, VALU, 76), *shifted[1:]]))
    assert [(row.name, row.a, row.b) for row in kernel.changes if row.section == "source line"] == [
        ("k.hip:11 (new)", 0, 800)
    ]
    assert [pair.b.text for pair in kernel.main_loop.body if not pair.a] == ["v_exp_f32 v9, v9"]


def test_the_parts_add_up_to_the_dispatch():
    kernel = compared(DEMO, PREFETCH)
    change = kernel.b.cycles - kernel.a.cycles
    assert change < 0 and kernel.verdict.significant
    assert [sum(getattr(row, key) for row in kernel.bounds) for key in ("a", "b", "change")] == [
        kernel.a.cycles,
        kernel.b.cycles,
        change,
    ]
    for name in ("source line", "instruction", "class", "state"):
        rows = section(kernel, name).values()
        assert sum(row.change for row in rows) == pytest.approx(change, abs=len(rows))


def test_a_dispatch_without_the_loop_does_not_count_as_0(a, b):
    capture(b)
    capture(b, iterations=1, dispatch=2)
    (loop,) = section(compared(a, b), "loop").values()
    assert loop.a == loop.b > 400


def test_a_loop_that_only_one_side_has_is_null(a, b):
    kernel = compared(a, capture(b, iterations=1))
    assert (kernel.main_loop.b, kernel.main_loop.change, section(kernel, "loop")) == (None, None, {})
    assert "The main loop of A, at k.hip:10, has no match in B." in kernel.findings


@pytest.mark.parametrize(
    ("difference", "words"),
    [({"waves": 4}, "an SE ran 2 waves in A and 4 in B"), ({"iterations": 20}, "10 times in A and 20 in B")],
)
def test_different_work_is_said_first(a, b, difference, words):
    kernel = compared(a, capture(b, **difference))
    assert kernel.findings[0].startswith("The two sides did different work") and words in kernel.findings[0]
    assert kernel.verdict.text.startswith(kernel.findings[0])


def test_another_grid_is_said_first(tmp_path):
    for side, grid in (("a", 1024), ("b", 2048)):
        header = ",".join(KERNEL_TRACE[0])
        row = f"Agent 1,1,1,k,1000,9000,0,0,8,0,32,64,1,1,{grid},1,1"
        (capture(tmp_path / side) / "1_kernel_trace.csv").write_text(f"{header}\n{row}\n")
    assert "the grid is 1,024 in A and 2,048 in B" in compared(tmp_path / "a", tmp_path / "b").findings[0]


def test_unrolling_is_not_different_work(a, b):
    kernel = compared(a, capture(b, body() * 2, iterations=5))
    assert not kernel.caveats and "went through it 10 times in A and 5 in B" in " ".join(kernel.findings)


def test_one_percent_is_not_significant_and_gets_no_reasons(a, b):
    kernel = compared(a, capture(b, body(404)))
    assert not kernel.verdict.significant and kernel.findings[0].startswith("No significant change")
    assert "cannot show how much runs vary" in kernel.verdict.text and "By bound" not in " ".join(kernel.findings)


@pytest.mark.parametrize(
    ("before", "after", "significant"),
    [
        ([400, 440, 380, 420], [420, 460, 400, 440], False),
        ([400, 400.8, 401.6, 402.4], [408, 408.8, 409.6, 410.4], True),
        ([400, 400], [404, 404], False),  # copies have no spread, which proves nothing
        ([100, 400, 1600], [120, 448, 1768], True),  # a series of sizes, each a tenth slower
    ],
)
def test_the_spread_over_dispatches_decides(tmp_path, before, after, significant):
    a, b = (runs(tmp_path / name, map(round, waits)) for name, waits in (("a", before), ("b", after)))
    kernel = compared(a, b)
    assert (kernel.verdict.significant, kernel.a.dispatches, kernel.caveats) == (significant, len(before), ())


def test_a_side_with_no_code_is_compared_by_class(a, b):
    write_json(next(capture(b, body(200)).rglob("code.json")), {"code": None, "version": "3.0.0"})
    kernel = compared(a, b)
    assert not section(kernel, "instruction") and section(kernel, "class")["IMMED"].change == -2000


def test_a_trace_whose_listing_did_not_fit_is_compared_without_code(tmp_path):
    long_loop = [(f"v_add_f32 v1, {n * 7919}, v1", n, VALU, n * n % 89 * 4) for n in range(1500)]
    a, b = (capture(tmp_path / side, [*body(wait), *long_loop], iterations=2) for side, wait in (("a", 0), ("b", 9000)))
    kernel = compared(gpu2perfetto.convert(a, output=tmp_path / "small", max_size="8kB").output, b)
    assert kernel.caveats == ("A has no listing of its code, so no loops, lines or instructions are compared.",)
    assert kernel.bounds == compared(a, b).bounds and not kernel.loops and not kernel.listing
    assert {row.section for row in kernel.figures} == {"class", "state", "pipe", "summary"}


def test_the_text_leads_with_the_verdict_and_shows_both_bodies(a, b):
    lines = invoke("compare", a, capture(b, [("s_sleep 1", 10, SALU, 0), *body(100)], registers=1)).stdout.splitlines()
    assert lines[1].startswith("  - B is faster: it takes 66% fewer cycles")
    rows = [" ".join(line.split()) for line in lines]
    assert "400 100 -300 s_waitcnt vmcnt(0) s_waitcnt vmcnt(0)" in rows and "4 +4 s_sleep 1" in rows


def test_traces_compare_like_their_captures(a, b):
    capture(b, body(200))
    traces = [gpu2perfetto.convert(side, output=side.with_suffix(".pftrace")).output for side in (a, b)]
    assert compared(*traces) == compared(a, b) == compared(traces[0], b)
    with pytest.raises(gpu2perfetto.Gpu2PerfettoError, match="is a trace"):
        gpu2perfetto.compare(traces[0], b, output=a / "both.pftrace")


def test_both_sides_start_together_and_the_query_agrees(session):
    kernel = compared(DEMO, PREFETCH, output=session.folder / "both")
    trace = session.load(session.folder / "both")
    a, b = trace.rows("select run, ts from att_capture c join slice s on s.id = c.slice_id order by c.id")
    assert (a[0], b[0], a[1]) == (f"A: {DEMO}", f"B: {PREFETCH}", b[1])
    first = next(row for row in kernel.changes if row.section == "source line")
    assert trace.rows(queries()["changes"])[0] == (first.name, first.a, first.b, first.change)


def test_the_query_blames_what_compare_does_after_a_line_was_inserted(session):
    shifted = [(text, line + (line >= 11), *rest) for text, line, *rest in body(700)]
    a = capture(session.folder / "a")
    b = capture(session.folder / "b", [shifted[0], ("v_exp_f32 v9, v9", 11, VALU, 76), *shifted[1:]])
    both = session.folder / "both"
    first = invoke("compare", a, b, "--json", "--fail-above", 5, "-o", both)
    again = invoke("compare", both, "--json", "--fail-above", 5)
    assert (again.exit_code, again.stdout) == (first.exit_code, first.stdout) and first.exit_code == 3
    assert session.load(both).rows(queries()["changes"]) == [
        ("k.hip:12", 4000, 7000, 3000),
        ("k.hip:11 (new)", 0, 800, 800),
    ]
    for arguments in ([a], [both, "-o", session.folder / "other"]):
        assert isinstance(invoke("compare", *arguments).exception, UsageError)


def test_a_collapsed_line_is_not_blamed(a, b):
    (before,), (after,) = (gpu2perfetto.report(side).captures for side in (a, capture(b, body(700))))
    sides = (Report((side,), ()) for side in (replace(before, collapsed_source="/src/k.hip:12"), after))
    assert changed_places(comparison_of(*sides, Options())) == [("s_waitcnt vmcnt(0)", 4000, 7000, 3000)]


@pytest.mark.parametrize(("wait", "redact", "rows"), [(400, False, []), (500, True, [("k.hip:12", 4000, 5000, 1000)])])
def test_the_ranks_of_a_side_are_one_side(session, wait, redact, rows):
    a, b = session.folder / "a", session.folder / "b"
    shutil.copytree(capture(a / "rank0"), a / "rank1")
    for rank in range(3):
        capture(b / f"rank{rank}", body(wait), lines=1, ses=2)
    kernel = compared(a, b, output=session.folder / "both", redact=redact)
    assert (kernel.a.dispatches, kernel.b.dispatches, bool(kernel.changes)) == (2, 3, bool(rows))
    assert session.load(session.folder / "both").rows(queries()["changes"]) == rows


def test_an_instruction_that_moved_says_where_to(a, b):
    add, load, wait, *arithmetic, test = body()
    kernel = compared(a, capture(b, [add, wait, *arithmetic, load, test], lines=3, registers=2, address=0x2000))
    for pairs in (kernel.main_loop.body, kernel.listing):
        alone = [
            (pair.a and pair.a.pc, pair.b and pair.b.pc, pair.moved_pc) for pair in pairs if not (pair.a and pair.b)
        ]
        assert alone == [(0x1008, None, 0x202C), (None, 0x202C, 0x1008)]
        assert sum(pair.moved_pc is not None for pair in pairs) == 2


def test_like_instructions_keep_their_order_when_they_move(tmp_path):
    first, second = ((f"global_load_dword v{n}, v[2:3], off", 11, VMEM, 0) for n in (1, 2))
    one, two = ([(f"{name}{n} v0", 13, VALU, 0) for n in range(7)] for name in ("v_one", "v_two"))
    a = capture(tmp_path / "a", [*one, first, *two, second])
    kernel = compared(a, capture(tmp_path / "b", [first, *one, second, *two]))
    moves = {pair.a.pc: pair.moved_pc for pair in kernel.main_loop.body if pair.a and not pair.b}
    assert moves == {0x1020: 0x1004, 0x1040: 0x1024}
    kernel = compared(a, capture(tmp_path / "c", [first, *one, *two]))
    assert not any(pair.moved_pc for pair in kernel.listing)  # either could be the one that is gone


def with_regions(profile, cycles, *regions):
    rows = [
        Region(
            name,
            kind,
            4,
            1,
            1,
            0,
            round(share * profile.simd_cycles),
            (),
            Spread(4, 4 * length, length, 0, 0, 0, 0, 0),
            pc,
        )
        for kind, name, pc, share, length in regions
    ]
    return Report((replace(profile, cycles=cycles, regions=tuple(rows)),), ())


def test_regions_pair_up_by_name_and_stages_by_their_order(a):
    (profile,) = gpu2perfetto.report(a).captures
    stages = ("stage", "k.hip:9", 32, 0.5, 200), ("stage", "k.hip:5", 16, 0.25, 100)
    before = with_regions(profile, 80_000, *stages, ("named", "load", 16, 0.25, 50), ("marker", "old", 8, 0.125, 9))
    after = ("stage", "k.hip:9", 16, 0.5, 100), ("stage", "k.hip:12", 64, 0.25, 50), ("named", "load", 8, 0.125, 20)
    comparison = comparison_of(before, with_regions(profile, 40_000, *after), Options())
    assert list(map(astuple, comparison.kernels[0].regions)) == [
        ("stage", "k.hip:5", "k.hip:9", 20_000, 20_000, 0, 100, 100),
        ("stage", "k.hip:9", "k.hip:12", 40_000, 10_000, -30_000, 200, 50),
        ("named", "load", "load", 20_000, 5_000, -15_000, 50, 20),
        ("marker", "old", None, 10_000, None, None, 9, None),
    ]
    assert [row[:6] for row in table(comparison, "Regions", 2)] == [
        ["40,000", "10,000", "-30,000", "-75%", "200", "50"],
        ["20,000", "5,000", "-15,000", "-75%", "50", "20"],
    ]
    (kernel,) = comparison_of(before, with_regions(profile, 40_000, after[0]), Options()).kernels
    assert [row.change for row in kernel.regions if row.kind == "stage"] == [None] * 3


def test_the_body_takes_in_its_detours(tmp_path):
    def side(name, slow):
        turn, detour = [2, 3, 4, 5], [2, 3, 7, 8, 4, 5]
        time, rows = 0, []
        for line, following in pairwise([1, *turn, *detour, *turn, *detour, 6, 7]):
            rows.append([time, VALU if following == line + 1 else JUMP, 0, slow if line == 7 else 10, line])
            time += rows[-1][3]
        code = code_rows("k", [(f"v_op{n} v0", "") for n in range(8)])
        return write_folder(tmp_path / name, [Wave(0, time, instructions=rows)], code)

    loop = compared(side("a", 10), side("b", 50)).main_loop
    assert [(pair.a.pc, pair.change) for pair in loop.body[4:]] == [(0x1018, 20), (0x101C, 0)]
    assert sum(pair.b.cycles for pair in loop.body) == loop.b.cycles == 70


def test_brief_names_a_command_that_gives_the_rest(a, tmp_path):
    b = capture(capture(tmp_path / "it's b", body(100)), kernel="other", dispatch=2)
    brief = json.loads(invoke("compare", a, b, "--kernel", "^k$", "--strict", "--brief", "--json").stdout)
    (command,) = brief["next"]
    assert shlex.split(command) == ["gpu2perfetto", "compare", str(a), str(b), "--kernel", "^k$", "--strict"]
    assert invoke("compare", a, b, "--kernel", "^k$", "--strict", "--brief").stdout.rstrip().endswith(command)
    assert tmp_path.name not in invoke("compare", a, b, "--brief", "--redact").stdout


def table(comparison, title, top=10):
    return next(part.rows for part in full_sections(comparison, top) if part.title.startswith(title))


def test_the_main_loop_is_told_by_its_figures(a, b):
    add, load, _, *arithmetic, test = body()
    changed = [add, ("s_waitcnt vmcnt(0)", 12, IMMED, 848), *arithmetic[:6], ("s_sleep 1", 13, SALU, 0), load, test]
    comparison = gpu2perfetto.compare(a, capture(b, changed, lines=1))
    (kernel,) = comparison.kernels
    assert (kernel.main_loop.a.cycles, kernel.main_loop.b.cycles, kernel.main_loop.change) == (448, 892, 444 / 448)
    loop, instructions = (figures_in(text) for text in kernel.findings[3:5])
    assert loop[:5] == ["10", "11", "892", "448", "+99%"]
    assert instructions == ["10", "1", "2", "1"]  # in order, moved, only in A, only in B
    whole, shortened = (table(comparison, "The two loop bodies", top) for top in (4, 1))
    assert (len(whole), len(shortened)) == (len(kernel.main_loop.body), 3)


def with_loops(folder, *loops):
    """A wave runs each loop, which is its instructions and its iterations, at ten cycles an instruction."""
    texts, lines = ["s_nop 0"], [1]
    for instructions, iterations in loops:
        lines += list(range(len(texts) + 1, len(texts) + len(instructions) + 2)) * iterations
        texts += [*instructions, "s_cbranch_scc1 0"]
    steps = enumerate(pairwise([*lines, len(texts) + 1, len(texts) + 2]))
    rows = [[10 * n, VALU if following == line + 1 else JUMP, 0, 10, line] for n, (line, following) in steps]
    code = code_rows("k", [(text, "") for text in (*texts, "s_endpgm")])
    return write_folder(folder, [Wave(0, 10 * len(rows), instructions=rows)], code)


def named(name, count):
    return [f"v_{name}{n} v0" for n in range(count)]


@pytest.mark.parametrize(("added", "is_paired"), [(14, True), (16, False)])
def test_other_loops_pair_up_if_they_share_enough(tmp_path, added, is_paired):
    main = named("main", 9), 40
    before = with_loops(tmp_path / "before", main, (named("tail", 4), 3))
    comparison = gpu2perfetto.compare(
        before, with_loops(tmp_path / "b", main, (named("new", added) + named("tail", 4), 3))
    )
    cycles = [row[:2] for row in table(comparison, "Other loops")]
    assert cycles == ([["50", "190"]] if is_paired else [["50", "-"], ["-", "210"]])


def test_a_peeled_iteration_does_not_take_the_loops_partners(tmp_path):
    loop = named("main", 9)
    before = with_loops(tmp_path / "a", (loop, 40))
    after = with_loops(tmp_path / "b", (loop[:3], 1), (loop, 39), (loop[-3:], 1))
    listing = compared(before, after).listing
    assert [pair.b.pc - pair.a.pc for pair in listing if pair.a and "main" in pair.a.text] == [16] * 9


def test_what_is_gone_changes_by_all_its_cycles(a, b):
    row = section(compared(a, capture(b, body()[1:])), "instruction")["s_add_u32 at k.hip:10"]
    assert (row.a, row.b, row.change) == (40, 0, -40)


def test_marker_scopes_are_compared_only_if_both_sides_have_all_theirs():
    (before,), after = gpu2perfetto.report(DEMO).captures, gpu2perfetto.report(PREFETCH)
    shrunk = replace(before, problems=(ProfileProblem("budget", 1, None, ""),))
    for side, is_compared in ((before, True), (shrunk, False), (replace(before, markers=()), False)):
        (kernel,) = comparison_of(Report((side,), ()), after, Options()).kernels
        assert ("load" in section(kernel, "marker")) == is_compared
