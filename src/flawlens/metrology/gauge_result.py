"""What `gauge` returns."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import cv2
import polars as pl

from flawlens import output
from flawlens.imaging import thumbnails
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.samples import Sample
from flawlens.metrology import gauge_marks
from flawlens.metrology.calibration import Calibration
from flawlens.metrology.gauge_setup import Measure
from flawlens.metrology.probes import OK, Reading
from flawlens.notes import Account
from flawlens.report.result import Result
from flawlens.runtime.arrays import Array
from flawlens.tables.statuses import STATUSES
from flawlens.words import count, listing, number, shown

Key: TypeAlias = tuple[str, str]
Reader: TypeAlias = Callable[[str, Array], dict[Key, Reading]]

DRAWN = "drawn"


_MOST_CARDS, _MOST_VIEWS = 24, 12


class _Shot(NamedTuple):
    image: str
    title: str


class _Card(NamedTuple):
    measure: Measure
    readings: Array
    cameras: dict[str, Array]
    shots: list[_Shot]


def camera_column(what: str, camera: str, cameras: list[str]) -> str:
    return f"{what}_{camera}" if len(cameras) > 1 else what


@dataclass(frozen=True, repr=False)
class Measurements(Result):
    """The result of `gauge`."""

    measurements: pl.DataFrame
    parts: list[str]
    measures: list[Measure]
    cameras: list[str]
    images: ImageSet
    reader: Reader
    draw: bool
    account: Account

    @property
    def headline(self) -> str:
        failed, total = self.measurements["value"].null_count(), count(len(self.measurements), "reading")
        return f"{failed:,} of {total} could not be taken" if failed else f"{total} taken, and none failed"

    @cached_property
    def failures(self) -> list[dict[str, Any]]:
        """Each reason for a missing reading, the commonest first."""
        failed, found = self.measurements.filter(pl.col("status") != OK), []
        for (status,), rows in failed.group_by("status", maintain_order=True):
            parts, names = (rows[key].unique(maintain_order=True).to_list() for key in ("part", "measurement"))
            camera, _, fault = status.rpartition("_")
            why = STATUSES.get(status) or f"{camera.replace('_', ' ', 1)} {STATUSES[fault]}"
            text = f"{count(len(rows), 'reading')} of {count(len(parts), 'part')} ({listing(parts, 3)}): {why}."
            found.append({"status": status, "readings": len(rows), "parts": parts, "measurements": names, "text": text})
        return sorted(found, key=lambda one: -one["readings"])

    @cached_property
    def overview(self) -> list[dict[str, Any]]:
        rows = []
        for at, measure in enumerate(self.measures):
            values, fit = self._rows(at)["value"], measure.scale
            rows.append(
                {"measurement": measure.name, "unit": measure.unit, "cameras": list(filter(None, measure.cameras))}
                | {"read": values.count(), "failed": values.null_count(), "mean": values.mean(), "sd": values.std()}
                | {"lowest": values.min(), "highest": values.max()}
                | {"calibration_error": fit.leave_one_out_rms if isinstance(fit, Calibration) else None}
            )
        return rows

    def summary(self) -> dict[str, Any]:
        return {
            "command": "gauge",
            "parts": len(self.parts),
            "measurements": self.overview,
            "failures": self.failures,
            DRAWN: self.draw,
            "read": self.account.to_dict(),
        }

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"measurements.csv": self.measurements}

    def lines(self) -> Iterator[str]:
        yield from self.account.lines()
        yield f"\n{self.headline}"
        yield from (f"  {failure['text']}" for failure in self.failures)
        for row in (row for row in self.overview if row["read"]):
            mean, low, high = (shown(row[key], row["sd"]) for key in ("mean", "lowest", "highest"))
            yield f"  {row['measurement']}: mean {mean} {row['unit']}, from {low} to {high}"

    def write(self, folder: Path) -> None:
        super().write(folder)
        labels = self._labels(self.measurements) if self.draw else {}
        names = list(labels)
        files = output.picture_names(names, ".jpg")
        step = len(names) + 1 if self.images.video else 200  # a batch's pictures are held until they are written
        for first in range(0, len(names), step):
            batch = {name: labels[name] for name in names[first : first + step]}
            for name, data in self.images.revisit(partial(_file, self.reader, batch), batch, "").items():
                path = folder / DRAWN / files[name]
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)

    def to_html(self) -> str:
        from flawlens.report import page, series

        cards = [self._card(at) for at in range(min(len(self.measures), _MOST_CARDS))]
        missing = self.measurements["value"].is_null().to_numpy().reshape(len(self.parts), -1).sum(axis=1)
        best = self.measurements.filter(pl.col("part") == self.parts[int(missing.argmin())])
        views = dict(list(self._labels(best).items())[:_MOST_VIEWS])
        wanted: dict[str, list[Key]] = {name: [] for name in views}
        for card in cards:
            for shot in card.shots:
                wanted.setdefault(shot.image, []).append(card.measure.key)
        found = self.images.revisit(partial(_pictures, self.reader, wanted, views), wanted, "Drawing")
        pictures = {(name, key): source for name, some in found.items() for key, source in some.items()}
        return page.render(
            "metrology/gauge.html", result=self, cards=cards, views=views, pictures=pictures, series=series, shown=shown
        )

    def _rows(self, measure: int) -> pl.DataFrame:
        return self.measurements.gather_every(len(self.measures), measure)

    def _card(self, at: int) -> _Card:
        """A measurement's series, and its lowest, highest and failed parts as each camera saw them."""
        measure, rows = self.measures[at], self._rows(at)
        read = rows.drop_nulls("value").sort("value", maintain_order=True)
        chosen = [("Lowest", read.head(1)), ("Highest", read.tail(1))] if len(read) > 1 else [("Value", read)]
        chosen += [("Typical", read.slice(len(read) // 2, 1))] * (len(read) > 2 and len(measure.cameras) == 1)
        firsts = self.measurements.filter(pl.col("status") != OK, pl.col("status").is_first_distinct())
        chosen.append(("", firsts.filter(pl.col("measurement") == measure.name)))
        shots = []
        for title, row in ((title, row) for title, some in chosen for row in some.iter_rows(named=True)):
            pixels = {one: row[camera_column("pixels", one, self.cameras)] for one in measure.cameras}
            faulty = [one for one in pixels if pixels[one] is None]
            words = f"{title}: {_value(row)}" if title else _value(row)
            names = (row[camera_column("image", one, self.cameras)] for one in faulty or measure.cameras)
            shots += [_Shot(name, words) for name in names if name]
        lines = {one: rows[camera_column("pixels", one, self.cameras)].to_numpy() for one in measure.cameras}
        return _Card(measure, rows["value"].to_numpy(), lines if measure.scale or len(lines) > 1 else {}, shots)

    def _labels(self, rows: pl.DataFrame) -> dict[str, dict[Key, list[str]]]:
        """The words to write beside each reading of each image."""
        labels: dict[str, dict[Key, list[str]]] = defaultdict(dict)
        keys = {one.name: one.key for one in self.measures}
        columns = [camera_column("image", one, self.cameras) for one in self.cameras]
        for row in rows.iter_rows(named=True):
            for name in filter(None, (row[column] for column in columns)):
                labels[name].setdefault(keys[row["measurement"]], []).append(f"{row['measurement']}: {_value(row)}")
        return labels


def _value(row: dict[str, Any]) -> str:
    return f"{number(row['value'], 4)} {row['unit']}" if row["status"] == OK else str(row["status"].replace("_", " "))


def _whole(pixels: Array, readings: dict[Key, Reading], labels: dict[Key, list[str]], longest: int) -> Array:
    marks = [(readings[key], lines) for key, lines in labels.items() if readings[key].boxes]
    unplaced = [line for key, lines in labels.items() if not readings[key].boxes for line in lines]
    return gauge_marks.drawn(pixels, [*marks, (Reading(""), unplaced)], longest)


def _file(reader: Reader, labels: dict[str, dict[Key, list[str]]], sample: Sample, pixels: Array) -> bytes:
    picture = _whole(pixels, reader(sample.name, pixels), labels[sample.name], max(720, *pixels.shape[:2]))
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()


def _pictures(
    reader: Reader, wanted: dict[str, list[Key]], views: dict[str, dict[Key, list[str]]], sample: Sample, pixels: Array
) -> dict[Key | None, str]:
    """An image's close-ups by reading, and under None the whole of it."""
    readings = reader(sample.name, pixels)
    found: dict[Key | None, Array] = {
        key: gauge_marks.close_up(pixels, readings[key], 260) for key in wanted[sample.name]
    }
    if sample.name in views:
        found[None] = _whole(pixels, readings, views[sample.name], 720)
    return {key: thumbnails.inline(picture, 720) for key, picture in found.items()}
