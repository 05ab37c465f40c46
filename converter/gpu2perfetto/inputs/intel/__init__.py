"""The dumps of Intel's graphics compiler: `*.stats.json`, `.zeinfo` and `.asm` files."""

from gpu2perfetto.common.options import Options
from gpu2perfetto.common.workers import Workers
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.jsonfile import as_text
from gpu2perfetto.inputs.wrappers import head_of
from gpu2perfetto.model.inputs import Inputs

SUFFIX = ".stats.json"
ZEINFO, ASSEMBLY = ".zeinfo", ".asm"
KEYS = ("binaryHash", "numGRFUsed")  # every version writes these


def recognise(files: list[File], options: Options) -> list[File]:
    return [file for file in files if file.basename.endswith(ZEINFO) or _is_assembly(file) or _is_statistics(file)]


def read(files: list[File], options: Options, workers: Workers) -> Inputs:
    from gpu2perfetto.inputs.intel.statistics import read_statistics

    return read_statistics(files, options.kernel)


def _is_assembly(file: File) -> bool:
    return file.basename.endswith(ASSEMBLY) and as_text(head_of(file)).lstrip().startswith("//.kernel ")


def _is_statistics(file: File) -> bool:
    """Tell whether it has the compiler's name or keys. Other tools write `.stats.json` too."""
    if file.basename.endswith(SUFFIX) and (file.named or "_asm" in file.basename):
        return True
    head = as_text(head_of(file)).lstrip()
    return head.startswith(("[", "{")) and all(f'"{key}"' in head for key in KEYS) and '"ph"' not in head
