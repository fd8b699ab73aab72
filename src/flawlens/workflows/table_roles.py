"""What the columns of a user's table stand for: which rows fail, and which belong together."""

import re
from collections.abc import Container

import numpy as np
import polars as pl

from flawlens.arrays import Array
from flawlens.errors import InputError
from flawlens.formats.tables import Table
from flawlens.words import listing

_FEWEST_THINGS, _MOST_ROWS_EACH = 30, 12
_THING = re.compile(
    r"(part|serial|sn|piece|specimen|sample|item|unit)[ _-]?(id|no|nr|number|serial)?\.?", re.IGNORECASE
)
_FEWEST_REPEATED = 10
_MOST_ROWS_TO_JUDGE = 5000


def failed_rows(table: Table, target: str, failure: object, known: Container[str] = ()) -> pl.Series:
    """True where a row fails, and null where its target has no value. A `known` failure may be absent."""
    column = table.frame[target]
    if not column.count() or column.dtype.is_nested():
        raise InputError(f"{table.where}: its column {target} holds no plain values.")
    binary = column.dtype == pl.Boolean or (
        column.dtype.is_numeric() and column.cast(pl.Float64).is_in([0.0, 1.0]).all()
    )
    text = column.cast(pl.Int8) if binary else column
    text = text.cast(pl.String).str.strip_chars().str.to_lowercase().str.replace(r"^(-?\d+)\.0$", "$1")
    values = listing(column.drop_nulls().unique(maintain_order=True))
    if failure is None and not binary:
        raise InputError(
            f"{table.where}: {target} holds {values}, not true/false or 0/1. Name the failing value with --failure."
        )
    wanted = "1" if failure is None else str(failure).strip().lower()
    wanted = {"true": "1", "false": "0"}.get(wanted, wanted) if binary else wanted
    failed = text.is_in([wanted, wanted.removesuffix(".0")])
    if not failed.any() and not (binary and wanted in ("0", "1")) and wanted not in known:
        raise InputError(f"{table.where}: no row has {target} {failure}. Its values are {values}.")
    return failed


def group_columns(table: Table, asked: str | None, taken: set[str]) -> tuple[str | None, str | None]:
    """The column of the groups, and the column of the images or parts inside them."""
    frame = table.frame
    named = [
        name for wanted in ("group", "image") for name in frame.columns if name.lower() == wanted and name not in taken
    ]
    things = [name for name in _text_things(frame) if name not in taken]
    levels = [*named, *things]
    by = table.column(asked, "--group") if asked else next(iter(levels), None)
    if by and asked and not frame[by].count():
        raise InputError(f"{table.where}: --group {asked} is empty.")
    inside = (
        name
        for name in levels
        if by
        and name != by
        and frame[by].n_unique() < frame.select(by, name).n_unique() <= 1.05 * frame[name].n_unique()
    )
    return by, next(inside, None)


def repeats_column(frame: pl.DataFrame) -> str | None:
    """The column whose values each stand for one thing that has several rows, such as a part's number.

    It is known by its name, or by having many values of few rows each, as text or in runs. Or else by the other
    columns: rows with one value are alike, and those with the next value are not. A measurement has no such jumps.
    """
    repeated = [
        column.name
        for column in frame
        if (column.dtype.is_numeric() or column.dtype in (pl.String, pl.Date, pl.Datetime))
        and _FEWEST_REPEATED <= column.n_unique() < 0.9 * column.count()
    ]
    named = [name for name in repeated if _THING.fullmatch(name.removeprefix("meta_"))]
    if named := [*_text_things(frame), *named] or [name for name in repeated if _short_runs(frame[name])]:
        return min(named, key=lambda name: frame[name].n_unique())
    jumps = _jumps(frame, repeated) if repeated else {}
    # A few values may be the kinds of product, which are causes, unless their rows are near copies.
    clear = [name for name, jump in jumps.items() if jump >= (1.5 if frame[name].n_unique() >= 20 else 4)]
    return max(clear, key=jumps.__getitem__, default=None)


def runs_of_copies(frame: pl.DataFrame) -> Array | None:
    """Number the runs of rows that nearly repeat the one before, if the table is made of such runs.

    A series that only moves slowly has no breaks between them.
    """
    ranks = _ranks(frame).to_numpy()
    if ranks.shape[1] < 3 or len(ranks) < 2 * _FEWEST_REPEATED:
        return None
    between_any_two = max(2 * float(np.nansum(ranks.var(axis=0))), 1.0)
    steps = np.nansum(np.square(np.diff(ranks, axis=0)), axis=1) / between_any_two
    breaks = steps > 0.25
    if breaks.sum() < _FEWEST_REPEATED or breaks.mean() > 2 / 3 or np.median(steps[breaks]) < 0.7:
        return None
    return np.append(0, np.cumsum(breaks))


def _ranks(frame: pl.DataFrame) -> pl.DataFrame:
    """The measurements, on one scale."""
    return frame.select(pl.selectors.float().fill_nan(None).rank().cast(pl.Float32).fill_null(strategy="mean"))


def _many_things(column: pl.Series) -> bool:
    return max(_FEWEST_THINGS, len(column) / _MOST_ROWS_EACH) <= column.n_unique() < 0.9 * column.count()


def _text_things(frame: pl.DataFrame) -> list[str]:
    """Text such as serial numbers; the coarsest first."""
    texts = sorted((column.n_unique(), column.name) for column in frame if column.dtype == pl.String)
    return [name for _, name in texts if _many_things(frame[name])]


def _short_runs(column: pl.Series) -> bool:
    """Whether each of many values has its few rows together."""
    return _many_things(column) and len(column.rle()) <= 1.05 * column.n_unique()


def _jumps(frame: pl.DataFrame, names: list[str]) -> dict[str, float]:
    """For each column, how much more the measurements differ between neighbouring values of it than within one."""
    rows = frame.sample(min(len(frame), _MOST_ROWS_TO_JUDGE), shuffle=True, seed=0)
    ranks = _ranks(rows)
    jumps = {}
    for name in names:
        others = ranks.drop(name, strict=False)
        values = rows[name].rank("dense").fill_null(0).to_numpy()
        order = np.argsort(values, kind="stable")[np.count_nonzero(values == 0) :]
        same = np.diff(values[order]) == 0
        if others.width and 0 < same.sum() < len(same):
            steps = np.nansum(np.square(np.diff(others.to_numpy()[order], axis=0)), axis=1)
            jumps[name] = float(steps[~same].mean() / max(steps[same].mean(), 1.0))
    return jumps
