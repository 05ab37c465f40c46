"""The policy of --redact."""

from dataclasses import dataclass

import pytest

from gpu2perfetto.common.redaction import Redaction


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("/home/secret user/my secret/train.py(12): main", "train.py(12): main"),
        ("C:\\Users\\secret user\\secret dir\\train.py(3): f", "train.py(3): f"),
        ("\\\\secret\\share\\a.cpp:3", "a.cpp:3"),
        ("/mnt/run=secret,lr=3/train.py(1): f", "train.py(1): f"),
        ("/data/secret (copy)/x.py(1): f", "x.py(1): f"),
        ("/data/o'secret/10:30 secret/my file.py(1): f", "my file.py(1): f"),
        ("my secret/train.py(3): f", "train.py(3): f"),
        ("~secret/a.py", "a.py"),
        (
            "k<(lambda at /secret/k.hip:3:5), (lambda at my secret/k.hip:9)>",
            "k<(lambda at k.hip:3:5), (lambda at k.hip:9)>",
        ),
        ("/secret/c++/vector:12 -> a secret/k.hip:3", "vector:12 -> k.hip:3"),
        ("copy /secret/a.txt to /secret b/c.txt", "copy a.txt to c.txt"),
        ("cd /home/john.secret", "cd …"),
        ("cd /home/John Secret", "cd …"),
        ("open('/home/secret') failed", "open('…') failed"),
        ("nine@/secret/k.hip:3", "nine@k.hip:3"),
        ("file:///secret/k.hsaco#offset=1", "k.hsaco#offset=1"),
        ("/secret/k.hip:3 moves 5 GB/s", "k.hip:3 moves 5 GB/s"),
        ("k /mnt/people/secret.name", "k …"),
        ("/data/j.secret: is full", "…: is full"),
        ("/data/secret.c.smith", "…"),
        ("/w/secret -> b/k.h:13 -> w/secret1 -> c/k.hip:2", "k.h:13 -> k.hip:2"),
        ("/secret/a:? -> /secret/k.odd:2", "… -> k.odd:2"),
        ("/w/secret.d: e/k.hip:2", "k.hip:2"),
        ("/secret/a.h:1\n/secret/b.h:2", "a.h:1\nb.h:2"),
    ],
)
def test_folders_go(text, left):
    assert Redaction(True).text(text) == left
    assert Redaction(True).text(left) == left
    assert Redaction(False).text(text) == text


@pytest.mark.parametrize("text", ["5 GB/s", "a / b / c", "operator/(int)", "s_endpgm // done", "1/2 of it. So"])
def test_what_is_no_path_stays(text):
    assert Redaction(True).text(text) == text


def test_messages_lose_the_names_of_inputs():
    redaction = Redaction(True)
    redaction.learn_files(["my secret/secret.json", "secret/a/secrethost_1_shader_engine_0_2.att"])
    for message, left in {
        "my secret/secret.json: is not of the run of secret/a": "file 1.json: is not of the run of a folder",
        "secret: holds nothing": "a folder: holds nothing",
        "secret/a/secrethost_1_shader_engine_0_2.att: is cut": "1_shader_engine_0_2.att: is cut",
        "secrethost_results.json: is cut": "results.json: is cut",
        "not seen/secret.zip: is cut": "file 1.zip: is cut",
        "file 7.json: is cut": "file 7.json: is cut",
        "--kernel x is none of: (lambda at /secret/k.hip:3)": "--kernel x is none of: (lambda at k.hip:3)",
        "a: the member '../secret.txt' points outside": "a: the member 'file 1' points outside",
    }.items():
        assert redaction.message(message) == left


def test_options_lose_their_paths():
    given = {
        "code_object": "my secret/secret.hsaco@0x10",
        "source_root": "secret",
        "objdump": "/secret/llvm-objdump",
        "derive": "R=A/B/C",
        "se": "0,1",
    }
    left = ["file 1.hsaco@0x10", "a folder", "llvm-objdump", "R=A/B/C", "0,1"]
    assert [Redaction(True).option(name, value) for name, value in given.items()] == left


def test_a_host_goes_with_or_without_its_domain():
    redaction = Redaction(True)
    redaction.learn_hosts(["node7.secret.org"])
    assert redaction.text("node7.secret.org, io_node7, node77") == "host, io_host, node77"


@dataclass(frozen=True)
class Row:
    run: str | None
    source: str
    text: str
    more: object


def test_a_tree_is_redacted_whole():
    more = {"/secret/k.h": [("/secret/k.h:1", 2)], "source_text": "secret", "expression": "A/B/C"}
    row = Row("secret", "my secret/k.hip:3", "The load on my secret/k.hip:3 waits.", more)
    left = {"k.h": [("k.h:1", 2)], "source_text": None, "expression": "A/B/C"}
    assert Redaction(True).tree(row) == Row(None, "k.hip:3", "The load on k.hip:3 waits.", left)
    assert Redaction(False).tree(row) is row
