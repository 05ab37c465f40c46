"""The annotate command, and the tree and the texts that the trace takes from the same listing."""

import json
import re
from dataclasses import replace

import pytest

import gpu2perfetto
from gpu2perfetto.reports import listing_text
from gpu2perfetto.reports.code_tree import CodeTree
from gpu2perfetto.reports.listing import Listing
from tests.harness import DEMO, DEMO_FOLDER, run

CODE = [row for row in json.loads((DEMO_FOLDER / "code.json").read_text())["code"] if not row[0].startswith(";")]
SOURCE = (DEMO / "tiled_matmul.hip").read_text().splitlines()
MAIN_LOOP, INNER_LOOP = (0x162C, 0x16DC), (0x1688, 0x16C4)


def annotate(*arguments):
    done = run("annotate", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    (capture,) = json.loads(done.stdout)["captures"]
    return capture


def add_snapshot(capture, lines=SOURCE):
    folder = capture / DEMO_FOLDER.name
    (folder / "source_0_tiled_matmul.hip").write_text("\n".join(lines))
    tree = {"/": {"src": {"demo": {"tiled_matmul.hip": "source_0_tiled_matmul.hip"}}}}
    (folder / "snapshots.json").write_text(json.dumps(tree))
    return capture


@pytest.fixture(scope="module")
def profile():
    return gpu2perfetto.report(DEMO).captures[0]


@pytest.fixture(scope="module")
def inlined(profile):
    """The demo, as if its matrix instructions came from a function that line 11 calls."""
    chain = {"source": "/lib/mma.h:2 -> /src/demo/tiled_matmul.hip:11", "frames": ("mfma", "tiled_matmul")}
    return replace(profile, listing=tuple(replace(r, **chain) if "mfma" in r.text else r for r in profile.listing))


@pytest.mark.parametrize("form", ["decoded", "raw"])
def test_the_json_equals_code_json_row_for_row(demo_copy, form):
    instructions = annotate(add_snapshot(demo_copy), "--from", form)["instructions"]
    keys = ("text", "source", "code_object", "pc", "hits", "latency", "stall", "idle")
    assert [[row[key] for key in keys] for row in instructions] == [[row[0], *row[3:]] for row in CODE]
    assert [row["source_text"] for row in instructions] == [SOURCE[int(row[3].split(":")[1]) - 1] for row in CODE]


def test_the_text_marks_loops_branches_and_waits():
    text = re.sub(" +", " ", run("annotate", DEMO, "--source-root", DEMO).stdout)
    assert "128 892.0 114,180 42 vmem_wait │ 0x165c s_waitcnt vmcnt(1)\n" in text
    assert "│ ↳ waits for global_load_dwordx4 at 0x1644, tiled_matmul.hip:5\n" in text
    assert "│ ; tiled_matmul.hip:6 tile_a.store(from_a);\n" in text
    assert "│┌ loop 0x1688: 512 iterations" in text and "│└ end of loop 0x1688" in text
    assert "││>0x1688 ds_read_b128 v[12:15], v2 (from 0x16c4; awaited at 0x1698" in text
    assert "(to 0x1688, taken 384 of 512)" in text


@pytest.mark.parametrize(
    ("arguments", "span"),
    [
        ((DEMO, "--loop"), MAIN_LOOP),
        (("--loop", DEMO), MAIN_LOOP),
        ((DEMO, "--loop", "0x169C"), INNER_LOOP),
        ((DEMO, "--loop", str(MAIN_LOOP[0])), MAIN_LOOP),
        ((DEMO, "--around", "165c", "--context", 1), (0x1654, 0x1660)),
    ],
)
def test_a_part_is_chosen(arguments, span):
    assert [row["pc"] for row in annotate(*arguments)["instructions"]] == [
        row[5] for row in CODE if span[0] <= row[5] <= span[1]
    ]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("--loop", "0x1600"), 1, "--loop 0x1600 matches nothing; there are: 0x162c, 0x1688"),
        (("--around", "0x165d"), 1, "no instruction begins there; one does at 0x165c"),
        (("--around", "here"), 2, "expected the pc of an instruction"),
        (("--loop", "--around", "0x165c"), 2, "give only one"),
    ],
)
def test_a_part_that_is_not_there_is_an_error(arguments, status, message):
    done = run("annotate", DEMO, *arguments)
    assert (done.returncode, done.stdout) == (status, "") and message in done.stderr


