"""One function for each parser. It takes any bytes, and may raise only the project's own error."""

import bz2
import gzip
import io
import math
import shutil
import sqlite3
import tarfile
import zipfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from fixtures.builders import demo_kernel
from fixtures.builders.elf import code_object, incomplete_code_object
from fixtures.builders.streams import VERSIONS, Gfx9Stream, RdnaStream
from fuzz import stored_profiles
from fuzz.target import FIXTURES, Target, file_of, fixtures, scratch
from fuzz.timeline_targets import chrome_json, chrome_json_seeds
from gpu2perfetto.common.compat import zstd
from gpu2perfetto.common.options import Options
from gpu2perfetto.common.workers import Workers
from gpu2perfetto.inputs import intel, smartperf, timelines
from gpu2perfetto.inputs.amd.code import dwarf, isa
from gpu2perfetto.inputs.amd.code.elf import CodeObject
from gpu2perfetto.inputs.amd.code.library import Library
from gpu2perfetto.inputs.amd.code.program import Sources, build_program
from gpu2perfetto.inputs.amd.code.store import CodeStore
from gpu2perfetto.inputs.amd.code.walk import Walker
from gpu2perfetto.inputs.amd.decoded import batches
from gpu2perfetto.inputs.amd.decoded.index import WaveFile, read_index
from gpu2perfetto.inputs.amd.decoded.occupancy import read_occupancy
from gpu2perfetto.inputs.amd.decoded.wave_files import batch_of, read_wave
from gpu2perfetto.inputs.amd.markers import stack
from gpu2perfetto.inputs.amd.markers.decoder import Decoder, Rules
from gpu2perfetto.inputs.amd.markers.funcmap import parse_funcmap
from gpu2perfetto.inputs.amd.markers.words import Words
from gpu2perfetto.inputs.amd.results import is_results, read_results
from gpu2perfetto.inputs.amd.results.counters import measured
from gpu2perfetto.inputs.amd.sqtt import gfx9_tokens, rdna_tokens, stream
from gpu2perfetto.inputs.amd.sqtt.instrumentation import read_instrumentation
from gpu2perfetto.inputs.amd.sqtt.scanner import PADDING
from gpu2perfetto.inputs.amd.sqtt.traced import TracedCollector
from gpu2perfetto.inputs.archives import Unpacker
from gpu2perfetto.inputs.files import file_at
from gpu2perfetto.inputs.intel.zeinfo import execution_environments
from gpu2perfetto.inputs.protobuf_fields import Fields
from gpu2perfetto.inputs.smartperf.payloads import is_array
from gpu2perfetto.inputs.wrappers import Stream
from gpu2perfetto.model.code import Code, CodeRow
from gpu2perfetto.model.se_trace import NOT_RESUMED, Waves
from gpu2perfetto.pipeline import conversion, reports
from gpu2perfetto.pipeline.request import Request

DEMO = FIXTURES / "demo/ui_output_agent_4711_dispatch_1"
OPTIONS = Options(sdk_payload=True, jobs=1)


@cache
def _program():
    listing = CodeStore().code_json(file_at(DEMO / "code.json"))
    return build_program([(1, 0)], Sources(9, None, Library({}, []), listing, {}, None))


def _tokens(data: bytes, dialect) -> None:
    """The compiled decoder, and the walk of whatever it gives through the demo's code."""
    records, _ = stream.recorder(np.frombuffer(data + bytes(PADDING), np.uint8), dialect, 1)
    while records.advance():
        pass
    records.finish()
    collector = TracedCollector(records)
    collector.collect()
    traced = collector.take(only_finished=False)
    instructions = traced.tables(traced.waves)[0]
    count = np.array([len(instructions)])
    zero = np.zeros(1, np.int64)
    walker = Walker(_program(), instructions, traced.messages(traced.waves), dialect.generation, True)
    walker.walk(np.append(0, count), count, np.array([0, 1]), zero, zero)


