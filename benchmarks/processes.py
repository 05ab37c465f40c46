"""Runs whole processes, and measures them."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

COMMAND = (sys.executable, "-m", "gpu2perfetto")


class Run(NamedTuple):
    seconds: float
    peak_mb: float


def run(*command: object) -> Run:
    """A child's peak memory counts its parent's at the fork, so the caller has to stay small."""
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"failed: {command}")
    return Run(time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 10**6)


def in_turn(repeats: int, *commands: Sequence[object]) -> list[Run]:
    """Each command's median time and largest peak. They take turns, so that a slow spell of the machine hits all."""
    rounds = [[run(*command) for command in commands] for _ in range(repeats)]
    return [
        Run(median(own.seconds for own in runs), max(own.peak_mb for own in runs)) for runs in zip(*rounds, strict=True)
    ]
