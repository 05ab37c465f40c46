"""Starts Perfetto's trace_processor on a trace, and asks it for rows."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from perfetto.trace_processor import TraceProcessor, TraceProcessorConfig, TraceProcessorException
from perfetto.trace_processor.platform import PlatformDelegate

from gpu2perfetto.common.errors import Gpu2PerfettoError

SETTING = "GPU2PERFETTO_TRACE_PROCESSOR"
_NO_PROXY = "no_proxy"  # urllib prefers it to NO_PROXY
_ADVICE = f"set {SETTING} to a trace_processor_shell (v52 or later), from https://github.com/google/perfetto/releases"


class Engine:
    """An engine is a trace_processor that has loaded a trace."""

    def __init__(self, processor: Any) -> None:
        self._processor = processor

    def ask(self, query: str) -> tuple[tuple[str, ...], tuple[tuple[Any, ...], ...]]:
        """Return the names of the columns, and the rows."""
        try:
            answer = self._processor.query(query)
        except TraceProcessorException as error:
            cause = str(error).removeprefix("Traceback (most recent call last):\n")
            raise Gpu2PerfettoError(f"the query failed:\n{cause}") from None
        except OSError as error:
            raise Gpu2PerfettoError(f"trace_processor stopped during the query ({error}); is memory short?") from None
        # The package's own rows keep one value for each name, so they lose a column whose name comes twice.
        rows = answer.cells.reshape(answer.row_count, answer.column_count).tolist()
        return tuple(answer.column_names), tuple(map(tuple, rows))

    def rows(self, query: str) -> tuple[tuple[Any, ...], ...]:
        return self.ask(query)[1]


@contextmanager
def loaded(trace: Path, pieces: Iterator[bytes]) -> Iterator[Engine]:
    config = TraceProcessorConfig(bin_path=_program())
    with ExitStack() as stack:
        # Loading comes after the start, so that an interruption on the way stops the engine too.
        with _failing_as(f"{trace}: trace_processor could not load it"):
            with _no_proxy():
                processor = stack.enter_context(TraceProcessor(config=config))
            for piece in pieces:
                if error := processor.http.parse(piece).error:
                    raise TraceProcessorException(error)
            processor.http.notify_eof()
        yield Engine(processor)


@contextmanager
def _failing_as(message: str) -> Iterator[None]:
    try:
        yield
    except Gpu2PerfettoError:
        raise
    except Exception as error:  # the perfetto package raises all kinds
        raise Gpu2PerfettoError(f"{message}: {error}") from None


@contextmanager
def _no_proxy() -> Iterator[None]:
    """The perfetto package waits for the engine with urllib, which would ask `http_proxy` for localhost."""
    before = os.environ.get(_NO_PROXY)
    os.environ[_NO_PROXY] = f"localhost,{before}" if before else "localhost"
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(_NO_PROXY, None)
        else:
            os.environ[_NO_PROXY] = before


def _program() -> str:
    named = os.environ.get(SETTING)
    try:
        with redirect_stdout(sys.stderr):
            program = (shutil.which(named) or named) if named else str(PlatformDelegate().get_shell_path(None))
        subprocess.run([program, "--version"], check=True, capture_output=True)
    except Exception as error:  # the download fails in many ways
        what = f"{named} cannot be run" if named else "trace_processor could not be downloaded"
        raise Gpu2PerfettoError(f"{what} ({error}); {_ADVICE}") from None
    return program
