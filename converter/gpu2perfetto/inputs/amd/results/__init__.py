"""rocprofv3's results files: the GPUs, the dispatches and the load addresses of one run, in any of three forms."""

from collections.abc import Sequence

from gpu2perfetto.errors import InputError
from gpu2perfetto.inputs.amd.results import csv_form, database, json_form
from gpu2perfetto.inputs.amd.results.records import RecordedLoad, Results
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.dispatches import Dispatch
from gpu2perfetto.model.problems import Problem

__all__ = ["Load", "Results", "is_results", "read_results"]

# The fuller forms come first, and win where files disagree. A kernel trace needs the GPUs before it.
_FORMS = (database.is_database, json_form.is_json, csv_form.is_agent_info, csv_form.is_kernel_trace)


def is_results(file: File) -> bool:
    return _rank(file) < len(_FORMS)


def read_results(files: Sequence[File]) -> Results:
    """What the files of one run say together. A file that is unusable becomes a problem."""
    whole = Results()
    dispatches: dict[int, Dispatch] = {}
    loads: dict[int, RecordedLoad] = {}
    for file in sorted(files, key=_rank):
        try:
            part = _read(file, sorted(whole.gpus))
        except InputError as error:
            whole.problems.append(Problem("results_unusable", error.cause, file.name, partial=True))
            continue
        whole.gpus.update(part.gpus | whole.gpus)
        whole.nodes.update(part.nodes | whole.nodes)
        whole.problems.extend(part.problems)
        dispatches = _by_id(file, part.dispatches, whole.problems) | dispatches
        loads = {load.code_object: load for load in part.loads} | loads
    whole.dispatches.extend(dispatches[number] for number in sorted(dispatches))
    whole.loads.extend(loads[number] for number in sorted(loads))
    return whole


def _rank(file: File) -> int:
    try:
        return next((rank for rank, matches in enumerate(_FORMS) if matches(file)), len(_FORMS))
    except InputError:
        return len(_FORMS)


def _read(file: File, gpu_nodes: list[int]) -> Results:
    if not file.head:
        raise file.error("is empty")
    if database.is_database(file):
        return database.read(file)
    if json_form.is_json(file):
        return json_form.read(file)
    if csv_form.is_agent_info(file):
        return csv_form.read_agent_info(file)
    return csv_form.read_kernel_trace(file, gpu_nodes)


def _by_id(file: File, dispatches: list[Dispatch], problems: list[Problem]) -> dict[int, Dispatch]:
    timed = [dispatch for dispatch in dispatches if dispatch.start_ns <= dispatch.end_ns]
    first = {dispatch.id: dispatch for dispatch in reversed(timed)}
    if backwards := len(dispatches) - len(timed):
        cause = "has dispatches that end before they start; they are left out"
        problems.append(Problem("dispatch_backwards", cause, file.name, backwards, partial=True))
    if repeated := sum(dispatch != first[dispatch.id] for dispatch in timed):
        cause = "has different dispatches with one id, as if from several processes; the first of each is kept"
        problems.append(Problem("dispatch_repeated", cause, file.name, repeated, partial=True))
    return first
