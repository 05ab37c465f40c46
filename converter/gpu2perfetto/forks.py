"""Copies of this process, for work that is mostly Python's time, which threads cannot share. It takes Linux."""

import fcntl
import gc
import os
import pickle
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle, islice
from typing import BinaryIO, NoReturn, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

PIPE_BYTES = 2**20  # the most that Linux gives by default; it bounds how far a copy runs ahead


@contextmanager
def forked(task: Callable[[Item], Result], items: Sequence[Item], copies: int) -> Iterator[Iterator[Result]]:
    """The task's results for the items, in order. No other thread may be at work when this is entered.

    If a copy fails or cannot be started, this process does what is left of its items. So an error is raised here, just
    as it would be without copies.
    """
    gc.freeze()  # or each copy would go through all that is there now, and so copy its pages
    with ExitStack() as cleanup:
        cleanup.callback(gc.unfreeze)
        pipes: list[BinaryIO] = []
        for number in range(copies):
            reading, writing = os.pipe()
            pipes.append(cleanup.enter_context(open(reading, "rb")))
            with open(writing, "wb") as results, suppress(OSError):
                with suppress(OSError):
                    fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
                if not (process := os.fork()):
                    _serve(map(task, items[number::copies]), results, pipes)
                cleanup.callback(_stop, process)
        yield (_received(pipe, task, item) for pipe, item in zip(islice(cycle(pipes), len(items)), items, strict=True))


def _serve(results: Iterator[object], pipe: BinaryIO, inherited: list[BinaryIO]) -> NoReturn:
    """With the reading ends closed here, a copy ends at its next write if the original is killed."""
    try:
        for each in inherited:
            each.close()
        for result in results:
            pickle.dump(result, pipe, pickle.HIGHEST_PROTOCOL)
            pipe.flush()
    finally:
        os._exit(0)  # the output, the temporary files and the terminal are the original's to tidy up


def _received(pipe: BinaryIO, task: Callable[[Item], Result], item: Item) -> Result:
    try:
        result: Result = pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        return task(item)
    return result


def _stop(process: int) -> None:
    with suppress(ProcessLookupError, ChildProcessError):  # where SIGCHLD is ignored, an ended copy is gone at once
        os.kill(process, signal.SIGKILL)
        os.waitpid(process, 0)
