"""Plain SQL is right with no views, and each answer in a trace leads to the slices that bear it out."""

import shutil
from collections import Counter

import pytest

import gpu2perfetto
from fixtures.builders.folders import Wave, code_rows, write_folder
from gpu2perfetto.common.errors import UsageError
from gpu2perfetto.pipeline import reports
from gpu2perfetto.pipeline.request import Request
from gpu2perfetto.sql import queries
from tests.harness import DEMO, DEMO_FOLDER, FIXTURES
from tests.pipeline.exported_views import differences

REGIONS = {"body": "tiled_matmul.hip:4-12", "fetch": "tiled_matmul.hip:5-7", "across": "tiled_matmul.hip:2-5"}
CAUSES = """select c.rank, c.kind, c.pc, i.pc as of_slice, i.elapsed, w.se, w.cu, w.simd
    from att_cause c left join att_instruction i using (slice_id) left join att_wave w on w.id = i.wave_id
    where rank order by rank"""
WITH_NO_ARROW = """select c.title from att_cause c where not exists (
    select 1 from flow f join slice s on s.id = f.slice_out where f.slice_in = c.slice_id and s.category = 'summary')"""


def named(regions):
    return [f"{name}={where}" for name, where in regions.items()]


@pytest.fixture(scope="module")
def demo(shared_session):
    return shared_session.convert(DEMO, region=named(REGIONS))


@pytest.fixture(scope="module")
def profile():
    return gpu2perfetto.report(DEMO, region=named(REGIONS)).captures[0]


def expected_causes(profile):
    return [(rank, c.kind, c.pc, c.pc, c.cycle, c.se, c.cu, c.simd) for rank, c in enumerate(profile.causes, 1)]


def test_the_first_queries_of_a_newcomer_give_the_reports_figures(demo, profile):
    stall = "sum(extract_arg(arg_set_id, 'debug.stall'))"
    assert demo.value(f"select {stall} from slice") == profile.totals.stall
    assert demo.value("select sum(int_value) is not null from args where key = 'debug.idle'")
    by_line = f"select extract_arg(arg_set_id, 'debug.source'), {stall} as n from slice group by 1 having n > 0"
    assert dict(demo.rows(by_line)) == {line.source: line.stall for line in profile.source_lines if line.stall}
    by_text = Counter()
    for row in profile.instructions:
        by_text[row.text] += row.stall
    assert demo.rows(f"select name, {stall} as n from slice group by 1 order by n desc limit 3") == by_text.most_common(
        3
    )
    for word in ("mfma", "s_waitcnt", "s_barrier"):
        rows = [row for row in profile.instructions if word in row.text]
        expected = sum(row.hits for row in rows), sum(row.latency for row in rows)
        assert demo.rows(f"select count(*), sum(dur) from slice where name like '%{word}%'") == [expected]
    waiting = demo.value(
        "select sum(duration) from att_state t join slice s on s.id = t.slice_id where name = 'memory wait'"
    )
    assert demo.value("select sum(dur) from slice where name like 'memory wait%'") == waiting


def test_no_summary_shares_a_key_or_a_name_with_another_slice(demo):
    keys = "select distinct key from slice join args using (arg_set_id) where ifnull(category, '') {} 'summary'"
    shared = set(demo.column(keys.format("="))) & set(demo.column(keys.format("!=")))
    assert {key for key in shared if key.startswith("debug.")} == set()
    mixed = "select name from slice group by name having count(distinct ifnull(category, '') = 'summary') > 1"
    assert demo.column(mixed) == []


def test_each_cause_has_an_arrow_to_its_instruction_and_a_mark_of_its_length(demo, profile):
    assert demo.rows(CAUSES) == expected_causes(profile) != []
    assert demo.column(WITH_NO_ARROW) == []
    marked = """select count(*) from att_cause c join slice i on i.id = c.slice_id where exists (select 1 from slice m
        where m.category = 'summary' and m.ts = i.ts and m.dur = i.dur and instr(m.name, c.title))"""
    assert demo.value(marked) == len(profile.causes) + len(profile.patterns)


@pytest.mark.parametrize(
    ("engine", "options"), [("v52", {"max_slices": 900}), (None, {"max_size": "60kB", "time": "ns"})]
)
def test_a_budget_keeps_the_instruction_of_each_cause(session, profile, engine, options):
    trace = session.convert(DEMO, engine=engine, **options)
    assert trace.rows(CAUSES) == expected_causes(profile)
    assert trace.column(WITH_NO_ARROW) == []
    drawn, left_out = trace.value("select count(*) from att_instruction"), trace.result.problems[0].count
    assert 0 < drawn == profile.totals.hits - left_out < profile.totals.hits / 2


