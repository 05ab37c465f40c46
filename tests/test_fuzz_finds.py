"""The smallest input of each kind of fault that mutation has found."""

import pytest

import gpu2perfetto
from fixtures.builders.folders import Wave, code_rows, write_folder
from fixtures.builders.streams import RdnaStream
from gpu2perfetto.readers.amd.sqtt.instrumentation import Info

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
