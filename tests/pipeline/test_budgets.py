"""Budgets, filters and redaction."""

import shutil

import pytest

import gpu2perfetto
from fixtures.builders.folders import Wave, code_rows, write_folder
from gpu2perfetto import Gpu2PerfettoError
from tests.harness import DEMO, inflated, run
from tests.model import parts

LENGTH = 50


@pytest.fixture(scope="module")
def many_waves(tmp_path_factory):
    """Two slots on each of two SIMDs, used forty times over."""
    waves = []
    for turn, simd, slot in [(turn, simd, slot) for turn in range(40) for simd in range(2) for slot in range(2)]:
        begin = 1000 * turn + 10 * slot + 4
        rows = [[begin + 9 * n, 6, n % 3, 4 + n % 3, 1 + n] for n in range(LENGTH)]
        waves.append(Wave(begin, begin + 900, simd=simd, slot=slot, instructions=rows, timeline=[[2, 900]]))
    return write_folder(tmp_path_factory.mktemp("many"), waves, code_rows("k", [("v_nop", "")] * LENGTH))


def test_a_slice_budget_keeps_whole_waves_together_and_spread_out(session, many_waves):
    trace = session.convert(many_waves, max_slices=2200, strict=True)
    assert 2000 < trace.value("select count(*) from slice") <= 2200
    kept = trace.rows("""select simd, begin_cycle / 1000 as turn, count(*) from att_instruction
        join att_wave w on w.id = wave_id group by 1, 2""")
    counts = [count for _, _, count in kept]
    assert counts.count(2 * LENGTH) >= len(counts) - 1 and set(counts) <= {LENGTH, 2 * LENGTH}
    assert {turn // 10 for _, turn, _ in kept} == {0, 1, 2, 3} and {simd for simd, _, _ in kept} == {0, 1}
    assert trace.rows("select count(*), (select sum(hits) from att_hotspot) from att_wave") == [(160, 160 * LENGTH)]
    left_out = trace.rows("select count, message from att_problem where kind = 'budget'")
    assert left_out[0][0] == 160 * LENGTH - sum(counts) and "--all" in left_out[0][1]


@pytest.mark.parametrize("limit", [4, 20, 100, 170, 1000, 8400])
def test_no_slice_budget_is_exceeded(many_waves, tmp_path, limit):
    try:
        result = gpu2perfetto.convert(many_waves, output=tmp_path / "out", max_slices=limit)
    except Gpu2PerfettoError as error:
        assert limit == 4 and "--max-slices is too small" in str(error) and not list(tmp_path.iterdir())
    else:
        assert limit // 2 < result.slices <= limit


@pytest.mark.parametrize("limit", [3500, 5000, 20_000, 60_000])
def test_a_size_budget_is_a_promise(tmp_path, limit):
    result = gpu2perfetto.convert(DEMO, output=tmp_path / "out", max_size=f"{limit / 1000}kB")
    assert limit // 3 < result.output.stat().st_size == result.size <= limit
    assert {problem.kind for problem in result.problems} == {"budget"}


def test_lifetimes_counters_and_totals_go_last(session):
    trace = session.convert(DEMO, max_slices=100)
    counts = [
        trace.value(f"select count(*) > 0 from att_{view}") for view in ("wave", "counter", "hotspot", "instruction")
    ]
    assert counts == [1, 1, 1, 0] and trace.value("select count(*) from att_wave") == 48


def test_tracks_can_be_chosen(session):
    trace = session.convert(DEMO, tracks="states,loops")
    names = ("state", "iteration", "instruction", "marker", "wait", "counter", "pipe")
    assert [trace.value(f"select count(*) > 0 from att_{view}") for view in names] == [1, 1, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("form", ["decoded", "raw"])
def test_filters_keep_exactly_their_part(session, form):
    query = """select se, cu, simd, slot, cycle, duration, idle, hidden,
        s.ts - (select min(ts) from att_capture c join slice x on x.id = c.slice_id) as at
        from att_instruction i join att_wave w on w.id = wave_id join slice s on s.id = i.slice_id"""
    whole = session.convert(DEMO, from_=form).rows(query)
    part = session.convert(DEMO, from_=form, se=1, cu="1", simd="0,2-3", range="3000:5000", kernel="_Z12|nothing")
    expected = [row[:8] for row in whole if row[0] == 1 and row[2] != 1 and row[8] < 5000 and row[8] + row[5] > 3000]
    assert sorted(row[:8] for row in part.rows(query)) == sorted(expected) != []
    assert part.rows("select distinct se, cu from att_wave union select se, cu from att_counter") == [(1, 1)]
    assert part.value("select sum(hits) from att_hotspot") == len(expected)


def test_filters_skip_the_work(demo_copy):
    for name in ("se0_sm0_sl0_wv0.json", "se1_sm1_sl0_wv0.json"):
        next(demo_copy.rglob(name)).write_text("not even JSON")
    ((_, analysis),) = parts(demo_copy, from_="decoded", se=1, simd=0)
    assert analysis.se_trace.problems == [] and len(analysis.se_trace.instructions)


@pytest.mark.parametrize(
    ("option", "value", "there_is"),
    [
        ("dispatch", 9, "1"),
        ("se", "5-7", "0, 1"),
        ("cu", 9, "0, 1, 2"),
        ("simd", 4, "0, 1, 2, 3"),
        ("kernel", "^x", "tiled_matmul"),
        ("range", "99999:", "0:17376"),
    ],
)
def test_a_filter_that_matches_nothing_lists_what_there_is(option, value, there_is, tmp_path):
    with pytest.raises(Gpu2PerfettoError, match=f"--{option} .* matches nothing; there (is|are): {there_is}"):
        gpu2perfetto.convert(DEMO, output=tmp_path / "out", **{option: value})


def test_each_writes_a_trace_for_each_dispatch(demo_copy, tmp_path):
    shutil.copy(demo_copy / "host/100_4711_shader_engine_0_1.att", demo_copy / "host/100_4711_shader_engine_0_7.att")
    result = gpu2perfetto.convert(demo_copy, output=tmp_path / "out.pftrace", each=True)
    assert [path.name for path in result.outputs] == ["out_dispatch_1.pftrace", "out_dispatch_7.pftrace"]
    assert [(capture.dispatch, capture.waves) for capture in result.captures] == [(1, 48), (7, 24)]
    assert result.size == sum(path.stat().st_size for path in result.outputs)


def test_redaction_leaves_file_names_and_lines(session):
    capture = shutil.copytree(DEMO, session.folder / "secret project")
    (capture / "host").rename(capture / "secret-host")
    (capture / "ui_output_agent_4711_dispatch_1/se0_sm0_sl0_wv0.json").write_text("{")
    names = session.folder / "secret project/names.txt"
    names.write_text("U:9:nine@/secret/k.hip:3")
    archive = shutil.make_archive(str(session.folder / "secret"), "zip", capture)
    options = {"from_": "decoded", "marker_names": names}
    assert b"secret" in inflated(gpu2perfetto.convert(capture, output=session.folder / "plain", **options).output)
    trace = session.convert(capture, archive, redact=True, **options)
    for word in (b"secret", b"/src", b"demo/", b"ui_output", session.folder.name.encode()):
        assert word not in inflated(trace.path)
    assert trace.value("select source from att_hotspot order by stall desc limit 1") == "tiled_matmul.hip:6"
    assert trace.column("select run from att_capture") == ["run 1", "run 2"]
    assert trace.value("select distinct message from att_problem").startswith("se0_sm0_sl0_wv0.json: ")
    assert "--marker-names names.txt --redact" in trace.value(
        "select str_value from metadata where name glob '*_options'"
    )


@pytest.mark.parametrize(
    "flags",
    [
        "--se 3-1",
        "--range 9:3",
        "--max-size 1XB",
        "--time us",
        "--all --max-slices 9",
        "--kernel (",
        "--jobs 0",
        "--tracks x",
        "--nothing",
    ],
)
def test_wrong_usage(flags, tmp_path):
    done = run("convert", DEMO, *flags.split(), cwd=tmp_path)
    assert done.returncode == 2 and flags.split()[0] in done.stderr and not list(tmp_path.iterdir())
