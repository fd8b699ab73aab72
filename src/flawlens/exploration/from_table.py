"""The first step of `explore` on a table: a row per part, with a variable for each reading."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl

from flawlens import output
from flawlens.errors import InputError
from flawlens.exploration import answers, failed_readings, from_gauge
from flawlens.exploration import context as columns
from flawlens.exploration.context import Context
from flawlens.exploration.from_gauge import LongTable
from flawlens.exploration.salient.study import Study, Variable
from flawlens.exploration.subject import MOST_POINTS, PICTURE_SIDE, Subject
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.thumbnails import inline
from flawlens.inputs import Names
from flawlens.notes import Account
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import Workers, threads
from flawlens.tables import metadata, readings, roles
from flawlens.tables.clashes import users_name
from flawlens.tables.columns import listed_names
from flawlens.tables.gauged_images import GaugedImages
from flawlens.tables.reading import PARQUET, QDAS, WORKBOOKS, Table, read_table
from flawlens.tables.roles import Roles
from flawlens.words import count, listing

T = TypeVar("T")

_TABLE_OF = {"predict": "images.csv", "gauge": "measurements.csv"}
_SUFFIXES = (".csv", ".tsv", ".txt", *PARQUET, *QDAS, *WORKBOOKS)
_NUMBER_WITH_UNIT = r"^\W{0,2}\d+[.,]\d+\D{0,4}$"
_NAMES_A_STRATUM = re.compile(
    r"(?<![a-z])(lot|batch|order|shift|day|week|month|year|hour|machine|line|cavity|operator|id|no|nr)(?![a-z])"
)
_MOSTLY = 0.8
_FEWEST_READINGS = 4  # different values; fewer are settings, whatever they look like
_RARE = 2.5  # standard errors under an even share
_OFTEN = 0.25  # the share of the rows at which a reading changes
_HARDLY_GROUPED = 0.9  # groups for each row; with more, the rows may hold repeats that no column names


def behind(source: T) -> T | Path:
    """The table in a folder of results of `predict` or `gauge`, or beside their predictions; else the source itself."""
    if not isinstance(source, str | Path):
        return source
    path = Path(source)
    folder = path.parent if path.name == "predictions.json" else path
    name = _TABLE_OF.get(output.earlier_summary(folder).get("command", ""))
    return folder / name if name and (folder / name).is_file() else source


def is_table(source: object) -> bool:
    if isinstance(source, str | Path):
        return Path(source).suffix.lower() in _SUFFIXES and not Path(source).is_dir()
    return not isinstance(source, Mapping) or not any(np.ndim(value) > 1 for value in source.values())


@dataclass(frozen=True, kw_only=True)
class _Uses:
    """What each column of a table with a row per part is used as."""

    roles: Roles
    row_names: tuple[str, ...]  #: the columns of the part, if a row is one
    position: list[str]
    variables: list[Variable]
    causes: list[str]
    left_out: dict[str, str]  #: each with why
    of_model: bool  #: the readings are one model's answers


@dataclass(frozen=True, kw_only=True)
class Opened:
    """A table as it was read, with a row per part."""

    source: object
    table: Table
    long: LongTable | None
    uses: _Uses
    account: Account

    @property
    def readings(self) -> list[str]:
        return [variable.name for variable in self.uses.variables]

    def has(self, name: str) -> bool:
        return name in self.table.frame or (self.long is not None and name in self.long.variables)

    def with_readings(self, names: list[str], context: Context) -> "Opened":
        if set(names) == set(self.readings):
            return self
        return replace(self, uses=_uses(self.table, self.long, context, names))


def opened(source: object, context: Context, chosen: Names) -> Opened:
    account = Account()
    table = readings.read(source, context.options, account)
    long = _long_table(table, context, chosen, account)
    if long:
        table = table._replace(frame=long.parts)
    if context.metadata is not None:
        table = metadata.attach(table, _join_column(table), read_table(context.metadata, context.options), account)
    return Opened(source=source, table=table, long=long, uses=_uses(table, long, context, chosen), account=account)


def shared_readings(good: Opened, later: Opened) -> list[str]:
    """What is a reading in either table, since one that stands still in the other is none there."""
    lost = [name for name in good.readings if not later.has(name)]
    if lost:
        where = Path(later.table.where).name
        raise InputError(f"{where} lacks {listing(lost)}, which the baseline has. Name them in --exclude.")
    return list(dict.fromkeys([*good.readings, *filter(good.has, later.readings)]))


def subject(given: Opened, context: Context, folder: str | Path | None, workers: Workers) -> Subject:
    """`folder` holds the images that the table names, if the user says so."""
    table = given.table
    long = given.long
    uses = given.uses
    account = given.account
    _with_long(uses.roles, long).record(account)
    order = columns.in_time(table.frame, uses.roles.time, account)
    frame = table.frame[order]
    study, left_out = _study(frame, order, uses)
    if context.with_baseline:
        shares = answers.shares_of_verdicts(frame.select(uses.causes))
        study = replace(study, variables=study.variables | shares)
    groups = len(np.unique(study.groups))
    how = "with no column of groups (--group names one)"
    if uses.roles.group:
        how = f"in {count(groups, 'group')} by {listing(uses.roles.group)}"
    account.add(f"{count(len(frame), study.noun)}, {how}. The readings are {listing(study.variables, 12)}.")
    links = _links(frame, long, order)
    return Subject(
        source=Path(table.where).name,
        study=study,
        facts=list(failed_readings.hypotheses(long, study, order)) if long else [],
        account=account,
        left_out=left_out | uses.left_out,
        links=links,
        fetch=_pictures(given, folder, links, workers=threads(workers), bits=context.options.bits),
        shown=np.arange(0, len(frame), 1 + (len(frame) - 1) // MOST_POINTS),
        grouped=bool(context.group) or groups < _HARDLY_GROUPED * len(frame),
    )


def _long_table(table: Table, context: Context, chosen: Names, account: Account) -> LongTable | None:
    """A table that is long under other names than a gauge's stays as it is, if the options need its own columns."""
    notes = Account()
    long = from_gauge.recognise(table, notes)
    if long and not long.as_gauge_writes:
        options = (chosen, context.exclude, context.position, context.group or (), context.time or ())
        named = {name.lower() for option in options for name in listed_names(table.frame, option)}
        lost = {name.lower() for name in table.frame.columns if name not in long.parts} | {"value"}
        if named & lost or (context.metadata is not None and not long.roles.part):
            return None
    account.notes += notes.notes
    return long


