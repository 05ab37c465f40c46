"""Joins the counters of `rocprofv3 --pmc` runs to captures, and computes the figures that a report gives of them.

A counter run is another run of the program, so its ids and times mean nothing to a capture. A counted launch is joined
only if its chip, name, sizes and resources equal those in the capture's own kernel trace.
"""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from gpu2perfetto.common.text import listed
from gpu2perfetto.inputs.amd.catalogue import Process
from gpu2perfetto.inputs.amd.results.records import NUMBER_END
from gpu2perfetto.model.capture import UNKNOWN_KERNEL, Capture
from gpu2perfetto.model.chips import chip_named
from gpu2perfetto.model.dispatches import Dispatch, KernelTrace
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.whole_gpu import MeasuredCounters

_KIB = 1024
_LDS_GRANULE = 512  # the CSV files round a kernel's LDS up to this
_READ_REQUESTS = {f"TCC_EA0_RDREQ_{size}B": size for size in (32, 64, 128)}  # only gfx950 counts all three
# Some releases halve FETCH_SIZE on gfx950 and gfx1151, and give nearly 0 on gfx12. No file says which formula was used.
_TRUSTED_FETCH_SIZE = re.compile(r"gfx(9[04].|10..|110.)")

# Why a counter file joins no capture, from the least evidence to the most.
_OBSTACLES = _NO_HOST, _OTHER_KERNEL, _NO_CHIP, _OTHER_CHIP, _OTHER_LAUNCH, _SEVERAL_LAUNCHES = (
    "the capture has no kernel trace to compare launches with; record it with --kernel-trace",
    "it has no counters of the traced kernel",
    "nothing says which chip it is from; keep its _agent_info.csv beside it",
    "it is from another chip",
    "its launches of the traced kernel differ in grid, workgroup, registers, LDS or scratch",
    "the capture holds several launches",
)
_SEVERAL_RUNS = "it fits the captures of several runs, whose code may differ; give it with one of them"


def passes_for(chip: str) -> list[list[str]]:
    """The counters behind the figures, in sets that each fit one run. A pass holds only four L2 counters."""
    l2, lds = _blocks(chip)
    first = [f"{l2}_HIT_sum", f"{l2}_MISS_sum", f"{lds}_LDS_BANK_CONFLICT", f"{lds}_LDS_IDX_ACTIVE"]
    if chip_named(chip).generation < 12:
        first.append("WRITE_SIZE")
    if chip == "gfx950":
        return [first, [f"{name}_sum" for name in _READ_REQUESTS]]
    return [first, ["FETCH_SIZE"]] if _TRUSTED_FETCH_SIZE.fullmatch(chip) else [first]


def _blocks(chip: str) -> tuple[str, str]:
    """The hardware blocks that count for the L2 and for the LDS. A counter's name begins with its block."""
    return ("TCC", "SQ") if chip_named(chip).generation == 9 else ("GL2C", "SQC")


def join_counters(processes: Sequence[Process], inputs: Inputs) -> None:
    """Set `measured` in each capture that counter files fit, and warn of the files that fit none."""
    counter_runs = [trace for trace in inputs.kernel_traces if any(one.counters for one in trace.dispatches)]
    if not counter_runs:
        return
    own = {trace.run: _DispatchesByKernel(trace) for trace in inputs.kernel_traces}
    joined: dict[Capture, list[Dispatch]] = defaultdict(list)
    for trace in counter_runs:
        nearest = _nearest_runs(trace.file, processes)
        found = {c: _candidates(c, own.get(c.run), own[trace.run]) for c in inputs.captures if c.run in nearest}
        fitting = {capture: launches for capture, launches in found.items() if isinstance(launches, list)}
        if fitting and _ran_together([own[run].trace for run in {capture.run for capture in fitting}]):
            for capture, launches in fitting.items():
                joined[capture] += launches
        elif found:
            obstacle = _SEVERAL_RUNS if fitting else max(map(str, found.values()), key=_OBSTACLES.index)
            inputs.problems.append(
                LocatedProblem("results_not_joined", f"is joined to no capture: {obstacle}", trace.file)
            )
    for capture, launches in joined.items():
        capture.measured = measured(capture.gpu.name, [launch.counters for launch in launches])


@dataclass
class _DispatchesByKernel:
    """The dispatches of a run, in order for each kernel."""

    trace: KernelTrace

    def __post_init__(self) -> None:
        self.of_kernel: dict[str, list[Dispatch]] = defaultdict(list)
        for dispatch in self.trace.dispatches:
            self.of_kernel[dispatch.kernel].append(dispatch)


def _nearest_runs(file: str, processes: Sequence[Process]) -> set[str]:
    """The traced runs that share most folders with a counter file. A farther one may be of another build."""
    place = Path(os.path.abspath(file)).parents
    shared = {
        process.run: len(set(place) & set(Path(os.path.abspath(process.captures[0].first_file.name)).parents))
        for process in processes
        if process.captures
    }
    most = max(shared.values(), default=0)
    return {run for run, folders in shared.items() if folders == most}


def _ran_together(traces: list[KernelTrace]) -> bool:
    """Whether the runs overlap in time, as the processes of one job do."""
    starts = [min(dispatch.start_ns for dispatch in trace.dispatches) for trace in traces]
    return all(max(starts) <= max(dispatch.end_ns for dispatch in trace.dispatches) for trace in traces)


