"""Whichever of a capture's files are missing, every command gives a result or an error of ours, and no traceback."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fixtures.builders.folders import write_folder
from gpu2perfetto import Gpu2PerfettoError, tables
from tests.harness import DEMO, FIXTURES, SETTING, invoke, trace_processor

FILES = sorted(str(path.relative_to(DEMO)) for path in DEMO.rglob("*") if path.is_file())
WAVES = [name for name in FILES if "_wv" in name]
# Wave files are most of the files, so they also go by SE. Else every subset would lack some, and none would lack all.
GROUPS = [(name,) for name in FILES if name not in WAVES]
GROUPS += [tuple(name for name in WAVES if f"se{se}_" in name) for se in (0, 1)]
DROPPED = st.builds(
    lambda chosen, waves: {name for group, drop in zip(GROUPS, chosen, strict=True) if drop for name in group} | waves,
    st.tuples(*[st.booleans()] * len(GROUPS)),
    st.just(set()) | st.sets(st.sampled_from(WAVES)),
)
COMMANDS = [
    "info capture --json",
    "dump capture/host/100_4711_shader_engine_0_1.att",
    "convert capture",
    "report capture.pftrace --brief",
    "report capture --format html --with-source",
    "report capture --from raw --redact",
    "report capture --from decoded --json",
    "annotate capture --loop",
    "compare capture whole.pftrace --fail-above 5",
    "compare capture capture --format html -o both.pftrace",
    "export capture -o tables",
    "sql capture stalls",
    "open capture -o opened.pftrace --no-browser --port 0 --timeout 0",
]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    trace = tmp_path_factory.mktemp("whole") / "whole.pftrace"
    assert invoke("convert", DEMO, "-o", trace).exit_code == 0
    return trace


def having(*words):
    return {name for name in FILES if any(word in name for word in words)}


@settings(max_examples=8)
@given(dropped=DROPPED)
@example(dropped=having(".out"))
@example(dropped=having(".out", "code.json"))
@example(dropped=having(".att", "_wv", "occupancy"))
def test_every_command_takes_any_subset_of_the_files(whole, dropped):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv(SETTING, trace_processor())
        Path(whole.name).symlink_to(whole)
        for name in set(FILES) - dropped:
            Path("capture", name).parent.mkdir(parents=True, exist_ok=True)
            Path("capture", name).write_bytes((DEMO / name).read_bytes())
        for command in COMMANDS:
            done = invoke(*command.split())
            is_refused = isinstance(done.exception, Gpu2PerfettoError) or "--fail-above cannot judge" in done.stderr
            assert done.exit_code in (0, 3) or is_refused, (command, done.stderr)
            assert done.exit_code == 0 or command != "convert capture" or not having(".att") - dropped, done.exception


@settings(max_examples=10)
@given(kept=st.sets(st.sampled_from(sorted((FIXTURES / "intel").rglob("*.*")))))
def test_any_subset_of_an_intel_dump_is_converted_or_refused(kept):
    with tempfile.TemporaryDirectory() as folder:
        for path in kept:
            Path(folder, path.name).write_bytes(path.read_bytes())
        for command in (["info"], ["report"], ["convert", "-o", Path(folder, "out.pftrace")]):
            done = invoke(*command, folder)
            assert done.exit_code == 0 or isinstance(done.exception, Gpu2PerfettoError)


def test_a_capture_with_no_waves_is_said_to_have_none_once(tmp_path):
    problems = tables(write_folder(tmp_path / "empty", []))["att_problem"]
    assert problems["kind"].to_pylist().count("no_waves") == 1
