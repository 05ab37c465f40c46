"""The commands. Each imports what it needs only when it runs, so that `--help` and `views` start at once."""

import os
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

import click

from gpu2perfetto.cli import flags
from gpu2perfetto.cli.terminal import progress, say, show, warn
from gpu2perfetto.version import VERSION

PATHS = click.argument("paths", metavar="PATH...", nargs=-1, required=True)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(VERSION, prog_name="gpu2perfetto")
def program() -> None:
    """Convert AMD thread traces and other GPU data to Perfetto traces.

    \b
    Examples:
      rocprofv3 --att -d capture -- ./app
      gpu2perfetto info capture
      gpu2perfetto convert capture
      gpu2perfetto open capture.pftrace
      gpu2perfetto report capture
    """


@program.command()
@PATHS
@click.option(
    "-o", "--output", metavar="OUT", help="Default: the first path's name with .pftrace, in the current folder."
)
@click.option("--each", is_flag=True, help="Write one trace for each dispatch.")
@flags.drawing
@flags.reading
@flags.other_inputs
def convert(paths: tuple[str, ...], output: str | None, **options: Any) -> None:
    """Write one trace of every input under the paths.

    A path is a file, a folder, or a zip or tar archive.

    \b
    Examples:
      gpu2perfetto convert capture
      gpu2perfetto convert capture --dispatch 5 --se 0 -o one.pftrace
      gpu2perfetto convert capture.zip --max-size 25MB --redact
      gpu2perfetto convert se0.att --code-object kernel.hsaco@0x7f2a10000000
    """
    from gpu2perfetto.cli.summaries import conversion_lines
    from gpu2perfetto.pipeline import conversion
    from gpu2perfetto.pipeline.request import Request

    request = Request.of(paths, options)
    with progress("Converting") as tick:
        outcome = conversion.convert(replace(request, tick=tick), output)
    warn(outcome.result.problems)
    for line in conversion_lines(outcome):
        say(line)
    say(f"Open it at https://ui.perfetto.dev, or with: gpu2perfetto open {shlex.quote(str(outcome.result.output))}")


@program.command()
@PATHS
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list, with an object for each input.")
@flags.reading
@flags.other_inputs
def info(paths: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """List the dispatches and other inputs under the paths.

    \b
    Examples:
      gpu2perfetto info capture
      gpu2perfetto info capture --json
    """
    from gpu2perfetto.cli.summaries import info_json, info_lines
    from gpu2perfetto.pipeline import info as listing
    from gpu2perfetto.pipeline.request import Request

    request = Request.of(paths, options)
    with progress("Reading") as tick:
        found = listing.survey(replace(request, tick=tick))
    warn([*found.problems, *(problem for capture in found.captures for problem in capture.problems)])
    for line in info_json(found).splitlines() if as_json else info_lines(found):
        say(line)


@program.command()
def views() -> None:
    """Print the SQL that defines the views.

    Paste it into the UI's query page, and then ask, for example:

    \b
      select text, stall from att_hotspot order by stall desc limit 10
    """
    from gpu2perfetto import sql

    click.echo(sql.views())


@program.command()
@click.argument("file", metavar="FILE.att", type=Path)
def dump(file: Path) -> None:
    """Print a raw stream's tokens: offset, cycle, name and fields.

    \b
    Example:
      gpu2perfetto dump 1234_567_shader_engine_0_1.att | grep WAVE_START
    """
    from gpu2perfetto.inputs.amd.sqtt import dump

    for line in dump.dump(file):
        print(line)


@program.command()
@PATHS
@flags.page_formats
@flags.redacting
@flags.reading
def report(paths: tuple[str, ...], form: str, top: int, **options: Any) -> None:
    """Say where the cycles went. Needs no trace_processor.

    \b
    Examples:
      gpu2perfetto report capture
      gpu2perfetto report capture --dispatch 5 --format markdown --redact > report.md
    """
    from gpu2perfetto.pipeline import reports
    from gpu2perfetto.pipeline.request import Request
    from gpu2perfetto.reports.report import sections

    request = Request.of(paths, options)
    with progress("Reading") as tick:
        found, problems = reports.report(replace(request, tick=tick))
    warn(problems)
    show({"captures": found}, [section for one in found for section in sections(one, top)], form)


@program.command()
@click.argument("before", metavar="A")
@click.argument("after", metavar="B")
@click.option("-o", "--output", metavar="OUT", type=Path, help="Also write both into one trace, starting together.")
@flags.page_formats
@flags.drawing
@flags.reading
def compare(before: str, after: str, output: Path | None, form: str, top: int, **options: Any) -> None:
    """Say what changed from capture A to capture B.

    \b
    Examples:
      gpu2perfetto compare before after
      gpu2perfetto compare before after --kernel gemm -o both.pftrace
    """
    from gpu2perfetto.pipeline import reports
    from gpu2perfetto.pipeline.request import Request
    from gpu2perfetto.reports.comparison import sections

    request = Request.of([before, after], options)
    with progress("Comparing") as tick:
        comparison, problems = reports.compare(replace(request, tick=tick), output)
    warn(problems)
    show(comparison, sections(comparison, top), form)
    if output:
        say(f"Wrote {output}", err=True)


@program.command("sql")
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


@program.command("open")
@click.argument("paths", metavar="TRACE-OR-PATH...", nargs=-1, required=True)
@click.option(
    "--ui", metavar="URL", default="https://ui.perfetto.dev", show_default=True, help="The Perfetto UI to use."
)
@click.option("--port", type=click.IntRange(0, 65535), default=9001, show_default=True, help="The port on loopback.")
@click.option("--no-browser", is_flag=True, help="Only print the link.")
@click.option(
    "--timeout", metavar="SECONDS", type=click.FloatRange(0, 86400), default=600, help="Give up after this long."
)
@click.option("-o", "--output", metavar="OUT", help="Keep the converted trace.")
@flags.drawing
@flags.reading
@flags.other_inputs
def open_command(
    paths: tuple[str, ...], ui: str, port: int, no_browser: bool, timeout: float, output: str | None, **options: Any
) -> None:
    """Open a trace in ui.perfetto.dev, converting first if need be.

    The trace goes from this machine straight to the browser, and is not uploaded.

    \b
    Examples:
      gpu2perfetto open capture.pftrace
      gpu2perfetto open capture --dispatch 5
    """
    import socket
    import webbrowser

    from gpu2perfetto.cli import viewer
    from gpu2perfetto.pipeline import conversion
    from gpu2perfetto.pipeline.request import Request

    request = Request.of(paths, options)
    with TemporaryDirectory(prefix="gpu2perfetto-") as scratch:
        trace = request.paths[0]
        if not viewer.is_trace(request.paths):
            trace = Path(output) if output else scratch / conversion.default_output(trace)
            with progress("Converting") as tick:
                warn(conversion.convert(replace(request, tick=tick), trace).result.problems)
        elif request.options.given or output:
            raise click.UsageError(f"{trace} is a trace already, so the options of convert do not apply")
        with viewer.OneFileServer(trace, ui, port) as server:
            remote = "SSH_CONNECTION" in os.environ or "SSH_TTY" in os.environ
            if remote:
                forward = f"{server.server_port}:{viewer.LOOPBACK}:{server.server_port}"
                say(f"On your own machine, forward the port: ssh -N -L {forward} {socket.gethostname()}")
            say(f"Open {server.link}")
            sys.stdout.flush()
            if not (remote or no_browser):
                Thread(target=webbrowser.open, args=[server.link], daemon=True).start()
            server.serve_once(timeout)
