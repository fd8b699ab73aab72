"""A long table, such as `gauge` writes, as `explore` takes it: a row per part, and a variable per measurement."""

import re

import numpy as np
import polars as pl

from flawlens.exploration.salient.study import Variable
from flawlens.notes import Account
from flawlens.runtime.arrays import Array, encode
from flawlens.tables import readings, roles
from flawlens.tables.reading import Table
from flawlens.words import count

_KINDS = re.compile(r"(?<![a-z])(gap|flush|misalignment)(?![a-z])")
_STEM_AND_PLACE = re.compile(r"(?:(?P<stem>.+?)[_ .-])?(?P<place>[A-Z]\d{0,2}|\d{1,2})")
_DIFFER_BY_DESIGN = ("diameter", "distance")  # so it is no news that one is larger than another
_AXES = ("X", "Y", "Z")
_PIXELS = re.compile(r"pixels(?:_(?P<camera>.+))?")
_IMAGE = re.compile(r"image(?:_(?P<camera>.+))?")
#: The columns of a gauge's table that describe one reading, and not its part.
_OF_READING = re.compile(
    r"(image|pixels)(_.+)?|measurement|value|status|unit|kind|location|extrapolated|uncertainty|lsl|usl|part_verdict"
)
#: A camera's 0 is no reading if its others lie further off than so many of their median deviations, and pixels.
_FAR_DEVIATIONS = 5
_FAR_PIXELS = 2


def family_of(name: str, bare: bool = False) -> str | None:
    """What a reading measures, as far as its name tells: gap_A and gap_C1 are gaps. With `bare`, so are A and C1."""
    if kind := _KINDS.search(name.lower()):
        return kind[1]
    pieces = _STEM_AND_PLACE.fullmatch(name)
    if not pieces or pieces["place"] in _AXES:
        return None
    if bare:
        return pieces["stem"] or "reading"
    return pieces["stem"] if pieces["place"][0].isalpha() else None


def recognise(table: Table, account: Account) -> "LongTable | None":
    """The table as a long one, if it has a column of measurements and one of their values."""
    measurement = roles.measurement_column(table.frame)
    value = roles.value_column(table.frame)
    if not measurement or not value or not table.frame[measurement].count():
        return None
    found = roles.find(table.frame)
    numbers_rows = not found.part and table.frame[measurement].n_unique() > len(table.frame) / 2
    is_verdict = value.lower() != "value" and table.frame[value].n_unique() <= 2
    if numbers_rows or is_verdict:
        return None
    return LongTable(table, found, measurement, value, account)


def _as_gauge_names_them(frame: pl.DataFrame, measurement: str, value: str) -> pl.DataFrame:
    """Status for status, Pixels_Left for pixels_Left, and whatever holds the measurements and their values."""
    others = frame.drop(measurement, value).drop("measurement", "value", strict=False)
    named = others.with_columns(measurement=frame[measurement], value=frame[value])
    for name in others.columns:
        lower = re.sub("^[A-Za-z]+", lambda word: word[0].lower(), name)
        if _OF_READING.fullmatch(lower) and lower not in named:
            named = named.rename({name: lower})
    return named


