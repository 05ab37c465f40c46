"""What convert and info print."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby
from typing import TYPE_CHECKING

from gpu2perfetto.common.results import CaptureInfo
from gpu2perfetto.common.text import counted, shortened
from gpu2perfetto.model.inputs import InfoTable
from gpu2perfetto.reports.input_descriptions import describe
from gpu2perfetto.reports.tables import plain_table

if TYPE_CHECKING:
    from gpu2perfetto.pipeline.conversion import Outcome
    from gpu2perfetto.pipeline.info import InputsInfo

LONGEST_KERNEL = 70


def conversion_lines(outcome: "Outcome") -> Iterator[str]:
    result = outcome.result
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
    if outcome.phrases:
        yield f"Found {'; '.join(outcome.phrases)}."
    size = f"{result.size / 1e6:.1f} MB" if result.size >= 10**6 else f"{result.size / 1e3:.1f} kB"
    ruler = " 1 ns on the ruler is 1 cycle." if outcome.in_cycles else ""
    yield f"Wrote {', '.join(map(str, result.outputs))}: {size}, {counted(result.slices, 'slice')}.{ruler}"


def info_json(info: "InputsInfo") -> str:
    captures = [{"kind": "thread trace", **asdict(capture)} for capture in info.captures]
    return json.dumps(captures + describe(info.inputs).records, indent=2)


def info_lines(info: "InputsInfo") -> Iterator[str]:
    header = ["dispatch", "agent", "GPU", "form", "SEs", "waves", "instructions", "problems", "kernel"]
    runs = groupby(info.captures, lambda capture: capture.run)
    tables = [InfoTable(run, header, [_row(capture) for capture in captures]) for run, captures in runs]
    for number, table in enumerate(tables + describe(info.inputs).tables):
        yield from [""] * (number > 0) + [table.title] + [f"  {line}" for line in plain_table(table.header, table.rows)]


def _row(capture: CaptureInfo) -> list[str]:
    numbers = ["-" if number is None else str(number) for number in (capture.dispatch, capture.agent)]
    counts = [f"{count:,}" for count in (len(capture.ses), capture.waves, capture.instructions)]
    problems = ", ".join(dict.fromkeys(problem.kind for problem in capture.problems)) or "none"
    return [*numbers, capture.gpu, capture.form, *counts, problems, shortened(capture.kernel, LONGEST_KERNEL)]
