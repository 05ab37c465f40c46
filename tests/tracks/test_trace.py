"""The trace and its views, from decoded folders of every shape."""

import json

import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

import gpu2perfetto
from fixtures.builders.folders import Wave, code_rows, write_folder
from fixtures.builders.streams import Gfx9Stream
from gpu2perfetto.perfetto import chunks
from gpu2perfetto.version import FORMAT_VERSION
from tests.harness import DEMO, DEMO_FOLDER, inflated, packets

CATEGORIES = [
    "NONE",
    "SMEM",
    "SALU",
    "VMEM",
    "FLAT",
    "LDS",
    "VALU",
    "JUMP",
    "NEXT",
    "IMMED",
    "CONTEXT",
    "MESSAGE",
    "BVH",
]
EXACT = {
    "att_wave": "select se, cu, simd, slot, kernel, begin_cycle, end_cycle, finished from att_wave",
    "att_instruction": """select se, simd, slot, cycle, category, stall, duration, idle, hidden,
        code_object, pc, text, source from att_instruction join att_wave w on w.id = wave_id""",
    "att_state": "select se, simd, slot, cycle, duration, state from att_state join att_wave w on w.id = wave_id",
    "att_counter": "select se, cu, counter_index, name, cycle, value from att_counter",
    "att_marker": """select se, cu, simd, slot, name, cycle, duration, value
        from att_marker join att_wave w on w.id = wave_id""",
    "att_iteration": """select se, simd, loop_pc, iteration, cycle, duration
        from att_iteration join att_wave w on w.id = wave_id""",
    "att_wait": """select a.cycle as waited, b.cycle, counter from att_wait
        join att_instruction a on a.slice_id = wait_slice_id join att_instruction b on b.slice_id = memory_slice_id""",
    "att_hotspot": "select * from att_hotspot",
}


def contents(trace):
    return {view: sorted(trace.rows(query), key=str) for view, query in EXACT.items()}


@pytest.fixture(scope="module")
def demo(shared_session):
    return shared_session.convert(DEMO)


def test_instructions_equal_the_wave_files(demo):
    code = {row[2]: row for row in json.loads((DEMO_FOLDER / "code.json").read_text())["code"]}
    expected = []
    for path in DEMO_FOLDER.glob("se*_sm*.json"):
        wave = json.loads(path.read_text())["wave"]
        for time, category, stall, duration, line in wave["instructions"]:
            row = (time, CATEGORIES[category], stall, duration, duration, code[line][5], code[line][0], code[line][3])
            expected.append((int(path.name[2]), wave["simd"], wave["slot"], *row))
    got = demo.rows("""select se, simd, slot, cycle, i.category, stall, duration, s.dur, pc, s.name, source
        from att_instruction i join att_wave w on w.id = wave_id join slice s on s.id = i.slice_id""")
    assert sorted(got) == sorted(expected) and len(got) > 8000


@pytest.mark.parametrize("options", [{"from_": "raw"}, {"time": "ns"}, {"engine": "v52"}], ids=str)
def test_other_forms_rulers_and_engines_give_the_same_cycles(demo, session, options):
    expected = contents(demo)
    assert all(expected.values()) and contents(session.convert(DEMO, **options)) == expected


def test_instructions_are_one_click_away_on_one_cu_and_in_groups_on_the_others(demo):
    paths = demo.rows("""select distinct cu.name as a, slot.name as b, t.name as c from att_instruction i
        join slice s on s.id = i.slice_id join track t on t.id = s.track_id join track slot on slot.id = t.parent_id
        left join track cu on cu.id = slot.parent_id order by 1, 2""")
    assert paths[0] == (None, "SIMD 0 slot 0 (SE 0 CU 1)", "SIMD 0 slot 0 instructions")
    assert paths[8] == ("SE 1 CU 1", "SIMD 0 slot 0", "SIMD 0 slot 0 instructions") and len(paths) == 16
    assert demo.rows("select run, agent, dispatch, gpu, kernel from att_capture") == [
        (str(DEMO), 4711, 1, "gfx942", "tiled_matmul(_Float16 const*, _Float16 const*, float*)")
    ]
    assert demo.value("select count(*) from att_problem") == 0


def test_ses_are_aligned_by_their_clock_samples(demo):
    shifts = demo.rows(
        "select distinct se, ts - begin_cycle from att_wave w join slice s on s.id = w.slice_id order by 1"
    )
    assert shifts == [(0, 756), (1, 0)]


def test_occupancy_counts_resident_waves(demo):
    values = demo.column(
        "select value from counter c join counter_track t on t.id = track_id where name = 'SE 0 occupancy' order by ts"
    )
    assert (values[0], max(values), values[-1]) == (1, 24, 0)


