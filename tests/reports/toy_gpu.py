"""A toy CU that runs a program given as text, and writes the decoded folder that AMD's decoder would.

A line may end in `!N`, the latency of a memory operation; in `+N`, the cycles that it cannot issue for; in `*N:LINE`,
which makes it a branch that closes a loop of N iterations from that line (counted from 0); and in `@SIMD`, which makes
only that SIMD's waves run it. `wait vm`, `wait lds`, `wait scalar`, `barrier` and `matrix` are spelled for the chip.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

from fixtures.builders.folders import Wave, code_rows, write_folder
from gpu2perfetto.model.se_trace import Category

MATRIX_CYCLES = 32
FETCH_CYCLES = 16
FIRST_PC = 0x1000
_OLD_WAITS = {
    "wait vm": "s_waitcnt vmcnt(0)",
    "wait lds": "s_waitcnt lgkmcnt(0)",
    "wait scalar": "s_waitcnt lgkmcnt(0)",
}
SPELLING = {
    9: {**_OLD_WAITS, "barrier": "s_barrier", "matrix": "v_mfma_f32_32x32x8_f16 a[0:15], v[0:1], v[2:3], a[0:15]"},
    11: {**_OLD_WAITS, "barrier": "s_barrier", "matrix": "v_wmma_f32_16x16x16_f16 v[0:7], v[8:15], v[16:23], v[0:7]"},
    12: {
        "wait vm": "s_wait_loadcnt 0x0",
        "wait lds": "s_wait_dscnt 0x0",
        "wait scalar": "s_wait_kmcnt 0x0",
        "barrier": "s_barrier_wait 0xffff",
        "matrix": "v_wmma_f32_16x16x16_f16 v[0:7], v[8:11], v[12:15], v[0:7]",
    },
}
_CATEGORIES = {"s_load": Category.SMEM, "ds_": Category.LDS, "global_": Category.FLAT, "scratch_": Category.FLAT}
_CATEGORIES |= {"v_": Category.VALU, "s_endpgm": Category.MESSAGE, "s_": Category.SALU}
_COUNTERS = {Category.SMEM: "scalar", Category.LDS: "lds", Category.FLAT: "vm"}
_LINE = re.compile(r"(.*?)(?: !(\d+))?(?: \+(\d+))?(?: \*(\d+):(\d+))?(?: @(\d))?")


@dataclass
class Line:
    name: str
    latency: int
    stall: int
    trips: int
    target: int
    simd: int | None

    @classmethod
    def of(cls, text):
        name, *numbers, simd = _LINE.fullmatch(text).groups()
        return cls(name, *(int(number or 0) for number in numbers), simd and int(simd))


@dataclass
class Running:
    wave: Wave
    time: int
    position: int = 0
    at_barrier: bool = False
    trips: Counter = field(default_factory=Counter)
    done: defaultdict = field(default_factory=lambda: defaultdict(int))

    def record(self, category, stall, duration):
        self.wave.instructions.append([self.time, int(category), stall, duration, self.position + 1])
        self.wave.timeline += [[3 if category == Category.IMMED else 4, stall], [2, duration - stall]]
        self.time, self.position = self.time + duration, self.position + 1


class ToyCu:
    """The waves of one slot form a workgroup."""

    def __init__(self, program, generation, slots):
        self.lines, self.generation = [Line.of(text) for text in [*program, "s_endpgm"]], generation
        self.tick = 4 if generation == 9 else 1
        places = [(simd, slot) for simd in range(4) for slot in range(slots)]
        self.waves = [Running(Wave(100 + 4 * slot, None, 1, simd, slot), 104 + 4 * slot) for simd, slot in places]
        self.free = defaultdict(int)

    def run(self):
        while ready := [wave for wave in self.waves if wave.wave.end is None and not wave.at_barrier]:
            self.step(min(ready, key=lambda wave: wave.time))
        return [wave.wave for wave in self.waves]

    def step(self, wave):
        line = self.lines[wave.position]
        if line.simd not in (None, wave.wave.simd):
            wave.position += 1
        elif line.name == "barrier":
            self.arrive(wave)
        elif line.name.startswith(("wait", "s_nop")):
            is_wait, operand = line.name.startswith("wait"), line.name.split()[1]
            cycles = max(wave.done[operand] - wave.time, self.tick) if is_wait else self.tick * (int(operand) + 1)
            wave.record(Category.IMMED, cycles - (self.generation > 9), cycles)
        elif line.name == "s_endpgm":
            wave.record(Category.MESSAGE, 0, max(wave.done["vm"] - wave.time, self.tick))
            wave.wave.end = wave.time
        elif line.trips:
            self.branch(wave, line)
        else:
            self.issue(wave, line)

    def issue(self, wave, line):
        is_matrix = line.name == "matrix"
        kinds = (category for prefix, category in _CATEGORIES.items() if line.name.startswith(prefix))
        category = Category.VALU if is_matrix else next(kinds)
        pipe = wave.wave.simd, "matrix" if is_matrix else category
        issued = max(wave.time + line.stall, self.free[pipe])
        self.free[pipe] = issued + (MATRIX_CYCLES if is_matrix else self.tick)
        cycles = MATRIX_CYCLES if is_matrix and self.generation == 12 else self.tick
        wave.record(category, issued - wave.time, issued - wave.time + cycles)
        if category in _COUNTERS:
            wave.done[_COUNTERS[category]] = max(wave.done[_COUNTERS[category]], wave.time + line.latency)

    def branch(self, wave, line):
        wave.trips[wave.position] += 1
        taken = wave.trips[wave.position] % line.trips
        wave.record(Category.JUMP if taken else Category.NEXT, 0, self.tick)
        if taken:
            wave.position, wave.time = line.target, wave.time + FETCH_CYCLES
            wave.wave.timeline.append([2, FETCH_CYCLES])

    def arrive(self, wave):
        wave.at_barrier = True
        workgroup = [other for other in self.waves if other.wave.slot == wave.wave.slot]
        if not all(other.at_barrier for other in workgroup):
            return
        release = max(other.time for other in workgroup) + 8
        for other in workgroup:
            cycles = release - other.time
            other.record(Category.IMMED, *{9: (cycles, cycles), 11: (0, 1), 12: (0, cycles)}[self.generation])
            other.at_barrier, other.time = False, release


def write_capture(folder, program, generation=9, slots=1, *, spelled=None, lines=None, waited=False, simds=range(4)):
    """Line N of the program is at FIRST_PC + 4 x N, and comes from line N + 1 of toy.hip.

    `spelled` replaces texts, `lines` gives each instruction's line, and with `waited` a wave follows the others.
    """
    cu, spelling = ToyCu(program, generation, slots), SPELLING[generation] | (spelled or {})
    waves = [wave if wave.simd in simds else replace(wave, instructions=[]) for wave in cu.run()]
    end = max(wave.end for wave in waves)
    waves += [Wave(end + 1, end + 2)] if waited else []
    sources = [f"/src/toy.hip:{lines(number) if lines else number + 1}" for number in range(len(cu.lines))]
    code = code_rows(
        "toy", [(spelling.get(line.name, line.name), at) for line, at in zip(cu.lines, sources, strict=True)]
    )
    return write_folder(folder, waves, code, ("toy",), generation=generation)
