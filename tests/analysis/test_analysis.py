"""Waits, loops, pipes and hidden stalls."""

import random

import pytest

from fixtures.builders.folders import Wave, code_rows, write_folder
from gpu2perfetto.model.code import Code, CodeRow
from gpu2perfetto.model.se_analysis import Pipe
from gpu2perfetto.model.wait_rules import Counter
from tests.model import parts, table

VALU, JUMP, NEXT, IMMED = 6, 7, 8, 9


def analysis(folder, texts, waves, generation=9):
    write_folder(folder, waves, code_rows("k", [(text, "") for text in texts]), generation=generation)
    return parts(folder)[0][1]


# Each program runs straight through, and gives "wait<memory counter" for each covered instruction.
@pytest.mark.parametrize(
    ("generation", "program", "expected"),
    [
        (
            9,
            "global_load; global_store; ds_read; s_waitcnt vmcnt(1); s_waitcnt vmcnt(0) lgkmcnt(0)",
            "3<0 vmcnt, 4<1 vmcnt, 4<2 lgkmcnt",
        ),
        (
            9,
            "ds_read; s_load_dword; ds_read; s_waitcnt lgkmcnt(1); s_waitcnt lgkmcnt(0)",
            "4<0 lgkmcnt, 4<1 lgkmcnt, 4<2 lgkmcnt",
        ),
        (9, "s_load_dword; s_waitcnt lgkmcnt(0); ds_read; ds_read; s_waitcnt lgkmcnt(1)", "1<0 lgkmcnt, 4<2 lgkmcnt"),
        (9, "flat_load; s_waitcnt vmcnt(1); s_waitcnt vmcnt(0) lgkmcnt(0); s_waitcnt vmcnt(0)", "2<0 lgkmcnt"),
        (9, "s_buffer_load_dword; image_load; s_waitcnt vmcnt(0) lgkmcnt(0)", "2<0 lgkmcnt, 2<1 vmcnt"),
        (
            11,
            "global_store_b32; global_load_b32; s_waitcnt vmcnt(0); s_waitcnt_vscnt null, 0x0",
            "3<0 vscnt, 2<1 vmcnt",
        ),
        (11, "flat_store_b32; s_waitcnt lgkmcnt(0); ds_load_b32; s_waitcnt lgkmcnt(0)", "3<0 lgkmcnt, 3<2 lgkmcnt"),
        (
            12,
            "s_load_b32; global_load_b32; ds_load_b32; ds_load_b32; s_wait_loadcnt_dscnt 0x1",
            "4<1 loadcnt, 4<2 dscnt",
        ),
        (
            12,
            "global_wb; s_prefetch_data; image_bvh_intersect_ray; s_load_b32; s_wait_idle",
            "4<0 storecnt, 4<2 bvhcnt, 4<3 kmcnt",
        ),
    ],
)
def test_waits(generation, program, expected, tmp_path):
    texts = program.split("; ")
    wave = Wave(0, 100, instructions=[[4 * n, IMMED, 0, 4, n + 1] for n in range(len(texts))])
    waits = table(analysis(tmp_path, texts, [wave], generation).waits, "wait", "memory", "counter")
    assert ", ".join(f"{wait}<{memory} {Counter(counter).name}" for wait, memory, counter in waits) == expected


def running(lines, begin=0, **place):
    """A wave that runs these lines, ten cycles each. A line that the next does not follow is a jump."""
    kinds = [
        VALU if following == line + 1 else JUMP
        for line, following in zip(lines, [*lines[1:], lines[-1] + 1], strict=True)
    ]
    rows = [[begin + 10 * n, kind, 0, 10, line] for n, (line, kind) in enumerate(zip(lines, kinds, strict=True))]
    return Wave(begin, begin + 10 * len(lines), instructions=rows, **place)


