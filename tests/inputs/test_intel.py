"""Intel's kernel statistics, alone and on the timelines that show their kernels run."""

import gzip
import json

import pytest

import gpu2perfetto
from fixtures.builders.intel import (
    EPOCH_US,
    PROGRAM,
    SYCL_NAME,
    SYCL_SYMBOL,
    core,
    pytorch,
    unitrace,
    write_json,
    write_statistics,
    write_zeinfo,
)
from gpu2perfetto.common.errors import Gpu2PerfettoError
from gpu2perfetto.model.matching import Matcher
from gpu2perfetto.model.timelines import KernelLaunch
from tests.harness import FIXTURES, run
from tests.inputs.test_finding import inputs_of

DUMP = FIXTURES / "intel" / "dump"
SHAPE = " {4; 1; 1} {64; 1; 1}]"
VERBOSE = {"BCNum": 3, "avgNeighbors": 12.5, "maxRP": 771}
SENDS = {"src0": [1, 2], "src1": [], "dest": [4, 4]}
UNKNOWN = {"numFuture": 5, "isFuture": True, "nested": {"a": [1]}, "simd": "theirs", "huge": 2**64 - 1}


def tries(folder, *spills, simd=(32, 32)):
    for retry, spill in enumerate(spills):
        fields = core(retry, GRFSpillSize=spill, numGRFSpillFill=spill)
        write_statistics(folder, folder.name, fields, 1, simd[retry], retry if simd[0] == simd[1] else 0)
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("statistics")
    write_json(root / "a.stats.json", {"shape_a": core(2**64 - 1)})
    write_json(root / "b.stats.json", {"shape_b": [core(2), VERBOSE]})
    write_json(root / "b-early.stats.json", {"shape_b_early": [core(3), {}]})
    write_json(root / "c.stats.json", [core("007") | VERBOSE | {"name": "shape_c", "avgNeighbors": 12}])
    write_json(root / "d.stats.json", [core(5) | {"name": "shape_d"}, SENDS])
    write_json(root / "renamed.txt", [core() | UNKNOWN | {"name": "unknown", "binaryHash": 2**63 + 1}])
    edited = json.dumps([core() | {"name": "caf?"}], indent="\t").replace("\n", "\r\n")
    (root / "edited.stats.json").write_bytes(b"\xef\xbb\xbf" + edited.encode().replace(b"?", b"\xe9"))
    write_json(root / "webpack.stats.json", {"assets": []})
    (root / f"{PROGRAM}_simd8_cut.stats.json").write_text('[{"GRFSpillSize": 0, "binar')

    write_zeinfo(tries(root / "retry_kept", 500, 0), {"retry_kept": (32, 0)})
    write_zeinfo(tries(root / "first_kept", 500, 2000), {"first_kept": (32, 500)})
    write_zeinfo(tries(root / "width_kept", 0, 0, simd=(8, 16)), {"width_kept": (8, 0)})
    write_zeinfo(tries(root / "stale", 500, 0), {"stale": (16, 0)})
    write_zeinfo(tries(root / "true", 0, 64), {"true": (32, 0)})
    (tries(root / "bad_yaml", 500, 0) / f"{PROGRAM}.zeinfo").write_text("kernels: [")
    tries(root / "no_zeinfo", 500, 2000)
    tries(root / "two_widths", 0, 0, simd=(8, 16))
    return root


@pytest.fixture(scope="module", params=[None, "v52"])
def alone(request, shared_session, folder):
    return shared_session.convert(folder, engine=request.param)


def statistics_of(trace, name):
    return dict(trace.rows(f"select key, value || '' from visa_statistic where name = '{name}'"))


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("shape_a", core(2**64 - 1)),
        ("shape_b", core(2) | VERBOSE),
        ("shape_b_early", core(3)),
        ("shape_c", core("007") | VERBOSE | {"avgNeighbors": 12}),
        ("shape_d", core(5) | {key: json.dumps(lengths) for key, lengths in SENDS.items()}),
        ("caf\ufffd", core()),
    ],
)
def test_every_shape_key_for_key(alone, name, fields):
    assert alone.rows(f"select {', '.join(fields)} from visa_kernel where name = '{name}'") == [tuple(fields.values())]
    assert statistics_of(alone, name).keys() == fields.keys()
    assert alone.rows(f"select simd, retry, kept from visa_kernel where name = '{name}'") == [(None, None, 1)]


