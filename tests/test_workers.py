"""The threads give results in order, help with whatever is queued, and do not let tasks pile up."""

import threading
from functools import partial

import pytest

from gpu2perfetto.common.workers import Size, Workers


@pytest.mark.parametrize("jobs", [1, 2, 5])
def test_tasks_do_not_pile_up(jobs):
    done, waiting = [], []

    def tasks():
        for number in range(200):
            waiting.append(number - len(done))
            yield partial(lambda number: done.append(number) or number, number)

    with Workers(jobs) as workers:
        assert list(map(workers.result, [workers.start(task, Size.LONG) for task in tasks()])) == list(range(200))
    assert max(waiting) <= 3 * (jobs - 1)


def test_a_waiting_caller_takes_a_task_that_is_started_later():
    running, helped = threading.Event(), threading.Event()

    def first():
        running.set()
        workers.start(helped.set)
        return helped.wait(30)

    with Workers(2) as workers:
        future = workers.start(first)
        running.wait(30)
        assert workers.result(future)
