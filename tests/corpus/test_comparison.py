"""compare and --brief on the real captures."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

import gpu2perfetto
from fixtures.builders.folders import write_json
from tests.harness import run
from tests.reports.json_schema import Schema

CORPUS = Path(os.environ["GPU2PERFETTO_CORPUS"])
DIAGNOSIS = CORPUS / "diagnosis"
CAPTURES = sorted(path for kind in ("amd", "diagnosis", "rgp") for path in (CORPUS / kind).iterdir())


def compared(name):
    (kernel,) = gpu2perfetto.compare(DIAGNOSIS / f"{name}-before", DIAGNOSIS / f"{name}-after").kernels
    return kernel


def test_a_real_gain():
    kernel = compared("fp4-gemm")
    assert round(kernel.verdict.change, 2) == -0.13 and kernel.verdict.significant and not kernel.caveats
    lines = sum(row.change for row in kernel.changes if row.section == "source line")
    assert lines == pytest.approx(kernel.b.cycles - kernel.a.cycles, abs=10)
    costliest = max(kernel.main_loop.body, key=lambda pair: pair.a.cycles if pair.a else 0)
    assert costliest.b.text == costliest.a.text == "s_waitcnt vmcnt(0) lgkmcnt(0)"


def test_the_loads_that_moved_are_followed():
    body = compared("fp4-gemm").main_loop.body
    moves = {pair.a.pc: pair.moved_pc for pair in body if pair.a and pair.a.text.endswith("nt lds")}
    assert moves == {0x22F0: 0x2108, 0x2304: 0x2120, 0x231C: 0x2148, 0x2334: 0x215C}


def test_a_gain_that_is_smaller_than_the_spread_over_waves():
    sides = CORPUS / "amd/gfx950-scaled-mfma-early-json", CORPUS / "whole-gpu/scaled-mfma-after"
    (kernel,) = gpu2perfetto.compare(*sides).kernels
    assert (round(kernel.verdict.change, 3), kernel.verdict.outcome, kernel.caveats) == (-0.066, "faster", ())


def test_another_tile_is_not_called_faster():
    (kernel,) = gpu2perfetto.compare(DIAGNOSIS / "fp4-gemm-after", CORPUS / "whole-gpu/scaled-mfma-after").kernels
    assert (kernel.caveat_kinds, kernel.verdict.outcome) == (("other_traffic",), "unclear")


def test_two_runs_of_the_same_instructions():
    kernel = compared("attention-lines")
    assert not kernel.verdict.significant and not kernel.caveats
    assert all(pair.a and pair.b for pair in kernel.main_loop.body)
    assert max(abs(row.change) for row in kernel.changes) < 0.02 * kernel.a.cycles


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    write_json(path, document)


def shift_lines(folder):
    def shift(document):
        for row in document["code"]:
            row[3] = re.sub(r":(\d+)", lambda line: f":{int(line[1]) + 1}", row[3])

    edit(folder / "code.json", shift)


def rename_registers(folder):
    def rename(document):
        for row in (row for row in document["code"] if not row[0].startswith(";")):
            row[0] = re.sub(r"\bv(\d+)", lambda register: f"v{int(register[1]) + 8}", row[0])
            row[0] = re.sub(r"\bv\[(\d+):(\d+)", lambda span: f"v[{int(span[1]) + 8}:{int(span[2]) + 8}", row[0])

    edit(folder / "code.json", rename)


def double_ses(folder):
    def double(by_se):
        for se in [se for se in by_se if se.isdigit()]:
            by_se[str(int(se) + 32)] = json.loads(json.dumps(by_se[se]).replace(f"se{se}_", f"se{int(se) + 32}_"))

    for path in list(folder.glob("se*_sm*.json")):
        se, rest = path.name[2:].split("_", 1)
        shutil.copyfile(path, folder / f"se{int(se) + 32}_{rest}")
    edit(folder / "filenames.json", lambda index: double(index["wave_filenames"]))
    edit(folder / "occupancy.json", double)


@pytest.mark.parametrize("change", [shift_lines, rename_registers, double_ses])
@pytest.mark.parametrize("name", ["diagnosis/fp4-gemm-before", "amd/gfx950-flash-attention", "amd/gfx942-loads"])
def test_the_same_run_is_no_change(tmp_path, name, change):
    (original,) = (path.parent for path in (CORPUS / name).rglob("filenames.json"))
    a, b = (shutil.copytree(original, tmp_path / side / original.name, copy_function=shutil.copyfile) for side in "ab")
    change(b)
    (kernel,) = gpu2perfetto.compare(a, b).kernels
    assert kernel.b.traced_waves == kernel.a.traced_waves * (2 if change is double_ses else 1)
    assert kernel.findings == ("No change.",) and not any(row.change for row in kernel.bounds)
    assert {row.name for row in kernel.figures if row.change} <= {"waves", "traced waves"}


@pytest.mark.parametrize("path", CAPTURES, ids=lambda path: path.name)
def test_the_json_has_its_schema_and_brief_is_small(path):
    brief = run("report", path, "--brief", "--json").stdout
    Schema().check(json.loads(brief), "BriefReport")
    Schema().check(json.loads(run("report", path, "--json").stdout), "Report")
    assert len(brief) < 8000
