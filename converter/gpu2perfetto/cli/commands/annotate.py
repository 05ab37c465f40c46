"""The annotate command."""

import os
import re
from dataclasses import replace
from typing import Any

import click

from gpu2perfetto.cli import flags
from gpu2perfetto.cli.terminal import progress, say, show_json, warn
from gpu2perfetto.common.errors import UsageError

MAIN_LOOP = "main"
_PC = re.compile(r"(?P<decimal>[0-9]{1,20})|(?:0x)?(?P<hexadecimal>[0-9a-f]{1,16})", re.IGNORECASE)


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1)
@click.option(
    "--loop",
    metavar="[PC]",
    is_flag=False,
    flag_value=MAIN_LOOP,
    help="Only the main loop, or the innermost loop around this pc.",
)
@click.option("--around", metavar="PC", help="Only the instructions near this pc, as in 0x1a2c.")
@click.option(
    "--context", metavar="N", type=click.IntRange(0), default=20, help="Instructions on each side. Default: 20."
)
@click.option("--source", is_flag=True, help="The source with a cost on each line, in place of the instructions.")
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text", help="Default: text.")
@click.option("--json", "form", flag_value="json", help="The same as --format json.")
@flags.redacting
@flags.reading
def annotate(
    paths: tuple[str, ...], loop: str | None, around: str | None, context: int, source: bool, form: str, **options: Any
) -> None:
    """List the code with its costs, from a capture or a trace.

    \b
    Examples:
      gpu2perfetto annotate capture --loop
      gpu2perfetto annotate capture --around 0x1a2c
      gpu2perfetto annotate capture --source --source-root src
    """
    from gpu2perfetto.pipeline.annotation import Part, annotations
    from gpu2perfetto.pipeline.request import Request
    from gpu2perfetto.reports.listing_text import annotated

    if loop and os.path.exists(loop) and not (paths and (loop == MAIN_LOOP or _PC.fullmatch(loop))):
        paths, loop = (loop, *paths), MAIN_LOOP  # as in `annotate --loop capture`
    if loop is not None and around is not None:
        raise UsageError("--loop and --around each choose a part of the code, so give only one")
    loop_pc = None if loop == MAIN_LOOP else _pc("--loop", loop)
    part = Part(loop is not None, loop_pc, _pc("--around", around), context, source)
    with progress("Reading") as tick:
        chosen, problems = annotations(replace(Request.of(paths, options), tick=tick), part)
    warn(problems)
    if form == "json":
        show_json({"captures": [listing.as_json(rows, source) for listing, rows in chosen]})
        return
    for number, (listing, rows) in enumerate(chosen):
        for line in [""] * (number > 0) + list(annotated(listing, rows, source)):
            say(line)


def _pc(flag: str, text: str | None) -> int | None:
    """A listing shows a pc in hexadecimal, and JSON in decimal."""
    if text is None:
        return None
    if not (match := _PC.fullmatch(text.strip())):
        raise UsageError(f"{flag} {text}: expected the pc of an instruction, as in 0x1a2c")
    return int(match["decimal"]) if match["decimal"] else int(match["hexadecimal"], 16)
