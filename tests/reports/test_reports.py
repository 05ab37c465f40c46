"""report, compare and sql."""

import csv
import io
import json
import re

import pytest

from fixtures.builders.folders import Wave, code_rows, write_folder
from gpu2perfetto.sql import queries, views, views_for
from tests.harness import DEMO, DEMO_FOLDER, SETTING, run, trace_processor


def as_json(*arguments):
    done = run(*arguments, "--format", "json", env={SETTING: "/nowhere"})
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def report():
    (only,) = as_json("report", DEMO)["captures"]
    return only


@pytest.fixture(scope="module")
def demo(shared_session):
    return shared_session.convert(DEMO)


def test_the_sums_equal_a_plain_count_over_the_wave_files(report):
    expected = {}
    for path in DEMO_FOLDER.glob("se*_sm*.json"):
        wave = json.loads(path.read_text())["wave"]
        end = wave["begin"]
        for time, _, stall, duration, line in wave["instructions"]:
            own = (1, duration, stall, max(0, time - end))
            expected[line] = [a + b for a, b in zip(expected.get(line, [0] * 4), own, strict=True)]
            end = max(end, time + duration)
    pcs = {row[2]: row[5] for row in json.loads((DEMO_FOLDER / "code.json").read_text())["code"]}
    got = {row["pc"]: [row[key] for key in ("hits", "latency", "stall", "idle")] for row in report["instructions"]}
    assert got == {pcs[line]: sums for line, sums in expected.items()}


def test_the_findings_name_the_bottleneck(report):
    text = " ".join(report["findings"])
    assert "0x165c (tiled_matmul.hip:6)" in text and "global_load_dwordx4" in text
    assert [(loop["count"], loop["entries"]) for loop in report["loops"]] == [(16 * 8, 16), (16 * 8 * 4, 16 * 8)]


@pytest.mark.parametrize(
    ("query", "section", "columns"),
    [
        ("stalls", "instructions", "pc text hits latency stall idle exposed source"),
        ("hidden", "instructions", "pc stall hidden exposed"),
        ("lines", "source_lines", "source hits latency stall idle exposed"),
        ("states", "states", "state cycles"),
        ("classes", "classes", "category hits latency stall idle exposed"),
        ("loops", "loops", "loop_pc:pc iterations:count entries cycles min mean max"),
        ("pipes", "pipes", "pipe cycles"),
        ("markers", "markers", "name count unfinished cycles min mean max"),
    ],
)
def test_the_ready_made_queries_agree_with_the_report(demo, report, query, section, columns):
    names = [column.split(":") for column in columns.split()]
    asked = demo.rows(f"select {', '.join(name[0] for name in names)} from ({queries()[query]})")
    rows = [row for row in report[section] if section != "instructions" or row["stall"]]
    assert asked and sorted(asked) == sorted(tuple(row[name[-1]] for name in names) for row in rows)


def test_waits_pipes_and_occupancy_agree_too(demo, report):
    pairs = [(w["pc"], w["stall"], m["pc"], m["counter"], m["count"]) for w in report["waits"] for m in w["covers"]]
    assert sorted(demo.rows(f"select wait_pc, stall, memory_pc, counter, count from ({queries()['waits']})")) == sorted(
        pairs
    )
    assert dict(demo.rows(f"select pipe, percent from ({queries()['pipes']})")) == {
        row["pipe"]: round(100 * row["share"], 1) for row in report["pipes"]
    }
    assert demo.value(f"select peak from ({queries()['occupancy']})") == report["occupancy"]["peak"] == 2
    assert sum(demo.column(f"select executions from ({queries()['iterations']})")) == sum(
        r["count"] for r in report["loops"]
    )


def test_a_query_gets_only_the_views_that_it_needs():
    needed = views_for("select * from ATT_HOTSPOT")
    assert "att_capture as" in needed and "_g2p_hotspot_by_pc" in needed and "att_instruction as" not in needed
    assert views_for("select 1") == "" and views_for("select * from sqlite_master") == views()


def test_each_view_works_with_only_what_it_needs(demo):
    """Each in a namespace of its own, so that nothing is left over from another."""
    defined = re.findall(r"create or replace perfetto \w+ (\w+)", views())
    names = re.compile(rf"(?<!')\b({'|'.join(defined)})\b(?!')")
    for number, view in enumerate(name for name in defined if not name.startswith("_")):
        count = f"select count(*) from {view}"
        assert demo.value(names.sub(rf"\1_{number}", views_for(count) + count)) == demo.value(count)


def test_filters_apply_to_the_report(report):
    (part,) = as_json("report", DEMO, "--se", 1, "--simd", "0-1", "--redact")["captures"]
    assert part["totals"]["hits"] * 4 == report["totals"]["hits"] and "/" not in json.dumps(part)


def test_markdown_keeps_the_users_text_as_text(tmp_path):
    code = code_rows("k", [("v_nop a|b <i> *c*", "")])
    write_folder(tmp_path, [Wave(0, 9, instructions=[[0, 6, 2, 4, 1]])], code, ("@all \x1b[2J _k_",))
    page = run("report", tmp_path, "--format", "markdown", "--top", 5).stdout
    assert page.startswith("## `@all` \\\\x1b\\[2J \\_k\\_ on gfx9") and "| v\\_nop a\\|b \\<i\\> \\*c\\* |" in page
    assert "\x1b" not in run("report", tmp_path, env={"PYTHONIOENCODING": "ascii"}).stdout


def sql(trace, *arguments, **more):
    return run("sql", trace, *arguments, env={SETTING: trace_processor()}, **more)


def test_sql_as_table_csv_and_json(demo):
    assert "0x165c  s_waitcnt vmcnt(1)" in sql(demo.path, "stalls").stdout.splitlines()[1]
    query = """select '=1+1' as "@a", -5 as n, 'x,"y"' as t, null as blank, count(*) from att_wave"""
    rows = list(csv.reader(io.StringIO(sql(demo.path, "-", "--format", "csv", input=query).stdout)))
    assert rows == [["'@a", "n", "t", "blank", "count(*)"], ["'=1+1", "-5", 'x,"y"', "", "48"]]
    assert json.loads(sql(demo.path, query, "--format", "json").stdout)[0]["@a"] == "=1+1"
    assert [line.split()[0] for line in run("sql", "--list").stdout.splitlines()] == list(queries())


def test_sql_says_what_is_wrong(demo):
    done = sql(demo.path, "select absent from att_wave")
    assert done.returncode == 1 and "no such column: absent" in done.stderr
    done = run("sql", demo.path, "stalls", env={SETTING: "/nowhere"})
    assert done.returncode == 1 and f"set {SETTING}" in done.stderr
    assert sql(demo.path, "stall").returncode == 2
    done = sql(DEMO / "README.md", "stalls")
    assert done.returncode == 1 and "README.md: is not" in done.stderr
