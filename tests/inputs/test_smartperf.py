"""SmartPerf captures, from the container to the SQL views."""

import random
import zipfile
import zlib

import pytest

import gpu2perfetto
from fixtures.builders.smartperf import (
    BOOTTIME,
    REALTIME,
    block,
    clocked_block,
    mock_data,
    record,
    standalone_block,
)
from gpu2perfetto.common import limits
from gpu2perfetto.common.errors import Gpu2PerfettoError, LimitError
from gpu2perfetto.inputs.smartperf import layout
from gpu2perfetto.inputs.smartperf.schemas import dubai_data_pb2 as dubai
from gpu2perfetto.inputs.smartperf.schemas.ftrace_data_pb2 import ClockReading, TracePluginResult
from gpu2perfetto.inputs.smartperf.schemas.gpu_data_pb2 import GpuData
from gpu2perfetto.inputs.smartperf.schemas.mock_data_pb2 import MockData, MockDataArr
from gpu2perfetto.sql import views
from tests.harness import FIXTURES, run

FRAMES = FIXTURES / "smartperf" / "frames.htrace"
PLAIN = bytes.fromhex(
    "0a08 0801 1204 62757379 1207 0801 102a 18e807 1a07 0801 1203 6a6f62 220a 0801 1007 18e807 20d00f"
)
VECTORS = {
    "plain": PLAIN,
    "array-of-one": b"\x0a\x28" + PLAIN,
    "declaration-only": bytes.fromhex("0a0a 0a08 0801 1204 62757379"),
    "like-an-array": bytes.fromhex("0a09 0801 1205 7573616765 0a05 0802 1201 62 1207 0801 102a 18e807"),
}
NAMES = ["", "usage", "Hz", "busy", "GPU", "频率", "a b. SQL: sdk_slice"]


def sample(ts, value=1, number=1):
    return record("mock-plugin", mock_data([(number, "c")], [(number, REALTIME + ts, value)]))


def random_capture(seed):
    """The file, and the samples and slices that it holds."""
    rng = random.Random(seed)
    ids = [0, 1, -1, 2**31 - 1, -(2**31)]
    counters, tracks = ({n: rng.choice(NAMES) for n in rng.sample(ids, 4)} for _ in range(2))
    records, samples, slices = [], [], []

    def some(make):
        return [make() for _ in range(rng.choice([0, 0, 1, 5]))]

    def time():
        return REALTIME + rng.randrange(50)

    def batch():
        own_samples = some(lambda: (rng.choice(ids), time(), rng.choice([*ids, 77])))
        own_slices = some(lambda: (rng.choice(ids), *sorted([time(), time()]), rng.choice([*ids, 77])))
        samples.extend(own_samples)
        slices.extend(own_slices)
        declared = [some(lambda names=names: rng.choice([*names.items()])) for names in (counters, tracks)]
        return mock_data(declared[0], own_samples, declared[1], own_slices)

    for _ in range(60):
        size = rng.choice([None, None, 1, 1, 2, 3])
        records.append(record("mock-plugin", MockDataArr(mockdata=[batch() for _ in range(size)]) if size else batch()))
    records.append(record("mock-plugin", mock_data(counters.items(), tracks=tracks.items())))
    lead = BOOTTIME - REALTIME
    return (
        clocked_block(*records),
        sorted((n, counters.get(n) or f"counter {n}", ts + lead, value) for n, ts, value in samples),
        sorted((n, tracks.get(n) or f"slice track {n}", a + lead, b - a, value) for n, a, b, value in slices),
    )


def ftrace(*events, **more):
    return record("ftrace-plugin", TracePluginResult(cpu=[{"event": events}], **more))


