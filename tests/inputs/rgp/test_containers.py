import gzip
from dataclasses import replace

import pytest

import gpu2perfetto
from fixtures.builders.rgp import network
from fixtures.builders.rgp_containers import chunk, chunk_list, chunks_of, rdf_chunks_of, rdf_file
from gpu2perfetto.inputs.rgp import chunk_layout as layout
from gpu2perfetto.inputs.rgp import rdf_layout
from gpu2perfetto.inputs.rgp.chunk_layout import ChunkType
from tests.harness import packets, run
from tests.inputs.rgp.reading import Read, in_order

SUBMISSION = network(layers=1, workgroups=8)
PROFILE = SUBMISSION.profile()
CHUNKS, RDF_CHUNKS = chunks_of(PROFILE), rdf_chunks_of(PROFILE)
NAMES = ["norm", "query", "key", "softmax", "feed forward"]


def traced(folder, data, name="app.rgp"):
    """What convert writes of a file. The notes name the input, so all have the same name."""
    (folder / name).write_bytes(data)
    gpu2perfetto.convert(folder / name, output=folder / "out.pftrace")
    return packets(folder / "out.pftrace")[:-1]  # the last is the digest of the input


def with_chunk(chunk_type, replacement):
    return chunk_list([replacement if each[0] == chunk_type else each for each in CHUNKS])


