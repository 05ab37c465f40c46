"""AMD thread traces: raw streams, rocprofv3's decoded folders, code objects and results files."""

from gpu2perfetto.common.options import Options
from gpu2perfetto.common.workers import Workers
from gpu2perfetto.inputs.amd.recognition import sort_files
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.inputs import Inputs


def recognise(files: list[File], options: Options) -> list[File]:
    foreign = set(sort_files(files).foreign)
    return [file for file in files if file not in foreign]


def read(files: list[File], options: Options, workers: Workers) -> Inputs:
    from gpu2perfetto.inputs.amd.runs import read_runs

    return read_runs(files, options, workers)
