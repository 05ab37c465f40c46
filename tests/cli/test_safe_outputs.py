"""No command replaces what the user did not name, and exit 0 means that all was done."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpu2perfetto
from fixtures.builders.folders import Wave, code_rows, write_folder
from gpu2perfetto.common.interrupts import scratch_folder
from gpu2perfetto.inputs.files import file_at
from gpu2perfetto.inputs.stored.walk import PacketWalk
from gpu2perfetto.pipeline.output import Outputs
from gpu2perfetto.sql.loading import bytes_to_load
from tests.harness import DEMO, FIXTURES, inflated, invoke, run

COMMAND = [sys.executable, "-m", "gpu2perfetto"]
KERNEL_TRACE = """Kind,Agent_Id,Queue_Id,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp
KERNEL_DISPATCH,Agent 2,1,1,of_another_run,5000,60000
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def capture(folder, cycles=40, dispatch=1):
    waves = [Wave(0, cycles, instructions=[[0, 6, 0, 4, 1]])]
    code = code_rows("k", [("v_nop", "/src/k.hip:1")])
    write_folder(Path(folder, f"ui_output_agent_1_dispatch_{dispatch}"), waves, code)
    return Path(folder)


def converted(*paths, **options):
    return [str(path) for path in gpu2perfetto.convert(*paths, **options).outputs]


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def file_size_limit(size):
    return {
        "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
        "env": os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONUNBUFFERED": "1"},
    }


IN_THE_WAY = {
    "another tool's trace": lambda path: shutil.copy(FIXTURES / "timelines/host.pftrace", path),
    "a trace with no mark": lambda path: shutil.copy(FIXTURES / "traces/format-2.pftrace", path),
    "an empty file": Path.touch,
    "a folder": Path.mkdir,
    "a pipe": os.mkfifo,
    "a link to nothing": lambda path: path.symlink_to("elsewhere"),
    "a link to our trace": lambda path: path.symlink_to(converted("run", output="kept.pftrace")[0]),
    "our trace after another": lambda path: path.write_bytes(
        (FIXTURES / "traces/format-2.pftrace").read_bytes() + Path(converted("run", output="kept")[0]).read_bytes()
    ),
}


@pytest.mark.parametrize("kind", IN_THE_WAY)
def test_what_has_the_default_name_is_kept(here, kind):
    capture("run")
    IN_THE_WAY[kind](here / "run.pftrace")
    before = {path: path.lstat().st_ino for path in here.iterdir()}
    for _ in range(2):
        done = invoke("convert", "run")
        assert done.exit_code == 0 and "Wrote run-2.pftrace" in done.stdout and "run.pftrace: " in done.stderr
    assert {path: path.lstat().st_ino for path in here.iterdir() if path.name != "run-2.pftrace"} == before


def test_an_input_with_the_default_name_is_kept():
    shutil.copy(FIXTURES / "timelines/host.pftrace", ".")
    assert converted("host.pftrace") == ["host-2.pftrace"]


@pytest.mark.parametrize("options", [{}, {"redact": True}, {"each": True}], ids=str)
def test_only_a_trace_of_the_same_input_is_replaced(options):
    before, after = capture("before/run"), capture("after/run", cycles=80)
    first, second, first_again, second_again = (converted(path, **options) for path in [before, after] * 2)
    assert first == first_again != second == second_again
    assert [gpu2perfetto.report(path).captures[0].cycles for path in first + second] == [40, 80]
    shutil.rmtree(before)
    assert converted(capture(before, cycles=120), **options) not in (first, second)


def test_a_copy_is_another_input():
    shutil.copytree(capture("before/run"), "after/run")
    assert converted("before/run") + converted("after/run") == ["run.pftrace", "run-2.pftrace"]


def test_options_and_the_spelling_of_the_path_make_no_other_input(here):
    capture("run"), capture("run", dispatch=2)
    Path("names.txt").write_text("U:1:load")
    for options in ({}, {"dispatch": 2}, {"marker_names": "names.txt"}, {"compression": "zstd"}, {"redact": True}, {}):
        assert converted("run", **options) == ["run.pftrace"]
    assert converted(here / "run") == converted("./run/") == ["run.pftrace"]


def test_a_redacted_trace_does_not_depend_on_the_path():
    shutil.copytree(capture("alice/run"), "bob/other")
    alice, bob = (Path(converted(path, redact=True)[0]) for path in ("alice/run", "bob/other"))
    assert inflated(alice) == inflated(bob)


def test_each_replaces_our_traces_under_a_name_that_was_given_but_no_other_file():
    capture("a"), capture("a", dispatch=2), capture("b", cycles=80)
    Path("out_dispatch_2.pftrace").write_text("notes")
    assert converted("a", each=True, output="out") == ["out_dispatch_1.pftrace", "out_dispatch_2-2.pftrace"]
    assert converted("b", each=True, output="out") == ["out_dispatch_1.pftrace"]
    assert Path("out_dispatch_2.pftrace").read_text() == "notes"


