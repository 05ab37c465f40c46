"""Markers, through convert and trace_processor, from JSON and from raw streams."""

import json
import random

import pytest

import gpu2perfetto
from fixtures.builders.folders import Wave, write_folder, write_json
from fixtures.builders.marked import Marked
from fixtures.builders.streams import RdnaStream
from tests.harness import DEMO_FOLDER, run
from tests.model import Decoded, parts, table

A, B, C, D = 1, 2, 3, 4
TABLES = {
    A: "F:1:step@k.hip:10\nU:2:load\nU:3:compute\nP:4:tick\nP:5:item\nR:5:extra_payload_count=1\nU:70:tail\n",
    B: "U:2:reduce\n",
    C: "M:shader_clock_bits=12;shader_clock_shift=4\nU:1:phase\nP:2:mark\n",
    D: "W:32\nP:1:addr_trace_lds_load@k.hip:7\nR:1:extra_payload_count=34\nP:2:addr_trace_load@k.hip:8\n"
    "R:2:extra_payload_count=66\nP:3:addr_trace_buffer_load@k.hip:9\nR:3:extra_payload_count=37\n",
}
ONE, TWO = [(0, 1000, A)], [(0, 400, A), (500, 1000, A)]
PACKED, TRACES = [(0, 80000, C)], [(0, 1000, D)]


def block(*words):
    return " ".join(f"100:{word}" for word in words)


# Waves as (begin, end, table); words as time:hex, with ! for the trap handler's; and what is expected.
EXAMPLES = {
    1: (ONE, "100:A 200:1", "load 100-200 d0"),
    2: (ONE, "100:6 120:A 150:10 180:1 300:1", "step 100-300 d0; load 120-180 d1; tick@150 d2"),
    3: (
        ONE,
        "100:6 110:A 200:F 300:B 400:1 410:1",
        "step 100-410 d0; load 110-200 d1; compute 200-300 d1; load 300-400 d1",
    ),
    4: (ONE, "100:6 150:6 200:1 250:1", "step 100-250 d0; step 150-200 d1"),
    5: (ONE, "100:11A 200:1", "tail 100-200 d0"),
    6: (ONE, "100:A 100:1 100:E 160:1", "load 100-100 d0; compute 100-160 d0"),
    7: (ONE, "100:A 110:14 118:1 200:1", "load 100-200 d0; item@110 d1 =1"),
    8: (ONE, "100:14 108:14 120:10", "item@100 d0 =20; tick@120 d0"),
    9: (ONE, "100:A 110:14 114:1! 118:2A 200:1", "load 100-200 d0; item@110 d1 =42"),
    10: (ONE, "100:14", "item@100 d0 unfinished; 1 marker_payload_cut"),
    11: (ONE, "100:1 200:F 300:1", "compute 200-300 d0; 2 marker_unmatched_exit"),
    12: (ONE, "100:6 200:A 300:1", "step 100-1000 d0 unfinished; load 200-300 d1; 1 marker_unfinished"),
    13: (ONE, "100:A 110:0 120:2 130:3 200:1", "load 100-200 d0"),
    14: (ONE, "100:192 150:194 200:1", "#100 100-200 d0; #101@150 d1"),
    15: (ONE, "100:A 1040:1", "load 100-1040 d0"),
    16: (
        TWO,
        "100:A 600:1 650:E 700:1",
        "load 100-400 d0 unfinished; compute 650-700 d0; 1 marker_unfinished; 1 marker_unmatched_exit",
    ),
    17: ([(0, 400, A), (500, 1000, B)], "100:A 200:1 600:A 700:1", "load 100-200 d0; reduce 600-700 d0"),
    18: ([(50, 1000, A)], "20:1 100:A 200:1", "load 100-200 d0; 1 marker_no_owner"),
    19: (PACKED, "1020:03E00006 1500:04400008 1520:04B00001", "phase 1020-1243 d0; mark@1131 d1"),
    20: (PACKED, "500:00A00006 620:01E00001", "phase 315-620 d0"),
    21: (PACKED, "70000:FFF00006 70132:00100001", "phase 70000-70047 d0"),
    22: (PACKED, "1020:03E00006 1100:00400190 1220:04B00001", "phase 1020-1220 d0; #1048676@1100 d1"),
    23: (PACKED, "1020:6 1131:8 1243:1", "phase 1020-1243 d0; mark@1131 d1"),
    24: (TRACES, block(4, 5, 0, 100, "DEAD", 108, *[4] * 29, 190), "addr_trace_lds_load@100 d0; #100@100 d0"),
    25: (TRACES, block(8, 2, 0, "DEAD", "DEAD", 2000, "7F00", *[4] * 60), "addr_trace_load@100 d0"),
    26: (TRACES, block("C", 1, 0, 1000, "107F00", 100, 10, *[4] * 31), "addr_trace_buffer_load@100 d0"),
}