def test_the_file_is_a_trace_message_that_states_its_origin(demo):
    outer = Trace.FromString(demo.path.read_bytes()).packet
    assert outer[0].compressed_packets and all(packet.ByteSize() < 512_000 for packet in outer)
    kinds = [packet.track_event.type for packet in packets(demo.path)]
    assert kinds.count(TrackEvent.TYPE_SLICE_BEGIN) == kinds.count(TrackEvent.TYPE_SLICE_END) == demo.result.slices
    assert demo.value("select count(*) from slice") == demo.result.slices
    about = dict(demo.rows("select name, str_value from metadata where name glob 'cr-gpu2perfetto*'"))
    assert about["cr-gpu2perfetto_version"] == gpu2perfetto.__version__
    assert (about["cr-gpu2perfetto_format_version"], about["cr-gpu2perfetto_inputs"]) == (
        str(FORMAT_VERSION),
        str(DEMO),
    )


def test_the_packets_do_not_depend_on_the_threads(tmp_path):
    for options in ({}, {"from_": "raw", "max_size": "40kB"}):
        outputs = [
            gpu2perfetto.convert(DEMO, output=tmp_path / str(jobs), jobs=jobs, **options).output for jobs in (1, 2, 7)
        ]
        assert len(set(map(inflated, outputs))) == 1


def test_the_uuid_follows_the_packets_and_not_how_they_were_deflated(tmp_path, monkeypatch):
    def converted(name, **options):
        path = gpu2perfetto.convert(DEMO, output=tmp_path / name, **options).output
        (uuid,) = (packet.trace_uuid for packet in packets(path) if packet.HasField("trace_uuid"))
        return path.read_bytes(), (uuid.msb, uuid.lsb)

    (usual_bytes, usual), (_, of_a_part) = converted("usual"), converted("part", se=0)
    monkeypatch.setattr(chunks, "DEFLATE_LEVEL", 0)
    other_bytes, other = converted("other")
    assert other_bytes != usual_bytes and other == usual != of_a_part


CODE = code_rows("_Z1kPf", [("v_nop", "/a/k.hip:1 -> /a/main.hip:9"), ("s_nop 0", ""), ("s_endpgm", "")])


def test_overlap_keeps_its_times_and_its_wave(session):
    first = Wave(100, 120, instructions=[[100, 6, 0, 30, 1], [104, 9, 4, 4, 2], [104, 6, 2, 40, 1], [124, 11, 0, 4, 3]])
    first.timeline = [[2, 22], [3, 0], [4, 10]]
    second = Wave(120, 140, instructions=[[120, 6, 0, 0, 1], [120, 14, 0, 4, 0]], timeline=[[2, 20]])
    trace = session.convert(write_folder(session.folder / "in", [first, second], CODE, ("_Z1kPf",)))
    assert trace.rows("""select begin_cycle, ts, dur, depth, i.category, pc, idle from att_instruction i
        join slice s on s.id = i.slice_id join att_wave w on w.id = wave_id order by 1, 2, 3""") == [
        (100, 100, 30, 0, "VALU", 0x1000, 0),
        (100, 104, 4, 0, "IMMED", 0x1004, 0),
        (100, 104, 40, 0, "VALU", 0x1000, 0),
        (100, 124, 4, 0, "MESSAGE", 0x1008, 0),
        (120, 120, 0, 0, "VALU", 0x1000, 0),
        (120, 120, 4, 0, "NONE", None, 0),
    ]
    states = trace.rows(
        "select begin_cycle, cycle, duration from att_state join att_wave w on w.id = wave_id order by 1, 2"
    )
    assert states == [(100, 100, 22), (100, 122, 10), (120, 120, 20)]
    assert trace.rows("select distinct kernel, source from att_wave, att_instruction where pc = 0x1000") == [
        ("k(float*)", "/a/k.hip:1 -> /a/main.hip:9")
    ]


