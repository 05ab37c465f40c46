"""The record command on real surveys and captures, which a stand-in for rocprofv3 serves, and real counter files."""

import csv
import os
import re
from pathlib import Path

import pytest

import gpu2perfetto
from gpu2perfetto.inputs.amd.results.counters import passes_for
from gpu2perfetto.pipeline.request import Request
from gpu2perfetto.record.choice import launches_of, pattern_of
from tests.record.conftest import rocm  # noqa: F401
from tests.record.stand_in import calls
from tests.record.test_record import record

CORPUS = Path(os.environ["GPU2PERFETTO_CORPUS"])
SURVEYS = ["hgemm_splitk", "preshuffle_gemm_v2", "quant"]
LDS, FETCH = (CORPUS / f"counters/{name}_counter_collection.csv" for name in ("lds_conflict", "decode_fetch"))


def rows_of(survey):
    with (CORPUS / "surveys" / survey / "discover_kernel_trace.csv").open() as file:
        return sorted(csv.DictReader(file), key=lambda row: int(row["Dispatch_Id"]))


def machine_of(survey):
    (folder,) = (CORPUS / "whole-gpu" / survey).glob("ui_output*")
    rows = [row | {"ns": int(row["End_Timestamp"]) - int(row["Start_Timestamp"])} for row in rows_of(survey)]
    return {"runs": [rows], "serves": [str(folder)], "chip": "gfx950", "cus": 256, "nodes": list(range(2, 10))}


@pytest.mark.parametrize("survey", SURVEYS)
def test_it_chooses_the_authors_kernel_and_not_its_first_launch(rocm, survey):  # noqa: F811
    (authors,) = gpu2perfetto.report(CORPUS / "whole-gpu" / survey).captures
    installed = rocm(**machine_of(survey))
    answer, _ = record()
    (capture,) = answer["captures"]
    assert (capture["kernel"], capture["cycles"]) == (authors.kernel, authors.cycles)
    assert {problem["kind"] for problem in capture["problems"]} <= {"collapsed_lines"}
    (trace,) = (call for call in calls(installed) if call.att)
    assert trace.kernel_include_regex == f"^{authors.kernel}$"
    assert trace.kernel_iteration_range == answer["choice"]["launch"] > 1


def test_measured_traffic_overrules_the_requested_bytes(rocm):  # noqa: F811
    """The counters are made up, and say that the caches served nearly everything."""
    rocm(**machine_of("quant"), counters={name: 100 for names in passes_for("gfx950") for name in names})
    modelled, measured = (record(*flags)[0]["captures"][0]["rates"] for flags in ([], ["--counters"]))
    assert (modelled["memory_roof"], measured["memory_roof"]) == ("at", "below")


@pytest.mark.parametrize("survey", SURVEYS)
def test_each_pattern_matches_its_name_alone(survey):
    names = {row["Kernel_Name"] for other in SURVEYS for row in rows_of(other)}
    with Request.of([CORPUS / "surveys" / survey], {}).opened() as opened:
        own = {launch.dispatch.recorded_name for launch in launches_of(opened.inputs.kernel_traces)}
    assert own == {row["Kernel_Name"] for row in rows_of(survey)}
    for name in own:
        assert list(filter(re.compile(pattern_of(name)).search, names)) == [name]


def test_real_counter_files(session):
    trace = session.convert(LDS, FETCH)
    assert trace.rows("select count(*), sum(value) from host_counter where name = 'FETCH_SIZE'") == [(34, 42_346.6875)]
    assert trace.value("select count(*) from host_counter where name != 'FETCH_SIZE'") == 14
    assert trace.rows("select kernel, value from host_counter where dispatch = 3 and name = 'SQ_INSTS_LDS'") == [
        ("micro_tk(micro_globals)", 8)
    ]
    assert trace.value("select count(*) from host_dispatch") == 7 + 34


def test_a_shared_number_and_name_are_no_evidence():
    report = gpu2perfetto.report(CORPUS / "amd/gfx950-three-dispatches", LDS, dispatch=1)
    (profile,) = report.captures
    assert (profile.measured, "grid_size" in profile.occupancy.resources) == (None, False)
    assert "results_not_joined" in [problem.kind for problem in report.problems]