def test_unknown_keys_are_kept(alone):
    statistics = statistics_of(alone, "unknown")
    assert statistics["binaryHash"] == str(2**63 + 1)
    assert {key: statistics[key] for key in statistics.keys() - core().keys()} == {
        "numFuture": "5",
        "isFuture": "1",
        "nested": '{"a": [1]}',
        "statistic simd": "theirs",
        "huge": str(2**64 - 1),
    }


@pytest.mark.parametrize(
    ("name", "kept", "evidence", "kinds"),
    [
        ("retry_kept", [0, 1], "zeinfo", set()),
        ("first_kept", [1, 0], "zeinfo", set()),
        ("width_kept", [1, 0], "zeinfo", set()),
        ("true", [1, 0], "zeinfo", set()),
        ("no_zeinfo", [0, 1], "assumed", {"kept_assumed"}),
        ("bad_yaml", [0, 1], "assumed", {"kept_assumed", "unusable_file"}),
        ("stale", [None, None], None, {"kept_unknown"}),
        ("two_widths", [None, None], None, set()),
    ],
)
def test_kept_or_discarded(alone, name, kept, evidence, kinds):
    rows = alone.rows(f"select kept, kept_by from visa_kernel where name = '{name}' order by retry, simd")
    assert rows == [(each, evidence) for each in kept]
    assert {problem.kind for problem in alone.result.problems if f"/{name}/" in problem.message} == kinds


def test_entries_are_labelled_and_equally_wide(alone):
    entries = "from visa_kernel as v join slice as s on s.id = v.slice_id"
    assert alone.column(f"select distinct s.dur {entries}") == [1000]
    assert alone.column(f"select s.name {entries} where v.name = 'retry_kept' order by retry") == [
        "retry_kept SIMD32 (discarded): 30 of 128 registers, spills 500 bytes",
        "retry_kept SIMD32 retry 1: 30 of 128 registers",
    ]


@pytest.mark.parametrize("spelling", [float, str])
def test_counts_that_a_script_respelled_keep_their_values(session, tmp_path, spelling):
    fields = core(GRFSpillSize=500, numGRFSpillFill=4)
    respelled = {key: spelling(value) for key, value in fields.items() if isinstance(value, int)}
    write_statistics(tmp_path / "dump", "k", fields | respelled, 1)
    trace = session.convert(tmp_path / "dump")
    assert trace.column("select s.name from visa_kernel as v join slice as s on s.id = v.slice_id") == [
        "k SIMD32: 30 of 128 registers, spills 500 bytes"
    ]


@pytest.mark.parametrize("value", ["n/a", 2.5, True, [500]])
def test_a_count_that_is_no_whole_number_is_named(tmp_path, value):
    write_statistics(tmp_path / "dump", "k", core(GRFSpillSize=value), 1)
    with pytest.raises(Gpu2PerfettoError, match=r"GRFSpillSize is .* in place of a whole number"):
        gpu2perfetto.convert(tmp_path / "dump", output=tmp_path / "out.pftrace")


def test_a_cut_file_is_named_and_another_tools_is_ignored(alone):
    (message,) = [
        problem.message for problem in alone.result.problems if problem.partial and ".json" in problem.message
    ]
    assert "_cut.stats.json: is cut short" in message


@pytest.fixture(scope="module")
def timed(shared_session, tmp_path_factory):
    root = tmp_path_factory.mktemp("run")
    write_statistics(root, SYCL_SYMBOL, core(1, numGRFUsed=25), 1)
    write_statistics(root, "spills", core(2, numGRFUsed=128, GRFSpillSize=900), 2)
    write_statistics(root, "spills", core(3, numGRFUsed=120, GRFSpillSize=64), 2, retry=1)
    write_statistics(root, "widths", core(4, numGRFUsed=40), 3, simd=8)
    write_statistics(root, "widths", core(5, numGRFUsed=80), 3, simd=16)
    write_statistics(root, "_Z4takeRA4_f", core(6, numGRFUsed=11), 4)
    for program, differs in ((PROGRAM, 7), ("OCL_asmffffffffffffffff", 8)):
        write_statistics(root, "twice", core(differs), 5, program=program)
        write_statistics(root, "same", core(9, numGRFUsed=33), 6, program=program)
    runs = [
        (f"{SYCL_NAME}[SIMD32{SHAPE}", 100, 10),
        (f"Tile #1: spills[SIMD32{SHAPE}", 110, 20.5),
        (f"widths[SIMD8{SHAPE}", 125, 15),
        (f"widths[SIMD16{SHAPE}", 200, 1),
        (f"widths[SIMD_ANY{SHAPE}", 210, 1),
        (f"take(float (&) [4]){SHAPE}", 220, 1),
        (f"twice[SIMD32{SHAPE}", 230, 1),
        (f"same[SIMD32{SHAPE}", 240, 1),
        (f"library_gemm[SIMD16{SHAPE}", 250, 1),
        ("zeCommandListAppendMemoryCopy(H2D)[4096]", 260, 1),
    ]
    (root / "unitrace.json").write_text(json.dumps(unitrace(runs))[:-40])
    calls = [("zeCommandQueueSynchronize", 300), ("_Z4takeRA4_f", 310)]
    events = [{"ph": "M", "name": "start_time", "pid": "9", "args": {"start_time": "5"}}]
    events += [{"ph": "X", "pid": "9", "tid": "0x1f", "name": name, "ts": ts, "dur": 2} for name, ts in calls]
    (root / "onetrace.json").write_text("[\n" + "".join(f"{json.dumps(event)},\n" for event in events))
    xpu = {"deviceProperties": ["x" * 5000]} | pytorch([(SYCL_NAME, 400.125, 2.001)])
    (root / "xpu.pt.trace.json.gz").write_bytes(gzip.compress(json.dumps({"schemaVersion": 1} | xpu).encode()))
    write_json(root / "rocm.json", pytorch([("only_lies_here", 1, 1)], xpu=False))
    return shared_session.convert(root)


