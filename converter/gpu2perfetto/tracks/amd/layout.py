"""Decides where each track of a thread trace goes, and what it is called.

Perfetto opens with every group collapsed, but a top-level track that has children shows its own slices. So what must
be on screen at once stands at the top level: the summary, and the slots of one traced CU, the featured one. All else
is under its GPU's track.
"""

import os
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import wraps
from string import ascii_uppercase
from typing import Concatenate, ParamSpec

from gpu2perfetto.common.options import Options
from gpu2perfetto.common.text import shortened
from gpu2perfetto.inputs.stored import side_of
from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.se_analysis import PIPE_NAMES, Pipe
from gpu2perfetto.model.se_trace import CUS, SIMDS, SLOTS, cu_name
from gpu2perfetto.perfetto.canvas import ROOT, Canvas
from gpu2perfetto.perfetto.labels import Label
from gpu2perfetto.tracks import schema
from gpu2perfetto.tracks.schema import Argument, TrackKind

MOST_GPUS_SHOWN = 2  # as the sides of a comparison are; of more GPUs, only the first has its slots at the top level
LONGEST_RUN_NAME = 24

# The order within a CU's group: for each SIMD its matrix lane, its slots and its other pipes.
RANKS_PER_SIMD = 1000
FIRST_SLOT_RANK = 100
RANKS_PER_SLOT = 10

Parameters = ParamSpec("Parameters")


def _remembered(
    method: Callable[Concatenate["GpuLayout", Parameters], int],
) -> Callable[Concatenate["GpuLayout", Parameters], int]:
    """Remember a method's tracks, since every capture asks for them again, and their names take long to make."""

    @wraps(method)
    def track(gpu: "GpuLayout", /, *args: Parameters.args, **keywords: Parameters.kwargs) -> int:
        key = method, args, *keywords.items()
        return gpu.known_tracks.get(key) or gpu.known_tracks.setdefault(key, method(gpu, *args, **keywords))

    return track


class Layout:
    """Makes the tracks of all GPUs of a trace. `runs` are those of the captures and of the kernel traces, in order."""

    def __init__(self, canvas: Canvas, runs: Sequence[str], options: Options, in_cycles: bool) -> None:
        self.canvas, self.options = canvas, options
        self.unit = "1 ns = 1 cycle" if in_cycles else "real time"
        self.shows_markers = False
        self._short_runs = dict(zip(runs, _distinct_parts([shown_run(run, options) for run in runs]), strict=True))
        self._traced_gpus: dict[tuple[str, int | None], list[Capture]] = {}
        self._numbers: dict[tuple[str, int | None], int] = {}
        self._gpus: dict[int, GpuLayout] = {}
        self._top_level: dict[int, TrackKind] = {}

    def expect(self, captures: Iterable[Capture]) -> None:
        """Take note of all captures before the first is drawn, since names depend on what else there is."""
        for capture in captures:
            self._traced_gpus.setdefault((capture.run, capture.agent), []).append(capture)
        self._numbers = {key: number for number, key in enumerate(self._traced_gpus)}

    @property
    def capture_count(self) -> int:
        return sum(map(len, self._traced_gpus.values()))

    def gpu_of(self, capture: Capture) -> "GpuLayout":
        """With several GPUs or runs, each gets a letter, which stands early in the names of its top-level tracks."""
        key, count = (capture.run, capture.agent), len(self._traced_gpus)
        if (number := self._numbers[key]) not in self._gpus:
            letter = _letter(number, count) if count > 1 else ""
            has_other_agents = sum(run == capture.run for run, _ in self._traced_gpus) > 1
            parts = (self._short_runs[capture.run], f"agent {capture.agent}" if has_other_agents else "")
            identity = " ".join(filter(None, parts))
            name = f"{letter} - {identity}, {capture.gpu.name}" if letter else capture.gpu.name
            track = schema.CAPTURES.track(self.canvas, ROOT, key=key, name=name, unit=self.unit)
            self._top_level[track] = schema.CAPTURES
            shown = number == 0 or count <= MOST_GPUS_SHOWN
            self._gpus[number] = GpuLayout(self, number, track, letter, identity, shown, self._traced_gpus[key])
        return self._gpus[number]

    def gpu_of_run(self, run: str, gpu_name: str) -> "GpuLayout":
        """Give the first GPU of a run that has a thread trace, or else one with no slots."""
        if captures := next((captures for key, captures in self._traced_gpus.items() if key[0] == run), None):
            return self.gpu_of(captures[0])
        return GpuLayout(self, len(self._numbers), self.untraced_gpu(run, gpu_name), "", "", not self._numbers, [])

    def untraced_gpu(self, run: str, name: str) -> int:
        """Give the group of a GPU that has dispatches but no thread trace."""
        name = ", ".join(filter(None, (name, self._short_runs.get(run))))
        return schema.CAPTURES.track(self.canvas, ROOT, key=run, name=name, unit=self.unit)

    def top_level(self, kind: TrackKind, key: int = 0, **fields: Argument) -> int:
        """Give a track whose slices are on screen when the trace opens."""
        track = kind.track(self.canvas, ROOT, 0, key, **fields)
        self._top_level[track] = kind
        return track

    def top_level_counter(self, kind: TrackKind, unit: str, **fields: Argument) -> int:
        """Give a counter track that is on screen when the trace opens. Those of one kind share their y axis."""
        track = kind.counter_track(self.canvas, ROOT, 0, (unit, kind.title), **fields)
        self._top_level[track] = kind
        return track

    def finish(self, ts: int) -> None:
        """Give a child to each top-level track that has none, which Perfetto would hide in "Global Track Events"."""
        for track, kind in self._top_level.items():
            if self.canvas.has_events(track) and not self.canvas.has_events_below(track):
                self.canvas.labelled(schema.ROW_NOTE.track(self.canvas, track), [(ts, ts, Label(kind.about, "note"))])


