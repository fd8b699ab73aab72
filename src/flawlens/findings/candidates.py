"""Which columns of a table may explain a failure, and why the others may not."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from flawlens.findings.rules import Column
from flawlens.runtime.arrays import Array
from flawlens.tables.columns import identifies, numbers_images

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
