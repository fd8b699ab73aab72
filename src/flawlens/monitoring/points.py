"""From the rows of a table to the points of each series that it holds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from flawlens import arguments
from flawlens.errors import InputError
from flawlens.notes import Account
from flawlens.runtime.arrays import Array
from flawlens.statistics import control, screening
from flawlens.tables import readings as readings_table
from flawlens.tables.reading import Table
from flawlens.tables.roles import failed_rows
from flawlens.words import count, listing, natural, number

_IMAGE = r"(?i)image(_.+)?|file(_?name)?"


@dataclass(frozen=True)
class Layout:
    """What the user says of the table's columns."""

    column: str
    subgroup: Any
    size: Any
    failure: str | None
    measurement: str | None
    by: str | None
    order: str | None


@dataclass(frozen=True)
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

    @property
    def name(self) -> str:
        return ", ".join(self.keys.values())


def whole_number(given: object, table: Table | None = None) -> int | None:
    """An option's value as a count, unless it is the name of a column or a file."""
    named = table is not None and isinstance(given, str) and given in table.frame
    return (
        int(str(given)) if re.fullmatch(r"[+-]?\d+", str(given)) and not named and not hasattr(given, "parts") else None
    )


def columns_of(table: Table, layout: Layout) -> list[str]:
    listed = [layout.column] if layout.column in table.frame else arguments.names(layout.column)
    columns = [table.column(name, "--column") for name in listed or [layout.column]]
    if len(columns) > 1 and layout.subgroup is None:
        raise InputError("Several columns are taken as readings of one subgroup. Confirm that with --subgroup 1.")
    return columns


def split(table: Table, layout: Layout, shares: bool, account: Account) -> Iterator[Series]:
    """A series for each measurement and each value of --by. Different measurements never share one."""
    table = readings_table.only(table, layout.measurement) if layout.measurement else table
    columns = columns_of(table, layout)
    by = [readings_table.measurement_column(table), layout.by and table.column(layout.by, "--by")]
    keys = [name for name in dict.fromkeys(by) if name and name not in columns]
    for name in keys:
        _require_filled(table, name)
        spellings = table.frame[name].unique().cast(pl.String).sort()
        alike = spellings.filter(spellings.str.normalize("NFKC").str.to_lowercase().is_duplicated())
        if len(alike) and "status" not in table.frame:
            raise InputError(f"{table.where}: {name} holds {listing(alike)}. Spell them alike, or clearly apart.")
    pieces = table.frame.partition_by(keys, maintain_order=True) if keys else [table.frame]
    for frame in pieces:
        own = {name: str(frame[name][0]) for name in keys}
        if "unit" in frame and "status" in frame and (units := frame["unit"].drop_nulls().unique().sort()).len() > 1:
            raise InputError(f"{table.where}: {listing(own.values()) or 'it'} is in {listing(units)}. Use one unit.")
        if not shares:
            _require_one_kind(table._replace(frame=frame), columns[0], layout)
        yield _series(
            _ordered(table._replace(frame=frame), layout.order, account), own, columns, layout, shares, account
        )


def _require_one_kind(table: Table, name: str, layout: Layout) -> None:
    """Unlike things that take turns down the table would give limits so wide that nothing is an alarm."""
    rows = pl.DataFrame({"x": readings_table.numbers(table, name)}, nan_to_null=True)
    for one in table.frame.select(pl.selectors.string() | pl.selectors.integer()):
        if one.name == name or one.name.lower() == str(layout.subgroup).lower():
            continue
        if not 1 < (levels := one.n_unique()) < len(one) / 4 or len(one.rle()) <= 2 * levels:
            continue
        x = pl.col("x")
        kinds = rows.with_columns(key=one).group_by("key").agg(n=x.count(), mean=x.mean(), sd=x.std()).drop_nulls()
        even = len(kinds) > 1 and (kinds["n"] * 2 >= kinds["n"].max()).all()  # unlike a verdict
        if even and 0 < 10 * np.median(kinds["sd"]) < np.std(kinds["mean"].to_numpy()):
            raise InputError(
                f"{table.where}: {name} lies at quite another level for each {one.name}, so one chart would hide "
                f"any change. Chart them apart with --by {one.name}."
            )


