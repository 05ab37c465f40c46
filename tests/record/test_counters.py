"""Counter files of rocprofv3 --pmc: how they are read and drawn, and when they join a capture."""

import shutil

import pytest

import gpu2perfetto
from gpu2perfetto import Gpu2PerfettoError
from gpu2perfetto.inputs.amd.results import read_results
from gpu2perfetto.inputs.amd.results.counters import measured, passes_for
from gpu2perfetto.inputs.files import file_at
from tests.harness import DEMO_FOLDER
from tests.record.stand_in import MACHINE, agent_rows, counter_rows, launches, timed, write_csv

KERNEL = "tiled_matmul(_Float16 const*, _Float16 const*, float*)"
RUN = launches(KERNEL, 3)
LATER = 5 * 10**12


def capture(folder, dispatches=RUN, start=10**12):
    """The demo's capture, which is of dispatch 1, with a kernel trace."""
    shutil.copytree(DEMO_FOLDER, folder / DEMO_FOLDER.name)
    write_csv(folder / "host/100_agent_info.csv", agent_rows(MACHINE))
    write_csv(folder / "host/100_kernel_trace.csv", timed(dispatches, start))
    return folder


def counted(folder, values, dispatches=RUN, machine=MACHINE, start=LATER, prefix="200"):
    """A counter run, with the counters of each dispatch."""
    pairs = zip(timed(dispatches, start), values, strict=False)
    write_csv(folder / f"{prefix}_counter_collection.csv", [row for d, v in pairs for row in counter_rows([d], v)])
    write_csv(folder / f"{prefix}_agent_info.csv", agent_rows(machine) if machine else [])
    return folder


def hits(*percentages):
    return [{"TCC_HIT_sum": part, "TCC_MISS_sum": 100 - part} for part in percentages]


def joined(*paths):
    report = gpu2perfetto.report(*paths)
    causes = [problem.message for problem in report.problems if problem.kind == "results_not_joined"]
    return [profile.measured for profile in report.captures], causes


def test_passes_join_at_the_same_position(tmp_path):
    counted(tmp_path / "pmc/pass_1", hits(10, 80, 90))
    counted(tmp_path / "pmc/pass_2", [{"FETCH_SIZE": size} for size in (0.5, 2, 3)])
    (found,), causes = joined(capture(tmp_path / "att"), tmp_path / "pmc")
    assert (found.launches, found.l2_hit_rate, found.bytes_read, causes) == (1, 0.1, 512, [])
    assert (found.bytes_written, found.lds_conflict_share) == (None, None)


def test_several_candidates_give_the_median_and_the_range(tmp_path):
    other = launches(KERNEL, 1, grid=2**19)
    counted(tmp_path / "pmc", hits(10, 80, 90, 0), RUN + other)
    (found,), _ = joined(capture(tmp_path / "att"), tmp_path / "pmc")
    assert (found.launches, found.l2_hit_rate) == (3, 0.8)
    assert "80.0% (10.0% to 90.0%)" in found.text


def changed(**columns):
    return {"dispatches": [row | columns for row in RUN]}


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        (changed(Kernel_Name="tiled_matmul(float*)"), "no counters of the traced kernel"),
        ({"machine": None}, "_agent_info.csv"),
        ({"machine": MACHINE | {"chip": "gfx950"}}, "another chip"),
        ({"machine": MACHINE | {"cus": 80}}, "another chip"),
        *(
            (changed(**{column: value}), "differ in")
            for column, value in {"Grid_Size_Y": 2, "Workgroup_Size_X": 128, "VGPR_Count": 64, "SGPR_Count": 48}.items()
        ),
        (changed(LDS_Block_Size=0), "differ in"),
        (changed(Scratch_Size=16), "differ in"),
    ],
)
def test_a_run_that_differs_is_not_joined(tmp_path, run, cause):
    found, (message,) = joined(capture(tmp_path / "att"), counted(tmp_path / "pmc", hits(50), **run))
    assert (found, cause in message) == ([None], True)


def test_a_capture_needs_its_own_kernel_trace_and_only_one_launch(tmp_path):
    pmc = counted(tmp_path / "pmc", hits(50), launches(KERNEL, 1, grid=256))
    found, (message,) = joined(DEMO_FOLDER, *pmc.iterdir())
    assert (found, "--kernel-trace" in message) == ([None], True)
    found, (message,) = joined(capture(tmp_path / "att", launches(KERNEL, 1, grid=256)), pmc)
    assert (found, "several launches" in message) == ([None], True)


def test_counters_of_one_build_do_not_go_to_another(tmp_path):
    before, after = capture(tmp_path / "before/att"), capture(tmp_path / "after/att", start=LATER)
    counted(tmp_path / "before/pmc", hits(50))
    (of_after, of_before), _ = joined(tmp_path)
    assert (of_after, of_before.l2_hit_rate) == (None, 0.5)
    found, (message,) = joined(before, after, counted(tmp_path / "pmc", hits(70)))
    assert (found, "several runs" in message) == ([None, None], True)


