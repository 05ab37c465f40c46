"""The text of source files, from rocprofv3's snapshots or from under the folders that the user names.

A capture may come from anyone, and what is read here ends up in pages and traces that are passed on. So a path in a
capture is only ever a key to look for. No file is read that lies outside the snapshots' folder and the source roots.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.inputs import compression, jsonfile
from gpu2perfetto.inputs.files import file_at
from gpu2perfetto.model.code import SourceTexts
from gpu2perfetto.model.problems import LocatedProblem

SNAPSHOTS = "snapshots.json"
LARGEST_SOURCE_BYTES = 8 * 2**20
MOST_FOLDERS = 64  # of a path, that are tried under a source root

_SNAPSHOT_NAME = re.compile(r"source_[0-9]+_[^/\\]+")
_SEPARATORS = re.compile(r"[/\\]")


def read_sources(
    paths: Iterable[str], snapshot_folder: Path | None, roots: Sequence[Path], problems: list[LocatedProblem]
) -> SourceTexts:
    """Read the lines of each path that can be found. A snapshot comes first, since it is what was compiled."""
    wanted = sorted(set(paths))
    files = _under_roots(wanted, roots)
    if snapshot_folder is not None:
        try:
            files |= _snapshots(wanted, snapshot_folder)
        except InputError as error:
            problems.append(LocatedProblem("source_unusable", error.cause, error.file))
    texts = {}
    for path in wanted:
        try:
            if path in files:
                texts[path] = _lines(files[path])
        except InputError as error:
            problems.append(LocatedProblem("source_unusable", error.cause, error.file))
    return texts


def _lines(path: Path) -> tuple[str, ...]:
    """Split a file where a compiler ends its lines, and so not at a form feed."""
    file = file_at(path)
    data = file.read(LARGEST_SOURCE_BYTES + 1)
    if len(data) > LARGEST_SOURCE_BYTES:
        raise file.error(f"is larger than the limit of {LARGEST_SOURCE_BYTES:,} bytes for a source file")
    return tuple(re.split(r"\r\n?|\n", jsonfile.as_text(data).rstrip("\r\n")))


def _snapshots(paths: list[str], folder: Path) -> dict[str, Path]:
    """Read snapshots.json, a tree with a key for each part of a path, and the copy's name as the leaf."""
    index = _snapshot_file(folder, SNAPSHOTS)
    tree = jsonfile.load(file_at(index)) if index else None
    copies = {}
    for path in paths:
        node = tree
        for part in re.findall("^/|[^/]+", path):
            node = node.get(part, node if part == "." else None) if isinstance(node, dict) else None
        if isinstance(node, str) and _SNAPSHOT_NAME.fullmatch(node) and (copy := _snapshot_file(folder, node)):
            copies[path] = copy
    return copies


def _snapshot_file(folder: Path, name: str) -> Path | None:
    """Find a snapshot, which may have been compressed with the other files of its folder."""
    return next(filter(None, (_file_within(folder, name + suffix) for suffix in ("", *compression.SUFFIXES))), None)


def _under_roots(paths: list[str], roots: Sequence[Path]) -> dict[str, Path]:
    """Match each path by its longest ending that names a file under a root.

    A file stands for one path only. If `a/util.h` and `b/util.h` both match it, the longer match wins, or neither.
    """
    for root in roots:
        if not root.is_dir():
            raise InputError(str(root), "--source-root names no folder")
    claims: defaultdict[Path, list[tuple[int, str]]] = defaultdict(list)
    for path in paths if roots else ():
        parts = _parts(path)
        endings = ((len(parts) - first, os.path.join(*parts[first:])) for first in range(len(parts)))
        matches = (
            (length, file) for length, ending in endings for root in roots if (file := _file_within(root, ending))
        )
        if match := next(matches, None):
            claims[match[1]].append((match[0], path))
    files: dict[str, Path] = {}
    for file, claimants in claims.items():
        longest = [path for length, path in claimants if length == max(claimants)[0]]
        if len({_parts(path) for path in longest}) == 1:
            files |= dict.fromkeys(longest, file)
    return files


def _parts(path: str) -> tuple[str, ...]:
    parts = _SEPARATORS.split(os.path.normpath(path.replace("\\", "/")))
    return tuple(part for part in parts if part not in ("", ".", ".."))[-MOST_FOLDERS:]


def _file_within(folder: Path, name: str) -> Path | None:
    """Return the regular file of that name, unless a link leads it out of the folder."""
    with suppress(OSError, ValueError, RuntimeError):  # a name too long, with a NUL in it, or in a loop of links
        if (path := (folder / name).resolve()).is_relative_to(folder.resolve()) and path.is_file():
            return path
    return None
