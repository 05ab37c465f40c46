"""The record command."""

import shlex
from functools import partial
from pathlib import Path

import click

from gpu2perfetto.cli.terminal import complain, say, show, show_json, warn
from gpu2perfetto.common.options import Options


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("program", metavar="-- APP [ARG...]", nargs=-1, required=True, type=click.UNPROCESSED)
@click.option("-o", "--output", metavar="FOLDER", help="A new folder. Default: recording-1, recording-2 and so on.")
@click.option("--kernel", metavar="REGEX", help="The kernel to trace. Default: your own that takes most time.")
@click.option("--launch", metavar="N", type=click.IntRange(1), help="Which launch of it, from 1. Default: a warm one.")
@click.option("--counters", is_flag=True, help="Also measure L2 hits, memory traffic and LDS conflicts.")
@click.option("--dry-run", is_flag=True, help="Print the commands, and run nothing.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def record(
    program: tuple[str, ...],
    output: str | None,
    kernel: str | None,
    launch: int | None,
    counters: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Run a program under rocprofv3, and say what bounds its costliest kernel.

    The program runs several times, with its output on stderr. It needs an AMD GPU, and ROCm 7.0 or later.

    \b
    Examples:
      gpu2perfetto record -- python bench.py
      gpu2perfetto record -o before --kernel gemm --counters -- ./app --size 4096
    """
    from gpu2perfetto.record import RecordingRuns, unused_folder
    from gpu2perfetto.reports import overview

    folder, pattern = Path(output) if output else unused_folder(), Options.parse({"kernel": kernel}).kernel
    runs = RecordingRuns(program, folder, pattern, launch, counters, partial(say, err=True))
    if dry_run:
        _show_plan(runs.planned_commands(), as_json)
        return
    recorded = runs.record()
    warn(recorded.problems)
    for warning in runs.warnings:
        complain("warning", warning)
    trace = shlex.quote(str(recorded.trace))
    deeper = [f"gpu2perfetto {command} {trace}" for command in ("report", "annotate", "open")]
    if as_json:
        traced = recorded.launch
        choice = {"launch": traced.number, "launches": traced.count, "text": recorded.text}
        places = {"folder": str(folder), "trace": str(recorded.trace)}
        warnings = [*dict.fromkeys(problem.message for problem in recorded.problems), *runs.warnings]
        brief = overview.brief_json([recorded.profile])
        show_json({**places, "choice": choice, **brief, "warnings": warnings, "next": deeper})
        return
    say(recorded.text)
    say()
    show(overview.brief_sections([recorded.profile]), "text")
    say()
    say(f"Wrote {recorded.trace}. For the whole report, the listing and the timeline:")
    for command in deeper:
        say(f"  {command}")


def _show_plan(commands: list[str], as_json: bool) -> None:
    if as_json:
        show_json({"commands": commands})
        return
    say("# The first run decides KERNEL and LAUNCH. The other settings depend on the GPU; these are for an MI300X.")
    for command in commands:
        say(command)
