"""Sets text for Perfetto: titles that fit a row, and pages for the details panel, whose digits have one width."""

import re
from collections.abc import Iterator, Sequence

from gpu2perfetto.common.text import printable
from gpu2perfetto.perfetto.labels import ArgValue, Label, Verbatim
from gpu2perfetto.reports.pages import Section

SUMMARY = "summary"  # the category of every slice that was not measured, by which a query can leave those out
LONGEST_TITLE = 165  # characters: what a row shows in a window of 1,280 px
FIGURE_SPACE = "\u2007"  # as wide as a digit
_BREAKS = ((". ", "; "), (", ", ": "), (" ",))
_INDENT = 2 * FIGURE_SPACE
_NUMBER = re.compile(r"[<>]?[\d,.]+%?|-?")
_BAR = re.compile("[█▏▎▍▌▋▊▉]*")


def summary_label(name: str, colour: int, flows: tuple[int, ...] = (), /, **args: ArgValue) -> Label:
    """Label a slice with text from a profile, which is redacted already. No measured slice may have one of its keys."""
    for key, value in args.items():
        if isinstance(value, str):
            args[key] = Verbatim(printable(value))
    return Label(Verbatim(printable(name)), SUMMARY, colour, args, flows)


def row_title(text: str) -> str:
    """Shorten a text to a row. It is cut after a sentence, a clause or a word: the first that fills half of the row."""
    if len(text) <= LONGEST_TITLE:
        return text
    ends = (max(text.rfind(mark, 0, LONGEST_TITLE) for mark in marks) for marks in _BREAKS)
    return text[: next((end + 1 for end in ends if 2 * end > LONGEST_TITLE), LONGEST_TITLE)].rstrip() + " …"


def report_text(sections: Sequence[Section]) -> str:
    lines = []
    for section in sections:
        if section.major or section.rows or section.sentences:
            lines += [section.title, *(_INDENT + sentence for sentence in section.sentences), *_table(section), ""]
    return "\n".join(lines).rstrip()


def _table(section: Section) -> Iterator[str]:
    """Set a table. Only numbers line up, so their columns come first, and bars are left out."""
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
