"""The dump command."""

from pathlib import Path

import click


@click.command()
@click.argument("file", metavar="FILE.att", type=Path)
def dump(file: Path) -> None:
    """Print a raw stream's tokens: offset, cycle, name and fields.

    \b
    Example:
      gpu2perfetto dump 1234_567_shader_engine_0_1.att | grep WAVE_START
    """
    from gpu2perfetto.inputs.amd.sqtt import dump

    for line in dump.dump(file):
        print(line)
