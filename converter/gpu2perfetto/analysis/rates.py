"""How fast the whole GPU worked: the waves' real time and clock, and their work against the GPU's limits."""

from dataclasses import dataclass

import numpy as np

from gpu2perfetto.analysis.clocks import Alignment
from gpu2perfetto.analysis.launch import GpuSize
from gpu2perfetto.analysis.residency import resident_waves
from gpu2perfetto.model.table import Ints, run_starts
from gpu2perfetto.model.whole_gpu import AT_ROOF, BELOW_ROOF, CACHED, Launch, MeasuredCounters, Series

LEAST_SHARE = 0.05  # of the time or of the cycles. A clock that holds for less is not counted as lowest or highest.
# Shares of the memory's bandwidth.
MOST_BELOW_ROOF, LEAST_AT_ROOF, MOST_AT_ROOF = 0.5, 0.65, 1.1
MOST_POINTS = 512  # of a series


@dataclass(eq=False)
class RealTime:
    """The waves' time, and their mean clock.

    `cycle` and `nanoseconds` are the points between which the clock of the SE with the most samples is taken as
    steady. They run from the first wave to the last.
    """

    microseconds: float
    clock_mhz: float
    cycle: Ints
    nanoseconds: Ints

    @property
    def mhz(self) -> Ints:
        """The clock between each point and the next."""
        return np.asarray(1000 * np.diff(self.cycle) / np.diff(self.nanoseconds))

    def extremes_mhz(self) -> tuple[float, float]:
        """Find the lowest and the highest clock. A slow stretch has few cycles, and a fast one takes little time."""
        if len(self.cycle) <= 2:
            return self.clock_mhz, self.clock_mhz
        mhz = self.mhz
        order = mhz.argsort()
        time, cycles = np.diff(self.nanoseconds)[order].cumsum(), np.diff(self.cycle)[order].cumsum()
        lowest, highest = time.searchsorted(LEAST_SHARE * time[-1]), cycles.searchsorted((1 - LEAST_SHARE) * cycles[-1])
        return float(mhz[order[lowest]]), float(mhz[order[highest]])


def real_time_of(alignment: Alignment, begin: int, end: int) -> RealTime | None:
    """Time the cycles from `begin` to `end`, by the median of the SEs that have two samples or more."""
    curves = {se: curve for se, curve in alignment.nanoseconds.items() if len(curve.cycles) > 1}
    if not curves or end <= begin:
        return None
    ends = np.array([begin, end], np.float64)
    spans = sorted(float(np.diff(curve(ends - alignment.shifts[se]))[0]) for se, curve in curves.items())
    microseconds = (spans[len(spans) // 2] + spans[(len(spans) - 1) // 2]) / 2000
    se = max(curves, key=lambda se: len(curves[se].cycles))
    samples = curves[se].cycles + alignment.shifts[se]
    cycle = np.concatenate([ends[:1], samples[(samples > begin) & (samples < end)], ends[1:]])
    nanoseconds = curves[se](cycle - alignment.shifts[se])
    if microseconds <= 0 or (np.diff(nanoseconds) <= 0).any():  # times so large that floats cannot tell them apart
        return None
    return RealTime(microseconds, (end - begin) / microseconds, cycle, nanoseconds)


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
