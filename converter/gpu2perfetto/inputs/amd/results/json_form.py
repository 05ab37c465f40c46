"""Reads `_results.json`."""

import re
from functools import partial
from typing import Any, TypedDict

from gpu2perfetto.inputs import jsonfile
from gpu2perfetto.inputs.amd.results.records import (
    KernelNames,
    RecordedLoad,
    Results,
    gpu,
    number,
    optional_number,
    resources,
)
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.dispatches import Dispatch
from gpu2perfetto.model.problems import LocatedProblem

_ROOT = "rocprofiler-sdk-tool"
_OPENING = re.compile(rf'\s*\{{\s*"{_ROOT}"')
_ROOT_KEY = re.compile(rf'"{_ROOT}"\s*:\s*\[')
_GPU_AGENT = 2


class _BufferRecords(TypedDict, total=False):
    kernel_dispatch: Any


class _ProcessRecords(TypedDict, total=False):
    """The parts of a process that are read. The others, such as a trace of API calls, then take no memory."""

    agents: Any
    code_objects: Any
    kernel_symbols: Any
    buffer_records: _BufferRecords | None


_Document = TypedDict("_Document", {"rocprofiler-sdk-tool": list[_ProcessRecords]})


def is_json(file: File) -> bool:
    """Whether this is rocprofv3's JSON. Many tools call a file `_results.json`, so the name alone says little."""
    if not file.head:
        return file.basename.endswith("_results.json")
    head = jsonfile.as_text(file.head)
    return bool(_OPENING.match(head) or (file.basename.endswith("results.json") and _ROOT_KEY.search(head)))


def read(file: File) -> Results:
    results = Results()
    document = jsonfile.load(file, results.problems, _Document)
    with jsonfile.shaped(file, "the list of processes"):
        process, others = document[_ROOT][0], len(document[_ROOT]) - 1
    if others:
        cause = "holds several processes; only the first is read"
        results.problems.append(LocatedProblem("processes_left_out", cause, file.name, others))
    with jsonfile.shaped(file, "an agent"):
        for agent in process.get("agents") or ():
            if agent["type"] == _GPU_AGENT:
                node = results.nodes[_handle(agent["id"])] = number(agent["logical_node_id"])
                names = str(agent["name"]), str(agent.get("product_name") or "")
                results.gpus[node] = gpu(*names, partial(optional_number, agent))
    with jsonfile.shaped(file, "a code object"):
        for entry in process.get("code_objects") or ():
            if code_object := number(entry["code_object_id"]):  # entry 0 is a blank
                place = number(entry["load_delta"]), number(entry["load_size"])
                results.loads.append(
                    RecordedLoad(code_object, *place, results.nodes.get(_handle(entry.get("agent_id", 0))))
                )
    with jsonfile.shaped(file, "a kernel symbol"):
        symbols = {number(symbol["kernel_id"]): symbol for symbol in process.get("kernel_symbols") or ()}
    cut_short = any(problem.kind == "cut_short" for problem in results.problems)
    with jsonfile.shaped(file, "a kernel dispatch"):
        records = list((process.get("buffer_records") or {}).get("kernel_dispatch") or ())
        whole = records[:-1] if cut_short and records and not _is_whole(records[-1]) else records
        kernel_names = KernelNames()
        results.dispatches.extend(_dispatch(record, symbols, results.nodes, kernel_names) for record in whole)
    return results


def _handle(wrapped: Any) -> int:
    return number(wrapped if isinstance(wrapped, int) else wrapped["handle"])


def _is_whole(record: Any) -> bool:
    return "end_timestamp" in record and "start_timestamp" in record and "grid_size" in record.get("dispatch_info", ())


def _dispatch(record: Any, symbols: dict[int, dict[str, Any]], nodes: dict[int, int], names: KernelNames) -> Dispatch:
    info = record["dispatch_info"]
    kernel, agent = number(info["kernel_id"]), _handle(info["agent_id"])
    if agent not in nodes:
        raise ValueError(f"its agent {agent} is not among the GPUs")
    symbol = symbols.get(kernel, {})
    used = resources(
        vgprs=optional_number(symbol, "arch_vgpr_count"),
        accumulation_vgprs=optional_number(symbol, "accum_vgpr_count"),
        sgprs=optional_number(symbol, "sgpr_count"),
        lds_bytes=optional_number(info, "group_segment_size"),
        scratch_bytes=optional_number(info, "private_segment_size"),
        workgroup=[optional_number(info.get("workgroup_size", {}), axis) for axis in "xyz"],
        grid=[optional_number(info.get("grid_size", {}), axis) for axis in "xyz"],
    )
    name, recorded = names[symbol.get("formatted_kernel_name") or symbol.get("kernel_name") or f"kernel {kernel}"]
    times = number(record["start_timestamp"]), number(record["end_timestamp"])
    return Dispatch(
        number(info["dispatch_id"]),
        name,
        *times,
        nodes[agent],
        _handle(info["queue_id"]),
        used,
        static_lds_bytes=optional_number(symbol, "group_segment_size"),
        kernel_id=kernel,
        recorded_name=recorded,
    )
