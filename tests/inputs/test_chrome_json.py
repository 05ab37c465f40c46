"""Chrome JSON as tools really write it, held against trace_processor's own reading of the same file."""

import gzip
import json
import random
import re

import pytest
from perfetto.trace_processor import TraceProcessor, TraceProcessorConfig

import gpu2perfetto
from benchmarks.pytorch_profile import write_profile
from gpu2perfetto.common.options import Options
from gpu2perfetto.inputs.files import file_at
from gpu2perfetto.inputs.timelines import read
from gpu2perfetto.inputs.timelines.json_document import read_document
from tests.harness import trace_processor

SLICES = """select name, ts, dur from slice where ifnull(category, '') not in ('about', 'summary', 'problem')
    order by ts, name"""
ARROWS = """select a.name as source, b.name as target from flow
    join slice a on a.id = slice_out join slice b on b.id = slice_in where a.id != b.id order by 1, 2"""


def event(phase, name, ts, tid=1, **more):
    return {"ph": phase, "name": name, "pid": 1, "tid": tid, "ts": ts, **more}


def generated(seed):
    """Nested slices of all forms, with chains and fans of flows. One event in 12 is lost, as from a full buffer."""
    chance, events, leaves = random.Random(seed), [], []

    def tree(tid, begin, end, depth):
        name, paired = f"t{tid} at {begin}", tid % 2
        inner = (
            sorted(chance.sample(range(begin + 1, end), 2 * chance.randrange(3)))
            if end - begin > 6 and depth < 4
            else []
        )
        events.append(event("B", name, begin, tid) if paired else event("X", name, begin, tid, dur=end - begin))
        for first, last in zip(inner[::2], inner[1::2], strict=True):
            tree(tid, first, last, depth + 1)
        events.extend([event("E", name, end, tid)] * paired)
        leaves.extend([(begin, tid)] * (not paired))

    for tid in range(1, 7):
        for root in range(12):
            tree(tid, 1000 * root + tid, 1000 * root + 900, 0)
        events.append(event("X", f"t{tid} last", 15_000, tid, dur=1))  # only then does it close what lacks an end
    for number in range(150):
        steps = sorted(dict(chance.sample(leaves, chance.randint(2, 5))).items())
        has_start = chance.randrange(12)
        for place, (ts, tid) in list(enumerate(steps))[not has_start :]:
            phase, spelt = chance.choice("tff") if place else "s", chance.choice([number + 1, hex(number + 1)])
            # For such an end with no start, trace_processor makes up an arrow from the trace's first slice.
            binding = {} if phase == "f" and has_start and not chance.randrange(3) else {"bp": "e"}
            events.append(event(phase, "flow", ts + (0 if binding else -0.5), tid, cat="c", id=spelt, **binding))
    return [each for each in events if is_never_lost(each) or chance.randrange(12)]


def is_never_lost(each):
    """A slice whose root has no end would last for ever in trace_processor."""
    return each["ph"] in "Xs" or (each["ph"] in "BE" and each["ts"] % 1000 in (each["tid"], 900))


# What PyTorch, Python and other writers put into an event.
ODDITIES = [
    '"name": "bell\x07 and\ttab", "ts": 20000, "dur": 1',
    '"name": "inf", "ts": 20010, "dur": 1, "args": {"a": 1, "rate": inf, "less": -inf, "none": nan}',
    '"name": "constants", "ts": 20020, "dur": 1, "args": {"loss": NaN, "rate": Infinity}',
    '"name": "large", "ts": 20030, "dur": 1, "args": {"big": 18446744073709551616, "far": 1e999}',
    '"name": "quotes", "ts": 20040, "dur": 1, "args": {"a": 1, "text": "f("x")", "b": 2}',
    '"name": "python", "ts": 20050, "dur": 1, "args": {\'a\': None, "b": (1, 2)}',
    '"name": "no value", "ts": 20060, "dur": 1, "args": {"a": , "b": [1, 2,],}',
    '"name": "comma", "ts": 20070, "dur": 1,',
    '"name": "text times", "ts": "20080.5", "dur": "2"',
    '"name": "rounded", "ts": 20090.0006, "dur": 1.0004',
    '"name": "exponent", "ts": 2.01e4, "dur": 1E0',
    '"ts": 20110, "dur": 1',
    '"name": "first", "name": "second", "ts": 1, "ts": 20120, "dur": 1',
    '"name": "\\u00e9 \\" \\\\ \\/ ] }", "ts": 20130, "dur": 1, "args": [1]',
    '"name": "no duration", "ts": 20140',
    '"name": "no time", "dur": 1',
]


