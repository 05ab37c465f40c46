"""Pairs each decoded folder with the streams that it was decoded from.

A folder's name has its agent and dispatch, but not its process. Where the name does not decide, the waves' times do.
"""

import os
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.common.options import Numbers
from gpu2perfetto.inputs.amd.catalogue import CODE, FOLDER, INDEX, OCCUPANCY, CaptureFiles, Process, number_in_name
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.problems import LocatedProblem

if TYPE_CHECKING:
    from gpu2perfetto.inputs.amd.decoded.occupancy import OccupancyFile


@dataclass(eq=False)
class DecodedFolder:
    """A decoded folder, or just its code.json. Its numbers are None if it was renamed."""

    files: dict[str, File]
    path: Path
    label: str
    agent: int | None
    dispatch: int | None
    replay_pass: int | None

    @classmethod
    def of(cls, files: dict[str, File]) -> "DecodedFolder":
        file = files.get(INDEX) or files[CODE]
        label = os.path.dirname(file.name) or "."
        name = FOLDER.search(file.folder.name) or FOLDER.search(os.path.basename(label))
        numbers = (number_in_name(name[key] if name else None) for key in ("agent", "dispatch", "replay"))
        return cls(files, file.folder, label, *numbers)

    def is_named_for(self, capture: CaptureFiles) -> bool:
        same_agent = None in (capture.agent, self.agent) or capture.agent == self.agent
        same_launch = (capture.dispatch, capture.replay_pass) == (self.dispatch, self.replay_pass)
        return self.dispatch is not None and same_launch and same_agent

    @cached_property
    def occupancy(self) -> "OccupancyFile | None":
        from gpu2perfetto.inputs.amd.decoded.occupancy import read_occupancy

        with suppress(InputError, KeyError):
            return read_occupancy(self.files[OCCUPANCY])
        return None


class WaveTimes:
    """Tells by the times of the first and the last wave whether a folder was decoded from some streams."""

    def __init__(self) -> None:
        self._spans: dict[File, tuple[int, int] | None] = {}

    def agree(self, folder: DecodedFolder, streams: dict[int, File]) -> bool:
        occupancy = folder.occupancy
        if occupancy is None:
            return False
        for se in sorted(occupancy.waves.keys() & streams.keys()):
            waves, span = occupancy.waves[se], self._span(streams[se], se)
            if span and len(waves):
                same_end = 0 <= span[1] - waves.end.max() < occupancy.step or not waves.finished.all()
                return bool(0 <= span[0] - waves.begin.min() < occupancy.step and same_end)
        return False

    def _span(self, stream: File, se: int) -> tuple[int, int] | None:
        from gpu2perfetto.inputs.amd.raw.survey import survey

        if stream not in self._spans:
            self._spans[stream] = None
            with suppress(InputError):
                summary = survey(stream, se).summary
                self._spans[stream] = summary.earliest, summary.latest
        return self._spans[stream]


