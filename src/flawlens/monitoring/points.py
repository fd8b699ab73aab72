"""From the rows of a table to the points of each series that it holds."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np
import polars as pl

from flawlens import arguments
from flawlens.errors import InputError
from flawlens.monitoring import series_rows
from flawlens.monitoring.series_rows import note_once, require_filled
from flawlens.notes import Account
from flawlens.runtime.arrays import Array
from flawlens.statistics import control, screening
from flawlens.tables import readings, roles, specifications
from flawlens.tables.columns import listed_names
from flawlens.tables.outcomes import failed_rows
from flawlens.tables.reading import Table
from flawlens.tables.roles import Roles
from flawlens.tables.table import Specification
from flawlens.words import listing, number, plain_name

_MOST_PARTS = 1e15  # beyond it, a float no longer holds every whole number


@dataclass(frozen=True, kw_only=True)
class ChartColumns:
    """What the user says of the table's columns."""

    column: str | None
    each: bool
    subgroup: str | int | None
    size: str | int | None
    failure: str | None
    measurement: str | None
    by: str | None
    order: str | None


@dataclass(frozen=True, kw_only=True)
class Series:
    """The points of one chart."""

    keys: dict[str, str]  #: its measurement, and its value of --by
    points: control.Points
    readings: Array
    point_of: Array  #: of each reading
    labels: pl.Series
    images: pl.Series | None  #: a list of names for each point
    image_readings: pl.Series | None  #: and for each of those names, its row's readings
    missing: pl.Series  #: the status, if any, of each missing reading
    beyond: Array  #: the points with a part that is too far out for the gauge to read
    codes: dict[int, float]  #: the points with an error code, which is no reading, and that code
    unit: str
    characteristic: str  #: its measurement, or else its column
    declared: list[Specification]  #: the table's own limits, for each of its columns
    uncertainty: float | None  #: standard, of the gauge's calibration

    @property
    def name(self) -> str:
        return ", ".join(self.keys.values())


@dataclass(frozen=True, kw_only=True)
class _Readings:
    """A series' readings, row after row, and the points that they make."""

    written: Array  #: as the table has them, error codes too
    usable: Array
    points: control.Points
    pictured: Array  #: the rows whose images are worth showing


def whole_number(given: object, table: Table | None = None) -> int | None:
    """An option's value as a count, unless it is the name of a column or a file."""
    is_column = table is not None and isinstance(given, str) and given in table.frame
    if is_column or isinstance(given, PurePath) or not re.fullmatch(r"[+-]?\d+", str(given)):
        return None
    return int(str(given))


def columns_of(table: Table, layout: ChartColumns, specified: Container[str]) -> list[list[str]]:
    """The columns of each chart. By default the table's values, or else those that have limits, by plain name too."""
    if layout.column is not None:
        listed = listed_names(table.frame, layout.column) or [layout.column]
        columns = [table.column(name, "--column") for name in listed]
    elif (value := roles.value_column(table.frame)) and not table.specifications:
        columns = [value]
    else:
        columns = [
            name for name in table.frame.columns if name in table.specifications or plain_name(name) in specified
        ]
    if not columns and table.frame.width == 1:
        columns = table.frame.columns
    if not columns:
        raise InputError(f"{table.where}: name the readings with --column: {listing(table.frame.columns, 12)}.")
    if layout.column is not None and layout.subgroup is not None and not layout.each:
        return [columns]
    return [[name] for name in dict.fromkeys(columns)]


def split(
    table: Table, charted: list[list[str]], layout: ChartColumns, shares: bool, account: Account
) -> Iterator[Series]:
    """A series for each chart's columns, each measurement and each value of --by."""
    read = {name for columns in charted for name in columns}
    found = replace(roles.find(table.frame.drop(read)), measurement=roles.measurement_column(table.frame))
    order = table.column(layout.order, "--order") if layout.order else None
    replace(found, time=order or found.time).record(account)
    if layout.measurement:
        table = readings.only(table, layout.measurement)
    by = table.column(layout.by, "--by") if layout.by else None
    keys = [name for name in dict.fromkeys([found.measurement, by]) if name and name not in read]
    for columns in charted:
        are_apart = len(charted) > 1 or layout.each
        own = table.about(columns[0]) if layout.column != columns[0] and len(columns) == 1 else table
        column_key = {"column" if "measurement" in keys else "measurement": columns[0]} if are_apart else {}
        for values, rows in series_rows.split(own, keys):
            if not shares:
                series_rows.require_one_kind(rows, columns, str(layout.subgroup))
            ordered = series_rows.in_time(rows, order, found.time, account)
            yield _series(ordered, columns, column_key | values, layout, found, shares=shares, account=account)


