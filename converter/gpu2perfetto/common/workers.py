"""Threads that give their results in order, so that the output does not depend on how many there are."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np

T = TypeVar("T")
_Queue: TypeAlias = deque[tuple[Callable[[], Any], Future[Any]]]


def _keep_freed_memory() -> None:
    """Fresh pages are slow to touch. Once glibc has seen a block this large freed, it reuses smaller ones."""
    np.empty(31 * 2**20, np.uint8)


class Instant(partial[T]):
    """A task that is over at once, so that waking a thread would cost more than running it."""


class Workers:
    """A pool of threads. The calling thread is one of the `jobs`: it runs tasks whenever it has to wait for one.

    With a thread more than there are cores, the one that holds the GIL would often not be running. The caller takes
    short tasks first and the others long ones, since no new task comes while the caller is busy.
    """

    def __init__(self, jobs: int) -> None:
        self.jobs = jobs
        _keep_freed_memory()
        self._pool = ThreadPoolExecutor(jobs - 1) if jobs > 1 else None
        self._short: _Queue = deque()
        self._long: _Queue = deque()
        self._news = threading.Condition()  # a task has been started or is done
        self._memory = threading.Condition()
        self._shares: list[float] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Drop the tasks that have not begun, and wait for the others."""
        self._short.clear()
        self._long.clear()
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def start(self, task: Callable[[], T], long: bool = False) -> Future[T]:
        future: Future[T] = Future()
        (self._long if long else self._short).append((task, future))
        if self._pool:
            future.add_done_callback(self._announce)
            self._pool.submit(lambda: _run_next(self._long) or _run_next(self._short))
            self._announce(future)
        return future

    @staticmethod
    def at_once(task: Callable[[], T]) -> Future[T]:
        """Like `start`, but the caller runs the task now."""
        future: Future[T] = Future()
        future.set_result(task())
        return future

    def _announce(self, _: Future[Any]) -> None:
        with self._news:
            self._news.notify_all()

    def result(self, future: Future[T]) -> T:
        while not future.done():
            if not (_run_next(self._short) or _run_next(self._long)):
                with self._news:
                    self._news.wait_for(lambda: future.done() or self._short or self._long)
        return future.result()

    @contextmanager
    def holding(self, share: float) -> Iterator[None]:
        """Waits until the tasks that hold much memory leave this share of it, or until none is running.

        The task must not wait for another meanwhile.
        """
        with self._memory:
            self._memory.wait_for(lambda: not self._shares or sum(self._shares) + share <= 1)
            self._shares.append(share)
        try:
            yield
        finally:
            with self._memory:
                self._shares.remove(share)
                self._memory.notify_all()

    def all_results(self, tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
        """Starts every task, which any thread may do. For tasks whose results take little memory.

        While enough are waiting for the other threads, the caller runs the next itself, so that they do not pile up.
        """
        futures: list[Future[T]] = []
        for task in tasks:
            if len(self._long) < 2 * (self.jobs - 1):
                futures.append(self.start(task, long=True))
            else:
                futures.append(self.at_once(task))
        return map(self.result, futures)

    def results(self, tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
        """Begins at once, but runs only as far ahead of the consumer as keeps the threads busy, to bound the memory."""
        futures = (self.at_once(task) if isinstance(task, Instant) else self.start(task, long=True) for task in tasks)
        running = deque(islice(futures, self.jobs if self._pool else 0))

        def in_order() -> Iterator[T]:
            for future in futures:
                running.append(future)
                yield self.result(running.popleft())
            while running:
                yield self.result(running.popleft())

        return in_order()


def _run_next(queue: _Queue) -> bool:
    try:
        task, future = queue.popleft()
    except IndexError:
        return False
    try:
        future.set_result(task())
    except Exception as error:
        future.set_exception(error)
    return True
