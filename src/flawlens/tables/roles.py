"""The one place that says what the columns of a user's table stand for: group, part, time and measurement.

`find` goes by names and structure alone, so every command gets the same answer for the same table. A command that
has more evidence may join those groups into larger ones, or settle a column that could as well be a cause:
`reason` has the outcome (`with_outcome`), and the commands on images see which look alike (`of_images`).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from flawlens.errors import InputError
from flawlens.notes import Account
from flawlens.runtime.arrays import Array, nested
from flawlens.tables import likeness, repeats, time_order, vocabulary
from flawlens.tables.clashes import users_name
from flawlens.tables.columns import FEW_GROUPS, MOST_REPEATS, can_number_things, codes_of
from flawlens.tables.reading import Table
from flawlens.tables.repeats import Key
from flawlens.tables.things import Things
from flawlens.tables.vocabulary import first_called, is_called


@dataclass(frozen=True, kw_only=True)
class Roles:
    """The columns that have a role. A part's number that starts again in each lot is followed by that lot."""

    group: tuple[str, ...] = ()  #: rows that agree in these are not independent
    part: tuple[str, ...] = ()  #: these name the part, which may have one row or several
    time: str | None = None
    measurement: str | None = None  #: what each row of a long table measures

    def record(self, account: Account) -> None:
        """Keep them for summary.json, by the user's own names."""
        account.sides["roles"] = {
            "group": [users_name(name) for name in self.group],
            "part": [users_name(name) for name in self.part],
            "time": self.time and users_name(self.time),
            "measurement": self.measurement and users_name(self.measurement),
        }


@dataclass(frozen=True, kw_only=True)
class RowGroups:
    """Which rows may fail together."""

    roles: Roles
    group: Array
    unit: Array  #: inside a group, the rows of one thing
    labels: set[str]  #: the columns that do nothing but name these
    by: tuple[str, ...] = ()  #: the columns of the groups, even if each group is one row
    by_runs: bool = False  #: no column names the groups: they are runs of rows that are near copies


def find(frame: pl.DataFrame) -> Roles:
    """The roles that the names and the structure of the columns make plain."""
    return _roles(frame, _things(frame))


def _things(frame: pl.DataFrame) -> Things:
    return Things(frame, measurement_column(frame))


def _roles(frame: pl.DataFrame, things: Things) -> Roles:
    return Roles(
        group=_names(things.group()),
        part=_names(things.part()),
        time=time_order.time_column(time_order.with_times_of_day(frame, Account())),
        measurement=measurement_column(frame),
    )


def without_evidence(frame: pl.DataFrame) -> Roles:
    """For `explore`, which has nothing to settle a doubt with: a column called part is believed at any size."""
    roles = find(frame)
    if roles.group and Key(frame, roles.group).things > 1:
        return roles
    if roles.part and is_called(roles.part[0], vocabulary.ONE_PART):
        part = Key(frame, roles.part)
        if part.things > 1 and part.mostly_repeats:
            return replace(roles, group=roles.part)
    return replace(roles, group=())


def large_groups(metadata: pl.DataFrame) -> str | None:
    """A column that `explore` believes, although `of_images` leaves it to the user for the size of its groups."""
    group = without_evidence(metadata).group
    if len(group) == 1 and len(metadata) > MOST_REPEATS * Key(metadata, group).things:
        return group[0]
    return None


def with_outcome(frame: pl.DataFrame, failed: Array, stated: str | None) -> RowGroups:
    """The groups of rows that have an outcome. `stated` is the column that --group names."""
    things = _things(frame)
    roles = _roles(frame, things)
    outer = Key(frame, (stated,)) if stated else things.labelled()
    inner = things.inside(outer) if outer else None
    if outer and (inner or outer.things >= FEW_GROUPS):
        return _by_column(roles, outer, inner, labelled=True)
    key = repeats.key_by_outcome(things.frame, failed, things.plain)
    # A column that cuts through the things is a category that happens to be called group.
    if outer and (stated or not key or not outer.splits(key)):
        return _by_column(roles, outer, key, labelled=True)
    if key:
        return _by_column(roles, key, things.plain if key is not things.plain else None, labelled=False)
    rows = np.arange(len(frame))
    runs = likeness.runs_of_copies(frame)
    group = rows if runs is None else runs
    return RowGroups(roles=replace(roles, group=()), group=group, unit=rows, labels=set(), by_runs=runs is not None)


def _by_column(roles: Roles, outer: Key, inner: Key | None, *, labelled: bool) -> RowGroups:
    """Numbers that no option or name declares to be labels may be a cause as well."""
    labels = {outer.column.name} if labelled else set()
    for key in filter(None, (outer, inner)):
        if key.column.dtype == pl.String or is_called(key.column.name, vocabulary.IMAGE):
            labels.add(key.column.name)
    rows = np.arange(len(outer.frame))
    repeated = outer.things < len(rows)
    return RowGroups(
        roles=replace(roles, group=outer.columns if repeated else ()),
        group=outer.codes,
        unit=nested(outer.codes, inner.codes if inner else rows),
        labels=labels,
        by=outer.columns,
    )


