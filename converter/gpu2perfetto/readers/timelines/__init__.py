"""The timelines reader."""

from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.options import Options
from gpu2perfetto.parallel import Workers
from gpu2perfetto.readers.files import File


def recognise(files: list[File], options: Options) -> list[File]:
    return []


def read(files: list[File], options: Options, workers: Workers) -> Inputs:
    return Inputs()
