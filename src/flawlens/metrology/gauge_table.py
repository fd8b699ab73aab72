"""From each image's readings to measurements.csv: a row per part and measurement, with its value or its status."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from flawlens.errors import InputError
from flawlens.metrology.file_names import Naming, Shot
from flawlens.metrology.gauge_setup import GaugeSetup, Measurand
from flawlens.metrology.limits import with_verdicts
from flawlens.metrology.readings import ImageReadings, ProbeReading
from flawlens.notes import Account
from flawlens.runtime.arrays import Array
from flawlens.tables import metadata
from flawlens.tables.clashes import name_beside
from flawlens.tables.reading import Table
from flawlens.tables.statuses import ReadingStatus, written

#: The columns that are there only when they hold something.
_OPTIONAL_COLUMNS = ("extrapolated", "location", "uncertainty", "lsl", "usl", "verdict", "part_verdict")


@dataclass(frozen=True, kw_only=True)
class GaugeRun:
    """All that was read from the images."""

    setup: GaugeSetup
    naming: Naming
    shots: dict[str, Shot]  #: by image, in the order of the parts
    readings: dict[str, ImageReadings]  #: by image, for those that could be decoded
    account: Account

    @cached_property
    def parts(self) -> list[str]:
        return list(dict.fromkeys(shot.part for shot in self.shots.values()))

    @cached_property
    def image_of(self) -> dict[Shot, str]:
        return {shot: name for name, shot in self.shots.items()}


class _CameraSeries(NamedTuple):
    """What one camera gave for one measurement, part by part."""

    images: list[str | None]
    pixels: Array
    statuses: list[ReadingStatus]


def camera_column(what: str, camera: str, cameras: Sequence[str]) -> str:
    """The name of a camera's column of `image` or `pixels`."""
    return f"{what}_{camera}" if len(cameras) > 1 else what


def rows(run: GaugeRun) -> pl.DataFrame:
    blocks = [_rows_of(measurand, run) for measurand in run.setup.measurands]
    part_by_part = np.arange(len(blocks) * len(run.parts)).reshape(len(blocks), -1).T.ravel()
    table = with_verdicts(pl.concat(blocks)[part_by_part])
    return table.drop(name for name in _OPTIONAL_COLUMNS if not table[name].count())


def _rows_of(measurand: Measurand, run: GaugeRun) -> pl.DataFrame:
    """One measurement's row for every part."""
    series = {camera: _camera_series(measurand, camera, run) for camera in measurand.cameras}
    pixels = {camera: own.pixels for camera, own in series.items()}
    values, in_range = measurand.values(pixels)
    uncertainties = measurand.uncertainties(pixels)
    cameras = run.setup.cameras
    image_columns = {}
    pixel_columns = {}
    for camera in cameras:
        own = series.get(camera)
        images = pl.Series(own.images, dtype=pl.String) if own else None
        image_columns[camera_column("image", camera, cameras)] = pl.lit(images, pl.String)
        pixel_columns[camera_column("pixels", camera, cameras)] = _numbers(own.pixels if own else None)
    return pl.DataFrame({"part": run.parts}).with_columns(
        measurement=pl.lit(measurand.name),
        **image_columns,
        **pixel_columns,
        value=_numbers(np.where(in_range, values, np.nan)),
        status=pl.Series(list(_statuses(measurand, series, in_range)), dtype=pl.String),
        unit=pl.lit(measurand.unit),
        kind=pl.lit(measurand.kind),
        location=pl.lit(measurand.location or None, pl.String),
        extrapolated=_numbers(np.where(in_range, np.nan, values)),
        uncertainty=_numbers(None if uncertainties is None else np.where(in_range, uncertainties, np.nan)),
        **{name: pl.lit(bound, pl.Float64) for name, bound in measurand.limits.stated.items()},
    )


def _numbers(values: Array | None) -> pl.Expr:
    return pl.lit(None if values is None else pl.Series(values, nan_to_null=True), pl.Float64)


