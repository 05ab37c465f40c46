"""Folders as the releases of AMD's decoder write them, and folders whose files lack a list."""

import json
import random
from dataclasses import replace
from functools import partial
from itertools import pairwise

import pytest

from fixtures.builders import demo_kernel
from fixtures.builders.demo_machine import Cu
from fixtures.builders.folders import Wave, code_rows, write_folder, write_json
from fixtures.builders.streams import Gfx9Stream, RdnaStream
from gpu2perfetto.inputs.amd.sqtt.gfx9_tokens import MESSAGE
from gpu2perfetto.model.se_trace import Category
from tests.harness import DEMO_FOLDER
from tests.model import Decoded, parts, table
from tests.reports.profiles import profile_of_capture

BASE = 0x7F0000000000
WAVE_FILES = "se*_sm*.json"


@pytest.fixture
def folder(demo_copy):
    return demo_copy / DEMO_FOLDER.name


def change_waves(folder, change, pattern=WAVE_FILES):
    for path in folder.glob(pattern):
        document = json.loads(path.read_text())
        change(document["wave"])
        write_json(path, document)


def problems_of(*paths, **options):
    return [problem for _, unit in parts(*paths, **options) for problem in unit.se_trace.problems]


def drop_markers(wave, loses_its_place):
    """As 0.1.6 does, which may pass over a marker, and may give no pc from there on."""
    *rows, end = wave["instructions"]
    first = next(at for at, row in enumerate(rows) if row[1] == Category.MESSAGE)
    rows = [*(row for row in rows if row[1] != Category.MESSAGE), end]
    wave["instructions"] = rows[:first] + [[*row[:4], 0] if loses_its_place else row for row in rows[first:]]


@pytest.mark.parametrize("loses_its_place", [True, False])
def test_the_streams_are_read_where_the_folder_has_lost_its_markers(folder, loses_its_place):
    assert parts(folder.parent, se=0)[0][0].capture.form == "decoded"
    change_waves(folder, lambda wave: drop_markers(wave, loses_its_place))
    ((loaded, unit),) = parts(folder.parent, se=0)
    assert loaded.capture.form == "raw" and unit.se_trace.instructions.row.min() == 0
    problems = problems_of(folder.parent, se=0, from_="decoded")
    assert [".att" in problem.cause for problem in problems] == ([True] if loses_its_place else [])


@pytest.mark.parametrize("key", ["timeline", "instructions"])
@pytest.mark.parametrize("as_null", [False, True])
def test_a_list_that_wave_files_lack_is_one_warning(folder, key, as_null):
    change_waves(folder, lambda wave: wave.update({key: None}) if as_null else wave.pop(key), "se0_sm[12]*.json")
    (problem,) = problems_of(folder, from_="decoded")
    assert (problem.kind, problem.count, problem.partial) == ("missing_key", 4, True) and key in problem.cause


@pytest.mark.parametrize(("name", "key"), [("shaderdata_0_0.json", "records"), ("se0_perfcounter.json", "data")])
def test_a_list_that_another_file_lacks_is_a_warning(folder, name, key):
    write_json(folder / name, {k: value for k, value in json.loads((folder / name).read_text()).items() if k != key})
    (problem,) = problems_of(folder)
    assert problem.kind == "missing_key" and problem.file.endswith(name)


def write_as_folder(folder, decoded, rows, generation, rewrite=lambda records, texts: records):
    """Writes what a stream was decoded to, which is what 0.1.6 gives, with each wave's records rewritten."""
    se_trace, texts = decoded.se_trace, [row[0] for row in rows]
    waves = [Wave(begin, end, cu, simd, slot) for cu, simd, slot, begin, end, _ in decoded.waves]
    for wave, *record, row in table(se_trace.instructions, "wave", "time", "category", "stall", "duration", "row"):
        waves[wave].instructions.append([*record, row + 1])
    for wave, *span in table(se_trace.states, "wave", "state", "duration"):
        waves[wave].timeline.append(span)
    for wave in waves:
        wave.instructions = list(rewrite(wave.instructions, texts))
    return write_folder(folder, waves, rows, ("k",), generation=generation)


def gfx9_as_later_releases(records, texts):
    for time, category, stall, duration, line in records:
        if texts[line] == "s_barrier":
            yield [time, Category.MESSAGE, 0, 4, line]
            yield [time + 4, category, stall - 4, duration - 4, line]
        elif texts[line] == "s_endpgm" and not stall:
            yield [time + duration - 4, category, 0, 4, line]
        else:
            yield [time, category, stall, duration, line]


def gfx11_as_later_releases(records, texts, as_stall):
    """The barrier lasts until the wave's next token, which an immediate has at its end."""
    for barrier, following in pairwise(records):
        if texts[barrier[4]] == "s_barrier":
            if following[1] == Category.IMMED:
                following[0], following[2], following[3] = following[0] + following[2], 0, 1
            barrier[1], barrier[3] = Category.MESSAGE, following[0] - barrier[0]
            barrier[2] = barrier[3] if as_stall else barrier[2]
    return records


def diagnosis(path):
    profile = profile_of_capture(path)
    budgets = [(loop.pc, loop.share, loop.budget) for loop in profile.loops]
    # A cause points at a record as its files have it, and those of barriers and of s_endpgm begin at other times.
    moved = "barrier", "last_stores", "start"
    causes = [replace(cause, cycle=0, simd=0) if cause.kind in moved else cause for cause in profile.causes]
    return profile.verdict, list(profile.bounds), causes, budgets, list(profile.phases)


