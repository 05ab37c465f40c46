"""Converts GPU traces to Perfetto traces, and says why a kernel is slow.

The names in `__all__` are the whole public interface. Every module of the package is private. A keyword is the name of
the command's flag with underscores, as in `se="0,4-7"` or `max_size="25MB"`, and `--from` is `from_`.
"""

import os
from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from gpu2perfetto.common.errors import Gpu2PerfettoError
from gpu2perfetto.common.keywords import CompareKeywords, ConvertKeywords, InfoKeywords, Paths, ReadingKeywords
from gpu2perfetto.common.results import CaptureInfo, Conversion, Problem
from gpu2perfetto.version import VERSION as __version__

if TYPE_CHECKING:
    import pyarrow

    from gpu2perfetto.model.comparison import Comparison
    from gpu2perfetto.model.profile import Profile
    from gpu2perfetto.model.report import Report
    from gpu2perfetto.pipeline.request import Request
    from gpu2perfetto.sql.result import QueryResult

__all__ = [
    "CaptureInfo",
    "Comparison",
    "Conversion",
    "Gpu2PerfettoError",
    "Problem",
    "Profile",
    "QueryResult",
    "Report",
    "__version__",
    "compare",
    "convert",
    "info",
    "query",
    "report",
    "tables",
]

# These classes are imported when they are asked for, so that every command starts at once.
_MODULES = {
    "Comparison": "model.comparison",
    "Profile": "model.profile",
    "QueryResult": "sql.result",
    "Report": "model.report",
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def convert(
    *paths: Paths, output: str | os.PathLike[str] | None = None, **options: Unpack[ConvertKeywords]
) -> Conversion:
    """Write one trace of every input under the paths.

    An earlier file at `output` stays as it was unless the whole conversion succeeds.
    """
    from gpu2perfetto.pipeline import conversion

    return conversion.convert(_request(paths, options, ConvertKeywords), output).result


def info(*paths: Paths, **options: Unpack[InfoKeywords]) -> list[CaptureInfo]:
    """The thread traces under the paths."""
    from gpu2perfetto.pipeline.info import survey

    request = _request(paths, options, InfoKeywords)
    return request.options.redaction.tree(survey(request).captures)


def report(*paths: Paths, **options: Unpack[ReadingKeywords]) -> "Report":
    """What bounds each capture under the paths, and why. A path may also be a trace that `convert` wrote."""
    from gpu2perfetto.common.display import with_records
    from gpu2perfetto.pipeline import reports

    result, _ = reports.report(_request(paths, options, ReadingKeywords))
    return with_records(result)


def compare(
    a: Paths,
    b: Paths | None = None,
    *,
    output: str | os.PathLike[str] | None = None,
    **options: Unpack[CompareKeywords],
) -> "Comparison":
    """How much faster or slower B is than A, and why. A side is one path or a list of them.

    With an `output`, both sides are also written into one trace, starting together. That trace can be given alone.
    """
    from gpu2perfetto.common.display import with_records
    from gpu2perfetto.common.options import flat_paths
    from gpu2perfetto.pipeline import reports

    if b is None and output is None:
        return with_records(reports.compare_trace(_request([a], options, CompareKeywords)))
    before, after = flat_paths([a]), flat_paths([b])
    request = _request([before, after], options, CompareKeywords)
    return with_records(reports.compare(request, before, after, None if output is None else Path(output)))


def query(trace: str | os.PathLike[str], sql: str, **options: Unpack[ConvertKeywords]) -> "QueryResult":
    """Run SQL, or a ready-made query by its name, with the views loaded. It starts a trace_processor.

    In place of a trace it takes a capture, which is converted first, with the options.
    """
    from gpu2perfetto.common.options import refuse_unknown
    from gpu2perfetto.sql.query import run_query

    refuse_unknown(options, ConvertKeywords.__optional_keys__)
    return run_query(Path(trace), sql, **options)


def tables(*paths: Paths, **options: Unpack[ReadingKeywords]) -> "dict[str, pyarrow.Table]":
    """Each `att_*` view as an Arrow table, straight from the captures and with no budget. It needs pyarrow."""
    from gpu2perfetto.pipeline import export

    return export.tables(_request(paths, options, ReadingKeywords))


def _request(paths: Iterable[Paths], options: Mapping[str, object], keywords: Any) -> "Request":
    from gpu2perfetto.common.options import refuse_unknown
    from gpu2perfetto.pipeline.request import Request

    refuse_unknown(options, keywords.__optional_keys__)
    return Request.of(paths, dict(options))