def _camera_series(measurand: Measurand, camera: str, run: GaugeRun) -> _CameraSeries:
    view = run.naming.view(camera, measurand.location)
    images = [run.image_of.get(Shot(part, view)) for part in run.parts]
    readings = list(_readings(measurand, images, run))
    pixels = np.array([reading.pixels for reading in readings], dtype=float)
    if measurand.kind in ("gap", "diameter"):
        repeats = [str(images[part]) for part in np.flatnonzero(pixels[1:] == pixels[:-1]) + 1]
        run.account.name(repeats, "image", f"with exactly the {measurand.name} of the one before, as if frozen")
    return _CameraSeries(images, pixels, [reading.status for reading in readings])


def _readings(measurand: Measurand, images: Sequence[str | None], run: GaugeRun) -> Iterator[ProbeReading]:
    """One camera's readings in turn. An image that repeats the noise of the last one is frozen."""
    key = measurand.key
    last_checksum = None
    for name in images:
        if name is None:
            yield ProbeReading(status=ReadingStatus.MISSING)
        elif name not in run.readings:
            yield ProbeReading(status=ReadingStatus.UNREADABLE)
        else:
            reading = run.readings[name][key]
            if reading.noise_checksum is None:
                yield reading
                continue
            yield ProbeReading(status=ReadingStatus.FROZEN) if reading.noise_checksum == last_checksum else reading
            last_checksum = reading.noise_checksum


def _statuses(measurand: Measurand, series: dict[str, _CameraSeries], in_range: Array) -> Iterator[str]:
    """Each part's status, as the table holds it."""
    unscaled = ReadingStatus.NO_CALIBRATION if measurand.scale is None else ReadingStatus.OUTSIDE_CALIBRATION
    for part, has_value in enumerate(in_range):
        camera, status = _weightiest({camera: own.statuses[part] for camera, own in series.items()})
        if status is ReadingStatus.OK and not has_value:
            status = unscaled
        yield written(status, camera)


def _weightiest(statuses: dict[str, ReadingStatus]) -> tuple[str, ReadingStatus]:
    """The camera whose status stands for the part: a failed one, else a frozen one, else the first with no reading."""
    blamed = ""
    worst = ReadingStatus.OK
    for camera, status in statuses.items():
        is_broken = status in (ReadingStatus.FAILED, ReadingStatus.FROZEN)
        if worst is ReadingStatus.OK or (is_broken and worst is not ReadingStatus.FAILED):
            blamed = camera
            worst = status
    return blamed, worst


def with_metadata(measurements: pl.DataFrame, table: Table, run: GaugeRun) -> pl.DataFrame:
    """A part takes each of the table's columns from its first image that has it."""
    joined, part_of_row = _joined(table, run)
    if not joined.width:
        return measurements
    joined = joined.rename(lambda name: name_beside(name, (*measurements.columns, "extrapolated")))
    by_part = joined.with_columns(part=pl.Series(part_of_row)).group_by("part", maintain_order=True)
    per_part = by_part.agg(pl.all().drop_nulls().first())
    lacking = per_part.filter(pl.all_horizontal(pl.exclude("part").is_null()))["part"]
    title = Path(table.where).name
    run.account.add(f"{title} joins {len(run.parts) - len(lacking):,} of the parts. {' '.join(table.notes)}".strip())
    run.account.name(lacking.to_list(), "part", f"without a row in {title}")
    return measurements.join(per_part, on="part", how="left", maintain_order="left")


def _joined(table: Table, run: GaugeRun) -> tuple[pl.DataFrame, list[str]]:
    """The table's row for each image, or else for each part; and the part of each of those rows."""
    try:
        return metadata.join(table, list(run.shots), Account()), [shot.part for shot in run.shots.values()]
    except InputError as by_image:
        try:
            return metadata.join(table, run.parts, Account()), run.parts
        except metadata.NoNameColumnError:
            raise by_image from None
