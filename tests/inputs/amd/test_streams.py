"""The decoders' rules, one small stream each."""

import pytest

from fixtures.builders.streams import Gfx9Stream, RdnaStream
from gpu2perfetto.inputs.amd.sqtt.instrumentation import Info, PacketPart
from gpu2perfetto.model.se_trace import Category as C
from gpu2perfetto.model.se_trace import State as S
from tests.model import Decoded, parts, table

GFX9_EXAMPLE = """11a01f0000000000 8f1816000000 f02f 43000010 0100881300000000 1d020000 2000 0a00 8000 0d030000 1d010000
    2000 0d020000 2000 0a28 0d020000 1a78 4000 0d030000 3000 0d020000 1a78 5600"""
RDNA_EXAMPLES = {
    "gfx10": "110100100000000009820c0034120000014064000000000001808813000000002c4080fe38222240470030120140140000000000"
    "0d2101a22282640210cdab0000f50001",
    "gfx11": "910100100000000009820c00341200000140060000000182380100002c4080fe38222240470030120140010000000d2101a22282"
    "640210cdab0000f50001",
    "gfx12": "110200100000000009820c0034120000014006000000000081803801000000002c0041fe381211404700301201400100000000000"
    "da10051124162084034af0200500f10",
}


def test_gfx9_example(tmp_path):
    got = Decoded(tmp_path, bytes.fromhex(GFX9_EXAMPLE))
    assert got.waves == [(1, 0, 0, 1016, 1120, True)]
    assert got.instructions == [
        (C.SMEM, 1020, 0, 4), (C.IMMED, 1024, 40, 40), (C.VALU, 1064, 8, 16),
        (C.IMMED, 1080, 24, 24), (C.MESSAGE, 1104, 0, 12),
    ]  # fmt: skip
    assert got.states == [
        (S.IDLE, 4), (S.EXEC, 4), (S.WAIT, 40), (S.STALL, 8), (S.EXEC, 8), (S.WAIT, 24), (S.WAIT, 12), (S.IDLE, 4),
    ]  # fmt: skip
    assert got.loaded.capture.kernel == "kernel at 0x1600"


@pytest.mark.parametrize(
    ("name", "valu", "vmem_cycles", "spans"),
    [
        ("gfx10", (112, 5, 6), 1, [9, 2, 5, 1, 20, 10]),
        ("gfx11", (112, 5, 6), 2, [9, 2, 5, 1, 20, 10]),
        ("gfx12", (113, 4, 5), 2, [9, 3, 4, 1, 20, 10]),
    ],
)
def test_rdna_examples(name, valu, vmem_cycles, spans, tmp_path):
    got = Decoded(tmp_path, bytes.fromhex(RDNA_EXAMPLES[name]) + bytes(16))
    end = (C.MESSAGE, 140 + vmem_cycles, 0, 8 - vmem_cycles)
    assert got.waves == [(0, 0, 2, 101, 148, True)]
    assert got.instructions == [
        (C.SMEM, 110, 0, 1),
        (C.VALU, *valu),
        (C.IMMED, 118, 19, 20),
        (C.VMEM, 140, 0, vmem_cycles),
        end,
    ]
    assert got.states == list(zip([S.IDLE, S.EXEC, S.STALL, S.EXEC, S.WAIT, S.EXEC], spans, strict=True))
    assert table(got.se_trace.other_simd, "time", "duration", "category") == [(138, 2, C.LDS)] * (name != "gfx10")
    assert got.loaded.capture.summaries[0].realtime.tolist() == [[100, 5000]]
    assert [table(markers.rows, "begin", "value") for markers in got.se_trace.markers()] == [[(141, 0xABCD)]]


def test_gfx9_trap_and_context_save_hide_the_handler(tmp_path):
    stream = Gfx9Stream().at(100).start(1, 0, 0).inst(0, 0, 1).at(108).inst(0, 0, 29).at(120).inst(0, 0, 5)
    stream.at(140).token("INST", op=7).at(148).inst(0, 0, 6).at(160).token("MISC", effect=6).start(1, 0, 0, count=66)
    stream.at(200).start(1, 0, 0, count=68).at(220).token("INST", op=7).at(240).end(1, 0, 0)
    got = Decoded(tmp_path, stream)
    assert got.instructions == [
        (C.SALU, 100, 0, 4),
        (C.CONTEXT, 108, 0, 36),
        (C.LDS, 148, 0, 4),
        (C.CONTEXT, 160, 0, 64),
    ]
    assert got.waves == [(1, 0, 0, 100, 240, True)]
    assert [event.name for event in got.se_trace.events] == ["context save"]


def test_gfx9_replay_lengthens_the_original(tmp_path):
    stream = Gfx9Stream().at(100).start(1, 0, 0).inst(0, 0, 2).at(108).inst(0, 0, 5).at(140).inst(0, 0, 21)
    assert Decoded(tmp_path, stream.end(1, 0, 0)).instructions == [(C.VMEM, 100, 40, 44), (C.VALU, 108, 0, 4)]


def test_gfx9_counters_get_zeros_after_gaps(tmp_path):
    stream = Gfx9Stream().enable().announce(Info.COUNTER_INTERVAL, 100).at(100).start(1, 0, 0)
    for time in (208, 308, 608):
        stream.at(time).token("PERF", cu=2, bank=1, count3=time)
    counters = Decoded(tmp_path, stream.end(1, 0, 0)).se_trace.counters
    last = counters.take(counters.index == 7)
    assert table(last, "cu", "time", "value") == [(2, 200, 208), (2, 300, 308), (2, 600, 0), (2, 600, 608), (2, 700, 0)]


