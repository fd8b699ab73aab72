"""Which columns of a table may explain a failure, and why the others may not."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from flawlens.findings.rules import Column
from flawlens.runtime.arrays import Array
from flawlens.tables.columns import identifies, numbers_images

_RESTATES = 0.6  # Goodman and Kruskal's lambda
_FOLLOWS = 0.98  # Pearson's correlation
_BINS = 16
_NANOSECONDS_PER_HOUR = 3.6e12
_LARGEST = 1e300  # it stands in for infinity, between which and a number there is no threshold


def to_column(series: pl.Series) -> Column | None:
    """A series as numbers or categories; None for a type that is neither. A time of day is in hours."""
    kind = series.dtype
    if kind in (pl.Date, pl.Datetime):
        return Column(series.dt.epoch("s").cast(pl.Float64).to_numpy(), times=True)
    if kind.is_numeric() or kind == pl.Time:
        numbers = series.to_physical() / _NANOSECONDS_PER_HOUR if kind == pl.Time else series
        values = numbers.cast(pl.Float64).to_numpy()
        return Column(np.clip(values, -_LARGEST, _LARGEST) if (np.abs(values) > _LARGEST).any() else values)
    if kind not in (pl.String, pl.Boolean):
        return None
    codes = series.rank("dense").cast(pl.Float64).to_numpy() - 1
    return Column(codes, tuple(series.drop_nulls().unique().sort()))


def choose(frame: pl.DataFrame, names: Iterable[str], groups: int) -> tuple[dict[str, Column], dict[str, str]]:
    """The usable columns, and the reason for each of the others. One that never varies needs no reason."""
    columns: dict[str, Column] = {}
    left_out = {}
    names_images = frame.schema.get("image") == pl.String
    for name in names:
        series = frame[name]
        if series.dtype == pl.Null:
            continue
        column = to_column(series)
        if column is None:
            left_out[name] = f"its type, {series.dtype}, is neither numbers nor categories"
        elif identifies(series, groups) or (names_images and numbers_images(series, frame["image"])):
            left_out[name] = "it is an identifier"
        elif series.n_unique() > 1:
            columns[name] = column
    return columns, left_out


def mirrors(column: Column, failed: Array) -> bool:
    """Whether a column has one value, or none, in every failing row, and another in all the rest."""
    return all(len(np.unique(column.values[side])) == 1 for side in (failed, ~failed))


def follows(column: Column, fact: Array) -> bool:
    """Whether a column of numbers is a copy of a fact that has several values, give or take rounding."""
    known = ~np.isnan(column.values)
    values = column.values[known]
    fact = fact[known]
    if len(np.unique(values)) < 3 or len(np.unique(fact)) < 3:
        return False
    return bool(np.corrcoef(values / np.abs(values).max(), fact)[0, 1] > _FOLLOWS)


def restates(column: Column, fact: Array) -> bool:
    """Whether a column tells a fact so well that it must be a record of it.

    The measure is Goodman and Kruskal's lambda: the share of wrong guesses that knowing the column saves.
    Each row is guessed from the other rows, so a column of many values earns nothing by that alone.
    """
    codes = _coarse(column).codes
    counts = np.zeros((codes.max() + 1, fact.max() + 1))
    np.add.at(counts, (codes, fact), 1)
    overall = counts.sum(axis=0)
    votes = counts[codes] + overall / (2 * len(fact))  # under one vote, so that ties go to the commoner fact
    votes[np.arange(len(fact)), fact] -= 1
    wrong = np.count_nonzero(votes.argmax(axis=1) != fact)
    wrong_without_column = len(fact) - overall.max()
    return bool(wrong_without_column >= 2 and wrong <= (1 - _RESTATES) * wrong_without_column)


def _coarse(column: Column) -> Column:
    """A column of numbers in bins of about equal counts, and any other as it is."""
    if column.levels is not None or not len(column.order):
        return column
    edges = np.unique(column.values[column.order[:: len(column.order) // _BINS + 1]])
    return Column(np.where(np.isnan(column.values), np.nan, np.searchsorted(edges, column.values)))
