"""The files that rocprofv3 leaves around a stream or a decoded folder, for a user who names only that."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from gpu2perfetto.inputs.amd.catalogue import CODE, CODE_OBJECT, FOLDER, RESULTS, V3_STREAM
from gpu2perfetto.inputs.files import File

FIRST_SHADERDATA = re.compile(r"shaderdata_\d+_0\.json")


def companions(files: list[File]) -> Iterator[File]:
    marked = {file.path.parent: file for file in files if FIRST_SHADERDATA.fullmatch(file.path.name)}
    wanted = [(file, _of_stream(file.path)) for file in files if file.named]
    wanted += [(file, _of_folder(folder)) for folder, file in marked.items() if Path(file.root).resolve() == folder]
    for file, paths in wanted:
        for path in filter(Path.is_file, paths):
            name = os.path.normpath(os.path.join(file.name, os.path.relpath(path, file.path)))
            yield File(path, name, file.root, False, path)


def _of_stream(stream: Path) -> Iterator[Path]:
    """Its code.json, code objects and results."""
    if name := V3_STREAM.fullmatch(stream.name):
        folder = f"ui_output_agent_{name['agent']}_dispatch_{name['dispatch']}"
        yield from (home / folder / CODE for home in (stream.parent, stream.parent.parent))
        yield from _with_prefix(stream.parent, name["prefix"], (CODE_OBJECT, RESULTS))


def _of_folder(folder: Path) -> Iterator[Path]:
    """The code objects of its process, which alone say how long the markers' payloads are."""
    if name := FOLDER.search(folder.name):
        pattern = f"*_{name['agent']}_shader_engine_*_{name['dispatch']}.att"
        for stream in sorted([*folder.parent.glob(pattern), *folder.parent.glob(f"*/{pattern}")])[:1]:
            if own := V3_STREAM.fullmatch(stream.name):
                yield from _with_prefix(stream.parent, own["prefix"], (CODE_OBJECT,))


def _with_prefix(folder: Path, prefix: str | None, patterns: tuple[re.Pattern[str], ...]) -> Iterator[Path]:
    for path in sorted(folder.glob("*")):
        if any((name := pattern.fullmatch(path.name)) and name["prefix"] == prefix for pattern in patterns):
            yield path
