"""Scales the traced waves' work to the whole GPU, and holds it against the GPU's limits."""

from dataclasses import dataclass

import numpy as np

from gpu2perfetto.analysis.launch import GpuSize
from gpu2perfetto.analysis.real_time import RealTime
from gpu2perfetto.analysis.usage import resident_waves
from gpu2perfetto.model.measured import MeasuredCounters
from gpu2perfetto.model.table import Ints, run_starts
from gpu2perfetto.model.whole_gpu import AT_ROOF, BELOW_ROOF, CACHED, Launch, Series

# Shares of the memory's bandwidth.
MOST_BELOW_ROOF, LEAST_AT_ROOF, MOST_AT_ROOF = 0.5, 0.65, 1.1
MOST_POINTS = 512  # of a series


@dataclass(frozen=True)
class MemoryTraffic:
    """The bytes that the whole GPU moved, and their share of its bandwidth.

    They are requested bytes, but for what counters `measured`. `roof` is None where the share shows nothing.
    """

    moved: float
    share: float
    measured: bool
    roof: str | None


def gpu_scale(launch: Launch, size: GpuSize) -> float | None:
    """The whole GPU's CUs over those of the traced SEs. Where waves waited, every CU of an SE was seen."""
    if size.cus and (launch.counted or launch.waves_waited) and launch.cus <= size.cus:
        return size.cus / launch.cus
    return None


def memory_traffic(
    loaded: float, stored: float, most: float, has_matrix: bool, measured: MeasuredCounters | None
) -> MemoryTraffic:
    """Hold the whole GPU's requested bytes against the `most` that its memory can move in the same time.

    Matrix kernels read their operands again from the caches, so only counters can put one at the roof.
    """
    read, written = (measured.bytes_read, measured.bytes_written) if measured else (None, None)
    moved = loaded + stored if read is None else read + (stored if written is None else written)
    share, roof = moved / most, None
    if share < MOST_BELOW_ROOF:
        roof = BELOW_ROOF
    elif share > MOST_AT_ROOF:
        roof = CACHED
    elif share >= LEAST_AT_ROOF and (read is not None or not has_matrix):
        roof = AT_ROOF
    return MemoryTraffic(moved, share, read is not None, roof)


def busy_cus(begin: Ints, end: Ints, cus_per_wgp: int) -> Series:
    """Count the CUs that hold a wave, from the periods in which they do."""
    cycle, busy = resident_waves(begin, end)
    changes = run_starts(busy)
    return _bounded("busy_cus", cycle[changes], busy[changes] * cus_per_wgp)


def clock(time: RealTime) -> Series:
    """Give the shader clock. It goes on after the last wave, so its last point repeats its value."""
    mhz = time.mhz if len(time.cycle) > 2 else np.array([time.clock_mhz])
    return _bounded("clock_mhz", time.cycle, np.append(mhz, mhz[-1]))


def _bounded(name: str, cycle: Ints, value: Ints) -> Series:
    """Make a series. If it has too many points, it gets their means over equal steps."""
    if len(cycle) <= MOST_POINTS:
        return Series(name, cycle.astype(np.int64), value.astype(np.float64))
    area = np.append(0, (value[:-1] * np.diff(cycle).astype(np.float64)).cumsum())
    edges = np.linspace(cycle[0], cycle[-1], MOST_POINTS).astype(np.int64)
    return Series(name, edges, np.append(np.diff(np.interp(edges, cycle, area)) / np.diff(edges), value[-1]))