def _gfx9_seed() -> bytes:
    built = Gfx9Stream().enable().load(1, 1 << 32).program((1 << 32) + demo_kernel.ADDRESS).launch().start(1, 0, 0)
    for step, op in enumerate((0, 0, 5, 5, 1, 7, 29, 7, 14, 6, 24, 15)):
        built.at(100 + 8 * step).issue(0, 0, 1).inst(0, 0, op).immediate(0, 0).data(1, 0, 0, 6 + step)
    built.token("INST_PC", address=99).token("PERF", count0=3).clock_sample(77).token("MISC", effect=6)
    return bytes(built.start(1, 0, 0, 66).start(1, 0, 0, 68).inst(0, 0, 7).loss().end(1, 0, 0))


def _rdna_seed(name: str) -> bytes:
    built = RdnaStream(name).enable().load(1, 1 << 32).program((1 << 32) + demo_kernel.ADDRESS).launch().start(0, 0, 1)
    for step, op in enumerate((1, 1, 10, 11, 0, 19, 5, 6, 117, 33, 79, 183 if name == "mi400" else 41, 80)):
        built.at(100 + 8 * step).token("READY", mask=2).inst(1, op).token("VALU").token("IMM", slot=1).data(0, 0, 1, 6)
    built.token("NEW_PC", slot=1, address=99).clock_sample(77).start(0, 0, 1, 66).start(0, 0, 1).end(0, 0, 1)
    return bytes(built.start(0, 0, 1, 68).token("START_EXT").loss().end(0, 0, 1))


