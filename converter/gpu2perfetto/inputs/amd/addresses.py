"""From the GPU's addresses to code objects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpu2perfetto.model.table import Ints, numbered


class Pc(NamedTuple):
    """An ELF address in a code object, or an absolute address if `code_object` is 0."""

    code_object: int
    address: int


NULL_PC = Pc(0, 0)


class CodeLoad(NamedTuple):
    """Where a code object lies in the GPU's memory, from a time on."""

    code_object: int
    base: int
    size: int
    time: int = 0


ABSOLUTE = CodeLoad(0, 0, 0)


def resolve(addresses: Ints, times: Ints, sources: Sequence[Sequence[CodeLoad]]) -> tuple[list[Pc], Ints]:
    """Return the distinct pcs, and for each address its position among them.

    The first source that has a load around an address decides. Where it has several, because an object was unloaded
    and another took its place, the latest at that time does.
    """
    pcs: dict[Pc, int] = {}
    distinct, inverse = numbered(addresses)
    first_choice = np.empty(len(distinct), np.int64)
    later_choices = []
    for number, address in enumerate(distinct.tolist()):
        around = ([load for load in source if 0 <= address - load.base < max(load.size, 1)] for source in sources)
        loads = next(filter(None, around), None) if address else None
        first, *later = sorted(loads or [ABSOLUTE], key=lambda load: load.time)
        first_choice[number] = pcs.setdefault(_pc(address, first), len(pcs))
        later_choices += [(number, load.time, _pc(address, load)) for load in later if load.time > first.time]
    positions = first_choice[inverse]
    for number, since, pc in later_choices:
        positions[(inverse == number) & (times >= since)] = pcs.setdefault(pc, len(pcs))
    used, positions = numbered(positions)
    listed = list(pcs)
    return [listed[position] for position in used.tolist()], positions


def _pc(address: int, load: CodeLoad) -> Pc:
    return Pc(load.code_object, address - load.base)
