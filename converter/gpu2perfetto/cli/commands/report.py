"""The report command."""

import sys
from dataclasses import replace
from typing import Any

import click

from gpu2perfetto.cli import flags
from gpu2perfetto.cli.terminal import progress, show, show_json, warn


@click.command()
@flags.PATHS
@flags.page_formats(None, "csv")
@click.option("--with-source", is_flag=True, help="Put the text of the source files into the HTML page.")
@flags.redacting
@flags.reading
def report(paths: tuple[str, ...], form: str, brief: bool, top: int | None, **options: Any) -> None:
    """Say whether the GPU is full, how fast the kernel is, what bounds it, and why.

    A path is a capture, or a trace that convert wrote. No trace_processor is needed.

    \b
    Examples:
      gpu2perfetto report capture
      gpu2perfetto report capture --top 10
      gpu2perfetto report sweep --brief
      gpu2perfetto report sweep --format csv > sweep.csv
      gpu2perfetto report capture --format html > report.html
      gpu2perfetto report capture --dispatch 5 --format markdown --redact > report.md
    """
    from gpu2perfetto.pipeline import reports
    from gpu2perfetto.pipeline.request import Request
    from gpu2perfetto.pipeline.source_text import asks_for_source
    from gpu2perfetto.reports import overview, sweep
    from gpu2perfetto.reports.json_form import as_json

    request = Request.of(paths, options)
    with_sources = form == "html" and not brief and asks_for_source(request.options)
    with progress("Reading") as tick:
        result, sources = reports.report(replace(request, tick=tick), with_sources)
    warn(result.problems)
    profiles, in_full = result.captures, flags.command_line("report", paths, request.options)
    if form == "json":
        show_json(overview.brief_json(profiles) | {"next": [in_full]} if brief else {"captures": as_json(profiles)})
    elif form == "csv":
        click.echo(sweep.sweep_csv(profiles).encode(), nl=False)
    elif form == "html" and not brief:
        from gpu2perfetto.reports.html import report_page

        sys.stdout.write(report_page(profiles, sources))
    elif brief:
        show([*overview.brief_sections(profiles), overview.next_section(in_full)], form)
    else:
        show(overview.full_sections(profiles, top), form)
