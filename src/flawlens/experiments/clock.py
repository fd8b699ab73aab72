"""Progress, with the time that is left."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from flawlens.imaging.samples import Region
from flawlens.models.model import Model
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import progress

_FEWEST_RUNS = 20  # that show the pace
_ROUND_SECONDS = 10


class Clock:
    """It counts the runs of the model. Those in other processes are not seen, and then there is no estimate."""

    def __init__(self) -> None:
        self.runs = 0

    def counting(self, model: Model[list[Region]], runs: int = 1) -> Model[list[Region]]:
        """The same model, each call of which counts as so many runs."""
        return _Counted(model, self, runs)

    @contextmanager
    def time_left(self, runs: int) -> Iterator[None]:
        """Add to each step's name how long it will take until so many more runs are made."""
        report = progress.get()
        start = time.monotonic()
        before = self.runs

        def with_estimate(step: str, done: int, total: int) -> None:
            made = self.runs - before
            if made >= _FEWEST_RUNS:
                step = f"{step}, {_duration((time.monotonic() - start) / made * (runs - made))} left"
            report(step, done, total)

        token = progress.set(with_estimate)
        try:
            yield
        finally:
            progress.reset(token)


@dataclass(frozen=True)
class _Counted:
    model: Model[list[Region]]
    clock: Clock
    runs: int

    def __call__(self, pixels: Array) -> list[Region]:
        self.clock.runs += self.runs  # two threads may count as one now and then, which does an estimate no harm
        return self.model(pixels)


def _duration(seconds: float) -> str:
    if seconds > 90:
        return f"{round(seconds / 60):,} min"
    return f"{_ROUND_SECONDS * max(1, math.ceil(seconds / _ROUND_SECONDS))} s"
