"""Defines the compare command."""

import math
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gpu2perfetto.cli import flags
from gpu2perfetto.cli.terminal import complain, progress, say, show, show_json, warn
from gpu2perfetto.common.errors import UsageError
from gpu2perfetto.common.text import one_line

if TYPE_CHECKING:
    from gpu2perfetto.model.comparison import Comparison

EXIT_UNJUDGED, EXIT_SLOWER = 1, 3


def percentage(text: str) -> float:
    try:
        if 0 <= (value := float(text.removesuffix("%"))) < math.inf:
            return value
    except ValueError:
        pass
    raise ValueError("expected a percentage of 0 or more, as in 5 or 2.5%")


@click.command()
@click.argument("before", metavar="A")
@click.argument("after", metavar="[B]", required=False)
@click.option("-o", "--output", metavar="OUT", type=Path, help="Also write both into one trace, starting together.")
@click.option(
    "--fail-above",
    metavar="PERCENT",
    type=percentage,
    help="Exit with 3 if a kernel of B is slower by more than this, and with 1 if one cannot be judged.",
)
@flags.page_formats(top=10)
@flags.drawing
@flags.reading
def compare(
    before: str,
    after: str | None,
    output: Path | None,
    fail_above: float | None,
    form: str,
    brief: bool,
    top: int,
    **options: Any,
) -> None:
    """Say how much faster or slower B is than A, and why.

    Each side is a capture, a folder of several dispatches or ranks, or a trace that convert wrote. A trace from
    compare -o has both sides, so it needs no B.

    \b
    Examples:
      gpu2perfetto compare before after
      gpu2perfetto compare before after --brief --fail-above 5
      gpu2perfetto compare before after --kernel gemm -o both.pftrace
      gpu2perfetto compare both.pftrace
    """
    from gpu2perfetto.pipeline import reports
    from gpu2perfetto.pipeline.request import Request

    if after is None and output:
        raise UsageError("-o needs both A and B")
    paths = [before] if after is None else [before, after]
    with progress("Comparing") as tick:
        request = replace(Request.of(paths, options), tick=tick)
        if after is None:
            comparison = reports.compare_trace(request)
        else:
            comparison = reports.compare(request, [Path(before)], [Path(after)], output)
    warn(comparison.problems)
    _show(comparison, form, top, flags.command_line("compare", paths, request.options) if brief else None)
    if output:
        say(f"Wrote {output}", err=True)
    if fail_above is not None:
        _gate(comparison, fail_above)


def _show(comparison: "Comparison", form: str, top: int, in_full: str | None) -> None:
    """Prints the comparison. It is brief if `in_full` is given, which is the command that shows the rest."""
    from gpu2perfetto.reports.comparison import forms

    if form == "json":
        show_json(forms.brief_json(comparison, in_full) if in_full else forms.full_json(comparison))
    elif form == "html" and not in_full:
        from gpu2perfetto.reports.html import comparison_page

        sys.stdout.write(comparison_page(comparison))
    else:
        show(forms.brief_sections(comparison, in_full) if in_full else forms.full_sections(comparison, top), form)


def _gate(comparison: "Comparison", limit: float) -> None:
    """Exits with 3 if B is slower than the limit allows, and else with 1 if anything could not be judged."""
    from gpu2perfetto.reports.comparison import gate

    sys.stdout.flush()
    slower = list(gate.regressions(comparison, limit / 100))
    unjudged = [f"--fail-above cannot judge {what}" for what in gate.unjudged(comparison, limit / 100)]
    for message in (*slower, *unjudged):
        complain("error", one_line(message))
    if slower or unjudged:
        raise click.exceptions.Exit(EXIT_SLOWER if slower else EXIT_UNJUDGED)
