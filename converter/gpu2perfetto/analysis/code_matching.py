"""Matches the code of two builds by its instructions, in order, whatever their addresses, registers and lines."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby
from typing import TypeAlias

import numpy as np

from gpu2perfetto.model.table import Ints

Match: TypeAlias = tuple[int, int]  # a position in A and one in B
AlignedRow: TypeAlias = tuple[int | None, int | None]

SURE_RUN = 6  # fewer matches in a row than this can be chance
MOST_TABLE_BITS = 2**24  # a larger problem is halved, so that memory stays linear

_ENCODING = re.compile(r"_e(32|64)$")
_REGISTER = re.compile(r"\b(acc|ttmp|[vsa])(?:\d+|\[(\d+):(\d+)\])")
_OPERANDS_DO_NOT_COUNT = ("s_wait", "s_nop", "s_delay", "s_clause", "s_branch", "s_cbranch", "s_call")
_CHAIN = " -> "


def mnemonic_of(text: str | None) -> str:
    return (text or "unknown").partition(" ")[0]


def _operation(text: str | None) -> str:
    """Register allocation alone can change an instruction's encoding."""
    return _ENCODING.sub("", mnemonic_of(text))


def _shape(text: str | None) -> str:
    """An instruction without what changes from build to build: register numbers, wait counts and branch targets."""
    if not text or text.startswith(_OPERANDS_DO_NOT_COUNT):
        return _operation(text)
    return f"{_operation(text)} {_REGISTER.sub(_register_shape, text.partition(' ')[2])}"


def _register_shape(register: re.Match[str]) -> str:
    kind, first, last = register.groups()
    return f"{kind}x{int(last) - int(first) + 1}" if first else kind


def align(texts_a: Sequence[str | None], texts_b: Sequence[str | None]) -> list[AlignedRow]:
    """Every instruction of both sides once, in order, beside its match if it has one.

    Long runs of equal shapes are matched first. Between them, equal operations are enough.
    """
    operations_a, operations_b = ([_operation(text) for text in texts] for texts in (texts_a, texts_b))
    if operations_a == operations_b:
        return [(position, position) for position in range(len(texts_a))]
    shapes_a, shapes_b = ([_shape(text) for text in texts] for texts in (texts_a, texts_b))
    end = len(texts_a), len(texts_b)
    matches: list[Match] = []
    for gap_a, gap_b in _gaps(sure_matches(_common(shapes_a, shapes_b)), end):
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
    """The same for two loop bodies. Equally many barriers match each other, however much code has moved past them."""
    barriers_a, barriers_b = (
        [position for position, text in enumerate(texts) if mnemonic_of(text).startswith("s_barrier")]
        for texts in (texts_a, texts_b)
    )
    anchors = list(zip(barriers_a, barriers_b, strict=True)) if len(barriers_a) == len(barriers_b) else []
    rows: list[AlignedRow] = []
    for gap_a, gap_b in _gaps(anchors, (len(texts_a), len(texts_b))):
        rows += shifted(align(texts_a[gap_a], texts_b[gap_b]), gap_a.start, gap_b.start)
        rows.append((gap_a.stop, gap_b.stop))
    return rows[:-1]


def shifted(rows: Sequence[AlignedRow], first_a: int, first_b: int) -> list[AlignedRow]:
    """The rows of a part of the code, by their positions in the whole."""
    return [(None if a is None else first_a + a, None if b is None else first_b + b) for a, b in rows]


def matches_of(rows: Sequence[AlignedRow]) -> list[Match]:
    return [(a, b) for a, b in rows if a is not None and b is not None]


def sure_matches(matches: Sequence[Match]) -> list[Match]:
    """Those that lie in a run long enough to be no chance."""
    runs = groupby(enumerate(matches), key=lambda item: (item[1][0] - item[0], item[1][1] - item[0]))
    return [match for run in (list(run) for _, run in runs) if len(run) >= SURE_RUN for _, match in run]


def _gaps(matches: Sequence[Match], end: Match) -> Iterator[tuple[slice, slice]]:
    """What lies before each match on both sides, and after the last."""
    begin_a = begin_b = 0
    for a, b in (*matches, end):
        yield slice(begin_a, a), slice(begin_b, b)
        begin_a, begin_b = a + 1, b + 1


