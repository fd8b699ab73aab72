"""What `explore` makes of the columns beside the readings: time, position, strata and other possible causes."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from flawlens.arguments import LARGEST
from flawlens.errors import InputError
from flawlens.exploration.salient.study import StudyFactor
from flawlens.findings import candidates
from flawlens.inputs import Names
from flawlens.notes import Account
from flawlens.options import ReaderOptions
from flawlens.runtime.arrays import Array
from flawlens.tables import roles, time_order
from flawlens.tables.clashes import name_beside, users_name
from flawlens.tables.columns import listed_names
from flawlens.tables.reading import Table
from flawlens.words import count, number

MOST_SETTINGS = 12  # a number with no more values than this is a setting, and each value a stratum
_ROWS_FOR_EACH_SETTING = 4


def pick(table: Table, wanted: Names, option: str) -> list[str]:
    """The columns that an option names, whether or not ours took their names."""
    names = listed_names(table.frame, wanted)
    present = {name.lower() for name in table.frame.columns}
    clashing = [name for name in names if name_beside(name, [name]).lower() in present]
    return [table.column(name_beside(name, clashing), option) for name in names]


@dataclass(frozen=True, kw_only=True)
class Context:
    """The options that say what the columns are."""

    metadata: object
    group: str | None
    time: str | None
    position: Names
    exclude: Names
    options: ReaderOptions
    with_baseline: bool = False  #: then counts, settings and verdicts are watched as readings are

    def roles(self, table: Table) -> roles.Roles:
        """The roles of the columns, with those that the options state."""
        found = roles.without_evidence(table.frame)
        if self.group:
            found = replace(found, group=(_stated_group(table, self.group),))
        if self.time:
            found = replace(found, time=self.time_column(table))
        return found

    def group_column(self, table: Table) -> str | None:
        """The metadata's column of groups, where only `explore` takes it: it is stated, or its groups are large."""
        if self.group:
            return _stated_group(table, self.group)
        return roles.large_groups(table.frame)

    def time_column(self, table: Table) -> str | None:
        if self.time:
            return pick(table, [self.time], "--time")[0]
        return time_order.time_column(table.frame)

    def position_columns(self, table: Table, guess: bool = True) -> list[str]:
        chosen = pick(table, self.position, "--position")
        if len(chosen) > 2 or not all(table.frame[name].dtype.is_numeric() for name in chosen):
            raise InputError(f"{table.where}: --position must name one or two columns of numbers.")
        if chosen or not guess:
            return chosen
        return roles.position_columns(table.frame)


def _stated_group(table: Table, name: str) -> str:
    return roles.stated_group(table, pick(table, [name], "--group")[0])


def in_time(frame: pl.DataFrame, time: str | None, account: Account) -> Array:
    """The rows in the order of the column `time`, if there is one. Those with equal times keep theirs."""
    if "roles" in account.sides:
        account.sides["roles"]["time"] = time and users_name(time)
    if time is None:
        return np.arange(len(frame))
    if missing := frame[time].null_count():
        account.add(f"{count(missing, 'row')} with no {users_name(time)}: put last.", warning=True)
    return time_order.order_by(frame, time)


def clock(column: pl.Series) -> list[str]:
    """Each row's time in words, no finer than it varies."""
    if column.dtype == pl.Datetime:
        layout = "%Y-%m-%d"
        if column.dt.time().drop_nulls().n_unique() > 1:
            layout += " %H:%M"
        if column.dt.second().drop_nulls().n_unique() > 1:
            layout += ":%S"
        return column.dt.to_string(layout).fill_null("no time").to_list()
    text = column.cast(pl.String).fill_null("unknown")
    if column.dtype.is_numeric():
        text = f"{users_name(column.name)} " + text
    return text.to_list()


def coordinates(frame: pl.DataFrame, names: list[str]) -> tuple[StudyFactor, ...]:
    return tuple(StudyFactor(users_name(name), _finite(frame[name].cast(pl.Float64).to_numpy())) for name in names)


def factors(frame: pl.DataFrame, names: list[str], groups: int) -> tuple[dict[str, StudyFactor], dict[str, str]]:
    """The possible causes among some columns, and the reason for each that is none."""
    columns, left_out = candidates.choose(frame, names, max(groups, len(frame) // 2))
    found = {}
    for name, column in columns.items():
        values = _finite(column.values)
        title = name if users_name(name) in frame else users_name(name)
        distinct = np.unique(values[~np.isnan(values)])
        if column.levels is not None:
            found[title] = StudyFactor(title, values, tuple(map(str, column.levels)))
        elif is_setting(len(distinct), len(values)) and not column.times:
            codes = np.where(np.isnan(values), np.nan, np.searchsorted(distinct, values))
            found[title] = StudyFactor(title, codes, tuple(number(value).replace(",", "") for value in distinct))
        elif column.times or counts_rows(frame[name]):
            left_out[title] = "it is another clock or counter (--time chooses the order)"
        else:
            found[title] = StudyFactor(title, values)
    return found, {users_name(name): why for name, why in left_out.items()}


def is_setting(values: int, rows: int) -> bool:
    """Whether numbers have so few values that each is a stratum."""
    return values <= min(MOST_SETTINGS, rows / _ROWS_FOR_EACH_SETTING)


def counts_rows(column: pl.Series) -> bool:
    """Whether whole numbers only ever rise, as a serial number does."""
    return column.dtype.is_integer() and column.n_unique() > MOST_SETTINGS and column.drop_nulls().is_sorted()


def _finite(values: Array) -> Array:
    return np.where(np.abs(values) < LARGEST, values, np.nan)
