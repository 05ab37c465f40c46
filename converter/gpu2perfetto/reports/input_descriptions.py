"""Describes the inputs that are not AMD thread traces."""

import os
from collections import Counter, defaultdict
from itertools import pairwise
from typing import Any, TypeAlias

from gpu2perfetto.model.compilations import Compilation, short_name
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.model.matching import Matcher, launches
from gpu2perfetto.model.smartperf import SdkCapture
from gpu2perfetto.model.table import Ints, run_starts
from gpu2perfetto.model.timelines import ChromeTimeline, PerfettoTimeline, Timeline
from gpu2perfetto.text import counted

InfoTable: TypeAlias = tuple[str, list[str], list[list[str]]]  # title, header, rows

LONGEST_NAME = 60
# The statistics that fit on a terminal, by heading. `info --json` has all.
STATISTICS = {
    "Registers": "numGRFUsed",
    "Of": "numGRFTotal",
    "Pressure": "maxGRFPressure",
    "Instructions": "numAsmCount",
    "Static cycles": "numCycles",
}


def describe_others(inputs: Inputs) -> list[dict[str, Any]]:
    matcher = Matcher(inputs.compilations)
    return [
        *map(_capture, inputs.sdk_captures),
        *map(_compilation, inputs.compilations),
        *(_timeline(timeline, matcher) for timeline in inputs.timelines),
    ]


def _capture(capture: SdkCapture) -> dict[str, Any]:
    tracks = []
    for plugin in capture.plugins:
        kinds = ("counter", plugin.counters, plugin.samples.id), ("slice", plugin.slice_tracks, plugin.slices.id)
        for kind, names, ids in kinds:
            counts = _counts(ids)
            tracks += [
                {"plugin": plugin.name, "type": kind, "id": number, "name": name, "count": counts.get(number, 0)}
                for number, name in names.items()
            ]
    tracks += [
        {"plugin": gauge.plugin, "type": "counter", "id": None, "name": gauge.name, "count": len(gauge.ts)}
        for gauge in capture.gauges
    ]
    return {"kind": "smartperf", "files": capture.files, "records": capture.held, "tracks": tracks}


def _counts(sorted_ids: Ints) -> dict[int, int]:
    starts = run_starts(sorted_ids).tolist()
    return {int(sorted_ids[first]): stop - first for first, stop in pairwise([*starts, len(sorted_ids)])}


def _compilation(compilation: Compilation) -> dict[str, Any]:
    known = {key: getattr(compilation, key) for key in ("file", "name", "simd", "retry", "kept", "kept_by", "spills")}
    return {"kind": "intel_compilation", **known, "statistics": compilation.statistics}


def _timeline(timeline: Timeline, matcher: Matcher) -> dict[str, Any]:
    known = {key: getattr(timeline, key) for key in ("file", "tool", "start_ns", "end_ns")}
    kernels = [
        {
            "name": launch.kernel,
            "simd": launch.simd,
            "runs": runs,
            "files": [c.file for c in matcher.candidates(launch)],
        }
        for launch, runs in (launches(timeline) if isinstance(timeline, ChromeTimeline) else {}).items()
    ]
    return {"kind": "timeline", **known, "slices": _slices(timeline), "kernels": kernels}


def _slices(timeline: Timeline) -> int:
    if isinstance(timeline, PerfettoTimeline):
        return timeline.slices
    return len(timeline.events) if isinstance(timeline, ChromeTimeline) else 0


def tables(inputs: Inputs) -> list[InfoTable]:
    matcher = Matcher(inputs.compilations)
    timelines = [_timeline(timeline, matcher) for timeline in inputs.timelines]
    listings = [
        *map(_capture_table, inputs.sdk_captures),
        *_compilation_tables(inputs.compilations),
        _timeline_table(timelines),
        *(_kernel_table(timeline) for timeline in timelines if inputs.compilations),
    ]
    return [listing for listing in listings if listing[2]]