def _series(
    table: Table,
    columns: list[str],
    keys: dict[str, str],
    layout: ChartColumns,
    found: Roles,
    *,
    shares: bool,
    account: Account,
) -> Series:
    frame = table.frame
    row_is_whole = len(columns) > 1 or layout.size is not None
    subgroup, subgroup_column = _subgroups(table, layout.subgroup, row_is_whole, account)
    point_of = np.arange(len(frame)) if subgroup is None else subgroup
    status = pl.repeat(None, len(frame), dtype=pl.String, eager=True)
    if "status" in frame:
        status = frame["status"].cast(pl.String)
    taken = _shares(table, columns, layout, point_of) if shares else _measured(table, columns, subgroup, status)

    point_of_reading = np.repeat(point_of, len(columns))
    missing = np.flatnonzero(np.isnan(taken.written))
    why_missing = status[missing // len(columns)]
    beyond = why_missing.is_in(readings.BEYOND_GAUGE).fill_null(False).to_numpy()
    coded = np.flatnonzero(np.isnan(taken.usable) & ~np.isnan(taken.written))
    codes = zip(point_of_reading[coded].tolist(), taken.written[coded].tolist(), strict=True)
    images = _images(frame, point_of, taken.written.reshape(len(frame), len(columns)), taken.pictured)
    return Series(
        keys=keys,
        points=taken.points,
        readings=taken.usable,
        point_of=point_of_reading,
        labels=_labels(table, point_of, subgroup_column or _label_column(table, layout, found)),
        images=None if images is None else images["name"],
        image_readings=None if images is None else images["readings"],
        missing=why_missing,
        beyond=np.unique(point_of_reading[missing[beyond]]),
        codes=dict(sorted(codes)),
        unit="" if shares else roles.unit_of(table, columns[0]),
        characteristic=keys.get(found.measurement or "") or listing(columns),
        declared=[] if shares else [specifications.declared(table, name, account) for name in columns],
        uncertainty=specifications.uncertainty(table, columns[0]),
    )


def _subgroups(table: Table, given: str | int | None, whole: bool, account: Account) -> tuple[Array | None, str | None]:
    """Each row's point, and the column that names it. Where a row is `whole`, it can be a subgroup by itself."""
    if given is None:
        return None, None
    rows = whole_number(given, table)
    if rows is not None:
        arguments.require(1 <= rows < 2**31, "--subgroup", "a column, or 1 or more", given)
        return np.arange(len(table.frame)) // rows, None
    name = table.column(str(given), "--subgroup")
    require_filled(table, name)
    numbered = pl.DataFrame({"key": table.frame[name]}).with_row_index()
    by_first_row = numbered.select(pl.col("index").first().over("key").rank("dense")).to_series()
    point_of = by_first_row.to_numpy().astype(np.int64) - 1
    if (np.diff(point_of) < 0).any():
        runs = table.frame[name].rle_id().to_numpy().astype(np.int64)
        if whole or np.median(np.bincount(runs)) > 1:
            note_once(account, f"Values of {name} start again. Each unbroken run of one value makes a point.")
            return runs, name
        text = f"Values of {name} come back after others. All rows with one value make one point."
        note_once(account, text, warning=True)
    return point_of, name


def _measured(table: Table, columns: list[str], subgroup: Array | None, status: pl.Series) -> _Readings:
    """A value that came from a failed camera is none, but each camera's own pixels stand."""
    values = np.column_stack([readings.numbers(table, name) for name in columns])
    unseen = status.str.contains(readings.CAMERA_FAULT).fill_null(False).to_numpy()
    values[np.outer(unseen, [not name.startswith("pixels_") for name in columns])] = np.nan
    written = values.ravel()
    usable = np.where(screening.error_codes(written), np.nan, written)
    points = control.points(usable, None if subgroup is None else np.repeat(subgroup, len(columns)))
    return _Readings(written=written, usable=usable, points=points, pictured=np.ones(len(values), bool))


def _shares(table: Table, columns: list[str], layout: ChartColumns, point_of: Array) -> _Readings:
    """The share of failures in each point, for a p chart."""
    arguments.require(len(columns) == 1, "--column", "one column for a p chart", layout.column)
    failures = _failures(table, columns[0], layout.failure)
    sizes = _sizes(table, layout, failures)
    wrong = (failures < 0) | (failures > sizes) | (failures % 1 > 0) | (sizes % 1 > 0) | (sizes > _MOST_PARTS)
    if wrong.any():
        found = f"{number(failures[wrong][0])} of {number(sizes[wrong][0])}"
        raise InputError(f"{table.where}: {columns[0]} must count failures among the parts, but a row has {found}.")
    failures = np.where(np.isnan(sizes), np.nan, failures)
    size = np.bincount(point_of, np.where(np.isnan(failures), 0, sizes)).astype(np.int64)
    share = np.bincount(point_of, np.nan_to_num(failures)) / np.where(size > 0, size, np.nan)
    points = control.points(share)._replace(size=size)
    return _Readings(written=failures, usable=failures, points=points, pictured=failures > 0)


def _failures(table: Table, name: str, failure: str | None) -> Array:
    """How many parts fail in each row."""
    if failure is not None:
        return failed_rows(table, name, failure).cast(pl.Float64).to_numpy()
    column = table.frame[name]
    if column.dtype == pl.String and column.cast(pl.Float64, strict=False).count() < column.count() / 2:
        verdicts = listing(column.drop_nulls().unique(maintain_order=True))
        raise InputError(f"{table.where}: {name} holds {verdicts}. Name the failing value with --failure.")
    return readings.numbers(table, name)


def _sizes(table: Table, layout: ChartColumns, failures: Array) -> Array:
    """How many parts each row stands for."""
    if layout.size is None:
        if layout.subgroup is None or (failures > 1).any():
            raise InputError("A p chart needs --size for counts of failures, or --subgroup for a row per part.")
        return np.ones(len(failures))
    fixed = whole_number(layout.size, table)
    if fixed is None:
        return readings.numbers(table, table.column(str(layout.size), "--size"))
    return np.full(len(failures), float(fixed))


def _label_column(table: Table, layout: ChartColumns, found: Roles) -> str | None:
    """The column of --order; else that of the parts or of the dates, whichever comes first."""
    if layout.order:
        return table.column(layout.order, "--order")
    for column in table.frame:
        if column.dtype in (pl.Date, pl.Datetime) or (column.name in found.part[:1] and roles.is_label(column)):
            return column.name
    return None


def _labels(table: Table, point_of: Array, name: str | None) -> pl.Series:
    """Each point's first value in a column, or its number."""
    first_rows = np.unique(point_of, return_index=True)[1]
    counter = pl.int_range(1, len(first_rows) + 1, eager=True).cast(pl.String)
    if name is None:
        return counter.alias("point")
    return table.as_written(table.frame[name][first_rows]).fill_null(counter)


def _images(frame: pl.DataFrame, point_of: Array, values: Array, pictured: Array) -> pl.DataFrame | None:
    """For each point, a list of the images that its `pictured` rows name, and one of those rows' readings."""
    columns = roles.image_columns(frame)
    if not columns:
        return None
    rows = [pl.DataFrame({"point": point_of, "name": frame[name], "readings": values}) for name in columns]
    named = pl.concat(camera.filter(pictured) for camera in rows).drop_nulls("name")
    lists = named.group_by("point").agg("name", "readings")
    every_point = pl.DataFrame({"point": np.arange(point_of.max() + 1)})
    return every_point.join(lists, "point", "left", maintain_order="left")