def test_each_run_carries_its_statistics(timed):
    keys = ", ".join(f"extract_arg(arg_set_id, 'debug.{key}') as {key}" for key in ("id", "binaryHash", "numGRFUsed"))
    assert timed.rows(f"select {keys} from slice where category = 'gpu_op' order by ts") == [
        ("1", "1", 25),
        ("2", "3", 120),
        ("3", "4", 40),
        ("4", "5", 80),
        ("5", None, None),
        ("6", "6", 11),
        ("7", None, None),
        ("8", "9", 33),
        ("9", None, None),
        ("10", None, None),
    ]
    assert timed.rows(f"select ts, dur, {keys} from slice where category = 'kernel'") == [
        (EPOCH_US * 1000 + 400_125, 2001, None, "1", 25)
    ]
    assert timed.rows(f"select ts, {keys} from slice where name = '_Z4takeRA4_f'") == [(310_000, None, "6", 11)]


def test_counters_show_the_highest_of_the_kernels_that_run(timed):
    def levels(key):
        return timed.rows(f"""select (ts - {EPOCH_US * 1000}) / 1000.0 as us, value from counter c join track t
            on t.id = c.track_id where t.name glob '*({key})' and us between 0 and 150 order by ts""")

    assert levels("numGRFUsed") == [(100, 25), (110, 120), (125, 120), (130.5, 40), (140, 0)]
    assert levels("GRFSpillSize") == [(100, 0), (110, 64), (125, 64), (130.5, 0), (140, 0)]


def test_it_says_what_matched_nothing_or_several(timed):
    def causes(kind):
        return [problem.message.partition(".json: ")[2] for problem in timed.result.problems if problem.kind == kind]

    assert causes("unmatched_kernel") == ["no statistics match 1 kernel: library_gemm (SIMD16)"]
    widths, twice = causes("ambiguous_kernel")
    assert (
        widths.startswith("widths matches 2 files") and "simd8_entry_0003" in widths and "simd16_entry_0003" in widths
    )
    assert twice.startswith("twice (SIMD32) matches 2 files")


def test_only_unitrace_is_cut_short_and_entries_take_no_time(timed):
    assert ["unitrace.json: is cut short" in p.message for p in timed.result.problems if p.partial] == [True]
    assert timed.column("select distinct dur from visa_kernel v join slice s on s.id = v.slice_id") == [0]
    assert timed.value("select count(*) from visa_kernel") == 10


def test_the_zeinfo_is_found_beside_named_files(tmp_path):
    result = gpu2perfetto.convert(*sorted(DUMP.glob("*.json")), output=tmp_path / "out.pftrace")
    assert not result.problems


def test_the_kernel_filter(tmp_path):
    output = tmp_path / "out.pftrace"
    (problem,) = gpu2perfetto.convert(FIXTURES / "intel", output=output, kernel="::VectorAdd").problems
    assert problem.message.endswith("app.4711.json: --kernel does not apply to a timeline")
    listed = run("info", "--json", DUMP, "--kernel", "::VectorAdd").stdout
    assert SYCL_SYMBOL in listed and "stencil" not in listed
    with pytest.raises(Gpu2PerfettoError, match=r"--kernel absent matches none of .*matmul_tiled, stencil"):
        gpu2perfetto.convert(DUMP, output=output, kernel="absent")


