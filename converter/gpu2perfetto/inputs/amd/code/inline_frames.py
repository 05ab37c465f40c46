"""The function names of inline chains. A code.json gives only the chains' lines, so the names come from DWARF."""

from contextlib import suppress

import numpy as np

from gpu2perfetto.common.columns import Columns
from gpu2perfetto.common.errors import InputError
from gpu2perfetto.inputs.amd.code.elf import CodeObject
from gpu2perfetto.inputs.amd.code.library import Library
from gpu2perfetto.model.code import CHAIN_ARROW, Code, CodeRow, source_places


def with_inline_frames(code: Code, library: Library) -> Code:
    """Add `frames` to the code for each inline chain whose code object is at hand and has the same calls."""
    unnamed: dict[int, list[int]] = {}
    for row in np.flatnonzero(code.sources.map(lambda source: CHAIN_ARROW in source, bool)).tolist():
        if not code.frames[row] and int(code.code_object[row]) in library.files:
            unnamed.setdefault(int(code.code_object[row]), []).append(row)
    if not unnamed:
        return code
    from gpu2perfetto.inputs.amd.code import dwarf  # pyelftools is slow to import

    frames = code.frames.copy()
    for code_object, rows in unnamed.items():
        with suppress(InputError):  # the chains stand without their names
            pcs = code.pc[rows].tolist()
            origins = dwarf.origins(CodeObject(library.files[code_object]), pcs)
            for row, origin in zip(rows, map(origins.get, pcs), strict=True):
                if origin and _call_lines(origin.source) == _call_lines(code.source[row]):
                    frames[row] = origin.frames
    return Code(Columns(CodeRow, len(code), code.rows.columns | {"frames": frames}), code.labels)


def _call_lines(source: str) -> list[int]:
    return [place.line for place in source_places(source)[1:]]