def test_a_capture_with_no_code_says_so(tmp_path):
    stream = next(DEMO.glob("host/*.att"))
    (tmp_path / stream.name).write_bytes(stream.read_bytes())
    done = run("annotate", tmp_path)
    assert done.returncode == 1 and "has no code to list" in done.stderr


def test_the_source_has_a_cost_on_each_line():
    capture = annotate(DEMO, "--source", "--source-root", DEMO)
    lines = {line["source_text"]: line for line in capture["source_lines"]}
    assert lines[SOURCE[5]]["stall"] == sum(row[8] for row in CODE if row[3].endswith(":6"))
    assert sum(line["simd_cycles"] for line in capture["source_lines"]) == capture["simd_cycles"]
    text = run("annotate", DEMO, "--source", "--source-root", DEMO).stdout
    assert all(f"{number:5}  {line}\n" in text for number, line in enumerate(SOURCE, 1))


def test_a_path_that_the_capture_merely_names_is_not_read(demo_copy):
    code = demo_copy / DEMO_FOLDER.name / "code.json"
    code.write_text(code.read_text().replace("/src/demo", str(demo_copy)))
    assert {row["source_text"] for row in annotate(demo_copy)["instructions"]} == {None}
    assert "__syncthreads" not in run("report", demo_copy, "--format", "html").stdout


@pytest.mark.parametrize(
    "command", [["annotate"], ["annotate", "--source", "--json"], ["report", "--format", "html", "--with-source"]]
)
def test_redaction_leaves_no_source_text(demo_copy, command):
    assert "tile_a.store" in run(*command, add_snapshot(demo_copy)).stdout
    redacted = run(*command, demo_copy, "--source-root", DEMO, "--redact").stdout
    assert "tiled_matmul.hip" in redacted and "tile_a.store" not in redacted and "/src/demo" not in redacted


def test_another_version_of_the_source_is_not_shown(demo_copy):
    done = run("annotate", add_snapshot(demo_copy, SOURCE[:9]))
    assert "has code at line 16, but the file found for it ends at line 9" in done.stderr
    assert "tile_a" not in done.stdout


def test_source_text_cannot_steer_the_terminal(demo_copy):
    text = run("annotate", add_snapshot(demo_copy, ["\x1b[2Jclear"] * 16), "--source").stdout
    assert "\\x1b[2Jclear" in text and "\x1b" not in text


def test_the_tree_goes_from_kernel_to_instruction_and_adds_up(inlined):
    def paths(node):
        children = whole.children(node).nodes
        assert not children or node.simd_cycles == sum(child.simd_cycles for child in children)
        below = [path for child in children for path in paths(child)] or [[]]
        return [[(node.kind, node.name), *path] for path in below]

    whole = CodeTree(inlined)
    tree = whole.root
    assert tree.simd_cycles == inlined.simd_cycles and len(paths(tree)) == len(CODE)
    assert next(path for path in paths(tree) if "v_mfma" in path[-1][1])[1:-1] == [
        ("loop", "main loop 0x162c"),
        ("loop", "loop 0x1688"),
        ("frame", "mfma, called at 11 tiled_matmul.hip"),
        ("line", "2 mma.h"),
    ]


def test_a_line_bears_the_cost_of_what_is_inlined_at_it(inlined):
    listing = Listing(inlined, {"/lib/mma.h": ("", "return builtin(a, b);")})
    files = listing.source_files(range(len(CODE)))
    call, body = files["/src/demo/tiled_matmul.hip"][11], files["/lib/mma.h"][2]
    assert call.simd_cycles == body.simd_cycles == body.direct_simd_cycles > call.direct_simd_cycles == 0
    text = "\n".join(listing_text.annotated(listing, range(len(CODE)), by_source=False))
    assert re.search(r"; tiled_matmul.hip:11\n.*;   mma.h:2 in mfma  return builtin\(a, b\);\n", text)


def test_an_argument_has_its_numbers_in_line_and_is_bounded(profile, monkeypatch):
    rows = [
        line
        for line in listing_text.listing_argument(Listing(profile, {})).splitlines()
        if re.match("\u2007*[0-9]", line)
    ]
    assert (
        len(rows) == len(CODE) and len({re.match("[0-9.%\u2007]+?\u2007\u2007[│ >]", row).end() for row in rows}) == 1
    )
    monkeypatch.setattr(listing_text, "MOST_IN_ARGUMENT", 10)
    shortened = listing_text.listing_argument(Listing(profile, {}))
    assert "s_waitcnt vmcnt(1)" in shortened and "instructions\n" in shortened and shortened.count("%") <= 12
