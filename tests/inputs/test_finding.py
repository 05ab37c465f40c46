"""Whatever lies under the paths is read, plainly not ours, or named in a warning; compressed or not."""

import bz2
import gzip
import io
import json
import lzma
import os
import shutil
import tarfile
import zipfile

import pytest

import gpu2perfetto
from gpu2perfetto import Gpu2PerfettoError
from gpu2perfetto.common import limits
from gpu2perfetto.common.compat import zstd
from gpu2perfetto.inputs.archives import Unpacker
from gpu2perfetto.inputs.files import find_files
from gpu2perfetto.pipeline.request import Request
from tests.harness import DEMO, DEMO_FOLDER, FIXTURES
from tests.inputs.amd.test_results import AGENT_INFO, KERNEL_TRACE, RUN, results_db, results_json, table
from tests.inputs.test_files import WAVE_FILE, contents, survivors

PACKERS = {".gz": gzip.compress, ".zst": zstd.compress, ".xz": lzma.compress, ".bz2": bz2.compress}
STREAM = "host/100_4711_shader_engine_0_1.att"


def inputs_of(*paths, **options):
    with Request.of(paths, options).opened() as opened:
        return opened.inputs


def packed(path, suffix):
    copy = path.with_name(path.name + suffix)
    copy.write_bytes(PACKERS[suffix](path.read_bytes()))
    path.unlink()
    return copy


def zipped(name, data):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
    return stream.getvalue()


@pytest.fixture(scope="module")
def clean():
    return contents(DEMO)


@pytest.mark.parametrize("suffix", PACKERS)
def test_every_file_of_a_capture_may_be_compressed(suffix, demo_copy, clean):
    for path in [path for path in demo_copy.rglob("*") if path.is_file()]:
        packed(path, suffix)
    assert contents(demo_copy) == contents(demo_copy, from_="raw") == clean
    assert [(c.form, c.gpu.name, c.dispatch) for c in inputs_of(demo_copy).captures] == [("decoded", "gfx942", 1)]
    assert contents(demo_copy / (STREAM + suffix)) == clean[:1]


def test_one_stream_compressed_and_another_in_both_forms(demo_copy, clean):
    packed(demo_copy / STREAM, ".gz")
    other = demo_copy / STREAM.replace("_0_", "_1_")
    other.with_suffix(".att.zst").write_bytes(zstd.compress(other.read_bytes()))
    assert contents(demo_copy, from_="raw") == clean


def test_a_compressed_code_object_that_an_option_names(demo_copy):
    shutil.rmtree(demo_copy / DEMO_FOLDER.name)
    code_object = packed(next(demo_copy.rglob("*.out")).rename(demo_copy.parent / "kernel.hsaco"), ".zst")
    assert inputs_of(demo_copy, code_object=[code_object]).captures[0].kernel.startswith("tiled_matmul")


@pytest.mark.parametrize("suffix", [".gz", ".zst"])
@pytest.mark.parametrize("form", ["results.db", "results.json", "kernel_trace.csv"])
def test_compressed_results(tmp_path, form, suffix):
    data = {"results.db": results_db(), "results.json": results_json(), "kernel_trace.csv": table(KERNEL_TRACE)}[form]
    for name, content in {form: data, "agent_info.csv": table(AGENT_INFO)}.items():
        (tmp_path / f"1_{name}{suffix}").write_bytes(PACKERS[suffix](content))
    (trace,) = inputs_of(tmp_path).kernel_traces
    assert (trace.dispatches, trace.gpus, trace.file) == (RUN.dispatches, RUN.gpus, f"{tmp_path}/1_{form}{suffix}")


@pytest.mark.parametrize("name", ["demo.tar.zst", "demo.tzst", "download"])
def test_a_tar_archive_with_zstd(tmp_path, name, clean):
    archive = packed(tmp_path / shutil.make_archive(str(tmp_path / "a"), "tar", DEMO), ".zst")
    assert contents(archive.rename(tmp_path / name)) == clean


def test_damaged_compression_is_named_as_the_cause(demo_copy):
    stream = packed(demo_copy / STREAM, ".gz")
    os.truncate(stream, stream.stat().st_size - 4)
    assert survivors(demo_copy, "0_1.att.gz: its compressed data is cut short", from_="raw") == (48, 8432)
    stream.write_bytes(b"\x1f\x8b\x08" + bytes(20))
    assert survivors(demo_copy, "0_1.att.gz: its compressed data is damaged", from_="raw") == (24, 4216)


def test_a_compressed_file_past_the_limit_is_refused(demo_copy, monkeypatch):
    packed(demo_copy / DEMO_FOLDER.name / WAVE_FILE, ".zst")
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1000)
    with pytest.raises(Gpu2PerfettoError, match=f"{WAVE_FILE}.zst: unpacks to more than the limit of 1,000 bytes"):
        gpu2perfetto.info(demo_copy)


def test_links_are_followed_and_each_folder_is_read_once(tmp_path):
    job = tmp_path / "job"
    shutil.copytree(DEMO, job / "rank0")
    shutil.copytree(DEMO, tmp_path / "elsewhere")
    shutil.copytree(DEMO, tmp_path / "another job")
    links = {"rank1": tmp_path / "elsewhere", "latest": "rank0", "up": "..", "rank0/here": ".", "rank1/back": job}
    for name, target in links.items():
        (job / name).symlink_to(target)
    inputs = inputs_of(job)
    assert ([capture.run for capture in inputs.captures], inputs.problems) == (
        [f"{job}/rank0/host", f"{job}/rank1/host"],
        [],
    )


