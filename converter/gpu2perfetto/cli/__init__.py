"""The command line. Results go to stdout; progress, warnings and errors go to stderr."""

import ctypes
import gc
import io
import os
import signal
import sys
from collections.abc import Callable

from gpu2perfetto.common.interrupts import STOP_SIGNALS

EXIT_UNUSABLE, EXIT_USAGE, EXIT_INTERRUPTED, EXIT_CLOSED_PIPE = 1, 2, 130, 141
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # glibc's numbers
MALLOC_SETTINGS = {M_TRIM_THRESHOLD: 256 * 2**20, M_MMAP_THRESHOLD: 32 * 2**20, M_ARENA_MAX: 1}


def main() -> None:
    _tune_process()
    _buffer_stdout()
    try:
        _on_stop_signals(_interrupt)
        status = _run()
        _on_stop_signals(signal.SIG_IGN)
    except KeyboardInterrupt:
        print("error: interrupted", file=sys.stderr)
        status = EXIT_INTERRUPTED
    gc.freeze()  # or Python spends a tenth of a second on collecting as it exits
    sys.exit(status)


def _on_stop_signals(handler: Callable[[int, object], None] | signal.Handlers) -> None:
    """Set the handler of each signal that is not ignored, as SIGHUP is under nohup."""
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)


def _interrupt(number: int, frame: object) -> None:
    """Unwind, which removes unfinished outputs and unpacked archives. No further signal can cut that short."""
    _on_stop_signals(signal.SIG_IGN)
    raise KeyboardInterrupt


def _buffer_stdout() -> None:
    """Make every write to stdout succeed whole or raise. Unbuffered, Python drops what a short write leaves over."""
    if sys.stdout is None:  # it is closed, and a file that is open only for reading fails in the same way
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    elif isinstance(sys.stdout.buffer, io.RawIOBase):
        sys.stdout = os.fdopen(sys.stdout.fileno(), "w", 1, sys.stdout.encoding, sys.stdout.errors, closefd=False)


def _tune_process() -> None:
    """Make the settings that hold for the whole process, which the Python functions therefore leave alone."""
    # NumPy's BLAS would start a thread for each core, and is never used.
    if sys.argv[1:2] != ["record"]:  # whose environment goes on to the user's program
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Threads leave the compiled loops often and briefly. At the default 5 ms, they would mostly wait for the GIL.
    sys.setswitchinterval(0.0002)
    gc.set_threshold(200_000)  # bulk data is in arrays, so there is little to collect
    # Fresh pages are slow to touch. With one heap that is not trimmed, any thread reuses what another has freed.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for setting in MALLOC_SETTINGS.items():
            mallopt(*setting)


def _run() -> int:
    import click

    from gpu2perfetto.cli.commands import program
    from gpu2perfetto.cli.terminal import complain
    from gpu2perfetto.common.errors import Gpu2PerfettoError, UsageError

    try:
        try:
            with program.make_context("gpu2perfetto", sys.argv[1:]) as context:
                program.invoke(context)
        finally:
            sys.stdout.flush()
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except Gpu2PerfettoError as error:
        complain("error", str(error))
        return EXIT_USAGE if isinstance(error, UsageError) else EXIT_UNUSABLE
    except MemoryError:
        complain("error", "out of memory; --jobs 1 needs less, and so does a part chosen with --se or --dispatch")
        return EXIT_UNUSABLE
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python reports it again as it exits
        if isinstance(error, BrokenPipeError):
            return EXIT_CLOSED_PIPE
        complain("error", f"{error.filename or 'the output'}: {error.strerror or error}")
        return EXIT_UNUSABLE
    return 0
