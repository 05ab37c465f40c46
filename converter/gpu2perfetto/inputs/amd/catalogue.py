"""Sorts AMD's files into processes and captures, by the names that the profilers give them."""

import os
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from gpu2perfetto.errors import InputError
from gpu2perfetto.inputs import jsonfile
from gpu2perfetto.inputs.files import File

INDEX, CODE, OCCUPANCY = "filenames.json", "code.json", "occupancy.json"

# A prefix is the user's to choose, so names are read from the right.
V3_STREAM = re.compile(r"(?:(?P<prefix>.*)_)?(?P<agent>\d+)_shader_engine_(?P<se>\d+)_(?P<dispatch>\d+)\.att", re.S)
V2_STREAM = re.compile(r"(?P<kernel>.*)_v(?P<dispatch>\d+)_se(?P<se>\d+)\.att", re.S)
RENAMED_STREAM = re.compile(r"(?P<before>.*?)(?<![a-z])(?:se|shader_engine)[-_ ]?(?P<se>\d+)(?P<after>.*)", re.I | re.S)
CODE_OBJECT = re.compile(r"(?:(?P<prefix>.*)_)?(?P<chip>gfx[^_]+)_code_object_id_(?P<id>\d+)\.out", re.S)
FOLDER = re.compile(r"(?:agent_(?P<agent>\d+)_)?dispatch_(?P<dispatch>\d+)")
RESULTS = re.compile(r"(?:(?P<prefix>.*)_)?(?:results\.\w+|kernel_trace\.csv|agent_info\.csv)", re.S)
LONGEST_NUMBER = 18
MOST_COMPARED = 16  # captures whose streams are read to find those of a renamed folder

Home: TypeAlias = tuple[Path, str | None]  # a process's folder and prefix


@dataclass(eq=False)
class CaptureFiles:
    """The files of one capture: raw streams by SE, and those of its decoded folder by name. Either may be empty."""

    agent: int | None
    dispatch: int | None
    streams: dict[int, File] = field(default_factory=dict)
    folder: dict[str, File] = field(default_factory=dict)
    kernel_name: str = ""

    @property
    def code(self) -> File | None:
        return self.folder.get(CODE)

    @property
    def first_file(self) -> File:
        return self.folder.get(INDEX) or next(iter((self.streams or self.folder).values()))

    def counter_names(self) -> list[str]:
        """Streams do not name their counters, so even raw decoding takes the names from the folder."""
        try:
            with jsonfile.shaped(self.first_file, "counter_names"):
                index = jsonfile.parse(self.folder[INDEX]) if INDEX in self.folder else {}
                return [str(name) for name in index.get("counter_names") or []]
        except InputError:
            return []


@dataclass(eq=False)
class Process:
    """One profiled process. Dispatch numbers and code object ids mean something only within it."""

    folder: Path
    prefix: str | None
    label: str  # the folder as the user knows it
    run: str = ""
    chip: str = ""
    captures: list[CaptureFiles] = field(default_factory=list)
    code_objects: dict[int, File] = field(default_factory=dict)
    results: list[File] = field(default_factory=list)


def processes_of(streams: list[File], folders: list[dict[str, File]], numbered_objects: list[File]) -> list[Process]:
    processes = _of_streams(streams)
    described = sorted(map(_Folder.of, folders), key=lambda folder: folder.dispatch is None)
    for folder in described:
        _add_folder(folder, described, processes)
    for file in numbered_objects:
        name = CODE_OBJECT.fullmatch(file.path.name)
        assert name
        for process in owners_of(file, name["prefix"] or "", list(processes.values())):
            process.code_objects[int(name["id"][:LONGEST_NUMBER])], process.chip = file, name["chip"]
    result = sorted(processes.values(), key=lambda process: (process.label, process.prefix or ""))
    _name_runs(result)
    for process in result:
        process.captures.sort(
            key=lambda capture_files: (
                capture_files.agent or 0,
                capture_files.dispatch or 0,
                capture_files.first_file.name,
            )
        )
    return result


def owners_of(file: File, prefix: str | None, processes: list[Process]) -> list[Process]:
    """The processes that a code object or a results file belongs to: by its prefix, else by lying with their files."""
    same = [process for process in processes if process.prefix == prefix]
    loose = [process for process in processes if process.prefix is None]
    homes = (file.path.parent, file.path.parent.parent)
    near = [p for p in loose if p.folder in homes or (p.folder.parent in homes and p.captures[0].dispatch is None)]
    return [p for p in same if p.folder == file.path.parent] or (same if len(same) == 1 else []) or near


def _number(text: str | None) -> int | None:
    return int(text[:LONGEST_NUMBER]) if text else None