@pytest.mark.parametrize(("start", "runs"), [(10**12, 1), (LATER, 2)])
def test_a_kernel_trace_beside_the_file_is_of_its_run_only_if_the_times_agree(tmp_path, start, runs):
    counted(capture(tmp_path) / "host", hits(10, 80, 90), start=start, prefix="100")
    results = read_results(list(map(file_at, (tmp_path / "host").iterdir())))
    assert (len(results.dispatches), 1 + len(results.counted_apart)) == (3, runs)
    assert joined(tmp_path)[0][0].l2_hit_rate == 0.1


@pytest.mark.parametrize(
    ("chip", "bytes_read"),
    [("gfx942", 2048), ("gfx1100", 2048), ("gfx950", None), ("gfx1151", None), ("gfx1201", None)],
)
def test_fetch_size_is_used_only_where_every_release_has_it_right(chip, bytes_read):
    found = measured(chip, [{"FETCH_SIZE": 2}])
    assert (found.bytes_read, "FETCH_SIZE" in found.text) == (bytes_read, bytes_read is None)
    assert (["FETCH_SIZE"] in passes_for(chip)) == bool(bytes_read)


@pytest.mark.parametrize(
    ("chip", "figures"),
    [("gfx950", (0.5, 224, 1024, 1)), ("gfx1100", (0.5, 1024, 1024, 1)), ("gfx1200", (0.5, None, None, 1))],
)
def test_the_passes_give_the_figures(chip, figures):
    found = measured(chip, [dict.fromkeys(names, 1) for names in passes_for(chip)])
    assert (found.l2_hit_rate, found.bytes_read, found.bytes_written, found.lds_conflict_share) == figures


def test_a_kernel_with_no_accesses_has_no_rate():
    assert measured("gfx942", [dict.fromkeys(passes_for("gfx942")[0][:4], 0)]) is None


def read(tmp_path, *values, delimiter=","):
    rows = [["Dispatch_Id", "Agent_Id", "Kernel_Name", "Counter_Name", "Counter_Value"]]
    rows += [["1", "Agent 2", "k", "C", f'"{value}"'] for value in values]
    (tmp_path / "renamed.csv").write_text("".join(delimiter.join(row) + "\n" for row in rows))
    results = read_results([file_at(tmp_path / "renamed.csv")])
    return [one.counters for run in results.counted_apart.values() for one in run], [p.kind for p in results.problems]


@pytest.mark.parametrize(
    ("text", "delimiter", "value"),
    [("0.00000000e+00", ",", 0), ("10.625", ",", 10.625), ("10,625", ";", 10.625), ("10,625000", "\t", 10.625)],
)
def test_values(tmp_path, text, delimiter, value):
    assert read(tmp_path, text, text, delimiter=delimiter) == ([{"C": value}], [])


def test_a_value_that_is_no_number_is_absent(tmp_path):
    assert read(tmp_path, "-nan") == ([{}], [])


@pytest.mark.parametrize(
    ("values", "delimiter"), [(["10,625"], ","), (["10.625"], ";"), (["10.625.000"], ";"), ([""], ","), ([1, 2], ",")]
)
def test_a_doubtful_value_is_refused(tmp_path, values, delimiter):
    assert read(tmp_path, *values, delimiter=delimiter) == ([], ["results_unusable"])
    with pytest.raises(Gpu2PerfettoError, match=r"renamed.csv: line \d: Counter_"):
        gpu2perfetto.info(tmp_path / "renamed.csv")


def test_dispatches_are_slices_and_counters_are_tracks(session, tmp_path):
    counted(tmp_path / "timed", hits(10, 80), RUN[:1] + launches("other", 1))
    old = [
        {column: value for column, value in row.items() if "Timestamp" not in column}
        for row in counter_rows(timed(launches("old", 2)), {"FETCH_SIZE": 0.5})
    ]
    write_csv(tmp_path / "old/1_counter_collection.csv", old)
    trace = session.convert(tmp_path / "timed", tmp_path / "old")
    assert trace.rows("select * from host_counter order by name, dispatch") == [
        (1, "old", "FETCH_SIZE", 0.5),
        (2, "old", "FETCH_SIZE", 0.5),
        (1, KERNEL, "TCC_HIT_sum", 10),
        (2, "other", "TCC_HIT_sum", 80),
        (1, KERNEL, "TCC_MISS_sum", 90),
        (2, "other", "TCC_MISS_sum", 20),
    ]
    slices = "select kernel, duration_ns, dur from host_dispatch d join slice on id = d.slice_id order by ts"
    assert trace.rows(slices) == [("old", None, 0), ("old", None, 0), (KERNEL, 10**4, 10**4), ("other", 10**4, 10**4)]
    samples = f"""select ts - {LATER}, value from counter c join track t on t.id = c.track_id
        where t.name = 'TCC_HIT_sum' order by ts"""
    assert trace.rows(samples) == [(0, 10), (10_000, 0), (15_000, 80), (25_000, 0)]


def test_counters_beside_a_capture_leave_the_ruler_in_cycles_and_lose_no_row(session, tmp_path):
    many = counted(tmp_path / "pmc", hits(*[50] * 300), RUN * 100)
    trace = session.convert(capture(tmp_path / "att"), *many.iterdir())
    assert trace.rows("select count(*), sum(value), count(distinct dispatch) from host_counter") == [(600, 30_000, 300)]
    assert trace.value("select max(ts) from slice") < 10**9
