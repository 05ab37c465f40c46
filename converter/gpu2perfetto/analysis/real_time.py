"""The real time that a capture's waves took, and the shader clock meanwhile, from the realtime samples."""

from dataclasses import dataclass

import numpy as np

from gpu2perfetto.analysis.clocks import Alignment
from gpu2perfetto.model.table import Ints

LEAST_SHARE = 0.05  # of the time or of the cycles. A clock that holds for less is not counted as lowest or highest.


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
