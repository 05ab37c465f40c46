"""Writes one wave with a number of marker words, as JSON and as a gfx9 stream.

usage: python -m benchmarks.marker_words FOLDER WORDS
"""

import json
import sys
from pathlib import Path

from fixtures.builders.folders import Wave
from fixtures.builders.marked import ENTRY, Marked
from fixtures.builders.streams import Gfx9Stream

TABLE = "U:1:tile\nU:2:load\nU:3:compute\nP:4:item\nR:4:extra_payload_count=1\n"
ROUND = (6, 10, 16, 77, 15, 16, 5, 1, 1, 40)  # two nested scopes, a fused one, two data points and a plain point
BATCH_WORDS = 6000 * len(ROUND)
BATCH_CYCLES = 4 * BATCH_WORDS
PLACE = (1, 0, 0)


def write(folder: Path, words: int) -> None:
    """A word comes every four cycles."""
    batches = -(-words // BATCH_WORDS)
    batch = [(8 + 4 * n, ROUND[n % len(ROUND)], *PLACE, 0) for n in range(BATCH_WORDS)]
    wave = Wave(4, 8 + batches * BATCH_CYCLES, *PLACE)
    decoded = Marked({1: TABLE}, [wave]).write(folder / "json", "json") / "ui_output_agent_1_dispatch_1"
    names = [f"shaderdata_0_{n}.json" for n in range(batches)]
    text = json.dumps({"records": [["%d", *row[1:]] for row in batch]}, separators=(",", ":")).replace('"%d"', "%d")
    for number, name in enumerate(names):
        first = 8 + number * BATCH_CYCLES
        (decoded / name).write_text(text % tuple(range(first, first + BATCH_CYCLES, 4)))
    index = json.loads((decoded / "filenames.json").read_text())
    (decoded / "filenames.json").write_text(json.dumps(index | {"shaderdata_filenames": {"0": [[n] for n in names]}}))

    stream = Gfx9Stream().enable().load(1, 1 << 32).program((1 << 32) + ENTRY).at(4).start(*PLACE)
    head = len(stream.bits)
    for _, value, cu, simd, slot, _ in batch:
        stream.token("SHADERDATA", delta=1, cu=cu, simd=simd, slot=slot, value=value)
    tail = len(stream.bits)
    whole = bytes(stream.end(*PLACE))
    raw = Marked({1: TABLE}).write(folder / "raw", "gfx9") / "1_1_shader_engine_0_1.att"
    raw.write_bytes(whole[: head // 8] + whole[head // 8 : tail // 8] * batches + whole[tail // 8 :])


if __name__ == "__main__":
    write(Path(sys.argv[1]), int(sys.argv[2]))
