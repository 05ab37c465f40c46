"""Sorts AMD's files into the processes that wrote them."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

from gpu2perfetto.common.options import Numbers
from gpu2perfetto.inputs.amd.catalogue import (
    CODE_OBJECT,
    RENAMED_STREAM,
    RESULTS,
    V2_STREAM,
    V3_STREAM,
    CaptureFiles,
    Process,
    number_in_name,
)
from gpu2perfetto.inputs.amd.pairing import DecodedFolder, Pairing
from gpu2perfetto.inputs.amd.recognition import SortedFiles
from gpu2perfetto.inputs.amd.results import lists_only_agents, read_results
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.problems import LocatedProblem

Home: TypeAlias = tuple[Path, str | None]  # the folder and the prefix that the files of a process share


def processes_of(files: SortedFiles, wanted: Numbers) -> tuple[list[Process], list[LocatedProblem]]:
    """Return the processes, those with captures first, and what was not joined. Only `wanted` dispatches are read."""
    pairing = Pairing(_of_streams(files.streams), wanted)
    pairing.add([DecodedFolder.of(folder) for folder in files.folders])
    processes = sorted(pairing.processes, key=lambda process: (process.label, process.prefix or ""))
    _name_runs(processes)
    for process in processes:
        process.captures.sort(key=_capture_order)
    _add_code_objects(files.numbered_objects, processes)
    return processes + _add_results(files.results, processes), pairing.problems


def _capture_order(capture: CaptureFiles) -> tuple[int, int, int, str]:
    return capture.agent or 0, capture.dispatch or 0, capture.replay_pass or 0, capture.first_file.name


def _of_streams(streams: list[File]) -> list[Process]:
    processes: dict[Home, Process] = {}
    captures: dict[tuple[object, ...], CaptureFiles] = {}
    for file in streams:
        name = file.basename
        match = V3_STREAM.fullmatch(name) or V2_STREAM.fullmatch(name) or RENAMED_STREAM.fullmatch(name)
        parts = match.groupdict() if match else {"before": name, "se": None}
        se = number_in_name(parts.pop("se")) or 0
        home = (file.folder, (parts["prefix"] or "") if "prefix" in parts else None)
        if home not in processes:
            processes[home] = Process(*home, os.path.dirname(file.name) or ".")
        identity = (home, *parts.items())
        if identity in captures and se in captures[identity].streams:
            identity += (file.path.name,)
        if identity not in captures:
            agent, dispatch, replay = (number_in_name(parts.get(key)) for key in ("agent", "dispatch", "replay"))
            captures[identity] = CaptureFiles(
                agent, dispatch, kernel_name=parts.get("kernel") or "", replay_pass=replay
            )
            processes[home].captures.append(captures[identity])
        captures[identity].streams[se] = file
    return list(processes.values())


def _name_runs(processes: list[Process]) -> None:
    """Name each run after the user's path if it is all that lies there, and else after its own folder."""
    roots_of = {process: {capture.first_file.root for capture in process.captures} for process in processes}
    sharing = Counter(root for roots in roots_of.values() for root in roots)
    labels = Counter(process.label for process in processes)
    for process, roots in roots_of.items():
        if len(roots) == 1 and sharing[min(roots)] == 1:
            process.run = min(roots)
        elif labels[process.label] > 1:
            process.run = os.path.join(process.label, process.prefix or "")
        else:
            process.run = process.label


def _add_code_objects(files: list[File], processes: list[Process]) -> None:
    names = {file: name for file in files if (name := CODE_OBJECT.fullmatch(file.basename))}
    by_home: dict[Home, list[File]] = defaultdict(list)
    for file, name in names.items():
        by_home[file.folder, name["prefix"] or ""].append(file)
    for process, home in _owners(list(by_home), processes):
        for file in by_home[home]:
            process.code_objects[number_in_name(names[file]["id"]) or 0] = file
            process.chip = names[file]["chip"]