def _common(a: Sequence[Hashable], b: Sequence[Hashable]) -> list[Match]:
    """A longest common subsequence. Unlike difflib, this is exact, and stays quick on unrolled code."""
    shorter = min(len(a), len(b))
    head = next((at for at in range(shorter) if a[at] != b[at]), shorter)
    tail = next((at for at in range(shorter - head) if a[-1 - at] != b[-1 - at]), shorter - head)
    middle_a, middle_b = a[head : len(a) - tail], b[head : len(b) - tail]
    if not middle_a or not middle_b:
        middle = []
    elif len(middle_a) * len(middle_b) <= MOST_TABLE_BITS or len(middle_b) == 1:
        middle = _common_by_table(middle_a, middle_b)
    else:
        middle = _common_by_halves(middle_a, middle_b)
    return [
        *((at, at) for at in range(head)),
        *((head + in_a, head + in_b) for in_a, in_b in middle),
        *((len(a) - at, len(b) - at) for at in range(tail, 0, -1)),
    ]


def _table_rows(a: Sequence[Hashable], b: Sequence[Hashable]) -> Iterator[int]:
    """A row of bits for each prefix of b. Bit i is 0 if a[i] makes the common subsequence longer."""
    positions: defaultdict[Hashable, int] = defaultdict(int)
    wanted = set(b)
    for position, item in enumerate(a):
        if item in wanted:
            positions[item] |= 1 << position
    row = ones = (1 << len(a)) - 1
    yield row
    for item in b:
        usable = row & positions[item]
        row = ((row + usable) | (row - usable)) & ones
        yield row


def _common_by_table(a: Sequence[Hashable], b: Sequence[Hashable]) -> list[Match]:
    rows, matches = list(_table_rows(a, b)), []
    in_a, in_b = len(a), len(b)
    while in_a and in_b:
        if a[in_a - 1] == b[in_b - 1]:
            in_a, in_b = in_a - 1, in_b - 1
            matches.append((in_a, in_b))
        elif rows[in_b] >> (in_a - 1) & 1:
            in_a -= 1
        else:
            in_b -= 1
    return matches[::-1]


def _common_by_halves(a: Sequence[Hashable], b: Sequence[Hashable]) -> list[Match]:
    """Hirschberg's method: cut b in the middle, and a wherever the two halves together match the most."""
    cut_b = len(b) // 2
    cut_a = int(np.argmax(_lengths(a, b[:cut_b]) + _lengths(a[::-1], b[cut_b:][::-1])[::-1]))
    second_half = _common(a[cut_a:], b[cut_b:])
    return _common(a[:cut_a], b[:cut_b]) + [(cut_a + in_a, cut_b + in_b) for in_a, in_b in second_half]


def _lengths(a: Sequence[Hashable], b: Sequence[Hashable]) -> Ints:
    """How much each prefix of a has in common with all of b."""
    (last,) = deque(_table_rows(a, b), maxlen=1)
    bits = np.unpackbits(np.frombuffer(last.to_bytes(len(a) // 8 + 1, "little"), np.uint8), bitorder="little")
    return np.append(0, np.cumsum(bits[: len(a)] == 0))


def lines_in_a(lines_a: Sequence[str], lines_b: Sequence[str], rows: Sequence[AlignedRow]) -> list[str | None]:
    """For each instruction of B, the source line of A that it belongs to, or None if its line is new.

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
    """How far the lines of each of B's files lie from A's."""

    def __init__(self, moved: dict[str, str | None]) -> None:
        self._files: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)  # rows of line and shift
        for line_b, line_a in moved.items():
            for (file_b, in_b), (file_a, in_a) in zip(_frames(line_b), _frames(line_a or ""), strict=False):
                if file_a == file_b and in_a and in_b:
                    self._files[file_b].append((in_b, in_a - in_b))
        for shifts in self._files.values():
            shifts.sort()

    def candidates(self, line: str) -> list[str]:
        """Where the line is in A if it moved like the known line before it, or like the one after it."""
        return [_CHAIN.join(self._moved(*frame, step) for frame in _frames(line)) for step in (-1, 0)] + [line]

    def _moved(self, file: str, number: int, step: int) -> str:
        shifts = self._files[file] or [(0, 0)]
        at = bisect_left(shifts, number, key=lambda shift: shift[0])
        is_known = at < len(shifts) and shifts[at][0] == number
        _, shift = shifts[at if is_known else min(max(at + step, 0), len(shifts) - 1)]
        return f"{file}:{number + shift}" if number else file


def _frames(line: str) -> list[tuple[str, int]]:
    """The file and line of each location in an inline chain. One with no line has 0, and is all in its file."""
    places = ((frame, re.fullmatch(r"(.*):([1-9]\d{0,9})", frame)) for frame in line.split(_CHAIN))
    return [(place[1], int(place[2])) if place else (frame, 0) for frame, place in places]
