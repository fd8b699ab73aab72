"""A table of readings as `gauge` writes it and `calibrate` and `chart` take it: its order, numbers and measurements."""

import re

import polars as pl

from flawlens.account import Account
from flawlens.arrays import Array
from flawlens.errors import InputError
from flawlens.formats.labels import Options
from flawlens.formats.tables import Table, read_table
from flawlens.words import count, listing

_SUMMARY = r"(?i)((grand |sub)?totals?|sum|average|avg|mean|median|std?\.? ?dev\w*|summe|gesamt|mittelwert)[.:]?"


def read(source: object, options: Options, account: Account) -> Table:
    """A file, a frame, or the result of `gauge`."""
    table = read_table(getattr(source, "measurements", source) if hasattr(source, "tables") else source, options)
    if not len(table.frame):
        raise InputError(f"{table.where}: it has no rows.")
    size = f"{count(len(table.frame), 'row')} and {count(table.frame.width, 'column')}."
    account.add(" ".join([size, *table.notes]))
    while len(table.frame) > 1 and (title := _footer(table.frame)):
        account.add(f"The row '{title}' below the readings is left out.")
        table = table._replace(frame=table.frame.head(-1))
    return table


def _footer(frame: pl.DataFrame) -> str | None:
    """The title of the last row, if it is a spreadsheet's sum or mean of the others."""
    titles = (one for one in frame if one.dtype == pl.String and re.fullmatch(_SUMMARY, one[-1] or ""))
    return next((str(one[-1]) for one in titles if (one == one[-1]).sum() == 1), None)


def numbers(table: Table, name: str) -> Array:
    """A column as floats, with NaN where a cell is empty."""
    column = table.frame[name]
    if column.dtype.is_nested() or column.dtype.is_temporal():
        raise InputError(f"{table.where}: column {name} holds {column.drop_nulls().first()!s}, which is no number.")
    values = column.cast(pl.Float64, strict=False)
    if len(stray := column.filter((values.is_null() & column.is_not_null()) | (values.abs() > 1e100))):
        commas = stray.cast(pl.String).str.contains(r"^[+-]?\d+,\d+$")
        culprit = stray.filter(~commas).first() or stray[0]
        raise InputError(f"{table.where}: column {name} holds '{culprit!s}', which is no number. Correct or empty it.")
    return values.to_numpy()


def measurement_column(table: Table) -> str | None:
    """The column that says what each row of a long table measures, as `gauge` writes it."""
    named = (column for column in table.frame if column.name.lower() == "measurement")
    gauged = "status" in table.frame  # one part's rows all differ, as would a column that only numbers the rows
    return next((one.name for one in named if one.dtype == pl.String and (gauged or not one.is_unique().all())), None)


def only(table: Table, wanted: str) -> Table:
    """The rows of one measurement."""
    if not (name := measurement_column(table)):
        raise InputError(f"{table.where}: --measurement needs a column called measurement, with each row's name.")
    column = table.frame[name]
    chosen = column == wanted if (column == wanted).any() else column.str.to_lowercase() == wanted.strip().lower()
    if column.filter(chosen).n_unique() != 1:
        known = listing(column.unique(maintain_order=True), 12)
        raise InputError(f"{table.where}: --measurement {wanted} is not one of its measurements ({known}).")
    return table._replace(frame=table.frame.filter(chosen))
