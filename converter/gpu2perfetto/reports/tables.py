"""Tables as plain text, as Markdown and as CSV."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from gpu2perfetto.common.text import one_line, visible

_NUMBER = re.compile(r"[-+±<>]?[\d,.]+(e[-+]?\d+)?[%x]?|-|")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$#@!]")
# GitHub makes links of addresses, mentions and references even if they are escaped, but not inside a code span.
_WORD = re.compile(r"([^\s`|]+)")
_LINK = re.compile(r"www\.|://|@\w|(?:#|GH-)\d", re.IGNORECASE)


def numeric_columns(rows: Sequence[Sequence[str]]) -> set[int]:
    return {at for at, column in enumerate(zip(*rows, strict=True)) if all(map(_NUMBER.fullmatch, column))}


def plain_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """Write a table as lines, with columns of numbers aligned to the right."""
    cells = [[one_line(cell) for cell in row] for row in (header, *rows)]
    widths = [max(len(row[column]) for row in cells) for column in range(len(header))]
    numeric = numeric_columns(rows)
    aligns = [str.rjust if column in numeric else str.ljust for column in range(len(header))]
    return ["  ".join(aligns[at](cell, widths[at]) for at, cell in enumerate(row)).rstrip() for row in cells]


def as_markdown(text: str) -> str:
    """Escape users' text, so that it becomes neither markup, nor a link, nor a mention."""
    parts = _WORD.split(one_line(text))
    return "".join(f"`{part}`" if _LINK.search(part) else _MARKUP.sub(r"\\\g<0>", part) for part in parts)


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    numeric = numeric_columns(rows)
    rule = ["---:" if column in numeric else "---" for column in range(len(header))]
    lines = [[as_markdown(cell) for cell in row] for row in (header, *rows)]
    return [f"| {' | '.join(row)} |" for row in (lines[0], rule, *lines[1:])]


def csv_table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_csv_cell, row) for row in (header, *rows))
    return text.getvalue()


def _csv_cell(value: object) -> object:
    """Keep text from steering a terminal, and put an apostrophe before what a spreadsheet would run as a formula."""
    if not isinstance(value, str):
        return value
    return visible(f"'{value}" if _FORMULA.match(value) else value)