@pytest.mark.parametrize("form", ['{"traceEvents": [%s]}', "[%s,"], ids=["object", "array with no end"])
def test_slices_and_arrows_are_those_of_trace_processor(session, form):
    texts = [json.dumps(each) for each in generated(len(form))]
    texts += [f'{{"ph": "X", "pid": 1, "tid": 9, {members}}}' for members in ODDITIES]
    path = session.folder / "in.json"
    path.write_text(form % ("\n".join(texts[:2]) + ",\n" + ",\n".join(texts[2:])))
    config = TraceProcessorConfig(bin_path=trace_processor())
    reference = session.enter_context(TraceProcessor(trace=str(path), config=config))
    ours = session.convert(path)
    for query, least in ((SLICES, 200), (ARROWS, 150)):
        expected = [tuple(vars(row).values()) for row in reference.query(query)]
        assert len(expected) > least and ours.rows(query) == expected


def timeline_of(tmp_path, text):
    """The timeline, and the problems by kind."""
    path = tmp_path / "in.json"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    inputs = read([file_at(path)], Options(), None)
    assert not inputs.refusals
    return inputs.sources[0], {problem.kind: problem for problem in inputs.problems}


def names_of(timeline):
    return [timeline.kinds[kind].name for kind in timeline.events.kind]


def arrows_of(timeline):
    names = names_of(timeline)
    return [
        (names[source], names[target])
        for source, target in zip(timeline.links.source, timeline.links.target, strict=True)
    ]


THREE = [event("X", name, 10 * n, dur=5, args={"rate": 1}) for n, name in enumerate(["before", "MID", "after"])]
PRETTY = json.dumps({"traceEvents": THREE, "baseTimeNanoseconds": 7}, indent=1)


def test_odd_values_are_kept_as_they_were_meant(tmp_path):
    text = PRETTY.replace("MID", r"pkg\core\train.py").replace(
        '"rate": 1', '"a": -inf, "b": 1e999, "c": True, "d": ' + "9" * 5000
    )
    timeline, problems = timeline_of(tmp_path, text)
    assert not problems and names_of(timeline) == ["before", r"pkg\core\train.py", "after"]
    assert timeline.kinds[0].arguments == {"a": float("-inf"), "b": float("inf"), "c": "True", "d": "9" * 5000}


def test_a_windows_path_that_happens_to_be_json_keeps_its_backslashes(tmp_path):
    timeline, _ = timeline_of(tmp_path, PRETTY.replace("MID", r"D:\new\train.py"))
    assert names_of(timeline)[1] == r"D:\new\train.py"


def test_a_time_since_1970_keeps_its_nanoseconds(tmp_path):
    timeline, _ = timeline_of(tmp_path, '[{"name": "\x01", "ph": "X", "ts": 1712345678901234.567, "dur": 0.001}]')
    assert (timeline.start_ns, timeline.end_ns) == (1712345678901234567, 1712345678901234568)


@pytest.mark.parametrize("name", ['f("x")', '5" disk', "ends in \\", '"}, {"'])
@pytest.mark.parametrize("victim", ["before", "MID", "after"])
def test_an_event_that_is_not_json_costs_only_itself(tmp_path, name, victim):
    text = PRETTY.replace(victim, name)
    timeline, problems = timeline_of(tmp_path, text)
    assert names_of(timeline) == [each["name"] for each in THREE if each["name"] != victim]
    assert list(problems) == ["damaged_record"] and timeline.epoch_ns == 7
    if victim == "MID" and name.startswith("f"):
        assert problems["damaged_record"].cause == "is not JSON at line 16, column 16; left out 1 event"


def test_no_lost_byte_costs_more_than_two_events_and_each_loss_is_reported(tmp_path):
    text = json.dumps({"traceEvents": [event("X", f"e{n}", 10 * n, dur=5, args={"a": ["b"]}) for n in range(7)]})
    for place in range(text.index('"e2"'), text.index('"e4"')):
        for damaged in (text[:place] + text[place + 1 :], text[:place] + '"' + text[place:]):
            timeline, problems = timeline_of(tmp_path, damaged)
            assert len(timeline.events) >= 5 and (len(timeline.events) == 7 or problems), damaged