class LongTable:
    """A table with a row per part and measurement, turned to a row per part. A repeat reading is a further row."""

    def __init__(self, table: Table, found: roles.Roles, measurement: str, value: str, account: Account) -> None:
        self.roles = found
        self.as_gauge_writes = (measurement.lower(), value.lower()) == ("measurement", "value")
        if lost := table.frame[measurement].null_count():
            account.add(f"{count(lost, 'row')} with no {measurement.lower()}: left out.", warning=True)
        table = table._replace(frame=table.frame.drop_nulls(measurement))
        part = [table.frame[name] for name in found.part]
        values = readings.numbers(table, value).copy()
        self.frame = _as_gauge_names_them(table.frame, measurement, value)
        table = table._replace(frame=self.frame)

        names = self.frame["measurement"]
        turn = self.frame.select(pl.int_range(pl.len()).over(*part, "measurement")).to_series()
        self.part_row = encode(zip(*part, turn, strict=True))  #: of each reading
        self.rows_of = {name: (names == name).arg_true().to_numpy() for name in names.unique(maintain_order=True)}
        self.status = _statuses(self.frame, values)
        self.pixels = {
            camera: readings.numbers(table, name) for camera, name in _by_camera(self.frame, _PIXELS).items()
        }
        self.read_zero = {camera: self._far_zeros(pixels) for camera, pixels in self.pixels.items()}
        for failed in [(self.status != "ok").to_numpy(), *self.read_zero.values()]:
            values[failed] = np.nan
        self.variables = {name: self._variable(name, values) for name in self.rows_of}
        self.links = self._links()
        self.parts = self._parts(account)

    def by_part(self, values: Array, measurement: str, empty: float | None = np.nan) -> Array:
        """One measurement's rows of a column, as a value for each part."""
        rows = self.rows_of[measurement]
        whole = np.full(self.part_row.max() + 1, empty)
        whole[self.part_row[rows]] = values[rows]
        return whole

    def _variable(self, name: str, values: Array) -> Variable:
        unit = self._stated("unit", name)
        kind = self._stated("kind", name)
        family = kind or family_of(name, bare=True)
        if kind and unit:
            family = f"{kind} in {unit}"
        if kind in _DIFFER_BY_DESIGN:
            family = None
        return Variable(name, self.by_part(values, name), title=name, unit=f" {unit}" if unit else "", family=family)

    def _stated(self, column: str, measurement: str) -> str:
        """What a column says of a measurement, if anything."""
        if column not in self.frame:
            return ""
        return str(self.frame[column].gather(self.rows_of[measurement]).drop_nulls().first() or "")

    def _links(self) -> dict[str, list[str | None]]:
        """Each part's image for each measurement and camera. A measurement itself has that of its middle camera."""
        columns = _by_camera(self.frame, _IMAGE)
        links = {}
        for name, rows in self.rows_of.items():
            cameras = [camera for camera, column in columns.items() if self.frame[column].gather(rows).count()]
            for camera in cameras:
                images = self.frame[columns[camera]].to_numpy()
                links[f"{name}, {camera}"] = self.by_part(images, name, None).tolist()
            if cameras:
                links[name] = links[f"{name}, {cameras[len(cameras) // 2]}"]
        return links

    def _parts(self, account: Account) -> pl.DataFrame:
        """A row per part with the columns that describe it, and an empty column `value` in case there are none."""
        others = [name for name in self.frame.columns if not _OF_READING.fullmatch(name) or name in self.roles.part]
        if "part_verdict" in self.frame and "verdict" in others:  # the gauge's, which only repeats value and limits
            others.remove("verdict")
        parts = self.frame.select(*others, value=pl.Series(self.part_row)).group_by("value", maintain_order=True)
        varies = parts.agg(pl.all().drop_nulls().n_unique() > 1).drop("value")
        mixed = [
            name
            for name in varies.columns
            if varies[name].any() and not self.frame[name].dtype.is_temporal() and name != self.roles.time
        ]
        account.name(mixed, "column", "left out, since a part has several values in it", warning=False)
        return parts.agg(pl.all().drop_nulls().first()).drop(mixed).with_columns(value=None)

    def _far_zeros(self, pixels: Array) -> Array:
        """Where a camera reads exactly 0 pixels and its other readings are nowhere near, as the paper's failed ones."""
        failed = np.zeros(len(pixels), dtype=bool)
        for rows in self.rows_of.values():
            own = pixels[rows]
            others = own[np.isfinite(own) & (own != 0)]
            if len(others) <= 2:
                continue
            usual = np.median(others)
            if usual > _FAR_DEVIATIONS * np.median(np.abs(others - usual)) + _FAR_PIXELS:
                failed[rows] = own == 0
        return failed


def _by_camera(frame: pl.DataFrame, pattern: re.Pattern[str]) -> dict[str, str]:
    """Each camera's column of one kind. The only camera has no name."""
    matches = filter(None, map(pattern.fullmatch, frame.columns))
    return {match["camera"] or "": match.string for match in matches}


def _statuses(frame: pl.DataFrame, values: Array) -> pl.Series:
    """Why each reading failed, or ok. Beside a value, a status such as NOK is a verdict, and the reading stands."""
    status = pl.col("status").cast(pl.String) if "status" in frame else pl.lit(None, pl.String)
    unread = status.str.contains(readings.CAMERA_FAULT) | pl.lit(pl.Series(np.isnan(values)))
    failed = unread & (status.str.to_lowercase() != "ok")
    return frame.with_columns(status=pl.when(failed).then(status).otherwise(pl.lit("ok")))["status"]
