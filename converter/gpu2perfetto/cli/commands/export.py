"""The export command."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from gpu2perfetto.cli import flags
from gpu2perfetto.cli.terminal import progress, say, warn


@click.command()
@flags.PATHS
@click.option("-o", "--output", metavar="FOLDER", type=Path, required=True, help="Where to write the files.")
@flags.redacting
@flags.reading
def export(paths: tuple[str, ...], output: Path, **options: Any) -> None:
    """Write each att_* view as a Parquet file.

    It has no budget, and needs no trace_processor. It needs pyarrow: pip install pyarrow

    \b
    Examples:
      gpu2perfetto export capture -o tables
      duckdb -c "select text, sum(stall) from 'tables/att_instruction.parquet' group by all"
    """
    from gpu2perfetto.pipeline import export as exporting
    from gpu2perfetto.pipeline.request import Request
    from gpu2perfetto.reports.tables import plain_table

    request = Request.of(paths, options)
    with progress("Exporting") as tick:
        written = exporting.export(replace(request, tick=tick), output)
    warn(written.problems)
    for line in plain_table(["rows", "file"], [[f"{rows:,}", str(path)] for path, rows in written.rows.items()]):
        say(line)
