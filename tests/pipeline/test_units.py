"""However an SE is cut into parts, batches and units, and wherever those wait, the result is the same."""

import json
import random
import shutil

import pytest

import gpu2perfetto
from benchmarks import shapes
from fixtures.builders.folders import Wave, code_rows, write_folder
from fixtures.builders.marked import Marked
from fixtures.builders.streams import Gfx9Stream, RdnaStream
from gpu2perfetto.common import column_store
from gpu2perfetto.inputs.amd.markers import words
from gpu2perfetto.inputs.amd.raw.se_reader import StreamSe
from gpu2perfetto.inputs.amd.sqtt import stream, traced
from gpu2perfetto.model import se_reader
from gpu2perfetto.pipeline import blocks, se_work, trace_job, units
from tests.harness import DEMO, inflated
from tests.model import Decoded, parts

QUERIES = {
    "instructions": "select wave_id, cycle, duration, stall, idle, hidden, pc, reason from att_instruction",
    "states": "select wave_id, cycle, duration, state from att_state",
    "iterations": "select i.wave_id, i.cycle, i.duration, i.iteration, s.depth from att_iteration i"
    " join slice s on s.id = i.slice_id",
    "waits": "select a.ts, a.name, b.ts, b.name, extract_arg(a.arg_set_id, 'debug.counter') from flow"
    " join slice a on a.id = slice_out join slice b on b.id = slice_in",
    "pipes": "select se, simd, pipe, sum(duration) from att_pipe group by 1, 2, 3",
    "counters": "select count(*), sum(value) from att_counter",
    "waves": "select id, se, cu, simd, slot, begin_cycle from att_wave",
}


def cut_finely(monkeypatch):
    monkeypatch.setattr(units, "UNIT_INSTRUCTIONS", 500)
    monkeypatch.setattr(units, "MARGIN_CYCLES", 128)
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 8)
    monkeypatch.setattr(se_reader, "BATCH_INSTRUCTIONS", 900)
    monkeypatch.setattr(se_reader, "SMALL_SE_INSTRUCTIONS", 100)
    monkeypatch.setattr(column_store, "MEMORY_BYTES", 20_000)


@pytest.mark.parametrize("options", [{"from_": "decoded"}, {"from_": "raw", "range": "3000:9000"}])
def test_units_give_the_same_rows_and_profile(session, monkeypatch, options):
    def outcome():
        trace = session.convert(DEMO, **options)
        rows = {name: sorted(map(repr, trace.rows(query))) for name, query in QUERIES.items()}
        return rows, gpu2perfetto.report(DEMO, **options).captures[0]

    whole_rows, whole = outcome()
    cut_finely(monkeypatch)
    assert len(parts(DEMO, **options)) >= 8
    rows, profile = outcome()
    assert rows == whole_rows and all(rows.values())
    for field in ("totals", "bounds", "reasons", "listing", "waits", "loops", "states", "wave_groups", "counters"):
        assert getattr(profile, field) == getattr(whole, field)
    assert (profile.matrix_gaps, profile.pipes) == (whole.matrix_gaps, whole.pipes)
    assert [(cause.text, cause.cycles) for cause in profile.causes] == [(c.text, c.cycles) for c in whole.causes]


def test_the_packets_do_not_depend_on_the_threads(tmp_path, monkeypatch):
    cut_finely(monkeypatch)
    for options in ({}, {"max_size": "60kB"}):
        outputs = [gpu2perfetto.convert(DEMO, output=tmp_path / str(n), jobs=n, **options).output for n in (1, 4)]
        assert inflated(outputs[0]) == inflated(outputs[1])


