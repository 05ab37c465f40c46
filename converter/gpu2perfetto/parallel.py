"""Threads that give their results in order, so that the output does not depend on how many there are."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self, TypeVar

import numpy as np

T = TypeVar("T")


def _keep_freed_memory() -> None:
    """Fresh pages are slow to touch. Once glibc has seen a block this large freed, it reuses smaller ones."""
    np.empty(31 * 2**20, np.uint8)


class Workers:
    """The calling thread is one of the `jobs`: it runs tasks whenever it has to wait for one.

    With a thread more than there are cores, the one that holds the GIL would often not be running.
    """

    def __init__(self, jobs: int) -> None:
        self.jobs = jobs
        _keep_freed_memory()
        self._pool = ThreadPoolExecutor(jobs - 1) if jobs > 1 else None
        self._queue: deque[tuple[Callable[[], Any], Future[Any]]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Drop the tasks that have not begun, and wait for the others."""
        self._queue.clear()
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def start(self, task: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._queue.append((task, future))
        if self._pool:
            self._pool.submit(self._run_next)
        return future

    def result(self, future: Future[T]) -> T:
        while not future.done() and self._run_next():
            pass
        return future.result()

    def results(self, tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
        """Runs only as far ahead of the consumer as keeps the threads busy, which bounds the memory."""
        running: deque[Future[T]] = deque()
        for task in tasks:
            running.append(self.start(task))
            if len(running) > (self.jobs if self._pool else 0):
                yield self.result(running.popleft())
        while running:
            yield self.result(running.popleft())

    def _run_next(self) -> bool:
        try:
            task, future = self._queue.popleft()
        except IndexError:
            return False
        try:
            future.set_result(task())
        except Exception as error:
            future.set_exception(error)
        return True