@pytest.fixture(scope="module", params=["json", "gfx12"])
def examples(request, shared_session):
    """Each example is an SE."""
    marked = Marked(TABLES)
    for se, (waves, words, _) in EXAMPLES.items():
        marked.waves += [Wave(begin, end, cu=2, se=se, kernel=kernel) for begin, end, kernel in waves]
        for time, word in (pair.split(":") for pair in words.split()):
            marked.words.append((se, int(time), int(word.rstrip("!"), 16), 2, 0, 0, 2 * word.endswith("!")))
    folder = marked.write(shared_session.folder / request.param, request.param)
    return shared_session.convert(folder, lane_addresses=True)


@pytest.mark.parametrize("number", EXAMPLES)
def test_worked_example(examples, number):
    markers = examples.rows(f"""select name, kind, cycle, duration, depth, value, m.finished
        from att_marker m join att_wave w on w.id = wave_id where se = {number} order by m.slice_id""")
    got = [
        f"{name}{f' {at}-{at + cycles}' if kind == 'scope' else f'@{at}'} d{depth}"
        f"{'' if value is None else f' ={value}'}{'' if finished else ' unfinished'}"
        for name, kind, at, cycles, depth, value, finished in markers
    ]
    got += examples.column(f"select count || ' ' || kind from att_problem where se = {number} order by kind")
    assert "; ".join(got) == EXAMPLES[number][2]


def test_markers_nest_inside_their_wave_unless_they_outlast_it(examples):
    query = """select w.se, s.depth as drawn, m.depth, s.dur = m.duration as a, s.name = m.name as b
        from att_marker m join slice s on s.id = m.slice_id join att_wave w on w.id = m.wave_id"""
    for se, drawn_depth, depth, *same in examples.rows(query):
        assert (drawn_depth, same) == (0 if se == 15 else depth + 1, [1, 1])
    assert examples.value("select dur from att_wave w join slice s on s.id = w.slice_id where se = 15") == 1000
    assert examples.column("select distinct location from att_marker where name = 'step'") == ["k.hip:10"]


def test_address_traces_are_summed_up(examples):
    names = [
        "lanes",
        "active_lanes",
        "address_low",
        "address_high",
        "modelled_cache_lines",
        "modelled_bank_conflict_degree",
    ]
    args = ", ".join(f"extract_arg(arg_set_id, 'debug.{name}') as {name}" for name in names)
    assert examples.rows(f"select {args} from slice where name glob 'addr_trace*' order by name") == [
        ("0:0x7f0000001110", 1, 0x7F0000001110, 0x7F0000001110, 1, None),
        ("0:0x100 2:0x108", 2, 0x100, 0x108, None, 1),
        ("1:0x7f0000002000", 1, 0x7F0000002000, 0x7F0000002000, 1, None),
    ]


def test_values_feed_a_counter_for_each_name_and_cu(examples):
    rows = examples.rows(
        "select name, value from counter c join counter_track t on t.id = track_id where name glob 'item*'"
    )
    assert sorted(row[1] for row in rows) == [1, 20, 42] and len({row[0] for row in rows}) == 3


def random_programs(seed):
    """Waves with random words, and what a plain stack makes of them."""
    rng, marked, expected = (
        random.Random(seed),
        Marked({1: "U:1:a\nU:2:b\nP:3:p\nR:3:extra_payload_count=1", 2: "P:1:q\nU:3:c\nU:2:d"}),
        [],
    )
    names = {1: {1: "a", 2: "b", 3: "p"}, 2: {1: "q", 2: "d", 3: "c"}}
    for se, cu, simd, slot in [
        (se, cu, simd, slot) for se in (0, 3) for cu in (0, 1, 5) for simd in (0, 3) for slot in (0, 9)
    ]:
        time = 4 * rng.randrange(1, 50)
        for _ in range(6):
            begin, kernel, stack, of_wave = time, rng.choice([1, 2]), [], []
            for _ in range(rng.randrange(25)):
                time += 4 * rng.randrange(4)
                number, flags = rng.randrange(1, 5), rng.choice([0, 1, 1, 2, 2, 3])
                words = [1 if flags == 1 else 4 * number + flags]
                if flags & 1 and stack:
                    stack.pop()[2:4] = time, 1
                if flags != 1:
                    value = rng.choice([1, 6, rng.getrandbits(32)]) if (kernel, number) == (1, 3) else None
                    words += [] if value is None else [value]
                    of_wave.append(
                        [names[kernel].get(number, f"#{number}"), time, time, int(flags == 0), len(stack), value]
                    )
                    stack += [of_wave[-1]] if flags else []
                marked.words += [(se, time, word, cu, simd, slot, 0) for word in words]
            end = max(begin + 4, time + rng.choice([-8, 0, 12]))
            for scope in stack:
                scope[2] = max(end, time)
            marked.waves.append(Wave(begin, end, cu, simd, slot, se, kernel))
            expected += [(se, cu, simd, slot, begin, *marker) for marker in of_wave]
            time = max(time, end) + 4 * rng.randrange(1, 3)
    return marked, expected