@pytest.mark.parametrize("name", ["gfx9", "gfx12"])
def test_a_long_wave_is_decoded_in_parts(tmp_path, monkeypatch, name):
    """It has more entries than the decoder holds, in a stream of several parts."""
    count, built = 40_000, Gfx9Stream() if name == "gfx9" else RdnaStream(cu=1)
    built.at(4).start(1, 0, 0)
    for number in range(count):
        built.at(8 + 8 * number).inst(0, 0, 1) if name == "gfx9" else built.at(8 + 8 * number).inst(0, 0)
    monkeypatch.setattr(stream, "PART_BYTES", 50_000)
    got = Decoded(tmp_path, built.at(8 + 8 * count).end(1, 0, 0))
    assert [time for _, time, _, _ in got.instructions[:count]] == list(range(8, 8 + 8 * count, 8))
    assert sum(duration for _, duration in got.states) == 4 + 8 * count and set(got.problems) == {"no_code"}


@pytest.mark.parametrize("options", [{}, {"range": "100000:200000"}])
@pytest.mark.parametrize("name", ["gfx9", "gfx12"])
def test_waves_are_given_as_they_end(tmp_path, monkeypatch, name, options):
    """Short waves follow each other beside one that never ends, whose records wait in the column store."""
    built = Gfx9Stream() if name == "gfx9" else RdnaStream(cu=1)
    built.at(4).start(1, 0, 2)
    for wave in range(400):
        begin, slot = 100 + 1000 * wave, wave % 2
        built.at(begin).start(1, 0, slot)
        for number in range(1, 100):
            issuing = slot if number % 10 else 2
            built.at(begin + 8 * number).inst(*((0, issuing, 1) if name == "gfx9" else (issuing, 0)))
        built.at(begin + 900).end(1, 0, slot)
    (tmp_path / "1_1_shader_engine_0_1.att").write_bytes(bytes(built))

    def outcome():
        rows = gpu2perfetto.tables(tmp_path, **options)["att_instruction"].select(["wave_id", "cycle", "duration"])
        profile = gpu2perfetto.report(tmp_path, **options).captures[0]
        return sorted(zip(*rows.to_pydict().values(), strict=True)), profile.totals, profile.states, profile.waves

    whole, early, give = outcome(), [], StreamSe._early_batches
    monkeypatch.setattr(StreamSe, "_early_batches", lambda se: (early.append(1) or batch for batch in give(se)))
    monkeypatch.setattr(stream, "PART_BYTES", 50_000)
    monkeypatch.setattr(se_reader, "SMALL_SE_INSTRUCTIONS", 20_000)
    monkeypatch.setattr(traced, "MOST_FRESH_BYTES", 0)
    monkeypatch.setattr(column_store, "MEMORY_BYTES", 0)
    assert outcome() == whole and len(whole[0]) > 9000 and len(early) > 2


@pytest.mark.parametrize("form", ["json", "gfx9"])
def test_markers_nest_across_chunks(session, monkeypatch, form):
    table = "U:1:outer\nU:2:inner\nP:3:item\nR:3:extra_payload_count=3\n"
    chance, marked = random.Random(1), Marked({1: table}, [Wave(4, 4000), Wave(4004, 9000)])
    for wave in marked.waves:
        begin, values = wave.begin + 4, [6]
        while len(values) < 300:
            values += chance.choice([[10], [1], [11], [12, 5, 1, 6]])
        for number, value in enumerate(values):
            marked.words.append((0, begin + 4 * number, value, wave.cu, wave.simd, wave.slot, 0))
    capture = marked.write(session.folder / f"long {form}", form)
    query = "select ts, dur, name, extract_arg(arg_set_id, 'debug.depth'), depth from slice where category in"
    query += " ('wave', 'scope', 'point') order by ts, depth"
    whole = session.convert(capture).rows(query)
    monkeypatch.setattr(words, "CHUNK_WORDS", 16)
    assert len([chunk for _, unit in parts(capture) for chunk in unit.se_trace.markers()]) > 20
    assert session.convert(capture).rows(query) == whole and len(whole) > 200


@pytest.fixture(scope="module")
def long_wave(tmp_path_factory):
    rows = [[8 + 4 * number, 6, 0, 4, 1] for number in range(5000)]
    wave = Wave(4, 21_000, instructions=rows, timeline=[[2, 20_996]])
    return write_folder(tmp_path_factory.mktemp("long"), [wave], code_rows("k", [("v_nop", "")]))


