"""Builds a kernel with one loop, and captures of it that differ in one way at a time."""

import re

from fixtures.builders.folders import Wave, code_rows, write_folder

SALU, VMEM, VALU, JUMP, NEXT, IMMED, MESSAGE = 2, 3, 6, 7, 8, 9, 11
ISSUE = 4


def body(wait=400):
    """Rows of text, source line, category and stall."""
    return [
        ("s_add_u32 s0, s0, 1", 10, SALU, 0),
        ("global_load_dword v1, v[2:3], off", 11, VMEM, 0),
        ("s_waitcnt vmcnt(0)", 12, IMMED, wait),
        *((f"v_fma_f32 v{4 + n}, v1, v1, {n}", 13, VALU, 0) for n in range(8)),
        ("s_cmp_lt_u32 s0, s1", 10, SALU, 0),
    ]


def capture(folder, loop=None, *, iterations=10, ses=1, waves=2, dispatch=1, kernel="k", jitter=0, **build):
    """Each wave has a SIMD of its own, and waits `jitter` cycles longer than the one before."""
    loop = [*(loop or body()), ("s_cbranch_scc1 65500", 10, JUMP, 0)]
    program = [("s_mov_b32 s0, 0", 5, SALU, 0), *loop, ("s_endpgm", 20, MESSAGE, 0)]
    path = [0, *list(range(1, len(loop) + 1)) * iterations, len(program) - 1]
    traced = [_wave(program, path, se, simd, simd * jitter) for se in range(ses) for simd in range(waves)]
    write_folder(folder / f"ui_output_agent_1_dispatch_{dispatch}", traced, _code(kernel, program, **build), (kernel,))
    return folder


def _code(kernel, program, lines=0, registers=0, address=0x1000, has_source=True):
    def renamed(text):
        return re.sub(r"\b([vs])(\d+)", lambda register: f"{register[1]}{int(register[2]) + registers}", text)

    rows = [(renamed(text), f"/src/k.hip:{line + lines}" * has_source) for text, line, _, _ in program]
    return code_rows(kernel, rows, address=address)


def _wave(program, path, se, simd, delay):
    time, instructions = 800, []
    for step, position in enumerate(path):
        _, _, category, stall = program[position]
        category = NEXT if category == JUMP and step == len(path) - 2 else category
        stall += delay * (category == IMMED)
        duration = stall if category == IMMED else stall + ISSUE
        instructions.append([time, category, stall, duration, position + 1])
        time += duration
    return Wave(800, time, simd=simd, se=se, instructions=instructions, timeline=[[2, time - 800]])
