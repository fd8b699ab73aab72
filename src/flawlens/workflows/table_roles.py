"""What the columns of a user's table stand for: which rows fail, and which belong together."""

import re
from collections.abc import Container

import numpy as np
import polars as pl

from flawlens.errors import InputError
from flawlens.formats.tables import Table
from flawlens.words import listing

_FEWEST_THINGS, _MOST_ROWS_EACH = 30, 12
_THING = re.compile(
    r"(part|serial|sn|piece|specimen|sample|item|unit)[ _-]?(id|no|nr|number|serial)?\.?", re.IGNORECASE
)
_FEWEST_REPEATED = 10
_MOST_ROWS_TO_JUDGE = 20_000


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
    """The column whose values, as text or as whole numbers, each stand for one thing that has several rows.

    It is known by its name, by having many values with few rows each, or by the other columns: rows with one value
    are alike, and those with the next value are not. A setting or a measurement has no such jumps.
    """
    found = _text_things(frame)
    for column in frame:
        whole = column.dtype.is_integer() or (column.dtype.is_float() and (column == column.round()).all())
        if not (whole or column.dtype in (pl.String, pl.Date, pl.Datetime)):
            continue
        if _FEWEST_REPEATED <= (values := column.n_unique()) < 0.9 * column.count():
            needed = 1.5 if values >= 2 * _FEWEST_REPEATED else 4.0
            if _THING.fullmatch(column.name.removeprefix("meta_")) or _jump(frame, column.name) >= needed:
                found.append(column.name)
    return min(found, key=lambda name: frame[name].n_unique(), default=None)


def _text_things(frame: pl.DataFrame) -> list[str]:
    """Text with many values and few rows each, such as serial numbers; the coarsest first."""
    fewest = max(_FEWEST_THINGS, len(frame) / _MOST_ROWS_EACH)
    texts = sorted((column.n_unique(), column.name) for column in frame if column.dtype == pl.String)
    return [name for values, name in texts if fewest <= values < 0.9 * frame[name].count()]


def _jump(frame: pl.DataFrame, name: str) -> float:
    """How much more the measurements differ between neighbouring values of a column than within one."""
    measured = [other for other, kind in frame.schema.items() if kind.is_float() and other != name]
    if not measured:
        return 1.0
    rows = frame.select(name, *measured).sample(min(len(frame), _MOST_ROWS_TO_JUDGE), shuffle=True, seed=0)
    rows = rows.drop_nulls(name).sort(name, maintain_order=True)
    ranks = rows.select(pl.selectors.by_name(measured).rank()).to_numpy()
    steps = np.nansum(np.square(np.diff(ranks, axis=0)), axis=1)
    same = (rows[name][1:] == rows[name][:-1]).to_numpy()
    return float(steps[~same].mean() / max(steps[same].mean(), 1.0)) if 0 < same.sum() < len(same) else 1.0
