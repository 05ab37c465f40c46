"""The smallest input of each kind of fault that mutation has found."""

import sqlite3
import tarfile
import zipfile
from contextlib import closing

import pytest

import gpu2perfetto
from fixtures.builders.elf import code_object
from fixtures.builders.folders import Wave, code_rows, write_folder
from fixtures.builders.streams import RdnaStream
from gpu2perfetto.inputs.amd.code.dwarf import origins
from gpu2perfetto.inputs.amd.code.elf import CodeObject
from gpu2perfetto.inputs.amd.results import read_results
from gpu2perfetto.inputs.amd.sqtt.instrumentation import Info
from gpu2perfetto.inputs.files import file_at
from tests.harness import FIXTURES

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_clock_samples_that_stretch_nanoseconds_past_64_bits(session):
    stream = RdnaStream().announce(Info.REALTIME_KHZ, 1).clock_sample(1).at(1).clock_sample(999).start(0, 0, 0)
    (session.folder / "a.att").write_bytes(bytes(stream.at(2**50).end(0, 0, 0)))
    trace = session.convert(session.folder / "a.att", time="ns")
    assert trace.rows("select begin_cycle, end_cycle from att_wave") == [(1, 2**50)]


def test_clock_samples_at_an_impossible_rate_are_passed_over(tmp_path):
    stream = RdnaStream().clock_sample(1).at(1).clock_sample(2**51).start(0, 0, 0).at(99).end(0, 0, 0)
    (tmp_path / "a.att").write_bytes(bytes(stream))
    result = gpu2perfetto.convert(tmp_path / "a.att", output=tmp_path / "out", time="ns")
    assert [problem.kind for problem in result.problems] == ["clock_assumed"]


def test_a_matrix_shape_past_32_bits(tmp_path):
    code = code_rows("k", [("v_mfma_f32_18446744073709551615x4x4_16b_f16", "")])
    write_folder(tmp_path / "in", [Wave(0, 9, instructions=[[0, 6, 0, 4, 1]])], code)
    assert gpu2perfetto.convert(tmp_path / "in", output=tmp_path / "out").captures[0].instructions == 1


@pytest.mark.parametrize("fields", ["00", "01 01 19"], ids=["no fields", "a flag of no bytes"])
@pytest.mark.parametrize(("before", "kind"), [("", "folders"), ("01 01 08  01 6100", "files")])
def test_endless_entries_of_no_bytes_in_a_line_table(tmp_path, before, kind, fields):
    sections = {
        ".debug_abbrev": "01 11 00  10 17  00 00  00",  # a compile unit with only the offset of its line table
        ".debug_info": "0d000000 0500 01 08 00000000  01 00000000",
        ".debug_line": f"00000000 0500 08 00 00000000 01 01 01 00 01 01  {before} {fields} ffffffffffff7f",
    }
    data = code_object(bytes(4), sections={name: bytes.fromhex(text) for name, text in sections.items()})
    (tmp_path / "a.out").write_bytes(data)
    with pytest.raises(gpu2perfetto.Gpu2PerfettoError, match=f"lists {kind} with no name"):
        origins(CodeObject(file_at(tmp_path / "a.out")), [0x1000])


def problems_of(archive):
    result = gpu2perfetto.convert(archive, output=archive.with_name("out"))
    return [problem.kind for problem in result.problems]


def test_a_zip_member_with_no_name(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("NAME", b"")
        archive.write(FIXTURES / "smartperf/frames.htrace", "frames.htrace")
    (tmp_path / "a.zip").write_bytes((tmp_path / "a.zip").read_bytes().replace(b"NAME", bytes(4)))
    assert problems_of(tmp_path / "a.zip") == ["unsafe_name"]


def test_a_zip_member_that_is_longer_than_the_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(FIXTURES / "smartperf/frames.htrace", "frames.htrace")
        archive.writestr("long", b"")
        archive.filelist[-1].compress_size = archive.filelist[-1].file_size = 999
    assert problems_of(tmp_path / "a.zip") == ["damaged_archive"]


def test_a_tar_link_to_nothing(tmp_path):
    link = tarfile.TarInfo("link")
    link.type, link.linkname = tarfile.LNKTYPE, "nothing"
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.add(FIXTURES / "smartperf/frames.htrace", "frames.htrace")
        archive.addfile(link)
    assert problems_of(tmp_path / "a.tar") == ["damaged_archive"]


def test_a_database_row_that_claims_gigabytes(tmp_path):
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(f"pragma page_size = 512; create table {'a' * 30}(b)")
        data = bytearray(database.serialize())
    row = int.from_bytes(data[108:110])
    data[row : row + 10] = b"\xff" * 10
    (tmp_path / "1_results.db").write_bytes(data)
    (problem,) = read_results([file_at(tmp_path / "1_results.db")]).problems
    assert problem.cause.startswith("is not a usable database (")  # the cause depends on the version of SQLite
