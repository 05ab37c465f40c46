"""The convert command."""

import shlex
from dataclasses import replace
from typing import Any

import click

from gpu2perfetto.cli import flags
from gpu2perfetto.cli.terminal import complain, progress, say, warn


@click.command()
@flags.PATHS
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    help="Default: the first path's name with .pftrace, in the current folder, and with a number if that is taken.",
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
    if kept := outcome.kept:
        others = f", as are {len(kept) - 1:,} more" if len(kept) > 1 else ""
        complain("warning", f"{kept[0]}: is not known to be a trace of this input, so it is kept{others}; see -o")
    for line in conversion_lines(outcome):
        say(line)
    say(f"Open it at https://ui.perfetto.dev, or with: gpu2perfetto open {shlex.quote(str(outcome.result.output))}")
