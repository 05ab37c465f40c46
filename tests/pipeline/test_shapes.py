"""Captures that are large in one way take no more than their distinct parts do."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest

import gpu2perfetto
from benchmarks import shapes
from gpu2perfetto.analysis import loops
from gpu2perfetto.common.columns import Columns
from gpu2perfetto.common.redaction import Redaction
from gpu2perfetto.inputs.stored import packets
from gpu2perfetto.model.assembly import RegisterRange, Statement
from gpu2perfetto.model.code import UNPLACED, Code, CodeRow
from gpu2perfetto.model.profile import ListedInstruction, PcRange
from tests.harness import DEMO, invoke
from tests.model import units
from tests.reports.json_schema import Schema


@pytest.fixture(scope="module")
def launches(tmp_path_factory):
    shapes.launches(folder := tmp_path_factory.mktemp("launches"), 4)
    return folder


def test_each_distinct_kernel_has_one_code_model_in_whatever_order_they_run(tmp_path):
    for number in range(60):
        code = [*shapes.mixed(5, number % 30), (f"s_nop {number % 30}", "")]
        shapes.dispatch(tmp_path, [*code, shapes.END], list(range(7)), number=number + 1, waves=1)
    codes = [loaded.code for loaded, _ in units(tmp_path)]
    assert codes[:30] == codes[30:] and len(set(codes)) == 30


@pytest.mark.parametrize("redact", [False, True])
def test_profiles_share_the_columns_of_their_code(launches, tmp_path, monkeypatch, redact):
    monkeypatch.setattr(packets, "FREE_VALUES", 300_000)  # about one launch's values
    monkeypatch.setattr(packets, "VALUES_FOR_A_BYTE", 0)
    trace = gpu2perfetto.convert(launches, output=tmp_path / "out", redact=redact, max_slices=10_000).output
    of_capture, of_trace = (gpu2perfetto.report(path, redact=redact).captures for path in (launches, trace))
    for profiles in of_capture, of_trace:
        assert len({id(profile.listing.column("source")) for profile in profiles}) == 1
        assert profiles[3].listing[5].source == ("k.hip:7" if redact else "/src/k.hip:7")
    assert replace(of_capture[3], listing=()) == replace(of_trace[3], listing=())


def test_a_brief_report_makes_no_row_of_the_listing_and_redacts_each_text_once(launches, monkeypatch):
    texts, text = [], Redaction.text
    monkeypatch.setattr(Redaction, "text", lambda self, given: texts.append(given) or text(self, given))
    monkeypatch.setattr(ListedInstruction, "__init__", None)
    assert len(json.loads(invoke("report", launches, "--brief", "--json", "--redact").stdout)["captures"]) == 4
    assert texts.count("k.hip:15000") == 1


def test_loops_are_found_in_steps_in_proportion_to_their_number(tmp_path, monkeypatch):
    def steps(count):
        visited, reachable = [], loops._reachable
        with monkeypatch.context() as patch:
            patch.setattr(loops, "_reachable", lambda *a, **k: visited.append(reachable(*a, **k)) or visited[-1])
            shapes.loops(tmp_path / str(count), count)
            assert len(gpu2perfetto.report(tmp_path / str(count)).captures[0].loops) == count
        return sum(map(len, visited))

    assert steps(200) <= 11 * steps(20)


def test_a_detour_is_part_of_its_loop_in_the_budget_and_in_the_listing(tmp_path):
    texts = ["v_mov_b32 v0, 0", "s_cbranch_execz 3", "v_add_f32 v0, v0, v0", "s_cbranch_scc1 65532", "s_endpgm"]
    code = [(text, "/src/k.hip:1") for text in [*texts, "v_mul_f32 v0, v0, v0", "s_cbranch_scc0 65531"]]
    shapes.dispatch(tmp_path, code, [0, 1, 5, 6, 2, 3] * 3 + [4], waves=1)
    (loop,) = gpu2perfetto.report(tmp_path).captures[0].loops
    assert loop.detours == (PcRange(0x1014, 0x1018),) and sum(loop.budget.mix.values()) == 6
    Schema().check(json.loads(invoke("report", tmp_path, "--json").stdout), "Report")
    listed = json.loads(invoke("annotate", tmp_path, "--loop", "--json").stdout)["captures"][0]["instructions"]
    assert [(row["pc"] - 0x1000) // 4 for row in listed if row["loops"] == [0x1000]] == [0, 1, 2, 3, 5, 6]


def test_a_long_table_reads_like_a_tuple():
    table = gpu2perfetto.report(DEMO).captures[0].waits
    rows = tuple(table)
    assert isinstance(table, Columns) and len(rows) == len(table) > 2
    assert (table[-1], table[1:3], table[::-1]) == (rows[-1], rows[1:3], rows[::-1])
    assert table.take([2, 0]) == (rows[2], rows[0]) and table != rows[1:] and pickle.loads(pickle.dumps(table)) == table
    with pytest.raises(IndexError):
        table[len(rows)]


@pytest.mark.parametrize(
    ("text", "operands", "modifiers"),
    [
        (
            "buffer_load_dword v1, off, s[0:3], 0 offset:16 lds",
            ["v1", "off", "s[0:3]", "0"],
            {"offset": "16", "lds": ""},
        ),
        ("s_waitcnt vmcnt(2) lgkmcnt(0)", [], {"vmcnt": "2", "lgkmcnt": "0"}),
        ("v_pk_fma_f32 v[0:1], -|v2|, 1.0 op_sel_hi:[1,0]", ["v[0:1]", "-|v2|", "1.0"], {"op_sel_hi": "[1,0]"}),
        ("s_getreg_b32 s0, hwreg(HW_REG_MODE, 0, 2)", ["s0", "hwreg(HW_REG_MODE, 0, 2)"], {}),
        ("v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v3, v2", ["v0", "v1"], {}),
    ],
)
def test_an_instruction_is_taken_apart(text, operands, modifiers):
    assert (Statement(text).operands, Statement(text).modifiers) == (operands, modifiers)


def test_the_blocks_of_the_code():
    texts = ["v_mov_b32 v0, a[2:3]", "s_cbranch_scc1 1", "s_branch end", "s_branch 65532", "s_endpgm"]
    rows = Columns.of(CodeRow, [CodeRow(1, 4 * at, text) for at, text in enumerate(texts)])
    blocks = Code(rows, {"end": 16}).blocks
    graph = np.array([blocks.bounds[:-1], blocks.following, blocks.target]).T.tolist()
    assert graph == [[0, 1, 2], [2, UNPLACED, 3], [3, UNPLACED, 0], [4, UNPLACED, UNPLACED]]
    assert Statement(texts[0]).registers == [RegisterRange("v", 0, 0), RegisterRange("a", 2, 3)]


def test_info_refuses_the_keywords_that_only_a_trace_has_a_use_for():
    with pytest.raises(gpu2perfetto.Gpu2PerfettoError, match="max_size"):
        gpu2perfetto.info(DEMO, max_size="1MB")
    assert gpu2perfetto.info(DEMO, redact=True)[0].run == "run 1"


def test_every_launch_of_a_kernel_loses_its_relative_folder(tmp_path):
    """Only the code's own sources show where such a folder begins, and so which words before it may stay."""
    code = [("v_nop", "/src/k.hip:2"), shapes.END, ("v_nop", "my secret/k.hip:2")]
    shapes.repeat(shapes.dispatch(tmp_path, code, [0, 1], name="made from my secret/k.hip"), 2)
    assert [profile.kernel for profile in gpu2perfetto.report(tmp_path, redact=True).captures] == [
        "made from k.hip"
    ] * 2
