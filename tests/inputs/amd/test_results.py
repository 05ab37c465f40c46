"""rocprofv3's results files: one run, written in each of its forms."""

import csv
import io
import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from gpu2perfetto.inputs.amd.results import RecordedLoad, Results, database, is_results, read_results
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.dispatches import Dispatch, Gpu

START = 1248672525422060
BASE = 0x7F0012340000
RESOURCES = {"vgprs": 136, "sgprs": 32, "lds_bytes": 4096, "scratch_bytes": 0, "workgroup_size": 128, "grid_size": 8192}
RUN = Results(
    gpus={2: Gpu("gfx942", "AMD Instinct MI300X", 2100, 8, cus=304, ses=32)},
    nodes={20602: 2},
    dispatches=[
        Dispatch(1, "scale(float*, int)", START, START + 3800, 2, 16, RESOURCES),
        Dispatch(2, "scale(float*, int)", START + 5000, START + 9000, 2, 16, RESOURCES),
    ],
    loads=[RecordedLoad(1, BASE, 16384, 2)],
)
CSV_RUN = replace(RUN, nodes={}, loads=[])

CPU = {"id": {"handle": 20600}, "type": 1, "logical_node_id": 0, "name": "Some CPU"}
GPU = {
    "id": {"handle": 20602}, "type": 2, "logical_node_id": 2, "name": "gfx942", "product_name": "AMD Instinct MI300X",
    "max_engine_clk_fcompute": 2100, "max_waves_per_simd": 8, "lds_size_in_kb": 64, "wave_front_size": 64,
    "cu_count": 304, "num_shader_banks": 32,
}  # fmt: skip
AGENT_INFO = [
    ["Node_Id", "Logical_Node_Id", "Agent_Type", "Max_Waves_Per_Simd", "Lds_Size_In_Kb", "Wave_Front_Size",
     "Max_Engine_Clk_Fcompute", "Name", "Product_Name", "Cu_Count", "Num_Shader_Banks"],
    [0, 0, "CPU", 0, 0, 0, 0, "Some CPU", "Some CPU", 64, 0],
    [2, 2, "GPU", 8, 64, 64, 2100, "gfx942", "AMD Instinct MI300X", 304, 32],
]  # fmt: skip
KERNEL_TRACE = [
    ["Agent_Id", "Queue_Id", "Dispatch_Id", "Kernel_Name", "Start_Timestamp", "End_Timestamp", "LDS_Block_Size",
     "Scratch_Size", "VGPR_Count", "Accum_VGPR_Count", "SGPR_Count", "Workgroup_Size_X", "Workgroup_Size_Y",
     "Workgroup_Size_Z", "Grid_Size_X", "Grid_Size_Y", "Grid_Size_Z"],
    ["Agent 2", 16, 2, "_Z5scalePfi.kd", START + 5000, START + 9000, 4096, 0, 8, 128, 32, 64, 2, 1, 1024, 8, 1],
    ["Agent 2", 16, 1, "scale(float*, int)", START, START + 3800, 4096, 0, 8, 128, 32, 64, 2, 1, 1024, 8, 1],
]  # fmt: skip
DATABASE = f"""
    create table agent_0f (id, type, logical_index, name, product_name, extdata);
    insert into agent_0f values (0, 'CPU', 0, 'Some CPU', '', '{json.dumps(CPU)}'),
        (1, 'GPU', 2, 'gfx942', 'AMD Instinct MI300X', '{json.dumps(GPU)}');
    create table process_0f (command, environment);
    insert into process_0f values ('run --token secret', 'TOKEN=secret');
    create table dispatch_0f (dispatch_id, start, end);
    insert into dispatch_0f values (2, {START + 5000}, {START + 9000}), (1, {START}, {START + 3800});
    create view rocpd_info_agent as select * from agent_0f;
    create view rocpd_info_code_object as select 1 id, 1 agent_id, {BASE} load_delta, 16384 load_size;
"""
KERNELS = """select *, 'scale(float*, int)' name, 7 kernel_id, 2 agent_log_index, 16 queue_id, 4096 lds_size,
    0 scratch_size, 8 vgpr_count, 128 accum_vgpr_count, 32 sgpr_count, 64 workgroup_x, 2 workgroup_y, 1 workgroup_z,
    1024 grid_x, 8 grid_y, 1 grid_z from dispatch_0f"""


