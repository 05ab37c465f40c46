"""The command line. Results go to stdout; progress, warnings and errors go to stderr."""

import ctypes
import gc
import os
import signal
import sys

EXIT_UNUSABLE, EXIT_USAGE, EXIT_INTERRUPTED, EXIT_CLOSED_PIPE = 1, 2, 130, 141
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # glibc's numbers
MALLOC_SETTINGS = {M_TRIM_THRESHOLD: 256 * 2**20, M_MMAP_THRESHOLD: 32 * 2**20, M_ARENA_MAX: 1}


def main() -> None:
    _tune_process()
    _unwind_on_signals()
    status = _run()
    gc.freeze()  # or Python spends a tenth of a second on collecting as it exits
    sys.exit(status)


def _unwind_on_signals() -> None:
    """Unwinding, unlike dying, removes an unfinished output and unpacked archives. Under nohup, SIGHUP is ignored."""
    for name in ("SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)


def _interrupt(number: int, frame: object) -> None:
    signal.signal(number, signal.SIG_IGN)  # a closing terminal sends SIGHUP twice, which would cut the clean-up short
    raise KeyboardInterrupt


def _tune_process() -> None:
    """Settings for the whole process, which the Python functions therefore leave alone."""
    # NumPy's BLAS would start a thread for each core, and is never used.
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
        with program.make_context("gpu2perfetto", sys.argv[1:]) as context:
            program.invoke(context)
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
    except KeyboardInterrupt:
        complain("error", "interrupted")
        return EXIT_INTERRUPTED
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python reports it again as it exits
        if isinstance(error, BrokenPipeError):
            return EXIT_CLOSED_PIPE
        complain("error", f"{error.filename or 'the output'}: {error.strerror}")
        return EXIT_UNUSABLE
    return 0
