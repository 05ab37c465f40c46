"""The commands. Each imports what it needs only when it runs, so that `--help` and `views` start at once."""

import click

from gpu2perfetto.cli.commands import annotate, compare, convert, dump, export, info, open, record, report, sql
from gpu2perfetto.version import VERSION

COMMANDS = (
    record.record,
    convert.convert,
    info.info,
    sql.views,
    sql.sql_command,
    dump.dump,
    report.report,
    compare.compare,
    annotate.annotate,
    export.export,
    open.open_command,
)


@click.group(commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(VERSION, prog_name="gpu2perfetto")
def program() -> None:
    """Convert AMD thread traces and other GPU data to Perfetto traces.

    \b
    Examples:
      gpu2perfetto record -- python bench.py
      rocprofv3 --att -d capture -- ./app
      gpu2perfetto info capture
      gpu2perfetto convert capture
      gpu2perfetto open capture.pftrace
      gpu2perfetto report capture
    """