@pytest.mark.parametrize(
    "document", [[], {"k": {"numGRFUsed": 1}}, [core()], {"k": core(numGRFUsed=None)}, "text", {"k": [[core()]]}]
)
def test_other_json_is_refused(tmp_path, document):
    with pytest.raises(Gpu2PerfettoError, match=r"k\.stats\.json: is not vISA statistics"):
        gpu2perfetto.convert(write_json(tmp_path / "k.stats.json", document), output=tmp_path / "out.pftrace")


def test_info_points_out_spills():
    listed = run("info", FIXTURES / "intel", env={"COLUMNS": "200"}).stdout
    assert "1 kernel with spills" in listed
    assert ["no" in line.split() for line in listed.splitlines() if "spills 5,280 bytes" in line] == [True]
    assert ["yes" in line.split() for line in listed.splitlines() if "spills 1,024 bytes" in line] == [True]


def write_assembly(folder, name, entry, *lines, retry=""):
    header = [f"kernel {name}", "platform XE2", "thread_config numGRF=128, numAcc=4, numSWSB=16", *lines]
    text = "".join(f"//.{line}\r\n" for line in header) + "\r\n//.declare r (0)\r\n        nop\r\n"
    (folder / f"{PROGRAM}{retry}_simd16_entry_{entry:04}.asm").write_bytes(text.encode())


def test_a_dump_with_no_statistics_gives_what_its_other_files_state(tmp_path, session):
    spilled = "spill size 3072", "spill GRF est. ref count 168", "spill flag store 3", "spill flag load 6"
    write_assembly(tmp_path, "heavy", 1, "instCount 3469", *spilled)
    write_assembly(tmp_path, "heavy", 1, "instCount 3000", "GRF count 120", retry="_1")
    write_zeinfo(tmp_path, {"heavy": (16, 0), "no_assembly": (32, 640)})
    write_json(tmp_path / "app.1.json", unitrace([(f"no_assembly[SIMD32{SHAPE}", 30, 60)]))
    trace = session.convert(tmp_path, strict=True)
    columns = "simd, retry, kept, numGRFUsed, numGRFTotal, numThreads, numAsmCount, GRFSpillSize, numGRFSpillFill"
    assert trace.rows(f"select name, {columns}, numCycles, binaryHash from visa_kernel order by name, retry") == [
        ("heavy", 16, 0, 0, None, 128, None, 3469, 3072, 168, None, None),
        ("heavy", 16, 1, 1, 120, 128, 8, 3000, 0, None, None, None),
        ("no_assembly", 32, None, 1, None, 128, 8, None, 640, None, None, None),
    ]
    assert [(problem.kind, problem.count) for problem in trace.result.problems] == [("no_statistics", 3)]
    assert trace.column("select name from counter_track") == ["Spill size (GRFSpillSize)"]


@pytest.mark.parametrize(("stack_calls", "spills"), [(False, True), (True, None), (None, None)])
def test_scratch_memory_with_no_counts_is_spills_only_without_a_call_stack(tmp_path, stack_calls, spills):
    write_assembly(tmp_path, "k", 1, "instCount 100", "spill size 640")
    if stack_calls is not None:
        zeinfo = write_zeinfo(tmp_path, {"k": (16, 640)})
        more = "\n      has_stack_calls: true" if stack_calls else ""
        zeinfo.write_text(zeinfo.read_text().replace("execution_env:", f"execution_env:{more}"))
    assert [compilation.spills for compilation in inputs_of(tmp_path).sources] == [spills]


def test_statistics_count_for_more_than_the_other_files_even_when_renamed(tmp_path):
    write_assembly(tmp_path, "k", 1, "instCount 50")
    write_zeinfo(tmp_path, {"k": (16, 0)})
    statistics = write_statistics(tmp_path, "k", core(), 1, simd=16)
    for name in (statistics.name, "renamed.json"):
        statistics.rename(tmp_path / name)
        inputs = inputs_of(tmp_path)
        assert ([each.usage.static_cycles for each in inputs.sources], inputs.problems) == ([120], [])


def test_one_kernel_in_two_programs_with_no_hash_is_ambiguous(tmp_path):
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
        write_zeinfo(tmp_path / folder, {"k": (16, 0)})
    assert len(Matcher(inputs_of(tmp_path).sources).candidates(KernelLaunch("k", 16))) == 2
