"""A file that is not read is named for what it is, and a timeline past the limit is refused when it is read."""

import json
import pickle
import re
import shutil

import pytest

import gpu2perfetto
from gpu2perfetto import Gpu2PerfettoError
from gpu2perfetto.common import limits
from gpu2perfetto.common.errors import LimitError
from tests.harness import DEMO, DEMO_FOLDER
from tests.inputs.test_finding import inputs_of

TOTALS = b'"CodeObj","Vaddr","Instruction","Hitcount","Latency","Stall","Idle","Source"\n'
CODE_OBJECT = next(DEMO.rglob("*.out"))
FILES = {
    "stats_ui_output_agent_7_dispatch_1.csv": (TOTALS, "totals"),
    "code.json": ((DEMO_FOLDER / "code.json").read_bytes(), "code listing"),
    "se0_sm0_sl0_wv0.json": (b'{"wave": {}}', "whole folder"),
    CODE_OBJECT.name: (CODE_OBJECT.read_bytes(), "code object"),
    "kernel.hsaco": (CODE_OBJECT.read_bytes(), "code object"),
    "proton.hatchet": (b'[{"children": [], "frame": {"name": "ROOT"}}]', "Proton"),
    "pmc_perf.csv": (b"Dispatch_ID,GPU_ID,Kernel_Name\n", "rocprof-compute"),
    "profile.pkl.alice": (pickle.dumps([1]), "rgptool"),
    "run.nsys-rep": (b"NVIDIA Tegra Profiler Report", "NVIDIA"),
    "7_kernel_stats.csv": (b'"Name","Calls"\n', "_kernel_trace.csv"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_known_file_is_named_alone_and_in_a_folder(tmp_path, name):
    content, word = FILES[name]
    (tmp_path / name).write_bytes(content)
    for path in (tmp_path / name, tmp_path):
        for command in (gpu2perfetto.info, gpu2perfetto.report):
            with pytest.raises(Gpu2PerfettoError, match=rf"{re.escape(name)}: is .*{word}"):
                command(path)


@pytest.mark.parametrize(
    ("content", "word"),
    [(TOTALS, "totals"), (b'\xef\xbb\xbf"Index","KernelName"', "rocprofv2"), (CODE_OBJECT.read_bytes(), "code object")],
)
def test_a_renamed_file_is_known_by_its_content(tmp_path, content, word):
    (tmp_path / "mine").write_bytes(content)
    with pytest.raises(Gpu2PerfettoError, match=f"mine: is .*{word}"):
        gpu2perfetto.info(tmp_path / "mine")


def test_such_files_are_passed_over_beside_a_capture(tmp_path):
    shutil.copytree(DEMO_FOLDER, tmp_path / DEMO_FOLDER.name)
    for name in ("proton.hatchet", "pmc_perf.csv", "stats_ui_output_agent_7_dispatch_1.csv"):
        (tmp_path / name).write_bytes(FILES[name][0])
    assert inputs_of(tmp_path).problems == []


@pytest.mark.parametrize("varied", ["tid", "pid", "name"])
def test_a_timeline_of_too_many_tracks_is_refused_when_it_is_read(tmp_path, monkeypatch, varied):
    event = {"ph": "C" if varied == "name" else "X", "pid": 1, "tid": 1, "ts": 1, "dur": 1, "args": {"n": 1}}
    (tmp_path / "t.json").write_text(json.dumps([event | {varied: str(number)} for number in range(20)]))
    assert inputs_of(tmp_path / "t.json").sources
    monkeypatch.setattr(limits, "TRACKS", 20)
    with pytest.raises(LimitError, match=r"t\.json: .* 20 tracks"):
        inputs_of(tmp_path / "t.json")
