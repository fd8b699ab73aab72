"""A table of readings as `gauge` writes it and `calibrate` and `chart` take it: its order, numbers and measurements."""

import polars as pl

from flawlens.arguments import LARGEST
from flawlens.errors import InputError
from flawlens.notes import Account
from flawlens.options import ReaderOptions
from flawlens.runtime.arrays import Array
from flawlens.tables import roles, time_order
from flawlens.tables.reading import Table, has_types, read_table, without_summaries
from flawlens.words import count, listing

#: A gauge's statuses that blame a camera, and those of a part that is beyond what it can read.
CAMERA_FAULT = r"^camera(_.+)?_(failed|missing|unreadable|frozen)$"
BEYOND_GAUGE = (
    "outside_calibration",
    "too_narrow",
    "one_edge",
    "no_edge",
    "other_feature",
    "no_circle",
    "not_round",
    "broken_edge",
    "not_parallel",
)


def read(source: object, options: ReaderOptions, account: Account, *, timed: bool = True, column: str = "") -> Table:
    """A file, a frame, or the result of `gauge`, less any summary rows. If `timed`, its oldest row comes first.

    Where a file keeps rows of its own for the `column`, those are taken.
    """
    if hasattr(source, "tables"):
        source = getattr(source, "measurements", source)
    table = read_table(source, options).about(column)
    if table.frame.is_empty():
        raise InputError(f"{table.where}: it has no rows.")
    if has_types(source):
        table = without_summaries(table, options)
    size = f"{count(table.frame.height, 'row')} and {count(table.frame.width, 'column')}."
    account.add(" ".join([size, *table.notes]))
    frame = table.frame
    if timed:
        frame, note = time_order.oldest_first(time_order.with_times_of_day(frame, account))
        if note:
            account.add(note)
    return table._replace(frame=frame)


def numbers(table: Table, name: str) -> Array:
    """A column as floats, with NaN where a cell is empty."""
    column = table.frame[name]
    if column.dtype.is_nested() or column.dtype.is_temporal():
        raise InputError(f"{table.where}: column {name} holds {column.drop_nulls().first()!s}, which is no number.")
    values = column.cast(pl.Float64, strict=False)
    unread = values.is_null() & column.is_not_null()
    stray = column.filter(unread | (values.abs() > LARGEST))
    if len(stray):
        # Numbers with a decimal comma stay text only because of some other cell, which is the one to name.
        with_comma = stray.cast(pl.String).str.contains(r"^[+-]?\d+,\d+$")
        culprit = stray.filter(~with_comma).first() or stray[0]
        raise InputError(f"{table.where}: column {name} holds '{culprit!s}', which is no number. Correct or empty it.")
    return values.to_numpy()


def only(table: Table, wanted: str) -> Table:
    """The rows of one measurement."""
    name = roles.measurement_column(table.frame)
    if name is None:
        raise InputError(
            f"{table.where}: --measurement needs a column called measurement or feature, with each row's name."
        )
    column = table.frame[name]
    chosen = column == wanted
    if not chosen.any():
        chosen = column.str.to_lowercase() == wanted.strip().lower()
    if column.filter(chosen).n_unique() != 1:
        known = listing(column.unique(maintain_order=True), 12)
        raise InputError(f"{table.where}: --measurement {wanted} is not one of its measurements ({known}).")
    return table._replace(frame=table.frame.filter(chosen))
