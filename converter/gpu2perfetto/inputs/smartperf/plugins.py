"""Turns an SDK plugin's decoded messages into the model: names resolved, times on boottime, rows in order."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from gpu2perfetto.common import limits
from gpu2perfetto.common.errors import LimitError
from gpu2perfetto.common.text import counted
from gpu2perfetto.inputs.smartperf.payloads import Payloads
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.smartperf import CounterSamples, Plugin, SdkSlices
from gpu2perfetto.model.table import Flags, Ints, run_starts

LATEST_NS = 2**62  # the year 2116; later times would overflow when they are shifted

Report: TypeAlias = Callable[[str, str, int], None]  # kind, cause, count


def assemble(
    name: str, payloads: Payloads, snapshot: tuple[int, int] | None, file: str, problems: list[LocatedProblem]
) -> Plugin:
    """Make a plugin's tracks of `payloads`, and empty that. `snapshot` is (boottime, realtime) at one moment."""

    def report(kind: str, cause: str, count: int) -> None:
        if count:
            problems.append(LocatedProblem(kind, f"{name}: {cause}", file, count))

    payloads.flush()
    damage = f"its data is cut short or not MockData in {counted(payloads.damaged, 'place')}; the rest is kept"
    report("damaged_record", damage, payloads.damaged)
    samples, payloads.samples = CounterSamples.joined(payloads.samples), []
    slices, payloads.slices = SdkSlices.joined(payloads.slices), []
    shift = _shift(samples.ts if len(samples) else slices.begin, snapshot, report)

    good_samples, good_slices = _possible(samples.ts, shift), _possible(slices.begin, shift)
    good_slices &= (slices.end >= 0) & (slices.end < LATEST_NS)
    lost = int((~good_samples).sum() + (~good_slices).sum())
    report("impossible_time", f"left out {counted(lost, 'sample or slice', 'samples or slices')} with a time before"
           " boot or past the year 2116", lost)  # fmt: skip
    samples = samples.take(_order(samples.id, samples.ts, good_samples))
    slices = slices.take(_order(slices.id, slices.begin, good_slices))
    backward = int((slices.end < slices.begin).sum())
    cause = f"the end is before the start in {counted(backward, 'slice')}, drawn with no length"
    report("negative_duration", cause, backward)

    if len(run_starts(samples.id)) + len(run_starts(slices.id)) > limits.TRACKS:
        raise LimitError(f"{file}: {name} has more than the limit of {limits.TRACKS:,} tracks")
    return Plugin(
        name,
        _names("counter", payloads.counters, samples.id, report),
        _names("slice track", payloads.slice_tracks, slices.id, report),
        replace(samples, ts=samples.ts + shift),
        replace(slices, begin=slices.begin + shift, end=np.maximum(slices.end, slices.begin) + shift),
        [(start.decode(errors="replace"), end.decode(errors="replace")) for start, end in payloads.captions],
    )


def _shift(times: Ints, snapshot: tuple[int, int] | None, report: Report) -> int:
    """Find the shift from the plugin's times to boottime. They are meant to be realtime, but nothing enforces that."""
    if not snapshot or not len(times):
        return 0
    boottime, realtime = snapshot
    typical = int(np.median(times[:: len(times) // 1000 + 1]))
    if typical + boottime - realtime < 0 and abs(typical - boottime) < abs(typical - realtime):
        report("clock_guessed", "its times are far from the capture's realtime, so they are taken as boottime", 1)
        return 0
    return boottime - realtime


def _possible(times: Ints, shift: int) -> Flags:
    return (times >= max(0, -shift)) & (times < LATEST_NS - max(0, shift))


def _order(ids: Ints, times: Ints, good: Flags) -> Ints:
    order = np.lexsort((times, ids))
    return order if good.all() else order[good[order]]


def _names(noun: str, declared: dict[int, dict[str, None]], used: Ints, report: Report) -> dict[int, str]:
    ids = sorted({*declared, *used[run_starts(used)].tolist()})
    if missing := [number for number in ids if number not in declared]:
        cause = f"no name was declared for {counted(len(missing), noun)}, such as id {missing[0]}"
        report("undeclared", cause, len(missing))
    names = {number: [name for name in declared.get(number, ()) if name] or [f"{noun} {number}"] for number in ids}
    if several := [number for number in ids if len(names[number]) > 1]:
        first, second, *_ = names[several[0]]
        cause = f"{noun} {several[0]} is declared as {first!r} and as {second!r}; an id keeps its first name"
        report("name_conflict", cause, len(several))
    return {number: choices[0] for number, choices in names.items()}
