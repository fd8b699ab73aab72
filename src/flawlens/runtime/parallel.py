"""The only map over images and other independent work."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence, Sized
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

_LARGEST_CHUNK = 16
_CHUNKS_PER_THREAD = 8  # so that the threads end at about the same time
_CHUNKS_AHEAD = 512  # of items that are all at hand
_STREAMED_PER_THREAD = 4  # items taken ahead from a stream, where each may be a decoded image


def threads(workers: Workers) -> int:
    """How many threads to run here: the number asked for, else one per usable core."""
    if isinstance(workers, int):
        if workers < 1:
            raise InputError(f"--workers must be 1 or more, not {workers}.")
        return workers
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _apply(function: Callable[[T], R], chunk: Sequence[T]) -> list[R]:
    return [function(item) for item in chunk]


def _chunks(items: Iterator[T], size: int) -> Iterator[list[T]]:
    while chunk := list(islice(items, size)):
        yield chunk


def _cancel(futures: Iterable[Future[R]]) -> None:
    for future in futures:
        future.cancel()


def each(
    function: Callable[[T], R], items: Iterable[T], workers: Workers, step: str = "", total: int = 0
) -> Generator[R, None, None]:
    """Yield `function` of every item, in order. A named `step` reports its progress.

    Items that come as a stream, of about `total`, are taken only a few ahead of the work.
    Close it if you stop early: left to the garbage collector, its wait for the threads can deadlock.
    """
    if isinstance(items, Sized):
        total = len(items)
        chunk_size = max(1, min(_LARGEST_CHUNK, total // (_CHUNKS_PER_THREAD * threads(workers))))
        ahead = _CHUNKS_AHEAD
    else:
        chunk_size = 1
        ahead = _STREAMED_PER_THREAD * threads(workers)
    chunks = _chunks(iter(items), chunk_size)
    done = 0
    with ExitStack() as stack:
        pool = workers if isinstance(workers, Executor) else stack.enter_context(ThreadPoolExecutor(threads(workers)))
        waiting: deque[Future[list[R]]] = deque()
        stack.callback(_cancel, waiting)
        while True:
            for chunk in islice(chunks, ahead - len(waiting)):
                waiting.append(pool.submit(_apply, function, chunk))
            if not waiting:
                return
            results = waiting.popleft().result()
            yield from results
            done += len(results)
            if step:
                report = progress.get()
                report(step, done, max(done, total))
