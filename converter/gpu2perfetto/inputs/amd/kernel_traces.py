"""Makes kernel traces of a run's results, and applies the filters to them."""

from dataclasses import replace

from gpu2perfetto.common.errors import InputError, nothing_matches
from gpu2perfetto.common.options import PART_FILTERS, Options
from gpu2perfetto.inputs.amd.catalogue import Process
from gpu2perfetto.inputs.amd.results import Results
from gpu2perfetto.model.dispatches import KernelTrace
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.model.problems import LocatedProblem, ignored_filters


def add(process: Process, results: Results, inputs: Inputs, beside_captures: bool) -> None:
    inputs.problems += results.problems
    named = any(file.named for file in process.results)
    for file, counted in results.counted_apart.items():
        inputs.kernel_traces.append(KernelTrace(file, file, results.gpus, counted, incidental=beside_captures))
    if results.dispatches:
        incidental = beside_captures and not named
        run = process.run or results.file
        inputs.kernel_traces.append(KernelTrace(run, results.file, results.gpus, results.dispatches, incidental))
    elif not (process.captures or results.problems or results.counted_apart):
        cause = "holds no dispatch; rocprofv3 records them with --kernel-trace, and only if the program runs a kernel"
        if named:
            inputs.refusals.append(InputError(results.file, cause))
        else:
            inputs.problems.append(LocatedProblem("no_dispatches", cause, results.file))


def apply_filters(inputs: Inputs, options: Options) -> None:
    """Keep the dispatches that the filters want. Where there are captures, a kernel trace may be left with none."""
    traces = inputs.kernel_traces
    if options.dispatch:
        left = [replace(t, dispatches=[d for d in t.dispatches if d.id in options.dispatch]) for t in traces]
        if traces and not (inputs.captures or inputs.refusals or any(trace.dispatches for trace in left)):
            raise nothing_matches("dispatch", options.dispatch, (d.id for trace in traces for d in trace.dispatches))
        traces = left
    if options.kernel:
        names = {dispatch.kernel for trace in traces for dispatch in trace.dispatches}
        wanted = set(filter(options.kernel.search, names))
        if names and not (inputs.captures or wanted):
            raise nothing_matches("kernel", options.kernel.pattern, names)
        traces = [replace(t, dispatches=[d for d in t.dispatches if d.kernel in wanted]) for t in traces]
    inputs.kernel_traces = [trace for trace in traces if trace.dispatches]
    ignored = [name for name in PART_FILTERS if getattr(options, name)]
    for trace in inputs.kernel_traces:
        inputs.problems += [] if trace.incidental else ignored_filters(ignored, "a kernel trace", trace.file)