def files():
    whole = clocked_block(sample(1), sample(2), sample(3))
    many = record("mock-plugin", mock_data(samples=[(1, REALTIME + ts, ts) for ts in range(40_000)]))
    padded = b"\x0a\x8b\x80\x80\x00mock-plugin\x3a\x011\x10\x00\x1a\xa8\x80\x80\x00" + PLAIN
    energy = dubai.MockData(
        sliceobj=[{"id": 3, "name": b"app_gpu"}],
        sliceinfo=[
            {
                "id": 3,
                "value": 2.5,
                "start_time": 10,
                "end_time": 30,
                "starting_time": b"12:00",
                "ending_time": b"12:01",
            },
            {"id": 3, "start_time": 40, "end_time": 45},
        ],
    )
    clocks = [
        {"id": ClockReading.BOOTTIME, "time": {"seconds": BOOTTIME // 10**9}},
        {"id": ClockReading.REALTIME, "time": {"seconds": REALTIME // 10**9}},
    ]
    return {
        **{f"{name}.htrace": block(record("mock-plugin", vector)) for name, vector in VECTORS.items()},
        **{f"random-{seed}.htrace": random_capture(seed)[0] for seed in range(10)},
        "blocks.bin": clocked_block(record("mock-plugin_config", PLAIN), sample(1))
        + block(b"PERFILE2", data_type=layout.HIPERF)
        + block(b"\xff" * 9, data_type=77)
        + standalone_block("hiebpf-plugin", b"\xff" * 9)
        + standalone_block("mock-plugin", mock_data(samples=[(1, REALTIME + 2, 1)]).SerializeToString())
        + block(sample(3), boottime=5, realtime=REALTIME),
        "interrupted.htrace": block(sample(1), sample(2), sample(3)[:-30], length=layout.HEADER_BYTES),
        "interrupted-then-block.htrace": block(sample(1), length=layout.HEADER_BYTES) + clocked_block(sample(2)),
        "cut.htrace": whole[:-20],
        "cut-in-a-long-message.htrace": clocked_block(many)[:-100_000],
        "long-array.htrace": clocked_block(
            record(
                "mock-plugin", MockDataArr(mockdata=[mock_data(samples=[(1, REALTIME + t, t) for t in range(40_000)])])
            )
        ),
        "bad-record.htrace": clocked_block(sample(1), record("mock-plugin", b"\x12\x01\x18"), sample(3)),
        "trailing.htrace": whole + b"junk",
        "packed.dat": zlib.compress(whole),
        "split_20260101_120000_1.htrace": clocked_block(sample(1)),
        "split_20260101_120009_2.htrace": block(record("mock-plugin", mock_data(samples=[(1, REALTIME + 2, 1)]))),
        "split_20260101_120030_4.htrace": block(record("mock-plugin", mock_data(samples=[(1, REALTIME + 4, 1)]))),
        "split_20260102_080000_1.htrace": clocked_block(sample(9)),
        "padded.htrace": block(layout.RECORD.build(padded)),
        "dubai.htrace": block(record("dubai-plugin", dubai.MockDataArr(mockdata=[energy]))),
        "vendor.htrace": block(record("acme-plugin", PLAIN), record("acme-plugin2", PLAIN)),
        "on-boottime.htrace": clocked_block(record("mock-plugin", mock_data(samples=[(1, BOOTTIME + 5, 1)]))),
        "ftrace-clock.htrace": block(ftrace(clock=clocks), sample(7)),
        "odd.htrace": clocked_block(
            sample(1),
            sample(2),
            record("mock-plugin", mock_data([(1, "other")], [(1, 0, 1)], slices=[(4, REALTIME + 9, REALTIME + 5, 1)])),
            record("mock-plugin", MockData(sliceobj=[{"id": 4, "name": b"caf\xe9"}])),
        ),
        "system.htrace": block(
            record("gpu-plugin", GpuData(boottime=5, gpu_utilisation=0)),
            record("gpu-plugin", GpuData()),
            record("gpu-plugin", GpuData(gpu_data_array=[{"boottime": 7, "gpu_utilisation": 40}])),
            ftrace(
                {"timestamp": 10, "clock_set_rate": {"name": b"gpufreq", "state": 800_000_000}},
                {"timestamp": 11, "clock_set_rate": {"name": b"ddrfreq", "state": 3}},
            ),
            ftrace(
                {"timestamp": 12, "gpu_mem_total": {"pid": 44, "size": 2**33}}, {"timestamp": 13, "gpu_mem_total": {}}
            ),
        ),
    }


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("captures")
    for name, data in files().items():
        (folder / name).write_bytes(data)
    with zipfile.ZipFile(folder / "archive.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zipped", clocked_block(sample(1)))
    return folder


@pytest.fixture(scope="module", params=[None, "v52"])
def trace(request, shared_session, folder):
    bare = FIXTURES / "smartperf" / "payload.bin"
    return shared_session.convert(folder, bare, plugin="acme-plugin", sdk_payload=True, engine=request.param)


def samples_of(trace, file):
    return sorted(trace.rows(f"select counter_id, name, ts, value from sdk_counter where capture glob '*({file})'"))


def slices_of(trace, file):
    return sorted(trace.rows(f"select track_id, name, ts, dur, value from sdk_slice where capture glob '*({file})'"))


def times_of(trace, file):
    return [ts - BOOTTIME for _, _, ts, _ in samples_of(trace, file)]


def problems_of(trace, file):
    return {p.kind: p for p in trace.result.problems if f"/{file}: " in p.message}


@pytest.mark.parametrize("file", ["plain.htrace", "array-of-one.htrace", "padded.htrace", "vendor.htrace"])
def test_one_sample_and_one_slice(trace, file):
    assert samples_of(trace, file) == [(1, "busy", 1000, 42)]
    assert slices_of(trace, file) == [(1, "job", 1000, 1000, 7)]


def test_declarations_alone_and_data_that_can_pass_for_an_array(trace):
    assert samples_of(trace, "like-an-array.htrace") == [(1, "usage", 1000, 42)]
    assert trace.rows("select counter_id, plugin from gpu_counter_object where counter_name = 'b'") == [
        (2, "mock-plugin")
    ]
    declared = """select s.name, extract_arg(s.arg_set_id, 'debug.id') from slice s join track t on t.id = s.track_id
        join track p on p.id = t.parent_id where p.name glob '*(declaration-only.htrace)'"""
    assert trace.rows(declared) == [("busy", 1)]


@pytest.mark.parametrize("seed", range(10))
def test_random_messages_in_both_forms_are_exact(trace, seed):
    _, samples, slices = random_capture(seed)
    assert len(samples) > 20 and len(slices) > 20
    assert samples_of(trace, f"random-{seed}.htrace") == samples
    assert slices_of(trace, f"random-{seed}.htrace") == slices


@pytest.mark.parametrize(
    ("file", "times", "kinds"),
    [
        ("blocks.bin", [1, 2, 3], set()),
        ("packed.dat", [1, 2, 3], set()),
        ("zipped", [1], set()),
        ("interrupted-then-block.htrace", [1, 2], {"interrupted"}),
        ("trailing.htrace", [1, 2, 3], {"damaged_file"}),
        ("bad-record.htrace", [1, 3], {"damaged_record"}),
        ("cut.htrace", [1, 2], {"cut_short", "damaged_record"}),
        ("split_20260101_120000_1.htrace", [1, 2, 4], set()),
        ("split_20260102_080000_1.htrace", [9], set()),
        ("on-boottime.htrace", [5], {"clock_guessed", "undeclared"}),
        ("ftrace-clock.htrace", [7], set()),
    ],
)
def test_containers(trace, file, times, kinds):
    assert times_of(trace, file) == times
    assert set(problems_of(trace, file)) == kinds


def test_an_interrupted_capture_keeps_its_records_and_has_no_clocks(trace):
    assert [ts for _, _, ts, _ in samples_of(trace, "interrupted.htrace")] == [REALTIME + 1, REALTIME + 2]
    problems = problems_of(trace, "interrupted.htrace")
    assert problems["interrupted"].partial and not problems["clock_guessed"].partial


def test_parts_share_declarations_and_a_missing_one_is_named(trace):
    assert {name for _, name, _, _ in samples_of(trace, "split_20260101_120000_1.htrace")} == {"c"}
    assert problems_of(trace, "split_20260101_120030_4.htrace")["missing_file"].partial


def test_long_messages(trace):
    query = "select count(*), max(value), max(ts - value), min(ts - value) from sdk_counter where capture glob '*({})'"
    assert trace.rows(query.format("long-array.htrace")) == [(40_000, 39_999, BOOTTIME, BOOTTIME)]
    ((count, last, *leads),) = trace.rows(query.format("cut-in-a-long-message.htrace"))
    assert 34_000 < count == last + 1 < 35_000 and leads == [BOOTTIME, BOOTTIME]


def test_dubai_values_are_doubles(trace):
    assert slices_of(trace, "dubai.htrace") == [(3, "app_gpu", 10, 20, 2.5), (3, "app_gpu", 40, 5, 0)]
    texts = "extract_arg(arg_set_id, 'debug.start') as a, extract_arg(arg_set_id, 'debug.end') as b"
    assert trace.rows(f"select {texts} from slice where name = 'app_gpu' order by ts") == [
        ("12:00", "12:01"),
        (None, None),
    ]


def test_a_bare_payload_takes_the_named_plugin(trace):
    assert samples_of(trace, "payload.bin") == [(1, "busy", 1000, 42), (1, "busy", 3000, 0)]
    assert trace.column("select plugin from sdk_slice where capture glob '*(payload.bin)'") == ["acme-plugin"]


def test_odd_data_is_reported(trace):
    assert times_of(trace, "odd.htrace") == [1, 2]
    assert slices_of(trace, "odd.htrace") == [(4, "caf\ufffd", BOOTTIME + 9, 0, 1)]
    assert set(problems_of(trace, "odd.htrace")) == {"impossible_time", "negative_duration", "name_conflict"}


def test_gpu_load_frequency_and_memory(trace):
    assert trace.rows("""select t.name, ts, value from counter c join track t on t.id = c.track_id
        join track p on p.id = t.parent_id where p.name = 'GPU (system.htrace)' order by ts""") == [
        ("GPU frequency", 10, 800_000_000),
        ("GPU 0 memory of process 44", 12, 2**33),
        ("GPU 0 memory", 13, 0),
        ("GPU load", 5_000_000, 0),
        ("GPU load", 7_000_000, 40),
    ]


def test_smartperfs_own_tables(session):
    trace = session.convert(FRAMES)
    trace.processor.query(views())
    assert not trace.result.problems
    assert trace.rows("""select counter_name, count(*), min(ts) from counter_table
        join gpu_counter_object using (counter_id) group by counter_id""") == [
        ("ARM_Mali-TTRx_GPU_ACTIVE", 204, BOOTTIME),
        ("ARM_Mali-TTRx_FRAG_ACTIVE", 204, BOOTTIME),
    ]
    assert trace.rows("""select slice_name, value, end_ts - start_ts from slice_table
        join slice_object_table using (slice_id) order by 3 desc limit 1""") == [("Fragment jobs", 7, 22_000_000)]


def test_a_budget_thins_counters_evenly(session, tmp_path):
    rng = random.Random(0)
    samples = [(ts % 2, REALTIME + ts * 1000, rng.randrange(10**6)) for ts in range(100_000)]
    path = tmp_path / "long.htrace"
    path.write_bytes(clocked_block(record("mock-plugin", mock_data(samples=samples))))
    trace = session.convert(path, max_size="100kB")
    assert trace.path.stat().st_size <= 100_000
    (problem,) = [problem for problem in trace.result.problems if problem.kind == "budget"]
    kept = trace.rows("select counter_id, ts, value from sdk_counter")
    assert len(kept) == 100_000 - problem.count > 2000
    assert set(kept) <= {(number, ts - REALTIME + BOOTTIME, value) for number, ts, value in samples}
    assert len({(number, (ts - BOOTTIME) // 10**6) for number, ts, _ in kept}) == 200


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        (
            "a.htrace",
            block(record("cpu-plugin_config", b""), record("cpu-plugin", PLAIN), ftrace())
            + standalone_block("x", b"1"),
            "no GPU or SDK data; it holds cpu-plugin, ftrace-plugin, x. .*--plugin",
        ),
        ("a.htrace", zlib.compress(b"# tracer: nop\n"), "holds ftrace text"),
        ("a.htrace", b"", "is empty"),
        ("a.htrace", block()[:500], "cut short in the block header"),
        ("a.htrace", block(b"\xff\xff\xff\x7f", length=2**64 - 1), "cut short at byte 1,028"),
        ("a.bin", PLAIN, "--sdk-payload"),
        ("a.bin", VECTORS["array-of-one"], "--sdk-payload"),
    ],
    ids=["other plugins", "text", "empty", "cut header", "huge lengths", "bare", "bare array"],
)
def test_refusals(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(Gpu2PerfettoError, match=message):
        gpu2perfetto.convert(tmp_path / name, output=tmp_path / "out.pftrace")


@pytest.mark.parametrize("pack", [bytes, zlib.compress])
def test_a_cut_anywhere_is_reported(tmp_path, pack):
    data, path = pack(clocked_block(sample(1), record("mock-plugin", PLAIN), sample(2))), tmp_path / "cut.htrace"
    for size in range(len(data) - 150, len(data), 3):
        path.write_bytes(data[: max(size, 0)])
        try:
            problems = gpu2perfetto.convert(path, output=tmp_path / "out.pftrace").problems
        except Gpu2PerfettoError as error:
            assert "cut.htrace" in str(error)
        else:
            assert any(problem.partial for problem in problems)


def test_limits(tmp_path, monkeypatch):
    path = tmp_path / "a.htrace"
    path.write_bytes(zlib.compress(standalone_block("x", bytes(10**6))))
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 10**5)
    with pytest.raises(LimitError, match="unpacks to more than"):
        gpu2perfetto.convert(path, output=tmp_path / "out.pftrace")
    path.write_bytes(clocked_block(*(sample(1, number=number) for number in range(20))))
    monkeypatch.setattr(limits, "TRACKS", 10)
    with pytest.raises(LimitError, match="10 tracks"):
        gpu2perfetto.convert(path, output=tmp_path / "out.pftrace")


def test_info_lists_the_tracks():
    listed = run("info", FRAMES).stdout
    assert all(text in listed for text in ("ARM_Mali-TTRx_GPU_ACTIVE", "Fragment jobs", "GPU frequency", "204"))
