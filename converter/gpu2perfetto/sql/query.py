"""Runs one query on a trace or a capture, with the views that it needs."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gpu2perfetto import sql
from gpu2perfetto.common.errors import Gpu2PerfettoError, UsageError
from gpu2perfetto.common.results import Problem
from gpu2perfetto.pipeline.conversion import convert
from gpu2perfetto.pipeline.request import Request
from gpu2perfetto.sql.engine import Engine, loaded
from gpu2perfetto.sql.loading import bytes_to_load, is_loadable, needs_detail
from gpu2perfetto.sql.result import QueryResult
from gpu2perfetto.version import FORMAT_VERSION

_FORMAT = "select max(cast(str_value as int)) from metadata where name = 'cr-gpu2perfetto_format_version'"
_CUTS = """select distinct c.view, p.message, p.count, p.dispatch, p.se
from _g2p_cut c join att_problem p on p.message = c.message order by p.slice_id, c.view"""
_NAMES = {"_g2p_sum": "the table of stored sums"}
_TEXTS_AND_COMMENTS = re.compile(r"'[^']*'|--[^\n]*|/\*.*?\*/", re.DOTALL)
_PERFETTO_TABLE = re.compile(r"\b(?:from|join)\s+(slice|counter|flow)\b")  # those that hold our events


def run_query(path: Path, query: str, **options: Any) -> QueryResult:
    """Run SQL, or a ready-made query by its name. Anything but a trace is converted first, into a temporary file."""
    request, text = Request.of([path], options), _text_of(query, FORMAT_VERSION)
    if is_loadable(path):
        if request.options.given:
            raise UsageError(f"{path} is a trace already, so the options of convert do not apply")
        return _answer(path, query, needs_detail(text))
    with TemporaryDirectory(prefix="gpu2perfetto-") as folder:
        conversion = convert(request, Path(folder, "converted.pftrace")).result
        result = _answer(conversion.outputs[0], query, needs_detail(text))
    # The answer has its own word on what a budget left out, if that concerns it.
    problems = [problem for problem in conversion.problems if problem.kind != "budget"]
    return replace(result, problems=(*problems, *result.problems))


def _answer(trace: Path, query: str, with_detail: bool) -> QueryResult:
    problems: list[Problem] = []
    with loaded(trace, bytes_to_load(trace, with_detail, problems)) as engine:
        ((version,),) = engine.rows(_FORMAT)
        if (version or 0) > FORMAT_VERSION:
            raise Gpu2PerfettoError(f"{trace}: was written by a newer gpu2perfetto; upgrade to read it")
        # An earlier format's query may need the detail after all. Format 1 marks none, so it was loaded whole.
        text = _text_of(query, version or FORMAT_VERSION)
        if with_detail or version == 1 or not needs_detail(text):
            engine.ask(sql.views_for(f"{text}\n{_CUTS}"))
            problems += _cuts(engine, text)
            return QueryResult(*engine.ask(text), tuple(problems))
    return _answer(trace, query, with_detail=True)


def _text_of(query: str, format_version: int) -> str:
    ready_made = sql.queries(format_version)
    if query not in ready_made and re.fullmatch(r"[\w-]*", query):
        raise UsageError(f"there is no ready-made query {query!r}; there are {', '.join(ready_made)}")
    return ready_made.get(query, query)


def _cuts(engine: Engine, query: str) -> list[Problem]:
    """Make a problem of each cut that a budget made in what the query reads."""
    code = _TEXTS_AND_COMMENTS.sub(" ", query).lower()
    words, perfetto_table = set(re.findall(r"\w+", code)), _PERFETTO_TABLE.search(code)
    cut_views: defaultdict[tuple[str, int, int | None, int | None], list[str]] = defaultdict(list)
    for view, message, count, dispatch, se in engine.rows(_CUTS):
        if view in words or perfetto_table:
            cut_views[message, count, dispatch, se] += [_NAMES.get(view, view)] if view in words else []
    return [
        Problem("budget", f"{_lack(views)}: the conversion {message}", count, False, dispatch, se)
        for (message, count, dispatch, se), views in cut_views.items()
    ]


def _lack(views: list[str]) -> str:
    return f"{' and '.join(views) or 'the trace'} {'lack' if len(views) > 1 else 'lacks'} rows"
