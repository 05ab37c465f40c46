"""Reads rocprofv3's results files: the GPUs, dispatches, counters and load addresses of one run, in any form."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.inputs.amd.results import csv_form, database, json_form
from gpu2perfetto.inputs.amd.results.records import RecordedLoad, Results
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.dispatches import Dispatch
from gpu2perfetto.model.problems import LocatedProblem

__all__ = ["RecordedLoad", "Results", "is_results", "lists_only_agents", "read_results"]

# The fuller forms come first, and win where files disagree. Dispatches need the GPUs before them.
_FORMS = (
    database.is_database,
    json_form.is_json,
    csv_form.is_agent_info,
    csv_form.is_kernel_trace,
    csv_form.is_counter_collection,
)
_PROFILERS_ENDINGS = ("_results.db", "_results.json", "_agent_info.csv", "_kernel_trace.csv", "_counter_collection.csv")


def is_results(file: File) -> bool:
    return _rank(file) < len(_FORMS)


def lists_only_agents(file: File) -> bool:
    return _rank(file) == _FORMS.index(csv_form.is_agent_info)


def read_results(files: Sequence[File]) -> Results:
    """What the files of one run say together. A file that is unusable becomes a problem."""
    whole = Results()
    dispatches: dict[tuple[int, int], list[Dispatch]] = {}
    loads: dict[int, RecordedLoad] = {}
    main_file = ""
    ranked = sorted(files, key=_rank)
    for file in ranked:
        try:
            part = _read(file, sorted(whole.gpus))
        except InputError as error:
            whole.problems.append(LocatedProblem("results_unusable", error.cause, file.name))
            continue
        whole.gpus.update(part.gpus | whole.gpus)
        whole.nodes.update(part.nodes | whole.nodes)
        whole.problems.extend(part.problems)
        of_file = _by_id_and_start(file, part.dispatches, whole.problems)
        if csv_form.is_counter_collection(file):
            whole.counted_apart[file.name] = _in_order(of_file)
            continue
        dispatches = of_file | dispatches
        loads = {load.code_object: load for load in part.loads} | loads
        main_file = main_file or (file.name if part.dispatches else "")
    whole.dispatches.extend(_in_order(dispatches))
    _move_counters_to_dispatches(whole)
    whole.loads.extend(loads[number] for number in sorted(loads))
    return replace(whole, file=main_file or (ranked[-1].name if ranked else ""))


def _in_order(dispatches: dict[tuple[int, int], list[Dispatch]]) -> list[Dispatch]:
    return [dispatch for key in sorted(dispatches) for dispatch in dispatches[key]]


def _move_counters_to_dispatches(results: Results) -> None:
    """Give the kernel trace the counters of each file that is of the same run, as its ids, kernels and times show."""
    by_id = {dispatch.id: dispatch for dispatch in results.dispatches}
    for file, counted in list(results.counted_apart.items()):
        if all(one.id in by_id and _is_same_launch(one, by_id[one.id]) for one in counted):
            for one in results.counted_apart.pop(file):
                by_id[one.id].counters.update(one.counters)


def _is_same_launch(counted: Dispatch, timed: Dispatch) -> bool:
    overlap = counted.start_ns <= timed.end_ns and timed.start_ns <= counted.end_ns
    return counted.kernel == timed.kernel and (overlap or not counted.end_ns)


def _rank(file: File) -> int:
    try:
        return next((rank for rank, matches in enumerate(_FORMS) if matches(file)), len(_FORMS))
    except InputError:  # it cannot be looked into, so its name decides, and reading it will give the cause
        return 0 if file.basename.endswith(_PROFILERS_ENDINGS) else len(_FORMS)


def _read(file: File, gpu_nodes: list[int]) -> Results:
    if not file.head:
        raise file.error("is empty")
    if database.is_database(file):
        return database.read(file)
    if json_form.is_json(file):
        return json_form.read(file)
    if csv_form.is_agent_info(file):
        return csv_form.read_agent_info(file)
    if csv_form.is_counter_collection(file):
        return csv_form.read_counter_collection(file, gpu_nodes)
    return csv_form.read_kernel_trace(file, gpu_nodes)


def _by_id_and_start(
    file: File, dispatches: list[Dispatch], problems: list[LocatedProblem]
) -> dict[tuple[int, int], list[Dispatch]]:
    """The dispatches by id and start, since kernel replay runs one id several times. A doubled row counts once."""
    distinct: dict[tuple[int, int], list[Dispatch]] = {}
    timed = [dispatch for dispatch in dispatches if dispatch.start_ns <= dispatch.end_ns]
    for dispatch in timed:
        if dispatch not in (alike := distinct.setdefault((dispatch.id, dispatch.start_ns), [])):
            alike.append(dispatch)
    if backwards := len(dispatches) - len(timed):
        cause = "has dispatches that end before they start; they are left out"
        problems.append(LocatedProblem("dispatch_backwards", cause, file.name, backwards))
    kernels_of_id = Counter(number for number, _ in {(dispatch.id, dispatch.kernel) for dispatch in timed})
    if repeated := kernels_of_id.total() - len(kernels_of_id):
        cause = "gives one id to dispatches of different kernels, as if from several processes; all are kept"
        problems.append(LocatedProblem("dispatch_repeated", cause, file.name, repeated))
    return distinct
