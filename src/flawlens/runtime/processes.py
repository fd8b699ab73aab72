"""Processes of this machine as an Executor for `parallel.each`.

Work on a small image is many short calls with Python between them, so threads mostly wait for one another.
"""

import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from contextvars import ContextVar

from flawlens.runtime.parallel import Workers, threads

#: Set by the command line alone. A new process runs the caller's script again, which only its author can allow.
allowed: ContextVar[bool] = ContextVar("allowed", default=False)

_ITEMS_PER_PROCESS = 1000  # fewer take less time than its start
_MOST_UNASKED = 8  # each holds its own copy of the libraries


@contextmanager
def if_worthwhile(workers: Workers, items: int) -> Iterator[Workers]:
    """A pool of processes where there are enough items, and else the `workers` as they are."""
    wanted = threads(workers) if workers else min(threads(None), _MOST_UNASKED)
    count = min(wanted, items // _ITEMS_PER_PROCESS)
    pool = _pool(count) if allowed.get() and count > 1 and not isinstance(workers, Executor) else None
    if pool is None:
        yield workers
        return
    with pool:
        yield pool


def _pool(count: int) -> Executor | None:
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    os.environ["PYTHONSAFEPATH"] = "1"  # or a worker would take a signal.py in the user's folder for Python's own
    try:
        return ProcessPoolExecutor(count, get_context("spawn"), initializer=_set_up_worker)
    except (OSError, NotImplementedError):  # a container without shared memory
        return None


def _set_up_worker() -> None:
    os.environ["OPENCV_FOR_THREADS_NUM"] = "1"  # the other cores have workers of their own
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """If it is killed, a pool's workers would wait for it for ever."""
    from multiprocessing import parent_process

    parent = parent_process()
    assert parent
    parent.join()
    os._exit(0)
