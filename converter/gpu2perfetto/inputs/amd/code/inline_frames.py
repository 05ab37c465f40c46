"""The function names of inline chains. A code.json gives only the chains' lines, so the names come from DWARF."""

from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.inputs.amd.code.elf import CodeObject
from gpu2perfetto.inputs.amd.code.library import Library
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.code import CHAIN_ARROW, Code, source_places

if TYPE_CHECKING:
    from gpu2perfetto.inputs.amd.code.dwarf import Origin


def with_inline_frames(code: Code, library: Library) -> Code:
    """The code, with `frames` for each inline chain whose code object is at hand and has the same calls."""
    unnamed: dict[int, list[int]] = {}
    for number, row in enumerate(code.rows):
        if CHAIN_ARROW in row.source and not row.frames and row.code_object in library.files:
            unnamed.setdefault(row.code_object, []).append(number)
    if not unnamed:
        return code
    rows = list(code.rows)
    for code_object, numbers in unnamed.items():
        with suppress(InputError):  # the chains stand without their names
            origins = origins_in(library.files[code_object], tuple(rows[number].pc for number in numbers))
            for number in numbers:
                origin = origins.get(rows[number].pc)
                if origin and _call_lines(origin.source) == _call_lines(rows[number].source):
                    rows[number] = rows[number]._replace(frames=origin.frames)
    return Code(rows)


@lru_cache(maxsize=8)
def origins_in(code_object: File, addresses: tuple[int, ...]) -> "dict[int, Origin]":
    """DWARF is slow to read, and each dispatch of a kernel asks for the same addresses."""
    from gpu2perfetto.inputs.amd.code import dwarf

    return dwarf.origins(CodeObject(code_object), addresses)


def _call_lines(source: str) -> list[int]:
    return [place.line for place in source_places(source)[1:]]