def test_faults_beside_the_events_cost_none(tmp_path):
    timeline, problems = timeline_of(tmp_path, '{"host_name": "h", "device": "a "b" c", "x": inf, ' + PRETTY[1:])
    assert (len(timeline.events), timeline.epoch_ns, timeline.hosts, problems) == (3, 7, {"h"}, {})


@pytest.mark.parametrize(
    ("text", "kind", "words"),
    [
        (PRETTY + PRETTY, "damaged_file", "goes on after the end of its JSON, at line 38"),
        (PRETTY[:-1] + ', "systemTraceEvents": "# tracer: nop"}', "unsupported", "its systemTraceEvents"),
        (PRETTY[:-3], "cut_short", "is cut short"),
    ],
    ids=["two documents", "ftrace text", "cut after the events"],
)
def test_what_is_not_read_is_named(tmp_path, text, kind, words):
    timeline, problems = timeline_of(tmp_path, text)
    assert len(timeline.events) == 3 and list(problems) == [kind]
    assert problems[kind].partial and words in problems[kind].cause


def test_one_start_gives_an_arrow_to_each_end_and_a_new_start_begins_anew(tmp_path):
    slices = [event("X", f"k{n}", 10 * n, dur=5) for n in range(6)]
    flows = [event(phase, "ac2g", 10 * n, id=7, bp="e") for n, phase in enumerate("sfffsf")]
    timeline, problems = timeline_of(tmp_path, json.dumps(slices + flows))
    assert not problems and arrows_of(timeline) == [("k0", "k1"), ("k0", "k2"), ("k0", "k3"), ("k4", "k5")]
    timeline, problems = timeline_of(tmp_path, json.dumps(slices + flows[1:4]))
    assert problems["unlinked_flow"].count == 3 and not arrows_of(timeline)


def test_slices_that_cross_keep_their_measured_ends(tmp_path):
    edges = [event(phase, name, ts) for ts, (phase, name) in enumerate(zip("BBEE", "abab", strict=True))]
    timeline, problems = timeline_of(tmp_path, json.dumps(edges))
    assert not problems and timeline.events.end.tolist() == [2000, 3000]


def test_slices_deeper_than_perfetto_allows_go_on_in_another_row(session):
    path = session.folder / "deep.json"
    path.write_text(json.dumps([event("X", "call", n, dur=3000 - 2 * n) for n in range(1200)]))
    assert session.convert(path).rows("select count(*), max(depth) from slice where name = 'call'") == [(1200, 499)]


@pytest.mark.parametrize("block_bytes", [1, 7, 64])
def test_the_size_of_a_block_does_not_matter(tmp_path, block_bytes):
    texts = [f'{{"ph": "X", {members}}}' for members in ODDITIES] + [
        "17",
        '{"ph": "X", "name": "é"é"}',
        json.dumps(THREE[0]),
    ]
    path = tmp_path / "in.json"
    path.write_text(
        f'{{"host_name" : "h", "n": 12345, "traceEvents" : [{" , ".join(texts)}], "baseTimeNanoseconds": 123}}'
    )
    plain = lambda document: re.sub(r"\s", "", repr(document))  # noqa: E731
    whole = read_document(file_at(path))
    assert (len(whole.events), whole.damaged, whole.strays) == (len(ODDITIES) + 1, 1, 1)
    assert plain(read_document(file_at(path), block_bytes)) == plain(whole)


@pytest.mark.parametrize(
    "saved", [lambda text: text.encode("utf-16"), lambda text: gzip.compress(text.encode("utf-8-sig"))]
)
def test_any_encoding_gives_the_same(tmp_path, saved):
    timeline, problems = timeline_of(tmp_path, saved(PRETTY.replace("MID", "größe").replace("\n", "\r\n")))
    assert not problems and names_of(timeline) == ["before", "größe", "after"]


def test_the_benchmarks_profile_converts_whole(tmp_path):
    write_profile(path := tmp_path / "profile.json", 0.1)
    events = json.loads(path.read_text())["traceEvents"]
    result = gpu2perfetto.convert(path, output=tmp_path / "out.pftrace")
    timeline, _ = timeline_of(tmp_path, path.read_text())
    assert not result.problems and result.slices > timeline.slices == sum(each["ph"] in "Xi" for each in events)
    assert len(timeline.links) == sum(each["ph"] == "f" for each in events)
