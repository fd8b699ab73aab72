"""A table of readings as `calibrate` and `chart` take it: its numbers, and the measurements that it holds."""

import polars as pl

from flawlens.account import Account
from flawlens.arrays import Array
from flawlens.errors import InputError
from flawlens.formats.labels import Options
from flawlens.formats.tables import Table, read_table
from flawlens.words import count, listing


def read(source: object, options: Options, account: Account) -> Table:
    """A file, a frame, or the result of `gauge`."""
    table = read_table(getattr(source, "measurements", source) if hasattr(source, "tables") else source, options)
    if not len(table.frame):
        raise InputError(f"{table.where}: it has no rows.")
    size = f"{count(len(table.frame), 'row')} and {count(table.frame.width, 'column')}."
    account.add(" ".join([size, *table.notes]))
    return table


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
    return next((column.name for column in named if column.dtype == pl.String), None)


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
