"""Matches the code of two builds by its instructions, in order, whatever their addresses, registers and lines."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, TypeAlias

from rapidfuzz.distance import LCSseq, Levenshtein

from gpu2perfetto.model.assembly import Statement, mnemonic_of, registers_in
from gpu2perfetto.model.code import CHAIN_ARROW, Distinct, SourcePlace, source_places

Match: TypeAlias = tuple[int, int]  # a position in A and one in B
AlignedRow: TypeAlias = tuple[int | None, int | None]

SURE_RUN = 6  # fewer matches in a row than this can be chance
MOST_TABLE_BITS = 2**29  # 64 MB, which holds 23,000 instructions on each side

_OPERANDS_DO_NOT_COUNT = ("s_wait", "s_nop", "s_delay", "s_clause", "s_branch", "s_cbranch", "s_call")
NO_TEXT = "unknown"


class Placed(NamedTuple):
    """What an instruction keeps when it moves: its shape, its source line, and the part of the kernel that it is in."""

    shape: str
    line: str | None
    part: int


def shapes_of(texts: Sequence[str | None]) -> list[str]:
    """Leaves out of each instruction what changes from build to build: registers, wait counts and branch targets."""
    shapes: list[str] = Distinct.of(texts).map(_shape).tolist()
    return shapes


def _operation(text: str | None) -> str:
    """Gives the mnemonic without its encoding, which register allocation alone can change."""
    return mnemonic_of(text or NO_TEXT).removesuffix("_e32").removesuffix("_e64")


def _shape(text: str | None) -> str:
    if not text or text.startswith(_OPERANDS_DO_NOT_COUNT):
        return _operation(text)
    words = []
    for half in Statement(text).halves:
        words += [_operation(half.text), *map(_operand_shape, half.operands)]
        words += [f"{name}:{value}" for name, value in half.modifiers.items()]
    return " ".join(words)


def _operand_shape(operand: str) -> str:
    return ",".join(f"{file}x{last - first + 1}" for file, first, last in registers_in(operand)) or operand


def align_listings(texts_a: Sequence[str | None], texts_b: Sequence[str | None]) -> list[AlignedRow]:
    """Lists every instruction of both sides once, in order, beside its match if it has one.

    Long runs of equal shapes are matched first. Between them, equal operations are enough.
    """
    operations_a, operations_b = (Distinct.of(texts).map(_operation).tolist() for texts in (texts_a, texts_b))
    if operations_a == operations_b:
        return [(position, position) for position in range(len(texts_a))]
    end = len(texts_a), len(texts_b)
    matches: list[Match] = []
    for gap_a, gap_b in _gaps(sure_matches(_common(shapes_of(texts_a), shapes_of(texts_b))), end):
        in_gap = _common(operations_a[gap_a], operations_b[gap_b])
        matches += [(gap_a.start + a, gap_b.start + b) for a, b in in_gap]
        matches.append((gap_a.stop, gap_b.stop))
    rows: list[AlignedRow] = []
    for gap_a, gap_b in _gaps(matches[:-1], end):
        rows += [(a, None) for a in range(gap_a.start, gap_a.stop)]
        rows += [(None, b) for b in range(gap_b.start, gap_b.stop)]
        rows.append((gap_a.stop, gap_b.stop))
    return rows[:-1]


def align_at_barriers(texts_a: Sequence[str | None], texts_b: Sequence[str | None]) -> list[AlignedRow]:
    """Aligns two loop bodies. Equally many barriers match each other, however much code has moved past them."""
    barriers_a, barriers_b = (
        [position for position, text in enumerate(texts) if _operation(text).startswith("s_barrier")]
        for texts in (texts_a, texts_b)
    )
    anchors = list(zip(barriers_a, barriers_b, strict=True)) if len(barriers_a) == len(barriers_b) else []
    rows: list[AlignedRow] = []
    for gap_a, gap_b in _gaps(anchors, (len(texts_a), len(texts_b))):
        rows += shifted(align_listings(texts_a[gap_a], texts_b[gap_b]), gap_a.start, gap_b.start)
        rows.append((gap_a.stop, gap_b.stop))
    return rows[:-1]


def shifted(rows: Sequence[AlignedRow], first_a: int, first_b: int) -> list[AlignedRow]:
    """Renumbers the rows of a part of the code by their positions in the whole."""
    return [(None if a is None else first_a + a, None if b is None else first_b + b) for a, b in rows]


def matches_of(rows: Sequence[AlignedRow]) -> list[Match]:
    return [(a, b) for a, b in rows if a is not None and b is not None]


def sure_matches(matches: Sequence[Match]) -> list[Match]:
    """Keeps the matches that lie in a run too long to be chance."""
    runs = groupby(enumerate(matches), key=lambda item: (item[1][0] - item[0], item[1][1] - item[0]))
    return [match for run in (list(run) for _, run in runs) if len(run) >= SURE_RUN for _, match in run]


def _gaps(matches: Sequence[Match], end: Match) -> Iterator[tuple[slice, slice]]:
    """Yields the stretches of both sides that lie before each match, and after the last."""
    begin_a = begin_b = 0
    for a, b in (*matches, end):
        yield slice(begin_a, a), slice(begin_b, b)
        begin_a, begin_b = a + 1, b + 1


def _common(a: Sequence[str], b: Sequence[str]) -> list[Match]:
    """Finds a longest common subsequence, which unlike difflib's is exact, and stays quick on unrolled code.

    That takes a bit for each pair of instructions. Very long code gets the matches of the fewest edits instead, which
    are nearly as many, and take linear memory.
    """
    metric = LCSseq if len(a) * len(b) <= MOST_TABLE_BITS else Levenshtein
    blocks = metric.editops(a, b).as_matching_blocks()
    return [(block.a + step, block.b + step) for block in blocks for step in range(block.size)]


def counterparts(rows: Sequence[AlignedRow], a: Sequence[Placed], b: Sequence[Placed]) -> dict[int, int]:
    """Finds the position in B of those instructions of A that the rows may have missed, because they have moved.

    Instructions of one shape from one source line are taken to keep their order among themselves, if both sides have
    equally many. With other counts, it is not known which are the same.
    """
    alike: defaultdict[Placed, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, code in enumerate((a, b)):
        for position, placed in enumerate(code):
            alike[placed][side].append(position)
    in_place = {at_a for at_a, at_b in matches_of(rows) if a[at_a].shape == b[at_b].shape}
    return {
        at_a: at_b
        for placed, (in_a, in_b) in alike.items()
        if len(in_a) == len(in_b) and placed.shape != NO_TEXT and not in_place.issuperset(in_a)
        for at_a, at_b in zip(in_a, in_b, strict=True)
    }


def lines_in_a(lines_a: Sequence[str], lines_b: Sequence[str], rows: Sequence[AlignedRow]) -> list[str | None]:
    """Gives each instruction of B the source line of A that it belongs to, or None if its line is new.

    If all the code matches, each instruction takes its partner's line. Otherwise, a line with a sure match on its own
    number has not moved. On any other line, a sure match takes its partner's line, and the rest go where most of those
    went. A line with no sure match has moved like its neighbours, unless that puts it on a line that is spoken for.
    """
    matches = matches_of(rows)
    if len(matches) == len(rows):
        return list(lines_a)
    partners = {b: lines_a[a] for a, b in sure_matches(matches)}
    unmoved = {line for b, line in partners.items() if lines_b[b] == line}
    partners = {b: lines_b[b] if lines_b[b] in unmoved else line for b, line in partners.items()}
    votes = Counter((lines_b[b], line) for b, line in partners.items())
    moved: dict[str, str | None] = {line_b: line_a for (line_b, line_a), _ in reversed(votes.most_common())}
    shifts, taken, known = _Shifts(moved), set(moved.values()), set(lines_a)
    for line in set(lines_b) - moved.keys():
        moved[line] = next((at for at in shifts.candidates(line) if at in known and at not in taken), None)
    return [partners.get(position, moved[line]) for position, line in enumerate(lines_b)]


class _Shifts:
    """Records how far the lines of each of B's files lie from A's."""

    def __init__(self, moved: dict[str, str | None]) -> None:
        self._files: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)  # rows of line and shift
        for line_b, line_a in moved.items():
            for (file_b, in_b), (file_a, in_a) in zip(source_places(line_b), source_places(line_a), strict=False):
                if file_a == file_b and in_a and in_b:
                    self._files[file_b].append((in_b, in_a - in_b))
        for shifts in self._files.values():
            shifts.sort()

    def candidates(self, line: str) -> list[str]:
        """Says where the line is in A if it moved like the known line before it, or like the one after it."""
        return [CHAIN_ARROW.join(self._moved(place, step) for place in source_places(line)) for step in (-1, 0)] + [
            line
        ]

    def _moved(self, place: SourcePlace, step: int) -> str:
        file, number = place
        shifts = self._files[file] or [(0, 0)]
        at = bisect_left(shifts, number, key=lambda shift: shift[0])
        is_known = at < len(shifts) and shifts[at][0] == number
        _, shift = shifts[at if is_known else min(max(at + step, 0), len(shifts) - 1)]
        return f"{file}:{number + shift}" if number else file
