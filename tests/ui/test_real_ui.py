"""The real Perfetto UI, in Chromium."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import gpu2perfetto
from tests.harness import DEMO, ROOT

PIPES = {"stdout": subprocess.PIPE, "text": True}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return gpu2perfetto.convert(DEMO, output=tmp_path_factory.mktemp("ui") / "demo.pftrace").output


def row_counter(view):
    """A browser that waits for a link or a trace, and the address of its UI."""
    script = Path(__file__).with_name("follow-link.js")
    browser = subprocess.Popen(["node", script, view], stdin=subprocess.PIPE, **PIPES)
    return browser, browser.stdout.readline().strip()


def test_the_demo_opens_on_the_answer_and_the_slots_of_one_cu(demo, tmp_path):
    command = [ROOT / "tools/ui-shot", demo, tmp_path / "demo.png", "--expand", "^$", "--timeout", "300"]
    summary = json.loads(subprocess.check_output(command))
    assert (summary["errors"], summary["importErrors"]) == ([], 0)
    slot_rows = [f"slot {slot} (SE 0 CU 1){suffix}" for slot in (0, 1) for suffix in ("", " markers")]
    assert [path for path in summary["tracks"] if " > " not in path] == [
        "System",
        "Bottleneck",
        "Busy CUs, out of 6",
        "Causes, where best seen",
        "Cycles by code (not time)",
        "GPU gfx942 (1 ns = 1 cycle)",
        "Notes from gpu2perfetto",
        "Reasons for stall (not time)",
        *(f"SIMD {simd} {row}" for simd in range(4) for row in ("matrix (SE 0 CU 1, modelled)", *slot_rows)),
    ]
    lanes = [path.partition(" > ")[2] for path in summary["tracks"] if path.startswith("SIMD 0 slot 0 (SE 0 CU 1) > ")]
    assert lanes == ["SIMD 0 slot 0 instructions", "SIMD 0 slot 0 loops"]


def test_the_link_in_a_trace_opens_it_again_with_its_views(demo):
    browser, _ = row_counter("att_instruction")
    assert browser.communicate(f"{demo}\n")[0].split() == ["8432"]


def test_open_defines_the_quick_views_and_stops():
    browser, ui = row_counter("att_hotspot")
    flags = ["--ui", ui, "--port", "0", "--no-browser", "--timeout", "120"]
    server = subprocess.Popen([sys.executable, "-m", "gpu2perfetto", "open", DEMO, *flags], **PIPES)
    link = next(line for line in server.stdout if line.startswith("Open ")).removeprefix("Open ")
    assert browser.communicate(link)[0].split() == ["49"]
    assert server.wait(10) == 0
