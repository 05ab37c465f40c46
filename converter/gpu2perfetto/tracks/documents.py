"""Sets pages of text for Perfetto's details panel, whose font is proportional but has digits of one width."""

import re
from collections.abc import Iterator, Sequence

from gpu2perfetto.reports.pages import Section

FIGURE_SPACE = "\u2007"  # as wide as a digit
_INDENT = 2 * FIGURE_SPACE
_NUMBER = re.compile(r"[<>]?[\d,.]+%?|-?")
_BAR = re.compile("[█▏▎▍▌▋▊▉]*")


def report_text(sections: Sequence[Section]) -> str:
    lines = []
    for section in sections:
        if section.major or section.rows or section.sentences:
            lines += [section.title, *(_INDENT + sentence for sentence in section.sentences), *_table(section), ""]
    return "\n".join(lines).rstrip()


def _table(section: Section) -> Iterator[str]:
    """Only numbers line up, so their columns come first. Bars are left out, since they would not."""
    if not section.rows:
        return
    columns = list(zip(section.header or [""] * len(section.rows[0]), *section.rows, strict=True))
    columns = [column for column in columns if not all(map(_BAR.fullmatch, column[1:]))]
    numbers = [column for column in columns if all(map(_NUMBER.fullmatch, column[1:]))]
    texts = [column for column in columns if column not in numbers]
    if section.header:
        yield f"{_INDENT}({', '.join(column[0] for column in numbers + texts if column[0])})"
    padded = [_right_aligned(column[1:]) for column in numbers]
    for row in range(len(section.rows)):
        cells = [column[row] for column in padded] + [column[row + 1] for column in texts]
        yield _INDENT + _INDENT.join(filter(None, cells))


def _right_aligned(cells: Sequence[str]) -> list[str]:
    """A comma is narrower than a digit, so it is left out."""
    cells = [cell.replace(",", "") for cell in cells]
    return [cell.rjust(max(map(len, cells)), FIGURE_SPACE) for cell in cells]
