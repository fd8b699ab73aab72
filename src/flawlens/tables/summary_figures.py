"""Whether the numbers in a row are what a spreadsheet would work out from the readings."""

import math
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from flawlens.runtime.arrays import Array

_Statistic: TypeAlias = Callable[[Array], Any]

_STATISTICS: tuple[_Statistic, ...] = (np.mean, np.sum, np.std, partial(np.std, ddof=1))
#: Weaker signs, since readings have such values too, or since there are many to fit by chance.
_WEAKER: tuple[_Statistic, ...] = (
    *(partial(np.percentile, q=share) for share in (0, 25, 50, 75, 100)),
    np.ptp,
    len,
    partial(np.var, ddof=1),
    lambda values: 3 * values.std(ddof=1),
    lambda values: 6 * values.std(ddof=1),
    lambda values: values.mean() - 3 * values.std(ddof=1),
    lambda values: values.mean() + 3 * values.std(ddof=1),
)
_FEWEST_READINGS = 3
_MOST_DECIMALS = 10
_FAR = 2  # times the readings' range, from their mean
_LARGEST = 1e100  # beyond it, squares overflow
_NUMBER = re.compile(r"-?\d+(?:[.,](?P<decimals>\d+))?(?:[eE](?P<exponent>[+-]?\d\d?))?")


def is_statistic(row: Mapping[int, str], readings: pl.DataFrame, *, or_weaker: bool) -> bool:
    """Whether a row's numbers, by column, are one and the same statistic of each column that varies."""
    varying = _varying(row, readings)
    return bool(varying) and any(
        all(_is_written_as(statistic, values, row[column]) for column, values in varying.items())
        for statistic in (_STATISTICS + _WEAKER if or_weaker else _STATISTICS)
    )


def is_no_reading(row: Mapping[int, str], readings: pl.DataFrame) -> bool:
    """Whether a row has a number far from the readings, or one with more decimals than they have."""
    for column, values in _varying(row, readings).items():
        stated = _floats(pl.Series([row[column]]))
        decimals = next((places for places in range(_MOST_DECIMALS) if (values.round(places) == values).all()), None)
        is_finer = decimals is not None and (stated.round(decimals) != stated).any()
        if is_finer or (np.abs(stated - values.mean()) > _FAR * np.ptp(values)).any():
            return True
    return False


def _varying(row: Mapping[int, str], readings: pl.DataFrame) -> dict[int, Array]:
    values = {column: _floats(readings.to_series(column)) for column in row}
    return {column: own for column, own in values.items() if len(own) >= _FEWEST_READINGS and np.ptp(own)}


def _floats(column: pl.Series) -> Array:
    numbers = column.cast(pl.String).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return numbers.filter(numbers.abs() < _LARGEST).to_numpy()


def _is_written_as(statistic: _Statistic, values: Array, cell: str) -> bool:
    """A whole number must be exact and no reading, or any small count would pass for a mean."""
    parts = _NUMBER.fullmatch(cell)
    if not parts:
        return False
    stated = float(cell.replace(",", "."))
    if not parts["decimals"]:
        return statistic(values) == stated and (statistic in _WEAKER or stated not in values)
    half_a_digit = 0.5001 * 10.0 ** (int(parts["exponent"] or 0) - len(parts["decimals"]))
    return math.isclose(statistic(values), stated, rel_tol=1e-9, abs_tol=half_a_digit)
