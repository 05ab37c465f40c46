"""Files are joined only on evidence, and the filters and `--gpu` apply to whatever was joined."""

import json
import shutil

import pytest

import gpu2perfetto
from fixtures.builders.folders import write_folder
from fixtures.builders.streams import Gfx9Stream
from gpu2perfetto import Gpu2PerfettoError
from gpu2perfetto.common.errors import UsageError
from gpu2perfetto.inputs.amd.catalogue import V3_STREAM
from tests.harness import DEMO, DEMO_FOLDER, FIXTURES, run
from tests.inputs.amd.test_results import AGENT_INFO, KERNEL_TRACE, table
from tests.inputs.test_files import contents
from tests.inputs.test_finding import inputs_of

PREFETCH = FIXTURES / "demo-prefetch"


def kernel_trace(path, *dispatches, workgroup=256):
    """Each dispatch is an id and a kernel's name."""
    rows = [
        ["Agent 2", 1, number, name, 5000 * at, 5000 * at + 900, 0, 0, 8, 0, 16, workgroup, 1, 1, 1024 * at, 1, 1]
        for at, (number, name) in enumerate(dispatches, 1)
    ]
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(table([KERNEL_TRACE[0], *rows]))
    return path


def joined(*paths, **options):
    (capture,) = inputs_of(*paths, **options).captures
    return capture.resources.get("grid_size"), [problem.kind for problem in capture.problems]


@pytest.mark.parametrize("form", ["raw", "decoded"])
@pytest.mark.parametrize(
    ("names", "grid"),
    [
        (["_Z12tiled_matmulPKDF16_S0_Pf.kd"], 1024),
        (["tiled_matmul"], 1024),
        (["copy", "tiled_matmul"], 2048),
        (["copy"], None),
        (["matmul"], None),
        (["tiled_matmul(float*)"], None),
        (["tiled_matmul"] * 2, None),
    ],
)
def test_a_capture_is_joined_only_with_the_one_dispatch_of_its_kernel(demo_copy, form, names, grid):
    kernel_trace(demo_copy / "host/100_kernel_trace.csv", *((1, name) for name in names))
    assert joined(demo_copy, from_=form) == (grid, [] if grid else ["results_not_joined"])


@pytest.mark.parametrize(("workgroup", "name"), [(256, "copy"), (64, "kernel at")])
def test_a_capture_with_no_names_is_joined_by_its_workgroup_size(tmp_path, workgroup, name):
    for stream in DEMO.rglob("*.att"):
        shutil.copy(stream, tmp_path)
    kernel_trace(tmp_path / "100_kernel_trace.csv", (1, "copy"), workgroup=workgroup)
    assert inputs_of(tmp_path).captures[0].kernel.startswith(name)


@pytest.mark.parametrize("prefix", ["050", "200"])
def test_of_two_processes_with_equal_numbers_the_folder_goes_to_its_own(demo_copy, prefix):
    for path in (PREFETCH / "host").iterdir():
        shutil.copy(path, demo_copy / "host" / path.name.replace("100_", f"{prefix}_"))
    forms = {capture.run[-3:]: capture.form for capture in inputs_of(demo_copy).captures}
    assert forms == {"100": "decoded", prefix: "raw"}
    assert inputs_of(demo_copy / "host/100_4711_shader_engine_0_1.att").captures[0].snapshot_folder
    assert not inputs_of(demo_copy / f"host/{prefix}_4711_shader_engine_0_1.att").captures[0].snapshot_folder
    (demo_copy / DEMO_FOLDER.name / "filenames.json").unlink()
    (demo_copy / DEMO_FOLDER.name / "occupancy.json").unlink()
    assert [problem.kind for problem in inputs_of(demo_copy).problems] == ["folder_not_joined"]


def test_a_renamed_folder_of_another_run_stands_by_itself(tmp_path):
    shutil.copytree(PREFETCH / "host", tmp_path / "host")
    shutil.copytree(DEMO_FOLDER, tmp_path / "before")
    assert sorted(capture.form for capture in inputs_of(tmp_path).captures) == ["decoded", "raw"]


