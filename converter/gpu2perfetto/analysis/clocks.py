"""Relates the SEs of a capture to each other, and cycles to nanoseconds."""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from gpu2perfetto.model.capture import Capture, SeSummary
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.recording import Recording
from gpu2perfetto.model.table import Flags, Ints

Traced: TypeAlias = Capture | Recording  # what has streams of its own to align

# The realtime counter's rate, where the capture does not state it: that of MI300 and RDNA, and that of older chips.
USUAL_REALTIME_HZ = (10**8, 25 * 10**6)
PLAUSIBLE_GHZ = (0.1, 4.0)
POSSIBLE_RATES = (0.001, 10_000)  # cycles in a tick
NOMINAL_MHZ = 2000
FEWEST_TICKS = 50  # between two samples; a tick is about 20 cycles, so a shorter span gives a noisy slope


@dataclass(eq=False)
class Curve:
    """A rising function of an SE's cycles: straight between the points, and at `slope` outside them."""

    cycles: Ints
    values: Ints
    slope: float

    @classmethod
    def line(cls, cycle: float, value: float, slope: float) -> "Curve":
        return cls(np.array([cycle], np.float64), np.array([value], np.float64), slope)

    def __call__(self, cycles: Ints | float) -> Ints:
        inside = np.minimum(np.maximum(cycles, self.cycles[0]), self.cycles[-1])
        values: Ints = np.interp(inside, self.cycles, self.values) + (cycles - inside) * self.slope
        return values

    def inverse(self) -> "Curve":
        return Curve(self.values, self.cycles, 1 / self.slope)


@dataclass(eq=False)
class Alignment:
    """How the SEs of a capture lie against each other and against real time.

    A cycle plus its SE's shift, and `nanoseconds` of it, both count from the capture's first wave. `realtime_ns` is
    that wave's time on the GPU's realtime counter, whose tick lasts `tick_ns`. `clock_guess` applies only to
    nanoseconds.
    """

    shifts: dict[int, int]
    nanoseconds: dict[int, Curve]
    method: str
    clock_mhz: int
    realtime_ns: int | None
    problems: list[LocatedProblem]
    clock_guess: LocatedProblem | None
    tick_ns: float = 10**9 / USUAL_REALTIME_HZ[0]


class _ClockCurves(NamedTuple):
    """What the clock samples say. The `curves` give nanoseconds from `origin_ns`, for the SEs that have samples."""

    curves: dict[int, Curve]
    origin_ns: float
    tick_ns: float
    cycle_ns: float
    guess: LocatedProblem | None


def align_ses(capture: Traced) -> Alignment:
    """SEs are lined up by their clock samples, else by the launch, which all see, else by their first waves."""
    active = [summary for summary in capture.summaries if len(summary.wave_slots)] or capture.summaries
    real = _real_time(capture)
    sampled = _shifts_by_samples(active, real)
    launched = _shifts_by_launch(active, sampled)
    guessed = _shifts_by_first_wave(active, sampled | launched)
    shifts = sampled | launched | guessed
    first = min((_start(summary) + shifts[summary.se] for summary in active), default=0)
    shifts = {each.se: shifts.get(each.se, first - (each.launch or 0)) - first for each in capture.summaries}
    first_ns = _first_wave_ns(active, shifts, real)
    ways = {"realtime": sampled, "launch": launched, "first wave (approximate)": guessed}
    several = len(active) > 1
    return Alignment(
        shifts=shifts,
        nanoseconds={se: _nanoseconds(se, shift, first_ns or 0.0, real) for se, shift in shifts.items()},
        method=" and ".join(name for name, ses in ways.items() if ses) if several else "one SE",
        clock_mhz=round(1000 / real.cycle_ns),
        realtime_ns=None if first_ns is None else round(real.origin_ns + first_ns),
        problems=[_approximate(capture, len(guessed))] if guessed and several else [],
        clock_guess=real.guess,
        tick_ns=real.tick_ns,
    )


def _start(summary: SeSummary) -> int:
    return summary.earliest if summary.first_wave is None else summary.first_wave


def _real_time(capture: Traced) -> _ClockCurves:
    samples = {summary.se: pairs for summary in capture.summaries if len(pairs := _rising(summary.realtime))}
    first_tick = min((int(pairs[0, 1]) for pairs in samples.values()), default=0)
    spans = (pairs[-1] - pairs[0] for pairs in samples.values() if len(pairs) > 1)
    slopes = [cycles / ticks for cycles, ticks in spans]
    cycles_per_tick, tick_ns, guess = _rates(capture, _median(slopes) if slopes else None)
    cycle_ns = tick_ns / cycles_per_tick
    curves = {
        se: Curve(pairs[:, 0].astype(np.float64), (pairs[:, 1] - first_tick) * tick_ns, cycle_ns)
        for se, pairs in samples.items()
    }
    return _ClockCurves(curves, first_tick * tick_ns, tick_ns, cycle_ns, guess)


