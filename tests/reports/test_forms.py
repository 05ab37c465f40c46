"""The JSON has its documented schema, and --brief is brief."""

import json
import re

import pytest

from fixtures.builders.folders import Wave, write_folder
from tests.harness import DEMO, FIXTURES, run
from tests.reports.json_schema import Schema
from tests.reports.loop_kernels import body, capture

PREFETCH = FIXTURES / "demo-prefetch"
FORMATS = ("text", "markdown", "json", "html")


def as_json(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


@pytest.fixture
def sweep(tmp_path):
    for dispatch, wait in enumerate((300, 100, 400, 200)):
        capture(tmp_path / "sweep", body(wait), dispatch=dispatch, kernel=f"<b>wait{wait}")
    return tmp_path / "sweep"


def test_the_json_has_the_documented_schema(tmp_path):
    schema, untraced = Schema(), write_folder(tmp_path / "untraced", [Wave(0, 80), Wave(8, None, cu=2)])
    bare = capture(tmp_path / "bare", has_source=False, iterations=1)
    sizes = capture(capture(tmp_path / "sizes"), iterations=20, dispatch=2)
    for kind, *arguments in [
        ("Report", "report", DEMO, untraced, bare),
        ("BriefReport", "report", DEMO, untraced, "--brief", "--redact"),
        ("Comparison", "compare", DEMO, PREFETCH),
        ("Comparison", "compare", DEMO, bare),
        ("Comparison", "compare", untraced, DEMO),
        ("Comparison", "compare", sizes, sizes),
        ("BriefComparison", "compare", DEMO, PREFETCH, "--brief"),
        ("Annotation", "annotate", DEMO, bare),
        ("Annotation", "annotate", DEMO, "--source", "--source-root", DEMO),
    ]:
        schema.check(as_json(*arguments), kind)
    assert schema.unseen <= {"Measured", "Pattern", "PcRange", "Rates"}  # other tests check these


def test_brief_is_the_verdict_and_the_first_causes():
    (full,), (brief,) = (as_json("report", DEMO, *flags)["captures"] for flags in ((), ["--brief"]))
    assert brief["verdict"] == full["verdict"] and len(full["causes"]) > 3
    assert [cause["text"] for cause in brief["causes"]] == [cause["text"] for cause in full["causes"][:3]]
    for form in FORMATS:
        page = run("report", DEMO, "--brief", "--format", form).stdout
        assert len(page) < 4000 and "bounds the kernel" in page


def test_a_long_name_stays_brief(tmp_path):
    assert len(run("report", capture(tmp_path, kernel="k" * 20_000), "--brief", "--json").stdout) < 8000


def test_many_captures_get_a_row_each(sweep):
    _, _, *rows = run("report", sweep, "--brief").stdout.partition("\n\n")[0].splitlines()
    assert [re.search(r"<b>wait\d+", row)[0] for row in rows] == [
        "<b>wait100",
        "<b>wait200",
        "<b>wait300",
        "<b>wait400",
    ]
    page = run("report", sweep, "--brief", "--format", "html").stdout
    assert page.count("<tr>") == 7 and "<b>" not in page
    titles = [line for line in run("report", sweep).stdout.splitlines() if line.startswith("Dispatch")]
    assert [title.split()[2] for title in titles] == ["<b>wait400", "<b>wait300", "<b>wait200"]


def test_many_kernels_get_a_row_each(sweep, tmp_path):
    for dispatch, wait in enumerate((100, 200, 300, 400)):
        capture(tmp_path / "after", body(200), dispatch=dispatch, kernel=f"<b>wait{wait}")
    rows = run("compare", sweep, tmp_path / "after", "--brief").stdout.splitlines()[2:6]
    assert [row.split()[2:] for row in (rows[0], rows[-1])] == [
        ["-45%", "45%", "same", "<b>wait400"],
        ["+0%", "80%", "same", "<b>wait200"],
    ]


@pytest.mark.parametrize("form", FORMATS)
def test_compare_in_every_format(form):
    brief, full = (run("compare", DEMO, PREFETCH, "--format", form, *flags).stdout for flags in (["--brief"], ()))
    assert "B is faster" in brief and "B is faster" in full and len(brief) < min(len(full) / 2, 4000)