def _require_filled(table: Table, name: str) -> None:
    column = table.frame[name]
    if column.has_nulls() or column.dtype.is_nested():
        rows = count(column.null_count() or len(column), "row")
        raise InputError(f"{table.where}: {name} has no value in {rows}. Fill it in on every row, merged cells too.")


def _note(account: Account, text: str, warning: bool = False) -> None:
    if all(note.text != text for note in account.notes):
        account.add(text, warning)


def _ordered(table: Table, order: str | None, account: Account) -> Table:
    """One series' rows, oldest first."""
    frame = table.frame
    if order:
        _require_filled(table, name := table.column(order, "--order"))
        if frame[name].dtype == pl.String:
            ranks = {text: at for at, text in enumerate(sorted(frame[name].unique(), key=natural))}
            return table._replace(frame=frame.sort(pl.col(name).replace_strict(ranks), maintain_order=True))
        finer = [one.name for one in readings_table.times(frame)] if frame[name].dtype.is_temporal() else []
        return table._replace(frame=frame.sort(list(dict.fromkeys([name, *finer])), maintain_order=True))
    frame, note = readings_table.oldest_first(frame)
    if note:
        _note(account, note)
    elif (times := readings_table.times(frame)) and times[0].dtype != pl.Time and not times[0].drop_nulls().is_sorted():
        _note(account, f"The rows are charted as they stand, not by {times[0].name} (--order sorts them).", True)
    return table._replace(frame=frame)


def _subgroups(table: Table, given: Any, whole: bool, account: Account) -> tuple[Array | None, str | None]:
    """Each row's point, and the column that names it. Where a row is `whole`, it can be a subgroup by itself."""
    if given is None:
        return None, None
    if (rows := whole_number(given, table)) is not None:
        arguments.require(1 <= rows < 2**31, "--subgroup", "a column, or 1 or more", given)
        return np.arange(len(table.frame)) // rows, None
    _require_filled(table, name := table.column(str(given), "--subgroup"))
    rows_by = pl.DataFrame({"key": table.frame[name]}).with_row_index()
    codes = rows_by.select(pl.col("index").first().over("key").rank("dense")).to_numpy()[:, 0].astype(np.int64) - 1
    if (np.diff(codes) < 0).any():
        runs = table.frame[name].rle_id().to_numpy().astype(np.int64)
        if whole or np.median(np.bincount(runs)) > 1:
            _note(account, f"Values of {name} start again. Each unbroken run of one value makes a point.")
            return runs, name
        _note(account, f"Values of {name} come back after others. All rows with one value make one point.", True)
    return codes, name


