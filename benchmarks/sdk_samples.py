"""Converts 5 million SmartPerf SDK samples, and a tenth of that, in each of the ways that a writer can send them."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from construct import GreedyBytes, Prefixed, VarInt

from gpu2perfetto.readers.smartperf import layout
from gpu2perfetto.readers.smartperf.schemas.mock_data_pb2 import MockData
from gpu2perfetto.readers.smartperf.schemas.plugin_data_pb2 import ProfilerPluginData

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


def write_captures(samples: int, folder: Path) -> None:
    parts = list(batches(samples))
    whole = b"".join(parts)
    array = b"\x0a" + Prefixed(VarInt, GreedyBytes).build(whole)
    for form, messages in zip(FORMS, (parts, [whole], [array]), strict=True):
        envelopes = (ProfilerPluginData(name=b"mock-plugin", data=message).SerializeToString() for message in messages)
        body = b"".join(map(layout.RECORD.build, envelopes))
        header = {"length": layout.HEADER_BYTES + len(body), "boottime": 10**9, "realtime": REALTIME}
        (folder / f"{form}-{samples}.htrace").write_bytes(layout.HEADER.build(header) + body)


def convert(capture: Path) -> tuple[float, float]:
    """The whole process's seconds and peak megabytes."""
    output = capture.with_suffix(".pftrace")
    command = [sys.executable, "-m", "gpu2perfetto", "convert", str(capture), "-o", str(output), "--all", "--strict"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"converting {capture} failed")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 10**6


def measure(scratch: Path) -> dict[str, float]:
    # A child's peak memory counts its parent's at the fork, so this process must never hold the captures.
    subprocess.run([sys.executable, __file__, str(scratch)], check=True)
    figures: dict[str, float] = {}
    for form in FORMS:
        tenth, _ = convert(scratch / f"{form}-{SAMPLES // 10}.htrace")
        seconds, megabytes = convert(scratch / f"{form}-{SAMPLES}.htrace")
        figures |= {f"{form}_seconds": seconds, f"{form}_time_ratio": seconds / tenth, f"{form}_peak_mb": megabytes}
    worst = {key: max(figures[f"{form}_{key}"] for form in FORMS) for key in ("seconds", "time_ratio", "peak_mb")}
    return {key: round(value, 2) for key, value in (worst | figures).items()}


if __name__ == "__main__":
    if sys.argv[1:]:
        for count in (SAMPLES // 10, SAMPLES):
            write_captures(count, Path(sys.argv[1]))
    else:
        with tempfile.TemporaryDirectory() as temporary:
            print(json.dumps(measure(Path(temporary)), indent=2))