def _candidates(
    capture: Capture, traced: _DispatchesByKernel | None, counted: _DispatchesByKernel
) -> list[Dispatch] | str:
    """The counted launches that stand for the capture's, or the obstacle to a join."""
    host, gpus = capture.host, counted.trace.gpus
    if not host or not traced:
        return _NO_HOST
    namesakes = counted.of_kernel[host.kernel]
    if not (launches := [one for one in namesakes if one.counters]):
        return _OTHER_KERNEL
    if not (launches := [one for one in launches if one.node in gpus]):
        return _NO_CHIP
    chip, cus = capture.gpu.name, capture.gpu.cus
    if not (launches := [one for one in launches if gpus[one.node].name == chip and cus in (None, gpus[one.node].cus)]):
        return _OTHER_CHIP
    if not (launches := [one for one in launches if _is_launched_alike(one, host)]):
        return _OTHER_LAUNCH
    if _holds_several_launches(capture, host):
        return _SEVERAL_LAUNCHES
    # A counter run that a filter thinned out does not show which launch each of its dispatches was.
    in_trace = traced.of_kernel[host.kernel]
    if len(namesakes) == len(in_trace) and (same_position := namesakes[in_trace.index(host)]) in launches:
        return [same_position]
    return launches


def _is_launched_alike(counted: Dispatch, host: Dispatch) -> bool:
    """Whether both state the same sizes, and no resource differs. A counter file leaves out dynamic LDS."""
    a, b = ({**one.resources, "lds_bytes": _lds_granules(one)} for one in (counted, host))
    known = {name for name in a if a[name] is not None and b.get(name) is not None}
    return known >= {"grid_size", "workgroup_size"} and all(a[name] == b[name] for name in known)


def _lds_granules(dispatch: Dispatch) -> int | None:
    return None if dispatch.static_lds_bytes is None else -(-dispatch.static_lds_bytes // _LDS_GRANULE)


def _holds_several_launches(capture: Capture, host: Dispatch) -> bool:
    """Whether the capture has more kernels or waves than its dispatch, as `--att-consecutive-kernels` gives."""
    workgroup, grid = host.resources["workgroup_size"], host.resources["grid_size"]
    most_waves = -(-grid // workgroup) * -(-workgroup // chip_named(capture.gpu.name).wave_size)
    kernels = set(capture.kernels) - {UNKNOWN_KERNEL}
    return len(kernels) > 1 or sum(summary.waves for summary in capture.summaries) > most_waves


def measured(chip: str, launches: Sequence[Mapping[str, float]]) -> MeasuredCounters | None:
    """The median of each figure over the launches that have its counters. It is None if there is nothing to say."""
    rows = [_figures(chip, counters) for counters in launches]
    columns = [[value for row in rows if (value := row[figure]) is not None] for figure in range(4)]
    hits, read, written, conflicts = columns
    phrases = [
        wording.format(_with_range(values, in_bytes))
        for values, in_bytes, wording in (
            (hits, False, "an L2 hit rate of {}"),
            (read, True, "{} read from beyond L2"),
            (written, True, "{} written beyond L2"),
            (conflicts, False, "{} of the LDS cycles lost to bank conflicts"),
        )
        if values
    ]
    count, sentences = max(map(len, columns)), []
    if phrases:
        origin = "a matching launch" if count == 1 else f"{count:,} matching launches, as the median,"
        sentences.append(f"Counters of {origin} give {listed(phrases)}.")
    if not read and not _TRUSTED_FETCH_SIZE.fullmatch(chip) and any("FETCH_SIZE" in one for one in launches):
        sentences.append(f"FETCH_SIZE is not used, since some ROCm releases compute it wrongly on {chip}.")
    hit_rate, bytes_read, bytes_written, share = (median(values) if values else None for values in columns)
    text = " ".join(sentences)
    return MeasuredCounters(count, hit_rate, bytes_read, bytes_written, share, text) if text else None


def _figures(chip: str, counters: Mapping[str, float]) -> tuple[float | None, ...]:
    """The L2 hit rate, the bytes read and written, and the share of LDS conflicts of one launch."""
    # The file sums a counter's instances, so a name with `_sum` and one without have the same value.
    values = {name.removesuffix("_sum"): value for name, value in counters.items() if 0 <= value < NUMBER_END}
    l2, lds = _blocks(chip)
    hits, misses = values.get(f"{l2}_HIT"), values.get(f"{l2}_MISS")
    read = None
    if values.keys() >= _READ_REQUESTS.keys():
        read = sum(values[name] * size for name, size in _READ_REQUESTS.items())
    elif "FETCH_SIZE" in values and _TRUSTED_FETCH_SIZE.fullmatch(chip):
        read = values["FETCH_SIZE"] * _KIB
    return (
        None if hits is None or misses is None else _share(hits, hits + misses),
        read,
        values["WRITE_SIZE"] * _KIB if "WRITE_SIZE" in values else None,
        _share(values.get(f"{lds}_LDS_BANK_CONFLICT"), values.get(f"{lds}_LDS_IDX_ACTIVE")),
    )


def _share(part: float | None, whole: float | None) -> float | None:
    return part / whole if part is not None and whole and part <= whole else None


def _with_range(values: list[float], in_bytes: bool) -> str:
    least, middle, most = (
        _size(value) if in_bytes else f"{value:.1%}" for value in (min(values), median(values), max(values))
    )
    return middle if least == most else f"{middle} ({least} to {most})"


def _size(count: float) -> str:
    unit, scale = next((pair for pair in (("GB", 1e9), ("MB", 1e6)) if count >= pair[1]), ("kB", 1e3))
    return f"{count / scale:,.1f} {unit}"
