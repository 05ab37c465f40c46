"""Tells which files are AMD's, and what each is: by its name where the profiler's is left, and else by its content."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.inputs.amd.catalogue import CODE, CODE_OBJECT, FOLDER, INDEX, OCCUPANCY, V2_STREAM, V3_STREAM
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.jsonfile import as_text

_DECODED = re.compile(
    r"(filenames|code|occupancy|realtime|se\d+_(sm\d+_sl\d+_wv\d+|perfcounter)|(shaderdata|other_simd)_\w+)\.json"
)
# Files of a capture that are not input themselves: tables that repeat the others, and copies of the source files.
_DERIVED = re.compile(r"wstates\d+\.json|snapshots\.json|source_\d+_.*|att_output\.csv", re.DOTALL)
_STATISTICS = re.compile(r"stats_ui_output_.*\.csv", re.DOTALL)
_INDEX_KEY = re.compile(r'"(wave_filenames|se_filenames|gfxip|pc_sampling)"')
_CODE_KEY = re.compile(r'"code"\s*:\s*(\[|null)')
_TEXT = re.compile(rb"[\t\n\r -~]+")
_HEADER_STARTS = (b"\x11", b"\x91", b"\x00")
_STREAM_SIZES = (0, 8)  # modulo 32


@dataclass
class SortedFiles:
    """Files by what they are. A decoded folder is its files by name, and may have only a `code.json`."""

    streams: list[File] = field(default_factory=list)
    folders: list[dict[str, File]] = field(default_factory=list)
    numbered_objects: list[File] = field(default_factory=list)  # code objects whose names give their ids
    loose_objects: list[File] = field(default_factory=list)
    results: list[File] = field(default_factory=list)
    foreign: list[File] = field(default_factory=list)


def sort_files(files: list[File]) -> SortedFiles:
    by_folder: dict[Path, list[File]] = defaultdict(list)
    for file in files:
        by_folder[file.folder].append(file)
    sorted_files = SortedFiles()
    for folder, neighbours in by_folder.items():
        for file in _without_decoded(folder, neighbours, sorted_files):
            if file.named or not _STATISTICS.fullmatch(file.basename):
                _list_for(file, sorted_files).append(file)
    return sorted_files


def _without_decoded(folder: Path, files: list[File], sorted_files: SortedFiles) -> list[File]:
    """Take out what belongs to a decoded folder. Anything else that was saved there is left, such as a timeline."""
    by_name = {file.basename: file for file in reversed(files)}
    if not _is_decoded(folder, by_name):
        return files
    members = {name: file for name, file in by_name.items() if _DECODED.fullmatch(name)}
    others = [name for name in by_name if name not in members and not _DERIVED.fullmatch(name)]
    if INDEX in members and any(name.endswith(".json") for name in others):
        index = _text_of(members[INDEX])
        members |= {name: by_name[name] for name in others if f'"{name}"' in index}
    sorted_files.folders.append(members)
    left = set(others) - members.keys()
    return [file for file in files if file.basename in left] if left else []


def _is_decoded(folder: Path, by_name: dict[str, File]) -> bool:
    """Tell whether it is a decoded folder. Other programs write a `filenames.json` or a `code.json` too."""
    main = by_name.get(INDEX) or by_name.get(CODE)
    if main is None:
        return False
    if main.named or OCCUPANCY in by_name or FOLDER.search(folder.name):
        return True
    keys = {INDEX: _INDEX_KEY, CODE: _CODE_KEY}
    return any(key.search(_text_of(by_name[name])) for name, key in keys.items() if name in by_name)


def _text_of(file: File) -> str:
    with suppress(InputError):
        return as_text(file.read())
    return ""


def _list_for(file: File, sorted_files: SortedFiles) -> list[File]:
    name = file.basename
    if V3_STREAM.fullmatch(name) or V2_STREAM.fullmatch(name):
        return sorted_files.streams
    if CODE_OBJECT.fullmatch(name):
        return sorted_files.numbered_objects
    from gpu2perfetto.inputs.amd.code.elf import is_code_object
    from gpu2perfetto.inputs.amd.results import is_results

    if is_results(file):
        return sorted_files.results
    try:
        if _is_renamed_stream(file):
            return sorted_files.streams
        return sorted_files.loose_objects if is_code_object(file.head) else sorted_files.foreign
    except InputError:
        return sorted_files.streams if name.lower().endswith(".att") else sorted_files.foreign


def _is_renamed_stream(file: File) -> bool:
    """Tell whether a file is a stream. One that has lost its suffix needs a stream's size as well as its header.

    Assembly in AT&T's syntax is also called `.att`, so text that only lies in a folder is no stream.
    """
    if file.basename.lower().endswith(".att"):
        return file.named or not _TEXT.fullmatch(file.head) or b"git-lfs" in file.head
    if not file.head.startswith(_HEADER_STARTS):
        return False
    from gpu2perfetto.inputs.amd.sqtt.header import read_header

    with suppress(InputError):
        read_header(file)
        return file.named or file.size % 32 in _STREAM_SIZES
    return False
