"""Captures as users bring them: moved, packed, saved again, or damaged."""

import errno
import io
import json
import os
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest

import gpu2perfetto
from fixtures.builders.folders import write_folder, write_json
from fixtures.builders.streams import Gfx9Stream
from gpu2perfetto import Gpu2PerfettoError
from gpu2perfetto.common import limits
from tests.harness import DEMO, DEMO_FOLDER, run
from tests.model import parts, table

WAVE_FILE = "se0_sm0_sl0_wv0.json"


def contents(*paths, **options):
    return [
        (
            table(own.se_trace.waves, "wave_slot", "begin", "end", "finished"),
            [
                (*row[1:], loaded.code.rows[row[0]])
                for row in table(own.se_trace.instructions, "row", "time", "stall", "duration")
            ],
            table(own.se_trace.states, "time", "state"),
            loaded.capture.kernel,
            loaded.problems + own.se_trace.problems,
        )
        for loaded, own in parts(*paths, **options)
    ]


@pytest.fixture(scope="module")
def clean():
    return contents(DEMO)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(DEMO_FOLDER, tmp_path / "my größe 轨迹")


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    write_json(path, document)


def survivors(path, cause, **options):
    """The capture converts with a warning that has the cause, and fails only if strict."""
    output = path.parent / "out.pftrace"
    result = gpu2perfetto.convert(path, output=output, **options)
    assert [problem for problem in result.problems if cause in problem.message and problem.partial], result.problems
    before = output.read_bytes()
    with pytest.raises(Gpu2PerfettoError, match="--strict"):
        gpu2perfetto.convert(path, output=output, strict=True, **options)
    assert output.read_bytes() == before
    return result.captures[0].waves, result.captures[0].instructions


def test_a_moved_and_renamed_folder(folder, clean):
    assert contents(folder) == clean
    assert [(capture.dispatch, capture.agent) for capture in gpu2perfetto.info(folder)] == [(None, None)]


def test_a_folder_whose_name_is_not_utf_8(folder, tmp_path):
    renamed = folder.rename(tmp_path / os.fsdecode(b"caf\xe9"))
    assert gpu2perfetto.convert(renamed, output=tmp_path / "out").captures[0].run.endswith("caf?")


def test_a_renamed_folder_beside_its_streams_is_one_capture(demo_copy, clean):
    (demo_copy / DEMO_FOLDER.name).rename(demo_copy / "best run")
    assert contents(demo_copy) == contents(demo_copy, from_="raw") == clean


def test_streams_are_found_under_any_name(demo_copy, clean):
    for se in (0, 1):
        (demo_copy / f"host/100_4711_shader_engine_{se}_1.att").rename(demo_copy / f"host/matmul-se{se}.bin")
    shutil.move(demo_copy / DEMO_FOLDER.name / "code.json", demo_copy / "host")
    assert contents(demo_copy / "host") == clean
    (demo_copy / "host/matmul-se1.bin").rename(demo_copy / "my_kernel_v3_se1.att")
    (found,) = gpu2perfetto.info(demo_copy / "my_kernel_v3_se1.att")
    assert (found.dispatch, found.ses, found.kernel) == (3, (1,), "my_kernel")


def test_runs_and_ranks_with_equal_dispatch_ids_stay_apart(session, demo_copy):
    shutil.copytree(DEMO, demo_copy / "again")
    for path in (DEMO / "host").iterdir():
        shutil.copy(path, demo_copy / "host" / path.name.replace("100_", "200_").replace("4711", "815"))
    trace = session.convert(demo_copy)
    rows = trace.rows("""select run, agent, c.dispatch, count(*), count(pc) from att_capture c
        join att_wave w on w.capture = c.id join att_instruction on wave_id = w.id group by c.id""")
    assert len({row[0] for row in rows}) == 3
    assert sorted(row[1:] for row in rows) == [(agent, 1, 8432, 8432) for agent in (815, 4711, 4711)]


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "xztar"])
def test_an_archive_from_a_mac(kind, demo_copy, clean, tmp_path):
    for path in [path for path in demo_copy.rglob("*") if path.is_file()]:
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7 resource fork")
    shutil.copytree(DEMO_FOLDER, demo_copy / "__MACOSX" / DEMO_FOLDER.name)
    archive = shutil.make_archive(str(tmp_path / "packed"), kind, demo_copy)
    assert contents(archive) == contents(shutil.copy(archive, tmp_path / "download")) == clean