class Pairing:
    """The processes of the streams, to which decoded folders are added one by one.

    A folder looks for its streams under its own parent. No file is read to pair a dispatch that is not `wanted`.
    """

    def __init__(self, processes: list[Process], wanted: Numbers) -> None:
        self.processes = list(processes)
        self.problems: list[LocatedProblem] = []
        self._wanted, self._times = wanted, WaveTimes()
        self._without_streams: dict[Path, Process] = {}
        self._under: dict[Path, list[Process]] = defaultdict(list)  # nearest first
        self._indexes: dict[Path, _Nearby] = {}
        for process in sorted(processes, key=lambda process: len(process.folder.parts)):
            for ancestor in (process.folder, *process.folder.parents):
                self._under[ancestor].append(process)
        self._with_streams = {process: list(process.captures) for process in processes}

    def add(self, folders: list[DecodedFolder]) -> None:
        """Add the folders. Those that have their names go first, and of those the deepest, with the fewest streams."""
        for folder in sorted(folders, key=lambda folder: (folder.dispatch is None, -len(folder.path.parts))):
            nearby = self._nearby(folder.path.parent)
            if INDEX not in folder.files:
                self._add_code(folder, nearby, is_only_folder=len(folders) == 1)
            elif folder.dispatch is None:
                self._add_renamed(folder, nearby)
            else:
                self._add_named(folder, nearby)

    def _nearby(self, parent: Path) -> "_Nearby":
        if parent not in self._indexes:
            self._indexes[parent] = _Nearby({process: self._with_streams[process] for process in self._under[parent]})
        return self._indexes[parent]

    def _add_named(self, folder: DecodedFolder, nearby: "_Nearby") -> None:
        namesakes = nearby.named_like(folder)
        if (capture := self._chosen(folder, namesakes)) is not None:
            capture.folder = folder.files
            return
        if namesakes:
            self._not_joined(folder, namesakes, "it is read by itself")
        # With no streams of its own, it belongs to the one process that used its agent.
        fellows = [] if namesakes else nearby.users_of_agent.get(folder.agent, [])
        label = os.path.normpath(os.path.join(folder.label, ".."))
        process = fellows[0] if len(fellows) == 1 else self._process_at(folder.path.parent, label)
        process.captures.append(
            CaptureFiles(folder.agent, folder.dispatch, folder=folder.files, replay_pass=folder.replay_pass)
        )

    def _add_renamed(self, folder: DecodedFolder, nearby: "_Nearby") -> None:
        free = (capture for capture in nearby.captures if not capture.folder)
        if capture := next((capture for capture in free if self._times.agree(folder, capture.streams)), None):
            capture.folder = folder.files
        else:
            self._process_at(folder.path, folder.label).captures.append(CaptureFiles(None, None, folder=folder.files))

    def _add_code(self, folder: DecodedFolder, nearby: "_Nearby", is_only_folder: bool) -> None:
        """Give a lone code.json to the streams that it names, else those beside it, else all that it can be for."""
        if namesakes := nearby.named_like(folder):
            chosen = self._chosen(folder, namesakes)
            served = [chosen] if chosen else []
            if not chosen:
                self._not_joined(folder, namesakes, "its code is not used")
        else:
            inside = self._nearby(folder.path).captures
            served = [capture for capture in inside if not capture.folder and capture.first_file.folder == folder.path]
            if not served and is_only_folder:
                every = (capture for captures in self._with_streams.values() for capture in captures)
                served = [c for c in every if None in (c.dispatch, folder.dispatch) or folder.is_named_for(c)]
        for capture in served:
            capture.folder = capture.folder or folder.files

    def _chosen(self, folder: DecodedFolder, namesakes: list[CaptureFiles]) -> CaptureFiles | None:
        if len(namesakes) <= 1 or folder.dispatch not in self._wanted:
            return next(iter(namesakes), None)
        return next((capture for capture in namesakes if self._times.agree(folder, capture.streams)), None)

    def _not_joined(self, folder: DecodedFolder, namesakes: list[CaptureFiles], outcome: str) -> None:
        cause = (
            f"{len(namesakes)} processes have streams of this agent and dispatch, and nothing shows that it was "
            f"decoded from one of them, so {outcome}; keep each process in a folder of its own"
        )
        self.problems.append(LocatedProblem("folder_not_joined", cause, folder.label, dispatch=folder.dispatch))

    def _process_at(self, path: Path, label: str) -> Process:
        if path not in self._without_streams:
            self._without_streams[path] = Process(path, None, label)
            self.processes.append(self._without_streams[path])
        return self._without_streams[path]


class _Nearby:
    """The captures that have streams under one folder, nearest first."""

    def __init__(self, processes: dict[Process, list[CaptureFiles]]) -> None:
        self.captures = [capture for captures in processes.values() for capture in captures]
        self.users_of_agent: dict[int | None, list[Process]] = defaultdict(list)
        self._by_dispatch: dict[int | None, list[CaptureFiles]] = defaultdict(list)
        for capture in self.captures:
            self._by_dispatch[capture.dispatch].append(capture)
        for process, captures in processes.items():
            for agent in {capture.agent for capture in captures} - {None}:
                self.users_of_agent[agent].append(process)

    def named_like(self, folder: DecodedFolder) -> list[CaptureFiles]:
        """Return the captures of the folder's agent and dispatch that have no folder yet."""
        same_dispatch = self._by_dispatch.get(folder.dispatch, [])
        return [capture for capture in same_dispatch if not capture.folder and folder.is_named_for(capture)]