def _capture_table(capture: SdkCapture) -> InfoTable:
    rows = [
        [t["plugin"], t["type"], "" if t["id"] is None else str(t["id"]), t["name"], _cell(t["count"])]
        for t in _capture(capture)["tracks"]
    ]
    parts = f" and {counted(len(capture.files) - 1, 'more part')}" if len(capture.files) > 1 else ""
    return f"SmartPerf capture {capture.files[0]}{parts}", ["Plugin", "Type", "Id", "Name", "Count"], rows


def _compilation_tables(compilations: list[Compilation]) -> list[InfoTable]:
    """One for each folder, since builds for different devices differ in nothing else."""
    folders = defaultdict(list)
    for compilation in compilations:
        folders[os.path.dirname(compilation.file) or "."].append(compilation)
    header = ["Kernel", "SIMD", "Retry", "Kept", *STATISTICS, "Spills"]
    return [
        (f"Intel compilations in {folder}{_spill_summary(own)}", header, [_compilation_row(each) for each in own])
        for folder, own in folders.items()
    ]


def _spill_summary(compilations: list[Compilation]) -> str:
    spilling = sum(compilation.spills and compilation.kept is not False for compilation in compilations)
    return f": {counted(spilling, 'kernel')} with spills" if spilling else ""


def _compilation_row(compilation: Compilation) -> list[str]:
    kept = {True: "yes", False: "no", None: "unknown"}[compilation.kept]
    values = [compilation.statistics.get(key) for key in STATISTICS.values()]
    # From version 2.19 the pressure is 0 where it was not measured.
    pressure = list(STATISTICS).index("Pressure")
    values[pressure] = values[pressure] or compilation.statistics.get("maxGRFPressurePreRA")
    return [
        short_name(compilation.readable_name, LONGEST_NAME),
        *map(_cell, (compilation.simd, compilation.retry)),
        kept + (" (assumed)" if compilation.kept_by == "assumed" else ""),
        *map(_cell, values),
        compilation.spill_note,
    ]


def _timeline_table(timelines: list[dict[str, Any]]) -> InfoTable:
    rows = [
        [
            each["file"],
            each["tool"],
            _cell(each["slices"]),
            str(each["start_ns"]),
            _cell(each["end_ns"] - each["start_ns"]),
        ]
        for each in timelines
    ]
    return "Timelines", ["File", "Format", "Slices", "Start (ns)", "Length (ns)"], rows


def _kernel_table(timeline: dict[str, Any]) -> InfoTable:
    rows = [
        [
            short_name(kernel["name"], LONGEST_NAME),
            _cell(kernel["simd"]),
            _cell(kernel["runs"]),
            _files(kernel["files"]),
        ]
        for kernel in timeline["kernels"]
    ]
    return f"Kernels in {timeline['file']}", ["Kernel", "SIMD", "Runs", "Statistics"], rows


def _files(files: list[str]) -> str:
    return os.path.basename(files[0]) if len(files) == 1 else f"several: {', '.join(files)}" if files else "none"


def _cell(value: object) -> str:
    return "" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def found_others(inputs: Inputs) -> list[str]:
    phrases = []
    if captures := inputs.sdk_captures:
        plugins = [plugin for capture in captures for plugin in capture.plugins]
        counters = sum(len(plugin.counters) for plugin in plugins) + sum(len(capture.gauges) for capture in captures)
        slices = sum(len(plugin.slices) for plugin in plugins)
        holds = [counted(number, noun) for number, noun in ((counters, "counter"), (slices, "slice")) if number]
        phrases.append(f"{counted(len(captures), 'SmartPerf capture')} with {' and '.join(holds) or 'no data'}")
    if inputs.compilations:
        phrases.append(counted(len(inputs.compilations), "Intel compilation"))
    for tool, number in Counter(timeline.tool for timeline in inputs.timelines).items():
        slices = sum(_slices(timeline) for timeline in inputs.timelines if timeline.tool == tool)
        phrases.append(f"{counted(number, f'{tool} timeline')} with {counted(slices, 'slice')}")
    return phrases
