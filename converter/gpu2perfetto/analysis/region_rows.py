"""Says which rows of the code a region has: those that --region names, or a stage of the main loop."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from gpu2perfetto.common.errors import Gpu2PerfettoError, nothing_matches
from gpu2perfetto.common.options import RegionOption, Where
from gpu2perfetto.common.text import base_names, demangled
from gpu2perfetto.model.code import Code, Distinct, SourcePlace, source_places
from gpu2perfetto.model.operations import Operation
from gpu2perfetto.model.table import Flags, Ints, ranges

LONGEST_GAP = 24  # instructions of other code that a region's slice may bridge
_INNERMOST_BRACKETS = re.compile(r"<[^<>]*>|\([^()]*\)")


@dataclass(eq=False)
class NamedRows:
    """The regions that the user named, in one body of code. Each grid has a line for each, and a column for each row.

    `bridged` also has the short gaps of `exact`. Rows are of one `piece` if they are in the same regions. As in the
    code model, a last column stands for UNPLACED.
    """

    exact: Flags
    bridged: Flags
    piece: Ints
    matches: dict[Where, Flags]


class NamedRegions:
    """The --region options of one job. It notes which places have matched the code of any kernel that ran."""

    def __init__(self, options: Sequence[RegionOption]) -> None:
        self.names = [option.name for option in options]
        self._options = options
        self._unmatched = {where: option.name for option in options for where in option.where}
        self._of_code: dict[Code, NamedRows] = {}
        self._seen: dict[Code, Ints] = {}

    def rows_in(self, code: Code) -> NamedRows:
        if code not in self._of_code:
            places = [source_places(source) for source in code.sources.values]
            wanted = {where for option in self._options for where in option.where}
            matches = {where: np.append(_matching(code, places, where), False) for where in wanted}
            exact = np.array([np.any([matches[where] for where in option.where], axis=0) for option in self._options])
            bridged = np.array([_with_short_gaps(code, rows) for rows in exact])
            piece = Distinct.of(map(bytes, np.packbits(np.vstack([exact, bridged]), axis=0).T.copy())).of_row
            self._of_code[code] = NamedRows(exact, bridged, piece, matches)
        return self._of_code[code]

    def note(self, code: Code, listed: Ints) -> None:
        """Take note of the rows of the functions that a capture ran."""
        matches = self.rows_in(code).matches
        self._unmatched = {where: name for where, name in self._unmatched.items() if not matches[where][listed].any()}
        self._seen[code] = listed

    def refusal(self) -> Gpu2PerfettoError | None:
        """The error for a place that has matched nothing. It lists what there is of that kind."""
        for where, name in self._unmatched.items():
            present = [text for code, listed in self._seen.items() for text in _present(code, listed, where)]
            return nothing_matches("region", f"{name}={where.text}", present)
        return None


def _matching(code: Code, places: list[tuple[SourcePlace, ...]], where: Where) -> Flags:
    if where.pcs is not None:
        return (code.pc >= where.pcs.start) & (code.pc < where.pcs.stop)
    if where.lines is not None:
        lines, end = where.lines, _with_slashes(where.file or "")
        chains = [any(line in lines and _with_slashes(path).endswith(end) for path, line in chain) for chain in places]
        return np.array(chains, np.bool_)[code.sources.of_row]
    functions = Distinct.of(zip(code.function.tolist(), code.frames.tolist(), strict=True))
    return functions.map(lambda names: any(_is_called(name, where.text) for name in (names[0], *names[1])), bool)


def _with_slashes(path: str) -> str:
    """Write a path so that one ends in another only if whole names are the same."""
    return "/" + path.replace("\\", "/").removeprefix("./").lstrip("/")


def _bare(function: str) -> str:
    """Take the return type, the template's arguments and the parameters from a function's name."""
    name, count = demangled(function), 1
    while count:
        name, count = _INNERMOST_BRACKETS.subn("", name)
    return name.removesuffix(" const").strip().rpartition(" ")[2]


def _is_called(function: str, wanted: str) -> bool:
    """A function may be named in full, or bare with any of its namespaces."""
    in_full = wanted.replace(" ", "") in (function, demangled(function).replace(" ", ""))
    return in_full or f"::{_bare(function)}".endswith(f"::{wanted}")


def _present(code: Code, listed: Ints, where: Where) -> Iterable[str]:
    if not len(listed):
        return []
    if where.pcs is not None:
        return [f"{code.pc[listed].min():#x}-{code.pc[listed].max():#x}"]
    lines: dict[str, list[int]] = {}
    for path, line in {place for source in set(code.source[listed]) for place in source_places(source) if place.line}:
        lines.setdefault(base_names(path), []).append(line)
    functions = {*code.function[listed], *(name for frames in set(code.frames[listed]) for name in frames)} - {""}
    named = [name for name in lines if where.file and _with_slashes(where.file).endswith(f"/{name}")]
    if named:
        return [f"{name}:{span}" for name in named for span in _spans(lines[name])]
    files = [f"{name}:{min(numbers)}-{max(numbers)}" for name, numbers in lines.items()]
    return files if where.file and files else [*files, *map(_bare, functions)]


def _spans(lines: list[int]) -> Iterable[str]:
    ordered = np.array(sorted(set(lines)))
    for run in np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1):
        yield f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0])


def _with_short_gaps(code: Code, rows: Flags) -> Flags:
    """The scheduler interleaves the code of lines. A gap is bridged within a basic block, but not at a barrier."""
    own = np.flatnonzero(rows)
    before, after = own[:-1], own[1:]
    block, barriers = (
        code.blocks.bounds.searchsorted(own, "right"),
        np.cumsum(code.operation == Operation.BARRIER.value),
    )
    short = (after - before <= LONGEST_GAP + 1) & (block[:-1] == block[1:]) & (barriers[before] == barriers[after - 1])
    bridged = rows.copy()
    bridged[ranges(before[short], (after - before)[short])] = True
    return bridged


def stage_pieces(code: Code, loops: dict[int, int]) -> Ints | None:
    """Cut the code wherever a stage can begin or end, before it is known which loop is the main one.

    Returns each row's piece, or None if no loop has a barrier.
    """
    barriers = np.flatnonzero(code.operation == Operation.BARRIER.value) if loops else ()
    if not len(barriers):
        return None
    heads, tails = np.array(list(loops.items())).T
    has_barrier = np.searchsorted(barriers, heads) < np.searchsorted(barriers, tails)
    if not has_barrier.any():
        return None
    begins = np.zeros(len(code) + 1, np.bool_)
    begins[np.concatenate([np.add(barriers, 1), heads[has_barrier], tails[has_barrier] + 1, [len(code)]])] = True
    return np.cumsum(begins, dtype=np.int32)
