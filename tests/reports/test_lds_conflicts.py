"""The model of LDS conflicts, on a CU whose four waves share one LDS that serves them in order."""

from dataclasses import replace

import pytest

from fixtures.builders.folders import Wave, code_rows, write_folder
from gpu2perfetto.model.se_trace import Category, State
from gpu2perfetto.model.whole_gpu import MeasuredCounters
from gpu2perfetto.reports import profile
from tests.reports.profiles import profile_of_capture

BURSTS = [1, 4, 2, 6, 3, 5] * 4  # the accesses before each wait
READ, WRITE = "ds_read_b128 v[4:7], v0", "ds_write_b128 v0, v[4:7]"
CYCLES = 8  # that either needs on gfx942


def kinds(folder, access=READ, factor=1, latency=48, **options):
    lines = [line for burst in BURSTS for line in [*[access] * burst, "s_waitcnt lgkmcnt(0)"]]
    waves = [Wave(100 + simd, 104 + simd, simd=simd, timeline=[[State.EXEC, 4]]) for simd in range(4)]
    done, free = [0] * 4, 0
    while running := [wave for wave in waves if len(wave.instructions) < len(lines)]:
        wave = min(running, key=lambda wave: wave.end)
        number = len(wave.instructions)
        if lines[number] == access:
            free = max(free, wave.end) + round(CYCLES * factor)
            done[wave.simd], category, stall, duration = free + latency, Category.LDS, 0, 4
        else:
            category, stall, duration = Category.IMMED, *[max(done[wave.simd] - wave.end, 4)] * 2
        wave.instructions.append([wave.end, category, stall, duration, number + 1])
        wave.timeline.append([State.WAIT if stall else State.EXEC, duration])
        wave.end += duration
    write_folder(folder, waves, code_rows("kernel", [(line, "") for line in [*lines, "s_endpgm"]]))
    return [pattern.kind for pattern in profile_of_capture(folder, gpu="gfx942", **options).patterns]


@pytest.mark.parametrize("factor", [2, 4])
def test_reads_that_take_longer_than_their_bytes_need(tmp_path, factor):
    assert kinds(tmp_path, factor=factor) == ["lds_conflicts"]


@pytest.mark.parametrize(
    "near_miss",
    [{}, {"factor": 1.5}, {"latency": 120}, {"access": WRITE, "factor": 4}, {"factor": 4, "simd": [0, 1, 2]}],
    ids=str,
)
def test_a_near_miss_is_silent(tmp_path, near_miss):
    assert kinds(tmp_path, **near_miss) == []


@pytest.mark.parametrize(("share", "expected"), [(0.01, []), (0.4, ["lds_conflicts"])])
def test_a_counter_overrules_the_model(tmp_path, monkeypatch, share, expected):
    def with_counters(executed, *arguments, find=profile.find_patterns):
        executed.capture = replace(executed.capture, measured=MeasuredCounters(1, None, None, None, share, ""))
        return find(executed, *arguments)

    monkeypatch.setattr(profile, "find_patterns", with_counters)
    assert kinds(tmp_path, factor=4) == expected
