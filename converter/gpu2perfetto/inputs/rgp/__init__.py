"""Radeon GPU Profiler files: the thread traces of a whole submission or frame, with code, markers and counters."""

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.common.options import Options
from gpu2perfetto.common.workers import Workers
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.inputs import Inputs

CHUNK_LIST_MAGIC = b"B00P"
RDF_MAGICS = (b"AMD_RDF ", b"RTA_DATA")  # the second is the older


def recognise(files: list[File], options: Options) -> list[File]:
    return [file for file in files if _is_own(file)]


def _is_own(file: File) -> bool:
    """Whether it is an .rgp file. An RDF file that lies in a folder under another suffix is of another AMD tool."""
    if file.basename.lower().endswith(".rgp"):
        return True
    try:
        return file.head.startswith(CHUNK_LIST_MAGIC) or (file.named and file.head.startswith(RDF_MAGICS))
    except InputError:
        return False


def read(files: list[File], options: Options, workers: Workers) -> Inputs:
    from gpu2perfetto.inputs.rgp.runs import read_runs

    return read_runs(files, options, workers)
