"""The info command."""

from dataclasses import replace
from typing import Any

import click

from gpu2perfetto.cli import flags
from gpu2perfetto.cli.terminal import progress, say, warn


@click.command()
@flags.PATHS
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
    from gpu2perfetto.pipeline.info import survey
    from gpu2perfetto.pipeline.request import Request

    request = Request.of(paths, options)
    with progress("Reading") as tick:
        surveyed = survey(replace(request, tick=tick))
    warn([*surveyed.problems, *(problem for capture in surveyed.captures for problem in capture.problems)], True)
    for line in info_json(surveyed).splitlines() if as_json else info_lines(surveyed):
        say(line)
