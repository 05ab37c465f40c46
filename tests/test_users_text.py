"""Users' text stays text in every format, and --redact leaves no folder of an odd path."""

import csv
import io
import json
import re

import pytest

import gpu2perfetto
from fixtures.builders.folders import Wave, code_rows, write_folder
from gpu2perfetto.common.text import one_line, visible
from gpu2perfetto.reports.tables import as_markdown
from gpu2perfetto.sql.result import QueryResult, as_csv, as_table, json_text
from tests.harness import inflated, invoke

HIDDEN = "\x1b\x07\x9b\r\u202e\u2066\u200b\u061c\ufeff\u2028\U000e0041"
ODD = f"k{HIDDEN}[2J <img src=x> ![a](https://example.invalid/a.png) www.example.invalid"
KERNEL = f"{ODD} /mnt/people/SECRET.name"
COMMANDS = [
    *(
        f"{command} --format {form}{brief}"
        for command in ("report RUN", "compare RUN RUN")
        for form in ("text", "markdown", "html", "json")
        for brief in ("", " --brief")
    ),
    "report RUN RUN2 --brief",
    "annotate RUN",
    "annotate RUN --source",
    "annotate RUN --json",
    "convert RUN -o OUT",
]


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    rows = [
        (f"s_waitcnt vmcnt(0) ; {ODD}", f"/w/SECRET -> b/k{HIDDEN}.h:13 -> /w/SECRET.d: e/k.hip:2"),
        ("s_endpgm", "/src/k.hip:1"),
    ]
    waves = [Wave(0, 108, instructions=[[0, 9, 100, 100, 1], [104, 2, 0, 4, 2]])]
    runs = {name: folder / f"SECRET{HIDDEN}{name}" for name in ("RUN", "RUN2")}
    for run in runs.values():
        write_folder(run, waves, code_rows(KERNEL, rows), (KERNEL,))
    return runs | {"OUT": folder / "out.pftrace"}


def printed(places, command):
    done = invoke(*(places.get(word, word) for word in command.split()))
    assert done.exit_code == 0, done.exception
    return done.stdout_bytes.decode() + done.stderr_bytes.decode()


def as_a_browser_reads(page):
    """Return a page with the strings of its figures, and its references to characters, written out."""
    figures = re.search(r'<script type="application/json"[^>]*>(.*?)</script>', page, re.DOTALL)
    strings = re.findall(r'"(?:[^"\\]|\\.)*"', figures[1]) if figures else []
    return re.sub(r"&#(\d+);", lambda code: chr(int(code[1])), page) + "".join(map(json.loads, strings))


@pytest.mark.parametrize("command", [*COMMANDS, "info RUN", "info RUN --json"])
def test_text_stays_text(places, command):
    text = printed(places, command)
    if "html" in command:
        assert "<img" not in text
        text = as_a_browser_reads(text)
    if "markdown" in command:
        outside_code = re.sub(r"\\.|`[^`]*`", "", text)
        assert not re.search(r"www\.|://|<img|!\[", outside_code)
    assert "202e" in text and set(HIDDEN).isdisjoint(text)


@pytest.mark.parametrize("command", COMMANDS)
def test_no_folder_of_an_odd_path_is_left(places, command):
    assert "SECRET" not in printed(places, f"{command} --redact")


def test_no_folder_of_an_odd_path_is_stored(places):
    trace = gpu2perfetto.convert(places["RUN"], output=places["OUT"], redact=True).output
    tables = gpu2perfetto.tables(places["RUN"], redact=True)
    assert b"SECRET" not in inflated(trace) and "SECRET" not in printed(places, "report OUT --json")
    assert "SECRET" not in str([table.to_pylist() for table in tables.values()])


def test_the_answer_to_a_query_stays_text(places):
    result = QueryResult((f"={ODD}",), ((ODD,), ("=1+1",), ("\r@a",), ("two\nlines",), (-1,)), ())
    forms = as_table(result, None), json_text(result), result._repr_html_()
    assert all(set(HIDDEN).isdisjoint("".join(form)) for form in forms)
    cells = [cell for (cell,) in csv.reader(io.StringIO(as_csv(result)))]
    assert cells == [f"'={visible(ODD)}", visible(ODD), "'=1+1", "'\\r@a", "two\nlines", "-1"]
    assert set(HIDDEN).isdisjoint(gpu2perfetto.report(places["RUN"])._repr_html_())


def test_only_hidden_characters_are_escaped():
    assert one_line("größe\u00a0核\t\u05e9\u202e\n") == "größe\u00a0核\\t\u05e9\\u202e\\n"


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("see www.a.invalid or HTTP://b.invalid", "see `www.a.invalid` or `HTTP://b.invalid`"),
        ("me@a.invalid @team #12", "`me@a.invalid` `@team` `#12`"),
        ("`www.a`|[b](c) a_b", r"\``www.a`\`\|\[b\](c) a\_b"),
    ],
)
def test_what_github_would_link_is_code(text, written):
    assert as_markdown(text) == written


@pytest.mark.parametrize(
    ("flags", "has_source"),
    [([], False), (["--with-source"], True), (["--source-root", "."], True), (["--with-source", "--redact"], False)],
    ids=str,
)
def test_a_page_holds_source_text_only_when_asked(tmp_path, monkeypatch, flags, has_source):
    monkeypatch.chdir(tmp_path)
    waves, snapshots = [Wave(0, 40, instructions=[[0, 6, 0, 4, 1]])], {"snapshots.json": {"k.hip": "source_0_k.hip"}}
    run = write_folder(tmp_path / "run", waves, code_rows("k", [("v_nop", "k.hip:1")]), more=snapshots)
    (run / "source_0_k.hip").write_text("private_line();\n")
    trace = gpu2perfetto.convert(run, with_source=True).output
    for path in (run, trace):
        assert ("private_line" in invoke("report", path, "--format", "html", *flags).stdout) == has_source
    assert "private_line" not in invoke("compare", run, trace, "--format", "html").stdout
