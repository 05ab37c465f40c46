"""The sql command and run_query: what they load, what they warn of, and how they print."""

import json
import os
import pty
import socket
import subprocess
import sys

import pytest

import gpu2perfetto
from gpu2perfetto import sql
from gpu2perfetto.perfetto.chunks import ZSTD_NOTE
from gpu2perfetto.sql.loading import TOTALS, bytes_to_load, needs_detail
from gpu2perfetto.sql.query import run_query
from gpu2perfetto.sql.result import QueryResult, as_csv, as_table, json_text
from tests.harness import DEMO, FIXTURES, SETTING, Packets, inflated, run, trace_processor

FORMAT_1_CUT = FIXTURES / "traces/format-1-compare-cut.pftrace"


@pytest.fixture(autouse=True)
def engine(monkeypatch):
    monkeypatch.setenv(SETTING, trace_processor())


@pytest.fixture(scope="module")
def demo(shared_session):
    return shared_session.convert(DEMO)


@pytest.fixture(scope="module")
def zstd_demo(tmp_path_factory):
    return gpu2perfetto.convert(DEMO, output=tmp_path_factory.mktemp("zstd") / "z.pftrace", compression="zstd").output


def test_columns_that_share_a_name_keep_their_values_and_no_proxy_is_asked(demo):
    query = "select a.se, b.se, 7 as se_2 from att_wave a, att_wave b where a.se = 0 and b.se = 1 limit 1"
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        done = run("sql", demo.path, query, "--json", env={"http_proxy": address, "no_proxy": ""}, timeout=120)
    assert (json.loads(done.stdout), done.stderr) == ([{"se": 0, "se_3": 1, "se_2": 7}], "")


def test_each_format_shows_each_type_of_cell():
    result = QueryResult(("pc", "pc", "text"), ((16, 32, "=<b>"), (None, 0.12345, b"\x00\xff")), ())
    assert [line.split() for line in as_table(result, None)[1:]] == [
        ["0x10", "0x20", "=<b>"],
        ["0.123", "00ff"],
    ]
    assert as_csv(result) == "pc,pc,text\r\n16,32,'=<b>\r\n,0.12345,00ff\r\n"
    assert json.loads(json_text(result))[1] == {"pc": None, "pc_2": 0.12345, "text": "00ff"}
    assert "=&lt;b&gt;" in result._repr_html_()


def test_a_table_on_a_terminal_stops_at_a_screenful(demo):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "gpu2perfetto", "sql", demo.path, "select pc from att_hotspot limit 30"]
    subprocess.run(command, stdout=theirs, check=True, env=os.environ | {"LINES": "24"})
    os.write(theirs, b"end")
    seen = b""
    while not seen.endswith(b"end"):
        seen += os.read(ours, 4096)
    assert len(seen.splitlines()) == 23 and b"The first 20 of 30 rows" in seen


@pytest.mark.parametrize(
    ("query", "detail"),
    [
        *((sql.queries()[name], False) for name in ("stalls", "lines", "hidden", "problems", "states", "loops")),
        ("select * from ATT_HOTSPOT; -- not att_wave", False),
        ("with c as (select id, kernel from att_capture) select * from c, att_hotspot h where h.capture = c.id", False),
        ("select * from att_capture", True),
        ("select slice_id from att_problem", True),
        ("select count(*) from att_hotspot, slice", True),
        ("select trace_end() from att_hotspot", True),
        ("select 1 from att_hotspot; select * from att_wave", True),
        ("select name from sqlite_master", True),
        ("include perfetto module x", True),
        (sql.queries(1)["states"], True),
    ],
)
def test_which_queries_need_the_detail(query, detail):
    assert needs_detail(query) == detail


def test_the_totals_are_whole_without_the_detail(demo, session):
    outline = session.folder / "outline.pftrace"
    outline.write_bytes(b"".join(bytes_to_load(demo.path, False, [])))
    totals = session.load(outline)
    assert totals.value("select count(*) from slice") < demo.value("select count(*) from slice") / 5
    for view, columns in TOTALS.items():
        query = f"select {', '.join(name for name in columns.split() if name != 'slice_id')} from {view}"
        assert totals.rows(query) == demo.rows(query)
    assert totals.value("select sum(hits) from att_hotspot") == 8432


def test_only_a_query_on_a_view_that_was_cut_is_warned(tmp_path):
    trace = gpu2perfetto.convert(DEMO, output=tmp_path / "cut.pftrace", max_slices=8000).output
    done = run("sql", trace, "select sum(duration) from att_state")
    assert done.returncode == 0 and "att_state lacks rows: the conversion left out" in done.stderr
    assert run_query(trace, "select stall, 'att_state' from att_hotspot").problems == ()
    states = run_query(trace, "states")
    (wait,) = (row.cycles for row in gpu2perfetto.report(DEMO).captures[0].states if row.state == "WAIT")
    assert states.problems == () and any(row[-2:] == ("WAIT", wait) for row in states.rows)


def test_a_trace_of_format_1_is_warned_of_too():
    result = run_query(FORMAT_1_CUT, "states")
    assert result.rows and [(problem.kind, problem.count) for problem in result.problems] == [("budget", 530)]


def test_a_zstd_trace_gives_the_same_rows_in_any_engine(demo, zstd_demo):
    query = "select wave_id, cycle, pc, stall from att_instruction order by 1, 2, 3, 4"
    assert list(run_query(zstd_demo, query).rows) == demo.rows(query)
    assert len(inflated(zstd_demo)) > len(inflated(demo.path)) and zstd_demo.stat().st_size < demo.result.size


def test_an_engine_without_zstd_shows_the_note(zstd_demo, session):
    assert not any(packet.compressed_packets for packet in Packets.FromString(zstd_demo.read_bytes()).packet)
    assert session.load(zstd_demo, engine="v52").column("select name from slice") == [ZSTD_NOTE]


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: data[:20] + bytes(len(data))])
def test_a_damaged_trace_is_warned_of(zstd_demo, tmp_path, damage):
    (tmp_path / "t").write_bytes(damage(zstd_demo.read_bytes()))
    problems = []
    list(bytes_to_load(tmp_path / "t", True, problems))
    assert [(problem.kind, "at byte" in problem.message) for problem in problems] == [("damaged_file", True)]


def test_a_timeline_that_is_not_ours_can_be_asked_too():
    assert run_query(FIXTURES / "timelines/pytorch.json", "select count(*) > 5 from slice").rows == ((1,),)
