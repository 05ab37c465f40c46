"""A trace of many small captures has the same packets, whichever process analysed them."""

import gzip
import shutil
import sys
from typing import NamedTuple

import pytest

from fixtures.builders.folders import code_rows, write_folder
from gpu2perfetto.pipeline import conversion, se_work, small_captures
from gpu2perfetto.pipeline.request import Request
from gpu2perfetto.tracks.amd import summary
from tests.analysis.test_analysis import running
from tests.harness import DEMO, inflated

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="copies are made only on Linux"),
    pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning"),  # the test runner's threads
]

DISPATCHES = 7


class Converted(NamedTuple):
    trace: bytes
    problems: tuple
    read_here: set


@pytest.fixture
def convert(tmp_path, monkeypatch):
    """Only the first capture is summed up in full, so that a few are many."""
    monkeypatch.setattr(conversion, "MANY_CAPTURES", 2)
    monkeypatch.setattr(summary, "MOST_IN_FULL", 2)
    monkeypatch.setattr(summary, "FIRST_CAPTURES", 1)
    monkeypatch.setattr(small_captures, "GROUP", 2)
    read, begin = set(), se_work.SeWork.begin
    monkeypatch.setattr(se_work.SeWork, "begin", lambda work: read.add(work.loaded.capture.dispatch) or begin(work))

    def convert(folder, may_fork, **options):
        read.clear()
        request = Request.of([folder], {"jobs": 2, **options})
        result = conversion.convert(Request(request.paths, request.options, may_fork=may_fork), tmp_path / "out").result
        return Converted(inflated(result.output), result.problems, set(read))

    return convert


@pytest.fixture
def dispatches(tmp_path):
    """The demo several times over. One dispatch has a compressed file, and one a file that is cut short."""
    folder = shutil.copytree(DEMO, tmp_path / "in")
    for dispatch in range(2, DISPATCHES + 1):
        shutil.copytree(
            folder / "ui_output_agent_4711_dispatch_1", folder / f"ui_output_agent_4711_dispatch_{dispatch}"
        )
        for se in (0, 1):
            stream = f"host/100_4711_shader_engine_{se}"
            shutil.copy(folder / f"{stream}_1.att", folder / f"{stream}_{dispatch}.att")
    packed, cut = (folder / f"ui_output_agent_4711_dispatch_{dispatch}/se0_sm0_sl0_wv0.json" for dispatch in (3, 4))
    packed.write_bytes(gzip.compress(packed.read_bytes()))
    cut.write_bytes(cut.read_bytes()[:2000])
    return folder


@pytest.mark.parametrize(
    "options",
    [{}, {"from_": "raw"}, {"from_": "decoded", "time": "ns"}, {"max_slices": 20_000}, {"range": "2000:6000", "se": 1}],
)
def test_copies_change_nothing(convert, dispatches, options):
    alone, helped = (convert(dispatches, may_fork, **options) for may_fork in (False, True))
    assert (helped.trace, helped.problems) == (alone.trace, alone.problems)
    assert helped.read_here == {1} and len(alone.read_here) == DISPATCHES


@pytest.mark.parametrize("options", [{"redact": True}, {"with_source": True}, {"jobs": 1}])
def test_some_options_keep_all_in_one_process(convert, dispatches, options):
    assert len(convert(dispatches, True, **options).read_here) == DISPATCHES


def test_large_captures_stay_among_small_ones_that_learn_a_loop(convert, tmp_path, monkeypatch):
    monkeypatch.setattr(small_captures, "MOST_RECORDS", 100)
    for dispatch in range(1, 6):
        turns = 500 if dispatch == 3 else dispatch
        waves = [running([1, *[2, 3] * turns, 2, 3, 4]), running([1, 2, 3, 4], se=1, begin=500)]
        write_folder(tmp_path / f"in/ui_output_agent_1_dispatch_{dispatch}", waves, code_rows("k", [("v_nop", "")] * 4))
    alone, helped = (convert(tmp_path / "in", may_fork) for may_fork in (False, True))
    assert helped.trace == alone.trace and helped.read_here == {1, 3}
