"""A measurement's specification limits, and the verdicts that they give."""

import math
from typing import NamedTuple

import polars as pl

OK = "OK"
NOK = "NOK"


class Limits(NamedTuple):
    """In the unit of the values. One that is absent is infinite."""

    low: float = -math.inf
    high: float = math.inf

    @property
    def stated(self) -> dict[str, float | None]:
        """By the names of their columns."""
        return {name: bound if math.isfinite(bound) else None for name, bound in zip(("lsl", "usl"), self, strict=True)}

    @property
    def any(self) -> bool:
        return any(map(math.isfinite, self))


def with_verdicts(readings: pl.DataFrame) -> pl.DataFrame:
    """A value on a limit is within it. A part is OK only if every measurement that has limits was read and is OK."""
    value = pl.col("value")
    is_limited = pl.col("lsl").is_not_null() | pl.col("usl").is_not_null()
    is_outside = (value < pl.col("lsl")).fill_null(False) | (value > pl.col("usl")).fill_null(False)
    stops_part = is_limited & (is_outside | value.is_null())
    return readings.with_columns(
        verdict=pl.when(is_limited & value.is_not_null()).then(_verdict(is_outside)),
        part_verdict=pl.when(is_limited.any()).then(_verdict(stops_part.any().over("part"))),
    )


def _verdict(fails: pl.Expr) -> pl.Expr:
    return pl.when(fails).then(pl.lit(NOK)).otherwise(pl.lit(OK))
