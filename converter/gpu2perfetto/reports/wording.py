"""Words the figures and places that the sentences of a report share."""

from collections import Counter

from gpu2perfetto.common.text import base_name, chain_places, listed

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
    """Write a share as a percentage, which is never 0% for something, nor 100% for less than all."""
    if not whole:
        return "-"
    share = part / whole
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def innermost(source: str | None) -> str:
    """Give the file's name and the line that an instruction comes from."""
    return base_name(chain_places(source or "")[0])


def address(pc: int, source: str | None) -> str:
    return f"{pc:#x} ({innermost(source)})" if source else f"{pc:#x}"


def amount(value: float, noun: str) -> str:
    """Write a mean with one decimal and its noun, as in "1.4 waves", "2 waves" and "1 wave"."""
    number = f"{value:.1f}".removesuffix(".0")
    return f"{number} {noun}" if number == "1" else f"{number} {noun}s"


def largest_parts(parts: Counter[str], most: int = 3) -> str:
    """List the largest parts with their shares, or give the one part's name."""
    ranked, total = [(name, part) for name, part in parts.most_common() if part > 0], parts.total()
    return listed([f"{name} ({percent(part, total)})" if len(ranked) > 1 else name for name, part in ranked[:most]])
