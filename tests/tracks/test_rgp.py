"""What an .rgp file gives in the real trace_processor, and in the other commands."""

import json
from itertools import pairwise

import pytest

from fixtures.builders.rgp import CYCLES_PER_TICK, FIRST_TICK, NS_PER_TICK, SAMPLE_CYCLES, SE_LAG, Submission, network
from fixtures.builders.rgp_shaders import MATMUL, SCALE
from tests.harness import FIXTURES, inflated, run
from tests.inputs.rgp.reading import in_order

NETWORK, FILE = network(), FIXTURES / "rgp/network.rgp"
WAVES = "select dispatch, se, simd, slot, begin_cycle, end_cycle from att_wave"
FLOWS = """select m.dispatch, m.labels, c.dispatch as launched from flow f
    join rgp_marker m on m.slice_id = f.slice_out join att_capture c on c.slice_id = f.slice_in order by 1"""


@pytest.fixture(scope="module")
def trace(shared_session):
    return shared_session.convert(FILE)


def test_waves_lie_on_the_hosts_timeline_across_the_counters_wrap(trace):
    assert in_order(trace.rows(WAVES)) == in_order(NETWORK.waves)
    times = trace.rows("select se, begin_cycle, s.ts from att_wave w join slice s on s.id = w.slice_id")
    assert max(abs(ts - NETWORK.host_ns(cycle - se * SE_LAG)) for se, cycle, ts in times) <= 1


def test_instructions_of_overlapping_dispatches_stay_with_their_waves(trace):
    traced = sum(wave.simd == 0 for wave in NETWORK.waves if wave.dispatch == 3)
    counts = dict(
        trace.rows("select w.dispatch, count(*) from att_instruction i join att_wave w on w.id = i.wave_id group by 1")
    )
    assert counts[3] == traced * (len(MATMUL.tokens) + 1)
    assert counts == dict(trace.rows("select dispatch, instructions from att_capture"))
    assert (
        trace.value("""select count(*) from att_instruction i join att_wave w on w.id = i.wave_id
        where i.cycle < w.begin_cycle or i.cycle > w.end_cycle""")
        == 0
    )


def test_occupancy_counts_the_waves_of_all_dispatches(trace):
    samples = trace.rows("""select ts, value from counter c join counter_track t on t.id = c.track_id
        where t.name = 'SE 0 occupancy' order by ts""")
    spans = [(NETWORK.host_ns(wave.begin), NETWORK.host_ns(wave.end)) for wave in NETWORK.waves if wave.se == 0]
    area = sum(value * (later - ts) for (ts, value), (later, _) in pairwise(samples))
    assert area == pytest.approx(sum(end - begin for begin, end in spans), rel=0.002) and samples[-1][1] == 0


def test_markers_nest(trace):
    assert trace.column("""select a.name from rgp_marker m join ancestor_slice(m.slice_id) a
        where m.dispatch = 8 order by a.depth""") == [
        "command buffer 1",
        "layer 1",
        "attention",
        "key",
        "vkCmdDispatch",
    ]
    kinds = dict(trace.rows("select kind, count(*) from rgp_marker group by 1"))
    assert kinds == {"command buffer": 1, "label": 14, "call": 28, "pipeline": 10, "event": 10, "barrier": 8}


def test_a_flow_leads_from_each_event_to_its_dispatch_and_its_first_wave(trace):
    flows = trace.rows(FLOWS)
    assert [(event, launched) for event, _, launched in flows] == [(number, number) for number in range(1, 11)]
    assert flows[1][1] == "layer 0 > attention > query"
    to_waves = trace.rows("""select m.dispatch, w.begin_cycle from flow f
        join rgp_marker m on m.slice_id = f.slice_out join att_wave w on w.slice_id = f.slice_in""")
    assert dict(to_waves) == {wave.dispatch: wave.begin for wave in reversed(NETWORK.waves) if wave.se == 0}


def test_the_queue_event(trace):
    _, _, submitted, begin, end = NETWORK.profile().queue_events[0]
    ts = NETWORK.host_ns((begin - FIRST_TICK) * CYCLES_PER_TICK)
    assert trace.rows("select queue, name, ts, dur, submitted_ts from rgp_queue_event") == [
        ("Graphics queue 0", "command buffer", ts, (end - begin) * NS_PER_TICK, submitted)
    ]


