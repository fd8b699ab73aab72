"""Work that goes on while the caller does something else."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

R = TypeVar("R")


@contextmanager
def aside(work: Callable[[], R], threads: int) -> Iterator[Callable[[], R]]:
    """Start `work`, and give a function that waits for its result. It pays if the work runs without the GIL."""
    if threads == 1:
        yield work
        return
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(work).result