class GpuLayout:
    """Makes the tracks of one GPU of one run, which all its captures share. `track` is the GPU's own.

    A SIMD is given as 4 x CU + SIMD. The featured CU is the first whose SIMDs `add_traced` hears of. Only a GPU that
    is `shown` has one.
    """

    def __init__(
        self, layout: Layout, number: int, track: int, letter: str, identity: str, shown: bool, captures: list[Capture]
    ) -> None:
        self.number, self.track, self.shown, self.capture_count = number, track, shown, len(captures)
        self.featured: tuple[int, int] | None = None  # SE and CU
        self._layout, self._canvas, self.letter, self._identity = layout, layout.canvas, letter, identity
        self._generation = captures[0].generation if captures else 0
        summaries = (summary for capture in captures for summary in capture.summaries)
        self._slot_digits = 1 + any((summary.wave_slots % SLOTS > 9).any() for summary in summaries)
        self._traced: set[tuple[int, int]] = set()
        self._marked: set[tuple[int, int] | None] = set()
        self.known_tracks: dict[Hashable, int] = {}
        self._slots: dict[Hashable, dict[int, int]] = {}
        # A slot's row shows its states or, failing those, its instructions.
        self._row_kind = schema.STATES if "states" in layout.options.tracks else schema.INSTRUCTIONS

    def cu_title(self, se: int, cu: int) -> str:
        return f"SE {se} {cu_name(self._generation, cu)}"

    @_remembered
    def child(self, /, kind: TrackKind, position: int = 0, **fields: Argument) -> int:
        """Give a track or group right under the GPU's."""
        return kind.track(self._canvas, self.track, position, **fields)

    def on_screen(self, kind: TrackKind, position: int = 0, **fields: Argument) -> int:
        """Give a track at the top level, named with the GPU's letter; or under the GPU's, if that is not shown."""
        return self._top_level(kind, **fields) if self.shown else self.child(kind, position, **fields)

    def _top_level(self, kind: TrackKind, **fields: Argument) -> int:
        title = f"GPU {self.letter} {kind.title}" if self.letter else kind.title
        return self._layout.top_level(replace(kind, title=title), self.number, **fields)

    @_remembered
    def summary(self, kind: TrackKind) -> int:
        """Give a track of the captures' summaries. Beside other GPUs, only the verdict is at the top level."""
        if kind is schema.VERDICT:
            gpu_tag = f" {self.letter}: {self._identity}" if self.letter else ""
            return self._layout.top_level(kind, self.number, gpu_tag=gpu_tag)
        if self.letter or kind in (schema.FINDINGS, schema.BOUNDS):
            return kind.track(self._canvas, self.summary(schema.VERDICT))
        return self._layout.top_level(kind, self.number)

    @_remembered
    def series(self, kind: TrackKind, unit: str, of_all: str) -> int:
        """Give the counter track of a figure of the whole GPU, or of the typical iteration.

        The y axis ends at the highest value, so `of_all` says in the name how many CUs there are.
        """
        if kind is schema.BUSY_CUS and self.shown:
            return self._layout.top_level_counter(kind, unit, gpu_tag=f" {self.letter}".rstrip(), of_all=of_all)
        parent = self.summary(schema.CAUSES) if kind is schema.LIVE_VGPRS else self.child(schema.WHOLE_GPU_GROUP)
        return kind.counter_track(self._canvas, parent, 0, (unit, ""), gpu_tag="", of_all=of_all)

    def add_traced(self, se: int, simds: Iterable[int]) -> None:
        """Take note of SIMDs with instructions. This must come before any of their waves is drawn."""
        for simd in sorted(simds):
            self._traced.add((se, simd))
            if self.shown and self.featured is None:
                self.featured = se, simd // SIMDS

    def add_marked(self, se: int, cus: Sequence[int]) -> None:
        """Take note of CUs with markers, before their waves are drawn, so that some get rows at the top level.

        Those are the featured CU's. Where markers are first met without that CU, the first that has any gets rows too.
        A GPU that is not shown gets such rows only if no other has them.
        """
        may_show = self.shown or self._marked or not self._layout.shows_markers
        places = [(se, cu) for cu in cus] if may_show else []
        self._layout.shows_markers |= bool(places)
        if self.featured in places:
            self._marked.add(self.featured)
        elif places and not self._marked:
            self._marked.add(places[0])

    def slots(self, kind: TrackKind, se: int, wave_slots: list[int]) -> list[int]:
        """Give the tracks of several slots. Those of WAVES depend on which SIMDs are known to be traced or marked."""
        key = (kind, se, len(self._traced), len(self._marked)) if kind is schema.WAVES else (kind, se)
        known = self._slots.setdefault(key, {})
        return [known.get(slot) or known.setdefault(slot, self.slot(kind, se, slot)) for slot in wave_slots]

    def slot(self, kind: TrackKind, se: int, wave_slot: int) -> int:
        """Give one of a slot's tracks. The slots of untraced SIMDs share a track for each CU."""
        if kind is schema.WAVES and (se, wave_slot // (SLOTS * SIMDS)) in self._marked:
            kind = schema.MARKED_WAVES
        elif kind is schema.WAVES and (se, wave_slot // SLOTS) not in self._traced:
            kind = schema.OTHER_WAVES
        return self._slot(kind, se, wave_slot)

    @_remembered
    def _slot(self, kind: TrackKind, se: int, wave_slot: int) -> int:
        simd_of_se, slot = divmod(wave_slot, SLOTS)
        cu, simd = divmod(simd_of_se, SIMDS)
        if kind is schema.OTHER_WAVES:
            group, title = self.child(schema.OTHER_CUS), self.cu_title(se, cu)
            return kind.track(self._canvas, group, se * CUS + cu, wave_slot, cu_title=title)
        title = f"SIMD {simd} slot {slot:0{self._slot_digits}}"
        fields: dict[str, Argument] = {"slot_title": title, "gpu": self.number, "slot": slot}
        position = FIRST_SLOT_RANK + RANKS_PER_SLOT * slot
        if kind is self._row_kind:
            return self._row(replace(kind, title="{slot_title}"), se, cu, simd, position, fields)
        if kind is schema.MARKED_WAVES or (kind is schema.REGIONS and (se, cu) == self.featured):
            return self._top_row(kind, se, cu, simd, fields)
        parent = self.slot(self._row_kind, se, wave_slot)
        return kind.track(self._canvas, parent, 0, None, se=se, cu=cu, simd=simd, **fields)

    def _row(self, kind: TrackKind, se: int, cu: int, simd: int, position: int, fields: dict[str, Argument]) -> int:
        """Give a row of a traced CU: at the top level if the CU is the featured one, and else in its group."""
        if (se, cu) == self.featured:
            return self._top_row(kind, se, cu, simd, fields)
        position += simd * RANKS_PER_SIMD
        return kind.track(self._canvas, self.traced_cu(se, cu), position, None, se=se, cu=cu, simd=simd, **fields)

    def _top_row(self, kind: TrackKind, se: int, cu: int, simd: int, fields: dict[str, Argument]) -> int:
        """Perfetto cuts a long name in the middle, so the CU, which all these rows share, goes there."""
        title = kind.title.replace("{slot_title}", "{slot_title} ({cu_title})").replace(
            "(modelled)", "({cu_title}, modelled)"
        )
        kind, fields = replace(kind, title=title), fields | {"cu_title": self.cu_title(se, cu)}
        return self._top_level(kind, se=se, cu=cu, simd=simd, **fields)

    def traced_cu(self, se: int, cu: int) -> int:
        return self.child(schema.TRACED_CU, se * CUS + cu, cu_title=self.cu_title(se, cu))

    @_remembered
    def pipe(self, se: int, simd_of_se: int, pipe: Pipe) -> int:
        """The matrix lane stands in plain view above its SIMD's slots, and the others in a group of the CU."""
        (cu, simd), name = divmod(simd_of_se, SIMDS), PIPE_NAMES[pipe]
        if pipe == Pipe.MATRIX:
            return self._row(schema.PIPES, se, cu, simd, 0, {"pipe": name})
        group = self._pipes_group(se, cu, simd)
        return schema.PIPES.track(self._canvas, group, 2 * pipe, se=se, cu=cu, simd=simd, pipe=name)

    @_remembered
    def utilisation(self, se: int, simd_of_se: int, pipe: Pipe) -> int:
        cu, simd = divmod(simd_of_se, SIMDS)
        parent = self.pipe(se, simd_of_se, pipe) if pipe == Pipe.MATRIX else self._pipes_group(se, cu, simd)
        return schema.UTILISATION.counter_track(
            self._canvas, parent, 2 * pipe, ("%", "%"), simd=simd, pipe=PIPE_NAMES[pipe]
        )

    def _pipes_group(self, se: int, cu: int, simd: int) -> int:
        position = (simd + 1) * RANKS_PER_SIMD - 1
        return schema.PIPES_GROUP.track(self._canvas, self.traced_cu(se, cu), position, simd=simd)

    def other_simd(self, se: int, cu: int) -> int:
        return schema.OTHER_SIMD.track(self._canvas, self.traced_cu(se, cu), SIMDS * RANKS_PER_SIMD)

    @_remembered
    def occupancy(self, se: int) -> int:
        group = self.child(schema.OCCUPANCY_GROUP)
        return schema.OCCUPANCY.counter_track(self._canvas, group, se, ("waves", "waves"), se=se)

    def counter(self, se: int, cu: int, index: int, name: str) -> int:
        return self._counter(schema.COUNTER_GROUPS, schema.COUNTERS, se, cu, index, name)

    def derived_counter(self, se: int, cu: int, index: int, name: str) -> int:
        return self._counter(schema.DERIVED_GROUPS, schema.DERIVED_COUNTERS, se, cu, index, name)

    @_remembered
    def _counter(self, groups: TrackKind, kind: TrackKind, se: int, cu: int, index: int, name: str) -> int:
        group = schema.COUNTER_GROUP.track(self._canvas, self.child(groups), index, name=name)
        title = self.cu_title(se, cu)
        return kind.counter_track(self._canvas, group, se * CUS + cu, ("", name), name=name, cu_title=title)

    def marker_values(self, se: int, cu: int, name: str) -> int:
        group, title = self.child(schema.MARKER_VALUES_GROUP), self.cu_title(se, cu)
        return schema.MARKER_VALUES.counter_track(self._canvas, group, se * CUS + cu, name=name, cu_title=title)

    @_remembered
    def events(self, se: int) -> int:
        return schema.EVENTS.track(self._canvas, self.child(schema.EVENTS_GROUP), se, se=se)


def shown_run(run: str, options: Options) -> str:
    """Redact a run's name. The sides of a comparison keep their letters."""
    return side_of(run) + options.redaction.run(run).removeprefix(side_of(run))


def _letter(number: int, count: int) -> str:
    """A, B and so on; or AA, AB and so on if there are more, since names sort as text."""
    higher, last = divmod(number, len(ascii_uppercase))
    count_higher = -(-count // len(ascii_uppercase))
    return (_letter(higher, count_higher) if count_higher > 1 else "") + ascii_uppercase[last]


def _distinct_parts(paths: list[str]) -> list[str]:
    """Give each path without the folders that all have in common at either end. A single path needs no name."""
    if len(paths) < 2:
        return [""] * len(paths)
    split = [path.removeprefix(side_of(path)).rstrip(os.sep).split(os.sep) for path in paths]
    while min(map(len, split)) > 1 and len({parts[0] for parts in split}) == 1:
        split = [parts[1:] for parts in split]
    while min(map(len, split)) > 1 and len({parts[-1] for parts in split}) == 1:
        split = [parts[:-1] for parts in split]
    # The end of a long name tells more than its beginning.
    return [shortened(os.sep.join(parts)[::-1], LONGEST_RUN_NAME)[::-1] for parts in split]
