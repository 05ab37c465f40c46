"""Prints the seconds that one thread takes to decode and stitch a capture's raw streams, with imports left out.

usage: python -m benchmarks.decoding CAPTURE REPEATS [LIBRARY]

With LIBRARY it times AMD's decoder, which is given the streams and code.json already read. Without, it times this
project's, from finding the files on.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from gpu2perfetto.commands.request import Request
from tools import amd_decoder


def ours(capture: Path) -> Callable[[], int]:
    def decode() -> int:
        count = 0
        with Request.of([capture], {"from_": "raw", "jobs": 1}).opened() as opened:
            for own in opened.inputs.captures:
                contents = own.contents()
                for outline in own.outlines:
                    engine = contents.engine(outline.se, lambda waves: np.ones(len(waves), np.bool_))
                    count += int(np.count_nonzero(engine.instructions.row >= 0))
        return count

    return decode


def amds(capture: Path, library: Path) -> Callable[[], int]:
    streams = [(path.read_bytes(), path.stem.rpartition("_")[2]) for path in sorted(capture.rglob("*.att"))]
    code = {number: amd_decoder.listing(next(capture.glob(f"*_dispatch_{number}/code.json"))) for _, number in streams}

    def one(data: bytes, listing: dict) -> int:
        return amd_decoder.decode(library, data, lambda *pc: listing.get(pc), keep=False)["instruction_count"]

    return lambda: sum(one(data, code[number]) for data, number in streams)


if __name__ == "__main__":
    capture, repeats = Path(sys.argv[1]), int(sys.argv[2])
    decode = amds(capture, Path(sys.argv[3]).resolve()) if sys.argv[3:] else ours(capture)
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        instructions = decode()
        times.append(time.perf_counter() - start)
    print(json.dumps({"seconds": min(times), "instructions": instructions}))
