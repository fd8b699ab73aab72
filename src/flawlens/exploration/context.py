"""What `explore` makes of the columns beside the readings: time, position, strata and other possible causes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from flawlens import arguments
from flawlens.errors import InputError
from flawlens.exploration.salient.study import StudyFactor
from flawlens.findings import candidates
from flawlens.notes import Account
from flawlens.options import ReaderOptions
from flawlens.runtime.arrays import Array
from flawlens.tables.clashes import name_beside, users_name
from flawlens.tables.columns import codes_of
from flawlens.tables.reading import Table
from flawlens.tables.roles import group_columns
from flawlens.words import count, natural, number

_CLOCKS = ("timestamp", "time", "frame", "sequence", "order")
_COORDINATES = (("x", "y"), ("position_x", "position_y"), ("pos_x", "pos_y"), ("column", "row"), ("position",))
MOST_SETTINGS = 12  # a number with no more values than this is a setting, and each value a stratum


def plain(name: str) -> str:
    """A metadata column by its user's name for it."""
    return users_name(name)


def pick(table: Table, wanted: str | Sequence[str], option: str) -> list[str]:
    """The columns that an option names, whether or not ours took their names."""
    given = [wanted] if isinstance(wanted, str) else wanted
    names = [name for item in given for name in ([item] if item in table.frame else arguments.names(item))]
    renamed = {name.lower() for name in table.frame.columns}
    clashing = [name for name in names if name_beside(name, [name]).lower() in renamed]
    return [table.column(name_beside(name, clashing), option) for name in names]


def by_number(names: Sequence[str]) -> Array:
    """The order in which 9 comes before 10."""
    return np.array(sorted(range(len(names)), key=lambda at: natural(names[at])), dtype=int)


@dataclass(frozen=True)
class Context:
    """The options that say what the columns are."""

    metadata: object
    group: str | None
    time: str | None
    position: str | Sequence[str]
    exclude: str | Sequence[str]
    options: ReaderOptions

    def group_column(self, table: Table) -> str | None:
        """The one asked for, or one that names things with several rows each."""
        if self.group:
            return group_columns(table, pick(table, [self.group], "--group")[0], set())[0]
        frame = table.frame
        repeated = [column.name for column in frame if 1 < column.n_unique() < 0.9 * column.count()]
        named = (name for name in repeated if name.lower() in ("part", "serial", "part_id"))
        return next(named, None) or group_columns(table._replace(frame=frame.select(repeated)), None, set())[0]

    def time_column(self, table: Table) -> str | None:
        if self.time:
            return pick(table, [self.time], "--time")[0]
        full = [column for column in table.frame if column.n_unique() > 2 and column.count() >= 0.9 * len(column)]
        dates = sorted((-column.n_unique(), column.name) for column in full if column.dtype in (pl.Datetime, pl.Date))
        counters = [
            column.name
            for column in full
            if plain(column.name).lower() in _CLOCKS
            and column.dtype.is_numeric()
            and (column.dtype.is_integer() or column.is_sorted())  # else it may be how long something took
            and column.n_unique() > len(column) / 20
        ]
        serial_dates = [  # as a spreadsheet counts days
            column.name
            for column in full
            if column.dtype.is_float() and column.is_between(30_000, 60_000).all() and column.is_sorted()
        ]
        return next(iter([name for _, name in dates] + counters + serial_dates), None)

    def position_columns(self, table: Table, guess: bool = True) -> list[str]:
        if chosen := pick(table, self.position, "--position"):
            if len(chosen) > 2 or not all(table.frame[name].dtype.is_numeric() for name in chosen):
                raise InputError(f"{table.where}: --position must name one or two columns of numbers.")
            return chosen
        numeric = {plain(column.name).lower(): column.name for column in table.frame if column.dtype.is_numeric()}
        found = ([numeric[name] for name in names] for names in _COORDINATES if guess and numeric.keys() >= {*names})
        return next(found, [])


def in_time(column: pl.Series, account: Account) -> Array:
    """The rows in the order of a column. Those with equal times keep theirs."""
    if column.null_count():
        account.add(f"{count(column.null_count(), 'row')} with no {plain(column.name)}: put last.", warning=True)
    if column.dtype == pl.String:
        return by_number(column.fill_null("\U0010ffff").to_list())
    return np.argsort(codes_of(column), kind="stable")


def clock(column: pl.Series) -> list[str]:
    if column.dtype == pl.Datetime:
        time = " %H:%M" * (column.dt.time().drop_nulls().n_unique() > 1) + ":%S" * (
            column.dt.second().drop_nulls().n_unique() > 1
        )
        return column.dt.to_string(f"%Y-%m-%d{time}").fill_null("no time").to_list()
    return (
        f"{plain(column.name)} " * column.dtype.is_numeric() + column.cast(pl.String).fill_null("unknown")
    ).to_list()


def coordinates(frame: pl.DataFrame, names: list[str]) -> tuple[StudyFactor, ...]:
    return tuple(StudyFactor(plain(name), _finite(frame[name].cast(pl.Float64).to_numpy())) for name in names)


def factors(frame: pl.DataFrame, names: list[str], groups: int) -> tuple[dict[str, StudyFactor], dict[str, str]]:
    """The possible causes among some columns, and the reason for each that is none."""
    columns, left_out = candidates.choose(frame, names, max(groups, len(frame) // 2))
    found = {}
    for name, column in columns.items():
        values, title = _finite(column.values), plain(name) if plain(name) not in frame else name
        distinct = np.unique(values[~np.isnan(values)])
        if column.levels is not None:
            found[title] = StudyFactor(title, values, tuple(map(str, column.levels)))
        elif len(distinct) <= min(MOST_SETTINGS, len(values) / 4) and not column.times:
            codes = np.where(np.isnan(values), np.nan, np.searchsorted(distinct, values))
            found[title] = StudyFactor(title, codes, tuple(number(value).replace(",", "") for value in distinct))
        elif column.times or counts_rows(frame[name]):
            left_out[title] = "it is another clock or counter (--time chooses the order)"
        else:
            found[title] = StudyFactor(title, values)
    return found, {plain(name): why for name, why in left_out.items()}


def counts_rows(column: pl.Series) -> bool:
    """Whether whole numbers only ever rise, as a serial number does."""
    return column.dtype.is_integer() and column.n_unique() > MOST_SETTINGS and column.drop_nulls().is_sorted()


def _finite(values: Array) -> Array:
    return np.where(np.abs(values) < 1e100, values, np.nan)
