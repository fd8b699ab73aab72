"""Which columns of a table may explain a failure, and why the others may not."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from flawlens.findings.rules import Column
from flawlens.runtime.arrays import Array

_MANY_LEVELS = 20
_RESTATES = 0.6


def to_column(series: pl.Series) -> Column | None:
    """A series as numbers or categories; None for a type that is neither. A time of day is in hours."""
    kind = series.dtype
    if kind in (pl.Date, pl.Datetime):
        return Column(series.dt.epoch("s").cast(pl.Float64).to_numpy(), times=True)
    if kind.is_numeric() or kind == pl.Time:
        numbers = series.to_physical() / 3.6e12 if kind == pl.Time else series
        values = numbers.cast(pl.Float64).to_numpy()
        return Column(np.clip(values, -1e300, 1e300))
    if kind not in (pl.String, pl.Boolean):
        return None
    codes = series.rank("dense").cast(pl.Float64).to_numpy() - 1
    return Column(codes, tuple(series.drop_nulls().unique().sort()))


def codes(series: pl.Series) -> Array:
    """Number a column's values from 0. Every null gets a number of its own."""
    ranks = series.rank("dense").fill_null(0).to_numpy().astype(np.int64) - 1
    ranks[ranks < 0] = ranks.max(initial=-1) + 1 + np.arange(np.count_nonzero(ranks < 0))
    return ranks


def identifies(series: pl.Series, things: int) -> bool:
    """Whether text has so many values that it names the `things` one by one, and does not sort them."""
    return series.dtype == pl.String and series.n_unique() > max(_MANY_LEVELS, things / 2)


def numbers_images(series: pl.Series, images: pl.Series) -> bool:
    """Whether whole numbers are the serial numbers in the images' own names."""
    if not series.dtype.is_integer() or series.n_unique() < max(_MANY_LEVELS, 0.9 * images.n_unique()):
        return False
    return bool(images.str.contains(pl.lit(series.cast(pl.String)), literal=True).sum() >= 0.9 * len(images))


def choose(frame: pl.DataFrame, names: Iterable[str], groups: int) -> tuple[dict[str, Column], dict[str, str]]:
    """The usable columns, and the reason for each of the others. One that never varies needs no reason."""
    columns, left_out, named = {}, {}, frame.schema.get("image") == pl.String
    for name in names:
        if frame[name].dtype == pl.Null:
            continue
        if (column := to_column(frame[name])) is None:
            left_out[name] = f"its type, {frame[name].dtype}, is neither numbers nor categories"
        elif identifies(frame[name], groups) or (named and numbers_images(frame[name], frame["image"])):
            left_out[name] = "it is an identifier"
        elif frame[name].n_unique() > 1:
            columns[name] = column
    return columns, left_out


def mirrors(column: Column, failed: Array) -> bool:
    """Whether a column has one value, or none, in every failing row, and another in all the rest."""
    return all(len(np.unique(column.values[side])) == 1 for side in (failed, ~failed))


def follows(column: Column, fact: Array) -> bool:
    """Whether a column of numbers is a copy of a fact that has several values, give or take rounding."""
    known = ~np.isnan(column.values)
    values, fact = column.values[known], fact[known]
    if len(np.unique(values)) < 3 or len(np.unique(fact)) < 3:
        return False
    return bool(np.corrcoef(values / np.abs(values).max(), fact)[0, 1] > 0.98)


def restates(column: Column, fact: Array) -> bool:
    """Whether a column tells a fact so well that it must be a record of it.

    The measure is Goodman and Kruskal's lambda: the share of wrong guesses that knowing the column saves.
    Each row is guessed from the other rows, so a column of many values earns nothing by that alone.
    """
    values = column.values
    if column.levels is None and len(column.order):
        edges = np.unique(values[column.order[:: len(column.order) // 16 + 1]])
        values = np.where(np.isnan(values), np.nan, np.searchsorted(edges, values))
    level = np.nan_to_num(values + 1).astype(np.int64)
    table = np.zeros((level.max() + 1, fact.max() + 1))
    np.add.at(table, (level, fact), 1)
    usual = table.sum(axis=0)
    votes = table[level] + usual / (2 * len(fact))
    votes[np.arange(len(fact)), fact] -= 1
    blind = len(fact) - usual.max()
    return bool(blind >= 2 and np.count_nonzero(votes.argmax(axis=1) != fact) <= (1 - _RESTATES) * blind)
