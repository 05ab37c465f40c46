"""The sql and views commands."""

import sys
from pathlib import Path

import click

from gpu2perfetto.cli.terminal import say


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
@click.argument("trace", required=False, type=Path)
@click.argument("query", required=False)
@click.option("--format", "form", type=click.Choice(["table", "csv", "json"]), default="table", help="Default: table.")
@click.option("--json", "form", flag_value="json", help="The same as --format json.")
@click.option("--list", "listing", is_flag=True, help="List the ready-made queries.")
def sql_command(trace: Path | None, query: str | None, form: str, listing: bool) -> None:
    """Run a query on a trace, with the views loaded.

    QUERY is SQL, the name of a ready-made query, or - for standard input. GPU2PERFETTO_TRACE_PROCESSOR names a
    trace_processor to use instead of the one that the perfetto package downloads.

    \b
    Examples:
      gpu2perfetto sql --list
      gpu2perfetto sql capture.pftrace stalls
      gpu2perfetto sql capture.pftrace "select * from att_wave" --format csv
    """
    from gpu2perfetto import sql
    from gpu2perfetto.sql.query import ask

    if listing:
        for name, text in sql.queries().items():
            say(f"{name:<14}{text.splitlines()[0].removeprefix('-- ')}")
        return
    if trace is None or query is None:
        raise click.UsageError("give a TRACE and a QUERY, or --list")
    answer = ask(trace, sys.stdin.read() if query == "-" else query)
    if form == "csv":
        click.echo(answer.csv().encode(), nl=False)
        return
    for line in answer.table() if form == "table" else answer.json().splitlines():
        say(line)
