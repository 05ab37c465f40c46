"""Relates the SEs of a capture to each other, and cycles to nanoseconds."""

from dataclasses import dataclass
from statistics import median

import numpy as np

from gpu2perfetto.model.capture import Capture, SeSummary
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.table import Ints

# The realtime counter's rate, where the capture does not state it: that of MI300 and RDNA, and that of older chips.
USUAL_REALTIME_HZ = (10**8, 25 * 10**6)
PLAUSIBLE_GHZ = (0.1, 4.0)
POSSIBLE_RATES = (0.001, 10_000)  # cycles in a tick
NOMINAL_MHZ = 2000
FEWEST_TICKS = 50  # between two samples; a tick is about 20 cycles, so a shorter span gives a noisy slope


@dataclass(frozen=True)
class Curve:
    """A rising function of an SE's cycles: straight between the points, and at `slope` outside them."""

    cycles: Ints
    values: Ints
    slope: float

    @classmethod
    def line(cls, cycle: float, value: float, slope: float) -> "Curve":
        return cls(np.array([cycle], np.float64), np.array([value], np.float64), slope)

    def __call__(self, cycles: Ints | int) -> Ints:
        inside = np.clip(cycles, self.cycles[0], self.cycles[-1])
        values: Ints = np.interp(inside, self.cycles, self.values) + (cycles - inside) * self.slope
        return values


@dataclass(frozen=True)
class Alignment:
    """A cycle plus its SE's shift, and `nanoseconds` of it, both count from the capture's first wave.

    `realtime_ns` is that wave's time on the GPU's realtime counter. `clock_guess` applies only to nanoseconds.
    """

    shifts: dict[int, int]
    nanoseconds: dict[int, Curve]
    method: str
    clock_mhz: int
    realtime_ns: int | None
    problems: list[Problem]
    clock_guess: Problem | None


def align(capture: Capture) -> Alignment:
    summaries = [summary for summary in capture.summaries if len(summary.wave_slots)] or capture.summaries
    pairs = {o.se: own for o in capture.summaries if len(own := _rising(o.realtime))}
    origin = min((int(own[0, 1]) for own in pairs.values()), default=0)
    slopes = [(own[-1, 0] - own[0, 0]) / (own[-1, 1] - own[0, 1]) for own in pairs.values() if len(own) > 1]
    cycles_per_tick, tick_ns, clock_guess = _rates(capture, float(median(slopes)) if slopes else None)
    ns_per_cycle = tick_ns / cycles_per_tick
    curves = {
        se: Curve(own[:, 0].astype(np.float64), (own[:, 1] - origin) * tick_ns, ns_per_cycle)
        for se, own in pairs.items()
    }
    shifts = {
        o.se: round(float(curves[o.se](_start(o))) / ns_per_cycle) - _start(o) for o in summaries if o.se in curves
    }
    if len(shifts) > 1:
        # With one constant for each SE, they can all agree at only one moment. The first wave is the one to choose.
        moment = min(float(curves[o.se](_start(o))) for o in summaries if o.se in curves)
        shifts = {se: round(moment / ns_per_cycle - _cycle_at(curves[se], moment)) for se in shifts}
    methods = ["realtime"] if shifts else []
    guessed = _shift_the_rest(summaries, shifts, methods)
    first = min((_start(o) + shifts[o.se] for o in summaries), default=0)
    timed = [o for o in summaries if o.se in curves]
    lead = min(timed, key=lambda o: _start(o) + shifts[o.se], default=None)
    first_ns = (
        float(curves[lead.se](_start(lead))) - (_start(lead) + shifts[lead.se] - first) * ns_per_cycle if lead else 0.0
    )
    shifts = {o.se: shifts.get(o.se, first - (o.launch or 0)) - first for o in capture.summaries}
    nanoseconds = {
        se: Curve(curves[se].cycles, curves[se].values - first_ns, ns_per_cycle)
        if se in curves
        else Curve.line(-shift, 0, ns_per_cycle)
        for se, shift in shifts.items()
    }
    cause = "has no clock samples or launch to align its SEs by, so their first waves are lined up: this is approximate"
    problems = (
        [Problem("alignment_approximate", cause, capture.file, guessed)] if guessed and len(summaries) > 1 else []
    )
    realtime_ns = round(origin * tick_ns + first_ns) if lead else None
    method = " and ".join(methods) if len(summaries) > 1 else "one SE"
    return Alignment(shifts, nanoseconds, method, round(1000 / ns_per_cycle), realtime_ns, problems, clock_guess)


def _start(summary: SeSummary) -> int:
    return summary.earliest if summary.first_wave is None else summary.first_wave


def _cycle_at(curve: Curve, value: float) -> float:
    return float(Curve(curve.values, curve.cycles, 1 / curve.slope)(np.array(value)))


def _shift_the_rest(summaries: list[SeSummary], shifts: dict[int, int], methods: list[str]) -> int:
    """Line up SEs that have no clock samples by the launch, which all see. Returns how many had not even that."""
    rest = [summary for summary in summaries if summary.se not in shifts]
    launches = [o.launch + shifts[o.se] for o in summaries if o.se in shifts and o.launch is not None]
    if launches or not shifts:
        launched = {o.se: (launches[0] if launches else 0) - o.launch for o in rest if o.launch is not None}
        shifts |= launched
        methods += ["launch"] if launched else []
    first = min((_start(o) + shifts[o.se] for o in summaries if o.se in shifts), default=0)
    guessed = {summary.se: first - _start(summary) for summary in rest if summary.se not in shifts}
    shifts |= guessed
    methods += ["first wave (approximate)"] if guessed else []
    return len(guessed)


def _rising(pairs: Ints) -> Ints:
    """The samples that are well after the one before on both clocks, at a rate that a GPU can have."""
    kept = pairs[:1].tolist()
    for cycle, tick in pairs[1:].tolist():
        ticks = tick - kept[-1][1]
        if ticks >= FEWEST_TICKS and POSSIBLE_RATES[0] <= (cycle - kept[-1][0]) / ticks <= POSSIBLE_RATES[1]:
            kept.append([cycle, tick])
    return np.array(kept, np.int64).reshape(-1, 2)


def _rates(capture: Capture, cycles_per_tick: float | None) -> tuple[float, float, Problem | None]:
    """The cycles and the nanoseconds in a realtime tick, and what was guessed to get them."""
    if cycles_per_tick is None:
        mhz = capture.gpu.max_clock_mhz or NOMINAL_MHZ
        tick_ns = 10**9 / (capture.realtime_hz or USUAL_REALTIME_HZ[0])
        which = "rated" if capture.gpu.max_clock_mhz else "nominal"
        cause = f"has no pair of clock samples, so nanoseconds are approximate: they assume the {which} {mhz} MHz"
        return tick_ns * mhz / 1000, tick_ns, Problem("clock_assumed", cause, capture.file)
    if capture.realtime_hz:
        return cycles_per_tick, 10**9 / capture.realtime_hz, None
    plausible = (hz for hz in USUAL_REALTIME_HZ if PLAUSIBLE_GHZ[0] <= cycles_per_tick * hz / 10**9 <= PLAUSIBLE_GHZ[1])
    hz = next(plausible, USUAL_REALTIME_HZ[0])
    cause = f"does not state the realtime counter's rate; {hz // 10**6} MHz is assumed, which gives a shader clock of "
    return (
        cycles_per_tick,
        10**9 / hz,
        Problem("clock_assumed", f"{cause}{cycles_per_tick * hz / 10**6:.0f} MHz", capture.file),
    )
