"""Runs the commands of the pages that need a GPU, against the stand-in for rocprofv3."""

import json
import os
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

import gpu2perfetto
from fixtures.builders import demo
from gpu2perfetto.cli.commands import program
from tests.harness import DEMO_FOLDER, ROOT, SETTING, trace_processor
from tests.record.stand_in import launches
from tests.record.test_counters import KERNEL
from tests.record.test_record import COUNTERS
from tests.test_docs import blocks, commands


def run_page(page):
    """What each command printed. `open` would wait for a browser, so only its trace is looked for."""
    Path("bench.py").touch()
    printed = {}
    for language, block in blocks(ROOT / page):
        for arguments, _ in commands(block) if language == "console" else ():
            if arguments[0] == "open":
                assert os.path.isfile(arguments[1])
                continue
            done = CliRunner().invoke(program, arguments, catch_exceptions=False)
            assert (done.exit_code, bool(done.stdout)) == (0, True), (arguments, done.stderr)
            printed[shlex.join(arguments)] = done.stdout
    return printed


@pytest.fixture(autouse=True)
def machine(rocm, monkeypatch):
    monkeypatch.setenv(SETTING, trace_processor())
    folder = rocm(runs=[launches(KERNEL, 5)], serves=[str(DEMO_FOLDER)], counters=COUNTERS)
    (folder / "bin/python").symlink_to("/bin/true")


@pytest.mark.parametrize("page", ["docs/recording.md", "docs/capture.md"])
def test_the_manual(page):
    assert "17,376 cycles" in run_page(page)["record -- python bench.py"]


def test_the_skill(rocm, tmp_path):
    """The edit between its two recordings is that of the demo with prefetching."""
    demo.write_demo(tmp_path / "edited", prefetch=True, decoded=True)
    serves = [str(DEMO_FOLDER), str(tmp_path / "edited" / DEMO_FOLDER.name)]
    rocm(runs=[launches(KERNEL, 5)], serves=serves, counters=COUNTERS)
    answers = {command.split()[0]: text for command, text in reversed(run_page("SKILL.md").items())}
    recorded, compared = (json.loads(answers[command]) for command in ("record", "compare"))
    assert compared["kernels"][0]["verdict"]["outcome"] == "faster"
    objects = [recorded, recorded["captures"][0], compared["kernels"][0], gpu2perfetto.report("before").captures[0]]
    known = {key for one in objects for key in (one if isinstance(one, dict) else dir(one))}
    named = re.findall(r"^\| `(\w+)", (ROOT / "SKILL.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert len(named) > 10
    assert set(named) <= known
