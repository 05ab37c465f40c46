"""The record command, against a stand-in for rocprofv3."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import gpu2perfetto
from gpu2perfetto import Gpu2PerfettoError
from gpu2perfetto.cli.commands import program
from gpu2perfetto.record.choice import is_from_library, pattern_of
from tests.harness import run
from tests.record.stand_in import MIB, calls, launches

GEMM = "void gemm<128, (Layout)1>(at::Half const*, float*) [clone .x]"
TORCH = "void at::native::vectorized_elementwise_kernel<4>(int)"
BENCH = [*launches(TORCH, 3, 900_000, kernel_id=9), *launches(GEMM, 9), *launches("small", 2, kernel_id=3)]
COUNTERS = {"TCC_HIT_sum": 75, "TCC_MISS_sum": 25, "WRITE_SIZE": 1000, "FETCH_SIZE": 4000}
COUNTERS |= {"SQ_LDS_BANK_CONFLICT": 10, "SQ_LDS_IDX_ACTIVE": 50}


def record(*arguments, app=("true",)):
    """The JSON and the messages. The project's errors pass through."""
    done = CliRunner().invoke(program, ["record", "--json", *arguments, "--", *app], catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def traces(rocm):
    return [call for call in calls(rocm) if call.att]


def test_it_traces_a_warm_launch_of_the_users_costliest_kernel(rocm):
    folder = rocm(runs=[BENCH])
    answer, _ = record()
    (capture,) = answer["captures"]
    assert (capture["kernel"], capture["dispatch"], capture["traced_waves"]) == (GEMM, 9, 16)
    assert (answer["choice"]["launch"], answer["choice"]["launches"]) == (6, 9)
    (trace,) = traces(folder)
    assert (trace.att_target_cu, trace.att_shader_engine_mask, trace.att_buffer_size) == (4, 0xF, 256 * MIB)
    assert (trace.att_library_path, trace.att_gpu_index) == ([str(folder / "lib")], None)
    assert sorted(os.listdir(answer["folder"])) == ["capture", "commands.sh", "survey", "trace.pftrace"]
    assert [profile.dispatch for profile in gpu2perfetto.report(answer["trace"]).captures] == [9]


def test_options_overrule_the_choice(rocm):
    rocm(runs=[BENCH])
    assert record("--kernel", "elementwise", "--launch", "1")[0]["captures"][0]["dispatch"] == 1
    with pytest.raises(Gpu2PerfettoError, match=r"--launch 10 .* 9 launches"):
        record("--launch", "10")
    with pytest.raises(Gpu2PerfettoError, match=r"--kernel conv matches nothing.*small"):
        record("--kernel", "conv")


def test_of_a_sweep_it_takes_the_sizes_that_cost_most(rocm):
    rocm(runs=[[*launches("k", 20, 1000, grid=2**18), *launches("k", 3, 50_000), *launches("k", 9, 1000, grid=2**19)]])
    assert record()[0]["choice"]["launch"] == 22


def test_a_name_that_rocprofv3_left_mangled_is_passed_as_it_is(rocm):
    rocm(runs=[launches("_Z1fPDF16_", 1)])
    answer, _ = record("--kernel", "f(_Float16*)")
    assert (answer["captures"][0]["kernel"], answer["choice"]["launch"]) == ("f(_Float16*)", 1)


@pytest.mark.parametrize("name", [GEMM, "a.b", r"\^$.|?*+()[]{}", "naïve-kernel #1", "flat::scan(int)"])
def test_a_pattern_escapes_only_what_every_release_understands(name):
    pattern = pattern_of(name)
    assert [bool(re.search(pattern, other)) for other in (name, f"{name}2", f"x{name}", "axb")] == [1, 0, 0, 0]
    assert set(re.findall(r"\\(.)", pattern)) <= set(r"\^$.|?*+()[]{}")
    assert not is_from_library(name)


def test_a_kernel_that_was_being_tuned_is_surveyed_again(rocm):
    tuning = [*launches("k", 30, kernel_id=1), *launches("k", 40, kernel_id=2)]
    folder = rocm(runs=[tuning, launches("k", 5)])
    assert record()[0]["choice"]["launch"] == 4
    assert [call.att for call in calls(folder)] == [False, False, True]


def test_of_kernels_with_one_name_the_costliest_is_reported_with_its_own_counters(rocm):
    rocm(runs=[[*launches("k", 5, kernel_id=1), *launches("k", 5, 30_000, kernel_id=2)]], counters=COUNTERS)
    (profile,) = gpu2perfetto.report(record("--counters")[0]["trace"]).captures
    assert (profile.dispatch, profile.measured.launches, profile.measured.bytes_written) == (9, 1, 2 * 1024_000)


@pytest.mark.parametrize(("has_flag", "index"), [(True, 1), (False, None)])
def test_of_several_gpus_it_traces_the_one_that_spends_most(rocm, has_flag, index):
    both = [*launches("k", 3, node=2), *launches("k", 3, 20_000, kernel_id=2, node=5)]
    folder = rocm(runs=[both], nodes=[2, 5, 6], has_gpu_index=has_flag)
    assert record()[0]["captures"][0]["dispatch"] == 6
    assert traces(folder)[0].att_gpu_index == index


RDNA = {"chip": "gfx1100", "cus": 96, "ses": 6}


@pytest.mark.parametrize(
    ("machine", "remedy"),
    [
        ({"busy_cus": [5]}, {"att_target_cu": 5}),
        ({"busy_ses": [20], "busy_cus": [4]}, {"att_shader_engine_mask": 2**32 - 1}),
        ({"bytes_per_se": 200 * MIB}, {"att_buffer_size": 1024 * MIB}),
        ({"most_ses_without_loss": 1, "busy_ses": [2]}, {"att_shader_engine_mask": 0b100}),
        ({"runs": [BENCH, BENCH[:6]]}, {"kernel_iteration_range": 3}),
        ({"runs": [BENCH, launches(GEMM, 7, grid=2**18) + BENCH]}, {"kernel_iteration_range": 12}),
        (RDNA | {"busy_cus": [128, 3], "busy_simds": [2]}, {"att_target_cu": 3, "att_simd_select": 2}),
        (RDNA | {"ses": 1, "bytes_per_se": 400 * MIB}, {"att_buffer_size": 512 * MIB}),
        (RDNA | {"most_ses_without_loss": 2}, {"att_shader_engine_mask": 0b11}),
    ],
    ids=lambda value: " ".join(value),
)
def test_a_failed_trace_is_mended_at_the_second_try(rocm, machine, remedy):
    folder = rocm(**{"runs": [BENCH]} | machine)
    answer, _ = record()
    _, second = traces(folder)
    assert {flag: getattr(second, flag) for flag in remedy} == remedy
    waves = answer["captures"][0]["traced_waves"]
    assert waves > 0
    assert [warning for warning in answer["warnings"] if "align its SEs" not in warning] == []
    assert Path(answer["folder"], ".failed-try").is_dir()
    assert [one.traced_waves for one in gpu2perfetto.report(answer["folder"]).captures] == [waves]


def test_a_small_grid_is_traced_on_every_se_at_once(rocm):
    folder = rocm(runs=[launches("k", 3, grid=256 * 80)], busy_ses=[20])
    record()
    assert [trace.att_shader_engine_mask for trace in traces(folder)] == [2**32 - 1]


@pytest.mark.parametrize(
    ("machine", "kind"), [({"bytes_per_se": 900 * MIB}, "cut_short"), ({"most_ses_without_loss": 0}, "packet_loss")]
)
def test_a_loss_that_stays_is_a_problem_of_the_trace(rocm, machine, kind):
    rocm(runs=[BENCH], **machine)
    answer, _ = record()
    problems = gpu2perfetto.report(answer["trace"]).captures[0].problems
    assert [problem.kind for problem in problems if problem.partial and problem.message in answer["warnings"]] == [kind]


def test_the_first_try_stands_if_the_second_is_worse(rocm):
    rocm(runs=[BENCH, BENCH, BENCH[:3]], bytes_per_se=200 * MIB)
    answer, _ = record()
    assert Path(answer["captures"][0]["run"]).name == "capture"


@pytest.mark.parametrize(
    ("machine", "cause", "runs"),
    [
        ({"has_att": False}, "too old.*ROCm 7.0", 0),
        ({"decoder": "missing"}, "no thread trace decoder; install", 0),
        ({"decoder": "unloadable"}, "cannot load its decoder; install", 2),
        ({"runs": [[]]}, "ran no kernel", 1),
        ({"runs": [BENCH, BENCH[:3]]}, "launched 0 times", 2),
        ({"busy_ses": []}, "no wave ran on the traced SEs", 3),
        (RDNA | {"busy_cus": [128]}, "no wave ran on the traced CU", 2),
        (RDNA | {"zeros": True}, "a stream cannot be read", 2),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_mended_is_an_error_with_the_cause(rocm, machine, cause, runs):
    folder = rocm(**{"runs": [BENCH]} | machine)
    with pytest.raises(Gpu2PerfettoError, match=cause):
        record()
    assert len(calls(folder)) == runs
    assert list(Path().rglob("*.pftrace")) == []


def test_a_decoder_that_only_rocprofv3_can_find_will_do(rocm):
    folder = rocm(runs=[BENCH], decoder="elsewhere")
    record()
    assert traces(folder)[0].att_library_path == []


def test_a_missing_profiler_or_program_is_named(rocm, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Gpu2PerfettoError, match="install rocprofiler-sdk"):
        record(app=[sys.executable])
    with pytest.raises(Gpu2PerfettoError, match=r"^\./app: "):
        record(app=["./app"])
    assert os.listdir() == []


def test_no_folder_is_replaced(rocm):
    rocm(runs=[BENCH])
    Path("recording-1").mkdir()
    Path("recording-1/notes").write_text("mine")
    with pytest.raises(Gpu2PerfettoError, match="is there already"):
        record("-o", "recording-1")
    assert record()[0]["folder"] == "recording-2"
    assert os.listdir("recording-1") == ["notes"]


def test_a_dry_run_runs_and_writes_nothing(rocm):
    folder = rocm(runs=[BENCH])
    answer, _ = record("--dry-run", "--counters", app=["touch", "a b"])
    assert [command.partition(" -- ")[2] for command in answer["commands"]] == ["touch 'a b'"] * 4
    assert (os.listdir(), calls(folder)) == ([], [])


def test_counters_reach_the_report(rocm):
    rocm(runs=[BENCH], counters=COUNTERS)
    answer, _ = record("--counters")
    for path in (answer["trace"], answer["folder"]):
        found = gpu2perfetto.report(path).captures[0].measured
        figures = found.l2_hit_rate, found.bytes_read, found.bytes_written, found.lds_conflict_share
        assert figures == (0.75, 4096_000, 1024_000, 0.2)
    assert found.text in answer["captures"][0]["speed"]
    for flags in ([], ["--brief"]):
        assert found.text in " ".join(CliRunner().invoke(program, ["report", answer["trace"], *flags]).stdout.split())


@pytest.mark.parametrize("machine", [{"counters": COUNTERS, "most_counters": 1}, {"counters": {"FETCH_SIZE": 4000}}])
def test_a_counter_run_that_fails_costs_only_its_figures(rocm, machine):
    rocm(runs=[BENCH], **machine)
    answer, messages = record("--counters")
    found = gpu2perfetto.report(answer["trace"]).captures[0].measured
    assert (found.l2_hit_rate, found.bytes_read) == (None, 4096_000)
    assert re.search(r"warning: .*counters-1", messages)


TELLS = """import json, os, sys
print("to stdout")
names = "OPENBLAS_NUM_THREADS", "ROCKE_DEBUG_LOC", "FLYDSL_DEBUG_ENABLE_DEBUG_INFO"
print(json.dumps([sys.argv[1:], [os.environ.get(name) for name in names]]), file=open("told", "a"))"""


def test_the_program_gets_its_arguments_and_variables_and_stdout_stays_clean(rocm, monkeypatch):
    rocm(runs=[BENCH])
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    arguments = ["--json", "--", "-o", "a b", "", "$(touch x); *", "'\"\n"]
    variables = {"ROCKE_DEBUG_LOC": "0", "TOKEN": "hunter2"}
    done = run("record", "--json", "--", sys.executable, "-c", TELLS, *arguments, env=variables)
    assert (done.returncode, json.loads(done.stdout)["captures"][0]["kernel"]) == (0, GEMM)
    assert done.stderr.index("2 to 4 times") < done.stderr.index("to stdout")
    assert [path for path in Path().rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()] == []
    subprocess.run(["sh", "recording-1/commands.sh"], check=True, env=os.environ | variables, capture_output=True)
    assert list(map(json.loads, Path("told").read_text().splitlines())) == [[arguments, [None, "0", "1"]]] * 4


@pytest.mark.parametrize(("script", "cause"), [("exit 7", "status 7"), ("kill -SEGV $$", "signal 11")])
def test_the_programs_failure_ends_the_recording(rocm, script, cause):
    folder = rocm(runs=[BENCH])
    done = run("record", "sh", "-c", script)
    assert (done.returncode, done.stdout, len(calls(folder))) == (1, "", 1)
    assert cause in done.stderr


def test_a_server_that_the_program_leaves_behind_does_not_hold_it_up(rocm):
    rocm(runs=[BENCH])
    record(app=["sh", "-c", "sleep 600 & echo $! >> servers"])
    for server in Path("servers").read_text().split():
        os.kill(int(server), signal.SIGKILL)  # raises if it has ended


WAITS = """import signal, sys, time
got = []
for number in signal.SIGINT, signal.SIGTERM:
    signal.signal(number, lambda number, frame: got.append(number))
print("waiting", flush=True)
while not got:
    time.sleep(0.01)
time.sleep(0.3)
print(*got, file=open("got", "w"))"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, "Ctrl-C"])
def test_a_signal_reaches_the_program_once_and_it_may_clean_up(rocm, number):
    folder = rocm(runs=[BENCH])
    keyboard, terminal = pty.openpty()
    command = [sys.executable, "-m", "gpu2perfetto", "record", "--", sys.executable, "-c", WAITS]

    def start():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.login_tty(terminal) if number == "Ctrl-C" else os.setsid()

    with subprocess.Popen(command, stdout=terminal, stderr=terminal, preexec_fn=start) as process:
        os.close(terminal)
        shown = b""
        while b"waiting" not in shown:
            shown += os.read(keyboard, 1000)
        os.write(keyboard, b"\x03") if number == "Ctrl-C" else process.send_signal(number)
    os.close(keyboard)
    assert (process.returncode, len(calls(folder))) == (130, 1)
    assert Path("got").read_text().split() == [str(signal.SIGINT if number == "Ctrl-C" else number)]
