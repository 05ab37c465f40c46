"""A wait names the loads that it covered from the listing, so a range must keep or leave out both alike."""

import pytest

import gpu2perfetto
from fixtures.builders.folders import Wave, write_folder
from gpu2perfetto.model.se_trace import Category

LOAD, WAIT = "global_load_dword v0, v[0:1], off", "s_waitcnt vmcnt(0)"


def row(text, line, pc):
    return [text, 0, line, "", 1, pc, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("options", "listed", "covers"),
    [({}, [LOAD, "v_nop", WAIT], [[(0x100, LOAD, 1)]]), ({"range": "500:"}, ["v_nop", WAIT], [])],
)
def test_a_load_of_another_function(tmp_path, options, listed, covers):
    code = [row("; kernel", 1, 0x100), row(LOAD, 2, 0x100), row("; callee", 3, 0x200)]
    code += [row("v_nop", 4, 0x200), row(WAIT, 5, 0x204)]
    ran = [[10, Category.FLAT, 0, 4, 2], [14, Category.VALU, 0, 586, 4], [600, Category.IMMED, 300, 300, 5]]
    folder = write_folder(tmp_path / "ui_output_agent_1_dispatch_1", [Wave(4, 900, instructions=ran)], code)
    trace = gpu2perfetto.convert(folder, output=tmp_path / "out.pftrace", **options).output
    for profile in (gpu2perfetto.report(folder, **options).captures[0], gpu2perfetto.report(trace).captures[0]):
        assert [instruction.text for instruction in profile.listing] == listed
        assert [[(load.pc, load.text, load.count) for load in wait.covers] for wait in profile.waits] == covers