def results_json(processes=1):
    info = {
        "agent_id": GPU["id"], "queue_id": {"handle": 16}, "kernel_id": 7, "private_segment_size": 0,
        "group_segment_size": 4096, "workgroup_size": {"x": 64, "y": 2, "z": 1},
        "grid_size": {"x": 1024, "y": 8, "z": 1},
    }  # fmt: skip
    symbol = {"kernel_name": "_Z5scalePfi.kd", "sgpr_count": 32, "arch_vgpr_count": 8, "accum_vgpr_count": 128}
    records = [
        {"start_timestamp": one.start_ns, "end_timestamp": one.end_ns, "dispatch_info": {"dispatch_id": one.id} | info}
        for one in RUN.dispatches
    ]
    process = {
        "agents": [CPU, GPU],
        "code_objects": [
            {"code_object_id": 0, "agent_id": {"handle": 0}, "load_delta": 0, "load_size": 0},
            {"code_object_id": 1, "agent_id": GPU["id"], "load_delta": BASE, "load_size": 16384},
        ],
        "kernel_symbols": [{"kernel_id": 0, "kernel_name": ""}, {"kernel_id": 7} | symbol],
        "buffer_records": {"kernel_dispatch": records},
    }
    return json.dumps({"rocprofiler-sdk-tool": [process] * processes}).encode()


def results_db(kernels=KERNELS):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(f"{DATABASE} create view kernels as {kernels}")
        return connection.serialize()


