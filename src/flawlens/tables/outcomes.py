"""Which rows of a user's table fail."""

from collections.abc import Container

import polars as pl

from flawlens.errors import InputError
from flawlens.tables.reading import Table
from flawlens.words import listing

_AS_DIGIT = {"true": "1", "false": "0"}


def failed_rows(table: Table, target: str, failure: object, known: Container[str] = ()) -> pl.Series:
    """True where a row fails, and null where its target has no value. A `known` failure may be absent."""
    column = table.frame[target]
    if not column.count() or column.dtype.is_nested():
        raise InputError(f"{table.where}: its column {target} holds no plain values.")
    values = listing(column.drop_nulls().unique(maintain_order=True))
    wanted = "1" if failure is None else str(failure).strip().lower()
    may_be_absent = wanted in known
    if _is_binary(column):
        column = column.cast(pl.Int8)
        wanted = _AS_DIGIT.get(wanted, wanted)
        may_be_absent |= wanted in _AS_DIGIT.values()
    elif failure is None:
        raise InputError(
            f"{table.where}: {target} holds {values}, not true/false or 0/1. Name the failing value with --failure."
        )
    failed = _as_typed(column).is_in([wanted, wanted.removesuffix(".0")])
    if not failed.any() and not may_be_absent:
        raise InputError(f"{table.where}: no row has {target} {failure}. Its values are {values}.")
    return failed


def _is_binary(column: pl.Series) -> bool:
    if column.dtype == pl.Boolean:
        return True
    return column.dtype.is_numeric() and bool(column.cast(pl.Float64).is_in([0.0, 1.0]).all())


def _as_typed(column: pl.Series) -> pl.Series:
    """The values as a user would type them: in lower case, and 2 for 2.0."""
    text = column.cast(pl.String).str.strip_chars().str.to_lowercase()
    return text.str.replace(r"^(-?\d+)\.0$", "$1")
