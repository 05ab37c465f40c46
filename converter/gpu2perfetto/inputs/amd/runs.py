"""Reads each profiled process: its captures, in the form that suits, and its kernel trace."""

from dataclasses import replace
from pathlib import Path

from gpu2perfetto.errors import InputError, nothing_matches
from gpu2perfetto.inputs.amd import catalogue, is_stream
from gpu2perfetto.inputs.amd.catalogue import CODE, CODE_OBJECT, INDEX, RESULTS, CaptureFiles, Process
from gpu2perfetto.inputs.amd.code.code_json import read_code_json
from gpu2perfetto.inputs.amd.code.elf import is_code_object
from gpu2perfetto.inputs.amd.code.library import LooseCodeObject
from gpu2perfetto.inputs.amd.companions import companions
from gpu2perfetto.inputs.amd.decoded.capture import is_complete, read_decoded
from gpu2perfetto.inputs.amd.results import Results, is_results, read_results
from gpu2perfetto.inputs.amd.run_metadata import RunMetadata
from gpu2perfetto.inputs.files import File, file_at
from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.chips import chip_from_option
from gpu2perfetto.model.dispatches import KernelTrace
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.options import Options
from gpu2perfetto.workers import Workers


def read_runs(files: list[File], options: Options, workers: Workers) -> Inputs:
    read_code_json.cache_clear()
    files = list({file.path: file for file in [*companions(files), *files]}.values())
    homes = {file.path.parent for file in files if file.path.name in (INDEX, CODE)}
    folders: dict[Path, dict[str, File]] = {}
    numbered, streams, results, loose_objects = [], [], [], []
    for file in files:
        if file.path.parent in homes and file.path.suffix == ".json" and not file.path.stem.endswith("results"):
            folders.setdefault(file.path.parent, {})[file.path.name] = file
        elif CODE_OBJECT.fullmatch(file.path.name):
            numbered.append(file)
        elif is_stream(file):
            streams.append(file)
        elif is_code_object(file.head):
            loose_objects.append(LooseCodeObject(file))
        elif is_results(file):
            results.append(file)
    loose_objects += [
        LooseCodeObject(file_at(given.path), given.address, required=True) for given in options.code_object
    ]
    processes = catalogue.processes_of(streams, list(folders.values()), numbered)
    dispatches = [capture_files.dispatch for process in processes for capture_files in process.captures]
    if dispatches and not any(dispatch in options.dispatch for dispatch in dispatches):
        raise nothing_matches("dispatch", options.dispatch, dispatches)
    inputs = Inputs()
    for process in _with_results(processes, results):
        _read_process(process, loose_objects, bool(processes), options, workers, inputs)
    if not processes and not inputs.kernel_traces:
        cause = "belongs to a thread trace, but there is no .att file or decoded folder with it"
        inputs.refusals += [file.error(cause) for file in files[:1]]
    return inputs


def _with_results(processes: list[Process], results: list[File]) -> list[Process]:
    """The processes with their results files, and one more for each set of such files that has no thread trace."""
    bare: dict[tuple[Path, str | None], Process] = {}
    prefixes = {
        file: (name["prefix"] or "") if (name := RESULTS.fullmatch(file.path.name)) else None for file in results
    }
    for file, prefix in prefixes.items():
        owners = catalogue.owners_of(file, prefix, processes)
        rivals = {other for each, other in prefixes.items() if each.path.parent == file.path.parent}
        owners = [owner for owner in owners if owner.prefix == prefix or len(rivals) == 1]
        if not owners and len(processes) == 1 and (file.named or prefix is None):
            owners = processes
        home = (file.path.parent, prefix)
        for owner in owners or [bare.setdefault(home, Process(*home, file.name, run=file.name))]:
            owner.results.append(file)
    return [*processes, *bare.values()]


def _read_process(
    process: Process,
    loose_objects: list[LooseCodeObject],
    any_captures: bool,
    options: Options,
    workers: Workers,
    inputs: Inputs,
) -> None:
    results = read_results(process.results) if process.results else Results()
    inputs.problems += results.problems
    if results.dispatches:
        incidental = any_captures and not any(file.named for file in process.results)
        inputs.kernel_traces.append(
            KernelTrace(process.run, process.results[0].name, results.gpus, results.dispatches, incidental)
        )
    for capture_files in process.captures:
        if capture_files.dispatch in options.dispatch:
            try:
                inputs.captures.append(
                    _read_capture(
                        capture_files, RunMetadata.of(capture_files, process, results, loose_objects), options, workers
                    )
                )
            except InputError as error:
                if any(
                    loose_object.required and loose_object.file.name == error.file for loose_object in loose_objects
                ):
                    raise
                inputs.refusals.append(error)


def _read_capture(capture_files: CaptureFiles, metadata: RunMetadata, options: Options, workers: Workers) -> Capture:
    """The form that the user asked for or, by default, the decoded one if it is complete. Else whichever there is."""
    metadata = replace(metadata, chosen_chip=chip_from_option(options.gpu) if options.gpu else None)
    decoded = INDEX in capture_files.folder
    if decoded and (
        not capture_files.streams or options.from_ == "decoded" or (not options.from_ and is_complete(capture_files))
    ):
        capture = read_decoded(capture_files, metadata, options)
        if capture_files.streams and not options.from_:
            from gpu2perfetto.inputs.amd.raw.survey import completed

            return completed(capture, capture_files.streams)
        return capture
    from gpu2perfetto.inputs.amd.raw.capture import read_raw

    try:
        return read_raw(capture_files, metadata, options, workers)
    except InputError:
        if options.from_ or not decoded:
            raise
    return read_decoded(capture_files, metadata, options)
