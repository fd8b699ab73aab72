"""What imagecodecs and tifffile log while they work for us, kept from the terminal and told to the thread at work."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_heard: ContextVar[list[str] | None] = ContextVar("complaints", default=None)


@contextmanager
def heard() -> Iterator[list[str]]:
    complaints: list[str] = []
    token = _heard.set(complaints)
    try:
        yield complaints
    finally:
        _heard.reset(token)


def _is_another_callers(record: logging.LogRecord) -> bool:
    complaints = _heard.get()
    if complaints is not None:
        complaints.append(record.getMessage())
    return complaints is None


logging.getLogger("imagecodecs").addFilter(_is_another_callers)
logging.getLogger("tifffile").addFilter(_is_another_callers)
