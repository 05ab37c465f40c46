"""The real Perfetto UI, in Chromium."""

import json
import subprocess
import sys
from pathlib import Path

import gpu2perfetto
from tests.harness import DEMO, ROOT


def test_the_demo_loads_with_no_errors(tmp_path):
    trace = gpu2perfetto.convert(DEMO, output=tmp_path / "demo.pftrace").output
    summary = json.loads(subprocess.check_output([ROOT / "tools/ui-shot", trace, tmp_path / "demo.png"]))
    assert (summary["errors"], summary["importErrors"]) == ([], 0)
    gpu = "GPU gfx942 (1 ns = 1 cycle)"
    lanes = ["matrix (modelled)", "slot 0", "slot 0 instructions", "slot 0 states", "slot 0 loops"]
    first = summary["tracks"].index(gpu)
    assert summary["tracks"][first + 3 : first + 8] == [f"{gpu} > SE 0 CU 1 > SIMD 0 {lane}" for lane in lanes]


def test_open_shows_the_traced_cu_and_stops():
    pipes = {"stdout": subprocess.PIPE, "text": True}
    browser = subprocess.Popen(["node", Path(__file__).with_name("follow-link.js")], stdin=subprocess.PIPE, **pipes)
    flags = ["--ui", browser.stdout.readline().strip(), "--port", "0", "--no-browser", "--timeout", "120"]
    server = subprocess.Popen([sys.executable, "-m", "gpu2perfetto", "open", DEMO, *flags], **pipes)
    link = next(line for line in server.stdout if line.startswith("Open ")).removeprefix("Open ")
    names = json.loads(browser.communicate(link)[0])
    assert "SIMD 3 slot 1 instructions" in names and "SIMD 0 VALU (modelled)" not in names
    assert server.wait(10) == 0