def test_a_cause_gets_its_wave_where_the_budget_left_that_out(session):
    waves = [Wave(100 * n, 100 * n + 90, instructions=[[100 * n, 6, 0, 4, 1]], timeline=[[2, 90]]) for n in range(3000)]
    waves[1717].instructions = [[171700, 6, 70, 74, 1]]
    folder = write_folder(session.folder / "in", waves, code_rows("k", [("v_nop", "")]))
    trace = session.convert(folder, max_slices=500)
    assert trace.rows("select distinct elapsed, stall from att_cause join att_instruction using (slice_id)") == [
        (171700, 70)
    ]
    assert trace.value("select count(*) from att_wave") < 500


def test_the_typical_iteration_has_an_arrow_and_the_live_registers(demo, profile):
    typical = profile.typical_iteration
    ((begin, cycles, *place),) = demo.rows("""select t.ts, i.duration, w.se, w.cu, w.simd, w.slot
        from flow f join att_iteration i on i.slice_id = f.slice_in join att_wave w on w.id = i.wave_id
        join slice t on t.id = i.slice_id""")
    assert (cycles, *place) == (typical.cycles, typical.se, typical.cu, typical.simd, typical.slot)
    samples = demo.rows("""select ts, value from counter c join track t on t.id = c.track_id
        where t.name glob 'Live VGPRs*' order by ts""")
    assert (samples[0][0], samples[-1]) == (begin, (begin + cycles, 0))
    body = [row.live_vgprs for row in profile.listing if profile.main_loop.pc <= row.pc <= profile.main_loop.last_pc]
    assert {value for _, value in samples[:-1]} == set(body)


def test_the_busy_cus_add_up_to_the_launchs_share(demo, profile):
    busy = demo.value("""select sum(value * dur) from (select value, lead(ts) over (order by ts) - ts as dur
        from counter c join track t on t.id = c.track_id where t.name glob 'Busy CUs*')""")
    assert busy == pytest.approx(profile.launch.busy * profile.launch.cus * profile.cycles, rel=0.01)


def test_regions_of_every_kind_keep_their_times_whether_they_nest_or_not(demo, profile):
    rows = demo.rows("select name, kind, count(*), sum(duration) from att_region group by 1, 2")
    assert sorted(rows) == sorted((row.name, row.kind, row.count, row.length.cycles) for row in profile.regions)
    assert {kind for _, kind, *_ in rows} == {"marker", "named"}
    assert differences(gpu2perfetto.tables(DEMO, region=named(REGIONS)), demo) == {}


def test_stages_go_with_their_waves_detail_under_a_budget(session):
    trace = session.convert(DEMO, tracks="-markers", max_slices=6000)
    with_stages = set(trace.column("select distinct wave_id from att_region where kind = 'stage'"))
    assert with_stages == set(trace.column("select distinct wave_id from att_state"))
    assert 0 < len(with_stages) < 16 and trace.result.slices <= 6000
    assert "att_region" in trace.column("select view from _g2p_cut")


def test_the_stored_waits_are_those_that_the_slices_give(demo):
    assert demo.rows(queries()["waits"]) == demo.rows(queries(2)["waits"]) != []


def test_a_query_takes_a_capture_and_an_old_trace_gets_the_detail_that_it_needs(profile):
    assert gpu2perfetto.query(DEMO, "select sum(stall) from att_hotspot").rows == ((profile.totals.stall,),)
    assert gpu2perfetto.query(FIXTURES / "traces/format-2.pftrace", "waits").rows


@pytest.mark.parametrize("redact", [False, True])
def test_the_trace_of_a_comparison_gives_that_comparison(tmp_path, redact):
    sides = DEMO, FIXTURES / "demo-prefetch"
    comparison = gpu2perfetto.compare(*sides, output=tmp_path / "both.pftrace", redact=redact)
    assert reports.compare_trace(Request.of([tmp_path / "both.pftrace"], {})).kernels == comparison.kernels


def test_the_trace_of_a_comparison_keeps_the_problems_of_its_inputs(tmp_path):
    after = shutil.copytree(DEMO_FOLDER, tmp_path / "after" / DEMO_FOLDER.name).parent
    (after / "9_1_shader_engine_0_2.att").write_bytes(b"not a stream")
    comparison = gpu2perfetto.compare(DEMO, after, output=tmp_path / "both.pftrace")
    stored = reports.compare_trace(Request.of([tmp_path / "both.pftrace"], {}))
    assert {problem.kind for problem in stored.problems} == {problem.kind for problem in comparison.problems} != set()


def test_a_trace_of_one_side_cannot_be_compared(demo):
    with pytest.raises(UsageError, match="two sides"):
        reports.compare_trace(Request.of([demo.path], {}))


def test_an_example_is_told_from_another_instruction_of_the_same_nanosecond(session):
    rows = [[100 + n, 2, 0, 1, 0] for n in range(3)] + [[103, 4, 500, 504, 0]]
    waves = [
        Wave(100 + shift, 700, slot=shift, instructions=[[t + shift, *rest] for t, *rest in rows]) for shift in (0, 1)
    ]
    waves[1].instructions[-1][1] = 5
    trace = session.convert(write_folder(session.folder / "in", waves, []), time="ns")
    assert set(trace.column("select stall from att_cause join att_instruction using (slice_id)")) == {500}
