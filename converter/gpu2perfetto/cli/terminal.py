"""Messages, tables and the progress bar."""

import json
import shutil
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import click

from gpu2perfetto.common.results import Problem
from gpu2perfetto.common.text import counted, one_line
from gpu2perfetto.model.problem_kinds import NEED_NO_ACTION
from gpu2perfetto.reports.pages import WIDEST_TEXT, Section, html_page, page

MOST_OF_A_KIND = 5


def say(line: str = "", err: bool = False) -> None:
    """Print one line. Users' text in it can neither steer the terminal nor fail to encode."""
    stream = sys.stderr if err else sys.stdout
    stream.write(one_line(line).encode(stream.encoding or "utf-8", "replace").decode(stream.encoding or "utf-8") + "\n")


def complain(level: str, message: str) -> None:
    label = click.style(level, "red" if level == "error" else "yellow", bold=True)
    for line in message.rstrip("\n").split("\n"):
        click.echo(f"{label}: ", err=True, nl=False)
        say(line, err=True)


def warn(problems: Iterable[Problem], in_full: bool = False) -> None:
    """Print a warning for each problem. Those that need no action are only counted, unless `in_full` is set."""
    kinds: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for problem in problems:
        of_dispatch = (
            f"dispatch {problem.dispatch}: " if problem.kind == "budget" and problem.dispatch is not None else ""
        )
        counts = kinds[problem.kind]
        counts[of_dispatch + problem.message] = counts.get(of_dispatch + problem.message, 0) + problem.count
    quiet = {} if in_full else {kind: kinds.pop(kind) for kind in sorted(NEED_NO_ACTION & kinds.keys())}
    for kind, messages in kinds.items():
        for message, count in list(messages.items())[:MOST_OF_A_KIND]:
            complain(
                "warning", one_line(message) + (f" ({count:,})" if count > 1 and f"{count:,}" not in message else "")
            )
        if len(messages) > MOST_OF_A_KIND:
            complain("warning", f"and {len(messages) - MOST_OF_A_KIND:,} more of the kind {kind}")
    if count := sum(map(len, quiet.values())):
        say(f"note: no action is needed for {counted(count, 'problem')}: {', '.join(quiet)}", err=True)


@contextmanager
def progress(activity: str) -> Iterator[Callable[[int, int], None]]:
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = "{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(activity, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def show(sections: Sequence[Section], form: str) -> None:
    if form == "html":
        sys.stdout.write("\n".join([*html_page(sections), ""]).encode("ascii", "xmlcharrefreplace").decode())
        return
    width = min(shutil.get_terminal_size().columns, WIDEST_TEXT) if sys.stdout.isatty() else WIDEST_TEXT
    for line in page(sections, form == "markdown", width):
        say(line)


def show_json(document: object) -> None:
    """Print JSON. It is ASCII with its control characters escaped, so any terminal takes it as it is."""
    sys.stdout.write(json.dumps(document, indent=2) + "\n")