@pytest.mark.parametrize(("form", "time"), [("json", "cycles"), ("gfx9", "ns"), ("gfx12", "cycles")])
def test_random_programs_equal_a_plain_stack(session, form, time):
    marked, expected = random_programs(seed=4)
    trace = session.convert(marked.write(session.folder / "in", form, batch=97), time=time)
    got = trace.rows("""select se, cu, simd, slot, begin_cycle, name, cycle, cycle + duration as stop, m.finished,
        depth, value from att_marker m join att_wave w on w.id = wave_id""")
    assert len(expected) > 1000 and sorted(got, key=str) == sorted(expected, key=str)


@pytest.mark.parametrize("form", ["gfx10", "gfx11", "mi400"])
def test_every_generation_gives_the_same_markers(form, tmp_path):
    marked, expected = random_programs(seed=5)
    chunks = [c for _, unit in parts(marked.write(tmp_path, form)) for c in unit.se_trace.markers()]
    got = [
        (c.names[name].name, *rest) for c in chunks for name, *rest in table(c.rows, "name", "begin", "end", "depth")
    ]
    assert sorted(got) == sorted((name, begin, end, depth) for *_, name, begin, end, _, depth, _ in expected)


def test_names_arrive_unchanged_from_code_json(session):
    names = ['say "hi"', "a:b::c", "größe 大小", "'); drop table slice; --", "load/store", "back\\slash"]
    rows = [[7, n, "P", name, "", 0] for n, name in enumerate(names, 1)] + [
        [7, 9, "function", "_Z4stepi"],
        [7, 0, "K", "k"],
    ]
    words = [[10 + n, 4 * n, 1, 0, 0, 0] for n in (*range(1, 7), 9)]
    more = {"code.json": {"sqtt_funcmap": rows}}
    folder = write_folder(session.folder / "in", [Wave(4, 100)], None, ("k",), shaderdata={0: words}, more=more)
    assert session.convert(folder).column("select name from att_marker order by cycle") == [*names, "step(int)"]


def test_words_with_no_table_stay_raw_unless_the_user_says_more(session):
    folder = Marked({1: None}, [Wave(4, 100)], [(0, 8, 6, 1, 0, 0, 0), (0, 20, 1, 1, 0, 0, 0)]).write(
        session.folder / "in", "gfx9"
    )
    raw = session.convert(folder)
    assert raw.rows("select cycle, value from att_shaderdata") == [(8, 6), (20, 1)]
    assert raw.value("select count(*) from att_marker") == 0
    names = session.folder / "names.txt"
    names.write_bytes("\ufeffU:1:schön: 'so'\r\n".encode())
    for options, name in (({"numeric_markers": True}, "#1"), ({"marker_names": names}, "schön: 'so'")):
        assert session.convert(folder, **options).rows("select name, cycle, duration from att_marker") == [
            (name, 8, 12)
        ]


@pytest.mark.parametrize("form", ["json", "gfx9", "gfx12"])
def test_a_loss_ends_the_decoding_of_resident_waves_only(form, tmp_path):
    words = [(0, time, word, 2, 0, 0, 0) for time, word in [(20, 10), (80, 1), (220, 10), (240, 1)]]
    marked = Marked(TABLES, [Wave(8, 100, cu=2), Wave(200, 300, cu=2)], words, losses=[(0, 40)])
    (chunk,) = parts(marked.write(tmp_path, form))[0][1].se_trace.markers()
    assert table(chunk.rows, "begin", "end", "finished") == [(20, 100, False), (220, 240, True)]
    assert {problem.kind: problem.count for problem in chunk.problems}["marker_after_loss"] == 1


def test_a_stack_is_parked_over_a_context_save(tmp_path):
    stream = RdnaStream().at(10).start(3, 0, 0).data(3, 0, 0, 6).at(20).start(3, 0, 0, count=66)
    stream.at(30).start(3, 0, 0).data(3, 0, 0, 10).at(40).data(3, 0, 0, 1).end(3, 0, 0)
    stream.at(50).start(3, 0, 0, count=68).at(60).data(3, 0, 0, 1).end(3, 0, 0)
    stream.at(70).start(3, 1, 0, count=68).data(3, 1, 0, 6).end(3, 1, 0)
    (chunk,) = Decoded(tmp_path, stream, numeric_markers=True).se_trace.markers()
    assert table(chunk.rows, "wave", "begin", "end", "depth") == [(0, 10, 60, 0), (1, 30, 40, 0)]
    assert [(problem.kind, problem.count) for problem in chunk.problems] == [("marker_no_owner", 1)]


