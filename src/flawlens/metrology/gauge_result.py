"""What `gauge` returns."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from flawlens.imaging.image_set import ImageSet
from flawlens.metrology import gauge_pictures
from flawlens.metrology.gauge_pictures import GaugePictures, ImageReader
from flawlens.metrology.gauge_setup import GaugeSetup, Measurand
from flawlens.metrology.gauge_table import camera_column
from flawlens.metrology.limits import NOK, Limits
from flawlens.notes import Account
from flawlens.report.result import Result
from flawlens.report.section import Section
from flawlens.report.what_was_read import WhatWasRead
from flawlens.tables.statuses import ReadingStatus, explained
from flawlens.words import count, listing, number, shown

if TYPE_CHECKING:
    from flawlens.report.gallery import Gallery
    from flawlens.report.svg import Chart

_MOST_CARDS = 24
_MOST_REJECTS = 20


@dataclass(frozen=True, repr=False, kw_only=True)
class Measurements(Result):
    """The result of `gauge`. `chart`, `calibrate` and `explore` take it as their table.

    Attributes
    ----------
    measurements
        The content of measurements.csv: a row per part and measurement, with its `value` or its `status`.
    parts
        Their names, in order.
    overview
        For each measurement, how many parts were `read`, and their `mean`, `sd`, `lowest` and `highest`.
    verdicts
        `OK` or `NOK` for each part, by its name. Empty without limits.
    charts
        Each measurement's values by its name, such as `gap_A`, and its pixels as `gap_A by camera`. A circle's
        roundness plots are `diameter_A form 1` and so on.
    galleries
        Each measurement's close-ups by its name, and whole images as `views`.
    """

    measurements: pl.DataFrame
    parts: list[str]
    setup: GaugeSetup
    images: ImageSet
    reader: ImageReader
    draw: bool
    account: Account

    @property
    def measurands(self) -> list[Measurand]:
        return self.setup.measurands

    def rows_of(self, measurand: Measurand) -> pl.DataFrame:
        return self._rows_by_name[measurand.name,]

    @cached_property
    def _rows_by_name(self) -> dict[tuple[Any, ...], pl.DataFrame]:
        return self.measurements.partition_by("measurement", as_dict=True)

    @cached_property
    def overview(self) -> list[dict[str, Any]]:
        return [_figures(measurand, self.rows_of(measurand)) for measurand in self.measurands]

    @cached_property
    def verdicts(self) -> dict[str, str]:
        if not any(one.limits.any for one in self.measurands):
            return {}
        return dict(self.measurements.select("part", "part_verdict").iter_rows())

    @property
    def title(self) -> str:
        return "Measurements"

    @cached_property
    def sections(self) -> Sequence[Section]:
        pictures = GaugePictures(self, self.measurands[:_MOST_CARDS])
        return GaugeOverview(self), Views(pictures), MeasurementCards(self, pictures), WhatWasRead(self.account)

    def write(self, folder: Path) -> None:
        super().write(folder)
        if self.draw:
            gauge_pictures.write_drawn(self, folder / "drawn")


def _figures(measurand: Measurand, rows: pl.DataFrame) -> dict[str, Any]:
    values = rows["value"]
    has_uncertainty = measurand.calibration and measurand.calibration.covariance_root and values.count()
    return {
        "measurement": measurand.name,
        "unit": measurand.unit,
        "cameras": [camera for camera in measurand.cameras if camera],
        "read": values.count(),
        "failed": values.null_count(),
        "mean": values.mean(),
        "sd": values.std(),
        "lowest": values.min(),
        "highest": values.max(),
        "calibration_error": measurand.calibration.leave_one_out_rms if measurand.calibration else None,
        "uncertainty": rows["uncertainty"].max() if has_uncertainty else None,
        **measurand.limits.stated,
        "outside_limits": (rows["verdict"] == NOK).sum() if measurand.limits.any and values.count() else None,
    }


@dataclass(frozen=True, kw_only=True)
class FailedReadings:
    """The readings that have no value for one reason."""

    status: str
    readings: int
    parts: list[str]
    measurements: list[str]

    @property
    def text(self) -> str:
        parts = f"{count(len(self.parts), 'part')} ({listing(self.parts, 3)})"
        return f"{count(self.readings, 'reading')} of {parts}: {explained(self.status)}."


@dataclass(frozen=True)
class GaugeOverview(Section):
    """What could not be read, and each measurement's figures."""

    template = "metrology/overview.html"
    anchor = "summary"
    link = "Summary"

    result: Measurements

    @property
    def headline(self) -> str:
        values = self.result.measurements["value"]
        total = count(len(values), "reading")
        unread = f"{values.null_count():,} of {total} could not be taken"
        if not self.result.verdicts:
            return unread if values.has_nulls() else f"{total} taken, and none failed"
        parts = len(self.result.parts)
        rejected = len(self.rejected)
        verdict = f"{rejected or parts:,} of {count(parts, 'part')} {'NOK' if rejected else 'OK'}"
        return f"{verdict}, and {unread}" if values.has_nulls() else verdict

    @cached_property
    def rejected(self) -> list[str]:
        return [part for part, verdict in self.result.verdicts.items() if verdict == NOK]

    @cached_property
    def reasons(self) -> dict[str, list[str]]:
        """Why each of the first NOK parts is so."""
        figures = {row["measurement"]: row for row in self.result.overview}
        reasons: dict[str, list[str]] = {part: [] for part in self.rejected[:_MOST_REJECTS]}
        limited = [measurand.name for measurand in self.result.measurands if measurand.limits.any]
        rows = self.result.measurements.filter(
            pl.col("part").is_in(list(reasons)), pl.col("measurement").is_in(limited)
        )
        for row in rows.iter_rows(named=True):
            name = row["measurement"]
            if row["value"] is None:
                reasons[row["part"]].append(f"{name} was not read ({row['status'].replace('_', ' ')})")
            elif row["verdict"] == NOK:
                is_under = row.get("lsl") is not None and row["value"] < row["lsl"]
                limit = row["lsl" if is_under else "usl"]
                value = shown(row["value"], min(abs(row["value"] - limit) * 10, figures[name]["sd"] or math.inf))
                side = "under" if is_under else "over"
                reasons[row["part"]].append(f"{name} is {value} {row['unit']}, {side} {number(limit)}")
        return reasons

    def has(self, key: str) -> bool:
        """Whether any measurement has this figure."""
        return any(row[key] is not None for row in self.result.overview)

    def limits(self, row: dict[str, Any]) -> str:
        low, high = row["lsl"], row["usl"]
        if low is None:
            return "–" if high is None else f"up to {number(high)}"
        return f"from {number(low)}" if high is None else f"{number(low)} to {number(high)}"

    @cached_property
    def failures(self) -> list[FailedReadings]:
        """The commonest first."""
        failed = self.result.measurements.filter(pl.col("status") != ReadingStatus.OK.value)
        failures = [
            FailedReadings(
                status=status,
                readings=len(rows),
                parts=rows["part"].unique(maintain_order=True).to_list(),
                measurements=rows["measurement"].unique(maintain_order=True).to_list(),
            )
            for (status,), rows in failed.group_by("status", maintain_order=True)
        ]
        return sorted(failures, key=lambda failure: -failure.readings)

    def has_card(self, place: int) -> bool:
        return place <= _MOST_CARDS

    def figure(self, row: dict[str, Any], key: str) -> str:
        """One of a measurement's figures, to the digits that its spread bears."""
        return shown(row[key], row["sd"])

    def summary(self) -> dict[str, Any]:
        return {
            "command": "gauge",
            "parts": len(self.result.parts),
            "nok_parts": self.rejected if self.result.verdicts else None,
            "measurements": self.result.overview,
            "failures": [asdict(failure) | {"text": failure.text} for failure in self.failures],
            "drawn": self.result.draw,
        }

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"measurements.csv": self.result.measurements}

    def lines(self) -> Iterator[str]:
        yield f"\n{self.headline}"
        for failure in self.failures:
            yield f"  {failure.text}"
        for row in self.result.overview:
            if row["read"]:
                extent = f"from {self.figure(row, 'lowest')} to {self.figure(row, 'highest')}"
                outside = f"; {row['outside_limits']:,} outside the limits" if row["outside_limits"] else ""
                yield f"  {row['measurement']}: mean {self.figure(row, 'mean')} {row['unit']}, {extent}{outside}"
        if self.rejected:
            yield f"  NOK: {listing(self.rejected, 8)}"


