"""Which column of a table tells the time, and the order in which its rows were made."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from flawlens.notes import Account
from flawlens.runtime.arrays import Array
from flawlens.tables import calendar_names, vocabulary
from flawlens.tables.columns import codes_of
from flawlens.tables.times import time_of_day
from flawlens.words import natural

_FILLED = 0.9  # the share of the rows that must have a time
_MOST_ROWS_EACH = 20  # a counter that stands still for longer is a setting
_SPREADSHEET_DAYS = (30_000, 60_000)  # 1982 to 2064, counted from 1900


def with_times_of_day(frame: pl.DataFrame, account: Account) -> pl.DataFrame:
    """Times of day as times. Beside a column of days they become whole timestamps, and the days stay as they are."""
    likely = (column for column in frame if time_of_day(column.drop_nulls().head(1)) is not None)  # a quick look
    clocks = [clock for clock in map(time_of_day, likely) if clock is not None]
    if not clocks:
        return frame
    days = next(filter(_holds_days, dates_and_times(frame.with_columns(clocks))), None)
    for clock in clocks:
        stamps = clock
        if days is not None:
            stamps = pl.select(pl.lit(days).dt.combine(pl.lit(clock))).to_series().alias(clock.name)
        # Under another name and in no order, 1:30 may be how long something took.
        if vocabulary.is_called(clock.name, vocabulary.TIME_OF_DAY) or rises(stamps) or falls(stamps):
            frame = frame.with_columns(stamps)
            if days is not None:
                account.add(f"{clock.name} is read together with {days.name}.")
    return frame


def _holds_days(column: pl.Series) -> bool:
    if column.dtype == pl.Time:
        return False
    return column.cast(pl.Datetime).dt.time().drop_nulls().to_physical().max() == 0


def dates_and_times(frame: pl.DataFrame) -> list[pl.Series]:
    """The columns of dates and times, the finest first."""
    found = [column for column in frame if column.dtype in (pl.Date, pl.Datetime, pl.Time) and column.count()]
    if len(found) == 1:
        return found
    return sorted(found, key=lambda column: -column.n_unique())


def rises(column: pl.Series) -> bool:
    return column.drop_nulls().is_sorted()


def falls(column: pl.Series) -> bool:
    return column.drop_nulls().is_sorted(descending=True)


def time_column(frame: pl.DataFrame) -> str | None:
    """The finest column of dates; else a counter that is called so; else a spreadsheet's count of days.

    A time of day without its date starts again each midnight, so it gives no order.
    """
    dates = [column for column in dates_and_times(frame) if column.dtype != pl.Time]
    counters = filter(_is_counter, frame)
    serial_days = filter(_counts_days, frame)
    for columns in (dates, counters, serial_days):
        for column in columns:
            if column.count() >= _FILLED * len(column) and _has_three_values(column):
                return column.name
    return None


def _has_three_values(column: pl.Series) -> bool:
    """Two values make a stratum, and no order."""
    return bool(column.is_between(column.min(), column.max(), closed="none").any())


def _is_counter(column: pl.Series) -> bool:
    if not column.dtype.is_numeric() or not vocabulary.is_called(column.name, vocabulary.COUNTER):
        return False
    may_be_duration = not column.dtype.is_integer() and not rises(column) and not falls(column)
    return not may_be_duration and column.n_unique() > len(column) / _MOST_ROWS_EACH


def _counts_days(column: pl.Series) -> bool:
    return column.dtype.is_float() and bool(column.is_between(*_SPREADSHEET_DAYS).all()) and rises(column)


def oldest_first(frame: pl.DataFrame, counter: str | None = None) -> tuple[pl.DataFrame, str | None]:
    """Many programs export the newest row first, which would turn every trend round. If so, also a note.

    The dates and times show it, or without any the `counter`.
    """
    clocks = [column for column in dates_and_times(frame) if column.min() != column.max()]
    if counter and not clocks:
        clocks = [frame[counter]]
    falling = next(filter(falls, clocks), None)
    if falling is None or any(map(rises, clocks)):
        return frame, None
    keys = list(dict.fromkeys([falling.name, clocks[0].name]))  # the newest day may be first, and its oldest hour
    frame = frame.reverse().sort(pl.col(keys).backward_fill().forward_fill(), maintain_order=True)
    return frame, f"The rows run from newest to oldest by {falling.name}, so they are taken, and counted, in reverse."


def order_by(frame: pl.DataFrame, name: str) -> Array:
    """The rows in the order of a column, with its empty cells last. Within one date, any finer time decides."""
    column = frame[name]
    if column.dtype == pl.String:
        distinct = column.drop_nulls().unique(maintain_order=True)
        places = calendar_names.in_calendar(distinct)
        if places is None:
            places = np.argsort(natural_order(distinct.to_list()))
        return np.argsort(column.replace_strict(distinct, places, default=None).to_numpy(), kind="stable")
    if not column.dtype.is_temporal():
        return np.argsort(codes_of(column), kind="stable")
    keys = list(dict.fromkeys([name, *(finer.name for finer in dates_and_times(frame))]))
    return frame.select(pl.arg_sort_by(keys, nulls_last=True, maintain_order=True)).to_series().to_numpy().astype(int)


def natural_order(names: Sequence[str]) -> Array:
    """The order in which 9 comes before 10."""
    return np.array(sorted(range(len(names)), key=lambda row: natural(names[row])), dtype=int)


def places_by_name(names: Sequence[str]) -> tuple[Array, Array]:
    """Each image's place by name, and by the last number in its name."""
    keys = [natural(name) for name in names]
    by_name = sorted(range(len(keys)), key=keys.__getitem__)
    by_last_number = sorted(by_name, key=lambda row: keys[row][-2:-1])
    return np.argsort(by_name), np.argsort(by_last_number)
