"""Real captures against the figures that rocprofv3 wrote beside them. GPU2PERFETTO_CORPUS names their folder."""

import json
import os
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import gpu2perfetto
from gpu2perfetto.model.se_trace import SLOTS
from tests.harness import inflated, run
from tests.model import parts, table, units

CORPUS = Path(os.environ["GPU2PERFETTO_CORPUS"])
FOLDERS = sorted(path.parent for path in (CORPUS / "amd").rglob("filenames.json"))
FORMS = [(folder, "decoded") for folder in FOLDERS] + [(f, "raw") for f in FOLDERS if any(f.parent.rglob("*.att"))]
each_form = pytest.mark.parametrize(
    ("folder", "form"), FORMS, ids=[f"{f.parent.name}-{f.name[-2:]}-{x}" for f, x in FORMS]
)


def dispatch(folder):
    return int(folder.name.rpartition("_")[2])


def code(folder):
    return [row for row in json.loads((folder / "code.json").read_text())["code"] if not row[0].startswith(";")]


@each_form
def test_the_report_equals_code_json_and_loops_their_heads(folder, form):
    done = run("report", folder.parent, "--dispatch", dispatch(folder), "--from", form, "--format", "json", "--strict")
    (report,) = json.loads(done.stdout)["captures"]
    columns = ("hits", "latency", "stall", "idle")[: len(code(folder)[0]) - 6]
    got = {row["pc"]: [row[key] for key in columns] for row in report["instructions"]}
    assert got == {row[5]: row[6:] for row in code(folder) if row[6]}
    assert all(loop["count"] == got[loop["pc"]][0] for loop in report["loops"])


@each_form
def test_waits_equal_the_wave_files(folder, form):
    pcs, expected, got = {row[2]: row[5] for row in code(folder)}, Counter(), Counter()
    for path in folder.glob("se*_sm*.json"):
        wave = json.loads(path.read_text())["wave"]
        wave_slot = (int(path.name[2:].partition("_")[0]), wave["simd"], wave["slot"], wave["begin"])
        expected.update(
            (*wave_slot, pcs[wait], pcs[line]) for wait, lines in wave["waitcnt"] or [] for line, _ in lines
        )
    in_flight = {}
    for loaded, result in units(folder.parent, dispatch=dispatch(folder), from_=form):
        unit = result.analysis
        waves, instructions = table(unit.se_trace.waves, "simd", "slot", "begin"), unit.se_trace.instructions
        pc = np.array([row.pc for row in loaded.code.rows])[instructions.row].tolist()
        got.update(
            (unit.se_trace.se, *waves[instructions.wave[w]], pc[w], pc[m])
            for w, m in table(unit.waits, "wait", "memory")
        )
        for row, is_wait, pair in table(result.crossings, "instruction", "is_wait", "pair"):
            if is_wait:
                got[unit.se_trace.se, *waves[instructions.wave[row]], pc[row], in_flight.pop(pair)] += 1
            else:
                in_flight[pair] = pc[row]
    assert got == expected != Counter() and not in_flight


@pytest.mark.parametrize("name", ["gfx942-gemm-million", "gfx950-flash-attention", "gfx950-scaled-mfma-early-json"])
def test_matrix_instructions_never_issue_faster_than_the_model_allows(name):
    for loaded, unit in parts(CORPUS / "amd" / name, se=0):
        instructions = unit.se_trace.instructions
        cycles = loaded.on_chip.matrix_cycles
        matrix = instructions.take(cycles[instructions.row] > 0)
        simd, end = unit.se_trace.waves.wave_slot[matrix.wave] // SLOTS, matrix.time + matrix.duration
        gaps = np.concatenate([np.diff(np.sort(end[simd == number])) for number in np.unique(simd)])
        assert np.percentile(gaps, 5, method="lower") >= cycles[matrix.row].min()


@pytest.mark.parametrize("form", [None, "decoded", "raw"])
def test_waves_lie_inside_their_dispatch(session, form):
    trace = session.convert(CORPUS / "amd/gfx950-32se-counters", time="ns", from_=form)
    assert trace.rows("""select count(*),
        sum(s.ts >= d.start_ns and s.ts + s.dur <= d.start_ns + d.duration_ns) as inside
        from att_wave w join slice s on s.id = w.slice_id join host_dispatch d using (dispatch)""") == [(256, 256)]


def test_a_trace_for_a_bug_report(session):
    trace = session.convert(CORPUS / "amd/gfx950-flash-attention", max_size="1MB", redact=True)
    assert trace.path.stat().st_size < 10**6 and trace.value("select count(*) from att_instruction") >= 40_000
    assert trace.value("select sum(hits) from att_hotspot") == 353_256
    for name in (
        b"sgl-workspace",
        b"flash_attn_func_probe",
        b"kernels/",
        b"python_packages",
        b"ui_output",
        b"gfx950-flash",
    ):
        assert name not in inflated(trace.path)


def test_odd_folders(tmp_path):
    result = gpu2perfetto.convert(CORPUS / "amd-odd/wave-files-missing", output=tmp_path / "out")
    assert result.captures[0].waves > 0 and "se0_sm0_sl0_wv0.json" in result.problems[0].message
    for name, cause in (
        ("pc-sampling", "PC sampling"),
        ("not-a-trace", "kernel_v0_se0.att: has a gfx9 header but is not"),
    ):
        done = run("convert", CORPUS / "amd-odd" / name, cwd=tmp_path)
        assert done.returncode == 1 and cause in done.stderr
