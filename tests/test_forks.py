"""Copies of the process give what the process itself would, whatever becomes of them."""

import os
import signal
import sys

import pytest

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="copies are made only on Linux"),
    pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning"),  # the test runner's threads
]


@pytest.fixture
def forked():
    from gpu2perfetto.forks import forked

    return forked


def test_results_come_in_order_and_from_other_processes(forked):
    with forked(lambda item: (item, os.getpid(), bytes(700_000)), range(7), 3) as results:
        items, processes, _ = zip(*results, strict=True)
    assert items == tuple(range(7)) and len(set(processes) - {os.getpid()}) == 3


def test_an_error_is_raised_where_its_item_comes(forked):
    with forked(lambda item: 6 // item, [3, 2, 0, 1], 2) as results:
        assert [next(results), next(results)] == [2, 3]
        with pytest.raises(ZeroDivisionError):
            next(results)


def test_a_killed_copy_loses_nothing(forked):
    original = os.getpid()

    def task(item):
        if item == 2 and os.getpid() != original:
            os.kill(os.getpid(), signal.SIGKILL)
        return item, os.getpid() == original

    with forked(task, range(5), 2) as results:
        assert list(results) == [(0, False), (1, False), (2, True), (3, False), (4, True)]


def test_where_no_copy_can_be_made_the_process_does_all(forked, monkeypatch):
    def refuse():
        raise BlockingIOError

    monkeypatch.setattr(os, "fork", refuse)
    with forked(str, range(3), 2) as results:
        assert list(results) == ["0", "1", "2"]


def test_leaving_early_leaves_no_process(forked):
    with forked(lambda item: (os.getpid(), bytes(700_000)), range(100), 2) as results:
        processes = [next(results)[0], next(results)[0]]
    assert not any(os.path.exists(f"/proc/{process}") for process in processes)
