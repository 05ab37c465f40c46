"""No figure is impossible, and the report and the queries agree, whatever the filters, the range and the budget."""

import dataclasses
import random
import re

import pytest

import gpu2perfetto
from fixtures.builders.folders import Wave, code_rows, write_folder
from gpu2perfetto.reports.pages import page
from gpu2perfetto.reports.report_sections import sections
from gpu2perfetto.sql import queries
from tests.harness import DEMO, SETTING, trace_processor
from tests.reports.profiles import profile_of_capture

DEMO_CYCLES = 17_376
TEXTS = [
    *("v_add_f32 v0, v1, v2", "v_mfma_f32_32x32x8_f16 a[0:15]", "s_add_u32 s0, s0, 1", "s_cbranch_scc1 65530"),
    *("global_load_dword v0, v1", "global_store_dword v0, v1", "scratch_load_dword v0, off", "ds_read_b32 v0, v1"),
    *("s_load_dword s0, s[0:1]", "s_waitcnt vmcnt(0)", "s_waitcnt vmcnt(1) lgkmcnt(0)", "s_barrier", "s_nop 3"),
    *("s_barrier_signal -1", "s_sleep 1", "s_endpgm", ""),
]


def some_options(rng):
    begin = rng.randrange(DEMO_CYCLES - 1000)
    choices = {
        "range": f"{begin}:{begin + rng.choice([1, 30, 500, 4000, 20_000])}",
        "se": rng.choice("01"),
        "simd": rng.choice(["0", "1-2", "3"]),
        "cu": "1",
        "from_": "raw",
    }
    return {name: value for name, value in choices.items() if rng.random() < (0.8 if name == "range" else 0.3)}


def shares(value, name=""):
    if dataclasses.is_dataclass(value):
        return [share for key, field in vars(value).items() for share in shares(field, key)]
    if isinstance(value, tuple):
        return [share for item in value for share in shares(item, name)]
    return [value] if name.endswith("share") else []


def check(profile):
    assert all(0 <= share <= 1 for share in shares(profile))
    assert sum(row.cycles for row in profile.bounds) == profile.simd_cycles
    assert sum(row.stall for row in profile.reasons) == profile.totals.stall
    assert sum(cause.cycles for cause in profile.causes) <= profile.simd_cycles + len(profile.causes)
    assert sum(row.waited_for for row in profile.instructions) <= profile.totals.stall
    text = "\n".join(page(sections(profile, 10), False))
    assert all(int(percent) <= 100 for percent in re.findall(r"(\d+)%", text))
    assert not re.search(r"\b0 x |\bnan\b|\binf\b|None", text)


@pytest.mark.parametrize("seed", range(6))
def test_under_filters_and_ranges(seed):
    rng = random.Random(seed)
    for options in (some_options(rng) for _ in range(10)):
        profile = profile_of_capture(DEMO, **options)
        check(profile)
        begin, end = map(int, options.get("range", f"0:{DEMO_CYCLES}").split(":"))
        assert profile.simd_cycles <= profile.traced_simds * (end - begin)
        assert all(0 <= cause.cycle < end for cause in profile.causes)  # one may begin before the range


@pytest.mark.parametrize("seed", range(6))
def test_on_waves_that_make_no_sense(seed, tmp_path):
    rng = random.Random(seed)
    for number in range(12):
        waves = []
        for simd, slot in rng.sample([(simd, slot) for simd in range(4) for slot in range(3)], rng.randint(1, 8)):
            time, line, rows = (begin := rng.randrange(500)), 1, []
            for _ in range(rng.choice([1, 3, 80])):
                stall = rng.choice([0, 0, 0, 5, 300])
                line = line % len(TEXTS) + 1 if rng.random() < 0.7 else rng.randrange(len(TEXTS) + 1)
                rows.append([time, rng.randrange(13), stall, stall + rng.choice([0, 1, 4, 40]), line])
                time += rng.choice([0, 4, stall + 4, stall + 4, 900])
            waves.append(Wave(begin, rng.choice([time + 400, time + 400, None]), 1, simd, slot, instructions=rows))
        code = code_rows("k", [(text, rng.choice(["", "a.hip:1", "b.h:2 -> a.hip:3"])) for text in TEXTS])
        folder = write_folder(tmp_path / str(number), waves, code, generation=rng.choice([9, 11, 12]))
        check(profile_of_capture(folder))
        check(profile_of_capture(folder, range=f"0:{rng.randint(1, 3000)}"))


@pytest.mark.parametrize("seed", range(6))
def test_the_queries_agree_or_say_that_they_are_partial(seed, session, monkeypatch):
    rng = random.Random(seed)
    options, budget = some_options(rng), [{}, {"max_slices": 900}, {"max_size": "40kB"}][seed % 3]
    profile, trace = profile_of_capture(DEMO, **options), session.convert(DEMO, **options, **budget)

    def asked(query, columns):
        return sorted(trace.rows(f"select {columns} from ({queries()[query]})"))

    assert asked("reasons", "reason, stall") == sorted((row.reason, row.stall) for row in profile.reasons)
    assert asked("states", "state, cycles") == sorted((row.state, row.cycles) for row in profile.states)
    assert asked("loops", "loop_pc, cycles") == sorted((row.pc, row.cycles) for row in profile.loops)
    assert asked("pipes", "pipe, percent") == sorted((row.pipe, round(100 * row.share, 1)) for row in profile.pipes)
    assert asked("stalls", "pc, stall") == sorted((row.pc, row.stall) for row in profile.instructions if row.stall)
    monkeypatch.setenv(SETTING, trace_processor())
    counted = gpu2perfetto.query(trace.path, "select reason, sum(stall) from att_instruction where stall group by 1")
    is_whole = sorted(map(tuple, counted.rows)) == asked("reasons", "reason, stall")
    assert is_whole or "budget" in [problem.kind for problem in counted.problems]