@dataclass(frozen=True)
class MeasurementCards(Section):
    """Each measurement part by part, and close-ups of its lowest, highest and failed parts."""

    template = "metrology/measurement_cards.html"
    anchor = "measurements"
    link = "Measurements"

    result: Measurements
    pictures: GaugePictures

    @property
    def measurands(self) -> Sequence[Measurand]:
        return self.pictures.measurands

    @property
    def leaves_some_out(self) -> bool:
        return len(self.measurands) < len(self.result.measurands)

    def hues(self, measurand: Measurand) -> dict[str, str]:
        """The colour of each named camera's line."""
        from flawlens.metrology.charts import hue

        return {camera: hue(line) for line, camera in enumerate(measurand.cameras) if camera}

    @cached_property
    def charts(self) -> "dict[str, Chart]":
        from flawlens.metrology.charts import readings

        parts = self.result.parts
        cameras = self.result.setup.cameras
        charts = {}
        for measurand in self.measurands:
            rows = self.result.rows_of(measurand)
            charts[measurand.name] = readings({"": rows["value"].to_numpy()}, parts, measurand.unit, measurand.limits)
            if measurand.scale or len(measurand.cameras) > 1:  # else the values are the pixels
                lines = {name: rows[camera_column("pixels", name, cameras)].to_numpy() for name in measurand.cameras}
                charts[f"{measurand.name} by camera"] = readings(lines, parts, measurand.raw_unit, Limits())
            charts |= {f"{measurand.name} form {n}": plot for n, plot in enumerate(self.forms(measurand), start=1)}
        return charts

    def forms(self, measurand: Measurand) -> "list[Chart]":
        """The roundness plots of its close-ups. A circle has them once, with its roundness if that is measured."""
        from flawlens.metrology.charts import roundness

        kinds = [other.kind for other in self.measurands if other.location == measurand.location]
        if measurand.kind != ("roundness" if "roundness" in kinds else "diameter"):
            return []
        return roundness(self.pictures.circles(measurand), *measurand.pixel_size)

    @cached_property
    def galleries(self) -> "dict[str, Gallery]":
        return {measurand.name: self.pictures.close_ups(measurand) for measurand in self.measurands}


@dataclass(frozen=True)
class Views(Section):
    """One part's whole images, with the boxes and edges."""

    template = "metrology/views.html"
    anchor = "views"
    link = "Views"

    pictures: GaugePictures

    @cached_property
    def galleries(self) -> "dict[str, Gallery]":
        return {"views": self.pictures.views()}
