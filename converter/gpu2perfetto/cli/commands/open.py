"""The open command."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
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