def table(rows, encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **{"quoting": csv.QUOTE_NONNUMERIC, "lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue().encode(encoding)


def with_cell(column, value):
    """The kernel trace with another value in its last row."""
    header, *rows, last = KERNEL_TRACE
    return table([header, *rows, [value if name == column else old for name, old in zip(header, last, strict=True)]])


@pytest.fixture
def save(tmp_path):
    def save(name, data):
        (tmp_path / name).write_bytes(data)
        return File(tmp_path / name, name, name, True, tmp_path / name)

    return save


@pytest.mark.parametrize("name", ["1_results.db", "what? 100% #1"])
def test_database(save, tmp_path, name):
    file = save(name, results_db())
    assert is_results(file)
    assert read_results([file]) == RUN
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [(name, results_db())]


@pytest.mark.parametrize(("name", "encoding"), [("1_results.json", "utf-8"), ("renamed", "utf-16")])
def test_json(save, name, encoding):
    file = save(name, results_json().decode().encode(encoding))
    assert is_results(file)
    assert read_results([file]) == RUN


def test_json_that_gained_a_key_before_its_own(save):
    assert read_results([save("1_results.json", b'{"note": "run 3", ' + results_json()[1:])]) == RUN


@pytest.mark.parametrize(
    "resaved",
    [
        table,
        lambda rows: table(rows, "utf-8-sig", lineterminator="\r\n", quoting=csv.QUOTE_MINIMAL),
        lambda rows: table(rows, "utf-16", delimiter="\t"),
        lambda rows: table(rows, delimiter=";", lineterminator="\r", quoting=csv.QUOTE_MINIMAL),
        lambda rows: table([["My run"], [], rows[0], [], *rows[1:], [""] * len(rows[0])]),
        lambda rows: table([row[::-1] for row in rows]),
        lambda rows: table([[*row, ""] for row in rows]).rstrip(),
    ],
    ids=["plain", "bom and crlf", "utf-16 and tabs", "semicolons", "title and blanks", "reordered", "empty column"],
)
def test_csv_as_users_save_it(save, resaved):
    files = [save("trace.txt", resaved(KERNEL_TRACE)), save("agents.txt", resaved(AGENT_INFO))]
    assert all(map(is_results, files))
    assert read_results(files) == CSV_RUN


def test_a_kernel_name_may_be_huge(save):
    name = "void f<" + 'a, "b"; ' * 40_000 + ">()"
    assert read_results([save("1_kernel_trace.csv", with_cell("Kernel_Name", name))]).dispatches[0].kernel == name


@pytest.mark.parametrize("agent", [2, "GPU 0"])
def test_each_way_of_naming_an_agent_gives_its_node(save, agent):
    files = [save("1_kernel_trace.csv", with_cell("Agent_Id", agent)), save("1_agent_info.csv", table(AGENT_INFO))]
    assert read_results(files) == CSV_RUN


@pytest.mark.parametrize("start", [f"{START}.0", f"{START:.15E}"])
def test_a_number_that_lost_no_digit_is_read(save, start):
    assert read_results([save("1_kernel_trace.csv", with_cell("Start_Timestamp", start))]).dispatches == RUN.dispatches


def test_forms_are_merged(save):
    files = [save("1_kernel_trace.csv", table(KERNEL_TRACE)), save("1_results.db", results_db(f"{KERNELS} limit 1"))]
    assert read_results(files) == RUN


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("1_results.json", b'{"traceEvents": [{"args": {"Dispatch_Id": 1, "tool": "rocprofiler-sdk-tool"}}]}'),
        ("benchmark_results.json", b'{"gflops": 3}'),
        ("1_kernel_stats.csv", b'"Name","Calls"\n'),
        ("other_results.db", results_db().replace(b"rocpd_", b"other_")),
        ("stream.att", bytes(range(256))),
        ("empty", b""),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_not_results(save, name, data):
    assert not is_results(save(name, data))


ENDLESS = f"with recursive again as ({KERNELS} union all select * from again) select * from again"
MANY = ", ".join(f"agent_0f a{number}" for number in range(40))


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("1_results.db", b"", "is empty"),
        ("1_results.db", results_db()[:5000], "is not a usable database"),
        ("1_results.db", results_db("select 1 other"), "a kernel dispatch lacks the key 'name'"),
        ("1_results.db", results_db(ENDLESS), "is not a usable database"),
        ("1_results.db", results_db(f"select k.* from ({KERNELS}) k, {MANY}"), "gives more than the file can hold"),
        ("1_results.json", results_json().replace(b": 16384", b": -1"), "a code object does not have the expected"),
        ("1_results.json", b'{"rocprofiler-sdk-tool": 3}', "does not have the expected form"),
        ("1_kernel_trace.csv", b"a,b\n1,2\n", "has no header line with the columns Dispatch_Id"),
        ("1_kernel_trace.csv", with_cell("End_Timestamp", "1.2E+15"), "line 3: End_Timestamp '1.2E+15' has been round"),
        ("1_kernel_trace.csv", with_cell("Grid_Size_X", "1.024"), "line 3: Grid_Size_X '1.024' is not a plain whole"),
        ("1_kernel_trace.csv", with_cell("Agent_Id", "first"), "line 3: Agent_Id 'first' is not of the form"),
        ("1_kernel_trace.csv", table(KERNEL_TRACE).replace(b'"', b""), "line 3 has 18 cells, and the header has 17"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_is_a_problem_and_the_rest_counts(save, name, data, cause):
    file = save(name, data)
    assert is_results(file)
    results = read_results([file, save("1_agent_info.csv", table(AGENT_INFO))])
    (problem,) = results.problems
    assert (problem.file, problem.partial, results.gpus, results.dispatches) == (name, True, RUN.gpus, [])
    assert cause in problem.cause


def test_a_view_that_never_answers_is_stopped(save, monkeypatch):
    monkeypatch.setattr(database, "_SECONDS", 0.2)
    never = " + ".join(f"a{number}.id" for number in range(40))
    (problem,) = read_results([save("1_results.db", results_db(f"select 1 from {MANY} where {never} < 0"))]).problems
    assert "gave no answer" in problem.cause


@pytest.mark.parametrize("column", ["command", "environment"])
def test_a_view_cannot_reach_private_columns(save, column):
    kernels = KERNELS.replace("'scale(float*, int)'", f"(select {column} from process_0f)")
    assert [one.kernel for one in read_results([save("1_results.db", results_db(kernels))]).dispatches] == [
        "kernel 7"
    ] * 2


@pytest.mark.parametrize(
    ("name", "data", "kind", "kept"),
    [
        ("1_kernel_trace.csv", table(KERNEL_TRACE)[:-30], "cut_short", [2]),
        ("1_results.json", results_json()[:-60], "cut_short", [1]),
        ("1_results.json", results_json(processes=2), "processes_left_out", [1, 2]),
        ("1_kernel_trace.csv", with_cell("End_Timestamp", 0), "dispatch_backwards", [2]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_left_out_is_reported(save, name, data, kind, kept):
    results = read_results([save(name, data)])
    assert [(problem.kind, problem.partial) for problem in results.problems] == [(kind, True)]
    assert results.dispatches == [dispatch for dispatch in RUN.dispatches if dispatch.id in kept]


def test_every_run_of_a_replayed_dispatch_is_kept(save):
    header, second, first = KERNEL_TRACE
    again = [[*first[:4], START + later, START + later + 900, *first[6:]] for later in (20_000, 30_000)]
    results = read_results([save("1_kernel_trace.csv", table([header, first, *again, second, first]))])
    assert [(one.id, one.start_ns - START) for one in results.dispatches] == [
        (1, 0),
        (1, 20_000),
        (1, 30_000),
        (2, 5000),
    ]
    assert results.problems == []


def test_one_id_for_different_kernels_is_remarked_on(save):
    header, second, first = KERNEL_TRACE
    results = read_results([save("1_kernel_trace.csv", table([header, first, [*first[:3], "other", *second[4:]]]))])
    assert ([one.id for one in results.dispatches], [p.kind for p in results.problems]) == (
        [1, 1],
        ["dispatch_repeated"],
    )


def test_a_database_of_schema_4_1(save):
    kernels = KERNELS.replace("agent_log_index", "agent_logical_index").replace(" vgpr_count", " arch_vgpr_count")
    assert read_results([save("1_results.db", results_db(kernels.replace("lds_size", "lds_block_size")))]) == RUN


@pytest.mark.parametrize(
    ("column", "lost"),
    [("agent_log_index", None), ("kernel_id", None), (" vgpr_count", "vgprs"), ("lds_size", "lds_bytes")],
)
def test_a_missing_column_costs_only_itself(save, column, lost):
    results = read_results([save("1_results.db", results_db(KERNELS.replace(column, " renamed")))])
    left = {name: value for name, value in RESOURCES.items() if name != lost}
    assert results == replace(RUN, dispatches=[replace(one, resources=left) for one in RUN.dispatches])
