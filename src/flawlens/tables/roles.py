"""What the columns of a user's table stand for: which rows fail, and which belong together."""

from collections.abc import Container

import numpy as np
import polars as pl

from flawlens.errors import InputError
from flawlens.notes import Account
from flawlens.runtime.arrays import Array, nested
from flawlens.tables import repeats
from flawlens.tables.columns import FEW_GROUPS, codes_of
from flawlens.tables.reading import Table
from flawlens.tables.repeats import many_things
from flawlens.words import count, listing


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
    things = sorted(
        (column.n_unique(), column.name)
        for column in frame
        if column.name not in taken and column.dtype == pl.String and many_things(column)
    )
    levels = [*named, *(name for _, name in things)]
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


def row_groups(
    table: Table, asked: str | None, unused: set[str], failed: Array, account: Account
) -> tuple[Array, Array, set[str]]:
    """Each row's group and its unit inside that, and the columns that do nothing but name them."""
    frame, rows = table.frame, np.arange(len(table.frame))
    by, inner = group_columns(table, asked, unused)
    stated = by if asked or (by or "").lower() in ("group", "image") else None
    columns = frame.drop(unused, strict=False)
    key = None if stated and (inner or frame[stated].n_unique() >= FEW_GROUPS) else repeats.key(columns, failed)
    if stated and key and not asked and nested(codes_of(frame[stated]), key.codes).max() > key.codes.max():
        stated = None  # it cuts through the things, so it is a category that happens to have that name
    taken = {name for name in key.columns[:1] if frame[name].dtype == pl.String} if key else set()
    units = rows
    if stated:
        groups, how = codes_of(frame[stated]), f"by {stated}"
        taken |= {stated, inner or stated}
        units = codes_of(frame[inner]) if inner else key.codes if key else rows
    elif key:
        groups, how = key.codes, f"by {listing(key.columns)}"
    elif (runs := repeats.runs_of_copies(columns)) is not None:
        groups, how = runs, "one for each run of near copies (--group overrides)"
    else:
        groups, how = rows, "one each: rows are taken as independent (--group names those that fail together)"
    account.add(f"The rows form {count(len(np.unique(groups)), 'group')}, {how}.")
    return groups, nested(groups, units), taken
