"""Finds the files that rocprofv3 leaves around a stream or a decoded folder, for a user who names only that."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from gpu2perfetto.inputs.amd.catalogue import (
    CODE,
    CODE_OBJECT,
    FOLDER,
    OCCUPANCY,
    RESULTS,
    V3_STREAM,
    decoded_folder_name,
)
from gpu2perfetto.inputs.amd.pairing import DecodedFolder, WaveTimes
from gpu2perfetto.inputs.compression import SUFFIXES, without_suffix
from gpu2perfetto.inputs.files import File

_FIRST_SHADERDATA = re.compile(r"shaderdata_\d+_0\.json")


def with_companions(files: list[File]) -> list[File]:
    """The files, and before them those of their companions that are not among them."""
    listing = cache(_FolderFiles)
    streams = [file for file in files if file.named]
    marked = {
        file.folder: file for file in files if "shaderdata_" in file.name and _FIRST_SHADERDATA.match(file.basename)
    }
    wanted: dict[Path, File] = {}  # with a file that each is a companion of
    for stream in streams:
        if name := V3_STREAM.fullmatch(stream.basename):
            around = listing(stream.folder)
            wanted |= dict.fromkeys(_code_json(stream, name, around), stream)
            wanted |= dict.fromkeys(around.take_once(name["prefix"], with_results=True), stream)
    for folder, file in marked.items():
        # Only the code objects of a folder's process say how long the markers' payloads are.
        if (name := FOLDER.search(folder.name)) and Path(file.root).resolve() == folder:
            places = [listing(folder.parent), *map(listing, listing(folder.parent).folders)]
            owners = [(place, prefix) for place in places for prefix in place.prefixes[name["agent"], name["dispatch"]]]
            if len(owners) == 1:
                wanted |= dict.fromkeys(owners[0][0].take_once(owners[0][1], with_results=False), file)
    if not wanted:
        return files
    present = {(file.folder, file.basename) for file in files}
    missing = (path for path in wanted if (path.parent, without_suffix(path.name)) not in present)
    return [*(wanted[path].neighbour(path) for path in missing), *files]


class _FolderFiles:
    """The profiler's files in one folder, which is listed once however many streams in it are named."""

    def __init__(self, folder: Path) -> None:
        self.folders: list[Path] = []  # but for decoded ones
        self.prefixes: dict[tuple[str, str], set[str | None]] = defaultdict(set)  # of streams, by agent and dispatch
        self._code_objects: dict[str | None, list[Path]] = defaultdict(list)
        self._results: dict[str | None, list[Path]] = defaultdict(list)
        with suppress(OSError):
            names = set(os.listdir(folder))
            for name in sorted(names):
                if (plain := without_suffix(name)) == name or plain not in names:
                    self._add(folder / name, plain)

    def take_once(self, prefix: str | None, with_results: bool) -> list[Path]:
        return self._code_objects.pop(prefix, []) + (self._results.pop(prefix, []) if with_results else [])

    def _add(self, path: Path, name: str) -> None:
        if stream := V3_STREAM.fullmatch(name):
            self.prefixes[stream["agent"], stream["dispatch"]].add(stream["prefix"])
        elif (code_object := CODE_OBJECT.fullmatch(name)) and path.is_file():
            self._code_objects[code_object["prefix"]].append(path)
        elif (results := RESULTS.fullmatch(name)) and path.is_file():
            self._results[results["prefix"]].append(path)
        elif not FOLDER.search(name) and path.is_dir():
            self.folders.append(path)


def _code_json(stream: File, name: re.Match[str], around: _FolderFiles) -> Iterator[Path]:
    """The `code.json` of the stream's decoded folder. If two processes have its numbers, the waves must agree."""
    for home in (stream.folder, stream.folder.parent):
        folder = home / decoded_folder_name(name)
        if code := _stored(folder / CODE):
            if len(around.prefixes[name["agent"], name["dispatch"]]) > 1:
                paths = {CODE: code, OCCUPANCY: _stored(folder / OCCUPANCY)}
                decoded = DecodedFolder.of({key: stream.neighbour(path) for key, path in paths.items() if path})
                if not WaveTimes().agree(decoded, {int(name["se"]): stream}):
                    continue
            yield code


def _stored(path: Path) -> Path | None:
    """The file of that name, compressed or not."""
    paths = (path.with_name(path.name + suffix) for suffix in ("", *SUFFIXES))
    return next(filter(os.path.isfile, paths), None)
