"""On real captures, plain SQL gives the report's stall, and each cause leads to its instruction."""

import pytest

import gpu2perfetto
from tests.corpus.test_thread_traces import CORPUS
from tests.tracks.test_evidence import CAUSES, WITH_NO_ARROW, expected_causes


@pytest.mark.parametrize("name", ["amd/gfx1200-tinygrad-handwritten", "amd/gfx950-32se-counters", "whole-gpu/rmsnorm"])
def test_the_plain_sum_of_stall_is_the_reports(session, name):
    trace, (profile,) = session.convert(CORPUS / name), gpu2perfetto.report(CORPUS / name).captures
    assert trace.value("select sum(extract_arg(arg_set_id, 'debug.stall')) from slice") == profile.totals.stall
    assert trace.rows(CAUSES) == expected_causes(profile)


def test_causes_and_patterns_keep_their_instructions_in_a_megabyte(session):
    path = CORPUS / "amd/gfx950-flash-attention"
    trace, (profile,) = session.convert(path, max_size="1MB"), gpu2perfetto.report(path).captures
    assert trace.rows(CAUSES) == expected_causes(profile) and trace.column(WITH_NO_ARROW) == []
    shown = trace.rows("select kind, i.pc from att_cause join att_instruction i using (slice_id) where rank is null")
    assert [kind for kind, _ in shown] == [pattern.kind for pattern in profile.patterns] != []
    assert all(pc in pattern.pcs for (_, pc), pattern in zip(shown, profile.patterns, strict=True))
