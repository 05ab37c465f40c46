"""Runs the commands of the pages that need a GPU, against the stand-in for rocprofv3."""

import os
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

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
    assert any("Bound by" in text for text in run_page(page).values())
