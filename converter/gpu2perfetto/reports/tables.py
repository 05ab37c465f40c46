"""Tables as plain text, as Markdown and as HTML."""

import re
from collections.abc import Sequence
from html import escape

from gpu2perfetto.common.text import one_line

_NUMBER = re.compile(r"[-+±<>]?[\d,.]+(e[-+]?\d+)?[%x]?|-|")
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$#@!]")


def _numeric(rows: Sequence[Sequence[str]], column: int) -> bool:
    return all(_NUMBER.fullmatch(row[column]) for row in rows)


def plain_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """Columns of numbers are aligned to the right."""
    cells = [[one_line(cell) for cell in row] for row in (header, *rows)]
    widths = [max(len(row[column]) for row in cells) for column in range(len(header))]
    aligns = [str.rjust if _numeric(rows, column) else str.ljust for column in range(len(header))]
    return ["  ".join(aligns[at](cell, widths[at]) for at, cell in enumerate(row)).rstrip() for row in cells]


def as_markdown(text: str) -> str:
    """Users' text stays text: it becomes neither markup, nor a link, nor a mention."""
    return _MARKUP.sub(r"\\\g<0>", one_line(text))


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    rule = ["---:" if _numeric(rows, column) else "---" for column in range(len(header))]
    lines = [[as_markdown(cell) for cell in row] for row in (header, *rows)]
    return [f"| {' | '.join(row)} |" for row in (lines[0], rule, *lines[1:])]


def html_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    styles = [' class="number"' if _numeric(rows, column) else "" for column in range(len(header))]

    def line(tag: str, row: Sequence[str]) -> str:
        cells = (f"<{tag}{style}>{escape(cell)}</{tag}>" for style, cell in zip(styles, row, strict=True))
        return f"<tr>{''.join(cells)}</tr>"

    return ["<table>", line("th", header), *(line("td", row) for row in rows), "</table>"]