def test_conversions_at_the_same_time_take_different_names():
    runs = [capture(f"{cycles}/run", cycles) for cycles in (40, 80, 120, 160)]
    with ThreadPoolExecutor(4) as pool:
        traces = list(pool.map(converted, runs))
    assert [gpu2perfetto.report(trace).captures[0].cycles for trace in traces] == [40, 80, 120, 160]


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_mode_and_a_new_one_follows_the_umask(mode):
    trace, other = Path(converted(capture("run"))[0]), Path("other")
    other.touch()
    assert trace.stat().st_mode == other.stat().st_mode
    trace.chmod(mode)
    Path("link").symlink_to(trace)
    for output in (None, trace, "link"):
        converted("run", output=output)
        assert trace.stat().st_mode & 0o777 == mode and Path("link").is_symlink()


def test_each_writes_the_kernel_trace_of_another_run():
    Path("other").mkdir()
    Path("other/1_kernel_trace.csv").write_text(KERNEL_TRACE)
    traces = converted(capture("run"), "other", each=True)
    assert [b"of_another_run" in inflated(Path(trace)) for trace in traces] == [False, True]


def test_an_export_that_runs_out_of_room_leaves_all_the_old_tables():
    assert invoke("export", capture("run"), "-o", "tables").exit_code == 0
    before = contents("tables")
    done = subprocess.run([*COMMAND, "export", DEMO, "-o", "tables"], capture_output=True, **file_size_limit(9216))
    assert done.returncode == 1 and b"File too large" in done.stderr and contents("tables") == before


def test_if_one_output_cannot_take_its_place_none_does(here):
    Path("old").write_text("old")
    with pytest.raises(gpu2perfetto.Gpu2PerfettoError, match=r"^last: "), Outputs([]) as outputs:
        for name in ("old", "new", "last"):
            with outputs.replacing(Path(name)) as file:
                file.write(b"new")
        Path("last").mkdir()
    assert sorted(os.listdir()) == ["last", "old"] and Path("old").read_text() == "old"


def test_export_replaces_only_its_own_tables():
    assert invoke("export", capture("run"), "-o", "tables").exit_code == 0
    table = Path("tables/att_capture.parquet")
    table.symlink_to(archived := table.rename("archived.parquet").absolute())
    assert invoke("export", capture("other", cycles=80), "-o", "tables").exit_code == 0
    assert [pq.read_table(path)["run"].to_pylist() for path in (archived, table)] == [["run"], ["other"]]
    pq.write_table(pa.table({"my_notes": [1]}), table)
    before = contents("tables")
    assert invoke("export", "run", "-o", "tables").exit_code == 1 and contents("tables") == before


@pytest.mark.parametrize("arguments", [["report", DEMO, "--json"], ["views"], ["--help"]], ids=lambda words: words[0])
def test_a_cut_stdout_is_a_failure(arguments):
    with open("out", "wb") as out:
        done = subprocess.run([*COMMAND, *arguments], stdout=out, stderr=subprocess.PIPE, **file_size_limit(100))
    assert (done.returncode, done.stderr) == (1, b"error: the output: File too large\n")


def test_a_closed_stdout_is_a_failure():
    assert run("--version", preexec_fn=lambda: os.close(1)).returncode == 1


@pytest.mark.parametrize("second", ["format-1", "format-2", "zstd"])
def test_traces_that_were_joined_are_refused(second):
    (zstd,) = converted(capture("run"), compression="zstd")
    paths = FIXTURES / "traces/format-2.pftrace", zstd if second == "zstd" else FIXTURES / f"traces/{second}.pftrace"
    Path("joined").write_bytes(b"".join(Path(path).read_bytes() for path in paths))
    for read in (gpu2perfetto.report, lambda path: list(bytes_to_load(path, False, []))):
        with pytest.raises(gpu2perfetto.Gpu2PerfettoError, match="several traces"):
            read(Path("joined"))


def test_a_trace_that_was_merged_into_another_is_no_second_trace():
    (merged,) = converted(capture("run"), FIXTURES / "traces/format-2.pftrace")
    assert sum(packet.begins_our_trace for packet in PacketWalk(file_at(Path(merged))).packets()) == 1


def test_holding_down_ctrl_c_leaves_no_unpacked_file(here):
    """A disassembler that hangs holds the conversion half way."""
    with tarfile.open("run.tar", "w") as archive:
        archive.add(DEMO / "host", "host")
        for number in range(1000):
            archive.addfile(tarfile.TarInfo(f"logs/{number}.log"))
    Path("tmp").mkdir()
    Path("objdump").write_text("#!/bin/sh\ntouch begun\nexec sleep 30\n")
    Path("objdump").chmod(0o755)
    process = subprocess.Popen(
        [*COMMAND, "convert", "run.tar", "--objdump", here / "objdump"],
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(here / "tmp")},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while process.poll() is None:
        if Path("begun").exists():
            process.send_signal(signal.SIGINT)
        time.sleep(0.001)
    assert (process.stderr.read(), process.returncode) == (b"error: interrupted\n", 130)
    assert os.listdir("tmp") == [] and sorted(os.listdir()) == ["begun", "objdump", "run.tar", "tmp"]


def test_a_signal_during_the_removal_of_a_scratch_folder_comes_after_it(monkeypatch):
    remove = shutil.rmtree
    monkeypatch.setattr(shutil, "rmtree", lambda folder, **_: (signal.raise_signal(signal.SIGTERM), remove(folder)))
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), scratch_folder() as folder:
            assert folder.is_dir()
    finally:
        signal.signal(signal.SIGTERM, before)
    assert not folder.exists()