def _join_column(table: Table) -> str:
    name = roles.name_column(table.frame)
    if name is None:
        raise InputError(f"{table.where}: --metadata joins by a column called part or image, and it has neither.")
    return name


def _uses(table: Table, long: LongTable | None, context: Context, chosen: Names) -> _Uses:
    measurements = long.variables if long else {}
    nameable = table._replace(frame=table.frame.with_columns(pl.lit(0).alias(name) for name in measurements))
    excluded = columns.pick(nameable, context.exclude, "--exclude")
    picked = columns.pick(nameable, chosen, "--columns")
    kept = [name for name in table.frame.columns if name not in excluded]
    of_model = [] if context.with_baseline else answers.model_readings(kept)
    picked = picked or of_model
    rest = table._replace(frame=table.frame.drop(*excluded, *picked, strict=False))
    found = _roles(rest, long, context)
    part = [name for name in found.part[:1] if name in rest.frame and roles.is_label(rest.frame[name])]
    group = [name for name in found.group[:1] if context.group or roles.is_label(rest.frame[name])]
    taken = {*part, *group, found.time, roles.image_column(rest.frame)}
    free = [name for name in rest.frame.columns if name not in taken]
    is_reading = _is_watched if context.with_baseline else _is_measured
    measured = [name for name in free if is_reading(rest.frame[name])]
    # Where x and y are the only numbers, they are the readings.
    may_be_position = bool(long or picked) or len(measured) > 2
    position = context.position_columns(rest, guess=may_be_position and not context.with_baseline)
    if long:
        wanted = [name for name in measurements if name in (picked or measurements) and name not in excluded]
        variables = [measurements[name] for name in wanted]
    else:
        picked = picked or [name for name in measured if name not in position]
        variables = [_variable(table, name) for name in picked]
    if not variables:
        raise InputError(f"{table.where}: none of its columns holds readings. Name them with --columns.")
    causes = [name for name in free if name not in position and name not in picked]
    restating = {}
    if of_model:
        restating = answers.of_model(causes)
        variables = [replace(one, outliers=one.name not in answers.TWO_HUMPED) for one in variables]
    elif not context.with_baseline:
        restating = answers.from_limits(table.frame.select(causes), variables)
    one_row_each = bool(part) and found.part != found.group
    return _Uses(
        roles=found,
        row_names=found.part if long or one_row_each else (),
        position=position,
        variables=variables,
        causes=[name for name in causes if name not in restating],
        left_out=restating | dict.fromkeys(map(users_name, excluded), "it was excluded"),
        of_model=bool(of_model),
    )