def test_an_archive_that_is_cut_short_gives_what_it_still_holds(tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        for path in sorted((DEMO / "host").glob("*.att")):
            archive.add(path, path.name)
    os.truncate(tmp_path / "a.tar", (tmp_path / "a.tar").stat().st_size * 2 // 3)
    assert survivors(tmp_path / "a.tar", "a.tar: the archive is damaged")[0] >= 24


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_saved_again_by_an_editor(encoding, folder, clean):
    for path in folder.iterdir():
        text = json.dumps(dict(reversed(json.loads(path.read_text()).items())), indent=2)
        path.write_text(text + "\n", encoding=encoding, newline="\r\n")
    assert contents(folder) == clean


def test_a_kernel_name_that_is_not_utf_8(folder, session):
    for name in ("occupancy.json", "code.json"):
        (folder / name).write_bytes(
            (folder / name).read_bytes().replace(b"_Z12tiled_matmulPKDF16_S0_Pf", b"gr\xf6\xdfe")
        )
    assert session.convert(folder, strict=True).column("select distinct kernel from att_wave") == ["gr\ufffd\ufffde"]


def test_null_code(folder):
    edit(folder / "code.json", lambda document: document.update(code=None))
    assert survivors(folder, "code.json: 4,216 instructions with no pc, named by class: it lists no code") == (48, 8432)


def test_lines_that_are_all_zero(folder):
    edit(folder / "code.json", lambda document: [row.__setitem__(3, "/src/k.hip:0") for row in document["code"]])
    assert survivors(folder, "code.json: gives line 0 for every source file") == (48, 8432)
    edit(folder / WAVE_FILE, lambda document: [row.__setitem__(4, 0) for row in document["wave"]["instructions"]])
    assert survivors(
        folder,
        f"527 instructions with no pc, named by class: their line of code.json is 0 or not there, as in {WAVE_FILE}",
    )


def test_a_wave_file_that_is_missing_cut_or_wrong(folder):
    text = (folder / WAVE_FILE).read_text()
    (folder / WAVE_FILE).write_text("],[".join(text.split("],[")[:101]))
    assert survivors(folder, f"{WAVE_FILE}: is cut short") == (48, 8432 - 527 + 100)
    (folder / WAVE_FILE).write_text(text.replace("],[", '],["x",', 1))
    assert survivors(folder, f"{WAVE_FILE}: the list of instructions does not have the expected form") == (
        48,
        8432 - 527,
    )
    (folder / WAVE_FILE).unlink()
    assert survivors(folder, f"filenames.json: lists 1 file missing from the folder: {WAVE_FILE}") == (48, 8432 - 527)


def test_an_incomplete_folder_gives_way_to_its_streams(demo_copy, clean):
    os.truncate(demo_copy / DEMO_FOLDER.name / WAVE_FILE, 1000)
    assert contents(demo_copy) == clean and gpu2perfetto.info(demo_copy)[0].form == "raw"
    assert gpu2perfetto.info(demo_copy, from_="decoded")[0].problems[0].kind == "cut_short"


def test_negative_durations_and_waves_with_one_end(folder, session):
    edit(folder / WAVE_FILE, lambda document: document["wave"]["instructions"][3].__setitem__(3, -8))
    edit(folder / "occupancy.json", lambda document: document.update({"1": document["1"][1:-1]}))
    assert survivors(folder, f"{WAVE_FILE}: has 1 instruction or state with a negative duration") == (48, 8432)
    trace = session.convert(folder)
    assert trace.column("select kind from att_problem where kind not glob 'marker*' order by 1") == [
        "negative_duration",
        "wave_unfinished",
        "wave_unstarted",
    ]
    assert trace.value("select end_cycle from att_wave where not finished") >= trace.value(
        "select max(end_cycle) from att_wave where finished and se = 1"
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (bytes(4096), "holds only zeros"),
        (b"\x11\xa0", "is cut short"),
        (bytes(Gfx9Stream())[:8], "has a header and nothing after it"),
        (
            bytes(Gfx9Stream())[:8] + b"Some other data follows the header here." * 9,
            "has a gfx9 header but is not a thread trace",
        ),
        (b"just text", "is not a thread trace of a known GPU: at byte 0"),
    ],
)
def test_an_unusable_stream_is_refused_alone_and_passed_over_among_others(data, cause, demo_copy):
    stream = demo_copy / "host/100_4711_shader_engine_0_1.att"
    stream.write_bytes(data)
    with pytest.raises(Gpu2PerfettoError, match=f"shader_engine_0_1.att: {cause}"):
        gpu2perfetto.info(stream)
    assert survivors(demo_copy, f"shader_engine_0_1.att: {cause}", from_="raw") == (24, 8432 // 2)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("filenames.json", '{"pc_sampling": true, "thread_trace": false}', "holds PC sampling, not a thread trace"),
        ("filenames.json", '{"se_filenames": [], "wave_filenames": {}}', "decoded by rocprofv2"),
        ("filenames.json", '{"version": "3.0.0",\n "gfxip": 9,,}', "line 2, column 13"),
        pytest.param("filenames.json", "[" * 10**6 + "]" * 10**6, "nested deeper than can be read", id="deep"),
        ("occupancy.json", '{"0": [[4, 999, 0, 0, 1, 1]]}', r"SE 0 .*row 0 has the impossible CU 999"),
        ("occupancy.json", '{"0": [[4, 1, 0, 0, 1, 1], [8.5, 1, 0, 0, 0, 1]]}', "row 1 has 8.5 in place of a whole"),
        ("occupancy.json", '{"0": [[NaN]]}', "has NaN in place of a number"),
        ("occupancy.json", "", "is empty"),
    ],
)
def test_a_folder_that_only_looks_right(name, text, cause, folder):
    (folder / name).write_text(text)
    with pytest.raises(Gpu2PerfettoError, match=f"{name}: .*{cause}"):
        gpu2perfetto.info(folder)


