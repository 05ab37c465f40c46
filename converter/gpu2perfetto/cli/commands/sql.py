"""Defines the sql and views commands."""

import shutil
import sys
from pathlib import Path
from typing import Any

import click

from gpu2perfetto.cli import flags
from gpu2perfetto.cli.terminal import say, warn

LINES_BESIDE_ROWS = 4  # the command, the header, the last line and the next prompt


@click.command()
def views() -> None:
    """Print the SQL that defines the views.

    Paste it into the UI's query page, and then ask, for example:

    \b
      select text, stall from att_hotspot order by stall desc limit 10
    """
    from gpu2perfetto import sql

    click.echo(sql.views())


@click.command("sql")
@click.argument("path", required=False, type=Path)
@click.argument("query", required=False)
@click.option("--format", "form", type=click.Choice(["table", "csv", "json"]), default="table", help="Default: table.")
@click.option("--json", "form", flag_value="json", help="The same as --format json.")
@click.option("--list", "listing", is_flag=True, help="List the ready-made queries.")
@flags.drawing
@flags.reading
@flags.other_inputs
def sql_command(path: Path | None, query: str | None, form: str, listing: bool, **options: Any) -> None:
    """Run a query on a trace or a capture, with the views loaded.

    A capture is converted first, with the options of convert. QUERY is SQL, the name of a ready-made query, or - for
    standard input. GPU2PERFETTO_TRACE_PROCESSOR names a trace_processor to use instead of the one that the perfetto
    package downloads. On a terminal, a table stops at a screenful.

    \b
    Examples:
      gpu2perfetto sql --list
      gpu2perfetto sql capture stalls
      gpu2perfetto sql capture.pftrace "select * from att_wave" --format csv
    """
    from gpu2perfetto import sql

    if listing:
        for name, text in sql.queries().items():
            say(f"{name:<14}{text.splitlines()[0].removeprefix('-- ')}")
        return
    if path is None or query is None:
        raise click.UsageError("give a PATH and a QUERY, or --list")
    _answer(path, sys.stdin.read() if query == "-" else query, form, options)


def _answer(path: Path, query: str, form: str, options: dict[str, Any]) -> None:
    from gpu2perfetto.sql.query import run_query
    from gpu2perfetto.sql.result import as_csv, as_table, json_text

    result = run_query(path, query, **options)
    if form == "csv":
        click.echo(as_csv(result).encode(), nl=False)
    else:
        lines = as_table(result, _screenful()) if form == "table" else json_text(result).splitlines()
        for line in lines:
            say(line)
    sys.stdout.flush()
    warn(result.problems)


def _screenful() -> int | None:
    """Count the rows of a table that fit on the terminal, or return None if the output goes elsewhere."""
    return max(shutil.get_terminal_size().lines - LINES_BESIDE_ROWS, 10) if sys.stdout.isatty() else None
