"""The report command."""

import sys
from dataclasses import replace
from typing import Any

import click

from gpu2perfetto.cli import flags
from gpu2perfetto.cli.terminal import progress, show, show_json, warn


@click.command()
@flags.PATHS
@flags.page_formats(top=5)
@click.option("--with-source", is_flag=True, help="Put the text of the source files into the HTML page.")
@flags.redacting
@flags.reading
def report(paths: tuple[str, ...], form: str, brief: bool, top: int, **options: Any) -> None:
    """Say what bounds the kernel, and why. Needs no trace_processor.

    A path is a capture, or a trace that convert wrote.

    \b
    Examples:
      gpu2perfetto report capture
      gpu2perfetto report sweep --brief
      gpu2perfetto report capture --format html > report.html
      gpu2perfetto report capture --dispatch 5 --format markdown --redact > report.md
    """
    from gpu2perfetto.pipeline import reports
    from gpu2perfetto.pipeline.request import Request
    from gpu2perfetto.pipeline.source_text import asks_for_source
    from gpu2perfetto.reports import overview
    from gpu2perfetto.reports.json_form import as_json

    request = Request.of(paths, options)
    with_sources = form == "html" and not brief and asks_for_source(request.options)
    with progress("Reading") as tick:
        result, sources = reports.report(replace(request, tick=tick), with_sources)
    warn(result.problems)
    profiles = result.captures
    if form == "json":
        show_json(overview.brief_json(profiles) if brief else {"captures": as_json(profiles)})
    elif form == "html" and not brief:
        from gpu2perfetto.reports.html import report_page

        sys.stdout.write(report_page(profiles, sources))
    else:
        show(overview.brief_sections(profiles) if brief else overview.full_sections(profiles, top), form)
