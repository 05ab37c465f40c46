"""The convert command."""

import os
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from gpu2perfetto.common.results import Conversion
from gpu2perfetto.common.text import ARCHIVE_SUFFIX
from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.pipeline.output import refuse_to_overwrite, replacing
from gpu2perfetto.pipeline.request import Opened, Request, capture_info, enforce_strict, public_problems
from gpu2perfetto.reports.input_descriptions import describe

if TYPE_CHECKING:
    from gpu2perfetto.pipeline.trace_job import Written

SUFFIX = ".pftrace"


@dataclass(eq=False)
class Outcome:
    """What a conversion did. `phrases` describe the inputs that are not thread traces."""

    result: Conversion
    phrases: list[str]
    in_cycles: bool


def default_output(path: Path) -> Path:
    name = Path(os.path.abspath(path)).name or "trace"
    stem = name if path.is_dir() else ARCHIVE_SUFFIX.sub("", name) if ARCHIVE_SUFFIX.search(name) else Path(name).stem
    return Path(stem + SUFFIX)


def convert(request: Request, output: str | os.PathLike[str] | None) -> Outcome:
    with request.opened() as opened:
        return write(opened, default_output(request.paths[0]) if output is None else Path(output))


def write(opened: Opened, output: Path) -> Outcome:
    """No output takes its place until all are whole."""
    inputs, options = opened.inputs, opened.request.options
    enforce_strict(inputs.problems, options)
    parts = _each(opened, output) if options.each and inputs.captures else {output: inputs}
    written = []
    with ExitStack() as unfinished:
        for path, part in parts.items():
            refuse_to_overwrite(path, opened.files)
            with unfinished.enter_context(replacing(path)) as file:
                written.append(_write_one(file, opened, part))
            enforce_strict(written[-1].problems, options)
    drawn = [capture for trace in written for capture in trace.captures]
    result = Conversion(
        outputs=tuple(parts),
        captures=tuple(capture_info(d.capture, d.waves, d.instructions, d.problems, options.se) for d in drawn),
        slices=sum(trace.slices for trace in written),
        size=sum(trace.bytes for trace in written),
        problems=tuple(dict.fromkeys(problem for trace in written for problem in public_problems(trace.problems))),
    )
    return Outcome(options.redaction.tree(result), describe(inputs).phrases, written[0].in_cycles)


def _write_one(file: BinaryIO, opened: Opened, part: Inputs) -> "Written":
    request, analysis_run = opened.request, opened.analysis_run(part.captures)
    from gpu2perfetto.pipeline.trace_job import Job, write_trace  # a tenth of a second, while the workers read

    return write_trace(file, Job(part, request.paths, analysis_run, request.options, opened.workers))


def _each(opened: Opened, output: Path) -> dict[Path, Inputs]:
    """`out.pftrace` gives `out_dispatch_3.pftrace`, and so on. A folder gets files named after the input."""
    inputs = opened.inputs
    output = output / default_output(opened.request.paths[0]) if output.is_dir() else output
    numbers = Counter(capture.dispatch for capture in inputs.captures)

    def name(position: int, capture: Capture) -> Path:
        parts = [output.stem] if capture.dispatch is None else [output.stem, f"dispatch_{capture.dispatch}"]
        parts += [f"capture_{position}"] if numbers[capture.dispatch] > 1 else []
        return output.with_name("_".join(parts) + (output.suffix or SUFFIX))

    return {
        name(position, capture): replace(
            inputs,
            captures=[capture],
            kernel_traces=[trace for trace in inputs.kernel_traces if trace.run == capture.run],
        )
        for position, capture in enumerate(inputs.captures)
    }