def _series(
    table: Table, keys: dict[str, str], columns: list[str], layout: Layout, shares: bool, account: Account
) -> Series:
    frame = table.frame
    subgroup, title = _subgroups(table, layout.subgroup, len(columns) > 1 or layout.size is not None, account)
    point_of = np.arange(len(frame)) if subgroup is None else subgroup
    pictured = np.ones(len(frame), bool)
    status = (
        frame["status"].cast(pl.String)
        if "status" in frame
        else pl.repeat(None, len(frame), dtype=pl.String, eager=True)
    )
    if shares:
        readings, sizes = _counts(table, columns, layout)
        size = np.bincount(point_of, np.where(np.isnan(readings), 0, sizes)).astype(np.int64)
        share = np.bincount(point_of, np.nan_to_num(readings)) / np.where(size > 0, size, np.nan)
        points, pictured = control.points(share)._replace(size=size), readings > 0
        written = readings
    else:
        readings = np.column_stack([readings_table.numbers(table, name) for name in columns])
        unseen = status.str.contains(readings_table.CAMERA_FAULT).fill_null(False).to_numpy()
        readings[np.outer(unseen, [not name.startswith("pixels_") for name in columns])] = np.nan
        written = readings.ravel()
        readings = np.where(screening.error_codes(written), np.nan, written)
        points = control.points(readings, None if subgroup is None else np.repeat(subgroup, len(columns)))

    first = np.unique(point_of, return_index=True)[1]
    named = (one.name for one in frame if one.name.lower() == "part" or one.dtype in (pl.Date, pl.Datetime))
    title = title or (layout.order and table.column(layout.order, "--order")) or next(named, None)
    counter = pl.int_range(1, len(first) + 1, eager=True).cast(pl.String)
    labels = frame[title][first].cast(pl.String).fill_null(counter) if title else counter
    if title and frame[title].dtype == pl.Datetime:
        labels = labels.str.replace(r"( 00:00:00)?\.0+$", "")

    each = len(readings) // len(frame)
    missing = np.flatnonzero(np.isnan(written)) // each
    why = status[missing]
    unreadable = why.is_in(readings_table.BEYOND_GAUGE).fill_null(False).to_numpy()
    coded = np.flatnonzero(np.isnan(readings) & ~np.isnan(written))
    images = _images(frame, point_of, written.reshape(len(frame), each), pictured)
    return Series(
        keys=keys,
        points=points,
        readings=readings,
        point_of=np.repeat(point_of, each),
        labels=labels.alias(title or "point"),
        images=None if images is None else images["name"],
        image_readings=None if images is None else images["readings"],
        missing=why,
        beyond=np.unique(point_of[missing[unreadable]]),
        codes=dict(sorted(zip(point_of[coded // each].tolist(), written[coded].tolist(), strict=True))),
        unit="" if shares else _unit(table, columns[0]),
    )


def _images(frame: pl.DataFrame, point_of: Array, readings: Array, pictured: Array) -> pl.DataFrame | None:
    """For each point, a list of the images that its `pictured` rows name, and one of those rows' readings."""
    columns = [one for one in frame if re.fullmatch(_IMAGE, one.name) and one.dtype == pl.String]
    if not columns:
        return None
    rows = (pl.DataFrame({"at": point_of, "name": one, "readings": readings}).filter(pictured) for one in columns)
    lists = pl.concat(rows).drop_nulls("name").group_by("at").agg("name", "readings")
    return pl.DataFrame({"at": np.arange(point_of.max() + 1)}).join(lists, "at", "left", maintain_order="left")


def _unit(table: Table, name: str) -> str:
    """From the row under the header, or from the column that gives the unit of each row's value."""
    stated = (one.drop_nulls().unique() for one in table.frame if one.name.lower() == "unit" and one.dtype == pl.String)
    own = (one[0] for one in stated if len(one) == 1 and name.lower() in ("value", "actual", "reading", "result"))
    return table.units.get(name) or next(own, "")


def _counts(table: Table, columns: list[str], layout: Layout) -> tuple[Array, Array]:
    """Each row's failures, and the parts that it stands for."""
    arguments.require(len(columns) == 1, "--column", "one column for a p chart", layout.column)
    column = table.frame[columns[0]]
    if layout.failure is not None:
        failures = failed_rows(table, column.name, layout.failure).cast(pl.Float64).to_numpy()
    elif column.dtype == pl.String and column.cast(pl.Float64, strict=False).count() < column.count() / 2:
        verdicts = listing(column.drop_nulls().unique(maintain_order=True))
        raise InputError(f"{table.where}: {column.name} holds {verdicts}. Name the failing value with --failure.")
    else:
        failures = readings_table.numbers(table, column.name)
    if layout.size is None:
        if layout.subgroup is None or (failures > 1).any():
            raise InputError("A p chart needs --size for counts of failures, or --subgroup for a row per part.")
        sizes = np.ones(len(column))
    elif (fixed := whole_number(layout.size, table)) is not None:
        sizes = np.full(len(column), float(fixed))
    else:
        sizes = readings_table.numbers(table, table.column(str(layout.size), "--size"))
    wrong = (failures < 0) | (failures > sizes) | (failures % 1 > 0) | (sizes % 1 > 0) | (sizes > 1e15)
    if wrong.any():
        found = f"{number(failures[wrong][0])} of {number(sizes[wrong][0])}"
        raise InputError(f"{table.where}: {column.name} must count failures among the parts, but a row has {found}.")
    return np.where(np.isnan(sizes), np.nan, failures), sizes
