"""Sorts AMD's files into processes and captures, by the names that the profilers give them."""

import os
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from gpu2perfetto.errors import InputError
from gpu2perfetto.readers import jsonfile
from gpu2perfetto.readers.files import File

INDEX, CODE = "filenames.json", "code.json"

# A prefix is the user's to choose, so names are read from the right.
V3_STREAM = re.compile(r"(?:(?P<prefix>.*)_)?(?P<agent>\d+)_shader_engine_(?P<se>\d+)_(?P<dispatch>\d+)\.att", re.S)
V2_STREAM = re.compile(r"(?P<kernel>.*)_v(?P<dispatch>\d+)_se(?P<se>\d+)\.att", re.S)
RENAMED_STREAM = re.compile(r"(?P<before>.*?)(?<![a-z])(?:se|shader_engine)[-_ ]?(?P<se>\d+)(?P<after>.*)", re.I | re.S)
CODE_OBJECT = re.compile(r"(?:(?P<prefix>.*)_)?(?P<chip>gfx[^_]+)_code_object_id_(?P<id>\d+)\.out", re.S)
FOLDER = re.compile(r"(?:agent_(?P<agent>\d+)_)?dispatch_(?P<dispatch>\d+)")
RESULTS = re.compile(r"(?:(?P<prefix>.*)_)?(?:results\.\w+|kernel_trace\.csv|agent_info\.csv)", re.S)
LONGEST_NUMBER = 18


@dataclass(eq=False)
class Shot:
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
    shots: list[Shot] = field(default_factory=list)
    code_objects: dict[int, File] = field(default_factory=dict)
    results: list[File] = field(default_factory=list)


def processes_of(streams: list[File], folders: list[dict[str, File]], numbered_objects: list[File]) -> list[Process]:
    processes = _of_streams(streams)
    for files in folders:
        _add_folder(files, folders, processes)
    for file in numbered_objects:
        name = CODE_OBJECT.fullmatch(file.path.name)
        assert name
        for process in owners_of(file, name["prefix"] or "", list(processes.values())):
            process.code_objects[int(name["id"][:LONGEST_NUMBER])], process.chip = file, name["chip"]
    result = sorted(processes.values(), key=lambda process: (process.label, process.prefix or ""))
    _name_runs(result)
    for process in result:
        process.shots.sort(key=lambda shot: (shot.agent or 0, shot.dispatch or 0, shot.first_file.name))
    return result


def owners_of(file: File, prefix: str | None, processes: list[Process]) -> list[Process]:
    """The processes that a code object or a results file belongs to: by its prefix, else by lying with their files."""
    same = [process for process in processes if process.prefix == prefix]
    loose = [process for process in processes if process.prefix is None]
    homes = (file.path.parent, file.path.parent.parent)
    near = [p for p in loose if p.folder in homes or (p.folder.parent in homes and p.shots[0].dispatch is None)]
    return [p for p in same if p.folder == file.path.parent] or (same if len(same) == 1 else []) or near


def _number(text: str | None) -> int | None:
    return int(text[:LONGEST_NUMBER]) if text else None


def _of_streams(streams: list[File]) -> dict[tuple[Path, str | None], Process]:
    processes: dict[tuple[Path, str | None], Process] = {}
    shots: dict[tuple[object, ...], Shot] = {}
    for file in streams:
        name = file.path.name
        found = V3_STREAM.fullmatch(name) or V2_STREAM.fullmatch(name) or RENAMED_STREAM.fullmatch(name)
        parts = found.groupdict() if found else {"before": name, "se": None}
        se, prefix = _number(parts.pop("se")) or 0, (parts["prefix"] or "") if "prefix" in parts else None
        home = (file.path.parent, prefix)
        process = processes.setdefault(home, Process(*home, os.path.dirname(file.name) or "."))
        identity = (home, *parts.items())
        identity += (name,) if identity in shots and se in shots[identity].streams else ()
        if identity not in shots:
            agent, dispatch = _number(parts.get("agent")), _number(parts.get("dispatch"))
            shots[identity] = Shot(agent, dispatch, kernel_name=parts.get("kernel") or "")
            process.shots.append(shots[identity])
        shots[identity].streams[se] = file
    return processes


def _add_folder(
    files: dict[str, File], folders: list[dict[str, File]], processes: dict[tuple[Path, str | None], Process]
) -> None:
    """A folder joins the nearest streams of its agent and dispatch, or else the nearest process that used its agent."""
    file = files.get(INDEX) or files[CODE]
    path, label = file.path.parent, os.path.dirname(file.name) or "."
    found = FOLDER.search(path.name) or FOLDER.search(os.path.basename(label))
    agent, dispatch = (_number(found["agent"]), _number(found["dispatch"])) if found else (None, None)
    near = [p for p in processes.values() if p.shots[0].streams and p.folder.is_relative_to(path.parent)]
    near.sort(key=lambda process: len(process.folder.parts))
    free = [shot for process in near for shot in process.shots if not shot.folder]
    same = [
        shot
        for shot in free
        if found and shot.dispatch == dispatch and (None in (shot.agent, agent) or shot.agent == agent)
    ]
    if not same and INDEX not in files:
        beside = [shot for shot in free if shot.first_file.path.parent == path]
        alone = len(folders) == 1
        for shot in beside or [
            s for p in processes.values() for s in p.shots if alone and (not found or s.dispatch in (None, dispatch))
        ]:
            shot.folder = shot.folder or files
        return
    if (
        not same
        and not found
        and len(free) == 1 == sum(next(iter(f.values())).path.parent.parent == path.parent for f in folders)
    ):
        same = free if _same_first_wave(free[0], files) else []
    if same:
        same[0].folder = files
        return
    fellows = [process for process in near if agent is not None and any(s.agent == agent for s in process.shots)]
    home = (path.parent if found else path, None)
    parent = os.path.normpath(os.path.join(label, "..")) if found else label
    process = fellows[0] if fellows else processes.setdefault(home, Process(*home, parent))
    process.shots.append(Shot(agent, dispatch, folder=files))


def _same_first_wave(shot: Shot, files: dict[str, File]) -> bool:
    """Whether a folder that has lost its name was decoded from these streams."""
    from gpu2perfetto.readers.amd.decoded.occupancy import read_occupancy
    from gpu2perfetto.readers.amd.raw.survey import survey

    try:
        occupancy = read_occupancy(files["occupancy.json"])
        se = min(occupancy.waves.keys() & shot.streams.keys())
        first = survey(shot.streams[se], se).outline.earliest
    except (InputError, KeyError, ValueError):
        return False
    return bool(0 <= first - occupancy.waves[se].begin.min() < occupancy.step)


def _name_runs(processes: list[Process]) -> None:
    """A run is named after the user's path if it is all that lies there, and else after its own folder."""
    roots = [{shot.first_file.root for shot in process.shots} for process in processes]
    sharing = Counter(root for own in roots for root in own)
    labels = Counter(process.label for process in processes)
    for process, own in zip(processes, roots, strict=True):
        if len(own) == 1 and sharing[min(own)] == 1:
            process.run = min(own)
        else:
            process.run = (
                os.path.join(process.label, process.prefix or "") if labels[process.label] > 1 else process.label
            )
