"""Chrome JSON and Perfetto traces that are merged."""

import gzip
import json
import shutil
import zlib

import pytest
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos

import gpu2perfetto
from fixtures.builders.intel import EPOCH_US, pytorch, unitrace, write_json
from fixtures.builders.smartperf import BOOTTIME
from gpu2perfetto.common.compat import zstd
from gpu2perfetto.common.errors import Gpu2PerfettoError
from tests.harness import FIXTURES, inflated

HOST = FIXTURES / "timelines" / "host.pftrace"
PYTORCH = FIXTURES / "timelines" / "pytorch.json"
FRAMES = FIXTURES / "smartperf" / "frames.htrace"
WAVES = FIXTURES / "demo"
BEGIN, END, INSTANT, COUNTER = 1, 2, 3, 4
BOOT, MONOTONIC, REAL, RAW = 6, 3, 1, 5
FLOWS = """select a.name as source, b.name as target
    from flow join slice a on a.id = slice_out join slice b on b.id = slice_in"""


def event(phase, name, ts, tid=1, **more):
    return {"ph": phase, "name": name, "pid": 1, "tid": tid, "ts": ts, **more}


EVENTS = [
    {"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "app"}},
    {"ph": "M", "name": "thread_name", "pid": 1, "tid": 1, "args": {"name": "main"}},
    event(
        "X", "child", 2, dur=3, args={"n": -(2**62), "f": 0.5, "yes": True, "dims": [[1, 2]], "s": "007", "no": None}
    ),
    event("X", "parent", 1, dur=9, cat="op"),
    event("X", "overlaps", 8, dur=4),
    event("i", "instant", 3),
    event("E", "", 24, tid=2, args={"late": 2}),
    event("B", "outer", 20, tid=2, args={"early": 1}),
    event("B", "inner", 20, tid=2),
    event("E", "", 24, tid=2),
    event("B", "never ends", 30, tid=2),
    event("E", "", 1, tid=3),
    event("b", "request", 5, cat="net", id="0x1"),
    event("b", "request", 6, cat="net", id="0x2"),
    event("e", "", 7, cat="net", id="0x1"),
    event("e", "request", 40, cat="net", id="0x2"),
    event("X", "text time", "12.345", tid="queue", dur="1"),
    event("X", "backward", 15, dur=-1),
    event("s", "dep", 4, id=1),
    event("t", "dep", 12.5, tid="queue", id=1),
    event("f", "dep", 25, tid=2.0, id="1"),
    event("s", "leads nowhere", 4, id=1),
    event("X", "posts", 16, dur=1, bind_id="0x9", flow_out=True),
    event("X", "runs", 18, dur=1, bind_id="0x9", flow_in=True),
    event("C", "memory", 2, args={"used": 2**40, "share": 0.25}),
    event("X", "no duration", 1),
    event("X", "no time", None, dur=1),
    "not an event",
    event("O", "snapshot", 1),
    {},
]


@pytest.fixture(scope="module")
def chrome(shared_session, tmp_path_factory):
    path = tmp_path_factory.mktemp("chrome") / "trace.txt"
    path.write_text(json.dumps(EVENTS)[:-1] + ",\r\n]", encoding="utf-8-sig")
    return shared_session.convert(path)


def test_slices_keep_their_times_and_nest(chrome):
    assert chrome.rows("""select s.name, t.name as thread, ts, dur, depth from slice s join track t on t.id = track_id
        join track p on p.id = t.parent_id where p.name = 'app 1' order by ts, depth""") == [
        ("parent", "main", 1000, 9000, 0),
        ("child", "main", 2000, 3000, 1),
        ("instant", "main", 3000, 0, 2),
        ("request", "request", 5000, 2000, 0),
        ("request", "request", 6000, 34000, 0),
        ("overlaps", "main", 8000, 4000, 0),
        ("text time", "queue", 12345, 1000, 0),
        ("backward", "main", 15000, 0, 0),
        ("posts", "main", 16000, 1000, 0),
        ("runs", "main", 18000, 1000, 0),
        ("outer", "Thread 2", 20000, 4000, 0),
        ("inner", "Thread 2", 20000, 4000, 1),
        ("never ends", "Thread 2", 30000, 10000, 0),
    ]


def arguments(trace, name):
    return dict(
        trace.rows(f"""select substr(key, 7) as k, display_value from slice join args using (arg_set_id)
            where name = '{name}' and key glob 'debug.*'""")
    )


def test_arguments_flows_and_counters(chrome):
    assert arguments(chrome, "child") == {"n": str(-(2**62)), "f": "0.5", "yes": "true", "dims": "[[1, 2]]", "s": "007"}
    assert arguments(chrome, "never ends") == {"finished": "false"}
    assert arguments(chrome, "outer") | arguments(chrome, "inner") == {"early": "1", "late": "2"}
    assert sorted(chrome.rows(FLOWS)) == [("child", "text time"), ("posts", "runs"), ("text time", "never ends")]
    assert chrome.rows("select name, ts, value from counter join track on track.id = track_id order by name") == [
        ("memory share", 2000, 0.25),
        ("memory used", 2000, 2**40),
    ]


def test_losses_are_counted(chrome):
    assert {problem.kind: problem.count for problem in chrome.result.problems} == {
        "damaged_record": 3,
        "negative_duration": 1,
        "unfinished": 1,
        "no_start": 1,
        "unsupported": 1,
        "unlinked_flow": 1,
    }


def packets(*fields, sequence=1):
    return protos.Trace(
        packet=[{"trusted_packet_sequence_id": sequence, **each} for each in fields]
    ).SerializeToString()


def snapshot(clocks, **more):
    listed = [{"clock_id": clock, "timestamp": value} for clock, value in clocks.items()]
    return {"clock_snapshot": {"clocks": listed, **more}}


def foreign(name, boot_ns):
    """As Chrome and Android write them. Every such trace has the same ids, which are also the converter's own."""
    steps = snapshot({MONOTONIC: 1_000_000, 64: 1000})
    steps["clock_snapshot"]["clocks"][1] |= {"is_incremental": True, "unit_multiplier_ns": 1000}
    defaults = {"timestamp_clock_id": 64, "track_event_defaults": {"track_uuid": 2, "extra_counter_track_uuids": [3]}}
    interned = {"event_names": [{"iid": 1, "name": f"{name} first"}, {"iid": 2, "name": f"{name} second"}]}
    flows = [1, 2**32, 2**56, 2**60]
    events = packets(
        {"sequence_flags": 1, "trace_packet_defaults": defaults, **steps},
        {"track_descriptor": {"uuid": 1, "name": name}},
        {"track_descriptor": {"uuid": 2, "parent_uuid": 1, "name": f"{name} slices"}},
        {"track_descriptor": {"uuid": 3, "parent_uuid": 1, "name": f"{name} counter", "counter": {}}},
        {"timestamp": 1, "interned_data": interned, "track_event": {"type": BEGIN, "name_iid": 1, "flow_ids": flows}},
        {"timestamp": 2, "track_event": {"type": END, "extra_counter_values": [5]}},
        {"timestamp": 4, "track_event": {"type": INSTANT, "name_iid": 2, "terminating_flow_ids": flows}},
    )
    absolute = {"type": INSTANT, "track_uuid": 2, "name": f"{name} absolute"}
    frequency = {"timestamp": 700, "pid": 1, "cpu_frequency": {"cpu_id": 0, "state": len(name)}}
    ftrace = {"cpu": 0, "event": [frequency], "ftrace_clock": 4, "ftrace_timestamp": 0, "boot_timestamp": boot_ns}
    log = {"timestamp": 10**18 + boot_ns + 11_000, "message": name, "prio": 4, "tag": "t", "pid": 1, "tid": 1}
    return packets(
        snapshot({BOOT: boot_ns, MONOTONIC: 1_000_000, REAL: 10**18 + boot_ns}, primary_trace_clock=MONOTONIC),
        {"timestamp": boot_ns + 900, "timestamp_clock_id": BOOT, "service_event": {"tracing_started": True}},
        {"compressed_packets": zlib.compress(events)},
        {"timestamp": boot_ns + 9000, "timestamp_clock_id": BOOT, "track_event": absolute},
        snapshot({BOOT: boot_ns + 500_000, MONOTONIC: 1_100_000}),
        {"timestamp": 1_100_001, "timestamp_clock_id": MONOTONIC, "track_event": absolute | {"name": f"{name} woke"}},
        {"track_event": absolute | {"name": f"{name} legacy", "timestamp_absolute_us": 1010}},
        {"ftrace_events": ftrace},
        {"android_log": {"events": [log]}},
    )


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traces")
    (folder / "late.pftrace").write_bytes(foreign("late", 8 * 10**9))
    (folder / "early.gz").write_bytes(gzip.compress(foreign("early", 2 * 10**9)))
    gpu2perfetto.convert(FRAMES, FIXTURES / "intel", output=folder / "own.pftrace", offset=0)
    return [folder / "late.pftrace", folder / "early.gz", folder / "own.pftrace"]


OFFSET = 70


@pytest.fixture(scope="module", params=[None, "v52"])
def merged(request, shared_session, sources):
    return shared_session.convert(*sources, FRAMES, PYTORCH, offset=OFFSET, engine=request.param)


@pytest.mark.parametrize(("name", "boot_ns"), [("late", 8 * 10**9), ("early", 2 * 10**9)])
def test_perfetto_traces_keep_their_times_tracks_and_flows(merged, name, boot_ns):
    start = boot_ns + OFFSET
    assert merged.rows(f"""select s.name, ts - {start}, dur from slice s join track t on t.id = track_id
        join track p on p.id = t.parent_id where t.name = '{name} slices' and p.name = '{name}' order by ts""") == [
        (f"{name} first", 1000, 2000),
        (f"{name} second", 7000, 0),
        (f"{name} absolute", 9000, 0),
        (f"{name} legacy", 10_000, 0),
        (f"{name} woke", 500_001, 0),
    ]
    assert set(merged.rows(f"{FLOWS} where a.name glob '{name} *' or b.name glob '{name} *'")) == {
        (f"{name} first", f"{name} second")
    }
    counters = f"select name, ts - {start}, value from counter join track on track.id = track_id"
    assert merged.rows(f"{counters} where abs(ts - {start}) < 1e6 order by ts") == [
        ("cpufreq", 700, len(name)),
        (f"{name} counter", 3000, 5),
    ]
    assert merged.column(f"select ts - {start} from android_logs where msg = '{name}'") == [11_000]


def test_a_trace_of_this_converter_is_drawn_but_stays_out_of_the_views(merged):
    starts = merged.column("select ts from slice where name = 'Vertex jobs' order by ts limit 2")
    assert starts == [BOOTTIME, BOOTTIME + OFFSET]
    assert merged.value("select count(*) from slice where name = 'Fragment jobs'") == 24
    assert merged.value("select count(*) from sdk_slice where name = 'Fragment jobs'") == 12
    assert merged.value("select count(*) from slice where category = 'visa'") == 4
    assert merged.value("select count(*) from visa_kernel") == 0
    assert merged.value("select count(*) from track where name = 'mock-plugin (frames.htrace) in own.pftrace'") == 1
    assert [problem.kind for problem in merged.result.problems] == ["not_in_views"]


def test_flows_of_json_and_of_a_merged_trace_stay_apart(merged):
    assert merged.rows(f"select source, count(*) from ({FLOWS}) where source glob '*Launch*' group by 1") == [
        ("hipLaunchKernel", 3),
        ("zeCommandListAppendLaunchKernel", 6),
    ]
    assert merged.column(f"select distinct target from ({FLOWS}) where source = 'hipLaunchKernel'") == ["gemm_kernel"]


def test_a_snapshot_puts_realtime_on_boottime(session):
    trace = session.convert(HOST, PYTORCH)
    assert not trace.result.problems
    assert trace.rows("select name, min(ts) from slice where name in ('read batch', 'gemm_kernel') group by 1") == [
        ("gemm_kernel", 50 * 10**9 + 20_000),
        ("read batch", 50 * 10**9),
    ]


def test_unrelated_clocks_are_reported_with_an_offset_that_works(session, tmp_path):
    first = write_json(tmp_path / "first.json", [event("X", "a", 5, dur=1)])
    second = write_json(tmp_path / "second.json", [event("X", "b", 900, dur=1)])
    (problem,) = gpu2perfetto.convert(first, second, output=tmp_path / "out.pftrace").problems
    assert problem.kind == "clocks_unrelated" and "--offset -895000 makes them begin together" in problem.message
    trace = session.convert(first, second, offset="-902us")
    assert not trace.result.problems
    assert trace.rows("select name, ts from slice where name in ('a', 'b') order by ts") == [("b", 0), ("a", 7000)]
    with pytest.raises(Gpu2PerfettoError, match="give --offset -5000 or more"):
        gpu2perfetto.convert(first, FRAMES, output=tmp_path / "out.pftrace", offset=-5001)


def test_a_timeline_of_another_day_is_pointed_out(tmp_path):
    later = write_json(tmp_path / "later.json", pytorch([("k", 10, 1)], (EPOCH_US + 86_400 * 10**6) * 1000))
    (problem,) = gpu2perfetto.convert(HOST, later, output=tmp_path / "out.pftrace").problems
    assert "later.json: lies 86,400 s away" in problem.message and "--offset -86400000002000 " in problem.message


def test_ranks_with_different_bases_line_up_and_a_budget_keeps_whole_stretches(session, tmp_path):
    runs = [("k", 10 + 10 * number, 1) for number in range(1000)]
    ranks = [write_json(tmp_path / f"{n}.json", pytorch(runs, str(EPOCH_US * 1000 + n * 3))) for n in range(2)]
    trace = session.convert(*ranks, max_slices=2000)
    kept = trace.value("select count(*) from slice where category in ('kernel', 'cpu_op', 'xpu_runtime')")
    assert 1900 < kept <= 2000
    assert sum(problem.count for problem in trace.result.problems if problem.kind == "budget") == 6000 - kept
    assert trace.column("select distinct ts % 10000 from slice where name = 'k' order by 1") == [0, 3]


def test_every_timeline_keeps_its_share_of_counter_samples(tmp_path):
    samples = [event("C", "load", ts, args={"value": ts * 7919 % 100_003}) for ts in range(20_000)]
    ranks = [write_json(tmp_path / f"{n}.json", samples) for n in range(3)]
    result = gpu2perfetto.convert(*ranks, output=tmp_path / "out.pftrace", max_size="100kB", offset=0)
    lost = [problem.count for problem in result.problems if problem.kind == "budget"]
    assert len(lost) == 3 and max(lost) - min(lost) < 5000 and max(lost) < 20_000


def test_an_offset_moves_a_timeline_against_waves_that_have_no_host_times(session, tmp_path):
    own = tmp_path / "own.pftrace"
    gpu2perfetto.convert(WAVES, output=own, time="ns")
    alone = session.load(own)
    problems = gpu2perfetto.convert(WAVES, PYTORCH, output=tmp_path / "out.pftrace").problems
    assert any(problem.kind == "clocks_unrelated" and "--offset" in problem.message for problem in problems)

    trace = session.convert(WAVES, PYTORCH, own, offset="1ms")
    for view in ("att_wave", "att_instruction", "att_wait", "att_hotspot"):
        assert trace.value(f"select count(*) from {view}") == alone.value(f"select count(*) from {view}") > 0
    assert trace.value("select count(*) from flow") == 2 * alone.value("select count(*) from flow") + 3
    assert trace.value("select min(ts) from slice where name = 'gemm_kernel'") == 1_020_000
    assert trace.value("select min(s.ts) from att_wave w join slice s on s.id = w.slice_id") < 100_000
    assert trace.result.slices == trace.value("select count(*) from slice")


def test_a_perfetto_trace_is_left_out_whole_if_it_is_over_the_budget(tmp_path):
    path, output = tmp_path / "in.pftrace", tmp_path / "out.pftrace"
    path.write_bytes(HOST.read_bytes() * 100)
    result = gpu2perfetto.convert(path, FRAMES, output=output, max_slices=200)
    assert [problem.count for problem in result.problems if problem.kind == "budget"] == [300]
    assert b"read batch" not in unpacked(output) and b"Vertex jobs" in unpacked(output)


def unpacked(path):
    trace = protos.Trace.FromString(path.read_bytes())
    return b"".join(zlib.decompress(packet.compressed_packets) for packet in trace.packet if packet.compressed_packets)


def test_redaction(tmp_path):
    document = unitrace([("kernel[SIMD8 {1; 1; 1} {1; 1; 1}]", 30, 1)], host="secrethost")
    document["traceEvents"] += [
        {"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "python train.py --secretflag"}},
        {"ph": "M", "name": "thread_name", "pid": 1, "tid": 1, "args": {"name": "io on secrethost"}},
        event(
            "X", "/home/secretuser/model.py(12): forward", EPOCH_US, dur=1, args={"by": "secretuser", "dims": [9871]}
        ),
        event("X", "x", EPOCH_US, dur=1) | {"pid": "secretprogram"},
    ]
    path, output = write_json(tmp_path / "app.json", document), tmp_path / "out.pftrace"
    result = gpu2perfetto.convert(path, HOST, output=output, redact=True)
    written = unpacked(output)
    assert b"secret" not in written and b"read batch" not in written
    assert all(text in written for text in (b"model.py(12): forward", b"[9871]", b"DEVICE"))
    assert {problem.kind: problem.partial for problem in result.problems} == {"redacted": False, "unusable_file": True}


def test_traces_that_only_lie_in_a_folder_are_not_merged(tmp_path):
    with pytest.raises(Gpu2PerfettoError, match="holds nothing to convert"):
        gpu2perfetto.convert(FIXTURES / "timelines", output=tmp_path / "out.pftrace")


def test_timelines_that_lie_beside_an_input_are_named_but_for_our_own_traces(tmp_path):
    for path in (HOST, PYTORCH, FRAMES, FIXTURES / "traces/format-1.pftrace"):
        shutil.copy(path, tmp_path)
    for compression in ("deflate", "zstd", "deflate"):
        output = tmp_path / f"{compression}.pftrace"
        problems = gpu2perfetto.convert(tmp_path, output=output, compression=compression, strict=True).problems
        assert [(problem.kind, problem.message) for problem in problems] == [
            ("not_merged", f"{tmp_path / name}: is a timeline, and is left out; to merge it, name it among the paths")
            for name in ("host.pftrace", "pytorch.json")
        ]


def test_the_same_input_gives_the_same_packets(tmp_path, sources):
    for jobs in (1, 2):
        gpu2perfetto.convert(*sources, FRAMES, FIXTURES / "intel", output=tmp_path / f"{jobs}.pftrace", jobs=jobs)
    assert inflated(tmp_path / "1.pftrace") == inflated(tmp_path / "2.pftrace")


@pytest.mark.parametrize(
    ("more", "kind"),
    [
        (b"\x0a\x20\x40", "cut_short"),
        (b"junk", "damaged_file"),
        (b"\x0a\x01\x40", "damaged_record"),
        (packets({"compressed_packets": b"junk"}), "damaged_record"),
        (packets({"zstd_compressed_packets": b"junk"}), "damaged_record"),
        (packets({"timestamp": 2**64 - 1, "track_event": {"type": INSTANT}}), "impossible_time"),
        (packets({"timestamp": 5, "timestamp_clock_id": RAW, "track_event": {"type": INSTANT}}), "clock_guessed"),
    ],
    ids=["cut", "junk", "bad packet", "bad deflate", "bad zstd", "bad time", "unknown clock"],
)
def test_a_damaged_perfetto_trace_keeps_the_rest(tmp_path, more, kind):
    path, output = tmp_path / "in.pftrace", tmp_path / "out.pftrace"
    path.write_bytes(HOST.read_bytes() + more)
    assert [problem.kind for problem in gpu2perfetto.convert(path, output=output).problems] == [kind]
    assert unpacked(output).count(b"read batch") == 3


def test_zstd_packets_are_read(tmp_path):
    path, outputs = tmp_path / "in.pftrace", [tmp_path / "zstd", tmp_path / "plain"]
    packed = protos.Trace(packet=[{"zstd_compressed_packets": zstd.compress(HOST.read_bytes())}]).SerializeToString()
    for output, data in zip(outputs, (packed, HOST.read_bytes()), strict=True):
        path.write_bytes(data)
        assert not gpu2perfetto.convert(path, output=output).problems
    assert unpacked(outputs[0]) == unpacked(outputs[1]) and b"read batch" in unpacked(outputs[0])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{"traceEvents": 3}', "no array of traceEvents"),
        (b'{"traceEvents": [{"ph": "M"}]}', "no slice, instant or counter"),
        (b'{"traceEvents": [{"ph": "X", "ts": 1', "cut short"),
        (b'{"traceEvents": ' + b"[" * 2000 + b"]" * 2000 + b"}", "nested deeper"),
        (b"\nplain text", "is not a Perfetto trace"),
    ],
    ids=["no array", "no events", "cut", "deep", "text"],
)
def test_refusals(tmp_path, data, message):
    (tmp_path / "in").write_bytes(data)
    with pytest.raises(Gpu2PerfettoError, match=message):
        gpu2perfetto.convert(tmp_path / "in", output=tmp_path / "out.pftrace")