def _shifts_by_samples(summaries: list[SeSummary], real: _ClockCurves) -> dict[int, int]:
    """With one constant for each SE, they can all agree at only one moment. The first wave is the one to choose."""
    starts = {summary.se: _start(summary) for summary in summaries if summary.se in real.curves}
    moment = min((float(real.curves[se](start)) for se, start in starts.items()), default=0.0)
    return {se: round(moment / real.cycle_ns - float(real.curves[se].inverse()(moment))) for se in starts}


def _shifts_by_launch(summaries: list[SeSummary], known: dict[int, int]) -> dict[int, int]:
    launches = {summary.se: summary.launch for summary in summaries if summary.launch is not None}
    moment = next((launch + known[se] for se, launch in launches.items() if se in known), None if known else 0)
    return {} if moment is None else {se: moment - launch for se, launch in launches.items() if se not in known}


def _shifts_by_first_wave(summaries: list[SeSummary], known: dict[int, int]) -> dict[int, int]:
    moment = min((_start(summary) + known[summary.se] for summary in summaries if summary.se in known), default=0)
    return {summary.se: moment - _start(summary) for summary in summaries if summary.se not in known}


def _first_wave_ns(summaries: list[SeSummary], shifts: dict[int, int], real: _ClockCurves) -> float | None:
    """The time of the capture's first wave on the curves, going back from the first SE that has one."""
    timed = [summary for summary in summaries if summary.se in real.curves]
    lead = min(timed, key=lambda summary: _start(summary) + shifts[summary.se], default=None)
    if lead is None:
        return None
    return float(real.curves[lead.se](_start(lead))) - (_start(lead) + shifts[lead.se]) * real.cycle_ns


def _nanoseconds(se: int, shift: int, first_ns: float, real: _ClockCurves) -> Curve:
    if curve := real.curves.get(se):
        return Curve(curve.cycles, curve.values - first_ns, real.cycle_ns)
    return Curve.line(-shift, 0, real.cycle_ns)


def _approximate(capture: Traced, ses: int) -> LocatedProblem:
    cause = "has no clock samples or launch to align its SEs by, so their first waves are lined up: this is approximate"
    return LocatedProblem("alignment_approximate", cause, capture.file, ses)


def _rising(pairs: Ints) -> Ints:
    """The samples that are well after the one before on both clocks, at a rate that a GPU can have."""
    if _is_step(*(pairs[1:] - pairs[:-1]).T).all():
        return pairs
    kept = pairs[:1].tolist()
    for cycle, tick in pairs[1:].tolist():
        if _is_step(cycle - kept[-1][0], tick - kept[-1][1]):
            kept.append([cycle, tick])
    # Where the samples are dense, the last is too near the one before, but without it the end would be a guess.
    if len(kept) > 1 and _is_step(*(pairs[-1] - kept[-2])) and (pairs[-1] > kept[-1]).all():
        kept[-1] = pairs[-1].tolist()
    return np.array(kept, np.int64).reshape(-1, 2)


def _is_step(cycles: Ints, ticks: Ints) -> Flags:
    slowest, fastest = POSSIBLE_RATES
    possible: Flags = (ticks >= FEWEST_TICKS) & (cycles >= slowest * ticks) & (cycles / fastest <= ticks)
    return possible


def _rates(capture: Traced, cycles_per_tick: float | None) -> tuple[float, float, LocatedProblem | None]:
    """The cycles and the nanoseconds in a realtime tick, and what was guessed to get them."""
    if cycles_per_tick is None:
        mhz = capture.gpu.max_clock_mhz or NOMINAL_MHZ
        tick_ns = 10**9 / (capture.realtime_hz or USUAL_REALTIME_HZ[0])
        which = "rated" if capture.gpu.max_clock_mhz else "nominal"
        cause = f"has no pair of clock samples, so nanoseconds are approximate: they assume the {which} {mhz} MHz"
        return tick_ns * mhz / 1000, tick_ns, LocatedProblem("clock_assumed", cause, capture.file)
    if capture.realtime_hz:
        return cycles_per_tick, 10**9 / capture.realtime_hz, None
    plausible = (hz for hz in USUAL_REALTIME_HZ if PLAUSIBLE_GHZ[0] <= cycles_per_tick * hz / 10**9 <= PLAUSIBLE_GHZ[1])
    hz = next(plausible, USUAL_REALTIME_HZ[0])
    cause = f"does not state the realtime counter's rate; {hz // 10**6} MHz is assumed, which gives a shader clock of "
    cause += f"{cycles_per_tick * hz / 10**6:.0f} MHz"
    return cycles_per_tick, 10**9 / hz, LocatedProblem("clock_assumed", cause, capture.file)


def _median(values: list[float]) -> float:
    from statistics import median  # slow to import, and most captures have no clock samples

    return float(median(values))
