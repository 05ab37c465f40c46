"""Named markers, and shaderdata words that have no name."""

from dataclasses import dataclass, field
from enum import IntEnum

from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.table import Flags, Ints, Table

NO_VALUE = -1


class MarkerKind(IntEnum):
    """What a marker stands for."""

    SCOPE = 0
    POINT = 1
    WORD = 2  # raw shaderdata


@dataclass(frozen=True)
class MarkerName:
    """What a marker table says of one id."""

    name: str
    kind: MarkerKind
    location: str = ""


@dataclass(eq=False)
class MarkerRows(Table):
    """Markers in order of wave, and within a wave in the order of entry, so a scope comes before what it holds."""

    wave: Ints
    name: Ints  # position in Markers.names
    begin: Ints
    end: Ints
    depth: Ints
    value: Ints  # or NO_VALUE
    finished: Flags  # False for a scope that never closed, or a point whose payload was cut off


@dataclass(eq=False)
class Markers:
    """All the markers of some waves, or the next of one long wave.

    `args` has further columns for the `described` rows, which are address traces: a value of NO_VALUE is unknown.
    `texts` has further arguments of a few rows, by row. `share` is the waves' share of the SE's words. The first
    chunk of a long wave has its number of markers in `long_wave_markers`, and each later one `continues` it.
    """

    names: list[MarkerName]
    rows: MarkerRows
    described: Ints
    args: dict[str, Ints] = field(default_factory=dict)
    texts: dict[int, dict[str, str]] = field(default_factory=dict)
    problems: list[LocatedProblem] = field(default_factory=list)
    share: float = 0
    long_wave_markers: int = 0
    continues: bool = False
