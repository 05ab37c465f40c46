"""Sums up the counters that an .rgp file samples for the whole GPU, over the time of one capture."""

from dataclasses import replace
from itertools import permutations

import numpy as np

from gpu2perfetto.analysis.clocks import Alignment
from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.profile import CounterTotal
from gpu2perfetto.model.recording import Recording, SampledCounter
from gpu2perfetto.model.table import Ints

PER_CENT = "%"
MOST_OPERANDS = 4  # the components of a rate among which its numerator and denominator are looked for


def sampled_totals(
    capture: Capture, alignment: Alignment, cycles: tuple[int | None, int | None] | None = None
) -> tuple[CounterTotal, ...]:
    """Sum up every sampling interval in which the capture had a wave, so other work at that time counts too.

    `cycles` narrows that to a range, counted from the capture's first wave.
    """
    recording = capture.recording
    if recording is None or not len(recording.sample_ticks) or alignment.realtime_ns is None:
        return ()
    spans = _spans_ns(capture, alignment, cycles or (None, None))
    if not spans:
        return ()
    begin, end = ((alignment.realtime_ns + time) / alignment.tick_ns for time in (min(spans), max(spans)))
    samples = samples_between(recording, begin, end)
    if samples.start >= samples.stop:
        return ()
    return tuple(replace(_total(counter, samples), whole_gpu=True) for counter in recording.counters)


def interval_starts(ticks: Ints) -> Ints:
    """Return the tick at which each sample's interval began. The first is taken to be as long as the second."""
    return np.append(2 * ticks[:1] - ticks[min(1, len(ticks) - 1)], ticks[:-1]) if len(ticks) else ticks


def samples_between(recording: Recording, begin_tick: float, end_tick: float) -> slice:
    """Return the samples whose intervals overlap that time."""
    ticks = recording.sample_ticks
    if end_tick < interval_starts(ticks[:2])[0]:
        return slice(0, 0)
    first, last = int(ticks.searchsorted(int(begin_tick), "right")), int(ticks.searchsorted(int(np.ceil(end_tick))))
    return slice(first, min(last + 1, len(ticks)))


def _spans_ns(capture: Capture, alignment: Alignment, cycles: tuple[int | None, int | None]) -> list[float]:
    """Return the begin and the end of each SE's waves within the range."""
    times: list[float] = []
    for summary in capture.summaries:
        shift = alignment.shifts[summary.se]
        begin = summary.earliest if cycles[0] is None else max(summary.earliest, cycles[0] - shift)
        end = summary.latest if cycles[1] is None else min(summary.latest, cycles[1] - shift)
        if begin <= end:
            times += alignment.nanoseconds[summary.se](np.array([begin, end])).tolist()
    return times


def _total(counter: SampledCounter, samples: slice) -> CounterTotal:
    """Sum up a counter. A rate is the quotient of its components' sums, since its samples have unequal weights."""
    values = counter.values[samples]
    if counter.unit != PER_CENT:
        return CounterTotal(counter.name, float(values.sum()), counter.unit, None)
    if len(counter.components) < 2:
        return CounterTotal(counter.name, float(values.mean()), PER_CENT, "mean of the samples")

    def misfit(pair: tuple[SampledCounter, SampledCounter]) -> float:
        whole, part = (component.values[samples] for component in pair)
        return float(np.abs(np.where(whole > 0, 100 * part / np.maximum(whole, 1), 0) - values).sum().round(3))

    whole, part = min(permutations(counter.components[:MOST_OPERANDS], 2), key=misfit)
    requests = float(whole.values[samples].sum())
    rate = 100 * float(part.values[samples].sum()) / requests if requests >= 1 else None
    return CounterTotal(counter.name, rate, PER_CENT, f"100 * {part.name} / {whole.name}")
