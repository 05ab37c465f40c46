"""A page of titles, sentences and tables, written as plain text, as Markdown or as HTML."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from textwrap import wrap

from gpu2perfetto.common.display import as_html, html_table
from gpu2perfetto.common.text import one_line
from gpu2perfetto.reports.tables import as_markdown, markdown_table, numeric_columns, plain_table

BAR_CELLS = 16
WIDEST_TEXT = 120
_LEVELS = " ▁▂▃▄▅▆▇█"
_EIGHTHS = " ▏▎▍▌▋▊▉"
_HTML_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>gpu2perfetto</title><link rel="icon" href="data:,">
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<style>body { font: 15px/1.5 system-ui; margin: 2em }
th, td { padding: 0 1em 0 0; font-variant-numeric: tabular-nums }</style>"""


@dataclass(frozen=True)
class Section:
    """A title with sentences and a table. A `major` one begins a capture, and its sentences are a list."""

    title: str
    sentences: Sequence[str] = ()
    header: Sequence[str] = ()
    rows: list[list[str]] = field(default_factory=list)
    major: bool = False


def text_bar(share: float) -> str:
    whole, eighths = divmod(round(8 * BAR_CELLS * min(max(share, 0), 1)), 8)
    return ("█" * whole + _EIGHTHS[eighths]).rstrip()


def sparkline(values: Sequence[float]) -> str:
    top = max(values, default=0) or 1
    return "".join(_LEVELS[max(round(8 * value / top), value > 0)] for value in values)


def page(sections: Sequence[Section], markdown: bool, width: int = WIDEST_TEXT) -> Iterator[str]:
    """Yield the lines of a page. In plain text, sentences are wrapped at `width`."""
    for number, section in enumerate(_with_content(sections)):
        yield from [""] * (number > 0)
        yield from _markdown(section) if markdown else _plain(section, width)


def _plain(section: Section, width: int) -> Iterator[str]:
    yield one_line(section.title)
    first = "  - " if section.major else "  "
    for sentence in map(one_line, section.sentences):
        yield from wrap(
            sentence,
            width,
            initial_indent=first,
            subsequent_indent="    ",
            break_long_words=False,
            break_on_hyphens=False,
        )
    yield from (f"  {line}" for line in (plain_table(section.header, section.rows) if section.rows else ()))


def _markdown(section: Section) -> Iterator[str]:
    yield f"{'##' if section.major else '###'} {as_markdown(section.title)}"
    if section.sentences:
        yield from ["", *(f"- {as_markdown(sentence)}" for sentence in section.sentences)]
    if section.rows:
        yield from ["", *markdown_table(section.header, section.rows)]


def html_page(sections: Sequence[Section]) -> Iterator[str]:
    """Yield the lines of a page with no script, for answers that are only a few sentences or one table."""
    yield from _HTML_HEAD.splitlines()
    for section in _with_content(sections):
        level = "h2" if section.major else "h3"
        yield f"<{level}>{as_html(section.title)}</{level}>"
        if section.sentences:
            yield from ["<ul>", *(f"<li>{as_html(sentence)}</li>" for sentence in section.sentences), "</ul>"]
        if section.rows:
            yield html_table(section.header, section.rows, numeric_columns(section.rows))


def _with_content(sections: Sequence[Section]) -> list[Section]:
    return [section for section in sections if section.major or section.rows or section.sentences]
