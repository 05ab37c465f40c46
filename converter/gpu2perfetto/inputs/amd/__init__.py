"""AMD thread traces: raw streams, rocprofv3's decoded folders, code objects and results files."""

from pathlib import Path

from gpu2perfetto.errors import InputError
from gpu2perfetto.inputs.amd.catalogue import CODE, CODE_OBJECT, INDEX
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.options import Options
from gpu2perfetto.workers import Workers

_HEADER_STARTS = (b"\x11", b"\x91", b"\x00")
_STREAM_SIZES = (0, 8)  # modulo 32


def recognise(files: list[File], options: Options) -> list[File]:
    folders = {file.path.parent for file in files if file.path.name == INDEX}
    return [file for file in files if _is_own(file, folders)]


def _is_own(file: File, decoded_folders: set[Path]) -> bool:
    name = file.path.name
    if (file.path.parent in decoded_folders and name.endswith(".json")) or name == CODE or CODE_OBJECT.fullmatch(name):
        return True
    from gpu2perfetto.inputs.amd.code.elf import is_code_object
    from gpu2perfetto.inputs.amd.results import is_results

    try:
        return is_stream(file) or is_results(file) or is_code_object(file.head)
    except InputError:
        return False


def is_stream(file: File) -> bool:
    """A file that has lost its suffix must have a whole stream's size as well as its header."""
    if file.path.suffix.lower() == ".att":
        return True
    if not file.head.startswith(_HEADER_STARTS) or not (file.named or file.path.stat().st_size % 32 in _STREAM_SIZES):
        return False
    from gpu2perfetto.inputs.amd.sqtt.header import read_header

    try:
        read_header(file)
    except InputError:
        return False
    return True


def read(files: list[File], options: Options, workers: Workers) -> Inputs:
    from gpu2perfetto.inputs.amd.runs import read_runs

    return read_runs(files, options, workers)
