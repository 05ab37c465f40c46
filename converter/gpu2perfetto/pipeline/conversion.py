"""Runs the convert command."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from gpu2perfetto.common.results import Conversion
from gpu2perfetto.common.text import ARCHIVE_SUFFIX
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.pipeline.origin import Origin, is_our_trace
from gpu2perfetto.pipeline.output import Outputs
from gpu2perfetto.pipeline.request import Opened, Request, capture_info, enforce_strict, public_problems
from gpu2perfetto.reports.input_descriptions import describe

if TYPE_CHECKING:
    from gpu2perfetto.model.comparison import Comparison
    from gpu2perfetto.pipeline.trace_job import Written

SUFFIX = ".pftrace"


@dataclass(eq=False)
class Outcome:
    """An outcome says what a conversion did. `phrases` describe the inputs that are not thread traces.

    `kept` are the files that had the names of outputs, and were not ours to replace.
    """

    result: Conversion
    phrases: list[str]
    in_cycles: bool
    kept: list[Path]


def default_output(path: Path) -> Path:
    name = Path(os.path.abspath(path)).name or "trace"
    stem = name if path.is_dir() else ARCHIVE_SUFFIX.sub("", name) if ARCHIVE_SUFFIX.search(name) else Path(name).stem
    return Path(stem + SUFFIX)


def convert(request: Request, output: str | os.PathLike[str] | None) -> Outcome:
    with request.opened() as opened:
        return write(opened, None if output is None else Path(output))


def write(opened: Opened, output: Path | None, comparison: "Comparison | None" = None) -> Outcome:
    """Write the traces. Where the user gave no name, only our own trace of the same input is replaced."""
    inputs, options = opened.inputs, opened.request.options
    enforce_strict(inputs.problems, options)
    each, default = options.each and bool(inputs.captures), default_output(opened.request.paths[0])
    name = default if output is None else output / default if each and output.is_dir() else output
    is_named, parts = name is output, _each(inputs, name) if each else {name: inputs}
    origin, written = Origin(opened), []
    may_replace = is_our_trace if is_named else origin.made
    with Outputs(opened.files) as outputs:
        for path, part in parts.items():
            with outputs.replacing(path) if is_named and not each else outputs.adding(path, may_replace) as file:
                written.append(_write_one(file, opened, part, origin.mark, comparison))
            enforce_strict(written[-1].problems, options)
    drawn = [capture for trace in written for capture in trace.captures]
    result = Conversion(
        outputs=tuple(outputs.paths),
        captures=tuple(capture_info(d.capture, d.waves, d.instructions, d.problems, options.se) for d in drawn),
        slices=sum(trace.slices for trace in written),
        size=sum(trace.bytes for trace in written),
        problems=tuple(dict.fromkeys(problem for trace in written for problem in public_problems(trace.problems))),
    )
    kept = [wanted for wanted, path in zip(parts, outputs.paths, strict=True) if path != wanted]
    return Outcome(options.redaction.tree(result), describe(inputs).phrases, written[0].in_cycles, kept)


def _write_one(file: BinaryIO, opened: Opened, part: Inputs, mark: bytes, comparison: "Comparison | None") -> "Written":
    request, fold = opened.request, opened.fold(part.captures)
    from gpu2perfetto.pipeline.trace_job import Job, write_trace  # a tenth of a second, while the workers read

    return write_trace(file, Job(part, request.paths, fold, request.options, opened.workers, mark, comparison))


def _each(inputs: Inputs, output: Path) -> dict[Path, Inputs]:
    """Part the inputs by capture: `out.pftrace` gives `out_dispatch_3.pftrace`, and so on.

    The kernel traces of runs that have no capture go into `out_kernel_trace.pftrace`.
    """
    numbers = Counter(capture.dispatch for capture in inputs.captures)

    def named(*parts: str) -> Path:
        return output.with_name("_".join([output.stem, *parts]) + (output.suffix or SUFFIX))

    traces = {}
    for position, capture in enumerate(inputs.captures):
        parts = [] if capture.dispatch is None else [f"dispatch_{capture.dispatch}"]
        parts += [f"capture_{position}"] if numbers[capture.dispatch] > 1 else []
        of_run = [trace for trace in inputs.kernel_traces if trace.run == capture.run]
        traces[named(*parts)] = replace(inputs, captures=[capture], kernel_traces=of_run)
    runs = {capture.run for capture in inputs.captures}
    if others := [trace for trace in inputs.kernel_traces if trace.run not in runs]:
        traces[named("kernel_trace")] = replace(inputs, captures=[], kernel_traces=others)
    return traces