def test_no_name_reaches_outside_the_capture(folder, tmp_path):
    (folder / WAVE_FILE).rename(tmp_path / WAVE_FILE)
    index = folder / "filenames.json"
    index.write_text(index.read_text().replace(WAVE_FILE, f"../{WAVE_FILE}"))
    assert survivors(folder, "missing from the folder or outside it") == (48, 8432 - 527)
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.add(DEMO_FOLDER, "capture", filter=lambda member: None if member.name.endswith(WAVE_FILE) else member)
        link = tarfile.TarInfo(f"capture/{WAVE_FILE}")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / WAVE_FILE)
        archive.addfile(link)
        for name in ("../../escaped", str(tmp_path / "escaped")):
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())
    assert survivors(tmp_path / "a.tar", "points outside the archive") == (48, 8432 - 527)
    assert not (tmp_path / "escaped").exists()


@pytest.mark.parametrize("names", [["n" * 300], ["a", "a/b"], ["a", "a/b/c"], ["a/b", "a"]])
def test_a_member_that_cannot_be_a_file_costs_no_other(names, tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        for name in names:
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())
        archive.add(DEMO_FOLDER, "capture")
    assert survivors(tmp_path / "a.tar", f"'{names[-1]}' cannot be a file of that name") == (48, 8432)


def test_no_room_for_a_file_is_not_blamed_on_the_archive(tmp_path, monkeypatch):
    def opened(path, mode="r", *rest, real=Path.open, **keywords):
        if mode == "wb":
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(path, mode, *rest, **keywords)

    archive = shutil.make_archive(str(tmp_path / "a"), "zip", DEMO_FOLDER)
    monkeypatch.setattr(Path, "open", opened)
    with pytest.raises(Gpu2PerfettoError, match=r"a.zip: cannot be unpacked into .*: No space left on device"):
        gpu2perfetto.info(archive)


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [
        ("ARCHIVE_MEMBERS", 2, "limit of 2 members"),
        ("UNPACKED_BYTES", 1500, "limit of 1,500 bytes"),
        ("ARCHIVE_DEPTH", 0, "nested"),
    ],
)
def test_archives_past_a_limit_are_refused(limit, value, cause, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(3):
            archive.writestr(f"{number}.att", bytes(1000))
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(Gpu2PerfettoError, match=f"a.zip: .*{cause}"):
        gpu2perfetto.info(tmp_path / "a.zip")


def test_too_many_tracks_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "TRACKS", 20)
    with pytest.raises(Gpu2PerfettoError, match="limit of 20 tracks"):
        gpu2perfetto.convert(DEMO, output=tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_a_capture_with_no_waves_says_so(demo_copy, tmp_path):
    stream = demo_copy / "host/100_4711_shader_engine_0_1.att"
    stream.write_bytes(bytes(Gfx9Stream().at(400)))
    assert gpu2perfetto.convert(demo_copy, output=tmp_path / "out", from_="raw", strict=True).problems == ()
    assert survivors(stream, "no wave was traced") == (0, 0)
    os.truncate(stream, 20)
    assert survivors(stream, "is cut short before any wave, at byte 20") == (0, 0)
    empty = write_folder(tmp_path / "empty", [])
    assert gpu2perfetto.convert(empty, output=tmp_path / "out").captures[0].ses == ()
    for path in (stream, empty):
        assert "No wave was traced" in run("report", path).stdout
        assert json.loads(run("compare", path, path, "--json").stdout)["kernels"][0]["changes"] == []


def test_a_traced_wave_whose_start_was_lost_is_still_one_wave(folder):
    edit(folder / "occupancy.json", lambda document: document["0"].remove(next(r for r in document["0"] if r[1] == 1)))
    assert survivors(folder, "occupancy.json: has 1 wave with no start") == (48, 8432)
