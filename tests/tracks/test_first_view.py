"""What a trace shows with no click: the summary, its documents, and the rows of one CU."""

import shutil
from collections import defaultdict

import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import TrackEvent

import gpu2perfetto
from fixtures.builders.folders import Wave, code_rows, write_folder
from gpu2perfetto.sql import queries, views
from gpu2perfetto.tracks import schema
from gpu2perfetto.tracks.documents import LONGEST_TITLE
from tests.harness import DEMO, DEMO_FOLDER, FIXTURES, inflated, packets

CODE = code_rows("_Z1kPf", [("v_nop", "/a/k.hip:1"), ("s_endpgm", "/a/k.hip:2")])


@pytest.fixture(scope="module")
def demo(shared_session):
    return shared_session.convert(DEMO, derive=["half=SQ_INSTS_MFMA/2+0*SQ_INSTS_MFMA"])


@pytest.fixture(scope="module")
def profile():
    return gpu2perfetto.report(DEMO).captures[0]


def on_track(trace, name, columns="s.name"):
    return trace.rows(f"""select {columns} from slice s join track t on t.id = s.track_id
        where t.name = '{name}' order by s.depth, s.ts""")


def argument(trace, name):
    return trace.value(f"select string_value from args where key = 'debug.{name}'")


def top_level(path):
    """The names of the top-level tracks in Perfetto's order. One with no child would be hidden in a group."""
    tracks = [packet.track_descriptor for packet in packets(path) if packet.HasField("track_descriptor")]
    roots = {track.name for track in tracks if not track.parent_uuid}
    parents = {track.parent_uuid for track in tracks}
    assert roots == {track.name for track in tracks if not track.parent_uuid and track.uuid in parents}
    return sorted(roots)


def small_wave(slot=0):
    return Wave(100, 140, slot=slot, instructions=[[100, 6, 8, 12, 1], [112, 11, 0, 4, 2]], timeline=[[4, 8], [2, 32]])


def test_the_first_rows_fit_a_window_and_hold_the_whole_text(demo, profile):
    texts = ", ".join(f"extract_arg(s.arg_set_id, 'debug.{key}')" for key in ("launch", "verdict", "cause", "advice"))
    rows = [(name, text) for name, text in on_track(demo, "Bottleneck", f"s.name, coalesce({texts})") if text]
    leading = [text for text in profile.findings if text in (profile.launch.text, profile.verdict.text)]
    advice = profile.launch.advice if leading[0] == profile.launch.text else profile.causes[0].advice
    assert [text for _, text in rows] == [*leading, *(cause.text for cause in profile.causes[:3]), advice]
    assert max(len(name) for name, _ in rows) <= LONGEST_TITLE + 2


def test_the_icicles_widths_are_shares_and_children_fill_their_parent(demo, profile):
    columns = "s.id, s.parent_id, s.dur, s.name, extract_arg(s.arg_set_id, 'debug.simd_cycles')"
    nodes = on_track(demo, "Cycles by code (not time)", columns)
    _, _, width, _, cycles = nodes[0]
    assert cycles == profile.simd_cycles and "main loop 0x162c" in nodes[1][3]
    assert all(abs(node[2] - node[4] * width / cycles) <= 1 for node in nodes)
    below = defaultdict(int)
    for _, parent, duration, *_ in nodes[1:]:
        below[parent] += duration
    assert below == {node[0]: node[2] for node in nodes if node[0] in below}


def test_the_report_the_listing_and_the_views_can_be_read(demo, profile):
    assert profile.verdict.text in argument(demo, "report") and profile.causes[0].text in argument(demo, "report")
    assert all(row.text in argument(demo, "listing") for row in profile.listing)
    assert argument(demo, "views") == views()
    uuid = demo.value("select str_value from metadata where name = 'trace_uuid'")
    assert f"local_cache_key={uuid}&" in argument(demo, "link")


def test_a_state_has_the_name_and_the_colour_of_its_reason(demo):
    rows = demo.rows("""select distinct i.reason, s.name, state from att_instruction i
        join att_state t on t.wave_id = i.wave_id and t.cycle = i.cycle and t.duration <= i.duration
        join slice s on s.id = t.slice_id where i.stall > 20 order by 1""")
    assert {("vmem_wait", "memory wait", "WAIT"), ("matrix", "matrix stall", "STALL")} <= set(rows)
    assert len({reason for reason, *_ in rows}) == len(rows)
    everything = packets(demo.path)
    names = {entry.iid: entry.name for packet in everything for entry in packet.interned_data.event_names}
    begins = (packet.track_event for packet in everything if packet.track_event.type == TrackEvent.TYPE_SLICE_BEGIN)
    colours = {names.get(event.name_iid): event.correlation_id for event in begins}
    waits = ("memory wait", "LDS wait", "scalar wait", "barrier", "matrix stall", "EXEC")
    assert len({colours[name] for name in waits}) == len(waits)
    assert colours["s_waitcnt vmcnt(1)"] == colours["memory wait"] and colours["s_barrier"] == colours["barrier"]


def test_iterations_are_numbered(demo):
    rows = demo.rows("select name, iteration, loop_pc from att_iteration i join slice s on s.id = i.slice_id")
    assert [name for name, *_ in rows] == [f"#{number} of loop at {pc:#x}" for _, number, pc in rows] != []


