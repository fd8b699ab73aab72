"""Whether the numbers in a row are what a spreadsheet would work out from the readings, or a person would type."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from flawlens.arguments import LARGEST
from flawlens.runtime.arrays import Array

#: Gives its value or, where programs differ, the least and the greatest that one may give.
_Statistic: TypeAlias = Callable[[Array], Any]


def _quartile(values: Array, share: float) -> Array:
    """Every rule for a quartile gives something between the readings on either side of these two ranks."""
    ranks = [share * (len(values) - 1), share * (len(values) + 1) - 1]
    either_side = np.clip([np.floor(min(ranks)), np.ceil(max(ranks))], 0, len(values) - 1)
    return np.sort(values).take(either_side.astype(int))


_STATISTICS: tuple[_Statistic, ...] = (np.mean, np.sum, np.std, partial(np.std, ddof=1))
#: Weaker signs, since readings have such values too, or since there are many to fit by chance.
_WEAKER: tuple[_Statistic, ...] = (
    np.min,
    *(partial(_quartile, share=share) for share in (0.25, 0.5, 0.75)),
    np.max,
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
_FEWEST_FOR_FAR = 8  # readings; the range of fewer says little
_NEVER = 0.001  # the chance given to what readings all but never do
_ROUND = 0.1  # the chance of a last digit of 0
_BEYOND_CHANCE = 0.02
_NUMBER = re.compile(r"-?\d+(?:[.,](?P<decimals>\d+))?(?:[eE](?P<exponent>[+-]?\d\d?))?")


def is_statistic(row: Mapping[int, str], readings: pl.DataFrame, *, or_weaker: bool) -> bool:
    """Whether a row's numbers, by column, are one and the same statistic of each column that varies."""
    return bool(_statistics_of(row, _varying(row, readings), _STATISTICS + _WEAKER if or_weaker else _STATISTICS))


def is_statistic_beyond_chance(row: Mapping[int, str], readings: pl.DataFrame) -> bool:
    """Among coarse readings, most are equal to the rounded mean, a quartile or an extreme."""
    chance = _chance_of_statistic(row, _varying(row, readings))
    return chance <= _BEYOND_CHANCE or (is_statistic(row, readings, or_weaker=True) and is_no_reading(row, readings))


def is_no_reading(row: Mapping[int, str], readings: pl.DataFrame) -> bool:
    """Whether a row has a number far from the readings, or one with more decimals than they have."""
    for column, values in _varying(row, readings).items():
        stated = _floats(pl.Series([row[column]]))
        if _step(stated) < _step(values) or _is_far(stated, values):
            return True
    return False


def chance_of_reading(row: Mapping[int, str], readings: pl.DataFrame) -> float:
    """About how often a part's numbers look so much like a statistic or a limit. It is 1 where they do not at all."""
    varying = _varying(row, readings)
    chances = [_chance_of_cell(row[column], values, readings.to_series(column)) for column, values in varying.items()]
    most_are_odd = 2 * sum(chance < 1 for chance in chances) > len(chances)
    return min(float(np.prod(chances)) if most_are_odd else 1.0, _chance_of_statistic(row, varying))


def _statistics_of(row: Mapping[int, str], varying: dict[int, Array], among: Sequence[_Statistic]) -> list[_Statistic]:
    return [
        statistic
        for statistic in among
        if varying and all(_is_written_as(statistic, values, row[column]) for column, values in varying.items())
    ]


def _chance_of_statistic(row: Mapping[int, str], varying: dict[int, Array]) -> float:
    chances = (
        np.prod([_chance_of_hitting(statistic(values), values) for values in varying.values()])
        for statistic in _statistics_of(row, varying, _STATISTICS + _WEAKER)
    )
    return float(min(chances, default=1.0))


def _chance_of_hitting(span: Array | float, values: Array) -> float:
    """That a reading falls on a value, or between two, if readings are normal but for heavier tails."""
    distance = min(abs(np.mean(span) - values.mean()) / values.std(), 2)
    density = np.exp(-(distance**2) / 2) / (values.std() * np.sqrt(2 * np.pi))
    ties = np.count_nonzero((values >= np.min(span)) & (values <= np.max(span))) - 1  # an extreme is one itself
    return float(np.clip(density * (np.ptp(span) + _step(values)), ties / len(values), 1.0))


def _chance_of_cell(cell: str, values: Array, column: pl.Series) -> float:
    """Limits are rounder than readings, statistics are finer, and either may lie outside them."""
    stated = _floats(pl.Series([cell]))
    if not len(stated):
        return 1.0
    if _step(stated) < _step(values) or _has_other_decimals(cell, column):
        return _NEVER
    if _is_far(stated, values) and len(values) >= _FEWEST_FOR_FAR:
        return _NEVER
    chance = 1.0 if values.min() <= stated[0] <= values.max() else 2 / (len(values) + 1)
    if _step(stated) > _step(values):
        chance = min(chance, _ROUND, max(_step(values) / _step(stated), _chance_of_hitting(stated, values)))
    return chance


def _has_other_decimals(cell: str, column: pl.Series) -> bool:
    """As 10 has among readings that are written like 10.00, with their last zeros."""
    decimals = column.cast(pl.String).drop_nulls().append(pl.Series([cell])).str.extract(r"[.,](\d+)").fill_null("")
    lengths = decimals.str.len_chars()
    is_fixed = lengths.head(-1).n_unique() == 1 and decimals.head(-1).str.ends_with("0").any()
    return bool(is_fixed and lengths[-1] != lengths[0])


def _is_far(stated: Array, values: Array) -> bool:
    return bool((np.abs(stated - values.mean()) > _FAR * np.ptp(values)).any())


def _step(values: Array) -> float:
    """The last digit that the values use, from 1 down."""
    places = (places for places in range(_MOST_DECIMALS) if (values.round(places) == values).all())
    return 10.0 ** -next(places, _MOST_DECIMALS)


def _varying(row: Mapping[int, str], readings: pl.DataFrame) -> dict[int, Array]:
    values = {column: _floats(readings.to_series(column)) for column in row}
    return {column: own for column, own in values.items() if len(own) >= _FEWEST_READINGS and np.ptp(own)}


def _floats(column: pl.Series) -> Array:
    numbers = column.cast(pl.String).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return numbers.filter(numbers.abs() < LARGEST).to_numpy()


def _is_written_as(statistic: _Statistic, values: Array, cell: str) -> bool:
    """A whole number must be exact and no reading, or any small count would pass for a mean."""
    parts = _NUMBER.fullmatch(cell)
    if not parts:
        return False
    stated = float(cell.replace(",", "."))
    value = statistic(values)
    slack = 0.0
    if parts["decimals"]:
        half_a_digit = 0.5001 * 10.0 ** (int(parts["exponent"] or 0) - len(parts["decimals"]))
        slack = max(half_a_digit, 1e-9 * abs(stated))
    elif statistic not in _WEAKER and stated in values:
        return False
    return bool(np.min(value) - slack <= stated <= np.max(value) + slack)
