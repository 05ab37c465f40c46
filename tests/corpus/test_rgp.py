"""Real .rgp files against AMD's decoder, whose records lie in expected/ beside the folder GPU2PERFETTO_CORPUS.

The corpus has them without their code objects. GPU2PERFETTO_WHOLE_RGP may name a folder with the whole files.
"""

import gzip
import json
import os
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from gpu2perfetto.model.recording import Recording
from gpu2perfetto.pipeline.request import Request
from tests.model import parts, table

CORPUS = Path(os.environ["GPU2PERFETTO_CORPUS"])
WHOLE = os.environ.get("GPU2PERFETTO_WHOLE_RGP")
LOAD_ADDRESS = 0x8000_0000_0000
# Counter samples, the command buffer's ticks, and lanes.
FILES = {
    "probe_branch_cost.rgp": (15, 376, 64),
    "probe_data_deps.rgp": (128, 1080, 64),
    "probe_four_wave.rgp": (122, 844, 64),
    "probe_single_wave.rgp": (120, 1056, 32),
}
each_file = pytest.mark.parametrize("name", FILES)


@cache
def expected():
    return json.loads(gzip.decompress((CORPUS.parent / "expected/rgp.json.gz").read_bytes()))


def traced_waves(loaded, se_trace, with_pcs):
    """In the form of AMD's records."""
    waves, pcs = {}, np.array([LOAD_ADDRESS + row.pc for row in loaded.code.rows] + [0])
    for row, place in enumerate(table(se_trace.waves, "cu", "simd", "slot", "begin", "end")):
        instructions = se_trace.instructions.take(se_trace.instructions.wave == row)
        records = table(instructions, "time", "category", "stall", "duration")
        if records:
            timeline = table(se_trace.states.take(se_trace.states.wave == row), "state", "duration")
            waves[place] = timeline, records, pcs[instructions.row].tolist() if with_pcs else None
    return waves


def check_records(path, with_pcs):
    ses = parts(path)
    assert [str(analysis.se_trace.se) for _, analysis in ses] == list(expected()[path.name])
    for loaded, se_trace in ((loaded, analysis.se_trace) for loaded, analysis in ses):
        amd = expected()[path.name][str(se_trace.se)]
        starts, ends = (table(se_trace.waves, time, "cu", "simd", "slot") for time in ("begin", "end"))
        occupancy = [(*row, 1) for row in starts] + [(*row, 0) for row in ends]
        assert sorted(occupancy) == sorted(tuple(row[:5]) for row in amd["occupancy"])
        assert traced_waves(loaded, se_trace, with_pcs) == {
            tuple(wave[key] for key in ("cu", "simd", "slot", "begin", "end")): (
                list(map(tuple, wave["timeline"])),
                [tuple(record[:4]) for record in wave["instructions"]],
                [record[5] for record in wave["instructions"]] if with_pcs else None,
            )
            for wave in amd["waves"]
        }
        assert len(se_trace.other_simd) == len(amd["other_simd"]) and loaded.capture.dispatch == 1


@each_file
def test_every_wave_instruction_and_state_equals_amds(name):
    check_records(CORPUS / "rgp" / name, with_pcs=False)


@each_file
@pytest.mark.skipif(not WHOLE, reason="GPU2PERFETTO_WHOLE_RGP is not set")
def test_every_pc_of_the_whole_files_equals_amds(name):
    check_records(Path(WHOLE, name), with_pcs=True)


@each_file
def test_markers_counters_and_the_launch(name):
    with Request.of([CORPUS / "rgp" / name], {}).opened() as opened:
        (capture,), (recording,) = opened.inputs.captures, opened.inputs.of(Recording)
        assert opened.inputs.problems == []
    ends = Counter(2 if each.begin < each.end and each.status == "finished" else 1 for each in recording.commands)
    assert ends[1] + 2 * ends[2] == 16
    (event,), (samples, ticks, lanes) = recording.queue_events, FILES[name]
    assert (len(recording.sample_ticks), event.end_tick - event.begin_tick) == (samples, ticks)
    assert [len(counter.values) for counter in recording.counters] == [samples] * 14
    assert capture.resources["wave_size"] == lanes and capture.gpu.name == "gfx1100"
    assert capture.resources["grid_size"] == 256 * capture.resources["workgroup_size"]


def test_the_folder_in_real_time(session):
    trace = session.convert(CORPUS / "rgp")
    commands = "select cycle, name from rgp_marker where file glob '*data_deps*' and cycle between 76729 and 77598"
    assert trace.rows(f"{commands} order by 1") == [
        (76729, "command buffer 2"),
        (76778, "vkCmdBindPipeline"),
        (76826, "bind compute pipeline"),
        (76874, "vkCmdBindDescriptorSets"),
        (76922, "vkCmdDispatch"),
        (77065, "dispatch"),
    ]
    assert trace.value("select count(*) from rgp_counter where name = 'L2 cache hit'") == 15 + 128 + 122 + 120
    ticks = trace.rows("""select (min(s.ts) - q.ts) / 10.0 as after_start,
        (max(s.ts + s.dur) - q.ts - q.dur) / 10.0 as after_end
        from att_wave w join slice s on s.id = w.slice_id join rgp_marker m on m.dispatch = w.dispatch
        join rgp_queue_event q on q.file = m.file group by w.dispatch, w.se""")
    assert len(ticks) == 24 and all(98 <= first <= 164 and -4 <= last <= 62 for first, last in ticks)