def _roles(table: Table, long: LongTable | None, context: Context) -> Roles:
    """A long table has shown which columns name its parts. If each part is now one row, they are no groups."""
    if long is None:
        return context.roles(table)
    part = long.roles.part
    if len(part) > 1 and not context.group and table.frame.select(part).is_unique().all():
        table = table._replace(frame=table.frame.drop(part[0]))
    return replace(context.roles(table), part=part)


def _with_long(found: Roles, long: LongTable | None) -> Roles:
    """The roles in the table as the user gave it, where the rows of a part belong together."""
    if long is None:
        return found
    return replace(found, group=found.group or long.roles.group, measurement=long.roles.measurement)


def _variable(table: Table, name: str) -> Variable:
    return Variable(name, readings.numbers(table, name), title=name, family=from_gauge.family_of(name))


def _study(frame: pl.DataFrame, order: Array, uses: _Uses) -> tuple[Study, dict[str, str]]:
    """The study of rows that are in `order` already, and why each column that is no possible cause is none."""
    time = uses.roles.time
    groups = roles.group_codes(frame, uses.roles.group)
    factors, left_out = columns.factors(frame, uses.causes, len(np.unique(groups)))
    names = roles.titles(frame, uses.row_names) if uses.row_names else pl.Series(order + 1).cast(pl.String)
    study = Study(
        noun="part" if uses.row_names else "row",
        names=names.fill_null("?").to_list(),
        variables={variable.name: replace(variable, values=variable.values[order]) for variable in uses.variables},
        groups=groups,
        factors=factors,
        position=columns.coordinates(frame, uses.position),
        order=f"the order of {users_name(time)}" if time else "the order of the rows",
        clock=columns.clock(frame[time]) if time else None,
        related=uses.of_model,
    )
    return study, left_out


def _links(frame: pl.DataFrame, long: LongTable | None, order: Array) -> dict[str, list[str | None]]:
    if long:
        return {name: [images[row] for row in order] for name, images in long.links.items()}
    image = roles.image_column(frame)
    return {"": frame[image].cast(pl.String).to_list()} if image else {}


def _is_measured(column: pl.Series) -> bool:
    """Whether a column holds readings, and not a setting or a counter."""
    values = column.n_unique()
    if column.dtype == pl.String and values > columns.MOST_SETTINGS:  # numbers in a form that is refused
        return bool(column.str.contains(_NUMBER_WITH_UNIT).sum() > _MOSTLY * column.count())
    if not column.dtype.is_numeric() or not column.count() or columns.counts_rows(column):
        return False
    if not columns.is_setting(values, len(column)):
        return True
    return values >= _FEWEST_READINGS and (bool((column % 1 != 0).any()) or _is_rounded(column))


def _is_watched(column: pl.Series) -> bool:
    """Against a baseline, any number but a counter or the name of a lot, a shift or the like."""
    if _is_measured(column):
        return True
    is_number = column.dtype.is_numeric() and bool(column.count()) and not columns.counts_rows(column)
    return is_number and not _NAMES_A_STRATUM.search(column.name.lower())


def _is_rounded(column: pl.Series) -> bool:
    """Whether a few whole numbers scatter as readings do: they are neighbours, and the outermost two are rare.

    Settings hold for runs of rows or are used about equally, and machines and cavities count from 1.
    """
    values = column.drop_nulls().cast(pl.Float64).to_numpy()
    distinct, uses = np.unique(values, return_counts=True)
    even_share = 2 / len(distinct)
    standard_error = np.sqrt(even_share * (1 - even_share) * len(values))
    ends_are_rare = uses[0] + uses[-1] < even_share * len(values) - _RARE * standard_error
    neighbours = np.median(np.diff(distinct)) == 1
    changes_often = np.mean(np.diff(values) != 0) > _OFTEN
    return bool(ends_are_rare and neighbours and changes_often and distinct[0] != 1)


def _pictures(
    given: Opened,
    folder: str | Path | None,
    links: Mapping[str, list[str | None]],
    *,
    workers: int,
    bits: int | None,
) -> Callable[[Collection[str]], dict[str, str]]:
    """What draws the images that a table names: from where the user says, or where its gauge found them."""
    held = getattr(given.source, "images", None)
    found = GaugedImages.of(given.source, given.table.where, folder) if links else None
    if found:
        found.note_changes({name for names in links.values() for name in names if name}, given.account)
        return lambda names: found.thumbnails(names, PICTURE_SIDE, workers, bits)
    if isinstance(held, ImageSet) and "images" not in held.account.sides:  # arrays, which the gauge's result holds
        return lambda names: held.revisit(lambda _, pixels: inline(pixels, PICTURE_SIDE), names, "Drawing")
    return lambda _: {}