def test_reasons_agree_between_the_views_the_query_and_the_report(demo, profile):
    expected = {row.reason: row.stall for row in profile.reasons if row.stall}
    for source in ("att_instruction", "att_hotspot", f"({queries()['reasons']})"):
        assert dict(demo.rows(f"select reason, sum(stall) from {source} where stall > 0 group by 1")) == expected


def test_a_derived_counter_is_a_track_for_each_cu(demo):
    total = demo.value("select sum(value) from att_counter where name = 'SQ_INSTS_MFMA' and se = 0 and cu = 1")
    samples = demo.column("""select value from counter c join counter_track t on t.id = track_id
        where name = 'half SE 0 CU 1' order by ts""")
    assert 2 * sum(samples) == total > 0 and samples[-1] == 0


def test_the_totals_queries_equal_the_report_under_a_range_and_a_budget(session):
    trace = session.convert(DEMO, range="3000:9000", max_slices=2500, tracks="-hidden")
    profile, ready_made = gpu2perfetto.report(DEMO, range="3000:9000").captures[0], queries()
    assert dict(trace.rows(f"select pipe, percent from ({ready_made['pipes']})")) == pytest.approx(
        {row.pipe: 100 * row.share for row in profile.pipes}, abs=0.051
    )
    states = dict(trace.rows(f"select state, cycles from ({ready_made['states']})"))
    assert states == {row.state: row.cycles for row in profile.states}
    assert trace.value("select sum(duration) from att_state") < sum(states.values())
    assert {"att_state", "att_instruction"} <= set(trace.column("select view from _g2p_cut"))
    assert trace.value("select sum(hidden) from att_hotspot") == profile.totals.hidden > 0
    assert trace.rows("select distinct hidden, exposed from att_instruction") == [(None, None)]
    assert trace.column("select name from slice where name like '%whole dispatch%'") == []
    assert argument(trace, "verdict") == profile.verdict.text


def test_source_text_enters_only_when_asked_for(tmp_path):
    def holds_source(**options):
        path = gpu2perfetto.convert(DEMO, output=tmp_path / "t.pftrace", source_root=DEMO, **options).output
        return b"tile_b.store" in inflated(path)

    assert [holds_source(), holds_source(with_source=True)] == [False, True]


def test_the_sides_of_a_comparison_differ_early_in_their_names(tmp_path):
    gpu2perfetto.compare(DEMO, FIXTURES / "demo-prefetch", output=tmp_path / "both.pftrace")
    names = top_level(tmp_path / "both.pftrace")
    assert names[:3] == ["A against B", "Bottleneck A: demo", "Bottleneck B: demo-prefetch"]
    assert len({(name[:20], name[-8:]) for name in names}) == len(names)


def test_of_many_ranks_each_has_a_verdict_and_the_first_has_slots(tmp_path):
    ranks = [shutil.copytree(DEMO_FOLDER, tmp_path / f"rank{rank}" / "out") for rank in range(3)]
    names = top_level(gpu2perfetto.convert(*ranks, output=tmp_path / "t.pftrace").output)
    assert names[:3] == [f"Bottleneck {letter}: rank{rank}" for rank, letter in enumerate("ABC")]
    assert {name[:5] for name in names if "SIMD" in name} == {"GPU A"}


def test_many_dispatches_share_their_tracks_and_open_on_the_first(tmp_path):
    for dispatch in range(1, 81):
        write_folder(tmp_path / f"in/ui_output_agent_1_dispatch_{dispatch}", [small_wave()], CODE, ("_Z1kPf",))
    path = gpu2perfetto.convert(tmp_path / "in", output=tmp_path / "t.pftrace").output
    assert len(top_level(path)) < 10 and inflated(path).count(b"Select to read the report") == 4
    begin, end = (packet.timestamp for packet in packets(path) if packet.HasField("service_event"))
    assert 4 * 40 < end - begin < 4 * 40 + 4 * 100


@pytest.mark.parametrize("tracks", ["states", "instructions"])
def test_slots_are_in_order_and_on_screen_whatever_is_drawn(tmp_path, tracks):
    folder = write_folder(tmp_path / "in", [small_wave(2), small_wave(10)], CODE, ("_Z1kPf",))
    names = top_level(gpu2perfetto.convert(folder, output=tmp_path / "t.pftrace", tracks=tracks).output)
    assert [name.split()[3] for name in names if name.startswith("SIMD")] == ["02", "10"]


def test_a_description_with_any_text_in_its_arguments_loses_its_view():
    description = schema.SDK_COUNTERS.description(str, {"plugin": 'a "SQL: b}\n', "id": 1, "capture": None})
    assert schema.without_view(description) == schema.SDK_COUNTERS.about


def test_markers_are_on_screen_even_if_only_the_last_rank_has_any(tmp_path):
    ranks = [write_folder(tmp_path / f"rank{rank}", [small_wave()], CODE, ("_Z1kPf",)) for rank in range(2)]
    ranks.append(shutil.copytree(DEMO, tmp_path / "rank2"))
    names = top_level(gpu2perfetto.convert(*ranks, output=tmp_path / "t.pftrace").output)
    assert {name[:5] for name in names if name.endswith("markers")} == {"GPU C"}