def test_every_way_to_store_a_profile_gives_the_same_trace(tmp_path):
    cpu_ticks = replace(
        PROFILE,
        cpu_hz=10**7,
        clock_pair=(PROFILE.clock_pair[0] // 100, PROFILE.clock_pair[1]),
        queue_events=[(*event[:2], event[2] // 100, *event[3:]) for event in PROFILE.queue_events],
    )
    forms = {
        "streams first, as AMD's driver and tinygrad have them": chunk_list(CHUNKS[8:] + CHUNKS[:8]),
        "an unknown chunk of odd size": chunk_list([chunk(77, body=b"abc"), *CHUNKS]),
        "RDF": rdf_file(RDF_CHUNKS),
        "RDF with Zstandard": rdf_file(RDF_CHUNKS, compressed=True),
        "a CPU clock of 10 MHz": chunk_list(chunks_of(cpu_ticks)),
        "the same in RDF": rdf_file(rdf_chunks_of(cpu_ticks)),
    }
    expected = traced(tmp_path, chunk_list(CHUNKS))
    assert [name for name, data in forms.items() if traced(tmp_path, data) != expected] == []


def test_a_compressed_file_and_one_with_no_suffix(tmp_path):
    for name, data in (("app.rgp.gz", gzip.compress(chunk_list(CHUNKS))), ("profile", rdf_file(RDF_CHUNKS))):
        (tmp_path / name).write_bytes(data)
        result = gpu2perfetto.convert(tmp_path / name, output=tmp_path / "out.pftrace")
        assert [capture.kernel for capture in result.captures] == NAMES


def test_a_file_that_is_cut_short_keeps_its_whole_chunks(tmp_path):
    read = Read(tmp_path, chunk_list(CHUNKS[:-1])[:-100])
    assert read.names == NAMES and read.waves == in_order(wave for wave in SUBMISSION.waves if wave.se == 0)
    assert f"is cut short in the chunk at byte {len(chunk_list(CHUNKS[:-2])):,}" in read.problems["cut_short"].cause
    assert run("convert", tmp_path, "--strict", cwd=tmp_path).returncode == 1


@pytest.mark.parametrize(
    ("chunk_type", "head", "fields", "cause"),
    [
        (ChunkType.LOAD_EVENTS, layout.TABLE, {"count": 2**32 - 1, "record_size": 40}, "records need 171,798,691,800"),
        (ChunkType.PIPELINES, layout.TABLE, {"count": 2**32 - 1, "record_size": 0}, "records have 0 bytes"),
        (ChunkType.CODE_OBJECTS, layout.TABLE, {"count": 2**32 - 1}, "code object 1 does not fit"),
        (ChunkType.QUEUE_EVENTS, layout.QUEUE_TABLES, {"events": 2**31}, "records need"),
        (ChunkType.NAMED_COUNTERS, layout.NAMED_COUNTERS, {"body": 44, "samples": 2**32 - 1}, "before its counters do"),
        (ChunkType.NAMED_COUNTERS, layout.NAMED_COUNTERS, {"body": 44, "groups": 2**32 - 1}, "claims to have 0 bytes"),
    ],
)
def test_a_count_that_lies_costs_only_its_chunk(tmp_path, chunk_type, head, fields, cause):
    read = Read(tmp_path, with_chunk(chunk_type, chunk(chunk_type, head, fields)))
    assert read.waves == in_order(SUBMISSION.waves) and cause in read.problems["damaged_record"].cause


def test_a_damaged_stream_or_elf_file_leaves_the_rest(tmp_path):
    loads = [PROFILE.loads[0]._replace(elf=b"\x7fELF" + bytes(60)), *PROFILE.loads[1:]]
    read = Read(
        tmp_path, chunk_list(chunks_of(replace(PROFILE, loads=loads, streams=PROFILE.streams | {1: bytes(64)})))
    )
    assert read.names == NAMES and read.pcs("norm") == {None} and None not in read.pcs("query")
    assert read.problems["unusable_file"].file.endswith("(SE 1)") and "code_unusable" in read.problems
    assert "has no code for the shader at 0x800000000000" in read.problems["no_code"].cause


def test_an_rdf_chunk_outside_the_file_and_a_full_buffer(tmp_path):
    full = rdf_layout.SQTT_DATA.build({"se": 7, "format": 11, "buffer_size": len(PROFILE.streams[0])})
    data = rdf_file([*RDF_CHUNKS, ("SqttData", full, PROFILE.streams[0])])
    entry = {"name": b"QueueEvent".ljust(16, b"\0"), "data_offset": 2**40, "data_size": 2**60}
    header = rdf_layout.FILE_HEADER.parse(data)
    header.index_size += rdf_layout.INDEX_ENTRY.sizeof()
    read = Read(tmp_path, rdf_layout.FILE_HEADER.build(header) + data[32:] + rdf_layout.INDEX_ENTRY.build(entry))
    assert read.names == NAMES and "damaged QueueEvent chunk" in read.problems["damaged_record"].cause
    assert "SE 7 fills its buffer" in read.problems["cut_short"].cause


REFUSED = {
    "gfx8": (chunk_list(chunks_of(replace(PROFILE, format=5))), "is from a gfx8 GPU"),
    "memory": (rdf_file([("DDEvent", b"", b""), ("RmtData", b"", b"x")]), "a memory trace of Radeon Memory Visualizer"),
    "rays": (rdf_file([("RawAccelStruct", b"", b"x")]), "Radeon Raytracing Analyzer"),
    "crash": (rdf_file([("DDEvent", b"", b"x")]), "a crash dump of Radeon GPU Detective"),
    "other": (rdf_file([("Something", b"", b"x")]), "holds no thread trace; its chunks are: Something"),
    "no index": (rdf_file(RDF_CHUNKS)[:-10], "lack the index"),
    "no stream": (chunk_list(CHUNKS[:9])[:-1], "holds no usable thread trace: is cut short"),
    "header": (chunk_list([])[:20], "it has 20 of a header's 56 bytes"),
    "foreign": (b"RealArcade", "is not a Radeon GPU Profiler file"),
    "empty": (b"", "is empty"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_file_and_the_cause(tmp_path, name):
    data, cause = REFUSED[name]
    with pytest.raises(gpu2perfetto.Gpu2PerfettoError) as refusal:
        traced(tmp_path, data)
    assert str(refusal.value).startswith(f"{tmp_path / 'app.rgp'}: ") and cause in str(refusal.value)


def test_one_bad_file_does_not_spoil_a_folder(tmp_path):
    read = Read(tmp_path, b"", SUBMISSION)
    assert read.names == NAMES and read.problems["unusable_file"].file.endswith("app_submit9.rgp")