def in_three_forms(folder, stream, rows, generation, rewrite):
    write_json(folder / "raw/ui_output_agent_1_dispatch_1/code.json", {"code": rows})
    decoded = Decoded(folder / "raw", stream)
    assert decoded.problems == {}
    early = write_as_folder(folder / "0.1.6", decoded, rows, generation)
    return folder / "raw", early, write_as_folder(folder / "0.1.7", decoded, rows, generation, rewrite)


def test_gfx9_has_one_diagnosis_whichever_release_decoded_it(tmp_path):
    code, last_stores = demo_kernel.assemble(markers=False), 2000
    steps = Cu(code, 1, 4000, random.Random(0)).run()
    ends = {(time - 4, "inst", (*place[1:], MESSAGE)) for time, method, place in steps if method == "end"}
    steps = [(step[0] + last_stores, *step[1:]) if step in ends or step[1] == "end" else step for step in steps]
    stream = Gfx9Stream().enable().load(1, BASE).program(BASE + demo_kernel.ADDRESS)
    for time, method, arguments in sorted(steps, key=lambda step: step[0]):
        getattr(stream.at(time), method)(*arguments)
    rows = [[each.text, 0, line, each.source, 1, each.address, 0, 0, 0, 0] for line, each in enumerate(code, 1)]
    rows.insert(0, ["; k", 0, 0, "", 1, demo_kernel.ADDRESS, 0, 0, 0, 0])
    raw, early, late = in_three_forms(tmp_path, stream, rows, 9, gfx9_as_later_releases)
    assert diagnosis(raw) == diagnosis(early) == diagnosis(late)
    profile = profile_of_capture(late)
    assert "last_stores" in [cause.kind for cause in profile.causes]
    assert next(loop for loop in profile.loops if loop.main).budget.mix["barrier"] == 2
    counted = {row.text: (row.hits, row.latency, row.idle) for row in profile.listing}
    assert counted["s_barrier"][0] == 2 * 8 * demo_kernel.TILES and counted["s_endpgm"] == (8, 8 * 4, 8 * last_stores)


@pytest.mark.parametrize("as_stall", [False, True])
@pytest.mark.parametrize("after", ["v_nop", "s_waitcnt lgkmcnt(0)"])
def test_gfx11_has_one_diagnosis_whichever_release_decoded_it(after, as_stall, tmp_path):
    texts = ["ds_load_b32 v0, v1", "v_nop", "s_barrier", after, "s_cbranch_scc1 65531", "s_endpgm"]
    stream = RdnaStream("gfx11").enable().load(1, BASE).program(BASE + 0x1000).at(100).start(0, 0, 0)
    for time in range(110, 2110, 400):
        stream.at(time).inst(0, 41).at(time + 1).token("VALU").at(time + 4).inst(0, 19)
        stream.at(time + 380).token("VALU" if after == "v_nop" else "IMM").at(time + 382).inst(0, 3 + (time == 1710))
    rewrite = partial(gfx11_as_later_releases, as_stall=as_stall)
    rows = code_rows("k", [(text, "") for text in texts])
    raw, early, late = in_three_forms(tmp_path, stream.at(2100).end(0, 0, 0), rows, 11, rewrite)
    assert diagnosis(raw) == diagnosis(early) == diagnosis(late)
    assert profile_of_capture(raw).verdict.bound == "barrier"


def test_the_time_at_a_silent_barrier_wait_is_not_the_next_immediates(tmp_path):
    texts = ["s_barrier_signal -1", "s_barrier_wait -1", "s_clause 0x1", "v_nop", "s_endpgm"]
    write_json(tmp_path / "ui_output_agent_1_dispatch_1/code.json", {"code": code_rows("k", [(t, "") for t in texts])})
    stream = RdnaStream(no_barrier_waits=1).enable().load(1, BASE).program(BASE + 0x1000).at(100).start(0, 0, 0)
    Decoded(tmp_path, stream.at(110).inst(0, 122).at(900).token("IMM").at(901).token("VALU").at(905).end(0, 0, 0))
    assert [(cause.kind, cause.pc) for cause in profile_of_capture(tmp_path).causes[:1]] == [("barrier", 0x1004)]


def test_a_loop_may_begin_with_a_barrier_of_two_records(tmp_path):
    rows = code_rows("k", [(text, "") for text in ["s_barrier", "v_nop", "s_cbranch_scc1 65533", "s_endpgm"]])
    stream = Gfx9Stream().enable().load(1, BASE).program(BASE + 0x1000).at(100).start(1, 0, 0)
    for time in range(104, 604, 100):
        stream.at(time).inst(0, 0, MESSAGE).at(time + 80).immediate(0, 0).at(time + 84).inst(0, 0, 5)
        stream.at(time + 88).inst(0, 0, 12 + (time == 504))
    stream.at(600).inst(0, 0, MESSAGE).at(604).end(1, 0, 0)
    raw, _, late = in_three_forms(tmp_path, stream, rows, 9, gfx9_as_later_releases)
    assert diagnosis(raw) == diagnosis(late) and profile_of_capture(late).loops[0].count == 5
