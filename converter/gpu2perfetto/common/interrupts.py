"""Keeps Ctrl-C from cutting short the steps that must be finished once they have begun."""

import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back the signals that stop the program until the block is done. Only the main thread gets them."""
    held: list[int] = []
    try:
        with ExitStack() as restore:
            for number in STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ():
                if callable(handler := signal.getsignal(number)):
                    restore.callback(signal.signal, number, handler)
                    signal.signal(number, lambda number, frame: held.append(number))
            yield
    finally:
        if held:
            signal.raise_signal(held[0])


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Make a temporary folder, which is removed even if Ctrl-C comes during its removal."""
    folder = Path(tempfile.mkdtemp(prefix="gpu2perfetto-"))
    try:
        yield folder
    finally:
        with uninterrupted():
            shutil.rmtree(folder, ignore_errors=True)
