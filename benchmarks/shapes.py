"""Write a constructed capture, as decoded folders, that is large in one way.

usage: python -m benchmarks.shapes KIND FOLDER N

  code       one kernel of N instructions, each on a line of its own
  loops      one kernel of N short loops
  launches   N dispatches of a kernel of 20,000 instructions, of which 102 run
  counters   N small dispatches with 100,000 counter rows each
  kernels    N small dispatches of different kernels
  folders    N small dispatches of different kernels, whose sources are each in a folder of their own
"""

import json
import os
import random
import shutil
import sys
from pathlib import Path

Code = list[tuple[str, str]]  # text and source

FLAT, JUMP, NEXT, IMMED = 4, 7, 8, 9
CATEGORIES = {
    "s_load": 1,
    "global_": FLAT,
    "ds_": 5,
    "v_": 6,
    "s_waitcnt": IMMED,
    "s_barrier": IMMED,
    "s_cbranch": NEXT,
    "s_endpgm": 11,
    "s_": 2,
}
EXEC, WAIT = 2, 3
MIX = [
    "v_add_f32_e32 v1, v2, v3",
    "v_mul_f32_e32 v1, v2, v3",
    "s_add_i32 s1, s1, 1",
    "global_load_dword v1, v2, s[0:1]",
    "s_waitcnt vmcnt(0)",
    "ds_read_b32 v1, v2",
    "s_waitcnt lgkmcnt(0)",
    "v_fma_f32 v1, v2, v3, v4",
    "v_mfma_f32_32x32x8_f16 a[0:15], v[12:13], v[16:17], a[0:15]",
    "v_mov_b32_e32 v1, v2",
]
END = ("s_endpgm", "/src/k.hip:1")


def mixed(count: int, seed: int = 0) -> Code:
    chooser = random.Random(seed)
    return [(chooser.choice(MIX), f"/src/k.hip:{line + 2}") for line in range(count)]


def looped(body: Code) -> Code:
    return [*body, (f"s_cbranch_scc1 {(-len(body) - 1) % 65536}", body[-1][1])]


def wave(code: Code, path: list[int], number: int, stall: int) -> dict:
    """A wave that runs these rows of the code, and stalls that long at each wait."""
    begin = 100 + 8 * number
    now, instructions, timeline = begin + 4, [], [[EXEC, 4]]
    for row, following in zip(path, [*path[1:], None], strict=True):
        category = next(value for prefix, value in CATEGORIES.items() if code[row][0].startswith(prefix))
        category = JUMP if category == NEXT and following != row + 1 else category
        waited = stall if category == IMMED else 0
        instructions.append([now, category, waited, waited or 4, row + 1])
        timeline.append([WAIT if waited else EXEC, waited or 4])
        now += waited or 4
    return {
        "begin": begin,
        "end": now,
        "cu": 1,
        "simd": number % 4,
        "slot": number // 4,
        "id": 0,
        "instructions": instructions,
        "timeline": timeline,
    }


def dispatch(
    capture: Path,
    code: Code,
    path: list[int],
    *,
    number: int = 1,
    name: str = "k",
    waves: int = 4,
    stall: int = 100,
    counter_rows: int = 0,
) -> Path:
    folder = capture / f"ui_output_agent_1_dispatch_{number}"
    rows = [[f"; {name}", 0, 0, name, 1, 4096, 0, 0, 0, 0]]
    rows += [[text, 0, row + 1, source, 1, 4096 + 4 * row, 0, 0, 0, 0] for row, (text, source) in enumerate(code)]
    files: dict[str, dict] = {"code.json": {"code": rows}}
    index: dict[int, dict] = {}
    occupancy = []
    for each in (wave(code, path, position, stall) for position in range(waves)):
        simd, slot = each["simd"], each["slot"]
        files[file := f"se0_sm{simd}_sl{slot}_wv0.json"] = {"name": "SE0", "num_insts": len(path), "wave": each}
        index.setdefault(simd, {})[slot] = {0: [file, each["begin"], each["end"]]}
        occupancy += [[each["begin"], 1, simd, slot, 1, 1], [each["end"], 1, simd, slot, 0, 1]]
    names = [f"SQ_COUNTER_{column}" for column in range(16 if counter_rows else 0)]
    files["filenames.json"] = {"counter_names": names, "gfxip": 9, "wave_filenames": {0: index}}
    files["occupancy.json"] = {"0": sorted(occupancy), "dispatches": {"0": "0 / 0x0", "1": name}}
    if counter_rows:
        samples = [[100 + 32 * (row // 64), row % 7, 1, 2, 3, row % 16, row // 16 % 4] for row in range(counter_rows)]
        files["se0_perfcounter.json"] = {"data": samples}
    folder.mkdir(parents=True)
    for file, content in files.items():
        (folder / file).write_text(json.dumps(content | {"version": "3.0.0"}, separators=(",", ":")))
    return folder


def repeat(folder: Path, count: int) -> None:
    for number in range(2, count + 1):
        shutil.copytree(folder, folder.with_name(f"ui_output_agent_1_dispatch_{number}"), copy_function=os.link)


def code(capture: Path, count: int) -> None:
    dispatch(capture, [*mixed(count), END], list(range(count + 1)), waves=2)


def loops(capture: Path, count: int) -> None:
    rows = [row for loop in range(count) for row in looped(mixed(7, loop))]
    path = [8 * loop + step for loop in range(count) for _ in range(3) for step in range(8)]
    dispatch(capture, [*rows, END], [*path, len(rows)], waves=2)


def launches(capture: Path, count: int) -> None:
    rows = [*mixed(20_000), END]
    rows[100] = ("s_cbranch_execz 19899", rows[100][1])
    repeat(dispatch(capture, rows, [*range(101), 20_000]), count)


def counters(capture: Path, count: int) -> None:
    repeat(dispatch(capture, [*mixed(200), END], list(range(201)), counter_rows=100_000), count)


def kernels(capture: Path, count: int) -> None:
    for number in range(1, count + 1):
        chooser = random.Random(number)
        body = looped(mixed(chooser.randrange(20, 120), number))
        path = [*list(range(len(body))) * chooser.randrange(1, 12), len(body)]
        dispatch(capture, [*body, END], path, number=number, name=f"kernel{number}", waves=chooser.randrange(1, 9))


def folders(capture: Path, count: int) -> None:
    for number in range(1, count + 1):
        rows = [(text, f"/cache/{number}{source}") for text, source in [*mixed(20, number), END]]
        dispatch(capture, rows, list(range(len(rows))), number=number, name=f"kernel{number}")


KINDS = {kind.__name__: kind for kind in (code, loops, launches, counters, kernels, folders)}

if __name__ == "__main__":
    if len(sys.argv) != 4 or sys.argv[1] not in KINDS:
        sys.exit(__doc__)
    KINDS[sys.argv[1]](Path(sys.argv[2]), int(sys.argv[3]))