def test_loops_nest_and_hold_their_detours(session):
    inner = [3, 4]
    lines = [1, 2, *inner, *inner, 5, 2, 3, 4, 5, 6]
    waves = [running(lines), running([1, 2, 3, 4, 5, 6], se=1, begin=500)]
    trace = session.convert(write_folder(session.folder / "in", waves, code_rows("k", [("v_nop", "")] * 6)))
    assert trace.rows("""select se, loop_pc, iteration, cycle, duration, s.depth from att_iteration i
        join slice s on s.id = i.slice_id join att_wave w on w.id = wave_id order by se, cycle""") == [
        (0, 0x1004, 0, 10, 60, 0),
        (0, 0x1008, 0, 20, 20, 1),
        (0, 0x1008, 1, 40, 20, 1),
        (0, 0x1004, 1, 70, 40, 0),
        (0, 0x1008, 0, 80, 20, 1),
        (1, 0x1004, 0, 510, 40, 0),  # this SE takes no branch, and learns the loops from the other
        (1, 0x1008, 0, 520, 20, 1),
    ]


def test_hidden_stalls_equal_a_count_of_cycles(tmp_path):
    rng, waves = random.Random(2), []
    for simd, slot in [(simd, slot) for simd in range(2) for slot in range(4)]:
        time, rows = rng.randrange(30), []
        for _ in range(150):
            stall, category = rng.choice([0, 0, 1, 7, 30]), rng.choice([2, 5, VALU, VALU, IMMED])
            rows.append([time, category, stall, stall + rng.choice([0, 1, 4, 16]), 1])
            time += stall + rng.choice([1, 1, 4, 20])
        waves.append(Wave(0, time, simd=simd, slot=slot, instructions=rows))
    issuing = [
        {c for t, kind, s, d, _ in wave.instructions if kind != IMMED for c in range(t + s, t + d)} for wave in waves
    ]
    expected = []
    for wave in waves:
        others = set().union(
            *(own for other, own in zip(waves, issuing, strict=True) if other is not wave and other.simd == wave.simd)
        )
        expected += [len(others & set(range(time, time + stall))) for time, _, stall, _, _ in wave.instructions]
    assert analysis(tmp_path, ["v_nop"], waves).hidden.tolist() == expected
    assert 0 < sum(expected) < sum(row[2] for wave in waves for row in wave.instructions)


def test_a_pipe_does_one_job_at_a_time(tmp_path):
    first = Wave(
        0, 300, instructions=[[0, VALU, 0, 4, 1], [4, VALU, 0, 4, 2], [200, VALU, 8, 12, 1], [220, 5, 0, 8, 3]]
    )
    second = Wave(0, 300, slot=1, instructions=[[16, VALU, 0, 4, 1], [20, 4, 0, 4, 3], [24, IMMED, 9, 9, 3]])
    busy = analysis(tmp_path, ["v_mfma_f32_32x32x8_f16 a[0:15]", "v_nop", "other"], [first, second]).busy
    assert table(busy, "pipe", "begin", "end") == [
        (Pipe.MATRIX, 0, 64), (Pipe.MATRIX, 208, 240), (Pipe.VALU, 4, 8), (Pipe.LDS, 220, 228), (Pipe.VMEM, 20, 24),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("text", "cycles"),
    [
        ("v_mfma_f32_16x16x16_bf16 a[0:3]", 16),
        ("v_mfma_f32_16x16x16f16 a[0:3]", 32),
        ("v_mfma_f32_32x32x16_f16 a[0:15]", 32),
        ("v_mfma_f32_32x32x2_f32 a[0:15]", 64),
        ("v_mfma_f32_32x32x4_2b_f16 a[0:31]", 64),
        ("v_mfma_f32_4x4x4_16b_f16 a[0:3]", 8),
        ("v_mfma_scale_f32_16x16x128_f8f6f4 a[0:3] cbsz:4 blgp:4", 16),
        ("v_mfma_f32_16x16x128_f8f6f4 a[0:3] cbsz:4", 32),
        ("v_wmma_f32_16x16x16_f16 v[0:7]", -1),
        ("v_fma_f32 v0", 0),
    ],
)
def test_matrix_cycles(text, cycles):
    assert Code.of([CodeRow(1, 0, text)]).on_chip("gfx950", 9).matrix_cycles[0] == cycles
