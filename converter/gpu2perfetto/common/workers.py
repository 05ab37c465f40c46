"""Threads that give their results in order, so that the output does not depend on how many there are."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from enum import Enum
from itertools import islice
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np

T = TypeVar("T")
_Queue: TypeAlias = deque[tuple[Callable[[], Any], Future[Any]]]


def _keep_freed_memory() -> None:
    """Fresh pages are slow to touch. Once glibc has seen a block this large freed, it reuses smaller ones."""
    np.empty(31 * 2**20, np.uint8)


class Size(Enum):
    """How long a task takes, which decides who runs it."""

    TINY = 0  # mostly Python's time, so that a thread would only fight the caller for the GIL
    SHORT = 1
    LONG = 2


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

    def start(self, task: Callable[[], T], size: Size = Size.SHORT) -> Future[T]:
        """Hand over a task, which any thread may do. This is the one way by which work gets to the threads.

        The caller runs a tiny task itself, and a long one too while enough are waiting, so that they do not pile up.
        """
        future: Future[T] = Future()
        if size == Size.TINY or (size == Size.LONG and len(self._long) >= 2 * (self.jobs - 1)):
            _run(task, future)
            return future
        (self._long if size == Size.LONG else self._short).append((task, future))
        if self._pool:
            future.add_done_callback(self._announce)
            self._pool.submit(lambda: _run_next(self._long) or _run_next(self._short))
            self._announce(future)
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

    def results(self, tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
        """Start long tasks one after another, and give their results in order."""
        return self.in_order(self.start(task, Size.LONG) for task in tasks)

    def in_order(self, futures: Iterator[Future[T]]) -> Iterator[T]:
        """Give the results of futures that start as they are drawn.

        The first are drawn at once, and later ones only as far ahead as keeps the threads busy, to bound the memory.
        """
        running = deque(islice(futures, self.jobs if self._pool else 0))

        def each() -> Iterator[T]:
            for future in futures:
                running.append(future)
                yield self.result(running.popleft())
            while running:
                yield self.result(running.popleft())

        return each()


def _run_next(queue: _Queue) -> bool:
    try:
        task, future = queue.popleft()
    except IndexError:
        return False
    _run(task, future)
    return True


def _run(task: Callable[[], T], future: Future[T]) -> None:
    try:
        future.set_result(task())
    except Exception as error:
        future.set_exception(error)
