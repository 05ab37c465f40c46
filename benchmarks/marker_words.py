"""Writes one SE with a number of marker words, as JSON and as a gfx9 stream.

usage: python -m benchmarks.marker_words FOLDER WORDS
"""

import json
import sys
from pathlib import Path

import numpy as np

from fixtures.builders.folders import Wave
from fixtures.builders.marked import ENTRY, Marked
from fixtures.builders.streams import Gfx9Stream
from gpu2perfetto.inputs.amd.sqtt.layout import from_bits

TABLE = "U:1:tile\nU:2:load\nU:3:compute\nP:4:item\nR:4:extra_payload_count=1\n"
ROUND = (6, 10, 16, 77, 15, 16, 5, 1, 1, 40)  # two nested scopes, a fused one, two data points and a plain point
PLACES = [(cu, simd, slot) for cu in range(2) for simd in range(4) for slot in range(8)]
WORDS_PER_WAVE = 50 * len(ROUND)
TURN_CYCLES = 4 * (WORDS_PER_WAVE * len(PLACES) + 2)


def write(folder: Path, words: int) -> None:
    """All slots take turns with one word each, and their waves begin and end together."""
    turns = -(-words // (WORDS_PER_WAVE * len(PLACES)))
    turn = [
        (8 + 4 * n, ROUND[n // len(PLACES) % len(ROUND)], *PLACES[n % len(PLACES)], 0)
        for n in range(WORDS_PER_WAVE * len(PLACES))
    ]
    waves = [Wave(n * TURN_CYCLES + 4, (n + 1) * TURN_CYCLES, *place) for n in range(turns) for place in PLACES]
    decoded = Marked({1: TABLE}, waves).write(folder / "json", "json") / "ui_output_agent_1_dispatch_1"
    rows, names = np.array(turn), [f"shaderdata_0_{n}.json" for n in range(turns)]
    for name in names:
        (decoded / name).write_text(json.dumps({"records": rows.tolist()}, separators=(",", ":")))
        rows[:, 0] += TURN_CYCLES
    index = json.loads((decoded / "filenames.json").read_text())
    (decoded / "filenames.json").write_text(json.dumps(index | {"shaderdata_filenames": {"0": [[n] for n in names]}}))

    stream = Gfx9Stream().enable().load(1, 1 << 32).program((1 << 32) + ENTRY)
    head = len(stream.bits)
    for place in PLACES:
        stream.at(4).start(*place)
    for time, value, cu, simd, slot, _ in turn:
        stream.token("SHADERDATA", delta=1, cu=cu, simd=simd, slot=slot, value=value).time = time
    for place in PLACES:
        stream.at(TURN_CYCLES).end(*place)
    raw = Marked({1: TABLE}).write(folder / "raw", "gfx9") / "1_1_shader_engine_0_1.att"
    raw.write_bytes(from_bits(bytes(stream.bits[:head])) + from_bits(bytes(stream.bits[head:])) * turns)


if __name__ == "__main__":
    write(Path(sys.argv[1]), int(sys.argv[2]))
