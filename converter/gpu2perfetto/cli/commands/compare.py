"""The compare command."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from gpu2perfetto.cli import flags
from gpu2perfetto.cli.terminal import progress, say, show, warn


@click.command()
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