@pytest.mark.parametrize(("row", "shift", "captures"), [(min, 0, 1), (min, -1, 2), (max, -1, 2), (max, 1, 2)])
def test_a_renamed_folder_must_have_both_the_first_and_the_last_time_of_the_streams(demo_copy, row, shift, captures):
    occupancy = (demo_copy / DEMO_FOLDER.name).rename(demo_copy / "renamed") / "occupancy.json"
    document = json.loads(occupancy.read_text())
    time = row(cells[0] for cells in document["0"])
    document["0"] = [[cells[0] + shift, *cells[1:]] if cells[0] == time else cells for cells in document["0"]]
    occupancy.write_text(json.dumps(document))
    assert len(inputs_of(demo_copy).captures) == captures


def test_a_copy_of_a_folder_does_not_take_the_streams_from_the_one_that_has_their_name(demo_copy):
    shutil.copytree(DEMO_FOLDER, demo_copy / "copy")
    dispatches = {capture.snapshot_folder.name: capture.dispatch for capture in inputs_of(demo_copy).captures}
    assert dispatches == {DEMO_FOLDER.name: 1, "copy": None}


def test_a_rank_with_no_trace_lends_nothing_to_another(tmp_path):
    shutil.copytree(DEMO / "host", tmp_path / "rank0")
    alone = contents(tmp_path)
    kernel_trace(tmp_path / "rank0/100_kernel_trace.csv", (1, "tiled_matmul"))
    kernel_trace(tmp_path / "rank1/100_kernel_trace.csv", (2, "copy"), (1, "tiled_matmul"))
    shutil.copy(next(PREFETCH.rglob("*.out")), tmp_path / "rank1")
    assert (contents(tmp_path), joined(tmp_path)) == (alone, (1024, []))
    assert [len(trace.dispatches) for trace in inputs_of(tmp_path).kernel_traces] == [1, 2]


def test_a_kernel_trace_from_elsewhere_serves_the_only_process_unless_that_has_its_own(demo_copy, tmp_path):
    (demo_copy / "host/100_agent_info.csv").write_bytes(table(AGENT_INFO))
    other = kernel_trace(tmp_path / "other/7_kernel_trace.csv", (2, "copy"), (1, "tiled_matmul"))
    assert joined(demo_copy, other) == (2048, [])
    kernel_trace(demo_copy / "host/100_kernel_trace.csv", (1, "tiled_matmul"))
    assert joined(demo_copy, other) == (1024, [])


def test_renamed_kernel_traces_are_runs_of_their_own(tmp_path):
    for name in ("before", "after"):
        kernel_trace(tmp_path / f"{name}.csv", (1, name))
    (tmp_path / "gpus.csv").write_bytes(table(AGENT_INFO))
    runs = [(trace.dispatches[0].kernel, trace.gpus[2].name) for trace in inputs_of(tmp_path).kernel_traces]
    assert runs == [("after", "gfx942"), ("before", "gfx942")]


def test_filters_apply_to_a_kernel_trace_or_say_that_they_do_not(tmp_path):
    path = kernel_trace(tmp_path / "2_kernel_trace.csv", (1, "alpha"), (2, "beta"))
    for options, kept in [({"kernel": "alpha"}, [1]), ({"dispatch": 2}, [2]), ({"se": 1}, [1, 2])]:
        inputs = inputs_of(path, **options)
        assert [dispatch.id for dispatch in inputs.kernel_traces[0].dispatches] == kept
        assert [problem.kind for problem in inputs.problems] == ["filter_ignored"] * ("se" in options)
    with pytest.raises(Gpu2PerfettoError, match="--kernel nothing matches nothing; there are: alpha, beta"):
        inputs_of(path, kernel="nothing")
    with pytest.raises(Gpu2PerfettoError, match="--dispatch 7 matches nothing; there are: 1, 2"):
        inputs_of(path, dispatch=7)


def test_a_kernel_trace_with_no_rows_says_so(tmp_path):
    for path in (kernel_trace(tmp_path / "3_kernel_trace.csv"), tmp_path):
        with pytest.raises(Gpu2PerfettoError, match=r"3_kernel_trace\.csv: holds no dispatch"):
            gpu2perfetto.info(path)


