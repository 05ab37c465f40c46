"""Draws a Chrome JSON timeline: a group for each process, with its threads and counters."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from gpu2perfetto.common.options import Options
from gpu2perfetto.common.redaction import Redaction
from gpu2perfetto.common.text import base_names, counted
from gpu2perfetto.model.compilations import Compilation, short_name
from gpu2perfetto.model.matching import Matcher, launches
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.table import Flags, Ints, bounds_of, distinct
from gpu2perfetto.model.timelines import ChromeTimeline, KernelLaunch, Timeline
from gpu2perfetto.perfetto import wire
from gpu2perfetto.perfetto.batches import ALWAYS, ArgColumn, Flows, Samples, Slices
from gpu2perfetto.perfetto.canvas import ROOT
from gpu2perfetto.perfetto.labels import ArgValue, Label, Labels, Unique
from gpu2perfetto.tracks.budget import Tier
from gpu2perfetto.tracks.intel import LEVELS, args_of, levels, merged_arguments
from gpu2perfetto.tracks.sources import Drawing
from gpu2perfetto.tracks.thinning import kept_samples, kept_slices, left_out

FIRST_FLOW = 2**56  # those of the thread traces are lower
RANKS_PER_THREAD = 1 + len(LEVELS)
MOST_NAMES_SHOWN = 10


class ChromeDrawer:
    """Draws the Chrome JSON timelines of one trace. If there are several, a group's name says which it is from."""

    def __init__(self, drawing: Drawing) -> None:
        self._canvas, self._budget, self._ranks = drawing.canvas, drawing.budget, drawing.ranks
        self._options, self._several = drawing.options, len(drawing.inputs.of(Timeline)) > 1
        self._matcher = Matcher(compilations) if (compilations := drawing.inputs.of(Compilation)) else None
        self._next_flow = FIRST_FLOW

    def draw(self, timeline: ChromeTimeline, shift: int) -> Iterator[LocatedProblem]:
        timeline, redacted = _without_free_text(timeline, self._options.redaction)
        if redacted:
            cause = f"--redact left out the text arguments of {counted(redacted, 'event')}"
            yield LocatedProblem("redacted", cause, timeline.file, redacted)
        groups = self._groups(timeline)
        matches = [self._matcher.match(kind.launch) if self._matcher else None for kind in timeline.kinds]
        kept = np.zeros(len(timeline.events), np.bool_)
        kept[kept_slices(self._budget, timeline.events.begin)] = True
        self._slices(timeline, shift, groups, matches, kept)
        yield from left_out(timeline.file, "slice", int(kept.sum()), len(kept))
        yield from left_out(timeline.file, "counter sample", *self._counters(timeline, shift, groups))
        if self._matcher:
            yield from left_out(timeline.file, "statistics sample", *self._levels(timeline, shift, groups, matches))
            yield from _mismatches(timeline, self._matcher, self._options.kernel)

    def _groups(self, timeline: ChromeTimeline) -> list[int]:
        redaction = self._options.redaction
        suffix = f" in {base_names(redaction.file(timeline.file))}" if self._several else ""
        names = [p.name if redaction.keeps_free_text(p.name) else p.anonymous_name for p in timeline.processes]
        return [self._canvas.track(ROOT, name + suffix, next(self._ranks)) for name in names]

    def _slices(
        self, timeline: ChromeTimeline, shift: int, groups: list[int], matches: list[Compilation | None], kept: Flags
    ) -> None:
        uses = np.bincount(timeline.events.kind, minlength=len(timeline.kinds))
        flow_bounds, flow_ids = self._flows(timeline, kept)
        bounds = bounds_of(timeline.events.thread, len(timeline.threads))
        for number, thread in enumerate(timeline.threads):
            first, stop = bounds[number : number + 2].tolist()
            rows = first + np.flatnonzero(kept[first:stop])
            if not len(rows):
                continue
            track = self._canvas.track(groups[thread.process], thread.name, number * RANKS_PER_THREAD)
            events = timeline.events.take(rows)
            flows = Flows(np.r_[flow_bounds[rows], flow_bounds[stop]], flow_ids)
            kinds, label = np.unique(events.kind, return_inverse=True)
            labels = Labels.one_by_one(len(kinds), partial(_label, self._options, timeline, matches, uses, kinds))
            arg_columns = _integer_columns(timeline, first, stop, rows)
            begin, end, place = events.begin + shift, events.end + shift, np.zeros(len(rows), np.int64)
            self._canvas.slices(Slices([track], place, begin, end, labels, label, arg_columns, events.depth, flows))

    def _flows(self, timeline: ChromeTimeline, kept: Flags) -> tuple[Ints, Ints]:
        """Return the bounds and ids of each slice's flows. Perfetto draws a link from the slice that begins first."""
        links = timeline.links.take(kept[timeline.links.source] & kept[timeline.links.target])
        event = np.r_[links.source, links.target]
        ids = self._next_flow + np.tile(np.arange(len(links)), 2)
        self._next_flow += len(links)
        order = np.argsort(event, kind="stable")
        return bounds_of(event[order], len(kept)).astype(np.int32), ids[order]

    def _counters(self, timeline: ChromeTimeline, shift: int, groups: list[int]) -> tuple[int, int]:
        lengths = [len(counter.samples) for counter in timeline.counters]
        kept = np.zeros(sum(lengths), np.bool_)
        kept[kept_samples(self._budget, np.repeat(np.arange(len(lengths)), lengths))] = True
        chosen = iter(kept.tolist())
        for rank, counter in enumerate(timeline.counters, len(timeline.threads) * RANKS_PER_THREAD):
            if not (samples := [sample for sample in counter.samples if next(chosen)]):
                continue
            track = self._canvas.counter_track(groups[counter.process], counter.name, rank)
            if all(isinstance(value, int) for _, value in samples):
                ts, values = np.array(samples, np.int64).T
                self._canvas.samples(Samples([track], np.zeros(len(ts), np.int64), ts + shift, values))
                continue
            for time, value in samples:  # the bulk writer has only integers
                event = {"type": wire.COUNTER, "track_uuid": track, "double_counter_value": value}
                self._canvas.stream.write(wire.framed(wire.packet_at(time + shift, track_event=event)), 1)
        return int(kept.sum()), len(kept)

    def _levels(
        self, timeline: ChromeTimeline, shift: int, groups: list[int], matches: list[Compilation | None]
    ) -> tuple[int, int]:
        """Draw the counters below each row of kernels. Each is whole or absent, since a lost sample would mislead."""
        matched = np.array([match is not None for match in matches], np.bool_)
        runs = timeline.events.take(matched[timeline.events.kind])
        values = {level: np.array([(m and level.value(m.usage)) or 0 for m in matches], np.int64) for level in LEVELS}
        bounds = bounds_of(runs.thread, len(timeline.threads))
        drawn = total = 0
        for number in np.flatnonzero(np.diff(bounds)).tolist():
            on_thread, thread = runs.take(slice(*bounds[number : number + 2])), timeline.threads[number]
            for rank, level in enumerate(LEVELS, number * RANKS_PER_THREAD + 1):
                if all(level.value(m.usage) is None for kind in distinct(on_thread.kind) if (m := matches[kind])):
                    continue
                ts, heights = levels(on_thread.begin, on_thread.end, values[level][on_thread.kind])
                name, key, unit, _ = level
                total += len(ts)
                if self._budget.admit_one(Tier.COUNTERS, samples=len(ts)):
                    about = f"The compiler's {key} for the kernel that runs on {thread.name}; 0 if it has none."
                    track = self._canvas.counter_track(groups[thread.process], f"{name} ({key})", rank, about, unit)
                    self._canvas.samples(Samples([track], np.zeros(len(ts), np.int64), ts + shift, heights))
                    drawn += len(ts)
        return drawn, total


