"""Converts AMD thread traces, SmartPerf SDK data and Intel kernel statistics to Perfetto traces.

The names in `__all__` are the whole public interface. Every module of the package is private.
"""

import os
from typing import Any

from gpu2perfetto.errors import Gpu2PerfettoError
from gpu2perfetto.results import CaptureInfo, Conversion, Problem
from gpu2perfetto.version import VERSION as __version__

__all__ = ["CaptureInfo", "Conversion", "Gpu2PerfettoError", "Problem", "__version__", "convert", "info"]


def convert(*paths: str | os.PathLike[str], output: str | os.PathLike[str] | None = None, **options: Any) -> Conversion:
    """Write one trace of every input under the paths.

    The options are the flags of `gpu2perfetto convert`, as in `time="ns"`, `se="0,4-7"` or `max_size="25MB"`.
    `--from` is `from_`. An earlier file at `output` stays as it was unless the whole conversion succeeds.
    """
    from gpu2perfetto.pipeline import conversion, request

    return conversion.convert(request.Request.of(paths, options), output).result


def info(*paths: str | os.PathLike[str], **options: Any) -> list[CaptureInfo]:
    """The thread traces under the paths. The options are those of `convert` that choose and read input."""
    from gpu2perfetto.pipeline import info as listing
    from gpu2perfetto.pipeline import request

    return listing.survey(request.Request.of(paths, options)).captures