def of_images(metadata: pl.DataFrame, find_alike: Callable[[], Array]) -> tuple[Roles, bool]:
    """The roles in a row per image, and whether its groups are the shots of one thing, which likeness cannot better.

    Groups widen every bound, so a few large ones, which may as well be lots or causes, are left to the user.
    """
    things = _things(metadata)
    roles = _roles(metadata, things)
    for key in filter(None, [things.group(), *things.keys, *repeats.doubtful_keys(things.frame)]):
        if key.things < FEW_GROUPS and len(metadata) > MOST_REPEATS * key.things:
            continue
        if key.mostly_repeats and (key.named or likeness.bears_out(key.codes, find_alike())):
            return replace(roles, group=key.columns), True
        if is_label(key.column) and not likeness.cuts_across(key.codes, find_alike()):
            return replace(roles, group=key.columns), False
    return replace(roles, group=()), False


def stated_group(table: Table, name: str) -> str:
    """The column that --group names."""
    column = table.column(name, "--group")
    if not table.frame[column].count():
        raise InputError(f"{table.where}: --group {name} is empty.")
    return column


def group_codes(frame: pl.DataFrame, columns: tuple[str, ...]) -> Array:
    """Number the rows by the columns of a role. Without any, each row stands alone."""
    return likeness.joint_codes(frame, columns) if columns else np.arange(len(frame))


def titles(frame: pl.DataFrame, columns: tuple[str, ...]) -> pl.Series:
    """Each row's value in the columns of a role as text, such as L2/7 for part 7 of lot L2. Null where it has none."""
    if not columns:
        return pl.repeat(None, len(frame), dtype=pl.String, eager=True)
    return frame.select(pl.concat_str(columns[::-1], separator="/")).to_series()


def is_label(column: pl.Series) -> bool:
    """Whether a column of groups or parts can be nothing else. Whole numbers under another name may be readings."""
    names = (vocabulary.GROUP, vocabulary.IMAGE, vocabulary.PART, vocabulary.MAYBE_PART)
    return column.dtype == pl.String or first_called([column.name], *names) is not None


def _names(key: Key | None) -> tuple[str, ...]:
    return key.columns if key else ()


def measurement_column(frame: pl.DataFrame) -> str | None:
    """The column that says what each row of a long table measures."""
    texts = frame.select(pl.selectors.string()).columns
    for pattern in vocabulary.MEASUREMENTS:
        name = first_called(texts, pattern)
        if name is None:
            continue
        # Names that never repeat only number the rows, but for a gauge's readings of a single part.
        from_gauge = pattern == "measurement" and ("status" in frame or _of_one_part(frame))
        if from_gauge or not frame[name].drop_nulls().is_unique().all():
            return name
    return None


def _of_one_part(frame: pl.DataFrame) -> bool:
    part = first_called(frame.columns, vocabulary.PART)
    return part is not None and frame[part].n_unique() == 1


def value_column(frame: pl.DataFrame) -> str | None:
    """The column with the reading in each row of a long table. Under any name but value, it must hold numbers."""
    numeric = frame.select(pl.selectors.numeric()).columns
    return first_called(frame.columns, vocabulary.VALUES[0]) or first_called(numeric, *vocabulary.VALUES)


def unit_of(table: Table, name: str) -> str:
    """From the row under the header, or from the column that gives the unit of each row's value."""
    if table.units.get(name):
        return table.units[name]
    stated = first_called(table.frame.select(pl.selectors.string()).columns, vocabulary.UNIT)
    if not stated or not first_called([name], *vocabulary.VALUES):
        return ""
    units = table.frame[stated].drop_nulls().unique()
    return str(units[0]) if len(units) == 1 else ""


def image_column(frame: pl.DataFrame) -> str | None:
    """The column with each row's one image."""
    return first_called(frame.columns, vocabulary.IMAGE)


def name_column(frame: pl.DataFrame) -> str | None:
    """The column by which metadata joins a table."""
    return first_called(frame.columns, "part", vocabulary.IMAGE, vocabulary.PART)


def image_columns(frame: pl.DataFrame) -> list[str]:
    """Every column that names images, such as one for each camera."""
    return [name for name in frame.select(pl.selectors.string()).columns if is_called(name, vocabulary.ANY_IMAGE)]


def position_columns(frame: pl.DataFrame) -> list[str]:
    """The one or two coordinates of each row, if any."""
    numeric = frame.select(pl.selectors.numeric()).columns
    for axes in vocabulary.POSITIONS:
        found = [first_called(numeric, axis) for axis in axes]
        if all(found):
            return list(filter(None, found))
    return []


def sequences(frame: pl.DataFrame) -> list[Array]:
    """Each row's place by each column along which failures may come in runs: times, and what may number things."""
    time = time_order.time_column(frame)
    return [codes_of(column) for column in frame if column.name == time or _may_give_order(column)]


def _may_give_order(column: pl.Series) -> bool:
    if column.dtype in (pl.Date, pl.Datetime):
        return True
    counts_rows = column.dtype.is_integer() and column.n_unique() == len(column)
    return counts_rows or (can_number_things(column) and repeats.many_things(column))
