"""Writes the command that goes deeper than a brief answer."""

import shlex
from collections.abc import Sequence

from gpu2perfetto.common.options import Options, flag_of


def command_line(command: str, paths: Sequence[str], options: Options) -> str:
    """Repeats the user's paths and options for another command, quoted for a shell. --redact hides the paths."""
    words = ["gpu2perfetto", command]
    for path in paths:
        words.append("PATH" if options.redaction.active else f"./{path}" if path.startswith("-") else path)
    for name, text in options.given:
        words += filter(None, [flag_of(name), options.redaction.option(name, text) if text else ""])
    return shlex.join(words)
