"""Giving records their pcs, from code.json and from code objects."""

import shutil

import pytest

from fixtures.builders import demo_kernel
from fixtures.builders.elf import code_object, incomplete_code_object
from fixtures.builders.folders import code_rows, write_json
from fixtures.builders.streams import Gfx9Stream, RdnaStream
from gpu2perfetto import Gpu2PerfettoError
from gpu2perfetto.inputs.amd.sqtt.gfx9_tokens import Issue
from gpu2perfetto.model.se_trace import Category as C
from gpu2perfetto.model.se_trace import State as S
from tests.harness import DEMO, DEMO_FOLDER, run
from tests.model import Decoded, parts, table

BASE = 0x7F0000000000
GFX9_OPS = {"salu": 1, "valu": 5, "lds": 6, "jump": 12, "next": 13, "setpc": 7, "message": 15}


def with_code(folder, *texts):
    write_json(folder / "ui_output_agent_1_dispatch_1/code.json", {"code": code_rows("k", [(t, "") for t in texts])})
    return folder


def gfx9(*steps):
    stream = Gfx9Stream().enable().load(1, BASE).program(BASE + 0x1000).at(100).start(1, 0, 0)
    for step in steps:
        stream.at(stream.time + 16)
        if isinstance(step, int):
            stream.token("INST_PC", address=(BASE + step) // 4)
        elif step == "loss":
            stream.loss()
        elif step in GFX9_OPS:
            stream.inst(0, 0, GFX9_OPS[step])
        else:
            stream.issue(0, 0, {"wait": Issue.IMMEDIATE, "stall": Issue.STALLED}[step])
    return stream.at(stream.time + 4).end(1, 0, 0)


def test_branches_and_calls(tmp_path):
    with_code(
        tmp_path,
        "v_nop",
        "s_cbranch_scc0 65534",
        "s_swappc_b64 s[0:1], s[2:3]",
        "s_endpgm",
        "ds_nop",
        "s_setpc_b64 s[0:1]",
    )
    got = Decoded(tmp_path, gfx9("valu", "jump", "valu", "next", "setpc", 0x1010, "lds", "setpc", 0x100C, "message"))
    assert got.pcs == [0x1000, 0x1004, 0x1000, 0x1004, 0x1008, 0x1010, 0x1014, 0x100C]
    assert got.problems == {}


def test_a_misfit_is_reported_and_the_walk_resumes_at_the_next_anchor(tmp_path):
    with_code(tmp_path, "v_nop", "s_nop 0", "v_nop", "s_setpc_b64 s[0:1]", "ds_nop", "s_endpgm")
    got = Decoded(tmp_path, gfx9("valu", "valu", "setpc", 0x1010, "lds", "message"))
    assert got.pcs == [0x1000, None, None, 0x1010, 0x1014]
    assert "VALU record at cycle 132 does not fit s_nop 0 at 0x1004" in got.problems["misfit"].cause


def test_a_jump_to_an_unknown_place_gets_no_pc(tmp_path):
    with_code(tmp_path, "s_setpc_b64 s[0:1]", "v_nop", "s_endpgm")
    assert Decoded(tmp_path, gfx9("setpc", "valu", "message")).pcs == [0x1000, None, None]


def test_after_a_loss_pcs_stand_only_if_the_wave_reaches_its_end(tmp_path):
    with_code(tmp_path, "v_nop", "v_nop", "v_nop", "s_endpgm")
    assert Decoded(tmp_path, gfx9("valu", "loss", "valu", "message")).pcs == [0x1000, None, None]
    assert Decoded(tmp_path, gfx9("valu", "loss", "valu", "valu", "message")).pcs == [0x1000, 0x1004, 0x1008, 0x100C]


@pytest.mark.parametrize("text", ["s_ttracedata", "s_wakeup", "s_sendmsg sendmsg(MSG_INTERRUPT)"])
@pytest.mark.parametrize(("step", "category"), [("message", C.MESSAGE), ("wait", C.IMMED)])
def test_gfx9_messages_keep_their_records_but_for_barriers(text, step, category, tmp_path):
    with_code(tmp_path, text, "s_nop 0", text, "s_barrier", text, "v_nop", text, "s_endpgm")
    got = Decoded(tmp_path, gfx9(step, "wait", step, "message", "wait", step, "valu", step, "message"))
    assert got.pcs == list(range(0x1000, 0x1020, 4)) and got.problems == {}
    assert [record[0] for record in got.instructions] == [
        category, C.IMMED, category, C.IMMED, category, C.VALU, category, C.MESSAGE,
    ]  # fmt: skip


def test_a_message_keeps_its_stall_and_what_follows_does_not_take_it(tmp_path):
    with_code(tmp_path, "v_nop", "s_ttracedata", "v_nop", "s_ttracedata", "v_nop", "s_ttracedata", "s_endpgm")
    steps = "valu", "stall", "message", "valu", "message", "stall", "valu", "stall", "message", "message"
    got = Decoded(tmp_path, gfx9(*steps))
    assert got.instructions == [
        (C.VALU, 116, 0, 4), (C.MESSAGE, 132, 16, 20), (C.VALU, 164, 0, 4), (C.MESSAGE, 180, 0, 4),
        (C.VALU, 196, 16, 20), (C.MESSAGE, 228, 16, 20), (C.MESSAGE, 248, 0, 16),
    ]  # fmt: skip
    assert got.problems == {} and sum(cycles for _, cycles in got.states) == 164


def test_a_wave_may_issue_again_before_its_message_is_answered(tmp_path):
    with_code(tmp_path, "s_ttracedata", "ds_nop", "v_nop", "s_endpgm")
    stream = Gfx9Stream().enable().load(1, BASE).program(BASE + 0x1000).at(100).start(1, 0, 0)
    stream.at(104).issue(0, 0, Issue.ISSUED).at(108).issue(0, 0, Issue.ISSUED)
    stream.token("INST", op=GFX9_OPS["message"]).token("INST", op=GFX9_OPS["lds"])
    got = Decoded(tmp_path, stream.at(112).inst(0, 0, 5).at(116).inst(0, 0, 15).end(1, 0, 0))
    assert [record[:2] for record in got.instructions] == [
        (C.MESSAGE, 104),
        (C.LDS, 108),
        (C.VALU, 112),
        (C.MESSAGE, 116),
    ]
    assert got.pcs == [0x1000, 0x1004, 0x1008, 0x100C] and got.problems == {}


def test_a_message_may_be_the_target_of_a_jump(tmp_path):
    with_code(tmp_path, "s_setpc_b64 s[0:1]", "v_nop", "s_ttracedata", "s_endpgm")
    assert Decoded(tmp_path, gfx9("setpc", 0x1008, "message", "message")).pcs == [0x1000, 0x1008, 0x100C]


def test_a_message_where_the_code_has_none_is_a_misfit(tmp_path):
    with_code(tmp_path, "v_nop", "v_nop", "s_endpgm")
    got = Decoded(tmp_path, gfx9("valu", "message", "valu", "message"))
    assert got.pcs == [0x1000, None, None, None] and got.problems["misfit"].cycle == 132


def test_without_code_a_message_before_an_immediate_is_taken_for_a_barrier(tmp_path):
    got = Decoded(tmp_path, gfx9("valu", "message", "valu", "message", "message", "wait", "message"))
    assert [record[0] for record in got.instructions] == [C.VALU, C.MESSAGE, C.VALU, C.MESSAGE, C.IMMED, C.MESSAGE]


def test_a_scaled_matrix_instruction_takes_the_free_cycles_around_it(tmp_path):
    with_code(tmp_path, "v_nop", "v_mfma_scale_f32_16x16x128_f8f6f4 a[0:3]", "v_nop")
    assert Decoded(tmp_path, gfx9("valu", "valu", "valu")).instructions[1] == (C.VALU, 128, 0, 12)


def rdna(**header):
    return RdnaStream("gfx12", **header).enable().load(1, BASE).program(BASE + 0x1000).at(100).start(0, 0, 0)


def test_a_silent_barrier_wait_gets_a_record_and_a_state(tmp_path):
    with_code(
        tmp_path, "s_barrier_signal -1", "s_barrier_wait -1", "s_delay_alu 0", "s_wait_dscnt 0x0", "v_nop", "s_endpgm"
    )
    stream = (
        rdna(no_barrier_waits=1).at(110).inst(0, 122).at(150).token("IMM").at(160).token("VALU").at(170).end(0, 0, 0)
    )
    got = Decoded(tmp_path, stream)
    assert got.pcs == [0x1000, 0x1004, 0x100C, 0x1010, 0x1014]
    assert got.instructions[1:3] == [(C.IMMED, 111, 0, 1), (C.IMMED, 112, 39, 39)]
    with_code(tmp_path, "s_barrier_signal -1", "s_barrier_wait -1", "v_nop", "s_endpgm")
    got = Decoded(tmp_path, rdna(no_barrier_waits=1).at(110).inst(0, 122).at(160).token("VALU").at(170).end(0, 0, 0))
    assert got.instructions[1] == (C.IMMED, 111, 0, 49)
    assert got.states == [(S.IDLE, 10), (S.EXEC, 1), (S.WAIT, 49), (S.EXEC, 10)]
    assert Decoded(tmp_path, stream).pcs == [0x1000, 0x1004, 0x1008, 0x100C]  # here the wait did leave a record


def test_a_barrier_wait_may_leave_a_record_though_the_header_says_that_none_does(tmp_path):
    """Another wait follows, to which the record could belong too."""
    with_code(tmp_path, "s_barrier_signal -1", "s_barrier_wait -1", "s_wait_dscnt 0x0", "v_nop", "v_nop", "s_endpgm")
    stream = rdna(no_barrier_waits=1).at(110).inst(0, 122).at(150).inst(0, 19).at(152).token("IMM")
    got = Decoded(tmp_path, stream.at(153).token("VALU").at(154).token("VALU").at(170).end(0, 0, 0))
    assert got.pcs == list(range(0x1000, 0x1018, 4)) and got.problems == {}
    assert got.instructions[1:3] == [(C.IMMED, 111, 39, 40), (C.IMMED, 151, 1, 2)]


def test_the_target_of_a_jump_may_arrive_after_the_waves_end(tmp_path):
    with_code(tmp_path, "s_setpc_b64 s[0:1]", "v_nop", "s_endpgm")
    stream = rdna().inst(0, 5).at(120).end(0, 0, 0).token("NEW_PC", address=(BASE + 0x1008) // 4)
    assert Decoded(tmp_path, stream).pcs == [0x1000, 0x1008]


def rows(*paths, **options):
    return [
        (analysis.se_trace.se, *entry, loaded.code.rows[row].pc if row >= 0 else None)
        for loaded, analysis in parts(*paths, **options)
        for row, *entry in table(analysis.se_trace.instructions, "row", "time", "category", "stall", "duration")
    ]


@pytest.fixture
def streams(tmp_path):
    folder = tmp_path / "streams"
    shutil.copytree(DEMO / "host", folder, ignore=shutil.ignore_patterns("*.out"))
    return folder


def test_code_objects_alone_give_the_same_pcs_and_say_how_to_get_text(streams, tmp_path):
    assert rows(DEMO / "host") == rows(DEMO_FOLDER) == rows(DEMO, from_="raw")
    done = run(
        "convert", DEMO / "host", "--strict", cwd=tmp_path, env={"PATH": str(tmp_path), "ROCM_PATH": str(tmp_path)}
    )
    assert done.returncode == 0 and done.stderr.count("warning") == 1 and "--objdump" in done.stderr
    assert "tiled_matmul(_Float16 const*" in done.stdout


def test_a_code_object_from_elsewhere_is_matched_with_the_streams_load(streams):
    assert {row[-1] for row in rows(streams)} == {None}
    assert rows(streams, code_object=DEMO / "host/100_gfx942_code_object_id_1.out") == rows(DEMO_FOLDER)


def test_naming_one_stream_finds_its_code():
    assert rows(DEMO / "host/100_4711_shader_engine_1_1.att") == rows(DEMO_FOLDER, se=1)


@pytest.mark.parametrize("build", [code_object, incomplete_code_object])
def test_a_code_object_gets_an_id_and_a_load_address(build, tmp_path):
    path, folder = tmp_path / "kernel@1.hsaco", tmp_path / "capture"
    folder.mkdir()
    path.write_bytes(build(b"".join(each.encoding for each in demo_kernel.assemble()), address=0x1000))
    stream = Gfx9Stream().program(BASE + 0x1000).at(100).start(1, 0, 0).inst(0, 0, 0).at(108).inst(0, 0, 0).end(1, 0, 0)
    assert "--code-object FILE@ADDRESS" in Decoded(folder, stream).problems["no_code"].cause
    stated, guessed = (Decoded(folder, stream, code_object=given) for given in (f"{path}@{BASE:#x}", path))
    assert stated.pcs == guessed.pcs == [0x1000, 0x1008] and stated.loaded.code.rows[0].code_object == 1
    assert "load_address_guessed" in guessed.problems.keys() - stated.problems.keys()


def test_only_the_code_objects_that_ran_are_opened(tmp_path):
    shutil.copytree(DEMO / "host", tmp_path / "host")
    (tmp_path / "host/100_gfx942_code_object_id_2.out").write_bytes(b"not even an ELF file")
    assert not [p for loaded, _ in parts(tmp_path) for p in loaded.problems if p.partial]
    (tmp_path / "host/100_gfx942_code_object_id_1.out").write_bytes(b"nor is this")
    assert "id_1.out: is not an AMDGPU code object" in parts(tmp_path)[0][0].problems[0].message
    with pytest.raises(Gpu2PerfettoError, match=r"id_2\.out: is not an AMDGPU code object"):
        parts(tmp_path, code_object=tmp_path / "host/100_gfx942_code_object_id_2.out")


@pytest.mark.parametrize("source", ["another stream", "the results file"])
def test_load_addresses_may_come_from(source, tmp_path):
    with_code(tmp_path, "v_nop")
    if source == "another stream":
        (tmp_path / "1_1_shader_engine_5_1.att").write_bytes(bytes(Gfx9Stream().load(1, BASE)))
    else:
        loaded = {"code_object_id": 1, "agent_id": {"handle": 1}, "load_delta": BASE, "load_size": 0x2000}
        write_json(tmp_path / "1_results.json", {"rocprofiler-sdk-tool": [{"code_objects": [loaded]}]})
    stream = Gfx9Stream().program(BASE + 0x1000).at(100).start(1, 0, 0).inst(0, 0, 5).end(1, 0, 0)
    assert Decoded(tmp_path, stream, se=0).pcs == [0x1000]
