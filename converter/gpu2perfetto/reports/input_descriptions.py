"""Describes the kernel traces and the sources among the inputs. Captures are described once they have been read."""

from gpu2perfetto.common.text import counted
from gpu2perfetto.inputs.registry import kinds_with_sources
from gpu2perfetto.model.dispatches import KernelTrace
from gpu2perfetto.model.inputs import Description, InfoTable, Inputs, cell


def describe(inputs: Inputs) -> Description:
    parts = [_kernel_traces(inputs.kernel_traces), *(kind.describe(inputs) for kind in kinds_with_sources(inputs))]
    return Description(
        [phrase for part in parts for phrase in part.phrases],
        [record for part in parts for record in part.records],
        [table for part in parts for table in part.tables if table.rows],
    )


def _kernel_traces(traces: list[KernelTrace]) -> Description:
    dispatches = sum(len(trace.dispatches) for trace in traces)
    return Description(
        [f"a kernel trace of {counted(dispatches, 'dispatch', 'dispatches')}"] if dispatches else [],
        [{"kind": "kernel trace", "run": t.run, "file": t.file, "dispatches": len(t.dispatches)} for t in traces],
        [InfoTable("Kernel traces", ["dispatches", "file"], [[cell(len(t.dispatches)), t.file] for t in traces])],
    )
