"""A page of titles, sentences and tables, written as plain text or as Markdown."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from gpu2perfetto.reports.tables import as_markdown, markdown_table, plain_table

BAR_CELLS = 16
_LEVELS = " ▁▂▃▄▅▆▇█"
_EIGHTHS = " ▏▎▍▌▋▊▉"


@dataclass(frozen=True)
class Section:
    """A `major` one begins a capture, and its sentences are a list."""

    title: str
    sentences: Sequence[str] = ()
    header: Sequence[str] = ()
    rows: list[list[str]] = field(default_factory=list)
    major: bool = False


def bar(share: float) -> str:
    whole, eighths = divmod(round(8 * BAR_CELLS * min(max(share, 0), 1)), 8)
    return ("█" * whole + _EIGHTHS[eighths]).rstrip()


def sparkline(values: Sequence[float]) -> str:
    top = max(values, default=0) or 1
    return "".join(_LEVELS[max(round(8 * value / top), value > 0)] for value in values)


def page(sections: Sequence[Section], markdown: bool) -> Iterator[str]:
    for number, section in enumerate(s for s in sections if s.major or s.rows or s.sentences):
        yield from [""] * (number > 0)
        yield from _markdown(section) if markdown else _plain(section)


def _plain(section: Section) -> Iterator[str]:
    yield section.title
    yield from (f"  {'- ' * section.major}{sentence}" for sentence in section.sentences)
    yield from (f"  {line}" for line in (plain_table(section.header, section.rows) if section.rows else ()))


def _markdown(section: Section) -> Iterator[str]:
    yield f"{'##' if section.major else '###'} {as_markdown(section.title)}"
    if section.sentences:
        yield from ["", *(f"- {as_markdown(sentence)}" for sentence in section.sentences)]
    if section.rows:
        yield from ["", *markdown_table(section.header, section.rows)]