def test_rdna_context_save_ends_a_wave_and_restore_begins_one(tmp_path):
    stream = RdnaStream("gfx11").at(10).start(0, 0, 3).at(12).inst(3, 0).at(20).start(0, 0, 3, count=66)
    stream.at(22).inst(3, 0).at(50).start(0, 0, 3, count=68).at(52).inst(3, 0).inst(3, 117).at(60).inst(3, 41)
    got = Decoded(tmp_path, stream.at(61).end(0, 0, 3))
    assert got.waves == [(0, 0, 3, 10, 20, True), (0, 0, 3, 50, 61, True)]
    assert got.instructions == [(C.SALU, 12, 0, 1), (C.LDS, 60, 0, 1)]


def test_departures_from_amd(tmp_path):
    """An extended start is a start, and flat work of the other SIMD is FLAT."""
    stream = RdnaStream("gfx12").at(10).token("START_EXT", slot=1, count=127)
    stream.bits += bytes([1, 1, 0, 1, 0, 1, 1, 1])
    got = Decoded(tmp_path, stream.inst(1, 0).at(20).inst(0, 86).end(0, 0, 1))
    assert got.waves == [(0, 0, 1, 10, 20, True)] and got.instructions[0] == (C.SALU, 10, 0, 1)
    assert table(got.se_trace.other_simd, "duration", "category") == [(3, C.FLAT)]


def test_mi400_names_waves_by_recency_and_has_scale_and_replay_ops(tmp_path):
    stream = RdnaStream("mi400").at(10).start(0, 0, 4).start(0, 0, 7).inst(4, 10).inst(7, 10)
    stream.token("VALU", code=5).token("VALU", code=0).time += 3
    stream.at(20).inst(7, 183).at(22).inst(7, 184).at(30).inst(7, 33).at(34).inst(7, 79).at(50).inst(7, 33)
    got = Decoded(tmp_path, stream.at(51).end(0, 0, 7).at(51).end(0, 0, 4))
    assert got.instructions == [
        (C.VALU, 10, 0, 1), (C.VALU, 12, 0, 1), (C.VALU, 13, 0, 1), (C.MESSAGE, 14, 0, 37),
        (C.VALU, 10, 0, 1), (C.VALU, 21, 0, 5), (C.VMEM, 29, 21, 22),
    ]  # fmt: skip


@pytest.mark.parametrize("name", ["gfx9", "gfx10", "gfx12"])
def test_waves_with_one_end_and_packet_loss(name, tmp_path):
    stream = Gfx9Stream() if name == "gfx9" else RdnaStream(name)
    stream.at(40).end(2, 0, 0).at(100).start(2, 1, 1).at(120).loss().start(3, 0, 0).at(400).end(3, 0, 0)
    got = Decoded(tmp_path, stream)
    assert got.waves == [(2, 0, 0, 0, 40, True), (2, 1, 1, 100, 400, False), (3, 0, 0, 120, 400, True)]
    assert {kind: (p.count, p.partial) for kind, p in got.problems.items()} == dict.fromkeys(
        ("packet_loss", "wave_unfinished", "wave_unstarted"), (1, True)
    )
    assert got.problems["packet_loss"].cycle == 120


def test_unknown_tokens_ops_and_slots_are_counted_and_passed_over(tmp_path):
    stream = RdnaStream("gfx11").at(10).start(0, 0, 0).inst(0, 22).inst(0, 23)
    stream.bits += bytes([1, 1, 1, 0, 0, 0, 0, 0])
    got = Decoded(tmp_path, stream.inst(0, 0).end(0, 0, 0))
    assert (got.problems["unknown_op"].count, got.problems["unknown_token"].count) == (2, 1)
    assert "byte 18" in got.problems["unknown_op"].cause and got.instructions == [(C.SALU, 10, 0, 1)]
    got = Decoded(tmp_path, Gfx9Stream().at(8).start(1, 0, 12).start(1, 0, 9).at(16).end(1, 0, 9))
    assert got.problems["impossible_slot"].partial and got.waves == [(1, 0, 9, 8, 16, True)]


def kernels(tmp_path, stream):
    (tmp_path / "1_1_shader_engine_0_1.att").write_bytes(bytes(stream))
    return [loaded.capture.kernels[n].name for loaded, got in parts(tmp_path) for n in got.se_trace.waves.kernel]


def test_loads_need_no_enable_word_but_count_only_after_one(tmp_path):
    def wave(stream):
        return stream.program(0x5100).at(8).start(2, 0, 0).end(2, 0, 0)

    assert kernels(tmp_path, wave(Gfx9Stream().load(3, 0x5000))) == ["kernel at 0x100 of code object 3"]
    assert kernels(tmp_path, wave(Gfx9Stream().load(3, 0x5000).enable())) == ["kernel at 0x5100"]


def test_an_address_belongs_to_the_object_loaded_at_the_time(tmp_path):
    stream = RdnaStream().enable().load(1, 0x5000).program(0x5100).at(8).start(2, 0, 0).end(2, 0, 0)
    stream.at(20).unload(1).load(2, 0x5000, preloaded=False).at(30).start(2, 0, 0).end(2, 0, 0)
    assert kernels(tmp_path, stream) == [f"kernel at 0x100 of code object {n}" for n in (1, 2)]


def test_rocprofv2s_doubled_sizes_are_repaired(tmp_path):
    stream = (
        Gfx9Stream().enable().load(1, 0x1000, size=0x1000 << 32 | 0x1000).packet(PacketPart.ID_LOW, 0).load(2, 0x5000)
    )
    assert kernels(tmp_path, stream.program(0x5100).start(2, 0, 0).end(2, 0, 0)) == ["kernel at 0x100 of code object 2"]