def _add_results(files: list[File], processes: list[Process]) -> list[Process]:
    """Give the processes their results files. Return one more process for each run that has no thread trace."""
    by_home: dict[Home, list[File]] = defaultdict(list)
    for file in files:
        name = RESULTS.fullmatch(file.basename)
        by_home[file.folder, (name["prefix"] or "") if name else None].append(file)
    owned = set()
    for process, home in _owners(list(by_home), processes):
        process.results += by_home[home]
        owned.add(home)
    runs = [
        Process(*home, run[0].name, results=run)
        for home, files in by_home.items()
        if home not in owned
        for run in (_renamed_runs(files) if home[1] is None else [files])
    ]
    # With one process and one set of results, the user's naming it or its having lost its prefix is taken as evidence.
    offered = [run for run in runs if run.prefix is None or any(file.named for file in run.results)]
    if len(processes) == len(offered) == 1 and not read_results(processes[0].results).dispatches:
        processes[0].results += offered[0].results
        runs.remove(offered[0])
    used = _share_agents([file for file in files if lists_only_agents(file)], processes)
    return [run for run in runs if not used.issuperset(run.results)]


def _share_agents(lists: list[File], processes: list[Process]) -> set[File]:
    """Give a process that has no results files the GPU of the runs beside it, if they list no other.

    Return the lists of agents that lie beside a process, and so need no dispatches of their own.
    """
    by_place: dict[Path, list[File]] = defaultdict(list)
    for file in lists:
        by_place[file.folder].append(file)
        by_place[file.folder.parent].append(file)
    places = {process.folder for process in processes if not process.results}
    gpus_at = {
        place: {gpu: file for file in by_place[place] for gpu in read_results([file]).gpus.values()} for place in places
    }
    for process in processes:
        gpus = {} if process.results else gpus_at[process.folder]
        chips = {gpu.name for gpu in gpus}
        if len(chips) == 1 and process.chip in ("", *chips):
            process.chip = chips.pop()
            process.results = list(gpus.values()) if len(gpus) == 1 else []  # products of one chip differ
    return {file for process in processes for file in by_place[process.folder]}


def _renamed_runs(files: list[File]) -> list[list[File]]:
    """Group renamed files into runs by their stems. A list of agents serves all the runs beside it."""
    agents = [file for file in files if lists_only_agents(file)]
    by_stem: dict[str, list[File]] = defaultdict(list)
    for file in files:
        if file not in agents:
            by_stem[Path(file.basename).stem].append(file)
    return [run + agents for run in by_stem.values()] or [agents]


def _owners(homes: list[Home], processes: list[Process]) -> Iterator[tuple[Process, Home]]:
    """Pair each process with the one set of code objects or of results files that can be its own, if there is one.

    That is the set with its folder and prefix. Failing that, it is the only set anywhere with a prefix that no other
    process has; or, for a process whose files have lost their prefix, the only set that lies with them.
    """
    known, prefixes = set(homes), Counter(process.prefix for process in processes)
    claimed = {(process.folder, process.prefix) for process in processes if process.prefix is not None}
    by_prefix: dict[str | None, list[Home]] = defaultdict(list)
    by_place: dict[Path, list[Home]] = defaultdict(list)
    for home in homes:
        if home not in claimed:
            by_prefix[home[1]].append(home)
            by_place[home[0]].append(home)
            by_place[home[0].parent].append(home)
    for process in processes:
        if (process.folder, process.prefix) in known:
            candidates = [(process.folder, process.prefix)]
        elif process.prefix is not None:
            candidates = by_prefix[process.prefix] if prefixes[process.prefix] == 1 else []
        else:
            is_renamed_folder = process.captures[0].dispatch is None
            candidates = by_place[process.folder] or (by_place[process.folder.parent] if is_renamed_folder else [])
        if len(candidates) == 1:
            yield process, candidates[0]
