"""The listing and the stored profile of the real captures."""

import json

import pytest

import gpu2perfetto
from tests.corpus.test_thread_traces import CORPUS, code, dispatch, each_form
from tests.harness import run


@each_form
def test_annotate_equals_code_json_row_for_row(folder, form):
    done = run("annotate", folder.parent, "--dispatch", dispatch(folder), "--from", form, "--json")
    (capture,) = json.loads(done.stdout)["captures"]
    keys = ("code_object", "pc", "hits", "latency", "stall", "idle")[: len(code(folder)[0]) - 4]
    got = [[row["text"], row["source"] or "", *(row[key] for key in keys)] for row in capture["instructions"]]
    assert got == [[row[0].strip(), *row[3:]] for row in code(folder)]


@pytest.mark.parametrize("name", ["gfx950-flash-attention", "gfx950-three-dispatches", "gfx1200-tinygrad-gemm"])
def test_the_report_on_a_trace_that_a_budget_cut_equals_the_captures(tmp_path, name):
    capture = CORPUS / "amd" / name
    trace = gpu2perfetto.convert(capture, output=tmp_path / "cut.pftrace", max_slices=1000).output
    assert gpu2perfetto.report(trace) == gpu2perfetto.report(capture)
