import multiprocessing
import threading
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from flawlens.errors import InputError
from flawlens.runtime import parallel


class FirstOnly(Executor):
    """Runs the first task that it is given, and leaves the others waiting."""

    def __init__(self):
        self.futures = []

    def submit(self, function, *arguments):
        self.futures.append(future := Future())
        if len(self.futures) == 1:
            try:
                future.set_result(function(*arguments))
            except ZeroDivisionError as error:
                future.set_exception(error)
        return future


@pytest.mark.parametrize("workers", [None, 1, 3])
@pytest.mark.parametrize("size", [0, 1, 50, 1001])
def test_results_come_in_order(workers, size):
    assert list(parallel.each(str, range(size), workers)) == list(map(str, range(size)))


def test_order_holds_when_a_later_item_finishes_first():
    second_done = threading.Event()

    def work(item):
        return second_done.wait(30) if item == 0 else second_done.set()

    assert list(parallel.each(work, [0, 1], 2)) == [True, None]


@pytest.mark.parametrize(
    "make", [ThreadPoolExecutor, lambda size: ProcessPoolExecutor(size, multiprocessing.get_context("spawn"))]
)
def test_any_executor_serves_and_stays_open(make):
    with make(1) as pool:
        assert list(parallel.each(abs, range(0, -99, -1), pool)) == list(range(99))
        with pytest.raises(ValueError, match="'x'"):
            list(parallel.each(int, ["1", "x", "y"], pool))
        assert pool.submit(abs, -1).result() == 1


def test_an_error_or_an_early_stop_cancels_the_work_left():
    failed, stopped = FirstOnly(), FirstOnly()
    with pytest.raises(ZeroDivisionError):
        list(parallel.each(lambda item: 1 / item, range(5), failed))
    results = parallel.each(str, range(5), stopped)
    next(results)
    results.close()
    for pool in (failed, stopped):
        assert [future.cancelled() for future in pool.futures] == [False] + [True] * 4


def test_only_a_named_step_reports_progress():
    seen = []
    token = parallel.progress.set(lambda *report: seen.append(report))
    list(parallel.each(str, range(9), 1))
    list(parallel.each(str, range(17), 1, "Counting"))
    parallel.progress.reset(token)
    assert seen == [("Counting", done, 17) for done in (*range(2, 17, 2), 17)]


@pytest.mark.parametrize("workers", [0, -1])
def test_fewer_than_one_worker_is_refused(workers):
    with pytest.raises(InputError, match="--workers"):
        list(parallel.each(str, [1], workers))