def test_counters_cover_the_intervals_that_they_count(trace):
    rate = NETWORK.profile().counters[0]
    interval = SAMPLE_CYCLES // CYCLES_PER_TICK * NS_PER_TICK
    assert trace.rows("select unit, ts, dur, value from rgp_counter where name = 'L2 cache hit' order by ts") == [
        ("%", NETWORK.host_ns(number * SAMPLE_CYCLES), interval, value) for number, value in enumerate(rate.values)
    ]
    assert trace.value("select sum(value) from rgp_counter where name = 'L2 cache hit: Requests'") == len(NETWORK.waves)


def test_one_dispatch_on_a_ruler_of_cycles_keeps_its_labels_and_its_samples(session):
    trace = session.convert(FILE, dispatch=4, time="cycles")
    assert in_order(trace.rows(WAVES)) == in_order(wave for wave in NETWORK.waves if wave.dispatch == 4)
    assert trace.rows(FLOWS) == [(4, "layer 0 > attention > softmax", 4)]
    assert "norm" not in trace.column("select name from rgp_marker")
    (zero,) = trace.column("select distinct ts - cycle from rgp_marker")
    waves = (
        "select distinct se, s.ts - begin_cycle as zero from att_wave w join slice s on s.id = w.slice_id order by 1"
    )
    assert trace.rows(waves) == [(0, zero), (1, zero - SE_LAG)]
    samples = trace.rows("select ts, dur from rgp_counter where name = 'Fetch size' order by ts")
    first = min(wave.begin for wave in NETWORK.waves if wave.dispatch == 4) // SAMPLE_CYCLES * SAMPLE_CYCLES
    assert len(samples) == 2 and samples[0] == pytest.approx((zero + first, SAMPLE_CYCLES), abs=1)


def test_a_folder_with_a_copy_and_with_a_submission_that_has_no_waves(session):
    (folder := session.folder / "run").mkdir()
    first, idle = Submission(), Submission(first_tick=FIRST_TICK + 10**6)
    first.dispatch(SCALE, 4)
    with idle.command_buffer():
        for _ in range(600):
            idle.open_label("never closed")
    for number, submission in enumerate((first, first, idle)):
        (folder / f"secret_submit{number}.rgp").write_bytes(bytes(submission))
    trace = session.convert(folder, redact=True)
    (_, first_end), (second_begin, _) = trace.rows(
        "select ts, ts + dur as end from att_capture c join slice s on s.id = c.slice_id order by dispatch"
    )
    assert second_begin > first_end and b"secret" not in inflated(trace.path)
    assert trace.value("select ts from rgp_queue_event") == idle.host_ns(3000)
    assert trace.value("select count(*) from rgp_marker where kind = 'label'") == 499
    assert {"placement_approximate", "no_waves", "unsupported"} <= {problem.kind for problem in trace.result.problems}


def test_a_budget_keeps_labels_and_counters_before_instructions(session):
    trace = session.convert(FILE, max_slices=4000)
    assert 0 < trace.value("select count(*) from att_instruction") < 4000
    assert trace.value("select count(*) from rgp_marker") == 71
    assert trace.value("select sum(value) from rgp_counter where name glob '*Requests'") == len(NETWORK.waves)


def test_the_report_of_a_dispatch_has_the_counters_of_its_time():
    (profile,) = json.loads(run("report", FILE, "--kernel", "norm", "--dispatch", 1, "--format", "json").stdout)[
        "captures"
    ]
    assert (profile["kernel"], profile["waves"], profile["verdict"]["bound"]) == ("norm", 24, "memory")
    counters = {row["name"]: (row["value"], row["unit"]) for row in profile["counters"]}
    # Its one interval also has the first 24 waves of the next dispatch. Of its own a quarter hit, of those three.
    assert counters == {"L2 cache hit": (50, "%"), "Fetch size": (24 * 128, "bytes")}


def test_info_compare_and_annotate_go_by_dispatch(tmp_path):
    rows = json.loads(run("info", FILE, "--json").stdout)
    assert [(row["dispatch"], row["waves"]) for row in rows[:2]] == [(1, 24), (2, 48)] and rows[-1]["labels"] == 14
    (larger := tmp_path / "larger.rgp").write_bytes(bytes(network(workgroups=96)))
    kernels = json.loads(run("compare", FILE, larger, "--format", "json").stdout)["kernels"]
    assert {kernel["kernel_a"] for kernel in kernels} == {"norm", "query", "key", "softmax", "feed forward"}
    assert all(kernel["verdict"]["change"] > 0.4 for kernel in kernels)
    (listing,) = json.loads(run("annotate", FILE, "--dispatch", 1, "--json").stdout)["captures"]
    assert [row["hits"] for row in listing["instructions"]] == [6] * (len(SCALE.tokens) + 1)
