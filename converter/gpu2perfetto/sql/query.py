"""Runs one query on a trace, with the views that it needs."""

import re
from collections import defaultdict
from pathlib import Path

from gpu2perfetto import sql
from gpu2perfetto.common.errors import Gpu2PerfettoError, UsageError
from gpu2perfetto.common.results import Problem
from gpu2perfetto.sql.engine import Engine, loaded
from gpu2perfetto.sql.loading import pieces_of
from gpu2perfetto.sql.result import QueryResult
from gpu2perfetto.sql.totals import needs_detail
from gpu2perfetto.version import FORMAT_VERSION

_FORMAT = "select max(cast(str_value as int)) from metadata where name = 'cr-gpu2perfetto_format_version'"
_CUTS = """select distinct c.view, p.message, p.count, p.dispatch, p.se
from _g2p_cut c join att_problem p on p.message = c.message order by p.slice_id, c.view"""
_NAMES = {"_g2p_sum": "the table of stored sums"}
_TEXTS_AND_COMMENTS = re.compile(r"'[^']*'|--[^\n]*|/\*.*?\*/", re.DOTALL)
_PERFETTO_TABLE = re.compile(r"\b(?:from|join)\s+(slice|counter|flow)\b")  # those that hold our events


def run_query(trace: Path, query: str) -> QueryResult:
    """`query` is SQL, or the name of a ready-made query."""
    text = _text_of(query, FORMAT_VERSION)
    problems: list[Problem] = []
    with loaded(trace, pieces_of(trace, needs_detail(text), problems)) as engine:
        ((version,),) = engine.rows(_FORMAT)
        if (version or 0) > FORMAT_VERSION:
            raise Gpu2PerfettoError(f"{trace}: was written by a newer gpu2perfetto; upgrade to read it")
        # Format 1 has some queries of its own. It marks no detail, so it was loaded whole.
        text = _text_of(query, version or FORMAT_VERSION)
        engine.ask(sql.views_for(f"{text}\n{_CUTS}"))
        problems += _cuts(engine, text)
        return QueryResult(*engine.ask(text), tuple(problems))


def _text_of(query: str, format_version: int) -> str:
    ready_made = sql.queries(format_version)
    if query not in ready_made and re.fullmatch(r"[\w-]*", query):
        raise UsageError(f"there is no ready-made query {query!r}; there are {', '.join(ready_made)}")
    return ready_made.get(query, query)


def _cuts(engine: Engine, query: str) -> list[Problem]:
    """A problem for each cut that a budget made in what the query reads."""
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
