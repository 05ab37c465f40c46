"""Runs whole processes, and measures them."""

import math
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

COMMAND = (sys.executable, "-m", "gpu2perfetto")
REPEATS = (5, 7), (3, 18), (1, math.inf)  # how often a command runs, if it takes up to so many seconds


class Run(NamedTuple):
    """The wall time and the peak resident memory of a process."""

    seconds: float
    peak_mb: float


def run(*command: object) -> Run:
    """A child's peak memory counts its parent's at the fork, so the caller has to stay small."""
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        messages = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"failed: {command}\n{messages}")
    return Run(time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 10**6)


def in_turn(repeats: int | None, *commands: Sequence[object]) -> list[Run]:
    """Each command's median time and largest peak. They take turns, so that a slow spell of the machine hits all.

    Without `repeats`, a command runs five times, or fewer if it takes long: long runs vary less.
    """
    runs = [[run(*command)] for command in commands]
    wanted = [repeats or next(count for count, most in REPEATS if first.seconds <= most) for (first,) in runs]
    for turn in range(1, max(wanted)):
        for command, done, count in zip(commands, runs, wanted, strict=True):
            done += [run(*command)] if turn < count else []
    return [Run(median(each.seconds for each in done), max(each.peak_mb for each in done)) for done in runs]
