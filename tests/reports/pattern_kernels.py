"""Profiles a kernel that is given as text, for the tests of the patterns.

One wave runs every line once, in order. An instruction takes 4 cycles, and a wait stalls for WAIT_CYCLES.
"""

from fixtures.builders.folders import Wave, code_rows, write_folder
from gpu2perfetto.model.chips import CHIPS
from gpu2perfetto.model.se_trace import Category, State
from tests.reports.profiles import profile_of_capture

FIRST_PC, WAIT_CYCLES = 0x1000, 60
_CATEGORIES = {
    ("s_wait", "s_barrier", "s_nop"): Category.IMMED,
    ("s_load",): Category.SMEM,
    ("s_endpgm",): Category.MESSAGE,
    ("s_cbranch",): Category.NEXT,
    ("s_",): Category.SALU,
    ("ds_",): Category.LDS,
    ("v_",): Category.VALU,
    ("",): Category.VMEM,
}


def profile_of_text(folder, lines, chip="gfx942"):
    lines = [*lines, "s_endpgm"]
    wave = Wave(100, 104, timeline=[[State.EXEC, 4]])
    for number, line in enumerate(lines, 1):
        category = next(category for beginnings, category in _CATEGORIES.items() if line.startswith(beginnings))
        cycles = WAIT_CYCLES if line.startswith("s_wait") else 4
        wave.instructions.append([wave.end, category, cycles if category == Category.IMMED else 0, cycles, number])
        wave.timeline.append([State.WAIT if category == Category.IMMED else State.EXEC, cycles])
        wave.end += cycles
    code = code_rows("kernel", [(line, "") for line in lines], address=FIRST_PC)
    return profile_of_capture(write_folder(folder, [wave], code, generation=CHIPS[chip].generation), gpu=chip)


def patterns_in(folder, lines, chip="gfx942"):
    """Each pattern's kind, and the numbers of its lines."""
    patterns = profile_of_text(folder, lines, chip).patterns
    return [(pattern.kind, [(pc - FIRST_PC) // 4 for pc in pattern.pcs]) for pattern in patterns]