def test_a_wave_that_is_too_long_keeps_its_beginning(session, long_wave, monkeypatch):
    cut_finely(monkeypatch)
    trace = session.convert(long_wave, max_slices=2000)
    ((count, first, last),) = trace.rows("select count(*), min(cycle), max(cycle) from att_instruction")
    assert count > 1700 and (first, last) == (8, 4 + 4 * count) and trace.value("select count(*) from slice") <= 2000
    ((left_out, message),) = trace.rows("select count, message from att_problem where kind = 'budget'")
    assert left_out == 5000 - count and "1 wave too long to fit whole keeps only a stretch" in message


@pytest.mark.parametrize("options", [{"max_slices": 9000}, {"max_size": "60kB"}])
def test_an_input_over_the_budget_is_read_once(tmp_path, monkeypatch, options):
    read, begin = [], se_work.SeWork.begin
    monkeypatch.setattr(se_work.SeWork, "begin", lambda work: read.append(work.se) or begin(work))
    result = gpu2perfetto.convert(DEMO, output=tmp_path / "out", **options)
    assert sorted(read) == [0, 1] and [problem.kind for problem in result.problems] == ["budget"]


def test_a_long_wave_takes_one_pass(long_wave, tmp_path, monkeypatch):
    """The totals come after the detail, which must leave them room."""
    passes, write = [], trace_job._TracePass.finish
    monkeypatch.setattr(trace_job._TracePass, "finish", lambda trace_pass: passes.append(1) or write(trace_pass))
    result = gpu2perfetto.convert(long_wave, output=tmp_path / "out", max_slices=3000)
    assert len(passes) == 1 and 2700 < result.slices <= 3000


def test_dispatches_of_one_kernel_share_their_code(demo_copy):
    decoded = demo_copy / "ui_output_agent_4711_dispatch_1"
    again = shutil.copytree(decoded, demo_copy / "ui_output_agent_4711_dispatch_2")
    shutil.copy(demo_copy / "host/100_4711_shader_engine_0_1.att", demo_copy / "host/100_4711_shader_engine_0_2.att")
    listing = json.loads((again / "code.json").read_text())
    listing["code"][1][6] += 1  # its hits
    (again / "code.json").write_text(json.dumps(listing))
    for form in ("decoded", "raw"):
        loaded = [capture for capture, _ in parts(demo_copy, from_=form)]
        assert len(set(loaded)) == 2 and len({capture.code for capture in loaded}) == 1


def test_a_trace_that_just_fits_loses_nothing(tmp_path):
    whole = gpu2perfetto.convert(DEMO, output=tmp_path / "out", max_slices=50_000)
    for options in ({"max_slices": whole.slices}, {"max_size": whole.size + 200}):
        assert not gpu2perfetto.convert(DEMO, output=tmp_path / "out", **options).problems


@pytest.mark.parametrize(("room", "left_out"), [(1.01, set()), (0.9, {"pipe periods"})])
def test_unlike_kernels_near_the_budget_take_one_pass(session, tmp_path, monkeypatch, room, left_out):
    """The first kernels say little about the pipes of the others, so those are decided on once all are known."""
    shapes.kernels(tmp_path / "capture", 60)
    whole = gpu2perfetto.convert(tmp_path / "capture", output=tmp_path / "out", max_slices=260_000)
    passes, write = [], trace_job._TracePass.finish
    monkeypatch.setattr(trace_job._TracePass, "finish", lambda trace_pass: passes.append(1) or write(trace_pass))
    trace = session.convert(tmp_path / "capture", max_slices=(limit := int(room * whole.slices)))
    counts = trace.rows("select string_value from args where key = 'debug.left_out'")
    assert {name for (text,) in counts for name in json.loads(text)} == left_out and not whole.problems
    assert len(passes) == 1 and 0.97 * limit < trace.value("select count(*) from slice") <= limit
