"""Kernels that ran one after another in one trace are captures of their own."""

import pytest

import gpu2perfetto
from fixtures.builders.elf import code_object
from fixtures.builders.folders import Wave, write_folder
from fixtures.builders.streams import Gfx9Stream
from gpu2perfetto.inputs.amd.sqtt import stream as decoding
from gpu2perfetto.inputs.amd.sqtt.numbers import Register
from gpu2perfetto.model.se_trace import Category
from tests.inputs.amd.test_joins import kernel_trace
from tests.inputs.test_finding import inputs_of
from tests.model import parts

BASE = 0x7F0000000000
ENTRIES = {"second": 0x1000, "first": 0x1100}
V_NOP, S_ENDPGM, VALU = bytes.fromhex("0000007e"), bytes.fromhex("000081bf"), 5


def write_streams(folder, launches, ses=(0,), lead=0):
    """Each launch is a kernel, its cycle and the SEs that get a wave. An SE's cycles are `lead` ahead of the last's."""
    text = (V_NOP + S_ENDPGM).ljust(256, b"\0") * 2
    functions = {name: (entry, 8) for name, entry in ENTRIES.items()}
    descriptors = {"first": {"private_segment_fixed_size": 16}, "second": {"private_segment_fixed_size": 32}}
    (folder / "1_gfx942_code_object_id_1.out").write_bytes(
        code_object(text, functions=functions, descriptors=descriptors)
    )
    for se in ses:
        stream = Gfx9Stream().enable().load(1, BASE)
        for number, (name, cycle, reached) in enumerate(launches, 1):
            cycle += se * lead
            stream.at(cycle).program(BASE + ENTRIES[name]).register(Register.THREADS_X, 64 * number).launch()
            if se in reached:
                stream.at(cycle + 100).start(1, 0, 0).at(cycle + 120).inst(0, 0, VALU)
                stream.data(1, 0, 0, number).at(cycle + 100 + 100 * number).end(1, 0, 0)
        (folder / f"1_7_shader_engine_{se}_1.att").write_bytes(bytes(stream))
    return folder


def test_each_launch_has_its_own_waves_resources_and_records(tmp_path, session, monkeypatch):
    launches = [("first", 1000, (0, 1)), ("second", 3000, (0,)), ("first", 5000, (0, 1))]
    write_streams(tmp_path, launches, ses=(0, 1), lead=2000)
    kernel_trace(tmp_path / "1_kernel_trace.csv", (1, "first"))
    captures = inputs_of(tmp_path).captures
    assert [
        (c.kernel, c.resources["workgroup_size"], c.resources["scratch_bytes"], bool(c.host)) for c in captures
    ] == [
        ("first", 64, 16, True),
        ("second", 128, 32, False),
        ("first", 192, 16, False),
    ]
    decoded, run = [], decoding.StreamDecoding.run
    monkeypatch.setattr(decoding.StreamDecoding, "run", lambda self: decoded.append(self) or run(self))
    profiles = gpu2perfetto.report(tmp_path).captures
    assert [(p.kernel, p.waves, p.cycles) for p in profiles] == [
        ("first", 2, 100),
        ("second", 1, 200),
        ("first", 2, 300),
    ]
    assert len(decoded) == 4  # each stream is surveyed once and decoded once
    trace = session.convert(tmp_path, time="cycles", all=True)
    assert trace.rows(
        """select w.kernel, w.se, i.pc, d.value from att_wave w join att_instruction i on i.wave_id = w.id
        join att_shaderdata d on d.wave_id = w.id where i.category = 'VALU' order by d.value, w.se"""
    ) == [(name, se, ENTRIES[name], n) for n, (name, _, ses) in enumerate(launches, 1) for se in ses]
    assert [p.kernel for p in gpu2perfetto.report(tmp_path, kernel="second").captures] == ["second"]


def test_a_kernel_that_a_cut_stream_lacks_is_not_whole(tmp_path):
    write_streams(tmp_path, [("first", 1000, (0, 1)), ("second", 9000, (0, 1))], ses=(0, 1))
    cut = Gfx9Stream().enable().load(1, BASE).at(1000).program(BASE + ENTRIES["first"]).launch().at(1100).start(1, 0, 0)
    (tmp_path / "1_7_shader_engine_1_1.att").write_bytes(bytes(cut))
    profiles = gpu2perfetto.report(tmp_path).captures
    assert [(p.kernel, any(problem.partial for problem in p.problems)) for p in profiles] == [
        ("first", True),
        ("second", True),
    ]


def wave(kernel, begin, end, **more):
    return Wave(begin, end, kernel=kernel, instructions=[[begin + 4, Category.VALU, 0, 4, 0]], **more)


@pytest.mark.parametrize(
    ("waves", "options", "captures"),
    [
        ([wave(1, 100, 200), wave(2, 300, 400)], {}, [("a", 1), ("b", 1)]),
        ([wave(1, 100, 200), wave(1, 300, 400), wave(2, 500, 600)], {}, [("a", 2), ("b", 1)]),
        ([wave(0, 8, 50), wave(2, 100, 200), wave(1, 300, 400)], {}, [("b", 2), ("a", 1)]),
        ([wave(1, 100, 350), wave(2, 300, 400, slot=1)], {}, [("a, b", 2)]),
        ([wave(1, 100, 350), wave(2, 300, 400, slot=1)], {"kernel": "b|unknown"}, [("b", 1)]),
    ],
)
def test_a_decoded_folder_is_cut_where_the_kernel_changes(tmp_path, waves, options, captures):
    write_folder(tmp_path, waves, kernels=("a", "b"))
    read = [(loaded.capture.kernel, len(each.se_trace.instructions)) for loaded, each in parts(tmp_path, **options)]
    assert read == captures


def test_clock_samples_line_up_the_ses_and_counters_are_shared_out(tmp_path):
    waves = [wave(1, 100, 200), wave(2, 2000, 2100), wave(2, 50_000, 50_100, se=1)]
    realtime = {"SE0": [[0, 1000], [4000, 1200]], "SE1": [[48_000, 1000], [52_000, 1200]]}
    samples = {"data": [[time, 1, 0, 0, 0, 1, 0] for time in (160, 240, 2080)]}
    more = {"realtime.json": realtime, "se0_perfcounter.json": samples}
    read = parts(write_folder(tmp_path, waves, kernels=("a", "b"), more=more))
    assert [
        (loaded.capture.kernel, each.se_trace.se, len(each.se_trace.waves), int(each.se_trace.counters.value.sum()))
        for loaded, each in read
    ] == [("a", 0, 1, 2), ("a", 1, 0, 0), ("b", 0, 1, 1), ("b", 1, 1, 0)]