def _of_streams(streams: list[File]) -> dict[Home, Process]:
    processes: dict[Home, Process] = {}
    captures: dict[tuple[object, ...], CaptureFiles] = {}
    for file in streams:
        name = file.path.name
        found = V3_STREAM.fullmatch(name) or V2_STREAM.fullmatch(name) or RENAMED_STREAM.fullmatch(name)
        parts = found.groupdict() if found else {"before": name, "se": None}
        se, prefix = _number(parts.pop("se")) or 0, (parts["prefix"] or "") if "prefix" in parts else None
        home = (file.path.parent, prefix)
        process = processes.setdefault(home, Process(*home, os.path.dirname(file.name) or "."))
        identity = (home, *parts.items())
        identity += (name,) if identity in captures and se in captures[identity].streams else ()
        if identity not in captures:
            agent, dispatch = _number(parts.get("agent")), _number(parts.get("dispatch"))
            captures[identity] = CaptureFiles(agent, dispatch, kernel_name=parts.get("kernel") or "")
            process.captures.append(captures[identity])
        captures[identity].streams[se] = file
    return processes


@dataclass(frozen=True)
class _Folder:
    """A decoded folder, or just its code.json. Both numbers are None if it was renamed."""

    files: dict[str, File]
    path: Path
    label: str
    agent: int | None
    dispatch: int | None

    @classmethod
    def of(cls, files: dict[str, File]) -> "_Folder":
        file = files.get(INDEX) or files[CODE]
        label = os.path.dirname(file.name) or "."
        found = FOLDER.search(file.path.parent.name) or FOLDER.search(os.path.basename(label))
        numbers = (_number(found["agent"]), _number(found["dispatch"])) if found else (None, None)
        return cls(files, file.path.parent, label, *numbers)

    def is_named_for(self, capture_files: CaptureFiles) -> bool:
        same_agent = None in (capture_files.agent, self.agent) or capture_files.agent == self.agent
        return self.dispatch is not None and capture_files.dispatch == self.dispatch and same_agent


def _add_folder(folder: _Folder, folders: list[_Folder], processes: dict[Home, Process]) -> None:
    """A folder joins the nearest streams of its agent and dispatch, or else the nearest process that used its agent."""
    near = [p for p in processes.values() if p.captures[0].streams and p.folder.is_relative_to(folder.path.parent)]
    near.sort(key=lambda process: len(process.folder.parts))
    free = [capture_files for process in near for capture_files in process.captures if not capture_files.folder]
    own = [capture_files for capture_files in free if folder.is_named_for(capture_files)][:1]
    if INDEX not in folder.files:
        own = own or _served_by_code(folder, free, len(folders) == 1, list(processes.values()))
    elif folder.dispatch is None:
        own = (
            [capture_files for capture_files in free if _same_first_wave(capture_files, folder.files)][:1]
            if len(free) <= MOST_COMPARED
            else []
        )
    for capture_files in own:
        capture_files.folder = capture_files.folder or folder.files
    if own or INDEX not in folder.files:
        return
    renamed = folder.dispatch is None
    home = (folder.path if renamed else folder.path.parent, None)
    label = folder.label if renamed else os.path.normpath(os.path.join(folder.label, ".."))
    fellows = [
        p
        for p in near
        if folder.agent is not None and any(capture_files.agent == folder.agent for capture_files in p.captures)
    ]
    process = fellows[0] if fellows else processes.setdefault(home, Process(*home, label))
    process.captures.append(CaptureFiles(folder.agent, folder.dispatch, folder=folder.files))


def _served_by_code(
    folder: _Folder, free: list[CaptureFiles], is_only_one: bool, processes: list[Process]
) -> list[CaptureFiles]:
    """A code.json that names no streams serves those beside it, or if there is no other, all that it could be for."""
    beside = [capture_files for capture_files in free if capture_files.first_file.path.parent == folder.path]
    captures = (capture_files for process in processes for capture_files in process.captures if is_only_one)
    return beside or [
        capture_files
        for capture_files in captures
        if None in (capture_files.dispatch, folder.dispatch) or folder.is_named_for(capture_files)
    ]


def _same_first_wave(capture_files: CaptureFiles, files: dict[str, File]) -> bool:
    """Whether a folder that has lost its name was decoded from these streams."""
    from gpu2perfetto.inputs.amd.decoded.occupancy import read_occupancy
    from gpu2perfetto.inputs.amd.raw.survey import survey

    try:
        occupancy = read_occupancy(files[OCCUPANCY])
        se = min(occupancy.waves.keys() & capture_files.streams.keys())
        first = survey(capture_files.streams[se], se).summary.earliest
    except (InputError, KeyError, ValueError):
        return False
    return bool(0 <= first - occupancy.waves[se].begin.min() < occupancy.step)


def _name_runs(processes: list[Process]) -> None:
    """A run is named after the user's path if it is all that lies there, and else after its own folder."""
    roots = [{capture_files.first_file.root for capture_files in process.captures} for process in processes]
    sharing = Counter(root for own in roots for root in own)
    labels = Counter(process.label for process in processes)
    for process, own in zip(processes, roots, strict=True):
        if len(own) == 1 and sharing[min(own)] == 1:
            process.run = min(own)
        else:
            process.run = (
                os.path.join(process.label, process.prefix or "") if labels[process.label] > 1 else process.label
            )
