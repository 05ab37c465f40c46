"""What `info` and `convert` say about timelines."""

import os
from collections import Counter
from typing import Any

from gpu2perfetto.common.text import counted
from gpu2perfetto.model.compilations import Compilation, short_name
from gpu2perfetto.model.inputs import Description, InfoTable, Inputs, cell
from gpu2perfetto.model.matching import Matcher, launches
from gpu2perfetto.model.timelines import ChromeTimeline, Timeline

LONGEST_NAME = 60


def describe(inputs: Inputs) -> Description:
    timelines, compilations = inputs.of(Timeline), inputs.of(Compilation)
    matcher = Matcher(compilations)
    records = [_record(timeline, matcher) for timeline in timelines]
    kernel_tables = [_kernel_table(record) for record in records if compilations]
    return Description(_phrases(timelines), records, [_table(timelines), *kernel_tables])


def _phrases(timelines: list[Timeline]) -> list[str]:
    phrases = []
    for tool, number in Counter(timeline.tool for timeline in timelines).items():
        slices = sum(timeline.slices for timeline in timelines if timeline.tool == tool)
        phrases.append(f"{counted(number, f'{tool} timeline')} with {counted(slices, 'slice')}")
    return phrases


def _record(timeline: Timeline, matcher: Matcher) -> dict[str, Any]:
    known = {key: getattr(timeline, key) for key in ("file", "tool", "start_ns", "end_ns", "slices")}
    kernels = [
        {
            "name": launch.kernel,
            "simd": launch.simd,
            "runs": runs,
            "files": [compilation.file for compilation in matcher.candidates(launch)],
        }
        for launch, runs in (launches(timeline) if isinstance(timeline, ChromeTimeline) else {}).items()
    ]
    return {"kind": "timeline", **known, "kernels": kernels}


def _table(timelines: list[Timeline]) -> InfoTable:
    rows = [[t.file, t.tool, cell(t.slices), str(t.start_ns), cell(t.end_ns - t.start_ns)] for t in timelines]
    return InfoTable("Timelines", ["File", "Format", "Slices", "Start (ns)", "Length (ns)"], rows)


def _kernel_table(record: dict[str, Any]) -> InfoTable:
    rows = [
        [short_name(kernel["name"], LONGEST_NAME), cell(kernel["simd"]), cell(kernel["runs"]), _files(kernel["files"])]
        for kernel in record["kernels"]
    ]
    return InfoTable(f"Kernels in {record['file']}", ["Kernel", "SIMD", "Runs", "Statistics"], rows)


def _files(files: list[str]) -> str:
    return os.path.basename(files[0]) if len(files) == 1 else f"several: {', '.join(files)}" if files else "none"
