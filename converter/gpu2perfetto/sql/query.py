"""The sql command."""

import csv
import io
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpu2perfetto import sql
from gpu2perfetto.errors import Gpu2PerfettoError, UsageError
from gpu2perfetto.inputs.files import file_at
from gpu2perfetto.reports.tables import plain_table
from gpu2perfetto.version import FORMAT_VERSION

SETTING = "GPU2PERFETTO_TRACE_PROCESSOR"
_ADVICE = f"set {SETTING} to a trace_processor_shell (v52 or later), from https://github.com/google/perfetto/releases"
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_FORMAT = "select max(cast(str_value as int)) as version from metadata where name = 'cr-gpu2perfetto_format_version'"


@dataclass(frozen=True)
class Answer:
    columns: list[str]
    rows: list[list[Any]]

    def table(self) -> list[str]:
        return plain_table(
            self.columns, [[_shown(*cell) for cell in zip(self.columns, row, strict=True)] for row in self.rows]
        )

    def csv(self) -> str:
        """A spreadsheet would run text that begins like a formula, so that gets an apostrophe in front."""
        text = io.StringIO()
        rows = (
            [f"'{v}" if isinstance(v, str) and _FORMULA.match(v) else v for v in row]
            for row in [self.columns, *self.rows]
        )
        csv.writer(text).writerows(rows)
        return text.getvalue()

    def json(self) -> str:
        return json.dumps([dict(zip(self.columns, row, strict=True)) for row in self.rows], indent=2)


def _shown(column: str, value: object) -> str:
    if isinstance(value, int) and (column == "pc" or column.endswith("_pc")):
        return hex(value)
    return "" if value is None else str(round(value, 3) if isinstance(value, float) else value)


def ask(trace: Path, query: str) -> Answer:
    from perfetto.trace_processor import TraceProcessorException

    named = sql.queries()
    if query not in named and re.fullmatch(r"[\w-]*", query):
        raise UsageError(f"there is no ready-made query {query!r}; there are {', '.join(named)}")
    text = named.get(query, query)
    with _loaded(trace) as processor:
        try:
            if (next(processor.query(_FORMAT)).version or 0) > FORMAT_VERSION:
                raise Gpu2PerfettoError(f"{trace}: was written by a newer gpu2perfetto; upgrade to read it")
            if needed := sql.views_for(text):
                processor.query(needed)
            result = processor.query(text)
        except TraceProcessorException as error:
            cause = str(error).removeprefix("Traceback (most recent call last):\n")
            raise Gpu2PerfettoError(f"the query failed:\n{cause}") from None
        columns = list(result.column_names)
        return Answer(columns, [[_plain(getattr(row, column)) for column in columns] for row in result])


def _plain(value: object) -> object:
    return value.hex() if isinstance(value, bytes) else value


@contextmanager
def _loaded(trace: Path) -> Iterator[Any]:
    from perfetto.trace_processor import TraceProcessor, TraceProcessorConfig

    if trace.is_dir() or trace.suffix == ".att":
        raise Gpu2PerfettoError(f"{trace}: is not a trace; make one with gpu2perfetto convert")
    if not file_at(trace).head:
        raise Gpu2PerfettoError(f"{trace}: is empty")
    program = _trace_processor()
    with ExitStack() as stack:
        try:
            with trace.open("rb") as data:
                processor = stack.enter_context(
                    TraceProcessor(trace=data, config=TraceProcessorConfig(bin_path=program))
                )
        except Exception as error:  # the perfetto package raises all kinds
            raise Gpu2PerfettoError(f"{trace}: trace_processor could not load it: {error}") from None
        yield processor


def _trace_processor() -> str:
    from perfetto.trace_processor.platform import PlatformDelegate

    named = os.environ.get(SETTING)
    try:
        with redirect_stdout(sys.stderr):
            program = (shutil.which(named) or named) if named else str(PlatformDelegate().get_shell_path(None))
        subprocess.run([program, "--version"], check=True, capture_output=True)
    except Exception as error:  # the download fails in many ways
        what = f"{named} cannot be run" if named else "trace_processor could not be downloaded"
        raise Gpu2PerfettoError(f"{what} ({error}); {_ADVICE}") from None
    return program
