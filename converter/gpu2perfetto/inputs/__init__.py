"""Files to model. Nothing here knows Perfetto.

Each package in READERS has two functions, and imports nothing heavy until the second is called:

    recognise(files, options) -> list[File]      which of the files are its own
    read(files, options, workers) -> Inputs      those files as model
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from gpu2perfetto.errors import Gpu2PerfettoError, InputError
from gpu2perfetto.inputs.archives import Unpacker
from gpu2perfetto.inputs.files import File, find_files
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.options import Options
from gpu2perfetto.text import printable
from gpu2perfetto.workers import Workers

READERS = ("amd", "smartperf", "intel", "timelines")
MOST_REFUSALS_SHOWN = 5


@contextmanager
def opened(paths: Sequence[Path], options: Options, workers: Workers) -> Iterator[tuple[Inputs, set[Path]]]:
    """The inputs under the paths, and the files on the user's disk that they come from.

    Captures read their files as they are used, so archives stay unpacked until the context ends.
    """
    with TemporaryDirectory(prefix="gpu2perfetto-") as scratch:
        unpacker = Unpacker(Path(scratch).resolve())
        files = find_files(paths, unpacker)
        used = {file.origin for file in files if file.named or file.origin != file.path}
        used |= {given.path for given in options.code_object} | {path for path in [options.marker_names] if path}
        roots = list(dict.fromkeys(printable(str(path)) for path in paths))
        yield _read(files, roots, Inputs(problems=unpacker.problems), used, options, workers), used


def _read(
    files: list[File], roots: list[str], inputs: Inputs, used: set[Path], options: Options, workers: Workers
) -> Inputs:
    fruitful: set[str] = set()
    read: set[Path] = set()
    for name in READERS:
        reader = import_module(f"{__name__}.{name}")
        if own := reader.recognise(files, options):
            inputs.add(reader.read(own, options, workers))
            fruitful.update(file.root for file in own)
            read.update(file.origin for file in own)
            taken = set(own)
            files = [file for file in files if file not in taken]
    used |= read
    unknown = {file.root: file for file in files if file.named}
    for root in roots:
        if root not in fruitful and not any(path.is_relative_to(Path(root).resolve()) for path in read):
            inputs.refusals.append(InputError(root, _why_not(unknown.get(root))))
    if not inputs.usable:
        causes = [*(p.message for p in inputs.problems if p.partial), *map(str, inputs.refusals)]
        more = [f"and {len(causes) - MOST_REFUSALS_SHOWN} more"] if len(causes) > MOST_REFUSALS_SHOWN else []
        raise Gpu2PerfettoError("\n".join(causes[:MOST_REFUSALS_SHOWN] + more) or f"{roots[0]}: {_why_not(None)}")
    inputs.problems += [Problem("unusable_file", e.cause, e.file, partial=True) for e in inputs.refusals]
    return inputs


def _why_not(file: File | None) -> str:
    known = (
        "an AMD thread trace (.att, or a folder with filenames.json), SmartPerf data, Intel statistics or a timeline"
    )
    if file is None:
        return f"holds nothing to convert; expected {known}"
    return f"is not {known}" if file.head else "is empty"