def _rdna(data: bytes) -> None:
    _tokens(
        data, rdna_tokens.dialect(rdna_tokens.NAMES[min(max(sum(data[1:2]) * 2 % 64 + sum(data[:1]) // 128 - 2, 0), 3)])
    )


def _packets(data: bytes) -> None:
    words = np.frombuffer(data[: len(data) // 8 * 8], np.uint32).astype(np.int64).reshape(-1, 2)
    where, time = words[:, 0], np.arange(len(words))
    read_instrumentation(
        {"time": time, "queue": where >> 1 & 7, "register": 0xC342 + (where & 1), "value": words[:, 1]}
    )


def _packet_seeds() -> list[bytes]:
    words = [0x434F5200, 0x104, 4096, 0x304, 1, 0x504, 9, 4, 6, 4, 5, 0x186A0006, 0x200106]
    return [np.array([*((0, word) for word in words), (1, 5), (1, 9), (1, 1), (1, 8)], np.uint32).tobytes()]


def _instructions(data: bytes) -> None:
    code = Code.of([CodeRow(1, 0, data.decode(errors="replace"))])
    for generation in (9, 10, 11, 12):
        assert isa.decode(data, 0, generation).length >= isa.WORD_BYTES
        isa.kind_of_mnemonic(code.mnemonic(0), generation)
        code.on_chip(f"gfx{generation}", generation)
    assert len(code.blocks.target) == 1 and len(code.scratch) == len(code.bytes_per_lane) == 2


def _instruction_seeds() -> list[bytes]:
    return [seed for each in demo_kernel.assemble() for seed in (each.encoding, each.text.encode())]


def _code_object(data: bytes, lines: bool = False) -> None:
    elf = CodeObject(file_of("a.out", data))
    for entry in elf.kernel_entries[:1]:
        elf.code_at(entry)
        elf.resources(function.symbol if (function := elf.function_at(entry)) else "")
        elf.section(".sqtt_funcmap")
        if lines:
            dwarf.origins(elf, [entry])


def _code_object_seeds() -> list[bytes]:
    text = b"".join(each.encoding for each in demo_kernel.assemble()[:2])
    return [code_object(text, functions={"k": (0x1000, 16)}, descriptors={"k": {}}), incomplete_code_object(text)]


def _marker_stack(data: bytes) -> None:
    cells = np.frombuffer(data, np.uint8)
    wave = np.cumsum(cells >> 7, dtype=np.int64)
    stack.frame(wave, (cells >> 2 & 7).astype(np.int64))
    stack.pair(wave, cells & 3)


def _protobuf_fields(data: bytes) -> None:
    is_array(memoryview(data))
    fields = Fields(data)
    while fields.advance():
        pass


def _markers(data: bytes) -> None:
    """A table, a zero byte, and words."""
    text, _, rest = data.partition(b"\0")
    table = parse_funcmap(text.decode(errors="replace"))
    if value := rest[: len(rest) // 4 * 4]:
        value = np.frombuffer(value, np.uint32).astype(np.int64)
        words, one, yes = Words(), np.zeros(1, np.int64), np.ones(1, np.bool_)
        words.add(np.arange(len(value)), np.zeros_like(value), value, value >> 8 & 1)
        waves = Waves(one, one, one + 9, one, yes, yes, one + NOT_RESUMED)
        list(Decoder(words, waves, yes, one[:0], Rules([table], 12, "gfx1200", True), "words", []).markers())


def _marker_seeds() -> list[bytes]:
    tables = (
        demo_kernel.FUNCMAP,
        "M:shader_clock_bits=12;shader_clock_shift=4\nF:1:_Z1fv@a:1",
        "W:32\nP:1:addr_trace_lds_load",
    )
    return [
        table.encode() + b"\0" + np.array([4, 6, 20, 1, 0x3E00006, *range(32)], np.uint32).tobytes() for table in tables
    ]


def _folder_file(data: bytes) -> None:
    """The first byte says which file of a decoded folder the rest is."""
    file, kind = file_of("a.json", data[1:]), sum(data[:1]) % 4
    if kind == 3:
        batch_of([read_wave(file, WaveFile("", 0, 0, 0, 0), [])], np.zeros(2, np.int32), [])
    else:
        (read_index, read_occupancy, lambda file: CodeStore().code_json(file).row_of_line)[kind](file)


def _folder_seeds() -> list[bytes]:
    return [
        b'\0{"gfxip":9,"wave_filenames":{"0":{"0":{"0":{"0":["a",4,8]}}}},"shaderdata_filenames":{"0":[["b",1,2]]}}',
        b'\1{"0":[[4,1,0,0,1,1],[8,1,0,0,0,1]],"1":[29598416897],"dispatches":{"1":"k"},"occupancy_fields":null,'
        b'"events":{"0":[{"kind":"event","type":6,"time":3},{"kind":"dispatch","time":1,"kernel_id":1,"vgprs":8,'
        b'"thread_dim_x":64,"entry_point":{"address":0,"code_object_id":1}}]}}',
        b'\2{"code":[["; k",0,0,"",1,8],["s_nop 0",0,1,"a:1",1,8]],"kernels":[{"address":8,"codeobj":1,"name":"k"}]}',
        b'\3{"wave":{"cu":1,"instructions":[[4,2,0,4,1],[8,9,4,4,2]],"timeline":[[1,4],[2,8]]}}',
    ]


def _batch(data: bytes) -> None:
    """The first byte says which kind of record the rest lists."""
    file, kind = file_of("a.json", data[1:]), sum(data[:1]) % 3
    (batches.read_shaderdata, batches.read_other_simd, batches.read_samples)[kind](file, [])


def _batch_seeds() -> list[bytes]:
    return [
        b'\0{"records_schema":["time","value","cu","simd","wave_id","flags"],"records":[[4,10,1,0,0,0],[8,1,1,0,0,0]]}',
        b'\1{"wgp":1,"instructions_schema":["time","duration","category"],"instructions":[[4,1,3],[8,2,5]]}',
        b'\2{"data":[[4,1,2,3,4,0,0],[8,0,0,0,1,1,1]]}',
    ]


def _results(data: bytes) -> None:
    if is_results(file := file_of("results", data)):
        read_results([file])


def _results_seeds() -> list[bytes]:
    return [
        b"Kind,Agent_Id,Queue_Id,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp,VGPR_Count,Grid_Size_X\n"
        b'KERNEL_DISPATCH,"Agent 2",1,3,"_Z1fv",100,200,8,64\n',
        b"Node_Id,Logical_Node_Id,Agent_Type,Name,Product_Name,Wave_Front_Size\n2,2,GPU,gfx942,MI300X,64\n",
        b'{"rocprofiler-sdk-tool":[{"agents":[{"id":{"handle":9},"type":2,"name":"gfx942","logical_node_id":2}],'
        b'"code_objects":[{"code_object_id":1,"agent_id":{"handle":9},"load_delta":4096,"load_size":64}],'
        b'"kernel_symbols":[{"kernel_id":1,"kernel_name":"k.kd"}],"buffer_records":{"kernel_dispatch":[{'
        b'"start_timestamp":1,"end_timestamp":2,"dispatch_info":{"dispatch_id":1,"kernel_id":1,"agent_id":{"handle":9},'
        b'"queue_id":{"handle":1}}}]}}]}',
    ]


def _counters(data: bytes) -> None:
    """A counter file, and the figures of its dispatches."""
    for dispatches in read_results([file_of("1_counter_collection.csv", data)]).counted_apart.values():
        for chip in ("gfx942", "gfx950", "gfx1200"):
            found = measured(chip, [dispatch.counters for dispatch in dispatches])
            assert not found or all(0 <= (share or 0) <= 1 for share in (found.l2_hit_rate, found.lds_conflict_share))
            assert not found or all(0 <= (size or 0) < math.inf for size in (found.bytes_read, found.bytes_written))


def _counter_seeds() -> list[bytes]:
    return [
        b"Dispatch_Id,Agent_Id,Grid_Size,Kernel_Name,Workgroup_Size,Counter_Name,Counter_Value,Start_Timestamp,"
        b'End_Timestamp\n1,"Agent 2",64,"f(a, b)",64,TCC_HIT_sum,3.000000,100,200\n'
        b'1,"Agent 2",64,"f(a, b)",64,TCC_MISS_sum,0.00000000e+00,100,200\n2,2,64,_Z1fv,64,FETCH_SIZE,1e99,150,300\n',
        b"Dispatch_Id;Agent_Id;Kernel_Name;Counter_Name;Counter_Value\n1;2;f;WRITE_SIZE;10,625\n1;2;f;a;-nan\n",
    ]


def _database_seeds() -> list[bytes]:
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(
            """pragma page_size = 512;
            create table rocpd_info_agent(id, type, logical_index, name, extdata);
            insert into rocpd_info_agent values (1, 'GPU', 2, 'gfx942', '{"id":{"handle":9},"wave_front_size":64}');
            create table k(dispatch_id, kernel_id, name, start, end, agent_log_index, queue_id, vgpr_count, grid_x);
            insert into k values (3, 1, '_Z1fv', 100, 200, 2, 1, 8, 64);
            create view kernels as select * from k;
            create view rocpd_info_code_object as select 1 id, 1 agent_id, 4096 load_delta, 64 load_size;"""
        )
        return [database.serialize()]


def _archive(data: bytes) -> None:
    """A tar header gets its checksum, which mutation would not find."""
    mended = bytearray(data)
    for at in range(0, len(data) - tarfile.BLOCKSIZE + 1, tarfile.BLOCKSIZE):
        if data.startswith(b"ustar", at + 257):
            mended[at + 148 : at + 156] = b"%06o\0 " % tarfile.calc_chksums(data[at : at + tarfile.BLOCKSIZE])[0]
    file = file_of("a.zip", bytes(mended))
    folder = file.path.parent / "unpacked"
    folder.mkdir()
    try:
        Unpacker(folder).unpack(file.path, file.name, 0)
    finally:
        shutil.rmtree(folder)


def _archive_seeds() -> list[bytes]:
    zipped, tarred = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.writestr(zipfile.ZipInfo("a/b.att"), b"text", zipfile.ZIP_DEFLATED)
    with tarfile.open(fileobj=tarred, mode="w") as tar:
        link = tarfile.TarInfo("c")
        link.type, link.linkname = tarfile.LNKTYPE, "a/b.att"
        tar.addfile(tarfile.TarInfo(link.linkname))
        tar.addfile(link)
    return [zipped.getvalue(), tarred.getvalue()[:1024]]


def _compressed(data: bytes) -> None:
    """The stream and the unpacked copy of one file must be the same bytes."""
    file = file_of("a.gz", data)
    if file.is_compressed and not file.head.startswith(b"x"):
        assert Stream(file).take(2**30) == file.read()


def _compressed_seeds() -> list[bytes]:
    return [module.compress(b"some text " * 9) for module in (gzip, zstd, bz2)]


def _reader(package, name: str) -> Callable[[bytes], None]:
    def read(data: bytes) -> None:
        if files := package.recognise([file_of(name, data)], OPTIONS):
            package.read(files, OPTIONS, Workers(1))

    return read


def _whole(data: bytes) -> None:
    """Any file through convert and report. A stream finds the demo's code beside it."""
    code = Path(scratch().name, DEMO.name, "code.json")
    if not code.exists():
        code.parent.mkdir()
        shutil.copy(DEMO / "code.json", code)
    is_stream = data[:1] in (b"\x11", b"\x91")
    file = file_of("1_4711_shader_engine_0_1.att" if is_stream else "input", data)
    options = replace(OPTIONS, numeric_markers=True, time="ns" if len(data) % 2 else None)
    conversion.convert(Request([file.path], options), file.path.parent / "out.pftrace")
    if is_stream:
        reports.report(Request([file.path], options))


def _whole_seeds() -> list[bytes]:
    others = fixtures("timelines/*", "smartperf/payload.bin", "intel/dump/*0001.stats.json")()
    return [_gfx9_seed(), *map(_rdna_seed, VERSIONS), *_results_seeds(), *_counter_seeds(), *others]


TARGETS = {
    "gfx9": Target(lambda data: _tokens(data, gfx9_tokens.GFX9), lambda: [_gfx9_seed()], compiled=True),
    "rdna": Target(_rdna, lambda: list(map(_rdna_seed, VERSIONS)), compiled=True),
    "packets": Target(_packets, _packet_seeds, longest=256),
    "instructions": Target(_instructions, _instruction_seeds, longest=64),
    "code_object": Target(_code_object, _code_object_seeds),
    "funcmap": Target(lambda data: parse_funcmap(data.decode(errors="replace")), _marker_seeds, longest=200),
    "marker_stack": Target(_marker_stack, lambda: [bytes(range(256))], compiled=True),
    "protobuf_fields": Target(_protobuf_fields, fixtures("smartperf/*.bin"), compiled=True, longest=100),
    "folder": Target(_folder_file, _folder_seeds, compiled=True, longest=400),
    "batches": Target(_batch, _batch_seeds, compiled=True, longest=200),
    "database": Target(_results, _database_seeds, longest=2560),
    "results": Target(_results, _results_seeds, longest=600),
    "counters": Target(_counters, _counter_seeds, longest=600),
    "smartperf": Target(_reader(smartperf, "a.bin"), fixtures("smartperf/*"), longest=1400),
    "intel": Target(_reader(intel, "a.stats.json"), fixtures("intel/dump/*.json"), longest=400),
    "zeinfo": Target(
        lambda data: execution_environments(file_of("a.zeinfo", data)), fixtures("intel/dump/*.zeinfo"), longest=400
    ),
    "timelines": Target(_reader(timelines, "a"), fixtures("timelines/*")),
    "archive": Target(_archive, _archive_seeds),
    "compression": Target(_compressed, _compressed_seeds, longest=128),
    "chrome_json": Target(
        lambda data: chrome_json(file_of("a.json", data)), chrome_json_seeds, compiled=True, longest=600
    ),
    "stored_packets": Target(
        lambda data: stored_profiles.packets(file_of("a.pftrace", data)),
        stored_profiles.packet_seeds,
        compiled=True,
        longest=4096,
    ),
    "stored_values": Target(stored_profiles.values, stored_profiles.value_seeds, longest=12, slow=True),
    "dwarf": Target(lambda data: _code_object(data, lines=True), fixtures("code-objects/*.o"), longest=8192),
    "markers": Target(_markers, _marker_seeds, compiled=True, longest=400),
    "whole": Target(_whole, _whole_seeds, compiled=True, longest=1200, slow=True),
}