@pytest.mark.parametrize("name", ["host/100_4711_shader_engine_2_1.att", "rank1", "rank1.tar.gz", "1_results.db"])
def test_a_link_to_nothing_is_named(demo_copy, name):
    (demo_copy / name).symlink_to("/nowhere/at/all")
    assert survivors(demo_copy, f"{name}: is a link to nothing") == (48, 8432)


def test_an_unreadable_folder_or_file_is_named(demo_copy, monkeypatch):
    def refusing(path, real=os.scandir):
        if str(path).endswith("rank1"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    (demo_copy / "rank1").mkdir()
    (demo_copy / "trace.json").touch()
    monkeypatch.setattr(os, "scandir", refusing)  # since permissions do not bind root
    monkeypatch.setattr(os, "access", lambda path, mode: not str(path).endswith("trace.json"))
    assert survivors(demo_copy, "rank1: the folder cannot be read: Permission denied") == (48, 8432)
    assert survivors(demo_copy, "trace.json: cannot be read: Permission denied") == (48, 8432)


def sparse_tar():
    member = tarfile.TarInfo("disk.img")
    member.pax_headers = {"GNU.sparse.size": str(10**11), "GNU.sparse.map": "0,0"}
    return member.tobuf(tarfile.PAX_FORMAT) + bytes(1024)


def nested_zip(depth):
    return zipped("inner.zip", nested_zip(depth - 1)) if depth else zipped("notes.txt", "nothing")


@pytest.mark.parametrize(
    ("name", "data", "is_mentioned"),
    [
        ("disk.tar", sparse_tar(), True),
        ("nested.zip", nested_zip(5), True),
        ("photos.zip", zipped("a.jpg", bytes(999))[:60], True),
        ("escapes.zip", zipped("../a.jpg", "x"), True),
        ("backup.7z", b"7z\xbc\xaf\x27\x1c" + bytes(600), True),
        ("rocm.tar.sha256", b"0123abcd  rocm.tar\n", False),
        ("core.gz", gzip.compress(bytes(10**6)), False),
        ("broken.gz", b"\x1f\x8b\x08" + bytes(20), False),
        ("startup.att", b"movl %eax, %ebx\n", False),
        ("site/filenames.json", b'["a.png"]', False),
        ("site/code.json", b'{"code": 200}', False),
        ("libm.so.6", None, False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_ours_harms_nothing(demo_copy, tmp_path, name, data, is_mentioned):
    (demo_copy / name).parent.mkdir(exist_ok=True)
    (demo_copy / name).write_bytes(data) if data else (demo_copy / name).symlink_to("/nowhere")
    result = gpu2perfetto.convert(demo_copy, output=tmp_path / "out", strict=True, from_="raw")
    assert [capture.instructions for capture in result.captures] == [8432]
    assert [(p.kind, name in p.message) for p in result.problems] == [("archive_left_out", True)] * is_mentioned


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_a_damaged_archive_of_traces_in_a_folder_is_partial(demo_copy, kind):
    archive = shutil.make_archive(str(demo_copy / "rank1"), kind, DEMO / "host")
    os.truncate(archive, os.path.getsize(archive) // 2)
    survivors(demo_copy, f"{archive}: the archive is damaged")


def test_a_timeline_in_a_decoded_folder_is_read_and_a_source_file_is_not(demo_copy):
    for name in ("app.json", "source_3_config.json"):
        shutil.copy(FIXTURES / "intel/app.4711.json", demo_copy / DEMO_FOLDER.name / name)
    assert [os.path.basename(source.file) for source in inputs_of(demo_copy).sources] == ["app.json"]


def test_a_wave_file_may_have_any_name_that_the_index_gives(demo_copy, clean):
    folder = demo_copy / DEMO_FOLDER.name
    (folder / WAVE_FILE).rename(folder / "first.json")
    index = json.loads((folder / "filenames.json").read_text().replace(WAVE_FILE, "first.json"))
    (folder / "filenames.json").write_text(json.dumps(index))
    assert contents(folder) == clean


def test_every_unusable_stream_is_named(tmp_path):
    names = [f"5_1_shader_engine_{se}_1.att" for se in range(3)]
    for name, data in zip(names, [b"", bytes(120), b"version https://git-lfs.github.com/spec/v1\n"], strict=True):
        (tmp_path / name).write_bytes(data)
    with pytest.raises(Gpu2PerfettoError, match=r"(?s)0_1.att: is empty.*1_1.att: holds only zeros.*2_1.att: is a Git"):
        gpu2perfetto.info(tmp_path)


def test_the_folders_of_unwanted_dispatches_are_not_listed(tmp_path):
    for number in (1, 2):
        shutil.copytree(DEMO_FOLDER, tmp_path / f"ui_output_agent_4711_dispatch_{number}")
    files = find_files([tmp_path], Unpacker(tmp_path), dispatches={2})
    assert [file.basename for file in files if file.folder.name.endswith("_1")] == ["filenames.json"]
    assert contents(tmp_path, dispatch=2) == contents(tmp_path)[2:]
    with pytest.raises(Gpu2PerfettoError, match="there are: 1, 2"):
        inputs_of(tmp_path, dispatch=3)
