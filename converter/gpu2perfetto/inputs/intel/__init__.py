"""The `*.stats.json` files of Intel's graphics compiler, and the `.zeinfo` files beside them."""

from gpu2perfetto.common.options import Options
from gpu2perfetto.common.workers import Workers
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.jsonfile import as_text
from gpu2perfetto.inputs.wrappers import head_of
from gpu2perfetto.model.inputs import Inputs

SUFFIX = ".stats.json"
ZEINFO = ".zeinfo"
KEYS = ("binaryHash", "numGRFUsed")  # every version writes these


def recognise(files: list[File], options: Options) -> list[File]:
    statistics = [file for file in files if _is_statistics(file)]
    folders = {file.folder for file in statistics}
    return statistics + [file for file in files if file.basename.endswith(ZEINFO) and file.folder in folders]


def read(files: list[File], options: Options, workers: Workers) -> Inputs:
    from gpu2perfetto.inputs.intel.statistics import read_statistics

    return read_statistics([file for file in files if not file.basename.endswith(ZEINFO)], options.kernel)


def _is_statistics(file: File) -> bool:
    """Other tools write `.stats.json` too, so the name alone counts only where it is the compiler's."""
    if file.basename.endswith(SUFFIX) and (file.named or "_asm" in file.basename):
        return True
    head = as_text(head_of(file)).lstrip()
    return head.startswith(("[", "{")) and all(f'"{key}"' in head for key in KEYS) and '"ph"' not in head
