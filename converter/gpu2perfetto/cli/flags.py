"""The options that several commands share, and how they are written back. `options.py` checks their values."""

import shlex
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from gpu2perfetto.common.options import DEFAULT_MAX_SLICES, TRACK_KINDS, Options, flag_of

F = TypeVar("F", bound=Callable[..., Any])

PATHS = click.argument("paths", metavar="PATH...", nargs=-1, required=True)


def _together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def reading(command: F) -> F:
    option = click.option
    return _together(
        option(
            "--from",
            "from_",
            metavar="decoded|raw",
            help="The form to read where a dispatch has both. Default: decoded, if complete.",
        ),
        option(
            "--code-object",
            metavar="FILE[@ADDRESS]",
            multiple=True,
            help="A code object from elsewhere, and its load address if the stream has none. Repeatable.",
        ),
        option("--objdump", metavar="PROGRAM", help="The llvm-objdump that gives instruction text."),
        option("--gpu", metavar="NAME", help="The product or chip, as in MI300X or gfx942, if no file names it."),
        option(
            "--derive",
            metavar="NAME=EXPRESSION",
            multiple=True,
            help="A counter computed from the hardware counters. Repeatable.",
        ),
        option(
            "--region",
            metavar="NAME=WHERE",
            multiple=True,
            help="Name a part of the kernel by FILE:LINE-LINE, 0xPC-0xPC or a function, with commas. Repeatable.",
        ),
        option("--source-root", metavar="FOLDER", multiple=True, help="Where else to find source files. Repeatable."),
        option("--marker-names", metavar="FILE", help="Marker names, in rows such as U:1:load."),
        option("--numeric-markers", is_flag=True, help="Read shaderdata with no names as markers #1, #2, ..."),
        option("--dispatch", metavar="N,N-N", help="Keep these dispatches."),
        option("--kernel", metavar="REGEX", help="Keep the kernels whose name, mangled or not, matches."),
        option("--se", metavar="N,N-N", help="Keep these shader engines."),
        option("--cu", metavar="N,N-N", help="Keep these CUs; from gfx10, 128 x shader array + WGP."),
        option("--simd", metavar="N,N-N", help="Keep these SIMDs."),
        option("--range", metavar="BEGIN:END", help="Keep what overlaps these cycles, counted from the first wave."),
        option("--jobs", "-j", metavar="N", type=int, help="Cores to use. Default: all."),
        option("--strict", is_flag=True, help="Fail on partial data."),
    )(command)


def other_inputs(command: F) -> F:
    return _together(
        click.option(
            "--plugin", metavar="NAME", multiple=True, help="A further SmartPerf plugin that writes SDK data."
        ),
        click.option("--sdk-payload", is_flag=True, help="The named files are bare SmartPerf SDK messages."),
    )(command)


def redacting(command: F) -> F:
    return click.option("--redact", is_flag=True, help="Leave out folders, host and user names, and command lines.")(
        command
    )


def drawing(command: F) -> F:
    option = click.option
    return _together(
        option(
            "--time",
            metavar="cycles|ns",
            help="The ruler. Default: 1 ns is 1 cycle, unless other inputs are in real time.",
        ),
        option("--offset", metavar="TIME", help="Shift merged timelines, as in -250us."),
        option(
            "--tracks",
            metavar="KIND,...",
            help=f"Draw only these of {', '.join(TRACK_KINDS)}; or all but some, as in --tracks=-pipes,-waits.",
        ),
        option("--lane-addresses", is_flag=True, help="Give address traces the address of each lane."),
        option("--with-source", is_flag=True, help="Put the text of the source files into the trace."),
        option(
            "--compression", metavar="deflate|zstd", help="Default: deflate. zstd is smaller, and needs Perfetto v58."
        ),
        option("--max-size", metavar="SIZE", help="Stay within this size, as in 25MB."),
        option("--max-slices", metavar="N", help=f"Stay within this many slices. Default: {DEFAULT_MAX_SLICES:,}."),
        option("--all", is_flag=True, help="Lift the budgets."),
        redacting,
    )(command)


def page_formats(top: int | None, *further_forms: str) -> Callable[[F], F]:
    """Make the options for a page's form and length. Without a default `top`, only --top brings the long tables."""
    forms = click.Choice(["text", "markdown", "json", "html", *further_forms])
    rows = f"Rows in a table. Default: {top}." if top else "Show the other tables too, with this many rows in each."
    return _together(
        click.option("--format", "form", type=forms, default="text", help="Default: text. JSON has every row."),
        click.option("--json", "form", flag_value="json", help="The same as --format json."),
        click.option("--brief", is_flag=True, help="Only the first answers and causes; of many, one row for each."),
        click.option("--top", metavar="N", type=click.IntRange(1), default=top, help=rows),
    )


def command_line(command: str, paths: Sequence[str], options: Options) -> str:
    """Repeats the user's paths and options for another command, quoted for a shell. --redact hides the paths."""
    words = ["gpu2perfetto", command]
    for path in paths:
        words.append("PATH" if options.redaction.active else f"./{path}" if path.startswith("-") else path)
    for name, text in options.given:
        words += filter(None, [flag_of(name), options.redaction.option(name, text) if text else ""])
    return shlex.join(words)
