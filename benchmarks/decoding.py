"""Prints the seconds that one thread takes to decode and stitch a capture's raw streams.

usage: python -m benchmarks.decoding CAPTURE REPEATS [LIBRARY]

With LIBRARY it times AMD's decoder, and without it this project's. For `seconds`, the decoder is handed the code, as
AMD's has to be. `seconds_in_all` includes finding the files and reading code.json, and for this project its first pass
over the streams.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from gpu2perfetto.commands.request import Request
from tools import amd_decoder

Streams = Iterator[list[Callable[[], int]]]


@contextmanager
def ours(capture: Path) -> Streams:
    def decode(contents, se: int) -> int:
        engine = contents.engine(se, lambda waves: np.ones(len(waves), np.bool_))
        return int(np.count_nonzero(engine.instructions.row >= 0))

    with Request.of([capture], {"from_": "raw", "jobs": 1}).opened() as opened:
        contents = {own: own.contents() for own in opened.inputs.captures}
        yield [partial(decode, contents[own], outline.se) for own in contents for outline in own.outlines]


@contextmanager
def amds(capture: Path, library: Path) -> Streams:
    def decode(listing: dict, stream: Path) -> int:
        records = amd_decoder.decode(library, stream.read_bytes(), lambda *pc: listing.get(pc), keep=False)
        return records["instruction_count"]

    code = {path.parent.name.rpartition("_")[2]: amd_decoder.listing(path) for path in capture.glob("*/code.json")}
    yield [partial(decode, code[path.stem.rpartition("_")[2]], path) for path in sorted(capture.rglob("*.att"))]


if __name__ == "__main__":
    capture, repeats = Path(sys.argv[1]), int(sys.argv[2])
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        with amds(capture, Path(sys.argv[3]).resolve()) if sys.argv[3:] else ours(capture) as streams:
            ready = time.perf_counter()
            instructions = sum(decode() for decode in streams)
            times.append((time.perf_counter() - ready, time.perf_counter() - start))
    seconds, in_all = np.min(times, axis=0)
    print(json.dumps({"seconds": seconds, "seconds_in_all": in_all, "instructions": instructions}))