def _without_free_text(timeline: ChromeTimeline, redaction: Redaction) -> tuple[ChromeTimeline, int]:
    """Return the timeline with the text arguments that the policy keeps, and the number of events that lost some."""
    kinds, has_lost = list(timeline.kinds), np.zeros(len(timeline.kinds), np.bool_)
    for number, kind in enumerate(kinds if redaction.active else ()):
        kept = {k: v for k, v in kind.arguments.items() if not isinstance(v, str) or redaction.keeps_free_text(v)}
        kinds[number], has_lost[number] = replace(kind, arguments=kept), len(kept) < len(kind.arguments)
    return replace(timeline, kinds=kinds), int(has_lost[timeline.events.kind].sum())


def _label(
    options: Options, timeline: ChromeTimeline, matches: list[Compilation | None], uses: Ints, kinds: Ints, place: int
) -> Label:
    number = kinds[place]
    kind = timeline.kinds[number]
    args: dict[str, ArgValue] = dict(kind.arguments)
    if uses[number] == 1:
        args = {key: Unique(value) if isinstance(value, str) else value for key, value in args.items()}
    if compilation := matches[number]:
        args = merged_arguments(args, args_of(compilation, options.redaction), "visa")
    return Label(kind.name, kind.category, args=args)


def _integer_columns(timeline: ChromeTimeline, first: int, stop: int, rows: Ints) -> list[ArgColumn]:
    """Return the integer arguments of some of the events `first:stop`."""
    integers = timeline.integers.take(slice(*np.searchsorted(timeline.integers.event, [first, stop])))
    arg_columns = []
    for key in distinct(integers.key).tolist():
        given, values = integers.take(integers.key == key), np.full(stop - first, ALWAYS)
        values[given.event - first] = given.value
        arg_columns.append(ArgColumn(timeline.integer_keys[key], values[rows - first]))
    return arg_columns


def _mismatches(timeline: ChromeTimeline, matcher: Matcher, wanted: re.Pattern[str] | None) -> Iterator[LocatedProblem]:
    runs = [launch for launch in launches(timeline) if not wanted or wanted.search(launch.kernel)]
    if unmatched := [launch for launch in runs if not matcher.candidates(launch)]:
        names = ", ".join(_shown(launch) for launch in unmatched[:MOST_NAMES_SHOWN])
        more = ", and others that `info` lists" if len(unmatched) > MOST_NAMES_SHOWN else ""
        cause = f"no statistics match {counted(len(unmatched), 'kernel')}: {names}{more}"
        yield LocatedProblem("unmatched_kernel", cause, timeline.file, len(unmatched))
    several = [launch for launch in runs if len(matcher.candidates(launch)) > 1]
    for launch in several[:MOST_NAMES_SHOWN]:
        files = [compilation.file for compilation in matcher.candidates(launch)]
        shown = ", ".join(files[:MOST_NAMES_SHOWN]) + (" and more" if len(files) > MOST_NAMES_SHOWN else "")
        cause = f"{_shown(launch)} matches {len(files)} files, so its runs get no statistics; name only one of {shown}"
        yield LocatedProblem("ambiguous_kernel", cause, timeline.file)
    if more_kernels := len(several[MOST_NAMES_SHOWN:]):
        cause = f"several files also match {counted(more_kernels, 'other kernel')}, which `info` lists"
        yield LocatedProblem("ambiguous_kernel", cause, timeline.file, more_kernels)


def _shown(launch: KernelLaunch) -> str:
    return short_name(launch.kernel, 200) + (f" (SIMD{launch.simd})" if launch.simd else "")