def test_folders_of_every_shape_follow_each_other(session):
    wave = Wave(28228, 28300, cu=6, instructions=[[28232, 6, 0, 4, 1]], timeline=[[2, 72]])
    early = {"occupancy.json": {"0": [29598416897, 28296 // 8 << 23 | 6 << 19 | 1]}}
    write_folder(
        session.folder / "in/ui_output_agent_1_dispatch_2",
        [wave],
        [row[:8] for row in CODE],
        ("1 / 0x1008",),
        more=early,
    )
    launch = {
        "kind": "dispatch",
        "time": 28000,
        "kernel_id": 1,
        "kernel_name": "_Z1kPf",
        "vgprs": 64,
        "thread_dim_x": 128,
    }
    other = {"wgp": 134, "instructions_schema": ["duration", "time", "category"], "instructions": [[2, 28240, 5]]}
    newer = {
        "occupancy.json": {
            "0": [[t, 134, 0, 0, start, 1, 0, 0, 1, 3, 0] for t, start in ((28228, 1), (28300, 0))],
            "events": {"0": [launch, {"kind": "event", "type": 5, "time": 28310}]},
        },
        "filenames.json": {
            "other_simd_filenames": {"0": [["other_simd_se0_0.json", 0, 0]]},
            "shaderdata_filenames": None,
        },
        "other_simd_se0_0.json": other,
        "code.json": {"kernels": [{"address": 0x1000, "codeobj": 1, "name": "_Z1kPf"}]},
    }
    wave.cu = 134
    write_folder(
        session.folder / "in/ui_output_agent_1_dispatch_10", [wave], CODE, ("_Z1kPf",), generation=11, more=newer
    )
    trace = session.convert(session.folder / "in")
    waves = trace.rows(
        """select dispatch, cu, begin_cycle, end_cycle, kernel, ts
        from att_wave w join slice s on s.id = w.slice_id order by ts"""
    )
    assert [row[:5] for row in waves] == [(2, 6, 28228, 28300, "k(float*)"), (10, 134, 28228, 28300, "k(float*)")]
    assert waves[1][5] > waves[0][5] + 72
    assert trace.rows("select cu, cycle, duration, category from att_other_simd") == [(134, 28240, 2, "LDS")]
    assert trace.rows("select vgprs, workgroup_size from att_capture where dispatch = 10") == [(64, 128)]
    assert trace.column("select name from slice where category = 'event' order by ts") == ["dispatch", "cache flush"]
    assert trace.value("select count(*) from track where name = 'Other SIMD memory'") == 1


def test_without_clock_samples_the_launch_aligns_and_else_the_first_waves(session):
    for dispatch, launched in ((1, True), (2, False)):
        for se, skew in ((0, 0), (1, 400)):
            stream = Gfx9Stream().at(1000 + skew)
            stream = (stream.launch() if launched else stream).at(1100 + skew + 20 * se).start(0, 0, 0)
            (session.folder / f"7_1_shader_engine_{se}_{dispatch}.att").write_bytes(bytes(stream.at(2000).end(0, 0, 0)))
    trace = session.convert(session.folder)
    spreads = trace.column(
        "select max(ts) - min(ts) from att_wave w join slice s on s.id = w.slice_id group by dispatch"
    )
    assert spreads == [20, 0]
    assert trace.rows("select dispatch, kind from att_problem") == [(2, "alignment_approximate")]


KERNEL_TRACE = """Kind,Agent_Id,Queue_Id,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp,\
VGPR_Count,Grid_Size_X,Grid_Size_Y,Grid_Size_Z
KERNEL_DISPATCH,Agent 2,1,2,after,900000030000,900000031000,8,64,1,1
KERNEL_DISPATCH,Agent 2,1,1,tiled_matmul,900000010000,900000020000,56,1536,1,1
"""


def test_a_kernel_trace_places_the_waves_but_does_not_choose_the_ruler(session, demo_copy):
    (demo_copy / "host/100_kernel_trace.csv").write_text(KERNEL_TRACE)
    cycles, real = session.convert(demo_copy), session.convert(demo_copy, demo_copy / "host/100_kernel_trace.csv")
    span = "select min(ts), max(ts + dur) from att_wave w join slice s on s.id = w.slice_id"
    ((first, last),), ((begin, end),) = cycles.rows(span), real.rows(span)
    assert end - begin == pytest.approx((last - first) / 2.1, abs=1)
    assert begin - 900000010000 == pytest.approx(900000020000 - end, abs=1) and begin > 900000010000
    assert f"±{begin - 900000010000:,}"[:3] in real.value("select message from att_problem")
    for trace in (cycles, real):
        rows = trace.rows(
            "select dispatch, kernel, duration_ns from host_dispatch d join slice s on s.id = d.slice_id order by ts"
        )
        assert rows == [(1, "tiled_matmul", 10000), (2, "after", 1000)]
        assert trace.value("select grid_size from att_capture") == 1536


def test_dispatches_close_in_time_share_one_offset_of_the_clocks(session, tmp_path):
    """Each wave takes 1,000 ns. The first two dispatches leave offsets of 0 to 900 ns and of 700 to 1,600 ns."""
    rows = [KERNEL_TRACE.splitlines()[0]]
    for number, (tick, ahead_ns) in enumerate([(1000, 0), (2000, 700), (5_000_000, 800)], 1):
        clock = {"metadata": {"frequency": 10**8}, "SE0": [[100, tick], [2100, tick + 100]]}
        folder = tmp_path / f"run/ui_output_agent_7_dispatch_{number}"
        write_folder(folder, [Wave(100, 2100)], kernels=("k",), more={"realtime.json": clock})
        start = 10**9 + 10 * tick + ahead_ns
        rows.append(f"KERNEL_DISPATCH,Agent 2,1,{number},k,{start},{start + 1900},56,1536,1,1")
    (tmp_path / "run/1_kernel_trace.csv").write_text("\n".join(rows))
    placed = session.convert(tmp_path / "run", time="ns").rows(
        "select ts - 1000000000, extract_arg(arg_set_id, 'debug.uncertainty_ns') from slice where category = 'capture'"
    )
    assert sorted(placed) == [(10_800, 100), (20_800, 100), (50_001_250, 450)]
