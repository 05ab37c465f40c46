import pytest

from fixtures.builders.rgp import Submission, first_word
from fixtures.builders.rgp_shaders import SCALE
from gpu2perfetto.inputs.amd.sqtt.numbers import Register
from gpu2perfetto.inputs.rgp.marker_layout import LabelAction, MarkerType
from tests.inputs.rgp.reading import Read


def described(read):
    return [(command.kind, command.name, command.args) for command in read.recording.commands]


def test_the_words_of_a_real_command_buffer(tmp_path):
    submission = Submission()
    markers = "101 60568330 5eb3 7, 6, 8000006, 28c ee5eeaca 9339ba76, 506, 80000300 2 0 100 1 1, 8000506"
    for marker in markers.split(","):
        submission.words(*(int(word, 16) for word in marker.split()))
    submission.words(0x102, 0x60568330, 0x5EB3)
    read, pipeline = Read(tmp_path, submission), {"pipeline": "0x9339ba76ee5eeaca"}
    assert described(read) == [
        ("command buffer", "command buffer 2", {"command_buffer": 2}),
        ("call", "vkCmdBindPipeline", {}),
        ("pipeline", "bind compute pipeline", pipeline),
        ("call", "vkCmdDispatch", {}),
        ("event", "dispatch", {"number": 0, "command_buffer": 2, "size": "256 x 1 x 1", **pipeline}),
    ]
    assert {command.status for command in read.recording.commands} == {"finished"}
    assert read.problems.keys() == {"no_waves"}


def test_barriers_transitions_and_presents(tmp_path):
    submission = Submission()
    submission.words(3, 2)
    submission.words(9 | 5 << 7, 0)
    submission.words(4 | 1 << 27 | 1 << 30, 1 | 1 << 1 | 1 << 4 | 1 << 26)
    submission.words(8 | 2 << 7)
    done = {"waited_for": "the whole pipeline, compute waves, copies", "flushed": "L2", "invalidated": "vector, L1"}
    assert described(Read(tmp_path, submission)) == [
        ("barrier", "barrier", {"reason": "render pass", **done}),
        ("transition", "layout transition", {"actions": 5}),
        ("present", "present", {"image": 2}),
    ]


@pytest.mark.parametrize(
    ("bits", "waited_for"),
    [
        ((27, 29), "pixel waves"),
        ((27, 30), "compute waves"),
        ((27, 29, 30), "pixel waves, compute waves"),
        ((27, 28), "the whole pipeline"),
        ((29, 30), None),
        ((27,), None),
    ],
)
def test_a_barrier_that_waits_for_a_timestamp_waits_for_its_waves(tmp_path, bits, waited_for):
    submission = Submission()
    submission.words(3, 1)
    submission.words(4, sum(1 << bit for bit in bits))
    assert Read(tmp_path, submission).commands("barrier")[0].args.get("waited_for") == waited_for


def test_labels_may_begin_before_the_trace_and_outlast_it(tmp_path):
    submission = Submission()
    submission.close_label()
    submission.open_label("a/b 日本")
    submission.open_label("here", LabelAction.POINT)
    submission.words(
        first_word(MarkerType.LABEL, action=LabelAction.OPEN), 5, 0x64636261, 0x58585865
    )  # an exact length
    submission.dispatch(SCALE, 2)
    submission.close_label()
    read = Read(tmp_path, submission)
    assert [(command.name, command.status, command.labels) for command in read.commands("label", "point")] == [
        ("label opened before the trace", "unstarted", ()),
        ("a/b 日本", "unfinished", ()),
        ("here", "finished", ("a/b 日本",)),
        ("abcde", "finished", ("a/b 日本",)),
    ]
    assert read.names == ["abcde"] and read.commands("label")[1].end >= submission.waves[0].end


def test_cutting_goes_on_after_a_marker_of_unknown_type(tmp_path):
    submission = Submission()
    submission.words(7, 5, 5)
    with submission.label("after"):
        submission.dispatch(SCALE, 2)
    read = Read(tmp_path, submission)
    assert (
        read.names == ["after"]
        and "3 words at markers of unknown type (7)" in read.problems["marker_words_skipped"].cause
    )


def test_a_lost_word_or_a_length_that_lies_costs_only_its_marker(tmp_path):
    submission = Submission()
    submission.words(first_word(MarkerType.LABEL, action=LabelAction.OPEN), 2**32 - 1, 0)
    submission.open_label("broken label")
    submission.steps.remove([step for step in submission.steps if step.fields["register"] == Register.USERDATA3][-1])
    with submission.label("whole"):
        submission.dispatch(SCALE, 2)
    read = Read(tmp_path, submission)
    assert [command.name for command in read.commands("label")] == read.names == ["whole"]
    assert read.problems["marker_words_skipped"].partial


@pytest.mark.parametrize(
    ("pattern", "names"),
    [("MUL_MAT", ["mm (4,1,1)"]), ("graph", ["mm (4,1,1)", "add (2,1,1)"]), ("^add", ["add (2,1,1)"])],
)
def test_the_kernel_filter_matches_any_label_around_a_dispatch(tmp_path, pattern, names):
    submission = Submission()
    with submission.label("graph"):
        for outer, inner in (("MUL_MAT", "mm (4,1,1)"), ("ADD", "add (2,1,1)")):
            with submission.label(outer), submission.label(inner):
                submission.dispatch(SCALE, 2)
    assert Read(tmp_path, submission, kernel=pattern).names == names
