"""The report command."""

from dataclasses import replace
from typing import Any

import click

from gpu2perfetto.cli import flags
from gpu2perfetto.cli.terminal import progress, show, warn


@click.command()
@flags.PATHS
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
