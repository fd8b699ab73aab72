"""The rows of each series in a table: apart from the others, of one kind, and oldest first."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from flawlens.errors import InputError
from flawlens.notes import Account
from flawlens.tables import readings, time_order
from flawlens.tables.reading import Table
from flawlens.words import count, listing

_FEWEST_ROWS_EACH = 4  # for the level of a kind of row to be known
_FAR_APART = 10  # standard deviations within one kind


def note_once(account: Account, text: str, warning: bool = False) -> None:
    """What holds for several series is said once."""
    if all(note.text != text for note in account.notes):
        account.add(text, warning)


def require_filled(table: Table, name: str) -> None:
    column = table.frame[name]
    if column.has_nulls() or column.dtype.is_nested():
        rows = count(column.null_count() or len(column), "row")
        raise InputError(f"{table.where}: {name} has no value in {rows}. Fill it in on every row, merged cells too.")


def split(table: Table, keys: list[str]) -> Iterator[tuple[dict[str, str], Table]]:
    """Each combination of the values of `keys`, and its rows."""
    from_gauge = "status" in table.frame  # its names are the set-up's, and no slips of the hand
    for name in keys:
        require_filled(table, name)
        if not from_gauge:
            _require_one_spelling(table, name)
    for frame in table.frame.partition_by(keys, maintain_order=True) if keys else [table.frame]:
        values = {name: str(frame[name][0]) for name in keys}
        if from_gauge and "unit" in frame:
            units = frame["unit"].drop_nulls().unique().sort()
            if len(units) > 1:
                series = listing(values.values()) or "it"
                raise InputError(f"{table.where}: {series} is in {listing(units)}. Use one unit.")
        yield values, table._replace(frame=frame)


def _require_one_spelling(table: Table, name: str) -> None:
    spellings = table.frame[name].unique().cast(pl.String).sort()
    alike = spellings.filter(spellings.str.normalize("NFKC").str.to_lowercase().is_duplicated())
    if len(alike):
        raise InputError(f"{table.where}: {name} holds {listing(alike)}. Spell them alike, or clearly apart.")


def require_one_kind(table: Table, columns: list[str], subgroup: str) -> None:
    """Unlike things that take turns down the table would give limits so wide that nothing is an alarm."""
    by_column = [pl.Series(readings.numbers(table, name), nan_to_null=True) for name in columns]
    if len(columns) > 1 and _lie_far_apart(pl.concat(by_column), pl.Series(np.repeat(columns, len(table.frame)))):
        raise InputError(
            f"{table.where}: {listing(columns)} lie at quite other levels, so they are no readings of one subgroup. "
            "Chart them apart with --each."
        )
    name = columns[0]
    values = by_column[0]
    for kinds in table.frame.select(pl.selectors.string() | pl.selectors.integer()):
        if kinds.name == name or kinds.name.lower() == subgroup.lower():
            continue
        if _take_turns(kinds) and _lie_far_apart(values, kinds):
            raise InputError(
                f"{table.where}: {name} lies at quite another level for each {kinds.name}, so one chart would hide "
                f"any change. Chart them apart with --by {kinds.name}."
            )


def _take_turns(kinds: pl.Series) -> bool:
    number = kinds.n_unique()
    return 1 < number < len(kinds) / _FEWEST_ROWS_EACH and len(kinds.rle()) > 2 * number


def _lie_far_apart(values: pl.Series, kinds: pl.Series) -> bool:
    value = pl.col("value")
    by_kind = pl.DataFrame({"value": values, "kind": kinds}).group_by("kind")
    levels = by_kind.agg(rows=value.count(), mean=value.mean(), deviation=value.std()).drop_nulls()
    evenly_used = len(levels) > 1 and (levels["rows"] * 2 >= levels["rows"].max()).all()  # unlike a verdict
    return bool(evenly_used and 0 < _FAR_APART * np.median(levels["deviation"]) < np.std(levels["mean"].to_numpy()))


def in_time(table: Table, order: str | None, time: str | None, account: Account) -> Table:
    """One series' rows in the `order` that was asked for. Else they stand, unless the newest is first.

    A baseline and subgroups are counted in rows, so the column of `time` never sorts them unasked.
    """
    if order:
        require_filled(table, order)
        return table._replace(frame=table.frame[time_order.order_by(table.frame, order)])
    varying = time if time and table.frame[time].min() != table.frame[time].max() else None
    frame, note = time_order.oldest_first(table.frame, varying)
    dates = (column.name for column in time_order.dates_and_times(frame) if column.dtype != pl.Time)
    clock = time or next(dates, None)
    if note:
        note_once(account, note)
    elif clock and not time_order.rises(frame[clock]):
        note_once(account, f"The rows are charted as they stand, not by {clock} (--order sorts them).", warning=True)
    return table._replace(frame=frame)
