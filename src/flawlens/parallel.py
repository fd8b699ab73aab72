"""The only map over images and other independent work."""

import os
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import ContextVar
from typing import TypeAlias, TypeVar

from flawlens.errors import InputError

T = TypeVar("T")
R = TypeVar("R")
Workers: TypeAlias = int | Executor | None

#: Told the name of a step, the items done and the items in all. The command line draws its bar from it.
progress: ContextVar[Callable[[str, int, int], None]] = ContextVar("progress", default=lambda *_: None)

_LARGEST_CHUNK = 16


def threads(workers: Workers) -> int:
    """How many threads to run here: the number asked for, else one per usable core."""
    if isinstance(workers, int):
        if workers < 1:
            raise InputError(f"--workers must be 1 or more, not {workers}.")
        return workers
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _apply(function: Callable[[T], R], chunk: Sequence[T]) -> list[R]:
    return [function(item) for item in chunk]


def each(function: Callable[[T], R], items: Sequence[T], workers: Workers, step: str = "") -> Generator[R, None, None]:
    """Yield `function` of every item, in order. A named `step` reports its progress.

    Close it if you stop early: left to the garbage collector, its wait for the threads can deadlock.
    """
    size = max(1, min(_LARGEST_CHUNK, len(items) // (8 * threads(workers))))
    with ExitStack() as stack:
        own = ThreadPoolExecutor(threads(workers))  # it starts no thread until it gets work
        pool = workers if isinstance(workers, Executor) else stack.enter_context(own)
        waiting: deque[Future[list[R]]] = deque()
        stack.callback(lambda: [future.cancel() for future in waiting])
        for start in range(0, len(items), size):
            waiting.append(pool.submit(_apply, function, items[start : start + size]))
        for start in range(0, len(items), size):
            yield from waiting.popleft().result()
            if step:
                progress.get()(step, min(start + size, len(items)), len(items))
