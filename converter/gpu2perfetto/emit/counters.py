"""Draws occupancy, hardware counters and events."""

import numpy as np

from gpu2perfetto.analysis.usage import resident_waves
from gpu2perfetto.emit.batches import ALWAYS, Note, Samples
from gpu2perfetto.emit.budget import Tier
from gpu2perfetto.emit.labels import Label
from gpu2perfetto.emit.stage import Rank, Stage
from gpu2perfetto.model.engine import CUS, Counters, Event
from gpu2perfetto.model.table import Flags, Ints, run_starts
from gpu2perfetto.text import demangled

_COUNTER = (
    "A sample counts the interval that ends at it. Zeros with no arguments are added where the hardware sent no "
    "sample, which it does not for all zeros. SQL: att_counter"
)


def draw_occupancy(stage: Stage, kept: Flags) -> None:
    scene = stage.scene
    cycles, resident = resident_waves(stage.waves.begin[kept], stage.waves.end[kept])
    if not scene.budget.admit_one(Tier.COUNTERS, samples=len(cycles)):
        scene.left_out["counter samples"] += len(cycles)
    elif len(cycles):
        group = scene.canvas.track(scene.gpu, "Occupancy", Rank.OCCUPANCY)
        description = "Waves resident on all CUs of the SE."
        track = scene.canvas.counter_track(group, f"SE {stage.se} occupancy", stage.se, description, "waves", "waves")
        scene.canvas.samples(Samples([track], np.zeros(len(cycles), np.int8), stage.clock(cycles), resident))


def draw_counters(stage: Stage, counters: Counters) -> None:
    """Positions beyond the list of names are unused, but for any that counted something after all."""
    scene, names = stage.scene, stage.scene.subject.capture.counter_names
    counters = counters.take(
        (counters.index < len(names)) | np.isin(counters.index, counters.index[counters.value != 0])
    )
    counters = counters.take(np.lexsort((counters.time, counters.cu, counters.index)))
    series = counters.index * CUS + counters.cu
    after, zero_time = _missing_zeros(series, counters)
    if not scene.budget.admit_one(Tier.COUNTERS, samples=len(counters) + len(after)):
        scene.left_out["counter samples"] += len(counters)
        return
    if not len(counters):
        return
    everything = scene.canvas.track(scene.gpu, "Hardware counters", Rank.COUNTERS)
    keys, tracks = series[run_starts(series)], []
    for index, cu in (divmod(key, CUS) for key in keys.tolist()):
        name = names[index] if index < len(names) else f"counter {index}"
        group = scene.canvas.track(everything, name, index)
        tracks.append(
            scene.canvas.counter_track(group, f"{name} {stage.cu_title(cu)}", stage.cu_rank(cu), _COUNTER, scale=name)
        )

    def column(measured: Ints | int, added: Ints | int) -> Ints:
        return np.insert(np.broadcast_to(measured, len(counters)).astype(np.int64), after + 1, added)

    facts: dict[str, Ints | int] = {
        "capture": scene.number,
        "se": stage.se,
        "cu": counters.cu,
        "index": counters.index,
        "cycle": counters.time,
    }
    notes = [Note(name, column(values, ALWAYS)) for name, values in facts.items()]
    track, ts = np.searchsorted(keys, column(series, series[after])), stage.clock(column(counters.time, zero_time))
    scene.canvas.samples(Samples(tracks, track, ts, column(counters.value, 0), notes))


def _missing_zeros(series: Ints, counters: Counters) -> tuple[Ints, Ints]:
    """The samples after which the next is missing, and when it was due. Perfetto would hold their values for ever."""
    last = np.append(series[1:] != series[:-1], True)[: len(series)]
    steps = np.append(np.diff(counters.time), 0)[: len(series)]
    known = steps[~last & (steps > 0)]
    period = int(np.median(known)) if len(known) else 1
    after = np.flatnonzero((counters.value != 0) & (last | (2 * steps > 3 * period)))
    return after, counters.time[after] + period


def draw_events(stage: Stage, events: list[Event]) -> None:
    scene = stage.scene
    times = stage.clock(np.array([event.time for event in events], np.int64)).tolist()
    spans = [(ts, ts, _label(stage, event)) for ts, event in zip(times, events, strict=True)]
    if not scene.budget.admit_one(Tier.MARKERS, len(spans)):
        scene.left_out["events"] += len(spans)
    elif spans:
        group = scene.canvas.track(scene.gpu, "Events", Rank.EVENTS)
        scene.canvas.labelled(scene.canvas.track(group, f"SE {stage.se} events", stage.se), spans)


def _label(stage: Stage, event: Event) -> Label:
    facts = {key: demangled(value) if isinstance(value, str) else value for key, value in event.facts.items()}
    return Label(
        event.name, "event", facts={"capture": stage.scene.number, "se": stage.se, "cycle": event.time, **facts}
    )
