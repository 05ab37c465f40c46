"""A program that follows a release's docs keeps working, and a trace that a release wrote opens whole.

Each file in releases/ lists what one release added. A failure here is mended in the product, never in those lists. Only
where users gain from a break does it go into withdrawn.toml, and its upgrade step into CHANGELOG.md.
"""

import functools
import hashlib
import re
import tomllib
from collections import Counter
from pathlib import Path

import pytest

import gpu2perfetto
from gpu2perfetto.version import FORMAT_VERSION
from tests.contract import surface
from tests.contract.stored_traces import TRACES, released_rows
from tests.harness import ROOT

RELEASES = Path(__file__).parent / "releases"
PROMISED = [line for path in sorted(RELEASES.glob("*.txt")) for line in path.read_text().splitlines()]
BREAKS = tomllib.loads(RELEASES.with_name("withdrawn.toml").read_text()).get("break", [])
WITHDRAWN = {line for entry in BREAKS for line in entry["lines"]}

# A list is sealed here once its release is published.
DIGESTS = {"0.1.0": "01f6d780bd389deb", "0.2.0": "f6c6211f914f2e61", "0.3.0": "739e67c18d68e8cd"}


def missing(lines, *subjects):
    """Return what is promised and gone, and what is listed as withdrawn though it is still there."""
    promised = {line for line in PROMISED if line.split()[0] in subjects}
    assert promised
    return sorted((promised - set(lines)) ^ (promised & WITHDRAWN))


def unannounced(breaks, changelog):
    """Return the breaks whose words are not in their release's section of the changelog."""
    sections = dict(re.findall(r"^## (\S+)(.*?)(?=^## |\Z)", changelog, re.DOTALL | re.MULTILINE))
    return [entry for entry in breaks if entry["changelog"] not in " ".join(sections.get(entry["version"], "").split())]


@pytest.fixture(scope="module")
def load(shared_session):
    return functools.cache(shared_session.load)


@pytest.mark.parametrize("version", DIGESTS)
def test_a_published_list_never_changes(version):
    text = (RELEASES / f"{version}.txt").read_text()
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == DIGESTS[version]


def test_every_break_has_its_upgrade_step():
    assert WITHDRAWN.issubset(PROMISED)
    assert unannounced(BREAKS, (ROOT / "CHANGELOG.md").read_text(encoding="utf-8") if BREAKS else "") == []


def test_a_step_counts_only_under_its_own_release():
    changelog = "# Changelog\n\n## 0.4.0\n\n- Drop\n  `--b`.\n\n## 0.3.0\n\n- Drop `--a`.\n"
    breaks = [{"version": version, "changelog": "Drop `--b`"} for version in ("0.4.0", "0.3.0", "0.5.0")]
    assert unannounced(breaks, changelog) == breaks[1:]


def test_commands_and_flags():
    assert missing(surface.commands(), "command", "flag") == []


def test_python_names_fields_and_keywords():
    assert missing(surface.python_names(), "python") == []


@pytest.mark.parametrize("format_version", range(1, FORMAT_VERSION + 1))
def test_views_queries_and_their_columns(load, format_version):
    assert missing(surface.views_and_queries(load(TRACES[0]), format_version), "view", "query") == []


def test_json_keys(tmp_path):
    assert missing(surface.json_keys(tmp_path), "json") == []


def test_problem_kinds():
    assert missing(surface.problem_kinds(), "problem") == []


@pytest.mark.parametrize("path", TRACES, ids=lambda path: path.stem)
def test_a_stored_trace_gives_the_rows_that_its_release_gave(load, path):
    for view, released in released_rows(path).items():
        rows = load(path).rows(f"select {', '.join(released['columns'])} from {view}")
        assert Counter(rows) == Counter(map(tuple, released["rows"])), view


@pytest.mark.parametrize("path", [path for path in TRACES if "format-1" not in path.stem], ids=lambda path: path.stem)
def test_the_profiles_in_a_stored_trace_can_be_read(path):
    released = released_rows(path)["att_capture"]
    rows = [dict(zip(released["columns"], row, strict=True)) for row in released["rows"]]
    reported = Counter((capture.run, capture.dispatch, capture.waves) for capture in gpu2perfetto.report(path).captures)
    assert reported == Counter((row["run"], row["dispatch"], row["waves"]) for row in rows)


def test_every_view_has_rows_in_some_stored_trace():
    filled = {view for path in TRACES for view, released in released_rows(path).items() if released["rows"]}
    assert {line.split()[1] for line in PROMISED if line.startswith("view ") and "." not in line} <= filled
