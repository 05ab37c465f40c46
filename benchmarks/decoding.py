"""Prints the seconds that one thread takes to decode and stitch a capture's raw streams.

usage: python -m benchmarks.decoding CAPTURE REPEATS ours|amds|ours,amds [LIBRARY]

The decoders take turns, and the figures are medians. For `seconds`, a decoder is handed the code, as AMD's has to be.
`seconds_in_all` includes finding the files and reading code.json, and for this project its first pass over the streams.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from gpu2perfetto.pipeline.request import Request
from tools import amd_decoder

Streams = Iterator[list[Callable[[], int]]]


@contextmanager
def ours(capture: Path) -> Streams:
    def decode(contents, se: int) -> int:
        reader = contents.open_se(se, lambda waves: np.ones(len(waves), np.bool_))
        return sum(int(np.count_nonzero(batch.read().instructions.row >= 0)) for batch in reader.batches())

    with Request.of([capture], {"from_": "raw", "jobs": 1}).opened() as opened:
        contents = {each: each.contents() for each in opened.inputs.captures}
        yield [partial(decode, contents[each], summary.se) for each in contents for summary in each.summaries]


@contextmanager
def amds(capture: Path, library: Path) -> Streams:
    def decode(listing: dict, stream: Path) -> int:
        records = amd_decoder.decode(library, stream.read_bytes(), lambda *pc: listing.get(pc), keep=False)
        return records["instruction_count"]

    code = {path.parent.name.rpartition("_")[2]: amd_decoder.listing(path) for path in capture.glob("*/code.json")}
    yield [partial(decode, code[path.stem.rpartition("_")[2]], path) for path in sorted(capture.rglob("*.att"))]


def timed(opening: AbstractContextManager[list[Callable[[], int]]]) -> dict[str, float]:
    start = time.perf_counter()
    with opening as streams:
        ready = time.perf_counter()
        instructions = sum(decode() for decode in streams)
        end = time.perf_counter()
    return {"seconds": end - ready, "seconds_in_all": end - start, "instructions": instructions}


if __name__ == "__main__":
    capture, repeats, library = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[-1]
    decoders = {"ours": partial(ours, capture), "amds": partial(amds, capture, Path(library).resolve())}
    rounds = [{name: timed(decoders[name]()) for name in sys.argv[3].split(",")} for _ in range(repeats)]
    medians = {
        name: {key: median(turn[name][key] for turn in rounds) for key in first} for name, first in rounds[0].items()
    }
    print(json.dumps(medians))
