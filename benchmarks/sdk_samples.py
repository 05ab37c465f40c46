"""Writes 5 million SmartPerf SDK samples, and a tenth of that, in each of the ways that a writer can send them.

usage: python -m benchmarks.sdk_samples FOLDER
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from construct import GreedyBytes, Prefixed, VarInt

from gpu2perfetto.inputs.smartperf import layout
from gpu2perfetto.inputs.smartperf.schemas.mock_data_pb2 import MockData
from gpu2perfetto.inputs.smartperf.schemas.plugin_data_pb2 import ProfilerPluginData

SAMPLES = 5_000_000
BATCH = 1000
COUNTERS = 4
REALTIME = 1_700_000_000 * 10**9
FORMS = ("records", "one_message", "array_of_one")


def batches(samples: int) -> Iterator[bytes]:
    yield MockData(counterobj=[{"id": n, "name": b"counter %d" % n} for n in range(COUNTERS)]).SerializeToString()
    for first in range(0, samples, BATCH):
        data = MockData()
        for n in range(first, first + BATCH):
            data.counterinfo.add(key=n % COUNTERS, ts=REALTIME + n // COUNTERS * 10**5, value=n * 7919 % 100_003)
        yield data.SerializeToString()


def write_captures(samples: int, folder: Path, name: str) -> None:
    parts = list(batches(samples))
    whole = b"".join(parts)
    array = b"\x0a" + Prefixed(VarInt, GreedyBytes).build(whole)
    for form, messages in zip(FORMS, (parts, [whole], [array]), strict=True):
        envelopes = (ProfilerPluginData(name=b"mock-plugin", data=message).SerializeToString() for message in messages)
        body = b"".join(map(layout.RECORD.build, envelopes))
        header = {"length": layout.HEADER_BYTES + len(body), "boottime": 10**9, "realtime": REALTIME}
        (folder / f"{form}-{name}.htrace").write_bytes(layout.HEADER.build(header) + body)


if __name__ == "__main__":
    write_captures(SAMPLES, Path(sys.argv[1]), "whole")
    write_captures(SAMPLES // 10, Path(sys.argv[1]), "tenth")
