"""Threads that give their results in order, so that the output does not depend on how many there are."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self, TypeVar

import numpy as np

T = TypeVar("T")


def _keep_freed_memory() -> None:
    """Fresh pages are slow to touch. Once glibc has seen a block this large freed, it reuses smaller ones."""
    np.empty(31 * 2**20, np.uint8)


class Workers:
    """With one job, everything runs on the calling thread."""

    def __init__(self, jobs: int) -> None:
        self.jobs = jobs
        _keep_freed_memory()
        self._pool = ThreadPoolExecutor(jobs) if jobs > 1 else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Drop the tasks that have not begun, and wait for the others."""
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def start(self, task: Callable[[], T]) -> Future[T]:
        if self._pool:
            return self._pool.submit(task)
        done: Future[T] = Future()
        done.set_result(task())
        return done

    def results(self, tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
        """Runs only as far ahead of the consumer as keeps the threads busy, which bounds the memory."""
        running: deque[Future[T]] = deque()
        for task in tasks:
            running.append(self.start(task))
            if len(running) >= self.jobs:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
