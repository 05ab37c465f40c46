"""A trace stands in for its capture in report, compare and annotate."""

import gzip
import json
import random
import shutil
import zipfile
from contextlib import suppress
from dataclasses import replace

import pytest

import gpu2perfetto
from fuzz import stored_profiles as fuzzing
from gpu2perfetto import Gpu2PerfettoError
from gpu2perfetto.common.compat import zstd
from gpu2perfetto.common.options import Options
from gpu2perfetto.inputs.files import file_at
from gpu2perfetto.inputs.stored.packets import read_records, stored_bytes
from gpu2perfetto.model.capture import Kernel
from gpu2perfetto.model.stored_profile import StoredCapture
from gpu2perfetto.tracks.stored_profiles import ProfileStore
from tests.harness import DEMO, FIXTURES, run

PREFETCH = FIXTURES / "demo-prefetch"


def convert(folder, *paths, **options):
    return gpu2perfetto.convert(*paths or [DEMO], output=folder / "out.pftrace", **options)


def printed(*arguments):
    done = run(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return convert(tmp_path_factory.mktemp("trace")).output


@pytest.fixture(scope="module")
def report():
    return gpu2perfetto.report(DEMO)


def stored_as(path, *records):
    store = ProfileStore()
    for record in records:
        store.add_record(record)
    path.write_bytes(store.packed(Options(), [], float("inf")).packets)
    return path


def read_edited(trace, edit):
    """The first capture, once `edit` has changed the JSON of the header and of the capture."""
    documents = list(map(json.loads, zstd.decompress(stored_bytes(file_at(trace))).splitlines()))
    edit(documents[0]["header"], documents[1]["capture"], documents)
    stored = zstd.compress("\n".join(map(json.dumps, documents)).encode())
    return read_records("edited.pftrace", stored, lambda dispatch: True).captures[0]


@pytest.mark.parametrize(
    "options",
    [{}, {"compression": "zstd"}, {"max_slices": 200}, {"max_size": "20k"}, {"tracks": "markers"}, {"time": "ns"}],
    ids=str,
)
def test_the_report_equals_the_captures_whatever_is_drawn(tmp_path, report, options):
    conversion = convert(tmp_path, **options)
    assert any(problem.kind == "budget" for problem in conversion.problems) == any("max" in key for key in options)
    assert gpu2perfetto.report(conversion.output) == report


def test_the_commands_print_the_same(trace, tmp_path):
    assert printed("report", trace, "--json") == printed("report", DEMO, "--json")
    assert printed("annotate", trace, "--source-root", DEMO) == printed("annotate", DEMO, "--source-root", DEMO)
    after = convert(tmp_path, PREFETCH).output
    assert printed("compare", trace, after, "--json") == printed("compare", DEMO, PREFETCH, "--json")


def test_redaction_gives_the_same_before_and_after_storing(trace, tmp_path):
    redacted = convert(tmp_path, redact=True, with_source=True, source_root=DEMO).output
    expected = gpu2perfetto.report(DEMO, redact=True).captures
    assert gpu2perfetto.report(redacted).captures == gpu2perfetto.report(trace, redact=True).captures == expected
    stored = zstd.decompress(stored_bytes(file_at(redacted)))
    assert not [text for text in (b"/src/demo", b"fixtures", b"tile_a") if text in stored]


def test_source_text_is_stored_only_when_asked_for(tmp_path):
    assert "tile_a.store" not in printed("annotate", convert(tmp_path, source_root=DEMO).output)
    with_source = convert(tmp_path, source_root=DEMO, with_source=True).output
    assert "tile_a.store" in printed("annotate", with_source)
    assert "tile_a.store" not in printed("annotate", with_source, "--redact")


def test_an_attachment_may_be_packed_but_a_trace_beside_its_capture_is_not_counted(trace, report, tmp_path, demo_copy):
    (tmp_path / "a.gz").write_bytes(gzip.compress(trace.read_bytes()))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(trace, "bug/trace.pftrace")
    assert gpu2perfetto.report(tmp_path / "a.gz") == gpu2perfetto.report(tmp_path / "a.zip") == report
    shutil.copy(trace, demo_copy)
    assert len(gpu2perfetto.report(demo_copy).captures) == 1


def test_a_merged_trace_does_not_pass_its_profile_on(trace, tmp_path):
    merged = gpu2perfetto.report(convert(tmp_path, PREFETCH, trace).output)
    assert [profile.run for profile in merged.captures] == [str(PREFETCH)]


def test_the_profile_shrinks_before_the_size_is_broken(tmp_path, report):
    """Each step down must fit, say what it lost, and keep the verdict, until no profile is left."""
    big_source = tmp_path / "src/tiled_matmul.hip"
    big_source.parent.mkdir()
    big_source.write_text("\n".join(random.Random(line).randbytes(40).hex() for line in range(500)))
    losses, size = [], 20_000
    with suppress(Gpu2PerfettoError):
        while True:
            conversion = convert(tmp_path, max_size=size, with_source=True, source_root=big_source.parent)
            assert conversion.output.stat().st_size <= size
            losses += [problem.message for problem in conversion.problems if "stored profile" in problem.message]
            if "the stored profile to" not in losses[-1]:
                stored = gpu2perfetto.report(conversion.output)
                assert stored.captures[0].verdict == report.captures[0].verdict
                assert any("--max-size left out" in problem.message for problem in stored.problems)
            size = int(0.85 * size)
    assert "source text to" in losses[0] and "the stored profile to" in losses[-1]
    assert any("listing" in loss for loss in losses)
    assert "--max-size left no room" in run("report", conversion.output).stderr


def test_filters_apply_or_are_refused(report, tmp_path):
    (profile,) = report.captures
    kernels = [(Kernel("add", "_Z3add"),), (Kernel("mul", ""),), (Kernel("mul", ""), Kernel("sub", ""))]
    records = [StoredCapture(replace(profile, dispatch=number), names, {}) for number, names in enumerate(kernels)]
    path = stored_as(tmp_path / "three.pftrace", *records)

    def dispatches(**filters):
        return [capture.dispatch for capture in gpu2perfetto.report(path, **filters).captures]

    assert (dispatches(dispatch="0,2"), dispatches(kernel="_Z3"), dispatches(kernel="mul|sub")) == ([0, 2], [0], [1, 2])
    for filters, message in [
        ({"dispatch": 7}, "--dispatch 7 matches nothing; there are: 0, 1, 2"),
        ({"kernel": "div"}, "--kernel div matches nothing"),
        ({"kernel": "sub"}, "--kernel cannot part them"),
        ({"se": 0}, "--se does not apply"),
        ({"range": "0:100"}, "--range does not apply"),
        ({"gpu": "gfx950"}, "--gpu does not apply"),
    ]:
        with pytest.raises(Gpu2PerfettoError, match=message):
            dispatches(**filters)


def test_a_filtered_trace_says_so(tmp_path):
    stored = gpu2perfetto.report(convert(tmp_path, se=1).output)
    assert stored.captures == gpu2perfetto.report(DEMO, se=1).captures
    assert any("was converted with --se 1" in problem.message for problem in stored.problems)
    unmarked = gpu2perfetto.report(convert(tmp_path, tracks="waves").output)
    assert unmarked.captures[0].markers == () and "with --tracks=-markers" in unmarked.problems[0].message


def test_dispatches_share_their_code(report, tmp_path):
    (profile,) = report.captures
    texts = (replace(row, text=random.Random(row.pc).randbytes(500).hex()) for row in profile.listing)
    profile = replace(profile, listing=tuple(texts), instructions=(), waits=())
    records = [StoredCapture(replace(profile, dispatch=number), (), {}) for number in range(50)]
    path = stored_as(tmp_path / "many.pftrace", *records)
    assert zstd.decompress(stored_bytes(file_at(path))).count(profile.listing[0].text.encode()) == 1
    assert gpu2perfetto.report(path, dispatch=49).captures == (records[49].profile,)


def test_a_format_1_trace_says_what_sql_can_answer():
    done = run("report", FIXTURES / "traces/format-1.pftrace")
    assert done.returncode == 1 and "format 1, which holds no profile" in done.stderr and "stalls" in done.stderr


def test_the_first_stored_form_is_still_read():
    """The file is never written again. If this fails, a field of Profile was renamed, or added with no default."""
    old = FIXTURES / "profiles/version-1.pftrace"
    (profile,) = gpu2perfetto.report(old).captures
    assert (profile.verdict.bound, profile.cycles, profile.totals.hits) == ("matrix", 17_376, 8_432)
    assert (profile.causes[0].pc, profile.main_loop.count, profile.waits[0].covers[0].pc) == (0x165C, 128, 0x1644)
    assert "tiled_matmul.hip:6  tile_a.store(from_a);" in printed("annotate", old)


def test_fields_of_later_releases_are_passed_over_and_those_of_earlier_ones_may_lack(trace, report):
    def as_other_releases(header, capture, documents):
        header["novel"] = capture["novel"] = capture["profile"]["verdict"]["novel"] = {"items": 99}
        documents.insert(1, {"lists": [], "novel": {}})
        del capture["profile"]["markers"], capture["profile"]["agent"]

    assert read_edited(trace, as_other_releases).profile == replace(report.captures[0], markers=(), agent=None)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda header, capture, _: header.update(version=[2]), "only a later release"),
        (lambda header, capture, _: header.update(captures=[2]), "it has 1 of its 2 captures"),
        (lambda header, capture, _: capture["profile"].update(cycles=["many"]), "cycles has a value of the wrong type"),
        (lambda header, capture, _: capture["profile"].pop("verdict"), "verdict is missing"),
        (lambda header, capture, _: capture["profile"]["verdict"].update(share=[float("nan")]), "out of range"),
        (lambda header, capture, _: capture["profile"]["listing"].update(lengths=[10**12]), "more than the limit"),
    ],
)
def test_wrong_values_are_refused(trace, edit, message):
    with pytest.raises(Gpu2PerfettoError, match=f"edited.pftrace: .*{message}"):
        read_edited(trace, edit)


def test_a_damaged_trace_is_refused(trace, tmp_path):
    whole, path = trace.read_bytes(), tmp_path / "damaged.pftrace"
    stored = whole.index(stored_bytes(file_at(trace)))
    flipped = whole[: stored + 900] + bytes([whole[stored + 900] ^ 1]) + whole[stored + 901 :]
    for data, message in [(whole[:-1], "cut short"), (whole[:3000], "cut short"), (flipped, "has a damaged profile")]:
        path.write_bytes(data)
        with pytest.raises(Gpu2PerfettoError, match=message):
            gpu2perfetto.report(path)


def test_odd_values_are_refused_or_shown():
    outcomes = set()
    for seed in range(150):
        try:
            fuzzing.values(random.Random(seed).randbytes(fuzzing.EDIT_BYTES))
            outcomes.add("shown")
        except Gpu2PerfettoError:
            outcomes.add("refused")
    assert outcomes == {"shown", "refused"}