def test_bank_conflicts_and_cache_lines_of_a_table_with_no_counts(tmp_path):
    lds, flat = (
        [4, 2**32 - 1, 0, *range(0, 32 * 32, 32)],
        [8, 2**32 - 1, 0, *(w for lane in range(32) for w in (64 * lane, 1))],
    )
    words = [(0, 20, word, 2, 0, 0, 0) for word in lds + flat]
    marked = Marked({1: "P:1:addr_trace_lds_store\nP:2:addr_trace_load"}, [Wave(8, 100, cu=2)], words)
    (chunk,) = parts(marked.write(tmp_path, "gfx11"))[0][1].se_trace.markers()
    assert chunk.args["modelled_bank_conflict_degree"].tolist() == [8, -1]
    assert chunk.args["modelled_cache_lines"].tolist() == [-1, 16]


def test_markers_past_the_depth_limit_are_refused(tmp_path):
    Marked(TABLES, [Wave(4, 100)], [(0, 8, 10, 1, 0, 0, 0)] * 600).write(tmp_path / "in", "json", batch=999)
    done = run("convert", "in", cwd=tmp_path)
    assert done.returncode == 1 and "limit of 500" in done.stderr and not (tmp_path / "in.pftrace").exists()
    assert gpu2perfetto.convert(tmp_path / "in", output=tmp_path / "out", tracks="-markers").captures[0].waves == 1


def test_a_folder_named_alone_still_gets_its_table_from_the_code_object(demo_copy):
    code = demo_copy / DEMO_FOLDER.name / "code.json"
    write_json(code, json.loads(code.read_text()) | {"sqtt_funcmap_payloads": None})
    chunks = [chunk for _, unit in parts(code.parent) for chunk in unit.se_trace.markers()]
    assert {value for chunk in chunks for value in chunk.rows.value.tolist()} == {-1, *range(8)}


def scope_names(folder, **options):
    return {
        name.name for _, unit in parts(folder, **options) for chunk in unit.se_trace.markers() for name in chunk.names
    }


@pytest.fixture
def unnamed(tmp_path):
    words = [(0, 8 + 4 * n, word, 1, 0, 0, 0) for n, word in enumerate([6, 11, 15, 16, 6, 1])]
    return Marked({1: None}, [Wave(4, 100)], words).write(tmp_path / "in", "gfx9")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_names_are_read_as_people_type_them(unnamed, line_end, encoding):
    rows = ["# phases", "  U:1:a", "u:2:b c\t", "", "U: 3 : d", "P:4:e", "r:4: extra_payload_count = 1"]
    (names := unnamed.parent / "names.txt").write_bytes(line_end.join(rows).encode(encoding))
    assert scope_names(unnamed, marker_names=names) == {"a", "b c", "d", "e"}


@pytest.mark.parametrize("row", ["U:2", "2:b", "U:0:b", "U:two:b", "U:1:b", "R:1:count=1", "M:shader_clock_bits=12"])
def test_a_row_of_names_that_cannot_be_used_is_refused_at_its_line(unnamed, row):
    (names := unnamed.parent / "names.txt").write_text(f"U:1:a\n\n{row}\n")
    with pytest.raises(gpu2perfetto.Gpu2PerfettoError, match=r"names\.txt: line 3 "):
        scope_names(unnamed, marker_names=names)


@pytest.mark.parametrize(("kernel", "names"), [("_Z5firstv", {"load"}), ("first()", {"load"}), ("second", {"row"})])
def test_linked_tables_are_told_apart_in_code_json(kernel, names, tmp_path):
    rows = [[7, 0, "K", "_Z5firstv"], [7, 1, "U", "load"], [7, 0, "K", "second"], [7, 1, "P", "row"]]
    more = {"code.json": {"sqtt_funcmap": rows, "sqtt_funcmap_payloads": [[7, 1, 1]]}}
    words = [[10, 4 if kernel == "second" else 6, 1, 0, 0, 0], [20, 1, 1, 0, 0, 0]]
    write_folder(tmp_path, [Wave(4, 100)], None, (kernel,), shaderdata={0: words}, more=more)
    (chunk,) = parts(tmp_path)[0][1].se_trace.markers()
    assert {name.name for name in chunk.names} == names
    assert table(chunk.rows, "finished", "value") == [(True, 1 if kernel == "second" else -1)]
