"""A file that takes the place of the output only once it is whole."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from gpu2perfetto.common.errors import Gpu2PerfettoError

BUFFER_BYTES = 2**21  # each write to the disk hands the GIL to another thread


def refuse_to_overwrite(output: Path, inputs: Iterable[str | Path]) -> None:
    if output.is_dir():
        raise Gpu2PerfettoError(f"{output}: is a folder; give the name of a file to write")
    if output.exists() and any(map(partial(os.path.samestat, output.stat()), map(os.stat, inputs))):
        raise Gpu2PerfettoError(f"{output}: is one of the inputs, and will not be overwritten; choose another with -o")


@contextmanager
def replacing(output: Path) -> Iterator[BinaryIO]:
    target = Path(os.path.realpath(output))
    if target.exists() and not target.is_file():
        raise Gpu2PerfettoError(f"{output}: is not a regular file, so a trace cannot take its place")
    unfinished = target.with_name(f".gpu2perfetto-{os.urandom(6).hex()}.part")
    try:
        with unfinished.open("xb", BUFFER_BYTES) as file:
            yield file
        unfinished.replace(target)
    except OSError as error:
        raise Gpu2PerfettoError(f"{output}: cannot be written: {error.strerror}") from None
    finally:
        if os.path.lexists(unfinished):
            unfinished.unlink()
