"""The only map over images and other independent work."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence, Sized
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import ContextVar
from itertools import islice
from typing import TypeAlias, TypeVar

from flawlens.errors import InputError

T = TypeVar("T")
R = TypeVar("R")
Workers: TypeAlias = int | Executor | None

#: Told the name of a step, the items done and the items in all. The command line draws its bar from it.
progress: ContextVar[Callable[[str, int, int], None]] = ContextVar("progress", default=lambda *_: None)

_LARGEST_CHUNK, _MOST_CHUNKS = 16, 512


def threads(workers: Workers) -> int:
    """How many threads to run here: the number asked for, else one per usable core."""
    if isinstance(workers, int):
        if workers < 1:
            raise InputError(f"--workers must be 1 or more, not {workers}.")
        return workers
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _apply(function: Callable[[T], R], chunk: Sequence[T]) -> list[R]:
    return [function(item) for item in chunk]


def each(
    function: Callable[[T], R], items: Iterable[T], workers: Workers, step: str = "", total: int = 0
) -> Generator[R, None, None]:
    """Yield `function` of every item, in order. A named `step` reports its progress.

    Items that come as a stream, of about `total`, are taken only a few ahead of the work.
    Close it if you stop early: left to the garbage collector, its wait for the threads can deadlock.
    """
    size, ahead = 1, 4 * threads(workers)
    if isinstance(items, Sized):
        total, ahead = len(items), _MOST_CHUNKS
        size = max(1, min(_LARGEST_CHUNK, total // (8 * threads(workers))))
    source, done = iter(items), 0
    chunks = iter(lambda: list(islice(source, size)), [])
    with ExitStack() as stack:
        own = ThreadPoolExecutor(threads(workers))  # it starts no thread until it gets work
        pool = workers if isinstance(workers, Executor) else stack.enter_context(own)
        waiting: deque[Future[list[R]]] = deque()
        stack.callback(lambda: [future.cancel() for future in waiting])
        while True:
            for chunk in islice(chunks, ahead - len(waiting)):
                waiting.append(pool.submit(_apply, function, chunk))
            if not waiting:
                return
            results = waiting.popleft().result()
            yield from results
            done += len(results)
            if step:
                progress.get()(step, done, max(done, total))
