"""Phrases that the sentences of a report share."""

from collections import Counter
from collections.abc import Sequence

from gpu2perfetto.common.text import base_names, chain_places

BOUND_PHRASES = {
    "matrix": "the matrix unit",
    "valu": "vector arithmetic",
    "scalar": "scalar work or instruction fetch",
    "lds": "LDS",
    "memory": "memory",
    "scalar_memory": "scalar memory",
    "barrier": "barriers",
}


def percent(part: float, whole: float = 1) -> str:
    """Never 0% for something, nor 100% for less than all."""
    if not whole:
        return "-"
    share = part / whole
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def innermost(source: str | None) -> str:
    """The file's name and the line that an instruction comes from."""
    return base_names(chain_places(source or "")[0])


def address(pc: int, source: str | None) -> str:
    return f"{pc:#x} ({innermost(source)})" if source else f"{pc:#x}"


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def largest_parts(parts: Counter[str], most: int = 3) -> str:
    """The largest parts with their shares, or the one part's name."""
    named = [f"{name} ({percent(part, parts.total())})" for name, part in parts.most_common(most) if part > 0]
    return listed(named) if len(+parts) > 1 else "".join(+parts)
