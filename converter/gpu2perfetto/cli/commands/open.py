"""Defines the open command."""

import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from threading import Thread
from typing import Any

import click

from gpu2perfetto.cli import flags
from gpu2perfetto.cli.terminal import progress, say, warn


@click.command("open")
@click.argument("paths", metavar="TRACE-OR-PATH...", nargs=-1, required=True)
@click.option(
    "--ui", metavar="URL", default="https://ui.perfetto.dev", show_default=True, help="The Perfetto UI to use."
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=9001,
    help="The port on loopback. Default: 9001, the only one that ui.perfetto.dev may fetch from.",
)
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

    The trace goes from this machine straight to the browser, and is not uploaded. If the browser does not fetch it,
    the trace is kept, to be dropped on the page.

    \b
    Examples:
      gpu2perfetto open capture.pftrace
      gpu2perfetto open capture --dispatch 5
    """
    from gpu2perfetto.cli import viewer
    from gpu2perfetto.pipeline import conversion
    from gpu2perfetto.pipeline.request import Request

    request = Request.of(paths, options)
    trace, needs_converting = request.paths[0], not viewer.is_trace(request.paths)
    if not needs_converting and (request.options.given or output):
        raise click.UsageError(f"{trace} is a trace already, so the options of convert do not apply")
    with viewer.OneFileServer(ui, port) as server:
        scratch = Path(mkdtemp(prefix="gpu2perfetto-"))
        try:
            if needs_converting:
                trace = Path(output) if output else scratch / conversion.default_output(trace)
                with progress("Converting") as tick:
                    warn(conversion.convert(replace(request, tick=tick), trace).result.problems)
            _show_link(server.offer(trace), server.server_port, not no_browser)
            server.serve_once(timeout)
        finally:
            if not (server.told_to_drop and trace.parent == scratch):
                shutil.rmtree(scratch, ignore_errors=True)


def _show_link(link: str, port: int, in_browser: bool) -> None:
    import socket
    import webbrowser

    from gpu2perfetto.cli.viewer import LOOPBACK

    remote = "SSH_CONNECTION" in os.environ or "SSH_TTY" in os.environ
    if remote:
        say(f"On your own machine, forward the port: ssh -N -L {port}:{LOOPBACK}:{port} {socket.gethostname()}")
    say(f"Open {link}")
    sys.stdout.flush()
    if in_browser and not remote:
        Thread(target=webbrowser.open, args=[link], daemon=True).start()
