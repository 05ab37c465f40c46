"""The command as a process: what it prints, and what it leaves behind when it is stopped."""

import json
import os
import pty
import re
import resource
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

import gpu2perfetto
from gpu2perfetto.cli import viewer
from gpu2perfetto.sql import views
from tests.harness import DEMO, run

COMMAND = [sys.executable, "-m", "gpu2perfetto"]


def test_convert_says_what_it_found_wrote_and_how_to_open_it(demo_copy):
    for _ in range(2):
        done = run("convert", ".", cwd=demo_copy)
        found, wrote, how = done.stdout.splitlines()
        assert (done.returncode, done.stderr) == (0, "")
        assert found.endswith("on gfx942 (decoded): 48 waves, 8,432 instructions.")
        assert wrote.startswith("Wrote capture.pftrace: ") and "gpu2perfetto open capture.pftrace" in how
    assert [path.name for path in demo_copy.glob("*.pftrace")] == ["capture.pftrace"]


def test_info():
    row = run("info", DEMO).stdout.splitlines()[-1].split()
    assert row[:9] == ["1", "4711", "gfx942", "decoded", "2", "48", "8,432", "none", "tiled_matmul(_Float16"]
    (listed,) = json.loads(run("info", DEMO, "--json").stdout)
    (capture,) = gpu2perfetto.info(DEMO)
    assert (listed["instructions"], listed["kernel"], listed["problems"]) == (8432, capture.kernel, [])


@pytest.mark.parametrize("command", ["convert", "info", "report", "compare", "sql", "open", "dump"])
def test_help_has_examples(command):
    assert re.search(rf"Examples?:\n +gpu2perfetto {command} ", run(command, "--help").stdout)


def test_views_prints_the_views():
    assert run("views").stdout.strip() == views().strip()


def test_a_terminal_gets_a_progress_bar(tmp_path):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [*COMMAND, "convert", DEMO], cwd=tmp_path, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    )
    seen = b""
    while b"100%" not in seen:
        seen += os.read(ours, 4096)
    assert process.wait() == 0 and b"Converting" in seen


@pytest.fixture
def earlier(tmp_path):
    """An earlier output, which must outlive the test unchanged, and alone."""
    path = tmp_path / "output" / "out.pftrace"
    path.parent.mkdir()
    path.write_bytes(b"earlier")
    yield path
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == b"earlier"


def test_bad_input(earlier, tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    for path, cause in (
        ("nowhere", "there is no such file"),
        ("notes.txt", "is not a"),
        (".", "holds nothing"),
    ):
        done = run("convert", path, "-o", earlier, cwd=tmp_path)
        assert (done.returncode, done.stdout) == (1, "") and f"error: {path}: {cause}" in done.stderr


def test_a_full_disk(earlier):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    done = run("convert", DEMO, "-o", earlier, preexec_fn=limit, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert done.returncode == 1 and "out.pftrace: cannot be written: File too large" in done.stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interruption(earlier, stop, tmp_path):
    """A disassembler that hangs holds the conversion half way."""
    objdump = tmp_path / "objdump"
    objdump.write_text(f"#!/bin/sh\ntouch {tmp_path}/begun\nexec sleep 30\n")
    objdump.chmod(0o755)
    arguments = ["convert", DEMO / "host", "-o", earlier, "--objdump", objdump]
    process = subprocess.Popen(
        [*COMMAND, *arguments], stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL)
    )
    while not (tmp_path / "begun").exists() and process.poll() is None:
        time.sleep(0.02)
    assert len(list(earlier.parent.iterdir())) == 2
    process.send_signal(stop)
    assert (process.communicate()[1], process.returncode) == (b"error: interrupted\n", 130)


def test_a_closed_pipe():
    process = subprocess.Popen(
        [*COMMAND, "dump", next(DEMO.rglob("*.att"))], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    process.stdout.readline()
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_the_output_never_overwrites_an_input(demo_copy, tmp_path):
    stream, code = next(demo_copy.rglob("*.att")), next(demo_copy.rglob("code.json"))
    (tmp_path / "link").symlink_to(code)
    for output in (stream, tmp_path / "link"):
        before = output.read_bytes()
        done = run("convert", demo_copy, "-o", output)
        assert done.returncode == 1 and "is one of the inputs" in done.stderr and output.read_bytes() == before


def fetch(url):
    return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url)


def test_open_serves_one_file_once_and_says_what_to_forward(tmp_path):
    arguments = ["open", DEMO, "--port", "0", "--ui", "http://localhost:10000"]
    process = subprocess.Popen(
        [*COMMAND, *arguments],
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"SSH_CONNECTION": "1", "TMPDIR": str(tmp_path)},
    )
    forward, link = process.stdout.readline(), process.stdout.readline()
    url, port = re.match(
        r"Open http://localhost:10000/#!/\?url=(http://127.0.0.1:(\d+)/\S+?)&startupCommands=", link
    ).groups()
    assert f"ssh -N -L {port}:127.0.0.1:{port}" in forward
    with pytest.raises(urllib.error.HTTPError, match="404"):
        fetch(f"http://127.0.0.1:{port}/demo.pftrace")
    with fetch(url) as response:
        assert response.headers["Access-Control-Allow-Origin"] == "http://localhost:10000"
        assert len(response.read()) > 50_000
    assert process.wait(30) == 0 and list(tmp_path.iterdir()) == []


def test_open_keeps_a_trace_that_nothing_fetched_and_says_to_drop_it(tmp_path):
    done = run("open", DEMO, "--port", "0", "--no-browser", "--timeout", "0.1", env={"TMPDIR": str(tmp_path)})
    (kept,) = tmp_path.glob("*/demo.pftrace")
    assert done.returncode == 1 and "nothing fetched" in done.stderr
    assert "Safari" in done.stderr and f"drop {kept} on https://ui.perfetto.dev/" in done.stderr
    assert "only from port 9001, so it will not reach port" in done.stderr


def test_open_advises_long_before_it_gives_up_and_goes_on_serving(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(viewer, "PATIENCE_SECONDS", 0)
    (tmp_path / "a.pftrace").write_bytes(b"\n\0")
    with viewer.OneFileServer("http://localhost:10000", 0) as server, ThreadPoolExecutor() as browser:
        url = re.search("url=(.*?)&", server.offer(tmp_path / "a.pftrace"))[1]
        fetched = browser.submit(lambda: fetch(url).read())
        server.serve_once(600)
    assert fetched.result() == b"\n\0" and "local network access" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("ui", "advice"), [("https://ui.perfetto.dev", "only from port 9001"), ("http://localhost:10000", "give --port")]
)
def test_open_on_a_port_that_is_taken(ui, advice):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = run("open", DEMO, "--ui", ui, "--port", taken.getsockname()[1], "--no-browser")
    assert done.returncode == 1 and advice in done.stderr


def test_under_nohup_a_hangup_is_ignored():
    arguments = ["open", DEMO, "--port", "0", "--no-browser", "--ui", "http://localhost:10000"]
    process = subprocess.Popen(["nohup", *COMMAND, *arguments], stdout=subprocess.PIPE, text=True)
    url = re.search("url=(.*?)&", next(line for line in process.stdout if line.startswith("Open ")))[1]
    process.send_signal(signal.SIGHUP)
    assert fetch(url).read() and process.wait(30) == 0
