"""Converts AMD thread traces, SmartPerf SDK data and Intel kernel statistics to Perfetto traces.

The names in `__all__` are the whole public interface. Every module of the package is private.
"""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Unpack

from gpu2perfetto.errors import Gpu2PerfettoError
from gpu2perfetto.keywords import ConvertKeywords, InfoKeywords, Paths
from gpu2perfetto.results import CaptureInfo, Conversion, Problem
from gpu2perfetto.version import VERSION as __version__

if TYPE_CHECKING:
    from gpu2perfetto.pipeline.request import Request

__all__ = ["CaptureInfo", "Conversion", "Gpu2PerfettoError", "Problem", "__version__", "convert", "info"]


def convert(
    *paths: Paths, output: str | os.PathLike[str] | None = None, **options: Unpack[ConvertKeywords]
) -> Conversion:
    """Write one trace of every input under the paths.

    The options are the flags of `gpu2perfetto convert`, as in `time="ns"`, `se="0,4-7"` or `max_size="25MB"`.
    `--from` is `from_`. An earlier file at `output` stays as it was unless the whole conversion succeeds.
    """
    from gpu2perfetto.pipeline import conversion

    return conversion.convert(_request(paths, options), output).result


def info(*paths: Paths, **options: Unpack[InfoKeywords]) -> list[CaptureInfo]:
    """The thread traces under the paths. The options are those of `convert` that choose and read input."""
    from gpu2perfetto.pipeline import info as listing

    return listing.survey(_request(paths, options)).captures


def _request(paths: Iterable[Paths], options: Mapping[str, object]) -> "Request":
    from gpu2perfetto.options import flat_paths
    from gpu2perfetto.pipeline.request import Request

    return Request.of(flat_paths(paths), dict(options))