@pytest.mark.parametrize("form", ["raw", "decoded"])
def test_every_command_says_that_no_wave_was_traced(tmp_path, form):
    path = write_folder(tmp_path / "folder", []) if form == "decoded" else tmp_path / "1_1_shader_engine_0_1.att"
    if form == "raw":
        path.write_bytes(bytes(Gfx9Stream().at(400)))
    for command in (
        ["info", "--cu", "1"],
        ["report"],
        ["annotate"],
        ["compare", path],
        ["convert", "-o", tmp_path / "out"],
    ):
        done = run(*command, path)
        assert "no wave was traced" in done.stdout + done.stderr, command
    with pytest.raises(Gpu2PerfettoError, match=r"(?s)--att-shader-engine-mask.*--strict"):
        gpu2perfetto.convert(path, output=tmp_path / "strict", strict=True)


def test_gpu_names_the_chip_where_the_files_do_not(tmp_path):
    folder = shutil.copytree(DEMO_FOLDER, tmp_path / "alone")
    assert inputs_of(folder).captures[0].gpu.name == "gfx9"
    for given in ("gfx942", "MI300X", "gfx942:sramecc+:xnack-"):
        assert inputs_of(folder, gpu=given).captures[0].gpu.name == "gfx942"
    with pytest.raises(UsageError, match="there is no such chip; there are gfx900, "):
        inputs_of(folder, gpu="gfx999")


@pytest.mark.parametrize(
    ("source", "gpu", "cause"),
    [
        (DEMO, "gfx950", "was recorded on gfx942"),
        (DEMO_FOLDER, "gfx1100", "was recorded on gfx9,"),
        (DEMO_FOLDER, "gfx90a", "which gfx90a lacks"),
    ],
)
def test_a_gpu_that_the_files_contradict_is_refused(tmp_path, source, gpu, cause):
    with pytest.raises(Gpu2PerfettoError, match=cause):
        inputs_of(shutil.copytree(source, tmp_path / "alone"), gpu=gpu)


def replayed(folder, passes, decoded):
    """The demo as kernel replay names it."""
    shutil.copytree(DEMO / "host", folder / "host", ignore=shutil.ignore_patterns("*.att"))
    for number in passes:
        for stream in (DEMO / "host").glob("*.att"):
            shutil.copy(stream, folder / "host" / stream.name.replace("4711_", f"4711_pass_{number}_"))
    for number in decoded:
        shutil.copytree(DEMO_FOLDER, folder / f"{DEMO_FOLDER.name}_pass_{number}")
    return folder


@pytest.mark.parametrize(
    ("passes", "decoded", "forms"),
    [
        ([1, 2], [1, 2], {1: "decoded", 2: "decoded"}),
        ([2, 10], [2], {2: "decoded", 10: "raw"}),
        ([], [0, 1], {0: "decoded", 1: "decoded"}),
    ],
)
def test_each_pass_of_kernel_replay_is_a_capture_with_code(tmp_path, passes, decoded, forms):
    inputs = inputs_of(replayed(tmp_path, passes, decoded))
    found = [(c.run, c.form, c.agent, c.dispatch, c.kernel[:12], c.gpu.name) for c in inputs.captures]
    runs = [(f"{tmp_path}, pass {number}", form) for number, form in forms.items()]
    assert (found, inputs.problems) == ([(*run, 4711, 1, "tiled_matmul", "gfx942") for run in runs], [])


def test_each_pass_gets_a_trace_of_its_own(tmp_path):
    gpu2perfetto.convert(replayed(tmp_path / "run", [1, 2], [1, 2]), output=tmp_path / "out.pftrace", each=True)
    runs = [gpu2perfetto.report(trace).captures[0].run[-6:] for trace in sorted(tmp_path.glob("*.pftrace"))]
    assert runs == ["pass 1", "pass 2"]


@pytest.mark.parametrize("prefix", ["fwd_pass", "layer1_pass", "pass_1", "7_8"])
def test_a_prefix_is_not_taken_for_a_pass(prefix):
    name = V3_STREAM.fullmatch(f"{prefix}_4711_shader_engine_0_1.att")
    assert (name["prefix"], name["agent"], name["replay"]) == (prefix, "4711", None)
