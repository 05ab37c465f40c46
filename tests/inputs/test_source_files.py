"""Source text comes from snapshots and source roots, and from nowhere else."""

import gzip
import json

import pytest

from gpu2perfetto import Gpu2PerfettoError
from gpu2perfetto.inputs import source_files
from gpu2perfetto.inputs.source_files import read_sources


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def read(paths, snapshots=None, roots=()):
    problems = []
    return read_sources(paths, snapshots, roots, problems), [problem.cause for problem in problems]


def test_snapshots_are_found_by_the_path_as_it_was_written(tmp_path):
    tree = {"/": {"a": {"..": {"k.hip": "source_0_k.hip"}, "gone.h": "source_2_gone.h"}}, "b": {"u.h": "source_1_u.h"}}
    files = {"snapshots.json": json.dumps(tree), "source_0_k.hip": "one\ntwo\n", "source_1_u.h.gz": gzip.compress(b"u")}
    paths = ["/a/../k.hip", "./b//u.h", "/a/gone.h", "/a", "/other.h"]
    assert read(paths, write(tmp_path, files)) == ({"/a/../k.hip": ("one", "two"), "./b//u.h": ("u",)}, [])


def test_a_snapshot_comes_before_a_file_under_a_root(tmp_path):
    write(tmp_path, {"snapshots.json": '{"k.hip": "source_0_k.hip"}', "source_0_k.hip": "then", "src/k.hip": "now"})
    assert read(["k.hip"], tmp_path, [tmp_path / "src"])[0] == {"k.hip": ("then",)}


def test_nothing_outside_the_snapshots_and_roots_is_read(tmp_path):
    private = write(tmp_path, {"private.txt": "private"}) / "private.txt"
    tree = {"a": str(private), "b": "../private.txt", "c": "source_0_link", "d": "source_1_/../../private.txt"}
    folder = write(tmp_path / "capture", {"snapshots.json": json.dumps(tree), "source_1_/file": ""})
    (folder / "source_0_link").symlink_to(private)
    (folder / "above").symlink_to(tmp_path)
    (folder / "loop").symlink_to(folder / "loop")
    paths = [*tree, str(private), "../private.txt", "..\\private.txt", "source_0_link", "above/private.txt"]
    assert read([*paths, "loop", "nul\0", "long" * 300, "", "/"], folder, [folder]) == ({}, [])


def test_a_root_is_searched_by_the_longest_ending(tmp_path):
    write(tmp_path, {"k.hip": "top", "src/k.hip": "below", "w.h": "windows"})
    texts, _ = read(["/build/project/src/./k.hip", "C:\\project\\w.h"], roots=[tmp_path])
    assert texts == {"/build/project/src/./k.hip": ("below",), "C:\\project\\w.h": ("windows",)}


def test_one_file_does_not_stand_for_two(tmp_path):
    write(tmp_path, {"util.h": "whose?"})
    assert read(["/a/util.h", "/b/util.h"], roots=[tmp_path])[0] == {}
    assert len(read(["/a/util.h", "/a/b/../util.h"], roots=[tmp_path])[0]) == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_lines_end_where_a_compiler_ends_them(tmp_path, encoding):
    write(tmp_path, {"k.hip": "é\r\n\f\u2028x\n\nend\n".encode(encoding)})
    assert read(["k.hip"], roots=[tmp_path])[0] == {"k.hip": ("é", "\f\u2028x", "", "end")}


def test_what_cannot_be_used_is_said(tmp_path, monkeypatch):
    monkeypatch.setattr(source_files, "LARGEST_SOURCE_BYTES", 4)
    texts, causes = read(["k.hip"], write(tmp_path, {"snapshots.json": "{", "k.hip": "12345"}), [tmp_path])
    assert not texts and "not JSON" in causes[0] and "limit of 4 bytes" in causes[1]
    with pytest.raises(Gpu2PerfettoError, match="missing: --source-root names no folder"):
        read([], roots=[tmp_path / "missing"])
