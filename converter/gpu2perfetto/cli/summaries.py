"""What convert and info print."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby
from typing import TYPE_CHECKING

from gpu2perfetto.reports import input_descriptions as others
from gpu2perfetto.reports.tables import plain_table
from gpu2perfetto.results import CaptureInfo
from gpu2perfetto.text import counted, shortened

if TYPE_CHECKING:
    from gpu2perfetto.pipeline.conversion import Outcome
    from gpu2perfetto.pipeline.info import InputsInfo

LONGEST_KERNEL = 70


def conversion_lines(outcome: "Outcome") -> Iterator[str]:
    result, found = outcome.result, list(outcome.others)
    if captures := result.captures:
        kernels = {capture.kernel for capture in captures}
        what = shortened(captures[0].kernel, LONGEST_KERNEL) if len(kernels) == 1 else counted(len(kernels), "kernel")
        where = ", ".join(dict.fromkeys(capture.gpu for capture in captures))
        forms = " and ".join(sorted({capture.form for capture in captures}))
        waves, instructions = sum(c.waves for c in captures), sum(c.instructions for c in captures)
        yield (
            f"Found {counted(len(captures), 'dispatch', 'dispatches')} of {what} on {where} ({forms}): "
            f"{counted(waves, 'wave')}, {counted(instructions, 'instruction')}."
        )
    if found:
        yield f"Found {'; '.join(found)}."
    size = f"{result.size / 1e6:.1f} MB" if result.size >= 10**6 else f"{result.size / 1e3:.1f} kB"
    ruler = " 1 ns on the ruler is 1 cycle." if outcome.in_cycles else ""
    yield f"Wrote {', '.join(map(str, result.outputs))}: {size}, {counted(result.slices, 'slice')}.{ruler}"


def info_json(found: "InputsInfo") -> str:
    captures = [{"kind": "thread trace", **asdict(capture)} for capture in found.captures]
    traces = [
        {"kind": "kernel trace", "run": t.run, "file": t.file, "dispatches": len(t.dispatches)}
        for t in found.inputs.kernel_traces
    ]
    return json.dumps(captures + traces + others.describe_others(found.inputs), indent=2)


def info_lines(found: "InputsInfo") -> Iterator[str]:
    header = ["dispatch", "agent", "GPU", "form", "SEs", "waves", "instructions", "problems", "kernel"]
    tables = [
        (run, header, [_row(c) for c in own]) for run, own in groupby(found.captures, lambda capture: capture.run)
    ]
    if rows := [[f"{len(trace.dispatches):,}", trace.file] for trace in found.inputs.kernel_traces]:
        tables.append(("Kernel traces", ["dispatches", "file"], rows))
    for number, (title, header, rows) in enumerate(tables + others.tables(found.inputs)):
        yield from [""] * (number > 0) + [title] + [f"  {line}" for line in plain_table(header, rows)]


def _row(capture: CaptureInfo) -> list[str]:
    numbers = ["-" if number is None else str(number) for number in (capture.dispatch, capture.agent)]
    counts = [f"{count:,}" for count in (len(capture.ses), capture.waves, capture.instructions)]
    problems = ", ".join(dict.fromkeys(problem.kind for problem in capture.problems)) or "none"
    return [*numbers, capture.gpu, capture.form, *counts, problems, shortened(capture.kernel, LONGEST_KERNEL)]
